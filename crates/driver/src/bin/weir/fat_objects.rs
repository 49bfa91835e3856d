//! The objects of `-flto`. Each is an ordinary object with its bitcode after the end, where other tools do not look.
//!
//! ```text
//! ELF file | bitcode | Trailer | its length in 4 bytes | MAGIC
//! ```
//!
//! A tool that rewrites the object, such as `objcopy` or `ld -r`, drops the bitcode, which may no longer agree with the rest.
//! The object also has a mark, which shows in the output of a link that takes the object.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use object::ReadRef;
use serde::{Deserialize, Serialize};
use weir_db::{checksum, decode, encode, fingerprint};
use weir_driver::program::{Flags, Member};
use weir_ir::{Data, Definition, Linkage, Module, Symbol, SymbolInfo};
use weir_object::MARK_SECTION;

/// Its last byte changes with the form of the trailer.
const MAGIC: &[u8; 8] = b"weirlto1";
const TAIL_BYTES: u64 = (size_of::<u32>() + MAGIC.len()) as u64;

pub type Mark = [u8; 16];

#[derive(Serialize, Deserialize)]
struct Trailer {
    bitcode_bytes: u64,
    checksum: u128,
    flags: Flags,
}

/// What follows an object.
pub struct Appendix {
    bitcode: Vec<u8>,
    trailer: Trailer,
}

impl Appendix {
    pub fn new(bitcode: Vec<u8>, flags: Flags) -> Self {
        Self { trailer: Trailer { bitcode_bytes: bitcode.len() as u64, checksum: checksum(&bitcode), flags }, bitcode }
    }

    pub fn mark(&self, module: &mut Module) {
        let bytes = self.trailer.mark().to_vec();
        let data = Data { size: bytes.len() as u64, bytes, read_only: true, ..Data::default() };
        let info = SymbolInfo {
            linkage: Linkage::Private,
            retain: true,
            section: Some(MARK_SECTION.into()),
            ..SymbolInfo::default()
        };
        module.symbols.push(Symbol {
            name: MARK_SECTION.into(),
            info,
            definition: Definition::Data(Some(data.into())),
        });
    }

    pub fn append_to(&self, object: &mut Arc<Vec<u8>>) {
        let trailer = encode(&self.trailer);
        let length = (trailer.len() as u32).to_le_bytes();
        let parts: [&[u8]; 5] = [object, &self.bitcode, &trailer, &length, MAGIC];
        *object = parts.concat().into();
    }
}

impl Trailer {
    fn mark(&self) -> Mark {
        fingerprint(self).to_le_bytes()
    }
}

/// The module of the object that is these `bytes` of `data`, which is the file `path`.
pub fn member<'a>(data: impl ReadRef<'a>, path: &Path, bytes: Range<u64>, name: String) -> Option<(Mark, Member)> {
    let before = |end: u64, length: u64| end.checked_sub(length).filter(|&start| start >= bytes.start);
    let tail = before(bytes.end, TAIL_BYTES)?;
    let length = data.read_bytes_at(tail, TAIL_BYTES).ok()?.strip_suffix(MAGIC)?;
    let end = before(tail, u32::from_le_bytes(length.try_into().ok()?).into())?;
    let (trailer, _) = decode::<Trailer>(data.read_bytes_at(end, tail - end).ok()?)?;
    let (mark, bytes) = (trailer.mark(), before(end, trailer.bitcode_bytes)?..end);
    let file = std::path::absolute(path).ok()?;
    Some((mark, Member { name, file, bytes, checksum: trailer.checksum, only_lends: false, flags: trailer.flags }))
}
