//! The table of neon.txt, and which of its rows an intrinsic's name means.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use weir_ir::{Function, IntrinsicKind, Type};

pub static TABLE: LazyLock<Table> = LazyLock::new(|| Table::parse(include_str!("neon.txt")));

#[derive(Default)]
pub struct Table {
    pub rows: Vec<Row>,
    /// By mnemonic, by generic op and by intrinsic. Rows on vectors come first.
    by_name: FxHashMap<String, SmallVec<[usize; 2]>>,
}

pub struct Row {
    pub mnemonic: &'static str,
    opcode: u32,
    pub sizing: &'static str,
    lanes: &'static str,
    /// The result, unless the instruction only has an effect, and then the operands.
    pub operands: SmallVec<[&'static str; 4]>,
    pub is_tied: bool,
    feature: Option<&'static str>,
}

impl Table {
    fn parse(text: &'static str) -> Self {
        let mut table = Self::default();
        for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let words: Vec<_> = line.split_whitespace().collect();
            let [mnemonic, opcode, sizing, lanes, operands, ref keys @ ..] = words[..] else {
                panic!("bad row: {line}")
            };
            for &key in keys.iter().chain([&mnemonic]).filter(|key| !key.starts_with('+')) {
                let name = match key.strip_prefix(':') {
                    Some("") => format!("llvm.aarch64.neon.{mnemonic}"),
                    Some(rest) => format!("llvm.aarch64.{rest}"),
                    None => key.into(),
                };
                table.by_name.entry(name).or_default().push(table.rows.len());
            }
            table.rows.push(Row {
                mnemonic,
                opcode: u32::from_str_radix(opcode, 16).expect("an opcode is hexadecimal"),
                sizing,
                lanes,
                operands: operands.trim_start_matches('=').split(',').collect(),
                is_tied: operands.starts_with('='),
                feature: keys.iter().find_map(|key| key.strip_prefix('+')),
            });
        }
        table
    }

    pub fn named(&self, name: &str) -> impl Iterator<Item = &Row> {
        self.by_name.get(name).into_iter().flatten().map(|&index| &self.rows[index])
    }
}

impl Row {
    pub fn has(&self, operand: &str) -> bool {
        self.operands.contains(&operand)
    }

    /// How many of its operands are registers, with the result.
    pub fn registers(&self) -> usize {
        self.operands.iter().filter(|operand| !operand.starts_with('#')).count()
    }

    /// Whether `f` may use it with such lanes.
    pub fn is_available(&self, f: &Function, bits: u32) -> bool {
        let for_halves = (self.sizing == "float" && bits == 16).then_some("fullfp16");
        self.feature.into_iter().chain(for_halves).all(|feature| f.attributes.has_feature(feature))
    }

    /// Whether `T` may have lanes of `bits` bits, and 128 bits in all if `is_full` and else 64.
    pub fn takes(&self, bits: u32, is_full: bool) -> bool {
        let letter = "bhsd".chars().zip([8, 16, 32, 64]).find(|lane| lane.1 == bits);
        let least_lanes = if self.has("S") || self.has("L") { 4 } else { 2 };
        let has_lanes = !self.has("T") || (64 << u32::from(is_full)) / bits >= least_lanes;
        self.lanes == "-" || letter.is_some_and(|lane| self.lanes.contains(lane.0)) && has_lanes
    }

    /// The constants that it takes with such lanes.
    pub fn constants(&self, bits: u32, is_full: bool) -> std::ops::Range<u32> {
        match self.sizing {
            "left" => 0..bits,
            "right" => 1..bits + 1,
            "5" => 0..128,
            "10" => 0..64,
            "12" => 0..4,
            "11" if !is_full => 0..8,
            _ => 0..16,
        }
    }

    /// The instruction without its registers.
    pub fn word(&self, bits: u32, is_full: bool, constant: u32) -> u32 {
        let opcode = if self.sizing == "float" && bits == 16 { self.opcode_for_halves() } else { self.opcode };
        let fields = match self.sizing {
            "size" => (bits / 8).ilog2() << 22,
            "float" => (bits / 64) << 22,
            "next" => (bits / 32) << 22,
            "left" => (bits + constant) << 16,
            "right" => (2 * bits - constant) << 16,
            shift => shift.parse().map_or(0, |shift: u32| constant << shift),
        };
        opcode | u32::from(is_full && self.has("G")) << 31 | u32::from(is_full && self.has("T")) << 30 | fields
    }

