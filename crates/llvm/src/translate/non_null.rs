//! Marks the pointers that share a local with null, and cannot be null themselves. That is how Rust builds an
//! `Option<&T>`, and the mark lets the optimizer drop the test that takes it apart.

use weir_ir::{Value, op};

use super::Translator;
use crate::listing::{Action, Constant, Listing, Operand};

/// The indices of the stores whose values deserve the mark, ascending.
pub(super) fn stores(listing: &Listing) -> Vec<u32> {
    let is_null = |operand: &Operand| {
        operand.index().is_err_and(|constant| {
            matches!(listing.constants[constant].0, Constant::Zero(ty) if matches!(ty.kind, crate::types::Kind::Pointer(_)))
        })
    };
    let all = || listing.instructions.iter().enumerate().map(|(index, it)| (index, it, listing.inputs(index).0));
    let mut nulled: Vec<_> = all()
        .filter(|(_, it, operands)| matches!(it.action, Action::Store(_)) && is_null(&operands[1]))
        .filter_map(|(_, _, operands)| operands[0].index().ok())
        .collect();
    if nulled.is_empty() {
        return Vec::new();
    }
    nulled.sort_unstable();

    // One more than there are, because an instruction without a result has the number of the next.
    let mut is_known = vec![false; listing.local_count as usize + 1];
    let parameters = listing.instructions[0].local as usize;
    (0..parameters).for_each(|index| is_known[index] = listing.parameters.at(index + 1).non_null);
    // What the latest comparison tells from null, and what the block has assumed so far.
    let (mut compared, mut assumed, mut found) = (None, None, Vec::new());
    for (index, instruction, operands) in all() {
        let known = |operand: &Operand| operand.index().is_ok_and(|local| is_known.get(local) == Some(&true));
        is_known[instruction.local as usize] = match instruction.action {
            Action::Load(_, access) => access.non_null,
            Action::Address { in_bounds, .. } => in_bounds && known(&operands[0]),
            Action::Call(call) => call.site.at(0).non_null,
            Action::Compare { predicate: NOT_EQUAL } if is_null(&operands[1]) => {
                compared = Some((Operand::local(instruction.local), operands[0]));
                false
            }
            Action::Intrinsic { name, .. } if &**name == "llvm.assume" => {
                assumed = compared.filter(|(test, _)| operands.first() == Some(test)).map(|(_, pointer)| pointer);
                false
            }
            Action::Store(_) => {
                let is_option = operands[0].index().is_ok_and(|place| nulled.binary_search(&place).is_ok());
                found.extend(
                    (is_option && (known(&operands[1]) || assumed == Some(operands[1]))).then_some(index as u32),
                );
                false
            }
            _ => false,
        };
        if listing.block_ends.binary_search(&(index as u32 + 1)).is_ok() {
            assumed = None;
        }
    }
    found
}

const NOT_EQUAL: u8 = 33;

impl Translator<'_> {
    /// What the current instruction stores, with the mark if it deserves one.
    pub(super) fn marked(&mut self, stored: Value) -> Value {
        let deserves =
            self.non_null_stores.binary_search(&self.b.pos.as_u32()).is_ok() && self.type_of(stored).is_ptr();
        if deserves { self.b.op(op::NonNull, self.pointer, &[stored]) } else { stored }
    }
}
