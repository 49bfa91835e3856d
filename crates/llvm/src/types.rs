//! The type table, with sizes and offsets worked out. Types are known by structure alone: names are dropped.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::bitstream::{Block, Fields, Record};
use crate::codes::type_code as code;
use crate::digest::digest;
use crate::error::{Result, corrupt, unsupported};
use crate::layout::Layout;

/// Bounds the recursion over types, constants and alias tags.
pub const MAX_NESTING: u32 = 512;
const MAX_SIZE: u64 = 1 << 61;

pub struct Type {
    pub kind: Kind,
    /// The distance between array elements, which includes padding.
    pub size: u64,
    pub align: u64,
    /// How many members it has, at all depths.
    pub parts: u64,
    /// The size of the largest array in it, if there is any.
    pub largest_array: Option<u64>,
    depth: u32,
    digest: u128,
}

#[derive(Hash)]
pub enum Kind {
    Void,
    Integer(u32),
    /// With the segment that it counts from.
    Pointer(Option<Segment>),
    Float(Float),
    Array {
        element: Arc<Type>,
        length: u64,
    },
    Vector {
        element: Arc<Type>,
        length: u64,
    },
    /// Each field with its offset.
    Struct(Box<[(u64, Arc<Type>)]>),
    Function(FunctionType),
    Metadata,
    /// Ties the intrinsics of a coroutine together.
    Token,
    /// A type that can only be named in an error.
    Other(&'static str),
}

/// The address spaces of x86-64.
#[derive(Clone, Copy, Hash, PartialEq)]
pub enum Segment {
    Fs,
    Gs,
}

impl Segment {
    pub fn of(address_space: u64) -> Option<Self> {
        match address_space {
            256 => Some(Self::Gs),
            257 => Some(Self::Fs),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Hash, PartialEq)]
pub enum Float {
    Half,
    Brain,
    Single,
    Double,
    X87,
    Quad,
    DoubleDouble,
}

#[derive(Hash)]
pub struct FunctionType {
    pub result: Arc<Type>,
    pub parameters: Box<[Arc<Type>]>,
    pub variadic: bool,
}

#[derive(Default)]
pub struct Types {
    table: Vec<Arc<Type>>,
    pub has_segments: bool,
}

impl Types {
    pub fn read(&mut self, mut block: Block, layout: &Layout) -> Result<()> {
        let mut record = Record::default();
        while block.next_record(&mut record)? {
            if matches!(record.code, code::COUNT | code::STRUCT_NAME) {
                continue;
            }
            let ty = self.parse(record.code, record.reader(), layout)?;
            if ty.depth > MAX_NESTING {
                return Err(unsupported(format!("a type nested more than {MAX_NESTING} deep")));
            }
            self.has_segments |= matches!(ty.kind, Kind::Pointer(Some(_)));
            self.table.push(Arc::new(ty));
        }
        Ok(())
    }

    #[inline]
    pub fn get(&self, id: u64) -> Result<&Arc<Type>> {
        self.table.get(id as usize).ok_or_else(|| corrupt("a type number is out of range"))
    }

    /// A type that the file implies without giving its number.
    pub fn find(&self, matches: impl Fn(&Type) -> bool) -> Result<(u64, &Arc<Type>)> {
        (0..).zip(&self.table).find(|(_, ty)| matches(ty)).ok_or_else(|| corrupt("an implied type is missing"))
    }

