//! Whether a loop may be vectorized, how wide, and whether that pays. [`Plan::new`] takes these steps, and any may refuse:
//!
//! ```text
//! i = Phi 0 next           1. Each phi is a counter, as `i`, or a reduction, as `sum`.
//! sum = Phi 0 more         2. What feeds a store or a reduction becomes a vector: here `x` and `more`.
//! x = Load a[i]            3. Their types give the number of lanes.
//! more = Add sum x         4. All accesses step through their arrays one element at a time, and none overtakes another.
//! next = Add i 1           5. The vector ops cost clearly less than that many iterations.
//! ```

use rustc_hash::FxHashSet;
use weir_ir::{Cond, Function, Op, Traits, Type, TypeKind, Value, ValueData, op};

use crate::{
    analysis::alias::{Aliases, Location, accessed_type},
    legalize::is_fast_in_lanes,
    opt::loops::{
        Counter, ExitTest, LoopId, Nest,
        counted::{countable_test, stride},
    },
};

/// A longer body seldom qualifies, and the steps below are quadratic in its length.
const MAX_VALUES: usize = 96;
/// The tests run each time that the loop starts, which a short loop does not win back.
const MAX_OVERLAP_TESTS: usize = 6;
/// The widest register that a loop uses. Wider ones slow the clock of some CPUs.
const MAX_REGISTER_BITS: u32 = 256;
/// Two registers at a time halve the cost of counting.
const MIN_PARTS: u32 = 2;
/// How many registers one vector may be split into.
const MAX_PARTS: u32 = 4;
/// The vector loop must cost at most this share of the scalar one, to pay for its guards and for the remainder.
const MAX_COST_PERCENT: u32 = 75;

/// About how many instructions each register of a vector takes.
mod cost {
    pub const SIMPLE: u32 = 1;
    pub const CONVERSION: u32 = 2;
    /// A mask, its complement and their union.
    pub const SELECT: u32 = 3;
    /// An op that the target builds from other vector ops.
    pub const COMPOSED: u32 = 4;
    /// For each lane of an op that is done one lane at a time: two operands are taken out, and the result is put back.
    pub const BY_LANE: u32 = 4;
}

pub struct Plan {
    pub id: LoopId,
    pub test: ExitTest,
    pub step: i64,
    pub lanes: u32,
    /// The arrays are walked from their ends, so the first lane is the last iteration.
    pub is_backwards: bool,
    pub counters: Vec<Counter>,
    pub reductions: Vec<Reduction>,
    /// The values that become vectors, stores included.
    pub vectors: FxHashSet<Value>,
    /// Pairs of a store and another access that must be tested for overlap.
    pub suspects: Vec<(Value, Value)>,
}

/// A phi into which each iteration folds something, in an order that does not matter.
pub struct Reduction {
    pub phi: Value,
    pub next: Value,
    /// The vector op that combines partial results.
    pub op: Op,
}

impl Plan {
    pub fn new(f: &Function, nest: &Nest, id: LoopId, aliases: &Aliases) -> Option<Self> {
        let (test, step) = countable_test(f, nest, id)?;
        let block = test.latch;
        if f.values(block).nth(MAX_VALUES).is_some() {
            return None;
        }
        let (counters, reductions, vectors, suspects) = Default::default();
        let mut plan = Self { id, test, step, lanes: 0, is_backwards: false, counters, reductions, vectors, suspects };
        for phi in f.phis(block).filter(|&phi| f[phi].ty != Type::MEM) {
            let back_edge = usize::from(nest.entries[id] == 0);
            match nest.counter(f, phi) {
                Some((_, counter)) => plan.counters.push(counter),
                None => plan.reductions.push(Reduction::of(f, phi, f.arg(phi, back_edge))?),
            }
        }
        plan.collect_vectors(f, nest)?;
        plan.lanes = plan.choose_lanes(f)?;
        plan.check_accesses(f, nest, aliases)?;
        plan.pays(f, nest).then_some(plan)
    }

    /// Whether the vector loop knows what `value` is in the last of the iterations that it ran.
    pub fn carries(&self, value: Value) -> bool {
        self.counters.iter().any(|it| it.next == value) || self.reductions.iter().any(|it| it.next == value)
    }

    /// Everything that feeds a store or a reduction, down to the invariants and the counters.
    fn collect_vectors(&mut self, f: &Function, nest: &Nest) -> Option<()> {
        let effects = f.values(self.test.latch).filter(|&value| f.is(value, Traits::WRITES_MEMORY));
        let mut work: Vec<Value> = effects.chain(self.reductions.iter().map(|reduction| reduction.next)).collect();
        while let Some(value) = work.pop() {
            if nest.is_invariant(f, self.id, value) || !self.vectors.insert(value) {
                continue;
            }
            match f[value].op {
                op::Store => work.push(f.arg(value, 1)),
                op::Load => {}
                _ if ramp(f, nest, self.id, value).is_some() => {}
                op::Phi if self.reductions.iter().any(|reduction| reduction.phi == value) => {}
                _ if is_lanewise(f, value) => work.extend(f.args(value)),
                _ => return None,
            }
        }
        // An address must not depend on what only exists in lanes, and `stride` sees to that.
        self.vectors.iter().any(|&value| f[value].op == op::Load || f[value].op == op::Store).then_some(())
    }

