//! Between scalars and the lanes of vectors.

use weir_ir::{Lanes, Ref, Type, Value, ValueData, op as generic};

use super::{Bytes, Selector, XMM, op};
use crate::lowering::extended;

/// The last letter of a mnemonic for lanes of this type.
fn suffix(lane: Type) -> &'static str {
    ["b", "w", "d", "q"][lane.bytes().ilog2() as usize]
}

impl Selector<'_, '_> {
    /// A register whose first lane is `scalar`. After an integer of 32 or 64 bits, the rest is zero.
    pub(super) fn first_lane(&mut self, scalar: Value) -> Value {
        let ty = self.cx.ty(scalar);
        if !ty.is_word() {
            return self.cast(scalar, XMM);
        }
        self.cx.builder().op_with(op::MOVI2F, XMM, ty.bytes().max(4).into(), &[scalar])
    }

    pub(super) fn splat(&mut self, ty: Type, scalar: Value) -> Value {
        let first = self.first_lane(scalar);
        if self.has("vpbroadcastb") {
            return self.named(&format!("vpbroadcast{}", suffix(ty.lane())), ty, &[first], 0);
        }
        let (first, size) = match ty.lane().bytes() {
            1 => (self.binary("punpcklbw", first, first), 2),
            size => (first, size),
        };
        let half = self.shuffle([first; 2], &(0..16).map(|at| Some((at % size) as u8)).collect::<Bytes<_>>());
        if ty.bytes() > 16 { self.join(half, half) } else { half }
    }

    pub(super) fn make(&mut self, ty: Type, lanes: &[Value]) -> Value {
        let (lane, is_variable) = (ty.lane(), |this: &Self, lane: Value| this.cx.f.constant(lane).is_none());
        let variables: Lanes<_> = (0..).zip(lanes).filter(|it| is_variable(self, *it.1)).collect();
        if ty.bytes() > 16 && !variables.is_empty() {
            let (half, (low, high)) = (ty.with_lanes(ty.lanes() / 2), lanes.split_at(lanes.len() / 2));
            let [low, high] = [low, high].map(|lanes| self.make(half, lanes));
            return self.join(low, high);
        }
        if lane.bits() == 32 && variables.len() == 2 && variables[1].0 == 1 {
            let [first, second] = [lanes[0], lanes[1]].map(|lane| self.first_lane(lane));
            let (low, rest) = (self.binary("punpckldq", first, second), self.make(ty, &[lanes[2], lanes[3]].repeat(2)));
            return self.binary("punpcklqdq", low, rest);
        }
        if lane.bits() >= 32 && variables.len() > 1 {
            let (mut merged, mut size): (Lanes, _) =
                (lanes.iter().map(|&lane| self.first_lane(lane)).collect(), lane.bits());
            while merged.len() > 1 {
                let unpack = if size == 32 { "punpckldq" } else { "punpcklqdq" };
                (merged, size) =
                    (merged.chunks(2).map(|pair| self.binary(unpack, pair[0], pair[1])).collect(), 2 * size);
            }
            return merged[0];
        }
        if lane == Type::I8 && variables.len() > 1 && !self.has("pinsrb") {
            let pairs: Lanes = lanes.chunks(2).map(|pair| self.byte_pair(pair[0], pair[1])).collect();
            return self.make(ty.viewed_as(Type::I16), &pairs);
        }
        let bytes =
            |&it: &Value| self.cx.f.constant(it).unwrap_or(0).to_le_bytes().into_iter().take(lane.bytes() as usize);
        let constants = self.constant(&lanes.iter().flat_map(bytes).collect::<Bytes>());
        variables.iter().fold(constants, |vector, &(index, &scalar)| self.insert(vector, lane, index, scalar))
    }

    fn byte_pair(&mut self, low: Value, high: Value) -> Value {
        let [low, high] = [low, high].map(|byte| extended(self.cx, generic::Zext, byte, Type::I16));
        let mut b = self.cx.builder();
        if let Some((low, high)) = b.f.constant(low).zip(b.f.constant(high)) {
            return b.constant(Type::I16, high << 8 | low);
        }
        let high = b.binary_const(generic::Shl, high, 8);
        b.binary(generic::Or, low, high)
    }

