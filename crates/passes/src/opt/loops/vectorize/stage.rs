//! Builds one vector loop. Each of its rounds runs `copies` times `lanes` iterations.

use rustc_hash::FxHashMap;
use weir_ir::{Block, Builder, Cond, Function, Op, Type, Value, op};

use super::{
    Plan, Refusal,
    lanes::Ramp,
    reductions::{Reduction, neutral},
    transfers::Transfers,
};
use crate::legalize::{Fold, is_native};

#[derive(Clone, Copy)]
pub struct Size {
    pub lanes: u32,
    pub copies: u32,
    /// There may be more than one round.
    pub repeats: bool,
}

impl Size {
    pub fn iterations(self) -> u32 {
        self.lanes * self.copies
    }
}

/// The blocks of a vector loop. Only `round` has a terminator.
#[derive(Clone, Copy)]
pub struct Blocks {
    pub setup: Block,
    pub round: Block,
    pub end: Block,
}

/// For the phis of the body that are no counters, their values before or after a vector loop.
pub type State = FxHashMap<Value, Value>;

pub struct Stage<'a> {
    /// At the end of the round's block.
    pub b: Builder<'a>,
    pub plan: &'a mut Plan,
    pub transfers: &'a Transfers,
    pub setup: Block,
    pub lanes: u32,
    /// The number of the first iteration.
    pub from: Value,
    /// Which copy of the body is being built.
    pub copy: u32,
    /// For that copy: the vector of each value, by the bits of its lanes. A mask is listed with one bit.
    pub vectors: FxHashMap<(Value, u32), Value>,
    pub has_stored: bool,
    pub pointers: FxHashMap<usize, Value>,
    /// By stride.
    pub distances: Vec<(i64, Value)>,
    /// The pointers that are counters themselves, each after its stride.
    pub stepped: Vec<(i64, Value)>,
    pub ramps: Vec<Ramp>,
    /// For each recurrence, a vector whose last lane is what its phi is when this copy starts.
    latest: FxHashMap<Value, Value>,
    /// The recurrences whose next values are being built.
    open: Vec<Value>,
    pub repeats: bool,
}

/// How far a round is from the first iteration: `distance` is `stride` times the number of its own first one.
#[derive(Clone, Copy)]
pub struct Progress {
    pub distance: Value,
    pub stride: i64,
}

/// Runs the iterations from `range[0]` to `range[1]`, which are at least one round. `state` is brought up to date.
pub fn build(
    f: &mut Function,
    plan: &mut Plan,
    transfers: &Transfers,
    (size, blocks): (Size, Blocks),
    range: [Value; 2],
    state: &mut State,
) -> Result<Progress, Refusal> {
    let (vectors, has_stored, pointers, distances, stepped, ramps, latest, open) = Default::default();
    let (Size { lanes, repeats, .. }, setup, from, copy) = (size, blocks.setup, range[0], 0);
    let b = Builder::at_end(f, blocks.round);
    let mut stage = Stage {
        b,
        plan,
        transfers,
        setup,
        lanes,
        from,
        copy,
        vectors,
        has_stored,
        pointers,
        distances,
        stepped,
        ramps,
        latest,
        open,
        repeats,
    };
    stage.build(size, blocks, range[1], state)?;
    let (stride, distance) = stage.distances.first().copied().unwrap_or((1, from));
    Ok(Progress { distance, stride })
}

