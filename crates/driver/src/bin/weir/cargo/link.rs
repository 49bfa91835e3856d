//! The linker that rustc runs. It compiles the bitcode among its inputs, and leaves the rest to the system's.
//!
//! Rustc lists a crate before those that it depends on. So when a crate's turn comes, the objects so far name all
//! that is needed of it, and only that is compiled. The object is kept beside the rlib, under a hash of those names:
//! an rlib that is unchanged and used as before costs a look at its index.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use object::{Object, ObjectSymbol, ReadCache};
use rustc_hash::FxHashSet;
use weir_driver::{Config, Scratch, ir::RelocationModel};

use super::{USERS_LINKER, WITHOUT_UNWINDING, after, archives, archives::Archive, config};
use crate::{Status, cc, compiler::Compiler, output, toolchain, variable};

/// The file in an rlib's folder that says to leave its code unoptimized.
const UNOPTIMIZED: &str = "unoptimized";

pub fn run(words: Vec<OsString>) -> Result<Status> {
    let mut words = cc::expand_response_files(words)?;
    let optimize = !words.iter().any(|word| after(word, "-Wl,-plugin-opt=O0").is_some());
    words.retain(|word| after(word, "-Wl,-plugin-opt=").is_none());
    let has = |flag: &str| words.iter().any(|word| word == flag);
    let is_shared = has("-shared");
    // Rustc leaves the flag out for `-C link-dead-code`.
    let keeps_all = is_shared || !has("-Wl,--gc-sections");
    // An rlib is made to suit any link, but now the link is known.
    let config = Config { relocation: (!is_shared).then_some(RelocationModel::Pie), ..config(optimize) };
    let (compiler, needs) =
        (Compiler::new(config, None, None)?, Needs { is_shared, keeps_all, undefined: FxHashSet::default() });
    let mut linker = Linker { compiler, scratch: Scratch::new()?, needs, triple: String::new() };
    let mut arguments = Vec::new();
    for word in words {
        let path = Path::new(&word);
        let replacements = match path.extension().filter(|_| path.is_file()).and_then(|found| found.to_str()) {
            Some("o") => vec![linker.object(path, optimize)?],
            Some("rlib") => linker.library(path).with_context(|| path.display().to_string())?,
            _ => vec![word.into()],
        };
        arguments.extend(replacements.into_iter().map(OsString::from));
    }
    if variable(WITHOUT_UNWINDING).is_some() {
        arguments.push(linker.unwinding_stand_ins()?.into());
    }
    let mut system = Command::new(variable(USERS_LINKER).unwrap_or("cc".into()));
    let _response_file = toolchain::add_arguments(&mut system, &arguments)?;
    toolchain::run(&mut system).map(|()| 0)
}

/// Drops the objects of an earlier build of `rlib`, and records how to compile this one.
pub fn note_rebuilt(rlib: &Path, optimize: bool) -> Result<()> {
    let folder = objects_folder(rlib);
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::create_dir(&folder)?;
    if optimize { Ok(()) } else { output::write(&folder.join(UNOPTIMIZED), &[]) }
}

fn objects_folder(rlib: &Path) -> PathBuf {
    rlib.with_extension("weir")
}

struct Linker {
    compiler: Compiler,
    scratch: Scratch,
    needs: Needs,
    /// That of the crate's own bitcode.
    triple: String,
}

struct Needs {
    is_shared: bool,
    keeps_all: bool,
    /// The symbols that the objects so far refer to.
    undefined: FxHashSet<String>,
}

impl Linker {
    fn object(&mut self, path: &Path, optimize: bool) -> Result<PathBuf> {
        let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        let mut object = path.to_owned();
        if weir_llvm::is_bitcode(&bytes) {
            if variable(WITHOUT_UNWINDING).is_some() {
                self.triple = weir_llvm::triple(bytes.clone())?;
            }
            object = self.scratch.path().join(path.file_name().unwrap_or_default());
            self.compile(path, bytes, optimize, &object)?;
        }
        self.needs.add(&object)?;
        Ok(object)
    }

