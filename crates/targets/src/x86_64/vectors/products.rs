//! The products that take several instructions, and those that share one with a sum.

use weir_ir::{Flags, Op, Type, Value, op as generic};

use super::{Selector, shuffle::selector};

impl Selector<'_, '_> {
    /// The root, a sum or a difference of floats, with an operand that is a product which may go unrounded.
    pub(super) fn fused(&mut self, root: Value) -> Option<Value> {
        let ([x, y], ty) = (self.cx.operands(root), self.cx.ty(root));
        let fuses = |value: Value| {
            matches!(self.cx.op(value), generic::FMul | generic::VFMul) && self.cx.flags(value).contains(Flags::FUSES)
        };
        let (product, other) = [(x, y), (y, x)].into_iter().find(|pair| fuses(pair.0))?;
        let stem = match self.cx.op(root) {
            generic::FAdd | generic::VFAdd => "vfmadd231",
            _ if product == x => "vfmsub231",
            _ => "vfnmadd231",
        };
        let precision = [(Type::F32, 's'), (Type::F64, 'd')].into_iter().find(|it| it.0 == ty.lane())?.1;
        let row =
            self.row(&format!("{stem}{}{precision}", if ty.is_vector() { 'p' } else { 's' }), ty.bytes().max(16))?;
        let [a, b] = self.cx.operands(product);
        Some(self.emit(row, ty, &[a, b, other], 0))
    }

    /// The CPU multiplies the low halves of lanes. An upper half that may not be zero adds a product.
    pub(super) fn multiply_quadwords(&mut self, x: Value, y: Value) -> Value {
        if let Some((x, y)) = self.extended_half(x).zip(self.extended_half(y)).filter(|_| self.has("pmuldq")) {
            return self.binary("pmuldq", x, y);
        }
        let halves = [x, y].map(|factor| self.low_half(factor));
        if halves == [None; 2] && self.row("vpmullq", self.cx.ty(x).bytes()).is_some() {
            return self.binary("vpmullq", x, y);
        }
        let (x, y) = (halves[0].unwrap_or(x), halves[1].unwrap_or(y));
        let (low, mut crossed) = (self.binary("pmuludq", x, y), None);
        for (_, (wide, other)) in halves.iter().zip([(x, y), (y, x)]).filter(|it| it.0.is_none()) {
            let high = self.unary("psrlq.i", wide, 32);
            let product = self.binary("pmuludq", high, other);
            crossed = Some(crossed.map_or(product, |first| self.binary("paddq", first, product)));
        }
        let Some(crossed) = crossed else { return low };
        let high = self.unary("psllq.i", crossed, 32);
        self.binary("paddq", low, high)
    }

    /// If the upper halves of the 64-bit lanes are zero, a vector with the same lower halves.
    fn low_half(&self, value: Value) -> Option<Value> {
        let f = &*self.cx.f;
        let halves = |value| self.constant_bytes(value).filter(|bytes| bytes.chunks(8).all(|lane| lane[4..] == [0; 4]));
        match (f[value].op, f.args(value)) {
            (generic::VAnd, &[x, mask]) => {
                Some(if halves(mask)?.chunks(8).all(|lane| lane[..4] == [0xff; 4]) { x } else { value })
            }
            (generic::VShrBy, &[_, count]) => (f.constant(count)? >= 32).then_some(value),
            (generic::VZext, _) => Some(value),
            _ => halves(value).map(|_| value),
        }
    }

    /// If the 64-bit lanes are their lower halves extended by the sign, a vector with those halves.
    fn extended_half(&self, value: Value) -> Option<Value> {
        let f = &*self.cx.f;
        let shifted =
            |value: Value, op| (f[value].op == op && f.constant(f.arg(value, 1)) == Some(32)).then(|| f.arg(value, 0));
        if f[value].op == generic::VSext {
            Some(value)
        } else {
            shifted(shifted(value, generic::VSarBy)?, generic::VShlBy)
        }
    }

    pub(super) fn multiply_doublewords(&mut self, x: Value, y: Value) -> Value {
        let odd = self.odd_lanes([x, y]);
        let [even, odd] = [[x, y], odd].map(|[x, y]| {
            let products = self.binary("pmuludq", x, y);
            self.unary("pshufd", products, 0x08)
        });
        self.binary("punpckldq", even, odd)
    }

    /// `VMulHi` or `VMulHiU`, from the whole products of the even lanes and of the odd ones.
    pub(super) fn high_doublewords(&mut self, op: Op, x: Value, y: Value) -> Value {
        let is_native = op == generic::VMulHiU || self.has("pmuldq");
        let mnemonic = if op == generic::VMulHi && is_native { "pmuldq" } else { "pmuludq" };
        let products = [[x, y], self.odd_lanes([x, y])].map(|[x, y]| self.binary(mnemonic, x, y));
        let upper_halves = self.named("shufps", self.cx.ty(products[0]), &products, selector(&[1, 3, 1, 3].map(Some)));
        let high = self.unary("pshufd", upper_halves, selector(&[0, 2, 1, 3].map(Some)));
        if is_native {
            return high;
        }
        // Read as unsigned, a negative factor adds the other one to the upper half.
        [(x, y), (y, x)].into_iter().fold(high, |high, (factor, other)| {
            let excess = match self.cx.f.constant(factor) {
                Some(0..) => return high,
                Some(_) => other,
                None => {
                    let sign = self.unary("psrad.i", factor, 31);
                    self.binary("pand", sign, other)
                }
            };
            self.binary("psubd", high, excess)
        })
    }

    /// Moves the odd lanes to where the CPU multiplies.
    fn odd_lanes(&mut self, factors: [Value; 2]) -> [Value; 2] {
        let is_splat = |op| matches!(op, generic::Const | generic::VSplat);
        factors.map(|factor| if is_splat(self.cx.op(factor)) { factor } else { self.unary("pshufd", factor, 0xf5) })
    }
}
