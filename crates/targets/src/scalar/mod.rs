//! A back end for any CPU whose vector registers go unused. It has the selection of memory accesses, the frame, the
//! portable ops and assembler text. A [`Cpu`] supplies arithmetic, conditions, and the few steps that those are made of.

pub mod encode;
pub mod extensions;
pub mod frame;
pub mod instructions;
pub mod language;
pub mod rotations;
pub mod select;
#[cfg(test)]
pub mod tests;

use std::marker::PhantomData;

use weir_ir::{
    BranchForm, Destination, Emitter, Facts, Fencing, Frame, FrameNeeds, Function, IntrinsicKind, Isa, Label, Op, Reg,
    RegSet, Result, Rmw, Routine, Type, Value, assembly, op, rewrite::Rewriter,
};

pub use self::{
    encode::{Access, Address, Encoding, Goal, Site},
    extensions::Extent,
    frame::SaveArea,
    instructions::Put,
    language::Syntax,
};

/// The ops of `shared.ops`, which have the same numbers in each table.
pub mod shared {
    include!(concat!(env!("OUT_DIR"), "/shared_ops.rs"));
}

/// Instruction selection.
pub trait Selection {
    /// The groups `select` and `combine` of its rules.
    const RULES: [fn(&mut Rewriter, Value) -> bool; 2];
    const FENCING: Fencing;
    const FUSES_PRODUCTS: bool = false;
    const MARKS_SIGNALLING_NANS: bool = false;
    const LEAST_ALIGNMENT: Option<fn(&Function, Type) -> u32> = None;
    /// Whether a value of up to 32 bits is always kept with copies of bit 31 above it.
    const SIGNS_WORDS: bool = false;

    /// The functions of the math library that its rules turn into instructions, for `f32` and `f64`.
    const MATH: &[&str] = &[];

    fn supports(f: &Function, op: Op, ty: Type) -> bool;
    fn routine(_: &Function, name: &str) -> Routine {
        if name.contains("hf") { Routine::Missing } else { Routine::Usual }
    }
    /// Whether a jump reaches a callee that may be in another module, or only its address is known.
    const JUMPS_ANYWHERE: bool = true;
    /// Whether one instruction accesses memory at `offset` from a register.
    fn reaches(access: Access, offset: i64) -> bool;
    /// If one also adds an index, by how many bits it can shift that.
    fn indexes(access: Access, offset: i64) -> Option<i64>;
    /// Whether a load of `size` bytes extends the sign for nothing.
    fn loads_signed(_size: i64) -> bool {
        true
    }
    /// What the result of one of its own ops has in its upper bits.
    fn extent(f: &Function, value: Value) -> Extent;
    /// How many instructions make a number.
    fn cost(f: &Function, number: i64) -> u32;
}

/// The steps of encoding. Each may destroy [`Cpu::SCRATCH`], and those that a `Transfer` takes keep the flags.
pub trait Cpu: Selection + Sync + 'static {
    const ENCODINGS: &[Encoding];
    const SYNTAX: &Syntax;
    const SP: Reg;
    /// It is never allocated, and can be the base of an address.
    const SCRATCH: Reg;
    /// Where the address of a callee goes, if not into any register.
    const CALLEE: Option<Reg> = None;
    /// Leads to the module's addresses while a function with calls runs.
    const TABLE: Option<Reg> = None;
    /// Where an unwinder hands over the exception and the number of its type.
    const LANDING: [Reg; 2];
    /// The bytes between the stack pointer and the stack arguments.
    const LINKAGE: i32 = 0;
    /// How far the canonical frame address is above the stack pointer at the entry.
    const FRAME_ADDRESS: i32 = 0;
    /// The largest frame that [`Cpu::save`] sets up whole.
    const ONE_STEP: i32;
    /// The kind of branch that is always taken.
    const ALWAYS: u32;

    fn copy(out: &mut Emitter, to: Reg, from: Reg);
    fn constant(out: &mut Emitter, to: Reg, number: i64);
    /// The address of something in this executable or library.
    fn near_address(out: &mut Emitter, to: Reg, of: Destination, offset: i64);
    /// The address of a symbol that may be anywhere.
    fn far_address(out: &mut Emitter, to: Reg, of: Destination);
    fn add_offset(out: &mut Emitter, to: Reg, from: Reg, offset: i64);
    fn add(out: &mut Emitter, to: Reg, x: Reg, y: Reg);
    fn shift_left(out: &mut Emitter, to: Reg, from: Reg, count: i64);
    fn clear_low_bits(out: &mut Emitter, reg: Reg, count: i64);
    /// Fills the register from its low `bits`. With `is_signed` they are 8, 16 or 32.
    fn extend(out: &mut Emitter, to: Reg, from: Reg, bits: i64, is_signed: bool);
    fn access(out: &mut Emitter, access: Access, reg: Reg, address: Address);

    fn call(out: &mut Emitter, goal: Goal);
    fn jump(out: &mut Emitter, goal: Goal);
    fn ret(out: &mut Emitter);
    fn trap(out: &mut Emitter);
    fn branch(out: &mut Emitter, kind: u32, to: Label) {
        out.code.branch(kind, to);
    }
    fn opposite(kind: u32) -> u32;
    fn branch_forms(kind: u32) -> &'static [BranchForm];
    fn encode_branch(code: &mut Vec<u8>, kind: u32, form: usize, distance: i64);
    /// Goes back to the byte `start` of the buffer while the stack pointer is above `limit`.
    fn repeat_while_above(out: &mut Emitter, limit: Reg, start: usize);
    fn nop(code: &mut Vec<u8>);
    /// One instruction that does the work of two in a row.
    const MERGE: Option<fn(u32, u32) -> Option<u32>> = None;
    /// Places waiting literals, if they cannot wait for `bytes` more. Code may have to jump over them.
    fn place_literals(_: &mut Emitter, _bytes: Option<usize>, _is_reached: bool) {}

    fn entry(_: &mut Emitter) {}
    fn save_area(f: &Function, needs: FrameNeeds) -> SaveArea;
    /// Saves the registers and lowers the stack pointer by `step`, and says so of the latter to an unwinder.
    fn save(out: &mut Emitter, area: &SaveArea, step: i32);
    fn restore(out: &mut Emitter, area: &SaveArea, step: i32);
    fn lower_stack(out: &mut Emitter, bytes: i64) {
        Self::add_offset(out, Self::SP, Self::SP, -bytes);
    }
    fn set_stack(out: &mut Emitter, to: Reg) {
        Self::copy(out, Self::SP, to);
    }
}

