//! One iteration of a loop without its branches, as a copy in a block that nothing reaches. A phi becomes a `Select`.
//!
//! ```text
//! b0: If c b1 b2                  y = Load q       on the paths through b1
//! b1: y = Load q; Jump b2    =>   z = Select c y x
//! b2: z = Phi x y
//! ```
//!
//! The copy makes no promises about overflow, since it also computes what the original skips.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use weir_ir::{Block, Builder, Flags, Function, Traits, Type, Value, ValueData, op};

use super::{
    Refusal,
    paths::{PathSet, Paths},
};
use crate::{
    analysis::{intervals::is_number, linear::weighted_operands},
    opt::loops::{LoopId, Nest},
};

/// A longer body seldom qualifies, and some steps are quadratic in its length.
const MAX_VALUES: usize = 400;
/// An extended integer counts as growing evenly only if it is unlikely to wrap while the loop runs.
const MIN_EXTENDED_BITS: u32 = 32;
const MAX_EXTENDED_STRIDE: u64 = 1 << 12;

pub struct Body {
    pub block: Block,
    pub paths: Paths,
    /// The phis of the header, but for the memory.
    pub carried: Vec<Carried>,
    /// In the order of the source.
    pub accesses: Vec<Access>,
    pub exits: Vec<Exit>,
    /// The steps of counters that are not constants. The vector loop runs only if they are 1.
    pub unit_steps: Vec<Value>,
    header: Block,
    copies: FxHashMap<Value, Value>,
    strides: FxHashMap<Value, i64>,
    choices: FxHashMap<[Value; 3], Value>,
}

#[derive(Clone, Copy)]
pub struct Carried {
    pub original: Value,
    /// The copy, whose only argument is the first value.
    pub phi: Value,
    pub next: Value,
}

#[derive(Clone, Copy)]
pub struct Access {
    pub original: Value,
    pub copy: Value,
    pub paths: PathSet,
}

#[derive(Clone, Copy)]
pub struct Exit {
    /// The edge that leaves the loop.
    pub block: Block,
    pub succ: usize,
    pub condition: Value,
}

/// Refuses, before anything is built, the loops that have an op of the wrong kind.
pub fn check_ops(f: &Function, blocks: &[Block]) -> Result<(), Refusal> {
    for (count, value) in blocks.iter().flat_map(|&block| f.values(block)).enumerate() {
        match f[value].op {
            _ if count == MAX_VALUES => return Err("its body is too long"),
            _ if f[value].ty.is_vector() => return Err("it has vectors already"),
            _ if f[value].ty.is_ref() => return Err("it handles references that a collector may move"),
            op::Phi | op::Load | op::Store | op::Jump | op::If | op::LoopHint => {}
            op::Call | op::Invoke => return Err("it makes a call"),
            op::Switch => return Err("it has a switch"),
            op::Div | op::DivU | op::Rem | op::RemU => return Err("it divides integers by a variable"),
            _ if f.is(value, Traits::PINNED | Traits::TRAPS | Traits::READS_MEMORY | Traits::TERMINATOR) => {
                return Err("it has an op with an effect");
            }
            _ => {}
        }
    }
    Ok(())
}

impl Body {
    /// `blocks` are in reverse postorder. The caller removes the copy's block in the end.
    pub fn new(f: &mut Function, nest: &Nest, id: LoopId, blocks: &[Block], paths: Paths) -> Self {
        let (carried, accesses, exits, unit_steps, copies, strides, choices) = Default::default();
        let (block, header) = (f.add_block(), blocks[0]);
        let mut body = Self { block, paths, carried, accesses, exits, unit_steps, header, copies, strides, choices };
        for &block in blocks {
            let mut cursor = f.cursor(block);
            while let Some(value) = cursor.next(f) {
                match f[value].op {
                    op::Phi if f[value].ty == Type::MEM => {}
                    op::Phi if block == header => body.carry(f, nest, id, value),
                    op::Phi => body.merge(f, value),
                    op::If => {
                        let (condition, paths) = (body.copy_of(f.arg(value, 0)), &body.paths);
                        let leaving = (0..2).find(|&succ| paths.leaving(block, succ) == 0);
                        body.exits.extend(leaving.map(|succ| Exit { block, succ, condition }));
                    }
                    op::Jump | op::LoopHint => {}
                    _ => body.copy(f, value),
                }
            }
        }
        for index in 0..body.carried.len() {
            let next = f.arg(body.carried[index].original, usize::from(nest.entries[id] == 0));
            body.carried[index].next = body.copy_of(next);
        }
        body
    }

    /// A value from outside the loop is its own copy.
    pub fn copy_of(&self, original: Value) -> Value {
        self.copies.get(&original).copied().unwrap_or(original)
    }

    pub fn holds(&self, f: &Function, value: Value) -> bool {
        f[value].block() == self.block
    }

    /// By how much `value` grows in each iteration, if by a constant.
    pub fn stride(&self, f: &Function, value: Value) -> Option<i64> {
        if self.holds(f, value) { self.strides.get(&value).copied() } else { Some(0) }
    }

