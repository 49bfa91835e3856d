//! Which memory accesses may touch the same bytes.
//!
//! Two accesses are apart if they lie at disjoint constant offsets from one pointer, if they point into different
//! objects, if one points into an object whose address the other cannot have learnt, or if their tags say so.

use std::cell::OnceCell;

use rustc_hash::FxHashSet;
use weir_ir::{
    CallTraits, Facts, Function, Order, Param, Passing, Ref, Slot, SymbolId, Traits, Type, Value, ValueData, op,
};

/// How many values are looked through, so that a long chain of pointers does not cost quadratic time.
const MAX_STEPS: usize = 12;

/// Some bytes of memory.
#[derive(Clone, Copy)]
pub struct Location {
    pub base: Base,
    pub offset: i64,
    pub size: u64,
    pub object: Object,
    tag: u16,
}

/// What a location's offset counts from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Base {
    Pointer(Value),
    /// The start of a slot or a symbol.
    Start(Ref),
    /// The location is the whole object.
    Whole,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Object {
    Slot(Slot),
    Symbol(SymbolId),
    /// What a `restrict` or `ByVal` parameter points to.
    Exclusive(Value),
    /// What a call like `malloc` returned.
    Fresh(Value),
    /// What any other parameter points to, which existed before the function started.
    Passed,
    Unknown,
}

impl Location {
    /// What a `Load` reads, or a `Store`, `Move` or `Zero` writes.
    pub fn of(f: &Function, access: Value) -> Self {
        let ValueData { op, aux, tag, .. } = f[access];
        match op {
            op::Load | op::Store => Self::new(f, f.arg(access, 0), aux, accessed_type(f, access).bytes().into(), tag),
            _ => Self::new(f, f.arg(access, 0), 0, aux as u64, 0),
        }
    }

    /// What a `Move` reads.
    pub fn source(f: &Function, copy: Value) -> Self {
        Self::new(f, f.arg(copy, 1), 0, f[copy].aux as u64, 0)
    }

    pub fn whole(object: Object) -> Self {
        Self { base: Base::Whole, offset: 0, size: 0, object, tag: 0 }
    }

    pub fn new(f: &Function, pointer: Value, mut offset: i64, size: u64, tag: u16) -> Self {
        let mut pointer = f.resolve(pointer);
        for _ in 0..MAX_STEPS {
            if f[pointer].op == op::PtrAdd
                && let Some(more) = f.constant(f.resolve(f.arg(pointer, 1)))
            {
                (pointer, offset) = (f.resolve(f.arg(pointer, 0)), offset.wrapping_add(more));
            } else {
                break;
            }
        }
        let (base, offset) = match f[pointer].op {
            op::Addr | op::StackAddr => (Base::Start(f[pointer].reference), offset.wrapping_add(f[pointer].aux)),
            _ => (Base::Pointer(pointer), offset),
        };
        Self { base, offset, size, object: Object::of(f, pointer), tag }
    }

    /// A store gives its bytes a new type, so its tag says nothing about the accesses before it.
    pub fn untagged(self) -> Self {
        Self { tag: 0, ..self }
    }

    /// What the same access may touch in other iterations of a loop.
    pub fn in_any_iteration(self) -> Self {
        Self { base: Base::Whole, ..self }
    }

    /// Whether all of `other` is surely part of this.
    pub fn covers(&self, other: &Self) -> bool {
        let start = other.offset.wrapping_sub(self.offset) as u64;
        match self.base {
            Base::Whole => matches!(self.object, Object::Slot(_)) && self.object == other.object,
            base => base == other.base && start.saturating_add(other.size) <= self.size,
        }
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.size == other.size && self.covers(other)
    }
}

impl Object {
    /// The object that `pointer` points into.
    pub fn of(f: &Function, pointer: Value) -> Self {
        let origin = origin(f, pointer);
        let ValueData { op, aux, reference, .. } = f[origin];
        match op {
            op::StackAddr => reference.slot().map_or(Self::Unknown, Self::Slot),
            op::Addr | op::TlsAddr => reference.symbol().map_or(Self::Unknown, Self::Symbol),
            op::Param if is_exclusive(&f.signature.params[aux as usize]) => Self::Exclusive(origin),
            op::Param => Self::Passed,
            op::Result if f.is(f.arg(origin, 0), Traits::CALL) => {
                let is_fresh = f.call_signature(f.arg(origin, 0)).results[aux as usize].no_alias;
                if is_fresh { Self::Fresh(origin) } else { Self::Unknown }
            }
            _ => Self::Unknown,
        }
    }
}

fn is_exclusive(param: &Param) -> bool {
    param.no_alias || matches!(param.passing, Passing::ByVal { .. })
}

/// Answers questions about one function, and remembers what that takes.
pub struct Aliases<'a> {
    facts: &'a dyn Facts,
    escaped: OnceCell<FxHashSet<Object>>,
}

impl<'a> Aliases<'a> {
    pub fn new(facts: &'a dyn Facts) -> Self {
        Self { facts, escaped: OnceCell::new() }
    }

    /// A pointer that both locations count from must have the same value for both.
    pub fn may_alias(&self, f: &Function, a: &Location, b: &Location) -> bool {
        if a.base == b.base && a.base != Base::Whole {
            let distance = b.offset.wrapping_sub(a.offset) as u64;
            return distance < a.size || distance.wrapping_neg() < b.size;
        }
        let tag = |location: &Location| f.alias_tags.get(usize::from(location.tag).checked_sub(1)?);
        self.may_be_one(f, a.object, b.object)
            && (a.tag == b.tag || tag(a).zip(tag(b)).is_none_or(|(a, b)| a.may_alias(b)))
    }

