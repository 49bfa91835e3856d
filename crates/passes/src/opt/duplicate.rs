//! Copies blocks, for jump threading, loop rotation and unrolling.
//!
//! Until `finish`, a value and its copies count as assignments to one variable, and a use in another block names
//! that variable by the original value. So blocks and edges can be copied in any order, with no renaming. `finish`
//! then restores SSA form for all of them in one sweep.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use weir_ir::{
    Binding, Block, Bound, CallTraits, Edge, Function, Piece, SecondaryMap, Traits, Value, ValueData, Variable, op,
};

use super::{ssa::SsaUpdater, summary::cost};
use crate::analysis::{dominators::Dominators, groups::Groups};

/// How many removed values a binding may be computed through.
const MAX_BOUND_DEPTH: u32 = 4;

/// A value, and the index of one of its arguments.
type Argument = (Value, u32);

/// The size of a copy of `block`, unless it is above `limit` or the block must not be copied.
pub(super) fn copy_cost(f: &Function, block: Block, limit: u32) -> Option<u32> {
    let mut total = 0;
    for value in f.values(block) {
        let is_unique = match f[value].op {
            op::Entry | op::IndirectJump | op::Invoke | op::LandingPad | op::Asm => true,
            op::Result => f[f.arg(value, 0)].block() != block,
            op::Call => f.call_signature(value).traits.contains(CallTraits::RETURNS_TWICE),
            _ => false,
        };
        total += cost(f, value);
        if is_unique || total > limit {
            return None;
        }
    }
    Some(total)
}

#[derive(Default)]
pub(super) struct Duplicator {
    /// For each original value: its latest copy, and its number as a variable.
    variables: SecondaryMap<Value, (Value, u32)>,
    originals: Vec<Value>,
    /// (variable, a value that assigns it)
    assignments: Vec<(u32, Value)>,
    has_copied: bool,
}

impl Duplicator {
    /// Copies an original block. The copy has no edges, and its phis have no arguments.
    pub fn copy_block(&mut self, f: &mut Function, block: Block) -> Block {
        let new = f.add_block();
        let mut cursor = f.cursor(block);
        while let Some(value) = cursor.next(f) {
            let local = |f: &Function, arg: Value| if f[arg].block() == block { self.variables[arg].0 } else { arg };
            let args = if f[value].op == op::Phi { &[] } else { f.args(value) };
            let args: SmallVec<[Value; 8]> = args.iter().map(|&arg| local(f, arg)).collect();
            let copy = f.create(f[value], &args);
            f.append(new, copy);
            if f.has_bindings() {
                for binding in f.bindings_before(value).collect::<SmallVec<[Binding; 4]>>() {
                    f.bind_before(copy, binding);
                }
            }
            self.record(f, value, copy);
        }
        new
    }

    /// Makes `copy` one more assignment to the variable that `value` names.
    pub fn record(&mut self, f: &Function, value: Value, copy: Value) {
        self.has_copied = true;
        let (latest, variable) = &mut self.variables[value];
        let is_first = std::mem::replace(latest, copy).is_none();
        if f[value].ty.is_data() {
            if is_first {
                *variable = self.originals.len() as u32;
                self.originals.push(value);
                self.assignments.push((*variable, value));
            }
            self.assignments.extend((copy != value).then_some((*variable, copy)));
        }
    }

    /// Restores SSA form and the memory chain, drops unreachable blocks, and says whether anything was copied.
    pub fn finish(self, f: &mut Function) -> bool {
        if !self.has_copied {
            return false;
        }
        let dominators = f.dominators();
        f.block_ids().filter(|&block| !dominators.is_reachable(block)).for_each(|block| f.remove_block(block));
        let (uses, bound_uses) = self.find_uses(f, &dominators);
        let assignments = Groups::new(self.originals.len(), &self.assignments);
        let mut ssa = SsaUpdater::new(f, &dominators);
        let (mut phis, mut unused) = (Vec::new(), Vec::new());
        for (variable, &original) in self.originals.iter().enumerate() {
            let (uses, bound_uses) = (uses.get(variable), bound_uses.get(variable));
            if uses.is_empty() && f[original].op == op::Cmp {
                // A test whose branch was decided would keep its block from being empty.
                let ends_block = |&value: &Value| f.next(value).is_some_and(|next| f[next].op == op::Jump);
                unused.extend(assignments.get(variable).iter().copied().filter(ends_block));
            }
            if uses.is_empty() && bound_uses.is_empty() {
                continue;
            }
            ssa.start(f[original].ty);
            let assignments = assignments.get(variable).iter().copied();
            assignments
                .clone()
                .filter(|&value| f.is_placed(value))
                .for_each(|value| ssa.define(f[value].block(), value));
            for &(user, index) in uses {
                f.args_mut(user)[index as usize] = ssa.at_use(f, user, index as usize);
            }
            phis.extend(ssa.finish(f));
            for &(block, stand_in) in bound_uses {
                let local = assignments.clone().find(|&value| f[value].block() == block);
                if let Some(value) = local.or_else(|| ssa.existing_at_start(f, block)) {
                    f.replace(stand_in, value);
                }
            }
        }
        unused.into_iter().for_each(|value| f.remove(value));
        f.remove_trivial_phis(&mut phis);
        bind_to_phis(f, &mut phis);
        f.thread_memory();
        true
    }

