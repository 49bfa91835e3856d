//! What callers may know of a simplified function: its effects, and where it is worth inlining.

use weir_ir::{
    CallTraits, Facts, Function, Heat, Inline, Passing, Probes, Result, Stage, Summary, SymbolRef, Traits, Value,
    Verdict, op,
};

use super::unwinding;

/// The largest sizes, in the units of [`cost`], that earn each verdict.
const TINY: u32 = 5;
const HOT: u32 = 400;
const SOLE_CALL: u32 = 1200;
const PLAIN: Limits = Limits { small: 24, profitable: 56, looped: 72 };
/// For a function that is declared `inline`.
const HINTED: Limits = Limits { small: 48, profitable: 112, looped: 112 };
/// The same with a loop, beside which the call costs little.
const HINTED_LOOP: Limits = Limits { small: 48, profitable: 60, looped: 72 };
/// With `-Os`. Up to these sizes, callers shrink by inlining.
const FOR_SIZE: Limits = Limits { small: 10, profitable: 24, looped: 24 };

struct Limits {
    small: u32,
    profitable: u32,
    looped: u32,
}

pub fn summarize(f: &Function, facts: &dyn Facts) -> Summary {
    let declared = f.signature.traits & (CallTraits::NO_RETURN | CallTraits::COLD);
    if !facts.options().optimize || f.attributes.no_optimize {
        let always = f.attributes.inline == Inline::Always && can_be_inlined(f);
        let verdict = if always { Verdict::Always } else { Verdict::Never };
        return Summary { traits: declared, verdict, ..Summary::default() };
    }
    let verdict = verdict(f).unwrap_or(Verdict::Never);
    let mut summary = Summary { traits: declared | infer_traits(f), verdict, ..Summary::default() };
    if f.has_watched_slots() {
        // A call that is sure to return may be dropped, and a breakpoint in it would never stop.
        summary.traits -= CallTraits::WILL_RETURN;
    }
    if (Verdict::SoleCall..=Verdict::Small).contains(&verdict) {
        let (field_params, saved) = field_params(f);
        let on_locals = verdict_by_size(f, own_size(f).saturating_sub(saved));
        if on_locals > verdict || saved >= MIN_SAVED_ACCESSES && verdict == Verdict::Small {
            (summary.field_params, summary.verdict_on_locals) = (field_params, on_locals);
        }
        if verdict.max(on_locals) >= Verdict::Profitable {
            summary.decisive_params = decisive_params(f);
        }
    }
    summary
}

/// Where `f` is worth inlining, or why it is nowhere.
pub fn verdict(f: &Function) -> Result<Verdict, &'static str> {
    match f.attributes.inline {
        Inline::Never => return Err("it is marked noinline"),
        _ if !can_be_inlined(f) => return Err("it needs a frame of its own"),
        Inline::Always => return Ok(Verdict::Always),
        _ if f.source.inlined.len() > MAX_INLINED_CALLS => return Err("it holds too many inlined calls"),
        _ => {}
    }
    match own_size(f) {
        ..=TINY => Ok(Verdict::Tiny),
        size if size > SOLE_CALL => Err("it is too large"),
        _ if f.slots.values().any(|slot| slot.size > MAX_INLINED_SLOT) => Err("it has a large local variable"),
        size => Ok(verdict_by_size(f, size)),
    }
}

fn verdict_by_size(f: &Function, size: u32) -> Verdict {
    let Limits { small, profitable, looped } = match f.attributes.inline {
        _ if f.attributes.optimize_size => FOR_SIZE,
        Inline::Hint if may_loop(f) => HINTED_LOOP,
        Inline::Hint => HINTED,
        _ => PLAIN,
    };
    match size {
        _ if f.signature.traits.contains(CallTraits::COLD) => Verdict::SoleCall,
        ..=HOT if size > looped && f.attributes.heat == Heat::Hot => Verdict::Hot,
        _ if size > looped => Verdict::SoleCall,
        _ if size > profitable => Verdict::Looped,
        _ if size > small => Verdict::Profitable,
        _ => Verdict::Small,
    }
}

/// Inlining also saves the moves of the arguments.
fn own_size(f: &Function) -> u32 {
    weighted_size(f).saturating_sub(f.signature.params.len() as u32)
}

/// Fewer would not change a decision.
const MIN_SAVED_ACCESSES: u32 = 3;

