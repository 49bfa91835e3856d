//! Reads the words, numbers and strings of the text, and shows errors at their line.
//!
//! The scanner always rests at the start of a token. A line's end is a token.

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use super::syntax::{Keyword, is_name_char};
use crate::{Align, Error, Name, Result, Type};

const MAX_TEXT_BYTES: usize = 1 << 30;
const MAX_ALIGN: i128 = 1 << 24;
/// Of a slot or a data object.
pub(super) const MAX_OBJECT_BYTES: u64 = 1 << 40;

/// An error, and the offset of the token that it is about.
pub(super) struct Problem {
    at: usize,
    message: String,
}

pub(super) type Parsed<T> = Result<T, Problem>;

pub(super) fn fail<T>(at: usize, message: impl Into<String>) -> Parsed<T> {
    Err(Problem { at, message: message.into() })
}

#[derive(Clone, Copy)]
pub(super) struct Scanner<'a> {
    text: &'a str,
    pub at: usize,
    /// Where the previous token ended.
    end: usize,
}

/// A name or a number, and where it is.
#[derive(Clone, Copy)]
pub(super) struct Token<'a> {
    pub text: &'a str,
    pub at: usize,
}

impl<'a> Scanner<'a> {
    pub fn run<T>(file_name: &str, text: &str, parse: impl FnOnce(&mut Scanner) -> Parsed<T>) -> Result<T> {
        if text.len() > MAX_TEXT_BYTES {
            return Err(Error::new("the text is larger than the limit of 1 GiB").within(file_name));
        }
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let mut scanner = Scanner { text: &text, at: 0, end: 0 };
        scanner.advance(0);
        parse(&mut scanner).map_err(|problem| scanner.render(file_name, &problem))
    }

