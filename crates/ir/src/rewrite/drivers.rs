//! The two orders in which rules are tried. Both remove the values that lose their last use.

use super::{Rewriter, Uses, put_constant_right};
use crate::{Block, EntityRef, Facts, Function, Value, op};

/// Only loops and removed edges need more than one sweep. The limit keeps the time linear.
const MAX_SWEEPS: u8 = 8;

/// Rules that fire more often than this for each value are undoing each other.
const FUEL_PER_VALUE: usize = 256;

/// Applies `rules` to operands before their users until none fires, and says whether anything changed.
///
/// It also removes copies, phis that merge one value, and the blocks that rules have made unreachable. A sweep in
/// reverse postorder reaches the fixed point except for what flows through phis; later sweeps try only the values
/// with an operand that changed.
pub fn forward(f: &mut Function, facts: &dyn Facts, rules: impl FnMut(&mut Rewriter, Value) -> bool) -> bool {
    let mut order = f.reverse_postorder();
    let mut sweeps = Forward { driver: Driver::new(f, facts, rules), marks: Vec::new(), phis: Vec::new(), sweep: 0 };
    loop {
        sweeps.sweep += 1;
        let lost_edges = sweeps.visit_blocks(&order);
        if lost_edges {
            order = sweeps.remove_unreachable();
        }
        let lost_phis = sweeps.remove_trivial_phis();
        if !lost_edges && !lost_phis || sweeps.sweep == MAX_SWEEPS {
            return sweeps.driver.finish();
        }
    }
}

/// Applies `rules` to users before their operands, so that a pattern sees operands that no rule has touched. Each
/// value is tried until no rule fires, and then the values that those rules inserted are.
pub fn backward(f: &mut Function, facts: &dyn Facts, rules: impl FnMut(&mut Rewriter, Value) -> bool) {
    let mut order = f.reverse_postorder();
    order.extend(f.unreachable_blocks(&order));
    let mut driver = Driver::new(f, facts, rules);
    for block in order.into_iter().rev() {
        let mut done = None;
        while let Some(value) = done.map_or(driver.cx.f.terminator(block).some(), |done| driver.cx.f.prev(done)) {
            driver.cx.f.resolve_args(value);
            if !(driver.cx.uses.check_live(driver.cx.f, value) && driver.try_rules(value)) {
                done = Some(value);
            }
        }
    }
    driver.finish();
}

struct Driver<'a, R> {
    cx: Rewriter<'a>,
    rules: R,
    old_args: Vec<Value>,
    fuel: usize,
    changed: bool,
}

impl<'a, R: FnMut(&mut Rewriter, Value) -> bool> Driver<'a, R> {
    fn new(f: &'a mut Function, facts: &'a dyn Facts, rules: R) -> Self {
        f.forward_copies();
        let (uses, fuel) = (Uses::new(f), f.value_count() * FUEL_PER_VALUE);
        let cx = Rewriter { f, facts, rule: "", root: Value::NONE, uses };
        Self { cx, rules, old_args: Vec::new(), fuel, changed: false }
    }

    #[inline]
    fn try_rules(&mut self, value: Value) -> bool {
        let cx = &mut self.cx;
        debug_assert!(self.fuel > 0, "the rules never settle; the last to fire was {}", cx.rule);
        put_constant_right(cx.f, value);
        let (first_new, old) = (cx.f.value_count(), cx.f[value]);
        let is_long = old.has_long_list();
        if is_long {
            cx.f.args(value).clone_into(&mut self.old_args);
        }
        cx.root = value;
        let fired = self.fuel > 0 && (self.rules)(cx, value);
        if fired {
            tracing::trace!(target: super::RULE_EVENTS, rule = cx.rule);
        }
        if fired || cx.f.value_count() > first_new {
            let old_args = if is_long { &self.old_args } else { &old.args[..old.arg_count.into()] };
            cx.uses.update(cx.f, value, old_args, first_new);
            self.fuel -= usize::from(fired);
            self.changed |= fired;
        }
        fired
    }

    fn replace(&mut self, value: Value, replacement: Value) {
        self.cx.root = Value::NONE;
        self.cx.replace(value, replacement);
        self.changed = true;
    }

