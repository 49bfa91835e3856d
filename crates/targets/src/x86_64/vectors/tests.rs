//! Checks every row of the table against a disassembler.

use iced_x86::{Decoder, DecoderOptions, EncodingKind, OpKind, Register};
use weir_ir::CodeBuffer;

use super::{
    super::{
        encoder::{Encoder, Operand},
        table::reg::*,
    },
    encode::VEX,
    table::{Form, TABLE},
};

#[test]
fn each_row_decodes_as_its_mnemonic_with_its_operands() {
    let mut checked = 0;
    for row in &TABLE.rows {
        let name = row.mnemonic.split('.').next().unwrap();
        let is_on_words = row.opcode.is_vex || name == "crc32";
        let gives_word = is_on_words || row.form == Form::Rr || name.contains("2si") || name.starts_with("pextr");
        for (mode, size) in [(0, 16), (VEX, 16), (VEX, 32)] {
            if row.features[usize::from(size > 16)] == "-" || mode == 0 && name.starts_with('v') {
                continue;
            }
            let is_vex = row.opcode.is_vex || mode == VEX && !row.opcode.is_legacy;
            let result = if gives_word { R9 } else { XMM9 };
            let source = if is_on_words { RDX } else { XMM2 };
            let second = if is_on_words || name.starts_with("pinsr") { R11 } else { XMM11 };
            let first = if is_vex { source } else { result };
            let (args, shown) = match row.form {
                Form::Rm | Form::Rr | Form::Mr => (vec![source], vec![result, source]),
                Form::Vr => (vec![first], vec![result, first]),
                Form::Rvm | Form::Rvr => (vec![first, second], vec![result, first, second]),
                Form::Rmv if is_on_words => (vec![source, second], vec![result, source, second]),
                Form::Rmv => (vec![source, second], vec![result, second, source]),
                Form::Rvmr if is_vex => (vec![first, second, XMM13], vec![result, first, second, XMM13]),
                Form::Rvmr => (vec![first, second, XMM0], vec![result, second]),
                Form::Fused => (vec![result, source, second], vec![result, source, second]),
                Form::Test | Form::String => (vec![source, second], vec![source, second]),
                Form::Random => (vec![RDI], vec![RAX]),
                Form::M | Form::Bytes | Form::Counter => (vec![RDI], Vec::new()),
            };
            let mut code = CodeBuffer::default();
            code.mode = mode;
            let args: Vec<Operand> = args.into_iter().map(Operand::from).collect();
            Encoder(&mut code).row(row, size, Some(result), &args, 5);

            let decoded = Decoder::new(64, &code.bytes, DecoderOptions::NONE).decode();
            let mnemonic = format!("{:?}", decoded.mnemonic()).to_lowercase();
            assert_eq!(mnemonic.trim_start_matches('v'), name.trim_start_matches('v'), "{size} bytes in mode {mode}");
            if !matches!(row.form, Form::Random | Form::Counter | Form::Bytes) {
                assert_eq!(
                    (decoded.len(), decoded.encoding() == EncodingKind::VEX),
                    (code.bytes.len(), is_vex),
                    "{name}"
                );
            }
            let registers = (0..decoded.op_count()).filter(|&at| decoded.op_kind(at) == OpKind::Register);
            let registers: Vec<Register> = registers.map(|at| decoded.op_register(at)).collect();
            let found: Vec<_> = registers.iter().map(|it| (it.is_gpr(), it.full_register().number() as u8)).collect();
            let mut wanted: Vec<_> =
                shown.iter().map(|&reg| (reg.index() < 16, super::super::encoder::number(reg))).collect();
            wanted.dedup();
            assert_eq!(found, wanted, "{name}");
            assert_eq!(registers.iter().any(|it| it.is_ymm()), size == 32, "{name}");
            assert_eq!(registers.iter().any(|it| it.is_gpr64()), row.opcode.w && found.iter().any(|it| it.0), "{name}");
            assert!(!row.has_immediate || decoded.immediate8() == 5, "{name}");
            checked += 1;
        }
    }
    assert!(checked > 2 * TABLE.rows.len());
}