    fn render(&self, file_name: &str, &Problem { at, ref message }: &Problem) -> Error {
        let start = self.text[..at].rfind('\n').map_or(0, |newline| newline + 1);
        let line = self.text[start..].lines().next().unwrap_or_default();
        let column = (at - start).min(line.len());
        let rest = &line[column..];
        let length = rest.char_indices().skip(1).find(|&(_, c)| !is_name_char(c)).map_or(rest.len(), |(end, _)| end);
        let snippet = Snippet::source(line).path(file_name).line_start(self.text[..start].matches('\n').count() + 1);
        let snippet = snippet.annotation(AnnotationKind::Primary.span(column..column + length));
        Error::new(Renderer::plain().render(&[Level::ERROR.no_name().primary_title(message).element(snippet)]))
    }

    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    /// Takes `length` bytes, and the blanks and the comment after them.
    fn advance(&mut self, length: usize) -> Token<'a> {
        let token = Token { text: &self.rest()[..length], at: self.at };
        self.end = self.at + length;
        let mut rest = self.text[self.end..].trim_start_matches([' ', '\t']);
        if rest.starts_with('#') {
            rest = &rest[rest.find('\n').unwrap_or(rest.len())..];
        }
        self.at = self.text.len() - rest.len();
        token
    }

    pub fn expected<T>(&self, what: &str) -> Parsed<T> {
        let found = match self.rest().chars().next() {
            None => ", but the file ends",
            Some('\n') => ", but the line ends",
            _ => "",
        };
        fail(self.at, format!("expected {what}{found}"))
    }

    pub fn is_done(&self) -> bool {
        self.rest().is_empty()
    }

    pub fn sees(&self, punctuation: &str) -> bool {
        self.rest().starts_with(punctuation)
    }

    /// Whether no blank precedes the next token.
    pub fn is_attached(&self) -> bool {
        self.end == self.at
    }

    pub fn eat(&mut self, punctuation: &str) -> bool {
        let is_next = self.sees(punctuation);
        if is_next {
            self.advance(punctuation.len());
        }
        is_next
    }

    pub fn expect(&mut self, punctuation: &str) -> Parsed<()> {
        if self.eat(punctuation) { Ok(()) } else { self.expected(&format!("`{punctuation}`")) }
    }

    pub fn sees_line_end(&self) -> bool {
        self.is_done() || self.sees("\n")
    }

    pub fn skip_empty_lines(&mut self) {
        while self.eat("\n") {}
    }

    pub fn end_line(&mut self) -> Parsed<()> {
        if !self.sees_line_end() {
            return self.expected("the end of the line");
        }
        self.skip_empty_lines();
        Ok(())
    }

    /// Goes past the item's last line. It gives up where brackets do not match, which the item's own parser reports.
    pub fn skip_item(&mut self) -> bool {
        self.skip_line(|_| false)
    }

    /// Goes past the `{` that ends a function's header, if there is one.
    pub fn skip_to_body(&mut self) -> bool {
        let mut has_body = false;
        self.skip_line(|s| {
            has_body = s.sees_line_end();
            has_body
        });
        has_body
    }

    /// Goes to the next line outside all brackets, or past an outermost `{` at which `stops` holds.
    fn skip_line(&mut self, mut stops: impl FnMut(&Self) -> bool) -> bool {
        let mut depth = 0u32;
        while depth > 0 || !self.sees_line_end() {
            if self.sees("\"") {
                if self.bytes().is_err() {
                    return false;
                }
                continue;
            }
            let end = self.rest().find(['{', '}', '(', ')', '"', '#', '\n']).unwrap_or(self.rest().len());
            match self.advance(if self.is_done() { 0 } else { end.max(1) }).text {
                "{" if depth == 0 && stops(self) => break,
                "{" | "(" => depth += 1,
                "}" | ")" if depth > 0 => depth -= 1,
                "}" | ")" | "" => return false,
                _ => {}
            }
        }
        self.skip_empty_lines();
        true
    }

    /// Items up to `close`, with commas between them. They may span lines.
    pub fn list(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Parsed<()>) -> Parsed<()> {
        self.skip_empty_lines();
        while !self.eat(close) {
            item(self)?;
            self.skip_empty_lines();
            if !self.eat(",") && !self.sees(close) {
                return self.expected(&format!("`,` or `{close}`"));
            }
            self.skip_empty_lines();
        }
        Ok(())
    }

    fn name_length(&self) -> usize {
        self.rest().find(|c| !is_name_char(c)).unwrap_or(self.rest().len())
    }

    pub fn try_name(&mut self) -> Option<Token<'a>> {
        self.rest()
            .starts_with(|c: char| is_name_char(c) && !c.is_ascii_digit())
            .then(|| self.advance(self.name_length()))
    }

    pub fn name(&mut self, what: &str) -> Parsed<Token<'a>> {
        self.try_name().map_or_else(|| self.expected(what), Ok)
    }

    /// Takes a name if `punctuation` follows it, and that too.
    pub fn name_before(&mut self, punctuation: &str) -> Option<Token<'a>> {
        let mut ahead = *self;
        ahead.try_name().filter(|_| ahead.eat(punctuation)).inspect(|_| *self = ahead)
    }

    /// Takes a name if `meaning` knows it.
    pub fn word<T>(&mut self, meaning: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        let mut ahead = *self;
        meaning(ahead.try_name()?.text).inspect(|_| *self = ahead)
    }

    pub fn eat_word(&mut self, word: &str) -> bool {
        self.word(|found| (found == word).then_some(())).is_some()
    }

    /// Takes `key=`.
    pub fn eat_key(&mut self, key: &str) -> bool {
        let mut ahead = *self;
        let is_next = ahead.eat_word(key) && ahead.eat("=");
        if is_next {
            *self = ahead;
        }
        is_next
    }

    pub fn try_keyword<T: Keyword>(&mut self) -> Option<T> {
        self.word(|found| T::WORDS.iter().find(|entry| entry.1 == found).map(|entry| entry.0))
    }

    pub fn keyword<T: Keyword>(&mut self) -> Parsed<T> {
        let words = || T::WORDS.iter().map(|entry| entry.1).collect::<Vec<_>>().join(", ");
        self.try_keyword().map_or_else(|| self.expected(&format!("one of {}", words())), Ok)
    }

    /// Turns on the switch whose word is next, if one is.
    pub fn eat_switch<const N: usize>(&mut self, switches: [(&str, &mut bool); N]) -> bool {
        switches.into_iter().find(|(word, _)| self.eat_word(word)).map(|(_, is_on)| *is_on = true).is_some()
    }

    pub fn try_number(&mut self) -> Option<Token<'a>> {
        let digits = self.rest().strip_prefix(['-', '+']).unwrap_or(self.rest());
        if !digits.starts_with(|c: char| c.is_ascii_digit()) {
            return None;
        }
        let is_exponent = |at: usize| !digits.starts_with("0x") && digits[..at].ends_with(['e', 'E']);
        let end =
            digits.char_indices().find(|&(at, c)| !(is_name_char(c) || matches!(c, '-' | '+') && is_exponent(at)));
        Some(self.advance(self.rest().len() - digits.len() + end.map_or(digits.len(), |(at, _)| at)))
    }

    pub fn integer_in(&mut self, least: i128, most: i128) -> Parsed<i128> {
        let Some(token) = self.try_number() else { return self.expected("a number") };
        let (is_negative, size) = token.integer()?;
        let number = i128::try_from(size).ok().map(|size| if is_negative { -size } else { size });
        let number = number.filter(|number| (least..=most).contains(number));
        number.map_or_else(|| fail(token.at, format!("the number must be from {least} to {most}")), Ok)
    }

    pub fn u32(&mut self) -> Parsed<u32> {
        Ok(self.integer_in(0, u32::MAX.into())? as u32)
    }

    pub fn size(&mut self) -> Parsed<u64> {
        Ok(self.integer_in(0, MAX_OBJECT_BYTES.into())? as u64)
    }

    pub fn align(&mut self) -> Parsed<Align> {
        let (at, bytes) = (self.at, self.integer_in(1, MAX_ALIGN)? as u64);
        if bytes.is_power_of_two() { Ok(Align::of(bytes)) } else { fail(at, "an alignment must be a power of two") }
    }

    /// The `+8` of `@table+8`, or 0.
    pub fn offset(&mut self) -> Parsed<i64> {
        if self.is_attached() && (self.sees("+") || self.sees("-") && !self.sees("->")) {
            return Ok(self.integer_in(i64::MIN.into(), i64::MAX.into())? as i64);
        }
        Ok(0)
    }

    pub fn bytes(&mut self) -> Parsed<Vec<u8>> {
        if !self.sees("\"") {
            return self.expected("a string");
        }
        let (source, mut bytes, mut at) = (self.rest().as_bytes(), Vec::new(), 1);
        let hex = |digit: u8| char::from(digit).to_digit(16).unwrap_or(0) as u8;
        loop {
            let (byte, length) = match source[at..] {
                [] | [b'\n', ..] => return fail(self.at, "the string does not end on its line"),
                [b'"', ..] => break,
                [b'\\', b'n', ..] => (b'\n', 2),
                [b'\\', b'r', ..] => (b'\r', 2),
                [b'\\', b't', ..] => (b'\t', 2),
                [b'\\', b'0', ..] => (0, 2),
                [b'\\', byte @ (b'\\' | b'"' | b'\''), ..] => (byte, 2),
                [b'\\', b'x', a, b, ..] if a.is_ascii_hexdigit() && b.is_ascii_hexdigit() => (hex(a) << 4 | hex(b), 4),
                [b'\\', ..] => return fail(self.at + at, r#"expected one of \n, \r, \t, \0, \\, \", \' or \xNN"#),
                [byte, ..] => (byte, 1),
            };
            bytes.push(byte);
            at += length;
        }
        self.advance(at + 1);
        Ok(bytes)
    }

    pub fn string(&mut self) -> Parsed<String> {
        let at = self.at;
        let text = String::from_utf8(self.bytes()?).ok().filter(|text| !text.contains('\0'));
        text.map_or_else(|| fail(at, "this string must be UTF-8 without a zero byte"), Ok)
    }

    /// `@name` or `@"name"`
    pub fn symbol_name(&mut self) -> Parsed<Name> {
        let at = self.at;
        if !self.eat("@") {
            return self.expected("a symbol, such as `@name`");
        }
        let is_attached = self.is_attached();
        let name: Name =
            if self.sees("\"") { self.string()?.into() } else { self.advance(self.name_length()).text.into() };
        if name.is_empty() || !is_attached { fail(at, "expected a name after `@`") } else { Ok(name) }
    }
}

