//! The order in which a module defines things, which a precompiled header may get wrong.
//!
//! Clang emits what a precompiled header defines by depth of namespace, and not in the order of the source:
//!
//! ```text
//! namespace a::b { static int first = f(); }
//! static int second = g();                        // With a precompiled header, `g` runs before `f`.
//! ```
//!
//! That order is the same whatever follows the preamble. So a preamble is trusted once a module that was parsed with it
//! agrees with one that was parsed without.

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use weir_db::{checksum, fingerprint};
use weir_ir::{Definition, Linkage, Module, Symbol};

/// Clang's name for a function that initializes one variable. It numbers them as it goes.
const INITIALIZER: &str = "__cxx_global_var_init";

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Order {
    definitions: Vec<Defined>,
    assembly: u128,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Defined {
    name: u64,
    /// The fingerprint of an initializer, whose name does not tell which it is.
    body: Option<u64>,
}

impl Order {
    pub fn of(module: &Module) -> Self {
        let defined = |symbol: &Symbol| {
            let body = match &symbol.definition {
                Definition::Function(None) | Definition::Data(None) => return None,
                Definition::Function(Some(body)) => {
                    symbol.name.starts_with(INITIALIZER).then_some(body.fingerprint as u64)
                }
                _ => None,
            };
            // These come when the file's own code first needs them.
            let is_on_demand =
                matches!(symbol.info.linkage, Linkage::LinkOnceOdr | Linkage::AvailableExternally | Linkage::Private);
            (!is_on_demand || symbol.info.used).then(|| Defined { name: checksum(symbol.name.as_bytes()) as u64, body })
        };
        Self {
            definitions: module.symbols.iter().filter_map(defined).collect(),
            assembly: fingerprint(&module.assembly),
        }
    }

    /// Whether what both define is in the same order. An edit that moves a function makes them disagree too.
    pub fn agrees_with(&self, other: &Self) -> bool {
        self.assembly == other.assembly && self.shared_with(other).eq(other.shared_with(self))
    }

    fn shared_with(&self, other: &Self) -> impl Iterator<Item = &Defined> {
        let names: FxHashSet<_> = other.definitions.iter().map(|defined| defined.name).collect();
        self.definitions.iter().filter(move |defined| names.contains(&defined.name))
    }
}
