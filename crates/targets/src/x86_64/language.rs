//! The GNU assembler's language: constraints, operands, and machine code as text. The second dialect is Intel's.

use std::{cell::Cell, rc::Rc};

use iced_x86::{Formatter, Mnemonic, OpKind, SymbolResolver, SymbolResult};
use object::elf;
use weir_ir::assembly::{Choice, Instruction, Language, Operand, Reference, SYMBOL_MARK};
use weir_ir::{Error, Reg, RegSet, Result, Type};

use super::table::{
    REGISTER_NAMES,
    reg::{K1, MM0, RAX, RBP, RBX, RCX, RDI, RDX, RSI, RSP, XMM0},
    regs,
};
use crate::encoding::{braced, condition};

pub struct Gnu;

#[rustfmt::skip]
const CONDITIONS: &[&str] = &["a", "ae", "b", "be", "c", "e", "g", "ge", "l", "le", "o", "p", "s", "z"];

impl Language for Gnu {
    fn choice(&self, code: &str) -> Option<Choice> {
        let of = |regs: &[Reg]| Choice::Registers(regs.iter().fold(RegSet::EMPTY, |set, reg| set | reg.set()));
        Some(match code {
            "q" | "l" | "{rsp}" | "{esp}" | "{sp}" => Choice::Registers(regs::GP),
            "Q" => of(&[RAX, RBX, RCX, RDX]),
            "R" => of(&[RAX, RBX, RCX, RDX, RSI, RDI, RBP]),
            "a" => of(&[RAX]),
            "b" => of(&[RBX]),
            "c" => of(&[RCX]),
            "d" => of(&[RDX]),
            "S" => of(&[RSI]),
            "D" => of(&[RDI]),
            "A" => Choice::Pair(RAX, RDX),
            "v" => Choice::Registers(regs::VEC),
            "x" | "^Yi" | "^Yt" | "^Y2" => Choice::Registers(regs::FP),
            // These carry the operands of mask registers and of MMX.
            "k" | "^Yk" => Choice::Registers(
                regs::GP.iter().take(regs::MASK.len()).fold(RegSet::EMPTY, |set, reg| set | reg.set()),
            ),
            "y" | "^Ym" => Choice::Registers(regs::FP.iter().take(8).fold(RegSet::EMPTY, |set, reg| set | reg.set())),
            "^Yz" => of(&[XMM0]),
            "f" => Choice::Stack(None),
            "t" | "{st}" => Choice::Stack(Some(0)),
            "u" => Choice::Stack(Some(1)),
            _ if code.starts_with("{st(") => Choice::Stack(Some(code[4..].strip_suffix(")}")?.parse().ok()?)),
            "^Ws" => Choice::Symbol,
            "I" => Choice::Integer(|_, bits| bits < 32),
            "J" => Choice::Integer(|_, bits| bits < 64),
            "K" => Choice::Integer(|value, _| i8::try_from(value).is_ok()),
            "L" => Choice::Integer(|_, bits| matches!(bits, 0xff | 0xffff | 0xffff_ffff)),
            "M" => Choice::Integer(|_, bits| bits < 4),
            "N" => Choice::Integer(|_, bits| bits < 256),
            "O" => Choice::Integer(|_, bits| bits < 128),
            "e" => Choice::Integer(|value, _| i32::try_from(value).is_ok()),
            "Z" => Choice::Integer(|_, bits| u32::try_from(bits).is_ok()),
            _ => match condition(code) {
                Some(name) => {
                    CONDITIONS.contains(&name.strip_prefix('n').unwrap_or(name)).then_some(Choice::Condition)?
                }
                None => of(&[named(braced(code)?).filter(|&reg| reg != RSP)?]),
            },
        })
    }

    fn clobbered(&self, code: &str) -> Option<RegSet> {
        let name = braced(code)?;
        // Compiled code keeps nothing in these from one statement to the next.
        let is_unused = |family| ["st", "mm", "k", "tmm"].contains(&family);
        let is_state =
            ["memory", "cc", "flags", "eflags", "dirflag", "fpsr", "fpcr", "mxcsr", "redzone"].contains(&name);
        match named(name) {
            Some(reg) => Some(reg.set() - RSP.set()),
            None => (is_state || is_unused(name.trim_end_matches(|letter: char| !letter.is_alphabetic())))
                .then_some(RegSet::EMPTY),
        }
    }

