//! What vector ops have in common, and building them.

use smallvec::SmallVec;

use crate::{Builder, Cond, FloatCond, Function, Op, Type, Value, ValueData, op};

/// The lanes of one vector.
pub type Lanes<T = Value> = SmallVec<[T; 16]>;

/// Each scalar op, and the vector op that applies it to every lane. A comparison's lanes become masks.
const LANE_OPS: [(Op, Op); 26] = [
    (op::Add, op::VAdd),
    (op::Sub, op::VSub),
    (op::Mul, op::VMul),
    (op::MulHi, op::VMulHi),
    (op::MulHiU, op::VMulHiU),
    (op::And, op::VAnd),
    (op::Or, op::VOr),
    (op::Xor, op::VXor),
    (op::Shl, op::VShl),
    (op::Shr, op::VShr),
    (op::Sar, op::VSar),
    (op::FAdd, op::VFAdd),
    (op::FSub, op::VFSub),
    (op::FMul, op::VFMul),
    (op::FDiv, op::VFDiv),
    (op::FSqrt, op::VFSqrt),
    (op::Cmp, op::VCmp),
    (op::FCmp, op::VFCmp),
    (op::Trunc, op::VTrunc),
    (op::Zext, op::VZext),
    (op::Sext, op::VSext),
    (op::FConvert, op::VFConvert),
    (op::FToInt, op::VFToInt),
    (op::FToIntU, op::VFToIntU),
    (op::IntToF, op::VIntToF),
    (op::IntToFU, op::VIntToFU),
];

impl Op {
    /// Whether it is one of the generic ops whose names start with `V`.
    #[inline]
    pub fn is_vector(self) -> bool {
        (op::VAdd.0..=op::VSignBits.0).contains(&self.0)
    }

    /// Whether each lane of the result depends only on that lane of the operands, and on a shift's scalar count.
    pub fn is_lanewise(self) -> bool {
        (op::VAdd.0..=op::VIntToFU.0).contains(&self.0)
    }

    pub fn is_vector_conversion(self) -> bool {
        (op::VTrunc.0..=op::VIntToFU.0).contains(&self.0)
    }

    /// The vector op that does this scalar op in each lane.
    pub fn on_vectors(self) -> Option<Self> {
        LANE_OPS.iter().find(|pair| pair.0 == self).map(|pair| pair.1)
    }

    /// The scalar op that this vector op does in each lane.
    pub fn on_lanes(self) -> Option<Self> {
        match self {
            op::VShlBy => Some(op::Shl),
            op::VShrBy => Some(op::Shr),
            op::VSarBy => Some(op::Sar),
            _ => LANE_OPS.iter().find(|pair| pair.1 == self).map(|pair| pair.0),
        }
    }

    /// For a shift of each lane by its own count, the shift of all by one.
    pub fn by_one_count(self) -> Option<Self> {
        match self {
            op::VShl => Some(op::VShlBy),
            op::VShr => Some(op::VShrBy),
            op::VSar => Some(op::VSarBy),
            _ => None,
        }
    }

    /// For a minimum or a maximum, the condition under which it is the first operand.
    pub fn choice(self) -> Option<Cond> {
        match self {
            op::VMin => Some(Cond::Lt),
            op::VMax => Some(Cond::Gt),
            op::VMinU => Some(Cond::Ltu),
            op::VMaxU => Some(Cond::Gtu),
            _ => None,
        }
    }

    /// The same for `VFLesser` and `VFGreater`.
    pub fn float_choice(self) -> Option<FloatCond> {
        match self {
            op::VFLesser => Some(FloatCond::Olt),
            op::VFGreater => Some(FloatCond::Ogt),
            _ => None,
        }
    }
}

impl Function {
    /// Where each lane of a `VShuffle` comes from, counting through both operands. Nothing means from anywhere.
    pub fn shuffle_picks(&self, shuffle: Value) -> Lanes<Option<u32>> {
        self.args(shuffle)[2..].iter().map(|&pick| u32::try_from(self[pick].aux).ok()).collect()
    }

    /// The bits of each lane, if all are constants.
    pub fn constant_lanes(&self, vector: Value) -> Option<Lanes<i64>> {
        let ValueData { op, ty, aux, .. } = self[vector];
        match op {
            op::Const => Some(smallvec::smallvec![aux; ty.lanes() as usize]),
            op::VMake => self.args(vector).iter().map(|&lane| self.constant(self.resolve(lane))).collect(),
            _ => None,
        }
    }
}

