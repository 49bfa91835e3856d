//! Makes one store of two that follow each other and write neighbouring constants, or neighbouring parts of one value.
//!
//! ```text
//! p[0] = x >> 8; p[1] = x;    =>    Store p (Bswap (Trunc <i16> x))
//! ```

use weir_ir::{Builder, Facts, Function, Op, Piece, Result, Traits, Type, Value, op};

use crate::analysis::known_bits::{mask, same_in_bits};

/// How many ops may lie between a value and the simpler one from which a part of it was taken.
const MAX_SIMPLIFICATIONS: usize = 8;

pub fn merge_stores(f: &mut Function, _: &dyn Facts) -> Result<()> {
    // The stores since the last access of another kind.
    let mut run: Vec<Value> = Vec::new();
    for block in f.block_ids() {
        let mut cursor = f.cursor(block);
        while let Some(value) = cursor.next(f) {
            if f[value].op == op::Store {
                while let Some(earlier) = run.pop_if(|&mut earlier| absorb(f, earlier, value).is_some()) {
                    forget_statements_between(f, earlier, value);
                    f.remove_store(earlier, &[]);
                }
                run.push(value);
            } else if f.is(value, Traits::READS_MEMORY | Traits::TERMINATOR) {
                run.clear();
            }
        }
    }
    f.forward_copies();
    Ok(())
}

/// A debugger must not stop where the earlier store seems to be done, and is not.
pub(super) fn forget_statements_between(f: &mut Function, earlier: Value, later: Value) {
    let mut point = Some(later).filter(|_| f.has_bindings());
    while let Some(value) = point.filter(|&value| value != earlier) {
        let kept = f.take_bindings(value).into_iter().filter(|binding| binding.piece != Piece::STATEMENT);
        kept.for_each(|binding| f.bind_before(value, binding));
        point = f.prev(value);
    }
}

/// Widens `later` to do the work of `earlier` too.
fn absorb(f: &mut Function, earlier: Value, later: Value) -> Option<()> {
    let half = f[f.arg(later, 1)].ty;
    let is_joinable = half.is_int() && f[f.arg(earlier, 1)].ty == half && f.arg(earlier, 0) == f.arg(later, 0);
    if !is_joinable || !matches!(half.bits(), 8 | 16 | 32) || !f.target.int_widths.contains(&(2 * half.bits())) {
        return None;
    }
    let (ty, target) = (Type::int(2 * half.bits()), f.target);
    let [first, second] = if f[earlier].aux < f[later].aux { [earlier, later] } else { [later, earlier] };
    let is_adjacent = f[second].aux.checked_sub(f[first].aux) == Some(half.bytes().into());
    if !is_adjacent || target.strict_alignment && f[first].align.bytes() < ty.bytes().into() {
        return None;
    }
    let [low, high] = if target.big_endian { [second, first] } else { [first, second] }.map(|store| f.arg(store, 1));
    let whole = match (f.constant(low), f.constant(high)) {
        (Some(low), Some(high)) => {
            // A longer constant would take an instruction or more of its own.
            let bits = ty.sext(half.zext(low) as i64 | high << half.bits());
            i32::try_from(bits).ok().map(|_| f.make_const(ty, bits))?
        }
        _ => Part::of(f, low).joined(f, Part::of(f, high))?.build(&mut Builder::before(f, later)),
    };
    (f[later].aux, f[later].align, f[later].tag) = (f[first].aux, f[first].align, 0);
    f.args_mut(later)[1] = whole;
    Some(())
}

/// The bits of `source` from `shift` on that fit in `ty`, perhaps with their bytes reversed.
#[derive(Clone, Copy)]
struct Part {
    source: Value,
    shift: i64,
    ty: Type,
    is_reversed: bool,
}

impl Part {
    fn of(f: &Function, value: Value) -> Self {
        let inside = |value: Value, wrapper: Op| if f[value].op == wrapper { f.arg(value, 0) } else { value };
        let (wide, ty) = (inside(inside(value, op::Bswap), op::Trunc), f[value].ty);
        let spare_bits = 0..=i64::from(f[wide].ty.bits() - ty.bits());
        let count = matches!(f[wide].op, op::Shr | op::Sar).then(|| f.constant(f.arg(wide, 1))).flatten();
        let (source, shift) = count.filter(|it| spare_bits.contains(it)).map_or((wide, 0), |it| (f.arg(wide, 0), it));
        Self { source, shift, ty, is_reversed: f[value].op == op::Bswap }
    }

    /// The part of which this is the low half and `high` the high one.
    fn joined(self, f: &Function, high: Self) -> Option<Self> {
        let is_reversed = self.shift > high.shift;
        let fits =
            |half: Self| f[half.source].ty.bits() <= 64 && (half.ty == Type::I8 || half.is_reversed == is_reversed);
        if !fits(self) || !fits(high) || self.shift.abs_diff(high.shift) != self.ty.bits().into() {
            return None;
        }
        let source = [self.source, high.source].into_iter().find(|&it| self.is_in(f, it) && high.is_in(f, it))?;
        Some(Self { source, shift: self.shift.min(high.shift), ty: Type::int(2 * self.ty.bits()), is_reversed })
    }

    /// Whether `whole` has these bits too.
    fn is_in(self, f: &Function, whole: Value) -> bool {
        let bits = (mask(self.ty) << self.shift) as i64;
        let simpler = std::iter::successors(Some(whole), |&value| same_in_bits(f, value, bits));
        simpler.take(MAX_SIMPLIFICATIONS).any(|value| value == self.source)
    }

    fn build(self, b: &mut Builder) -> Value {
        let shifted = if self.shift == 0 { self.source } else { b.binary_const(op::Shr, self.source, self.shift) };
        let bits = b.resize(op::Zext, shifted, self.ty);
        if self.is_reversed { b.op(op::Bswap, self.ty, &[bits]) } else { bits }
    }
}
