//! How the commands that inspect code get from their inputs to loaded modules.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result, bail, ensure};
use weir_db::lock;
use weir_driver::Session;

use crate::build::{CompileOptions, FileOptions};
use crate::{compile_commands, compiler::Compiler, frontend::Source, jobs, provenance::Provenance};

#[derive(clap::Args)]
pub struct ProjectOptions {
    /// Take the file's flags from this compile_commands.json, or this folder's [default: the nearest]
    #[arg(short = 'p', long, value_name = "PATH", help_heading = "For C files")]
    compile_commands: Option<PathBuf>,
    /// Read no compile_commands.json
    #[arg(long, conflicts_with = "compile_commands", help_heading = "For C files")]
    no_compile_commands: bool,
    /// Flags of `weir cc`
    #[arg(last = true, value_name = "FLAGS")]
    compiler_flags: Vec<OsString>,
}

/// What a command needs of the modules that it loads.
#[derive(Clone, Copy)]
pub struct Wants {
    /// Source files are compiled with debug information.
    pub source: bool,
    pub stages: bool,
}

/// A module, with the name of its file.
pub type Loaded<'a> = (&'a str, &'a Session);

impl ProjectOptions {
    /// For a command that takes one module.
    pub fn prepare(&self, file: &FileOptions, wants_source: bool) -> Result<(Compiler, Source)> {
        let mut sources = self.sources(&file.file)?;
        let count = sources.len();
        let Some(source) = sources.pop().filter(|_| count == 1) else {
            bail!("{} stands for {count} modules; name the source of one, or use `weir sql`", file.file.display());
        };
        self.prepare_source(&file.compile, source, Wants { source: wants_source, stages: false })
    }

    /// The modules that `input` stands for, each with the flags that its project or its build gave it.
    pub fn sources(&self, input: &Path) -> Result<Vec<Source>> {
        let mut source = Source { path: input.into(), language: None, flags: Vec::new() };
        std::fs::metadata(input).with_context(|| format!("cannot read {}", input.display()))?;
        if source.is_source_text() && !self.no_compile_commands {
            source.flags = compile_commands::flags(input, self.compile_commands.as_deref())?;
        }
        if source.is_code() {
            Ok(vec![source])
        } else if compile_commands::is_database(input) {
            compile_commands::sources(input)
        } else {
            let expected = "a .c, .bc, .ll or .ssa file, a compile_commands.json, or what Weir made with this store";
            Provenance::of(input).with_context(|| format!("{}: expected {expected}", input.display()))?.sources(input)
        }
    }

    /// Loads the modules of `inputs` side by side, and hands them to `work`.
    pub fn with_modules<T>(
        &self,
        options: &CompileOptions,
        inputs: &[PathBuf],
        wants: Wants,
        work: impl FnOnce(&[Loaded]) -> Result<T>,
    ) -> Result<T> {
        let sources = inputs.iter().map(|input| self.sources(input)).collect::<Result<Vec<_>>>()?.concat();
        let names: Vec<String> = sources.iter().map(|source| name_from_here(&source.path)).collect();
        ensure!(!sources.is_empty(), "the input lists nothing that Weir compiles");
        let (mut compiler, first) = self.prepare_source(options, sources[0].clone(), wants)?;
        if sources.len() > 1 {
            compiler.use_all_threads();
        }
        compiler.with_module(&first, |first| {
            let others = self.load_beside(first, options, &sources[1..], wants)?;
            let sessions = std::iter::once(&*first).chain(&others);
            let answer = work(&names.iter().map(String::as_str).zip(sessions).collect::<Vec<_>>());
            // The process is about to end, and freeing the databases would only delay that.
            std::mem::forget(others);
            answer
        })
    }

    fn load_beside(
        &self,
        first: &mut Session,
        options: &CompileOptions,
        sources: &[Source],
        wants: Wants,
    ) -> Result<Vec<Session>> {
        let (first, waiting) = (Mutex::new(first), Mutex::new(sources.iter().enumerate()));
        let load = |source: &Source| {
            let (mut compiler, source) = self.prepare_source(options, source.clone(), wants)?;
            compiler.with_module(&source, |_| Ok(()))?;
            let mut session = compiler.take_session().expect("it has just loaded a module");
            session.rest_beside(&lock(&first));
            anyhow::Ok(session)
        };
        let next = || lock(&waiting).next();
        let load_some =
            || std::iter::from_fn(next).map(|(number, source)| Ok((number, load(source)?))).collect::<Result<Vec<_>>>();
        let allowance = jobs::claim(options.jobs);
        let mut loaded = std::thread::scope(|scope| {
            let loaders: Vec<_> = (0..allowance.threads.min(sources.len())).map(|_| scope.spawn(load_some)).collect();
            let joined = loaders
                .into_iter()
                .map(|loader| loader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            joined.collect::<Result<Vec<_>>>().map(|parts| Vec::from_iter(parts.into_iter().flatten()))
        })?;
        loaded.sort_by_key(|(number, _)| *number);
        Ok(loaded.into_iter().map(|(_, session)| session).collect())
    }

    fn prepare_source(&self, options: &CompileOptions, mut source: Source, wants: Wants) -> Result<(Compiler, Source)> {
        source.flags.extend((wants.source && source.is_source_text()).then(|| "-g".into()));
        let (mut compiler, source) = options.prepare(source, &self.compiler_flags)?;
        if wants.stages {
            compiler.keep_stages();
        }
        Ok((compiler, source))
    }
}

fn name_from_here(path: &Path) -> String {
    let within = std::env::current_dir().ok().and_then(|folder| path.strip_prefix(folder).ok());
    within.unwrap_or(path).display().to_string()
}
