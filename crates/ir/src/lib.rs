//! Weir's SSA form and the contract that targets implement. `docs/ssa.md` defines the meaning.

#![warn(clippy::wildcard_imports)]

// Generated op tables name this crate the same way from inside and outside it.
extern crate self as weir_ir;

mod abi;
mod aggregates;
pub mod assembly;
mod attributes;
mod bindings;
mod builder;
pub mod clause;
mod code;
mod compact;
pub mod debug_info;
pub mod dominators;
mod edit;
mod entities;
mod error;
mod facts;
mod function;
pub mod interpret;
mod lineage;
mod list;
mod locals;
mod memory;
mod module;
mod ops;
mod probes;
mod profile;
mod register_abi;
mod registers;
pub mod rewrite;
mod signature;
mod stack_maps;
pub mod support;
mod target;
pub mod text;
mod types;
mod var_locs;
mod vectors;
mod verify;

pub use cranelift_entity::{EntityRef, EntitySet, PrimaryMap, SecondaryMap};

pub use self::{
    abi::*,
    bindings::*,
    builder::*,
    code::*,
    entities::*,
    error::*,
    facts::*,
    function::*,
    module::*,
    ops::*,
    probes::*,
    profile::Heat,
    registers::*,
    signature::*,
    target::*,
    types::*,
    var_locs::*,
    vectors::*,
    verify::{verify, verify_value},
};
pub use self::{aggregates::Shape, attributes::*, locals::Local, register_abi::RegisterAbi, stack_maps::*};
