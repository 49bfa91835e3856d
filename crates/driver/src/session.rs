//! A module that stays loaded between builds.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex},
};

use weir_db::diagnostics::{self, Diagnostic, Severity};
use weir_db::threads::{self, Progress, Threads};
use weir_db::{Database, Db, Query, Sectioning, Stats, Store, Unit, lock, queries};
use weir_ir::{Body, Definition, Error, Function, Module, Name, RelocationModel, Result, Symbol, SymbolInfo, Target};
use weir_tools::Inspector;
use weir_tools::explain::{History, ManifestId, Recompiled};

use crate::assembler::Assembled;
use crate::config::{Config, lookup, settings};
use crate::output::Output;

/// Writing the object is the peak of a build's memory. This much of new entries is worth a transaction before it.
const BYTES_WORTH_SAVING_EARLY: usize = 1 << 20;

/// One module, with all that was computed of it. The module [`query`](crate::query) lists what it can be asked.
pub struct Session {
    pub(crate) db: Database,
    pub(crate) unit: Unit,
    pub(crate) threads: Arc<Threads>,
    pub(crate) config: Config,
    input: String,
    /// What the module asks for, which the configuration may override.
    module_target: Option<&'static Target>,
    module_relocation: RelocationModel,
    history: Arc<Mutex<History>>,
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

pub struct Build {
    /// An ELF object file, or its assembler text.
    pub object: Arc<Vec<u8>>,
    /// The file that [`Config::extracts_debug_info`] asks for, if the module has debug information.
    pub split_debug_info: Option<Vec<u8>>,
    pub stats: Stats,
    /// The queries that ran since the last build that succeeded or failed, sorted by function.
    pub ran: Vec<(Query, Name)>,
    /// The functions whose code was generated, and why.
    pub recompiled: Vec<Recompiled>,
    pub warnings: Vec<Diagnostic>,
    /// The files that the module's assembly read.
    pub included: Vec<PathBuf>,
    /// The system's assembler had a part in it.
    pub is_assembled: bool,
    pub manifest: ManifestId,
}

impl Session {
    /// A session with an empty module.
    pub fn new(config: Config) -> Result<Self> {
        let db = Database::default();
        let mut session = Self {
            unit: db.add_unit(settings(&config, None, RelocationModel::default())?),
            db,
            threads: Threads::new(config.jobs)?.into(),
            config: config.clone(),
            input: String::new(),
            module_target: None,
            module_relocation: RelocationModel::default(),
            history: Arc::default(),
            progress: Arc::new(|_, _| {}),
        };
        session.configure(config)?;
        Ok(session)
    }

    /// What the loaded module is compiled for.
    pub fn target(&self) -> &'static Target {
        self.unit.settings(&self.db).target
    }

    pub fn configure(&mut self, mut config: Config) -> Result<()> {
        config.store.take_if(|_| config.bisect.is_some());
        let settings = settings(&config, self.module_target, self.module_relocation)?;
        if config.jobs != self.config.jobs {
            self.threads = Threads::new(config.jobs)?.into();
        }
        if self.db.store().is_none()
            || (&config.store, config.store_limit) != (&self.config.store, self.config.store_limit)
        {
            let store = config.store.as_ref().map(|folder| Store::new(folder).with_limit(config.store_limit));
            self.db.set_store(store.inspect(Store::open_early));
        }
        self.db.configure(
            self.unit,
            settings,
            Sectioning { functions: config.function_sections, data: config.data_sections },
        );
        self.config = config;
        Ok(())
    }

    /// The name under which the module was loaded.
    pub fn input(&self) -> &str {
        &self.input
    }

