//! Inline assembly and assembler text: the syntax of constraints, and what a target must say about its language.
//!
//! Templates and constraints are written as in LLVM. A statement's results are its direct outputs, and its arguments
//! are its other operands. One with labels (`!i`) has a last result that says which it jumped to: 1 for the first,
//! or 0 for none.

use serde::{Deserialize, Serialize};

use crate::{Reg, RegSet, Result, SymbolRef, Type};

/// Opens a template that is in the target's second dialect.
pub const SECOND_DIALECT: &str = "${:dialect}";

/// Stands for the symbol's name in the text of an operand.
pub const SYMBOL_MARK: char = '\0';

/// One entry of a statement's list of constraints.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Constraint<'a> {
    pub role: Role,
    /// An output that is written before all inputs are read.
    pub is_early: bool,
    /// The argument is the operand's address.
    pub is_indirect: bool,
    /// The letters and `{names}` of each alternative, with `|` between alternatives.
    pub codes: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Output,
    Input,
    Label,
    Clobber,
}

impl<'a> Constraint<'a> {
    pub fn list(constraints: &'a str) -> impl Iterator<Item = Self> {
        constraints.split_terminator(',').map(|text| {
            let codes = text.trim_start_matches(['=', '~', '!', '&', '*', '%']);
            let marks = &text[..text.len() - codes.len()];
            let role = match marks.chars().next() {
                Some('=') => Role::Output,
                Some('!') => Role::Label,
                Some('~') => Role::Clobber,
                _ => Role::Input,
            };
            Self { role, is_early: marks.contains('&'), is_indirect: marks.contains('*'), codes }
        })
    }

    pub fn is_result(self) -> bool {
        self.role == Role::Output && !self.is_indirect
    }

    pub fn is_argument(self) -> bool {
        self.role == Role::Input || self.role == Role::Output && self.is_indirect
    }

    /// Each code of alternative `index`: a letter, a number, a `{name}`, or `^` and two letters.
    pub fn alternative(self, index: usize) -> impl Iterator<Item = &'a str> {
        let mut rest = self.codes.split('|').take(index + 1).last().unwrap_or_default();
        std::iter::from_fn(move || {
            let length = match rest.chars().next()? {
                '{' => rest.find('}').map_or(rest.len(), |end| end + 1),
                '^' => 3,
                '0'..='9' => rest.find(|letter: char| !letter.is_ascii_digit()).unwrap_or(rest.len()),
                letter => letter.len_utf8(),
            };
            let code;
            (code, rest) = rest.split_at_checked(length).unwrap_or((rest, ""));
            Some(code)
        })
    }
}

impl std::fmt::Display for Constraint<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let role = ["=", "", "!", "~"][self.role as usize];
        let (indirect, early) = (if self.is_indirect { "*" } else { "" }, if self.is_early { "&" } else { "" });
        write!(out, "{role}{indirect}{early}{}", self.codes)
    }
}

/// What one code of a constraint accepts.
#[derive(Clone, Copy, Debug)]
pub enum Choice {
    Registers(RegSet),
    /// Either register, or both for a value of two words, the low one first.
    Pair(Reg, Reg),
    /// An integer that passes the test, which gets it sign-extended and zero-extended.
    Integer(fn(i64, u64) -> bool),
    /// A symbol's address.
    Symbol,
    Memory,
    /// A register of a stack of floats, at this depth or at any.
    Stack(Option<usize>),
    /// An output that is 1 if the condition flags are in some state.
    Condition,
}

/// An operand, once it has its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    /// With the size of the value in bytes.
    Register(Reg, u32),
    Integer(i64),
    /// The depth in a stack of floats.
    Stack(i64),
    /// The address of a symbol plus an offset.
    Symbol(i64),
    /// The memory at an offset from a register, or else from a symbol.
    Memory(Option<Reg>, i64),
}

/// A target's assembly language.
pub trait Language: Sync {
    /// What a code that does not mean the same on all targets accepts. `None` if it is not supported.
    fn choice(&self, code: &str) -> Option<Choice>;

