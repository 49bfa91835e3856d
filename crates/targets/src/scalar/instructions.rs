//! Tables of instructions. One row gives an instruction's bits and its text, so it serves to encode and to print.

use weir_ir::{Emitter, Reg};

/// Defines a constant for each mnemonic, and `ALL`. A line has the text of the operands, the field of each `{}` in it,
/// and the instructions of that form with their opcodes. `_` in a name is a dot, and `__` ends the mnemonic.
macro_rules! instructions {
    ($size:expr, $is_big_endian:literal; $($syntax:literal $fields:tt: $($name:ident $opcode:literal),+;)*) => {
        $($(
            #[allow(non_upper_case_globals)]
            pub const $name: Instruction = Instruction {
                name: stringify!($name),
                syntax: $syntax,
                fields: &$fields,
                opcode: $opcode,
                size: $size($opcode),
                is_big_endian: $is_big_endian,
            };
        )+)*
        /// Where two match the same bits, the first is printed.
        pub static ALL: &[Instruction] = &[$($($name),+),*];
    };
}

/// Appends instructions of the table `isa`. Operands are registers or numbers, in the order of the text.
/// `narrow/wide` is a choice, made by a truth value after `out`.
macro_rules! emit {
    ($out:expr; $($rest:tt)*) => { emit!($out, false; $($rest)*) };
    ($out:expr, $is_wide:expr; $($name:ident $(/ $wide:ident)? $($operand:expr),*);+ $(;)?) => {{$(
        let row = &isa::$name;
        $(let row = if $is_wide { &isa::$wide } else { row };)?
        let operands = [$($crate::scalar::instructions::Operand::number($operand)),*];
        $crate::scalar::instructions::Put::put($out, row, &operands);
    )+}};
}

pub(crate) use {emit, instructions};

#[derive(Clone, Copy)]
pub struct Instruction {
    pub name: &'static str,
    pub syntax: &'static str,
    pub fields: &'static [Field],
    pub opcode: u64,
    pub size: usize,
    pub is_big_endian: bool,
}

#[derive(Clone, Copy)]
pub struct Field {
    /// The shift and the width of each run of bits, lowest first.
    pub parts: &'static [(u8, u8)],
    pub kind: Kind,
    /// The operand is the field times `scale`, plus `bias`.
    pub scale: i64,
    pub bias: i64,
    /// A bit for each small value of the field that is no valid operand.
    pub excluded: u64,
}

#[derive(Clone, Copy)]
pub enum Kind {
    /// With what comes before its number.
    Register(&'static str),
    Named(&'static [&'static str]),
    Unsigned,
    Signed,
    /// A distance from the instruction.
    Relative,
    Other {
        pack: fn(i64) -> Option<u64>,
        unpack: fn(u64) -> i64,
        show: fn(i64) -> String,
    },
}

impl Field {
    pub const fn new(kind: Kind, parts: &'static [(u8, u8)]) -> Self {
        Self { parts, kind, scale: 1, bias: 0, excluded: 0 }
    }

    pub const fn times(self, scale: i64) -> Self {
        Self { scale, ..self }
    }

    pub const fn plus(self, bias: i64) -> Self {
        Self { bias, ..self }
    }

    pub const fn without(self, excluded: u64) -> Self {
        Self { excluded, ..self }
    }

    #[inline]
    pub fn width(&self) -> u32 {
        self.parts.iter().map(|part| u32::from(part.1)).sum()
    }

    #[inline]
    fn pack(&self, operand: i64) -> Option<u64> {
        let (width, unbiased) = (self.width(), operand - self.bias);
        let scaled = || (unbiased & (self.scale - 1) == 0).then_some(unbiased >> self.scale.trailing_zeros());
        match self.kind {
            Kind::Register(_) | Kind::Named(_) => Some(operand as u64),
            Kind::Unsigned => scaled().filter(|bits| bits >> width == 0).map(i64::cast_unsigned),
            Kind::Signed | Kind::Relative => {
                scaled().filter(|bits| matches!(bits >> (width - 1), 0 | -1)).map(i64::cast_unsigned)
            }
            Kind::Other { pack, .. } => pack(operand),
        }
    }

    pub fn excludes(&self, operand: i64) -> bool {
        (0..64).contains(&operand) && self.excluded >> operand & 1 == 1
    }

