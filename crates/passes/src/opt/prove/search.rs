//! The search for a proof. Every goal has the form `x + y <= 0`, so a lower bound of a value is an upper bound of its
//! negation and each rule is written once. A step replaces one term by something that is at least as large.
//!
//! Arithmetic may wrap. The sum of `a` and `b` is at most `a + b` unless it wraps upwards, and that it does not is one
//! more goal. No step starts from a value that may be poison: each is an operand of the comparison or of a branch
//! that ran, or one on which such an operand depends.
//!
//! ```text
//! j = Add i 1, with i < n known        goal: j <= n, that is    j + -n       <= 0
//!                                      by definition            i + 1 + -n   <= 0     and the sum does not wrap
//!                                      by the fact i <= n - 1   n + -n       <= 0     which is plain
//! ```

use weir_ir::{Block, Cond, Edge, Flags, Function, Value, op};

use super::{
    known::{Fact, Known, each_fact},
    term::{Atom, Term, is_number},
};
use crate::analysis::{
    conditions::{Operand, facts_of_condition, facts_of_edge},
    dominators::Dominators,
    known_bits::known_bits,
};

/// Short proofs are tried first.
const DEPTHS: [u32; 6] = [2, 3, 4, 6, 8, 12];
/// Induction proves one goal for each argument, so a wide join would use up the steps.
const MAX_PHI_ARGS: usize = 6;

pub struct Prover<'a> {
    f: &'a Function,
    dominators: &'a Dominators,
    known: &'a Known<'a>,
    /// The goal is about the end of this block.
    block: Block,
    /// Those from `first_assumption` on hold there too.
    assumptions: Vec<Assumption>,
    first_assumption: usize,
    /// The goals that wait for the current one.
    open: Vec<OpenGoal>,
    /// What is left of the allowance.
    steps: u32,
    /// How many more goals may wait.
    depth: u32,
    /// A deeper search would find more.
    was_cut: bool,
}

/// That the sum of the atoms and the offset is at most zero at the end of the block.
struct OpenGoal {
    block: Block,
    atoms: [Atom; 2],
    offset: i128,
}

impl OpenGoal {
    /// Whether proving `other` would take at least as much as proving this, so that the search has gone in a circle.
    fn is_implied_by(&self, other: &Self) -> bool {
        let [x, y] = other.atoms;
        self.block == other.block && other.offset >= self.offset && (self.atoms == [x, y] || self.atoms == [y, x])
    }
}

/// Which terms of a goal later steps may replace. Steps on the two commute, so trying both orders would only repeat work:
/// once the term that is defined earlier has had a step, the other gets no more.
#[derive(Clone, Copy, PartialEq)]
enum Free {
    Both,
    First,
}

#[derive(Clone, Copy)]
enum Assumption {
    Fact(Value, Fact),
    /// The goal about a phi and another term has held each time that the phi's block ran before.
    Hypothesis(Term, Term),
}

impl<'a> Prover<'a> {
    pub fn new(f: &'a Function, dominators: &'a Dominators, known: &'a Known) -> Self {
        let (block, assumptions, first_assumption, open, steps, depth, was_cut) = Default::default();
        Self { f, dominators, known, block, assumptions, first_assumption, open, steps, depth, was_cut }
    }

    /// Whether `a cond b` surely holds at the end of `block`.
    pub fn proves(&mut self, block: Block, cond: Cond, a: Value, b: Value, steps: u32) -> bool {
        (self.block, self.steps) = (block, steps);
        for depth in DEPTHS {
            (self.depth, self.was_cut) = (depth, false);
            if self.compares(cond, a, b) {
                return true;
            } else if !self.was_cut || self.steps == 0 {
                break;
            }
        }
        false
    }

    /// Whether the last search used all its steps.
    pub fn is_exhausted(&self) -> bool {
        self.steps == 0
    }

    fn compares(&mut self, cond: Cond, a: Value, b: Value) -> bool {
        let f = self.f;
        let ordered =
            |this: &mut Self, is_signed, gap| this.holds(Term::of(f, a, is_signed) + gap, -Term::of(f, b, is_signed));
        match cond {
            Cond::Gt | Cond::Ge | Cond::Gtu | Cond::Geu => self.compares(cond.swapped(), b, a),
            Cond::Lt | Cond::Le => ordered(self, true, (cond == Cond::Lt).into()),
            Cond::Ltu | Cond::Leu => {
                let (gap, count) = ((cond == Cond::Ltu).into(), self.assumptions.len());
                // A `b` that is negative as signed is above any such `a`.
                let as_signed = |this: &mut Self| {
                    this.assumptions.push(Assumption::Fact(b, Fact::Compares(Cond::Ge, Operand::Const(0))));
                    let holds = ordered(this, true, gap);
                    this.assumptions.truncate(count);
                    holds
                };
                let is_not_negative = f[a].ty.is_int() && self.is_at_most_zero(-Term::of(f, a, true));
                is_not_negative && as_signed(self) || ordered(self, false, gap)
            }
            Cond::Eq => self.compares(Cond::Leu, a, b) && self.compares(Cond::Leu, b, a),
            Cond::Ne => [Cond::Gtu, Cond::Ltu].into_iter().any(|cond| self.compares(cond, a, b)),
        }
    }

