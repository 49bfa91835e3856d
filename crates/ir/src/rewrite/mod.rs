//! Applies rules to a function. `docs/rules.md` describes them, and `weir-rulegen` compiles them.

mod drivers;
mod uses;

pub use drivers::{backward, forward};
use uses::Uses;

use crate::{Builder, Facts, Flags, Function, Op, Traits, Type, Value, ValueData, function::INLINE_ARGS, op};

/// The `tracing` target that gets an event each time a rule fires.
pub const RULE_EVENTS: &str = "weir_rules";

/// How far before the root [`Rewriter::can_fold`] looks for a load.
const FOLD_DISTANCE: usize = 48;

/// What a rule and its helpers work through: `cx` in a rule file.
///
/// A helper may change the root through `f`, and add values before it. It replaces values only with
/// [`replace`](Self::replace), so that use counts stay right, and none that comes before the root.
pub struct Rewriter<'a> {
    pub f: &'a mut Function,
    pub facts: &'a dyn Facts,
    /// The `path:line` of the rule that fired last.
    pub rule: &'static str,
    root: Value,
    uses: Uses,
}

impl Rewriter<'_> {
    /// The value that rules are being tried on.
    #[inline]
    pub fn root(&self) -> Value {
        self.root
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.f[value].ty
    }

    #[inline]
    pub fn op(&self, value: Value) -> Op {
        self.f[value].op
    }

    #[inline]
    pub fn flags(&self, value: Value) -> Flags {
        self.f[value].flags
    }

    /// The first `N` arguments of `value`.
    #[inline]
    pub fn operands<const N: usize>(&self, value: Value) -> [Value; N] {
        let data = &self.f[value];
        let is_inline = N <= INLINE_ARGS && usize::from(data.arg_count) <= INLINE_ARGS;
        let args = if is_inline { &data.args } else { self.f.args(value) };
        std::array::from_fn(|index| args[index])
    }

    /// How many arguments named `value` when the rule began, or more.
    #[inline]
    pub fn uses(&self, value: Value) -> u32 {
        self.uses.count(value)
    }

    /// Whether the root can do the work of `load`: nothing else uses it, and no write lies between them.
    pub fn can_fold(&self, load: Value) -> bool {
        self.uses(load) == 1
            && self.f[load].block() == self.f[self.root].block()
            && std::iter::successors(self.f.prev(self.root), |&value| self.f.prev(value))
                .take(FOLD_DISTANCE)
                .find(|&value| value == load || self.ty(value) == Type::MEM)
                == Some(load)
    }

    /// Inserts before the root, with its position and its memory.
    #[inline]
    pub fn builder(&mut self) -> Builder<'_> {
        Builder::before(self.f, self.root)
    }

    /// A leaf, or a new value before the root. `args` includes the memory.
    pub fn make(&mut self, data: ValueData, args: &[Value]) -> Value {
        if self.f.target.row(data.op).is(Traits::LEAF) {
            return self.f.leaf(data.op, data.ty, data.aux, data.reference);
        }
        let value = self.f.create(data.with_pos(self.f[self.root].pos), args);
        self.f.insert_before(self.root, value);
        put_constant_right(self.f, value);
        value
    }

    /// Changes how the root is computed.
    pub fn rewrite(&mut self, data: ValueData, args: &[Value]) {
        self.f.rewrite(self.root, data, args);
    }

    /// Removes `value` and makes its uses mean `replacement`. Replacing a value by itself does nothing, so a helper
    /// that has changed the root in place returns the root.
    pub fn replace(&mut self, value: Value, replacement: Value) {
        let replacement = self.f.resolve(replacement);
        if value != replacement {
            // The driver releases the root's old arguments.
            self.uses.replace(self.f, value, replacement, value != self.root);
        }
    }

    /// Exchanges the first two successors of the root's block.
    pub fn swap_successors(&mut self) {
        self.f.swap_succs(self.f[self.root].block(), 0, 1);
    }
}

/// Rules rely on this, which halves the orders of operands that they must try.
#[inline]
fn put_constant_right(f: &mut Function, value: Value) {
    if let &[left, right, ..] = f.args(value)
        && f[left].op == op::Const
        && !matches!(f[right].op, op::Const | op::Imm)
        && f.is(value, Traits::COMMUTATIVE)
    {
        f.args_mut(value).swap(0, 1);
    }
}
