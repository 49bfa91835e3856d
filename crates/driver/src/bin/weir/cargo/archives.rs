//! Rlibs and static libraries, whose members may be bitcode.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use object::ReadRef;
use object::read::archive::{ArchiveFile, ArchiveMember};

use crate::compiler::Compiler;

pub struct Archive<'a> {
    pub bitcode: Vec<ArchiveMember<'a>>,
    /// Objects, such as those of a C library that a build script made.
    pub native: Vec<ArchiveMember<'a>>,
    /// What the members define.
    pub symbols: Vec<&'a str>,
}

impl<'a> Archive<'a> {
    pub fn read(data: impl ReadRef<'a>) -> Result<Self> {
        let file = ArchiveFile::parse(data)?;
        let mut archive = Self { bitcode: Vec::new(), native: Vec::new(), symbols: Vec::new() };
        for member in file.members() {
            let member = member?;
            match data.read_bytes_at(member.file_range().0, 4).unwrap_or_default() {
                start if weir_llvm::is_bitcode(start) => archive.bitcode.push(member),
                _ if member.name().starts_with(b"lib.rmeta") => {}
                _ => archive.native.push(member),
            }
        }
        for symbol in file.symbols()?.filter(|_| !archive.bitcode.is_empty()).into_iter().flatten() {
            archive.symbols.push(str::from_utf8(symbol?.name())?);
        }
        Ok(archive)
    }
}

/// Replaces the bitcode in a static library, which no linker of Weir's will see.
pub fn compile_in_place(library: &Path, optimize: bool) -> Result<()> {
    crate::archives::write(library, compile_members(library, optimize)?)
}

/// The members of a library, with objects for those that are bitcode.
pub fn compile_members(library: &Path, optimize: bool) -> Result<Vec<Vec<u8>>> {
    let bytes = fs::read(library).with_context(|| format!("cannot read {}", library.display()))?;
    let archive = Archive::read(&*bytes)?;
    let (mut members, mut compiler) = (Vec::new(), Compiler::new(super::config(optimize), None, None)?);
    for member in &archive.bitcode {
        let name = library.join(&*String::from_utf8_lossy(member.name()));
        members.push(compiler.build_needed(&name, member.data(&*bytes)?.into(), |_| true)?.to_vec());
    }
    for member in &archive.native {
        members.push(member.data(&*bytes)?.into());
    }
    Ok(members)
}
