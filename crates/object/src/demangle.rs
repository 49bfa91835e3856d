//! The names of C++ and Rust symbols as their source spells them.

use cpp_demangle::DemangleOptions;
use weir_ir::Error;
use weir_ir::debug_info::{DebugInfo, FunctionSource};

/// The name in the source, if `symbol` is mangled. That of a C++ function has its parameters.
pub fn demangle(symbol: &str) -> Option<String> {
    spell(symbol, &DemangleOptions::new())
}

/// The name in the source, whether or not `symbol` is mangled.
pub fn readable(symbol: &str) -> String {
    demangle(symbol).unwrap_or_else(|| symbol.into())
}

/// The same without parameters.
pub fn bare_name(symbol: &str) -> String {
    spell(symbol, &DemangleOptions::new().no_params().no_return_type()).unwrap_or_else(|| symbol.into())
}

/// The name that all instances of a template share, if `symbol` may be one. Rust's usual mangling leaves the arguments out.
pub fn without_type_arguments(symbol: &str) -> Option<String> {
    let name = bare_name(symbol);
    if symbol.starts_with("_ZN") && is_of_rust(symbol) {
        return Some(name);
    }
    let (mut shared, mut depth) = (String::new(), 0_u32);
    for (at, character) in name.char_indices() {
        let before = &name[..at];
        let is_operator = before.trim_end_matches(['<', '>', '-', '=']).ends_with("operator") || before.ends_with('-');
        match character {
            // Rust writes a method of a type as `<Type as Trait>::method`.
            '<' if !is_operator && at > 0 => depth += 1,
            '>' if !is_operator && depth > 0 => depth -= 1,
            _ if depth == 0 => shared.push(character),
            _ => {}
        }
    }
    (shared != name).then(|| shared.trim_end_matches([':', ' ']).into())
}

/// `text` with each mangled name in it demangled.
pub fn demangle_all(text: &str) -> String {
    let is_part = |character: char| character.is_ascii_alphanumeric() || matches!(character, '_' | '$' | '.');
    let demangle_word = |piece: &str| {
        let (word, rest) = piece.split_at(piece.trim_end_matches(|character| !is_part(character)).len());
        readable(word) + rest
    };
    text.split_inclusive(|character| !is_part(character)).map(demangle_word).collect()
}

/// Says in which function an error is.
pub fn in_function(error: Error, name: &str) -> Error {
    error.within(format_args!("in function `{}`", shortened(name)))
}

/// The same, with the line to blame if the debug information has it.
pub fn at_line(error: Error, name: &str, source: Option<&FunctionSource>, info: Option<&DebugInfo>) -> Error {
    let Some((source, info)) = source.zip(info) else { return in_function(error, name) };
    let blamed = error.pos().and_then(|pos| source.position(pos)).filter(|position| position.line != 0);
    let blamed = blamed.map(|it| source.calls_around(it.scope).last().map_or(it, |outermost| outermost.call));
    let (file, line) = blamed.map_or((source.subprogram.file, source.subprogram.line), |it| (it.file, it.line));
    let place = info.files.get(file).map(|file| format!(" at {}:{line}", file.name)).unwrap_or_default();
    error.within(format_args!("in function `{}`{place}", shortened(name)))
}

fn shortened(name: &str) -> String {
    /// The name of a template's instance may fill pages.
    const MOST_SHOWN: usize = 200;
    let name = readable(name);
    let (shown, rest) = name.split_at(name.floor_char_boundary(MOST_SHOWN));
    format!("{shown}{}", if rest.is_empty() { "" } else { "..." })
}

/// Whether `symbol` is mangled from `name`, which may leave out the parameters.
pub fn is_called(symbol: &str, name: &str) -> bool {
    readable(symbol) == name || bare_name(symbol) == name
}

/// Whether rustc mangled `symbol`. Its older scheme is that of C++, with a hash as the last part.
pub fn is_of_rust(symbol: &str) -> bool {
    let hash = symbol.strip_suffix('E').and_then(|rest| rest.get(rest.len().checked_sub(19)?..)?.strip_prefix("17h"));
    let is_hashed = hash.is_some_and(|hash| hash.bytes().all(|digit| digit.is_ascii_hexdigit()));
    symbol.starts_with("_ZN") && is_hashed || symbol.starts_with("_R") && rustc_demangle::try_demangle(symbol).is_ok()
}

fn spell(symbol: &str, form: &DemangleOptions) -> Option<String> {
    if is_of_rust(symbol) {
        return Some(format!("{:#}", rustc_demangle::demangle(symbol)));
    }
    // Without the prefix, a word such as `f` would pass for a type.
    cpp_demangle::Symbol::new(symbol.starts_with("_Z").then_some(symbol)?).ok()?.demangle_with_options(form).ok()
}
