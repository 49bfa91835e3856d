//! The promises that `weir-prover` takes from helpers, each tried on every input and every constant of 8 bits.
//!
//! Most are put as a replacement that must refine a value. Those of `divide` are in `division_by_a_constant_is_exact`.

use weir_ir::{
    interpret::{Datum, evaluate},
    rewrite::{Rewriter, forward},
    *,
};
use weir_targets::host;

use super::{
    super::{fold::fold, helpers, ranges},
    compare::{Effort, check_refines},
    examples::rewrite_and_compare,
    seeded, target_with,
};
use crate::analysis::known_bits::{known_bits, same_in_bits};

const BYTES: std::ops::Range<i64> = -128..128;
const BINARY: [Op; 16] = {
    use op::*;
    [Add, Sub, Mul, MulHi, MulHiU, Div, DivU, Rem, RemU, And, Or, Xor, Shl, Shr, Sar, Rotl]
};
const UNARY: [Op; 5] = [op::Neg, op::Not, op::Clz, op::Ctz, op::Popcount];
/// Pairs of the bits that may be set and those that are: nothing known, a sign, a range, a multiple, and a mixture.
const KNOWN: [(i64, i64); 5] = [(-1, 0), (-1, -128), (0x7f, 0), (0x3c, 0), (0x5b, 0x12)];

/// Says whether `answer` gave a replacement for the value that `build` makes of the parameters. It must refine that.
fn replaces(
    params: &[Type],
    build: impl FnOnce(&mut Builder, &[Value]) -> Value,
    mut answer: impl FnMut(&mut Rewriter, Value) -> Option<Value>,
) -> bool {
    let mut old = Function::new(host(), Signature::new(params, &[]));
    let (mut b, inputs) = Builder::start(&mut old);
    let root = build(&mut b, &inputs);
    b.ret(&[root]);
    old.signature = Signature::new(params, &[old[root].ty]).into();
    let (mut new, mut is_replaced) = (old.clone(), false);
    forward(&mut new, &Options::default(), |cx, value| {
        let replacement = (value == root && !is_replaced).then(|| answer(cx, root)).flatten();
        is_replaced |= replacement.is_some();
        replacement.map(|replacement| cx.replace(root, replacement)).is_some()
    });
    if is_replaced {
        check_refines(&old, &new, Effort::TwoBytes, &mut seeded())
            .unwrap_or_else(|error| panic!("{error}\n{old}became\n{new}"));
    }
    is_replaced
}

fn with_known_bits(b: &mut Builder, x: Value, (possible, ones): (i64, i64)) -> Value {
    let cleared = b.binary_const(op::And, x, possible);
    b.binary_const(op::Or, cleared, ones)
}

/// Forcing the known bits on a value must change nothing.
fn check_known_bits(params: &[Type], build: impl FnOnce(&mut Builder, &[Value]) -> Value) {
    let wrapped = |b: &mut Builder, inputs: &[Value]| {
        let value = build(b, inputs);
        b.binary_const(op::Xor, value, 0)
    };
    replaces(params, wrapped, |cx, root| {
        let value = cx.f.arg(root, 0);
        let known = known_bits(cx.f, value);
        (!known.is_unknown())
            .then(|| with_known_bits(&mut cx.builder(), value, (known.max() as i64, known.min() as i64)))
    });
}

#[test]
fn known_bits_hold() {
    let promising = [op::Add, op::Mul].map(|op| (op, Flags::NSW));
    for (op, flags) in BINARY.map(|op| (op, Flags::empty())).into_iter().chain(promising) {
        let data = ValueData::new(op, Type::I8).with_flags(flags);
        for (known, constant) in KNOWN.into_iter().flat_map(|known| BYTES.map(move |constant| (known, constant))) {
            check_known_bits(&[Type::I8], |b, x| {
                let args = [with_known_bits(b, x[0], known), b.constant(Type::I8, constant)];
                b.add(data, &args)
            });
        }
        for (left, right) in KNOWN.into_iter().zip(KNOWN.into_iter().rev()) {
            check_known_bits(&[Type::I8; 2], |b, x| {
                let args = [with_known_bits(b, x[0], left), with_known_bits(b, x[1], right)];
                b.add(data, &args)
            });
        }
    }
    let resizes = [(op::Zext, Type::I16), (op::Sext, Type::I16), (op::Trunc, Type::int(5))];
    for (op, ty) in UNARY.map(|op| (op, Type::I8)).into_iter().chain(resizes) {
        for known in KNOWN {
            check_known_bits(&[Type::I8], |b, x| {
                let operand = with_known_bits(b, x[0], known);
                b.op(op, ty, &[operand])
            });
        }
    }
    for (left, right) in KNOWN.into_iter().flat_map(|left| KNOWN.map(|right| (left, right))) {
        check_known_bits(&[Type::BOOL, Type::I8], |b, x| {
            let args = [x[0], with_known_bits(b, x[1], left), with_known_bits(b, x[1], right)];
            b.op(op::Select, Type::I8, &args)
        });
    }
}

