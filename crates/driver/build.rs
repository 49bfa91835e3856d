//! Identifies this build of the compiler by its sources, so that the store never serves another build's code.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
};

use xxhash_rust::xxh3::Xxh3;

/// The other crates that decide what the store holds.
const CRATES: [&str; 8] = ["db", "ir", "llvm", "object", "passes", "rulegen", "targets", "tools"];

fn main() -> io::Result<()> {
    let mut hasher = Xxh3::new();
    hasher.update(env!("CARGO_PKG_VERSION").as_bytes());
    let version = env!("CARGO_PKG_VERSION");
    // A checkout, a vendored copy and an unpacked package name their folders differently.
    let folders =
        CRATES.map(|name| [format!("../{name}"), format!("../weir-{name}"), format!("../weir-{name}-{version}")]);
    let folders = folders.as_flattened().iter().map(String::as_str).chain(["."]);
    let sources = folders.flat_map(|folder| ["src", "build.rs"].map(|part| Path::new(folder).join(part)));
    let lock_files = ["Cargo.lock", "../../Cargo.lock"].map(PathBuf::from);
    for path in sources.chain(lock_files).filter(|path| path.exists()) {
        println!("cargo::rerun-if-changed={}", path.display());
        hash(&path, &mut hasher)?;
    }
    let out = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    fs::write(Path::new(&out).join("compiler_id"), hasher.digest128().to_le_bytes())
}

fn hash(path: &Path, hasher: &mut Xxh3) -> io::Result<()> {
    hasher.update(path.file_name().unwrap_or_default().as_encoded_bytes());
    if !path.is_dir() {
        return fs::read(path).map(|bytes| hasher.update(&bytes));
    }
    let mut paths = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    paths.iter().try_for_each(|path| hash(path, hasher))
}
