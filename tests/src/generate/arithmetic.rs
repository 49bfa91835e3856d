//! Values that are computed from other values.

use super::{BOOL, Generator, I64, Operand, Ty, joined};

impl Generator {
    /// Bits near the values at which ops change their behaviour, sign-extended.
    pub(super) fn interesting_bits(&mut self, width: u32) -> i128 {
        let power = 1i128 << self.rng.u32(..width);
        let bits = match self.rng.u32(..10) {
            0..3 => self.rng.i128(-2..3),
            3..5 => self.rng.i128(0..40),
            5 => power,
            6 => self.choose(&[power, power.wrapping_neg()]).wrapping_add(self.rng.i128(-1..2)),
            7 => (1i128 << (self.choose(&[8, 16, 32, 64, width]).min(width) - 1)).wrapping_sub(self.rng.i128(0..2)),
            _ => self.rng.i128(..) >> self.rng.u32(..128),
        };
        bits << (128 - width) >> (128 - width)
    }

    pub(super) fn constant(&mut self, ty: &Ty) -> Operand {
        match *ty {
            Ty::Int(width) => {
                let bits = self.interesting_bits(width);
                self.integer(width, bits)
            }
            Ty::Float(width) if self.chance(15) => {
                let infinity: u64 = if width == 32 { 0x7f80_0000 } else { 0x7ff << 52 };
                let bits = self.choose(&[1, infinity, infinity - 1, infinity + 1, infinity | infinity >> 1]);
                format!("{:#x}:{ty}", bits | self.rng.u64(..2) << (width - 1))
            }
            Ty::Float(_) => format!(
                "{}:{ty}",
                self.choose(&["0.0", "-0.0", "1.0", "-1.0", "2.0", "0.5", "0.1", "-7.25", "3e9", "1e19"])
            ),
            Ty::Struct(ref fields) => {
                let fields: Vec<_> = fields.iter().map(|field| self.constant(field)).collect();
                self.temporary("Make", ty, fields.join(" "))
            }
        }
    }

    pub(super) fn integer(&mut self, width: u32, bits: i128) -> Operand {
        let bits = bits << (128 - width) >> (128 - width);
        if i64::try_from(bits).is_ok() {
            return format!("{bits}:i{width}");
        }
        let whole = self.temporary("Concat", "i128", format!("{}:i64 {}:i64", bits as i64, bits >> 64));
        self.resize("Sext", &whole, 128, width)
    }

    pub(super) fn resize(&mut self, extend: &str, value: &str, from: u32, to: u32) -> Operand {
        if from == to {
            value.into()
        } else {
            self.temporary(if from < to { extend } else { "Trunc" }, Ty::Int(to), value)
        }
    }

    /// The bits of a float, with one pattern for every NaN.
    pub(super) fn float_bits(&mut self, value: &str, width: u32) -> Operand {
        let is_nan = self.temporary("FCmp", BOOL, format!("[uno] {value} {value}"));
        let number = self.temporary("Select", Ty::Float(width), format!("{is_nan} 42.0 {value}"));
        self.temporary("Bitcast", Ty::Int(width), number)
    }

    /// An `i64` that depends on all of `value`.
    pub(super) fn reduce_to_word(&mut self, value: &str, ty: &Ty) -> Operand {
        match *ty {
            Ty::Int(width @ ..=64) => {
                let extend = self.choose(&["Zext", "Sext"]);
                self.resize(extend, value, width, 64)
            }
            Ty::Int(width) => {
                let high = self.temporary("Shr", ty, format!("{value} 64"));
                let halves = [value, &high].map(|half| self.resize("Zext", half, width, 64));
                self.mix(halves.into())
            }
            Ty::Float(width) => {
                let bits = self.float_bits(value, width);
                self.resize("Zext", &bits, width, 64)
            }
            Ty::Struct(ref fields) => {
                let word = |(index, field)| {
                    let part = self.temporary("Field", field, format!("[{index}] {value}"));
                    self.reduce_to_word(&part, field)
                };
                let words = fields.iter().enumerate().map(word).collect();
                self.mix(words)
            }
        }
    }

    /// A `ty` made from some value in scope.
    pub(super) fn convert_any(&mut self, ty: &Ty) -> Operand {
        if self.body.scope.is_empty() {
            return self.constant(ty);
        }
        let (value, from) = self.body.scope[self.rng.usize(..self.body.scope.len())].clone();
        self.convert(&value, &from, ty)
    }

