//! Replaces calls by the bodies of their callees, which are simplified already, and gives the calls that remain the
//! traits that were inferred for their callees.

mod handler;
mod splice;

use std::{cell::OnceCell, sync::Arc};

use rustc_hash::FxHashMap;
use weir_ir::{
    Block, CallTraits, Constant, Decision,
    Decision::{Barred, Keep},
    Edge, EntityRef, Facts, Function, Heat, Hint, Inline, Name, Param, Passing, Probes, Result, SecondaryMap,
    Signature, SignatureId, Summary, SymbolId, SymbolRef, Traits, Value, Verdict, op,
};

use self::{
    handler::{Bodies, Handler},
    splice::Splicer,
};
use super::{cfg, summary, unwinding};
use crate::analysis::{
    alias::{Base, Location},
    frequency,
    loops::Loops,
};

/// A caller may grow by this much, plus its own size times `GROWTH_FACTOR`.
const GROWTH_ALLOWANCE: u32 = 1500;
const GROWTH_FACTOR: u32 = 2;
/// A caller that repeats a call more often than this outside loops is glue, where copies cost more than they gain,
/// unless the callee is a plain computation.
const MAX_REPEATED_CALLS: u32 = 3;
/// Inlining can make an indirect call direct. This bounds how often such calls are inlined in turn.
const MAX_ROUNDS: usize = 3;
// Of the count from which code is hot. Counts are rounded, and some always lie just at that.
const HOT_CALL: f32 = 0.5;
const RARE_CALL: f32 = 1.0 / 256.0;

pub fn inline_calls(f: &mut Function, facts: &dyn Facts) -> Result<()> {
    if f.signatures.is_empty() {
        return Ok(());
    }
    let mut calls: Vec<Value> = f.placed_values().filter(|&value| f.is(value, Traits::CALL)).collect();
    let optimize = facts.options().optimize && !f.attributes.no_optimize;
    let mut inliner = Inliner {
        facts,
        has_unique_calls: f.attributes.inline != Inline::Always,
        optimize,
        only_forced: !optimize || f.calls_returns_twice(),
        summaries: Vec::new(),
        signatures: FxHashMap::default(),
        call_counts: SecondaryMap::new(),
        loops: OnceCell::new(),
        exceptional: OnceCell::new(),
        heats: OnceCell::new(),
        personality: None,
        budget: None,
        lost_edges: false,
    };
    calls.iter().filter_map(|&call| f.direct_callee(call)).for_each(|callee| inliner.call_counts[callee] += 1);
    let (mut splicer, mut handler_bodies) = (None, None);
    for _ in 0..MAX_ROUNDS {
        let mut chosen = Vec::new();
        for call in calls.drain(..) {
            chosen.extend(inliner.consider(f, call)?.map(|(name, body)| (call, name, body)));
        }
        inliner.has_unique_calls = false;
        let total = |count: fn(&Function) -> usize| chosen.iter().map(|(_, _, body)| count(body) + 2).sum();
        f.reserve(total(Function::value_count), total(Function::block_count));
        // Last call first, so that splitting a block moves each of its values once.
        for (call, name, body) in chosen.into_iter().rev() {
            let handler = (f[call].op == op::Invoke).then(|| Handler::detach(f, call));
            let returns = splicer.get_or_insert_with(|| Splicer::new(f)).splice(f, call, &name, body, &mut calls);
            inliner.lost_edges |= !returns || handler.is_some();
            if let Some(handler) = handler {
                handler.attach(f, handler_bodies.get_or_insert_with(Bodies::default));
            }
        }
        calls.reverse();
        inliner.loops.take();
        inliner.exceptional.take();
        inliner.heats.take();
    }
    if inliner.lost_edges {
        cfg::remove_unreachable_blocks(f);
    }
    if handler_bodies.is_some() {
        f.thread_memory();
    }
    f.forward_copies();
    Ok(())
}

