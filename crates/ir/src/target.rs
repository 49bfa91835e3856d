//! The contract between shared code and a CPU: data in [`Target`], behaviour in [`Abi`] and [`Isa`].

use crate::{
    Abi, Align, Emitter, Error, Facts, Function, Label, Op, OpRow, Reg, RegSet, RegisterAbi, Result, Rmw, Type, Value,
    ValueData, assembly, support,
};

pub struct Target {
    pub triple: &'static str,
    pub pointer: Type,
    pub big_endian: bool,
    /// A word that is not aligned to its size is accessed byte by byte, so the optimizer makes no such access.
    pub strict_alignment: bool,
    /// The integer widths that lowering handles besides `i1`, ascending.
    pub int_widths: &'static [u32],
    /// The float widths that lowering can hold in registers, load, store and pass.
    pub float_widths: &'static [u32],
    pub ops: &'static [OpRow],
    /// What becomes of each CPU feature that a function may name.
    pub features: &'static support::SupportTable,

    pub register_names: &'static [&'static str],
    /// The registers to allocate to integers and pointers. Lower numbers are preferred.
    pub word_regs: RegSet,
    pub float_regs: RegSet,
    /// The registers that hold a bit for each lane of a vector. Only machine ops make such values.
    pub mask_regs: RegSet,
    pub callee_saved: RegSet,
    /// Holds the return address, so a call destroys it and a function that uses it must save it.
    pub link: RegSet,
    /// The callee-saved registers of which a callee keeps only the low 64 bits.
    pub partly_saved: RegSet,
    /// Where the address of an indirect tail call may be.
    pub tail_call_regs: RegSet,
    /// Allocated like any other register in functions that need no frame pointer.
    pub frame_pointer: Reg,
    /// Kept for addressing locals in a frame that is both over-aligned and dynamic.
    pub base_pointer: Reg,
    pub stack_align: Align,
    pub function_align: Align,
    /// What the address of every symbol must be a multiple of.
    pub symbol_align: Align,

    /// The DWARF number of each register.
    pub dwarf_registers: &'static [u16],
    pub dwarf_return_address: u16,
    /// Present if exceptions find their way by an index of opcodes, and the [`Unwind`] rules serve only debuggers.
    pub indexed_unwinding: Option<IndexedUnwinding>,
    /// The relocation for an entry of a jump table: four bytes that hold an address less their own.
    pub table_relocation: u32,
    /// Without it, the probes of sanitizers, fuzzers and profilers are refused.
    pub probe_runtimes: Option<ProbeRuntimes>,

    pub abi: &'static dyn Abi,
    pub register_abi: RegisterAbi,
    pub isa: &'static dyn Isa,
}

/// What the runtimes that probes call expect on a target.
#[derive(Clone, Copy)]
pub struct ProbeRuntimes {
    /// Where AddressSanitizer's shadow memory starts.
    pub shadow_start: i64,
    /// The routine that counts calls for gprof.
    pub mcount: &'static str,
    /// Whether that is given the return address. Otherwise it finds that through the frame pointer.
    pub mcount_takes_caller: bool,
}

/// Gives the words that come before a function's table of handlers, from its [`Code::unwind_opcodes`].
pub type IndexedUnwinding = fn(&[u8]) -> Vec<u8>;

/// Instruction selection and encoding.
pub trait Isa: Sync {
    /// Whether `lower` handles this generic op at a legal type. Shared code expands the others where it can.
    /// For a conversion between integers and floats, `ty` is the integer type; for a test, that of its operands.
    fn supports(&self, f: &Function, op: Op, ty: Type) -> bool;

    /// Whether the CPU computes with this float type. Shared code calls the compiler's runtime for the others.
    fn computes_with(&self, _float: Type) -> bool {
        true
    }

    /// Whether it converts between `f16` and the types that it computes with.
    fn converts_halves(&self) -> bool {
        false
    }

