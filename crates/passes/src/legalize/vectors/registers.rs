//! Divides vectors into registers. Most ops only say where each lane of their result comes from.

use smallvec::smallvec;
use weir_ir::{Align, Builder, Cond, Function, IntrinsicKind, Lanes, Op, SymbolRef, Type, Value, ValueData, op};

use super::{
    super::parts::{Access, Layout, Parts, Scheme},
    bits,
};

/// The width of the narrowest vector register.
const MIN_BITS: u32 = 128;

#[derive(Clone, Copy)]
pub struct Registers {
    /// The width of the widest.
    bits: u32,
}

/// Where a lane's value is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Anywhere,
    Scalar(Value),
    Lane(Value, u32),
}

impl Registers {
    pub fn of(f: &Function) -> Self {
        Self { bits: f.target.isa.vector_bits(f) }
    }

    /// Whether a vector lives in vector registers, and not as scalars.
    pub fn holds_lanes(self, ty: Type) -> bool {
        self.bits > 0 && ty.lanes() > 1 && !ty.lane().is_ptr() && matches!(ty.lane().bits(), 8 | 16 | 32 | 64)
    }

    /// The type of the narrowest register that holds that many lanes of `ty`.
    fn register(ty: Type, lanes: u32) -> Type {
        ty.with_lanes(lanes.next_power_of_two().max(MIN_BITS / ty.lane().bits()))
    }

    /// How many lanes at once the target can do an op on, if it has the op. Its first operand is a `from`.
    pub fn native_lanes(self, f: &Function, data: &ValueData, from: Type) -> Option<u32> {
        let to = if data.op == op::VSignBits { from } else { data.ty };
        if !self.holds_lanes(to) || !self.holds_lanes(from) {
            return None;
        }
        let widest = to.lane().bits().max(from.lane().bits());
        let most = (self.bits / widest).min(to.lanes().next_power_of_two().max(MIN_BITS / widest));
        let mut counts =
            std::iter::successors(Some(most), |lanes| Some(lanes / 2)).take_while(|lanes| lanes * widest >= MIN_BITS);
        counts.find(|&lanes| {
            let data = ValueData::new(data.op, Self::register(to, lanes)).with_aux(data.aux);
            f.target.isa.supports_vector(f, &data, Self::register(from, lanes))
        })
    }

    /// The lanes of a `ty` that consists of `parts`.
    pub fn sources(self, f: &Function, ty: Type, parts: &[Value]) -> Lanes<Source> {
        let lanes = |&part: &Value| (0..f[part].ty.lanes()).map(move |lane| source(f, part, lane));
        parts.iter().flat_map(lanes).take(ty.lanes() as usize).collect()
    }

    /// The parts of a `ty` with these lanes.
    pub fn assemble(self, b: &mut Builder, ty: Type, mut lanes: &[Source]) -> Parts {
        let part = |(ty, _): (Type, u32)| {
            let own = lanes.split_off(..lanes.len().min(ty.lanes() as usize)).expect("the range is within the list");
            if ty.is_vector() {
                gather(b, ty, own)
            } else {
                scalar(b, ty, own.first().copied().unwrap_or(Source::Anywhere))
            }
        };
        self.layout(ty).into_iter().map(part).collect()
    }

    /// Does an op on `step` lanes at a time, and gives each result with its first lane's number.
    fn in_steps(self, b: &mut Builder, value: Value, operands: &[Parts], step: u32) -> Lanes<(Value, u32)> {
        let (data, types) = (b.f[value], b.f.args(value).iter().map(|&arg| b.f[arg].ty).collect::<Lanes<_>>());
        let shape = if data.ty.is_vector() { data.ty } else { types[0] };
        let sources: Vec<_> = types.iter().zip(operands).map(|(&ty, parts)| self.sources(b.f, ty, parts)).collect();
        let one_step = |first: u32| {
            let operand = |((&ty, lanes), parts): ((&Type, &Lanes<Source>), &Parts)| match ty.is_vector() {
                // Gathering would make a splat afresh, perhaps in a loop that it has left.
                true if data.op != op::Intrinsic
                    && let Some(&part) = parts.get((first / step) as usize)
                    && [parts[0], part].iter().all(|&it| b.f[it].ty == ty.with_lanes(step))
                    && b.f[part].ty == Self::register(ty, step) =>
                {
                    part
                }
                true if data.op != op::Intrinsic || ty.bits() == shape.bits() => {
                    // An intrinsic's operands may have other lanes than its result.
                    let scaled = |lane| if data.op == op::Intrinsic { lane * ty.lanes() / shape.lanes() } else { lane };
                    let [start, end] = [first, first + step].map(|lane| lanes.len().min(scaled(lane) as usize));
                    gather(b, Self::register(ty, scaled(step)), &lanes[start..end])
                }
                _ => parts[0],
            };
            let args: Lanes = types.iter().zip(&sources).zip(operands).map(operand).collect();
            let ty = if data.ty.is_vector() { Self::register(data.ty, step) } else { Type::int(step.max(32)) };
            (
                b.add(
                    ValueData::new(data.op, ty).with_aux(data.aux).with_ref(data.reference).with_flags(data.flags),
                    &args,
                ),
                first,
            )
        };
        (0..shape.lanes()).step_by(step as usize).map(one_step).collect()
    }