struct Inliner<'a> {
    facts: &'a dyn Facts,
    /// The calls at hand were not copied from another function, and will not be copied to many.
    has_unique_calls: bool,
    optimize: bool,
    only_forced: bool,
    /// By symbol, once asked for.
    summaries: Vec<Option<Option<Summary>>>,
    /// A signature with more traits.
    signatures: FxHashMap<(SignatureId, CallTraits), SignatureId>,
    call_counts: SecondaryMap<SymbolId, u32>,
    loops: OnceCell<Loops>,
    exceptional: OnceCell<Vec<bool>>,
    heats: OnceCell<Vec<f32>>,
    /// That of the caller, or of a callee that was chosen, once one was asked for.
    personality: Option<SymbolRef>,
    /// How much more the caller may grow.
    budget: Option<u32>,
    lost_edges: bool,
}

impl<'a> Inliner<'a> {
    /// Returns the callee's name and body if `call` is to be inlined.
    fn consider(&mut self, f: &mut Function, call: Value) -> Result<Option<(Name, &'a Function)>> {
        f.resolve_args(call);
        self.look_up_callee(f, call);
        let Some(symbol) = f.direct_callee(call) else { return Ok(None) };
        self.summaries.resize(f.symbols.len(), None);
        let summary = self.summaries[symbol.index()].get_or_insert_with(|| self.facts.summary(&f.symbols[symbol]));
        let pos = f[call].pos;
        let Some(summary @ Summary { traits, may_differ, verdict, .. }) = *summary else {
            self.facts.note_inlining(&f.symbols[symbol], pos, Barred);
            return Ok(None);
        };

        if !may_differ {
            self.drop_idle_handler(f, call, traits);
        }
        let mut decision = self.decide(f, call, symbol, summary);
        if let (Decision::Inline(_), SymbolRef::Named(name)) = (decision, &f.symbols[symbol]) {
            let body = self.facts.inline_body(&f.symbols[symbol])?;
            if fits(f, call, body) && self.shares_personality(f, body) {
                if let Some(budget) = self.budget.as_mut().filter(|_| verdict < Verdict::Tiny) {
                    *budget = budget.saturating_sub(summary::size(body));
                }
                self.facts.note_inlining(&f.symbols[symbol], pos, decision);
                let name = name.clone();
                self.drop_idle_handler(f, call, traits);
                return Ok(Some((name, body)));
            }
            decision = Keep("its signature, CPU features, sanitizers, personality or collector do not fit the call");
        }
        self.facts.note_inlining(&f.symbols[symbol], pos, decision);
        if self.optimize {
            // That a call is cold only advises, so it may be taken from any copy.
            self.add_traits(f, call, if may_differ { traits & CallTraits::COLD } else { traits });
        }
        Ok(None)
    }

    fn drop_idle_handler(&mut self, f: &mut Function, call: Value, traits: CallTraits) {
        if f[call].op == op::Invoke && traits.contains(CallTraits::NO_UNWIND) {
            cfg::invoke_to_call(f, call);
            self.lost_edges = true;
        }
    }

    /// Makes a call through a constant table of functions direct.
    fn look_up_callee(&self, f: &mut Function, call: Value) {
        let load = f.arg(call, 0);
        if self.optimize
            && f[load].op == op::Load
            && let Location { base: Base::Start(table), offset: offset @ 0.., size, .. } = Location::of(f, load)
            && let Some(table) = table.symbol()
            && let Some(Constant::Pointer(name, 0)) = self.facts.constant(&f.symbols[table], offset as u64, size as u32)
        {
            let callee = f.add_symbol(SymbolRef::Named(name));
            f.args_mut(call)[0] = f.symbol_addr(callee, 0);
        }
    }

