//! Walks an allocated function in layout order and has the target encode each value.

use std::sync::Arc;

use weir_ir::{
    Arrival, Block, CallTraits, Code, CodeBuffer, ENTRY_FREQUENCY, Emitter, EntityRef, Facts, Frame, FrameNeeds,
    Function, Gap, Label, Mark, Reg, Result, SecondaryMap, Slot, SymbolRef, Unwind, Value, op,
};

use super::{
    flags, frame,
    handlers::{self, CallSite},
    layout,
    relax::relax,
    shrink_wrap, stack_maps, statements,
};

/// The most instructions that are copied to give a handler of a threaded interpreter its own dispatch jump.
const MAX_DISPATCH_LENGTH: usize = 12;

/// Where the parts of a function ended up. It is empty for a function without bindings.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Placement {
    /// In the order of the text. A block that was copied is listed each time.
    pub blocks: Vec<Block>,
    pub instructions: Vec<Emitted>,
    /// The address of each slot that has one, as a register and an offset.
    pub slots: Vec<Option<(Reg, i32)>>,
}

/// The bytes of one value's code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Emitted {
    pub value: Value,
    pub start: u32,
    pub end: u32,
    /// The prologue has run.
    pub has_frame: bool,
}

pub fn emit(f: &Function, facts: &dyn Facts) -> Result<(Code, Placement)> {
    let (needs, slot_offsets) = frame::lay_out(f)?;
    let targets = layout::jump_targets(f);
    let blocks: Vec<Block> = f.blocks().filter(|block| targets[block.index()] == *block).collect();
    let mut code = CodeBuffer::default();
    code.mode = f.target.isa.encoding_mode(f);
    code.bytes.reserve(4 * f.value_count());
    code.labels.resize(f.block_count(), None);
    let mut block_labels = SecondaryMap::with_default(Label(0));
    f.block_ids().rev().for_each(|block| block_labels[block] = Label(targets[block.index()].as_u32()));

    let frame = f.target.isa.lay_out_frame(f, needs);
    let (slot_offsets, block_labels) = (&slot_offsets, &block_labels);
    let out = Emitter { f, facts, frame, slot_offsets, block_labels, fallthrough: None, flags_live: false, code };
    let mut writer = Writer {
        out,
        flags_live: flags::live_before(f),
        blocks: Vec::new(),
        invokes: Vec::new(),
        safepoints: Vec::new(),
        marks: Vec::new(),
        statements: Vec::new(),
        landmarks: Vec::new(),
    };
    let for_speed = facts.options().optimize && !f.attributes.optimize_size;
    let aligns = for_speed && f.target.isa.aligns_loops();
    let bottoms = if aligns { hot_loop_bottoms(f, &blocks, &targets) } else { SecondaryMap::new() };
    let mut loop_ends = SecondaryMap::<Block, Option<Label>>::new();
    let dispatch = blocks.iter().copied().find(|&block| f[f.terminator(block)].op == op::IndirectJump);
    let is_short = |&block: &Block| f.values(block).filter(|&v| layout::has_code(f, v)).count() <= MAX_DISPATCH_LENGTH;
    let copied_dispatch = dispatch.filter(is_short).filter(|_| for_speed);

    let is_target = indirect_targets(f, &targets);
    if f.attributes.mark_branch_targets && !f.signature.traits.contains(CallTraits::NO_TRACK) {
        f.target.isa.mark_branch_target(&mut writer.out, Arrival::Call);
    }
    f.target.isa.entry(&mut writer.out);
    let patch_site = writer.out.code.bytes.len() as i32;
    writer.out.code.bytes.extend(idle_instructions(f, f.attributes.patch_entry));
    let frameless = shrink_wrap::frameless_blocks(f);
    let mut frames = Frames::new(&mut writer.out, !frameless.is_empty());
    for (index, &block) in blocks.iter().enumerate() {
        frames.switch(&mut writer.out, !frameless.contains(&block));
        let code = &mut writer.out.code;
        if let Some(bottom) = bottoms[block].some() {
            let end = *loop_ends[bottom].get_or_insert_with(|| code.new_label());
            code.gaps.push((code.bytes.len() as u32, Gap::Loop { end }));
        }
        code.bind(block_labels[block]);
        if is_target[block] {
            f.target.isa.mark_branch_target(&mut writer.out, Arrival::Jump);
        }
        let next = blocks.get(index + 1).copied();
        let jumps_to = (f[f.terminator(block)].op == op::Jump).then(|| targets[f.succs(block)[0].block.index()]);
        match copied_dispatch {
            Some(dispatch) if jumps_to == Some(dispatch) && next != jumps_to => {
                writer.block(block, jumps_to, &mut frames);
                writer.block(dispatch, None, &mut frames);
            }
            _ => writer.block(block, next, &mut frames),
        }
        loop_ends[block].inspect(|&end| writer.out.code.bind(end));
    }

    let mut sites = Vec::new();
    let mut landings = vec![None; if writer.invokes.is_empty() { 0 } else { f.block_count() }];
    for &(invoke, start, end) in &writer.invokes {
        let (out, pad) = (&mut writer.out, block_labels[f.succs(f[invoke].block())[1].block]);
        let landing = match &mut landings[pad.0 as usize] {
            Some(shared) => *shared,
            new => {
                frames.switch(out, true);
                let landing = *new.insert(out.code.mark());
                f.target.isa.encode_landing(out, pad)?;
                landing
            }
        };
        sites.push(CallSite { invoke, start, end, landing });
    }

    f.target.isa.flush(&mut writer.out, true);
    let mut labels = Vec::new();
    if let Some(block) = dispatch {
        let names = f.args(f.terminator(block))[1..].iter().map(|&label| f[label].aux as u32);
        labels.extend(names.zip(f.succs(block).iter().map(|succ| block_labels[succ.block])));
        labels.sort_by_key(|label| label.0);
    }
    writer.out.frame = frame;
    let address = |slot: Slot| (slot_offsets[slot] != frame::NOWHERE).then(|| writer.out.slot_address(slot));
    let slots = f.slots.keys().filter(|_| f.has_bindings()).map(address).collect();
    let words = writer.statements.iter().map(|&(value, mark)| Ok((mark, statements::words(&writer.out, value)?)));
    let words = words.collect::<Result<Vec<_>>>()?;
    let maps = stack_maps::describe(&writer.out, writer.safepoints.iter().map(|safepoint| safepoint.0))?;
    let (mut code, offsets) = relax(f, writer.out.code, &labels, statements::room(&words))?;
    code.stack_maps = maps;
    // A leaf may keep its locals below the stack pointer, which it then does not lower.
    code.frame_size =
        frame.size.max(needs.locals + needs.outgoing + needs.saved.len() as u32 * f.target.pointer.bytes());
    (code.stack_depth, code.has_dynamic_stack) = (frame::depth(f, needs), needs.dynamic);
    code.prefix = idle_instructions(f, f.attributes.patch_prefix);
    let in_memory = if f.target.big_endian { u64::to_be_bytes } else { u64::to_le_bytes };
    code.type_mark = Some(f.attributes.type_mark).filter(|&mark| mark != 0).map(in_memory);
    code.heat = f.attributes.heat;
    code.patch_site = match code.prefix.len() {
        0 => (f.attributes.patch_entry > 0).then_some(patch_site),
        _ => Some(-(code.leading_bytes().len() as i32)),
    };
    for &(landmark, mark) in &writer.landmarks {
        fill_place(f, &mut code, landmark, offsets.offset(mark));
    }
    for (call, &(_, end)) in code.stack_maps.calls.iter_mut().zip(&writer.safepoints) {
        call.returns_to = offsets.offset(end);
    }
    words.into_iter().for_each(|(mark, words)| statements::add(&mut code, offsets.offset(mark), words));
    handlers::add_table(f, &mut code, &sites, &offsets)?;
    let emitted = |&(value, start, end, has_frame)| Emitted {
        value,
        start: offsets.offset(start),
        end: offsets.offset(end),
        has_frame,
    };
    Ok((code, Placement { blocks: writer.blocks, instructions: writer.marks.iter().map(emitted).collect(), slots }))
}

