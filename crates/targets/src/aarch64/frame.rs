//! The stack frame. From high addresses to low it holds the incoming arguments, the saved registers with the frame
//! record last, the locals, whatever `Alloca` adds, and the outgoing arguments.

use smallvec::SmallVec;
use weir_ir::{Emitter, Frame, FrameNeeds, Function, Reg, SignedReturn, Unwind};

use super::{
    DWARF_REGISTERS,
    encoder::{ADD, AND, CMP, Encoder, Operand, SUB, ZR, is_float, number},
    hardening,
    jumps::{conditional, displaced},
    table::{
        Cc, Shift,
        reg::{SP, X16, X19, X29, X30},
    },
};

/// The least size of the gap below a stack, and how much of the stack a function may leave untouched.
const PAGE: i64 = 4096;
const MAX_UNPROBED: i64 = 1024;

pub fn lay_out(needs: FrameNeeds) -> Frame {
    let outgoing = outgoing_size(needs);
    let size = (outgoing + needs.locals).next_multiple_of(16);
    let locals = match () {
        _ if needs.base_pointer => (X19, outgoing as i32),
        _ if needs.dynamic || needs.has_stack_maps && stack_align(needs) == 16 => (X29, outgoing as i32 - size as i32),
        _ => (SP, outgoing as i32),
    };
    let depth = Saved::new(needs).depth;
    let incoming = if needs.frame_pointer { (X29, depth) } else { (SP, depth + size as i32) };
    Frame { needs, locals, incoming, outgoing: (SP, 0), size }
}

pub fn prologue(out: &mut Emitter) {
    let Frame { needs, size, .. } = out.frame;
    let (saved, size, asm) = (Saved::new(needs), i64::from(size), &mut Encoder(&mut out.code));
    if saved.is_signed(out.f) {
        hardening::sign_return_address(asm);
    }
    for &(first, second, offset) in &saved.rows {
        saved.transfer(asm, false, first, second, offset);
        if offset == 0 {
            asm.0.unwind(Unwind::CfaOffset(saved.depth));
        }
    }
    if needs.frame_pointer {
        asm.add_offset(X29, SP, 0);
        asm.0.unwind(Unwind::Cfa(dwarf(X29), saved.depth));
    }
    saved.places().for_each(|(reg, offset)| asm.0.unwind(Unwind::Saved(dwarf(reg), offset - saved.depth)));
    let reckon_from = |asm: &mut Encoder, reg| {
        if !needs.frame_pointer {
            asm.0.unwind(Unwind::Cfa(dwarf(reg), saved.depth + size as i32));
        }
    };
    let align = stack_align(needs);
    let probes = out.f.attributes.probe_stack && size + align - 16 > MAX_UNPROBED;
    if probes || align > 16 {
        asm.add_offset(X16, SP, -size);
        if align > 16 {
            asm.logical(AND, 8, X16, X16, Operand::Imm(-align));
        }
        reckon_from(asm, X16);
        descend(asm, probes);
        reckon_from(asm, SP);
    } else if size > 0 {
        asm.add_offset(SP, SP, -size);
        reckon_from(asm, SP);
    }
    if needs.base_pointer {
        asm.add_offset(X19, SP, 0);
    }
}

/// Takes the frame down, and then `leave` appends the instruction that leaves the function.
pub fn epilogue(out: &mut Emitter, leave: impl FnOnce(&mut Encoder)) {
    let Frame { needs, size, .. } = out.frame;
    let (saved, asm) = (Saved::new(needs), &mut Encoder(&mut out.code));
    if size == 0 && saved.depth == 0 && !saved.is_signed(out.f) {
        return leave(asm);
    }
    asm.0.unwind(Unwind::Remember);
    if needs.dynamic || stack_align(needs) > 16 {
        asm.add_offset(SP, X29, 0);
    } else if size > 0 {
        asm.add_offset(SP, SP, size.into());
    }
    if size > 0 && !needs.frame_pointer {
        asm.0.unwind(Unwind::CfaOffset(saved.depth));
    }
    saved.rows.iter().rev().for_each(|&(first, second, offset)| saved.transfer(asm, true, first, second, offset));
    if saved.depth > 0 {
        asm.0.unwind(Unwind::Cfa(dwarf(SP), 0));
        saved.places().for_each(|(reg, _)| asm.0.unwind(Unwind::Reloaded(dwarf(reg))));
    }
    if saved.is_signed(out.f) {
        hardening::check_return_address(asm);
    }
    leave(asm);
    asm.0.unwind(Unwind::Restore);
}

