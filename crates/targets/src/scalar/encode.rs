//! Machine code for the portable ops and those of `shared.ops`.

use weir_ir::{
    CodeBuffer, Destination, Emitter, Function, Label, Loc, Mark, Op, Reg, TlsModel, Traits, Type, Value, ValueData, op,
};

use super::{
    Cpu, frame,
    select::SYMBOL_REACH,
    shared::{
        field,
        op::{FLOAD, FLOADalone, FSTORE, STORE},
    },
};
use crate::encoding::{self, Callee};

#[derive(Clone, Copy)]
pub enum Encoding {
    /// By the target.
    Written(fn(&mut Emitter, &Site)),
    Load,
    Store,
    Extend,
    Alloca,
    StackSave,
    StackRestore,
    FrameAddress,
    ReturnAddress,
    SetJump,
    LongJump,
}

/// A machine op with its registers: the result's and then the operands'. Register 0 stands for none.
pub struct Site {
    pub value: Value,
    pub aux: i64,
    pub regs: [Reg; 5],
}

#[derive(Clone, Copy)]
pub struct Access {
    pub size: i64,
    pub is_store: bool,
    pub is_float: bool,
    pub is_signed: bool,
}

#[derive(Clone, Copy)]
pub enum Address {
    Offset(Reg, i64),
    Indexed {
        base: Reg,
        index: Reg,
        scale: i64,
        offset: i64,
    },
    /// It is aligned to the size of the access.
    Near(Destination, i64),
}

/// Where a call or a jump leads.
#[derive(Clone, Copy)]
pub enum Goal {
    Register(Reg),
    Symbol { to: Destination, is_local: bool },
}

impl Access {
    /// That of a shared op with these fields.
    pub fn of(op: Op, aux: i64) -> Self {
        let (size, is_signed) = (field::LOAD::size(aux), field::LOAD::signed(aux) != 0);
        Self {
            size,
            is_store: matches!(op, STORE | FSTORE),
            is_float: [FLOAD, FSTORE, FLOADalone].contains(&op),
            is_signed,
        }
    }

    pub fn load(ty: Type) -> Self {
        Self { size: ty.bytes().into(), is_store: false, is_float: ty.is_float(), is_signed: false }
    }

    pub fn store(ty: Type) -> Self {
        Self { is_store: true, ..Self::load(ty) }
    }
}

impl Site {
    /// Operand `index`, if it is an `Imm`.
    pub fn immediate(&self, f: &Function, index: usize) -> Option<i64> {
        Some(&f[f.arg(self.value, index)]).filter(|operand| operand.op == op::Imm).map(|operand| operand.aux)
    }

    pub fn symbol(&self, f: &Function) -> Destination {
        Destination::Symbol(f[self.value].reference.symbol().expect("the op names a symbol"))
    }

    pub fn tls_model(&self, out: &Emitter) -> Option<TlsModel> {
        out.facts.symbol(&out.f.symbols[out.f[self.value].reference.symbol()?]).tls
    }

    /// The address of an op with the fields of `LOAD`, whose base is operand `first`.
    pub fn address(&self, out: &Emitter, first: usize) -> Address {
        let (reference, offset, base) =
            (out.f[self.value].reference, field::LOAD::offset(self.aux), self.regs[first + 1]);
        if let Some(symbol) = reference.symbol() {
            Address::Near(Destination::Symbol(symbol), offset)
        } else if let Some((base, start)) = reference.slot().map(|slot| out.slot_address(slot)) {
            Address::Offset(base, i64::from(start) + offset)
        } else if let Some(index) = out.f.locations.arg(self.value, first + 1).reg() {
            Address::Indexed { base, index, scale: field::LOAD::scale(self.aux), offset }
        } else {
            Address::Offset(base, offset)
        }
    }
}