    fn is_at_most_zero(&mut self, term: Term) -> bool {
        self.holds(term, Term::default())
    }

    fn holds(&mut self, x: Term, y: Term) -> bool {
        self.search(x, y, Free::Both)
    }

    /// Whether `x + y <= 0`.
    fn search(&mut self, x: Term, y: Term, free: Free) -> bool {
        let (offset, may_change_both) = (x.offset + y.offset, free == Free::Both);
        if x.atom == (-y).atom {
            return offset <= 0;
        } else if x.most() + y.most() <= 0 {
            return true;
        } else if x.least() + y.least() > 0 || self.steps == 0 {
            return false;
        }
        let (x, y) = if may_change_both && self.order(x) < self.order(y) { (y, x) } else { (x, y) };
        let goal = OpenGoal { block: self.block, atoms: [x.atom, y.atom], offset };
        if x.is_constant() || self.open.iter().any(|open| open.is_implied_by(&goal)) {
            return false;
        } else if self.depth == 0 {
            self.was_cut = true;
            return false;
        }
        (self.steps, self.depth) = (self.steps - 1, self.depth - 1);
        self.open.push(goal);
        let holds = self.step(x, y, free) || may_change_both && !y.is_constant() && self.step(y, x, Free::First);
        self.open.pop();
        self.depth += 1;
        holds
    }

    /// Where the value of `term` is defined. The later term is replaced first, since it may be computed from the other.
    fn order(&self, term: Term) -> Option<(u32, Value)> {
        let value = term.atom.value.some().filter(|&value| self.f.is_placed(value))?;
        Some((self.dominators.rank(self.f[value].block()), value))
    }

    /// Tries each upper bound of `x`.
    fn step(&mut self, x: Term, y: Term, free: Free) -> bool {
        let (known, value) = (self.known, x.atom.value);
        for index in self.first_assumption..self.assumptions.len() {
            let holds = match self.assumptions[index] {
                Assumption::Fact(subject, fact) => subject == value && self.by_fact(fact, x, y, free),
                // The other phi of a hypothesis may have been poison, unless the goal is about it too.
                Assumption::Hypothesis(phi, other) => {
                    let is_usable = phi.atom == x.atom
                        && (other.atom == y.atom || self.is_fixed_in(other.atom.value, self.f[value].block()));
                    is_usable && self.search(-other + (x.offset - phi.offset), y, free)
                }
            };
            if holds {
                return true;
            }
        }
        known.about(value, self.block).any(|fact| self.by_fact(fact, x, y, free))
            || self.by_definition(x, y, free)
            || self.search(Term::number(x.most()), y, Free::Both)
            || self.by_other_reading(x, y, free)
    }

    /// Replaces `x` by what a branch has compared its value with.
    fn by_fact(&mut self, fact: Fact, x: Term, y: Term, free: Free) -> bool {
        let (f, Atom { value, is_signed, is_negated, .. }) = (self.f, x.atom);
        let (cond, other) = match fact {
            Fact::Compares(cond, Operand::Value(other)) => (cond, Term::of(f, other, is_signed)),
            Fact::Compares(cond, Operand::Const(bits)) => (cond, Term::bits(f[value].ty, bits, is_signed)),
            Fact::Compares(_, Operand::Float(..)) => return false,
            Fact::Sum(sum) => {
                let (whole, added) = (Term::of(f, sum, is_signed), Term::of(f, f.arg(sum, 1), true));
                return self.search(x.with(whole + -added.offset), y, free)
                    && self.stays_in_range(-x.signed_like(whole), -Term::from(x.atom), -x.signed_like(added));
            }
        };
        let bound = x.with(other);
        // If `value < other`, then `-value > -other`.
        let to_bound = if is_negated { cond.swapped() } else { cond };
        match to_bound {
            Cond::Eq => self.search(bound, y, free),
            Cond::Ne => self.search(bound + -1, y, free) && self.holds(x, -bound),
            cond if cond.is_signed() != is_signed => false,
            Cond::Lt | Cond::Ltu => self.search(bound + -1, y, free),
            Cond::Le | Cond::Leu => self.search(bound, y, free),
            _ => false,
        }
    }