    fn types<'a>(&'a self, f: &'a Function) -> impl Iterator<Item = Type> + 'a {
        let values = f.values(self.test.latch).filter(|value| self.vectors.contains(value));
        values.map(|value| lane_type(f, value)).filter(|&ty| ty != Type::BOOL)
    }

    fn choose_lanes(&self, f: &Function) -> Option<u32> {
        let is_lane = |ty: Type| match ty.kind() {
            TypeKind::Int => matches!(ty.bits(), 8 | 16 | 32 | 64),
            TypeKind::Float => matches!(ty.bits(), 32 | 64),
            _ => false,
        };
        let register = register_bits(f);
        let (narrowest, widest) = (self.types(f).map(Type::bits).min()?, self.types(f).map(Type::bits).max()?);
        let lanes_in = |parts: u32| parts * register / widest;
        self.types(f).all(is_lane).then(|| (register / narrowest).clamp(lanes_in(MIN_PARTS), lanes_in(MAX_PARTS)))
    }

    fn check_accesses(&mut self, f: &Function, nest: &Nest, aliases: &Aliases) -> Option<()> {
        let is_access = |&value: &Value| matches!(f[value].op, op::Load | op::Store) && self.vectors.contains(&value);
        let accesses: Vec<Value> = f.values(self.test.latch).filter(is_access).collect();
        let stride_of = |access: Value| stride(f, nest, self.id, f.arg(access, 0));
        self.is_backwards = stride_of(accesses[0])? < 0;
        let direction = if self.is_backwards { -1 } else { 1 };
        for (index, &later) in accesses.iter().enumerate() {
            let size = i64::from(accessed_type(f, later).bytes());
            if stride_of(later)? != direction * size || accessed_type(f, later) == Type::BOOL {
                return None;
            }
            let either_writes = |&&earlier: &&Value| f[earlier].op == op::Store || f[later].op == op::Store;
            for &earlier in accesses[..index].iter().filter(either_writes) {
                let (a, b) = (Location::of(f, earlier), Location::of(f, later));
                if a.base == b.base {
                    // The earlier access of one iteration must not meet the later one of a preceding iteration.
                    let lag = direction * b.offset.checked_sub(a.offset)?;
                    if 0 < lag && lag < i64::from(self.lanes) * size {
                        return None;
                    }
                } else if aliases.may_alias(f, &a, &b) {
                    self.suspects.push((earlier, later));
                }
            }
        }
        (self.suspects.len() <= MAX_OVERLAP_TESTS).then_some(())
    }

    fn pays(&self, f: &Function, nest: &Nest) -> bool {
        let values =
            || f.values(self.test.latch).filter(|&value| self.vectors.contains(&value) && f[value].op != op::Phi);
        let is_free = |value: Value| matches!(f[value].op, op::Trunc | op::Zext | op::Sext);
        // Counting costs each scalar iteration about one op more.
        let scalar = (values().filter(|&value| !is_free(value)).count() as u32 + 1) * self.lanes;
        let vector: u32 = values().map(|value| self.cost(f, nest, value)).sum();
        100 * vector <= MAX_COST_PERCENT * scalar
    }

    /// About how many instructions the vector form of `value` takes.
    fn cost(&self, f: &Function, nest: &Nest, value: Value) -> u32 {
        let (register, ty) = (register_bits(f), lane_type(f, value));
        let from = f.data_args(value).last().map_or(ty, |&arg| f[arg].ty);
        // A truncation works on its wide operand, and a truth value takes a byte.
        let lane_bits = ty.bits().max(if f[value].op == op::Trunc { from.bits() } else { u8::BITS });
        let parts = (self.lanes * lane_bits).div_ceil(register);

        let is_computed_otherwise = from == Type::BOOL || ramp(f, nest, self.id, value).is_some();
        let Some(op) = vector_op(f, value).filter(|_| !is_computed_otherwise) else {
            return parts * if f[value].op == op::Select { cost::SELECT } else { cost::SIMPLE };
        };
        let [to, from] = [ty, from].map(|lane| Type::vector(lane, self.lanes));
        let result = if matches!(op, op::VCmp | op::VFCmp) { to.mask() } else { to };
        let one_register = Type::vector(ty, register / ty.bits());
        if !is_fast_in_lanes(f, op, result, from) {
            self.lanes * cost::BY_LANE
        } else if op.is_vector_conversion() {
            parts * cost::CONVERSION
        } else if f.target.isa.supports_vector(
            f,
            &ValueData::new(op, one_register).with_aux(f[value].aux),
            one_register,
        ) {
            parts * cost::SIMPLE
        } else {
            parts * cost::COMPOSED
        }
    }
}

