//! Intrinsics on floats: generic ops, work on the bits, or calls of the math library.

use smallvec::{SmallVec, smallvec};
use weir_ir::{Align, CallTraits, Cond, FloatCond, Op, Type, Value, op};

use super::calls::{PURE, math_name};
use super::math::{Nan, Side, Zeros};
use super::{Translator, require};
use crate::error::Result;

impl Translator<'_> {
    pub(super) fn float_intrinsic(&mut self, name: &str, ty: Type) -> Result<Option<Value>> {
        Ok(Some(match name {
            "fabs" => self.unary(op::FAbs, Type::is_float)?,
            "sqrt" => self.unary(op::FSqrt, Type::is_float)?,
            "fptosi.sat" | "fptoui.sat" if ty.is_int() && ty.bits() <= 128 => {
                self.saturated(name == "fptosi.sat", ty)?
            }
            "copysign" => {
                let floats = self.alike(Type::is_float)?;
                self.copy_sign(floats)
            }
            "is.fpclass" => {
                let classes = self.immediate(1)?;
                self.is_in_class(classes)?
            }
            "s390.tdc" => {
                /// For each class of `is.fpclass`, its bits in the mask of this instruction.
                const BITS: [i64; 10] = [0x3, 0xc, 0x10, 0x100, 0x40, 0x400, 0x800, 0x80, 0x200, 0x20];
                let mask = self.immediate(1)?;
                if BITS.iter().any(|&bits| ![0, bits].contains(&(mask & bits))) {
                    return Ok(None);
                }
                let is_in =
                    self.is_in_class((0..).zip(BITS).map(|(class, bits)| i64::from(mask & bits != 0) << class).sum())?;
                self.b.resize(op::Zext, is_in, Type::I32)
            }
            "fmuladd" => {
                let [left, right, addend] = self.alike(Type::is_float)?;
                let product = self.fusing_product(op::FMul, left, right);
                self.b.binary(op::FAdd, product, addend)
            }
            "acos" | "asin" | "atan" | "ceil" | "cos" | "cosh" | "exp" | "exp10" | "exp2" | "floor" | "log"
            | "log10" | "log2" | "nearbyint" | "roundeven" | "sin" | "sinh" | "tan" | "tanh" | "trunc" => {
                self.math::<1>(name)?
            }
            "atan2" | "pow" => self.math::<2>(name)?,
            "minnum" => self.extreme("fmin", Side::Least, Nan::Loses, Zeros::Either)?,
            "maxnum" => self.extreme("fmax", Side::Greatest, Nan::Loses, Zeros::Either)?,
            "minimum" => self.extreme("fminimum", Side::Least, Nan::Wins, Zeros::Ordered)?,
            "maximum" => self.extreme("fmaximum", Side::Greatest, Nan::Wins, Zeros::Ordered)?,
            "minimumnum" => self.extreme("fminimum_num", Side::Least, Nan::Loses, Zeros::Ordered)?,
            "maximumnum" => self.extreme("fmaximum_num", Side::Greatest, Nan::Loses, Zeros::Ordered)?,
            "round" | "rint" => {
                let [value] = self.alike(Type::is_float)?;
                let inline = if name == "round" { self.round_inline(value) } else { self.rint_inline(value) };
                inline.unwrap_or_else(|| self.call_math(name, &[value], ty))
            }
            "fma" => self.math::<3>(name)?,
            "lrint" | "llrint" | "lround" | "llround" if ty.is_int() => {
                let args: [Value; 1] = self.alike(Type::is_float)?;
                let (name, inline) = match name.ends_with("rint") {
                    true => ("llrint", self.rint_inline(args[0])),
                    false => ("llround", self.round_inline(args[0])),
                };
                let rounded = match inline {
                    Some(whole) => {
                        let converted = self.b.op(op::FToInt, Type::I64, &[whole]);
                        self.b.op(op::Freeze, Type::I64, &[converted])
                    }
                    None => self.call_math(name, &args, Type::I64),
                };
                self.b.resize(op::Sext, rounded, ty)
            }
            "ldexp" | "powi" if ty.is_float() => {
                let args = [self.typed(0, ty)?, self.typed(1, Type::I32)?];
                match (name, ty) {
                    ("ldexp", _) => self.call_math(name, &args, ty),
                    (_, Type::F32) => self.call_library("__powisf2", &args, &[ty], PURE),
                    (_, Type::F64) => self.call_library("__powidf2", &args, &[ty], PURE),
                    (_, Type::F80) => self.call_library("__powixf2", &args, &[ty], PURE),
                    (_, Type::F128 | Type::F64_PAIR) => self.call_library("__powitf2", &args, &[ty], PURE),
                    _ => return Ok(None),
                }
            }
            "frexp" | "modf" | "sincos" if self.such_that(0, |ty| ty != Type::F16).is_ok() => {
                self.math_with_two_results(name, ty)?
            }
            _ => return Ok(None),
        }))
    }

    /// A product that the next sum may use unrounded, on a target that has an instruction for that.
    pub(super) fn fusing_product(&mut self, op: Op, left: Value, right: Value) -> Value {
        let product = self.b.binary(op, left, right);
        let fuses = self.b.f.target.isa.fuses_products(self.b.f);
        self.b.f[product].flags.set(weir_ir::Flags::FUSES, fuses);
        product
    }

    fn math<const N: usize>(&mut self, name: &str) -> Result<Value> {
        let args: [Value; N] = self.alike(Type::is_float)?;
        Ok(self.in_first_lane(name, &args).unwrap_or_else(|| self.call_math(name, &args, self.type_of(args[0]))))
    }

    /// The library returns one result or none, and stores the rest through pointers.
    fn math_with_two_results(&mut self, name: &str, pair: Type) -> Result<Value> {
        let [value] = self.alike(Type::is_float)?;
        let ty = self.type_of(value);
        let (returned, stored): (&[Type], &[Type]) = match name {
            "frexp" => (&[ty], &[Type::I32]),
            "modf" => (&[ty], &[ty]),
            _ => (&[], &[ty, ty]),
        };
        let align = |ty: Type| Align::of(ty.bytes().next_power_of_two().into());
        let mut args: SmallVec<[Value; 3]> = smallvec![value];
        for &ty in stored {
            let slot = self.b.f.add_slot(ty.bytes().into(), align(ty));
            args.push(self.b.f.slot_addr(slot, 0));
        }
        let result = self.call_library(&math_name(name, ty), &args, returned, CallTraits::ARG_MEMORY);
        let loaded = stored.iter().zip(&args[1..]).map(|(&ty, &pointer)| self.b.load(ty, pointer, 0, align(ty)));
        let fields: SmallVec<[Value; 2]> = result.some().into_iter().chain(loaded).collect();
        self.make(pair, &fields)
    }

    /// Converts to the nearest integer that `ty` has, towards zero. A NaN gives zero.
    fn saturated(&mut self, signed: bool, ty: Type) -> Result<Value> {
        let [mut value] = self.alike(Type::is_float)?;
        if self.type_of(value) == Type::F16 {
            value = self.b.op(op::FConvert, Type::F32, &[value]);
        }
        let (float, unused) = (self.type_of(value), 128 - ty.bits());
        let end = 2f64.powi((ty.bits() - u32::from(signed)) as i32);
        let (start, least, greatest) =
            if signed { (-end, i128::MIN >> unused, i128::MAX >> unused) } else { (0.0, 0, -1) };
        let mut result = self.b.op(if signed { op::FToInt } else { op::FToIntU }, ty, &[value]);
        let limits = [(FloatCond::Ule, start, least), (FloatCond::Oge, end, greatest), (FloatCond::Uno, 0.0, 0)];
        for &(cond, bound, limit) in &limits[..2 + usize::from(signed)] {
            let bound = self.float_constant(float, bound);
            let (is_beyond, limit) =
                (self.b.op_with(op::FCmp, Type::BOOL, cond as i64, &[value, bound]), self.b.wide_constant(ty, limit));
            result = self.b.select(is_beyond, limit, result);
        }
        Ok(result)
    }

    fn with_bits(&mut self, op: Op, value: Value, bits: u128) -> Value {
        let bits = self.b.wide_constant(self.type_of(value), bits as i128);
        self.b.binary(op, value, bits)
    }

    pub(super) fn copy_sign(&mut self, floats: [Value; 2]) -> Value {
        let ty = self.type_of(floats[0]);
        let [magnitude, sign] = floats.map(|float| self.b.bitcast(float, Type::int(ty.bits())));
        if ty == Type::F64_PAIR {
            // The first half has the sign, and the second must turn with it.
            let different = self.b.binary(op::Xor, magnitude, sign);
            let first = self.b.op(op::Trunc, Type::I64, &[different]);
            let (turns, negated) = (self.b.cmp_const(Cond::Lt, first, 0), self.b.op(op::FNeg, ty, &floats[..1]));
            return self.b.select(turns, negated, floats[0]);
        }
        let sign_bit = 1 << (ty.bits() - 1);
        let magnitude = self.with_bits(op::And, magnitude, !sign_bit);
        let sign = self.with_bits(op::And, sign, sign_bit);
        let bits = self.b.binary(op::Or, magnitude, sign);
        self.b.bitcast(bits, ty)
    }

    /// A class is a range of bit patterns, and so is a run of neighbouring classes that are wanted with the same signs.
    fn is_in_class(&mut self, mask: i64) -> Result<Value> {
        let mut value = self.such_that(0, Type::is_float)?;
        if self.type_of(value) == Type::F64_PAIR {
            value = self.b.op(op::FConvert, Type::F64, &[value]);
        }
        require((0..1 << 10).contains(&mask))?;
        let width = self.type_of(value).bits();
        let fraction_bits = match width {
            16 => 10,
            32 => 23,
            64 => 52,
            80 => 63,
            _ => 112,
        };
        // The x87 format stores the bit that the others imply, between the exponent and the fraction.
        let (sign, unit) = (1u128 << (width - 1), 1u128 << fraction_bits);
        let normal = if width == 80 { 2 * unit } else { unit };
        let (infinity, quiet) = (sign - unit, sign - unit / 2);
        let inverted = i32::from(self.b.f.target.isa.marks_signalling_nans());
        // The magnitudes of zeros, subnormals, normals, infinities, signalling NaNs and quiet NaNs, each with the
        // bits of the mask that ask for its positive and its negative half.
        let classes = [
            (0..1, [6, 5]),
            (1..normal, [7, 4]),
            (normal..infinity, [8, 3]),
            (infinity..infinity + 1, [9, 2]),
            (infinity + 1..quiet, [inverted; 2]),
            (quiet..sign, [1 - inverted; 2]),
        ];
        let wanted = classes.map(|(range, halves)| (range, halves.map(|bit| mask >> bit & 1 != 0)));

        let bits = self.b.bitcast(value, Type::int(width));
        let mut result = None;
        for run in wanted.chunk_by(|a, b| a.1 == b.1) {
            let (start, end) = (run[0].0.start, run[run.len() - 1].0.end);
            let (tested, first) = match run[0].1 {
                [false, false] => continue,
                [true, false] => (bits, start),
                [false, true] => (bits, start + sign),
                [true, true] => (self.with_bits(op::And, bits, !sign), start),
            };
            let distance = self.with_bits(op::Sub, tested, first);
            let length = self.b.wide_constant(Type::int(width), (end - start) as i128);
            let inside = self.b.cmp(Cond::Ltu, distance, length);
            result = Some(result.map_or(inside, |earlier| self.b.binary(op::Or, earlier, inside)));
        }
        Ok(result.unwrap_or_else(|| self.b.constant(Type::BOOL, 0)))
    }
}
