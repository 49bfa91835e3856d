//! What the text of a file shows of the things that clang depends on and does not list.
//!
//! The search is for words and knows nothing of conditions, so it may find too much, which only costs time.

use std::borrow::Cow;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use memchr::{memchr, memmem, memrchr};
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Findings {
    /// The names that `__has_include` or `__has_embed` asks for.
    pub probes: Vec<OsString>,
    pub hazards: Vec<Hazard>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Hazard {
    /// The result depends on when the build runs or the file was written, unless `SOURCE_DATE_EPOCH` is set.
    Clock,
    /// A message depends on which of two files is newer.
    FileTimes,
    /// The result depends on whether a file exists whose name only the preprocessor knows.
    ComputedProbe,
    /// A precompiled header would give another result.
    Unprecompilable,
    /// A precompiled header forgets what was pushed, which matters if it is popped later.
    OpenPush,
}

impl std::fmt::Display for Hazard {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(match self {
            Self::Clock => "depends on a date or a time",
            Self::FileTimes => "compares the times of files",
            Self::ComputedProbe => "gives `__has_include` a name that macros make",
            Self::Unprecompilable => "has `__BASE_FILE__` or a pragma that a precompiled header forgets",
            Self::OpenPush => "may leave a pragma pushed for the directives after the preamble",
        })
    }
}

/// Macros that wrap the two operators are nearly always named after them, and count as the operators.
const PROBES: [&str; 4] = ["has_include", "HAS_INCLUDE", "has_embed", "HAS_EMBED"];
const CLOCKS: [&str; 3] = ["__DATE__", "__TIME__", "__TIMESTAMP__"];
const PRAGMAS: [&str; 2] = ["pragma", "_Pragma"];
const MAIN_FILE: &str = "__BASE_FILE__";

pub fn scan(text: &[u8]) -> Findings {
    let (text, mut findings, mut pushes) = (without_splices(text), Findings::default(), 0);
    let places = |words: &'static [&str]| {
        words.iter().flat_map(|word| memmem::find_iter(&text, word).map(|at| at..at + word.len()))
    };
    let line_start = |at: usize| memrchr(b'\n', &text[..at]).map_or(0, |newline| newline + 1);
    let line_end = |at: usize| memchr(b'\n', &text[at..]).map_or(text.len(), |length| at + length);

    let mut hazards = Vec::new();
    hazards.extend(places(&CLOCKS).next().map(|_| Hazard::Clock));
    hazards.extend(places(&[MAIN_FILE]).next().map(|_| Hazard::Unprecompilable));
    for word in places(&PRAGMAS) {
        hazards.extend(pragma(&String::from_utf8_lossy(&text[word.end..line_end(word.end)]), &mut pushes));
    }
    for word in places(&PROBES) {
        let start = line_start(word.start);
        hazards.extend(probe(&text[start..line_end(word.end)], word.start - start, &mut findings.probes));
    }
    hazards.extend((pushes != 0).then_some(Hazard::OpenPush));
    hazards.dedup();
    Findings { hazards, ..findings }
}

/// Joins each line that ends in a backslash with the next.
fn without_splices(text: &[u8]) -> Cow<'_, [u8]> {
    let (mut joined, mut done) = (Vec::new(), 0);
    for backslash in memchr::memchr_iter(b'\\', text) {
        let blanks = text[backslash + 1..].iter().take_while(|byte| b" \t\r".contains(byte)).count();
        if text.get(backslash + 1 + blanks) == Some(&b'\n') {
            joined.extend(&text[done..backslash]);
            done = backslash + blanks + "\\\n".len();
        }
    }
    if done == 0 {
        return text.into();
    }
    joined.extend(&text[done..]);
    joined.into()
}

fn pragma(rest_of_line: &str, pushes: &mut i32) -> Option<Hazard> {
    let mut words = rest_of_line.split(|c| !is_in_name(c)).filter(|word| !word.is_empty());
    match [(); 3].map(|()| words.next().unwrap_or("")) {
        ["push_macro", ..] | [_, "diagnostic", "push"] => *pushes += 1,
        ["pop_macro", ..] | [_, "diagnostic", "pop"] => *pushes -= 1,
        ["GCC" | "clang", "dependency", _] => return Some(Hazard::FileTimes),
        ["redefine_extname" | "include_alias", ..]
        | ["clang", "section" | "deprecated" | "restrict_expansion" | "final" | "max_tokens_total", _] => {
            return Some(Hazard::Unprecompilable);
        }
        _ => {}
    }
    None
}

