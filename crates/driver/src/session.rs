//! A module that stays loaded between builds.

use std::{
    num::NonZero,
    panic::AssertUnwindSafe,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use rayon::{ThreadPool, prelude::*};
use serde::{Deserialize, Serialize};
use weir_db::{Database, Db, Global, Query, Sectioning, Settings, Store, lock};
use weir_ir::{
    Body, Definition, Error, Function, Module, Name, Options, RelocationModel, Result, Symbol, SymbolInfo, Target,
};
use weir_passes::queries;

use crate::{
    Recompiled,
    assembler::{self, Assembled},
    demangle,
    diagnostics::{self, Diagnostic, Severities, Severity},
    explain::History,
    query::suggest,
    schedule::{self, Progress},
    threads::thread_pool,
};

/// A hash of the compiler's sources.
pub const COMPILER: u128 = u128::from_le_bytes(*include_bytes!(concat!(env!("OUT_DIR"), "/compiler_id")));
/// A query about a function at this level of the call graph nests at most this many callees deep.
const MAX_LEVEL_ON_DEMAND: u32 = 2000;
/// Writing the object is the peak of a build's memory. This much of new entries is worth a transaction before it.
const BYTES_WORTH_SAVING_EARLY: usize = 1 << 20;

/// One module, with all that was computed of it. The module [`query`](crate::query) lists what it can be asked.
pub struct Session {
    db: Database,
    pool: Arc<ThreadPool>,
    config: Config,
    input: String,
    /// What the module asks for, which the configuration may override.
    module_target: Option<&'static Target>,
    module_relocation: RelocationModel,
    history: Arc<Mutex<History>>,
    /// Every function has its summary, so that no query need prepare.
    is_summarized: bool,
    progress: Arc<Progress>,
}

/// A view of a [`Session`] for another thread. An edit of the session cancels the work of all its snapshots and waits
/// until they are gone, so the editing thread must hold none.
///
/// ```
/// # use weir_driver::{Config, Session};
/// let mut session = Session::new(Config::default())?;
/// session.update("func @f() -> i32 {\n Return 1\n}")?;
/// let snapshot = session.snapshot();
/// let asker = std::thread::spawn(|| snapshot.run(|session| session.ssa("f", None)));
/// session.update("func @f() -> i32 {\n Return 2\n}")?;
/// // The question was cancelled, or else was answered before the edit.
/// if let Some(answer) = asker.join().unwrap() {
///     assert!(answer?.text.contains("Return 1"));
/// }
/// # Ok::<(), weir_driver::ir::Error>(())
/// ```
pub struct Snapshot(Session);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Config {
    pub optimize: bool,
    /// Verify the IR after each pass, and check each register allocation.
    pub verify: bool,
    /// Keep every stage of every function, so that queries and later edits reuse them. A session that builds once
    /// is faster and smaller without.
    pub keep_stages: bool,
    /// The number of threads.
    pub jobs: usize,
    /// The triple for a module that names none. One that does must agree.
    pub target: Option<String>,
    /// Overrides the module's.
    pub relocation: Option<RelocationModel>,
    pub function_sections: bool,
    pub data_sections: bool,
    /// Build text for the GNU assembler in the place of an object.
    pub assembler_text: bool,
    /// The folders in which assembly looks for the files that it includes.
    pub assembler_includes: Vec<PathBuf>,
    /// Which warnings are dropped, and which fail the build.
    pub severities: Severities,
    /// Run only the [`bisection_steps`](crate::bisection_steps) below this number, and leave the store alone.
    pub bisect: Option<u64>,
    /// The folder of the store, if there is to be one.
    pub store: Option<PathBuf>,
    /// The size in bytes above which the store evicts old entries.
    pub store_limit: u64,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            optimize: true,
            verify: false,
            keep_stages: true,
            jobs: std::thread::available_parallelism().map_or(1, NonZero::get),
            target: None,
            relocation: None,
            function_sections: false,
            data_sections: false,
            assembler_text: false,
            assembler_includes: Vec::new(),
            severities: Severities::default(),
            bisect: None,
            store: None,
            store_limit: Store::DEFAULT_LIMIT,
        }
    }
}

pub struct Build {
    /// An ELF object file, or its assembler text.
    pub object: Arc<Vec<u8>>,
    pub stats: Stats,
    /// The queries that ran since the last build that succeeded or failed, sorted by function.
    pub ran: Vec<(Query, Name)>,
    /// The functions whose code was generated, and why.
    pub recompiled: Vec<Recompiled>,
    pub warnings: Vec<Diagnostic>,
    /// The files that the module's assembly read.
    pub included: Vec<PathBuf>,
}

