//! Replaces each value of an illegal type by a list of parts: an aggregate by its scalars, a wide integer by its
//! halves, an odd integer by one wider integer.
//!
//! Blocks are visited in reverse postorder, so only a phi can meet an operand that has no parts yet, and phis get
//! their arguments last. The ops that only move data are handled here; a [`Scheme`] handles the rest.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};
use weir_ir::{Binding, Bound, Builder, EntityRef, Function, Op, Order, Piece, Result, Type, Value, ValueData, op};

use super::refusal;

pub type Parts = SmallVec<[Value; 2]>;
pub type Layout = SmallVec<[(Type, u32); 4]>;

pub trait Scheme {
    /// The op that makes a value from its parts, by which a debugger can still show it.
    const JOIN: Option<Op>;

    fn is_illegal(&self, ty: Type) -> bool;

    /// The type of each part, and its offset in memory. An integer's low part is first.
    fn layout(&self, ty: Type) -> Layout;

    /// Whether a value has to change although its types are legal.
    fn also_changes(&self, _: &Function, _: Value) -> bool {
        false
    }

    /// The parts of `value`, given those of its operands. A value of a legal type is its own only part.
    fn expand(&self, b: &mut Builder, value: Value, operands: &[Parts]) -> Option<Parts>;

    fn load(&self, b: &mut Builder, access: &Access, ty: Type) -> Parts {
        self.layout(ty).into_iter().map(|(ty, offset)| access.load(b, ty, offset)).collect()
    }

    fn store(&self, b: &mut Builder, access: &Access, ty: Type, parts: &[Value]) {
        self.layout(ty).into_iter().zip(parts).for_each(|((_, offset), &part)| access.store(b, offset, part));
    }
}

pub fn replace_by_parts(f: &mut Function, scheme: &impl Scheme) -> Result<()> {
    let changes = |value: Value| scheme.is_illegal(f[value].ty) || scheme.also_changes(f, value);
    // A constant that only a binding names must not count, or bindings would sway the code.
    let is_used = || f.placed_values().any(|user| f.args(user).iter().any(|&arg| changes(arg)));
    let has_constant = || f.value_ids().any(|value| f[value].op == op::Const && changes(value));
    let may_change = f.has_type(|ty| scheme.is_illegal(ty)) || f.placed_values().any(|it| scheme.also_changes(f, it));
    if !(may_change && (f.placed_values().any(changes) || has_constant() && is_used())) {
        return Ok(());
    }
    super::drop_unreachable(f);
    let mut table = Table { scheme, ranges: vec![None; f.value_count()], pool: Vec::new() };
    let mut phis = Vec::new();
    for block in f.reverse_postorder() {
        let mut cursor = f.cursor(block);
        while let Some(value) = cursor.next(f) {
            f.resolve_args(value);
            let is_illegal = |value: &Value| scheme.is_illegal(f[*value].ty);
            if !is_illegal(&value) && !f.args(value).iter().any(is_illegal) && !scheme.also_changes(f, value) {
                continue;
            }
            if f[value].op == op::Phi {
                phis.push((value, f.args(value).to_vec()));
            }
            let parts = table.expand(f, value).ok_or_else(|| refusal(f, value))?;
            table.finish(f, value, &parts);
        }
    }
    for (phi, args) in phis {
        let phis = table.parts(f, phi);
        for arg in args {
            table.parts(f, arg).into_iter().zip(&phis).for_each(|(part, &phi)| f.push_arg(phi, part));
        }
    }
    f.forward_copies();
    if f.has_bindings() {
        table.split_bindings(f);
    }
    f.thread_memory();
    Ok(())
}

struct Table<'a, S> {
    scheme: &'a S,
    /// Where in `pool` the parts of each replaced value are.
    ranges: Vec<Option<Range<u32>>>,
    pool: Vec<Value>,
}

