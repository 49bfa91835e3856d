//! The intrinsics of `system.txt`, each of which is a fixed run of instructions on fixed registers.

use std::sync::LazyLock;

use weir_ir::{Emitter, Function, Reg, Type, Value, ValueData, rewrite::Rewriter};

use super::table::{
    REGISTER_NAMES, field, op,
    reg::{RAX, RCX, RDI, RDX, RSI},
};
use crate::lowering::{intrinsic_name, nothing};

/// Those of the machine op, in order.
const REGISTERS: [Reg; 5] = [RAX, RCX, RDX, RSI, RDI];

struct Row {
    name: &'static str,
    feature: Option<&'static str>,
    operands: Vec<Place>,
    bytes: Vec<u8>,
    text: &'static str,
}

#[derive(Clone, Copy)]
enum Place {
    /// An index of [`REGISTERS`].
    Register(usize),
    /// A constant that is added to this byte.
    Byte(usize),
}

static ROWS: LazyLock<Vec<Row>> = LazyLock::new(|| {
    let lines = include_str!("system.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.map(|line| parse(line).unwrap_or_else(|| panic!("a malformed intrinsic: {line}"))).collect()
});

fn parse(mut line: &'static str) -> Option<Row> {
    let mut word = || line.split_once(' ').map(|(word, rest)| (word, line = rest.trim_start()).0);
    let (name, feature, operands, hex) = (word()?, word()?, word()?, word()?);
    let place = |operand: &str| match operand.strip_prefix('#') {
        Some(byte) => byte.parse().ok().map(Place::Byte),
        None => REGISTERS.iter().position(|reg| REGISTER_NAMES[reg.index()] == operand).map(Place::Register),
    };
    Some(Row {
        name,
        feature: (feature != "-").then_some(feature),
        operands: operands.split(',').filter(|&operand| operand != "-").map(place).collect::<Option<_>>()?,
        bytes: (0..hex.len())
            .step_by(2)
            .map(|at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok())
            .collect::<Option<_>>()?,
        text: line,
    })
}

/// The number of the intrinsic's row, if `f` may use it.
pub fn find(f: &Function, name: &str) -> Option<usize> {
    let name = name.strip_prefix("llvm.x86.")?;
    ROWS.iter().position(|row| row.name == name && row.feature.is_none_or(|feature| f.attributes.has_feature(feature)))
}

/// Rewrites the root, if it is such an intrinsic.
pub fn select(cx: &mut Rewriter, root: Value) -> bool {
    let Some(number) = intrinsic_name(cx.f, root).and_then(|name| find(cx.f, name)) else { return false };
    let (row, mut immediate) = (&ROWS[number], 0);
    let mut args = [nothing(cx); REGISTERS.len() + 1];
    let (&memory, operands) = cx.f.args(root).split_last().expect("an effect takes the memory");
    if operands.len() != row.operands.len() || cx.f.results(root).any(|result| !cx.ty(result).is_word()) {
        return false;
    }
    for (&operand, &place) in operands.iter().zip(&row.operands) {
        match (place, cx.f.constant(operand)) {
            (Place::Register(index), _) if cx.ty(operand).is_word() => args[index] = operand,
            (Place::Byte(_), Some(bits)) => immediate = bits,
            _ => return false,
        }
    }
    args[REGISTERS.len()] = memory;
    cx.f.attributes.no_red_zone |= row.text.contains("push");
    let op = if row.text.contains("xmm") { op::SYSTEMvectors } else { op::SYSTEM };
    cx.rewrite(ValueData::new(op, Type::MEM).with_aux(field::SYSTEM::pack(immediate, number as i64)), &args);
    true
}

pub fn encode(out: &mut Emitter, aux: i64) {
    let (row, start) = (&ROWS[field::SYSTEM::row(aux) as usize], out.code.bytes.len());
    out.code.bytes.extend(&row.bytes);
    for &place in &row.operands {
        if let Place::Byte(at) = place {
            out.code.bytes[start + at] = row.bytes[at].wrapping_add(field::SYSTEM::immediate(aux) as u8);
        }
    }
}

/// The length of the row that `code` starts with.
pub fn length_of_row(code: &[u8]) -> Option<usize> {
    ROWS.iter().find(|row| code.starts_with(&row.bytes)).map(|row| row.bytes.len())
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::process::{Command, Stdio};

    #[test]
    fn the_bytes_of_each_row_are_what_an_assembler_makes_of_its_text() {
        for row in super::ROWS.iter() {
            let mut assembler = Command::new("llvm-mc-22");
            assembler.args(["-triple=x86_64", "-x86-asm-syntax=intel", "-show-encoding"]);
            let mut running = assembler.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
            writeln!(running.stdin.take().unwrap(), "{}\nnext:", row.text.replace("; ", "\n")).unwrap();
            let listing = String::from_utf8(running.wait_with_output().unwrap().stdout).unwrap();
            let encodings = listing.lines().filter_map(|line| line.split_once("encoding: [")?.1.strip_suffix(']'));
            // The distance to the label is shown as a letter, and is zero.
            let byte = |text: &str| text.strip_prefix("0x").map_or(0, |hex| u8::from_str_radix(hex, 16).unwrap());
            assert_eq!(encodings.flat_map(|it| it.split(',')).map(byte).collect::<Vec<_>>(), row.bytes, "{}", row.name);
        }
    }
}
