//! Every instruction of every table against the GNU assembler, with each operand at the edges of its field.

use std::process::Command;

use object::{Object, ObjectSection};
use weir_ir::Target;

use super::{
    Cpu, Put,
    instructions::{Field, Instruction, Kind},
    language::disassemble,
};
use crate::{arm, mips64, ppc64, s390x};

#[test]
fn power_encodes_as_the_assembler_does() {
    check::<ppc64::Power>(&ppc64::TARGET, &[]);
}

#[test]
fn s390x_encodes_as_the_assembler_does() {
    check::<s390x::Z>(&s390x::TARGET, &[]);
}

#[test]
fn arm_encodes_as_the_assembler_does() {
    check::<arm::Arm>(&arm::HARD_FLOAT, &[]);
}

#[test]
fn mips_encodes_as_the_assembler_does() {
    check::<mips64::Mips>(&mips64::TARGET, &["-64", "-mno-fix-loongson3-llsc"]);
}

#[test]
fn each_form_of_branch_arrives_from_the_ends_of_its_reach() {
    check_branches::<ppc64::Power>(&[8, 11, 15]);
    check_branches::<s390x::Z>(&[8, 15, u32::from_le_bytes([4, 7, 2, 0x80])]);
    check_branches::<arm::Arm>(&[0, 14]);
    check_branches::<mips64::Mips>(&[0x1000_0000, 0x1485_0000, 0x4501_0000]);
}

fn check<C: Cpu>(target: &Target, flags: &[&str]) {
    let mut cases = Vec::new();
    for row in C::SYNTAX.instructions {
        // Registers that differ and are even suit every instruction.
        let usual = |(index, field): (usize, &Field)| match field.kind {
            Kind::Register(_) => {
                (index as i64 + 1..).map(|half| 2 * half).find(|&reg| !field.excludes(reg)).unwrap_or(0)
            }
            _ => edges(field)[0],
        };
        let operands: Vec<_> = row.fields.iter().enumerate().map(usual).collect();
        cases.push((row, operands.clone()));
        for (index, field) in row.fields.iter().enumerate() {
            let is_new = |edge: &i64| {
                !matches!(field.kind, Kind::Register(_)) || !operands.iter().any(|other| other | 1 == edge | 1)
            };
            for edge in edges(field).into_iter().filter(is_new) {
                cases.push((row, [&operands[..index], &[edge], &operands[index + 1..]].concat()));
            }
        }
    }
    let text = |(row, operands): &(&Instruction, Vec<i64>)| {
        row.text("", &row.fields.iter().zip(operands).map(|(field, &operand)| field.show(operand)).collect::<Vec<_>>())
    };
    let header = target.isa.language().expect("a language").dialect(0);
    let assembled = assemble(
        target,
        flags,
        &cases.iter().map(text).fold(format!("{header}\n"), |source, line| source + &line + "\n"),
    );
    let (mut rest, mut wrong) = (&assembled[..], Vec::new());
    for case @ (row, operands) in &cases {
        let mut own = Vec::new();
        own.put(row, operands);
        let theirs = rest.split_off(..row.size).unwrap_or_default();
        let printed = disassemble(C::SYNTAX, &own).remove(0).1;
        if own != theirs || printed.starts_with(".byte") {
            wrong.push(format!("{}: {own:02x?}, which prints as {printed}, and not {theirs:02x?}", text(case)));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// The operands with the fewest and the most bits set, and with each by itself.
fn edges(field: &Field) -> Vec<i64> {
    let all = (1u64 << field.width()) - 1;
    let patterns = [0, all, all >> 1].into_iter().chain((0..field.width()).map(|bit| 1 << bit));
    let is_valid = |&operand: &i64| field.holds(operand) && !field.excludes(operand);
    patterns.map(|bits| field.unpack(bits)).filter(is_valid).collect()
}

fn assemble(target: &Target, flags: &[&str], source: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("all.s"), source).unwrap();
    let mut command = Command::new(format!("{}-as", crate::platform(target).tools.prefix));
    let output = command.current_dir(&folder).args(flags).args(["all.s", "-o", "all.o"]).output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    let line = |error: &str| {
        source.lines().nth(error.split(':').nth(1)?.parse::<usize>().ok()? - 1).map(|line| format!("{line}: {error}\n"))
    };
    assert!(
        output.status.success(),
        "{}",
        errors.lines().filter(|error| error.contains("Error")).filter_map(line).collect::<String>()
    );
    let bytes = std::fs::read(folder.path().join("all.o")).unwrap();
    object::File::parse(&*bytes).unwrap().section_by_name(".text").unwrap().data().unwrap().into()
}

/// Where a form has no single instruction that names its target, the tests of programs with far branches run it.
fn check_branches<C: Cpu>(kinds: &[u32]) {
    for &kind in kinds {
        assert_eq!(C::opposite(C::opposite(kind)), kind);
        for (index, form) in C::branch_forms(kind).iter().enumerate() {
            for distance in [*form.reach.start(), *form.reach.end()] {
                let mut code = Vec::new();
                C::encode_branch(&mut code, kind, index, distance);
                assert_eq!(code.len(), usize::from(form.size));
                let last = disassemble(C::SYNTAX, &code).pop().unwrap().1;
                assert!(last.ends_with(&format!("{:#x}", distance as u32)) || last == "jr $1", "{last} for {distance}");
            }
        }
    }
}
