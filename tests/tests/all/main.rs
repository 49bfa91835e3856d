//! The tests of Weir as a whole. They share one binary, because linking many is slow.

mod abi;
mod allocation;
mod assembly;
mod bitcode;
mod brook;
mod cc;
mod collected;
mod commands;
mod debug_import;
mod debugger;
mod files;
mod flagged;
mod incremental;
mod jit;
mod languages;
mod legalize;
mod native;
mod objects;
mod programs;
mod prove;
mod random;
mod selection;
mod targets;
mod text;
mod tools;
mod vectors;
