//! The functions of the math library on constants. The results do not depend on the host.

use astro_float_num::{BigFloat, Consts, RoundingMode, Sign};
use rustc_apfloat::{
    Float, Round,
    ieee::{Double, Quad, Single, X87DoubleExtended},
};
use weir_ir::Type;

use super::number::Number;

/// Enough bits that rounding them again, to at most 64, gives the nearest float. One of 113 may be a step off.
const PRECISION: usize = 128;
/// Operands further from 1, in either direction, would take long and are rare.
const MAX_EXPONENT: i32 = 64;
/// The same for what is raised to a power, or is one.
const MAX_POWER_EXPONENT: i32 = 10;

/// What the function `name` gives, unless it may set `errno` or its result is no ordinary number.
pub fn fold(name: &str, args: &[Number]) -> Option<Number> {
    let ty = Some(args[0].ty).filter(|&ty| args.iter().all(|arg| arg.ty == ty))?;
    let bits = match ty {
        Type::F32 => fold_in::<Single>(name.strip_suffix('f')?, args),
        Type::F64 => fold_in::<Double>(name, args),
        Type::F80 => fold_in::<X87DoubleExtended>(name.strip_suffix('l')?, args),
        Type::F128 => fold_in::<Quad>(name.strip_suffix('l')?, args),
        _ => None,
    };
    Some(Number { ty, bits: bits? })
}

fn fold_in<F: Float>(name: &str, args: &[Number]) -> Option<u128> {
    let args: Vec<F> = args.iter().map(|arg| F::from_bits(arg.unsigned())).collect();
    let (one, whole) = (F::from_u128(1).value, |mode| args[0].round_to_integral(mode).value);
    let result = match (name, &args[..]) {
        (_, [x, ..]) if x.is_nan() => return None,
        ("floor", [_]) => whole(Round::TowardNegative),
        ("ceil", [_]) => whole(Round::TowardPositive),
        ("trunc", [_]) => whole(Round::TowardZero),
        ("round", [_]) => whole(Round::NearestTiesToAway),
        ("sin" | "tan" | "asin" | "atan" | "sinh" | "tanh", &[x]) if x.is_zero() => x,
        ("cos" | "cosh" | "exp" | "exp2", &[x]) if x.is_zero() => one,
        ("log" | "log2" | "log10" | "acos", &[x]) if x == one => F::ZERO,
        _ => transcendental(name, &args)?,
    };
    Some(result.to_bits())
}

fn transcendental<F: Float>(name: &str, args: &[F]) -> Option<F> {
    type Unary = fn(&BigFloat, usize, RoundingMode, &mut Consts) -> BigFloat;
    let is_moderate = |x: &F| x.ilogb() <= MAX_POWER_EXPONENT;
    let (x, y, mode) = (widened(args[0])?, widened(args[args.len() - 1])?, RoundingMode::ToEven);
    let unary: Unary = match (name, args) {
        ("pow", [base, power]) if !base.is_negative() && is_moderate(power) => return power_of(&x, &y),
        ("exp2", [power]) if is_moderate(power) => return power_of(&BigFloat::from_u8(2, PRECISION), &x),
        ("exp", [x]) if is_moderate(x) => BigFloat::exp,
        ("sinh", [x]) if is_moderate(x) => BigFloat::sinh,
        ("cosh", [x]) if is_moderate(x) => BigFloat::cosh,
        ("tanh", [x]) if is_moderate(x) => BigFloat::tanh,
        ("log", [_]) => BigFloat::ln,
        ("log2", [_]) => BigFloat::log2,
        ("log10", [_]) => BigFloat::log10,
        ("sin", [_]) => BigFloat::sin,
        ("cos", [_]) => BigFloat::cos,
        ("tan", [_]) => BigFloat::tan,
        ("asin", [_]) => BigFloat::asin,
        ("acos", [_]) => BigFloat::acos,
        ("atan", [_]) => BigFloat::atan,
        ("sqrt", [_]) => return narrowed(&x.sqrt(PRECISION, mode)),
        _ => return None,
    };
    // Without rounding, the library does not search for ever for the last bit of an exact result.
    narrowed(&unary(&x, 2 * PRECISION, RoundingMode::None, &mut Consts::new().ok()?))
}