impl<S: Scheme> Table<'_, S> {
    /// Has nothing for a value that was removed before this pass.
    fn parts(&self, f: &mut Function, value: Value) -> Parts {
        let ty = f[value].ty;
        if !self.scheme.is_illegal(ty) {
            smallvec![value]
        } else if let Some(bits) = f.constant(value).filter(|_| ty.is_vector()) {
            self.scheme.layout(ty).into_iter().map(|(ty, _)| f.make_const(ty, bits)).collect()
        } else if let Some(bits) = f.constant(value) {
            let layout = self.scheme.layout(ty);
            let (step, parts) = (layout[0].0.bits(), (0..).zip(layout));
            parts.map(|(index, (ty, _))| f.make_const(ty, bits >> (index * step).min(63))).collect()
        } else {
            let range = self.ranges.get(value.index()).cloned().flatten().unwrap_or_default();
            self.pool[range.start as usize..range.end as usize].into()
        }
    }

    fn expand(&self, f: &mut Function, value: Value) -> Option<Parts> {
        let (data, scheme) = (f[value], self.scheme);
        if data.op == op::Phi {
            let phis = scheme.layout(data.ty).into_iter().map(|(ty, _)| {
                let phi = f.add_phi(data.block(), ty, &[]);
                f[phi].pos = data.pos;
                phi
            });
            return Some(phis.collect());
        }
        let operands: SmallVec<[Parts; 3]> =
            (0..f.data_args(value).len()).map(|at| self.parts(f, f.arg(value, at))).collect();
        let b = &mut Builder::before(f, value);
        Some(match (data.op, &operands[..]) {
            (op::Copy, [parts]) => parts.clone(),
            (op::Freeze, [parts]) => parts.iter().map(|&part| b.op(op::Freeze, b.f[part].ty, &[part])).collect(),
            (op::Select, [condition, yes, no]) => {
                yes.iter().zip(no).map(|(&yes, &no)| b.select(condition[0], yes, no)).collect()
            }
            (op::Load, _) => scheme.load(b, &Access::of(b.f, value)?, data.ty),
            (op::Result, _) if b.f[b.f.arg(value, 0)].op == op::LoadOrdered => {
                let load = b.f.arg(value, 0);
                let access = Access::of(b.f, load)?;
                b.pos = b.f[load].pos;
                b.f.remove(load);
                scheme.load(b, &access, data.ty)
            }
            (op::Store | op::StoreOrdered, [_, parts]) => {
                scheme.store(b, &Access::of(b.f, value)?, b.f[b.f.arg(value, 1)].ty, parts);
                Parts::new()
            }
            _ => scheme.expand(b, value, &operands)?,
        })
    }

    fn finish(&mut self, f: &mut Function, value: Value, parts: &[Value]) {
        let ty = f[value].ty;
        if ty.is_data() && !self.scheme.is_illegal(ty) {
            return f.replace(value, parts[0]);
        }
        f.remove(value);
        if ty.is_data() {
            self.ranges[value.index()] = Some(self.pool.len() as u32..(self.pool.len() + parts.len()) as u32);
            self.pool.extend(parts);
            if let Some(join) = S::JOIN {
                f.rewrite(value, ValueData::new(join, ty), parts);
            }
        }
    }

    /// Binds each part of a value to its own piece of the variable.
    fn split_bindings(&self, f: &mut Function) {
        let illegal = |f: &Function, binding: Binding| match binding.bound {
            Bound::Value(value) if self.scheme.is_illegal(f[value].ty) => Some(value),
            _ => None,
        };
        for point in super::find(f, |point| f.bindings_before(point).any(|binding| illegal(f, binding).is_some())) {
            for binding in f.take_bindings(point) {
                let piece = binding.piece;
                let parts = illegal(f, binding).map(|value| (f[value].ty, self.parts(f, value)));
                let Some((ty, parts)) =
                    parts.filter(|(ty, parts)| S::JOIN.is_none() || parts.len() > 1 && piece.size == ty.bytes())
                else {
                    f.bind_before(point, binding);
                    continue;
                };
                let layout = self.scheme.layout(ty);
                if parts.is_empty() || layout.iter().map(|part| part.0.bytes()).sum::<u32>() != piece.size {
                    f.bind_before(point, Binding { piece, bound: Bound::Unknown });
                }
                for (part, (ty, at)) in
                    parts.into_iter().zip(layout).filter(|&(_, (ty, at))| at + ty.bytes() <= piece.size)
                {
                    let piece = Piece { offset: piece.offset + at, size: ty.bytes(), ..piece };
                    f.bind_before(point, Binding { piece, bound: Bound::Value(part) });
                }
            }
        }
    }
}

/// A load or a store that may be done in pieces: a plain or a volatile one.
pub struct Access {
    data: ValueData,
    pointer: Value,
}

impl Access {
    pub fn of(f: &Function, access: Value) -> Option<Self> {
        let data = f[access];
        let divisible = matches!(data.op, op::Load | op::Store) || Order::from_aux(data.aux) == Order::Volatile;
        divisible.then(|| Self { data, pointer: f.arg(access, 0) })
    }

    pub fn load(&self, b: &mut Builder, ty: Type, offset: u32) -> Value {
        let (data, pointer) = self.at(b, offset);
        if data.op == op::Load {
            return b
                .add(ValueData::new(op::Load, ty).with_aux(data.aux).with_access(data.align, data.tag), &[pointer]);
        }
        let load = b.add(data, &[pointer]);
        b.result(load, 0, ty)
    }

    pub fn store(&self, b: &mut Builder, offset: u32, value: Value) {
        let (data, pointer) = self.at(b, offset);
        b.add(data, &[pointer, value]);
    }

    /// A piece has no alias tag, because a tag names the type at the start of the whole.
    fn at(&self, b: &mut Builder, offset: u32) -> (ValueData, Value) {
        let offset = i64::from(offset);
        let data = self.data.with_access(self.data.align.at_offset(offset), 0);
        match data.op {
            op::Load | op::Store => (data.with_aux(data.aux.wrapping_add(offset)), self.pointer),
            _ => (data, b.offset(self.pointer, offset)),
        }
    }
}