    pub(super) fn convert(&mut self, value: &str, from: &Ty, to: &Ty) -> Operand {
        let is_signed = self.chance(50);
        match (from, to) {
            _ if from == to => value.into(),
            (&Ty::Int(from), &Ty::Int(to)) => self.resize(if is_signed { "Sext" } else { "Zext" }, value, from, to),
            (Ty::Int(from), Ty::Float(width)) if from == width && self.chance(20) => self.value("Bitcast", to, value),
            (Ty::Int(_), Ty::Float(_)) => self.value(if is_signed { "IntToF" } else { "IntToFU" }, to, value),
            (Ty::Float(_), Ty::Float(_)) => self.value("FConvert", to, value),
            (Ty::Float(_), &Ty::Int(width @ 2..)) => {
                let limit = 2f64.powi((width - u32::from(is_signed)).min(127) as i32);
                let below = self.temporary("FCmp", BOOL, format!("[olt] {value} {limit:e}"));
                let above =
                    self.temporary("FCmp", BOOL, format!("[ogt] {value} {:e}", if is_signed { -limit } else { -1.0 }));
                let fits = self.temporary("And", BOOL, format!("{below} {above}"));
                let converted = self.temporary(if is_signed { "FToInt" } else { "FToIntU" }, to, value);
                self.value("Select", to, format!("{fits} {converted} 1"))
            }
            (_, Ty::Struct(fields)) => {
                let field =
                    |field| if self.chance(60) { self.convert(value, from, field) } else { self.constant(field) };
                let fields: Vec<_> = fields.iter().map(field).collect();
                self.value("Make", to, fields.join(" "))
            }
            _ => {
                let word = self.reduce_to_word(value, from);
                self.convert(&word, &I64, to)
            }
        }
    }

    pub(super) fn expression(&mut self, ty: &Ty) -> Operand {
        match (self.rng.u32(..100), ty) {
            (0..8, _) => {
                let operands = [self.condition(), self.pick(ty), self.pick(ty)];
                self.value("Select", ty, operands.join(" "))
            }
            (8..20, _) => {
                let converted = self.convert_any(ty);
                let op = self.choose(&["Copy", "Copy", "Freeze"]);
                self.value(op, ty, converted)
            }
            (_, Ty::Struct(fields)) => {
                let old = self.pick(ty);
                let field = |(index, field)| match self.chance(50) {
                    true => self.value("Field", field, format!("[{index}] {old}")),
                    false => self.pick(field),
                };
                let fields: Vec<_> = fields.iter().enumerate().map(field).collect();
                self.value("Make", ty, fields.join(" "))
            }
            (20..40, Ty::Float(_)) => self.apply(&["FNeg", "FAbs", "FSqrt"], ty, 1),
            (_, Ty::Float(_)) => self.apply(&["FAdd", "FSub", "FMul", "FDiv"], ty, 2),
            (20..60, Ty::Int(1)) => self.condition(),
            (20..30, &Ty::Int(width)) => self.shift(width),
            (30..37, &Ty::Int(width)) => self.divide(width),
            (37..47, &Ty::Int(width)) => self.promise(width),
            (47..53, _) => self.apply(&["Neg", "Not", "Neg", "Not", "Clz", "Ctz", "Popcount"], ty, 1),
            (53..55, Ty::Int(width)) if width % 16 == 0 => self.apply(&["Bswap"], ty, 1),
            (55..57, _) => self.apply(&["MulHi", "MulHiU", "Rotl"], ty, 2),
            (57, &Ty::Int(width)) if width % 2 == 0 => {
                let halves = [(); 2].map(|()| self.pick(&Ty::Int(width / 2)));
                self.value("Concat", ty, halves.join(" "))
            }
            (58..62, &Ty::Int(width @ 2..)) => {
                let (condition, extend) = (self.condition(), self.choose(&["Zext", "Sext"]));
                self.value(extend, &Ty::Int(width), condition)
            }
            _ => self.apply(&["Add", "Add", "Sub", "Mul", "And", "Or", "Xor"], ty, 2),
        }
    }

    fn operands(&mut self, ty: &Ty, count: usize) -> String {
        let operand = |index| if index == 1 && self.chance(35) { self.constant(ty) } else { self.pick(ty) };
        joined((0..count).map(operand), " ")
    }

    fn apply(&mut self, ops: &[&str], ty: &Ty, count: usize) -> Operand {
        let (op, operands) = (self.choose(ops), self.operands(ty, count));
        self.value(op, ty, operands)
    }

