//! Initializers: constants laid out as bytes, with the addresses that the linker fills in.

use weir_ir::{Data, DataPointer, Place};

use crate::codes::{binary, cast};
use crate::constants::{Form, sign_extend, truncate};
use crate::error::{Result, corrupt, unsupported};
use crate::file::File;
use crate::types::{Float, Kind, Type};

/// How far into an object its last non-zero byte may lie.
const MAX_INITIALIZED: u64 = 1 << 30;
/// How many operators one address expression may have.
const MAX_OPERATORS: u32 = 256;

pub fn initializer(file: &File, id: u64, ty: &Type, read_only: bool) -> Result<Data> {
    let mut data = Data { size: ty.size, read_only, ..Data::default() };
    write(file, &mut data, 0, id, ty)?;
    if read_only {
        data.string_unit = string_unit(&data, ty);
    }
    Ok(data)
}

fn write(file: &File, data: &mut Data, offset: u64, id: u64, ty: &Type) -> Result<()> {
    let constant = file.constants().find(id);
    let fits = match constant {
        Some(constant) => **file.types.get(constant.ty)? == *ty,
        None => matches!(ty.kind, Kind::Pointer(_)),
    };
    if !fits {
        return Err(corrupt("an initializer does not fit its type"));
    }
    match (constant.map(|constant| &constant.form), &ty.kind) {
        (Some(Form::Zero), _) => {}
        _ if ty.size == 0 => {}
        (Some(Form::Unsupported(what)), _) => return Err(unsupported(*what)),
        (_, Kind::Vector { element, .. }) if matches!(element.kind, Kind::Integer(bits) if u64::from(bits) != element.size * 8) =>
        {
            return Err(unsupported("a vector with lanes of odd width"));
        }
        (Some(&Form::Bits(bits)), Kind::Float(Float::DoubleDouble)) => {
            file.layout.store(reserve(data, offset, 8)?, bits);
            file.layout.store(reserve(data, offset + 8, 8)?, bits >> 64);
        }
        (Some(&Form::Bits(bits)), _) => file.layout.store(reserve(data, offset, ty.stored_bytes())?, bits),
        (Some(Form::Words(words)), _) => {
            let bytes = reserve(data, offset, ty.stored_bytes())?;
            bytes
                .iter_mut()
                .zip(words.iter().flat_map(|word| word.to_le_bytes()))
                .for_each(|(place, byte)| *place = byte);
            if file.layout.big_endian {
                bytes.reverse();
            }
        }
        (Some(Form::Bytes(bytes)), _) => reserve(data, offset, bytes.len() as u64)?.copy_from_slice(bytes),
        (Some(Form::Numbers(numbers)), _) => {
            let element = ty.member(0)?.1;
            let bytes = reserve(data, offset, numbers.len() as u64 * element.size)?;
            for (bytes, &number) in bytes.chunks_exact_mut(element.size as usize).zip(numbers) {
                file.layout.store(&mut bytes[..element.stored_bytes() as usize], number.into());
            }
        }
        (Some(Form::Aggregate(members)), _) => {
            for (index, &member) in (0..).zip(members) {
                let (start, ty) = ty.member(index)?;
                write(file, data, offset.saturating_add(start), member, ty)?;
            }
        }
        (_, Kind::Pointer(_) | Kind::Integer(..=128)) => {
            let size = ty.stored_bytes();
            match evaluate(file, id)? {
                Sum { plus: None, minus: None, number } => {
                    file.layout.store(reserve(data, offset, size)?, number as u128)
                }
                Sum { plus: Some(target), minus: base, number } if size <= 8 && size.is_power_of_two() => {
                    reserve(data, offset, size)?;
                    data.pointers.push(DataPointer { offset, size: size as u8, target, base, addend: number as i64 });
                }
                _ => return Err(unlinkable()),
            }
        }
        _ => return Err(unlinkable()),
    }
    Ok(())
}

fn reserve(data: &mut Data, offset: u64, size: u64) -> Result<&mut [u8]> {
    let end = offset.saturating_add(size);
    if end > MAX_INITIALIZED {
        return Err(unsupported("an initializer of more than 1 GiB"));
    }
    if end > data.size {
        return Err(corrupt("an initializer is larger than its object"));
    }
    data.bytes.resize(data.bytes.len().max(end as usize), 0);
    Ok(&mut data.bytes[offset as usize..end as usize])
}

