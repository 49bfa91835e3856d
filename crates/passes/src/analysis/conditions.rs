//! What the branches that dominate a block say about comparisons in it.

use weir_ir::{Block, Cond, Edge, EntityRef, FloatCond, Function, Value, op};

use super::{dominators::Dominators, range::Range};

/// How many facts about one value a question tries.
const MAX_FACTS: usize = 6;

/// `left cond right`, with a constant on the right, or else the lower id on the left.
#[derive(Clone, Copy)]
pub struct Comparison {
    pub cond: Cond,
    pub left: Value,
    pub right: Operand,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Operand {
    Value(Value),
    Const(i64),
    /// A float, and the orders between the two (see [`FloatCond::orders`]) for which `Cond::Eq` holds.
    Float(Value, u8),
}

struct Fact {
    comparison: Comparison,
    /// It holds in the blocks that this one dominates.
    block: Block,
    older: Option<u32>,
}

/// Follows a walk over the blocks in [`Dominators::preorder`].
pub struct Conditions<'a> {
    dominators: &'a Dominators,
    block: Block,
    /// The newest fact with each value on its left.
    newest: Vec<Option<u32>>,
    facts: Vec<Fact>,
}

impl<'a> Conditions<'a> {
    pub fn new(f: &Function, dominators: &'a Dominators) -> Self {
        Self { dominators, block: Block::ENTRY, newest: vec![None; f.value_count()], facts: Vec::new() }
    }

    pub fn enter(&mut self, f: &Function, block: Block) {
        self.block = block;
        let &[edge] = f.preds(block) else { return };
        facts_of_edge(f, edge, &mut |comparison| {
            if comparison.left.index() < self.newest.len() {
                let older = self.newest_fact(comparison.left);
                self.newest[comparison.left.index()] = Some(self.facts.len() as u32);
                self.facts.push(Fact { comparison, block, older });
            }
        });
    }

    /// Whether `question` holds in the current block, if that is known.
    pub fn decide(&mut self, f: &Function, question: Comparison) -> Option<bool> {
        if let (Some(left), Operand::Const(right)) = (f.constant(question.left), question.right) {
            return Some(question.cond.holds(f[question.left].ty, left, right));
        }
        let newest = self.newest_fact(question.left);
        let facts = std::iter::successors(newest, |&fact| self.facts[fact as usize].older).take(MAX_FACTS);
        let mut facts = facts.map(|fact| self.facts[fact as usize].comparison);
        let Some((right, asked)) = question.float_orders() else {
            return facts.find_map(|fact| fact.decides(f, question));
        };
        let known = facts.filter_map(Comparison::float_orders).filter(|known| known.0 == right);
        let possible = known.fold(FloatCond::ANY_ORDER, |possible, known| possible & known.1);
        (possible & asked == possible || possible & asked == 0).then_some(possible & asked != 0)
    }

    /// The same once the current block has been left by its successor `succ`.
    pub fn decide_after(&mut self, f: &Function, succ: usize, question: Comparison) -> Option<bool> {
        let mut answer = self.decide(f, question);
        let edge = Edge { block: self.block, index: succ as u32 };
        facts_of_edge(f, edge, &mut |fact| answer = answer.or_else(|| fact.decides(f, question)));
        answer
    }

    /// Drops the facts from subtrees that the walk has left.
    fn newest_fact(&mut self, value: Value) -> Option<u32> {
        let newest = self.newest.get_mut(value.index())?;
        while let Some(fact) = newest.map(|fact| &self.facts[fact as usize])
            && !self.dominators.dominates(fact.block, self.block)
        {
            *newest = fact.older;
        }
        *newest
    }
}

/// Reports what holds when the successor `edge.index` of `edge.block` is taken.
pub fn facts_of_edge(f: &Function, edge: Edge, report: &mut impl FnMut(Comparison)) {
    let branch = f.terminator(edge.block);
    match (f[branch].op, edge.index as usize) {
        (op::If, succ) => facts_of_condition(f, f.resolve(f.arg(branch, 0)), succ == 0, 2, report),
        (op::Switch, case @ 1..) => report(Comparison::new(f, Cond::Eq, f.arg(branch, 0), f.arg(branch, case))),
        _ => {}
    }
}