    /// Read as signed, a value is at most what it is as unsigned, and the same if that is not negative.
    fn by_other_reading(&mut self, x: Term, y: Term, free: Free) -> bool {
        let Atom { value, is_signed, is_negated, .. } = x.atom;
        let agree = |this: &mut Self| {
            let sign_bit = 1i128 << (this.f[value].ty.bits() - 1);
            let other = Term::of(this.f, value, !is_signed);
            this.is_at_most_zero(if is_signed { other + (1 - sign_bit) } else { -other })
        };
        self.f[value].ty.is_int()
            && self.search(x.read_as(!is_signed), y, free)
            && (is_signed != is_negated || agree(self))
    }

    /// Replaces `x` by a bound that follows from the op which computes its value.
    fn by_definition(&mut self, x: Term, y: Term, free: Free) -> bool {
        let (f, Atom { value, is_signed, is_negated, .. }) = (self.f, x.atom);
        let arg = |index| Term::of(f, f.arg(value, index), is_signed);
        let unsigned = |index| Term::of(f, f.arg(value, index), false);
        let addend = |index| Term::of(f, f.arg(value, index), is_signed || f.constant(f.arg(value, index)).is_some());
        let is_upper = !is_signed && !is_negated;
        match f[value].op {
            op::Phi => self.by_induction(x, y),
            op::Select => [true, false].into_iter().all(|chosen| {
                let count = self.assumptions.len();
                let mut assume = |value, fact| self.assumptions.push(Assumption::Fact(value, fact));
                facts_of_condition(f, f.arg(value, 0), chosen, 1, &mut |known| each_fact(f, known, &mut assume));
                let holds = self.holds(x.with(if chosen { arg(1) } else { arg(2) }), y);
                self.assumptions.truncate(count);
                holds
            }),
            op::Add => self.by_sum(x, [arg(0), addend(1)], y, free),
            op::Sub => self.by_sum(x, [arg(0), -arg(1)], y, free),
            op::Neg => self.by_sum(x, [-arg(0), Term::default()], y, free),
            op::Not => self.search(x.with(-arg(0) + Term::bits(f[value].ty, -1, is_signed).offset), y, free),
            op::Zext => self.search(x.with(unsigned(0)), y, free),
            op::Sext if is_signed => self.search(x.with(arg(0)), y, free),
            op::Trunc if is_number(f[f.arg(value, 0)].ty) => self.by_sum(x, [arg(0), Term::default()], y, free),
            op::And if is_upper => [1, 0].into_iter().any(|index| self.search(x.with(arg(index)), y, free)),
            op::Or if !is_signed && is_negated => (0..2).any(|index| self.search(x.with(arg(index)), y, free)),
            op::RemU if is_upper => self.search(x.with(arg(1) + -1), y, free) || self.search(x.with(arg(0)), y, free),
            // A quotient or a remainder of numbers that are not negative is the unsigned one.
            op::Rem if is_signed && is_negated => {
                self.search(x.with(Term::default()), y, free) && self.is_at_most_zero(-arg(0))
            }
            op::Rem if is_signed => self.search(x.with(arg(1) + -1), y, free) && self.is_at_most_zero(-arg(1)),
            op::Sar if is_signed => {
                let bound = if is_negated { Term::default() } else { arg(0) };
                self.search(x.with(bound), y, free) && self.is_at_most_zero(-arg(0))
            }
            op::Shr | op::DivU if is_upper => self.by_bits(x, y) || self.search(x.with(arg(0)), y, free),
            op::Shl | op::Shr | op::Or | op::Xor | op::Mul | op::Clz | op::Ctz | op::Popcount => self.by_bits(x, y),
            _ => false,
        }
    }

    /// Replaces `x` by the bound that its known bits give.
    fn by_bits(&mut self, x: Term, y: Term) -> bool {
        !x.atom.is_signed && {
            let bits = known_bits(self.f, x.atom.value);
            self.holds(x.with(Term::number(if x.atom.is_negated { bits.min() } else { bits.max() }.into())), y)
        }
    }