pub fn encode<C: Cpu>(out: &mut Emitter, value: Value) {
    let (f, op) = (out.f, out.f[value].op);
    if !out.code.literals.is_empty() {
        let edges = if f.is(value, Traits::TERMINATOR) { f.succs(f[value].block()).len() } else { 0 };
        C::place_literals(out, Some(4 * edges), true);
    }
    let (start, previous) = (out.code.mark(), C::MERGE.and_then(|_| last_word(&out.code)));
    match op {
        op::Transfer | op::Copy => transfer::<C>(out, value),
        op::Jump => jump::<C>(out, out.successor(value, 0)),
        op::Call | op::Invoke => {
            let goal = goal::<C>(out, value, C::CALLEE);
            C::call(out, goal);
            out.code.open = None;
            if op == op::Invoke {
                leave_in_slot::<C>(out, encoding::results_for_slot(f, value));
                jump::<C>(out, out.successor(value, 0));
            }
        }
        op::IndirectJump => {
            C::jump(out, Goal::Register(f.locations.arg(value, 0).reg().expect("an address is in a register")))
        }
        op::TailCall => {
            let goal = goal::<C>(out, value, C::CALLEE.or(Some(C::SCRATCH)));
            frame::epilogue::<C>(out, |out| C::jump(out, goal));
        }
        op::Return => frame::epilogue::<C>(out, C::ret),
        op::Lookup => lookup::<C>(out, value),
        op::Trap | op::DebugTrap => {
            C::trap(out);
            out.code.open = None;
        }
        _ => machine_op::<C>(out, value),
    }
    if let Some((merge, previous)) = C::MERGE.zip(previous)
        && out.code.mark() == (Mark { bytes: start.bytes + 4, ..start })
        && out.facts.options().optimize
        && !f.attributes.no_optimize
        && let Some(merged) = last_word(&out.code).and_then(|word| merge(previous, word))
    {
        out.code.bytes.truncate(start.bytes as usize - 4);
        out.code.bytes.extend(merged.to_le_bytes());
        out.code.open = Some(start);
    }
    if !out.code.literals.is_empty() && matches!(op, op::Return | op::TailCall) {
        C::place_literals(out, Some(0), false);
    }
}

/// The last instruction, if it has no relocation and only it leads here.
pub fn last_word(code: &CodeBuffer) -> Option<u32> {
    let end = code.open.filter(|&open| open == code.mark())?;
    let is_relocated = code.references.last().is_some_and(|reference| reference.0.bytes + 4 >= end.bytes);
    code.bytes.last_chunk().filter(|_| !is_relocated).map(|&word| u32::from_le_bytes(word))
}

fn machine_op<C: Cpu>(out: &mut Emitter, value: Value) {
    let (f, ValueData { op, aux, .. }) = (out.f, out.f[value]);
    let mut regs = [f.locations.result(value).reg().unwrap_or(Reg(0)), Reg(0), Reg(0), Reg(0), Reg(0)];
    for (index, reg) in regs[1..].iter_mut().enumerate().take(f.args(value).len()) {
        *reg = f.locations.arg(value, index).reg().unwrap_or(Reg(0));
    }
    let (site, [to, x, _, stored, _]) = (Site { value, aux, regs }, regs);
    let (pointer, frame_pointer) = (f.target.pointer, f.target.frame_pointer);
    let word = |base: Reg, index: u32| Address::Offset(base, (index * pointer.bytes()).into());
    // The buffer of `SetJump` holds these. The second is where to go on.
    let resumed = [frame_pointer, C::SCRATCH, C::SP].into_iter().chain(C::TABLE).zip(0..);
    match C::ENCODINGS[usize::from(op.0) - Op::FIRST_MACHINE] {
        Encoding::Written(write) => {
            let start = out.code.bytes.len();
            write(out, &site);
            // A sequence may branch to its own end.
            if out.code.bytes.len() > start + 4 {
                out.code.open = None;
            }
        }
        Encoding::Load => C::access(out, Access::of(op, aux), to, site.address(out, 0)),
        Encoding::Store => C::access(out, Access::of(op, aux), stored, site.address(out, 0)),
        Encoding::Extend => C::extend(out, to, x, field::EXTEND::bits(aux), field::EXTEND::signed(aux) != 0),
        Encoding::Alloca => frame::alloca::<C>(out, to, x, aux),
        Encoding::StackSave => C::copy(out, to, C::SP),
        Encoding::StackRestore => C::set_stack(out, x),
        Encoding::FrameAddress => C::copy(out, to, frame_pointer),
        Encoding::ReturnAddress => C::access(out, Access::load(pointer), to, word(frame_pointer, 1)),
        Encoding::SetJump => {
            let [again, done] = [(); 2].map(|()| out.code.new_label());
            C::near_address(out, C::SCRATCH, Destination::Label(again), 0);
            resumed.for_each(|(reg, index)| C::access(out, Access::store(pointer), reg, word(x, index)));
            C::constant(out, to, 0);
            C::branch(out, C::ALWAYS, done);
            out.code.bind(again);
            C::constant(out, to, 1);
            out.code.bind(done);
        }
        Encoding::LongJump => {
            resumed.for_each(|(reg, index)| C::access(out, Access::load(pointer), reg, word(x, index)));
            C::jump(out, Goal::Register(C::SCRATCH));
        }
    }
}

