//! Vector ops and intrinsics: which are native, and selecting their instructions from the table.

use smallvec::SmallVec;
use weir_ir::{
    Cond, Flags, FloatCond, Function, Lanes, Op, SymbolRef, Type, Value, ValueData, op as generic, rewrite::Rewriter,
};

use super::{
    neon::{self, Row, TABLE},
    table::op,
};
use crate::lowering::{byte_picks, complemented, extended, make_imm, uncast};

/// The moves between lanes and other registers, before `lane_field`.
pub const DUP_LANE: u32 = 0x4e00_0400;
pub const DUP_WORD: u32 = 0x4e00_0c00;
pub const INS_LANE: u32 = 0x6e00_0400;
pub const INS_WORD: u32 = 0x4e00_1c00;
pub const MOV_LANE: u32 = 0x5e00_0400;
pub const UMOV: u32 = 0x0e00_3c00;

const BYTES: Type = Type::vector(Type::I8, 16);

/// Names lane `index` among lanes of `size` bytes.
pub fn lane_field(size: u32, index: u32) -> u32 {
    ((2 * index + 1) * size) << 16
}

pub fn supports(f: &Function, data: &ValueData, from: Type) -> bool {
    let (bits, from_bits) = (data.ty.lane().bits(), from.lane().bits());
    match data.op {
        generic::VAnd | generic::VOr | generic::VXor | generic::VSelect | generic::VCmp => true,
        generic::VShr | generic::VSar | generic::VShlBy | generic::VShrBy | generic::VSarBy => true,
        generic::VTrunc | generic::VZext | generic::VSext => true,
        generic::VMulHi | generic::VMulHiU => bits < 64,
        generic::VFCmp => row("fcmeq").is_available(f, bits),
        generic::VFConvert => bits == 2 * from_bits || from_bits == 2 * bits,
        op => bits == from_bits && row_of(op).is_some_and(|row| row.takes(bits, true) && row.is_available(f, bits)),
    }
}

fn row_of(op: Op) -> Option<&'static Row> {
    TABLE.named(super::TARGET.row(op).name).next()
}

/// Replaces the root, unless the CPU lacks it.
pub fn select(cx: &mut Rewriter, root: Value) -> bool {
    let ty = cx.ty(root);
    let Some(replacement) = Selector { cx, ty: if ty.is_vector() { ty } else { BYTES } }.select(root) else {
        return false;
    };
    cx.replace(root, replacement);
    true
}

/// Adds machine ops before the root.
struct Selector<'a, 'f> {
    cx: &'a mut Rewriter<'f>,
    /// The type of the vectors that it makes, of which only the width matters from now on.
    ty: Type,
}

impl Selector<'_, '_> {
    fn select(&mut self, root: Value) -> Option<Value> {
        let (data, args) = (self.cx.f[root], Lanes::from_slice(self.cx.f.data_args(root)));
        if matches!(data.op, generic::Intrinsic | generic::IntrinsicEffect) {
            return self.intrinsic(root, &args);
        }
        let (x, y, from) = (args[0], args[args.len() - 1], self.cx.ty(args[0]));
        let (bits, from_bits) = (data.ty.lane().bits(), from.lane().bits());
        let index = args
            .get(1)
            .and_then(|&index| self.cx.f.constant(index))
            .map(|it| it as u32)
            .filter(|&it| it < from.lanes());
        if let Some(fused) = [(x, y), (y, x)].into_iter().find_map(|(x, y)| self.fused(data.op, bits, x, y)) {
            return Some(fused);
        }
        Some(match data.op {
            generic::VSplat => self.splat(x),
            generic::VMake => self.make(root, &args),
            generic::VExtract => self.extract(data.ty, x, index?),
            generic::VInsert => self.insert(x, index?, y),
            generic::VShuffle => self.shuffle([x, args[1]], &byte_picks(self.cx.f, root)),
            _ if !supports(self.cx.f, &data, from) => return None,
            generic::VAnd => self.named("and", 8, &args),
            generic::VOr => self.named("orr", 8, &args),
            generic::VXor if let Some(x) = complemented(self.cx.f, root) => self.named("mvn", 8, &[x]),
            generic::VXor => self.named("eor", 8, &args),
            generic::VSelect => self.named("bsl", 8, &args),
            generic::VSub if self.cx.f.constant(x) == Some(0) => self.named("neg", bits, &[y]),
            generic::VSub if let Some([a, b]) = self.only(y, generic::VMul) => self.named("mls", bits, &[x, a, b]),
            generic::VFSub if self.cx.op(y) == generic::VFMul && self.cx.flags(y).contains(Flags::FUSES) => {
                let [a, b] = self.cx.operands(y);
                self.named("fmls", bits, &[x, a, b])
            }
            generic::VMulHi | generic::VMulHiU => {
                let name = if data.op == generic::VMulHi { "smull" } else { "umull" };
                let halves = [false, true].map(|is_upper| self.emit(row(name), bits, is_upper, 0, &args));
                self.named("uzp2", bits, &halves)
            }
            generic::VShr | generic::VSar | generic::VShlBy | generic::VShrBy | generic::VSarBy => {
                self.shift(data.op, bits, x, y)
            }
            generic::VCmp => self.compare(Cond::from_aux(data.aux), bits, x, y),
            generic::VFCmp => self.compare_floats(FloatCond::from_aux(data.aux).orders(), bits, x, y),
            generic::VTrunc => self.narrow(bits, from_bits, x),
            generic::VZext | generic::VSext => self.widen(data.op == generic::VSext, bits, from_bits, x),
            generic::VFConvert => {
                self.emit(row(if bits > from_bits { "fcvtl" } else { "fcvtn" }), bits.min(from_bits), false, 0, &[x])
            }
            op => self.emit(row_of(op)?, bits, true, 0, &args),
        })
    }