    /// Whether a sum may use a product that is not rounded.
    fn fuses_products(&self, _f: &Function) -> bool {
        false
    }
    /// Whether the top bit of a NaN's fraction is set in the signalling ones, and not in the quiet ones.
    fn marks_signalling_nans(&self) -> bool {
        false
    }
    /// How `f` reaches the function of the compiler's runtime that GCC calls `name`.
    fn routine(&self, _f: &Function, _name: &str) -> Routine {
        Routine::Usual
    }
    /// Gives the alignment that a plain access to a type needs, if any does. Shared code divides the others.
    fn least_alignment(&self) -> Option<fn(&Function, Type) -> u32> {
        None
    }
    /// Present if the CPU's atomic accesses are all relaxed. Shared code then adds fences, and expands the `Fence`
    /// and each width of `AtomicCas` that the target does not support.
    fn fencing(&self) -> Option<Fencing> {
        None
    }
    /// Whether a call can become a jump, as far as the callee's place matters.
    fn may_jump(&self, _f: &Function, _facts: &dyn Facts, _call: Value) -> bool {
        true
    }
    /// Whether `lower` handles this `AtomicRmw`. Shared code writes a loop around `AtomicCas` for the others.
    fn supports_rmw(&self, f: &Function, rmw: Rmw, ty: Type) -> bool;

    /// The width of the widest vector registers that `f` may use, or 0. Each power of two from 128 up to it is legal.
    fn vector_bits(&self, _f: &Function) -> u32 {
        0
    }

    /// Whether `lower` handles this lane-by-lane op, `VFromBits` or `VSignBits`, with a first operand of the type `from`.
    /// Both types are legal. It must handle the other vector ops on all legal types, with constants as indexes.
    fn supports_vector(&self, _f: &Function, _data: &ValueData, _from: Type) -> bool {
        false
    }

    /// About how many instructions one register of a vector op takes, which `supports_vector` allows.
    /// For `VShuffle`, that is for each register from which it picks lanes in no regular order.
    fn vector_cost(&self, _f: &Function, _op: Op, _vector: Type) -> u32 {
        1
    }

