//! Identifies this build of the compiler by its sources, so that the store never serves another build's code.

use std::{env, fs, io, path::Path};

use xxhash_rust::xxh3::Xxh3;

/// The crates that decide what a function compiles to.
const CRATES: [&str; 7] = ["db", "driver", "ir", "llvm", "passes", "rulegen", "targets"];

fn main() -> io::Result<()> {
    let mut hasher = Xxh3::new();
    hasher.update(env!("CARGO_PKG_VERSION").as_bytes());
    for name in CRATES {
        // A checkout and an unpacked package name their folders differently.
        for folder in [name.to_owned(), format!("weir-{name}-{}", env!("CARGO_PKG_VERSION"))] {
            let sources = Path::new("..").join(folder).join("src");
            if sources.is_dir() {
                println!("cargo::rerun-if-changed={}", sources.display());
                hash_folder(&sources, &mut hasher)?;
            }
        }
    }
    let out = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    fs::write(Path::new(&out).join("compiler_id"), hasher.digest128().to_le_bytes())
}

fn hash_folder(folder: &Path, hasher: &mut Xxh3) -> io::Result<()> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    for path in paths {
        hasher.update(path.file_name().unwrap_or_default().as_encoded_bytes());
        if path.is_dir() { hash_folder(&path, hasher)? } else { hasher.update(&fs::read(&path)?) }
    }
    Ok(())
}
