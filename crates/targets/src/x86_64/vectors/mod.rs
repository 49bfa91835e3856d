//! Vector ops and intrinsics: which are native, and selecting their instructions from the table.

pub mod encode;
pub mod evex;
mod intrinsics;
mod lanes;
mod logic;
mod masks;
mod products;
mod shuffle;
mod table;
#[cfg(test)]
mod tests;
mod wide_shuffle;

use smallvec::SmallVec;
use weir_ir::{FloatCond, Function, Lanes, Ref, Traits, Type, Value, ValueData, op as generic, rewrite::Rewriter};

use self::masks::Control;
use self::table::{Form, TABLE, Use};
pub use self::{intrinsics::intrinsic_kind, masks::fold_evex_load};
use super::table::{field, op};
use crate::lowering::{byte_picks, uncast};

/// The bytes of a register.
type Bytes<T = u8> = SmallVec<[T; 64]>;

const XMM: Type = vector_of(16);

const HOT_LOOP_FREQUENCY: u32 = 2 * weir_ir::ENTRY_FREQUENCY;

const fn vector_of(bytes: u32) -> Type {
    Type::vector(Type::I64, bytes / 8)
}

pub fn register_bits(f: &Function) -> u32 {
    match f.attributes.has_feature("avx") {
        true if f.attributes.has_feature("avx512f") => 512,
        true => 256,
        false => 128,
    }
}

/// Whether `f` can compare and choose such lanes by a mask register.
fn has_masks(f: &Function, ty: Type) -> bool {
    TABLE.find(&f.attributes, if ty.lane().bits() < 32 { "vpblendmb" } else { "vpblendmd" }, ty.bytes()).is_some()
}

/// The row that compares such lanes into a mask register.
fn float_comparison(lane: Type) -> Option<&'static str> {
    [(Type::F16, "vcmpph"), (Type::F32, "vcmpps"), (Type::F64, "vcmppd")].iter().find(|it| it.0 == lane).map(|it| it.1)
}

pub fn supports(f: &Function, data: &ValueData, from: Type) -> bool {
    let has_integers = data.ty.bits() <= 128 || f.attributes.has_feature("avx2");
    match data.op {
        generic::VAnd | generic::VOr | generic::VXor => has_integers,
        generic::VMul if data.ty.lane().bits() >= 32 => has_integers,
        generic::VMulHi | generic::VMulHiU if data.ty.lane() == Type::I32 => has_integers,
        generic::VFCmp if float_predicate(data.aux).is_none() => false,
        _ if find_op(f, data, from).is_some() => true,
        generic::VCmp | generic::VFromBits => has_masks(f, data.ty),
        generic::VSignBits => from.bytes() == 64 && has_masks(f, from),
        generic::VFCmp => {
            float_comparison(from.lane()).is_some_and(|it| TABLE.find(&f.attributes, it, from.bytes()).is_some())
        }
        _ => false,
    }
}

/// See [`weir_ir::Isa::vector_cost`].
pub fn cost(f: &Function, op: weir_ir::Op, vector: Type) -> u32 {
    let has = |mnemonic| TABLE.find(&f.attributes, mnemonic, 16).is_some();
    match (op, vector.lane().bits()) {
        (generic::VMul, 32) if !has("pmulld") => 5,
        (generic::VMul, 64) if !has("vpmullq") => 6,
        (generic::VMulHi, 32) if !has("pmuldq") => 9,
        (generic::VMulHi | generic::VMulHiU, 32) => 5,
        (generic::VShuffle, 8) if !has("pshufb") => 12,
        (generic::VShuffle, 16) if !has("pshufb") => 4,
        (generic::VShuffle, 8 | 16) if vector.bits() > 128 && f.attributes.has_feature("avx2") => 5,
        (generic::VShuffle, 8 | 16) => 2,
        _ => 1,
    }
}

fn find_op(f: &Function, data: &ValueData, from: Type) -> Option<Use> {
    let (name, lane) = (f.target.row(data.op).name, from.lane());
    let key = match data.op {
        generic::VCmp => format!("{name}.{lane}.{}", f.target.row(data.op).fields[0].names[data.aux as usize]),
        generic::VSelect => format!("{name}.{}", data.ty.lane()),
        op if op.is_vector_conversion() => format!("{name}.{lane}.{}", data.ty.lane()),
        _ => format!("{name}.{lane}"),
    };
    TABLE.find(&f.attributes, &key, data.ty.bytes().max(from.bytes()))
}

