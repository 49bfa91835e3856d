//! A target's calling conventions.

use crate::{Align, Builder, CallTraits, Function, Reg, RegSet, Result, Signature, Slot, Target, Type, Value, op};

pub trait Abi: Sync {
    /// How each parameter and each result of a [`Convention::C`] signature with aggregates is passed.
    fn classify(&self, f: &Function, signature: &Signature) -> (Vec<Classified>, Vec<Classified>);
    /// How a float, a vector or a wide integer travels, if not by default: in a register of its own type where there
    /// is one, and else as its bits or lane by lane.
    fn carry(&self, _: &Signature, _: Type, _is_result: bool) -> Option<Classified> {
        None
    }
    /// Where the parameters and results go. All are of legal scalar types.
    /// Results that do not fit in registers are an error, on which shared code returns them through a hidden pointer.
    fn assign(&self, signature: &Signature) -> Result<Assignment>;
    /// How far the stack arguments start above the address by which an unwinder knows the frame.
    fn arguments_above_frame_address(&self) -> i64 {
        0
    }
    /// The limit on the alignment of a field, which is otherwise its size.
    fn most_alignment(&self, _: Type) -> u64 {
        u64::MAX
    }
    /// Whether `f` passes vectors in registers that are wider than [`Isa::vector_bits`].
    fn has_wider_vectors(&self, _f: &Function) -> bool {
        false
    }
    /// Whether `assign` needs the parts of an aggregate marked as a [`Passing::Group`].
    fn has_groups(&self) -> bool {
        false
    }
    /// The type `va_list`, unless it is a pointer into the stack arguments.
    fn va_list(&self) -> Option<&dyn VaList> {
        None
    }
    /// Present if `assign` may give one register to two values, a word register to a float, or several places to one.
    fn packing(&self) -> Option<&dyn Packing> {
        None
    }
}

/// A `va_list` that leads to saved registers.
pub trait VaList: Sync {
    /// The bytes that `va_copy` copies.
    fn size(&self) -> u32;
    /// The registers in which a function may receive arguments beyond those of `fixed`, with their types.
    fn registers(&self, fixed: &Assignment) -> Vec<(Reg, Type)>;
    /// At the function's entry, saves `values`, which arrived in those registers.
    fn save(&self, builder: &mut Builder, values: &[(Reg, Value)]) -> Slot;
    /// Fills the one at `list`. `saved` is from `save`; `incoming` holds the stack arguments.
    fn start(&self, builder: &mut Builder, list: Value, fixed: &Assignment, saved: Slot, incoming: Slot);
    /// Takes the next argument, if it is of a type that travels whole.
    fn next(&self, builder: &mut Builder, list: Value, ty: Type) -> Option<Value>;
}

/// Two values in one register, of which the first is in the lower half. Only these ops reach a register that is never
/// allocated, so there is no whole value for one.
pub trait Packing: Sync {
    fn join(&self, builder: &mut Builder, reg: Reg, halves: [Value; 2]) -> Option<Value>;
    fn part(&self, builder: &mut Builder, reg: Reg, whole: Option<Value>) -> [Value; 2];
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Classified {
    /// Not an aggregate.
    Scalar,
    /// As scalars, each holding the aggregate's bytes from an offset on.
    Parts(Vec<(Type, u32)>),
    /// As a `ByVal` parameter, or through a `StructReturn` pointer.
    Memory,
    /// A parameter that is a pointer to the caller's copy.
    Reference,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Assignment {
    /// An `i32` on the stack is written with the rest of its 8 bytes. No rule asks for that, but other compilers do it,
    /// and there is hand-written assembly that reads all 8.
    pub fills_stack_words: bool,
    pub params: Vec<ArgLoc>,
    /// Further places that a caller fills, each after the index of its parameter.
    pub copies: Vec<(usize, ArgLoc)>,
    pub results: Vec<Reg>,
    pub stack_size: u32,
    /// Extended parameters and results are widened to at least this many bits.
    pub extend_to: u32,
    /// That fills the register, and the receiver may rely on it.
    pub is_extension_whole: bool,
    /// A plain `i1` is sent as a byte that is 0 or 1.
    pub extends_bools: bool,
    /// The registers that further parameters could have taken.
    pub unused: RegSet,
    /// If a `va_list` is a pointer into the stack arguments: the offset of the first that matches the `...`, and the
    /// registers that the callee stores from there on, a word each. A negative offset needs [`CallTraits::HAS_HOMES`].
    pub variadic_homes: Option<(i32, Vec<Reg>)>,
    /// A constant that the caller must put in a register, such as a count of vector arguments.
    pub extra: Option<(Reg, i64)>,
    /// Where the callee hands its `StructReturn` pointer back.
    pub returned_pointer: Option<Reg>,
    /// The registers that the callee must keep besides the target's callee-saved ones, each with its whole type.
    pub preserved: Vec<(Reg, Type)>,
    /// What the expanded signature remembers of its convention.
    pub traits: CallTraits,
    /// A result that the caller ignores must still be taken from its register.
    pub must_take_results: bool,
    /// What a call with this signature is, if no code can make one.
    pub refused_call: Option<&'static str>,
    /// A CPU feature that a function with this signature cannot use, and what to call that combination.
    pub refused_feature: Option<(&'static str, &'static str)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgLoc {
    Reg(Reg),
    /// An offset into the stack arguments. For `ByVal`, the copy is there.
    Stack(u32),
    /// The parameter is itself the address of this offset into the stack arguments.
    Address(u32),
    /// A `ByVal` whose first words are in registers. They belong at this offset, where the rest follows them.
    Straddling(i32, RegSet),
}

impl Target {
    pub fn va_list_size(&self) -> u32 {
        self.abi.va_list().map_or(self.pointer.bytes(), VaList::size)
    }
}

impl Builder<'_> {
    /// Takes the next argument from the `va_list` at `list`, if it is of a type that travels whole.
    pub fn va_arg(&mut self, list: Value, ty: Type) -> Option<Value> {
        let target = self.f.target;
        if let Some(own) = target.abi.va_list() {
            return own.next(self, list, ty);
        } else if !(ty == Type::F64 || ty.is_word() && ty.bits() <= 64) {
            return None;
        }
        let (step, align) =
            (i64::from(ty.bytes().max(target.pointer.bytes())), Align::of(target.pointer.bytes().into()));
        let mut address = self.load(target.pointer, list, 0, align);
        if ty.bytes() > target.pointer.bytes() {
            let bits = self.bitcast(address, target.word());
            let padding = self.binary_const(op::And, bits, step / 2);
            address = self.binary(op::PtrAdd, address, padding);
        }
        let rest = self.offset(address, step);
        self.store(list, 0, rest, align);
        Some(self.load(ty, address, 0, align))
    }
}
