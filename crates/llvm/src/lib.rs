//! Reads LLVM bitcode into Weir's SSA form.
//!
//! [`read`] parses the module's tables and then turns each function into a [`listing`]: its instructions, with every
//! module-wide number replaced by what it stands for. The hash of that listing is the function's fingerprint. To
//! decode a function, the listing is made again and translated. Translation sees nothing but the listing, so equal
//! fingerprints give equal functions.

#![warn(clippy::wildcard_imports)]

mod annotations;
mod attributes;
mod bitstream;
mod builtins;
mod codes;
mod constants;
mod coroutines;
mod data;
mod debug;
mod digest;
mod error;
mod features;
mod file;
mod flags;
mod globals;
mod instrument;
mod layout;
mod listing;
mod metadata;
mod module;
mod parse;
mod placement;
mod tables;
mod translate;
mod types;

use weir_ir::{Error, Module};

pub use self::instrument::Instrumentation;
pub use self::parse::{Watch, Watched};

/// Reads a bitcode file. What a function needs that Weir lacks is reported only when that function is decoded.
pub fn read(bytes: Vec<u8>) -> Result<Module, Error> {
    read_checking(bytes, &Instrumentation::default(), |_| Ok(()))
}

/// The same, with what is `asked` for. A triple that `check` refuses is reported before what else may be foreign in the file.
pub fn read_checking(
    bytes: Vec<u8>,
    asked: &Instrumentation,
    check: impl FnOnce(&str) -> Result<(), Error>,
) -> Result<Module, Error> {
    let _span = tracing::info_span!("read bitcode").entered();
    if !is_bitcode(&bytes) {
        return Err(Error::new("this is not LLVM bitcode"));
    }
    let file = file::File::read(bytes)?;
    if !file.triple.is_empty() {
        check(&file.triple)?;
    }
    module::build(file, asked)
}

/// The target that a bitcode file is for.
pub fn triple(bytes: Vec<u8>) -> Result<String, Error> {
    Ok(file::File::read(bytes)?.triple)
}

/// Whether `bytes` start like a bitcode file.
pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(b"BC\xc0\xde")
}