    /// The allocatable registers that a clobber `{name}` destroys. `None` if there is no such name.
    fn clobbered(&self, code: &str) -> Option<RegSet>;

    /// That name, for a register.
    fn register_name(&self, target: &crate::Target, reg: Reg) -> String {
        let own = target.register_names[reg.index()];
        let numbered =
            || format!("${}", if target.word_regs.contains(reg) { reg.index().to_string() } else { own.into() });
        if self.clobbered(&format!("{{{own}}}")).is_some() { own.into() } else { numbered() }
    }

    /// The text of an operand. `None` if the modifier does not suit it.
    fn operand(&self, operand: Operand, modifier: Option<char>, dialect: usize) -> Option<String>;

    /// Whether an [`Operand::Memory`] may be at any offset from a register or a symbol.
    fn has_offsets(&self) -> bool {
        false
    }

    /// The registers of the low and the high half of a value of two words that the text calls `reg`, if it can.
    fn pair(&self, _reg: Reg) -> Option<(Reg, Reg)> {
        None
    }
    /// The register that a code names, if that is never allocated, and whether an input may overwrite it. The operand
    /// travels in another, and [`Language::copy`] moves it there and back.
    fn unallocated(&self, _code: &str) -> Option<(Reg, bool)> {
        None
    }
    /// Where that code stands for any register of a kind: the one for the operand that travels in `carrier`.
    fn paired_with(&self, unallocated: Reg, _carrier: Reg) -> Reg {
        unallocated
    }
    fn copy(&self, _to: Reg, _from: Reg, _size: u32) -> String {
        String::new()
    }
    /// What comes before and after a statement.
    fn around_statement(&self) -> [&'static str; 2] {
        [""; 2]
    }
    /// The letter that starts the type of a symbol or a section.
    fn type_mark(&self) -> char {
        '@'
    }
    /// Whether the assembler can write distances to a personality routine and a table of handlers. If not, the linker does.
    fn has_relative_handlers(&self) -> bool {
        true
    }
    /// The directive that writes a thread-local variable's offset, where no suffix does.
    fn data_directive(&self, _kind: u32) -> Option<&'static str> {
        None
    }
    /// The directive that switches to a dialect.
    fn dialect(&self, dialect: usize) -> &'static str;

    /// The text that sets `to` to the value of a [`Choice::Condition`], and keeps the flags.
    fn read_condition(&self, _code: &str, _to: Reg) -> Option<String> {
        None
    }

    /// The text that sets `to` and keeps the flags, and that of a jump without its label.
    fn set_and_jump(&self, to: Reg, value: usize) -> (String, &'static str);

    /// The instructions that push a float of type `ty` from memory onto the [`Choice::Stack`], and pop it into memory.
    fn stack_access(&self, _ty: Type) -> Option<(&'static str, &'static str)> {
        None
    }

    /// The instruction that pops it into nothing.
    fn stack_drop(&self) -> &'static str {
        ""
    }

    /// The instructions of a function. `relocations` has the offset and the ELF type of each, ascending.
    fn instructions(&self, code: &[u8], relocations: &[(u32, u32)]) -> Result<Vec<Instruction>>;

    /// The size of a relocation in data, what follows the symbol's name, and whether it counts from its own place.
    fn data_reference(&self, kind: u32) -> Option<(u8, &'static str, bool)>;
}

/// A machine instruction as assembler text.
pub struct Instruction {
    pub offset: u32,
    /// It has [`SYMBOL_MARK`] for what the instruction refers to.
    pub text: String,
    pub reference: Option<Reference>,
}

#[derive(Clone, Copy)]
pub enum Reference {
    /// An offset in the function.
    Local(u32),
    /// A relocation by its index, with what follows the symbol's name and what to add to its addend.
    Relocation(usize, &'static str, i64),
}

/// A statement in a function's [`Code`]. One idle instruction stands in for it there until the module is assembled.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fragment {
    pub offset: u32,
    pub words: Vec<Word>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Word {
    Text(String),
    Symbol(SymbolRef),
    /// A number that no other statement of the module has.
    Unique,
}
