//! Builds the vector that has some scalars in its lanes.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use weir_ir::{Builder, Function, Lanes, Traits, Type, Value, ValueData, op};

use super::span;
use crate::{
    analysis::alias::{Aliases, Location},
    opt::lanewise::{is_lane, on_lanes},
};

/// How many vectors one store may be computed from.
const MAX_PACKS: usize = 48;

pub struct Packer<'a> {
    b: Builder<'a>,
    aliases: &'a Aliases<'a>,
    packs: FxHashMap<Lanes, Value>,
    /// How many packs were begun.
    begun: usize,
    first_new: usize,
}

impl<'a> Packer<'a> {
    /// The vectors are computed just before `store`.
    pub fn new(f: &'a mut Function, aliases: &'a Aliases<'a>, store: Value) -> Self {
        let first_new = f.value_count();
        Self { b: Builder::before(f, store), aliases, packs: FxHashMap::default(), begun: 0, first_new }
    }

    /// All that was added to the function, each after its operands.
    pub fn built(self) -> Vec<Value> {
        self.b.f.value_ids().skip(self.first_new).filter(|&value| self.b.f.is_placed(value)).collect()
    }

    pub fn pack(&mut self, scalars: &[Value]) -> Option<Value> {
        let (f, first) = (&*self.b.f, self.b.f[scalars[0]]);
        if let Some(&known) = self.packs.get(scalars) {
            return Some(known);
        }
        (is_lane(first.ty) && scalars.iter().all(|&it| f[it].ty == first.ty)).then_some(())?;
        self.begun += 1;
        let is_alike = scalars.iter().all(|&it| f[it].op == first.op && f[it].block() == self.b.block());
        let is_uniform = scalars.iter().all(|&it| it == scalars[0]);
        let computed = match first.op {
            _ if !is_alike || is_uniform || self.begun > MAX_PACKS => None,
            op::Load => self.load(scalars),
            op::FNeg | op::FAbs | op::Neg | op::Not | op::Rotl => self.compute(scalars),
            op => op.on_vectors().and_then(|_| self.compute(scalars)),
        };
        let vector = computed.or_else(|| self.make(scalars))?;
        Some(*self.packs.entry(scalars.into()).or_insert(vector))
    }

    /// Addresses stay in their own registers, so only null pointers are put in lanes.
    fn make(&mut self, scalars: &[Value]) -> Option<Value> {
        let (f, ty) = (&*self.b.f, vector_type(self.b.f, scalars));
        match f[scalars[0]].ty.is_ptr() {
            true => scalars.iter().all(|&it| f.constant(it) == Some(0)).then(|| self.b.constant(ty, 0)),
            false => Some(self.b.make_vector(scalars)),
        }
    }

    fn compute(&mut self, scalars: &[Value]) -> Option<Value> {
        let f = &*self.b.f;
        let flags = scalars.iter().fold(f[scalars[0]].flags, |flags, &it| flags & f[it].flags);
        let (data, ty) = (f[scalars[0]].with_flags(flags), vector_type(f, scalars));
        let rows: Lanes<SmallVec<[Value; 2]>> = scalars.iter().map(|&it| operands_like(f, it, scalars[0])).collect();
        let column = |index: usize| rows.iter().map(|row| row[index]).collect::<Lanes>();
        let operands = (0..rows[0].len()).map(|index| self.pack(&column(index)));
        let operands = operands.collect::<Option<SmallVec<[Value; 2]>>>()?;
        self.b.pos = data.pos;
        on_lanes(&mut self.b, &data, ty, &operands)
    }

    /// One load, if `loads` read all of some neighbouring elements, in any order.
    fn load(&mut self, loads: &[Value]) -> Option<Value> {
        let (f, ty) = (&*self.b.f, vector_type(self.b.f, loads));
        let lowest = *loads.iter().min_by_key(|&&load| f[load].aux)?;
        let (pointer, size) = (f.arg(lowest, 0), i64::from(ty.lane().bytes()));
        let place = |&load: &Value| {
            let distance = f[load].aux.checked_sub(f[lowest].aux).filter(|it| it % size == 0)?;
            u32::try_from(distance / size).ok().filter(|_| f.arg(load, 0) == pointer)
        };
        let picks = loads.iter().map(place).collect::<Option<Lanes<u32>>>()?;
        // A local was likely just stored in parts, and a load of several such parts waits for the cache.
        let is_whole = (0..ty.lanes()).all(|lane| picks.contains(&lane)) && f[pointer].op != op::StackAddr;
        let span = is_whole.then(|| span(f, loads))??;
        let point = self.common_point(loads, &span)?;
        let data = ValueData::new(op::Load, ty).with_aux(f[lowest].aux).with_access(f[lowest].align, 0);
        let whole = Builder::before(self.b.f, point).add(data, &[pointer]);
        Some(if picks.is_sorted() { whole } else { self.b.shuffle(whole, whole, picks.into_iter().map(Some)) })
    }

    /// The first or the last of `loads`, if all would load the same there.
    fn common_point(&self, loads: &[Value], span: &[Value]) -> Option<Value> {
        let f = &*self.b.f;
        let can_pass = |load: Value, passed: &[Value]| {
            let is_harmless = |&value: &Value| match f[value].op {
                op::Store => !self.aliases.may_write(f, value, &Location::of(f, load)),
                _ => !f.is(value, Traits::WRITES_MEMORY),
            };
            passed.iter().all(is_harmless)
        };
        let places = || (0..span.len()).filter(|&at| loads.contains(&span[at]));
        let can_rise = places().all(|at| can_pass(span[at], &span[..at]));
        let can_sink = || places().all(|at| can_pass(span[at], &span[at..]));
        if can_rise { Some(span[0]) } else { span.last().copied().filter(|_| can_sink()) }
    }
}

fn vector_type(f: &Function, scalars: &[Value]) -> Type {
    let lane = f[scalars[0]].ty;
    Type::vector(if lane.is_ptr() { f.target.word() } else { lane }, scalars.len() as u32)
}

/// The operands of `value`, swapped if that is allowed and makes them more like those of `model`.
fn operands_like(f: &Function, value: Value, model: Value) -> SmallVec<[Value; 2]> {
    let mut operands = SmallVec::from_slice(f.args(value));
    if let (&[a, b], &[x, y]) = (f.args(value), f.args(model))
        && f.is(value, Traits::COMMUTATIVE)
        && likeness(f, b, x) + likeness(f, a, y) > likeness(f, a, x) + likeness(f, b, y)
    {
        operands.swap(0, 1);
    }
    operands
}

/// How well two values would share a vector.
fn likeness(f: &Function, a: Value, b: Value) -> usize {
    let shared_operands = f.data_args(a).iter().filter(|arg| f.data_args(b).contains(arg)).count();
    if f[a].op == f[b].op { 1 + usize::from(a == b) + shared_operands } else { 0 }
}
