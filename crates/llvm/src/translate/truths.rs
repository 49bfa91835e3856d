//! Vectors of `i1`, which no register holds.
//!
//! A comparison becomes a mask and a `VTrunc` of it. Whatever reads such lanes asks for them again as a mask or as the
//! bits of an integer, so that the vector itself is usually left without uses.

use weir_ir::{Lanes, Type, Value, op};

use super::Translator;

/// How many ops on lanes of `i1` are redone on masks or on integers.
const DEPTH: u32 = 4;
/// A shuffle takes a shift for each distance that its lanes move.
const MOST_SHIFTS: usize = 4;

impl Translator<'_> {
    /// `Select`, or `VSelect` by a vector of `i1`.
    pub(super) fn select_by(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        let ty = self.type_of(yes);
        if !self.type_of(condition).is_vector() {
            return self.b.select(condition, yes, no);
        }
        let mask = self.mask(condition, ty.mask());
        self.b.op(op::VSelect, ty, &[mask, yes, no])
    }

    /// The mask of type `ty`.
    pub(super) fn mask(&mut self, truths: Value, ty: Type) -> Value {
        self.mask_within(truths, ty, DEPTH)
    }

    fn mask_within(&mut self, truths: Value, ty: Type, depth: u32) -> Value {
        let (op, args) = (self.b.f[truths].op, Lanes::from_slice(self.b.f.args(truths)));
        if let Some(lanes) = self.b.f.constant_lanes(truths) {
            return self.b.vector_constant(ty, |index| -lanes[index as usize]);
        }
        match op {
            _ if self.is_truncated_mask(truths) => self.b.resize_lanes(op::VSext, args[0], ty),
            op::VAnd | op::VOr | op::VXor if depth > 0 => {
                let [left, right] = [args[0], args[1]].map(|arg| self.mask_within(arg, ty, depth - 1));
                self.b.binary(op, left, right)
            }
            op::Bitcast | op::VShuffle if let Some(bits) = self.quick_bits(truths) => {
                self.b.op(op::VFromBits, ty, &[bits])
            }
            _ => self.b.resize_lanes(op::VSext, truths, ty),
        }
    }

    /// An integer of at least 8 bits, with the first lane lowest. Its bits beyond the lanes may be anything.
    pub(super) fn bits(&mut self, truths: Value) -> Value {
        self.quick_bits(truths).unwrap_or_else(|| {
            let exact = self.b.bitcast(truths, Type::int(self.type_of(truths).lanes()));
            self.b.resize(op::Zext, exact, holder_of(self.type_of(truths)))
        })
    }

    /// The same, unless that takes a step for each lane.
    pub(super) fn quick_bits(&mut self, truths: Value) -> Option<Value> {
        let ty = self.type_of(truths);
        (ty.lane() == Type::BOOL && !self.b.f.target.big_endian).then(|| self.bits_within(truths, DEPTH))?
    }

    /// The vector whose lanes are the low bits of an integer.
    pub(super) fn truths(&mut self, bits: Value, ty: Type) -> Value {
        let exact = self.b.resize(op::Zext, bits, Type::int(ty.lanes()));
        self.b.bitcast(exact, ty)
    }

    fn bits_within(&mut self, truths: Value, depth: u32) -> Option<Value> {
        let (data, args) = (self.b.f[truths], Lanes::from_slice(self.b.f.args(truths)));
        let ty = Some(holder_of(data.ty)).filter(|ty| ty.bits() <= 64)?;
        if let Some(lanes) = self.b.f.constant_lanes(truths) {
            return Some(self.b.constant(ty, lanes.iter().rev().fold(0, |bits, lane| bits << 1 | lane & 1)));
        } else if let Some(signs) = self.signs_behind(truths) {
            return Some(self.b.op(op::VSignBits, ty, &[signs]));
        }
        let depth = depth.checked_sub(1)?;
        match data.op {
            op::Bitcast if self.type_of(args[0]).is_int() => Some(self.b.resize(op::Zext, args[0], ty)),
            op::VAnd | op::VOr | op::VXor => {
                let (left, right) = (self.bits_within(args[0], depth)?, self.bits_within(args[1], depth)?);
                Some(self.b.binary(data.op.on_lanes()?, left, right))
            }
            op::VShuffle => self.shuffled_bits(truths, ty, depth),
            _ => None,
        }
    }

    fn shuffled_bits(&mut self, shuffle: Value, ty: Type, depth: u32) -> Option<Value> {
        let (picks, count) = (self.b.f.shuffle_picks(shuffle), self.type_of(self.b.f.arg(shuffle, 0)).lanes());
        // Each operand and distance, with the lanes of the result that come so.
        let mut moves = Vec::<((Value, i64), i64)>::new();
        for (at, pick) in (0..).zip(&picks).filter_map(|(at, pick)| Some((at, (*pick)?))) {
            let way = (self.b.f.arg(shuffle, (pick / count) as usize), at - i64::from(pick % count));
            match moves.iter_mut().find(|known| known.0 == way) {
                Some((_, lanes)) => *lanes |= 1 << at,
                None if self.b.f.constant(way.0) == Some(0) => {}
                None => moves.push((way, 1 << at)),
            }
        }
        let wide = Type::int(ty.bits().max(count.next_power_of_two()));
        let mut all = (moves.len() <= MOST_SHIFTS).then(|| self.b.constant(ty, 0))?;
        for ((source, distance), lanes) in moves {
            let bits = self.bits_within(source, depth)?;
            let bits = self.b.resize(op::Zext, bits, wide);
            let moved = self.b.binary_const(if distance < 0 { op::Shr } else { op::Shl }, bits, distance.abs());
            let moved = self.b.resize(op::Zext, moved, ty);
            let is_everything = lanes.count_ones() as usize == picks.len();
            let own = if is_everything { moved } else { self.b.binary_const(op::And, moved, lanes) };
            all = self.b.binary(op::Or, all, own);
        }
        Some(all)
    }

    /// The vector whose signs the lanes are. Clang compares, and rustc shifts them down.
    pub(super) fn signs_behind(&self, value: Value) -> Option<Value> {
        let f = &*self.b.f;
        let wide = (f[value].op == op::VTrunc && f[value].ty.lane() == Type::BOOL).then(|| f.arg(value, 0))?;
        let is_last = |count| {
            f.constant_lanes(count)
                .is_some_and(|lanes| lanes.iter().all(|&lane| lane + 1 == f[wide].ty.lane().bits().into()))
        };
        if f[wide].op == op::VShr && is_last(f.arg(wide, 1)) {
            Some(f.arg(wide, 0))
        } else {
            self.is_truncated_mask(value).then_some(wide)
        }
    }

    fn is_truncated_mask(&self, value: Value) -> bool {
        let f = &*self.b.f;
        f[value].op == op::VTrunc
            && f[value].ty.lane() == Type::BOOL
            && matches!(f[f.arg(value, 0)].op, op::VCmp | op::VFCmp)
    }
}

/// The integer type that holds a bit for each lane.
pub fn holder_of(ty: Type) -> Type {
    Type::int(ty.lanes().next_power_of_two().max(8))
}
