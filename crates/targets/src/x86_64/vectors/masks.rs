//! AVX-512: choosing the machine op for a row under EVEX, and keeping masks in their registers.
//!
//! Generic ops know a mask as a vector or as the bits of an integer. Each user that wants it in a mask register looks at
//! how it was made, and makes it there:
//!
//! ```text
//! m = VCmp [ltu] a b;  s = VAdd x y;  VSelect m s x    =>    k = vpcmpud a b;  vpaddd x{k} x y
//! ```

use smallvec::SmallVec;
use weir_ir::{Cond, Lanes, Traits, Type, Value, ValueData, op as generic, rewrite::Rewriter};

use super::{
    super::table::Unmasked,
    Selector, field, find_op, float_predicate,
    lanes::suffix,
    op,
    table::{Form, TABLE},
};
use crate::lowering::{make_imm, uncast};

/// How many bitwise ops on masks are redone in mask registers.
const MASK_DEPTH: u32 = 3;

/// What only EVEX can add to an instruction.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Control {
    pub mask: Option<Value>,
    /// Has the lanes that the mask leaves out. Without it they are zero.
    pub kept: Option<Value>,
    pub rounding: u8,
}

/// The type of a mask register's value, which says how much of it to move.
fn mask_type(lanes: u32) -> Type {
    Type::vector(Type::BOOL, lanes.max(16))
}

impl Selector<'_, '_> {
    pub(super) fn emit_evex(
        &mut self,
        number: usize,
        ty: Type,
        args: &[Value],
        immediate: u8,
        control: Control,
    ) -> Value {
        let (row, size, mut args) = (&TABLE.rows[number], self.width(ty, args), Lanes::from_slice(args));
        if row.commutes && self.constant_bytes(args[0]).is_some() {
            args.swap(0, 1);
        }
        let kept =
            control.kept.filter(|&kept| control.mask.is_some() && (row.form == Form::Fused || !self.is_zero(kept)));
        // A blend has the kept lanes as an operand.
        let overwrites = kept.is_some() && !row.mnemonic.starts_with("vpblendm");
        let is_tied = overwrites || row.opcode.is_apart || matches!(row.form, Form::Fused | Form::Gather);
        let op = match row.form {
            Form::Km | Form::Kvm => op::EVEXtest,
            Form::Intersect => op::EVEXintersect,
            Form::Test => op::EVEXflags,
            Form::Load if is_tied => op::EVEXreadtied,
            Form::Load => op::EVEXread,
            Form::Store => op::EVEXwrite,
            Form::Gather => op::EVEXgather,
            Form::Scatter => op::EVEXscatter,
            _ if ty.is_word() => op::EVEXextract,
            Form::Rvr if self.cx.ty(args[1]).is_word() => op::EVEXinsert,
            _ if row.opcode.is_apart => op::EVEXapart,
            _ if is_tied => op::EVEXtied,
            _ => op::EVEX,
        };
        let can_zero = matches!(op, op::EVEX | op::EVEXtied | op::EVEXapart | op::EVEXread);
        let unmasked = match control {
            Control { mask: Some(_), .. } if kept.is_none() && can_zero => Unmasked::Zero,
            Control { mask: None, rounding: 0, .. } if row.has_short_form(&self.cx.f.attributes, size) => Unmasked::Vex,
            _ => Unmasked::Kept,
        };
        if row.form == Form::Fused {
            args.rotate_right(1);
        } else if is_tied {
            args.insert(0, kept.unwrap_or_else(|| self.cx.f.make_const(super::vector_of(size), 0)));
        }
        let reads_memory = matches!(row.form, Form::Rvm | Form::Kvm | Form::Fused) && control.rounding == 0;
        let last = args[args.len() - 1];
        if reads_memory
            && !row.is_recent()
            && !self.is_zero(last)
            && let Some(constant) = self.constant_bytes(last)
        {
            args.pop();
            args.extend(self.words(&constant));
        }
        args.push(control.mask.unwrap_or_else(|| self.nothing()));
        let aux = field::EVEX::pack(size.into(), immediate.into(), number as i64, control.rounding.into(), unmasked);
        self.cx.builder().op_with(op, ty, aux, &args)
    }

    /// A row's mask as its result, which has no other bits.
    pub(super) fn test_lanes(
        &mut self,
        row: usize,
        lanes: u32,
        args: &[Value],
        immediate: u8,
        control: Control,
    ) -> Value {
        self.emit_evex(row, mask_type(lanes), args, immediate, control)
    }

    pub(super) fn mask_of_word(&mut self, word: Value, lanes: u32) -> Value {
        self.cx.builder().op_with(op::KFROM, mask_type(lanes), mask_type(lanes).bytes().into(), &[word])
    }

