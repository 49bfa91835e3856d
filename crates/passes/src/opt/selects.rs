//! Turns a branch whose arms only compute a little into `Select`s, so that it cannot be mispredicted.
//!
//! ```text
//! b0: If c b1 b2                  b0: y = Add x 1
//! b1: y = Add x 1; Jump b2   =>       z = Select c y x
//! b2: z = Phi x y
//! ```

use weir_ir::{Block, Builder, Cond, Edge, Facts, FloatCond, Function, Hint, Probes, Result, Traits, Type, Value, op};

use super::{cfg::forget_bindings_at, clean_cfg, summary::cost};

/// How many ops, the selects included, may take the place of a branch.
const BUDGET: u32 = 7;
/// The same for a test against one constant, which usually goes the same way each time.
const PREDICTABLE_BUDGET: u32 = 2;
/// A branch that goes one way so much more often is well predicted.
const BIASED_ODDS: f32 = 16.0;

pub fn form_selects(f: &mut Function, facts: &dyn Facts) -> Result<()> {
    // A fuzzer learns from which way a branch goes.
    if f.attributes.probes.intersects(Probes::BLOCKS | Probes::EDGES) {
        return Ok(());
    }
    let mut changed = false;
    // An inner branch goes first, and may leave an arm of the outer one.
    for block in f.reverse_postorder().into_iter().rev() {
        let branch = f.terminator(block);
        if f[branch].op == op::If && !is_biased(Hint::from_aux(f[branch].aux)) {
            let arms = [0, 1].map(|succ| Arm::new(f, f.succs(block)[succ]));
            let twins = twin_loads(f, &arms).or_else(|| twin_stores(f, &arms));
            if arms[0].exit.block == arms[1].exit.block && pays(f, branch, &arms, twins) {
                flatten(f, block, &arms, twins);
                changed = true;
            }
        }
    }
    if changed { clean_cfg(f, facts) } else { Ok(()) }
}

fn is_biased(hint: Hint) -> bool {
    hint.odds().is_some_and(|odds| odds.max(odds.recip()) >= BIASED_ODDS)
}

struct Arm {
    block: Option<Block>,
    /// The edge into the block where the arms may meet.
    exit: Edge,
}

impl Arm {
    fn new(f: &Function, edge: Edge) -> Self {
        if f.preds(edge.block).len() == 1 && f[f.terminator(edge.block)].op == op::Jump {
            Self { block: Some(edge.block), exit: f.succs(edge.block)[0] }
        } else {
            Self { block: None, exit: edge }
        }
    }
}

fn choices(f: &Function, phi: Value, arms: &[Arm; 2]) -> [Value; 2] {
    arms.each_ref().map(|arm| f.resolve(f.arg(phi, arm.exit.index as usize)))
}

/// Two loads that end the arms and meet in a phi, as in a search of a tree. They can be one load from a chosen address.
fn twin_loads(f: &Function, arms: &[Arm; 2]) -> Option<[Value; 2]> {
    let last = |arm: &Arm| f.prev(f.terminator(arm.block?)).filter(|&value| f[value].op == op::Load);
    let loads = [last(&arms[0])?, last(&arms[1])?];
    let are_alike = f.args(loads[0]) == f.args(loads[1]) && !f[f.arg(loads[0], 0)].ty.is_ref();
    let is_paired = |phi: Value| {
        let chosen = choices(f, phi, arms);
        chosen == loads || !chosen.iter().any(|value| loads.contains(value))
    };
    let meets = arms[0].exit.block == arms[1].exit.block && f.phis(arms[0].exit.block).all(is_paired);
    (are_alike && meets && f[loads[0]].ty == f[loads[1]].ty).then_some(loads)
}

/// Two stores to one place, as in a merge of sorted lists. They can be one store of a chosen value.
fn twin_stores(f: &Function, arms: &[Arm; 2]) -> Option<[Value; 2]> {
    let store = |arm: &Arm| f.values(arm.block?).take(2 * BUDGET as usize).find(|&value| f[value].op == op::Store);
    let stores = [store(&arms[0])?, store(&arms[1])?];
    let [first, second] = stores.map(|it| (f.arg(it, 0), f[it].aux, f[it].tag, f[f.arg(it, 1)].ty));
    // A sanitizer reports the line of a store, and a debug build stops there.
    let is_watched = f.attributes.probes.watch_accesses() || f.has_watched_slots();
    (first == second && fits_register(f, f.arg(stores[0], 1)) && !is_watched).then_some(stores)
}

fn fits_register(f: &Function, value: Value) -> bool {
    f[value].ty.is_word() && f[value].ty.bits() <= f.target.pointer.bits()
}

