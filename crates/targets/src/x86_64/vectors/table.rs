//! Reads `instructions.txt` and `extensions.txt`, the first time that a function needs them.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use weir_ir::Attributes;

pub struct Row {
    pub mnemonic: &'static str,
    pub opcode: Opcode,
    pub form: Form,
    pub has_immediate: bool,
    pub commutes: bool,
    /// For 128 bits and for 256, without EVEX.
    pub features: [Option<&'static str>; 2],
    pub evex_feature: Option<&'static str>,
}

#[derive(Clone, Copy, Default)]
pub struct Opcode {
    pub prefix: u8,
    /// As VEX numbers them: 1 for `0f`, 2 for `0f 38` and 3 for `0f 3a`. XOP has those from 8 on.
    pub map: u8,
    pub byte: u8,
    pub digit: u8,
    pub extra: Option<u8>,
    pub w: bool,
    pub vex_w: bool,
    pub evex_w: bool,
    pub o16: bool,
    pub is_legacy: bool,
    pub is_vex: bool,
    pub is_scalar: bool,
    pub is_unmasked: bool,
    pub is_apart: bool,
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
    /// An accumulator is overwritten. It is the first operand of the machine op, and the last one of the form.
    Fused,
    /// The first of two operands is overwritten, under VEX too.
    Update,
    /// As `Rm` and `Rvm`, with a mask as the result.
    Km,
    Kvm,
    /// As `Kvm`, and the next mask register is overwritten too.
    Intersect,
    /// These four take an address, and the last two a vector of indexes whose scale is the immediate.
    Load,
    Store,
    Gather,
    Scatter,
    /// An address, a vector whose signs are the mask, and what is stored.
    MaskedLoad,
    MaskedStore,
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
    let files = [include_str!("instructions.txt"), include_str!("extensions.txt")];
    for line in files.into_iter().flat_map(str::lines).filter(|line| !line.is_empty() && !line.starts_with('#')) {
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
        "update" => Form::Update,
        "km" => Form::Km,
        "kvm" => Form::Kvm,
        "intersect" => Form::Intersect,
        "load" => Form::Load,
        "store" => Form::Store,
        "maskedload" => Form::MaskedLoad,
        "maskedstore" => Form::MaskedStore,
        "gather" => Form::Gather,
        "scatter" => Form::Scatter,
        "test" => Form::Test,
        "string" => Form::String,
        "bytes" => Form::Bytes,
        "m" => Form::M,
        "counter" => Form::Counter,
        "random" => Form::Random,
        _ => return None,
    };
    let feature = |place: usize| features.split('/').nth(place).filter(|&feature| feature != "-");
    Some(Row {
        mnemonic,
        opcode: parse_opcode(opcode)?,
        form: kind,
        has_immediate: letters.ends_with('i') || kind == Form::String,
        commutes: form.ends_with('*'),
        features: [feature(0), feature(1)],
        evex_feature: feature(2),
    })
}

fn parse_opcode(text: &str) -> Option<Opcode> {
    let hex = |digits: &str| u8::from_str_radix(digits, 16).ok();
    let mut parts = text.split('.');
    let (prefix, map, byte) = (hex(parts.next()?)?, parts.next()?, parts.next()?);
    let map = match map.strip_prefix('m') {
        Some(number) => hex(number)?,
        None => ["00", "0f", "38", "3a"].iter().position(|&known| known == map)? as u8,
    };
    let (byte, digit) = byte.split_once('/').unwrap_or((byte, "0"));
    let mut opcode = Opcode { prefix, map, byte: hex(byte)?, digit: hex(digit)?, ..Opcode::default() };
    for part in parts {
        match part {
            "w" => opcode.w = true,
            "vexw" => opcode.vex_w = true,
            "evexw" => opcode.evex_w = true,
            "scalar" => opcode.is_scalar = true,
            "unmasked" => opcode.is_unmasked = true,
            "apart" => opcode.is_apart = true,
            "o16" => opcode.o16 = true,
            "legacy" => opcode.is_legacy = true,
            "vex" => opcode.is_vex = true,
            _ => opcode.extra = Some(hex(part.strip_prefix('+')?)?),
        }
    }
    Some(opcode)
}

impl Row {
    /// Whether a function may use it on vectors of `bytes` without EVEX.
    pub fn has_short_form(&self, attributes: &Attributes, bytes: u32) -> bool {
        match self.features.get(bytes.saturating_sub(1) as usize / 16).copied().flatten() {
            None => false,
            Some("sse2") => true,
            Some(feature @ ("sse3" | "ssse3" | "sse4.1" | "sse4.2")) => {
                attributes.has_feature(feature) || attributes.has_feature("avx")
            }
            Some(feature) => {
                attributes.has_feature(feature) && (!self.mnemonic.starts_with('v') || attributes.has_feature("avx"))
            }
        }
    }

    pub fn has_evex_form(&self, attributes: &Attributes, bytes: u32) -> bool {
        let width = if bytes == 64 || self.opcode.is_scalar { "avx512f" } else { "avx512vl" };
        bytes <= 64 && self.evex_feature.is_some_and(|it| attributes.has_feature(width) && attributes.has_feature(it))
    }

    /// Whether an assembler of 2023 may not know it, or may choose another encoding. Its text is then its bytes, so it
    /// cannot name a symbol or a constant.
    pub fn is_recent(&self) -> bool {
        const RECENT: [&str; 8] = ["avxvnni", "avxifma", "avxneconvert", "avx10", "sha512", "sm3", "sm4", "movrs"];
        let mut features = self.features.into_iter().chain([self.evex_feature]).flatten();
        features.any(|feature| RECENT.iter().any(|recent| feature.starts_with(recent)))
    }
}

impl Table {
    /// The first row for a use or a mnemonic that a function may use on vectors of `bytes`.
    pub fn find(&self, attributes: &Attributes, name: &str, bytes: u32) -> Option<Use> {
        let is_allowed = |&(row, _): &Use| {
            self.rows[row].has_short_form(attributes, bytes) || self.rows[row].has_evex_form(attributes, bytes)
        };
        self.index.get(name)?.iter().copied().find(is_allowed)
    }

    /// The same for an intrinsic, by its whole name.
    pub fn find_intrinsic(&self, attributes: &Attributes, name: &str, bytes: u32) -> Option<Use> {
        let Some(own) = name.strip_prefix("llvm.x86.") else {
            let (key, bits) = without_lane_counts(name.strip_prefix("llvm.")?);
            return self.find(attributes, &key, bytes).filter(|_| bits.is_power_of_two() && bits >= 128);
        };
        let widthless = ["128", "256", "512"].into_iter().find_map(|width| own.strip_suffix(width));
        let key = widthless.map_or_else(|| without_lane_counts(own).0, |name| name.trim_end_matches('.').into());
        self.find(attributes, own, bytes).or_else(|| self.find(attributes, &key, bytes))
    }
}

/// `floor.f32` for `floor.v4f32`, and the bits of the last such vector.
pub fn without_lane_counts(name: &str) -> (String, u32) {
    let vector = |part: &str| {
        let (count, lane) = part.strip_prefix('v')?.split_at(part.find(['i', 'f'])? - 1);
        let bits = count.parse::<u32>().ok().filter(|&count| count > 1)?.checked_mul(lane[1..].parse().ok()?)?;
        Some((part.len() - lane.len(), bits))
    };
    let parts: Vec<_> = name.split('.').map(|part| &part[vector(part).map_or(0, |(prefix, _)| prefix)..]).collect();
    (parts.join("."), name.rsplit('.').find_map(vector).map_or(0, |(_, bits)| bits))
}
