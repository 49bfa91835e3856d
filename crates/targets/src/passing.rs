//! The parts of calling conventions that several CPUs have in common.

use weir_ir::{
    Align, ArgLoc, Assignment, Builder, CallTraits, Classified, Cond, Convention, Error, Function, Param, Reg, RegSet,
    Result, Signature, Slot, Type, Value, op,
};

const MAX_STACK: u64 = 1 << 30;

/// Places `size` more bytes among the stack arguments.
pub fn on_stack(assignment: &mut Assignment, size: u64, align: u64) -> Result<ArgLoc> {
    let offset = u64::from(assignment.stack_size).next_multiple_of(align);
    if offset + size > MAX_STACK {
        return Err(too_much_stack());
    }
    assignment.stack_size = (offset + size) as u32;
    Ok(ArgLoc::Stack(offset as u32))
}

fn too_much_stack() -> Error {
    Error::unsupported("passing more than 1 GiB on the stack")
}

pub fn too_many_results() -> Error {
    Error::unsupported("returning more values than fit in registers")
}

/// The members of an aggregate that has up to `most`, all floats or vectors of one size that `is_held`, and no padding.
pub fn homogeneous(f: &Function, ty: Type, most: usize, is_held: fn(Type) -> bool) -> Option<Vec<(Type, u32)>> {
    let members: Vec<_> = scalars(f, ty).take(most + 1).collect();
    let is_like_first = |&(member, _): &(Type, u32)| {
        is_held(member)
            && member.kind() == members[0].0.kind()
            && member.bytes() * members.len() as u32 == f.size_of(ty)
    };
    ((1..=most).contains(&members.len()) && members.iter().all(is_like_first)).then_some(members)
}

/// `size` bytes as parts of one type.
pub fn parts(part: Type, size: u32) -> Classified {
    Classified::Parts((0..size).step_by(part.bytes() as usize).map(|offset| (part, offset)).collect())
}

/// Through a pointer to a copy, or to where the result goes.
pub fn indirect(is_result: bool) -> Classified {
    if is_result { Classified::Memory } else { Classified::Reference }
}

/// Gives `class` each parameter and each result that is an aggregate, and says which it is.
pub fn classify(signature: &Signature, class: impl Fn(Type, bool) -> Classified) -> (Vec<Classified>, Vec<Classified>) {
    let class =
        |ty: Type, is_result| if ty.as_aggregate().is_some() { class(ty, is_result) } else { Classified::Scalar };
    let side = |params: &[Param], is_result| params.iter().map(|param| class(param.ty, is_result)).collect();
    (side(&signature.params, false), side(&signature.results, true))
}

/// The start of an assignment for a CPU that has one C convention, and extends integers to fill their registers.
pub fn plain_convention(signature: &Signature, word_bits: u32) -> Result<Assignment> {
    match signature.convention {
        Convention::C | Convention::Llvm => Ok(Assignment {
            extend_to: word_bits,
            is_extension_whole: true,
            extends_bools: true,
            ..Assignment::default()
        }),
        other => Err(Error::unsupported(format_args!("the calling convention {other:?} on this target"))),
    }
}

/// The runs of parameters that belong together, each after the index of its first.
pub fn groups(params: &[Param]) -> impl Iterator<Item = (usize, &[Param])> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let count = { params.get(next)?.passing }.parts_mut().map_or(1, |&mut parts| usize::from(parts).max(1));
        let first = next;
        next = params.len().min(first + count);
        Some((first, &params[first..next]))
    })
}

/// Gives each result the next of the registers of its kind.
pub fn results_in<'a>(results: &[Param], mut words: &'a [Reg], mut floats: &'a [Reg]) -> Result<Vec<Reg>> {
    let take = |result: &Param| if result.ty.is_word() { &mut words } else { &mut floats }.split_off_first().copied();
    results.iter().map(take).collect::<Option<_>>().ok_or_else(too_many_results)
}

/// The words of an argument list, for a convention that has the first few in registers.
pub struct Words {
    /// An even number at first.
    pub free: RegSet,
    size: u32,
    /// The bytes of the stack arguments so far.
    pub stack: u32,
    /// Whether those include room for the registers.
    is_reserving: bool,
    has_straddler: bool,
}

impl Words {
    pub fn new(free: RegSet, size: u32, is_reserving: bool) -> Self {
        Self { free, size, stack: 0, is_reserving, has_straddler: false }
    }

    /// Goes on at an even word.
    pub fn align(&mut self) {
        if self.free.len() % 2 == 1 {
            self.take();
        }
        if self.free.is_empty() {
            self.stack = self.stack.next_multiple_of(2 * self.size);
        }
    }