fn register_bits(f: &Function) -> u32 {
    f.target.isa.vector_bits(f).min(MAX_REGISTER_BITS)
}

impl Reduction {
    /// `next` is what the back edge brings. Nothing else in the loop may see a partial result, which lanes would change.
    fn of(f: &Function, phi: Value, next: Value) -> Option<Self> {
        let block = f[phi].block();
        let users = |value: Value| {
            f.values(block)
                .flat_map(move |user| f.args(user).iter().filter(move |&&arg| arg == value).map(move |_| user))
        };
        let only_user = |value: Value| users(value).next().filter(|_| users(value).count() == 1);
        let is_number = f[phi].ty.is_int() && f[phi].ty != Type::BOOL;
        if !is_number || f[next].block() != block || only_user(next) != Some(phi) {
            return None;
        }
        if let Some((op, operands)) = choice(f, next) {
            // The comparison and the `Select` of a minimum or a maximum are the two users.
            let is_alone = users(phi).count() == 2 && only_user(f.arg(next, 0)) == Some(next);
            return (operands.contains(&phi) && is_alone).then_some(Self { phi, next, op });
        }
        let kind = Some(f[next].op).filter(|&kind| matches!(kind, op::Add | op::Sub | op::And | op::Or | op::Xor))?;
        let kind = if kind == op::Sub { op::Add } else { kind };
        // A chain such as `sum + a - b` leads from the phi to `next`.
        let mut partial = phi;
        while partial != next {
            let user = only_user(partial)?;
            let subtracts = kind == op::Add && f[user].op == op::Sub && f.arg(user, 0) == partial;
            partial = Some(user).filter(|&user| f[user].op == kind || subtracts)?;
        }
        Some(Self { phi, next, op: kind.on_vectors()? })
    }
}

/// The type of the lanes that `value` works on.
fn lane_type(f: &Function, value: Value) -> Type {
    match f[value].op {
        op::Store => accessed_type(f, value),
        op::Cmp | op::FCmp => f[f.arg(value, 0)].ty,
        _ => f[value].ty,
    }
}

/// By how much an integer that follows from counters grows in each iteration.
pub fn ramp(f: &Function, nest: &Nest, id: LoopId, value: Value) -> Option<i64> {
    let counted = if f[value].op == op::Trunc { f.arg(value, 0) } else { value };
    stride(f, nest, id, counted).filter(|_| f[value].ty.is_int() && f[value].ty != Type::BOOL)
}

/// Sees a `Select` as a minimum or a maximum of two operands.
pub fn choice(f: &Function, select: Value) -> Option<(Op, [Value; 2])> {
    let (op::Select, &[condition, yes, no]) = (f[select].op, f.args(select)) else { return None };
    let (op::Cmp, &[left, right]) = (f[condition].op, f.args(condition)) else { return None };
    let cond = Cond::from_aux(f[condition].aux);
    let yes_to_no = if [left, right] == [yes, no] {
        cond
    } else if [right, left] == [yes, no] {
        cond.swapped()
    } else {
        return None;
    };
    let op = match yes_to_no {
        Cond::Lt | Cond::Le => op::VMin,
        Cond::Gt | Cond::Ge => op::VMax,
        Cond::Ltu | Cond::Leu => op::VMinU,
        Cond::Gtu | Cond::Geu => op::VMaxU,
        Cond::Eq | Cond::Ne => return None,
    };
    (f[select].ty != Type::BOOL).then_some((op, [yes, no]))
}

/// The one vector op that does the work of `value`.
pub fn vector_op(f: &Function, value: Value) -> Option<Op> {
    match f[value].op {
        op::Select => choice(f, value).map(|found| found.0),
        op::Shl | op::Shr | op::Sar if f.constant(f.arg(value, 1)).is_some() => {
            [op::VShlBy, op::VShrBy, op::VSarBy].into_iter().find(|shift| shift.on_lanes() == Some(f[value].op))
        }
        scalar => scalar.on_vectors(),
    }
}

fn is_lanewise(f: &Function, value: Value) -> bool {
    let has_bool = f.args(value).iter().any(|&arg| f[arg].ty == Type::BOOL);
    match f[value].op {
        op::Not | op::And | op::Or | op::Xor | op::Freeze => true,
        op::Select | op::Zext | op::Sext | op::Neg | op::Bitcast => f[value].ty != Type::BOOL,
        op::Cmp | op::FCmp => !has_bool,
        _ => !has_bool && f[value].ty != Type::BOOL && vector_op(f, value).is_some(),
    }
}
