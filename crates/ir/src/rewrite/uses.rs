//! Use counts that follow rewriting.
//!
//! Only live values count as users. A new value comes alive with its first use, and a value without effects dies with
//! its last, which may kill its arguments in turn. Dead values stay in their blocks until the driver is done, so that
//! its walk is never disturbed. Phi arguments that leave with an edge stay counted.

use crate::{EntityRef, Function, Traits, Type, Value, op};

#[derive(Clone, Copy, Default)]
struct State {
    count: u32,
    /// The value's arguments are counted.
    live: bool,
}

pub(super) struct Uses {
    states: Vec<State>,
    stack: Vec<Value>,
}

impl Uses {
    pub fn new(f: &mut Function) -> Self {
        let mut states = vec![State::default(); f.value_count()];
        for value in f.value_ids() {
            if f.is_placed(value) {
                super::put_constant_right(f, value);
                states[value.index()].live = true;
                f.args(value).iter().for_each(|arg| states[arg.index()].count += 1);
            }
        }
        Self { states, stack: Vec::new() }
    }

    #[inline]
    pub fn count(&self, value: Value) -> u32 {
        self.states.get(value.index()).map_or(0, |state| state.count)
    }

    /// Whether `value` is still needed. One that was unused from the start dies here.
    #[inline]
    pub fn check_live(&mut self, f: &Function, value: Value) -> bool {
        if self.states[value.index()].count == 0 && is_removable(f, value) {
            self.release_args(f, value);
        }
        self.states[value.index()].live
    }

    /// Accounts for a rule that changed `root`, which had `old_args`, and made the values from `first_new` on.
    pub fn update(&mut self, f: &Function, root: Value, old_args: &[Value], first_new: usize) {
        self.states.resize(f.value_count(), State::default());
        self.states[root.index()].live = false;
        let with_effects = (first_new..f.value_count()).map(Value::new).filter(|&value| !is_removable(f, value));
        for value in with_effects.chain([root]).filter(|&value| f.is_placed(value)) {
            self.revive(f, value);
        }
        self.stack.extend(old_args);
        self.release_stack(f);
    }

    /// Replaces `from`, whose uses go to `to`.
    pub fn replace(&mut self, f: &mut Function, from: Value, to: Value, releases_args: bool) {
        self.states.resize(f.value_count(), State::default());
        self.states[to.index()].count += std::mem::take(&mut self.states[from.index()].count);
        self.revive(f, to);
        if releases_args && std::mem::take(&mut self.states[from.index()].live) {
            self.stack.extend(f.args(from));
        }
        // A phi may be its own argument, which must already mean `to` when it is released.
        f.replace(from, to);
        self.release_stack(f);
    }

    /// Kills `value`.
    pub fn release_args(&mut self, f: &Function, value: Value) {
        if std::mem::take(&mut self.states[value.index()].live) {
            self.stack.extend(f.args(value));
            self.release_stack(f);
        }
    }

    pub fn remove_dead(&self, f: &mut Function) {
        for (value, state) in f.value_ids().zip(&self.states) {
            if !state.live && f.is_placed(value) {
                f.remove(value);
            }
        }
    }

    fn revive(&mut self, f: &Function, value: Value) {
        self.stack.push(value);
        while let Some(value) = self.stack.pop() {
            if !std::mem::replace(&mut self.states[value.index()].live, true) {
                for arg in f.args(value).iter().map(|&arg| f.resolve(arg)) {
                    self.states[arg.index()].count += 1;
                    self.stack.push(arg);
                }
            }
        }
    }

    fn release_stack(&mut self, f: &Function) {
        while let Some(value) = self.stack.pop().map(|value| f.resolve(value)) {
            let state = &mut self.states[value.index()];
            state.count -= 1;
            if state.count == 0 && is_removable(f, value) && std::mem::take(&mut state.live) {
                self.stack.extend(f.args(value));
            }
        }
    }
}

#[inline]
fn is_removable(f: &Function, value: Value) -> bool {
    match f[value].op {
        // The result of a volatile or atomic load is the only record of its width.
        op::Result => f[f.arg(value, 0)].op != op::LoadOrdered,
        // An unused one makes no code, and a debugger can still show it.
        op::Param => false,
        _ => f[value].ty != Type::MEM && !f.is(value, Traits::EFFECT),
    }
}
