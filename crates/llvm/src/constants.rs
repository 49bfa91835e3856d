//! The table of constants, as the file has it: expressions refer to their operands by value number.

use std::sync::Arc;

use crate::bitstream::{Block, Fields, Record, signed};
use crate::codes::constant_code as code;
use crate::error::{Result, corrupt, unsupported};
use crate::types::{Float, Kind, Type, Types};

/// Types go by number, so that threads do not contend for reference counts.
pub struct Constant {
    pub ty: u64,
    pub form: Form,
    /// Undef or poison, which a debugger must not show as zero.
    pub is_undefined: bool,
}

pub enum Form {
    /// Also stands for undef and poison.
    Zero,
    /// An integer, zero-extended, or the bits of a float.
    Bits(u128),
    /// An integer of more than 128 bits, from its low end. Words that are left out are zero.
    Words(Box<[u64]>),
    Bytes(Box<[u8]>),
    /// An array of numbers.
    Numbers(Box<[u64]>),
    Aggregate(Box<[u64]>),
    Cast {
        operator: u64,
        operand: u64,
    },
    Binary {
        operator: u64,
        left: u64,
        right: u64,
    },
    Gep {
        source: u64,
        base: u64,
        indices: Box<[u64]>,
    },
    Label {
        function: u64,
        block: u64,
    },
    /// Another name for a global's address.
    Same(u64),
    Assembly(Box<Statement>),
    Unsupported(&'static str),
}

/// Inline assembly.
#[derive(Clone, Hash)]
pub struct Statement {
    pub template: String,
    pub constraints: String,
    /// It may call, and needs the stack aligned for that.
    pub aligns_stack: bool,
    /// It must run even if nothing uses its results.
    pub is_volatile: bool,
}

pub fn read(mut block: Block, types: &Types, record: &mut Record, constants: &mut Vec<Constant>) -> Result<()> {
    let mut current = None;
    record.text_codes = &[code::STRING, code::C_STRING];
    while block.next_record(record)? {
        if record.code == code::SET_TYPE {
            let id = record.reader().next()?;
            current = Some((id, types.get(id)?));
            continue;
        }
        // Until a type is set, it is `i32`.
        let (id, ty) = match current {
            Some(current) => current,
            None => *current.insert(types.find(|ty| matches!(ty.kind, Kind::Integer(32)))?),
        };
        let is_undefined = matches!(record.code, code::UNDEF | code::POISON);
        let text = std::mem::take(&mut record.text);
        constants.push(Constant { ty: id, form: form(record.code, record.reader(), text, ty)?, is_undefined });
    }
    record.text_codes = &[];
    Ok(())
}

fn form(code: u64, mut fields: Fields, mut text: Vec<u8>, ty: &Arc<Type>) -> Result<Form> {
    let elements = |count: usize| match &ty.kind {
        Kind::Array { element, length } | Kind::Vector { element, length } if *length == count as u64 => Ok(element),
        _ => Err(corrupt("a constant array does not fit its type")),
    };
    Ok(match (code, &ty.kind) {
        (code::NULL | code::UNDEF | code::POISON, _) => Form::Zero,
        (code::INTEGER | code::WIDE_INTEGER, Kind::Integer(129..)) => {
            Form::Words(fields.0.iter().map(|&word| signed(word) as u64).collect())
        }
        (code::INTEGER, &Kind::Integer(bits)) => Form::Bits(truncate(signed(fields.next()?) as u128, bits)),
        (code::WIDE_INTEGER, &Kind::Integer(bits)) => {
            let (low, high) = (signed(fields.next()?) as u64, signed(fields.next_or_zero()) as u64);
            Form::Bits(truncate(u128::from(high) << 64 | u128::from(low), bits))
        }
        (code::FLOAT, Kind::Float(float)) => {
            let (first, second) = (u128::from(fields.next()?), u128::from(fields.next_or_zero()));
            // The x87 format comes as its top 64 bits, and then its bottom 16.
            let bits = if *float == Float::X87 { first << 16 | second & 0xffff } else { second << 64 | first };
            Form::Bits(truncate(bits, ty.stored_bytes() as u32 * 8))
        }
        // One number stands for all lanes.
        (code::INTEGER | code::FLOAT, &Kind::Vector { ref element, length })
            if element.size <= 8 && length <= 1 << 16 =>
        {
            match form(code, fields, text, element)? {
                Form::Bits(bits) => Form::Numbers(vec![bits as u64; length as usize].into()),
                other => other,
            }
        }
        (code::INTEGER | code::WIDE_INTEGER | code::FLOAT, _) => Form::Unsupported("this kind of vector constant"),
        (code::STRING | code::C_STRING, _) => {
            let terminator = (code == code::C_STRING).then_some(0);
            text.reserve_exact(fields.0.len() + 1);
            text.extend(fields.0.iter().map(|&byte| byte as u8).chain(terminator));
            let bytes = text.into_boxed_slice();
            match elements(bytes.len())?.kind {
                Kind::Integer(8) => Form::Bytes(bytes),
                _ => return Err(corrupt("a string is not an array of bytes")),
            }
        }
        (code::DATA, _) => match elements(fields.0.len())?.kind {
            Kind::Integer(8 | 16 | 32 | 64) | Kind::Float(_) => Form::Numbers(fields.0.into()),
            _ => return Err(corrupt("an array of numbers has another element type")),
        },
        (code::AGGREGATE, _) if ty.member_count() == Some(fields.0.len() as u64) => Form::Aggregate(fields.0.into()),
        (code::AGGREGATE, _) => return Err(corrupt("a constant aggregate does not fit its type")),
        (code::CAST, _) => Form::Cast { operator: fields.next()?, operand: fields.take(2)?[1] },
        (code::BINARY, _) => Form::Binary { operator: fields.next()?, left: fields.next()?, right: fields.next()? },
        (code::GEP | code::GEP_IN_RANGE, _) => {
            let source = fields.take(2)?[0];
            if code == code::GEP_IN_RANGE {
                let bits = fields.next()?;
                fields.skip_range(bits)?;
            }
            let base = fields.take(2)?[1];
            Form::Gep { source, base, indices: fields.0.chunks_exact(2).map(|typed| typed[1]).collect() }
        }
        (code::BLOCK_ADDRESS, _) => Form::Label { function: fields.take(2)?[1], block: fields.next()? },
        (code::DSO_LOCAL_EQUIVALENT | code::NO_CFI, _) => Form::Same(fields.take(2)?[1]),
        (code::ASSEMBLY, _) => assembly(fields)?,
        _ => Form::Unsupported("this kind of constant expression"),
    })
}

fn assembly(mut fields: Fields) -> Result<Form> {
    const HAS_EFFECTS: u64 = 1;
    const ALIGNS_STACK: u64 = 1 << 1;
    const INTEL_DIALECT: u64 = 1 << 2;
    const MAY_UNWIND: u64 = 1 << 3;

    let flags = fields.take(2)?[1];
    let mut part = || fields.next().and_then(|length| fields.take(length));
    let (template, constraints) = (part()?, part()?);
    let dialect = if flags & INTEL_DIALECT != 0 { weir_ir::assembly::SECOND_DIALECT } else { "" };
    Ok(match (assembly_text(template), assembly_text(constraints)) {
        _ if flags & MAY_UNWIND != 0 => Form::Unsupported("inline assembly that unwinds"),
        (Ok(template), Ok(constraints)) => Form::Assembly(Box::new(Statement {
            template: format!("{dialect}{template}"),
            constraints,
            aligns_stack: flags & ALIGNS_STACK != 0,
            is_volatile: flags & HAS_EFFECTS != 0,
        })),
        _ => Form::Unsupported(NOT_UTF8),
    })
}

const NOT_UTF8: &str = "assembly that is not UTF-8";

pub fn assembly_text(characters: &[u64]) -> Result<String> {
    String::from_utf8(characters.iter().map(|&byte| byte as u8).collect()).map_err(|_| unsupported(NOT_UTF8))
}

/// The constants that a function sees: the module's, which are numbered after its globals, and then its own.
#[derive(Clone, Copy)]
pub struct Constants<'a> {
    pub types: &'a Types,
    pub global_count: usize,
    pub module: &'a [Constant],
    pub local: &'a [Constant],
    /// A function's parameters are numbered before its constants.
    pub first_local: usize,
}