/// The immediate of `cmpps`, and whether it takes the operands the other way round.
fn float_predicate(aux: i64) -> Option<(u8, bool)> {
    use FloatCond::*;
    let cond = FloatCond::from_aux(aux);
    let position = |known: [FloatCond; 8]| known.iter().position(|&it| it == cond).map(|it| it as u8);
    let straight = position([Oeq, Olt, Ole, Uno, Une, Uge, Ugt, Ord]).map(|immediate| (immediate, false));
    straight.or(position([Oeq, Ogt, Oge, Uno, Une, Ule, Ult, Ord]).map(|immediate| (immediate, true)))
}

/// Replaces the root, unless the CPU lacks it.
pub fn select(cx: &mut Rewriter, root: Value) -> bool {
    let is_vex = cx.f.attributes.has_feature("avx");
    let Some(replacement) = Selector { cx, is_vex }.select(root) else { return false };
    cx.replace(root, replacement);
    true
}

/// A scalar sum or difference together with its product, if that may go unrounded.
pub fn select_fused(cx: &mut Rewriter, root: Value) -> bool {
    let Some(fused) = Selector { cx, is_vex: true }.fused(root) else { return false };
    cx.replace(root, fused);
    true
}

/// Makes the root, an op that names a row, read its last operand straight from memory.
pub fn fold_load(cx: &mut Rewriter, root: Value) -> Option<Value> {
    let (data, mut args) = (cx.f[root], SmallVec::<[Value; 6]>::from_slice(cx.f.args(root)));
    let (number, size) = (u8::try_from(field::INSN::row(data.aux)).ok()?, field::INSN::size(data.aux));
    let row = &TABLE.rows[usize::from(number)];
    let last = match row.form {
        _ if row.is_recent() => return None,
        Form::Rvm if data.op != op::INSNtied => 1,
        Form::Fused => 2,
        _ => return None,
    };
    // Without VEX, an unaligned operand faults.
    let needs_alignment = matches!(data.op, op::INSNupdate | op::INSNcommuted);
    let fits = |load: Value| {
        let ValueData { op, aux, align, .. } = cx.f[load];
        matches!(op, op::FLOAD | op::VLOAD)
            && field::FLOAD::size(aux) == size
            && (!needs_alignment || align.bytes() >= 16)
            && cx.can_fold(load)
    };
    if !fits(args[last]) && row.commutes {
        args.swap(last - 1, last);
    }
    let load = args.pop().filter(|&load| fits(load))?;
    let ([base, index, memory], load) = (cx.operands(load), cx.f[load]);
    let is_tied = cx.f.is(root, Traits::TIED);
    args.insert_from_slice(is_tied.into(), &[base, index]);
    args.push(memory);
    let aux = load.aux | field::INSN::immediate(data.aux) << 48 | i64::from(number) << 56;
    let folded = ValueData::new(if is_tied { op::INSNloadtied } else { op::INSNload }, data.ty);
    cx.rewrite(folded.with_aux(aux).with_ref(load.reference).with_access(load.align, load.tag), &args);
    Some(root)
}

/// Adds machine ops before the root. Of a vector's type only the width matters to them.
struct Selector<'a, 'f> {
    cx: &'a mut Rewriter<'f>,
    is_vex: bool,
}

