//! The tests of Weir as a whole. They share one binary, because linking many is slow.

mod bitcode;
mod cc;
mod commands;
mod legalize;
mod native;
mod programs;
mod files;
mod random;
mod text;
