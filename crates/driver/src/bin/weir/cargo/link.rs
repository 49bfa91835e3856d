//! The linker that rustc runs. It compiles the bitcode among its inputs, and leaves the rest to the system's.
//!
//! An optimized executable is compiled as a whole. Anything else is compiled crate by crate.
//! Rustc lists a crate before those that it depends on. So when a crate's turn comes, the objects so far name all
//! that is needed of it, and only that is compiled. The object is kept beside the rlib, under a hash of those names:
//! an rlib that is unchanged and used as before costs a look at its index.
//! A crate that is being edited comes in many `units`, which are kept one by one.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use object::{Object, ObjectSymbol, ReadCache};
use rustc_hash::FxHashSet;
use weir_driver::program::{Interest, Member, Program};
use weir_driver::{Config, Scratch, ir::RelocationModel};

use super::rlibs::{add_members, is_optimized, member, natives, objects_folder};
use super::{CRATE_BY_CRATE, USERS_LINKER, WITHOUT_UNWINDING, after, archives::Archive, config, units::Units};
use crate::{
    Status, cc, compiler::Compiler, fallback, linked::Linked, output, provenance::Provenance, toolchain, variable,
};

pub fn run(words: Vec<OsString>) -> Result<Status> {
    let mut words = cc::expand_response_files(words)?;
    let optimize = super::is_for_debugger() || !words.iter().any(|word| after(word, "-Wl,-plugin-opt=O0").is_some());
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
    let output = words.iter().skip_while(|&word| word != "-o").nth(1).map(PathBuf::from);
    let is_whole = optimize && !keeps_all && variable(CRATE_BY_CRATE).is_none();
    let (linked, mut arguments) = match output.as_ref().filter(|_| is_whole).map(|output| linker.whole(&words, output))
    {
        Some(Ok((linked, arguments))) => (Some(linked), arguments),
        Some(Err(error)) if !(fallback::is_on() && fallback::is_refusal(&error)) => return Err(error),
        // The fallback takes a crate at a time.
        _ => (None, linker.crate_by_crate(words, output.as_deref(), optimize)?),
    };
    if variable(WITHOUT_UNWINDING).is_some() {
        arguments.push(linker.unwinding_stand_ins()?.into());
    }
    let mut system = Command::new(variable(USERS_LINKER).unwrap_or("cc".into()));
    let _response_file = toolchain::add_arguments(&mut system, &arguments)?;
    toolchain::run(&mut system)?;
    linked.zip(output).into_iter().for_each(|(linked, output)| Provenance::Whole(linked).remember(&output));
    Ok(0)
}