    fn lanewise(self, b: &mut Builder, value: Value, operands: &[Parts], step: u32) -> Parts {
        let (ty, results) = (b.f[value].ty, self.in_steps(b, value, operands, step));
        let lanes = results.iter().flat_map(|&(result, _)| (0..step).map(move |lane| Source::Lane(result, lane)));
        self.assemble(b, ty, &lanes.take(ty.lanes() as usize).collect::<Lanes<_>>())
    }

    fn sign_bits(self, b: &mut Builder, value: Value, operands: &[Parts], step: u32) -> Value {
        use super::super::bits::Fold;
        let (ty, lanes) = (b.f[value].ty, b.f[b.f.arg(value, 0)].ty.lanes());
        let mut all = b.constant(ty, 0);
        for (bits, first) in self.in_steps(b, value, operands, step) {
            let bits = if lanes - first < step { b.low_bits(bits, lanes - first) } else { bits };
            let bits = b.fit(op::Zext, bits, ty);
            let bits = b.calc_const(op::Shl, bits, first.into());
            all = b.calc(op::Or, all, bits);
        }
        all
    }

    /// `VExtract`, or with a `new` lane `VInsert`, at an index that is not known.
    fn at_any_index(self, b: &mut Builder, ty: Type, parts: &[Value], index: Value, new: Option<Value>) -> Parts {
        let index = b.resize(op::Zext, index, b.f.target.word());
        if !self.holds_lanes(ty) {
            let mut lanes = Parts::from_slice(parts);
            for (at, &part) in parts.iter().enumerate().skip(new.is_none().into()) {
                let (is_it, place) = (b.cmp_const(Cond::Eq, index, at as i64), if new.is_some() { at } else { 0 });
                lanes[place] = b.select(is_it, new.unwrap_or(part), lanes[place]);
            }
            lanes.truncate(if new.is_some() { parts.len() } else { 1 });
            return lanes;
        }
        let (whole, layout, align) =
            (Self::register(ty, ty.lanes()), self.layout(ty), Align::of((MIN_BITS / 8).into()));
        let slot = b.f.add_slot(whole.bytes().into(), align);
        let (start, lane_align) = (b.f.slot_addr(slot, 0), Align::of(ty.lane().bytes().into()));
        layout.iter().zip(parts).for_each(|(&(_, at), &part)| _ = b.store(start, at.into(), part, align));
        let index = b.binary_const(op::And, index, i64::from(whole.lanes()) - 1);
        let offset = b.binary_const(op::Shl, index, ty.lane().bytes().ilog2().into());
        let address = b.binary(op::PtrAdd, start, offset);
        let Some(new) = new else { return smallvec![b.load(ty.lane(), address, 0, lane_align)] };
        b.store(address, 0, new, lane_align);
        layout.iter().map(|&(ty, at)| b.load(ty, start, at.into(), align)).collect()
    }
}

impl Scheme for Registers {
    const JOIN: Option<Op> = None;

    #[inline]
    fn is_illegal(&self, ty: Type) -> bool {
        ty.is_vector()
            && !(self.holds_lanes(ty) && ty.bits().is_power_of_two() && (MIN_BITS..=self.bits).contains(&ty.bits()))
    }

    fn layout(&self, ty: Type) -> Layout {
        let (lane, is_held) = (ty.lane(), self.holds_lanes(ty));
        let each = if is_held { self.bits / lane.bits() } else { 1 };
        let part = |first| {
            (if is_held { Self::register(ty, each.min(ty.lanes() - first)) } else { lane }, first * lane.bytes())
        };
        (0..ty.lanes()).step_by(each as usize).map(part).collect()
    }