    fn parse(&self, code: u64, mut fields: Fields, layout: &Layout) -> Result<Type> {
        let sizeless = |kind| Type::new(kind, 0, 1, 0);
        let float =
            |float: Float| Type::new(Kind::Float(float), float.bytes(), layout.float_align(float.bytes() * 8), 0);
        Ok(match code {
            code::VOID => sizeless(Kind::Void),
            code::METADATA => sizeless(Kind::Metadata),
            code::HALF => float(Float::Half),
            code::BFLOAT => float(Float::Brain),
            code::FLOAT => float(Float::Single),
            code::DOUBLE => float(Float::Double),
            code::X86_FP80 => float(Float::X87),
            code::FP128 => float(Float::Quad),
            code::PPC_FP128 => float(Float::DoubleDouble),
            code::INTEGER => match fields.next()? {
                bits @ 1..=0x80_0000 => {
                    Type::new(Kind::Integer(bits as u32), bits.div_ceil(8), layout.integer_align(bits), 0)
                }
                _ => return Err(corrupt("an integer type has an impossible width")),
            },
            code::POINTER => {
                let kind = match fields.next()? {
                    0 => Kind::Pointer(None),
                    space if let Some(segment) = Segment::of(space) => Kind::Pointer(Some(segment)),
                    _ => Kind::Other("a pointer to an address space"),
                };
                Type::new(kind, (layout.pointer_bits / 8).into(), layout.pointer_align, 0)
            }
            code::ARRAY => {
                let (length, element) = (fields.next()?, self.get(fields.next()?)?.clone());
                let (size, align, depth) = (bounded(element.size.checked_mul(length))?, element.align, element.depth);
                Type::new(Kind::Array { element, length }, size, align, depth + 1)
            }
            code::VECTOR if fields.0.get(2).is_some_and(|&is_scalable| is_scalable != 0) => {
                sizeless(Kind::Other("a scalable vector"))
            }
            code::VECTOR => {
                let (length, element) = (fields.next()?, self.get(fields.next()?)?.clone());
                if let Kind::Pointer(Some(_)) = element.kind {
                    return Err(unsupported("a vector of pointers into a segment"));
                }
                let lane = if let Kind::Integer(bits) = element.kind { bits.into() } else { element.size.min(16) * 8 };
                let (bits, depth) = (bounded(length.checked_mul(lane))?, element.depth + 1);
                Type::new(Kind::Vector { element, length }, bits.div_ceil(8), layout.vector_align(bits), depth)
            }
            code::STRUCT | code::NAMED_STRUCT => {
                let packed = fields.next()? != 0;
                let (mut size, mut align, mut depth) = (0u64, if packed { 1 } else { layout.aggregate_align }, 0);
                let mut members = Vec::with_capacity(fields.0.len());
                for &id in fields.0 {
                    let member = self.get(id)?.clone();
                    if !packed {
                        size = size.next_multiple_of(member.align);
                        align = align.max(member.align);
                    }
                    depth = depth.max(member.depth);
                    let offset = size;
                    size = bounded(size.checked_add(member.size))?;
                    members.push((offset, member));
                }
                Type::new(Kind::Struct(members.into()), size, align, depth + 1)
            }
            code::FUNCTION => {
                let (variadic, result) = (fields.next()? != 0, self.get(fields.next()?)?.clone());
                let parameters: Box<[_]> = fields.0.iter().map(|&id| self.get(id).cloned()).collect::<Result<_>>()?;
                let depth = parameters.iter().fold(result.depth, |depth, ty| depth.max(ty.depth));
                Type::new(Kind::Function(FunctionType { result, parameters, variadic }), 0, 1, depth + 1)
            }
            code::TOKEN => sizeless(Kind::Token),
            code::OPAQUE => sizeless(Kind::Other("a value of an opaque type")),
            _ => sizeless(Kind::Other("a label or target-specific type")),
        })
    }
}

fn bounded(size: Option<u64>) -> Result<u64> {
    size.filter(|&size| size <= MAX_SIZE).ok_or_else(|| unsupported("a type of more than 2^61 bytes"))
}

impl Type {
    fn new(kind: Kind, bytes: u64, align: u64, depth: u32) -> Self {
        let size = bytes.next_multiple_of(align);
        let parts = match &kind {
            Kind::Array { element, length } => element.parts.saturating_add(1).saturating_mul(*length),
            Kind::Struct(fields) => {
                fields.iter().fold(fields.len() as u64, |sum, (_, ty)| sum.saturating_add(ty.parts))
            }
            _ => 0,
        };
        let largest_array = match &kind {
            Kind::Array { .. } => Some(size),
            Kind::Struct(fields) => fields.iter().filter_map(|(_, ty)| ty.largest_array).max(),
            _ => None,
        };
        Self { digest: digest(&(&kind, size, align)), kind, size, align, parts, largest_array, depth }
    }

    /// The offset and type of a struct's field or an array's element.
    pub fn member(&self, index: u64) -> Result<(u64, &Type)> {
        match &self.kind {
            Kind::Struct(fields) => fields.get(index as usize).map(|(offset, ty)| (*offset, &**ty)),
            Kind::Array { element, length } | Kind::Vector { element, length } if index < *length => {
                Some((index.wrapping_mul(element.size), &**element))
            }
            _ => None,
        }
        .ok_or_else(|| corrupt("an index selects no member of its type"))
    }

    pub fn member_count(&self) -> Option<u64> {
        match &self.kind {
            Kind::Struct(fields) => Some(fields.len() as u64),
            Kind::Array { length, .. } | Kind::Vector { length, .. } => Some(*length),
            _ => None,
        }
    }

    /// The bytes that a scalar fills, without padding.
    pub fn stored_bytes(&self) -> u64 {
        match self.kind {
            Kind::Integer(bits) => bits.div_ceil(8).into(),
            Kind::Float(float) => float.bytes(),
            _ => self.size,
        }
    }

    pub fn function(&self) -> Result<&FunctionType> {
        match &self.kind {
            Kind::Function(function) => Ok(function),
            _ => Err(corrupt("a function type was expected")),
        }
    }
}

impl Hash for Type {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.digest.hash(state);
    }
}

impl PartialEq for Type {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}

impl Eq for Type {}

impl Float {
    fn bytes(self) -> u64 {
        match self {
            Self::Half | Self::Brain => 2,
            Self::Single => 4,
            Self::Double => 8,
            Self::X87 => 10,
            Self::Quad | Self::DoubleDouble => 16,
        }
    }
}