/// Makes the word that `landmark` names hold the address at `offset`.
fn fill_place(f: &Function, code: &mut Code, landmark: Value, offset: u32) {
    let Some(SymbolRef::Own(table)) = f[landmark].reference.symbol().map(|id| &f.symbols[id]) else { return };
    let is_table = |symbol: &SymbolRef| matches!(symbol, SymbolRef::Own(it) if (&it.section, it.size) == (&table.section, table.size));
    let index = code.symbols.iter().rposition(is_table).unwrap_or_else(|| {
        code.symbols.push(SymbolRef::Own(table.clone()));
        code.symbols.len() - 1
    });
    if let SymbolRef::Own(table) = &mut code.symbols[index]
        && let Ok(word) = table.places.binary_search_by_key(&f[landmark].aux, |place| place.0.into())
    {
        Arc::make_mut(table).places[word].1 = offset;
    }
}

/// The blocks that an indirect jump may reach, if `f` is to mark those.
fn indirect_targets(f: &Function, targets: &[Block]) -> SecondaryMap<Block, bool> {
    let mut is_target = SecondaryMap::new();
    for block in f.blocks().filter(|_| f.attributes.mark_branch_targets) {
        let jump = f[f.terminator(block)].op;
        if jump == op::IndirectJump || f.target.isa.is_tracked_jump(jump) {
            f.succs(block).iter().for_each(|succ| is_target[targets[succ.block.index()]] = true);
        }
    }
    is_target
}

