//! From the file's value numbers to a listing's operands.

use weir_ir::{Name, SymbolRef};

use super::Parser;
use crate::bitstream::Fields;
use crate::codes::cast;
use crate::constants::{Form, truncate};
use crate::coroutines::{IDLE_FRAME, Part};
use crate::error::{Result, corrupt, unsupported};
use crate::listing::{Constant, Operand};
use crate::types::{Kind, Type};

/// How deep constant expressions and aggregates may nest inside a function.
const MAX_DEPTH: u32 = 64;

impl<'a> Parser<'a> {
    /// Reads a value that is given as a distance back from the next one.
    #[inline]
    pub(super) fn relative(&self, fields: &mut Fields) -> Result<u32> {
        Ok(self.next_value.wrapping_sub(fields.next()? as u32))
    }

    /// The same, where a type follows if the value is defined later.
    #[inline]
    pub(super) fn typed(&self, fields: &mut Fields) -> Result<u32> {
        let id = self.relative(fields)?;
        if id >= self.next_value {
            fields.next()?;
        }
        Ok(id)
    }

    #[inline]
    pub(super) fn push_relative(&mut self, fields: &mut Fields) -> Result<()> {
        self.push(self.relative(fields)?)
    }

    #[inline]
    pub(super) fn push_typed(&mut self, fields: &mut Fields) -> Result<()> {
        self.push(self.typed(fields)?)
    }

    /// Reads a metadata argument. The only kind that matters is the predicate of a constrained comparison.
    pub(super) fn push_predicate(&mut self, fields: &mut Fields) -> Result<()> {
        const NAMES: [&[u8]; 14] = [
            b"oeq", b"ogt", b"oge", b"olt", b"ole", b"one", b"ord", b"uno", b"ueq", b"ugt", b"uge", b"ult", b"ule",
            b"une",
        ];
        let node = u64::from(self.relative(fields)?) + 1;
        let text = self.file.metadata(self.own_metadata.index(self.file)?, self.constants()).text(node);
        let predicate = (1..).zip(NAMES).find(|&(_, name)| Some(name) == text);
        self.listing.numbers.extend(predicate.map(|(number, _): (u64, _)| number));
        Ok(())
    }

    /// Reads the metadata argument that names a register.
    pub(super) fn register_name(&mut self, fields: &mut Fields) -> Result<String> {
        let node = u64::from(self.relative(fields)?);
        let metadata = self.file.metadata(self.own_metadata.index(self.file)?, self.constants());
        let name = metadata.tuple(node)?.first().and_then(|&text| metadata.text(text));
        Ok(String::from_utf8_lossy(name.ok_or_else(|| corrupt("a register has no name"))?).into_owned())
    }

    /// Adds an operand to the current instruction.
    #[inline]
    pub(super) fn push(&mut self, id: u32) -> Result<()> {
        let operand = if (self.first_result..Operand::LIMIT).contains(&id) {
            Operand::local(id - self.first_result + (self.first_constant - self.first_parameter))
        } else if (self.first_parameter..self.first_constant).contains(&id) {
            Operand::local(id - self.first_parameter)
        } else {
            self.intern(id.into(), 0)?
        };
        self.listing.operands.push(operand);
        Ok(())
    }

    /// Adds the symbols that an intrinsic needs and does not name.
    pub(super) fn push_implied(&mut self, intrinsic: &str) {
        let implied = match intrinsic {
            "llvm.coro.noop" => vec![SymbolRef::Named(IDLE_FRAME.into())],
            "llvm.coro.begin" => {
                let coroutine = &self.file.globals[self.id].name;
                Part::IN_FRAME.map(|part| self.by_slot(part.symbol(coroutine))).into()
            }
            _ => return,
        };
        for symbol in implied {
            self.listing.constants.push((Constant::Symbol { symbol, thread_local: false }, 1));
            self.listing.operands.push(Operand::constant(self.listing.constants.len() - 1));
        }
    }

    fn by_slot(&mut self, name: Name) -> SymbolRef {
        self.privates.push(name);
        SymbolRef::Private { owner: None, index: self.privates.len() as u32 - 1 }
    }