#[test]
fn same_in_bits_agrees_in_them() {
    let mut answers = 0;
    for op in [op::And, op::Or, op::Xor, op::Add] {
        for (constant, bits) in BYTES.flat_map(|constant| BYTES.map(move |bits| (constant, bits))) {
            let build = |b: &mut Builder, x: &[Value]| {
                let value = b.binary_const(op, x[0], constant);
                b.binary_const(op::And, value, bits)
            };
            answers += usize::from(replaces(&[Type::I8], build, |cx, root| {
                let same = same_in_bits(cx.f, cx.f.arg(root, 0), bits)?;
                Some(cx.builder().binary_const(op::And, same, bits))
            }));
        }
    }
    assert!(answers > 0);
}

#[test]
fn negated_counts_cancel() {
    let masks = [None, Some(7), Some(3), Some(15), Some(6)];
    let masked = |b: &mut Builder, x, mask: Option<i64>| mask.map_or(x, |mask| b.binary_const(op::And, x, mask));
    let mut answers = 0;
    for (whole, narrow) in BYTES.flat_map(|whole| [8, 3, 2].map(|bits| (whole, Type::int(bits)))) {
        for (inner, outer) in masks.into_iter().flat_map(|inner| masks.map(|outer| (inner, outer))) {
            let build = |b: &mut Builder, x: &[Value]| {
                let minuend = b.constant(narrow, whole);
                let negated = if whole == 0 { b.op(op::Neg, narrow, x) } else { b.binary(op::Sub, minuend, x[0]) };
                let [negated, count] = [negated, x[0]].map(|it| b.resize(op::Zext, it, Type::I8));
                let (negated, count) = (masked(b, negated, outer), masked(b, count, inner));
                let sum = b.binary(op::Add, negated, count);
                b.binary_const(op::And, sum, 7)
            };
            answers += usize::from(replaces(&[narrow], build, |cx, root| {
                let [negated, count] = cx.operands(cx.f.arg(root, 0));
                helpers::is_negated_count(cx, negated, count).then(|| cx.f.make_const(Type::I8, 0))
            }));
        }
    }
    assert!(answers > 0);
}

#[test]
fn a_frozen_value_adds_no_poison() {
    let steps =
        [(op::Add, Flags::empty()), (op::Add, Flags::NSW), (op::And, Flags::empty()), (op::Shl, Flags::empty())];
    for ((op, flags), constant) in steps.into_iter().flat_map(|step| BYTES.map(move |constant| (step, constant))) {
        for params in [&[Type::I8][..], &[Type::I8, Type::int(2)]] {
            let build = |b: &mut Builder, x: &[Value]| {
                let args = [x[0], b.constant(Type::I8, constant)];
                let stepped = b.add(ValueData::new(op, Type::I8).with_flags(flags), &args);
                let args = [
                    b.cmp_const(Cond::Lt, x[x.len() - 1], 1),
                    b.cmp_const(Cond::Gt, stepped, 5),
                    b.constant(Type::BOOL, 0),
                ];
                b.op(op::Select, Type::BOOL, &args)
            };
            assert!(replaces(params, build, |cx, root| {
                let [condition, value] = cx.operands(root);
                let frozen = helpers::frozen(cx, value, condition);
                Some(cx.builder().binary(op::And, condition, frozen))
            }));
        }
    }
}