    fn may_be_one(&self, f: &Function, a: Object, b: Object) -> bool {
        match (a, b) {
            _ if a == b => true,
            (Object::Unknown, other) | (other, Object::Unknown) => !self.is_private(f, other),
            (Object::Passed, Object::Symbol(_)) | (Object::Symbol(_), Object::Passed) => true,
            (Object::Symbol(a), Object::Symbol(b)) => self.facts.may_be_same(&f.symbols[a], &f.symbols[b]),
            _ => false,
        }
    }

    /// Whether only this function's own loads and stores, through pointers that [`Object::of`] traces, reach `object`.
    pub fn is_private(&self, f: &Function, object: Object) -> bool {
        matches!(object, Object::Slot(_) | Object::Exclusive(_))
            && !self.escaped.get_or_init(|| escaped_objects(f)).contains(&object)
    }

    /// Whether `write`, which makes a new memory, may change `location`.
    pub fn may_write(&self, f: &Function, write: Value, location: &Location) -> bool {
        match f[write].op {
            op::Store | op::Move | op::Zero => self.may_alias(f, &Location::of(f, write), location),
            op::LifetimeStart | op::LifetimeEnd => f[write].reference.slot().map(Object::Slot) == Some(location.object),
            op::Prefetch | op::LoopHint => false,
            op::Asm if f.promises(write).contains(CallTraits::NO_WRITE) => false,
            op::Call | op::Invoke => self.call_may_write(f, write, location),
            op::LoadOrdered if Order::from_aux(f[write].aux) == Order::Volatile => false,
            _ => !self.is_private(f, location.object),
        }
    }

    /// Whether `value`, which takes the memory, may observe `location` or leave the function with it in sight.
    pub fn may_read(&self, f: &Function, value: Value, location: &Location) -> bool {
        match f[value].op {
            op::Load => self.may_alias(f, &Location::of(f, value), location),
            op::Move => self.may_alias(f, &Location::source(f, value), location),
            op::Store | op::Zero | op::LifetimeStart | op::LifetimeEnd | op::Prefetch | op::LoopHint => false,
            _ => !(matches!(location.object, Object::Slot(_)) && self.is_private(f, location.object)),
        }
    }

    fn call_may_write(&self, f: &Function, call: Value, location: &Location) -> bool {
        let traits = f.call_signature(call).traits;
        let reaches = |&arg: &Value| f[arg].ty.is_ptr() && self.may_be_one(f, Object::of(f, arg), location.object);
        // A collector changes the `ref`s in any object.
        f.attributes.collected && f.call_signature(call).may_collect()
            || !traits.contains(CallTraits::NO_WRITE)
                && !self.is_private(f, location.object)
                && (!traits.contains(CallTraits::ARG_MEMORY) || f.data_args(call)[1..].iter().any(reaches))
    }

    /// Whether reading `location` can neither trap nor be reported, wherever that is done.
    pub fn is_always_readable(&self, f: &Function, location: &Location) -> bool {
        !f.attributes.probes.watch_accesses() && self.is_within_object(f, location)
    }

    pub fn is_within_object(&self, f: &Function, location: &Location) -> bool {
        let size = match (location.base, location.object) {
            (Base::Start(_), Object::Slot(slot)) => Some(f.slots[slot].size),
            (Base::Start(_), Object::Symbol(symbol)) => self.facts.object_size(&f.symbols[symbol]),
            _ => None,
        };
        size.is_some_and(|size| (location.offset as u64).saturating_add(location.size) <= size)
    }
}

/// The slots and exclusive parameters whose address goes where [`Object::of`] cannot follow.
fn escaped_objects(f: &Function) -> FxHashSet<Object> {
    let returns_twice = f.calls_returns_twice();
    let mut escaped = FxHashSet::default();
    for user in f.placed_values() {
        for (index, &arg) in f.args(user).iter().enumerate().filter(|(_, arg)| f[**arg].ty.is_ptr()) {
            let object = match (f[user].op, index) {
                (op::Load | op::Move | op::Zero, _) | (op::Store, 0) if !returns_twice => continue,
                (op::Cmp, _) => continue,
                _ => Object::of(f, arg),
            };
            if matches!(object, Object::Slot(_) | Object::Exclusive(_))
                && !(matches!(f[user].op, op::PtrAdd | op::Phi) && Object::of(f, user) == object)
            {
                escaped.insert(object);
            }
        }
    }
    escaped
}

/// The pointer that `pointer` is derived from by `PtrAdd`s, in a loop or not. Both point into one object.
#[inline]
pub fn origin(f: &Function, pointer: Value) -> Value {
    let mut pointer = f.resolve(pointer);
    for _ in 0..MAX_STEPS {
        pointer = f.resolve(match (f[pointer].op, f.args(pointer)) {
            (op::PtrAdd, &[base, _]) => base,
            (op::Phi, &[start, next] | &[next, start]) if advances(f, pointer, next) => start,
            _ => break,
        });
    }
    pointer
}

fn advances(f: &Function, phi: Value, next: Value) -> bool {
    let base = |&value: &Value| (f[value].op == op::PtrAdd).then(|| f.resolve(f.arg(value, 0)));
    std::iter::successors(Some(f.resolve(next)), base).take(4).any(|value| value == phi)
}

/// The type that a `Load` or a `Store` moves.
#[inline]
pub fn accessed_type(f: &Function, access: Value) -> Type {
    if f[access].op == op::Load { f[access].ty } else { f[f.arg(access, 1)].ty }
}
