//! Saying where a piece is, or how to compute a value from what is still in registers and slots.

mod floats;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use weir_ir::{
    Block, Cond, EntityRef, Function, Reg, RegSet, Slot, Step, Steps, SymbolId, Type, Value, VarLocation, VarLocs, op,
};

use super::{
    computable::wrapping_step,
    equalities::Equality,
    places::Places,
    state::{State, VarLoc},
};
use crate::codegen::emit::Placement;

/// Longer programs cost more space than they are worth.
const MAX_STEPS: usize = 32;

/// How many equalities one description may try.
const MAX_DETOURS: u32 = 8;

/// Lldb shifts and compares a word as unsigned, unless it is a quotient.
const AS_SIGNED: [Step; 2] = [Step::Const(1), Step::Div];

type Program = SmallVec<[Step; 4]>;

pub struct Describer<'a> {
    f: &'a Function,
    placement: &'a Placement,
    /// Collects the steps and symbols.
    pub out: VarLocs,
    programs: FxHashMap<Program, Steps>,
    symbols: Vec<Option<u32>>,
    /// What the last description reads. It holds until one of these is overwritten.
    pub reads: Places,
    pub has_frame: bool,
    pub block: Block,
    /// In the frame of an inlined call, gdb reads the caller's registers from the wrong frame, and so gets wrong entry
    /// values. None are used there.
    pub is_inlined: bool,
    /// The results of the equalities that are being followed, and how many more may be tried.
    following: SmallVec<[Value; 8]>,
    detours: u32,
}

impl<'a> Describer<'a> {
    pub fn new(f: &'a Function, placement: &'a Placement) -> Self {
        let symbols = vec![None; f.symbols.len()];
        Self {
            f,
            placement,
            out: VarLocs::default(),
            programs: FxHashMap::default(),
            symbols,
            reads: Default::default(),
            has_frame: false,
            block: Block::ENTRY,
            is_inlined: false,
            following: SmallVec::new(),
            detours: 0,
        }
    }

    /// The location of `var`, whose piece has `size` bytes, that is likely to last longest.
    pub fn locate(&mut self, state: &State, var: &VarLoc, size: u32) -> Option<VarLocation> {
        (self.reads, self.detours) = (Places::default(), MAX_DETOURS);
        let mut program = Program::new();
        let is_constant = var.value.some().is_some_and(|value| !self.f.is_placed(value));
        let fits_word = var.indirect || size <= self.f.target.pointer.bytes();
        // A constant outlasts every register.
        let is_described = is_constant && fits_word && self.compute(state, var.value, &mut program).is_some();
        if !is_described {
            program.clear();
            if !var.indirect && !var.is_nowhere() {
                return self.own_place(var, size);
            }
            if !var.indirect && var.value.some().is_some_and(|value| self.is_float_result(value, size)) {
                self.compute_float(state, var.value, &mut program)?;
            } else if self.read(var.regs, var.slot, &mut program).is_none() {
                let computable = var.value.some().filter(|_| fits_word && !is_constant)?;
                self.compute(state, computable, &mut program)?;
            }
        }
        // The debugger takes only `size` bytes of the result, so a mask that keeps them all is idle.
        if let [.., Step::Const(mask), Step::And] = program[..]
            && !var.indirect
            && mask.trailing_ones() >= 8 * size
        {
            program.truncate(program.len() - 2);
        }
        let steps = self.intern(program);
        Some(if var.indirect { VarLocation::At(steps) } else { VarLocation::Value(steps) })
    }

    /// The register or the slot that holds `var` itself.
    fn own_place(&mut self, var: &VarLoc, size: u32) -> Option<VarLocation> {
        if let Some(reg) = self.best(var.regs, var.slot) {
            return Some(VarLocation::Reg(self.dwarf(reg)));
        }
        // A slot holds a whole word, whose low bytes come last on a big-endian machine.
        let target = self.f.target;
        let skipped = if target.big_endian { target.pointer.bytes().saturating_sub(size) } else { 0 };
        let address = self.slot_address(var.slot, skipped.into())?;
        Some(VarLocation::At(self.intern(smallvec![address])))
    }

    /// A program that yields `value`, if there is one.
    pub fn program(&mut self, state: &State, value: Value) -> Option<Steps> {
        let mut program = Program::new();
        self.detours = MAX_DETOURS;
        self.compute(state, value, &mut program)?;
        Some(self.intern(program))
    }

    pub fn dwarf(&self, reg: Reg) -> u16 {
        self.f.target.dwarf_registers[reg.index()]
    }

    pub fn symbol(&mut self, id: SymbolId) -> u32 {
        *self.symbols[id.index()].get_or_insert_with(|| {
            self.out.symbols.push(self.f.symbols[id].clone());
            self.out.symbols.len() as u32 - 1
        })
    }

