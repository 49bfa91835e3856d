//! What is computed before the vector loops: first values, how many iterations surely complete, and the conditions
//! under which they may run together.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use weir_ir::{Block, Builder, Cond, Function, Hint, Type, Value, op};

use super::{
    Refusal,
    body::{Body, Exit},
};
use crate::{analysis::linear::Linear, legalize::Fold};

const UNCOUNTABLE: Refusal = "the number of its iterations is not known when it starts";

pub struct Prelude {
    /// Where new values go. It is dominated by all blocks that it was before.
    pub block: Block,
    /// The vector loops run only if all these hold.
    pub guards: Vec<Guard>,
    /// For each narrow integer that was taken to grow evenly when extended, how many iterations it lasts.
    pub limits: Vec<Value>,
    firsts: FxHashMap<Value, Value>,
}

#[derive(Clone, Copy)]
pub enum Guard {
    Is(Value, bool),
    /// The first of two words is the greater, as unsigned.
    Above([Value; 2]),
    IsOne(Value),
}

impl Guard {
    /// The guard may be about an access or a test that never happens, whose operands may then be poison.
    pub fn test(self, b: &mut Builder) -> Value {
        let mut frozen =
            |value: Value| if b.f.is_placed(value) { b.op(op::Freeze, b.f[value].ty, &[value]) } else { value };
        let (cond, [x, y]) = match self {
            Self::Is(truth, wanted) => (Cond::Eq, [frozen(truth), b.constant(Type::BOOL, wanted.into())]),
            Self::Above(sides) => (Cond::Gtu, sides.map(frozen)),
            Self::IsOne(step) => (Cond::Eq, [frozen(step), b.constant(b.f[step].ty, 1)]),
        };
        b.cmp(cond, x, y)
    }

    /// Arrays seldom overlap, but steps other than one are common.
    pub fn hint(self) -> Hint {
        if let Self::IsOne(_) = self { Hint::None } else { Hint::Likely }
    }
}

/// A number of iterations, as a word.
#[derive(Clone, Copy)]
pub struct Count {
    pub value: Value,
    /// A constant that it is at most.
    pub most: u64,
}

impl Prelude {
    pub fn new(block: Block) -> Self {
        Self { block, guards: Vec::new(), limits: Vec::new(), firsts: FxHashMap::default() }
    }