    fn operand(&self, operand: Operand, modifier: Option<char>, dialect: usize) -> Option<String> {
        let is_intel = dialect == 1;
        let (percent, dollar) = if is_intel { ("", "") } else { ("%", "$") };
        let symbol = |offset: i64| if offset == 0 { SYMBOL_MARK.into() } else { format!("{SYMBOL_MARK}{offset:+}") };
        let memory = |base: Option<Reg>, offset: i64| match (base.map(|base| REGISTER_NAMES[base.index()]), is_intel) {
            (Some(base), false) if offset == 0 => format!("(%{base})"),
            (Some(base), false) => format!("{offset}(%{base})"),
            (Some(base), true) => format!("[{base}{offset:+}]"),
            (None, false) => format!("{}(%rip)", symbol(offset)),
            (None, true) => format!("[rip+{}]", symbol(offset)),
        };
        Some(match (operand, modifier) {
            (Operand::Stack(depth), _) => format!("{percent}st({depth})"),
            (Operand::Register(reg, _), Some('a')) => memory(Some(reg), 0),
            (Operand::Register(reg, _), Some('A')) => format!("{}{}", if is_intel { "" } else { "*%" }, name(reg, 8)),
            (Operand::Register(reg, _), Some('h')) => format!("{percent}{}", high_byte(reg)?),
            (Operand::Register(reg, size), Some('V')) => name(reg, size),
            (Operand::Register(reg, size), None | Some('P')) => format!("{percent}{}", name(reg, size)),
            (Operand::Register(reg, _), Some(letter)) => {
                let size = 1 << "bwkqxtg".find(letter)?;
                (regs::VEC.contains(reg) || size <= 8).then(|| format!("{percent}{}", name(reg, size)))?
            }
            (Operand::Integer(value), Some('a' | 'c' | 'P' | 'p')) => value.to_string(),
            (Operand::Integer(value), Some('n')) => value.wrapping_neg().to_string(),
            (Operand::Symbol(offset), Some('a')) => memory(None, offset),
            (Operand::Symbol(offset) | Operand::Memory(None, offset), Some('c' | 'P' | 'p')) => symbol(offset),
            (Operand::Memory(base, offset), Some('H')) => memory(base, offset.wrapping_add(8)),
            (Operand::Memory(base, offset), Some('a' | 'P')) => memory(base, offset),
            (_, Some(letter)) if !"bhwkq".contains(letter) => return None,
            (Operand::Integer(value), _) => format!("{dollar}{value}"),
            (Operand::Symbol(offset), _) => format!("{}{}", if is_intel { "offset " } else { "$" }, symbol(offset)),
            (Operand::Memory(base, offset), _) => memory(base, offset),
        })
    }

    fn has_offsets(&self) -> bool {
        true
    }

    fn unallocated(&self, code: &str) -> Option<(Reg, bool)> {
        match code {
            "k" | "^Yk" => Some((K1, true)),
            "y" | "^Ym" => Some((MM0, true)),
            "{rsp}" | "{esp}" | "{sp}" => Some((RSP, true)),
            _ => None,
        }
    }

    fn paired_with(&self, first: Reg, carrier: Reg) -> Reg {
        match first {
            K1 => Reg(K1.0 + carrier.0 - RAX.0),
            MM0 => Reg(MM0.0 + carrier.0 - XMM0.0),
            only => only,
        }
    }

    fn copy(&self, to: Reg, from: Reg, size: u32) -> String {
        if to == RSP || from == RSP {
            return format!("movq %{}, %{}", name(from, 8), name(to, 8));
        }
        let mnemonic = match size {
            _ if to >= MM0 => "movdq2q",
            _ if from >= MM0 => "movq2dq",
            8 => "kmovq",
            4 => "kmovd",
            _ => "kmovw",
        };
        format!("{mnemonic} %{}, %{}", name(from, size.max(4)), name(to, size.max(4)))
    }

