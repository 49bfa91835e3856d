//! Replays the emitted code and writes down ranges, line rows and call sites.
//!
//! Several statements may begin at one address, and a debugger shows the last. The bindings that follow its start are
//! held back for one instruction, so that a stop there shows the variables as they were before that statement.

use weir_ir::{
    Binding, Bound, CallSite, Callee, EntityRef, Function, Loc, Pos, Row, Traits, Value, VarLocation, VarLocs,
    VarRange, op,
};

use super::{
    describe::Describer,
    pieces::Pieces,
    places::Places,
    state::{Snapshot, State, VarLoc},
};
use crate::codegen::emit::{Emitted, Placement};

pub fn run<'a>(
    f: &'a Function,
    placement: &'a Placement,
    pieces: &'a Pieces,
    state: &mut State<'a>,
    at_start: &[Option<Snapshot>],
) -> VarLocs {
    let mut recorder = Recorder {
        f,
        pieces,
        state,
        describer: Describer::new(f, placement),
        open: Vec::new(),
        reads: Default::default(),
        overwritten: Default::default(),
        waiting: Vec::new(),
    };
    recorder.before_prologue();
    let mut instructions = placement.instructions.iter().peekable();
    for &block in &placement.blocks {
        recorder.state.restore(at_start[block.index()].as_ref().unwrap_or(&Snapshot::default()));
        (recorder.overwritten, recorder.describer.block) = (Places::ALL, block);
        for value in f.values(block) {
            recorder.waiting.extend(f.bindings_before(value));
            match instructions.next_if(|emitted| emitted.value == value) {
                Some(emitted) if emitted.start < emitted.end => recorder.instruction(*emitted),
                _ => recorder.no_code(value),
            }
        }
        recorder.waiting.clear();
    }
    recorder.finish(placement.instructions.last().map_or(0, |last| last.end))
}

struct Recorder<'a, 'b> {
    f: &'a Function,
    pieces: &'a Pieces,
    state: &'b mut State<'a>,
    describer: Describer<'a>,
    /// One entry for each piece of the state at the last `update`, in the same order.
    open: Vec<Open>,
    /// What any of them was computed from.
    reads: Places,
    /// What was written since then.
    overwritten: Places,
    /// The bindings since the last instruction.
    waiting: Vec<Binding>,
}

#[derive(Clone, Copy)]
struct Open {
    var: VarLoc,
    location: Option<VarLocation>,
    start: u32,
    /// What the location was computed from, besides `var`.
    reads: Places,
}

impl Recorder<'_, '_> {
    /// Parameters are in their registers from the first byte on, and the prologue leaves those alone.
    fn before_prologue(&mut self) {
        let f = self.f;
        self.state.restore(&Snapshot::default());
        let entry = f.entry();
        f.results(entry).for_each(|param| self.state.execute(param));
        let leading = f.values(weir_ir::Block::ENTRY).flat_map(|value| f.bindings_before(value));
        for binding in leading.take_while(|binding| !matches!(binding.bound, Bound::Statement(_))) {
            let is_first = self
                .pieces
                .index(binding.piece)
                .is_some_and(|piece| self.state.vars.iter().all(|var| var.piece != piece));
            if is_first && binding.bound.value().is_some_and(|value| f[value].op == op::Param) {
                self.state.bind(binding);
            }
        }
        self.update(0);
    }

    fn no_code(&mut self, value: Value) {
        if self.f[value].op == op::LifetimeEnd {
            let mark = self.f[value].reference;
            let is_ended = |at: Value| self.f[at].reference == mark;
            for binding in &mut self.waiting {
                if matches!(binding.bound, Bound::At(at) if is_ended(at)) {
                    binding.bound = Bound::Unknown;
                }
            }
        }
        self.execute(value);
    }

    fn execute(&mut self, value: Value) {
        self.state.execute(value);
        self.overwritten.regs |= self.f.clobbers(value);
        match self.f.locations.result(value) {
            Loc::Reg(reg) => self.overwritten.regs |= reg.set(),
            Loc::Slot(_) => self.overwritten.frame = true,
            Loc::None => {}
        }
    }

    fn instruction(&mut self, Emitted { value, start, end, has_frame }: Emitted) {
        let f = self.f;
        self.describer.has_frame = has_frame;
        let statement = self.waiting.iter().enumerate().rev().find_map(|(index, binding)| match binding.bound {
            Bound::Statement(pos) => Some((index, pos)),
            _ => None,
        });
        let before_stop = statement.map_or(self.waiting.len(), |(index, _)| index);
        for binding in self.waiting.drain(..before_stop) {
            match binding.bound {
                // A breakpoint on this line should not slide to one that other paths lead to.
                Bound::Statement(pos) => {
                    self.describer.out.rows.push(Row { offset: start, pos, is_statement: true, is_in_call: false })
                }
                _ => self.state.bind(binding),
            }
        }
        self.update(start);
        self.waiting.drain(..).for_each(|binding| self.state.bind(binding));
        self.row(start, statement.map_or(f[value].pos, |(_, pos)| pos), statement.is_some(), false);

        self.execute(value);
        if f.is(value, Traits::CALL) {
            // An outer frame is looked up at the return address less one, where the callee's damage is already done.
            // The code of an `Invoke` goes on after its call.
            let inside = if f[value].op == op::Invoke { start + 1 } else { end - 1 };
            self.update(inside);
            self.row(inside, f[value].pos, false, true);
        } else if matches!(f[value].op, op::Return | op::TailCall) {
            // The epilogue takes the frame and the saved registers away.
            self.state.restore(&Snapshot::default());
            self.update(start + 1);
        }
        if matches!(f[value].op, op::Call | op::TailCall) {
            self.call_site(value, end);
        }
    }

