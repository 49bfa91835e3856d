//! Variables for front ends, which assign and read them and never write a phi.
//!
//! A local is a slot. The optimizer turns each whose address goes nowhere into values, one for each scalar, and
//! places the phis.

use crate::{Block, Bound, Builder, Hint, Piece, Slot, Type, Value, ValueData, Variable, op};

/// A variable of the function that declared it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Local {
    slot: Slot,
    ty: Type,
}

impl Builder<'_> {
    /// A new variable that starts as `value`. A collector is told of the `ref`s in it.
    pub fn declare(&mut self, value: Value) -> Local {
        let ty = self.f[value].ty;
        let slot = self.f.add_slot(self.f.size_of(ty).into(), self.f.align_of(ty));
        let refs = self.f.ref_offsets(ty);
        if !refs.is_empty() {
            self.f.stack_objects.insert(slot, refs.into());
        }
        let local = Local { slot, ty };
        self.assign(local, value);
        local
    }

    pub fn assign(&mut self, local: Local, value: Value) {
        let address = self.address_of(local);
        self.store(address, 0, value, self.f.slots[local.slot].align);
    }

    pub fn read(&mut self, local: Local) -> Value {
        let address = self.address_of(local);
        self.load(local.ty, address, 0, self.f.slots[local.slot].align)
    }

    /// A `ptr` to the variable, which is valid until the function returns.
    pub fn address_of(&mut self, local: Local) -> Value {
        self.f.slot_addr(local.slot, 0)
    }

    /// Has a debugger show `local` as `variable` from here on.
    pub fn show_as(&mut self, local: Local, variable: Variable) {
        let (size, address) = (self.f.size_of(local.ty), self.address_of(local));
        self.bind(Piece { variable, offset: 0, size }, Bound::At(address));
    }

    /// Goes on in a new block if `condition` holds, and else leaves for `failure`, which is taken to be rare.
    pub fn check(&mut self, condition: Value, failure: Block) {
        let success = self.f.add_block();
        self.terminate(
            ValueData::new(op::If, Type::VOID).with_aux(Hint::Likely as i64),
            &[condition],
            &[success, failure],
        );
        self.switch_to(success);
    }

    /// Completes a function that was built across blocks. Those that the entry does not reach need no terminator.
    pub fn finish(self) {
        let dominators = self.f.dominators();
        self.f
            .block_ids()
            .filter(|&block| !dominators.is_reachable(block))
            .for_each(|block| self.f.remove_block(block));
        self.f.thread_memory();
    }
}