    /// The intrinsic that loads or stores only the lanes of one register which a mask sets.
    /// Its operands are the address, the mask and what is stored.
    fn masked_access(&self, _f: &Function, _lane: Type, _is_store: bool) -> Option<&'static str> {
        None
    }

    /// Whether `f` may use the registers of floats and vectors at all.
    fn has_float_registers(&self, _f: &Function) -> bool {
        true
    }

    /// Whether the encoder heeds this attribute. A function that asks for another is refused.
    fn heeds(&self, _protection: Protection) -> bool {
        false
    }

    /// The registers of the target that the features of `f` do not bring.
    fn missing_registers(&self, _f: &Function) -> RegSet {
        RegSet::EMPTY
    }

    /// How the target's own operation `name` behaves, if `f` may use it.
    fn intrinsic(&self, _f: &Function, _name: &str) -> Option<IntrinsicKind> {
        None
    }

    /// Rewrites every generic op that is not portable into machine ops, or names one that it cannot.
    fn lower(&self, f: &mut Function, facts: &dyn Facts) -> Result<()>;

    /// Whether one instruction can access two neighbouring vectors and step their pointer.
    fn accesses_vector_pairs(&self) -> bool {
        false
    }

    /// How many instructions make a leaf in a register, if that can be worth a register throughout a loop.
    fn leaf_cost(&self) -> Option<fn(&Function, Value) -> u32> {
        None
    }

    /// After scheduling, moves next to each other the values that the encoder can merge.
    fn arrange(&self, _f: &mut Function) {}

    /// What [`CodeBuffer::mode`] is while `f` is encoded.
    fn encoding_mode(&self, _f: &Function) -> u8 {
        0
    }

    /// Whether a hot loop is worth padding before it.
    fn aligns_loops(&self) -> bool {
        true
    }

    /// What an unwinder overwrites on its way to a landing pad, if a callee would have kept any of it.
    fn landing_registers(&self) -> RegSet {
        RegSet::EMPTY
    }

    /// Appends what comes first, even where the prologue comes later.
    fn entry(&self, _: &mut Emitter) {}
    /// Appends the data that is still waiting for a place among the instructions, since assembly of unknown size or
    /// the function's end is next.
    fn flush(&self, _: &mut Emitter, _is_end: bool) {}
    /// Appends the machine code of the whole function's prologue.
    fn prologue(&self, out: &mut Emitter);

    /// Appends the machine code of a machine op or a portable op. `Return` and `TailCall` include the epilogue.
    /// It is not called for ops without code: phis, `Entry`, `Param`, `Result`, lifetimes and `Unreachable`.
    fn encode(&self, out: &mut Emitter, value: Value);

    /// Whether the successors of this machine op need that mark.
    fn is_tracked_jump(&self, _terminator: Op) -> bool {
        false
    }

    /// Appends the mark that lets an indirect branch arrive here, if the CPU has one.
    fn mark_branch_target(&self, _: &mut Emitter, _: Arrival) {}

    /// Appends the code that puts what an unwinder hands to a landing pad into the `Landing` slot, and jumps to `pad`.
    fn encode_landing(&self, _: &mut Emitter, _pad: Label) -> Result<()> {
        Err(Error::unsupported("exception handling on this target"))
    }

    /// Places the frame's parts; see [`Frame`].
    fn lay_out_frame(&self, f: &Function, needs: FrameNeeds) -> Frame;

    /// Appends a jump of `kind` in its form `form`, to `distance` bytes after the jump's first byte.
    fn encode_branch(&self, code: &mut Vec<u8>, kind: u32, form: usize, distance: i64);

    /// The encodings of a jump of `kind`, shortest first.
    fn branch_forms(&self, kind: u32) -> &'static [BranchForm];

    /// The assembly language, if the target has inline assembly and assembler text.
    fn language(&self) -> Option<&dyn assembly::Language> {
        None
    }

    /// Appends `size` bytes that do nothing, or the next larger size that instructions can have.
    fn pad(&self, code: &mut Vec<u8>, size: usize);

    /// Fills in a reference at `offset` in `code` to the place `target` in it, for the relocation `kind`.
    /// `target` includes the reference's addend. Returns false if only the linker can.
    fn patch(&self, _code: &mut [u8], _offset: usize, _kind: u32, _target: i64) -> bool {
        false
    }

    /// The instructions of `code` as (offset, text).
    fn disassemble(&self, code: &[u8]) -> Vec<(usize, String)>;
}

/// The attributes that only some targets have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protection {
    MarkedBranchTargets,
    SignedReturn,
    ClearedRegisters,
    RealignedStack,
}

/// The kinds of indirect branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrival {
    Call,
    Jump,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntrinsicKind {
    Pure,
    /// Pure, and each half of the result depends only on that half of the operands that are as wide.
    Divisible,
    Effect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Routine {
    Usual,
    /// It takes and gives floats as integers, and may have another name.
    OnIntegers(Option<&'static str>),
    /// `lower` handles an `IntrinsicEffect` of that name. A float without registers is passed by address, and so is
    /// such a result, first.
    Inline,
    Missing,
}

/// On which side of a sequentially consistent access the full fence goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fencing {
    Leading,
    Trailing,
}

pub struct BranchForm {
    pub size: u8,
    /// The distances that it reaches, from its first byte.
    pub reach: std::ops::RangeInclusive<i64>,
}

/// What a frame must hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FrameNeeds {
    /// The size and alignment of the area for locals and spills.
    pub locals: u32,
    pub align: Align,
    /// The size of the area for stack arguments, which stays at the stack pointer.
    pub outgoing: u32,
    /// The callee-saved registers that were allocated. Leaves out a frame or base pointer that is in use as such.
    pub saved: RegSet,
    /// All registers that the code writes, if it is to clear those.
    pub used: RegSet,
    /// The stack pointer may not be aligned at the entry.
    pub is_misaligned: bool,
    pub calls: bool,
    pub dynamic: bool,
    pub frame_pointer: bool,
    pub base_pointer: bool,
    /// Stack maps want the locals addressed by the frame pointer. An over-aligned frame ignores this.
    pub has_stack_maps: bool,
}

