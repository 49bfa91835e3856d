//! Lets the early exits of a function run without a frame.
//!
//! The frameless blocks are those near the entry that need no frame and can return without one. A `Prologue` goes on
//! each way out of them. The allocator keeps them to caller-saved registers, and where it cannot, it takes the
//! `Prologue`s out again, which leaves the prologue at the entry.
//!
//! ```text
//! entry:  If (p == null), done, work          entry:  If (p == null), early, wrap
//! work:   Call f                              early:  Return
//! done:   Return                              wrap:   Prologue
//! ```

use smallvec::SmallVec;
use weir_ir::{Binding, Block, Builder, Edge, EntityRef, Facts, Function, Loc, Result, Traits, Type, Value, op};

/// Each costs the bytes of a prologue.
const MAX_PROLOGUES: usize = 2;
/// Well below any page size.
const MAX_UNPROBED: u64 = 2048;
/// The sizes to try for the search near the entry.
const REACHES: [usize; 4] = [24, 8, 4, 2];
const MAX_COPIED_VALUES: usize = 3;

pub fn run(f: &mut Function, _: &dyn Facts) -> Result<()> {
    if needs_frame(f, Block::ENTRY) || f.succs(Block::ENTRY).len() < 2 || f.calls_returns_twice() {
        return Ok(());
    }
    if f.attributes.signed_return == weir_ir::SignedReturn::Always {
        return Ok(());
    }
    if f.signature.traits.intersects(
        weir_ir::CallTraits::KEEPS_NOTHING | weir_ir::CallTraits::FROM_INTERRUPT | weir_ir::CallTraits::HAS_HOMES,
    ) {
        return Ok(());
    }
    let Some(region) = REACHES.iter().find_map(|&reach| Region::find(f, reach)) else { return Ok(()) };
    let leaving = |f: &Function, to: Block| -> SmallVec<[Edge; 4]> {
        f.preds(to).iter().copied().filter(|pred| region.blocks.contains(&pred.block)).collect()
    };
    for &block in &region.returns {
        leaving(f, block).into_iter().for_each(|edge| copy_return(f, edge));
    }
    for &block in &region.framed {
        let edges = leaving(f, block);
        if edges.len() == f.preds(block).len() {
            let rest = f.split_block(f.after_phis(block));
            Builder::at_end(f, block).jump(rest);
            add_prologue(f, block);
        } else {
            for edge in edges {
                let wrap = f.split_edge(edge.block, edge.index as usize);
                add_prologue(f, wrap);
            }
        }
    }
    Ok(())
}

struct Region {
    blocks: Vec<Block>,
    /// The successors outside it that only return, and the others.
    returns: Vec<Block>,
    framed: Vec<Block>,
}

impl Region {
    fn find(f: &Function, reach: usize) -> Option<Self> {
        let mut blocks = vec![Block::ENTRY];
        let mut next = 0;
        while let Some(&block) = blocks.get(next).filter(|_| blocks.len() < reach) {
            next += 1;
            for succ in f.succs(block).iter().take(reach) {
                let is_inside = f.preds(succ.block).iter().all(|pred| blocks.contains(&pred.block));
                if is_inside && !blocks.contains(&succ.block) && !needs_frame(f, succ.block) {
                    blocks.push(succ.block);
                }
            }
        }
        // Successors come later in the list, so one pass drops the blocks that lead only to a frame.
        for index in (0..blocks.len()).rev() {
            let succs = f.succs(blocks[index]);
            let returns = matches!(f[f.terminator(blocks[index])].op, op::Return | op::TailCall);
            if !returns && !succs.iter().any(|succ| blocks.contains(&succ.block) || only_returns(f, succ.block)) {
                blocks.remove(index);
            }
        }
        let mut outside: Vec<Block> = blocks.iter().flat_map(|&block| f.succs(block)).map(|succ| succ.block).collect();
        outside.retain(|block| !blocks.contains(block));
        outside.sort_unstable();
        outside.dedup();
        let (returns, framed): (Vec<_>, Vec<_>) = outside.into_iter().partition(|&block| only_returns(f, block));
        let prologues = |&block: &Block| match f.preds(block).iter().filter(|pred| blocks.contains(&pred.block)).count()
        {
            all if all == f.preds(block).len() => 1,
            some => some,
        };
        (1..=MAX_PROLOGUES).contains(&framed.iter().map(prologues).sum()).then_some(Self { blocks, returns, framed })
    }
}