    /// A commutative op together with the one that makes its operand `y`.
    fn fused(&mut self, op: Op, bits: u32, x: Value, y: Value) -> Option<Value> {
        Some(match op {
            generic::VOr
                if let Some(((_, left), (y, right))) =
                    self.shifted(x, generic::VShlBy).zip(self.shifted(y, generic::VShrBy)) =>
            {
                (left + right == bits).then(|| self.emit(row("sri"), bits, true, right, &[x, y]))?
            }
            generic::VAnd | generic::VOr => {
                let y = complemented(self.cx.f, y)?;
                self.named(if op == generic::VAnd { "bic" } else { "orn" }, 8, &[x, y])
            }
            generic::VMul => {
                let (name, [x, y]) = self.long_factors(bits, x, y)?;
                self.emit(row(name), bits / 2, false, 0, &[x, y])
            }
            generic::VFAdd if self.cx.op(y) == generic::VFMul && self.cx.flags(y).contains(Flags::FUSES) => {
                let [a, b] = self.cx.operands(y);
                self.named("fmla", bits, &[x, a, b])
            }
            generic::VAdd if let Some([a, b]) = self.only(y, generic::VMul) => match self.long_factors(bits, a, b) {
                Some((name, [a, b])) => self.emit(row(&name.replace("ull", "lal")), bits / 2, false, 0, &[x, a, b]),
                None => self.named("mla", bits, &[x, a, b]),
            },
            generic::VAdd => {
                let (name, op) = if self.cx.op(y) == generic::VSarBy {
                    ("ssra", generic::VSarBy)
                } else {
                    ("usra", generic::VShrBy)
                };
                let (y, count) = self.shifted(y, op)?;
                self.emit(row(name), bits, true, count, &[x, y])
            }
            _ => return None,
        })
    }

    /// The operands of `value`, if it is an `op` that only the root uses.
    fn only(&self, value: Value, op: Op) -> Option<[Value; 2]> {
        let is_near = self.cx.f[value].block() == self.cx.f[self.cx.root()].block();
        (self.cx.op(value) == op && self.cx.uses(value) == 1 && is_near).then(|| self.cx.operands(value))
    }

    /// The same for a shift by a constant, with that constant.
    fn shifted(&self, value: Value, op: Op) -> Option<(Value, u32)> {
        let [x, count] = self.only(value, op)?;
        self.cx
            .f
            .constant(count)
            .filter(|&count| (1..self.cx.ty(x).lane().bits().into()).contains(&count))
            .map(|count| (x, count as u32))
    }

    /// The multiplication of half as wide lanes that gives `x` times `y`, with its operands.
    fn long_factors(&self, bits: u32, x: Value, y: Value) -> Option<(&'static str, [Value; 2])> {
        let name = [(generic::VSext, "smull"), (generic::VZext, "umull")]
            .into_iter()
            .find(|it| [x, y].map(|v| self.cx.op(v)) == [it.0; 2])?
            .1;
        let halves = [x, y].map(|factor| self.cx.f.arg(factor, 0));
        halves.iter().all(|&half| 2 * self.cx.ty(half).lane().bits() == bits).then_some((name, halves))
    }