    fn also_changes(&self, f: &Function, value: Value) -> bool {
        let data = &f[value];
        data.op.is_vector() || data.op == op::Bitcast && data.ty.is_vector() != f[f.arg(value, 0)].ty.is_vector()
    }

    fn expand(&self, b: &mut Builder, value: Value, operands: &[Parts]) -> Option<Parts> {
        let (data, from) = (b.f[value], b.f[*b.f.args(value).first()?].ty);
        let lanes_of = |f: &Function, arg: usize| self.sources(f, from, &operands[arg]);
        let lanes = match data.op {
            op::Bitcast => return Some(bits::bitcast(b, *self, from, &operands[0], data.ty)),
            op::IsConstant => return Some(smallvec![b.constant(Type::BOOL, 0)]),
            op::VFromBits => {
                let is_whole = b.f.target.int_widths.contains(&from.bits());
                let bits = if is_whole { operands[0][0] } else { b.resize(op::Zext, operands[0][0], Type::I64) };
                return Some(smallvec![b.op(op::VFromBits, data.ty, &[bits])]);
            }
            op::VSplat => smallvec![source(b.f, operands[0][0], 0); data.ty.lanes() as usize],
            op::VMake => operands.iter().map(|lane| source(b.f, lane[0], 0)).collect(),
            op::VShuffle => {
                let both: Lanes<_> = lanes_of(b.f, 0).into_iter().chain(lanes_of(b.f, 1)).collect();
                b.f.shuffle_picks(value)
                    .iter()
                    .map(|pick| pick.map_or(Source::Anywhere, |at| both[at as usize]))
                    .collect()
            }
            op::VExtract | op::VInsert => {
                let (index, new) = (operands[1][0], operands.get(2).map(|new| new[0]));
                let Some(at) = b.f.constant(index) else {
                    return Some(self.at_any_index(b, from, &operands[0], index, new));
                };
                let (at, mut lanes) =
                    (b.f[index].ty.zext(at).min(u64::from(from.lanes()) - 1) as usize, lanes_of(b.f, 0));
                let Some(new) = new else { return Some(smallvec![scalar(b, data.ty, lanes[at])]) };
                lanes[at] = source(b.f, new, 0);
                lanes
            }
            op::Intrinsic => {
                let SymbolRef::Named(name) = &b.f.symbols[data.reference.symbol()?] else { return None };
                let divides =
                    b.f.target.isa.intrinsic(b.f, name)? == IntrinsicKind::Divisible && self.holds_lanes(data.ty);
                return divides.then(|| self.lanewise(b, value, operands, self.bits / data.ty.lane().bits()));
            }
            op if op.is_vector() => {
                let step = self.native_lanes(b.f, &data, from)?;
                let is_sign_bits = op == op::VSignBits;
                return Some(if is_sign_bits {
                    smallvec![self.sign_bits(b, value, operands, step)]
                } else {
                    self.lanewise(b, value, operands, step)
                });
            }
            _ => return None,
        };
        Some(self.assemble(b, data.ty, &lanes))
    }

    fn load(&self, b: &mut Builder, access: &Access, ty: Type) -> Parts {
        bits::load(b, *self, access, ty)
    }

    fn store(&self, b: &mut Builder, access: &Access, ty: Type, parts: &[Value]) {
        bits::store(b, *self, access, ty, parts);
    }
}

/// A lane of a legal vector, or a scalar, traced through the op that only put it there.
fn source(f: &Function, value: Value, lane: u32) -> Source {
    match (f[value].op, f.args(value)) {
        (op::VExtract, &[vector, index]) => Source::Lane(vector, f[index].aux as u32),
        (op::VSplat, &[scalar]) => Source::Scalar(scalar),
        (op::VMake, lanes) => Source::Scalar(lanes[lane as usize]),
        _ if f[value].ty.is_vector() => Source::Lane(value, lane),
        _ => Source::Scalar(value),
    }
}

pub fn scalar(b: &mut Builder, ty: Type, source: Source) -> Value {
    match source {
        Source::Anywhere => b.constant(ty, 0),
        Source::Scalar(value) => value,
        // A target may not compute with the type of a lane that its registers can hold.
        Source::Lane(vector, lane) if !is_computed(b.f, ty) => {
            let integers = b.bitcast(vector, b.f[vector].ty.mask());
            let bits = b.extract(integers, lane);
            b.bitcast(bits, ty)
        }
        Source::Lane(vector, lane) => b.extract(vector, lane),
    }
}