/// Counts of functions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stats {
    /// Those that the module defines.
    pub functions: usize,
    /// Those on which any pass ran.
    pub optimized: usize,
    /// Those whose machine code was generated.
    pub compiled: usize,
    /// Those in the object whose machine code was already known.
    pub reused: usize,
}

impl Session {
    /// A session with an empty module.
    pub fn new(config: Config) -> Result<Self> {
        let mut session = Self {
            db: Database::new(settings(&config, None, RelocationModel::default())?),
            pool: thread_pool(config.jobs)?,
            config: config.clone(),
            input: String::new(),
            module_target: None,
            module_relocation: RelocationModel::default(),
            history: Arc::default(),
            is_summarized: false,
            progress: Arc::new(|_, _| {}),
        };
        session.configure(config)?;
        Ok(session)
    }

    /// What the loaded module is compiled for.
    pub fn target(&self) -> &'static Target {
        self.db.unit().settings(&self.db).target
    }

    pub fn configure(&mut self, mut config: Config) -> Result<()> {
        config.store.take_if(|_| config.bisect.is_some());
        let settings = settings(&config, self.module_target, self.module_relocation)?;
        if config.jobs != self.config.jobs {
            self.pool = thread_pool(config.jobs)?;
        }
        if self.db.store().is_none()
            || (&config.store, config.store_limit) != (&self.config.store, self.config.store_limit)
        {
            let store = config.store.as_ref().map(|folder| Store::new(folder).with_limit(config.store_limit));
            self.db.set_store(store.inspect(Store::open_early));
        }
        self.db.configure(settings, Sectioning { functions: config.function_sections, data: config.data_sections });
        self.config = config;
        Ok(())
    }

    /// Has each build report how many of its steps are done, and how many there are.
    pub fn on_progress(&mut self, report: impl Fn(usize, usize) + Send + Sync + 'static) {
        self.progress = Arc::new(report);
    }

    /// Replaces the module with the bitcode or SSA text of the file `input`. A failure leaves the old module.
    pub fn load(&mut self, input: &str, bytes: Vec<u8>) -> Result<()> {
        self.load_module(input, self.read(input, bytes)?)
    }

    /// The module in the bitcode or SSA text of the file `input`.
    pub fn read(&self, input: &str, bytes: Vec<u8>) -> Result<Module> {
        if weir_llvm::is_bitcode(&bytes) {
            self.pool.install(|| weir_llvm::read_checking(bytes, |triple| lookup(triple).map(drop)))
        } else {
            let text = str::from_utf8(&bytes).map_err(|error| {
                let line = 1 + bytes[..error.valid_up_to()].iter().filter(|&&byte| byte == b'\n').count();
                Error::new(format!("this is neither LLVM bitcode nor SSA text, which must be saved as UTF-8: line {line} is in another encoding"))
            })?;
            let default = settings(&self.config, None, self.module_relocation)?.target;
            let lookup = |triple: &str| if triple.is_empty() { Some(default) } else { weir_targets::lookup(triple) };
            weir_ir::text::parse(input, text, lookup)
        }
    }

    /// Replaces the module. [`explain`](crate::explain) knows its builds by the name `input`.
    pub fn load_module(&mut self, input: &str, module: Module) -> Result<()> {
        let _span = tracing::info_span!("load").entered();
        let target =
            Some(&module.triple).filter(|triple| !triple.is_empty()).map(|triple| lookup(triple)).transpose()?;
        let settings = settings(&self.config, target, module.relocation)?;
        (self.module_target, self.module_relocation) = (target, module.relocation);
        self.input = input.into();
        self.db.configure(settings, self.db.unit().sectioning(&self.db));
        self.db.load(module);
        Ok(())
    }

    /// Replaces or adds each symbol that the SSA text defines, and returns their names. A replaced symbol keeps its
    /// linkage unless the text gives one. A failure changes nothing.
    pub fn update(&mut self, text: &str) -> Result<Vec<Name>> {
        let target = self.target();
        let lookup =
            |triple: &str| (triple.is_empty() || weir_targets::lookup(triple) == Some(target)).then_some(target);
        let module = weir_ir::text::parse("edit", text, lookup)?;
        if !module.constructors.is_empty() || !module.destructors.is_empty() || module.debug_info.is_some() {
            return Err(Error::new("only a whole module can have constructors, destructors or debug information"));
        }
        let mut changed = Vec::new();
        for symbol in module.symbols {
            let is_declaration = matches!(symbol.definition, Definition::Function(None) | Definition::Data(None));
            if !is_declaration || self.db.find(&symbol.name).is_none() {
                changed.push(symbol.name.clone());
                self.redefine(symbol);
            }
        }
        Ok(changed)
    }

    /// Replaces the body of a function, or adds an exported function. If the body is invalid, compiling it fails.
    ///
    /// ```
    /// # use weir_driver::{Config, Session, ir};
    /// let mut session = Session::new(Config::default())?;
    /// session.update("func @f(x: i32) -> i32 {\n y = Add x 7\n Return y\n}")?;
    /// let mut f = session.function("f", Some("input"))?;
    /// let add = f.placed_values().find(|&value| f[value].op == ir::op::Add).unwrap();
    /// f[add].op = ir::op::Xor;
    /// session.set_function("g", f);
    /// assert!(session.ssa("g", None)?.text.contains("Xor"));
    /// assert!(session.remove_symbol("f"));
    /// assert_eq!(session.build()?.stats.functions, 1);
    /// # Ok::<(), ir::Error>(())
    /// ```
    pub fn set_function(&mut self, name: &str, function: Function) {
        let definition = Definition::Function(Some(Body::from_function(function)));
        self.redefine(Symbol { name: name.into(), info: SymbolInfo::default(), definition });
    }

    fn redefine(&mut self, mut symbol: Symbol) {
        if let Some(old) = self.db.find(&symbol.name) {
            if symbol.info == SymbolInfo::default() {
                symbol.info = old.info(&self.db).clone();
            }
            if let Definition::Function(Some(body)) = &mut symbol.definition {
                body.source = old.source(&self.db).clone();
            }
        }
        self.db.set_symbol(symbol);
    }

    /// Replaces the function or other symbol of that name, or adds it.
    pub fn set_symbol(&mut self, symbol: Symbol) {
        self.db.set_symbol(symbol);
    }

    /// Says whether the module had a symbol of that name.
    pub fn remove_symbol(&mut self, name: &str) -> bool {
        self.db.remove_symbol(name)
    }

    /// Compiles the module. Of several errors, it reports that of the first function.
    pub fn build(&self) -> Result<Build> {
        let _span = tracing::info_span!("build", waits = true).entered();
        schedule::compile(&self.db, &self.pool, &*self.progress);
        self.db.store().filter(|store| store.unsaved_bytes() > BYTES_WORTH_SAVING_EARLY).inspect(|store| store.save());
        // The pool is idle now, so the query may use it without running into another.
        let (db, as_text) = (self.db.clone(), self.config.assembler_text);
        let includes = &self.config.assembler_includes;
        let assembled = self.pool.install(move || match as_text {
            true => assembler::text(&db, includes)
                .map(|text| Assembled { object: Arc::new(text.into()), ..Assembled::default() }),
            false => assembler::object(&db, includes),
        });
        let ran = self.db.log().take();
        let build = assembled.and_then(|Assembled { object, warnings, included }| {
            let warnings = diagnostics::collect(&self.db, self.config.severities, warnings);
            if warnings.iter().any(|diagnostic| diagnostic.severity == Severity::Error) {
                let lines: String = warnings.iter().map(|diagnostic| format!("\n{diagnostic}")).collect();
                return Err(Error::new(format!("the code breaks a rule that the source or the flags set:{lines}")));
            }
            let stats = self.stats(&ran);
            let recompiled = lock(&self.history).record(&self.db, &self.input, stats, &ran);
            Ok(Build { object, stats, ran, recompiled, warnings, included })
        });
        if let Some(store) = self.db.store() {
            store.flush();
        }
        build
    }

    /// The functions that the module defines, in its order.
    pub fn functions(&self) -> Vec<Name> {
        let db = &self.db;
        db.unit().symbols(db).iter().filter(|global| global.is_function(db)).map(|f| f.name(db).clone()).collect()
    }

    /// The module as it now stands.
    pub fn module(&self) -> Module {
        self.db.module()
    }

    /// A handle for asking and building on another thread.
    pub fn snapshot(&self) -> Snapshot {
        Snapshot(self.share())
    }

    fn share(&self) -> Self {
        let (db, pool, history, progress) =
            (self.db.clone(), self.pool.clone(), self.history.clone(), self.progress.clone());
        Self { db, pool, history, progress, config: self.config.clone(), input: self.input.clone(), ..*self }
    }

    pub(crate) fn db(&self) -> &dyn Db {
        &self.db
    }

    pub(crate) fn find_function(&self, name: &str) -> Result<Global> {
        if let Some(found) = self.db.find(name).filter(|global| global.is_function(&self.db)) {
            return Ok(found);
        }
        let defined = self.functions();
        let namesakes: Vec<_> = defined.iter().filter(|symbol| demangle::is_called(symbol, name)).collect();
        if let [first, second, ..] = namesakes[..] {
            return Err(Error::new(format!(
                "{} functions are called `{name}`; name one by its symbol, such as {first} or {second}",
                namesakes.len()
            )));
        }
        namesakes.first().and_then(|symbol| self.db.find(symbol)).ok_or_else(|| {
            let hint = suggest(name, defined.iter().map(|name| &**name), "the query `functions` lists them");
            Error::new(format!("the module defines no function `{name}`; {hint}"))
        })
    }

    /// Asks about one function. Its callees are summarized as it turns out to need them, unless they nest too deeply.
    pub(crate) fn query<T: Send>(
        &self,
        name: &str,
        query: impl FnOnce(&dyn Db, Global) -> Result<T> + Send,
    ) -> Result<T> {
        let f = self.find_function(name)?;
        if !self.is_summarized && queries::graph(&self.db).level(f) > MAX_LEVEL_ON_DEMAND {
            schedule::summarize_callees(&self.db, &self.pool, f);
        }
        let db = self.db.clone();
        self.pool.install(move || query(&db, f)).map_err(|error| in_function(error, name))
    }

    /// Asks about each function, on all threads. Of several errors, it reports that of the first function.
    pub(crate) fn map_functions<T: Send>(&self, ask: impl Fn(&Self, &str) -> Result<T> + Sync) -> Result<Vec<T>> {
        schedule::summarize_all(&self.db, &self.pool);
        let (names, shared) = (self.functions(), Snapshot(Self { is_summarized: true, ..self.share() }));
        let ask = |shared: &mut Snapshot, name: &Name| ask(&shared.0, name);
        let answers: Vec<_> = self.pool.install(|| names.par_iter().map_with(shared, ask).collect());
        answers.into_iter().collect()
    }

    fn stats(&self, ran: &[(Query, Name)]) -> Stats {
        let db = &self.db;
        let count_functions = |globals: &[Global]| globals.iter().filter(|global| global.is_function(db)).count();
        let by_function = || ran.chunk_by(|a, b| a.1 == b.1);
        let compiled = by_function().filter(|runs| runs.iter().any(|run| run.0 == Query::Codegen)).count();
        Stats {
            functions: count_functions(db.unit().symbols(db)),
            optimized: by_function().filter(|runs| runs.iter().any(|run| run.0 != Query::Summary)).count(),
            compiled,
            reused: count_functions(queries::reachable(db)).saturating_sub(compiled),
        }
    }
}