    fn shift(&mut self, op: Op, bits: u32, x: Value, count: Value) -> Value {
        let (by_constant, by_lanes) = match op {
            generic::VShlBy => ("shl", "ushl"),
            generic::VShr | generic::VShrBy => ("ushr", "ushl"),
            _ => ("sshr", "sshl"),
        };
        let counts = match self.cx.f.constant(count).map(|count| count as u32 % bits) {
            Some(0) => return x,
            Some(count) => return self.emit(row(by_constant), bits, true, count, &[x]),
            None if self.cx.ty(count).is_vector() => count,
            // Only the low byte of each lane counts.
            None => {
                let count = extended(self.cx, generic::Zext, count, Type::I8);
                self.add(op::INSNsplat, DUP_WORD | lane_field(1, 0), &[count])
            }
        };
        let counts = if op == generic::VShlBy { counts } else { self.named("neg", 8, &[counts]) };
        self.named(by_lanes, bits, &[x, counts])
    }

    fn compare(&mut self, cond: Cond, bits: u32, x: Value, y: Value) -> Value {
        let name = match cond {
            Cond::Ne if self.cx.f.constant(y) == Some(0) => {
                return self.named("cmtst", bits, &self.only(x, generic::VAnd).unwrap_or([x, x]));
            }
            Cond::Ne => {
                let equal = self.compare(Cond::Eq, bits, x, y);
                return self.named("mvn", 8, &[equal]);
            }
            Cond::Eq => "cmeq",
            Cond::Gt => "cmgt",
            Cond::Ge => "cmge",
            Cond::Gtu => "cmhi",
            Cond::Geu => "cmhs",
            _ => return self.compare(cond.swapped(), bits, y, x),
        };
        self.named(name, bits, &[x, y])
    }

    /// `orders` has the bits of [`FloatCond::orders`].
    fn compare_floats(&mut self, orders: u8, bits: u32, x: Value, y: Value) -> Value {
        match orders {
            0b010 => self.named("fcmeq", bits, &[x, y]),
            0b100 => self.named("fcmgt", bits, &[x, y]),
            0b110 => self.named("fcmge", bits, &[x, y]),
            0b001 | 0b011 => self.compare_floats(orders ^ 0b101, bits, y, x),
            0b101 | 0b111 => {
                let both = [0b001, orders - 1].map(|orders| self.compare_floats(orders, bits, x, y));
                self.named("orr", 8, &both)
            }
            _ => {
                let opposite = self.compare_floats(orders ^ FloatCond::ANY_ORDER, bits, x, y);
                self.named("mvn", 8, &[opposite])
            }
        }
    }

    fn narrow(&mut self, bits: u32, from_bits: u32, x: Value) -> Value {
        let half = from_bits / 2;
        let x = match self.shifted(x, generic::VShrBy).filter(|it| it.1 <= half) {
            Some((x, count)) => self.emit(row("shrn"), half, false, count, &[x]),
            None => self.emit(row("xtn"), half, false, 0, &[x]),
        };
        if half == bits { x } else { self.narrow(bits, half, x) }
    }

    fn widen(&mut self, is_signed: bool, bits: u32, from_bits: u32, x: Value) -> Value {
        let is_upper = self.cx.op(x) == generic::VShuffle && fits(&byte_picks(self.cx.f, x)[..8], |at| at + 8);
        let x = if is_upper { self.cx.f.arg(x, 0) } else { x };
        let x = self.emit(row(if is_signed { "sshll" } else { "ushll" }), from_bits, is_upper, 0, &[x]);
        if 2 * from_bits == bits { x } else { self.widen(is_signed, bits, 2 * from_bits, x) }
    }

    /// The vector and the lane that hold a float, or from which a word was taken.
    fn lane_of(&self, scalar: Value) -> Option<(Value, u32)> {
        match (self.cx.op(scalar), self.cx.f.args(scalar)) {
            (generic::VExtract, &[vector, index]) => Some((vector, self.cx.f.constant(index)? as u32)),
            _ => self.cx.ty(scalar).is_float().then_some((scalar, 0)),
        }
    }

    fn splat(&mut self, scalar: Value) -> Value {
        let size = self.cx.ty(scalar).bytes();
        match self.lane_of(scalar) {
            Some((vector, index)) => self.add(op::INSN, DUP_LANE | lane_field(size, index), &[vector]),
            None => self.add(op::INSNsplat, DUP_WORD | lane_field(size, 0), &[scalar]),
        }
    }

