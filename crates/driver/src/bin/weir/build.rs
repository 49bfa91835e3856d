//! `weir build` and `weir run`, and the options of every command that compiles one file.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use weir_driver::Config;

use crate::cc::CommandLine;
use crate::compiler::Compiler;
use crate::frontend::Source;
use crate::{Status, output, store, toolchain, watch};

#[derive(clap::Args)]
pub struct FileOptions {
    /// A .c, .bc, .ll or .ssa file
    pub file: PathBuf,
    #[command(flatten)]
    pub compile: CompileOptions,
}

#[derive(clap::Args)]
pub struct CompileOptions {
    /// Every level but 0 optimizes, and g keeps each variable in sight [default: 2]
    #[arg(short = 'O', value_parser = ["0", "1", "2", "3", "s", "z", "g"], overrides_with = "level")]
    level: Option<String>,
    /// The CPU and system to compile for [default: the file's, or else this machine's]
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
    /// How many threads to use [default: all cores]
    #[arg(short, long, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// Neither read nor write the store
    #[arg(long)]
    pub no_cache: bool,
    /// Verify the IR after each pass, and check each register allocation
    #[arg(long)]
    verify: bool,
    /// Write a Chrome trace, which Perfetto opens
    #[arg(long, value_name = "FILE")]
    pub trace: Option<PathBuf>,
    /// Ask clang for debug information
    #[arg(short = 'g', help_heading = "For C files")]
    pub debug: bool,
    /// Search this folder for headers
    #[arg(short = 'I', value_name = "FOLDER", help_heading = "For C files")]
    includes: Vec<OsString>,
    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]", help_heading = "For C files")]
    macros: Vec<OsString>,
    /// Any other flag of `weir cc`
    #[arg(long = "cflag", value_name = "FLAG", allow_hyphen_values = true, help_heading = "For C files")]
    flags: Vec<OsString>,
}

#[derive(clap::Args)]
pub struct BuildOptions {
    /// The object to write [default: the file's name, with .o]
    #[arg(short)]
    output: Option<PathBuf>,
    /// Write assembler text, by default to the file's name with .s
    #[arg(short = 'S')]
    text: bool,
    /// Build again whenever the file or one of its headers changes
    #[arg(long)]
    watch: bool,
    #[command(flatten)]
    file: FileOptions,
}

#[derive(clap::Args)]
pub struct RunOptions {
    #[command(flatten)]
    file: FileOptions,
    /// For the program
    #[arg(last = true)]
    arguments: Vec<OsString>,
}

pub fn build(options: &BuildOptions) -> Result<()> {
    let (mut compiler, mut source) = options.file.prepare()?;
    let object = options.output.clone().unwrap_or_else(|| output::default_object(&source.path));
    let object = if options.text && options.output.is_none() { object.with_extension("s") } else { object };
    if options.text {
        source.flags.push("-S".into());
        compiler.write_text();
    }
    if options.watch { watch::run(&mut compiler, &source, &object) } else { compiler.build(&source, &object).map(drop) }
}

/// Ends with the program's status, or as a shell does if a signal stopped it.
pub fn run(options: &RunOptions) -> Result<Status> {
    let (mut compiler, source) = options.file.prepare()?;
    let scratch = weir_driver::Scratch::new()?;
    let object = scratch.path().join(output::default_object(&source.path));
    let executable = object.with_extension("");
    compiler.load_every_module();
    compiler.build_as(&source, &object, &output::default_object(&source.path))?;
    let target = compiler.session().context("LLVM has compiled it for a target that Weir does not know")?.target();
    // An executable at a fixed address takes objects of every relocation model.
    let arguments = [vec![object.into(), "-no-pie".into(), "-lm".into()], options.file.compile.link_flags()].concat();
    toolchain::link(toolchain::any_linker(target)?, &arguments, &executable)?;
    let status = toolchain::runner(target, &executable)?
        .args(&options.arguments)
        .status()
        .context("cannot start the program")?;
    if let Some(signal) = status.signal() {
        eprintln!("weir: {} was stopped by {status}", source.path.display());
        return Ok(128 + signal);
    }
    Ok(status.code().unwrap_or(1))
}

impl FileOptions {
    fn prepare(&self) -> Result<(Compiler, Source)> {
        let is_missing = !self.file.exists();
        ensure!(
            is_missing || crate::cc::is_code(&self.file),
            "{}: expected a .c, .bc, .ll or .ssa file",
            self.file.display()
        );
        self.compile.prepare(Source { path: self.file.clone(), language: None, flags: Vec::new() }, &[])
    }
}

impl CompileOptions {
    /// The options override the flags of `source`, and the flags `after` override both.
    pub fn prepare(&self, source: Source, after: &[OsString]) -> Result<(Compiler, Source)> {
        std::fs::metadata(&source.path).with_context(|| format!("cannot read {}", source.path.display()))?;
        let mut words = [vec!["-O2".into(), "-Qunused-arguments".into()], source.flags].concat();
        words.extend(self.level.iter().map(|level| format!("-O{level}").into()));
        words.extend(self.debug.then(|| "-g".into()));
        words.extend(self.target.iter().map(|triple| format!("--target={triple}").into()));
        words.extend(self.includes.iter().flat_map(|folder| ["-I".into(), folder.clone()]));
        words.extend(self.macros.iter().flat_map(|definition| ["-D".into(), definition.clone()]));
        let line = CommandLine::parse([&words, &self.flags, after].concat())?;
        ensure!(
            line.inputs().next().is_none() && line.output.is_none() && line.database_entry.is_none(),
            "the compiler flags must name no input or output file"
        );
        let config = Config {
            verify: self.verify,
            target: self.target.clone(),
            store: store::folder().filter(|_| !self.no_cache),
            assembler_text: line.wants_text(),
            ..Config::default()
        };
        let source = Source { flags: line.flags(), ..source };
        Ok((Compiler::new(config, self.jobs, self.trace.clone())?, source))
    }

    fn link_flags(&self) -> Vec<OsString> {
        let is_for_linker = |flag: &&OsString| {
            ["-l", "-L", "-Wl,", "-static", "-pthread"].iter().any(|start| flag.to_string_lossy().starts_with(start))
        };
        self.flags.iter().filter(is_for_linker).cloned().collect()
    }
}