impl Selector<'_, '_> {
    fn select(&mut self, root: Value) -> Option<Value> {
        let (data, args) = (self.cx.f[root], Lanes::from_slice(self.cx.f.data_args(root)));
        if matches!(data.op, generic::Intrinsic | generic::IntrinsicEffect) {
            return self.intrinsic(root, &args);
        }
        let (x, y, ty) = (args[0], args[args.len() - 1], data.ty);
        let index = || Some(self.cx.f.constant(args[1])? as u32).filter(|&index| index < self.cx.ty(x).lanes());
        Some(match data.op {
            generic::VSplat => self.splat(ty, x),
            generic::VMake => self.make(ty, &args),
            generic::VExtract => self.extract(ty, x, index()?),
            generic::VInsert => self.insert(x, ty.lane(), index()?, y),
            generic::VShuffle => self.shuffle([x, args[1]], &byte_picks(self.cx.f, root)),
            _ if !supports(self.cx.f, &data, self.cx.ty(x)) => return None,
            generic::VAnd | generic::VOr | generic::VXor => self.bitwise(data.op, ty, [x, y]),
            generic::VSelect if self.prefers_register(x) => self.select_by_register(ty, [x, args[1], y]),
            generic::VSignBits if self.prefers_register(x) => self.sign_bits(x, ty),
            generic::VFromBits | generic::VCmp | generic::VFCmp
                if find_op(self.cx.f, &data, self.cx.ty(x)).is_none() =>
            {
                let mask = self.mask_register(root);
                self.spread(ty, mask)
            }
            generic::VFAdd | generic::VFSub if let Some(fused) = self.fused(root) => fused,
            generic::VMulHi | generic::VMulHiU if ty.lane() == Type::I32 => self.high_doublewords(data.op, x, y),
            generic::VMul if ty.lane() == Type::I64 => self.multiply_quadwords(x, y),
            generic::VMul if ty.lane() == Type::I32 && !self.has("pmulld") => self.multiply_doublewords(x, y),
            op => {
                let (row, argument) = find_op(self.cx.f, &data, self.cx.ty(x))?;
                match op {
                    generic::VShlBy | generic::VShrBy | generic::VSarBy => self.shift(row, x, y),
                    generic::VSelect => self.emit(row, ty, &[y, args[1], x], 0),
                    generic::VFCmp => {
                        let (immediate, is_swapped) = float_predicate(data.aux)?;
                        self.emit(row, ty, &if is_swapped { [y, x] } else { [x, y] }, immediate)
                    }
                    _ => self.emit(row, ty, &args, argument.parse().unwrap_or(0)),
                }
            }
        })
    }

    /// By the row with an immediate count, or by the one before it.
    fn shift(&mut self, row: usize, x: Value, count: Value) -> Value {
        let (ty, count_type) = (self.cx.ty(x), self.cx.ty(count));
        if let Some(count) = self.cx.f.constant(count) {
            return self.emit(row, ty, &[x], count_type.zext(count).min(255) as u8);
        }
        let count = crate::lowering::extended(self.cx, generic::Zext, count, Type::I32);
        let count = self.first_lane(count);
        self.emit(row - 1, ty, &[x, count], 0)
    }

    fn has(&self, mnemonic: &str) -> bool {
        self.row(mnemonic, 16).is_some()
    }

    fn row(&self, mnemonic: &str, bytes: u32) -> Option<usize> {
        TABLE.find(&self.cx.f.attributes, mnemonic, bytes).map(|(row, _)| row)
    }

    fn needed_row(&self, mnemonic: &str, bytes: u32) -> usize {
        self.row(mnemonic, bytes).unwrap_or_else(|| panic!("the function may not use {mnemonic}"))
    }

    /// The bytes of the widest register of an instruction.
    fn width(&self, result: Type, args: &[Value]) -> u32 {
        args.iter().map(|&arg| self.cx.ty(arg).bytes()).fold(result.bytes().max(16), u32::max)
    }

    fn named(&mut self, mnemonic: &str, ty: Type, args: &[Value], immediate: u8) -> Value {
        self.emit(self.needed_row(mnemonic, self.width(ty, args)), ty, args, immediate)
    }

    fn unary(&mut self, mnemonic: &str, x: Value, immediate: u8) -> Value {
        self.named(mnemonic, self.cx.ty(x), &[x], immediate)
    }

    fn binary(&mut self, mnemonic: &str, x: Value, y: Value) -> Value {
        self.named(mnemonic, self.cx.ty(x), &[x, y], 0)
    }

