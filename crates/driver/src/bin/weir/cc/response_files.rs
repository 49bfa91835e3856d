//! `@FILE` arguments, which stand for the words in the file.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use anyhow::{Context, Result, ensure};

/// Also ends a file that names itself.
const MOST_FILES: usize = 2000;

pub fn expand(mut pending: Vec<OsString>) -> Result<Vec<OsString>> {
    pending.reverse();
    let (mut expanded, mut files) = (Vec::new(), 0);
    while let Some(argument) = pending.pop() {
        // As in other compilers, `@word` is an ordinary argument if there is no such file.
        match argument.as_bytes().strip_prefix(b"@").map(OsStr::from_bytes) {
            Some(path) if std::path::Path::new(path).exists() => {
                files += 1;
                ensure!(
                    files <= MOST_FILES,
                    "{}: more than {MOST_FILES} response files; does one name itself?",
                    path.display()
                );
                let text = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
                // Tools on Windows write UTF-16. Without a mark the bytes stay as they are, since paths may be any.
                let decoded = encoding_rs::Encoding::for_bom(&text).map(|(encoding, _)| encoding.decode(&text).0);
                pending.extend(words(decoded.as_ref().map_or(&text, |decoded| decoded.as_bytes())).into_iter().rev());
            }
            _ => expanded.push(argument),
        }
    }
    Ok(expanded)
}

/// Splits at blanks outside quotes. Unlike in a shell, a backslash escapes in single quotes too, and `#` is ordinary.
fn words(text: &[u8]) -> Vec<OsString> {
    let mut bytes = text.iter().copied();
    let (mut words, mut word, mut quote) = (Vec::new(), None::<Vec<u8>>, None);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => word.get_or_insert_default().extend(bytes.next()),
            _ if quote == Some(byte) => quote = None,
            b'"' | b'\'' if quote.is_none() => {
                word.get_or_insert_default();
                quote = Some(byte);
            }
            _ if quote.is_none() && byte.is_ascii_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words.into_iter().chain(word).map(OsString::from_vec).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn quotes_and_escapes_join_words() {
        let words = super::words("-c\r\n\t'a b'.c -DX=\\\"y\\\" \"it's\" #1 a\\ b".as_bytes());
        assert_eq!(words, ["-c", "a b.c", "-DX=\"y\"", "it's", "#1", "a b"]);
    }
}