impl Builder<'_> {
    /// A vector with `scalar` in each of its `lanes`.
    pub fn splat(&mut self, scalar: Value, lanes: u32) -> Value {
        let ty = Type::vector(self.f[scalar].ty, lanes);
        match self.f.constant(scalar) {
            Some(bits) => self.constant(ty, bits),
            None => self.op(op::VSplat, ty, &[scalar]),
        }
    }

    pub fn make_vector(&mut self, lanes: &[Value]) -> Value {
        if lanes.iter().all(|&lane| lane == lanes[0]) {
            return self.splat(lanes[0], lanes.len() as u32);
        }
        self.op(op::VMake, Type::vector(self.f[lanes[0]].ty, lanes.len() as u32), lanes)
    }

    /// A constant vector, with the bits that `lane` gives for each index.
    pub fn vector_constant(&mut self, ty: Type, lane: impl Fn(u32) -> i64) -> Value {
        let lanes: Lanes = (0..ty.lanes()).map(|index| self.constant(ty.lane(), lane(index))).collect();
        self.make_vector(&lanes)
    }

    pub fn extract(&mut self, vector: Value, lane: u32) -> Value {
        let ValueData { op, ty, aux, .. } = self.f[vector];
        match op {
            op::Const => self.constant(ty.lane(), aux),
            op::VSplat => self.f.resolve(self.f.arg(vector, 0)),
            op::VMake => self.f.resolve(self.f.arg(vector, lane as usize)),
            _ => {
                let index = self.constant(Type::I32, lane.into());
                self.op(op::VExtract, ty.lane(), &[vector, index])
            }
        }
    }

    pub fn insert(&mut self, vector: Value, lane: u32, scalar: Value) -> Value {
        let index = self.constant(Type::I32, lane.into());
        self.op(op::VInsert, self.f[vector].ty, &[vector, index, scalar])
    }

    /// The lanes that `picks` names, counting through `a` and then `b`. A lane without a pick is arbitrary.
    pub fn shuffle(&mut self, a: Value, b: Value, picks: impl IntoIterator<Item = Option<u32>>) -> Value {
        let mut args = Lanes::from_slice(&[a, b]);
        args.extend(picks.into_iter().map(|pick| self.constant(Type::I32, pick.map_or(-1, i64::from))));
        self.op(op::VShuffle, self.f[a].ty.with_lanes(args.len() as u32 - 2), &args)
    }

    /// All ones in the lanes where `cond` holds.
    pub fn vector_cmp(&mut self, cond: Cond, a: Value, b: Value) -> Value {
        self.op_with(op::VCmp, self.f[a].ty.mask(), cond as i64, &[a, b])
    }

    /// `VShlBy`, `VShrBy` or `VSarBy` with a constant count.
    pub fn shift_lanes(&mut self, shift: Op, vector: Value, count: u32) -> Value {
        let count = self.constant(self.f[vector].ty.lane(), count.into());
        self.binary(shift, vector, count)
    }

    /// Truncates integer lanes to those of `ty`, extends them with `extend`, or returns the vector as it is.
    pub fn resize_lanes(&mut self, extend: Op, vector: Value, ty: Type) -> Value {
        match self.f[vector].ty.bits().cmp(&ty.bits()) {
            std::cmp::Ordering::Less => self.op(extend, ty, &[vector]),
            std::cmp::Ordering::Equal => vector,
            std::cmp::Ordering::Greater => self.op(op::VTrunc, ty, &[vector]),
        }
    }

    /// Combines all lanes into a scalar with a commutative and associative vector op, such as `VAdd`.
    pub fn reduce(&mut self, op: Op, mut vector: Value) -> Value {
        let ty = self.f[vector].ty;
        let mut count = ty.lanes();
        while count > 1 {
            // The upper half goes onto the lower. An odd lane in the middle waits for the next round.
            let (folded, kept) = (count / 2, count.div_ceil(2));
            let low = self.shuffle(vector, vector, (0..kept).map(Some));
            let high = self.shuffle(vector, vector, (kept..2 * kept).map(|lane| Some(lane.min(count - 1))));
            vector = self.binary(op, low, high);
            if folded < kept {
                vector = self.shuffle(vector, low, (0..folded).chain([kept + folded]).map(Some));
            }
            count = kept;
        }
        self.extract(vector, 0)
    }
}
