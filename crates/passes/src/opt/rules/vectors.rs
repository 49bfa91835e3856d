//! Simplifies vector ops. Their operands vary in number, which the rule language cannot match.

use weir_ir::{
    interpret::{Datum, evaluate},
    rewrite::Rewriter,
    *,
};

/// A longer vector is not taken apart into its lanes, or a chain of `VInsert`s would take quadratic time.
const MAX_TRACKED_LANES: u32 = 64;

/// For a vector op, or a `Bitcast` to or from a vector.
pub fn simplify(cx: &mut Rewriter, value: Value) -> bool {
    fold(cx, value).or_else(|| simpler(cx, value)).map(|replacement| cx.replace(value, replacement)).is_some()
}

fn fold(cx: &mut Rewriter, value: Value) -> Option<Value> {
    let (f, ty) = (&*cx.f, cx.ty(value));
    let datum = |&arg: &Value| {
        let lane = |bits: i64| Datum::new(f[arg].ty.lane(), bits as u128);
        let known = f.constant_lanes(arg)?;
        Some(if f[arg].ty.is_vector() {
            Datum::Aggregate(known.into_iter().map(lane).collect())
        } else {
            lane(known[0])
        })
    };
    if cx.op(value) == op::VMake || ty.lane().bits() > 64 || ty.lanes() > MAX_TRACKED_LANES {
        return None;
    }
    let args: Vec<_> = f.args(value).iter().map(datum).collect::<Option<_>>()?;
    let lanes = match evaluate(f, value, &args).ok()? {
        Datum::Aggregate(lanes) => lanes,
        scalar => vec![scalar],
    };
    let lanes: Lanes<_> = lanes
        .iter()
        .map(|lane| lane.scalar().is_determined().then_some(lane.scalar().bits as i64))
        .collect::<Option<_>>()?;
    let mut b = cx.builder();
    Some(if ty.is_vector() { b.vector_constant(ty, |index| lanes[index as usize]) } else { b.constant(ty, lanes[0]) })
}

fn simpler(cx: &mut Rewriter, value: Value) -> Option<Value> {
    let (ValueData { op, ty, .. }, args) = (cx.f[value], Lanes::from_slice(cx.f.args(value)));
    let (x, y) = (args[0], *args.get(1).unwrap_or(&args[0]));
    let (from, constant) = (cx.ty(x), cx.f.constant(y));
    let index = || u32::try_from(cx.ty(y).zext(constant?)).ok().filter(|&index| index < from.lanes());
    let is_known = |cx: &Rewriter, vector| matches!(cx.op(vector), op::Const | op::VSplat | op::VMake);
    Some(match op {
        op::VAdd | op::VSub | op::VOr | op::VXor | op::VShlBy | op::VShrBy | op::VSarBy if constant == Some(0) => x,
        op::VAnd if constant == Some(-1) => x,
        op::VSignBits if cx.op(x) == op::VCmp && Cond::from_aux(cx.f[x].aux) == Cond::Lt => {
            let (tested, zero) = (cx.f.arg(x, 0), cx.f.arg(x, 1));
            (cx.ty(tested) == from && cx.f.constant(zero) == Some(0)).then(|| cx.builder().op(op, ty, &[tested]))?
        }
        op::VSignBits if cx.op(x) == op::VFromBits && cx.ty(cx.f.arg(x, 0)) == ty && ty.bits() == from.lanes() => {
            cx.f.arg(x, 0)
        }
        op::VMul if constant? > 0 && constant?.count_ones() == 1 => {
            cx.builder().shift_lanes(op::VShlBy, x, constant?.ilog2())
        }
        op::VShl | op::VShr | op::VSar if matches!(cx.op(y), op::Const | op::VSplat) => {
            let mut b = cx.builder();
            let count = b.extract(y, 0);
            b.binary(op.by_one_count()?, x, count)
        }
        op::VSelect if let Some(mask @ (0 | -1)) = cx.f.constant(x) => args[(2 + mask) as usize],
        op::VSelect if let Some(mask) = cx.f.constant_lanes(x) => cx.builder().shuffle(
            y,
            args[2],
            (0..).zip(mask).map(|(at, lane)| Some(if lane == 0 { at + ty.lanes() } else { at })),
        ),
        op::VMake if args.iter().all(|&lane| lane == x) => cx.builder().splat(x, ty.lanes()),
        op::VMake if cx.op(x) == op::VExtract => {
            let (f, whole) = (&*cx.f, cx.f.arg(x, 0));
            let is_in_place = |(index, &lane): (i64, &Value)| {
                f[lane].op == op::VExtract && f.arg(lane, 0) == whole && f.constant(f.arg(lane, 1)) == Some(index)
            };
            (f[whole].ty == ty && (0..).zip(&args).all(is_in_place)).then_some(whole)?
        }
        op::VInsert if is_known(cx, x) && ty.lanes() <= MAX_TRACKED_LANES => {
            let (index, mut b) = (index()?, cx.builder());
            let lanes: Lanes = (0..ty.lanes()).map(|at| if at == index { args[2] } else { b.extract(x, at) }).collect();
            b.make_vector(&lanes)
        }
        op::VExtract => {
            let (index, inner) = (index()?, Lanes::from_slice(cx.f.args(x)));
            let (vector, lane) = match cx.op(x) {
                _ if is_known(cx, x) => (x, index),
                op::VInsert if cx.ty(inner[1]).zext(cx.f.constant(inner[1])?) == index.into() => return Some(inner[2]),
                op::VInsert => (inner[0], index),
                op::VShuffle => {
                    let (pick, count) = (cx.f.shuffle_picks(x)[index as usize]?, cx.ty(inner[0]).lanes());
                    (inner[(pick / count) as usize], pick % count)
                }
                _ => return None,
            };
            cx.builder().extract(vector, lane)
        }
        op::VShuffle => {
            let (picks, count) = (cx.f.shuffle_picks(value), from.lanes());
            let keeps =
                |side: &u32| (0..).zip(&picks).all(|(at, pick)| pick.is_none_or(|pick| pick == at + side * count));
            if let Some(side) = (0..2).find(keeps).filter(|_| ty == from) {
                return Some(args[side as usize]);
            }
            let first = *picks.iter().flatten().next()?;
            let source = args[(first / count) as usize];
            (is_known(cx, source) && picks.iter().flatten().all(|&pick| pick == first)).then_some(())?;
            let mut b = cx.builder();
            let lane = b.extract(source, first % count);
            b.splat(lane, ty.lanes())
        }
        _ => return None,
    })
}