/// `o` or `rlib`, for the inputs that may hold bitcode.
fn kind_of(path: &Path) -> Option<&str> {
    path.extension().filter(|_| path.is_file())?.to_str()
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
    fn crate_by_crate(&mut self, words: Vec<OsString>, output: Option<&Path>, optimize: bool) -> Result<Vec<OsString>> {
        let product = output.filter(|path| !output::is_special(path));
        let mut own = Units::new(product.unwrap_or(&self.scratch.path().join("product")), self.needs.is_shared)?;
        let mut arguments = Vec::new();
        for word in words {
            let path = Path::new(&word);
            let replacements = match kind_of(path) {
                Some("o") => vec![self.object(path, optimize, &mut own)?],
                Some("rlib") => self.library(path).with_context(|| path.display().to_string())?,
                _ => vec![word.into()],
            };
            arguments.extend(replacements.into_iter().map(OsString::from));
        }
        own.drop_unused();
        Ok(arguments)
    }

    /// Compiles all crates as one program. Its objects come first, since any may now need any archive.
    fn whole(&mut self, words: &[OsString], output: &Path) -> Result<(Linked, Vec<OsString>)> {
        let (mut members, mut fleeting, mut arguments, mut first) = (Vec::new(), Vec::new(), Vec::new(), None);
        for word in words {
            let (path, count, place) = (Path::new(word), members.len(), arguments.len());
            match kind_of(path) {
                Some("o") => match self.bitcode_in(path)? {
                    Some(bitcode) => {
                        fleeting.push(members.len());
                        members.push(member(path, 0..bitcode.len() as u64, weir_db::checksum(&bitcode), true));
                    }
                    None => self.needs.add(path).map(|()| arguments.push(word.clone()))?,
                },
                Some("rlib") => {
                    let rest = add_members(path, &mut members).with_context(|| path.display().to_string())?;
                    arguments.extend(rest.map(OsString::from));
                }
                _ => arguments.push(word.clone()),
            }
            first = first.or((members.len() > count).then_some(place));
        }
        let program = Program { members, relocation: RelocationModel::Pie, references: Vec::new() };
        let interest = |name: &str| if self.needs.include(name) { Interest::Needs } else { Interest::None };
        let (linked, objects) =
            Linked::build(&mut self.compiler, output, program, &interest, &fleeting, &self.scratch)?;
        self.compiler.set_module_aside();
        let first = first.unwrap_or(0);
        arguments.splice(first..first, objects.into_iter().map(OsString::from));
        Ok((linked, arguments))
    }

    /// The contents of the object `path`, if they are bitcode.
    fn bitcode_in(&mut self, path: &Path) -> Result<Option<Vec<u8>>> {
        let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        if weir_llvm::is_bitcode(&bytes) && variable(WITHOUT_UNWINDING).is_some() {
            self.triple = weir_llvm::triple(bytes.clone())?;
        }
        Ok(Some(bytes).filter(|bytes| weir_llvm::is_bitcode(bytes)))
    }

    fn object(&mut self, path: &Path, optimize: bool, units: &mut Units) -> Result<PathBuf> {
        let Some(bytes) = self.bitcode_in(path)? else { return self.needs.add(path).map(|()| path.into()) };
        self.unit(&member(path, 0..bytes.len() as u64, weir_db::checksum(&bytes), optimize), optimize, units)
    }

    /// The units of a crate need each other, so each exports all that it can.
    fn unit(&mut self, unit: &Member, optimize: bool, units: &mut Units) -> Result<PathBuf> {
        let object = units.object(weir_db::fingerprint(&(settings(), optimize, unit.checksum)));
        if !object.exists() {
            self.compiler.optimize(optimize);
            output::write(&object, &self.compiler.build_needed(Path::new(&unit.name), unit.bitcode()?, |_| true)?)?;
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
        crate::archives::write(
            &archive,
            ["rust_eh_personality", "_Unwind_Resume"].into_iter().map(compile).collect::<Result<_>>()?,
        )?;
        Ok(archive)
    }

    /// What the system's linker gets in the place of `rlib`.
    fn library(&mut self, rlib: &Path) -> Result<Vec<PathBuf>> {
        let file = ReadCache::new(fs::File::open(rlib)?);
        let archive = Archive::read(&file)?;
        let mut inputs = match &archive.bitcode[..] {
            [] => return Ok(vec![rlib.into()]),
            [only] => vec![self.needed_part(rlib, &archive.symbols, || Ok(only.data(&file)?.into()))?],
            _ => self.units_of(rlib)?,
        };
        inputs.extend(natives(rlib, &archive, &file)?);
        Ok(inputs)
    }

    /// The object of a crate that is one unit, with those of its `symbols` that are needed.
    fn needed_part(&mut self, rlib: &Path, symbols: &[&str], bitcode: impl Fn() -> Result<Vec<u8>>) -> Result<PathBuf> {
        let needed: Vec<_> = symbols.iter().filter(|name| self.needs.include(name)).collect();
        let stamp = weir_db::file_stamp(&rlib.metadata()?);
        let key = weir_db::fingerprint(&(settings(), stamp, self.needs.is_shared, needed));
        let object = objects_folder(rlib).join(format!("{key:032x}.o"));
        if !object.exists() {
            fs::create_dir_all(objects_folder(rlib))?;
            self.compiler.optimize(is_optimized(rlib));
            output::write(&object, &self.compiler.build_needed(rlib, bitcode()?, |name| self.needs.include(name))?)?;
        }
        self.needs.add(&object)?;
        Ok(object)
    }

    fn units_of(&mut self, rlib: &Path) -> Result<Vec<PathBuf>> {
        let (mut members, mut units) = (Vec::new(), Units::new(rlib, self.needs.is_shared)?);
        add_members(rlib, &mut members)?;
        let objects = members.iter().map(|it| self.unit(it, is_optimized(rlib), &mut units)).collect::<Result<_>>()?;
        units.drop_unused();
        Ok(objects)
    }
}

/// What an object depends on besides its bitcode.
fn settings() -> impl serde::Serialize {
    (weir_driver::COMPILER, ["WEIR_VERIFY", "WEIR_BISECT", "WEIR_FALLBACK"].map(variable))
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
