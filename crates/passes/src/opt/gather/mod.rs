//! Gathers straight-line code into vectors. It starts from stores to neighbouring places, and follows what they store
//! for as long as all lanes do the same.
//!
//! ```text
//! p->x = a->x * s + b->x;          v = Load <2 x f64> a;  w = Load <2 x f64> b
//! p->y = a->y * s + b->y;    =>    Store p (VFAdd (VFMul v (VSplat s)) w)
//! ```
//!
//! The vectors are built beside the scalars, and stay if they cost less than the scalars that lose all their users.

mod packs;

use std::cell::OnceCell;

use rustc_hash::FxHashMap;
use weir_ir::{Facts, Function, Lanes, Result, SecondaryMap, Traits, Type, Value, op};

use self::packs::Packer;
use super::{lanewise::is_lane, merge_stores::forget_statements_between};
use crate::{
    analysis::alias::{Aliases, Location},
    legalize::{chosen_bits, instruction_cost},
};

/// How many values an access may move past.
const MAX_DISTANCE: usize = 160;
/// No CPU computes in smaller vectors.
const MIN_BITS: u32 = 64;

pub fn gather_stores(f: &mut Function, facts: &dyn Facts) -> Result<()> {
    if facts.options().keeps_blocks_scalar || chosen_bits(f) == 0 {
        return Ok(());
    }
    let mut gatherer = Gatherer { aliases: Aliases::new(facts), uses: OnceCell::new(), has_changed: false };
    // The stores since the last op that they cannot move past.
    let mut stores: Vec<Value> = Vec::new();
    for block in f.block_ids() {
        let mut cursor = f.cursor(block);
        while let Some(value) = cursor.next(f) {
            match f[value].op {
                op::Store if is_lane(stored_type(f, value)) => stores.push(value),
                op::Store | op::Load => {}
                _ if f.is(value, Traits::READS_MEMORY | Traits::TERMINATOR) => {
                    gatherer.gather_all(f, &mut stores);
                    stores.clear();
                }
                _ => {}
            }
        }
    }
    if gatherer.has_changed {
        f.forward_copies();
    }
    Ok(())
}

struct Gatherer<'a> {
    aliases: Aliases<'a>,
    uses: OnceCell<SecondaryMap<Value, u32>>,
    has_changed: bool,
}

impl Gatherer<'_> {
    fn gather_all(&mut self, f: &mut Function, stores: &mut [Value]) {
        stores.sort_by_key(|&store| (f.arg(store, 0), f[store].aux));
        let mut rest = &*stores;
        while let [first, _, ..] = *rest {
            let bits = stored_type(f, first).bits();
            let neighbours = rest.windows(2).take((chosen_bits(f) / bits) as usize - 1);
            let most = 1 + neighbours.take_while(|pair| follows(f, pair[0], pair[1])).count();
            let mut sizes = (1..=most.ilog2()).rev().map(|log| 1 << log).filter(|&it| it as u32 * bits >= MIN_BITS);
            let taken = sizes.find(|&lanes| self.gather(f, &rest[..lanes]).is_some());
            rest = &rest[taken.unwrap_or(1)..];
        }
    }

    /// Makes the last of `stores` do the work of all, if that pays.
    fn gather(&mut self, f: &mut Function, stores: &[Value]) -> Option<()> {
        let stored: Lanes = stores.iter().map(|&store| f.arg(store, 1)).collect();
        stored.iter().all(|&value| f[value].op == f[stored[0]].op).then_some(())?;
        let span = span(f, stores)?;
        stores.iter().all(|&store| self.can_sink(f, store, &span)).then_some(())?;
        self.uses.get_or_init(|| count_uses(f));
        let (last, uses) = (span[span.len() - 1], self.uses.get_mut()?);
        let mut packer = Packer::new(f, &self.aliases, last);
        let (vector, built) = (packer.pack(&stored), packer.built());
        let lost = lost_uses(f, uses, &built, &stored);
        let dead = lost.iter().filter(|&(&value, &count)| count == i64::from(uses[value]));
        let saved = stores.len() as u32 - 1 + dead.map(|(&value, _)| instruction_cost(f, value)).sum::<u32>();
        // A constant vector takes an instruction too.
        let cost = built.iter().map(|&value| instruction_cost(f, value)).sum::<u32>().max(1);
        let Some(vector) = vector.filter(|_| cost < saved) else {
            built.iter().rev().for_each(|&value| f.remove(value));
            return None;
        };
        lost.iter().for_each(|(&value, &count)| uses[value] = (i64::from(uses[value]) - count) as u32);
        forget_statements_between(f, span[0], last);
        (f[last].aux, f[last].align, f[last].tag) = (f[stores[0]].aux, f[stores[0]].align, 0);
        f.args_mut(last)[1] = vector;
        stores.iter().filter(|&&store| store != last).for_each(|&store| f.remove_store(store, &[]));
        self.has_changed = true;
        Some(())
    }

    /// Whether `store` may happen at the end of `span`.
    fn can_sink(&self, f: &Function, store: Value, span: &[Value]) -> bool {
        let location = Location::of(f, store);
        let mut passed = span.iter().skip_while(|&&value| value != store).skip(1);
        !passed.any(|&value| match f[value].op {
            op::Load | op::Store => self.aliases.may_alias(f, &Location::of(f, value), &location),
            _ => false,
        })
    }
}

fn stored_type(f: &Function, store: Value) -> Type {
    f[f.arg(store, 1)].ty
}

/// Whether `second` stores the element after that of `first`.
fn follows(f: &Function, first: Value, second: Value) -> bool {
    let ty = stored_type(f, first);
    (f.arg(first, 0), ty) == (f.arg(second, 0), stored_type(f, second))
        && f[second].aux.checked_sub(f[first].aux) == Some(ty.bytes().into())
}

/// The values of a block from the first of `members` to the last, if they are near each other. All members differ.
fn span(f: &Function, members: &[Value]) -> Option<Vec<Value>> {
    let from = |start: Value, step: fn(&Function, Value) -> Option<Value>| {
        std::iter::successors(Some(start), move |&value| step(f, value)).take(MAX_DISTANCE)
    };
    let first = from(members[0], Function::prev).filter(|value| members.contains(value)).last()?;
    let (mut span, mut missing) = (Vec::new(), members.len());
    for value in from(first, Function::next) {
        span.push(value);
        missing -= usize::from(members.contains(&value));
        if missing == 0 {
            return Some(span);
        }
    }
    None
}

fn count_uses(f: &Function) -> SecondaryMap<Value, u32> {
    let mut uses = SecondaryMap::with_capacity(f.value_count());
    f.placed_values().flat_map(|user| f.args(user)).for_each(|&arg| uses[arg] += 1);
    uses
}

/// How many uses each scalar loses if `built` takes the place of `stored`.
fn lost_uses(
    f: &Function,
    uses: &SecondaryMap<Value, u32>,
    built: &[Value],
    stored: &[Value],
) -> FxHashMap<Value, i64> {
    let mut lost = FxHashMap::default();
    let is_scalar = |value: &&Value| f.is_placed(**value) && !f[**value].ty.is_vector();
    for &arg in built.iter().flat_map(|&value| f.data_args(value)).filter(is_scalar) {
        *lost.entry(arg).or_default() -= 1;
    }
    let mut released: Vec<Value> = stored.iter().filter(is_scalar).copied().collect();
    while let Some(value) = released.pop() {
        let count: &mut i64 = lost.entry(value).or_default();
        *count += 1;
        if *count == i64::from(uses[value]) {
            released.extend(f.data_args(value).iter().filter(is_scalar));
        }
    }
    lost
}