    pub(super) fn condition(&mut self) -> Operand {
        let ty = self.any_type();
        let (op, field) = match (self.rng.u32(..20), &ty) {
            (0..3, _) | (_, Ty::Struct(_)) => return self.pick(&BOOL),
            (3..5, _) => {
                let (op, both) = (self.choose(&["And", "Or"]), [self.condition(), self.condition()]);
                return self.value(op, &BOOL, both.join(" "));
            }
            (_, Ty::Float(_)) => ("FCmp", format!("[{}] ", self.choose(weir_ir::FloatCond::NAMES))),
            (7, _) => (self.choose(&["IsInBounds", "IsSliceInBounds"]), String::new()),
            (5..7, _) => {
                (self.choose(&["AddOverflows", "SubOverflows", "MulOverflows", "MulOverflowsU"]), String::new())
            }
            _ => ("Cmp", format!("[{}] ", self.choose(weir_ir::Cond::NAMES))),
        };
        let operands = self.operands(&ty, 2);
        self.value(op, &BOOL, field + &operands)
    }

    fn shift(&mut self, width: u32) -> Operand {
        let (ty, op) = (Ty::Int(width), self.choose(&["Shl", "Shr", "Sar", "Rotl"]));
        let (value, count) = (self.pick(&ty), self.pick(&ty));
        if op != "Rotl" && self.chance(25) {
            let count_type = Ty::Int(self.any_width());
            let count = self.pick(&count_type);
            return self.value(&format!("{op}Full"), &ty, format!("{value} {count}"));
        }
        let count = match self.rng.u32(..4) {
            0 | 1 => self.rng.u32(..width).to_string(),
            2 => self.temporary("And", &ty, format!("{count} {}", (1 << width.ilog2()) - 1)),
            _ => {
                let fits = self.temporary("Cmp", BOOL, format!("[ltu] {count} {width}"));
                let shifted = self.temporary(op, &ty, format!("{value} {count}"));
                return self.value("Select", &ty, format!("{fits} {shifted} 0"));
            }
        };
        self.value(op, &ty, format!("{value} {count}"))
    }

    fn divide(&mut self, width: u32) -> Operand {
        let (ty, op) = (Ty::Int(width), self.choose(&["Div", "DivU", "Rem", "RemU"]));
        let (value, bits) = (self.pick(&ty), self.interesting_bits(width));
        let divisor = if !matches!(bits, -1 | 0) && self.chance(60) {
            self.integer(width, bits)
        } else {
            let any = self.pick(&ty);
            let next = self.temporary("Add", &ty, format!("{any} 1"));
            let is_safe = self.temporary("Cmp", BOOL, format!("[gtu] {next} 1"));
            if self.chance(40) {
                return self.guarded(&is_safe, &ty, |g| g.value(op, &ty, format!("{value} {any}")));
            }
            self.temporary("Select", &ty, format!("{is_safe} {any} 1"))
        };
        self.value(op, &ty, format!("{value} {divisor}"))
    }

    /// An op with a flag, where the flag's promise holds.
    fn promise(&mut self, width: u32) -> Operand {
        let ty = Ty::Int(width);
        let (a, b, count) = (self.pick(&ty), self.operands(&ty, 1), self.rng.u32(..width));
        let b = if self.chance(40) { self.constant(&ty) } else { b };
        let mut test = |op, operands: String| self.temporary(op, BOOL, operands);
        let (op, operands, is_broken) = match count % 8 {
            0 | 1 => ("Add.nsw", format!("{a} {b}"), test("AddOverflows", format!("{a} {b}"))),
            2 => ("Sub.nsw", format!("{a} {b}"), test("SubOverflows", format!("{a} {b}"))),
            3 => ("Mul.nsw", format!("{a} {b}"), test("MulOverflows", format!("{a} {b}"))),
            4 => ("Mul.nuw", format!("{a} {b}"), test("MulOverflowsU", format!("{a} {b}"))),
            5 => ("Sub.nuw", format!("{a} {b}"), test("Cmp", format!("[ltu] {a} {b}"))),
            _ => {
                let count = self.rng.u32(..width);
                let (there, back) =
                    self.choose(&[("Shl.nsw", "Sar"), ("Shl.nuw", "Shr"), ("Shr.exact", "Shl"), ("Sar.exact", "Shl")]);
                let moved = self.temporary(&there[..3], &ty, format!("{a} {count}"));
                let restored = self.temporary(back, &ty, format!("{moved} {count}"));
                (there, format!("{a} {count}"), self.temporary("Cmp", BOOL, format!("[ne] {restored} {a}")))
            }
        };
        if self.chance(50) {
            let holds = self.temporary("Not", BOOL, is_broken);
            return self.guarded(&holds, &ty, |g| {
                g.value(op, &ty, operands);
                g.expression(&ty)
            });
        }
        let result = self.temporary(op, &ty, operands);
        self.value("Select", &ty, format!("{is_broken} {b} {result}"))
    }
}