fn is_computed(f: &Function, lane: Type) -> bool {
    !lane.is_float() || f.target.float_widths.contains(&lane.bits()) && f.target.isa.computes_with(lane)
}

/// One register with these lanes first.
fn gather(b: &mut Builder, ty: Type, lanes: &[Source]) -> Value {
    if !is_computed(b.f, ty.lane()) {
        let mut cast = Lanes::<(Value, Value)>::new();
        let mut as_integers = |value: Value| {
            let to = if b.f[value].ty.is_vector() { b.f[value].ty.mask() } else { ty.mask().lane() };
            let known = cast.iter().find(|it| it.0 == value).map(|it| it.1);
            let bits = known
                .or_else(|| b.f.constant(value).map(|bits| b.constant(to, bits)))
                .unwrap_or_else(|| b.bitcast(value, to));
            cast.push((value, bits));
            bits
        };
        let lanes = lanes.iter().map(|&lane| match lane {
            Source::Anywhere => lane,
            Source::Scalar(value) => Source::Scalar(as_integers(value)),
            Source::Lane(vector, at) => Source::Lane(as_integers(vector), at),
        });
        let lanes: Lanes<_> = lanes.collect();
        let integers = gather(b, ty.mask(), &lanes);
        return b.bitcast(integers, ty);
    }
    // The vectors that lanes come from. The constants among the scalars count as one more.
    let mut vectors = Lanes::new();
    let (mut variables, mut constants) = (Lanes::new(), Lanes::new());
    for (at, &lane) in (0..).zip(lanes) {
        match lane {
            Source::Lane(vector, _) if !vectors.contains(&vector) => vectors.push(vector),
            Source::Scalar(value) if b.f.constant(value).is_some() => constants.push((at, value)),
            Source::Scalar(value) => variables.push((at, value)),
            _ => {}
        }
    }
    let make = |b: &mut Builder, known: &[(u32, Value)]| {
        let is_splat = known.iter().all(|it| it.1 == known[0].1);
        let filler = known.first().filter(|_| is_splat).map_or_else(|| b.constant(ty.lane(), 0), |it| it.1);
        let mut all: Lanes = smallvec![filler; ty.lanes() as usize];
        known.iter().for_each(|&(at, value)| all[at as usize] = value);
        b.make_vector(&all)
    };
    if vectors.is_empty() {
        variables.extend(constants);
        return make(b, &variables);
    }
    let mut lanes = Lanes::from_slice(lanes);
    if !constants.is_empty() {
        let vector = make(b, &constants);
        constants.iter().for_each(|&(at, _)| lanes[at as usize] = Source::Lane(vector, at));
        vectors.push(vector);
    }
    // Each shuffle brings in one more vector.
    let mut result = vectors[0];
    for &next in &vectors[usize::from(vectors.len() > 1)..] {
        let before = result;
        result = shuffle_two(b, ty, [before, next], &lanes);
        for (at, lane) in (0..).zip(&mut lanes) {
            if matches!(*lane, Source::Lane(vector, _) if vector == before || vector == next) {
                *lane = Source::Lane(result, at);
            }
        }
    }
    variables.iter().fold(result, |vector, &(at, value)| b.insert(vector, at, value))
}

/// Those of `lanes` that are in two vectors, each in its place.
fn shuffle_two(b: &mut Builder, ty: Type, pair: [Value; 2], lanes: &[Source]) -> Value {
    let count = pair.map(|vector| b.f[vector].ty.lanes()).into_iter().max().unwrap_or(0);
    let pick = |at: u32| match lanes.get(at as usize) {
        Some(&Source::Lane(vector, lane)) => {
            pair.iter().position(|&it| it == vector).map(|side| side as u32 * count + lane)
        }
        _ => None,
    };
    if b.f[pair[0]].ty == ty && (0..ty.lanes()).all(|at| pick(at).is_none_or(|pick| pick == at && pick < count)) {
        return pair[0];
    }
    let [first, second] = pair.map(|vector| match b.f[vector].ty.lanes() {
        own if own == count => vector,
        own => b.shuffle(vector, vector, (0..count).map(|lane| (lane < own).then_some(lane))),
    });
    b.shuffle(first, second, (0..ty.lanes()).map(pick))
}
