//! An independent check of an allocation. It shares nothing with the allocator, not even liveness.
//!
//! Each use demands that a location holds a value. Demands flow backwards: through a `Transfer` to its source, and
//! through a phi to its argument. Each must end at the definition of its value in its location, and meet no other
//! write to that location on the way.

use rustc_hash::FxHashSet;
use weir_ir::{Block, EntityRef, Error, Function, Loc, RegSet, Result, Traits, Value, op};

/// What each location must hold.
type Demands = Vec<(Loc, Value)>;

pub fn check(f: &Function) -> Result<()> {
    f.placed_values().try_for_each(|value| check_constraints(f, value).map_err(|why| fault(value, why)))?;
    holdings(f).map(drop)
}

/// (block, location, value) for each location that must hold a value at the end of a block.
pub fn holdings(f: &Function) -> Result<FxHashSet<(Block, (Loc, Value))>> {
    let mut at_end: Vec<Demands> = vec![Vec::new(); f.block_count()];
    let mut known = FxHashSet::default();
    let mut work = f.reverse_postorder();
    let mut is_queued = vec![true; f.block_count()];
    while let Some(block) = work.pop() {
        is_queued[block.index()] = false;
        let demands = through_block(f, block, std::mem::take(&mut at_end[block.index()]))?;
        if let Some(&(loc, value)) = demands.first().filter(|_| block == Block::ENTRY) {
            return Err(fault(value, format!("is expected in {loc:?}, where nothing puts it")));
        }
        for (index, pred) in f.preds(block).iter().enumerate() {
            for &(loc, value) in &demands {
                let is_phi_here = f[value].op == op::Phi && f[value].block() == block;
                if is_phi_here && f.locations.result(value) != loc {
                    return Err(fault(value, format!("is expected in {loc:?} but starts elsewhere")));
                }
                let demand = (loc, if is_phi_here { f.arg(value, index) } else { value });
                if known.insert((pred.block, demand)) {
                    at_end[pred.block.index()].push(demand);
                    if !std::mem::replace(&mut is_queued[pred.block.index()], true) {
                        work.push(pred.block);
                    }
                }
            }
        }
    }
    Ok(known)
}

fn fault(value: Value, why: impl std::fmt::Display) -> Error {
    Error::new(format!("wrong register allocation: {value} {why}"))
}

fn through_block(f: &Function, block: Block, mut demands: Demands) -> Result<Demands> {
    for value in f.values_rev(block).take_while(|&value| f[value].op != op::Phi) {
        let (written, clobbers) = (f.locations.result(value), f.clobbers(value));
        let contents = match f[value].op {
            op::Transfer => f.arg(value, 0),
            _ => value,
        };
        for &(loc, wanted) in &demands {
            let cut = if f.is(value, Traits::CALL) { f.target.too_narrow_for(f[wanted].ty) } else { RegSet::EMPTY };
            let is_overwritten = loc == written || loc.reg().is_some_and(|reg| (clobbers | cut).contains(reg));
            if is_overwritten && (loc, wanted) != (written, contents) {
                return Err(fault(value, format!("overwrites {loc:?}, where {wanted} is expected")));
            }
            if wanted == value && loc != written {
                return Err(fault(value, format!("is expected in {loc:?} but is put in {written:?}")));
            }
        }
        demands.retain(|demand| demand.0 != written);
        for (index, &arg) in f.args(value).iter().enumerate() {
            let demand = (f.locations.arg(value, index), arg);
            if demand.0 != Loc::None && !demands.contains(&demand) {
                demands.push(demand);
            }
        }
    }
    Ok(demands)
}

fn check_constraints(f: &Function, value: Value) -> Result<(), String> {
    let (row, result) = (f.row(value), f.locations.result(value));
    let is_in = |loc: Loc, regs: RegSet| loc.reg().is_some_and(|reg| regs.contains(reg));
    let require = |holds: bool, why: &str| if holds { Ok(()) } else { Err(why.to_string()) };
    match f[value].op {
        op::Phi => return require(f[value].ty.is_data() == (result != Loc::None), "has no location"),
        op::Transfer => {
            let (arg, from) = (f.arg(value, 0), f.locations.arg(value, 0));
            require(from != Loc::None || f.is(arg, Traits::LEAF), "rematerializes a value that is no leaf")?;
            let class = f.target.regs_for(f[arg].ty) | f.target.too_narrow_for(f[arg].ty);
            return require(result != Loc::None && (is_in(from, class) || is_in(result, class)), "needs a register");
        }
        op::Result if f.locations.result(f.arg(value, 0)) != Loc::None => {
            return require(result == f.locations.result(f.arg(value, 0)), "is not where its producer puts it");
        }
        op::Copy => return require(result.reg().and(f.locations.arg(value, 0).reg()).is_some(), "needs registers"),
        _ => {}
    }
    let result_regs =
        if row.is(Traits::RESULTS) && !row.is(Traits::REGISTER_EACH) { row.result.regs } else { f.result_regs(value) };
    require(result_regs.is_empty() || is_in(result, result_regs), "has its result in a wrong place")?;
    require(!row.is(Traits::TIED) || f.locations.arg(value, 0) == result, "is not tied to its first operand")?;
    let mut slots = 0;
    for (index, &arg) in f.args(value).iter().enumerate() {
        let (loc, regs) = (f.locations.arg(value, index), f.arg_regs(value, index));
        let is_valid = match loc {
            Loc::None => regs.is_empty() || matches!(f[arg].op, op::Imm | op::Nothing),
            Loc::Slot(_) => row.args.get(index).is_some_and(|operand| operand.memory),
            Loc::Reg(reg) => {
                regs.contains(reg) && (regs.len() == 1 || row.is(Traits::CALL) || !row.clobbers.contains(reg))
            }
        };
        let is_tied = index == 0 && row.is(Traits::TIED);
        let is_overwritten_early = row.is(Traits::EARLY) && !is_tied && loc == result && loc != Loc::None;
        require(is_valid && !is_overwritten_early, &format!("reads operand {index} from a wrong place"))?;
        slots += usize::from(matches!(loc, Loc::Slot(_)));
    }
    require(slots <= 1, "reads more than one slot")
}
