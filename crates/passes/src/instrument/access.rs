//! The bytes that a value reads and writes.

use smallvec::{SmallVec, smallvec};
use weir_ir::{Align, Builder, Function, Order, Value, ValueData, field, op};

use crate::analysis::alias::Location;

#[derive(Clone, Copy)]
pub struct Access {
    pub user: Value,
    /// Which argument of `user` the offset counts from.
    pub operand: usize,
    pub offset: i64,
    pub size: u64,
    pub align: Align,
    pub is_write: bool,
    pub order: Option<Order>,
}

impl Access {
    /// What is read comes first.
    pub fn of(f: &Function, user: Value) -> SmallVec<[Self; 2]> {
        let ValueData { op, aux, align, ty, .. } = f[user];
        let plain = |size: u64, is_write| Self { user, operand: 0, offset: 0, size, align, is_write, order: None };
        let ordered = |size: u32, is_write, order| Self { order: Some(order), ..plain(size.into(), is_write) };
        let stored = || f[f.arg(user, 1)].ty.bytes();
        match op {
            op::Load => smallvec![Self { offset: aux, ..plain(ty.bytes().into(), false) }],
            op::Store => smallvec![Self { offset: aux, ..plain(stored().into(), true) }],
            op::Move => smallvec![Self { operand: 1, ..plain(aux as u64, false) }, plain(aux as u64, true)],
            op::Zero => smallvec![plain(aux as u64, true)],
            op::LoadOrdered => {
                f.results(user).map(|it| ordered(f[it].ty.bytes(), false, Order::from_aux(aux))).collect()
            }
            op::StoreOrdered | op::AtomicCas => smallvec![ordered(stored(), true, Order::from_aux(aux))],
            op::AtomicRmw => smallvec![ordered(stored(), true, field::AtomicRmw::order(aux))],
            _ => SmallVec::new(),
        }
    }

    pub fn pointer(&self, f: &Function) -> Value {
        f.resolve(f.arg(self.user, self.operand))
    }

    pub fn location(&self, f: &Function) -> Location {
        Location::new(f, self.pointer(f), self.offset, self.size, 0)
    }

    /// That of its byte `index`.
    pub fn address(&self, b: &mut Builder, index: u64) -> Value {
        b.offset(self.pointer(b.f), self.offset.wrapping_add(index as i64))
    }

    /// Whether a runtime has a routine for just this size.
    pub fn is_of_usual_size(&self) -> bool {
        self.size.is_power_of_two() && self.size <= 16
    }

    /// Whether it lies within as few groups of eight bytes as its size allows.
    pub fn is_aligned(&self) -> bool {
        self.align.bytes() >= self.size.min(8)
    }

    /// Whether it is to data that probes keep.
    pub fn is_of_probe(&self, f: &Function) -> bool {
        let symbol = f[self.pointer(f)].reference.symbol().map(|id| &f.symbols[id]);
        symbol.is_some_and(|symbol| match symbol {
            weir_ir::SymbolRef::Named(name) => {
                ["__sancov_", "__profc_", "__profbm_"].iter().any(|it| name.starts_with(it))
            }
            symbol => matches!(symbol, weir_ir::SymbolRef::Own(_)),
        })
    }
}