    fn row(&mut self, offset: u32, pos: Pos, is_statement: bool, is_in_call: bool) {
        let rows = &mut self.describer.out.rows;
        if is_statement || !pos.is_none() && rows.last().is_none_or(|last| last.pos != pos) {
            rows.push(Row { offset, pos, is_statement, is_in_call });
        }
    }

    fn call_site(&mut self, call: Value, return_offset: u32) {
        let f = self.f;
        let is_tail = f[call].op == op::TailCall;
        let first_inlined = f.source.inlined.first().map_or(u32::MAX, |inlined| inlined.first_pos);
        self.describer.is_inlined = f[call].pos.as_u32() >= first_inlined;
        let mut describe = |value: Value| {
            let steps = self.describer.program(self.state, value)?;
            // After a tail call there is no frame for a stack address to be in.
            let reads_frame = self.describer.out.steps(steps).iter().any(|step| step.reads_register());
            (!(is_tail && reads_frame)).then_some(steps)
        };
        let mut arguments = Vec::new();
        for (&arg, param) in f.data_args(call)[1..].iter().zip(&f.call_signature(call).params) {
            if let Some(reg) = param.reg.filter(|&reg| f.target.word_regs.contains(reg)) {
                arguments.extend(describe(arg).map(|steps| (f.target.dwarf_registers[reg.index()], steps)));
            }
        }
        let callee = match f.direct_callee(call) {
            Some(symbol) => Callee::Symbol(self.describer.symbol(symbol)),
            None => describe(f.arg(call, 0)).map_or(Callee::Unknown, Callee::Computed),
        };
        self.describer.out.call_sites.push(CallSite { return_offset, pos: f[call].pos, is_tail, callee, arguments });
    }

    /// Makes the open ranges say what the state says, from `offset` on.
    fn update(&mut self, offset: u32) {
        let overwritten = std::mem::take(&mut self.overwritten);
        let is_affected = |reads: Places| reads.overlaps(overwritten);
        if !std::mem::take(&mut self.state.has_changed) && !is_affected(self.reads) {
            return;
        }
        let Self { pieces, describer, open, .. } = self;
        let first_inlined = self.f.source.inlined.first().map_or(u32::MAX, |inlined| inlined.first_variable);
        let mut reads = Places::default();
        for (index, var) in self.state.vars.iter().enumerate() {
            if !open.get(index).is_some_and(|open| open.var == *var && !is_affected(open.reads)) {
                let ended = open[index..].iter().take_while(|open| open.var.piece < var.piece).count();
                if ended > 0 {
                    open.drain(index..index + ended).for_each(|ended| close(&mut describer.out, pieces, ended, offset));
                }
                let is_new = open.get(index).is_none_or(|open| open.var.piece != var.piece);
                if is_new {
                    open.insert(index, Open { var: *var, location: None, start: offset, reads });
                }
                let open = &mut open[index];
                if is_new || open.var != *var || is_affected(open.reads) {
                    let piece = pieces.all[var.piece as usize];
                    describer.is_inlined = piece.variable.as_u32() >= first_inlined;
                    let location = describer.locate(self.state, var, piece.size);
                    if location != open.location {
                        close(&mut describer.out, pieces, *open, offset);
                        (open.location, open.start) = (location, offset);
                    }
                    // A computed value that is missing an operand may get it with the next block.
                    (open.var, open.reads) = (*var, if location.is_some() { describer.reads } else { Places::BLOCK });
                }
            }
            reads = reads.union(open[index].reads);
        }
        open.drain(self.state.vars.len()..).for_each(|ended| close(&mut describer.out, pieces, ended, offset));
        self.reads = reads;
    }

    fn finish(mut self, end: u32) -> VarLocs {
        self.state.restore(&Snapshot::default());
        self.update(end);
        self.describer.has_frame = true;
        for (&piece, &home) in self.pieces.all.iter().zip(&self.pieces.homes) {
            if let Some(steps) = home.some().and_then(|home| self.describer.program(self.state, home)) {
                self.describer.out.fixed.push((piece, VarLocation::At(steps)));
            }
        }
        let mut out = VarLocs { source: self.f.source.clone(), ..self.describer.out };
        out.ranges.sort_unstable_by_key(|range| (range.piece, range.start));
        out
    }
}

fn close(out: &mut VarLocs, pieces: &Pieces, open: Open, end: u32) {
    if let Some(location) = open.location.filter(|_| open.start < end) {
        out.ranges.push(VarRange { piece: pieces.all[open.var.piece as usize], start: open.start, end, location });
    }
}
