//! Builds the vector loop that a plan describes. A truth value becomes a mask, as wide as what was compared.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use weir_ir::{Binding, Block, Bound, Builder, Cond, Function, Type, Value, ValueData, op};

use super::plan::{Plan, choice, ramp, vector_op};
use crate::{
    analysis::alias::accessed_type,
    opt::{
        duplicate::Duplicator,
        loops::{
            Counter, Nest,
            counted::{first_address, trip_count},
        },
    },
};

/// With a `duplicator`, the vector loop may run the last iteration too.
pub fn run(f: &mut Function, nest: &Nest, plan: &Plan, duplicator: Option<&mut Duplicator>) {
    let (header, preheader, entry) = (plan.test.latch, nest.preheader(f, plan.id), nest.entries[plan.id]);
    let jump = f.terminator(preheader);
    let b = &mut Builder::before(f, jump);
    let trips = trip_count(b, nest, plan.id, &plan.test, plan.step);
    let spare = if duplicator.is_some() { trips } else { b.binary_const(op::Add, trips, -1) };
    let rounds = b.binary_const(op::Shr, spare, plan.lanes.ilog2().into());
    let mut may_run = b.cmp_const(Cond::Ne, rounds, 0);
    for &(earlier, later) in &plan.suspects {
        let is_apart = are_apart(b, nest, plan, [earlier, later], trips);
        may_run = b.binary(op::And, may_run, is_apart);
    }

    let merge = f.split_edge(preheader, 0);
    let [setup, body, exit] = [(); 3].map(|()| f.add_block());
    f.rewrite(jump, ValueData::new(op::If, Type::VOID), &[may_run]);
    f.add_edge(preheader, setup);
    f.swap_succs(preheader, 0, 1);
    Builder::at_end(f, setup).jump(body);

    let (scalars, vectors) = Default::default();
    let mut lanes = VectorLoop { b: Builder::at_end(f, body), nest, plan, setup, scalars, vectors };
    let finals = lanes.build(rounds, exit);
    let bindings: Vec<Binding> = f.values(header).flat_map(|value| f.bindings_before(value)).collect();
    if let Some(duplicator) = duplicator {
        let done = f.split_edge(header, 1 - plan.test.back);
        let b = &mut Builder::at_end(f, exit);
        let left = b.binary_const(op::And, trips, i64::from(plan.lanes) - 1);
        let is_done = b.cmp_const(Cond::Eq, left, 0);
        b.branch(is_done, done, merge);
        f.values(header).for_each(|value| duplicator.record(f, value, value));
        finals.iter().for_each(|&(phi, value)| duplicator.record(f, f.arg(phi, usize::from(entry == 0)), value));
        let assignments = bindings.iter().filter(|binding| !binding.piece.variable.is_none());
        assignments.for_each(|&binding| f.bind_before(f.terminator(done), binding));
    } else {
        Builder::at_end(f, exit).jump(merge);
    }
    for (phi, value) in finals {
        let start = f.arg(phi, entry);
        f.args_mut(phi)[entry] = f.add_phi(merge, f[phi].ty, &[start, value]);
    }
    // No variable that the loop assigns has one value while several iterations run.
    bindings.into_iter().for_each(|it| f.bind_before(f.terminator(setup), Binding { bound: Bound::Unknown, ..it }));
}

/// Whether no iteration's earlier access meets the later one of an iteration that runs along with it, or before.
fn are_apart(b: &mut Builder, nest: &Nest, plan: &Plan, accesses: [Value; 2], trips: Value) -> Value {
    let word = b.f.target.word();
    let sizes = accesses.map(|access| i64::from(accessed_type(b.f, access).bytes()));
    let [mut earlier, mut later] = accesses.map(|access| {
        let address = first_address(b, nest, plan.id, access);
        b.bitcast(address, word)
    });
    if plan.is_backwards {
        // Mirrored, the arrays grow upwards from the last byte of their first element.
        [earlier, later] = [(earlier, sizes[0]), (later, sizes[1])].map(|(address, size)| {
            let end = b.binary_const(op::Add, address, size);
            b.op(op::Neg, word, &[end])
        });
    }
    let lag = b.binary(op::Sub, later, earlier);
    if sizes[0] == sizes[1] {
        let lag = b.binary_const(op::Add, lag, -1);
        return b.cmp_const(Cond::Geu, lag, i64::from(plan.lanes) * sizes[0] - 1);
    }
    let lead = b.op(op::Neg, word, &[lag]);
    let [above, below] = [(lag, sizes[0]), (lead, sizes[1])].map(|(distance, size)| {
        let length = b.binary_const(op::Mul, trips, size);
        b.cmp(Cond::Geu, distance, length)
    });
    b.binary(op::And, above, below)
}

