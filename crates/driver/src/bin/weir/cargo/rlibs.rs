//! What Weir keeps in a folder beside each rlib, and an rlib's part in a whole program.

use std::fs::{self, File};
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::Result;
use object::{Object, ObjectSection, ReadCache};
use weir_db::{checksum, decode, encode, file_stamp};
use weir_driver::program::{Flags, Member};

use super::{archives::Archive, config};
use crate::{output, store};

/// The file that says to leave the code unoptimized.
const UNOPTIMIZED: &str = "unoptimized";

/// How the parts of the standard library begin whose functions programs call often.
const LENDERS: [&str; 3] = ["libcore-", "liballoc-", "libstd-"];

/// Drops the objects of an earlier build of `rlib`, and records how to compile this one.
pub fn note_rebuilt(rlib: &Path, optimize: bool) -> Result<()> {
    let folder = objects_folder(rlib);
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::create_dir(&folder)?;
    if optimize { Ok(()) } else { output::write(&folder.join(UNOPTIMIZED), &[]) }
}

pub fn objects_folder(rlib: &Path) -> PathBuf {
    rlib.with_extension("weir")
}

pub fn is_optimized(rlib: &Path) -> bool {
    !objects_folder(rlib).join(UNOPTIMIZED).exists()
}

/// A file in the folder that holds for `rlib` as it is now.
fn stamped(rlib: &Path, extension: &str) -> Result<PathBuf> {
    fs::create_dir_all(objects_folder(rlib))?;
    Ok(objects_folder(rlib).join(format!("{:032x}.{extension}", file_stamp(&rlib.metadata()?))))
}

/// An archive of the members that are not bitcode. Given the rlib itself, the linker might have LLVM compile the others.
pub fn natives(rlib: &Path, archive: &Archive, file: &ReadCache<File>) -> Result<Option<PathBuf>> {
    if archive.native.is_empty() {
        return Ok(None);
    }
    let natives = stamped(rlib, "a")?;
    if !natives.exists() {
        let members = archive.native.iter().map(|member| Ok(member.data(file)?.into()));
        crate::archives::write(&natives, members.collect::<Result<_>>()?)?;
    }
    Ok(Some(natives))
}

pub fn member(file: &Path, bytes: Range<u64>, checksum: u128, optimize: bool) -> Member {
    let (name, file) = (store::key(file), std::path::absolute(file).unwrap_or_else(|_| file.into()));
    Member { name, file, bytes, checksum, only_lends: false, flags: Flags::of(&config(optimize)) }
}

/// Adds the bitcode of `rlib` to `members`, and returns what the linker is to get of the rest.
pub fn add_members(rlib: &Path, members: &mut Vec<Member>) -> Result<Option<PathBuf>> {
    let file = ReadCache::new(File::open(rlib)?);
    let archive = Archive::read(&file)?;
    if archive.bitcode.is_empty() {
        members.extend(lenders(rlib, &archive, &file)?);
        return Ok(Some(rlib.into()));
    }
    let record = stamped(rlib, "sums")?;
    let checksums: Vec<u128> = match fs::read(&record).ok().and_then(|bytes| Some(decode(&bytes)?.0)) {
        Some(known) => known,
        None => {
            let sums = archive.bitcode.iter().map(|it| Ok(checksum(it.data(&file)?))).collect::<Result<_>>()?;
            output::write(&record, &encode(&sums))?;
            sums
        }
    };
    let ranges = archive.bitcode.iter().map(|it| it.file_range()).map(|(start, size)| start..start + size);
    members.extend(ranges.zip(checksums).map(|(bytes, checksum)| member(rlib, bytes, checksum, is_optimized(rlib))));
    natives(rlib, &archive, &file)
}

/// The bitcode that the objects of the standard library hold beside their machine code.
fn lenders(rlib: &Path, archive: &Archive, file: &ReadCache<File>) -> Result<Vec<Member>> {
    let name = rlib.file_name().unwrap_or_default().to_string_lossy();
    let mut lenders = Vec::new();
    for native in archive.native.iter().filter(|_| LENDERS.iter().any(|start| name.starts_with(start))) {
        let (start, size) = native.file_range();
        let object = object::File::parse(file.range(start, size))?;
        if let Some((offset, size)) = object.section_by_name(".llvmbc").and_then(|section| section.file_range()) {
            let (bytes, stamp) = (start + offset..start + offset + size, file_stamp(&rlib.metadata()?));
            lenders
                .push(Member { only_lends: true, ..member(rlib, bytes, weir_db::fingerprint(&(stamp, start)), true) });
        }
    }
    Ok(lenders)
}
