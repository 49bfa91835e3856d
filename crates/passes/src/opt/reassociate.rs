//! Reorders a chain of one associative op so that the operand which is ready last joins it last.
//!
//! ```text
//! (late + b) + c    =>    (b + c) + late
//! ```
//!
//! The result is then one op away from `late`. That shortens the rounds of hashes, and the recurrence of a running sum.

use smallvec::SmallVec;
use weir_ir::{Block, Builder, Facts, Function, Result, SecondaryMap, Type, Value, ValueData, op};

use super::summary::cost;

/// More operands than this might all have to wait in registers.
const MAX_OPERANDS: usize = 8;
/// When a running sum is ready: the next iteration waits for it, and for nothing else.
const LAST: u32 = u32::MAX / 2;

pub fn reassociate(f: &mut Function, _: &dyn Facts) -> Result<()> {
    let continues = |value: Value| is_associative(f, value) && f.args(value).iter().any(|&arg| is_like(f, arg, value));
    let mut blocks: Vec<Block> =
        f.value_ids().filter(|&value| continues(value)).filter_map(|it| f[it].block().some()).collect();
    blocks.sort_unstable();
    blocks.dedup();
    if blocks.is_empty() {
        return Ok(());
    }
    let mut chains = Chains { values: SecondaryMap::with_capacity(f.value_count()) };
    for user in f.placed_values() {
        for &arg in f.args(user) {
            let state = &mut chains.values[arg];
            state.is_link = !state.is_used && is_like(f, arg, user);
            state.is_used = true;
        }
    }
    for block in blocks {
        let (mut cursor, mut place) = (f.cursor(block), 0);
        while let Some(value) = cursor.next(f) {
            place += 1;
            chains.values[value].place = place;
            if f[value].op != op::Phi {
                chains.note_ready(f, value);
            }
            if is_associative(f, value) && !chains.values[value].is_link {
                chains.reorder(f, value);
            }
        }
    }
    Ok(())
}

fn is_associative(f: &Function, value: Value) -> bool {
    matches!(f[value].op, op::Add | op::Xor | op::Or | op::And) && f[value].ty != Type::BOOL
}

/// Whether `operand` is what the last iteration left of `root`: all of it, or the high half as a carry.
fn is_carried(f: &Function, operand: Value, root: Value) -> bool {
    let inside = |value: Value, wrapper| if f[value].op == wrapper { f.arg(value, 0) } else { value };
    let (phi, is_carry) = (inside(operand, op::Zext), f[operand].op == op::Zext);
    let is_left = |&arg: &Value| root == if is_carry { inside(inside(arg, op::Trunc), op::Shr) } else { arg };
    f[phi].op == op::Phi && f.args(phi).len() == 2 && f.args(phi).iter().any(is_left)
}

fn is_like(f: &Function, value: Value, user: Value) -> bool {
    f[value].op == f[user].op && f[value].block() == f[user].block()
}

#[derive(Clone, Copy, Default)]
struct State {
    is_used: bool,
    /// Its only user is the same op, in the same block.
    is_link: bool,
    /// Where it stands in its block, and how many ops must run there, one after another, to compute it.
    place: u32,
    ready: u32,
}

struct Chains {
    values: SecondaryMap<Value, State>,
}

impl Chains {
    /// What is known of `value` in the block of `user`. Values from other blocks are there from the start.
    fn seen_from(&self, f: &Function, user: Value, value: Value) -> State {
        if f[value].block() == f[user].block() { self.values[value] } else { State::default() }
    }

    fn note_ready(&mut self, f: &Function, value: Value) {
        let operands = f.data_args(value).iter().map(|&arg| self.seen_from(f, value, arg).ready);
        self.values[value].ready = operands.max().unwrap_or(0) + cost(f, value);
    }

    fn reorder(&mut self, f: &mut Function, root: Value) {
        let ready = |operand: Value| {
            if is_carried(f, operand, root) { LAST } else { self.seen_from(f, root, operand).ready }
        };
        // Each operand comes with the number of ops between it and the result.
        let (mut links, mut operands) = (SmallVec::<[Value; 8]>::new(), SmallVec::<[(Value, u32); 8]>::new());
        let mut work = SmallVec::<[(Value, u32); 8]>::from_slice(&[(root, 0)]);
        while let Some((value, depth)) = work.pop() {
            if value == root || self.values[value].is_link && links.len() + 1 < MAX_OPERANDS {
                links.push(value);
                work.extend(f.args(value).iter().rev().map(|&arg| (arg, depth + 1)));
            } else {
                operands.push((value, depth));
            }
        }
        let before = operands.iter().map(|&(operand, depth)| ready(operand) + depth).max().unwrap_or(0);
        // A constant at the end of a wide sum may become part of an address.
        let is_offset = |operand: Value| f[operand].op == op::Const && f[root].ty.bits() == f.target.pointer.bits();
        operands.sort_by_key(|&(operand, _)| (is_offset(operand), ready(operand)));
        let after = operands.iter().map(|it| ready(it.0)).reduce(|sum, next| sum.max(next) + 1).unwrap_or(0);
        if after + if after < LAST { 2 } else { 1 } > before {
            return;
        }

        links.sort_by_key(|&link| self.values[link].place);
        let (kind, ty, last) = (f[root].op, f[root].ty, operands[operands.len() - 1].0);
        let (mut partial, mut place) = (operands[0].0, self.seen_from(f, root, operands[0].0).place);
        for &(operand, _) in &operands[1..operands.len() - 1] {
            // As early as may be, since each op frees a register.
            place = place.max(self.seen_from(f, root, operand).place);
            let point = links.iter().copied().find(|&link| self.values[link].place > place).unwrap_or(root);
            partial = Builder::before(f, point).binary(kind, partial, operand);
            self.note_ready(f, partial);
        }
        f.rewrite(root, ValueData::new(kind, ty), &[partial, last]);
        self.note_ready(f, root);
    }
}