    pub fn take(&mut self) -> ArgLoc {
        let place =
            self.free.first().inspect(|reg| self.free -= reg.set()).map_or(ArgLoc::Stack(self.stack), ArgLoc::Reg);
        if self.is_reserving || matches!(place, ArgLoc::Stack(_)) {
            self.stack += self.size;
        }
        place
    }

    pub fn take_by_value(&mut self, size: u32, align: Align) -> Result<ArgLoc> {
        if u64::from(self.stack) + u64::from(size) > MAX_STACK {
            return Err(too_much_stack());
        } else if align.bytes() > self.size.into() {
            self.align();
        }
        let (home, before, count) = (self.home(), self.free, size.div_ceil(self.size));
        let in_registers = count.min(before.len() as u32);
        (0..in_registers).for_each(|_| _ = self.take());
        let start = self.stack;
        self.stack += (count - in_registers) * self.size;
        self.has_straddler |= 0 < in_registers && in_registers < count;
        Ok(if in_registers == 0 { ArgLoc::Stack(start) } else { ArgLoc::Straddling(home, before - self.free) })
    }

    /// Where the next word would be among the stack arguments.
    fn home(&self) -> i32 {
        self.stack as i32 - if self.is_reserving { 0 } else { self.free.len() as i32 * self.size as i32 }
    }

    pub fn finish(self, signature: &Signature, mut assignment: Assignment) -> Assignment {
        let is_variadic = signature.fixed_params.is_some();
        assignment.variadic_homes = is_variadic.then(|| (self.home(), self.free.iter().collect()));
        assignment.unused |= self.free;
        let needs_homes = is_variadic && !self.free.is_empty() || self.has_straddler;
        if !self.is_reserving {
            assignment.stack_size = self.stack;
            assignment.traits.set(CallTraits::HAS_HOMES, needs_homes);
        } else if is_variadic || needs_homes || assignment.params.iter().any(|place| matches!(place, ArgLoc::Stack(_)))
        {
            assignment.stack_size = self.stack + self.free.len() as u32 * self.size;
        }
        assignment
    }
}

/// The scalars that a value of type `ty` consists of, in order and with their offsets.
pub fn scalars(f: &Function, ty: Type) -> impl Iterator<Item = (Type, u32)> {
    let mut pending = vec![(ty, 0)];
    std::iter::from_fn(move || {
        loop {
            let (ty, offset) = pending.pop()?;
            let Some(aggregate) = ty.as_aggregate().map(|id| &f.aggregates[id]) else { return Some((ty, offset)) };
            let fields = aggregate.fields.iter().rev().filter(|_| aggregate.size > 0);
            pending.extend(fields.map(|&(ty, at)| (ty, offset + at)));
        }
    })
}

/// Stores the registers that may hold variadic arguments into a new slot of `size` bytes.
pub fn save_registers(b: &mut Builder, size: u64, values: &[(Reg, Value)], offset: impl Fn(Reg) -> i64) -> Slot {
    let slot = b.f.add_slot(size, Align::of(16));
    let area = b.f.slot_addr(slot, 0);
    values.iter().for_each(|&(reg, value)| _ = b.store(area, offset(reg), value, Align::of(8)));
    slot
}

/// How a `va_list` leads to the saved registers of one kind.
pub struct SaveArea {
    /// The field that counts bytes from the pointer in the field `base`. The registers are used up at `limit`.
    pub counter: i64,
    pub base: i64,
    pub limit: i64,
    pub step: i64,
    /// The field that points to the next argument on the stack, where each takes eight bytes.
    pub stack: i64,
}

/// `va_arg`, for a value that takes one register.
pub fn next_argument(b: &mut Builder, list: Value, ty: Type, area: SaveArea) -> Value {
    let address = next_place(b, list, area, |_, bytes| bytes);
    b.load(ty, address, 0, Align::of(4))
}

/// The address of that argument. `distance` turns the counter into bytes.
pub fn next_place(
    b: &mut Builder,
    list: Value,
    area: SaveArea,
    distance: impl Fn(&mut Builder, Value) -> Value,
) -> Value {
    let (pointer, align) = (b.f.target.pointer, Align::of(4));
    let used = b.load(Type::I32, list, area.counter, align);
    let [stack, saved] = [area.stack, area.base].map(|offset| b.load(pointer, list, offset, align));
    let (is_saved, count) = (b.cmp_const(Cond::Lt, used, area.limit), b.resize(op::Sext, used, b.f.target.word()));
    let distance = distance(b, count);
    let (saved, more, rest) =
        (b.binary(op::PtrAdd, saved, distance), b.binary_const(op::Add, used, area.step), b.offset(stack, 8));
    for (offset, if_saved, otherwise) in [(area.counter, more, used), (area.stack, stack, rest)] {
        let next = b.select(is_saved, if_saved, otherwise);
        b.store(list, offset, next, align);
    }
    b.select(is_saved, saved, stack)
}
