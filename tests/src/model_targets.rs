//! Targets that exist only for the interpreter, so that shared passes meet shapes that x86-64 does not have.

use std::sync::LazyLock;

use weir_ir::{
    BranchForm, Emitter, Error, Facts, Frame, FrameNeeds, Function, Isa, Op, Result, Rmw, Target, Type, Value, op,
};
use weir_targets::x86_64::TARGET;

/// x86-64, then machines with only the most basic ops: 64-bit big-endian, and 32-bit of both byte orders.
pub fn all() -> impl Iterator<Item = &'static Target> {
    static MODELS: LazyLock<[Target; 3]> = LazyLock::new(|| {
        [
            model("big64", &[8, 16, 32, 64], true),
            model("little32", &[8, 16, 32], false),
            model("big32", &[8, 16, 32], true),
        ]
    });
    [&TARGET].into_iter().chain(&*MODELS)
}

fn model(triple: &'static str, int_widths: &'static [u32], big_endian: bool) -> Target {
    let pointer = Type::ptr(int_widths[int_widths.len() - 1]);
    Target { triple, pointer, big_endian, int_widths, isa: &Basic, ..TARGET }
}

/// Differs from x86-64 only in what it claims to lower.
struct Basic;

impl Isa for Basic {
    fn supports(&self, _: &Function, op: Op, ty: Type) -> bool {
        use op::{Add, And, Cmp, Div, DivU, FToInt, IntToF, Mul, Or, Sar, Shl, Shr, Sub, Xor};
        ty.bits() >= 32 && [Add, Sub, Mul, Div, DivU, And, Or, Xor, Shl, Shr, Sar, Cmp, FToInt, IntToF].contains(&op)
    }

    fn supports_rmw(&self, _: &Function, _: Rmw, _: Type) -> bool {
        false
    }

    fn lower(&self, _: &mut Function, _: &dyn Facts) -> Result<()> {
        Err(Error::unsupported("machine code for a model target"))
    }

    fn prologue(&self, out: &mut Emitter) {
        TARGET.isa.prologue(out);
    }

    fn encode(&self, out: &mut Emitter, value: Value) {
        TARGET.isa.encode(out, value);
    }

    fn lay_out_frame(&self, f: &Function, needs: FrameNeeds) -> Frame {
        TARGET.isa.lay_out_frame(f, needs)
    }

    fn encode_branch(&self, code: &mut Vec<u8>, kind: u32, form: usize, distance: i64) {
        TARGET.isa.encode_branch(code, kind, form, distance);
    }

    fn branch_forms(&self, kind: u32) -> &'static [BranchForm] {
        TARGET.isa.branch_forms(kind)
    }

    fn pad(&self, code: &mut Vec<u8>, size: usize) {
        TARGET.isa.pad(code, size);
    }

    fn disassemble(&self, code: &[u8]) -> Vec<(usize, String)> {
        TARGET.isa.disassemble(code)
    }
}