fn idle_instructions(f: &Function, count: u16) -> Vec<u8> {
    let mut code = Vec::new();
    (0..count).for_each(|_| f.target.isa.pad(&mut code, 1));
    code
}

struct Writer<'a> {
    out: Emitter<'a>,
    flags_live: Vec<bool>,
    blocks: Vec<Block>,
    marks: Vec<(Value, Mark, Mark, bool)>,
    statements: Vec<(Value, Mark)>,
    landmarks: Vec<(Value, Mark)>,
    invokes: Vec<(Value, Mark, Mark)>,
    /// Each `StackMap`, and the end of its call.
    safepoints: Vec<(Value, Mark)>,
}

impl Writer<'_> {
    fn block(&mut self, block: Block, next: Option<Block>, frames: &mut Frames) {
        let f = self.out.f;
        self.out.fallthrough = next.map(|next| self.out.block_labels[next]);
        for value in f.values(block).filter(|&value| layout::has_code(f, value)) {
            let mut start = self.out.code.mark();
            self.out.flags_live = self.flags_live[value.index()];
            let has_frame = frames.is_up;
            match f[value].op {
                op::Asm => self.statements.extend(statements::reserve(&mut self.out, value).map(|mark| (value, mark))),
                op::Landmark => self.landmarks.push((value, start)),
                op::Prologue => frames.set_up(&mut self.out),
                _ => f.target.isa.encode(&mut self.out, value),
            }
            let end =
                self.out.code.returns_to.take().filter(|_| f[value].op == op::Call).unwrap_or(self.out.code.mark());
            if let Some(map) = f.memory_arg(value).filter(|&map| f[value].op == op::Call && f[map].op == op::StackMap) {
                self.safepoints.push((map, end));
            } else if f[value].op == op::Invoke {
                self.invokes.push((value, start, end));
            }
            // Until a delayed instruction has run, a debugger must see the state before it.
            if let Some((_, slot)) = self.out.code.delayed.take().filter(|delayed| delayed.0 == start) {
                for (_, first, end, _) in self.marks.iter_mut().rev().take_while(|earlier| earlier.2 == start) {
                    (*first, *end) = (if *first == start { slot } else { *first }, slot);
                }
                start = slot;
            }
            if f.has_bindings() {
                self.marks.push((value, start, end, has_frame));
            }
        }
        self.blocks.extend(f.has_bindings().then_some(block));
    }
}

/// Keeps the encoder's frame and the unwind rules in step with blocks that have a frame and blocks that have none.
struct Frames {
    full: Frame,
    empty: Frame,
    /// What the prologue says to an unwinder.
    rules: Vec<Unwind>,
    is_up: bool,
}

impl Frames {
    fn new(out: &mut Emitter, is_shrink_wrapped: bool) -> Self {
        let nothing = FrameNeeds { used: out.frame.needs.used, ..FrameNeeds::default() };
        let (full, empty) = (out.frame, out.f.target.isa.lay_out_frame(out.f, nothing));
        let mut rules = Vec::new();
        if is_shrink_wrapped {
            let code = std::mem::take(&mut out.code);
            out.f.target.isa.prologue(out);
            rules.extend(std::mem::replace(&mut out.code, code).unwind.iter().map(|rule| rule.1));
        } else {
            out.f.target.isa.prologue(out);
        }
        Self { full, empty, rules, is_up: !is_shrink_wrapped }
    }

    fn set_up(&mut self, out: &mut Emitter) {
        out.code.unwind(Unwind::Remember);
        (out.frame, self.is_up) = (self.full, true);
        out.f.target.isa.prologue(out);
    }

    fn switch(&mut self, out: &mut Emitter, has_frame: bool) {
        match (std::mem::replace(&mut self.is_up, has_frame), has_frame) {
            (false, true) => [Unwind::Remember].iter().chain(&self.rules).for_each(|&rule| out.code.unwind(rule)),
            (true, false) => out.code.unwind(Unwind::Restore),
            _ => {}
        }
        out.frame = if has_frame { self.full } else { self.empty };
    }
}

/// For each block that is mostly reached by a frequent jump backwards, the block that jumps.
fn hot_loop_bottoms(f: &Function, blocks: &[Block], targets: &[Block]) -> SecondaryMap<Block, Block> {
    let (mut flows, mut bottoms) = (vec![0u32; f.block_count()], SecondaryMap::new());
    for &block in blocks {
        for succ in f.succs(block) {
            let (top, flow) = (targets[succ.block.index()], f.frequency(block).min(f.frequency(succ.block)));
            let is_hot = flow >= 2 * ENTRY_FREQUENCY && flow > f.frequency(top) / 2;
            if top <= block && is_hot && flow >= flows[top.index()] {
                (flows[top.index()], bottoms[top]) = (flow, block);
            }
        }
    }
    bottoms
}
