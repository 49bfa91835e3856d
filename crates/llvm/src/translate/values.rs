//! Types, constants, operands and aggregates.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use weir_ir::{Aggregate, Align, Block, Builder, Function, Ref, Type, Value, ValueData, op};

use super::{Translator, malformed, require, undefined};
use crate::error::{Result, unsupported};
use crate::listing::{Constant, Operand};
use crate::types::{self, Float, Kind};

/// How many members, at all depths, an aggregate may have to be used as a value.
const MAX_PARTS: u64 = 4096;

/// A result. For a pointer it is `offset` bytes after `value`.
#[derive(Clone, Copy, Default)]
pub struct Local {
    pub value: Value,
    pub offset: i32,
}

impl From<Value> for Local {
    fn from(value: Value) -> Self {
        Self { value, offset: 0 }
    }
}

#[derive(Default)]
pub struct TypeMap<'a> {
    aggregates: FxHashMap<&'a types::Type, Type>,
    /// The aggregates that stand for vectors whose lanes are too wide for one.
    wide_vectors: Vec<Type>,
    has_brain_floats: bool,
}

impl<'a> TypeMap<'a> {
    #[inline]
    pub fn convert(&mut self, f: &mut Function, ty: &'a types::Type) -> Result<Type> {
        match ty.kind {
            Kind::Integer(bits @ ..=Type::MAX_INT_BITS) => Ok(Type::int(bits)),
            Kind::Pointer(_) => Ok(f.target.pointer),
            Kind::Float(Float::Single) => Ok(Type::F32),
            Kind::Float(Float::Double) => Ok(Type::F64),
            Kind::Float(Float::Half) => Ok(Type::F16),
            Kind::Float(Float::X87) => Ok(Type::F80),
            Kind::Float(Float::Quad) => Ok(Type::F128),
            Kind::Float(Float::DoubleDouble) => Ok(Type::F64_PAIR),
            Kind::Array { .. } | Kind::Struct(_) => self.aggregate(f, ty),
            Kind::Integer(_) => Err(unsupported(format!("an integer wider than {} bits", Type::MAX_INT_BITS))),
            Kind::Float(Float::Brain) => {
                self.has_brain_floats = true;
                Ok(Type::BF16)
            }
            Kind::Vector { ref element, length } if length <= Type::MAX_LANES.into() => {
                let lane = self.convert(f, element)?;
                if lane.is_int() && lane.bits() > Type::MAX_WHOLE_BITS && length > 0 {
                    return self.wide_vector(f, lane, length as u32);
                }
                require(length > 0 && lane != Type::F64_PAIR && (lane.is_word() || lane.is_float()))
                    .map(|()| Type::vector(lane, length as u32))
            }
            Kind::Vector { .. } => Err(unsupported(format!("a vector of more than {} lanes", Type::MAX_LANES))),
            Kind::Token => Ok(Type::I8),
            Kind::Other(description) => Err(unsupported(description)),
            Kind::Void | Kind::Function(_) | Kind::Metadata => Err(malformed()),
        }
    }

    #[inline]
    pub fn has_wide_lanes(&self) -> bool {
        !self.wide_vectors.is_empty()
    }

    /// Whether any value so far may be one.
    #[inline]
    pub fn has_brain_floats(&self) -> bool {
        self.has_brain_floats
    }

    pub fn is_wide_vector(&self, ty: Type) -> bool {
        self.wide_vectors.contains(&ty)
    }

    pub fn wide_vector(&mut self, f: &mut Function, lane: Type, lanes: u32) -> Result<Type> {
        if !lane.bits().is_multiple_of(8) || lane.bits() * lanes > Type::MAX_INT_BITS {
            return Err(unsupported(format!("the vector type <{lanes} x {lane}>")));
        }
        // Unlike those of an array, the lanes have no padding between them.
        let fields = (0..lanes).map(|index| (lane, index * lane.bytes())).collect();
        let converted = intern(f, Aggregate { fields, size: lanes * lane.bytes(), align: Align::BYTE });
        self.wide_vectors.extend((!self.is_wide_vector(converted)).then_some(converted));
        Ok(converted)
    }

    fn aggregate(&mut self, f: &mut Function, ty: &'a types::Type) -> Result<Type> {
        if let Some(&known) = self.aggregates.get(ty) {
            return Ok(known);
        }
        if ty.parts > MAX_PARTS {
            return Err(unsupported(format!("an aggregate value with more than {MAX_PARTS} members")));
        }
        let mut fields = Vec::new();
        for index in 0..ty.member_count().unwrap_or(0) {
            let (offset, member) = ty.member(index)?;
            fields.push((self.convert(f, member)?, offset as u32));
        }
        let converted = intern(f, Aggregate { fields, size: ty.size as u32, align: Align::of(ty.align) });
        self.aggregates.insert(ty, converted);
        Ok(converted)
    }
}