    pub(super) fn word_of_mask(&mut self, mask: Value, ty: Type) -> Value {
        let size = self.cx.ty(mask).bytes();
        self.cx.builder().op_with(op::KTO, ty, size.into(), &[mask])
    }

    /// Whether a user of this vector does better with a mask register.
    pub(super) fn prefers_register(&self, mask: Value) -> bool {
        let (f, ty) = (&*self.cx.f, self.cx.ty(mask));
        let is_made_there = match f[mask].op {
            generic::VFromBits => true,
            generic::VCmp => find_op(f, &f[mask], ty).is_none(),
            _ => false,
        };
        (ty.bytes() == 64 || is_made_there) && super::has_masks(f, ty)
    }

    /// The signs of the lanes of `vector` in a mask register.
    pub(super) fn mask_register(&mut self, vector: Value) -> Value {
        let ty = self.cx.ty(vector).mask();
        self.remade_mask(vector, ty.lanes(), MASK_DEPTH).unwrap_or_else(|| self.signs(vector, ty))
    }

    /// `VSignBits`.
    pub(super) fn sign_bits(&mut self, vector: Value, ty: Type) -> Value {
        let is_exact = matches!(self.cx.op(vector), generic::VCmp | generic::VFCmp) || self.cx.ty(vector).lanes() >= 16;
        let mask = if is_exact { self.mask_register(vector) } else { self.signs(vector, self.cx.ty(vector)) };
        self.word_of_mask(mask, ty)
    }

    fn signs(&mut self, vector: Value, ty: Type) -> Value {
        let zero = self.cx.f.make_const(ty, 0);
        self.compare(Cond::Lt, ty, [vector, zero])
    }

    fn remade_mask(&mut self, vector: Value, lanes: u32, depth: u32) -> Option<Value> {
        let (data, args) = (self.cx.f[vector], Lanes::from_slice(self.cx.f.args(vector)));
        let size = mask_type(lanes).bytes().into();
        Some(match data.op {
            _ if data.ty.lanes() != lanes => return None,
            generic::Bitcast => self.remade_mask(args[0], lanes, depth)?,
            generic::VFromBits => self.mask_of_word(args[0], lanes),
            generic::VCmp => self.compare(Cond::from_aux(data.aux), data.ty, [args[0], args[1]]),
            generic::VFCmp => {
                let (immediate, is_swapped) = float_predicate(data.aux)?;
                let row = self.row(super::float_comparison(self.cx.ty(args[0]).lane())?, data.ty.bytes())?;
                let operands = if is_swapped { [args[1], args[0]] } else { [args[0], args[1]] };
                self.test_lanes(row, lanes, &operands, immediate, Control::default())
            }
            generic::VAnd | generic::VOr | generic::VXor if depth > 0 => {
                let masks =
                    [self.remade_mask(args[0], lanes, depth - 1)?, self.remade_mask(args[1], lanes, depth - 1)?];
                let op = match data.op {
                    generic::VAnd => op::KAND,
                    generic::VOr => op::KOR,
                    _ => op::KXOR,
                };
                self.cx.builder().op_with(op, mask_type(lanes), size, &masks)
            }
            _ => {
                let signs = self.cx.f.constant_lanes(vector)?;
                let bits = signs.iter().rev().fold(0, |bits, &lane| bits << 1 | i64::from(lane < 0));
                let word = self.cx.f.make_const(Type::I64, bits);
                self.mask_of_word(word, lanes)
            }
        })
    }

    fn compare(&mut self, cond: Cond, ty: Type, mut operands: [Value; 2]) -> Value {
        let both = uncast(self.cx.f, operands[0]);
        let (stem, predicate) = match cond {
            Cond::Eq | Cond::Ne if self.is_zero(operands[1]) && self.cx.op(both) == generic::VAnd => {
                operands = self.cx.operands(both);
                (if cond == Cond::Eq { "vptestnm" } else { "vptestm" }, 0)
            }
            Cond::Eq => ("vpcmp", 0),
            Cond::Ne => ("vpcmp", 4),
            Cond::Lt => ("vpcmp", 1),
            Cond::Le => ("vpcmp", 2),
            Cond::Ge => ("vpcmp", 5),
            Cond::Gt => ("vpcmp", 6),
            Cond::Ltu => ("vpcmpu", 1),
            Cond::Leu => ("vpcmpu", 2),
            Cond::Geu => ("vpcmpu", 5),
            Cond::Gtu => ("vpcmpu", 6),
        };
        let row = self.needed_row(&format!("{stem}{}", suffix(ty.lane())), ty.bytes());
        self.test_lanes(row, ty.lanes(), &operands, predicate, Control::default())
    }

