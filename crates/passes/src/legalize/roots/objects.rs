//! Finds where a slot that holds `ref`s is live: where the function may still name it. Elsewhere only a `ref` to it
//! can keep it alive, and the collector sees those.
//!
//! Each object gets a token, a `ref` that is defined at the entry and used wherever the object is named, so that the
//! liveness of values answers for objects too.

use std::collections::BTreeMap;

use weir_ir::{Align, Builder, Function, SecondaryMap, Slot, Type, Value, op};

use super::{after_results, find};

/// Also clears the `ref`s of each object at the entry, and gives it bytes of its own for the whole function.
pub fn add_tokens(f: &mut Function) {
    let is_marker = |value: Value| f[value].reference.slot().is_some_and(|slot| f.stack_objects.contains_key(&slot));
    for marker in find(f, is_marker) {
        f.replace(marker, f.arg(marker, 0));
    }
    let mut users: BTreeMap<Slot, Vec<Value>> = BTreeMap::new();
    for user in f.placed_values() {
        let slots = f.args(user).iter().filter(|&&arg| f[arg].op == op::StackAddr);
        let objects =
            slots.filter_map(|&arg| f[arg].reference.slot()).filter(|slot| f.stack_objects.contains_key(slot));
        objects.for_each(|slot| users.entry(slot).or_default().push(user));
    }
    f.stack_objects.retain(|slot, _| users.contains_key(slot));
    for (slot, users) in users {
        let (ty, refs, address) = (f.target.reference(), f.stack_objects[&slot].clone(), f.slot_addr(slot, 0));
        let is_seen = |&user: &Value| match f[user].op {
            op::Store => f[f.arg(user, 1)].reference.slot() != Some(slot),
            op => matches!(op, op::Load | op::Move | op::Zero | op::Cmp | op::RefCast),
        };
        let are_seen = users.iter().all(|user| is_seen(user) && (f[*user].op != op::RefCast || f[*user].ty.is_ref()));
        let (token_leaf, null) = (f.leaf(op::Imm, f.target.pointer, 0, slot), f.make_const(ty, 0));
        let token = after_results(f, f.entry(), |b| {
            refs.iter().for_each(|&at| _ = b.store(address, at.into(), null, Align::of(ty.bytes().into())));
            are_seen.then(|| b.op(op::RefCast, ty, &[token_leaf]))
        });
        for (user, token) in users.into_iter().filter_map(|user| Some((user, token?))) {
            Builder::before(f, user).bitcast(token, Type::int(ty.bits()));
        }
    }
}

pub struct Objects {
    by_token: SecondaryMap<Value, Slot>,
    /// Those whose address goes where it cannot be followed, as a plain pointer.
    always_live: Vec<Slot>,
}

impl Objects {
    pub fn remove_tokens(f: &mut Function) -> Self {
        let (mut by_token, mut untracked) = (SecondaryMap::<Value, Slot>::new(), f.stack_objects.clone());
        for cast in find(f, |value| f[value].op == op::RefCast) {
            let operand = f.arg(cast, 0);
            if let (op::Imm, Some(slot)) = (f[operand].op, f[operand].reference.slot()) {
                by_token[cast] = slot;
                untracked.remove(&slot);
            } else if by_token[operand].is_none() {
                continue;
            }
            f.remove(cast);
        }
        Self { by_token, always_live: untracked.into_keys().collect() }
    }

    /// Takes the tokens out of `live`, and returns the objects that are live.
    pub fn take_live(&self, live: &mut Vec<Value>) -> Vec<Slot> {
        let tokens = live.extract_if(.., |value| !self.by_token[*value].is_none());
        tokens.map(|token| self.by_token[token]).chain(self.always_live.iter().copied()).collect()
    }
}