    fn dialect(&self, dialect: usize) -> &'static str {
        if dialect == 1 { ".intel_syntax noprefix" } else { ".att_syntax" }
    }

    fn read_condition(&self, code: &str, to: Reg) -> Option<String> {
        Some(format!("set{} %{1}\n\tmovzbl %{1}, %{2}", condition(code).unwrap_or_default(), name(to, 1), name(to, 4)))
    }

    fn set_and_jump(&self, to: Reg, value: usize) -> (String, &'static str) {
        (format!("movl ${value}, %{}", name(to, 4)), "jmp")
    }

    fn stack_access(&self, ty: Type) -> Option<(&'static str, &'static str)> {
        match ty.bits() {
            32 => Some(("flds", "fstps")),
            64 => Some(("fldl", "fstpl")),
            80 => Some(("fldt", "fstpt")),
            _ => None,
        }
    }

    fn stack_drop(&self) -> &'static str {
        "fstp %st(0)"
    }

    fn instructions(&self, code: &[u8], relocations: &[(u32, u32)]) -> Result<Vec<Instruction>> {
        let symbolic = Rc::new(Cell::new(None));
        let mut formatter = formatter(Resolver(symbolic.clone()));
        let mut decoder = iced_x86::Decoder::new(64, code, iced_x86::DecoderOptions::NONE);
        let (mut relocations, mut lines) = (relocations.iter().enumerate().peekable(), Vec::new());
        while decoder.can_decode() {
            let start = decoder.position();
            let instruction = decoder.decode();
            if let Some(length) = recent_length(&instruction, &code[start..]) {
                let bytes: Vec<_> = code[start..][..length].iter().map(|byte| format!("{byte:#x}")).collect();
                lines.push(Instruction {
                    offset: start as u32,
                    text: format!(".byte {}", bytes.join(", ")),
                    reference: None,
                });
                decoder.set_position(start + length).map_err(|_| Error::new("an instruction is cut short"))?;
                decoder.set_ip((start + length) as u64);
                continue;
            }
            let (offset, end) = (instruction.ip() as u32, instruction.next_ip() as u32);
            let inexpressible = || Error::unsupported(format_args!("assembler text for the code at offset {offset}"));
            let is_branch = instruction.op0_kind() == OpKind::NearBranch64;
            let (mut text, mut is_immediate) = (String::new(), false);
            let reference = match relocations.next_if(|(_, relocation)| relocation.0 < end) {
                Some((index, &(_, kind))) if kind == elf::R_X86_64_TLSDESC_CALL.0 => {
                    let reference = Some(Reference::Relocation(index, "@tlscall", 0));
                    lines.push(Instruction { offset, text: format!("call    *{SYMBOL_MARK}(%rax)"), reference });
                    continue;
                }
                Some((index, &(at, kind))) => {
                    let (suffix, is_relative) = code_reference(kind).ok_or_else(inexpressible)?;
                    let fields = decoder.get_constant_offsets(&instruction);
                    is_immediate =
                        !is_branch && fields.has_immediate() && fields.immediate_offset() == (at - offset) as usize;
                    // The linker rewrites the sequence that finds a thread-local variable, and relies on its padding.
                    if suffix == "@tlsgd" {
                        text.push_str(".byte 0x66\n\t");
                    } else if is_branch && instruction.len() == 8 {
                        text.push_str(".byte 0x66, 0x66, 0x48\n\t");
                    } else if is_branch && instruction.mnemonic() != Mnemonic::Call {
                        // An assembler would shorten a jump to a local function, which moves aligned loops.
                        text.push_str("{disp32} ");
                    }
                    Some(Reference::Relocation(index, suffix, if is_relative { (end - at).into() } else { 0 }))
                }
                None if is_branch => Some(Reference::Local(instruction.near_branch_target() as u32)),
                None => instruction
                    .is_ip_rel_memory_operand()
                    .then(|| Reference::Local(instruction.ip_rel_memory_address() as u32)),
            };
            symbolic.set(reference.map(|_| is_immediate));
            match instruction.mnemonic() {
                Mnemonic::INVALID => return Err(inexpressible()),
                Mnemonic::Nop if instruction.len() > 1 => text = format!(".nops {}", instruction.len()),
                _ => formatter.format(&instruction, &mut text),
            }
            if text.matches(SYMBOL_MARK).count() != usize::from(reference.is_some()) {
                return Err(inexpressible());
            }
            lines.push(Instruction { offset, text, reference });
        }
        Ok(lines)
    }

    fn data_reference(&self, kind: u32) -> Option<(u8, &'static str, bool)> {
        Some(match elf::RelocationType(kind) {
            elf::R_X86_64_64 => (8, "", false),
            elf::R_X86_64_32 => (4, "", false),
            elf::R_X86_64_PC64 => (8, "", true),
            elf::R_X86_64_PC32 => (4, "", true),
            elf::R_X86_64_GOTPCREL => (4, "@GOTPCREL", false),
            elf::R_X86_64_DTPOFF64 => (8, "@dtpoff", false),
            _ => return None,
        })
    }
}