    pub fn holds(&self, operand: i64) -> bool {
        operand.checked_sub(self.bias).is_some() && self.pack(operand).is_some()
    }

    /// The operand for which the field has `bits`.
    pub fn unpack(&self, bits: u64) -> i64 {
        match self.kind {
            Kind::Other { unpack, .. } => unpack(bits),
            Kind::Signed | Kind::Relative => {
                weir_ir::Type::int(self.width()).sext(bits as i64) * self.scale + self.bias
            }
            _ => bits as i64 * self.scale + self.bias,
        }
    }

    #[inline]
    fn spread(&self, mut bits: u64) -> u64 {
        self.parts.iter().fold(0, |word, &(shift, width)| {
            let part = bits & ((1 << width) - 1);
            bits >>= width;
            word | part << shift
        })
    }

    /// Its operand in `word`.
    pub fn of(&self, word: u64) -> i64 {
        self.unpack(
            self.parts.iter().rfold(0, |bits, &(shift, width)| bits << width | word >> shift & ((1 << width) - 1)),
        )
    }

    pub fn show(&self, operand: i64) -> String {
        match self.kind {
            Kind::Register(prefix) => format!("{prefix}{operand}"),
            Kind::Named(names) => names[operand as usize].into(),
            Kind::Relative => format!(".{operand:+}"),
            Kind::Other { show, .. } => show(operand),
            Kind::Unsigned | Kind::Signed => operand.to_string(),
        }
    }
}

impl Instruction {
    /// The instruction of the same form whose opcode differs in these bits.
    #[inline]
    pub fn with(self, bits: i64) -> Self {
        Self { opcode: self.opcode ^ bits as u64, ..self }
    }

    #[inline]
    pub fn word(&self, operands: &[i64]) -> u64 {
        debug_assert_eq!(operands.len(), self.fields.len(), "{}", self.name);
        self.fields.iter().zip(operands).fold(self.opcode, |word, (field, &operand)| {
            debug_assert!(!field.excludes(operand), "`{}` cannot take {operand}", self.name);
            word | field.spread(field.pack(operand).unwrap_or_else(|| panic!("`{}` cannot hold {operand}", self.name)))
        })
    }

    pub fn matches(&self, word: u64) -> bool {
        self.fields.iter().fold(word, |rest, field| rest & !field.spread(u64::MAX)) == self.opcode
    }

    /// The first operands in `word`, if it is this instruction.
    pub fn operands<const N: usize>(&self, word: u32) -> Option<[i64; N]> {
        self.matches(word.into()).then(|| std::array::from_fn(|index| self.fields[index].of(word.into())))
    }

    /// `suffix` comes before any dot in the mnemonic.
    pub fn text(&self, suffix: &str, operands: &[String]) -> String {
        let mut text = self.name.split("__").next().unwrap_or_default().replace('_', ".");
        text.insert_str(text.find('.').unwrap_or(text.len()), suffix);
        text.push(' ');
        let operands = operands.iter().map(String::as_str).chain([""]);
        text.extend(self.syntax.split("{}").zip(operands).flat_map(|(before, operand)| [before, operand]));
        text.trim_end().into()
    }
}

pub trait Operand {
    fn number(self) -> i64;
}

impl Operand for Reg {
    #[inline]
    fn number(self) -> i64 {
        self.0.into()
    }
}

impl Operand for i64 {
    #[inline]
    fn number(self) -> i64 {
        self
    }
}

pub trait Put {
    fn put(&mut self, instruction: &Instruction, operands: &[i64]);
}

impl Put for Vec<u8> {
    fn put(&mut self, instruction: &Instruction, operands: &[i64]) {
        match (instruction.word(operands), instruction.is_big_endian) {
            (word, true) => self.extend_from_slice(&word.to_be_bytes()[8 - instruction.size..]),
            (word, false) => self.extend_from_slice(&(word as u32).to_le_bytes()),
        }
    }
}

/// Counts instructions.
impl Put for u32 {
    fn put(&mut self, _: &Instruction, _: &[i64]) {
        *self += 1;
    }
}

impl Put for Emitter<'_> {
    #[inline]
    fn put(&mut self, instruction: &Instruction, operands: &[i64]) {
        self.code.bytes.put(instruction, operands);
        self.code.open = Some(self.code.mark());
    }
}
