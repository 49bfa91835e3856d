//! How a session compiles.

use std::{num::NonZero, path::PathBuf};

use weir_db::{Settings, Store, diagnostics::Severities};
use weir_ir::{Error, Options, RelocationModel, Result, Target};
use weir_llvm::Instrumentation;
use weir_object::DebugForm;

/// A hash of the compiler's sources.
pub const COMPILER: u128 = u128::from_le_bytes(*include_bytes!(concat!(env!("OUT_DIR"), "/compiler_id")));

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
    /// Find a library's thread-local variables by descriptors on x86-64.
    pub tls_descriptors: bool,
    /// Off, only loops whose pragmas ask for it are vectorized.
    pub vectorize_loops: bool,
    /// Gather straight-line code into vectors.
    pub vectorize_blocks: bool,
    /// For sanitizers, coverage and profiles. It counts when bitcode is read.
    pub instrumentation: Instrumentation,
    pub debug_form: DebugForm,
    /// Give the split part of the debug information as a file of its own, and leave it out of the object.
    pub extracts_debug_info: bool,
    /// `zlib` or `zstd`.
    pub debug_compression: Option<String>,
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
        Self { jobs: std::thread::available_parallelism().map_or(1, NonZero::get), ..Self::serial() }
    }
}

impl Config {
    /// The default, but with one thread.
    pub(crate) fn serial() -> Self {
        Self {
            optimize: true,
            verify: false,
            keep_stages: true,
            jobs: 1,
            target: None,
            relocation: None,
            function_sections: false,
            data_sections: false,
            tls_descriptors: false,
            vectorize_loops: true,
            vectorize_blocks: true,
            instrumentation: Instrumentation::default(),
            debug_form: DebugForm::default(),
            extracts_debug_info: false,
            debug_compression: None,
            assembler_text: false,
            assembler_includes: Vec::new(),
            severities: Severities::default(),
            bisect: None,
            store: None,
            store_limit: Store::DEFAULT_LIMIT,
        }
    }

    /// `relocation` is the module's.
    pub(crate) fn options(&self, relocation: RelocationModel) -> Options {
        Options {
            optimize: self.optimize,
            relocation: self.relocation.unwrap_or(relocation),
            tls_descriptors: self.tls_descriptors,
            keeps_loops_scalar: !self.vectorize_loops,
            keeps_blocks_scalar: !self.vectorize_blocks,
        }
    }
}

pub(crate) fn settings(
    config: &Config,
    module_target: Option<&'static Target>,
    relocation: RelocationModel,
) -> Result<Settings> {
    let target = match (config.target.as_deref().map(lookup).transpose()?, module_target) {
        (Some(wanted), Some(found)) if wanted != found => {
            return Err(Error::new(format!("the module is for {found:?}, not for {wanted:?}")));
        }
        (wanted, found) => wanted.or(found).unwrap_or_else(weir_targets::host),
    };
    Ok(Settings {
        target,
        options: config.options(relocation),
        verify: config.verify,
        keep_stages: config.keep_stages,
        bisect: config.bisect,
        compiler: COMPILER,
    })
}

pub(crate) fn lookup(triple: &str) -> Result<&'static Target> {
    weir_targets::lookup(triple).ok_or_else(|| {
        let known: Vec<_> = weir_targets::all().map(|target| target.triple).collect();
        Error::new(format!(
            "the target `{triple}` is not supported; compile with `--target` and one of {}",
            known.join(", ")
        ))
    })
}
