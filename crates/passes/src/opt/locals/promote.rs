//! Replaces the loads of scalar slots by the values that were stored.

use weir_ir::{Align, Binding, BindingId, Block, Bound, EntityRef, Function, Piece, SlotData, Type, Value, op};

use super::{Access, Scan, Shape, home, part_of};
use crate::opt::ssa::SsaUpdater;

/// Phis may have this many arguments in all, and more for each access and block. A switch in a loop over 10,000
/// variables would need a hundred million.
const FREE_PHI_ARGUMENTS: usize = 1 << 17;
const PHI_ARGUMENTS_PER_ITEM: usize = 2;

pub(super) struct Promoted {
    /// The address of another slot was among the stored values.
    pub stored_address: bool,
    /// How many scalar slots are left, because the phis have used up their budget.
    pub over_budget: usize,
}

pub(super) fn promote(f: &mut Function, scan: &Scan) -> Promoted {
    let dominators = f.dominators();
    let ssa = SsaUpdater::new(f, &dominators);
    let (first_reads, first_homes, pieces, phis, phi_bindings, stored_address) = Default::default();
    let phi_arguments = scan.phi_arguments;
    let mut promoter =
        Promoter { ssa, first_reads, first_homes, pieces, phis, phi_bindings, phi_arguments, stored_address };
    let items = scan.accesses.range(0..scan.shapes.len()).len() + f.block_count();
    let (budget, mut over_budget) = (FREE_PHI_ARGUMENTS + PHI_ARGUMENTS_PER_ITEM * items, 0);
    for (slot, &shape) in f.slots.keys().zip(&scan.shapes) {
        let (offset, ty) = match shape {
            Shape::Scalar { offset, ty } => (offset, ty),
            Shape::Unused => (-1, Type::I8),
            Shape::Composite | Shape::Fixed => continue,
        };
        let accesses = scan.accesses.get(slot.index());
        if promoter.phi_arguments > budget && may_need_phis(f, accesses) {
            over_budget += 1;
            continue;
        }
        promoter.promote(f, accesses, offset, ty);
        f.slots[slot] = SlotData { size: 0, align: Align::BYTE, ..f.slots[slot] };
    }
    f.remove_trivial_phis(&mut promoter.phis);
    // Where all paths bring one value, the variable is bound to it already.
    promoter.phi_bindings.retain(|(_, binding)| binding.bound.value().is_some_and(|phi| f.is_placed(phi)));
    promoter.phi_bindings.sort_by_key(|&(block, _)| block);
    for bindings in promoter.phi_bindings.chunk_by(|a, b| a.0 == b.0) {
        f.bind_at_head(bindings[0].0, bindings.iter().map(|&(_, binding)| binding));
    }
    Promoted { stored_address: promoter.stored_address, over_budget }
}

/// Whether some load has no store before it in its block.
fn may_need_phis(f: &Function, accesses: &[Access]) -> bool {
    let mut defining_block = Block::NONE;
    accesses.iter().any(|&access| match access {
        Access::Op(load) if f[load].op == op::Load => f[load].block() != defining_block,
        Access::Op(write) => {
            defining_block = f[write].block();
            false
        }
        Access::Home(..) => false,
    })
}

struct Promoter<'a> {
    ssa: SsaUpdater<'a>,
    /// The loads and bindings that no store precedes in their block.
    first_reads: Vec<Value>,
    first_homes: Vec<(Block, BindingId)>,
    /// The pieces that live in the slot.
    pieces: Vec<Piece>,
    phis: Vec<Value>,
    /// These are added together, since finding the head of a block means passing all its phis.
    phi_bindings: Vec<(Block, Binding)>,
    phi_arguments: usize,
    stored_address: bool,
}

impl Promoter<'_> {
    fn promote(&mut self, f: &mut Function, accesses: &[Access], offset: i64, ty: Type) {
        self.take_over_homes(f, accesses, offset, f.size_of(ty));
        self.ssa.start(ty);
        let (mut defining_block, mut current) = (Block::NONE, Value::NONE);
        let mut shown = Bound::Unknown;
        for &access in accesses {
            let value = match access {
                Access::Op(value) => value,
                Access::Home(_, id) if f.binding(id).bound == Bound::Unknown => continue,
                Access::Home(block, id) if block == defining_block => {
                    f.binding_mut(id).bound = shown;
                    continue;
                }
                Access::Home(block, id) => {
                    self.first_homes.push((block, id));
                    continue;
                }
            };
            let block = f[value].block();
            match f[value].op {
                op::Load if block == defining_block => f.replace(value, current),
                op::Load => self.first_reads.push(value),
                op::LifetimeEnd => self.remove_write(f, value, Bound::Unknown),
                op => {
                    // A new lifetime keeps the last one's value from being carried around a loop.
                    current = if op == op::Store { f.arg(value, 1) } else { f.make_const(ty, 0) };
                    defining_block = block;
                    self.stored_address |= f[current].op == op::StackAddr;
                    self.ssa.define(block, current);
                    shown = if op == op::Store { Bound::Value(current) } else { Bound::Unknown };
                    self.remove_write(f, value, shown);
                }
            }
        }
        for load in self.first_reads.drain(..) {
            let value = self.ssa.at_start(f, f[load].block());
            f.replace(load, value);
        }
        for &phi in self.ssa.finish(f) {
            self.phis.push(phi);
            self.phi_arguments += f.args(phi).len();
            let bindings =
                self.pieces.iter().map(|&piece| (f[phi].block(), Binding { piece, bound: Bound::Value(phi) }));
            self.phi_bindings.extend(bindings);
        }
        for (block, id) in self.first_homes.drain(..) {
            f.binding_mut(id).bound = self.ssa.existing_at_start(f, block).map_or(Bound::Unknown, Bound::Value);
        }
    }

    /// Narrows each binding to the part of its piece that is accessed, and lists those parts.
    fn take_over_homes(&mut self, f: &mut Function, accesses: &[Access], offset: i64, size: u32) {
        self.pieces.clear();
        for &access in accesses {
            let Access::Home(_, id) = access else { continue };
            let binding = f.binding(id);
            match home(f, binding).and_then(|(_, home)| part_of(binding.piece, home, offset, size)) {
                Some(piece) => {
                    f.binding_mut(id).piece = piece;
                    if !self.pieces.contains(&piece) {
                        self.pieces.push(piece);
                    }
                }
                None => f.binding_mut(id).bound = Bound::Unknown,
            }
        }
    }

    fn remove_write(&self, f: &mut Function, write: Value, bound: Bound) {
        for &piece in &self.pieces {
            f.bind_before(write, Binding { piece, bound });
        }
        f.replace(write, f.memory_arg(write).expect("a write follows some memory"));
    }
}
