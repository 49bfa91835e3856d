//! Registers, and the locations that register allocation assigns.

use serde::{Deserialize, Serialize};

use crate::{Function, SecondaryMap, Slot, Value, op};

/// An index into the target's registers, of which there are at most 64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Reg(pub u8);

impl Reg {
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize & 63
    }

    #[inline]
    pub const fn set(self) -> RegSet {
        RegSet(1 << self.index())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RegSet(pub u64);

impl RegSet {
    pub const EMPTY: Self = Self(0);

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    #[inline]
    pub fn contains(self, reg: Reg) -> bool {
        !(self & reg.set()).is_empty()
    }

    #[inline]
    pub fn first(self) -> Option<Reg> {
        (!self.is_empty()).then(|| Reg(self.0.trailing_zeros() as u8))
    }

    /// The only member, if there is exactly one.
    #[inline]
    pub fn single(self) -> Option<Reg> {
        self.first().filter(|_| self.0.is_power_of_two())
    }

    /// The members that are also in `wanted`, or all of them if none is.
    #[inline]
    pub fn prefer(self, wanted: Self) -> Self {
        if (self & wanted).is_empty() { self } else { self & wanted }
    }

    #[inline]
    pub fn iter(mut self) -> impl Iterator<Item = Reg> {
        std::iter::from_fn(move || self.first().inspect(|_| self.0 &= self.0 - 1))
    }
}

macro_rules! set_operators {
    ($($op:ident $method:ident $assign:ident $assign_method:ident |$a:ident, $b:ident| $bits:expr;)*) => {$(
        impl std::ops::$op for RegSet {
            type Output = Self;
            #[inline]
            fn $method(self, Self($b): Self) -> Self {
                let Self($a) = self;
                Self($bits)
            }
        }

        impl std::ops::$assign for RegSet {
            #[inline]
            fn $assign_method(&mut self, other: Self) {
                *self = std::ops::$op::$method(*self, other);
            }
        }
    )*};
}

set_operators! {
    BitOr bitor BitOrAssign bitor_assign |a, b| a | b;
    BitAnd bitand BitAndAssign bitand_assign |a, b| a & b;
    Sub sub SubAssign sub_assign |a, b| a & !b;
}

/// Where a result or an operand is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Loc {
    /// Nowhere: memory, flags, an unused result, or a leaf that the encoder reads itself.
    #[default]
    None,
    Reg(Reg),
    Slot(Slot),
}

impl Loc {
    #[inline]
    pub fn reg(self) -> Option<Reg> {
        if let Self::Reg(reg) = self { Some(reg) } else { None }
    }
}

/// The outcome of register allocation. Arguments still name SSA values; this says where each use finds its value.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Locations {
    starts: SecondaryMap<Value, u32>,
    /// For each value, its result's location and then those of its arguments.
    locs: Vec<Loc>,
}

impl Locations {
    /// Makes room for the locations of `values` values.
    pub fn reserve(&mut self, values: usize) {
        self.starts.resize(values);
        self.locs.reserve(3 * values);
    }

    #[inline]
    pub fn set(&mut self, value: Value, result: Loc, args: &[Loc]) {
        self.locs.push(result);
        self.starts[value] = self.locs.len() as u32;
        args.iter().for_each(|&arg| self.locs.push(arg));
    }

    /// Where `value` puts its result. For a `Transfer`, the destination.
    #[inline]
    pub fn result(&self, value: Value) -> Loc {
        (self.starts[value] as usize).checked_sub(1).map_or(Loc::None, |at| self.locs[at])
    }

    /// Where `value` reads its argument `index`. Phis list only their result.
    #[inline]
    pub fn arg(&self, value: Value, index: usize) -> Loc {
        match self.starts[value] as usize {
            0 => Loc::None,
            start => self.locs[start + index],
        }
    }
}

impl Function {
    /// The registers in which `value` may read its argument `index`.
    #[inline]
    pub fn arg_regs(&self, value: Value, index: usize) -> RegSet {
        let fixed = |params: &[crate::Param], index: usize| {
            params.get(index).and_then(|param| param.reg).map_or(RegSet::EMPTY, Reg::set)
        };
        match (self[value].op, index) {
            (op::TailCall, 0) => self.target.tail_call_regs,
            (op::Call | op::Invoke | op::IndirectJump | op::Lookup, 0) => self.target.word_regs,
            (op::Call | op::Invoke | op::TailCall, _) => fixed(&self.call_signature(value).params, index - 1),
            (op::Asm, _) => fixed(&self.statement(value).signature.params, index),
            (op::Return, _) => fixed(&self.signature.results, index),
            _ => self.row(value).operand(index, self.args(value).len()).map_or(RegSet::EMPTY, |operand| operand.regs),
        }
    }

    /// The registers in which `value` may leave its result.
    #[inline]
    pub fn result_regs(&self, value: Value) -> RegSet {
        let data = &self[value];
        let fixed = |params: &[crate::Param]| params[data.aux as usize].reg.map_or(RegSet::EMPTY, Reg::set);
        match data.op {
            op::Param => fixed(&self.signature.params),
            op::Result => match self.arg(value, 0) {
                call if matches!(self[call].op, op::Call | op::Invoke) => fixed(&self.call_signature(call).results),
                asm if self[asm].op == op::Asm => fixed(&self.statement(asm).signature.results),
                producer if self.is(producer, crate::Traits::REGISTER_EACH) => {
                    self.row(producer).result.regs.iter().nth(data.aux as usize).map_or(RegSet::EMPTY, Reg::set)
                }
                producer => self.row(producer).result.regs,
            },
            _ if !data.ty.is_data() => RegSet::EMPTY,
            op if op.is_generic() => self.target.regs_for(data.ty),
            _ => self.row(value).result.regs,
        }
    }

    /// Whether `value` overwrites the link register: as a call, or as a jump whose address has no other place.
    pub fn needs_link(&self, value: Value) -> bool {
        let is_crowded = || {
            let taken = self.call_signature(value).params.iter().filter_map(|param| param.reg);
            taken.fold(self.target.word_regs - self.target.needs_saving(), |free, reg| free - reg.set()).is_empty()
        };
        self.is(value, crate::Traits::CALL)
            || self[value].op == op::TailCall && self[self.arg(value, 0)].op != op::Imm && is_crowded()
    }

    /// The registers that `value` destroys besides its result's.
    #[inline]
    pub fn clobbers(&self, value: Value) -> RegSet {
        if self[value].op == op::Asm {
            let results = self.statement(value).signature.results.iter();
            return results.filter_map(|result| result.reg).fold(RegSet::EMPTY, |regs, reg| regs | reg.set());
        }
        let row = self.row(value);
        if !row.is(crate::Traits::CALL) {
            return row.clobbers;
        }
        let traits = self[value].reference.signature().map(|id| self.signatures[id].traits).unwrap_or_default();
        match traits.contains(crate::CallTraits::KEEPS_NOTHING) {
            true => self.target.all_regs() - self.target.frame_pointer.set(),
            false if self[value].op == op::Invoke => self.target.caller_saved() | self.target.isa.landing_registers(),
            false => self.target.caller_saved() | row.clobbers,
        }
    }
}
