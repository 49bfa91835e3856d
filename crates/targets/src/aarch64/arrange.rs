//! Brings together the accesses and steps that `pairs` can merge. Each moves only a short way within its block.

use weir_ir::{Function, SlotKind, Traits, Type, Value, op as generic};

use super::table::{field, op};

const WINDOW: usize = 16;

pub fn run(f: &mut Function) {
    for block in f.block_ids() {
        let (mut next, mut paired) = (f.first(block), Value::NONE);
        while let Some(value) = next {
            next = f.next(value);
            match f[value].op {
                _ if value == paired => {}
                op::LDR | op::FLDR => {
                    let mut unwritten = following(f, value).take_while(|&later| f[later].ty != Type::MEM);
                    let Some(partner) = unwritten.find(|&later| are_neighbours(f, value, later)) else { continue };
                    drop(unwritten);
                    f.remove(partner);
                    f.insert_after(value, partner);
                    (next, paired) = (Some(partner), partner);
                }
                op::STR | op::FSTR => {
                    let access = following(f, value).find(|&later| f.is(later, Traits::READS_MEMORY));
                    let Some(partner) = access.filter(|&it| are_neighbours(f, value, it) && !is_variable(f, value))
                    else {
                        continue;
                    };
                    f.remove(value);
                    f.insert_before(partner, value);
                    paired = partner;
                }
                op::ADD => {
                    if let Some(access) = stepped_access(f, value) {
                        f.remove(value);
                        f.insert_after(access, value);
                    }
                }
                _ => {}
            }
        }
    }
}

fn following(f: &Function, value: Value) -> impl Iterator<Item = Value> {
    std::iter::successors(f.next(value), |&value| f.next(value)).take(WINDOW)
}

fn are_neighbours(f: &Function, a: Value, b: Value) -> bool {
    let (first, second, size) = (&f[a], &f[b], field::LDR::size(f[a].aux));
    (first.op, first.reference, first.aux >> 32) == (second.op, second.reference, second.aux >> 32)
        && size >= 4
        && (field::LDR::offset(first.aux) - field::LDR::offset(second.aux)).abs() == size
        && f.args(a)[..2] == f.args(b)[..2]
        && first.reference.symbol().is_none()
}

/// The access that is the last to use what `sum` adds a small constant to, and that could do so itself.
fn stepped_access(f: &Function, sum: Value) -> Option<Value> {
    let (base, step) = (f.arg(sum, 0), &f[f.arg(sum, 1)]);
    if step.op != generic::Imm || !(-256..256).contains(&step.aux) || field::ADD::size(f[sum].aux) != 8 {
        return None;
    }
    let mut earlier = std::iter::successors(f.prev(sum), |&value| f.prev(value)).take(2 * WINDOW);
    let user = earlier.find(|&value| f.is(value, Traits::CALL) || f.args(value).contains(&base))?;
    let is_access = matches!(f[user].op, op::LDR | op::FLDR | op::STR | op::FSTR);
    (is_access && f.arg(user, 0) == base && f[f.arg(user, 1)].op == generic::Nothing).then_some(user)
}

fn is_variable(f: &Function, store: Value) -> bool {
    f[store].reference.slot().is_some_and(|slot| matches!(f.slots[slot].kind, SlotKind::Local | SlotKind::Buffer))
}

/// Whether `value` is the first store of an assignment to a variable in the frame. If it joined the instruction before
/// it, a debugger would show the new value a line early.
pub fn starts_update(f: &Function, value: Value) -> bool {
    matches!(f[value].op, op::STR | op::FSTR)
        && is_variable(f, value)
        && f.prev(value).is_none_or(|before| (f[before].pos, f[before].reference) != (f[value].pos, f[value].reference))
}