impl Token<'_> {
    /// Whether the number is negative, and its magnitude.
    fn integer(self) -> Parsed<(bool, u128)> {
        let digits = self.text.trim_start_matches(['-', '+']);
        let (digits, radix) = digits.strip_prefix("0x").map_or((digits, 10), |hex| (hex, 16));
        match u128::from_str_radix(&digits.replace('_', ""), radix) {
            Ok(size) => Ok((self.text.starts_with('-'), size)),
            Err(_) => fail(self.at, "expected an integer of at most 128 bits"),
        }
    }

    /// The number as the sign-extended bits of a scalar type.
    pub fn bits(self, ty: Type) -> Parsed<i128> {
        if !ty.is_data() || ty.as_aggregate().is_some() {
            return fail(self.at, format!("a number cannot have the type {ty}"));
        }
        let ty = ty.lane();
        if ty.is_float() && !self.text.starts_with("0x") {
            let bits = match ty {
                Type::F32 => {
                    self.text.parse().ok().filter(|x: &f32| x.is_finite()).map(|x| (x.to_bits() as i32).into())
                }
                Type::F64 => {
                    self.text.parse().ok().filter(|x: &f64| x.is_finite()).map(|x| (x.to_bits() as i64).into())
                }
                _ => return fail(self.at, format!("write the bits of an {ty} in hexadecimal")),
            };
            return bits.map_or_else(|| fail(self.at, format!("expected a decimal number that fits in {ty}")), Ok);
        }
        let (is_negative, size) = self.integer()?;
        let unused = 128u32.saturating_sub(ty.bits());
        if size > if is_negative { 1 << 127 >> unused } else { u128::MAX >> unused } {
            return fail(self.at, format!("the number does not fit in {ty}"));
        }
        Ok((if is_negative { size.wrapping_neg() } else { size } as i128) << unused >> unused)
    }
}
