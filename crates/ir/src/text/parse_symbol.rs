//! What the readers of functions and of data share: the words about a symbol, and the outline of its module.

use rustc_hash::FxHashMap;

use super::{
    parse_types::TypeTexts,
    scanner::{Parsed, Scanner},
    syntax::symbol_switches,
};
use crate::{Name, SymbolInfo};

const MAX_PADDING: i128 = 1 << 24;

/// Takes one word about a symbol, if one is next.
pub(super) fn symbol_word(s: &mut Scanner, info: &mut SymbolInfo) -> Parsed<bool> {
    if let Some(linkage) = s.try_keyword() {
        info.linkage = linkage;
    } else if let Some(visibility) = s.try_keyword() {
        info.visibility = visibility;
    } else if s.eat_key("tls") {
        info.tls = Some(s.keyword()?);
    } else if s.eat_key("align") {
        info.align = s.align()?;
    } else if s.eat_key("padding") {
        info.padding = s.integer_in(0, MAX_PADDING)? as u32;
    } else if s.eat_key("section") {
        info.section = Some(s.string()?.into());
    } else if s.eat_key("comdat") {
        info.comdat = Some(s.string()?.into());
    } else if s.eat_key("call_error") {
        info.call_error = Some(s.string()?.into());
    } else if s.eat_key("call_warning") {
        info.call_warning = Some(s.string()?.into());
    } else if s.eat_key("frame_limit") {
        info.frame_limit = Some(s.u32()?);
    } else {
        return Ok(s.eat_switch(symbol_switches(info)));
    }
    Ok(true)
}

/// What a function may know of the module around it.
#[derive(Default)]
pub(super) struct Outline<'a> {
    pub types: TypeTexts<'a>,
    /// The text of each function's signature.
    pub signatures: FxHashMap<Name, Scanner<'a>>,
    pub allows_privates: bool,
    /// Each just after its `debug`.
    pub debug_lines: Vec<Scanner<'a>>,
}
