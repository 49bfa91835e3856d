//! The intrinsics of the table. Their operands are checked here, since the input may give them any.

use weir_ir::{Function, IntrinsicKind, Lanes, Type, TypeKind, Value, op as generic};

use super::{
    super::table::Cc,
    Control, Selector, op, register_bits,
    table::{Form, Row, TABLE, without_lane_counts},
};
use crate::lowering::{intrinsic_name, result_type, uncast};

/// The bit of a rounding mode that suppresses exceptions. Without it, the mode is the current one.
const NO_EXCEPTIONS: u8 = 8;

pub fn intrinsic_kind(f: &Function, name: &str) -> Option<IntrinsicKind> {
    let is_own = name.starts_with("llvm.x86.");
    // Plain programs ask about the math library, and should not wait for the table.
    if !is_own && !f.attributes.has_feature("sse4.1") {
        return None;
    }
    let bits = if is_own { 0 } else { without_lane_counts(name).1 };
    let widths = if is_own { &[16, 32, 64][..] } else { &[bits.min(register_bits(f)) / 8] };
    let (row, _) = widths.iter().find_map(|&bytes| TABLE.find_intrinsic(&f.attributes, name, bytes))?;
    match TABLE.rows[row].form {
        Form::Bytes
        | Form::M
        | Form::Counter
        | Form::Random
        | Form::Load
        | Form::Store
        | Form::MaskedLoad
        | Form::MaskedStore
        | Form::Gather
        | Form::Scatter => (bits <= register_bits(f)).then_some(IntrinsicKind::Effect),
        _ => Some(if is_own { IntrinsicKind::Pure } else { IntrinsicKind::Divisible }),
    }
}

/// An intrinsic in the terms of its row.
struct Call {
    number: usize,
    row: &'static Row,
    /// What follows the `=` of the row's use.
    argument: &'static str,
    args: Lanes,
    immediate: u8,
    control: Control,
}

impl Selector<'_, '_> {
    fn call(&mut self, value: Value, args: &[Value]) -> Option<Call> {
        let ty = self.cx.ty(value);
        let bytes = self.width(if ty == Type::MEM { result_type(self.cx).unwrap_or(ty) } else { ty }, args);
        let (number, argument) =
            TABLE.find_intrinsic(&self.cx.f.attributes, intrinsic_name(self.cx.f, value)?, bytes)?;
        let row = &TABLE.rows[number];
        let mut call = Call { number, row, argument, args: args.into(), immediate: 0, control: Control::default() };
        match argument.parse() {
            Ok(immediate) => call.immediate = immediate,
            Err(_) if !argument.is_empty() && !matches!(row.form, Form::Test | Form::String) => {
                self.arrange(&mut call)?
            }
            Err(_) if row.has_immediate && row.form != Form::Vr => {
                call.immediate = self.cx.f.constant(call.args.pop()?)? as u8
            }
            Err(_) => {}
        }
        Some(call)
    }

    /// Gives each operand the role that its letter names.
    fn arrange(&mut self, call: &mut Call) -> Option<()> {
        let (args, letters) = (std::mem::take(&mut call.args), call.argument);
        if ![letters.len(), letters.trim_end_matches('r').len()].contains(&args.len()) {
            return None;
        }
        let find = |letter: char| args.get(letters.find(letter)?).copied();
        call.args = "abc".chars().filter_map(find).collect();
        if let Some(immediate) = find('i').or(find('j')) {
            call.immediate = self.cx.f.constant(immediate)? as u8;
        }
        let rounding = match (find('r'), find('j')) {
            (Some(mode), _) => self.cx.f.constant(mode)? as u8,
            (_, Some(_)) if self.width(Type::VOID, &args) == 64 => call.immediate & NO_EXCEPTIONS,
            _ => 0,
        };
        call.control.rounding = if rounding & NO_EXCEPTIONS != 0 { rounding & (NO_EXCEPTIONS | 3) } else { 0 };
        let is_indexed = matches!(call.row.form, Form::Gather | Form::Scatter);
        let mask = find('k').or(find('z')).filter(|&mask| is_indexed || self.cx.f.constant(mask) != Some(-1));
        if let Some(mask) = mask {
            let accumulator = find('k').and(find('c')).filter(|_| call.row.form == Form::Fused);
            call.control.kept = find('s').or(accumulator);
            call.control.mask = Some(self.mask_of_word(mask, self.cx.ty(mask).bits()));
        }
        let is_scaled = !is_indexed || matches!(call.immediate, 1 | 2 | 4 | 8);
        let are_typed =
            mask.is_none_or(|it| self.cx.ty(it).is_int()) && find('s').is_none_or(|it| self.cx.ty(it).is_vector());
        (is_scaled && are_typed).then_some(())
    }

    /// An intrinsic with the mask of a `VSelect` that takes its result, if its instruction can have one.
    pub(super) fn masked_intrinsic(&mut self, value: Value, args: &[Value], control: Control) -> Option<Value> {
        let (call, ty) = (self.call(value, args)?, self.cx.ty(value));
        let (f, row) = (&*self.cx.f, call.row);
        let are_whole = call.args.iter().all(|&arg| f[arg].ty.bits() == ty.bits());
        let is_maskable = row.has_evex_form(&f.attributes, ty.bytes())
            && !(row.opcode.is_scalar || row.opcode.is_unmasked || row.mnemonic.contains("cvt"))
            && !call.argument.contains(['k', 'z']);
        let kept = match (row.form, &call.args[..]) {
            (Form::Rm, [_]) | (Form::Rvm | Form::Rmv, [_, _]) => control.kept,
            (Form::Fused, _) if self.is_zero(control.kept?) => None,
            (Form::Fused, &[_, _, sum]) if uncast(f, sum) == uncast(f, control.kept?) => Some(sum),
            _ => return None,
        };
        let control = Control { kept, rounding: call.control.rounding, ..control };
        (are_whole && is_maskable).then(|| self.emit_evex(call.number, ty, &call.args, call.immediate, control))
    }