    /// Gives up its threads for those of `other`, and its hold on the store's file, so that thousands can stay loaded.
    pub fn rest_beside(&mut self, other: &Self) {
        (self.threads, self.config.jobs) = (other.threads.clone(), other.config.jobs);
        self.db.store().inspect(|store| store.flush());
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
            let (asked, check) = (&self.config.instrumentation, |triple: &str| lookup(triple).map(drop));
            self.threads.pool()?.install(|| weir_llvm::read_checking(bytes, asked, check))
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
        self.db.configure(self.unit, settings, self.unit.sectioning(&self.db));
        self.db.load(self.unit, module);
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
            if !is_declaration || self.unit.find(&self.db, &symbol.name).is_none() {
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
        if let Some(old) = self.unit.find(&self.db, &symbol.name) {
            if symbol.info == SymbolInfo::default() {
                symbol.info = old.info(&self.db).clone();
            }
            if let Definition::Function(Some(body)) = &mut symbol.definition {
                body.source = old.source(&self.db).clone();
            }
        }
        self.db.set_symbol(self.unit, symbol);
    }

    /// Replaces the function or other symbol of that name, or adds it.
    pub fn set_symbol(&mut self, symbol: Symbol) {
        self.db.set_symbol(self.unit, symbol);
    }

    /// Says whether the module had a symbol of that name.
    pub fn remove_symbol(&mut self, name: &str) -> bool {
        self.db.remove_symbol(self.unit, name)
    }

    /// Compiles the module. Of several errors, it reports that of the first function.
    pub fn build(&self) -> Result<Build> {
        let _span = tracing::info_span!("build", waits = true).entered();
        let (db, unit, config) = (self.db.clone(), self.unit, &self.config);
        let output = self.compile()?.install(move || output(&db, unit, config));
        let build = output.and_then(|(Output { assembled, split_debug_info }, is_assembled)| {
            let Assembled { object, warnings, included } = assembled;
            let warnings = diagnostics::collect(&self.db, self.unit, self.config.severities, warnings);
            if warnings.iter().any(|diagnostic| diagnostic.severity == Severity::Error) {
                let lines: String = warnings.iter().map(|diagnostic| format!("\n{diagnostic}")).collect();
                return Err(Error::new(format!("the code breaks a rule that the source or the flags set:{lines}")));
            }
            let (stats, ran, recompiled, manifest) = self.record_build();
            Ok(Build { object, split_debug_info, stats, ran, recompiled, warnings, included, is_assembled, manifest })
        });
        if build.is_err() {
            self.take_log();
        }
        if let Some(store) = self.db.store() {
            store.flush();
        }
        build
    }

    /// Makes the code of all that the object needs, and returns the pool that did.
    pub(crate) fn compile(&self) -> Result<Arc<rayon::ThreadPool>> {
        let pool = self.threads.pool()?;
        threads::compile(&self.db, self.unit, &pool, &*self.progress);
        self.db.store().filter(|store| store.unsaved_bytes() > BYTES_WORTH_SAVING_EARLY).inspect(|store| store.save());
        Ok(pool)
    }

    /// Sums up and explains the queries that ran since the last build.
    pub(crate) fn record_build(&self) -> (Stats, Vec<(Query, Name)>, Vec<Recompiled>, ManifestId) {
        let ran = self.take_log();
        let stats = Stats::new(&self.db, self.unit, &ran);
        let (recompiled, manifest) = lock(&self.history).record(&self.db, self.unit, &self.input, stats, &ran);
        (stats, ran, recompiled, manifest)
    }

    /// Adds a build that took `time` to the hits and misses of the store.
    pub fn count(&self, stats: Stats, time: std::time::Duration) {
        self.db.store().inspect(|store| store.count(weir_db::Counts::of_build(stats, time)));
    }

    /// The queries that ran since the last build or the last call, sorted by function. The next build does not count them.
    pub fn take_log(&self) -> Vec<(Query, Name)> {
        self.db.log().take(self.unit)
    }

    /// For each function of the object, a line with its place and name, its bytes of stack, and whether it takes more.
    pub fn stack_usage(&self) -> Result<String> {
        let contents = &queries::object(&self.db, self.unit).as_ref().map_err(Error::clone)?.contents;
        let line = |function: &weir_object::Global| {
            let code = &function.compiled.as_ref()?.code;
            let declared = function.source.as_ref().zip(contents.debug_info.as_ref()).and_then(|(source, info)| {
                Some(format!("{}:{}", info.files.get(source.subprogram.file)?.name, source.subprogram.line))
            });
            let place = declared.unwrap_or_else(|| contents.header.source_name.clone());
            let kind = if code.has_dynamic_stack { "dynamic" } else { "static" };
            Some(format!("{place}:{}\t{}\t{kind}\n", function.name, code.stack_depth))
        };
        Ok(contents.symbols.iter().filter_map(line).collect())
    }

    /// The functions that the module defines, in its order.
    pub fn functions(&self) -> Vec<Name> {
        self.unit.functions(&self.db).map(|f| f.name(&self.db).clone()).collect()
    }

    /// The module as it now stands.
    pub fn module(&self) -> Module {
        self.db.module(self.unit)
    }

    /// A handle for asking and building on another thread.
    pub fn snapshot(&self) -> Snapshot {
        Snapshot(Self {
            db: self.db.clone(),
            threads: self.threads.clone(),
            history: self.history.clone(),
            progress: self.progress.clone(),
            config: self.config.clone(),
            input: self.input.clone(),
            ..*self
        })
    }

    pub(crate) fn inspector(&self) -> Result<Inspector> {
        Ok(Inspector::new(self.db.clone(), self.unit, self.threads.pool()?))
    }
}

impl Snapshot {
    /// Does `work`, unless the session is edited first or meanwhile.
    pub fn run<T>(self, work: impl FnOnce(&Session) -> T) -> Option<T> {
        self.0.db.unless_cancelled(|| work(&self.0))
    }
}

impl Clone for Snapshot {
    fn clone(&self) -> Self {
        self.0.snapshot()
    }
}

/// Also says whether the assembler had a part in it.
pub(crate) fn output(db: &Database, unit: Unit, config: &Config) -> Result<(Output, bool)> {
    let file = queries::object(db, unit).as_ref().map_err(Error::clone)?;
    let written = (config.debug_form == Default::default()).then(|| file.bytes()).transpose()?;
    let is_assembled = config.assembler_text || file.contents.holds_assembly();
    Ok((Output::new(&file.contents, written, db.store(), config)?, is_assembled))
}
