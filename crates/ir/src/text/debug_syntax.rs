//! The words of `debug` lines that both the parser and the printer need.

use crate::debug_info::{CompileUnit, DwAte, DwLang, DwTag};

/// Stands for an absent file or node, and so for `void`.
pub(super) const NONE: &str = "none";

/// One of DWARF's lists of constants. The text has the name without its prefix, or else the number.
pub(super) struct Constants {
    pub kind: &'static str,
    prefix: &'static str,
    pub most: u16,
    full_name: fn(u16) -> Option<&'static str>,
}

pub(super) const TAGS: Constants =
    Constants { kind: "tag", prefix: "DW_TAG_", most: u16::MAX, full_name: |number| DwTag(number).static_string() };
pub(super) const LANGUAGES: Constants = Constants {
    kind: "language",
    prefix: "DW_LANG_",
    most: u16::MAX,
    full_name: |number| DwLang(number).static_string(),
};
pub(super) const ENCODINGS: Constants = Constants {
    kind: "encoding",
    prefix: "DW_ATE_",
    most: u8::MAX as u16,
    full_name: |number| DwAte(number as u8).static_string(),
};

/// The numbers from here on are vendors' own.
const NAMED: u16 = 0x80;

impl Constants {
    pub fn name(&self, number: u16) -> Option<&'static str> {
        (self.full_name)(number).filter(|_| number < NAMED)?.strip_prefix(self.prefix)
    }

    pub fn number(&self, name: &str) -> Option<u16> {
        (0..NAMED).find(|&number| self.name(number) == Some(name))
    }
}

pub(super) fn unit_switches(unit: &mut CompileUnit) -> [(&'static str, &mut bool); 2] {
    [("optimized", &mut unit.is_optimized), ("line_tables_only", &mut unit.line_tables_only)]
}
