//! Checks every row of the table against a disassembler.

use std::io::Write;
use std::process::{Command, Stdio};

use weir_ir::{CodeBuffer, Reg};

use super::{
    super::{
        encoder::{Encoder, Operand, number},
        table::{reg::*, regs},
    },
    encode::VEX,
    evex::Prefix,
    table::{Form, Row, TABLE},
};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Encoding {
    Legacy,
    Vex,
    Evex,
}

/// One instruction, and the registers that its text must show in Intel's order.
struct Case {
    row: &'static Row,
    size: u8,
    bytes: Vec<u8>,
    shown: Vec<Reg>,
}

fn case(row: &'static Row, encoding: Encoding, size: u8) -> Case {
    let name = row.mnemonic.split('.').next().unwrap();
    let is_on_words = row.opcode.is_vex || name == "crc32";
    let gives_word = is_on_words || row.form == Form::Rr || ["2si", "2usi", "pextr"].iter().any(|it| name.contains(it));
    let has_three =
        encoding == Encoding::Evex || row.opcode.is_vex || encoding == Encoding::Vex && !row.opcode.is_legacy;
    let [result, source, second] = if encoding == Encoding::Evex { [XMM25, XMM18, XMM11] } else { [XMM9, XMM2, XMM11] };
    let result = if gives_word { R9 } else { result };
    let source = if is_on_words { RDX } else { source };
    let second = if is_on_words || name.starts_with("pinsr") || name.contains("si2") { R11 } else { second };
    let first = if has_three { source } else { result };
    let (result, args, mut shown) = match row.form {
        Form::Rm | Form::Rr | Form::Mr => (result, vec![source], vec![result, source]),
        Form::Vr => (result, vec![first], vec![result, first]),
        Form::Rvm | Form::Rvr => (result, vec![first, second], vec![result, first, second]),
        Form::Rmv if is_on_words || row.opcode.map > 7 => (result, vec![source, second], vec![result, source, second]),
        Form::Rmv => (result, vec![source, second], vec![result, second, source]),
        Form::Rvmr if has_three => (result, vec![first, second, XMM13], vec![result, first, second, XMM13]),
        Form::Rvmr => (result, vec![first, second, XMM0], vec![result, second, XMM0]),
        Form::Fused => (result, vec![result, source, second], vec![result, source, second]),
        Form::Update => (result, vec![result, second], vec![result, second]),
        Form::Test | Form::String => (result, vec![source, second], vec![source, second]),
        Form::Km => (K2, vec![source], vec![K2, source]),
        Form::Kvm | Form::Intersect => (K2, vec![source, second], vec![K2, source, second]),
        Form::Load => (result, vec![R9], vec![result, R9]),
        Form::Store => (result, vec![source, R9], vec![R9, source]),
        Form::MaskedLoad => (result, vec![R9, source], vec![result, source, R9]),
        Form::MaskedStore => (result, vec![R9, source, second], vec![R9, source, second]),
        Form::Gather => (result, vec![R9, source], vec![result, R9, source]),
        Form::Scatter => (result, vec![second, R9, source], vec![R9, source, second]),
        Form::Random => (result, vec![R11], vec![RAX]),
        Form::M => (result, vec![R11], vec![R11]),
        Form::Bytes | Form::Counter => (result, vec![R11], Vec::new()),
    };
    let mut code = CodeBuffer::default();
    code.mode = if encoding == Encoding::Legacy { 0 } else { VEX };
    let args: Vec<Operand> = args.into_iter().map(Operand::from).collect();
    if encoding == Encoding::Evex {
        let is_masked = !row.opcode.is_unmasked && !gives_word && second != R11 && row.form != Form::Test;
        let prefix = Prefix { size, mask: is_masked.then_some(K5), ..Prefix::default() };
        shown.splice(1..1, prefix.mask.filter(|_| row.form != Form::Scatter));
        shown.splice(2..2, prefix.mask.filter(|_| row.form == Form::Scatter));
        Encoder(&mut code).evex_row(row, prefix, Some(result), &args, 4);
    } else {
        Encoder(&mut code).row(row, size, Some(result), &args, 4);
    }
    shown.dedup();
    Case { row, size, bytes: code.bytes, shown }
}