    /// Each group of float instructions has its own way to say that they have 16 bits.
    fn opcode_for_halves(&self) -> u32 {
        let is_outside_neon = self.opcode >> 28 == 1;
        match self.registers() {
            _ if is_outside_neon => self.opcode | 0x00c0_0000,
            2 => self.opcode | 0x0058_0000,
            _ => self.opcode & !0x0020_c000 | 0x0040_0000,
        }
    }

    /// The bits of its lanes and whether it is the wider form, for an intrinsic whose name ends with `types`.
    fn fit(&self, types: &[Type]) -> Option<(u32, bool)> {
        let last = types.last().copied().unwrap_or(Type::I8);
        if self.has("G") {
            return matches!(types[..], [Type::I32 | Type::I64, _]).then(|| (last.bits(), types[0] == Type::I64));
        }
        let is_across = self.has("S") || self.has("L");
        let is_dot_product = self.has("B") || self.has("H") || self.has("N");
        let bits = match () {
            _ if self.sizing == "next" => 16,
            _ if is_dot_product => 32,
            _ if self.operands[0] == "W" => last.lane().bits() / 2,
            _ => last.lane().bits(),
        };
        let mixes_lanes = self.has("P") || is_dot_product || is_across || self.lanes == "-";
        let are_alike = types.iter().all(|ty| ty.lane().bits() == last.lane().bits());
        let needs_whole_vector = (is_across || self.has("W")) && self.sizing != "next";
        let is_whole_vector = last.is_vector() && matches!(last.bits(), 64 | 128);
        let is_full = !self.has("W") && (last.bits() != 64 || last.lanes() == 1);
        ((mixes_lanes || are_alike) && (is_whole_vector || !needs_whole_vector)).then_some((bits, is_full))
    }
}

/// The row of an intrinsic, the bits of its lanes, and whether its vectors have 128 bits.
///
/// The operands of `llvm.aarch64.*` were widened to 128 bits, so only the types at the end of the name tell.
pub fn intrinsic(f: &Function, name: &str) -> Option<(&'static Row, u32, bool)> {
    let (mut key, mut types) = (name, SmallVec::<[Type; 2]>::new());
    while let Some((rest, ty)) = key.rsplit_once('.').and_then(|(rest, suffix)| Some((rest, suffix_type(suffix)?))) {
        key = rest;
        types.insert(0, ty);
    }
    let (last, is_own) = (types.last().copied().unwrap_or(Type::I8), key.starts_with("llvm.aarch64."));
    let has_its_shape = |row: &&Row| is_own || if row.has("F") { !last.is_vector() } else { last.lanes() > 1 };
    TABLE.named(key).filter(has_its_shape).find_map(|row| {
        let (bits, is_full) = row.fit(&types)?;
        (row.takes(bits, is_full) && row.is_available(f, bits)).then_some((row, bits, is_full))
    })
}

pub fn intrinsic_kind(f: &Function, name: &str) -> Option<IntrinsicKind> {
    let (row, ..) = intrinsic(f, name)?;
    Some(match () {
        _ if row.operands[0] == "#" => IntrinsicKind::Effect,
        _ if row.operands[0] == "T" && !name.starts_with("llvm.aarch64.") => IntrinsicKind::Divisible,
        _ => IntrinsicKind::Pure,
    })
}

/// The type that `v4f32` or `i64` stands for.
fn suffix_type(suffix: &str) -> Option<Type> {
    let (lanes, lane) = suffix.split_at(suffix.find(['i', 'f'])?);
    // Only the size of a `bf16` matters here.
    let lanes = lanes.trim_end_matches('b');
    let bits = lane[1..].parse().ok().filter(|bits| matches!(bits, 8 | 16 | 32 | 64))?;
    let lane = if lane.starts_with('i') { Type::int(bits) } else { Type::float(bits) };
    match lanes.strip_prefix('v') {
        Some(count) => {
            Some(Type::vector(lane, count.parse().ok().filter(|count| (1..=Type::MAX_LANES).contains(count))?))
        }
        None => lanes.is_empty().then_some(lane),
    }
}