fn intern(f: &mut Function, aggregate: Aggregate) -> Type {
    let known = f.aggregates.iter().find(|(_, other)| **other == aggregate).map(|(id, _)| id);
    Type::aggregate(known.unwrap_or_else(|| f.aggregates.push(aggregate)))
}

impl<'a> Translator<'a> {
    #[inline]
    pub(super) fn ty(&mut self, ty: &'a types::Type) -> Result<Type> {
        self.types.convert(self.b.f, ty)
    }

    #[inline]
    pub(super) fn type_of(&self, value: Value) -> Type {
        self.b.f[value].ty
    }

    /// Nearly all constants are leaves. The rest are computed in the entry block.
    pub(super) fn add_constants(&mut self) -> Result<()> {
        for (constant, _) in &self.listing.constants {
            let value = self.constant(constant)?;
            self.constants.push(value);
        }
        Ok(())
    }

    fn constant(&mut self, constant: &'a Constant<'a>) -> Result<Value> {
        Ok(match *constant {
            Constant::Zero(ty) => {
                let ty = self.ty(ty)?;
                self.zero(ty)
            }
            Constant::Bits(ty, bits) => {
                let ty = self.ty(ty)?;
                if ty.is_float() && ty.bits() > 64 {
                    let bits = self.b.wide_constant(Type::int(ty.bits()), bits as i128);
                    return Ok(self.b.bitcast(bits, ty));
                }
                self.b.wide_constant(ty, bits as i128)
            }
            Constant::Words(ty, ref words) => {
                let ty = self.ty(ty)?;
                let count = (ty.bits().next_power_of_two() / 64) as usize;
                let word = |index| self.b.constant(Type::I64, words.get(index).copied().unwrap_or(0) as i64);
                let mut parts: Vec<_> = (0..count).map(word).collect();
                while parts.len() > 1 {
                    let double = Type::int(2 * self.type_of(parts[0]).bits());
                    parts = parts.chunks(2).map(|halves| self.b.op(op::Concat, double, halves)).collect();
                }
                self.b.resize(op::Zext, parts[0], ty)
            }
            Constant::Symbol { ref symbol, thread_local } => {
                let symbol = self.b.f.symbols.push(symbol.clone());
                match thread_local {
                    true => self.b.add(ValueData::new(op::TlsAddr, self.pointer).with_ref(symbol), &[]),
                    false => self.b.f.symbol_addr(symbol, 0),
                }
            }
            Constant::Unused => self.b.constant(self.pointer, 0),
            Constant::Label(block) => self.label(block.into()),
            Constant::Offset(base, offset) => {
                let base = self.value(base)?;
                require(self.type_of(base).is_ptr())?;
                self.b.offset(base, offset)
            }
            Constant::Aggregate(ty, ref members) => {
                let ty = self.ty(ty)?;
                let members: Vec<_> = members.iter().map(|&member| self.value(member)).collect::<Result<_>>()?;
                if ty.is_vector() { self.make_vector(ty, &members)? } else { self.make(ty, &members)? }
            }
            Constant::Cast { operator, operand, to } => {
                let (value, to) = (self.value(operand)?, self.ty(to)?);
                self.cast(operator, value, to)?
            }
            Constant::Binary { operator, left, right } => {
                let (left, right) = (self.value(left)?, self.value(right)?);
                require(self.type_of(left) == self.type_of(right))?;
                self.binary(operator, 0, left, right)?
            }
        })
    }

    /// A label is known by the number of its block in the file, here and in data.
    pub(super) fn label(&mut self, block: u64) -> Value {
        self.b.f.leaf(op::LabelAddr, self.pointer, block as i64, Ref::NONE)
    }

    pub(super) fn zero(&mut self, ty: Type) -> Value {
        let Some(id) = ty.as_aggregate() else { return self.b.constant(ty, 0) };
        let fields: Vec<_> = self.b.f.aggregates[id].fields.clone().into_iter().map(|(ty, _)| self.zero(ty)).collect();
        self.b.op(op::Make, ty, &fields)
    }

    #[inline]
    fn local(&mut self, operand: Operand, user: Block) -> Result<Local> {
        let local = match operand.index() {
            Ok(local) => *self.locals.get(local).filter(|local| !local.value.is_none()).ok_or_else(undefined)?,
            Err(constant) => return Ok(self.constants[constant].into()),
        };
        let home = self.b.f[local.value].block();
        if home != user && home != Block::ENTRY && !home.is_none() {
            self.distant_uses.push((home, user));
        }
        Ok(local)
    }