    fn intern(&mut self, program: Program) -> Steps {
        *self.programs.entry(program).or_insert_with_key(|program| {
            let start = self.out.steps.len() as u32;
            self.out.steps.extend_from_slice(program);
            Steps { start, end: self.out.steps.len() as u32 }
        })
    }

    /// A callee-saved register, or any register if there is no slot: the others do not survive the next call.
    fn best(&self, regs: RegSet, slot: Slot) -> Option<Reg> {
        (regs & self.f.target.callee_saved).first().or(regs.first().filter(|_| slot.is_none()))
    }

    fn read(&mut self, regs: RegSet, slot: Slot, program: &mut Program) -> Option<()> {
        match self.best(regs & self.f.target.word_regs, slot) {
            Some(reg) => {
                self.reads.regs |= reg.set();
                program.push(Step::Reg(self.dwarf(reg), 0));
            }
            None => program.extend([self.slot_address(slot.some()?, 0)?, Step::Load]),
        }
        Some(())
    }

    fn slot_address(&mut self, slot: Slot, offset: i64) -> Option<Step> {
        self.reads.frame = true;
        let (base, start) = self.placement.slots[slot.index()].filter(|_| self.has_frame)?;
        Some(Step::Reg(self.dwarf(base), i32::try_from(offset).ok()?.checked_add(start)?))
    }

    fn entry_value(&self, value: Value, program: &mut Program) -> Option<()> {
        let regs =
            if self.f[value].op == op::Param && !self.is_inlined { self.f.result_regs(value) } else { RegSet::EMPTY };
        program.push(Step::EntryValue(self.dwarf((regs & self.f.target.word_regs).first()?)));
        Some(())
    }

    /// Appends steps that push a word whose low bits are `value`.
    fn compute(&mut self, state: &State, value: Value, program: &mut Program) -> Option<()> {
        let (f, start) = (self.f, program.len());
        if start > MAX_STEPS || f[value].ty.bits() > f.target.pointer.bits() {
            return None;
        }
        let direct = match f.is_placed(value).then(|| state.find(value)) {
            Some((regs, slot)) => self.read(regs, slot, program),
            None => self.recompute(state, value, program),
        };
        direct.or_else(|| {
            program.truncate(start);
            // An entry value is the last resort, since it needs the caller's help.
            self.deduce(state, value, program).or_else(|| self.entry_value(value, program))
        })
    }

    /// Computes `value` by way of something that it equals. A failure leaves `program` as it was.
    fn deduce(&mut self, state: &State, value: Value, program: &mut Program) -> Option<()> {
        let start = program.len();
        for equality in state.equalities.holding(value, self.block) {
            if self.following.contains(&equality.other) {
                continue;
            }
            if self.f[equality.other].op != op::Const {
                self.detours = self.detours.checked_sub(1)?;
            }
            self.following.push(equality.other);
            let solved = self.solve(state, equality, value, program);
            self.following.pop();
            if solved.is_some() {
                self.reads.block = true;
                // Selection drops an extension of a value whose register it knows to have no upper bits.
                let mask = self.f[value].ty.zext(-1) as i64;
                match &mut program[start..] {
                    _ if self.f[value].ty.bits() == self.f.target.pointer.bits() => {}
                    [Step::Const(constant)] => *constant &= mask,
                    _ => program.extend([Step::Const(mask), Step::And]),
                }
                return solved;
            }
            program.truncate(start);
        }
        None
    }

    fn solve(&mut self, state: &State, equality: Equality, wanted: Value, program: &mut Program) -> Option<()> {
        let (f, Equality { value, other, .. }) = (self.f, equality);
        if wanted == value {
            return self.recompute(state, other, program);
        }
        self.compute(state, value, program)?;
        match (f[other].op, f.args(other)) {
            (op::Zext | op::Sext, _) => {}
            (op::Sub, &[minuend, _]) if minuend != wanted => {
                self.compute(state, minuend, program)?;
                program.extend([Step::Sub, Step::Neg]);
            }
            (operation, &[left, right]) if left != right => {
                self.compute(state, if left == wanted { right } else { left }, program)?;
                program.push(match operation {
                    op::Sub => Step::Add,
                    op::Xor => Step::Xor,
                    _ => Step::Sub,
                });
            }
            (operation, [_]) => program.push(wrapping_step(operation)?),
            _ => return None,
        }
        Some(())
    }