    pub fn builder<'a>(&self, f: &'a mut Function) -> Builder<'a> {
        Builder::at_end(f, self.block)
    }

    /// What a value with a stride is in the first iteration.
    pub fn first(&mut self, f: &mut Function, body: &Body, value: Value) -> Value {
        if !body.holds(f, value) {
            return value;
        } else if f[value].op == op::Phi {
            return f.arg(value, 0);
        } else if let Some(&first) = self.firsts.get(&value) {
            return first;
        }
        let (data, args) = (f[value], SmallVec::<[Value; 3]>::from_slice(f.data_args(value)));
        let args: SmallVec<[Value; 3]> = args.into_iter().map(|arg| self.first(f, body, arg)).collect();
        let b = &mut self.builder(f);
        b.pos = data.pos;
        let first = match data.op {
            op::Add | op::Sub | op::Shl => b.calc(data.op, args[0], args[1]),
            op::Sext | op::Zext | op::Trunc => b.fit(data.op, args[0], data.ty),
            _ => b.add(data, &args),
        };
        if let (op::Sext | op::Zext, Some(stride)) = (data.op, body.stride(b.f, value).filter(|&it| it != 0)) {
            let room = room_in_type(b, args[0], stride, data.op == op::Sext);
            self.limits.push(steps_within(b, room, stride));
        }
        *self.firsts.entry(value).or_insert(first)
    }

    /// What it is in the iteration with the number `index`, computed in `block`.
    pub fn at(&mut self, f: &mut Function, body: &Body, value: Value, index: Value, block: Block) -> Value {
        let (first, stride) = (self.first(f, body, value), body.stride(f, value).expect("the value has a stride"));
        let b = &mut Builder::at_end(f, block);
        if stride == 0 {
            return first;
        }
        let index = b.fit(op::Zext, index, Type::int(b.f[first].ty.bits()));
        let distance = b.calc_const(op::Mul, index, stride);
        b.binary(if b.f[first].ty.is_ptr() { op::PtrAdd } else { op::Add }, first, distance)
    }

    /// How many iterations surely run to their end. That of the last may be `closing`, an exit at the latch.
    pub fn count(&mut self, f: &mut Function, body: &Body, closing: Option<Block>) -> Result<Count, Refusal> {
        let mut least: Option<Count> = None;
        for &Exit { block, succ, condition } in &body.exits {
            let mut counts = Vec::new();
            if Some(block) == closing
                && let Some(count) = self.count_to_bound(f, body, condition, succ == 1)
            {
                least = Some(self.least(f, least, count));
                continue;
            }
            self.count_while(f, body, condition, succ == 1, &mut counts)?;
            for Count { value, most } in counts {
                let (b, extra) = (&mut self.builder(f), u64::from(Some(block) == closing));
                let (value, most) = (b.calc_const(op::Add, value, extra as i64), most.saturating_add(extra));
                least = Some(self.least(f, least, Count { value, most }));
            }
        }
        least.ok_or(UNCOUNTABLE)
    }

    fn least(&self, f: &mut Function, earlier: Option<Count>, Count { value, most }: Count) -> Count {
        earlier.map_or(Count { value, most }, |other| {
            // The loop may end before it meets the later test, whose operands may then be poison.
            let b = &mut self.builder(f);
            let value = b.op(op::Freeze, b.f[value].ty, &[value]);
            Count { value: lesser(b, value, other.value), most: most.min(other.most) }
        })
    }

    /// A shorter formula for the commonest latch, `++i < n`. It gives 0 if `i` starts at `n` or above.
    fn count_to_bound(&mut self, f: &mut Function, body: &Body, condition: Value, stays: bool) -> Option<Count> {
        let (cond, [next, bound]) = (Cond::from_aux(f[condition].aux), [0, 1].map(|side| f.arg(condition, side)));
        let cond = Some(if stays { cond } else { cond.negated() }).filter(|it| matches!(it, Cond::Lt | Cond::Ltu))?;
        let counter = body.carried.iter().find(|it| it.next == next && body.stride(f, it.phi) == Some(1))?;
        let is_plain = f[next].ty == f.target.word() && !body.holds(f, bound) && f.constant(bound).is_none();
        let start = is_plain.then(|| f.arg(counter.phi, 0))?;
        let most = Linear::of(f, bound).above(&Linear::of(f, start)).map_or(u64::MAX, |gap| gap.max(1) as u64);
        let b = &mut self.builder(f);
        let (gap, holds, none) =
            (b.calc(op::Sub, bound, start), b.cmp(cond, start, bound), b.constant(b.f[start].ty, 0));
        Some(Count { value: b.select(holds, gap, none), most })
    }

    /// Adds counts of which the least says for how many iterations `condition` surely is `wanted`.
    fn count_while(
        &mut self,
        f: &mut Function,
        body: &Body,
        condition: Value,
        wanted: bool,
        counts: &mut Vec<Count>,
    ) -> Result<(), Refusal> {
        if body.stride(f, condition) == Some(0) {
            let first = self.first(f, body, condition);
            self.guards.push(Guard::Is(first, wanted));
            return Ok(());
        }
        match (f[condition].op, wanted, f.args(condition)) {
            (op::And, true, &[a, b]) | (op::Or, false, &[a, b]) => {
                [a, b].into_iter().try_for_each(|part| self.count_while(f, body, part, wanted, counts))
            }
            (op::Cmp, _, &[a, b]) => {
                let cond = Cond::from_aux(f[condition].aux);
                let cond = if wanted { cond } else { cond.negated() };
                counts.push(self.count_comparison(f, body, cond, [a, b]).ok_or(UNCOUNTABLE)?);
                Ok(())
            }
            _ => Err(UNCOUNTABLE),
        }
    }

    fn count_comparison(&mut self, f: &mut Function, body: &Body, cond: Cond, sides: [Value; 2]) -> Option<Count> {
        let (bits, strides) = (f[sides[0]].ty.bits(), [body.stride(f, sides[0])?, body.stride(f, sides[1])?]);
        let approach = strides[0].checked_sub(strides[1]).filter(|it| it.unsigned_abs() < 1 << (bits.min(64) - 1))?;
        match cond {
            _ if bits > f.target.pointer.bits() || approach == 0 => return None,
            Cond::Eq => return None,
            Cond::Ne if approach > 0 => {}
            Cond::Lt | Cond::Le | Cond::Ltu | Cond::Leu => {}
            _ => return self.count_comparison(f, body, cond.swapped(), [sides[1], sides[0]]),
        }
        let firsts = sides.map(|side| self.first(f, body, side));
        let known_gap = Linear::of(f, firsts[1]).above(&Linear::of(f, firsts[0])).filter(|&gap| gap >= 0);
        let b = &mut self.builder(f);
        let [low, high] = firsts.map(|first| b.bitcast(first, Type::int(bits)));
        let gap = match known_gap {
            Some(gap) => b.constant(Type::int(bits), gap),
            None => b.calc(op::Sub, high, low),
        };
        let (is_strict, mut most) = (matches!(cond, Cond::Lt | Cond::Ltu), u64::MAX);
        let room = match strides {
            _ if cond == Cond::Ne => {
                let steps = quotient(b, gap, approach);
                return Some(Count { value: steps, most: known_gap.map_or(most, |gap| (gap / approach) as u64) });
            }
            [rise, fall] if rise >= 0 && fall <= 0 => {
                most = known_gap.map_or(most, |gap| ((gap - i64::from(is_strict)).max(0) / approach) as u64 + 1);
                b.calc_const(op::Sub, gap, is_strict.into())
            }
            // The sides move apart, until one of them wraps.
            [stride, 0] => room_in_type(b, low, stride, cond.is_signed()),
            [0, stride] => room_in_type(b, high, stride, cond.is_signed()),
            _ => return None,
        };
        let (steps, holds, none) =
            (steps_within(b, room, approach), b.cmp(cond, low, high), b.constant(b.f.target.word(), 0));
        Some(Count { value: b.select(holds, steps, none), most })
    }
}