    #[inline]
    pub(super) fn value(&mut self, operand: Operand) -> Result<Value> {
        let Local { value, offset } = self.local(operand, self.b.block())?;
        Ok(if offset == 0 { value } else { self.b.offset(value, offset.into()) })
    }

    /// The same, for a phi that takes it from `block`.
    pub(super) fn value_at_end(&mut self, operand: Operand, block: Block) -> Result<Value> {
        let (Local { value, offset }, terminator) = (self.local(operand, block)?, self.b.f.terminator(block));
        Ok(Builder::before(self.b.f, terminator).offset(value, offset.into()))
    }

    #[inline]
    pub(super) fn operand(&mut self, index: usize) -> Result<Value> {
        if let Some(&pinned) = self.pinned.get(index) {
            return Ok(pinned);
        }
        self.value(*self.operands.get(index).ok_or_else(malformed)?)
    }

    #[inline]
    pub(super) fn such_that(&mut self, index: usize, accepts: impl Fn(Type) -> bool) -> Result<Value> {
        let value = self.operand(index)?;
        require(accepts(self.type_of(value))).map(|()| value)
    }

    #[inline]
    pub(super) fn typed(&mut self, index: usize, ty: Type) -> Result<Value> {
        self.such_that(index, |actual| actual == ty)
    }

    /// The first operands, which all have one type.
    #[inline]
    pub(super) fn alike<const N: usize>(&mut self, accepts: impl Fn(Type) -> bool) -> Result<[Value; N]> {
        let mut values = [self.such_that(0, accepts)?; N];
        let ty = self.type_of(values[0]);
        for (index, value) in values.iter_mut().enumerate().skip(1) {
            *value = self.typed(index, ty)?;
        }
        Ok(values)
    }

    /// A pointer operand with its offset still apart.
    #[inline]
    pub(super) fn place(&mut self, index: usize) -> Result<Local> {
        let place = self.local(*self.operands.get(index).ok_or_else(malformed)?, self.b.block())?;
        require(self.type_of(place.value).is_ptr()).map(|()| place)
    }

    /// An operand that must be a constant integer.
    pub(super) fn immediate(&mut self, index: usize) -> Result<i64> {
        let value = self.such_that(index, Type::is_int)?;
        self.b.f.constant(value).ok_or_else(malformed)
    }

    pub(super) fn fields(&self, ty: Type) -> Result<&[(Type, u32)]> {
        Ok(&self.b.f.aggregates[ty.as_aggregate().ok_or_else(malformed)?].fields)
    }

    pub(super) fn make(&mut self, ty: Type, fields: &[Value]) -> Result<Value> {
        require(self.fields(ty)?.iter().map(|field| field.0).eq(fields.iter().map(|&field| self.type_of(field))))?;
        Ok(self.b.op(op::Make, ty, fields))
    }

    /// `{value, flag}`, for a value that is aligned to its size.
    pub(super) fn with_flag(&mut self, value: Value, flag: Value) -> Value {
        let (ty, size) = (self.type_of(value), self.type_of(value).bytes());
        let fields = vec![(ty, 0), (Type::BOOL, size)];
        let pair = intern(self.b.f, Aggregate { fields, size: 2 * size, align: Align::of(size.into()) });
        self.b.op(op::Make, pair, &[value, flag])
    }

    pub(super) fn field(&mut self, whole: Value, index: u64) -> Result<Value> {
        let (ty, _) = *self.fields(self.type_of(whole))?.get(index as usize).ok_or_else(malformed)?;
        Ok(match self.b.f[whole].op {
            op::Make => self.b.f.arg(whole, index as usize),
            _ => self.b.op_with(op::Field, ty, index as i64, &[whole]),
        })
    }

    pub(super) fn insert(&mut self, whole: Value, path: &[u64], part: Value) -> Result<Value> {
        let (&index, rest) = path.split_first().ok_or_else(malformed)?;
        let ty = self.type_of(whole);
        let count = self.fields(ty)?.len() as u64;
        let mut fields: SmallVec<[Value; 4]> =
            (0..count).map(|index| self.field(whole, index)).collect::<Result<_>>()?;
        let field = fields.get_mut(index as usize).ok_or_else(malformed)?;
        *field = if rest.is_empty() { part } else { self.insert(*field, rest, part)? };
        self.make(ty, &fields)
    }
}
