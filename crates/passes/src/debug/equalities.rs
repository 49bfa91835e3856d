//! What values equal, so that a debugger can show one that is in no location any more.
//!
//! Instruction selection hides what ops and branches mean, so `note` first writes that down in bindings, as removed
//! comparisons that are true in all blocks which theirs dominates.
//!
//! ```text
//! wide = Sext n               holds wide == Sext n      `n` and `wide` each follow from the other
//! If (rc == 0) ok fail
//! ok:                         holds rc == 0
//! ```

use weir_ir::{
    Binding, Block, Bound, Cond, EntityRef, Facts, Function, Piece, Result, Traits, Type, Value, ValueData, op,
};

use super::computable::is_computable;
use crate::analysis::{dominators::Dominators, groups::Groups};

pub fn note(f: &mut Function, _: &dyn Facts) -> Result<()> {
    if !f.has_bindings() || f.source.variables == 0 {
        return Ok(());
    }
    let mut is_wanted = wanted_values(f);
    for block in f.reverse_postorder() {
        let mut cursor = f.cursor(block);
        while let Some(value) = cursor.next(f) {
            let is_source = |&arg: &Value| is_wanted[arg.index()];
            if is_computable(f, value)
                && (is_source(&value) || is_invertible(f, value) && f.args(value).iter().any(is_source))
            {
                is_wanted[value.index()] = true;
                // Selection replaces these by their operand.
                if !matches!(f[value].op, op::Trunc | op::Freeze | op::Bitcast) {
                    let args: smallvec::SmallVec<[Value; 3]> = f.args(value).into();
                    let copy = f.create(f[value], &args);
                    note_equal(f, block, value, copy);
                }
            }
        }
        note_branch(f, block, &is_wanted);
    }
    Ok(())
}

/// The values of variables and of arguments, and those that removed ones are computed from.
fn wanted_values(f: &Function) -> Vec<bool> {
    let mut is_wanted = vec![false; f.value_count()];
    let mut work = Vec::new();
    for value in f.placed_values() {
        work.extend(f.bindings_before(value).filter_map(|binding| binding.bound.value()));
        if f.is(value, Traits::CALL) {
            work.extend(f.data_args(value));
        }
        while let Some(wanted) = work.pop().map(|wanted| f.resolve(wanted)) {
            if !f.is(wanted, Traits::LEAF)
                && !std::mem::replace(&mut is_wanted[wanted.index()], true)
                && is_computable(f, wanted)
            {
                work.extend(f.args(wanted));
            }
        }
    }
    is_wanted
}

fn note_branch(f: &mut Function, block: Block, is_wanted: &[bool]) {
    let branch = f.terminator(block);
    let (is_if, Some(&tested)) = (f[branch].op == op::If, f.args(branch).first()) else { return };
    if !is_if && f[branch].op != op::JumpTable {
        return;
    }
    for index in 0..f.succs(block).len() {
        let succ = f.succs(block)[index].block;
        if f.preds(succ).len() > 1 {
            continue;
        }
        if is_wanted[tested.index()] {
            let known = f.make_const(f[tested].ty, if is_if { 1 - index as i64 } else { index as i64 });
            note_equal(f, succ, tested, known);
        }
        if is_if && f[tested].op == op::Cmp && Cond::from_aux(f[tested].aux) == [Cond::Eq, Cond::Ne][index] {
            let (left, right) = (f.arg(tested, 0), f.arg(tested, 1));
            if is_wanted[left.index()] && f[right].op == op::Const {
                note_equal(f, succ, left, right);
            }
        }
    }
}

fn note_equal(f: &mut Function, block: Block, value: Value, other: Value) {
    let comparison = f.create(ValueData::new(op::Cmp, Type::BOOL).with_aux(Cond::Eq as i64), &[value, other]);
    f.bind_at_head(block, [Binding { piece: Piece::TRUTH, bound: Bound::Value(comparison) }]);
}

/// Whether an operand follows from the result and the other operand.
fn is_invertible(f: &Function, value: Value) -> bool {
    match f[value].op {
        op::Zext | op::Sext | op::Trunc | op::Freeze | op::Bitcast | op::Neg | op::Not => true,
        op::Add | op::PtrAdd | op::Sub | op::Xor => f[value].ty != Type::BOOL,
        _ => false,
    }
}

/// `value` equals `other`, which is a constant or a removed value, wherever `block` has run.
#[derive(Clone, Copy, Default)]
pub struct Equality {
    pub value: Value,
    pub other: Value,
    block: Block,
}

pub struct Equalities {
    dominators: Dominators,
    /// By value: those that it is the subject of, and those that can be solved for it.
    about: Groups<Equality>,
}

/// How many equalities are tried for one value.
const MAX_TRIED: usize = 32;

impl Equalities {
    pub fn new(f: &Function) -> Self {
        let mut pairs = Vec::new();
        for point in f.placed_values() {
            let truths = f.bindings_before(point).filter(|binding| binding.piece == Piece::TRUTH);
            for truth in truths.filter_map(|binding| binding.bound.value()) {
                let (op::Cmp, &[value, other]) = (f[truth].op, f.args(truth)) else { continue };
                let equality = Equality { value, other, block: f[point].block() };
                pairs.push((value.as_u32(), equality));
                if is_invertible(f, other) {
                    // An operand is wider than the result where selection dropped its truncation.
                    let is_whole =
                        |arg: &&Value| !f.is(**arg, Traits::LEAF) && f[**arg].ty.bits() <= f[other].ty.bits();
                    pairs.extend(f.args(other).iter().filter(is_whole).map(|arg| (arg.as_u32(), equality)));
                }
            }
        }
        Self { dominators: Dominators::new(f), about: Groups::new(f.value_count(), &pairs) }
    }

    pub fn mention(&self, value: Value) -> bool {
        !self.about.get(value.index()).is_empty()
    }

    /// Those that mention `value` and hold in `block`.
    pub fn holding(&self, value: Value, block: Block) -> impl Iterator<Item = Equality> {
        let about = self.about.get(value.index()).iter().take(MAX_TRIED);
        about.copied().filter(move |equality| self.dominators.dominates(equality.block, block))
    }
}
