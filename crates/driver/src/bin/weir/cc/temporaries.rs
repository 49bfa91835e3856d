//! `-save-temps`: the preprocessed source, the bitcode and the assembler text of each input. Weir needs none of these
//! files, so they are made afterwards.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use weir_driver::Config;

use super::arguments::{Input, Kind};
use crate::compiler::Compiler;
use crate::frontend::{Source, WITHOUT_LTO};
use crate::{output, store, toolchain};

#[derive(Clone, Copy)]
pub enum Folder {
    Working,
    OfOutput,
}

/// `object` has been made of `input` with `flags`, and other outputs are named after `stated`.
pub fn save(folder: Folder, input: &Input, flags: &[OsString], object: &Path, stated: &Path) -> Result<()> {
    ensure!(input.path != Path::new("-"), "cannot honour `-save-temps` for the standard input");
    let name = output::default_object(&input.path);
    let base = if let Folder::OfOutput = folder { stated.with_file_name(name) } else { name };
    // Neither an input nor what the user asked for may be overwritten.
    let is_free =
        |path: &PathBuf| [&input.path, object].iter().all(|other| output::ensure_distinct(other, path).is_ok());
    let path_for = |extension: &str| Some(base.with_extension(extension)).filter(is_free);
    // The warnings have been shown.
    let flags: Vec<_> =
        flags.iter().filter(|&flag| flag != "-c" && flag != "-S").cloned().chain(["-w".into()]).collect();
    let by_clang = |extension: &str, goal: &[&str]| {
        let Some(path) = path_for(extension) else { return Ok(()) };
        let mut clang = toolchain::clang()?;
        toolchain::run(clang.args(&flags).arg("-Qunused-arguments").args(goal).args(input.words()).arg("-o").arg(path))
    };
    let extension = input.path.extension().and_then(|it| it.to_str()).unwrap_or_default();
    match input.kind() {
        Kind::Assembly if extension != "s" => by_clang("s", &["-E"])?,
        Kind::Code => {
            if !["bc", "ll", "ssa", "i", "ii", "pcm"].contains(&extension) {
                let is_c = input.language.as_ref().map_or(extension == "c", |language| language == "c");
                by_clang(if is_c { "i" } else { "ii" }, &["-E"])?;
                by_clang("bc", &["-c", "-emit-llvm", "-Xclang", "-disable-llvm-passes", WITHOUT_LTO])?;
            }
            if let Some(text) = path_for("s") {
                let config = Config { store: store::folder(), assembler_text: true, ..Config::default() };
                let source =
                    Source { path: input.path.clone(), language: input.language.clone(), flags: flags.clone() };
                Compiler::new(config, None, None)?.build_as(&source, &text, stated)?;
            }
        }
        _ => {}
    }
    // When the command also links, the object is a temporary file too.
    path_for("o").filter(|_| object != stated).map_or(Ok(()), |path| output::write(&path, &std::fs::read(object)?))
}