    pub(super) fn extract(&mut self, lane: Type, vector: Value, index: u32) -> Value {
        let (size, each) = (lane.bytes(), 16 / lane.bytes());
        let (vector, index) = (self.half(vector, index / each), index % each);
        if size <= 2 && index > 0 {
            let word = self.named("pextrw", Type::I16, &[vector], (index * size / 2) as u8);
            return if index * size % 2 == 1 { self.cx.builder().binary_const(generic::Shr, word, 8) } else { word };
        }
        if lane.is_int() && index > 0 && self.has("pextrd") {
            return self.named(&format!("pextr{}", suffix(lane)), lane, &[vector], index as u8);
        }
        let picks: Bytes<_> = (0..16).map(|at| (at < size).then_some((index * size + at) as u8)).collect();
        let first = self.shuffle([vector; 2], &picks);
        if lane.is_int() {
            self.cx.builder().op_with(op::MOVF2I, lane, size.max(4).into(), &[first])
        } else {
            self.cast(first, lane)
        }
    }

    pub(super) fn insert(&mut self, vector: Value, lane: Type, index: u32, scalar: Value) -> Value {
        let (ty, size, each) = (self.cx.ty(vector), lane.bytes(), 16 / lane.bytes());
        if ty.bytes() > 16 {
            let half = self.half(vector, index / each);
            let half = self.insert(half, lane, index % each, scalar);
            return self.named("vinsertf128", ty, &[vector, half], (index / each) as u8);
        }
        if index == 0 && size >= 4 && self.is_zero(vector) {
            let ValueData { op, aux: offset, .. } = self.cx.f[scalar];
            if op == generic::Load && crate::lowering::is_near(offset) && self.cx.can_fold(scalar) {
                let [pointer, memory] = self.cx.operands(scalar);
                let data =
                    ValueData::new(op::FLOAD, XMM).with_aux(i64::from(size) << 40 | 1 << 32 | offset & 0xffff_ffff);
                let nothing = self.nothing();
                return self.cx.make(data, &[pointer, nothing, memory]);
            } else if lane.is_int() {
                return self.first_lane(scalar);
            }
        }
        let mnemonic = format!("pinsr{}", suffix(lane));
        if lane.is_int() && self.has(&mnemonic) {
            return self.named(&mnemonic, ty, &[vector, scalar], index as u8);
        }
        if size == 1 {
            let neighbour = self.extract(lane, vector, index ^ 1);
            let neighbour = self.cx.builder().resize(generic::Zext, neighbour, Type::I8);
            let pair = if index.is_multiple_of(2) {
                self.byte_pair(scalar, neighbour)
            } else {
                self.byte_pair(neighbour, scalar)
            };
            return self.insert(vector, Type::I16, index / 2, pair);
        }
        let picks: Bytes<_> =
            (0..16).map(|at| Some(if at / size == index { 16 + at % size } else { at } as u8)).collect();
        let new = self.first_lane(scalar);
        self.shuffle([vector, new], &picks)
    }

    /// The lower or the upper 128 bits.
    pub(super) fn half(&mut self, vector: Value, which: u32) -> Value {
        match self.constant_bytes(vector) {
            Some(bytes) => self.constant(&bytes[16 * which as usize..][..16]),
            None if which == 0 => self.cast(vector, XMM),
            None => self.named("vextractf128", XMM, &[vector], 1),
        }
    }

    pub(super) fn join(&mut self, low: Value, high: Value) -> Value {
        let whole = self.cast(low, XMM.with_lanes(4));
        self.named("vinsertf128", XMM.with_lanes(4), &[whole, high], 1)
    }

    pub(super) fn is_zero(&self, vector: Value) -> bool {
        self.constant_bytes(vector).is_some_and(|bytes| bytes.iter().all(|&byte| byte == 0))
    }

    pub(super) fn nothing(&mut self) -> Value {
        self.cx.f.leaf(generic::Nothing, Type::VOID, 0, Ref::NONE)
    }
}