#[test]
fn simplified_comparisons_mean_the_same() {
    let mut answers = 0;
    for (cond, constant) in Cond::ALL.into_iter().flat_map(|cond| BYTES.map(move |constant| (cond, constant))) {
        for known in KNOWN.map(Some).into_iter().chain([None]) {
            let build = |b: &mut Builder, x: &[Value]| {
                let x = match known {
                    Some(known) => with_known_bits(b, x[0], known),
                    None => b.op(op::Sext, Type::I8, x),
                };
                b.cmp_const(cond, x, constant)
            };
            let answer = |cx: &mut Rewriter, root| ranges::simplify(cx, cond, cx.f.arg(root, 0), constant);
            answers += usize::from(replaces(&[if known.is_some() { Type::I8 } else { Type::int(3) }], build, answer));
        }
    }
    assert!(answers > 0);
}

#[test]
fn folding_gives_what_the_interpreter_does() {
    let tests = [op::AddOverflows, op::SubOverflows, op::MulOverflows, op::MulOverflowsU].map(|op| (op, Type::BOOL));
    let resizes = [(op::Zext, Type::I16), (op::Sext, Type::I16), (op::Trunc, Type::int(5)), (op::Concat, Type::I16)];
    let others = tests.into_iter().chain(resizes).chain([op::IntToF, op::IntToFU].map(|op| (op, Type::F16)));
    let plain =
        BINARY.into_iter().chain(UNARY).map(|op| (op, Type::I8)).chain(others).map(|(op, ty)| ValueData::new(op, ty));
    for data in plain.chain(Cond::ALL.map(|cond| ValueData::new(op::Cmp, Type::BOOL).with_aux(cond as i64))) {
        let fold_all = |cx: &mut Rewriter, _| {
            let count = cx.f.target.row(data.op).args.len();
            for pair in BYTES.flat_map(|a| BYTES.take(if count == 2 { usize::MAX } else { 1 }).map(move |b| [a, b])) {
                let args = pair.map(|number| cx.f.make_const(Type::I8, number));
                let value = cx.make(data, &args[..count]);
                let expected = evaluate(cx.f, value, &pair.map(|number| Datum::new(Type::I8, number as u128))[..count]);
                match (fold(cx, value), expected) {
                    (None, Err(_)) => {}
                    (Some(folded), Ok(expected))
                        if evaluate(cx.f, folded, &[]).is_ok_and(|it| it.refines(&expected)) => {}
                    _ => panic!("{} is folded wrongly", cx.f.display_value(value)),
                }
            }
            None
        };
        replaces(&[Type::I8], |b, x| b.op(op::Not, Type::I8, x), fold_all);
    }
}

/// For `part_of`, `lies_within`, `is_one_access`, `copy`, `case_of` and `jump_to`.
#[test]
fn accesses_and_branches_keep_their_meaning_for_each_offset_size_and_case() {
    let mut bodies = Vec::new();
    let types = ["i1", "i8", "i16", "i24", "f32", "i64"];
    for (number, ty) in BYTES.flat_map(|number| types.map(|ty| (number, ty))) {
        let load = |base: &str| format!("y = Load <{ty}> [{number}] {base}\nStore @result y");
        for stored in ["i16", "i32", "i64"] {
            bodies.push(format!(
                "Store p 0x{}:{stored}\n{}",
                &"0102030405060708"[..stored[1..].parse::<usize>().unwrap() / 4],
                load("p")
            ));
        }
        bodies.push(format!("q = PtrAdd p 3\nZero [13] q\n{}", load("p")));
        bodies.push(format!("Zero [13] @area+203\n{}", load("@area+200")));
        bodies.push(format!("Zero [{}] p\ny = Load <{ty}> [5] p\nStore @result y", number + 128));
    }
    for number in BYTES {
        bodies.push(format!("Move [{0}] @result p\nZero [{0}] p", number.abs()));
        bodies.push(format!("Switch {number}:i8 -128 0 5 -> other a b c\na:\nStore @result 1:i8\nReturn\nb:\nStore @result 2:i8\nReturn\nc:\nStore @result 3:i8\nReturn\nother:"));
    }
    let letters: String = ('a'..='z').cycle().take(500).collect();
    let mut source =
        format!("data @area {{ \"{letters}\" }}\ndata @result {{ zero 128 }}\ndata @middle {{ ptr @area+200 }}\n");
    for (index, body) in bodies.iter().enumerate() {
        source += &format!("func @f{index}() {{\nentry:\np = Load <ptr> @middle\n{body}\nReturn\n}}\n");
    }
    for target in [host(), target_with(&[8, 16, 32], true)] {
        assert!(!rewrite_and_compare(&source, target, 1).0.is_empty());
    }
}