/// Looks at the name that has a word of [`PROBES`] at the place `at` of `line`.
fn probe(line: &[u8], at: usize, probes: &mut Vec<OsString>) -> Option<Hazard> {
    let is_name_byte = |byte: &&u8| is_in_name(char::from(**byte));
    let start = at - line[..at].iter().rev().take_while(is_name_byte).count();
    let end = at + line[at..].iter().take_while(is_name_byte).count();
    let (before, after) = (String::from_utf8_lossy(&line[..start]), line[end..].trim_ascii_start());

    if let Some(operand) = after.strip_prefix(b"(").map(<[u8]>::trim_ascii_start)
        && let [opening @ (b'<' | b'"'), rest @ ..] = operand
        && let Some(length) = memchr(if *opening == b'<' { b'>' } else { b'"' }, rest)
    {
        probes.push(OsString::from_vec(rest[..length].into()));
        return None;
    }
    let mut words = before.split(|c| !is_in_name(c)).filter(|word| !word.is_empty());
    let (directive, defined) = (words.next(), words.next());
    let is_comment = before.contains("//") || before.rsplit("*/").next().is_some_and(|open| open.contains("/*"));
    let is_directive = before.trim_start().starts_with('#') && !is_comment;
    let is_only_named = directive == Some("define") && defined.is_none()
        || before.trim_end_matches([' ', '\t', '(']).ends_with("defined");
    if !is_directive || is_only_named {
        return None;
    }
    let is_operator = line[start..].starts_with(b"__has_");
    let is_in_doubt = match directive {
        Some("define") => (is_operator || after.starts_with(b"(")) && !is_wrapper(line, after),
        Some("if" | "elif") => after.starts_with(b"("),
        _ => false,
    };
    is_in_doubt.then_some(Hazard::ComputedProbe)
}

/// Whether `definition` is like `#define HAS_INCLUDE(name) __has_include(name)`, whose uses are found as probes too.
fn is_wrapper(definition: &[u8], after_operator: &[u8]) -> bool {
    let [definition, operand] = [definition, after_operator].map(String::from_utf8_lossy);
    let mut words = definition.split(|c| !is_in_name(c)).filter(|word| !word.is_empty()).skip(1);
    let (name, parameter) = (words.next().unwrap_or(""), words.next());
    let operand = operand.strip_prefix('(').and_then(|rest| rest.split(')').next()).map(str::trim);
    let has_parameters = memmem::find(definition.as_bytes(), format!("{name}(").as_bytes()).is_some();
    let passes_on = operand.is_none() || has_parameters && (operand == parameter || operand == Some("__VA_ARGS__"));
    passes_on && PROBES.iter().any(|word| name.contains(word))
}

fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn probes_are_found_through_wrappers() {
        let text = "#ifdef __has_include\n#define MY_HAS_INCLUDE(x) __has_include(x)\n#endif\n\
            #if defined(__has_include) && MY_HAS_INCLUDE(<a/b.h>) || __has_inc\\\nlude ( \"c.h\" )\n\
            #endif // __has_include(whatever)\n#define __has_include(x) 0\n";
        let findings = scan(text.as_bytes());
        assert_eq!(findings.probes, ["c.h", "a/b.h"]);
        assert_eq!(findings.hazards, []);
    }

    #[test]
    fn hazards_are_told_apart() {
        for (text, hazard) in [
            ("#if __has_include(NAME)", Hazard::ComputedProbe),
            ("#define EXISTS(x) __has_include(x)", Hazard::ComputedProbe),
            ("#define EXISTS __has_include", Hazard::ComputedProbe),
            ("#define HAS_INCLUDE(x) __has_include(QUOTE(x))", Hazard::ComputedProbe),
            ("puts(__TIME__);", Hazard::Clock),
            ("# pragma GCC dependency \"parser.y\"", Hazard::FileTimes),
            ("#pragma redefine_extname a b", Hazard::Unprecompilable),
            ("_Pragma(\"push_macro(\\\"min\\\")\")", Hazard::OpenPush),
        ] {
            assert_eq!(scan(text.as_bytes()).hazards, [hazard], "{text}");
        }
    }
}