fn lesser(b: &mut Builder, x: Value, y: Value) -> Value {
    let is_less = b.cmp(Cond::Ltu, x, y);
    b.select(is_less, x, y)
}

/// A distance that `first` can move in the direction of `stride` without wrapping.
fn room_in_type(b: &mut Builder, first: Value, stride: i64, is_signed: bool) -> Value {
    let least = if is_signed { -1 << (b.f[first].ty.bits() - 1) } else { 0 };
    let above_least = b.calc_const(op::Xor, first, least);
    if stride < 0 {
        return above_least;
    }
    // Half of the room is plenty, and keeps a count of steps from wrapping.
    let below_most = b.calc_const(op::Xor, above_least, -1);
    b.calc_const(op::Shr, below_most, 1)
}

/// How many multiples of `stride` are at most `room`, 0 included. The count wraps to 0 if no word can hold it.
fn steps_within(b: &mut Builder, room: Value, stride: i64) -> Value {
    let whole_steps = quotient(b, room, stride);
    b.calc_const(op::Add, whole_steps, 1)
}

fn quotient(b: &mut Builder, distance: Value, stride: i64) -> Value {
    let (distance, size) = (b.fit(op::Zext, distance, b.f.target.word()), stride.unsigned_abs());
    match size.is_power_of_two() {
        true => b.calc_const(op::Shr, distance, size.ilog2().into()),
        false => b.binary_const(op::DivU, distance, size as i64),
    }
}
