//! What can be read and perhaps assigned: variables, fields and elements. Every access is checked.

use anyhow::{Context, Result, bail, ensure};
use weir_driver::ir::*;

use crate::{
    program::Kind,
    statements::{Lowering, Typed},
    syntax::Expr,
    types::Ty,
};

#[derive(Clone, Copy)]
pub enum Place {
    Variable(Local),
    /// Through a `ptr` to a variable or a global, or through a `ref`.
    At(Value),
    /// It cannot be assigned.
    Value(Value),
}

impl Lowering<'_> {
    pub fn place(&mut self, expr: &Expr) -> Result<(Place, Ty)> {
        match expr {
            Expr::Name(name) if let Some(found) = self.variables.iter().rfind(|it| it.name == *name).cloned() => Ok((
                if found.is_mutable { Place::Variable(found.local) } else { Place::Value(self.b.read(found.local)) },
                found.ty,
            )),
            Expr::Name(name) if let Some(item) = self.item(name).filter(|item| item.kind == Kind::Global) => {
                Ok((Place::At(self.address(&item.symbol)), item.ty))
            }
            Expr::Unary("*", pointer) => {
                let pointer = self.expr(pointer)?;
                self.follow(pointer)
            }
            Expr::Field(whole, name) => {
                let whole = self.place(whole)?;
                self.field(whole, name)
            }
            Expr::Index(whole, index) => self.element(whole, index),
            _ => self.compute(expr).map(|(value, ty)| (Place::Value(value), ty)),
        }
    }

    pub fn read(&mut self, place: Place, ty: &Ty) -> Result<Value> {
        let ty = self.lower(ty)?;
        Ok(match place {
            Place::Variable(local) => self.b.read(local),
            Place::At(address) => self.b.load(ty, address, 0, self.b.f.align_of(ty)),
            Place::Value(value) => value,
        })
    }

    pub fn write(&mut self, place: Place, value: Value) -> Result<()> {
        match place {
            Place::Variable(local) => self.b.assign(local, value),
            Place::At(address) => _ = self.b.store(address, 0, value, self.b.f.align_of(self.b.f[value].ty)),
            Place::Value(_) => bail!("this cannot be assigned"),
        }
        Ok(())
    }

    fn address_of(&mut self, place: Place) -> Option<Value> {
        match place {
            Place::Variable(local) => Some(self.b.address_of(local)),
            Place::At(address) => Some(address),
            Place::Value(_) => None,
        }
    }

    /// `&expr`. The stack maps describe the variable, and the collector scans it while some `ref` leads there.
    pub fn borrow(&mut self, expr: &Expr) -> Result<Typed> {
        let (place, ty) = self.place(expr)?;
        let address = self.address_of(place).filter(|&address| !self.b.f[address].ty.is_ref());
        let address = address.context("only a variable or a part of one can be borrowed")?;
        Ok((self.b.op(op::RefCast, self.b.f.target.reference(), &[address]), Ty::Borrow(ty.into())))
    }

    fn follow(&mut self, (pointer, ty): Typed) -> Result<(Place, Ty)> {
        let (Ty::Pointer(target) | Ty::Borrow(target)) = &ty else { bail!("a `{ty}` is no pointer") };
        self.b.op(op::NilCheck, Type::MEM, &[pointer]);
        Ok((Place::At(pointer), Ty::clone(target)))
    }

    pub fn field(&mut self, (mut place, mut ty): (Place, Ty), name: &str) -> Result<(Place, Ty)> {
        if matches!(ty, Ty::Pointer(_) | Ty::Borrow(_)) {
            let pointer = self.read(place, &ty)?;
            (place, ty) = self.follow((pointer, ty))?;
        }
        let mut fields = self.program.types.fields(&ty).into_iter().enumerate();
        let (index, (_, field)) =
            fields.find(|it| it.1.0 == name).with_context(|| format!("a `{ty}` has no `{name}`"))?;
        let lowered = self.lower(&ty)?;
        let part = match self.address_of(place) {
            Some(address) => Place::At(self.b.offset(address, self.b.f.fields(lowered)[index].1.into())),
            None => Place::Value(self.read(place, &ty).map(|whole| self.b.field(whole, index))?),
        };
        Ok((part, field))
    }

    fn element(&mut self, whole: &Expr, index: &Expr) -> Result<(Place, Ty)> {
        let (place, ty) = self.place(whole)?;
        let (start, length, item) = match &ty {
            Ty::Array(length, item) => {
                let home = if let Place::Value(array) = place { Place::Variable(self.b.declare(array)) } else { place };
                (
                    self.address_of(home).unwrap_or_default(),
                    self.b.constant(Type::I64, (*length).into()),
                    Ty::clone(item),
                )
            }
            _ => {
                let (item, slice) = (item_of(&ty)?, self.read(place, &ty)?);
                (self.b.field(slice, 0), self.length(slice, 1), item)
            }
        };
        let index = self.expr_as(index, &Ty::Int)?;
        let is_inside = self.b.op(op::IsInBounds, Type::BOOL, &[index, length]);
        self.check(is_inside, "the index is out of range")?;
        let element = Place::At(self.advance(start, index, &item)?);
        let is_constant = ty == Ty::String || matches!((&ty, place), (Ty::Array(..), Place::Value(_)));
        Ok((if is_constant { Place::Value(self.read(element, &item)?) } else { element }, item))
    }

    /// `whole[from:to]`. A slice may grow up to its capacity.
    pub fn slice(&mut self, whole: &Expr, from: &Expr, to: &Expr) -> Result<Typed> {
        let ((whole, ty), from, to) = (self.expr(whole)?, self.expr_as(from, &Ty::Int)?, self.expr_as(to, &Ty::Int)?);
        let item = item_of(&ty)?;
        let (start, room) = (self.b.field(whole, 0), self.length(whole, if ty == Ty::String { 1 } else { 2 }));
        for bounds in [[to, room], [from, to]] {
            let is_inside = self.b.op(op::IsSliceInBounds, Type::BOOL, &bounds);
            self.check(is_inside, "the slice is out of range")?;
        }
        let [length, capacity] = [to, room].map(|end| self.b.binary(op::Sub, end, from));
        let parts = [self.advance(start, from, &item)?, self.word(length), self.word(capacity)];
        Ok((self.b.make(&parts[..if ty == Ty::String { 2 } else { 3 }]), ty))
    }

    fn advance(&mut self, start: Value, count: Value, item: &Ty) -> Result<Value> {
        let (item, count) = (self.lower(item)?, self.word(count));
        let bytes = self.b.binary_const(op::Mul, count, self.b.f.size_of(item).into());
        Ok(self.b.binary(op::PtrAdd, start, bytes))
    }

    /// A new object on the heap that holds `value`.
    pub fn allocate(&mut self, value: Value) -> Result<Value> {
        let size = self.b.f.size_of(self.b.f[value].ty).max(1).next_multiple_of(8);
        let (header, total) =
            (self.header(self.b.f[value].ty, size, false)?, self.b.constant(Type::I64, (8 + size).into()));
        let address = self.call_runtime("allocate", &[header, total])?;
        let object = self.b.op(op::RefCast, self.b.f.target.reference(), &[address]);
        self.write(Place::At(object), value).map(|()| object)
    }

    /// `make(ty, length)`
    pub fn allocate_slice(&mut self, ty: &Ty, length: &Expr) -> Result<Typed> {
        let Ty::Slice(item) = ty else { bail!("`make` needs a slice type") };
        let (item, length) = (self.lower(item)?, self.expr_as(length, &Ty::Int)?);
        let (header, line) =
            (self.header(item, self.b.f.size_of(item), true)?, self.b.constant(Type::I64, self.line.into()));
        let address = self.call_runtime("allocate_array", &[header, length, line])?;
        let start = self.b.op(op::RefCast, self.b.f.target.reference(), &[address]);
        let length = self.word(length);
        Ok((self.b.make(&[start, length, length]), ty.clone()))
    }

    /// `runtime.brook` describes it.
    fn header(&mut self, ty: Type, size: u32, is_array: bool) -> Result<Value> {
        let words: Vec<_> =
            self.b.f.ref_offsets(ty).iter().map(|at| at / u32::from(self.program.word_size())).collect();
        ensure!(words.iter().all(|&word| word < 47), "only the first 47 words of an object can be pointers");
        let mask = words.iter().fold(0, |mask, word| mask | 1 << word);
        Ok(self.b.constant(Type::I64, mask << 16 | i64::from(size) << 2 | i64::from(is_array) << 1 | 1))
    }
}

fn item_of(ty: &Ty) -> Result<Ty> {
    match ty {
        Ty::String => Ok(Ty::Byte),
        Ty::Slice(item) => Ok(Ty::clone(item)),
        _ => bail!("a `{ty}` has no elements"),
    }
}