impl Stage<'_> {
    fn build(&mut self, size: Size, blocks: Blocks, to: Value, state: &mut State) -> Result<(), Refusal> {
        let (recurrences, reductions) = (self.plan.recurrences.clone(), self.plan.reductions.clone());
        // Each value that goes from one round to the next, with what it is there.
        let mut carried = Vec::new();
        for recurrence in &recurrences {
            let (lanes, b) = (self.lanes, &mut self.before_loop());
            let start = b.splat(state[&recurrence.phi], lanes);
            let start = self.carry(start);
            self.latest.insert(recurrence.phi, start);
        }
        let starts = self.latest.clone();
        let mut sums = vec![Vec::new(); reductions.len()];
        for copy in 0..size.copies {
            (self.copy, self.has_stored) = (copy, false);
            self.vectors.clear();
            self.transfers.all.iter().try_for_each(|transfer| self.transfer(transfer))?;
            for (reduction, sums) in reductions.iter().zip(&mut sums) {
                let pair = self.accumulate(reduction)?;
                sums.push(pair.1);
                carried.push(pair);
            }
            let nexts = recurrences.iter().map(|it| Ok((it.phi, self.whole(it.next)?)));
            self.latest = nexts.collect::<Result<_, Refusal>>()?;
        }
        carried.extend(recurrences.iter().map(|it| (starts[&it.phi], self.latest[&it.phi])));
        self.end_round(size, blocks, to, carried);

        self.b.switch_to(blocks.end);
        for (reduction, sums) in reductions.iter().zip(sums) {
            let phi = reduction.carried.phi;
            state.insert(phi, total(&mut self.b, reduction.op, &sums, state[&phi]));
        }
        for recurrence in &recurrences {
            state.insert(recurrence.phi, self.b.extract(self.latest[&recurrence.phi], self.lanes - 1));
        }
        Ok(())
    }

    fn end_round(&mut self, size: Size, blocks: Blocks, to: Value, mut carried: Vec<(Value, Value)>) {
        if !self.repeats {
            return self.b.jump(blocks.end);
        }
        let stride = self.distances.first().map_or(1, |known| known.0);
        let (counter, iterations) = (self.distance(stride), i64::from(size.iterations()));
        for ramp in self.ramps.iter().filter(|ramp| ramp.stride != 0) {
            carried.push((ramp.start, self.b.binary_const(op::VAdd, ramp.start, ramp.stride.wrapping_mul(iterations))));
        }
        for &(stride, pointer) in &self.stepped {
            carried.push((pointer, self.b.offset(pointer, stride * iterations)));
        }
        for &(stride, distance) in self.distances.iter().rev() {
            carried.push((distance, self.b.binary_const(op::Add, distance, stride * iterations)));
        }
        carried.into_iter().for_each(|(phi, next)| self.b.f.push_arg(phi, next));
        let end = self.before_loop().calc_const(op::Mul, to, stride);
        let goes_on = self.b.cmp(Cond::Ne, self.b.f.arg(counter, 1), end);
        self.b.branch(goes_on, blocks.round, blocks.end);
    }

    pub fn before_loop(&mut self) -> Builder<'_> {
        Builder::at_end(self.b.f, self.setup)
    }

    /// A value that is `start` in the first round.
    pub fn carry(&mut self, start: Value) -> Value {
        if self.repeats { self.b.f.add_phi(self.b.block(), self.b.f[start].ty, &[start]) } else { start }
    }

    /// Which of the iterations that run together a lane holds.
    pub fn iteration_of(&self, lane: u32) -> u32 {
        if self.plan.is_backwards { self.lanes - 1 - lane } else { lane }
    }

    /// The lanes of a phi that is what another value was an iteration ago.
    pub fn previous(&mut self, phi: Value) -> Result<Value, Refusal> {
        let recurrence = self.plan.recurrences.iter().find(|it| it.phi == phi && !self.open.contains(&phi));
        let next = recurrence.ok_or(super::DEPENDENT_VALUE)?.next;
        self.open.push(phi);
        let next = self.whole(next)?;
        self.open.pop();
        Ok(self.b.shuffle(self.latest[&phi], next, (self.lanes - 1..2 * self.lanes - 1).map(Some)))
    }

    /// Folds this copy's terms into partial results of its own. Returns those before and after.
    fn accumulate(&mut self, reduction: &Reduction) -> Result<(Value, Value), Refusal> {
        let partial = if reduction.op == op::VAdd { self.partial_sums(reduction.term)? } else { None };
        let terms = partial.map_or_else(|| self.whole(reduction.term), Ok)?;
        let ty = self.b.f[terms].ty;
        let none = self.b.constant(ty, neutral(reduction.op, ty.lane()));
        let before = self.carry(none);
        Ok((before, if self.repeats { self.b.binary(reduction.op, before, terms) } else { terms }))
    }

    /// Narrow terms, of which the CPU adds up neighbours as it widens them.
    fn partial_sums(&mut self, term: Value) -> Result<Option<Value>, Refusal> {
        let (f, forms, lanes) = (&mut *self.b.f, &mut self.plan.forms, self.lanes);
        let (ty, zero, one) = (f[term].ty, f.make_const(f[term].ty, 0), f.make_const(f[term].ty, 1));
        let inner = if f[term].op == op::Zext { f.arg(term, 0) } else { term };
        let bytes = match forms.distance(f, inner) {
            Some((narrow, operands)) if narrow.ty == Type::I8 => Some(operands),
            _ => forms.fits(f, term, 8, false).then_some([term, zero]),
        };
        let factors = if f[term].op == op::Mul { [f.arg(term, 0), f.arg(term, 1)] } else { [term, one] };
        let (op, operands, narrow, wide) = match bytes {
            Some(bytes) if ty != Type::I8 && lanes >= 16 && is_native(f, op::VByteDistance, Type::I64) => {
                (op::VByteDistance, bytes, 8, Type::I64)
            }
            _ if ty == Type::I32
                && lanes >= 4
                && is_native(f, op::VMulHalves, ty)
                && factors.iter().all(|&it| forms.fits(f, it, 16, true)) =>
            {
                (op::VMulHalves, factors, 16, ty)
            }
            _ => return Ok(None),
        };
        let operands = [self.low(operands[0], narrow)?, self.low(operands[1], narrow)?];
        let operands = operands.map(|it| self.b.bitcast(it, self.b.f[it].ty.viewed_as(wide)));
        Ok(Some(self.b.binary(op, operands[0], operands[1])))
    }
}

/// Combines all lanes of `vectors` with `start`.
fn total(b: &mut Builder, op: Op, vectors: &[Value], start: Value) -> Value {
    let all = vectors[1..].iter().fold(vectors[0], |all, &next| b.binary(op, all, next));
    let total = b.reduce(op, all);
    let total = b.resize(op::Zext, total, b.f[start].ty);
    match (op.on_lanes(), op.choice()) {
        (Some(scalar), _) => b.binary(scalar, total, start),
        (None, cond) => {
            let is_first = b.cmp(cond.expect("only extremes have no scalar op"), total, start);
            b.select(is_first, total, start)
        }
    }
}