    fn insert(&mut self, vector: Value, index: u32, scalar: Value) -> Value {
        let size = self.cx.ty(scalar).bytes();
        match self.lane_of(scalar) {
            Some((from, lane)) => {
                self.add(op::INSNtied, INS_LANE | lane_field(size, index) | (lane * size) << 11, &[vector, from])
            }
            None => self.add(op::INSNinsert, INS_WORD | lane_field(size, index), &[vector, scalar]),
        }
    }

    fn extract(&mut self, ty: Type, vector: Value, index: u32) -> Value {
        let (op, opcode) =
            if ty.is_word() { (op::INSNbits, UMOV | (ty.bytes() / 8) << 30) } else { (op::INSN, MOV_LANE) };
        self.cx.builder().op_with(op, ty, (opcode | lane_field(ty.bytes(), index)).into(), &[vector])
    }

    /// Starts from the constant lanes, or else from the first lane everywhere.
    fn make(&mut self, root: Value, lanes: &[Value]) -> Value {
        let (f, size) = (&*self.cx.f, self.cx.ty(root).lane().bytes() as usize);
        let bytes: Lanes<u8> =
            lanes.iter().flat_map(|&lane| f.constant(lane).unwrap_or(0).to_le_bytes().into_iter().take(size)).collect();
        let has_constants = lanes.iter().any(|&lane| f.constant(lane).is_some());
        let is_missing =
            |&(_, lane): &(u32, &Value)| if has_constants { f.constant(*lane).is_none() } else { *lane != lanes[0] };
        let missing: Lanes<_> = (0..).zip(lanes).filter(is_missing).collect();
        let start = if has_constants { self.constant(&bytes) } else { self.splat(lanes[0]) };
        missing.into_iter().fold(start, |vector, (index, &lane)| self.insert(vector, index, lane))
    }

    fn constant(&mut self, bytes: &[u8]) -> Value {
        let [low, high] = [0, 1].map(|half| i64::from_le_bytes(bytes.as_chunks().0[half]));
        if low == high {
            return self.cx.f.make_const(Type::vector(Type::I64, 2), low);
        }
        let halves = [low, high].map(|half| make_imm(self.cx, half));
        self.add(op::VCONST, 0, &halves)
    }

    /// `picks` has the source of each byte, counting through both operands.
    fn shuffle(&mut self, pair: [Value; 2], picks: &[Option<u8>]) -> Value {
        let pair = pair.map(|vector| uncast(self.cx.f, vector));
        let side = |side: u8| picks.iter().flatten().any(|pick| pick / 16 == side);
        let (pair, mask) = match [0, 1].map(side) {
            [true, true] if pair[0] != pair[1] => (pair, 31),
            [is_first, _] => ([pair[usize::from(!is_first)]; 2], 15),
        };
        for (pair, flip) in [(pair, 0), ([pair[1], pair[0]], 16)] {
            let picks: Lanes<_> = picks.iter().map(|pick| pick.map(|pick| (pick ^ flip) & mask)).collect();
            if let Some(found) = self.one_instruction(pair, &picks, mask.into()) {
                return found;
            }
        }
        let indexes = |side: u8| -> Lanes<u8> {
            picks.iter().map(|pick| (pick.unwrap_or(0) & mask).wrapping_sub(16 * side)).collect()
        };
        let first = self.constant(&indexes(0));
        let first = self.named("tbl", 8, &[pair[0], first]);
        if mask == 15 {
            return first;
        }
        let second = self.constant(&indexes(1));
        self.named("tbx", 8, &[first, pair[1], second])
    }