/// The length of an instruction that an assembler of 2023 may not know, or may encode for another CPU.
fn recent_length(instruction: &iced_x86::Instruction, code: &[u8]) -> Option<usize> {
    use iced_x86::CpuidFeature::*;
    let is_recent = |feature: &iced_x86::CpuidFeature| {
        matches!(feature, AVX_VNNI | AVX_IFMA | AVX_NE_CONVERT | AVX_VNNI_INT8 | AVX_VNNI_INT16 | SHA512 | SM3 | SM4)
    };
    // An unknown prefetch reads as a no-op.
    if !instruction.is_invalid() && instruction.mnemonic() != iced_x86::Mnemonic::Reservednop {
        return instruction.cpuid_features().iter().any(is_recent).then(|| instruction.len());
    }
    super::system::length_of_row(code).or_else(|| super::vectors::evex::length_of_recent(code))
}

/// What follows the symbol's name, and whether the relocation counts from its own place.
fn code_reference(kind: u32) -> Option<(&'static str, bool)> {
    Some(match elf::RelocationType(kind) {
        elf::R_X86_64_PC32 => ("", true),
        elf::R_X86_64_PLT32 => ("@PLT", true),
        elf::R_X86_64_GOTPCREL | elf::R_X86_64_GOTPCRELX | elf::R_X86_64_REX_GOTPCRELX => ("@GOTPCREL", true),
        elf::R_X86_64_GOTTPOFF => ("@gottpoff", true),
        elf::R_X86_64_TLSGD => ("@tlsgd", true),
        elf::R_X86_64_GOTPC32_TLSDESC => ("@tlsdesc", true),
        elf::R_X86_64_TLSLD => ("@tlsld", true),
        elf::R_X86_64_TPOFF32 => ("@tpoff", false),
        elf::R_X86_64_DTPOFF32 => ("@dtpoff", false),
        elf::R_X86_64_32 | elf::R_X86_64_32S | elf::R_X86_64_64 => ("", false),
        _ => return None,
    })
}

fn formatter(resolver: Resolver) -> iced_x86::GasFormatter {
    let mut formatter = iced_x86::GasFormatter::with_options(Some(Box::new(resolver)), None);
    let options = formatter.options_mut();
    options.set_space_after_operand_separator(true);
    options.set_uppercase_hex(false);
    options.set_show_branch_size(false);
    options.set_rip_relative_addresses(true);
    options.set_signed_immediate_operands(true);
    options.set_first_operand_char_index(8);
    formatter
}

/// Knows whether the current instruction has a symbol, and whether that is its immediate operand.
struct Resolver(Rc<Cell<Option<bool>>>);

impl SymbolResolver for Resolver {
    fn symbol(
        &mut self,
        instruction: &iced_x86::Instruction,
        _: u32,
        operand: Option<u32>,
        address: u64,
        _: u32,
    ) -> Option<SymbolResult<'_>> {
        let is_immediate = !matches!(instruction.op_kind(operand?), OpKind::Memory | OpKind::NearBranch64);
        (self.0.get()? == is_immediate).then(|| SymbolResult::with_string(address, SYMBOL_MARK.into()))
    }
}

/// The register of which `wanted` names a part.
fn named(wanted: &str) -> Option<Reg> {
    let has_name = |&reg: &Reg| (0..7).map(|log| name(reg, 1 << log)).chain(high_byte(reg)).any(|name| name == wanted);
    (regs::GP | regs::VEC | regs::MASK | RSP.set()).iter().find(has_name)
}

/// The name of the low `size` bytes of a register.
fn name(reg: Reg, size: u32) -> String {
    let full = REGISTER_NAMES[reg.index()];
    let (stem, is_numbered) = (&full[1..], full.ends_with(|letter: char| letter.is_ascii_digit()));
    match size {
        32 if regs::VEC.contains(reg) => format!("y{stem}"),
        64 if regs::VEC.contains(reg) => format!("z{stem}"),
        _ if !regs::GP.contains(reg) && reg != RSP || size > 4 => full.into(),
        1 if is_numbered => format!("{full}b"),
        2 if is_numbered => format!("{full}w"),
        _ if is_numbered => format!("{full}d"),
        1 => format!("{}l", stem.trim_end_matches('x')),
        2 => stem.into(),
        _ => format!("e{stem}"),
    }
}

fn high_byte(reg: Reg) -> Option<String> {
    REGISTER_NAMES[reg.index()][1..].strip_suffix('x').map(|letter| format!("{letter}h"))
}
