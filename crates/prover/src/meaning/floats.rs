//! Arithmetic on floats, in the solver's own theory of them.

use std::cmp::Ordering;

use weir_ir::{FloatCond, op};

use super::{Freedom, Scalar};
use crate::{case::Data, term::Term};

/// The conversion to the float of `width` bits. Its `name` is `to_fp` or `to_fp_unsigned`.
fn conversion(name: &str, width: u32) -> String {
    let exponent = match width {
        16 => 5,
        32 => 8,
        64 => 11,
        _ => 15,
    };
    format!("(_ {name} {exponent} {})", width.saturating_sub(exponent))
}

pub fn is_nan(bits: &Term) -> Term {
    Term::test(format!("(fp.isNaN {})", Scalar::exactly(bits.clone()).as_float()))
}

impl Scalar {
    pub(super) fn as_float(&self) -> String {
        self.float.clone().unwrap_or_else(|| format!("({} {})", conversion("to_fp", self.bits.width), self.bits))
    }
}

/// For one operand, `b` is `a`.
pub(super) fn compute(data: &Data, a: &Scalar, b: &Scalar) -> Option<Scalar> {
    let (op, width, x, y) = (data.plain.op, data.plain.ty.bits(), a.as_float(), b.as_float());
    let sign = a.bits.like(1u128 << (a.bits.width - 1));
    let float = match op {
        op::FNeg => return Some(Scalar { float: Some(format!("(fp.neg {x})")), ..Scalar::exactly(&a.bits ^ &sign) }),
        op::FAbs => return Some(Scalar { float: Some(format!("(fp.abs {x})")), ..Scalar::exactly(&a.bits & &!&sign) }),
        op::FCmp => return Some(Scalar::exactly(compare(FloatCond::from_aux(data.aux.known? as i64), &x, &y))),
        op::FToInt | op::FToIntU => return Some(to_integer(a, width, op == op::FToInt)),
        op::FAdd => sum(x, y),
        op::FSub => sum(x, format!("(fp.neg {y})")),
        op::FMul => format!("(fp.mul RNE {x} {y})"),
        op::FDiv => format!("(fp.div RNE {x} {y})"),
        op::FSqrt => format!("(fp.sqrt RNE {x})"),
        op::FConvert => format!("({} RNE {x})", conversion("to_fp", width)),
        op::IntToF => format!("({} RNE {})", conversion("to_fp", width), a.bits),
        op::IntToFU => format!("({} RNE {})", conversion("to_fp_unsigned", width), a.bits),
        _ => return None,
    };
    let bits = Term::new(width, format!("(fp.to_ieee_bv {float})"));
    Some(Scalar { float: Some(float), freedom: Freedom::AnotherNan, ..Scalar::exactly(bits) })
}

/// The terms come in one order, since the solver would take hours to find that it does not matter.
fn sum(x: String, y: String) -> String {
    let mut terms = [x, y];
    terms.sort_by_key(|term| term.replace("(fp.neg ", ""));
    format!("(fp.add RNE {} {})", terms[0], terms[1])
}

fn compare(cond: FloatCond, x: &str, y: &str) -> Term {
    let orders = [
        (Some(Ordering::Less), format!("(fp.lt {x} {y})")),
        (Some(Ordering::Equal), format!("(fp.eq {x} {y})")),
        (Some(Ordering::Greater), format!("(fp.gt {x} {y})")),
        (None, format!("(or (fp.isNaN {x}) (fp.isNaN {y}))")),
    ];
    let accepted = orders.into_iter().filter(|&(order, _)| cond.orders() & FloatCond::order_bit(order) != 0);
    Term::any(accepted.map(|(_, formula)| Term::test(formula)))
}

fn to_integer(float: &Scalar, width: u32, signed: bool) -> Scalar {
    // The widest float holds every other, and both ends of every range.
    let whole = format!("(fp.roundToIntegral RTZ ({} RNE {}))", conversion("to_fp", 128), float.as_float());
    let power = |exponent: u32| {
        let number = Term::joined([Term::truth(true), Term::number(exponent + 1, 0)]).part(1, exponent + 1);
        format!("({} RNE {number})", conversion("to_fp_unsigned", 128))
    };
    let (least, beyond) = if signed {
        (format!("(fp.neg {})", power(width - 1)), power(width - 1))
    } else {
        ("(_ +zero 15 113)".into(), power(width))
    };
    let fits = Term::test(format!("(and (fp.leq {least} {whole}) (fp.lt {whole} {beyond}))"));
    let name = if signed { "fp.to_sbv" } else { "fp.to_ubv" };
    Scalar::new(Term::new(width, format!("((_ {name} {width}) RTZ {whole})")), !&fits)
}
