//! Reads `instructions.txt`, the first time that a function needs it.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use weir_ir::{Attributes, Type};

pub struct Row {
    pub mnemonic: &'static str,
    pub opcode: Opcode,
    pub form: Form,
    pub has_immediate: bool,
    pub commutes: bool,
    /// For 128 bits and for 256.
    pub features: [&'static str; 2],
}

#[derive(Clone, Copy, Default)]
pub struct Opcode {
    pub prefix: u8,
    /// As VEX numbers them: 1 for `0f`, 2 for `0f 38` and 3 for `0f 3a`.
    pub map: u8,
    pub byte: u8,
    pub digit: u8,
    pub extra: Option<u8>,
    pub w: bool,
    pub vex_w: bool,
    pub o16: bool,
    pub is_legacy: bool,
    pub is_vex: bool,
}

/// Where the result and then the operands go: `R` in ModRM's `reg` or in a register, `V` in VEX's `vvvv`, and `M` in
/// ModRM's `rm`. Without VEX, what is in `V` shares the register of its neighbour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Rm,
    Rr,
    Mr,
    Vr,
    Rvm,
    Rvr,
    Rmv,
    /// The last operand is in `xmm0`, or under VEX in any register.
    Rvmr,
    /// A sum is overwritten. It is the first operand here, and the last one of an intrinsic.
    Fused,
    /// Two operands set the flags.
    Test,
    /// Two strings, with their lengths in `eax` and `edx` if they have any, give `ecx` or `xmm0` and the flags.
    String,
    /// No operands.
    Bytes,
    /// An address.
    M,
    /// Gives `edx:eax`. It takes `ecx`, or an address at which to store `ecx`.
    Counter,
    /// Gives a register, and stores the carry at an address.
    Random,
}

/// A row's number, and what follows the `=` of one of its uses.
pub type Use = (usize, &'static str);

pub struct Table {
    pub rows: Vec<Row>,
    /// By mnemonic and by use.
    index: FxHashMap<&'static str, SmallVec<[Use; 2]>>,
}

pub static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let mut table = Table { rows: Vec::new(), index: FxHashMap::default() };
    for line in include_str!("instructions.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let words: Vec<_> = line.split_whitespace().collect();
        let row = parse_row(&words).unwrap_or_else(|| panic!("a malformed instruction: {line}"));
        for word in words[4..].iter().chain(&words[..1]) {
            let (name, argument) = word.split_once('=').unwrap_or((word, ""));
            table.index.entry(name).or_default().push((table.rows.len(), argument));
        }
        table.rows.push(row);
    }
    table
});

fn parse_row(words: &[&'static str]) -> Option<Row> {
    let &[mnemonic, opcode, form, features, ..] = words else { return None };
    let letters = form.trim_end_matches('*');
    let kind = match letters.trim_end_matches('i') {
        "rm" => Form::Rm,
        "rr" => Form::Rr,
        "mr" => Form::Mr,
        "vr" => Form::Vr,
        "rvm" => Form::Rvm,
        "rvr" => Form::Rvr,
        "rmv" => Form::Rmv,
        "rvmr" => Form::Rvmr,
        "fused" => Form::Fused,
        "test" => Form::Test,
        "string" => Form::String,
        "bytes" => Form::Bytes,
        "m" => Form::M,
        "counter" => Form::Counter,
        "random" => Form::Random,
        _ => return None,
    };
    Some(Row {
        mnemonic,
        opcode: parse_opcode(opcode)?,
        form: kind,
        has_immediate: letters.ends_with('i') || kind == Form::String,
        commutes: form.ends_with('*'),
        features: features.split_once('/')?.into(),
    })
}

fn parse_opcode(text: &str) -> Option<Opcode> {
    let hex = |digits: &str| u8::from_str_radix(digits, 16).ok();
    let mut parts = text.split('.');
    let (prefix, map, byte) = (hex(parts.next()?)?, parts.next()?, parts.next()?);
    let map = ["00", "0f", "38", "3a"].iter().position(|&known| known == map)? as u8;
    let (byte, digit) = byte.split_once('/').unwrap_or((byte, "0"));
    let mut opcode = Opcode { prefix, map, byte: hex(byte)?, digit: hex(digit)?, ..Opcode::default() };
    for part in parts {
        match part {
            "w" => opcode.w = true,
            "vexw" => opcode.vex_w = true,
            "o16" => opcode.o16 = true,
            "legacy" => opcode.is_legacy = true,
            "vex" => opcode.is_vex = true,
            _ => opcode.extra = Some(hex(part.strip_prefix('+')?)?),
        }
    }
    Some(opcode)
}

impl Table {
    /// The first row for a use or a mnemonic that a function may use on vectors of `bytes`.
    pub fn find(&self, attributes: &Attributes, name: &str, bytes: u32) -> Option<Use> {
        let is_allowed = |&(row, _): &Use| {
            let Row { mnemonic, features, .. } = self.rows[row];
            match features[usize::from(bytes > 16)] {
                "sse2" => true,
                feature @ ("sse3" | "ssse3" | "sse4.1" | "sse4.2") => {
                    attributes.has_feature(feature) || attributes.has_feature("avx")
                }
                feature => {
                    attributes.has_feature(feature) && (!mnemonic.starts_with('v') || attributes.has_feature("avx"))
                }
            }
        };
        self.index.get(name)?.iter().copied().find(is_allowed)
    }

    /// The same for an intrinsic, by its whole name.
    pub fn find_intrinsic(&self, attributes: &Attributes, name: &str, bytes: u32) -> Option<Use> {
        if let Some(name) = name.strip_prefix("llvm.x86.") {
            return self.find(attributes, name, bytes);
        }
        // `llvm.floor.v4f32` is listed as `floor.f32`.
        let (name, shape) = name.strip_prefix("llvm.")?.split_once(".v")?;
        let (lanes, lane) = shape.split_once('f')?;
        let bits = lanes.parse::<u32>().ok()?.checked_mul(lane.parse().ok()?)?;
        let fills_registers = bits.is_power_of_two() && bits >= 128 && lanes != "1";
        self.find(attributes, &format!("{name}.{}", Type::float(lane.parse().ok()?)), bytes).filter(|_| fills_registers)
    }
}