/// Whether the lesser or the greater of two floats is chosen, for which CPUs have an instruction.
fn is_float_extreme(f: &Function, condition: Value, chosen: [Value; 2]) -> bool {
    let is_strict = || matches!(FloatCond::from_aux(f[condition].aux), FloatCond::Olt | FloatCond::Ogt);
    let is_compared = |sides: &[Value]| sides == chosen || sides == [chosen[1], chosen[0]];
    matches!(f[chosen[0]].ty, Type::F32 | Type::F64)
        && f.target.isa.vector_bits(f) > 0
        && f[condition].op == op::FCmp
        && is_strict()
        && is_compared(f.args(condition))
}

fn pays(f: &Function, branch: Value, arms: &[Arm; 2], twins: Option<[Value; 2]>) -> bool {
    let condition = f.resolve(f.arg(branch, 0));
    let is_predictable = Hint::from_aux(f[branch].aux) == Hint::None
        && f[condition].op == op::Cmp
        && Cond::from_aux(f[condition].aux).is_equality()
        && f.is(f.arg(condition, 1), Traits::LEAF)
        && f[f.arg(condition, 0)].op != op::And;
    let speculated = arms.iter().filter_map(|arm| arm.block).flat_map(|block| f.values(block));
    let is_twin = |value: Value| twins.is_some_and(|twins| twins.contains(&value));
    let speculated = speculated.filter(|&value| f[value].op != op::Jump && !is_twin(value)).map(|value| {
        let is_safe = !f.is(value, Traits::PINNED | Traits::TRAPS | Traits::READS_MEMORY) && f[value].op != op::TlsAddr;
        (is_safe && fits_register(f, value)).then(|| cost(f, value).max(u32::from(f[value].op == op::PtrAdd)))
    });
    let selects = f.phis(arms[0].exit.block).filter(|&phi| matches!(choices(f, phi, arms), [a, b] if a != b));
    let budget = if is_predictable { PREDICTABLE_BUDGET } else { BUDGET };
    let is_cheap = |phi: Value| {
        let chosen = choices(f, phi, arms);
        fits_register(f, phi) || Some(chosen) == twins || is_float_extreme(f, condition, chosen)
    };
    let mut costs = speculated.chain(selects.map(|phi| is_cheap(phi).then_some(1)));
    costs.try_fold(budget, |left, cost| left.checked_sub(cost?)).is_some()
}

fn flatten(f: &mut Function, block: Block, arms: &[Arm; 2], twins: Option<[Value; 2]>) {
    let (branch, join) = (f.terminator(block), arms[0].exit.block);
    for arm in arms.iter().filter_map(|arm| arm.block) {
        while let Some(value) = f.first(arm).filter(|&value| f[value].op != op::Jump) {
            f.remove(value);
            f.insert_before(branch, value);
        }
        forget_bindings_at(f, f.terminator(arm), join);
    }
    let condition = f.arg(branch, 0);
    if let Some(twins) = twins {
        let merged = merge_accesses(&mut Builder::before(f, branch), condition, twins);
        // A variable that was bound to one of two loads is unknown, and not what the other arm loads.
        twins.into_iter().for_each(|access| f.remove(access));
        for phi in f.phis(join).filter(|&phi| choices(f, phi, arms) == twins).collect::<Vec<_>>() {
            arms.iter().for_each(|arm| f.args_mut(phi)[arm.exit.index as usize] = merged);
        }
    }
    let mut cursor = f.cursor(join);
    while let Some(phi) = cursor.next(f).filter(|&value| f[value].op == op::Phi) {
        let [yes, no] = choices(f, phi, arms);
        let chosen = if yes == no { yes } else { Builder::before(f, branch).select(condition, yes, no) };
        f.push_arg(phi, chosen);
    }
    f.add_edge(block, join);
    f.keep_only_succ(block, 2);
    arms.iter().filter_map(|arm| arm.block).for_each(|arm| f.remove_block(arm));
    // The result may be an arm of an outer branch. A longer one cannot, and waits for the clean-up.
    if f.preds(join).len() == 1 && f.values(join).nth(2 * BUDGET as usize).is_none() {
        f.merge_succ(block);
    }
}

/// One access that is the first of `twins` if `condition` holds, and otherwise the second.
fn merge_accesses(b: &mut Builder, condition: Value, twins: [Value; 2]) -> Value {
    let (data, pointer) = (b.f[twins[0]], b.f.arg(twins[0], 0));
    let align = data.align.min(b.f[twins[1]].align);
    b.memory = b.f.memory_arg(twins[0]).expect("an access follows some memory");
    if data.op == op::Store {
        let [yes, no] = twins.map(|store| b.f.arg(store, 1));
        let chosen = b.select(condition, yes, no);
        let store = b.store(pointer, data.aux, chosen, align);
        b.f[store].tag = data.tag;
        return store;
    }
    let [yes, no] = twins.map(|load| b.constant(b.f.target.word(), b.f[load].aux));
    let offset = b.select(condition, yes, no);
    let address = b.binary(op::PtrAdd, pointer, offset);
    b.load(data.ty, address, 0, align)
}