pub fn jump<C: Cpu>(out: &mut Emitter, to: Label) {
    if out.fallthrough != Some(to) {
        C::branch(out, C::ALWAYS, to);
        C::place_literals(out, Some(0), false);
    }
}

/// The kind of branch to take, where to, and where else to go, so that the next block needs no jump.
pub fn arms<C: Cpu>(out: &Emitter, terminator: Value, kind: u32) -> (u32, [Label; 2]) {
    let [yes, no] = [0, 1].map(|index| out.successor(terminator, index));
    if out.fallthrough == Some(yes) { (C::opposite(kind), [no, yes]) } else { (kind, [yes, no]) }
}

/// To the first successor of `terminator` if the branch `kind` is taken, and else to the second.
pub fn branch<C: Cpu>(out: &mut Emitter, terminator: Value, kind: u32) {
    let (kind, [taken, otherwise]) = arms::<C>(out, terminator, kind);
    C::branch(out, kind, taken);
    jump::<C>(out, otherwise);
}

/// The callee of a call. An address goes into `reg`, if there is one.
fn goal<C: Cpu>(out: &mut Emitter, call: Value, reg: Option<Reg>) -> Goal {
    let (f, is_jump) = (out.f, out.f[call].op == op::TailCall);
    let is_local = f.direct_callee(call).is_some_and(|symbol| out.facts.symbol(&f.symbols[symbol]).local);
    match (encoding::callee(f, out.facts, call), reg) {
        (Callee::Register(from), None) => return Goal::Register(from),
        (Callee::Register(from), Some(to)) => C::copy(out, to, from),
        // The table is gone after the epilogue.
        (Callee::Direct(to), _)
            if !(is_jump && C::TABLE.is_some_and(|table| f.target.callee_saved.contains(table))) =>
        {
            return Goal::Symbol { to, is_local };
        }
        (Callee::Direct(to) | Callee::InTable(to), _) => C::far_address(out, reg.unwrap_or(C::SCRATCH), to),
    }
    Goal::Register(reg.unwrap_or(C::SCRATCH))
}

pub fn landing<C: Cpu>(out: &mut Emitter, pad: Label) {
    out.code.open = None;
    leave_in_slot::<C>(out, C::LANDING.into_iter().zip([out.f.target.pointer, Type::I32]));
    C::branch(out, C::ALWAYS, pad);
    C::place_literals(out, Some(0), false);
}

fn leave_in_slot<C: Cpu>(out: &mut Emitter, values: impl Iterator<Item = (Reg, Type)>) {
    for (reg, ty, base, offset) in encoding::landing_places(out, values) {
        C::access(out, Access::store(ty), reg, Address::Offset(base, offset.into()));
    }
}

fn lookup<C: Cpu>(out: &mut Emitter, value: Value) {
    let [to, mut index] =
        [out.f.locations.result(value), out.f.locations.arg(value, 0)].map(|loc| loc.reg().unwrap_or(Reg(0)));
    let (ty, table) = (out.f[value].ty, out.code.lookup_table(out.f, value));
    let (access, mut scale) =
        (Access { is_signed: C::SIGNS_WORDS && ty == Type::I32, ..Access::load(ty) }, ty.bytes().ilog2().into());
    if scale > C::indexes(access, 0).unwrap_or(0) {
        C::shift_left(out, to, index, scale);
        (index, scale) = (to, 0);
    }
    C::near_address(out, C::SCRATCH, table, 0);
    C::access(out, access, to, Address::Indexed { base: C::SCRATCH, index, scale, offset: 0 });
}

