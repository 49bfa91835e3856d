//! Lets a copy of memory be skipped. Rust moves each large value through several locals, and copies a `const` array
//! to a local each time that it is indexed.
//!
//! ```text
//! Move b a; Move c b; x = Load b    =>    Move b a; Move c a; x = Load a
//! ```
//!
//! The first copy is then likely to be dead.

use rustc_hash::FxHashMap;
use weir_ir::{Align, Builder, Facts, Function, Result, Slot, Value, op};

use super::remove_dead_stores;
use crate::analysis::alias::{Aliases, Base, Location, Object};

/// How many writes may lie between a copy and a reader of it.
const MAX_STEPS: usize = 24;

pub fn forward_memory(f: &mut Function, facts: &dyn Facts) -> Result<()> {
    let fills_local = |value: Value| f[value].op == op::Move && f[f.arg(value, 0)].op == op::StackAddr;
    if !f.value_ids().any(|value| fills_local(value) && f.is_placed(value)) {
        return Ok(());
    }
    let (aliases, mut has_changed) = (Aliases::new(facts), false);
    for block in f.reverse_postorder() {
        let mut cursor = f.cursor(block);
        while let Some(reader) = cursor.next(f) {
            has_changed |= matches!(f[reader].op, op::Load | op::Move) && read_original(f, &aliases, reader).is_some();
        }
    }
    has_changed |= read_constants_in_place(f, facts);
    // The locals that are left unread would otherwise hold up the passes in between.
    if has_changed { remove_dead_stores(f, facts) } else { Ok(()) }
}

/// Points `reader` at the source of the copy that it reads.
fn read_original(f: &mut Function, aliases: &Aliases, reader: Value) -> Option<()> {
    let is_load = f[reader].op == op::Load;
    let wanted = if is_load { Location::of(f, reader) } else { Location::source(f, reader) }.untagged();
    matches!((wanted.base, wanted.object), (Base::Start(_), Object::Slot(_))).then_some(())?;
    let earlier = |&write: &Value| f.memory_arg(write).filter(|_| f[write].op != op::Phi);
    let writes = || std::iter::successors(f.memory_arg(reader), earlier).take(MAX_STEPS);
    let is_last = |&write: &Value| matches!(f[write].op, op::Phi | op::Entry) || aliases.may_write(f, write, &wanted);
    let copy =
        writes().find(is_last).filter(|&write| f[write].op == op::Move && Location::of(f, write).covers(&wanted))?;
    let (source, offset) = (f.arg(copy, 1), wanted.offset - Location::of(f, copy).offset);
    let original = Location::new(f, source, offset, wanted.size, 0);
    let is_kept = writes().take_while(|&write| write != copy).all(|write| !aliases.may_write(f, write, &original));
    // The two sides of a copy must not overlap.
    let is_apart = is_load || !aliases.may_alias(f, &Location::of(f, reader), &original);
    (is_kept && is_apart && !f[source].ty.is_ref()).then_some(())?;
    let align = f[copy].align.at_offset(offset);
    if is_load {
        (f.args_mut(reader)[0], f[reader].aux, f[reader].align, f[reader].tag) = (source, offset, align, 0);
    } else {
        f.args_mut(reader)[1] = Builder::before(f, reader).offset(source, offset);
        f[reader].align = f[reader].align.min(align);
    }
    Some(())
}

/// A local that is only ever a copy of one read-only object, with the alignment that the object is known to have.
#[derive(Clone, Copy, PartialEq)]
struct Mirror {
    original: Value,
    align: Align,
}

/// Makes the readers of mirrors read the originals, wherever in them they read.
fn read_constants_in_place(f: &mut Function, facts: &dyn Facts) -> bool {
    let mirrors = mirrors(f, facts);
    if mirrors.is_empty() {
        return false;
    }
    let mut uses = Vec::new();
    for user in f.placed_values() {
        // The copies that fill them stay as they are, and are dead.
        let args = f.args(user).iter().enumerate().skip(usize::from(f[user].op == op::Move));
        uses.extend(args.filter_map(|(index, &arg)| Some((user, index, *mirrors.get(&slot_of(f, arg)?)?))));
    }
    for (user, index, Mirror { original, align }) in uses {
        let arg = f.arg(user, index);
        f[user].align = f[user].align.min(align);
        if let (op::StackAddr, Some(symbol)) = (f[arg].op, f[original].reference.symbol()) {
            f.args_mut(user)[index] = f.symbol_addr(symbol, f[original].aux.wrapping_add(f[arg].aux));
        }
    }
    true
}

fn slot_of(f: &Function, pointer: Value) -> Option<Slot> {
    if let (true, Object::Slot(slot)) = (f[pointer].ty.is_ptr(), Object::of(f, pointer)) { Some(slot) } else { None }
}

fn mirrors(f: &Function, facts: &dyn Facts) -> FxHashMap<Slot, Mirror> {
    let filled = |copy: Value| {
        let (op::Move, &[to, original, _]) = (f[copy].op, f.args(copy)) else { return None };
        let slot = f[to].reference.slot().filter(|&slot| (f[to].aux, f[copy].aux as u64) == (0, f.slots[slot].size))?;
        let symbol = f[original].reference.symbol().filter(|_| f[original].op == op::Addr)?;
        facts.constant(&f.symbols[symbol], f[original].aux.try_into().ok()?, 1)?;
        Some((slot, Mirror { original, align: f[copy].align }))
    };
    let mut mirrors: FxHashMap<Slot, Mirror> = f.placed_values().filter_map(filled).collect();
    if mirrors.is_empty() {
        return mirrors;
    }
    for user in f.placed_values() {
        let spoiled = match (f[user].op, f.args(user)) {
            (op::Move, _) if filled(user).is_some_and(|(slot, mirror)| mirrors.get(&slot) == Some(&mirror)) => &[],
            (op::Move | op::Store | op::Zero, args) => &args[..1],
            // Two locals have different addresses.
            (op::Cmp, args @ &[a, b]) if slot_of(f, a) != slot_of(f, b) => args,
            _ => &[][..],
        };
        spoiled.iter().filter_map(|&pointer| slot_of(f, pointer)).for_each(|slot| _ = mirrors.remove(&slot));
    }
    let aliases = Aliases::new(facts);
    mirrors.retain(|&slot, _| aliases.is_private(f, Object::Slot(slot)));
    mirrors
}
