//! Where a collector finds the `ref`s in a function's frame. Offsets count from the frame pointer.

use serde::{Deserialize, Serialize};

/// The section that holds the maps. `docs/collection.md` defines its format.
pub const STACK_MAP_SECTION: &str = "weir_stack_maps";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StackMaps {
    /// Ascending.
    pub objects: Vec<StackObject>,
    /// One for each call that may collect, ascending.
    pub calls: Vec<CallMap>,
}

/// A slot that holds `ref`s, and to which a `ref` may point.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StackObject {
    pub offset: i32,
    pub size: u32,
    /// From the object's start.
    pub refs: Vec<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallMap {
    /// The return address, from the function's start.
    pub returns_to: u32,
    /// The words that hold a live `ref`.
    pub roots: Vec<i32>,
    /// The objects that are live even if no `ref` leads to them.
    pub objects: Vec<i32>,
}