/// The mnemonic and the other words of the first instruction of each case.
fn disassemble(cases: &[Case]) -> Vec<Vec<String>> {
    let mut disassembler = Command::new("llvm-mc-22");
    disassembler.args(["-triple=x86_64", "--disassemble", "--output-asm-variant=1"]);
    let mut running = disassembler.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let ending = [0xcc; 15];
    let bytes = cases.iter().flat_map(|case| case.bytes.iter().chain(&ending));
    let input: String = bytes.map(|byte| format!("{byte:#x}\n")).collect();
    running.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let listing = String::from_utf8(running.wait_with_output().unwrap().stdout).unwrap();
    let lines: Vec<_> =
        listing.lines().map(|line| line.split('#').next().unwrap().trim()).filter(|it| !it.is_empty()).collect();
    let runs = lines.split(|&line| line == "int3").filter(|run| !run.is_empty());
    let words = |line: &str| {
        let words = line.split(|letter: char| !letter.is_alphanumeric());
        words.filter(|word| !["", "vex", "evex"].contains(word)).map(str::to_owned).collect()
    };
    runs.map(|run| words(run[0])).collect()
}

/// The first letter of a register's kind, and its number.
fn register(word: &str) -> Option<(char, u8)> {
    let (kind, number) = match word {
        "rax" | "eax" | "ax" => ('r', "0"),
        "rdx" | "edx" => ('r', "2"),
        _ if word.get(1..3) == Some("mm") => ('x', &word[3..]),
        _ => (word.chars().next().filter(|kind| "rk".contains(*kind))?, word[1..].trim_end_matches(['b', 'w', 'd'])),
    };
    Some((kind, number.parse().ok()?))
}

#[test]
fn each_row_decodes_as_its_mnemonic_with_its_operands() {
    let mut cases = Vec::new();
    for row in &TABLE.rows {
        let forms = [
            (Encoding::Legacy, 16, row.features[0].filter(|_| !row.mnemonic.starts_with('v'))),
            (Encoding::Vex, 16, row.features[0]),
            (Encoding::Vex, 32, row.features[1]),
            (Encoding::Evex, if row.opcode.is_scalar { 16 } else { 64 }, row.evex_feature),
        ];
        cases.extend(forms.into_iter().filter(|form| form.2.is_some()).map(|form| case(row, form.0, form.1)));
    }
    let decoded = disassemble(&cases);
    assert!(decoded.len() == cases.len() && cases.len() > TABLE.rows.len());
    let kind = |reg: Reg| {
        [('r', regs::GP), ('x', regs::VEC), ('k', regs::MASK)].iter().find(|it| it.1.contains(reg)).unwrap().0
    };
    let is_right = |Case { row, size, shown, .. }: &Case, words: &[String]| {
        // The constant 4 is the predicate `neq`, and EVEX adds the size of a lane to the bitwise ops.
        let (name, found) = (
            row.mnemonic.split('.').next().unwrap().trim_start_matches('v'),
            words[0].replace("cmpneq", "cmp").replace("comneq", "com"),
        );
        let is_named = [name.into(), format!("{name}d")].contains(&found.trim_start_matches('v').to_owned());
        let has_register = |prefix: &str| words[1..].iter().any(|word| word.starts_with(prefix));
        let widest = if has_register("zmm") {
            64
        } else if has_register("ymm") {
            32
        } else {
            16
        };
        let registers = words[1..].iter().filter_map(|word| register(word));
        let has_immediate = !row.has_immediate || words[0].contains("pneq") || words.iter().any(|word| word == "4");
        is_named && widest == *size && has_immediate && registers.eq(shown.iter().map(|&reg| (kind(reg), number(reg))))
    };
    let wrong = cases.iter().zip(&decoded).filter(|(case, words)| !is_right(case, words));
    let wrong: Vec<_> =
        wrong.map(|(case, words)| format!("{} on {}: {}", case.row.mnemonic, case.size, words.join(" "))).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn each_row_names_the_feature_that_its_evex_form_needs() {
    for row in TABLE.rows.iter().filter(|row| row.evex_feature.is_some() && !row.is_recent()) {
        let bytes = case(row, Encoding::Evex, if row.opcode.is_scalar { 16 } else { 64 }).bytes;
        let decoded = iced_x86::Decoder::new(64, &bytes, 0).decode();
        let needed: Vec<_> =
            decoded.cpuid_features().iter().map(|it| format!("{it:?}").to_lowercase().replace('_', "")).collect();
        assert!(needed.iter().any(|it| Some(&**it) == row.evex_feature), "{} needs {needed:?}", row.mnemonic);
    }
}
