//! Between scalars and the lanes of vectors.

use weir_ir::{Lanes, Ref, Type, Value, ValueData, op as generic};

use super::{Bytes, Selector, XMM, field, op, vector_of};
use crate::lowering::extended;

/// The last letter of a mnemonic for lanes of this type.
pub fn suffix(lane: Type) -> &'static str {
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
        let is_broadcast = self.cx.ty(scalar).bytes() >= 4 && self.has("vpternlogd");
        let first =
            is_broadcast.then(|| self.loaded_into_lane(scalar)).flatten().unwrap_or_else(|| self.first_lane(scalar));
        if let Some(row) = self.row(&format!("vpbroadcast{}", suffix(ty.lane())), ty.bytes()) {
            return self.emit(row, ty, &[first], 0);
        } else if ty.bytes() == 64 {
            let half = self.splat(ty.with_lanes(ty.lanes() / 2), scalar);
            return self.join(half, half);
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
        let (vector, index) = (self.part(vector, 16, index / each), index % each);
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
            let part = self.part(vector, 16, index / each);
            let part = self.insert(part, lane, index % each, scalar);
            let mnemonic = if ty.bytes() == 64 { "vinserti32x4" } else { "vinsertf128" };
            return self.named(mnemonic, ty, &[vector, part], (index / each) as u8);
        }
        if index == 0 && size >= 4 && self.is_zero(vector) {
            if let Some(loaded) = self.loaded_into_lane(scalar) {
                return loaded;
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

    /// If `scalar` is a load of 32 or 64 bits that only the root needs, the same load into a register of zeros.
    fn loaded_into_lane(&mut self, scalar: Value) -> Option<Value> {
        let ValueData { op, ty, aux: offset, .. } = self.cx.f[scalar];
        (op == generic::Load && crate::lowering::is_near(offset) && self.cx.can_fold(scalar)).then(|| {
            let ([pointer, memory], nothing) = (self.cx.operands(scalar), self.nothing());
            let data = ValueData::new(op::FLOAD, XMM).with_aux(field::FLOAD::pack(offset, 1, ty.bytes().into()));
            self.cx.make(data, &[pointer, nothing, memory])
        })
    }

    /// Piece `index` of a vector, where each has `size` bytes.
    pub(super) fn part(&mut self, vector: Value, size: u32, index: u32) -> Value {
        let mnemonic = match (self.cx.ty(vector).bytes(), size) {
            (64, 32) => "vextracti64x4",
            (64, _) => "vextracti32x4",
            _ => "vextractf128",
        };
        match self.constant_bytes(vector) {
            Some(bytes) => self.constant(&bytes[(size * index) as usize..][..size as usize]),
            None if index == 0 => self.cast(vector, vector_of(size)),
            None => self.named(mnemonic, vector_of(size), &[vector], index as u8),
        }
    }

    pub(super) fn join(&mut self, low: Value, high: Value) -> Value {
        let ty = vector_of(2 * self.cx.ty(low).bytes());
        let whole = self.cast(low, ty);
        self.named(if ty.bytes() == 64 { "vinserti64x4" } else { "vinsertf128" }, ty, &[whole, high], 1)
    }

    pub(super) fn is_zero(&self, vector: Value) -> bool {
        self.constant_bytes(vector).is_some_and(|bytes| bytes.iter().all(|&byte| byte == 0))
    }

    pub(super) fn nothing(&mut self) -> Value {
        self.cx.f.leaf(generic::Nothing, Type::VOID, 0, Ref::NONE)
    }
}
