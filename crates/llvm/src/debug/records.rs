//! Debug records, which say where a variable is or what it holds, as bindings. What no binding can say is unknown.

use weir_ir::debug_info::{DwTag, MAX_ALIASES, is_alias};
use weir_ir::{Piece, Variable};

use crate::codes::{dwarf_op, function_code, metadata_code as code};
use crate::constants::Form;
use crate::error::Result;
use crate::listing::{Action, Binding, Listing, Subject};
use crate::metadata::Metadata;
use crate::types::Kind;

pub struct Record {
    pub code: u64,
    /// Numbers of metadata: the location, the variable, the expression and the value. An assignment goes on with
    /// its identity, the expression for its address, and that address.
    pub fields: [u64; 7],
    pub instruction: u32,
    pub next_value: u32,
}

/// How a function's values are numbered in the file.
pub struct Values {
    pub first_parameter: u32,
    pub first_constant: u32,
    pub first_result: u32,
}

/// An expression of the form `*(value + before) + after`, or a part of that. With `is_held`, `*value` stands for `value`.
#[derive(Default)]
struct Expression {
    is_held: bool,
    before: u64,
    loads: bool,
    after: u64,
    is_computed: bool,
    is_opaque: bool,
    /// The offset and the size, in bits.
    fragment: Option<(u64, u64)>,
}

impl Record {
    pub fn binding(
        &self,
        variable: Variable,
        metadata: &Metadata,
        values: &Values,
        listing: &Listing,
    ) -> Result<Binding> {
        let [_, described, expression, value, _, address_expression, address] =
            self.fields.map(|id| id.wrapping_add(1));
        let find = |id: Option<u64>| id.and_then(|id| values.subject(id, metadata));
        let mut expression = Expression::new(&metadata.expression(expression)?);
        let mut is_declaration = self.code == function_code::DEBUG_DECLARE;
        let mut subject = find(match self.code {
            function_code::DEBUG_SIMPLE_VALUE => Some(self.next_value.wrapping_sub(self.fields[3] as u32).into()),
            _ => metadata.value(value),
        });
        if self.code == function_code::DEBUG_ASSIGN
            && let home @ Some(Subject::Local(_)) = find(metadata.value(address))
        {
            let address = Expression::new(&metadata.expression(address_expression)?);
            (expression, subject) = (Expression { fragment: expression.fragment, ..address }, home);
            is_declaration = true;
        }

        let Expression { is_held, before, loads, after, is_computed, is_opaque, fragment } = expression;
        let (subject, offset, is_home) = match subject.filter(|_| !is_opaque) {
            Some(Subject::Local(local)) if is_declaration && loads && !is_computed => match (is_held, before) {
                (false, 0) => (Some(Subject::HeldBy(local)), after, true),
                _ => (u32::try_from(before).ok().map(|field| Subject::Captured { local, is_held, field }), after, true),
            },
            _ if is_opaque || is_held || after != 0 || loads && (is_declaration || is_computed) => (None, 0, false),
            _ if is_declaration || loads => (subject.filter(|_| !is_computed), before, true),
            // Without `stack_value`, arithmetic gives an address.
            _ => (subject, before, before != 0 && !is_computed),
        };
        let slot_size = match subject {
            Some(Subject::Local(local)) if is_home && offset == 0 => slot_size(listing, local),
            _ => None,
        };
        let (start, end) = match (fragment, slot_size) {
            (Some((start, bits)), _) => (start, start.saturating_add(bits)),
            (None, Some(bytes)) => (0, bytes.saturating_mul(8)),
            (None, None) => (0, variable_bits(metadata, described)?.next_multiple_of(8)),
        };
        // A piece has whole bytes, so those that a fragment only touches are unknown.
        let subject = subject.filter(|_| start % 8 == 0 && end % 8 == 0);
        let [start, end] = [start / 8, end.div_ceil(8)].map(|bytes| bytes.min(i32::MAX as u64) as u32);
        let piece = Piece { variable, offset: start, size: (end - start).max(1) };
        Ok(Binding { instruction: self.instruction, piece, subject, offset: offset as i64, is_home })
    }
}

impl Values {
    fn subject(&self, id: u64, metadata: &Metadata) -> Option<Subject> {
        let id = u32::try_from(id).ok()?;
        if id >= self.first_result {
            return Some(Subject::Local(id - self.first_result + (self.first_constant - self.first_parameter)));
        }
        if (self.first_parameter..self.first_constant).contains(&id) {
            return Some(Subject::Local(id - self.first_parameter));
        }
        let constant = metadata.constants.get(id.into()).ok().filter(|constant| !constant.is_undefined)?;
        let ty = metadata.constants.types.get(constant.ty).ok()?;
        let bits = match (&constant.form, &ty.kind) {
            (Form::Bits(bits), _) => *bits as u64,
            (Form::Zero, Kind::Integer(_) | Kind::Float(_) | Kind::Pointer(_)) => 0,
            _ => return None,
        };
        matches!(ty.size, 1 | 2 | 4 | 8).then_some(Subject::Constant { bits, bytes: ty.size as u8 })
    }
}

impl Expression {
    fn new(mut operations: &[u64]) -> Self {
        let mut expression = Self::default();
        if let [ref rest @ .., dwarf_op::FRAGMENT, start, bits] = *operations {
            (expression.fragment, operations) = (Some((start, bits)), rest);
        }
        loop {
            let offset = if expression.loads { &mut expression.after } else { &mut expression.before };
            let length = match *operations {
                [] => break,
                [dwarf_op::PLUS_CONSTANT, amount, ..] => {
                    *offset = offset.wrapping_add(amount);
                    2
                }
                [dwarf_op::DEREF, ..] if !expression.loads => {
                    expression.loads = true;
                    1
                }
                [dwarf_op::DEREF, ..] if !expression.is_held && expression.before == 0 => {
                    expression = Self { is_held: true, before: expression.after, after: 0, ..expression };
                    1
                }
                [dwarf_op::STACK_VALUE] => {
                    expression.is_computed = true;
                    1
                }
                _ => return Self { is_opaque: true, ..expression },
            };
            operations = &operations[length..];
        }
        expression
    }
}

fn slot_size(listing: &Listing, local: u32) -> Option<u64> {
    match listing.instructions[listing.definition(local)?].action {
        Action::Slot { size, .. } => Some(size),
        _ => None,
    }
}

/// The size of a variable's type, or zero if it has no fixed one.
fn variable_bits(metadata: &Metadata, variable: u64) -> Result<u64> {
    let mut ty = metadata.debug_record(variable, code::LOCAL_VARIABLE)?.get(5);
    for _ in 0..MAX_ALIASES {
        if ty == 0 {
            break;
        }
        let record = metadata.any_record(ty)?;
        match super::nodes::type_bits(metadata, &record) {
            0 if record.code == code::DERIVED_TYPE && is_alias(DwTag(record.get(1) as u16)) => ty = record.get(6),
            bits => return Ok(bits.min(u64::MAX / 2)),
        }
    }
    Ok(0)
}