    fn decide(&mut self, f: &Function, call: Value, callee: SymbolId, summary: Summary) -> Decision {
        let passes = |params: u8, is_wanted: fn(&Function, Value) -> bool| {
            let mut args = (0..u8::BITS).zip(&f.data_args(call)[1..]);
            args.any(|(index, &arg)| params >> index & 1 != 0 && is_wanted(f, f.resolve(arg)))
        };
        let frees_fields =
            summary.verdict != Verdict::Never && passes(summary.field_params, |f, arg| f[arg].op == op::StackAddr);
        let verdict = if frees_fields { summary.verdict_on_locals } else { summary.verdict };
        let traits = summary.traits | f.call_signature(call).traits;
        match verdict {
            Verdict::Never => return Barred,
            _ if f[call].op == op::TailCall => return Keep("it is a tail call"),
            _ if f[call].op == op::Invoke && unwinding::pad_of(f, call).is_none() => {
                return Keep("other code precedes its landing pad");
            }
            _ if traits.contains(CallTraits::NO_INLINE) => return Keep("the call is marked noinline"),
            _ if verdict == Verdict::Always || traits.contains(CallTraits::ALWAYS_INLINE) => {
                return Decision::Inline("it is marked always_inline");
            }
            _ if !self.optimize => return Keep("the caller is not optimized"),
            _ if self.only_forced => return Keep("the caller calls a function that returns twice"),
            Verdict::Tiny => return Decision::Inline("it is no larger than a call"),
            _ => {}
        }
        let block = f[call].block();
        let is_in_loop = || self.loops.get_or_init(|| Loops::new(f, &f.dominators())).depth(block) > 0;
        let budget = *self.budget.get_or_insert_with(|| GROWTH_ALLOWANCE + GROWTH_FACTOR * summary::size(f));
        // These cost about as much as the call and the accesses around it.
        if budget == 0 && !(verdict == Verdict::Small && (frees_fields || is_in_loop())) {
            return Keep("the caller has grown as much as it may");
        }
        let heat = self.heat_of(f, block);
        let is_hot = heat.is_some_and(|heat| heat >= HOT_CALL);
        if traits.intersects(CallTraits::COLD | CallTraits::NO_RETURN) || is_unlikely(f, block) && !is_hot {
            return Keep("the call is cold");
        }
        if self.exceptional.get_or_init(|| unwinding::exceptional_blocks(f)).get(block.index()) == Some(&true) {
            // A destructor that is called here alone would keep its object in memory on the usual path too.
            let frees_local =
                verdict == Verdict::Small && f.data_args(call).iter().any(|&arg| f[arg].op == op::StackAddr);
            return if frees_local {
                Decision::Inline("it is small, and takes the address of a local")
            } else {
                Keep("the call follows an exception")
            };
        }
        let is_simplified = passes(summary.decisive_params, |f, arg| f.is(arg, Traits::LEAF));
        let is_glue = self.call_counts[callee] > MAX_REPEATED_CALLS && !traits.contains(CallTraits::WILL_RETURN);
        let objection = match verdict {
            Verdict::Profitable if f.attributes.optimize_size && is_simplified => {
                return Decision::Inline("a constant argument simplifies it");
            }
            _ if f.attributes.optimize_size && verdict != Verdict::Small => "the caller is optimized for size",
            Verdict::Hot | Verdict::Looped | Verdict::Profitable | Verdict::Small if is_hot => {
                return Decision::Inline("the profile says that the call is hot");
            }
            Verdict::SoleCall | Verdict::Hot => "it is large, and may have other callers",
            Verdict::Looped | Verdict::Profitable if heat.is_some_and(|heat| heat < RARE_CALL) => {
                "the profile says that the call is rare"
            }
            Verdict::Small if !is_glue => return Decision::Inline("it is small"),
            Verdict::Small if frees_fields => return Decision::Inline("it is small once a local's fields are values"),
            Verdict::Small | Verdict::Profitable if is_simplified && (!is_glue || verdict == Verdict::Small) => {
                return Decision::Inline("a constant argument simplifies it");
            }
            _ if is_in_loop() && !f.attributes.optimize_size => {
                return Decision::Inline("it is not large, and the call is in a loop");
            }
            _ if is_glue => "the caller repeats the call many times outside loops",
            _ => "it is not small, no constant argument simplifies it, and the call is in no loop",
        };
        if self.has_unique_calls && self.facts.has_one_use(&f.symbols[callee]) {
            Decision::Inline("this is its only use")
        } else {
            Keep(objection)
        }
    }