/// Where the parts of a frame start, after the prologue, each as a register and an offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame {
    pub needs: FrameNeeds,
    pub locals: (Reg, i32),
    pub incoming: (Reg, i32),
    pub outgoing: (Reg, i32),
    /// How far the prologue lowers the stack pointer, besides pushing registers.
    pub size: u32,
}

impl Target {
    #[inline]
    pub fn row(&self, op: Op) -> &'static OpRow {
        let number = op.0 as usize;
        crate::ops::ROWS.get(number).unwrap_or_else(|| &self.ops[number - Op::FIRST_MACHINE])
    }

    /// The generic ops, then the target's.
    pub fn all_ops(&self) -> impl Iterator<Item = Op> {
        let machine = Op::FIRST_MACHINE..Op::FIRST_MACHINE + self.ops.len();
        (0..crate::ops::ROWS.len()).chain(machine).map(|number| Op(number as u16))
    }

    /// Fails if they ask for code that is not made for this target.
    pub fn check_attributes(&self, attributes: &crate::Attributes) -> Result<()> {
        let wishes = [
            (Protection::MarkedBranchTargets, attributes.mark_branch_targets, "marking branch targets"),
            (Protection::SignedReturn, attributes.signed_return != Default::default(), "signing return addresses"),
            (Protection::ClearedRegisters, attributes.cleared_registers.any, "clearing registers on return"),
            (Protection::RealignedStack, attributes.realign_stack, "realigning the stack"),
        ];
        if let Some((.., what)) = wishes.iter().find(|&&(wish, is_asked, _)| is_asked && !self.isa.heeds(wish)) {
            return Err(Error::unsupported(format_args!("{what} on {}", self.triple)));
        }
        for feature in attributes.features.split(',').filter(|feature| !feature.is_empty()) {
            let support = self.features.get_signed(feature);
            if !support.is_accepted() {
                return Err(Error::unsupported(format_args!("the CPU feature {}", support.describe(feature))));
            }
        }
        Ok(())
    }

    /// The type `ref`.
    #[inline]
    pub fn reference(&self) -> Type {
        Type::reference(self.pointer.bits())
    }

    /// The integer type as wide as a pointer.
    #[inline]
    pub fn word(&self) -> Type {
        Type::int(self.pointer.bits())
    }

    #[inline]
    pub fn regs_for(&self, ty: Type) -> RegSet {
        if ty.is_word() {
            self.word_regs
        } else if ty.lane() == Type::BOOL {
            self.mask_regs
        } else {
            self.float_regs - self.too_narrow_for(ty)
        }
    }

    /// All that are allocated.
    #[inline]
    pub fn all_regs(&self) -> RegSet {
        self.word_regs | self.float_regs | self.mask_regs
    }

    /// The callee-saved registers in which a value of type `ty` does not survive a call.
    #[inline]
    pub fn too_narrow_for(&self, ty: Type) -> RegSet {
        if ty.bits() > 64 { self.partly_saved } else { RegSet::EMPTY }
    }

    /// The registers that only a function with a frame may change.
    #[inline]
    pub fn needs_saving(&self) -> RegSet {
        self.callee_saved | self.link
    }

    #[inline]
    pub fn caller_saved(&self) -> RegSet {
        self.all_regs() - self.callee_saved
    }
}

impl PartialEq for Target {
    fn eq(&self, other: &Self) -> bool {
        self.triple == other.triple
    }
}

impl Eq for Target {}

impl std::fmt::Debug for Target {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(self.triple)
    }
}
