//! A module that stays loaded between builds.

use std::{cell::RefCell, num::NonZero, path::PathBuf, sync::Arc};

use rayon::{ThreadPool, ThreadPoolBuilder};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use weir_db::{Database, Db, Global, Query, Sectioning, Settings, Store};
use weir_ir::{Error, Function, Module, Name, Options, RelocationModel, Result, Symbol, Target};
use weir_passes::{pipeline::Phase, queries};

use crate::{
    Recompiled, elf,
    explain::History,
    listing,
    schedule::{self, Progress},
};

/// A hash of the compiler's sources.
const COMPILER: u128 = u128::from_le_bytes(*include_bytes!(concat!(env!("OUT_DIR"), "/compiler_id")));
/// Queries nest a few hundred deep at most. Pages that are never touched cost nothing.
const STACK_SIZE: usize = 64 << 20;

pub struct Session {
    db: Database,
    pool: ThreadPool,
    config: Config,
    input: String,
    /// What the module asks for, which the configuration may override.
    module_target: Option<&'static Target>,
    module_relocation: RelocationModel,
    history: History,
    /// The functions that queries have had summarized since the last edit.
    summarized: RefCell<FxHashSet<Global>>,
    progress: Box<Progress>,
}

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
            store: None,
            store_limit: Store::DEFAULT_LIMIT,
        }
    }
}

pub struct Build {
    /// An ELF object file.
    pub object: Arc<Vec<u8>>,
    pub stats: Stats,
    /// The queries that ran since the last build that succeeded or failed, sorted by function.
    pub ran: Vec<(Query, Name)>,
    /// The functions whose code was generated, and why.
    pub recompiled: Vec<Recompiled>,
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
            history: History::default(),
            summarized: RefCell::default(),
            progress: Box::new(|_, _| {}),
        };
        session.configure(config)?;
        Ok(session)
    }

    pub fn configure(&mut self, config: Config) -> Result<()> {
        let settings = settings(&config, self.module_target, self.module_relocation)?;
        if config.jobs != self.config.jobs {
            self.pool = thread_pool(config.jobs)?;
        }
        if self.db.store().is_none() || (&config.store, config.store_limit) != (&self.config.store, self.config.store_limit) {
            let store = config.store.as_ref().map(|folder| Store::new(folder).with_limit(config.store_limit));
            self.db.set_store(store.inspect(Store::open_early));
        }
        self.edit().configure(settings, Sectioning { functions: config.function_sections, data: config.data_sections });
        self.config = config;
        Ok(())
    }

    /// Has each build report how many of its steps are done, and how many there are.
    pub fn on_progress(&mut self, report: impl Fn(usize, usize) + Send + Sync + 'static) {
        self.progress = Box::new(report);
    }

    /// Replaces the module with the bitcode or SSA text of the file `input`. A failure leaves the old module.
    pub fn load(&mut self, input: &str, bytes: Vec<u8>) -> Result<()> {
        let module = if weir_llvm::is_bitcode(&bytes) {
            self.pool.install(|| weir_llvm::read(bytes))?
        } else {
            let text = str::from_utf8(&bytes).map_err(|_| Error::new("this is neither LLVM bitcode nor SSA text"))?;
            let default = settings(&self.config, None, self.module_relocation)?.target;
            let lookup = |triple: &str| if triple.is_empty() { Some(default) } else { weir_targets::lookup(triple) };
            weir_ir::text::parse(input, text, lookup)?
        };
        self.load_module(input, module)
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
        self.edit().load(module);
        Ok(())
    }

    /// Replaces the function or other symbol of that name, or adds it.
    pub fn set_symbol(&mut self, symbol: Symbol) {
        self.edit().set_symbol(symbol);
    }

    /// Says whether the module had a symbol of that name.
    pub fn remove_symbol(&mut self, name: &str) -> bool {
        self.edit().remove_symbol(name)
    }

    /// Compiles the module. Of several errors, it reports that of the first function.
    pub fn build(&mut self) -> Result<Build> {
        let _span = tracing::info_span!("build").entered();
        schedule::compile(&self.db, &self.pool, &*self.progress);
        // The pool is idle now, so the query may use it without running into another.
        let db = self.db.clone();
        let object = self.pool.install(move || elf::object(&db).clone());
        let ran = self.db.log().take();
        let build = object.map(|object| {
            let stats = self.stats(&ran);
            let recompiled = self.history.record(&self.db, &self.input, stats, &ran);
            Build { object, stats, ran, recompiled }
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

    /// The text of a function after one of [`pass_names`](crate::pass_names), or else once it is optimized.
    pub fn ssa(&self, function: &str, after: Option<&str>) -> Result<String> {
        self.query(function, |db, f| Ok(body_after(db, f, after)?.display_named(function).to_string()))
    }

    /// The whole module as SSA text that builds again, with each function as [`ssa`](Self::ssa) shows it.
    pub fn module_ssa(&self, after: Option<&str>) -> Result<String> {
        let body = |name: &Name, _: &_| self.query(name, |db, f| body_after(db, f, after).map(Arc::unwrap_or_clone));
        weir_ir::text::print_module(&self.db.module(), body)
    }

    /// The disassembly of a function.
    pub fn asm(&self, function: &str) -> Result<String> {
        self.query(function, |db, f| Ok(listing::disassemble(db, f, &queries::machine_code(db, f)?.code)))
    }

    fn query<T: Send>(&self, name: &str, query: impl FnOnce(&dyn Db, Global) -> Result<T> + Send) -> Result<T> {
        let f = self.db.find(name).filter(|global| global.is_function(&self.db));
        let f = f.ok_or_else(|| Error::new(format!("the module defines no function `{name}`")))?;
        schedule::summarize_callees(&self.db, &self.pool, f, &mut self.summarized.borrow_mut());
        let db = self.db.clone();
        self.pool.install(move || query(&db, f)).map_err(|error| in_function(error, name))
    }

    fn edit(&mut self) -> &mut Database {
        self.summarized.get_mut().clear();
        &mut self.db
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

fn body_after(db: &dyn Db, f: Global, pass: Option<&str>) -> Result<Arc<Function>> {
    pass.map_or_else(|| queries::after_phase(db, f, Phase::Rewrite), |pass| queries::after_pass(db, f, pass))
}

pub(crate) fn in_function(error: Error, name: &str) -> Error {
    error.within(format_args!("in function `{name}`"))
}

fn settings(config: &Config, module_target: Option<&'static Target>, relocation: RelocationModel) -> Result<Settings> {
    let target = match (config.target.as_deref().map(lookup).transpose()?, module_target) {
        (Some(wanted), Some(found)) if wanted != found => {
            return Err(Error::new(format!("the module is for {found:?}, not for {wanted:?}")));
        }
        (wanted, found) => wanted.or(found).unwrap_or_else(weir_targets::host),
    };
    let options = Options { optimize: config.optimize, relocation: config.relocation.unwrap_or(relocation) };
    Ok(Settings { target, options, verify: config.verify, keep_stages: config.keep_stages, compiler: COMPILER })
}

fn lookup(triple: &str) -> Result<&'static Target> {
    weir_targets::lookup(triple).ok_or_else(|| Error::unsupported(format_args!("the target `{triple}`")))
}

fn thread_pool(jobs: usize) -> Result<ThreadPool> {
    let builder = ThreadPoolBuilder::new().num_threads(jobs.max(1)).stack_size(STACK_SIZE);
    let pool = builder.thread_name(|index| format!("worker {index}")).build();
    pool.map_err(|error| Error::new(format!("cannot start {jobs} threads: {error}")))
}
