//! The aggregate types that languages share, and their values.

use crate::{Aggregate, AggregateId, Align, Builder, Function, PrimaryMap, Target, Type, Value, op};

impl Aggregate {
    /// The layout of a C struct with these fields, whose own aggregates are in `known`.
    pub fn of(target: &Target, known: &PrimaryMap<AggregateId, Self>, types: impl IntoIterator<Item = Type>) -> Self {
        let mut all = Self { fields: Vec::new(), size: 0, align: Align::BYTE };
        let round_up = |size: u32, align: Align| size.checked_next_multiple_of(align.bytes() as u32).unwrap_or(size);
        for ty in types {
            let (size, align) = Self::footprint(target, known, ty);
            let offset = round_up(all.size, align);
            all.fields.push((ty, offset));
            (all.size, all.align) = (offset.saturating_add(round_up(size, align)), all.align.max(align));
        }
        Self { size: round_up(all.size, all.align), ..all }
    }

    /// The size of `ty`, and its alignment as a field.
    pub fn footprint(target: &Target, known: &PrimaryMap<AggregateId, Self>, ty: Type) -> (u32, Align) {
        let natural = (ty.bytes(), Align::of(target.abi.most_alignment(ty).min(ty.bytes().next_power_of_two().into())));
        ty.as_aggregate().map_or(natural, |id| (known[id].size, known[id].align))
    }
}

/// An aggregate that has a name in the text form. Each is made from one other type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// This many of the type.
    Array(u32),
    /// A real and an imaginary part of a float type.
    Complex,
    /// A `ptr` or a `ref`, and a length.
    String,
    /// A `ptr` or a `ref`, a length and a capacity.
    Slice,
    /// A `ptr` to a table, and a `ptr` or a `ref` to the data.
    Interface,
}

impl Shape {
    pub fn fields(self, target: &Target, part: Type) -> Vec<Type> {
        match self {
            Self::Array(count) => vec![part; count as usize],
            Self::Complex => vec![part, part],
            Self::String => vec![part, target.word()],
            Self::Slice => vec![part, target.word(), target.word()],
            Self::Interface => vec![target.pointer, part],
        }
    }
}

/// An aggregate type belongs to the function that made it, and may stand in its signatures.
impl Function {
    /// A struct or a tuple, laid out as in C.
    pub fn struct_type(&mut self, fields: &[Type]) -> Type {
        let aggregate = Aggregate::of(self.target, &self.aggregates, fields.iter().copied());
        let known = self.aggregates.iter().find(|(_, known)| **known == aggregate).map(|(id, _)| id);
        Type::aggregate(known.unwrap_or_else(|| self.aggregates.push(aggregate)))
    }

    pub fn shaped_type(&mut self, shape: Shape, part: Type) -> Type {
        self.struct_type(&shape.fields(self.target, part))
    }

    /// The type and the offset of each field. A scalar has none.
    pub fn fields(&self, ty: Type) -> &[(Type, u32)] {
        ty.as_aggregate().map_or(&[], |id| &self.aggregates[id].fields)
    }

    /// The alignment of `ty` as a field.
    pub fn align_of(&self, ty: Type) -> Align {
        Aggregate::footprint(self.target, &self.aggregates, ty).1
    }

    /// Where a `ty` holds `ref`s, ascending.
    pub fn ref_offsets(&self, ty: Type) -> Vec<u32> {
        let (mut offsets, mut open) = (Vec::new(), vec![(ty, 0)]);
        while let Some((ty, offset)) = open.pop() {
            offsets.extend(ty.is_ref().then_some(offset));
            open.extend(self.fields(ty).iter().rev().map(|&(field, at)| (field, offset + at)));
        }
        offsets
    }
}

impl Builder<'_> {
    /// An aggregate with these fields, laid out as in C.
    pub fn make(&mut self, fields: &[Value]) -> Value {
        let types: Vec<Type> = fields.iter().map(|&field| self.f[field].ty).collect();
        let ty = self.f.struct_type(&types);
        self.op(op::Make, ty, fields)
    }

    /// One field of an aggregate. If there is no such field, the function is invalid.
    pub fn field(&mut self, aggregate: Value, index: usize) -> Value {
        let ty = self.f.fields(self.f[aggregate].ty).get(index).map_or(Type::I8, |field| field.0);
        self.op_with(op::Field, ty, index as i64, &[aggregate])
    }

    /// The value of any type whose bits are all zero.
    pub fn zero(&mut self, ty: Type) -> Value {
        if ty.as_aggregate().is_none() {
            return self.constant(ty, 0);
        }
        let fields: Vec<Value> = self.f.fields(ty).to_vec().into_iter().map(|(ty, _)| self.zero(ty)).collect();
        self.op(op::Make, ty, &fields)
    }
}