    fn one_instruction(&mut self, [x, y]: [Value; 2], picks: &[Option<u8>], mask: u32) -> Option<Value> {
        if fits(picks, |at| at) {
            return Some(x);
        }
        let (at, pick) = (0..).zip(picks).find_map(|(at, pick)| Some((at, u32::from((*pick)?))))?;
        let shift = pick.wrapping_sub(at) & mask;
        if shift < 16 && fits(picks, |at| (at + shift) & mask) {
            return Some(self.emit(row("ext"), 8, true, shift, &[x, y]));
        }
        for size in [8, 4, 2, 1] {
            let (count, bits) = (16 / size, 8 * size);
            let by_lanes =
                |source: &dyn Fn(u32) -> u32| fits(picks, |at| (source(at / size) * size + at % size) & mask);
            for part in [0, 1] {
                let zip = |lane: u32| lane % 2 * count + lane / 2 + part * count / 2;
                let forms: [(_, &dyn Fn(u32) -> u32); 3] = [
                    ("zip", &zip),
                    ("uzp", &|lane| 2 * lane + part),
                    ("trn", &|lane| lane % 2 * count + (lane & !1) + part),
                ];
                if let Some((name, _)) = forms.iter().find(|form| by_lanes(form.1)) {
                    return Some(self.named(&format!("{name}{}", part + 1), bits, &[x, y]));
                }
            }
            if let Some(group) =
                [2, 4, 8].into_iter().find(|&group| group > size && by_lanes(&|lane| lane ^ (group / size - 1)))
            {
                return Some(self.named(&format!("rev{}", 8 * group), bits, &[x]));
            } else if pick < 16 && by_lanes(&|_| pick / size) {
                return Some(self.add(op::INSN, DUP_LANE | lane_field(size, pick / size), &[x]));
            }
            let (at, moved) = (0..)
                .zip(picks)
                .find_map(|(at, pick)| pick.map(u32::from).filter(|&pick| pick != at).map(|pick| (at, pick)))?;
            if by_lanes(&|lane| if lane == at / size { moved / size } else { lane }) {
                let word = INS_LANE | lane_field(size, at / size) | (moved % 16 / size * size) << 11;
                return Some(self.add(op::INSNtied, word, &[x, if moved < 16 { x } else { y }]));
            }
        }
        None
    }

    /// A scalar stands in the first lane where the instruction has a vector.
    fn intrinsic(&mut self, root: Value, args: &[Value]) -> Option<Value> {
        let ValueData { op, ty, reference, .. } = self.cx.f[root];
        let SymbolRef::Named(name) = &self.cx.f.symbols[reference.symbol()?] else { return None };
        let (row, bits, is_full) = neon::intrinsic(self.cx.f, name)?;
        let (mut args, is_effect) = (SmallVec::<[Value; 4]>::from_slice(args), row.operands[0] == "#");
        let count = row.registers() + usize::from(row.has("#")) - usize::from(!row.is_tied && !is_effect);
        (args.len() == count && is_effect == (op == generic::IntrinsicEffect)).then_some(())?;
        let constant = match row.has("#") {
            true => u32::try_from(self.cx.f.constant(args.pop()?)?)
                .ok()
                .filter(|it| row.constants(bits, is_full).contains(it))?,
            false => 0,
        };
        let word = row.word(bits, is_full, constant).into();
        if is_effect {
            return Some(self.cx.builder().op_with(op::INSNeffect, Type::MEM, word, &[]));
        } else if row.has("G") {
            let suits = ty.is_word() && self.cx.ty(args[0]).is_float();
            return suits.then(|| self.cx.builder().op_with(op::INSNbits, ty, word, &args));
        } else if row.has("F") || row.has("w") {
            let (op, is_word) = if row.has("w") { (op::INSNword, true) } else { (op::INSN, false) };
            let suits = args.iter().chain([&root]).all(|&value| self.cx.ty(value).is_word() == is_word);
            return suits.then(|| self.cx.builder().op_with(op, ty, word, &args));
        } else if row.mnemonic == "fmla" {
            args.rotate_right(1);
        }
        for arg in &mut args {
            *arg = if self.cx.ty(*arg).is_vector() { *arg } else { self.splat(*arg) };
        }
        let result = self.emit(row, bits, is_full, constant, &args);
        Some(if ty.is_vector() { result } else { self.extract(ty, result, 0) })
    }

    fn named(&mut self, mnemonic: &str, bits: u32, args: &[Value]) -> Value {
        self.emit(row(mnemonic), bits, true, 0, args)
    }

    fn emit(&mut self, row: &Row, bits: u32, is_full: bool, constant: u32, args: &[Value]) -> Value {
        self.add(if row.is_tied { op::INSNtied } else { op::INSN }, row.word(bits, is_full, constant), args)
    }

    fn add(&mut self, op: Op, word: u32, args: &[Value]) -> Value {
        self.cx.builder().op_with(op, self.ty, word.into(), args)
    }
}

fn row(mnemonic: &str) -> &'static Row {
    TABLE.named(mnemonic).next().unwrap_or_else(|| panic!("the table has no {mnemonic}"))
}

/// Whether each byte that matters comes from where `source` says.
fn fits(picks: &[Option<u8>], source: impl Fn(u32) -> u32) -> bool {
    (0..).zip(picks).all(|(at, pick)| pick.is_none_or(|pick| u32::from(pick) == source(at)))
}
