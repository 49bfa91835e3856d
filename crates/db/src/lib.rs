//! The database: its inputs, every query from a function's body to the object, the store that keeps results between
//! processes, and the threads that demand them.

#![warn(clippy::wildcard_imports)]

mod database;
pub mod diagnostics;
mod inputs;
mod log;
pub mod queries;
mod stats;
mod store;
pub mod threads;

pub use weir_object::{Content, Header, Sectioning};

pub use self::{
    database::{Database, Db},
    inputs::{Global, Origin, Settings, Travel, Unit},
    log::{Log, lock},
    queries::Query,
    stats::Stats,
    store::{Counts, Entry, Files, Store, StoreStats, checksum, decode, encode, file_stamp, fingerprint},
};
