//! Replaces a `Switch` that only chooses constants for phis by arithmetic on its operand, or by a table.
//!
//! Arithmetic serves where the constants of a phi lie on a line, or are close enough to pack into one word.
//!
//! ```text
//! Switch x 4 5 6, giving 10 20 30    =>    x - 4 <=u 2 ? (x - 4) * 10 + 10 : default
//! Switch x 4 5 6, giving 3 1 2       =>    x - 4 <=u 2 ? (0b01_00_10 >> (x - 4) * 2 & 3) + 1 : default
//! ```

use weir_ir::{Block, Bound, Builder, Cond, Edge, Facts, Function, Result, Type, Value, ValueData, op};

use super::bits::Fold;

/// Below this, comparisons are as cheap.
const MIN_CASES: usize = 3;
/// How many holes a table may have.
const MAX_HOLES: usize = 64;

pub fn compute_switch_values(f: &mut Function, _: &dyn Facts) -> Result<()> {
    // Code that must not read a table of jumps, such as that which relocates a program, must read no other either.
    if f.attributes.no_jump_tables {
        return Ok(());
    }
    for block in f.block_ids() {
        if f.first(block).is_some()
            && f[f.terminator(block)].op == op::Switch
            && let Some(table) = Table::of(f, block)
        {
            table.apply(f, block);
        }
    }
    Ok(())
}

struct Table {
    join: Block,
    /// The least case, and how many values follow it.
    low: i64,
    last: i64,
    /// One for each phi of `join`.
    columns: Vec<Column>,
}

/// How an entry follows from its index.
enum Column {
    Same(Value),
    Line { base: i64, step: i64 },
    Packed { base: i64, fields: i64, width: u32 },
    Listed(Vec<Value>),
}

impl Table {
    fn of(f: &Function, block: Block) -> Option<Self> {
        let (args, succs) = (f.args(f.terminator(block)), f.succs(block));
        if args.len() <= MIN_CASES || f[args[0]].ty.bits() > 64 {
            return None;
        }
        // Looks through a block that only jumps.
        let arrival = |edge: Edge| {
            let only_jumps = f.first(edge.block).is_some_and(|first| f[first].op == op::Jump);
            if only_jumps { f.succs(edge.block)[0] } else { edge }
        };
        let join = arrival(succs[1]).block;
        if succs[1..].iter().any(|&succ| arrival(succ).block != join) {
            return None;
        }
        let cases: Vec<_> = args[1..].iter().map(|&case| f.constant(case)).collect::<Option<_>>()?;
        let low = *cases.iter().min()?;
        let last = cases.iter().max()?.checked_sub(low).filter(|&last| last as usize <= cases.len() + MAX_HOLES)?;
        let mut entries = vec![arrival(succs[0]); last as usize + 1];
        cases.iter().zip(&succs[1..]).rev().for_each(|(case, &succ)| entries[(case - low) as usize] = arrival(succ));
        if entries.iter().any(|entry| entry.block != join) {
            return None;
        }
        let column =
            |phi| Column::of(f, &entries.iter().map(|entry| f.arg(phi, entry.index as usize)).collect::<Vec<_>>());
        let columns: Vec<_> = f.phis(join).map(column).collect::<Option<_>>()?;
        // Otherwise the holes are lost for nothing: the cases may be a cheaper range or bit test.
        columns.iter().any(|column| !matches!(column, Column::Same(_))).then_some(Self { join, low, last, columns })
    }

    fn apply(&self, f: &mut Function, block: Block) {
        let (switch, inside) = (f.terminator(block), f.add_block());
        let (operand, default) = (f.arg(switch, 0), f.succs(block)[0].block);
        let default_is_dead = f[f.after_phis(default)].op == op::Unreachable;
        let mut b = Builder::before(f, switch);
        let index = b.calc_const(op::Add, operand, self.low.wrapping_neg());
        let is_outside = b.cmp_const(Cond::Gtu, index, self.last);
        b.switch_to(inside);
        for (phi, column) in b.f.phis(self.join).collect::<Vec<_>>().into_iter().zip(&self.columns) {
            let entry = column.entry(&mut b, index, phi);
            b.f.push_arg(phi, entry);
        }
        let mut skipped: Vec<_> =
            b.f.succs(block).iter().map(|succ| succ.block).filter(|&succ| succ != self.join).collect();
        skipped.sort_unstable();
        skipped.dedup();
        for &skipped in &skipped {
            let bindings: Vec<_> =
                b.f.first(skipped).into_iter().flat_map(|first| b.f.bindings_before(first)).collect();
            bindings.into_iter().for_each(|binding| b.bind(binding.piece, Bound::Unknown));
        }
        b.jump(self.join);

        (1..f.succs(block).len()).rev().for_each(|succ| f.remove_edge(block, succ));
        f.add_edge(block, inside);
        f.rewrite(switch, ValueData::new(op::If, Type::VOID), &[is_outside]);
        if default_is_dead {
            f.keep_only_succ(block, 1);
        }
        for skipped in skipped {
            if f.preds(skipped).is_empty() {
                f.remove_block(skipped);
            }
        }
    }
}

impl Column {
    fn of(f: &Function, entries: &[Value]) -> Option<Self> {
        let (ty, word) = (f[entries[0]].ty, f.target.word());
        if entries.iter().all(|&entry| entry == entries[0]) {
            return Some(Self::Same(entries[0]));
        } else if !ty.is_int() || ty.bits() > word.bits() {
            return None;
        }
        let listed = f.target.int_widths.contains(&ty.bits()).then(|| Self::Listed(entries.to_vec()));
        let entries: Vec<_> = entries.iter().map(|&entry| f.constant(entry)).collect::<Option<_>>()?;
        let step = entries[1].wrapping_sub(entries[0]);
        if entries.windows(2).all(|pair| pair[1].wrapping_sub(pair[0]) == step) {
            return Some(Self::Line { base: entries[0], step });
        }
        let base = *entries.iter().min()?;
        let width = entries.iter().max()?.abs_diff(base).ilog2() + 1;
        (width as usize * entries.len() <= word.bits() as usize)
            .then(|| Self::Packed {
                base,
                fields: entries.iter().rev().fold(0, |fields, entry| fields << width | (entry - base)),
                width,
            })
            .or(listed)
    }

    fn entry(&self, b: &mut Builder, index: Value, phi: Value) -> Value {
        let word = b.f.target.word();
        let times = |b: &mut Builder, factor: i64| {
            let index = b.fit(op::Zext, index, word);
            match factor > 0 && factor.count_ones() == 1 {
                true => b.calc_const(op::Shl, index, factor.ilog2().into()),
                false => b.calc_const(op::Mul, index, factor),
            }
        };
        let (base, excess) = match *self {
            Self::Same(value) => return value,
            Self::Listed(ref entries) => {
                let args: Vec<Value> = [b.fit(op::Zext, index, word)].iter().chain(entries).copied().collect();
                return b.op(op::Lookup, b.f[phi].ty, &args);
            }
            Self::Line { base, step } => (base, times(b, step)),
            Self::Packed { base, fields, width } => {
                let (fields, count) = (b.constant(word, fields), times(b, width.into()));
                let shifted = b.calc(op::Shr, fields, count);
                (base, b.low_bits(shifted, width))
            }
        };
        let entry = b.calc_const(op::Add, excess, base);
        b.fit(op::Zext, entry, b.f[phi].ty)
    }
}