struct VectorLoop<'a> {
    b: Builder<'a>,
    nest: &'a Nest,
    plan: &'a Plan,
    /// The block before the vector loop.
    setup: Block,
    /// For values of the original loop: what they are in the first of the iterations that run at once, and in all.
    scalars: FxHashMap<Value, Value>,
    vectors: FxHashMap<Value, Value>,
}

impl VectorLoop<'_> {
    /// Returns, for each phi of the original loop, the value from which it goes on.
    fn build(&mut self, rounds: Value, exit: Block) -> Vec<(Value, Value)> {
        let (plan, body) = (self.plan, self.b.block());
        let entry = self.nest.entries[plan.id];
        for counter in &plan.counters {
            self.scalars.insert(counter.phi, self.b.f.add_phi(body, self.b.f[counter.phi].ty, &[counter.start]));
        }
        for reduction in &plan.reductions {
            // Sums start from nothing. For the others, meeting the first value in every lane changes nothing.
            let is_sum = matches!(reduction.op, op::VAdd | op::VXor);
            let start = if is_sum {
                self.b.constant(self.b.f[reduction.phi].ty, 0)
            } else {
                self.b.f.arg(reduction.phi, entry)
            };
            let start = self.vector(start);
            self.vectors.insert(reduction.phi, self.b.f.add_phi(body, self.b.f[start].ty, &[start]));
        }
        let mut cursor = self.b.f.cursor(plan.test.latch);
        while let Some(value) = cursor.next(self.b.f) {
            if plan.vectors.contains(&value) && !self.vectors.contains_key(&value) {
                self.b.pos = self.b.f[value].pos;
                let vector = self.translate(value);
                self.vectors.insert(value, vector);
            }
        }

        let mut finals = Vec::new();
        for counter in &plan.counters {
            let step = self.before_loop().binary_const(op::Mul, counter.step, plan.lanes.into());
            let next = self.b.binary(self.b.f[counter.next].op, self.scalars[&counter.phi], step);
            self.b.f.push_arg(self.scalars[&counter.phi], next);
            finals.push((counter.phi, next));
        }
        let Counter { phi, start, next, .. } = plan.test.counter;
        let b = &mut self.before_loop();
        let rounds = b.resize(op::Zext, rounds, Type::int(b.f[phi].ty.bits()));
        let distance = b.binary_const(op::Mul, rounds, plan.step.wrapping_mul(plan.lanes.into()));
        let end = b.binary(b.f[next].op, start, distance);
        let goes_on = self.b.cmp(Cond::Ne, self.b.f.arg(self.scalars[&phi], 1), end);
        self.b.branch(goes_on, body, exit);

        self.b.switch_to(exit);
        for reduction in &plan.reductions {
            self.b.f.push_arg(self.vectors[&reduction.phi], self.vectors[&reduction.next]);
            let mut total = self.b.reduce(reduction.op, self.vectors[&reduction.next]);
            if let Some(add @ (op::Add | op::Xor)) = reduction.op.on_lanes() {
                total = self.b.binary(add, total, self.b.f.arg(reduction.phi, entry));
            }
            finals.push((reduction.phi, total));
        }
        finals
    }

    fn before_loop(&mut self) -> Builder<'_> {
        let jump = self.b.f.terminator(self.setup);
        Builder::before(self.b.f, jump)
    }

    fn translate(&mut self, value: Value) -> Value {
        let (data, lanes) = (self.b.f[value], self.plan.lanes);
        let args = SmallVec::<[Value; 4]>::from_slice(self.b.f.args(value));
        if let op::Load | op::Store = data.op {
            let lane = accessed_type(self.b.f, value);
            let size = i64::from(lane.bytes());
            let offset = data.aux - if self.plan.is_backwards { size * i64::from(lanes - 1) } else { 0 };
            let access = data.with_aux(offset).with_access(data.align.at_offset(size), data.tag);
            let address = self.scalar(args[0]);
            if data.op == op::Load {
                let mut load = access;
                load.ty = Type::vector(lane, lanes);
                return self.b.add(load, &[address]);
            }
            let stored = self.vector(args[1]);
            return self.b.add(access, &[address, stored]);
        }
        if let Some(step) = ramp(self.b.f, self.nest, self.plan.id, value) {
            let is_backwards = self.plan.is_backwards;
            let excess = |lane: u32| step.wrapping_mul(if is_backwards { lanes - 1 - lane } else { lane }.into());
            let excess = self.before_loop().vector_constant(Type::vector(data.ty, lanes), excess);
            let first = self.scalar(value);
            let first = self.b.splat(first, lanes);
            return self.b.binary(op::VAdd, first, excess);
        }
        let operands: SmallVec<[Value; 4]> = args.iter().map(|&arg| self.vector(arg)).collect();
        let b = &mut self.b;
        let ty = if data.ty == Type::BOOL { b.f[operands[0]].ty.mask() } else { Type::vector(data.ty, lanes) };
        let from_bool = b.f[args[0]].ty == Type::BOOL;
        match (data.op, vector_op(b.f, value)) {
            (op::Select, Some(extreme)) if choice(b.f, value).is_some() => b.op(extreme, ty, &operands[1..]),
            (op::Select, _) => {
                let mask = b.resize_lanes(op::VSext, operands[0], ty.mask());
                b.op(op::VSelect, ty, &[mask, operands[1], operands[2]])
            }
            (op::FMul, Some(product)) => b.add(ValueData::new(product, ty).with_flags(data.flags), &operands),
            (op::Sext, _) if from_bool => b.resize_lanes(op::VSext, operands[0], ty),
            (op::Zext, _) if from_bool => {
                let mask = b.resize_lanes(op::VSext, operands[0], ty);
                b.binary_const(op::VAnd, mask, 1)
            }
            (_, Some(logic)) if from_bool => {
                let other = b.resize_lanes(op::VSext, operands[1], ty);
                b.binary(logic, operands[0], other)
            }
            (op::Not, _) => b.binary_const(op::VXor, operands[0], -1),
            (op::Neg, _) => {
                let zero = b.constant(ty, 0);
                b.binary(op::VSub, zero, operands[0])
            }
            (_, Some(shift @ (op::VShlBy | op::VShrBy | op::VSarBy))) => b.binary(shift, operands[0], args[1]),
            (_, lanewise) => b.op_with(lanewise.unwrap_or(data.op), ty, data.aux, &operands),
        }
    }

    fn vector(&mut self, value: Value) -> Value {
        if let Some(&vector) = self.vectors.get(&value) {
            return vector;
        }
        let lanes = self.plan.lanes;
        let b = &mut self.before_loop();
        let lane = if b.f[value].ty == Type::BOOL { b.op(op::Sext, Type::I32, &[value]) } else { value };
        let splat = b.splat(lane, lanes);
        *self.vectors.entry(value).or_insert(splat)
    }

    /// For a value with a stride, whose depth is bounded.
    fn scalar(&mut self, value: Value) -> Value {
        if self.nest.is_invariant(self.b.f, self.plan.id, value) {
            return value;
        }
        if let Some(&scalar) = self.scalars.get(&value) {
            return scalar;
        }
        let args = SmallVec::<[Value; 2]>::from_slice(self.b.f.args(value));
        let args: SmallVec<[Value; 2]> = args.into_iter().map(|arg| self.scalar(arg)).collect();
        let scalar = self.b.add(self.b.f[value], &args);
        *self.scalars.entry(value).or_insert(scalar)
    }
}