    /// The value of `x` is the sum of `parts`, brought into the range of its type.
    fn by_sum(&mut self, x: Term, parts: [Term; 2], y: Term, free: Free) -> bool {
        let [a, b] = parts.map(|part| x.signed_like(part));
        let y = y + x.offset;
        // `a + b + y` has three terms, and a goal has room for two.
        let suffices = |this: &mut Self, a: Term, b: Term| {
            if b.is_constant() {
                this.search(a + b.offset, y, free)
            } else if y.is_constant() {
                this.holds(a + y.offset, b)
            } else if b.atom == (-y).atom {
                this.is_at_most_zero(a + (b.offset + y.offset))
            } else {
                this.holds(a, y) && this.is_at_most_zero(b)
            }
        };
        let may_exchange = !b.is_constant() && (!y.is_constant() || a.is_constant());
        (suffices(self, a, b) || may_exchange && suffices(self, b, a)) && self.stays_in_range(x.atom.into(), a, b)
    }

    /// Whether `a + b` is no less than the least that `whole`, which is computed as that sum, can be.
    fn stays_in_range(&mut self, whole: Term, a: Term, b: Term) -> bool {
        let (f, Atom { value, is_signed, .. }) = (self.f, whole.atom);
        // A negative constant stands for a large unsigned one, about which the promise is.
        let adds_negative = f[value].op == op::Add && f.constant(f.arg(value, 1)).is_some_and(|bits| bits < 0);
        let is_promised = match is_signed {
            true => f[value].flags.contains(Flags::NSW),
            false => f[value].flags.contains(Flags::NUW) && !adds_negative,
        };
        is_promised || self.holds(-a + whole.least(), -b)
    }

    /// Proves the goal for each edge into the block of the phi in `x`.
    fn by_induction(&mut self, x: Term, y: Term) -> bool {
        let (f, phi, other) = (self.f, x.atom.value, y.atom.value);
        let head = f[phi].block();
        let is_twin = other.some().is_some_and(|other| f[other].op == op::Phi && f[other].block() == head);
        let is_open = |assumption: &Assumption| matches!(assumption, Assumption::Hypothesis(a, b) if (a.atom, b.atom) == (x.atom, y.atom));
        let is_known_on_each_edge = is_twin || self.is_fixed_in(other, head);
        let is_assumed_already = || self.assumptions[self.first_assumption..].iter().any(is_open);
        if !is_known_on_each_edge || f.args(phi).len() > MAX_PHI_ARGS || is_assumed_already() {
            return false;
        }
        let (block, first, count) = (self.block, self.first_assumption, self.assumptions.len());
        let holds = f.preds(head).iter().enumerate().all(|(index, &edge)| {
            self.assumptions.truncate(count);
            self.go_back(first..count, head, edge);
            if self.dominators.dominates(head, edge.block) {
                self.assumptions.push(Assumption::Hypothesis(x, y));
                self.assumptions.extend(is_twin.then_some(Assumption::Hypothesis(y, x)));
            }
            let arriving = |term: Term| term.with(Term::of(f, f.arg(term.atom.value, index), term.atom.is_signed));
            self.holds(arriving(x), if is_twin { arriving(y) } else { y })
        });
        self.assumptions.truncate(count);
        (self.block, self.first_assumption) = (block, first);
        holds
    }

    /// Moves to when `head` was entered by `edge`, and keeps those of the assumptions that held then.
    fn go_back(&mut self, assumptions: std::ops::Range<usize>, head: Block, edge: Edge) {
        let f = self.f;
        (self.block, self.first_assumption) = (edge.block, self.assumptions.len());
        for index in assumptions {
            let held = match self.assumptions[index] {
                Assumption::Fact(subject, Fact::Compares(_, Operand::Const(_))) => self.is_fixed_in(subject, head),
                Assumption::Fact(
                    subject,
                    Fact::Compares(_, Operand::Value(other) | Operand::Float(other, _)) | Fact::Sum(other),
                ) => self.is_fixed_in(subject, head) && self.is_fixed_in(other, head),
                Assumption::Hypothesis(phi, _) => self.dominators.dominates(f[phi.atom.value].block(), edge.block),
            };
            self.assumptions.extend(held.then_some(self.assumptions[index]));
        }
        let mut assume = |value, fact| self.assumptions.push(Assumption::Fact(value, fact));
        facts_of_edge(f, edge, &mut |known| each_fact(f, known, &mut assume));
    }

    /// Whether `value` is computed before `block`, and so is the same on every edge into it.
    fn is_fixed_in(&self, value: Value, block: Block) -> bool {
        let defining = value.some().and_then(|value| self.f[value].block().some());
        defining.is_none_or(|defining| defining != block && self.dominators.dominates(defining, block))
    }
}