pub struct Scalar<C> {
    /// The directives that start assembler text.
    header: &'static str,
    cpu: PhantomData<C>,
}

impl<C> Scalar<C> {
    pub const fn new(header: &'static str) -> Self {
        Self { header, cpu: PhantomData }
    }
}

impl<C: Cpu> Isa for Scalar<C> {
    fn supports(&self, f: &Function, op: Op, ty: Type) -> bool {
        let has_formula = matches!(op, op::AddOverflows | op::SubOverflows | op::MulOverflows | op::MulOverflowsU);
        !has_formula && ty != Type::BOOL && C::supports(f, op, ty)
    }

    fn computes_with(&self, float: Type) -> bool {
        matches!(float, Type::F32 | Type::F64)
    }

    fn fuses_products(&self, _: &Function) -> bool {
        C::FUSES_PRODUCTS
    }

    fn marks_signalling_nans(&self) -> bool {
        C::MARKS_SIGNALLING_NANS
    }

    fn routine(&self, f: &Function, name: &str) -> Routine {
        C::routine(f, name)
    }

    fn least_alignment(&self) -> Option<fn(&Function, Type) -> u32> {
        C::LEAST_ALIGNMENT
    }

    fn fencing(&self) -> Option<Fencing> {
        Some(C::FENCING)
    }

    fn may_jump(&self, f: &Function, facts: &dyn Facts, call: Value) -> bool {
        C::JUMPS_ANYWHERE || f.direct_callee(call).is_some_and(|symbol| facts.symbol(&f.symbols[symbol]).local)
    }

    fn supports_rmw(&self, _: &Function, _: Rmw, _: Type) -> bool {
        false
    }

    fn intrinsic(&self, _: &Function, name: &str) -> Option<IntrinsicKind> {
        select::math_function(name).is_some_and(|name| C::MATH.contains(&name)).then_some(IntrinsicKind::Pure)
    }

    fn lower(&self, f: &mut Function, facts: &dyn Facts) -> Result<()> {
        select::lower::<C>(f, facts)
    }

    fn leaf_cost(&self) -> Option<fn(&Function, Value) -> u32> {
        Some(select::leaf_cost::<C>)
    }

    fn aligns_loops(&self) -> bool {
        false
    }

    fn landing_registers(&self) -> RegSet {
        C::LANDING[0].set() | C::LANDING[1].set()
    }

    fn entry(&self, out: &mut Emitter) {
        C::entry(out);
    }

    fn flush(&self, out: &mut Emitter, is_end: bool) {
        C::place_literals(out, None, !is_end);
    }

    fn prologue(&self, out: &mut Emitter) {
        frame::prologue::<C>(out);
    }

    fn encode(&self, out: &mut Emitter, value: Value) {
        encode::encode::<C>(out, value);
    }

    fn encode_landing(&self, out: &mut Emitter, pad: Label) -> Result<()> {
        encode::landing::<C>(out, pad);
        Ok(())
    }

    fn lay_out_frame(&self, f: &Function, needs: FrameNeeds) -> Frame {
        frame::lay_out::<C>(f, needs)
    }

    fn encode_branch(&self, code: &mut Vec<u8>, kind: u32, form: usize, distance: i64) {
        C::encode_branch(code, kind, form, distance);
    }

    fn branch_forms(&self, kind: u32) -> &'static [BranchForm] {
        C::branch_forms(kind)
    }

    fn language(&self) -> Option<&dyn assembly::Language> {
        Some(self)
    }

    fn pad(&self, code: &mut Vec<u8>, size: usize) {
        let end = code.len() + size;
        while code.len() < end {
            C::nop(code);
        }
    }

    fn disassemble(&self, code: &[u8]) -> Vec<(usize, String)> {
        language::disassemble(C::SYNTAX, code)
    }
}

/// The DWARF numbers of `N` registers: word registers from 0, and from `words` on the floats from `first_float`.
pub const fn dwarf_numbers<const N: usize>(words: usize, first_float: usize) -> [u16; N] {
    let (mut numbers, mut index) = ([0; N], 0);
    while index < N {
        numbers[index] = if index < words { index } else { index - words + first_float } as u16;
        index += 1;
    }
    numbers
}
