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
//! # Ok::<(), weir_ir::Error>(())
//! ```

mod dwarf;
mod elf;
mod explain;
mod listing;
mod schedule;
mod session;

pub use weir_db::{Query, Store, StoreStats};
pub use weir_passes::queries::pass_names;

pub use self::{
    explain::{Cause, Explanation, Recompiled, explain},
    session::{Build, Config, Session, Stats},
};