impl<'a> Constants<'a> {
    #[inline]
    pub fn find(&self, id: u64) -> Option<&'a Constant> {
        let id = id as usize;
        self.module
            .get(id.wrapping_sub(self.global_count))
            .or_else(|| self.local.get(id.wrapping_sub(self.first_local)))
    }

    pub fn get(&self, id: u64) -> Result<&'a Constant> {
        self.find(id).ok_or_else(|| corrupt("a constant's number is out of range"))
    }

    /// The value, sign-extended, if it is a plain integer.
    #[inline]
    pub fn integer(&self, id: u64) -> Option<i64> {
        let constant = self.find(id)?;
        match (&constant.form, &self.types.get(constant.ty).ok()?.kind) {
            (Form::Zero, Kind::Integer(_)) => Some(0),
            (&Form::Bits(value), &Kind::Integer(bits)) => Some(sign_extend(value, bits) as i64),
            _ => None,
        }
    }

    /// How far a constant `getelementptr` moves its base.
    pub fn gep_offset(&self, source: u64, indices: &[u64]) -> Result<i64> {
        let mut walk = GepWalk::new(self.types.get(source)?);
        for &index in indices {
            let index = self.integer(index).ok_or_else(|| unsupported("a constant address with a symbolic index"))?;
            walk.step(Some(index))?;
        }
        Ok(walk.offset)
    }
}

/// Follows the indices of a `getelementptr` through its type, summing the constant ones.
pub struct GepWalk<'a> {
    ty: &'a Type,
    entered: bool,
    pub offset: i64,
}

impl<'a> GepWalk<'a> {
    pub fn new(source: &'a Type) -> Self {
        Self { ty: source, entered: false, offset: 0 }
    }

    /// Takes one index, and returns the stride by which to multiply it if it is not constant.
    #[inline]
    pub fn step(&mut self, index: Option<i64>) -> Result<u64> {
        if std::mem::replace(&mut self.entered, true) {
            self.ty = match (&self.ty.kind, index) {
                (Kind::Array { element, .. } | Kind::Vector { element, .. }, _) => element,
                (Kind::Struct(_), Some(index)) => {
                    let (offset, field) = self.ty.member(index as u64)?;
                    (self.ty, self.offset) = (field, self.offset.wrapping_add(offset as i64));
                    return Ok(0);
                }
                _ => return Err(corrupt("an address computation does not fit its type")),
            };
        }
        self.offset = self.offset.wrapping_add(index.unwrap_or(0).wrapping_mul(self.ty.size as i64));
        Ok(self.ty.size)
    }
}

pub fn truncate(value: u128, bits: u32) -> u128 {
    value & u128::MAX >> (128 - bits)
}

pub fn sign_extend(value: u128, bits: u32) -> i128 {
    (value << (128 - bits)) as i128 >> (128 - bits)
}