    /// Computes a leaf or a removed value from its operands.
    fn recompute(&mut self, state: &State, value: Value, program: &mut Program) -> Option<()> {
        let (f, data) = (self.f, &self.f[value]);
        match data.op {
            op::Const if data.ty.is_vector() && data.aux != 0 => return None,
            op::Const | op::Imm if data.reference.is_none() => program.push(Step::Const(data.aux)),
            op::StackAddr => program.push(self.slot_address(data.reference.slot()?, data.aux)?),
            op::Addr => {
                program.push(Step::Symbol(self.symbol(data.reference.symbol()?)));
                program.extend([Step::Const(data.aux), Step::Add].into_iter().filter(|_| data.aux != 0));
            }
            op::Peek => {
                self.compute(state, f.arg(value, 0), program)?;
                program.push(Step::Load);
            }
            op::Trunc | op::Bitcast | op::Freeze => self.compute(state, f.arg(value, 0), program)?,
            op::Zext | op::Sext => self.extended(state, f.arg(value, 0), None, data.op == op::Sext, program)?,
            op::Shr | op::Sar => {
                self.extended(state, f.arg(value, 0), Some(data.ty), data.op == op::Sar, program)?;
                program.extend(AS_SIGNED.into_iter().filter(|_| data.op == op::Sar));
                self.extended(state, f.arg(value, 1), Some(data.ty), false, program)?;
                program.push(if data.op == op::Sar { Step::Sar } else { Step::Shr });
            }
            op::Shl => {
                self.compute(state, f.arg(value, 0), program)?;
                self.extended(state, f.arg(value, 1), Some(data.ty), false, program)?;
                program.push(Step::Shl);
            }
            op::Div | op::DivU | op::Rem | op::RemU => self.divide(state, value, program)?,
            op::FToInt => {
                self.compute_float(state, f.arg(value, 0), program)?;
                program.push(Step::ToWord);
            }
            op::Cmp => self.compare(state, value, program)?,
            op::Select => {
                // no ^ (yes ^ no) * condition
                let [condition, yes, no] = [0, 1, 2].map(|index| f.arg(value, index));
                [no, yes, no].iter().try_for_each(|&operand| self.compute(state, operand, program))?;
                program.push(Step::Xor);
                self.extended(state, condition, Some(Type::BOOL), false, program)?;
                program.extend([Step::Mul, Step::Xor]);
            }
            operation => {
                let step = wrapping_step(operation)?;
                f.args(value).iter().try_for_each(|&arg| self.compute(state, arg, program))?;
                program.push(step);
            }
        }
        Some(())
    }

    fn divide(&mut self, state: &State, value: Value, program: &mut Program) -> Option<()> {
        let (f, ty) = (self.f, self.f[value].ty);
        let is_signed = matches!(f[value].op, op::Div | op::Rem);
        // A debugger divides signed words, so an unsigned number needs a bit to spare.
        (is_signed || ty.bits() < f.target.pointer.bits()).then_some(())?;
        let mut push = |index: usize, program: &mut Program| {
            self.extended(state, f.arg(value, index), Some(ty), is_signed, program)
        };
        let is_remainder = matches!(f[value].op, op::Rem | op::RemU);
        [0, 0, 1][usize::from(!is_remainder)..].iter().try_for_each(|&index| push(index, program))?;
        program.push(Step::Div);
        if is_remainder {
            push(1, program)?;
            program.extend([Step::Mul, Step::Sub]);
        }
        Some(())
    }

    fn compare(&mut self, state: &State, value: Value, program: &mut Program) -> Option<()> {
        let f = self.f;
        let cond = Cond::from_aux(f[value].aux);
        for &arg in f.args(value) {
            self.extended(state, arg, None, cond.is_signed(), program)?;
            // Flipping the top bit turns the unsigned order into the signed one.
            if !cond.is_signed() && !cond.is_equality() && f[arg].ty.bits() == f.target.pointer.bits() {
                program.extend([Step::Const(-1 << (f[arg].ty.bits() - 1)), Step::Xor]);
            }
            let may_be_negative = cond.is_signed() || f[arg].ty.bits() == f.target.pointer.bits();
            program.extend(AS_SIGNED.into_iter().filter(|_| may_be_negative && !cond.is_equality()));
        }
        program.push(match cond {
            Cond::Eq => Step::Eq,
            Cond::Ne => Step::Ne,
            Cond::Lt | Cond::Ltu => Step::Lt,
            Cond::Ge | Cond::Geu => Step::Ge,
            Cond::Gt | Cond::Gtu => Step::Gt,
            Cond::Le | Cond::Leu => Step::Le,
        });
        Some(())
    }

    /// Like `compute`, with the bits above `ty`, or above the value's own type, defined.
    fn extended(
        &mut self,
        state: &State,
        value: Value,
        ty: Option<Type>,
        signed: bool,
        program: &mut Program,
    ) -> Option<()> {
        let ty = ty.unwrap_or(self.f[value].ty);
        if let Some(constant) = self.f.constant(value) {
            program.push(Step::Const(if signed { ty.sext(constant) } else { ty.zext(constant) as i64 }));
            return Some(());
        }
        self.compute(state, value, program)?;
        if self.f.target.pointer.bits().checked_sub(ty.bits())? > 0 {
            let sign = Step::Const(1 << (ty.bits() - 1));
            program.extend([Step::Const(ty.zext(-1) as i64), Step::And]);
            program.extend([sign, Step::Xor, sign, Step::Sub].into_iter().filter(|_| signed));
        }
        Some(())
    }
}