fn string_unit(data: &Data, ty: &Type) -> Option<u8> {
    let Kind::Array { element, .. } = &ty.kind else { return None };
    let is_text = matches!(element.kind, Kind::Integer(8 | 16 | 32)) && data.pointers.is_empty();
    let mut characters = data.bytes.chunks(is_text.then_some(element.size as usize)?);
    let end = characters.position(|character| character.iter().all(|&byte| byte == 0))?;
    ((end as u64 + 1) * element.size == data.size).then_some(element.size as u8)
}

/// `plus - minus + number`: all that a relocation can say.
#[derive(Default)]
pub struct Sum {
    pub plus: Option<Place>,
    pub minus: Option<Place>,
    pub number: i128,
}

pub fn evaluate(file: &File, id: u64) -> Result<Sum> {
    Evaluator { file, operators: 0 }.sum(id)
}

struct Evaluator<'a> {
    file: &'a File,
    operators: u32,
}

impl Evaluator<'_> {
    fn sum(&mut self, id: u64) -> Result<Sum> {
        self.operators += 1;
        if self.operators > MAX_OPERATORS {
            return Err(unsupported(format!("a constant expression of more than {MAX_OPERATORS} operators")));
        }
        let constants = self.file.constants();
        let Some(constant) = constants.find(id) else { return self.place(id, None) };
        let mut sum = match constant.form {
            Form::Zero => Sum::default(),
            Form::Bits(bits) => Sum { number: bits as i128, ..Sum::default() },
            Form::Label { function, block } => self.place(function, Some(block as u32))?,
            Form::Same(global) => self.place(global, None)?,
            Form::Gep { source, base, ref indices } => {
                let sum = self.sum(base)?;
                Sum { number: sum.number.wrapping_add(constants.gep_offset(source, indices)?.into()), ..sum }
            }
            Form::Cast { operator, operand } => {
                let (sum, from) = (self.sum(operand)?, self.bits(operand)?);
                match operator {
                    cast::TRUNC
                    | cast::BITCAST
                    | cast::ADDRESS_SPACE
                    | cast::PTR_TO_INT
                    | cast::PTR_TO_ADDR
                    | cast::INT_TO_PTR => {}
                    _ => return Err(unlinkable()),
                }
                match (&sum.plus, &sum.minus) {
                    _ if self.bits(id)? <= from => sum,
                    (None, None) => Sum { number: truncate(sum.number as u128, from) as i128, ..sum },
                    _ => return Err(unlinkable()),
                }
            }
            Form::Binary { operator: operator @ (binary::ADD | binary::SUB), left, right } => {
                let (left, mut right) = (self.sum(left)?, self.sum(right)?);
                if operator == binary::SUB {
                    right = Sum { plus: right.minus, minus: right.plus, number: right.number.wrapping_neg() };
                }
                let number = left.number.wrapping_add(right.number);
                Sum { plus: at_most_one(left.plus, right.plus)?, minus: at_most_one(left.minus, right.minus)?, number }
            }
            Form::Unsupported(what) => return Err(unsupported(what)),
            _ => return Err(unlinkable()),
        };
        if sum.plus == sum.minus {
            (sum.plus, sum.minus) = (None, None);
        }
        sum.number = sign_extend(sum.number as u128, self.bits(id)?);
        Ok(sum)
    }

    fn bits(&self, id: u64) -> Result<u32> {
        let ty = self.file.constants().find(id).map(|constant| self.file.types.get(constant.ty)).transpose()?;
        match ty.map(|ty| &ty.kind) {
            None | Some(Kind::Pointer(_)) => Ok(self.file.layout.pointer_bits),
            Some(&Kind::Integer(bits @ ..=128)) => Ok(bits),
            _ => Err(unlinkable()),
        }
    }

    fn place(&self, id: u64, label: Option<u32>) -> Result<Sum> {
        let global = self.file.globals.get(id as usize).filter(|global| !global.reserved);
        let symbol = global.ok_or_else(|| corrupt("a constant refers to no symbol"))?.name.clone();
        Ok(Sum { plus: Some(Place { symbol, label }), ..Sum::default() })
    }
}

fn at_most_one(a: Option<Place>, b: Option<Place>) -> Result<Option<Place>> {
    if a.is_some() && b.is_some() { Err(unlinkable()) } else { Ok(a.or(b)) }
}

pub fn unlinkable() -> crate::error::Fault {
    unsupported("a constant expression that no relocation can express")
}
