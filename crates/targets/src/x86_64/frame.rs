//! The stack frame. From high addresses to low it holds the incoming arguments, the return address, the pushed
//! registers, the locals, whatever `Alloca` adds, and the outgoing arguments.

use weir_ir::{CallTraits, Emitter, Frame, FrameNeeds, Function, RegSet, Unwind};

use super::{
    DWARF_REGISTERS,
    encoder::{Encoder, Operand},
    hardening::{self, PAGE},
    interrupts,
    opcodes::{ADD, AND, SUB},
    table::reg::{R10, R11, RAX, RBP, RBX, RSP},
};

/// The bytes below the stack pointer that signal handlers leave alone.
const RED_ZONE: u32 = 128;

pub fn lay_out(f: &Function, needs: FrameNeeds) -> Frame {
    let pushed = 8 + 8 * (saved(needs).len() as u32 + u32::from(needs.frame_pointer));
    let outgoing = outgoing_size(needs);
    let (size, locals);
    if is_realigned(needs) {
        size = outgoing + needs.locals;
        locals = (if needs.base_pointer { RBX } else { RSP }, outgoing as i32);
    } else {
        // Depths count from the caller's stack pointer, which is aligned.
        let locals_depth = (pushed + needs.locals).next_multiple_of(needs.align.bytes().max(8) as u32);
        size = if needs.calls || needs.dynamic || outgoing > 0 {
            (locals_depth + outgoing).next_multiple_of(16) - pushed
        } else {
            let has_red_zone = !f.attributes.no_red_zone && !hardening::has_retpolines(f);
            (locals_depth - pushed).saturating_sub(if has_red_zone { RED_ZONE } else { 0 })
        };
        let (base, base_depth) = if needs.frame_pointer { (RBP, 16) } else { (RSP, pushed + size) };
        locals = (base, base_depth as i32 - locals_depth as i32);
    }
    let incoming = if needs.frame_pointer { (RBP, 16) } else { (RSP, (pushed + size) as i32) };
    Frame { needs, locals, incoming, outgoing: (RSP, 0), size }
}

pub fn prologue(out: &mut Emitter) {
    let Frame { needs, size, .. } = out.frame;
    let mut asm = Encoder(&mut out.code);
    let mut depth = 8 + interrupts::depth(out.f);
    if depth > 8 {
        interrupts::enter(&mut asm, out.f);
    }
    for reg in needs.frame_pointer.then_some(RBP).into_iter().chain(saved(needs).iter()) {
        asm.with_register(0x50, 4, reg);
        depth += 8;
        if !needs.frame_pointer || reg == RBP {
            asm.0.unwind(Unwind::CfaOffset(depth));
        }
        asm.0.unwind(Unwind::Saved(DWARF_REGISTERS[reg.index()], -depth));
        if needs.frame_pointer && reg == RBP {
            asm.load(8, RBP, RSP.into());
            asm.0.unwind(Unwind::Cfa(DWARF_REGISTERS[RBP.index()], depth));
        }
    }
    // Aligning the stack pointer lowers it further.
    let slack = if is_realigned(needs) { stack_align(needs) } else { 0 };
    if out.f.attributes.probe_stack && size + slack >= PAGE {
        // Each convention leaves one of these free of parameters and of values to keep.
        let scratch = if out.f.signature.traits.contains(CallTraits::KEEPS_NOTHING) { R10 } else { R11 };
        hardening::probe_frame(&mut asm, scratch, size + slack, (!needs.frame_pointer).then_some(depth));
        if slack > 0 {
            asm.alu(ADD, 8, RSP.into(), Operand::Imm(slack.into()));
        }
    } else if size > 0 {
        asm.alu(SUB, 8, RSP.into(), Operand::Imm(size.into()));
        if !needs.frame_pointer {
            asm.0.unwind(Unwind::CfaOffset(depth + size as i32));
        }
    }
    if is_realigned(needs) {
        asm.alu(AND, 8, RSP.into(), Operand::Imm(-i64::from(stack_align(needs))));
    }
    if needs.base_pointer {
        asm.load(8, RBX, RSP.into());
    }
}

/// Takes the frame down, and then `leave` appends the instruction that leaves the function.
pub fn epilogue(out: &mut Emitter, leave: impl FnOnce(&mut Encoder)) {
    let Frame { needs, size, .. } = out.frame;
    let mut asm = Encoder(&mut out.code);
    let (mut rest, depth) = (saved(needs), 8 + interrupts::depth(out.f));
    if size == 0 && rest.is_empty() && !needs.frame_pointer && depth == 8 {
        return leave(&mut asm);
    }
    let describe = |asm: &mut Encoder, rest: RegSet| {
        if !needs.frame_pointer {
            asm.0.unwind(Unwind::CfaOffset(depth + 8 * rest.len() as i32));
        }
    };
    asm.0.unwind(Unwind::Remember);
    if needs.dynamic || is_realigned(needs) {
        asm.lea(RSP, Operand::at(RBP, -8 * rest.len() as i32));
    } else if size > 0 {
        asm.alu(ADD, 8, RSP.into(), Operand::Imm(size.into()));
        describe(&mut asm, rest);
    }
    while let Some(reg) = rest.iter().last() {
        asm.with_register(0x58, 4, reg);
        rest -= reg.set();
        describe(&mut asm, rest);
    }
    if needs.frame_pointer {
        asm.with_register(0x58, 4, RBP);
        asm.0.unwind(Unwind::Cfa(DWARF_REGISTERS[RSP.index()], depth));
    }
    leave(&mut asm);
    asm.0.unwind(Unwind::Restore);
}

/// Turns the size in `rax` into the address of that many new bytes, and moves the outgoing arguments below them.
pub fn alloca(out: &mut Emitter, align: i64) {
    let needs = out.frame.needs;
    let outgoing = outgoing_size(needs) as i32;
    let mut asm = Encoder(&mut out.code);
    asm.instruction(0xf7, 8, super::encoder::Field::digit(3), RAX);
    asm.lea(RAX, Operand::indexed(RSP, RAX, 1, outgoing));
    asm.alu(AND, 8, RAX.into(), Operand::Imm(-align.max(stack_align(needs).into())));
    if out.f.attributes.probe_stack {
        asm.lea(RAX, Operand::at(RAX, -outgoing));
        hardening::descend(&mut asm, RAX);
        asm.lea(RAX, Operand::at(RAX, outgoing));
    } else {
        asm.lea(RSP, Operand::at(RAX, -outgoing));
    }
}

/// The distance from the stack pointer to the canonical frame address, if an unwinder goes by that.
pub fn depth(out: &Emitter) -> Option<i32> {
    (!out.frame.needs.frame_pointer).then(|| out.frame.incoming.1 + interrupts::depth(out.f))
}

/// The registers to push, besides the frame pointer.
fn saved(needs: FrameNeeds) -> RegSet {
    if needs.base_pointer { needs.saved | RBX.set() } else { needs.saved }
}

fn stack_align(needs: FrameNeeds) -> u32 {
    needs.align.bytes().max(16) as u32
}

fn is_realigned(needs: FrameNeeds) -> bool {
    stack_align(needs) > 16 || needs.is_misaligned
}

fn outgoing_size(needs: FrameNeeds) -> u32 {
    needs.outgoing.next_multiple_of(stack_align(needs))
}
