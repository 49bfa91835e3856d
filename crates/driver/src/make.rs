//! The rule for make in which clang or the assembler lists the files that it read.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

/// Clang begins a new line before a name that would end past this column.
const LAST_COLUMN: usize = 72;
const CONTINUATION: &[u8] = b" \\\n ";

pub struct Rule {
    /// As they are written, with the colon.
    targets: Vec<u8>,
    pub files: Vec<PathBuf>,
    /// Each file but the first also has a rule of its own, so that make goes on once it is deleted.
    has_empty_rules: bool,
}

impl Rule {
    pub fn parse(text: &[u8]) -> Option<Self> {
        let (targets, mut rest) = text.split_at(text.windows(2).position(|pair| pair == b": ")? + 1);
        let (mut files, mut name) = (Vec::new(), Vec::new());
        loop {
            let (byte, length) = match *rest {
                [b'\\', escaped @ (b' ' | b'#'), ..] | [b'$', escaped @ b'$', ..] => (Some(escaped), 2),
                [b'\\', b'\n', ..] => (None, 2),
                [b' ' | b'\n', ..] => (None, 1),
                [plain, ..] => (Some(plain), 1),
                [] => return None,
            };
            match byte {
                Some(byte) => name.push(byte),
                None if name.is_empty() => {}
                None => files.push(OsString::from_vec(std::mem::take(&mut name)).into()),
            }
            if let [b'\n', after @ ..] = rest {
                return Some(Self { targets: targets.into(), files, has_empty_rules: !after.is_empty() });
            }
            rest = &rest[length..];
        }
    }

    /// In clang's layout.
    pub fn text(&self) -> Vec<u8> {
        let mut text = self.targets.clone();
        let mut column = text.iter().rev().take_while(|&&byte| byte != b'\n').count();
        for file in &self.files {
            let length = file.as_os_str().len();
            if column + length > LAST_COLUMN {
                text.extend(CONTINUATION);
                column = " ".len() + 1;
            }
            text.push(b' ');
            text.extend(escaped(file));
            column += length + 1;
        }
        text.push(b'\n');
        for file in self.files.iter().skip(1).filter(|_| self.has_empty_rules) {
            text.extend(escaped(file).chain(*b":\n"));
        }
        text
    }
}

fn escaped(file: &Path) -> impl Iterator<Item = u8> {
    let prefix = |byte| match byte {
        b' ' | b'#' => Some(b'\\'),
        b'$' => Some(b'$'),
        _ => None,
    };
    file.as_os_str().as_bytes().iter().flat_map(move |&byte| prefix(byte).into_iter().chain([byte]))
}