fn needs_frame(f: &Function, block: Block) -> bool {
    f.values(block).any(|value| {
        f.is(value, Traits::DYNAMIC_STACK | Traits::FRAME_POINTER)
            || f.needs_link(value)
            || f[value].op == op::Asm
            || f.args(value).iter().any(|&arg| f[arg].op == op::StackAddr)
    })
}

fn only_returns(f: &Function, block: Block) -> bool {
    let mut work = f.values(block).filter(|&value| !matches!(f[value].op, op::Phi | op::LifetimeEnd | op::Return));
    f[f.terminator(block)].op == op::Return && work.nth(MAX_COPIED_VALUES).is_none() && !needs_frame(f, block)
}

/// Gives `edge` a copy of its own of the returning block that it leads to.
fn copy_return(f: &mut Function, edge: Edge) {
    let to = f.succs(edge.block)[edge.index as usize];
    let copy = f.add_block();
    let mut copies: Vec<(Value, Value)> = f.phis(to.block).map(|phi| (phi, f.arg(phi, to.index as usize))).collect();
    let mut cursor = f.cursor(to.block);
    while let Some(value) = cursor.next(f) {
        if f[value].op == op::Phi {
            continue;
        }
        let translate = |value: Value| copies.iter().find(|copy| copy.0 == value).map_or(value, |copy| copy.1);
        let args: SmallVec<[Value; 4]> = f.args(value).iter().map(|&arg| translate(arg)).collect();
        let new = f.create(f[value], &args);
        f.append(copy, new);
        for Binding { piece, bound } in f.bindings_before(value).collect::<Vec<_>>() {
            f.bind_before(new, Binding { piece, bound: bound.map(|value| Some(translate(value))) });
        }
        copies.push((value, new));
    }
    f.redirect_edge(edge.block, edge.index as usize, copy);
    if f.preds(to.block).is_empty() {
        f.remove_block(to.block);
    }
}

fn add_prologue(f: &mut Function, block: Block) {
    let jump = f.terminator(block);
    Builder::before(f, jump).op(op::Prologue, Type::VOID, &[]);
}

/// The blocks that start without a frame, if the function has any `Prologue`.
pub(super) fn frameless_blocks(f: &Function) -> Vec<Block> {
    if !f.value_ids().any(|value| f[value].op == op::Prologue && f.is_placed(value)) {
        return Vec::new();
    }
    let mut blocks = vec![Block::ENTRY];
    let mut seen = vec![false; f.block_count()];
    let mut next = 0;
    while let Some(&block) = blocks.get(next) {
        next += 1;
        let succs = f.succs(block).iter().filter(|_| prologue_in(f, block).is_none()).map(|succ| succ.block);
        blocks.extend(succs.filter(|succ| !std::mem::replace(&mut seen[succ.index()], true)));
    }
    blocks
}

pub(super) fn prologue_in(f: &Function, block: Block) -> Option<Value> {
    f.values(block).find(|&value| f[value].op == op::Prologue)
}

/// Takes the `Prologue`s out of an allocated function if code before them needs the frame, or if nothing does.
pub(super) fn confirm(f: &mut Function, frameless: &[Block]) {
    let uses_frame = |value: Value| {
        let is_frame = |loc| match loc {
            Loc::Reg(reg) => f.target.needs_saving().contains(reg),
            loc => loc != Loc::None,
        };
        let names_slot = |value: Value| f[value].reference.slot().is_some();
        let is_mark = matches!(f[value].op, op::LifetimeStart | op::LifetimeEnd);
        is_frame(f.locations.result(value))
            || f.is(value, Traits::CALL | Traits::DYNAMIC_STACK | Traits::FRAME_POINTER)
            || !(f.clobbers(value) & f.target.needs_saving()).is_empty()
            || !is_mark && (names_slot(value) || f.args(value).iter().any(|&arg| !f.is_placed(arg) && names_slot(arg)))
    };
    let early = |&block: &Block| f.values(block).take_while(|&value| f[value].op != op::Prologue);
    // A loop of probes needs a register, and one is sure to be free only at the entry.
    let may_probe = || {
        f.attributes.probe_stack
            && f.slots.values().map(|slot| slot.size.min(1 << 30) + slot.align.bytes()).sum::<u64>() > MAX_UNPROBED
    };
    if !frameless.is_empty()
        && (may_probe() || frameless.iter().flat_map(early).any(uses_frame) || !f.placed_values().any(uses_frame))
    {
        for &block in frameless {
            prologue_in(f, block).into_iter().for_each(|prologue| f.remove(prologue));
        }
    }
}