/// Sets `to` to the address of `size` new bytes, and moves the outgoing arguments below them.
pub fn alloca(out: &mut Emitter, to: Reg, size: Reg, align: i64) {
    let (needs, asm) = (out.frame.needs, &mut Encoder(&mut out.code));
    let outgoing = i64::from(outgoing_size(needs));
    asm.arithmetic(SUB, 8, X16, SP, Operand::Shifted(size, Shift::Uxtx, 0));
    if outgoing > 0 {
        asm.add_offset(X16, X16, outgoing);
    }
    asm.logical(AND, 8, to, X16, Operand::Imm(-align.max(stack_align(needs))));
    if out.f.attributes.probe_stack {
        asm.add_offset(X16, to, -outgoing);
        descend(asm, true);
    } else {
        asm.add_offset(SP, to, -outgoing);
    }
}

/// Moves the stack pointer to `x16`. With `probes`, it touches every page from the old top to the new.
fn descend(asm: &mut Encoder, probes: bool) {
    if probes {
        asm.load(8, ZR, SP, 0);
        asm.arithmetic(ADD, 8, SP, SP, Operand::Imm(-PAGE));
        asm.arithmetic(CMP, 8, ZR, SP, Operand::Shifted(X16, Shift::Uxtx, 0));
        asm.word(displaced(conditional(Cc::Hi), -12));
    }
    asm.add_offset(SP, X16, 0);
    if probes {
        asm.load(8, ZR, SP, 0);
    }
}

/// The registers that a function saves, in pairs where it can.
struct Saved {
    /// Each with its offset from the lowest.
    rows: SmallVec<[(Reg, Option<Reg>, i32); 12]>,
    depth: i32,
}

impl Saved {
    fn new(needs: FrameNeeds) -> Self {
        let mut rest = needs.saved;
        let mut rows = SmallVec::new();
        if needs.base_pointer {
            rest |= X19.set();
        }
        if needs.frame_pointer {
            rest -= X30.set();
            rows.push((X29, Some(X30), 0));
        } else if needs.calls {
            rest |= X30.set();
        }
        let (mut regs, mut offset) = (rest.iter().peekable(), 16 * rows.len() as i32);
        while let Some(first) = regs.next() {
            let second = regs.next_if(|&next| is_float(next) == is_float(first));
            rows.push((first, second, offset));
            offset += if second.is_some() { 16 } else { 8 };
        }
        Self { rows, depth: (offset + 15) & !15 }
    }

    /// Whether the return address gets a signature.
    fn is_signed(&self, f: &Function) -> bool {
        match f.attributes.signed_return {
            SignedReturn::Never => false,
            SignedReturn::Saved => self.places().any(|(reg, _)| reg == X30),
            SignedReturn::Always => true,
        }
    }

    fn places(&self) -> impl Iterator<Item = (Reg, i32)> {
        let both =
            |&(first, second, offset): &(Reg, Option<Reg>, i32)| [Some((first, offset)), second.zip(Some(offset + 8))];
        self.rows.iter().flat_map(both).flatten()
    }

    /// Stores or loads a row. The lowest also moves the stack pointer over them all.
    fn transfer(&self, asm: &mut Encoder, is_load: bool, first: Reg, second: Option<Reg>, offset: i32) {
        let (bank, load) = (u32::from(is_float(first)) << 26, u32::from(is_load) << 22);
        let step = if is_load { self.depth } else { -self.depth };
        let opcode = match (second, offset) {
            (Some(second), _) => {
                let (mode, offset) = if offset > 0 { (2, offset) } else { (if is_load { 1 } else { 3 }, step) };
                let width = if is_float(first) { 0x4000_0000 } else { 0x8000_0000 };
                width | 0x2800_0000 | mode << 23 | ((offset / 8) as u32 & 0x7f) << 15 | number(second) << 10
            }
            (None, 0) => 0xf800_0000 | (step as u32 & 0x1ff) << 12 | if is_load { 0x400 } else { 0xc00 },
            (None, _) => 0xf900_0000 | (offset as u32 / 8) << 10,
        };
        asm.with(opcode | bank | load, &[first, SP]);
    }
}

fn dwarf(reg: Reg) -> u16 {
    DWARF_REGISTERS[reg.index()]
}

fn stack_align(needs: FrameNeeds) -> i64 {
    needs.align.bytes().max(16) as i64
}

fn outgoing_size(needs: FrameNeeds) -> u32 {
    needs.outgoing.next_multiple_of(stack_align(needs) as u32)
}
