//! Assembly is written for LLVM's assembler, which reads a few things differently from GNU's.

/// The same assembly, as the GNU assembler must be given it. Every line stays a line.
pub fn for_gnu(assembly: &str) -> String {
    let plain = without_line_comments(assembly);
    // Without its argument, GNU's takes `rax` for a symbol.
    let lines = plain.split('\n').map(|line| {
        let statements =
            line.split(';').map(|it| if it.trim() == ".intel_syntax" { ".intel_syntax noprefix" } else { it });
        statements.collect::<Vec<_>>().join(";")
    });
    lines.collect::<Vec<_>>().join("\n")
}

/// LLVM's takes `//` for a comment on every CPU.
fn without_line_comments(mut rest: &str) -> String {
    let mut plain = String::with_capacity(rest.len());
    while let Some(start) = rest.find(['"', '/', '#']) {
        let (before, from) = rest.split_at(start);
        plain.push_str(before);
        let line_end = from.find('\n').unwrap_or(from.len());
        let (length, is_kept) = match from.as_bytes() {
            [b'/', b'/', ..] => (line_end, false),
            [b'/', b'*', ..] => (from[2..].find("*/").map_or(2, |end| end + 4), true),
            [b'"', ..] => (string_length(&from[..line_end]), true),
            [b'#', b' ', ..] => (line_end, true),
            _ => (1, true),
        };
        plain.push_str(if is_kept { &from[..length] } else { "" });
        rest = &from[length..];
    }
    plain + rest
}

/// The bytes of the string that opens `line`, or 1 if its quote is never closed.
fn string_length(line: &str) -> usize {
    let mut bytes = line.bytes().enumerate().skip(1);
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'"' => return at + 1,
            b'\\' => _ = bytes.next(),
            _ => {}
        }
    }
    1
}

#[cfg(test)]
mod tests {
    #[test]
    fn comments_go_and_strings_stay() {
        let text = ".intel_syntax\nmov rax, 8/2 // it's \"x\n.ascii \"a//\\\"//\" /* http://b */ // c";
        assert_eq!(super::for_gnu(text), ".intel_syntax noprefix\nmov rax, 8/2 \n.ascii \"a//\\\"//\" /* http://b */ ");
    }
}