impl Snapshot {
    /// Does `work`, unless the session is edited first or meanwhile.
    pub fn run<T>(self, work: impl FnOnce(&Session) -> T) -> Option<T> {
        let run = || {
            salsa::Database::unwind_if_revision_cancelled(&self.0.db);
            work(&self.0)
        };
        salsa::Cancelled::catch(AssertUnwindSafe(run)).ok()
    }
}

impl Clone for Snapshot {
    fn clone(&self) -> Self {
        self.0.snapshot()
    }
}

pub(crate) fn in_function(error: Error, name: &str) -> Error {
    error.within(format_args!("in function `{}`", demangle::demangle(name).as_deref().unwrap_or(name)))
}

fn settings(config: &Config, module_target: Option<&'static Target>, relocation: RelocationModel) -> Result<Settings> {
    let target = match (config.target.as_deref().map(lookup).transpose()?, module_target) {
        (Some(wanted), Some(found)) if wanted != found => {
            return Err(Error::new(format!("the module is for {found:?}, not for {wanted:?}")));
        }
        (wanted, found) => wanted.or(found).unwrap_or_else(weir_targets::host),
    };
    let options = Options { optimize: config.optimize, relocation: config.relocation.unwrap_or(relocation) };
    Ok(Settings {
        target,
        options,
        verify: config.verify,
        keep_stages: config.keep_stages,
        bisect: config.bisect,
        compiler: COMPILER,
    })
}

fn lookup(triple: &str) -> Result<&'static Target> {
    weir_targets::lookup(triple).ok_or_else(|| {
        let known: Vec<_> = weir_targets::ALL.iter().map(|target| target.triple).collect();
        Error::new(format!(
            "the target `{triple}` is not supported; compile with `--target` and one of {}",
            known.join(", ")
        ))
    })
}
