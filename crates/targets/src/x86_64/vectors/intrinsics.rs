//! The intrinsics of the table. Their operands are checked here, since the input may give them any.

use weir_ir::{Function, IntrinsicKind, Lanes, SymbolRef, Type, TypeKind, Value, op as generic};

use super::{
    super::table::Cc,
    Selector, op,
    table::{Form, TABLE},
};

pub fn intrinsic_kind(f: &Function, name: &str) -> Option<IntrinsicKind> {
    // Plain programs ask about the math library, and should not wait for the table.
    if !name.starts_with("llvm.x86.") && !f.attributes.has_feature("sse4.1") {
        return None;
    }
    let (row, _) = [16, 32].into_iter().find_map(|bytes| TABLE.find_intrinsic(&f.attributes, name, bytes))?;
    Some(match TABLE.rows[row].form {
        Form::Bytes | Form::M | Form::Counter | Form::Random => IntrinsicKind::Effect,
        _ if name.ends_with(".512") || !name.starts_with("llvm.x86.") => IntrinsicKind::Divisible,
        _ => IntrinsicKind::Pure,
    })
}

impl Selector<'_, '_> {
    pub(super) fn intrinsic(&mut self, root: Value, args: &[Value]) -> Option<Value> {
        let (f, ty) = (&*self.cx.f, self.cx.ty(root));
        let SymbolRef::Named(name) = &f.symbols[f[root].reference.symbol()?] else { return None };
        let bytes = args.iter().map(|&arg| f[arg].ty.bytes()).fold(ty.bytes(), u32::max);
        let (number, argument) = TABLE.find_intrinsic(&f.attributes, name, bytes)?;
        let (row, mut args) = (&TABLE.rows[number], Lanes::from_slice(args));
        let immediate = match argument.parse() {
            Ok(immediate) => immediate,
            Err(_) if row.has_immediate && row.form != Form::Vr => f.constant(args.pop()?)? as u8,
            Err(_) => 0,
        };
        // Each operand as `v` for a vector, `w` for a word or `p` for a pointer, and then the result.
        let class = |ty: Type| match ty.kind() {
            TypeKind::Vector => 'v',
            TypeKind::Int => 'w',
            TypeKind::Ptr => 'p',
            _ => '-',
        };
        let shape: String = args.iter().map(|&arg| class(f[arg].ty)).chain(['>', class(ty)]).collect();
        let is_on_words = row.opcode.is_vex || row.mnemonic.starts_with("crc32");
        let gives_word = row.form == Form::Rr || row.mnemonic.contains("2si");
        Some(match (row.form, shape.as_str()) {
            (Form::Vr, "vw>v") => self.shift(number, args[0], args[1]),
            // An op on the first lane that keeps the others.
            (Form::Rvm, "v>v") if !is_on_words => self.emit(number, ty, &[args[0]; 2], immediate),
            (Form::Rm | Form::Rr, "v>w") if gives_word => self.emit(number, ty, &args, immediate),
            (Form::Rvm | Form::Rvr | Form::Rmv, "ww>w") if is_on_words => self.emit(number, ty, &args, immediate),
            (Form::Rm | Form::Mr, "v>v")
            | (Form::Rvm | Form::Rvr | Form::Rmv, "vv>v")
            | (Form::Rvmr | Form::Fused, "vvv>v")
                if !is_on_words && !gives_word =>
            {
                self.emit(number, ty, &args, immediate)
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
                // In place, so that the result stays with it.
                let new = self.emit(number, ty, &args, 0);
                let (data, args) = (self.cx.f[new], Lanes::from_slice(self.cx.f.args(new)));
                self.cx.f.remove(new);
                self.cx.rewrite(data, &args);
                root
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