    fn intern(&mut self, id: u64, depth: u32) -> Result<Operand> {
        let id = self.file.globals.get(id as usize).map_or(id, |global| global.identity.into());
        let operand = match self.interned.get(&(id as u32)) {
            Some(&operand) => operand,
            None => {
                let constant = self.resolve(id, depth)?;
                let operand = self.add_constant(constant);
                self.interned.insert(id as u32, operand);
                operand
            }
        };
        if let Err(index) = operand.index() {
            self.listing.constants[index].1 += 1;
        }
        Ok(operand)
    }

    fn add_constant(&mut self, constant: Constant<'a>) -> Operand {
        self.listing.constants.push((constant, 0));
        Operand::constant(self.listing.constants.len() - 1)
    }

    fn resolve(&mut self, id: u64, depth: u32) -> Result<Constant<'a>> {
        if let Some(global) = self.file.globals.get(id as usize) {
            // The texts of an annotation are for tools that read bitcode, and no code uses them.
            if global.info.section.as_deref() == Some("llvm.metadata") {
                return Ok(Constant::Unused);
            } else if global.reserved {
                return Err(unsupported(format!("the address of `{}`", global.name)));
            }
            let symbol =
                if global.by_slot { self.by_slot(global.name.clone()) } else { SymbolRef::Named(global.name.clone()) };
            let address = Constant::Symbol { symbol, thread_local: global.info.tls.is_some() };
            if global.segment.is_none() {
                return Ok(address);
            }
            let (_, to) = self.file.types.find(|ty| matches!(ty.kind, Kind::Pointer(it) if it == global.segment))?;
            return Ok(Constant::Cast { operator: cast::ADDRESS_SPACE as u8, operand: self.add_constant(address), to });
        }
        if depth > MAX_DEPTH {
            return Err(unsupported(format!("a constant nested more than {MAX_DEPTH} deep")));
        }
        let constant = self.constants().get(id)?;
        let (ty, depth) = (&**self.file.types.get(constant.ty)?, depth + 1);
        Ok(match constant.form {
            Form::Zero => Constant::Zero(ty),
            Form::Bits(bits) => Constant::Bits(ty, bits),
            Form::Words(ref words) => match **words {
                // A small number stays a leaf, as a shift count should.
                [low, ref rest @ ..] if low >> 63 == 0 && rest.iter().all(|&word| word == 0) => {
                    Constant::Bits(ty, low.into())
                }
                _ => Constant::Words(ty, words.clone()),
            },
            Form::Bytes(ref bytes) => self.array(ty, bytes.iter().map(|&byte| byte.into()).collect())?,
            Form::Numbers(ref numbers) => self.array(ty, numbers.to_vec())?,
            Form::Aggregate(ref members) => {
                let members = members.clone();
                Constant::Aggregate(
                    ty,
                    members.iter().map(|&member| self.intern(member, depth)).collect::<Result<_>>()?,
                )
            }
            Form::Cast { operator, operand } => {
                Constant::Cast { operator: operator as u8, operand: self.intern(operand, depth)?, to: ty }
            }
            Form::Binary { operator, left, right } => Constant::Binary {
                operator: operator as u8,
                left: self.intern(left, depth)?,
                right: self.intern(right, depth)?,
            },
            Form::Gep { source, base, ref indices } => {
                let offset = self.constants().gep_offset(source, indices)?;
                Constant::Offset(self.intern(base, depth)?, offset)
            }
            Form::Same(global) => Constant::Offset(self.intern(global, depth)?, 0),
            Form::Label { function, block } if function == self.id as u64 => Constant::Label(self.block(block)? as u32),
            Form::Label { .. } => return Err(unsupported("the address of a label in another function")),
            Form::Assembly(_) => return Err(corrupt("inline assembly is used as a value")),
            Form::Unsupported(what) => return Err(unsupported(what)),
        })
    }

    fn array(&mut self, ty: &'a Type, numbers: Vec<u64>) -> Result<Constant<'a>> {
        let element = ty.member(0)?.1;
        let bits = |number: u64| Constant::Bits(element, truncate(number.into(), element.stored_bytes() as u32 * 8));
        Ok(Constant::Aggregate(ty, numbers.into_iter().map(|number| self.add_constant(bits(number))).collect()))
    }

    #[inline]
    pub(super) fn push_block(&mut self, block: u64) -> Result<()> {
        self.listing.numbers.push(self.block(block)?);
        Ok(())
    }

    #[inline]
    fn block(&self, block: u64) -> Result<u64> {
        if (1..self.block_count).contains(&block) { Ok(block) } else { Err(corrupt("a branch has no valid target")) }
    }
}