    /// The row's instruction, with a result of type `ty`.
    fn emit(&mut self, number: usize, ty: Type, args: &[Value], immediate: u8) -> Value {
        let (row, mut args) = (&TABLE.rows[number], SmallVec::<[Value; 6]>::from_slice(args));
        let bytes = self.width(ty, &args);
        if self.is_vex && row.has_evex_form(&self.cx.f.attributes, bytes) {
            return self.emit_evex(number, ty, &args, immediate, Control::default());
        }
        let is_tied = !row.opcode.is_vex && (!self.is_vex || row.opcode.is_legacy);
        if row.commutes && self.constant_bytes(args[0]).is_some() {
            args.swap(0, 1);
        }
        let constant = args
            .get(1)
            .filter(|&&arg| !row.is_recent() && !self.is_zero(arg) && !self.is_in_hot_loop())
            .and_then(|&arg| self.constant_bytes(arg));
        let op = match row.form {
            Form::Rvm | Form::Rmv if ty.is_word() => op::INSNword,
            Form::Rvr if ty.is_word() => op::INSNchecksum,
            Form::Rvr if self.cx.ty(args[1]).is_word() => op::INSNinsert,
            Form::Rm | Form::Rr | Form::Mr if ty.is_word() => op::INSNextract,
            Form::Rvm if let Some(constant) = constant => {
                args.truncate(1);
                args.extend(self.words(&constant));
                if is_tied { op::INSNtied } else { op::INSN }
            }
            Form::Rvm if !is_tied => op::INSNbinary,
            Form::Rvm if row.commutes => op::INSNcommuted,
            Form::Rvm => op::INSNupdate,
            Form::Rvmr if is_tied => op::INSNmasked,
            Form::Vr | Form::Rvr if is_tied => op::INSNtied,
            Form::Fused => {
                args.rotate_right(1);
                op::INSNtied
            }
            Form::Update => op::INSNtied,
            Form::Load => op::INSNread,
            Form::MaskedLoad => op::INSNreadmasked,
            Form::MaskedStore => op::INSNwritemasked,
            Form::Test => op::INSNtest,
            Form::String if ty == Type::FLAGS => op::STRINGtest,
            Form::String if ty.is_vector() => op::STRINGmask,
            Form::String => op::STRINGindex,
            Form::Bytes | Form::M => op::INSNeffect,
            Form::Counter
                if args.iter().all(|&arg| self.cx.op(arg) == generic::Nothing || !self.cx.ty(arg).is_ptr()) =>
            {
                op::COUNTER
            }
            Form::Counter | Form::Random => op::INSNstoring,
            _ => op::INSN,
        };
        self.cx.builder().op_with(op, ty, (number as i64) << 16 | i64::from(immediate) << 8 | i64::from(bytes), &args)
    }

    /// There a constant is better kept in a register than read from memory by each of its users.
    fn is_in_hot_loop(&self) -> bool {
        let f = &*self.cx.f;
        !f.attributes.optimize_size && f.frequency(f[self.cx.root()].block()) >= HOT_LOOP_FREQUENCY
    }

    fn constant_bytes(&self, value: Value) -> Option<Bytes> {
        let (f, value) = (&*self.cx.f, uncast(self.cx.f, value));
        if f[value].op == op::VCONST {
            return Some(f.args(value).iter().flat_map(|&word| f[word].aux.to_le_bytes()).collect());
        }
        let lanes = f[value].ty.is_vector().then(|| f.constant_lanes(value))??;
        Some(
            lanes
                .iter()
                .flat_map(|lane| lane.to_le_bytes().into_iter().take(f[value].ty.lane().bytes() as usize))
                .collect(),
        )
    }

    fn words(&mut self, bytes: &[u8]) -> SmallVec<[Value; 8]> {
        let word = |bytes: &[u8; 8]| self.cx.f.leaf(generic::Imm, Type::I64, i64::from_le_bytes(*bytes), Ref::NONE);
        bytes.as_chunks().0.iter().map(word).collect()
    }

    fn constant(&mut self, bytes: &[u8]) -> Value {
        let (ty, words) = (vector_of(bytes.len() as u32), self.words(bytes));
        if words.iter().all(|&word| word == words[0]) {
            return self.cx.f.make_const(ty, self.cx.f[words[0]].aux);
        }
        self.cx.builder().op(op::VCONST, ty, &words)
    }

    /// The same register as another type, which may be wider or narrower.
    fn cast(&mut self, value: Value, ty: Type) -> Value {
        if self.cx.ty(value).bits() == ty.bits() { value } else { self.cx.builder().op(op::VCAST, ty, &[value]) }
    }
}