    /// `core` and `alloc` come compiled to unwind. Link-time optimization would remove that, so a program without `std`
    /// need not define what it refers to. These are in an archive, and so are used only if nothing else has them.
    fn unwinding_stand_ins(&mut self) -> Result<PathBuf> {
        let archive = self.scratch.path().join("unwinding.a");
        let compile = |name| {
            let text = format!("target \"{}\"\nfunc @{name}() hidden {{\n Trap\n}}\n", self.triple);
            Ok(self.compiler.build_needed(Path::new(name), text.into(), |_| true)?.to_vec())
        };
        archives::write(
            &archive,
            ["rust_eh_personality", "_Unwind_Resume"].into_iter().map(compile).collect::<Result<_>>()?,
        )?;
        Ok(archive)
    }

    /// What the system's linker gets in the place of `rlib`.
    fn library(&mut self, rlib: &Path) -> Result<Vec<PathBuf>> {
        let file = ReadCache::new(fs::File::open(rlib)?);
        let archive = Archive::read(&file)?;
        if archive.bitcode.is_empty() {
            return Ok(vec![rlib.into()]);
        }
        let folder = objects_folder(rlib);
        fs::create_dir_all(&folder)?;
        let (optimize, stamp) = (!folder.join(UNOPTIMIZED).exists(), weir_db::file_stamp(&rlib.metadata()?));
        let needed: Vec<_> = archive.symbols.iter().filter(|name| self.needs.include(name)).collect();
        let debugging = ["WEIR_VERIFY", "WEIR_BISECT", "WEIR_FALLBACK"].map(variable);
        let key = weir_db::fingerprint(&(weir_driver::COMPILER, stamp, self.needs.is_shared, debugging, needed));
        let mut inputs = Vec::new();
        for (index, member) in archive.bitcode.iter().enumerate() {
            let object = folder.join(format!("{key:032x}-{index}.o"));
            if !object.exists() {
                // The members of an rlib that was not made with one unit need each other.
                self.needs
                    .undefined
                    .extend(archive.symbols.iter().filter(|_| archive.bitcode.len() > 1).map(|&name| name.into()));
                self.compile(rlib, member.data(&file)?.into(), optimize, &object)?;
            }
            self.needs.add(&object)?;
            inputs.push(object);
        }
        // Given the rlib itself, the linker might have LLVM compile the bitcode.
        if !archive.native.is_empty() {
            let natives = folder.join(format!("{:032x}.a", weir_db::fingerprint(&stamp)));
            if !natives.exists() {
                let members = archive.native.iter().map(|member| Ok(member.data(&file)?.into()));
                archives::write(&natives, members.collect::<Result<_>>()?)?;
            }
            inputs.push(natives);
        }
        Ok(inputs)
    }

    fn compile(&mut self, input: &Path, bitcode: Vec<u8>, optimize: bool, object: &Path) -> Result<()> {
        self.compiler.optimize(optimize);
        output::write(object, &self.compiler.build_needed(input, bitcode, |name| self.needs.include(name))?)
    }
}

impl Needs {
    /// Code in any language, and anywhere in the link, may use a name that is not mangled. The standard library
    /// comes last, and uses those that rustc makes in its own namespace for the allocator and the panic handler.
    fn include(&self, symbol: &str) -> bool {
        self.keeps_all
            || self.undefined.contains(symbol)
            || !weir_driver::is_of_rust(symbol)
            || symbol.contains("7___rustc")
    }

    fn add(&mut self, object: &Path) -> Result<()> {
        let file = ReadCache::new(fs::File::open(object)?);
        let parsed = object::File::parse(&file).with_context(|| format!("cannot read {}", object.display()))?;
        let undefined = parsed.symbols().filter(|symbol| symbol.is_undefined());
        self.undefined.extend(undefined.filter_map(|symbol| Some(symbol.name().ok()?.to_owned())));
        Ok(())
    }
}
