//! Removes what a dominating block has computed, loaded, stored or tested already.
//!
//! Blocks are visited in a preorder of the dominator tree. An entry of a table whose block does not dominate the
//! current one will never do so again, so it is simply overwritten, and no table needs scopes.

mod loads;

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use weir_ir::{CallTraits, Facts, Function, Op, Passing, Ref, Result, Traits, Type, Value, ValueData, op};

use self::loads::Contents;
use crate::analysis::{
    conditions::{Comparison, Conditions},
    dominators::Dominators,
};

pub fn remove_redundancy(f: &mut Function, facts: &dyn Facts) -> Result<()> {
    let dominators = f.dominators();
    let mut expressions = Expressions { table: vec![Value::NONE; (2 * f.value_count()).next_power_of_two()], used: 0 };
    let mut conditions = Conditions::new(f, &dominators);
    let mut contents = Contents::new(f, facts, &dominators);
    for &block in dominators.preorder() {
        conditions.enter(f, block);
        let mut cursor = f.cursor(block);
        while let Some(value) = cursor.next(f) {
            f.resolve_args(value);
            let same = match f[value].op {
                op::Load => contents.load(f, value),
                op::Store => contents.store(f, value),
                op::If | op::Select => {
                    if let Some(known) = decide(f, &mut conditions, f.arg(value, 0)) {
                        f.args_mut(value)[0] = known;
                    }
                    (f[value].op == op::Select).then(|| expressions.find(f, &dominators, value)).flatten()
                }
                op::Cmp => decide(f, &mut conditions, value).or_else(|| expressions.find(f, &dominators, value)),
                _ if depends_only_on_operands(f, value) => expressions.find(f, &dominators, value),
                _ => None,
            };
            if let Some(same) = same {
                f.replace(value, same);
            }
        }
    }
    contents.finish(f);
    f.forward_copies();
    Ok(())
}

fn decide(f: &mut Function, conditions: &mut Conditions, condition: Value) -> Option<Value> {
    conditions.decide(f, Comparison::of(f, condition)).map(|holds| f.make_const(Type::BOOL, holds.into()))
}

fn depends_only_on_operands(f: &Function, value: Value) -> bool {
    match f[value].op {
        op::Phi => f[value].ty != Type::MEM,
        op::Result if f[f.arg(value, 0)].op == op::Call => {
            let signature = f.call_signature(f.arg(value, 0));
            signature.traits.contains(CallTraits::NO_READ | CallTraits::NO_WRITE)
                && !signature.traits.contains(CallTraits::RETURNS_TWICE)
                && !signature.params.iter().any(|param| matches!(param.passing, Passing::ByVal { .. }))
                && !signature.results.iter().any(|result| result.no_alias)
        }
        _ => !f.is(value, Traits::PINNED | Traits::READS_MEMORY | Traits::EFFECT),
    }
}

/// An open-addressed set of values, by what they compute.
struct Expressions {
    table: Vec<Value>,
    used: usize,
}

impl Expressions {
    /// Returns a dominating value equal to `value`, or else enters `value`.
    fn find(&mut self, f: &mut Function, dominators: &Dominators, value: Value) -> Option<Value> {
        let key = Expression::of(f, value);
        let mask = self.table.len() - 1;
        let mut index = FxBuildHasher.hash_one(&key) as usize & mask;
        while let Some(other) = self.table[index].some() {
            // A product that may stay unrounded is another value than one that may not.
            let rounds_alike = !(f[other].flags ^ f[value].flags).contains(weir_ir::Flags::FUSES);
            if f[other].op == f[value].op && rounds_alike && Expression::of(f, other) == key {
                if !dominators.dominates(f[other].block(), f[value].block()) {
                    self.table[index] = value;
                    return None;
                }
                f[other].flags = f[other].flags & f[value].flags;
                return Some(other);
            }
            index = (index + 1) & mask;
        }
        // New phis could fill the table, and a search ends only at a free entry.
        if self.used < mask {
            self.used += 1;
            self.table[index] = value;
        }
        None
    }
}

#[derive(PartialEq, Eq, Hash)]
struct Expression<'a> {
    op: Op,
    ty: Type,
    aux: i64,
    reference: Ref,
    /// The operands of a commutative op, sorted.
    pair: (Value, Value),
    operands: &'a [Value],
}

impl<'a> Expression<'a> {
    #[inline]
    fn of(f: &'a Function, value: Value) -> Self {
        let ValueData { op, ty, aux, reference, .. } = f[value];
        let plain = Self { op, ty, aux, reference, pair: Default::default(), operands: f.args(value) };
        match *plain.operands {
            _ if op == op::Phi => Self { aux: f[value].block().as_u32().into(), ..plain },
            [call] if op == op::Result => Self { operands: f.data_args(call), ..plain },
            [a, b] if f.is(value, Traits::COMMUTATIVE) => Self { pair: (a.min(b), a.max(b)), operands: &[], ..plain },
            _ => plain,
        }
    }
}