/// The parameters that are used only to access fields, and what those accesses cost together.
fn field_params(f: &Function) -> (u8, u32) {
    let (mut costs, mut escaped) = ([0; u8::BITS as usize], 0);
    for user in f.placed_values() {
        for (index, &arg) in f.args(user).iter().enumerate().filter(|(_, arg)| f[**arg].ty.is_ptr()) {
            let is_field = |value: Value| f[value].op == op::PtrAdd && f.constant(f.arg(value, 1)).is_some();
            let base = &f[if is_field(arg) { f.arg(arg, 0) } else { arg }];
            let Some(saved) = costs.get_mut(base.aux as usize).filter(|_| base.op == op::Param) else { continue };
            match (f[user].op, index) {
                (op::Load | op::Store, 0) => *saved += 1,
                (op::Move | op::Zero, _) => *saved += cost(f, user) / 2,
                _ if is_field(user) => {}
                _ => escaped |= 1 << base.aux,
            }
        }
    }
    let kept =
        (0..u8::BITS).zip(costs).filter(|&(index, saved)| escaped >> index & 1 == 0u8 && saved >= MIN_SAVED_ACCESSES);
    kept.fold((0, 0), |(bits, total), (index, saved)| (bits | 1 << index, total + saved))
}

/// The parameters that are tested against constants, called, divided by, shifted by, or used as an index or a size.
fn decisive_params(f: &Function) -> u8 {
    let bit = |value: Value| {
        let is_masked = |value: Value| f[value].op == op::And && f.constant(f.arg(value, 1)).is_some();
        let is_derived = is_masked(value) || matches!(f[value].op, op::Zext | op::Sext | op::Trunc);
        let data = &f[if is_derived { f.arg(value, 0) } else { value }];
        if data.op == op::Param { 1u8.unbounded_shl(data.aux as u32) } else { 0 }
    };
    let decided = |value: Value| match f[value].op {
        op::Cmp if f.is(f.arg(value, 1), Traits::LEAF) => bit(f.arg(value, 0)),
        op::Call if is_bulk_call(f, value) => bit(f.arg(value, 3)),
        op::If | op::Switch | op::Select | op::Call => bit(f.arg(value, 0)),
        op::Div | op::DivU | op::Rem | op::RemU | op::Shl | op::Shr | op::Sar | op::Rotl => bit(f.arg(value, 1)),
        op::PtrAdd if f[f.arg(value, 1)].op == op::Shl => bit(f.arg(f.arg(value, 1), 0)),
        _ => 0,
    };
    f.placed_values().fold(0, |bits, value| bits | decided(value))
}

/// A constant size lets such a call become a few accesses.
fn is_bulk_call(f: &Function, call: Value) -> bool {
    let is_bulk = |name: &str| matches!(name, "memcpy" | "memmove" | "memset" | "memcmp" | "bcmp");
    let callee = f.direct_callee(call).filter(|_| f.data_args(call).len() == 4);
    callee.is_some_and(|callee| matches!(&f.symbols[callee], SymbolRef::Named(name) if is_bulk(name)))
}

/// Each caller copies the list of inlined calls, which would make a long chain of small functions quadratic.
/// A chain of Rust's iterators needs several hundred.
const MAX_INLINED_CALLS: usize = 1000;

/// A larger local would swell the caller's frame, which may be part of a deep recursion.
const MAX_INLINED_SLOT: u64 = 1024;

/// Whether nothing in the body depends on having a frame of its own.
fn can_be_inlined(f: &Function) -> bool {
    let needs_own_frame = |value: Value| {
        // Code that must be inlined asks about the frame of its caller.
        matches!(f[value].op, op::IndirectJump | op::VaStart | op::TailCall)
            || f.is(value, Traits::DYNAMIC_STACK)
            || f.is(value, Traits::FRAME_POINTER) && f.attributes.inline != Inline::Always
    };
    let is_label = |&arg: &Value| f[arg].op == op::LabelAddr;
    f.stage == Stage::Generic
        && !f.calls_returns_twice()
        && !f.symbols.values().any(|symbol| matches!(symbol, SymbolRef::Own(_)))
        && !f.placed_values().any(|value| needs_own_frame(value) || f.args(value).iter().any(is_label))
}

pub(super) fn size(f: &Function) -> u32 {
    f.placed_values().map(|value| cost(f, value)).sum()
}