fn transfer<C: Cpu>(out: &mut Emitter, value: Value) {
    let (f, source) = (out.f, &out.f[out.f.arg(value, 0)]);
    // A word keeps its upper bits, of which selection may know. A debugger looks for the low ones where a word has them.
    let ty = if source.ty.is_word() { f.target.pointer } else { source.ty };
    let in_slot = |out: &Emitter, slot| {
        let (base, offset) = out.slot_address(slot);
        Address::Offset(base, i64::from(offset) + if f.target.big_endian { 8 - i64::from(ty.bytes()) } else { 0 })
    };
    match (f.locations.result(value), f.locations.arg(value, 0)) {
        (Loc::Reg(to), Loc::None) => materialize::<C>(out, to, source),
        (Loc::Reg(to), Loc::Reg(from)) if to == from => {}
        (Loc::Reg(to), Loc::Reg(from)) => C::copy(out, to, from),
        (Loc::Reg(to), Loc::Slot(slot)) => C::access(out, Access::load(ty), to, in_slot(out, slot)),
        (Loc::Slot(slot), Loc::Reg(from)) => C::access(out, Access::store(ty), from, in_slot(out, slot)),
        _ => panic!("a transfer has no register"),
    }
}

fn materialize<C: Cpu>(out: &mut Emitter, to: Reg, &ValueData { op, ty, aux, reference, .. }: &ValueData) {
    match (reference.slot().map(|slot| out.slot_address(slot)), reference.symbol()) {
        (Some((base, start)), _) => C::add_offset(out, to, base, i64::from(start) + aux),
        (_, Some(id)) => {
            let is_local = out.facts.symbol(&out.f.symbols[id]).local;
            let within = if is_local && aux.unsigned_abs() < SYMBOL_REACH { aux } else { 0 };
            if is_local {
                C::near_address(out, to, Destination::Symbol(id), within)
            } else {
                C::far_address(out, to, Destination::Symbol(id))
            }
            if aux != within {
                C::add_offset(out, to, to, aux);
            }
        }
        _ if op == op::LabelAddr => C::near_address(out, to, Destination::Address(aux as u32), 0),
        _ if ty.is_float() => {
            let size = ty.bytes() as usize;
            let literal = match out.f.target.big_endian {
                true => out.code.constant(&aux.to_be_bytes()[8 - size..]),
                false => out.code.constant(&aux.to_le_bytes()[..size]),
            };
            C::access(out, Access::load(ty), to, Address::Near(literal, 0));
        }
        _ => C::constant(out, to, aux),
    }
}

/// The secret of the stack protector, where the C library keeps it in a variable.
pub fn global_guard<C: Cpu>(out: &mut Emitter, &Site { regs: [to, ..], .. }: &Site) {
    C::far_address(out, to, Destination::Runtime(weir_ir::STACK_GUARD));
    C::access(out, Access::load(out.f.target.pointer), to, Address::Offset(to, 0));
}

/// Whether the code may need the address of a symbol, a label or a constant. `own` are the target's ops that do.
pub fn names_addresses(f: &Function, own: &[Op]) -> bool {
    let names = |data: &ValueData| {
        data.reference.symbol().is_some() || data.op == op::LabelAddr || data.op == op::Const && data.ty.is_float()
    };
    f.placed_values().any(|value| {
        names(&f[value])
            || f.is(value, Traits::CALL)
            || f[value].op == op::Lookup
            || own.contains(&f[value].op)
            || f.args(value).iter().any(|&arg| !f.is_placed(arg) && names(&f[arg]))
    })
}

/// The sum of a high and a low half, where the low one is signed.
pub fn halves(number: i64) -> (i64, i64) {
    let low = i64::from(number as i16);
    (number.wrapping_sub(low) >> 16, low)
}

/// `FLT_ROUNDS` for each rounding mode in the order to nearest, to zero, up and down, two bits each.
pub const ROUNDINGS: i64 = 0b11_10_00_01;

/// Says that the next instruction has a relocation.
pub fn relocate(out: &mut Emitter, kind: object::elf::RelocationType, to: Destination, addend: i64) {
    out.code.reference(kind.0, to, addend);
}