    fn carry(&mut self, f: &mut Function, nest: &Nest, id: LoopId, original: Value) {
        // With its start alone, an analysis would take the phi for that in every iteration.
        let anywhere = f.make_const(f.target.pointer, 0);
        let unknown = f.create(ValueData::new(op::Load, f[original].ty), &[anywhere, f.entry()]);
        let phi = f.add_phi(self.block, f[original].ty, &[f.arg(original, nest.entries[id]), unknown]);
        self.copies.insert(original, phi);
        self.carried.push(Carried { original, phi, next: Value::NONE });
        let Some((_, counter)) = nest.counter(f, original).filter(|_| is_countable(f[phi].ty)) else { return };
        if let Some(step) = f.constant(counter.step) {
            self.strides.insert(phi, step);
        } else if f[phi].ty.is_int() {
            self.unit_steps.push(counter.step);
            self.strides.insert(phi, 1);
        }
    }

    fn merge(&mut self, f: &mut Function, phi: Value) {
        let arriving = f.preds(f[phi].block()).iter().zip(f.args(phi));
        let options: Vec<_> = arriving.map(|(&pred, &arg)| (self.paths.arriving(pred), self.copy_of(arg))).collect();
        let chosen = self.choose(f, &options);
        self.copies.insert(phi, chosen);
    }

    fn copy(&mut self, f: &mut Function, original: Value) {
        let args: SmallVec<[Value; 3]> = f.data_args(original).iter().map(|&arg| self.copy_of(arg)).collect();
        let (data, paths) = (f[original], self.paths.through(f[original].block()));
        let mut b = Builder::at_end(f, self.block);
        b.pos = data.pos;
        let copy = b.add(data.with_flags(data.flags & (Flags::FUSES | Flags::REORDERS)), &args);
        self.copies.insert(original, copy);
        if let op::Load | op::Store = data.op {
            self.accesses.push(Access { original, copy, paths });
        }
        // A load that stays the same is done before the loop, so the first iteration must be sure to reach it.
        let is_sure = paths == self.paths.all && self.exits.is_empty();
        if data.op != op::Store && (data.op != op::Load || is_sure) {
            self.note_stride(f, copy);
        }
    }

    fn note_stride(&mut self, f: &Function, value: Value) {
        let stride = self.stride_by_operands(f, value);
        self.strides.extend(stride.map(|stride| (value, stride)));
    }

    fn stride_by_operands(&self, f: &Function, value: Value) -> Option<i64> {
        let (ty, args) = (f[value].ty, f.data_args(value));
        if args.iter().all(|&arg| self.stride(f, arg) == Some(0)) {
            return Some(0);
        }
        let (from, first) = (f[args[0]].ty, || self.stride(f, args[0]));
        let stride = match f[value].op {
            _ if !is_countable(ty) => None,
            op::Trunc => first(),
            op::Not => first().map(i64::wrapping_neg),
            op::Sext | op::Zext => {
                first().filter(|it| from.bits() >= MIN_EXTENDED_BITS && it.unsigned_abs() <= MAX_EXTENDED_STRIDE)
            }
            _ => weighted_operands(f, value)?.iter().try_fold(0, |sum: i64, &(operand, weight)| {
                Some(sum.wrapping_add(self.stride(f, operand)?.wrapping_mul(weight)))
            }),
        };
        stride.map(|stride| ty.sext(stride))
    }

    /// Whether an iteration takes one of `paths`.
    pub fn condition(&mut self, f: &mut Function, paths: PathSet) -> Value {
        let options = [(paths, f.make_const(Type::BOOL, 1)), (self.paths.all & !paths, f.make_const(Type::BOOL, 0))];
        self.choose(f, &options)
    }

    /// The value that belongs to the path taken. No two options share a path, and on other paths any value will do.
    pub fn choose(&mut self, f: &mut Function, options: &[(PathSet, Value)]) -> Value {
        self.choose_from(f, options, self.header, self.paths.all).expect("some path has an option")
    }

    fn choose_from(
        &mut self,
        f: &mut Function,
        options: &[(PathSet, Value)],
        block: Block,
        taken: PathSet,
    ) -> Option<Value> {
        let mut open = options.iter().filter(|option| option.0 & taken != 0).map(|option| option.1);
        let first = open.next()?;
        if open.all(|other| other == first) {
            return Some(first);
        }
        let arms = (0..f.succs(block).len()).filter_map(|succ| {
            self.choose_from(f, options, f.succs(block)[succ].block, taken & self.paths.leaving(block, succ))
        });
        Some(match arms.collect::<SmallVec<[Value; 2]>>()[..] {
            [yes, no] if yes != no => self.select(f, [self.copy_of(f.arg(f.terminator(block), 0)), yes, no]),
            [only, ..] => only,
            [] => unreachable!("the paths of the options go on"),
        })
    }

    fn select(&mut self, f: &mut Function, operands: [Value; 3]) -> Value {
        if let Some(&known) = self.choices.get(&operands) {
            return known;
        }
        let select = Builder::at_end(f, self.block).select(operands[0], operands[1], operands[2]);
        self.note_stride(f, select);
        *self.choices.entry(operands).or_insert(select)
    }
}

fn is_countable(ty: Type) -> bool {
    ty.is_ptr() || is_number(ty) && ty.bits() >= 8
}