    fn finish(self) -> bool {
        self.cx.uses.remove_dead(self.cx.f);
        self.cx.f.forward_copies();
        self.changed
    }
}

#[derive(Clone, Copy, Default)]
struct Mark {
    /// No rule fired on the value as it is.
    settled: bool,
    /// The last sweep in which it changed.
    changed: u8,
}

struct Forward<'a, R> {
    driver: Driver<'a, R>,
    marks: Vec<Mark>,
    /// The phis that this sweep has left.
    phis: Vec<Value>,
    sweep: u8,
}

impl<R: FnMut(&mut Rewriter, Value) -> bool> Forward<'_, R> {
    /// Says whether the graph of blocks may have changed.
    fn visit_blocks(&mut self, order: &[Block]) -> bool {
        let mut reached = vec![false; self.driver.cx.f.block_count()];
        let mut lost_edges = order.len() < self.driver.cx.f.blocks().count();
        for &block in order {
            let preds = self.driver.cx.f.preds(block);
            // Rules must not see a loop that has lost its entry, where a value may come to be its own operand.
            if block == Block::ENTRY || preds.iter().any(|pred| reached[pred.block.index()]) {
                reached[block.index()] = true;
                let succs = self.driver.cx.f.succs(block).len();
                let mut done = None;
                while let Some(value) = done.map_or(self.driver.cx.f.first(block), |done| self.driver.cx.f.next(done)) {
                    if !self.visit(value) {
                        done = Some(value);
                    }
                }
                lost_edges |= self.driver.cx.f.succs(block).len() != succs;
            } else if preds.is_empty() {
                self.remove_block(block);
            }
        }
        lost_edges
    }

    /// Says whether `value` changed, in which case the walk resumes with whatever was inserted before it.
    #[inline]
    fn visit(&mut self, value: Value) -> bool {
        let Rewriter { f, uses, .. } = &mut self.driver.cx;
        if !uses.check_live(f, value) {
            return false;
        }
        if self.marks.len() < f.value_count() {
            self.marks.resize(f.value_count(), Mark::default());
        }
        let has_new_args = f.resolve_args(value);
        let same = match f[value].op {
            op::Copy => Some(f.arg(value, 0)),
            op::Phi => f.trivial_phi_arg(value),
            _ => None,
        };
        if let Some(same) = same {
            self.driver.replace(value, same);
            return true;
        }
        if f[value].op == op::Phi {
            self.phis.push(value);
        }
        let is_due = has_new_args
            || !self.marks[value.index()].settled
            || f.args(value).iter().any(|arg| self.marks[arg.index()].changed == self.sweep);
        let fired = is_due && self.driver.try_rules(value);
        let mark = &mut self.marks[value.index()];
        mark.settled = !fired;
        if fired || has_new_args {
            mark.changed = self.sweep;
        }
        fired
    }

    /// Removes the phis that became trivial after their visit, and says whether there were any.
    fn remove_trivial_phis(&mut self) -> bool {
        let mut any = false;
        while let Some(phi) = self.phis.pop() {
            let f = &*self.driver.cx.f;
            if f.is_placed(phi)
                && self.driver.cx.uses.check_live(f, phi)
                && let Some(same) = f.trivial_phi_arg(phi)
            {
                self.driver.replace(phi, same);
                any = true;
            }
        }
        any
    }

    /// Returns the order of the blocks that remain.
    fn remove_unreachable(&mut self) -> Vec<Block> {
        let order = self.driver.cx.f.reverse_postorder();
        self.driver.cx.f.unreachable_blocks(&order).into_iter().for_each(|block| self.remove_block(block));
        order
    }

    fn remove_block(&mut self, block: Block) {
        let Rewriter { f, uses, .. } = &mut self.driver.cx;
        let mut cursor = f.cursor(block);
        while let Some(value) = cursor.next(f) {
            // Once it is removed, a copy means its argument, which must then have its uses.
            match (f[value].op == op::Copy).then(|| f.resolve(f.arg(value, 0))) {
                Some(original) if original != value => uses.replace(f, value, original, true),
                _ => uses.release_args(f, value),
            }
        }
        f.remove_block(block);
        self.driver.changed = true;
    }
}