fn power_of<F: Float>(base: &BigFloat, power: &BigFloat) -> Option<F> {
    narrowed(&base.pow(power, 2 * PRECISION, RoundingMode::None, &mut Consts::new().ok()?))
}

fn widened<F: Float>(x: F) -> Option<BigFloat> {
    let exponent = x.is_normal().then(|| x.ilogb()).filter(|exponent| exponent.abs() <= MAX_EXPONENT)?;
    let mut wide = BigFloat::from_u128(x.abs().scalbn(F::PRECISION as i32 - exponent).to_u128(128).value, PRECISION);
    wide.set_exponent(exponent + 1);
    wide.set_sign(if x.is_negative() { Sign::Neg } else { Sign::Pos });
    Some(wide)
}

fn narrowed<F: Float>(wide: &BigFloat) -> Option<F> {
    let mut wide = wide.clone();
    wide.set_precision(PRECISION, RoundingMode::ToEven).ok()?;
    let (words, _, sign, exponent, _) = wide.as_raw_parts()?;
    let fraction =
        words.iter().rev().fold(0u128, |bits, &word| bits << astro_float_num::WORD_BIT_SIZE | u128::from(word));
    let magnitude = F::from_u128(fraction >> 1).value.scalbn(exponent.checked_sub(PRECISION as i32 - 1)?);
    magnitude.is_normal().then(|| if sign == Sign::Neg { -magnitude } else { magnitude })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn folded(name: &str, args: &[f64]) -> Option<f64> {
        let args: Vec<_> = args.iter().map(|arg| Number { ty: Type::F64, bits: arg.to_bits().into() }).collect();
        fold(name, &args).map(|result| f64::from_bits(result.bits as u64))
    }

    #[test]
    fn results_are_within_a_step_of_the_hosts() {
        type Host = fn(f64) -> f64;
        let functions: [(&str, Host); 8] = [
            ("sin", f64::sin),
            ("cos", f64::cos),
            ("atan", f64::atan),
            ("exp", f64::exp),
            ("exp2", f64::exp2),
            ("log", f64::ln),
            ("log10", f64::log10),
            ("tanh", f64::tanh),
        ];
        for ((name, host), x) in functions.into_iter().flat_map(|it| [0.001, 0.7, 3.0, 12.5, 100.0].map(|x| (it, x))) {
            assert!(folded(name, &[x]).unwrap().to_bits().abs_diff(host(x).to_bits()) <= 1, "{name}({x})");
        }
    }

    #[test]
    fn long_doubles_of_128_bits_keep_their_precision() {
        let [two, its_logarithm] = [0x4000 << 112, 0x3ffe_62e4_2fef_a39e_f357_93c7_6730_07e6];
        assert_eq!(fold("logl", &[Number { ty: Type::F128, bits: two }]).unwrap().bits, its_logarithm);
    }

    #[test]
    fn exact_results_are_exact_and_errors_are_left_to_the_library() {
        assert_eq!(folded("pow", &[10.0, 15.0]), Some(1e15));
        assert_eq!(folded("pow", &[16.0, -0.25]), Some(0.5));
        assert_eq!(folded("log2", &[1024.0]), Some(10.0));
        assert_eq!(folded("log10", &[1000.0]), Some(3.0));
        assert_eq!(folded("sin", &[-1.0]), Some(-(1f64.sin())));
        for (name, x) in [("log", 0.0), ("log", -1.0), ("exp", 710.0), ("exp", -740.0), ("asin", 2.0), ("sqrt", -1.0)] {
            assert_eq!(folded(name, &[x]), None, "{name}({x})");
        }
    }
}
