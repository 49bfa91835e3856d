//! Flag allocation. There is one flags register and it cannot be spilled, so each user of flags must find its own
//! comparison there: one that is still there is reused, and any other is made again just before the user.

use weir_ir::{EntityRef, Error, Facts, Function, Result, Traits, Type, Value, ValueData};

use super::critical_edges::is_join;

pub fn run(f: &mut Function, _: &dyn Facts) -> Result<()> {
    let mut at_end = vec![Value::NONE; f.block_count()];
    for block in f.reverse_postorder() {
        let inherited = f.preds(block).first().filter(|_| !is_join(f, block));
        let mut current = inherited.map_or(Value::NONE, |pred| at_end[pred.block.index()]);
        let mut memory = Value::NONE;
        let mut cursor = f.cursor(block);
        while let Some(value) = cursor.next(f) {
            if f[value].ty == Type::FLAGS {
                f.remove(value);
                continue;
            }
            if let Some(index) = flags_operand(f, value) {
                let wanted = f.arg(value, index);
                if current.is_none() || !is_same_comparison(f, current, wanted) {
                    if !memory.is_none() && f.memory_arg(wanted).is_some_and(|read| read != memory) {
                        return Err(Error::new(format!("{value} needs flags from memory that has changed")));
                    }
                    current = copy_before(f, wanted, value);
                }
                f.args_mut(value)[index] = current;
            }
            if f.is(value, Traits::CLOBBERS_FLAGS | Traits::CALL) {
                current = Value::NONE;
            }
            if f[value].ty == Type::MEM {
                memory = value;
            }
        }
        at_end[block.index()] = current;
    }
    Ok(())
}

/// For each value, whether the flags as they are before it are still needed.
pub(super) fn live_before(f: &Function) -> Vec<bool> {
    let mut live = vec![false; f.value_count()];
    for user in f.placed_values() {
        let Some(flags) = flags_operand(f, user).map(|index| f.arg(user, index)) else { continue };
        let mut at = Some(user);
        while let Some(value) = at.filter(|&value| value != flags && !live[value.index()]) {
            live[value.index()] = true;
            at = f.prev(value).or_else(|| f.preds(f[value].block()).first().map(|pred| f.terminator(pred.block)));
        }
    }
    live
}

#[inline]
fn flags_operand(f: &Function, value: Value) -> Option<usize> {
    f.row(value).args.iter().position(|operand| operand.class == weir_ir::Class::Flags)
}

fn is_same_comparison(f: &Function, a: Value, b: Value) -> bool {
    let key = |data: &ValueData| (data.op, data.aux, data.reference);
    key(&f[a]) == key(&f[b]) && f.args(a) == f.args(b)
}

fn copy_before(f: &mut Function, comparison: Value, user: Value) -> Value {
    let copy = if f.is_placed(comparison) {
        let args = smallvec::SmallVec::<[Value; 4]>::from_slice(f.args(comparison));
        f.create(f[comparison], &args)
    } else {
        comparison
    };
    f.insert_before(user, copy);
    copy
}