    /// The lanes of `yes` where the mask register has a bit, and else those of `no`.
    pub(super) fn merge(&mut self, ty: Type, mask: Value, yes: Value, no: Value) -> Value {
        let row = self.needed_row(&format!("vpblendm{}", suffix(ty.lane())), ty.bytes());
        let operands = if self.is_zero(no) { [yes, yes] } else { [no, yes] };
        self.emit_evex(row, ty, &operands, 0, Control { mask: Some(mask), kept: Some(no), rounding: 0 })
    }

    /// A mask as a vector.
    pub(super) fn spread(&mut self, ty: Type, mask: Value) -> Value {
        let [ones, zeros] = [-1, 0].map(|bits| self.cx.f.make_const(ty, bits));
        self.merge(ty, mask, ones, zeros)
    }

    /// `VSelect`, as part of the instruction that makes `yes` if nothing else needs that.
    pub(super) fn select_by_register(&mut self, ty: Type, [mask, yes, no]: [Value; 3]) -> Value {
        let mask = self.mask_register(mask);
        let control = Control { mask: Some(mask), kept: Some(no), rounding: 0 };
        self.masked(ty, yes, control).unwrap_or_else(|| self.merge(ty, mask, yes, no))
    }

    fn masked(&mut self, ty: Type, value: Value, control: Control) -> Option<Value> {
        let (data, args) = (self.cx.f[value], Lanes::from_slice(self.cx.f.args(value)));
        if !self.is_only_for_root(value) {
            return None;
        }
        match data.op {
            generic::Bitcast if self.cx.ty(args[0]).is_vector() => self.masked(ty, args[0], control),
            _ if data.ty.mask() != ty.mask() => None,
            generic::Intrinsic => self.masked_intrinsic(value, &args, control),
            op if op.is_lanewise() && args.iter().all(|&arg| self.cx.ty(arg) == data.ty) => {
                let (number, _) = find_op(self.cx.f, &data, data.ty)?;
                let is_maskable = TABLE.rows[number].has_evex_form(&self.cx.f.attributes, ty.bytes());
                let is_plain = matches!(TABLE.rows[number].form, Form::Rm | Form::Rvm) && op != generic::VSelect;
                (is_maskable && is_plain).then(|| self.emit_evex(number, ty, &args, 0, control))
            }
            _ => None,
        }
    }

    pub(super) fn is_only_for_root(&self, value: Value) -> bool {
        self.cx.uses(value) == 1 && self.cx.f[value].block() == self.cx.f[self.cx.root()].block()
    }
}

/// Makes the root, an op that names a row, read its last operand straight from memory.
pub fn fold_evex_load(cx: &mut Rewriter, root: Value) -> Option<Value> {
    let (data, mut args) = (cx.f[root], SmallVec::<[Value; 8]>::from_slice(cx.f.args(root)));
    let (row, mask) = (&TABLE.rows[field::EVEX::row(data.aux) as usize], args.pop()?);
    let is_tied = cx.f.is(root, Traits::TIED);
    let size = match (row.form, row.mnemonic) {
        _ if row.opcode.is_scalar || row.is_recent() || field::EVEX::rounding(data.aux) != 0 => return None,
        _ if args.iter().any(|&arg| cx.op(arg) == generic::Imm) => return None,
        (Form::Rvm | Form::Kvm | Form::Fused, _) => field::EVEX::size(data.aux),
        (_, "vpbroadcastd") => 4,
        (_, "vpbroadcastq") => 8,
        _ => return None,
    };
    // A splat reads a float as the first lane of a vector.
    let behind = |value: Value| {
        let is_widened = cx.op(value) == op::VCAST && size < 16 && cx.uses(value) == 1;
        let load = if is_widened { cx.f.arg(value, 0) } else { value };
        let is_load = matches!(cx.op(load), op::VLOAD | op::FLOAD) && field::VLOAD::size(cx.f[load].aux) == size;
        (is_load && cx.can_fold(load)).then_some(load)
    };
    let last = args.len() - 1;
    if row.commutes && behind(args[last]).is_none() {
        args.swap(last - 1, last);
    }
    let load = behind(args.pop()?)?;
    let ([base, index, memory], load) = (cx.operands(load), cx.f[load]);
    args.insert_from_slice(is_tied.into(), &[base, index]);
    args.extend([mask, make_imm(cx, data.aux), memory]);
    let op = match data.op {
        op::EVEX => op::EVEXload,
        op::EVEXtied => op::EVEXloadtied,
        _ => op::EVEXloadtest,
    };
    let folded = ValueData::new(op, data.ty).with_aux(load.aux).with_ref(load.reference);
    cx.rewrite(folded.with_access(load.align, load.tag), &args);
    Some(root)
}