/// Reports what follows if `condition` is `holds`, looking through `depth` levels of `And` or `Or`.
pub fn facts_of_condition(
    f: &Function,
    condition: Value,
    holds: bool,
    depth: u32,
    report: &mut impl FnMut(Comparison),
) {
    let comparison = Comparison::of(f, condition);
    report(if holds { comparison } else { Comparison { cond: comparison.cond.negated(), ..comparison } });
    if depth > 0 && f[condition].op == if holds { op::And } else { op::Or } {
        f.args(condition).iter().for_each(|&part| facts_of_condition(f, f.resolve(part), holds, depth - 1, report));
    }
}

impl Comparison {
    pub fn new(f: &Function, cond: Cond, left: Value, right: Value) -> Self {
        let (left, right) = (f.resolve(left), f.resolve(right));
        match (f.constant(left), f.constant(right)) {
            (_, Some(right)) => Self { cond, left, right: Operand::Const(right) },
            (Some(left), _) => Self { cond: cond.swapped(), left: right, right: Operand::Const(left) },
            // Leaves go right, because bindings may change the order in which they are made.
            _ if (f.is_placed(right), left) < (f.is_placed(left), right) => {
                Self { cond, left, right: Operand::Value(right) }
            }
            _ => Self { cond: cond.swapped(), left: right, right: Operand::Value(left) },
        }
    }

    /// That the `i1` value `condition` is true.
    pub fn of(f: &Function, condition: Value) -> Self {
        match (f[condition].op, f.args(condition)) {
            (op::Cmp, &[left, right]) => Self::new(f, Cond::from_aux(f[condition].aux), left, right),
            (op::FCmp, &[left, right]) => {
                let (cond, left, right) = (FloatCond::from_aux(f[condition].aux), f.resolve(left), f.resolve(right));
                let in_order = (f.is_placed(right), left) < (f.is_placed(left), right);
                let (cond, left, right) = if in_order { (cond, left, right) } else { (cond.swapped(), right, left) };
                Self { cond: Cond::Eq, left, right: Operand::Float(right, cond.orders()) }
            }
            _ => Self { cond: Cond::Ne, left: condition, right: Operand::Const(0) },
        }
    }

    /// For floats, the right operand and the orders for which this holds.
    fn float_orders(self) -> Option<(Value, u8)> {
        let Operand::Float(right, orders) = self.right else { return None };
        Some((right, if self.cond == Cond::Eq { orders } else { orders ^ FloatCond::ANY_ORDER }))
    }

    /// Whether `question` holds, if this one settles it.
    fn decides(self, f: &Function, question: Self) -> Option<bool> {
        let ty = f[self.left].ty;
        let implies = |cond: Cond| match (self.right, question.right) {
            _ if self.right == question.right => outcomes(self.cond) & !outcomes(cond) == 0,
            (Operand::Const(known), Operand::Const(asked)) if ty.bits() <= 64 => {
                Range::passing(self.cond, ty, known).is_within(Range::passing(cond, ty, asked))
            }
            _ => false,
        };
        let mut answers = [(question.cond, true), (question.cond.negated(), false)].into_iter();
        answers.find(|&(cond, _)| self.left == question.left && implies(cond)).map(|(_, answer)| answer)
    }
}

/// The ways that two values can compare for which `cond` holds, one bit each: equal, then the four pairs of a signed
/// and an unsigned order.
fn outcomes(cond: Cond) -> u8 {
    match cond {
        Cond::Eq => 0b00001,
        Cond::Lt => 0b00110,
        Cond::Gt => 0b11000,
        Cond::Ltu => 0b01010,
        Cond::Gtu => 0b10100,
        _ => 0b11111 ^ outcomes(cond.negated()),
    }
}

/// The successor that an `If`, `Switch` or `IndirectJump` takes when its operand is `value`, if that is a leaf.
pub fn successor_for(f: &Function, terminator: Value, value: Value) -> Option<usize> {
    let case = || f.args(terminator)[1..].iter().position(|&case| f.resolve(case) == value);
    match (f[terminator].op, f[value].op) {
        (op::If, op::Const) => Some(usize::from(f[value].aux == 0)),
        (op::Switch, op::Const) => Some(case().map_or(0, |case| case + 1)),
        (op::IndirectJump, op::LabelAddr) => case(),
        _ => None,
    }
}
