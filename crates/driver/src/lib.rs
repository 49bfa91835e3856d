//! An incremental optimizing compiler back end.
//!
//! A [`Session`] holds one module. Load it, build it, change it and build it again: each build recomputes only what
//! the changes reach.
//!
//! ```
//! use weir_driver::{Config, Session};
//!
//! let mut session = Session::new(Config::default())?;
//! session.load("twice.ssa", "func @twice(x: i32) -> i32 {\n y = Add x x\n Return y\n}\n".into())?;
//! assert_eq!(session.build()?.stats.compiled, 1);
//! assert_eq!(session.build()?.stats.compiled, 0);
//!
//! session.update("func @thrice(x: i32) -> i32 {\n y = Mul x 3\n Return y\n}\n")?;
//! println!("{}", session.asm("thrice")?);
//! let build = session.build()?;
//! assert_eq!((build.stats.compiled, build.stats.reused), (1, 1));
//! assert!(build.object.starts_with(b"\x7fELF"));
//! # Ok::<(), weir_ir::Error>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Load bitcode or SSA text | [`Session::load`], [`Session::load_module`] |
//! | Edit | [`Session::update`], [`Session::set_function`], [`Session::set_symbol`], [`Session::remove_symbol`] |
//! | Ask | The methods behind the types of [`query`], or [`Session::ask`] |
//! | Ask in SQL | [`Session::sql`], or [`sql::Connection`] for several modules |
//! | Get an object file | [`Session::build`] |
//! | Optimize the modules of a link together | [`Session::build_program`] |
//! | Run the code in this process | [`Jit`] |
//! | Work on another thread, until the next edit | [`Session::snapshot`] |

#![warn(clippy::wildcard_imports)]

mod assembler;
mod binutils;
mod config;
pub mod jit;
#[doc(hidden)]
pub mod make;
mod output;
pub mod program;
pub mod query;
mod scratch;
mod session;
pub mod sql;

pub use weir_db::diagnostics::{Diagnostic, Severities, Severity, Warning};
pub use weir_db::queries::{bisect::steps as bisection_steps, pass_names};
pub use weir_db::{Query, Stats, Store, StoreStats, threads::spawn_worker};
pub use weir_ir as ir;
pub use weir_llvm::{Instrumentation, Watch, Watched};
pub use weir_object::demangle::{demangle, demangle_all, is_of_rust};
pub use weir_tools::diff;
pub use weir_tools::explain::{Cause, Explanation, FrontEnd, ManifestId, Recompiled, Way, explain};

pub use self::{
    config::{COMPILER, Config},
    jit::Jit,
    scratch::Scratch,
    session::{Build, Session, Snapshot},
};
pub use weir_object::DebugForm;
