//! The directives with which a file begins, and the places among them where a preamble may end.
//!
//! ```text
//! // A licence.                  Comments are left out, so that more files have the same preamble.
//! #include "a.h"                 <- a cut
//! #ifdef B
//! #include <b.h>
//! #endif                         <- a cut
//! int f();                       Here they end, as they do at anything unusual.
//! ```

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use memchr::{memchr, memmem};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
/// Begins a trigraph, which may stand for a backslash.
const TRIGRAPH: &str = "??";

#[derive(Default)]
pub struct Leading<'a> {
    directives: Vec<u8>,
    /// The names that they include, in order.
    pub includes: Vec<&'a Path>,
    pub cuts: Vec<Cut>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Cut {
    /// Where the rest of the file begins.
    pub end: usize,
    /// How many includes come before it.
    pub includes: usize,
    directive_bytes: usize,
}

impl<'a> Leading<'a> {
    pub fn of(text: &'a [u8]) -> Self {
        let (mut leading, mut open_conditions) = (Self::default(), 0u32);
        let mut rest = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text);
        while let Some(line) =
            after_comments(rest).and_then(|start| directive(start).inspect(|it| rest = &start[it.len()..]))
        {
            let named = line[1..].trim_ascii_start();
            let (name, operand) =
                named.split_at(named.iter().take_while(|byte| byte.is_ascii_alphabetic() || **byte == b'_').count());
            match name {
                b"include" if let Some(header) = header_name(operand) => leading.includes.push(header),
                b"if" | b"ifdef" | b"ifndef" => open_conditions += 1,
                b"endif" if open_conditions > 0 => open_conditions -= 1,
                b"else" | b"elif" | b"elifdef" | b"elifndef" | b"error" if open_conditions > 0 => {}
                b"define" | b"undef" => {}
                _ => break,
            }
            leading.directives.extend(line);
            let (end, includes) = (text.len() - rest.len(), leading.includes.len());
            if open_conditions == 0 && includes > leading.cuts.last().map_or(0, |cut| cut.includes) {
                leading.cuts.push(Cut { end, includes, directive_bytes: leading.directives.len() });
            }
        }
        leading
    }

    pub fn directives(&self, cut: Cut) -> &[u8] {
        &self.directives[..cut.directive_bytes]
    }
}

/// Whether `text` may include a file or pop a pragma.
pub fn has_includes_or_pragmas(text: &[u8]) -> bool {
    let is_one = |line: &[u8]| {
        let name = line.trim_ascii_start().strip_prefix(b"#").map(<[u8]>::trim_ascii_start);
        name.is_some_and(|name| name.starts_with(b"i") && !name.starts_with(b"if") || name.starts_with(b"pragma"))
    };
    text.split(|&byte| byte == b'\n').any(is_one) || memmem::find(text, b"_Pragma").is_some()
}

/// What follows the blanks and comments at the start of `text`, unless clang might warn of one.
fn after_comments(mut text: &[u8]) -> Option<&[u8]> {
    loop {
        text = text.trim_ascii_start();
        let (comment, length) = match text {
            [b'/', b'/', rest @ ..] => memchr(b'\n', rest).map(|end| (&rest[..end], "//\n".len() + end))?,
            [b'/', b'*', rest @ ..] => memmem::find(rest, b"*/").map(|end| (&rest[..=end], "/**/".len() + end))?,
            _ => return Some(text),
        };
        let comment = str::from_utf8(comment).ok().filter(|comment| is_plain(comment))?;
        let is_nested = text.starts_with(b"/*") && comment.contains("/*");
        if is_nested || comment.lines().any(|line| line.trim_end().ends_with('\\')) {
            return None;
        }
        text = &text[length..];
    }
}

/// The directive at the start of `text`, up to and with its newline, if it means the same on any line of any file.
fn directive(text: &[u8]) -> Option<&[u8]> {
    let ends_here = |&newline: &usize| !text[..newline].rsplit(|&byte| byte == b'\n').next().is_some_and(is_continued);
    let line = &text[..=memchr::memchr_iter(b'\n', text).find(ends_here)?];
    let words = str::from_utf8(line).ok().filter(|words| words.starts_with('#') && is_plain(words))?;
    let opens_comment = words.rsplit_once("/*").is_some_and(|(_, rest)| !rest.contains("*/"));
    let is_unusual = opens_comment || words.contains("R\"") || words.contains("__LINE__");
    (!is_unusual).then_some(line)
}

fn is_continued(line: &[u8]) -> bool {
    line.trim_ascii_end().ends_with(b"\\")
}

/// A carriage return ends a line even without a newline.
fn is_plain(text: &str) -> bool {
    let has_lone_return = text.split('\r').skip(1).any(|after| !after.is_empty() && !after.starts_with('\n'));
    !has_lone_return && !text.contains(TRIGRAPH) && !text.contains('\0')
}

fn header_name(operand: &[u8]) -> Option<&Path> {
    let [opening @ (b'<' | b'"'), rest @ ..] = operand.trim_ascii_start() else { return None };
    let length = memchr(if *opening == b'<' { b'>' } else { b'"' }, rest)?;
    Some(Path::new(OsStr::from_bytes(&rest[..length])))
}

#[cfg(test)]
mod tests {
    use super::Leading;

    /// The directives before the last cut, and the text after it.
    fn split(text: &str) -> Option<(String, &str)> {
        let leading = Leading::of(text.as_bytes());
        let cut = *leading.cuts.last()?;
        Some((String::from_utf8(leading.directives(cut).into()).unwrap(), &text[cut.end..]))
    }

    #[test]
    fn comments_are_left_out() {
        let text =
            "\u{feff}// One.\r\n/* Two\n#include <no> */\n#define A \\\r\n 1\r\n # include <a>\r\n#define B\r\nint x;";
        assert_eq!(split(text), Some(("#define A \\\r\n 1\r\n# include <a>\r\n".into(), "#define B\r\nint x;")));
    }

    #[test]
    fn the_unusual_ends_a_preamble() {
        for rest in [
            "#if 1\n#include <b>\nint x;\n#endif\n",
            "#include NAME\n#include <b>\n",
            "#pragma once\n#include <b>\n",
            "#include <b> /* open\n*/\n",
            "// continued \\\n#include <b>\n",
            "/* nested /* */\n#include <b>\n",
            "#include <b>",
        ] {
            assert_eq!(split(&format!("#include <a>\n{rest}")), Some(("#include <a>\n".into(), rest)));
        }
        assert_eq!(split("int x;\n#include <a>\n"), None);
    }
}