    /// By variable: the arguments that name it from another block, and the stand-ins for it in bindings.
    fn find_uses(&self, f: &mut Function, dominators: &Dominators) -> (Groups<Argument>, Groups<(Block, Value)>) {
        let (mut uses, mut bound_uses) = (Vec::new(), Vec::new());
        let mut ids = Vec::new();
        for &block in dominators.preorder() {
            for user in f.values(block) {
                for (index, &arg) in (0..).zip(f.args(user)) {
                    if let Some(variable) = self.variable(f, arg)
                        && (f[arg].block() != block || f[user].op == op::Phi)
                    {
                        uses.push((variable, (user, index)));
                    }
                }
                if f.has_bindings() {
                    ids.extend(f.binding_ids_before(user));
                }
            }
            for id in ids.drain(..) {
                let mut report = |variable, stand_in| bound_uses.push((variable, (block, stand_in)));
                let bound = f.binding(id).bound.map(|value| self.with_stand_ins(f, value, block, 0, &mut report));
                f.binding_mut(id).bound = bound;
            }
        }
        (Groups::new(self.originals.len(), &uses), Groups::new(self.originals.len(), &bound_uses))
    }

    #[inline]
    fn variable(&self, f: &Function, value: Value) -> Option<u32> {
        let (copy, variable) = self.variables[value];
        (!copy.is_none() && f[value].ty.is_data()).then_some(variable)
    }

    /// Rebuilds a value bound in `block` with a stand-in for each variable. One that is never replaced is unknown.
    fn with_stand_ins(
        &self,
        f: &mut Function,
        value: Value,
        block: Block,
        depth: u32,
        report: &mut dyn FnMut(u32, Value),
    ) -> Option<Value> {
        let value = f.resolve(value);
        if let Some(variable) = self.variable(f, value).filter(|_| f[value].block() != block) {
            let stand_in = f.create(ValueData::new(op::Phi, f[value].ty), &[]);
            report(variable, stand_in);
            return Some(stand_in);
        }
        if f.is_placed(value) || f.is(value, Traits::LEAF) {
            return Some(value);
        }
        if depth == MAX_BOUND_DEPTH || f.is(value, Traits::PINNED | Traits::READS_MEMORY) {
            return None;
        }
        let old: SmallVec<[Value; 4]> = f.args(value).into();
        let new = old.iter().map(|&arg| self.with_stand_ins(f, arg, block, depth + 1, report));
        let new: SmallVec<[Value; 4]> = new.collect::<Option<_>>()?;
        Some(if new == old { value } else { f.create(f[value], &new) })
    }
}

/// Binds to each of `phis` the pieces that every predecessor has just bound to its argument. A rotated loop's counter
/// would otherwise be known only while it stays in one register.
fn bind_to_phis(f: &mut Function, phis: &mut Vec<Value>) {
    phis.retain(|&phi| f.has_bindings() && f.is_placed(phi));
    phis.sort_by_key(|&phi| f[phi].block());
    for same_block in phis.chunk_by(|&a, &b| f[a].block() == f[b].block()).map(<[Value]>::to_vec).collect::<Vec<_>>() {
        let block = f[same_block[0]].block();
        let mut found: Vec<(Piece, Value)> = Vec::new();
        for (index, pred) in f.preds(block).iter().enumerate() {
            let last = last_values(f, pred.block);
            let brings = |value: Value, phi: Value| value == f.resolve(f.arg(phi, index));
            if index == 0 {
                let phi_of: FxHashMap<Value, Value> =
                    same_block.iter().map(|&phi| (f.resolve(f.arg(phi, 0)), phi)).collect();
                found.extend(last.values().filter_map(|(piece, value)| Some((*piece, *phi_of.get(value)?))));
            }
            found
                .retain(|&(piece, phi)| last.get(&piece.variable).is_some_and(|it| it.0 == piece && brings(it.1, phi)));
            if found.is_empty() {
                break;
            }
        }
        f.bind_at_head(block, found.into_iter().map(|(piece, phi)| Binding { piece, bound: Bound::Value(phi) }));
    }
}

/// The variables whose last binding in `block` gives a piece a value.
fn last_values(f: &Function, block: Block) -> BTreeMap<Variable, (Piece, Value)> {
    let mut last = BTreeMap::new();
    for Binding { piece, bound } in f.values(block).flat_map(|point| f.bindings_before(point)) {
        match bound {
            Bound::Value(value) if !piece.variable.is_none() => {
                _ = last.insert(piece.variable, (piece, f.resolve(value)))
            }
            _ => _ = last.remove(&piece.variable),
        }
    }
    last
}

/// Gives `from` an edge to `to` that carries what `model`, an edge into `to` or into its original, does.
pub(super) fn copy_edge(f: &mut Function, from: Block, model: Edge, to: Block) {
    copy_phi_args(f, model, to);
    f.add_edge(from, to);
}

/// Points the successor `succ` of `from` at `to`, a copy of the block that it leads to.
pub(super) fn move_edge(f: &mut Function, from: Block, succ: usize, to: Block) {
    copy_phi_args(f, f.succs(from)[succ], to);
    f.redirect_edge(from, succ, to);
}

/// Gives `copy` the successors of `original`.
pub(super) fn copy_succs(f: &mut Function, original: Block, copy: Block) {
    for succ in 0..f.succs(original).len() {
        let edge = f.succs(original)[succ];
        copy_edge(f, copy, edge, edge.block);
    }
}

fn copy_phi_args(f: &mut Function, model: Edge, to: Block) {
    let (mut sources, mut targets) = (f.cursor(model.block), f.cursor(to));
    while let Some((source, target)) = sources.next(f).zip(targets.next(f)).filter(|pair| f[pair.0].op == op::Phi) {
        f.push_arg(target, f.arg(source, model.index as usize));
    }
}
