//! The functions of the C library and of the compiler's runtime that passes may call in place of an op.

use super::{Align, Datum, Memory, Op, Result, Scalar, Signature, Stop, Type, ValueData, arithmetic::compute, op};

/// Runs `name` if it is such a function. A wide integer may come and go in halves.
pub(super) fn call(
    name: &str,
    signature: &Signature,
    args: &[Datum],
    memory: &mut Memory,
) -> Option<Result<Vec<Datum>, Stop>> {
    let args: Vec<Scalar> = args.iter().map(Datum::scalar).collect();
    let first = || signature.results.iter().map(|_| args[0].into()).collect();
    match (name, &args[..]) {
        ("memcpy" | "memmove", &[to, from, size]) => {
            Some(memory.copy(to, from, size.bits as u64, Align::BYTE, name == "memmove").map(|()| first()))
        }
        ("memset", &[to, byte, size]) => Some(memory.fill(to, byte, size.bits as u64, Align::BYTE).map(|()| first())),
        _ => {
            let (op, from, to) = runtime_op(name)?;
            let is_split = signature.params.first()?.ty.bits() < from.bits();
            let operands: Vec<Scalar> = match is_split {
                true => args.as_chunks().0.iter().map(|&halves| whole(halves, memory.is_big_endian())).collect(),
                false => args,
            };
            let result = compute(
                &ValueData::new(op, to),
                from,
                *operands.first()?,
                operands.get(1).copied().unwrap_or_default(),
            )?;
            Some(result.map(|result| parts(result, signature.results.len(), memory.is_big_endian())))
        }
    }
}

/// The op, the type of its operands and that of its result.
fn runtime_op(name: &str) -> Option<(Op, Type, Type)> {
    let (wide, single, double) = (Type::I128, Type::F32, Type::F64);
    Some(match name {
        "__divti3" => (op::Div, wide, wide),
        "__udivti3" => (op::DivU, wide, wide),
        "__modti3" => (op::Rem, wide, wide),
        "__umodti3" => (op::RemU, wide, wide),
        "__fixsfti" => (op::FToInt, single, wide),
        "__fixdfti" => (op::FToInt, double, wide),
        "__fixunssfti" => (op::FToIntU, single, wide),
        "__fixunsdfti" => (op::FToIntU, double, wide),
        "__floattisf" => (op::IntToF, wide, single),
        "__floattidf" => (op::IntToF, wide, double),
        "__floatuntisf" => (op::IntToFU, wide, single),
        "__floatuntidf" => (op::IntToFU, wide, double),
        _ => return None,
    })
}

fn whole(halves: [Scalar; 2], is_big_endian: bool) -> Scalar {
    let high = usize::from(!is_big_endian);
    halves[1 - high].join(halves[high].map(|bits| bits << 64))
}

fn parts(result: Scalar, count: usize, is_big_endian: bool) -> Vec<Datum> {
    let (low, high) = (result.truncated(64).into(), result.map(|bits| bits >> 64).into());
    match (count, is_big_endian) {
        (2, false) => vec![low, high],
        (2, true) => vec![high, low],
        _ => vec![result.into()],
    }
}