    fn emit_call(&mut self, call: &Call, ty: Type) -> Value {
        if call.control == Control::default() {
            return self.emit(call.number, ty, &call.args, call.immediate);
        }
        self.emit_evex(call.number, ty, &call.args, call.immediate, call.control)
    }

    /// Turns the root into `new`, so that its result stays with it.
    fn in_place(&mut self, new: Value) -> Value {
        let (data, args) = (self.cx.f[new], Lanes::from_slice(self.cx.f.args(new)));
        self.cx.f.remove(new);
        self.cx.rewrite(weir_ir::ValueData::new(data.op, Type::MEM).with_aux(data.aux), &args);
        self.cx.root()
    }

    pub(super) fn intrinsic(&mut self, root: Value, args: &[Value]) -> Option<Value> {
        let (call, ty) = (self.call(root, args)?, self.cx.ty(root));
        let Call { number, row, argument, immediate, .. } = call;
        let mut args = call.args.clone();
        // Each operand as `v` for a vector or a float, `w` for a word or `p` for a pointer, and then the result.
        let class = |ty: Type| match ty.kind() {
            TypeKind::Vector | TypeKind::Float => 'v',
            TypeKind::Int => 'w',
            TypeKind::Ptr => 'p',
            _ => '-',
        };
        let shape: String = args.iter().map(|&arg| class(self.cx.ty(arg))).chain(['>', class(ty)]).collect();
        let is_on_words = row.opcode.is_vex || row.mnemonic.starts_with("crc32");
        let gives_word = row.form == Form::Rr || row.mnemonic.contains("2si") || row.mnemonic.contains("2usi");
        let takes_word = row.mnemonic.contains("si2");
        Some(match (row.form, shape.as_str()) {
            (Form::Km, "v>w") | (Form::Kvm | Form::Intersect, "vv>w") => {
                let lanes = if row.opcode.is_scalar { 1 } else { ty.bits() };
                let mask = self.test_lanes(number, lanes, &args, immediate, call.control);
                self.word_of_mask(mask, ty)
            }
            (Form::Load, "p>-")
            | (Form::Store, "vp>-")
            | (Form::MaskedLoad, "pv>-")
            | (Form::MaskedStore, "pvv>-")
            | (Form::Gather, "pv>-")
            | (Form::Scatter, "vpv>-") => {
                // An access that nothing uses may still fault, so it keeps its width.
                let loaded = result_type(self.cx).or(call.control.kept.map(|kept| self.cx.ty(kept)));
                let new = self.emit_call(&call, loaded.unwrap_or(Type::MEM));
                self.in_place(new)
            }
            (Form::Rvr, "vw>v") if takes_word => self.emit_call(&call, ty),
            (Form::Vr, "vw>v") => self.shift(number, args[0], args[1]),
            // An op on the first lane that keeps the others.
            (Form::Rvm, "v>v") if !is_on_words => self.emit(number, ty, &[args[0]; 2], immediate),
            (Form::Rm | Form::Rr, "v>w") if gives_word => self.emit_call(&call, ty),
            (Form::Rvm | Form::Rvr | Form::Rmv, "ww>w") if is_on_words => self.emit(number, ty, &args, immediate),
            (Form::Rm | Form::Mr, "v>v")
            | (Form::Rvm | Form::Rvr | Form::Rmv | Form::Update, "vv>v")
            | (Form::Rvmr | Form::Fused, "vvv>v")
                if !is_on_words && !gives_word && !takes_word =>
            {
                self.emit_call(&call, ty)
            }
            (Form::Test, "vv>w") => self.test(number, ty, &args, 0, argument)?,
            (Form::String, "vv>v" | "vv>w" | "vwvw>v" | "vwvw>w") => {
                let nothing = self.nothing();
                let args =
                    if let [a, b] = args[..] { [a, b, nothing, nothing] } else { [args[0], args[2], args[1], args[3]] };
                if argument.is_empty() {
                    self.emit(number, ty, &args, immediate)
                } else {
                    self.test(number, ty, &args, immediate, argument)?
                }
            }
            (Form::Bytes, ">-") | (Form::M | Form::Random, "p>-") | (Form::Counter, ">-" | "w>-" | "p>-")
                if ty == Type::MEM =>
            {
                if row.form == Form::Counter && args.is_empty() {
                    args.push(self.nothing());
                }
                let new = self.emit(number, ty, &args, 0);
                self.in_place(new)
            }
            _ => return None,
        })
    }

    /// 1 if the flags that a row sets meet a condition, or else 0.
    fn test(&mut self, row: usize, ty: Type, args: &[Value], immediate: u8, condition: &str) -> Option<Value> {
        let mut args = Lanes::from_slice(args);
        let name = condition.strip_prefix("swapped.").inspect(|_| args.swap(0, 1)).unwrap_or(condition);
        let cc = Cc::ALL[self.cx.f.target.row(op::SET).fields[0].names.iter().position(|&known| known == name)?];
        let flags = self.emit(row, Type::FLAGS, &args, immediate);
        let mut b = self.cx.builder();
        let mut set = |cc: Cc| b.op_with(op::SET, ty, cc as i64, &[flags]);
        let (op, both) = match cc {
            Cc::Feq => (generic::And, [set(Cc::E), set(Cc::Np)]),
            Cc::Fne => (generic::Or, [set(Cc::Ne), set(Cc::P)]),
            _ => return Some(set(cc)),
        };
        Some(b.op(op, ty, &both))
    }
}