/// Code that runs only after an exception counts for less: it is out of the way, and often folds into the caller's.
fn weighted_size(f: &Function) -> u32 {
    let is_exceptional = unwinding::exceptional_blocks(f);
    let exceptional = f.block_ids().zip(is_exceptional).filter(|pair| pair.1).flat_map(|(block, _)| f.values(block));
    size(f) - exceptional.map(|value| cost(f, value)).sum::<u32>() * 3 / 4
}

/// About how many machine instructions `value` becomes.
pub(super) fn cost(f: &Function, value: Value) -> u32 {
    match f[value].op {
        op::Entry | op::Param | op::Result | op::Phi | op::Copy | op::Freeze | op::Expect | op::NonNull => 0,
        op::Trunc
        | op::Bitcast
        | op::RefCast
        | op::LifetimeStart
        | op::LifetimeEnd
        | op::IsConstant
        | op::ObjectSize
        | op::DynamicObjectSize => 0,
        op::Jump | op::Return | op::Unreachable | op::CatchNumber | op::LoopHint => 0,
        op::PtrAdd if f.constant(f.arg(value, 1)).is_some() => 0,
        op::Call | op::Invoke | op::Asm | op::Switch => 1 + f.args(value).len() as u32,
        op::Move | op::Zero => 4,
        _ => 1,
    }
}

fn infer_traits(f: &Function) -> CallTraits {
    let memory = CallTraits::NO_WRITE | CallTraits::NO_READ | CallTraits::ARG_MEMORY;
    let inherited = memory | CallTraits::WILL_RETURN | CallTraits::NO_UNWIND;
    let mut traits = inherited | CallTraits::NO_RETURN;
    // A function that looks at its frame may be the collector itself.
    let may_collect = |value: Value| match f[value].op {
        op::Call | op::Invoke => f.call_signature(value).may_collect(),
        op => op == op::Asm || f.is(value, Traits::FRAME_POINTER | Traits::DYNAMIC_STACK),
    };
    traits.set(CallTraits::NO_COLLECT, f.attributes.collected && !f.placed_values().any(may_collect));
    // The program may define what a probe calls.
    if f.attributes.probes.intersects(Probes::OF_FUZZER | Probes::OF_PROFILER) {
        traits -= memory;
    }
    for value in f.placed_values() {
        let access = |index: usize, broken: CallTraits| traits_broken_through(f, f.arg(value, index), broken);
        traits -= match f[value].op {
            op::Entry | op::Phi | op::Copy | op::LifetimeStart | op::LifetimeEnd | op::LoopHint => continue,
            op::Load => access(0, CallTraits::NO_READ),
            op::Store | op::Zero => access(0, CallTraits::NO_WRITE),
            op::Move => access(0, CallTraits::NO_WRITE) | access(1, CallTraits::NO_READ),
            op::Return => CallTraits::NO_RETURN,
            op::RefCast => CallTraits::NO_READ,
            op::Call | op::Invoke => {
                let mut callee = f.call_signature(value).traits;
                if f[value].op == op::Invoke
                    && unwinding::pad_of(f, value).is_some_and(|pad| unwinding::stops_everything(f, pad))
                {
                    callee |= CallTraits::NO_UNWIND;
                }
                let is_pure = callee.contains(CallTraits::NO_WRITE | CallTraits::NO_READ);
                let copies = f.call_signature(value).params.iter().any(|p| matches!(p.passing, Passing::ByVal { .. }));
                let reads = if copies { CallTraits::NO_READ | CallTraits::ARG_MEMORY } else { CallTraits::empty() };
                reads
                    | if is_pure {
                        (inherited - callee) - memory
                    } else {
                        (inherited - callee) | CallTraits::ARG_MEMORY
                    }
            }
            op::TailCall | op::Asm => CallTraits::all(),
            op::Resume => inherited,
            _ if f.is(value, Traits::READS_MEMORY) => memory | CallTraits::WILL_RETURN,
            _ => continue,
        };
    }
    if may_loop(f) {
        traits -= CallTraits::WILL_RETURN;
    }
    traits
}

/// What an access through `pointer` breaks, given that it breaks `direction` if callers can see it.
fn traits_broken_through(f: &Function, pointer: Value, direction: CallTraits) -> CallTraits {
    match f[crate::analysis::alias::origin(f, pointer)].op {
        op::StackAddr => CallTraits::empty(),
        op::Param => direction,
        _ => direction | CallTraits::ARG_MEMORY,
    }
}

/// Every cycle has an edge that does not lead to a higher id.
fn may_loop(f: &Function) -> bool {
    f.block_ids().any(|block| f.succs(block).iter().any(|succ| succ.block <= block))
}