    /// How often `block` ran, over the count from which code is hot.
    fn heat_of(&self, f: &Function, block: Block) -> Option<f32> {
        (f.attributes.heat != Heat::Unknown).then_some(())?;
        let measure = || {
            let frequencies = frequency::estimate(f);
            let scale = 2f32.powi(f.attributes.peak.into()) / frequencies.iter().copied().fold(1.0, f32::max);
            frequencies.into_iter().map(|frequency| frequency * scale).collect()
        };
        self.heats.get_or_init(measure).get(block.index()).copied()
    }

    /// One routine reads all the landing pads of a function.
    fn shares_personality(&mut self, f: &Function, callee: &Function) -> bool {
        unwinding::personality(callee).is_none_or(|theirs| {
            let ours = self.personality.get_or_insert_with(|| unwinding::personality(f).unwrap_or(theirs).clone());
            ours == theirs && matches!(theirs, SymbolRef::Named(_))
        })
    }

    fn add_traits(&mut self, f: &mut Function, call: Value, traits: CallTraits) {
        let id = f.signature_id(call);
        if !f.signatures[id].traits.contains(traits) {
            let id = *self.signatures.entry((id, traits)).or_insert_with(|| {
                let old = &*f.signatures[id];
                f.signatures.push(Arc::new(Signature { traits: old.traits | traits, ..old.clone() }))
            });
            f[call].reference = id.into();
        }
    }
}

/// Whether `block` ends the program or is marked as rarely entered.
fn is_unlikely(f: &Function, block: Block) -> bool {
    let is_against_hint = |pred: &Edge| {
        let branch = &f[f.terminator(pred.block)];
        branch.op == op::If && Hint::from_aux(branch.aux) == [Hint::Unlikely, Hint::Likely][pred.index as usize]
    };
    block != Block::ENTRY
        && (matches!(f[f.terminator(block)].op, op::Unreachable | op::Trap)
            || f.preds(block).iter().all(is_against_hint))
}

/// Whether `call` passes what `callee` expects, and the caller may use the CPU features that the callee does.
fn fits(f: &Function, call: Value, callee: &Function) -> bool {
    let copy = |param: &Param| matches!(param.passing, Passing::ByVal { .. }).then_some(param.passing);
    let agree = |a: &[Param], b: &[Param]| {
        a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.ty == b.ty && copy(a) == copy(b))
    };
    let (passed, expected) = (f.call_signature(call), &callee.signature);
    let mut features = callee.attributes.features.split(',').filter_map(|feature| feature.strip_prefix('+'));
    let loses_guard = callee.attributes.stack_protector > f.attributes.stack_protector;
    let has_other_probes = !((callee.attributes.probes ^ f.attributes.probes) - Probes::OF_PROFILER).is_empty();
    (!loses_guard && !has_other_probes || callee.attributes.inline == Inline::Always)
        && (!callee.attributes.collected
            || f.attributes.collected && f.attributes.write_barriers == callee.attributes.write_barriers)
        && agree(&passed.params[..passed.fixed_params.map_or(passed.params.len(), |it| it as usize)], &expected.params)
        && agree(&passed.results, &expected.results)
        && (f.attributes.features == callee.attributes.features
            || features.all(|name| f.attributes.has_feature(name)) && !changes_passing(f, callee))
}

/// Whether a call in `callee` would pass a vector in other registers once it is in `f`.
fn changes_passing(f: &Function, callee: &Function) -> bool {
    let (isa, mut passed) =
        (f.target.isa, callee.signatures.values().flat_map(|it| it.params.iter().chain(&it.results)));
    let is_divided = |param: &Param| param.ty.is_vector() && param.ty.bits() > isa.vector_bits(callee);
    let is_called = || callee.placed_values().any(|value| callee[value].reference.signature().is_some());
    passed.any(is_divided) && isa.vector_bits(f) != isa.vector_bits(callee) && is_called()
}
