//! Runs the Rust of a rule on unknown numbers: its condition, the code that the rule compiler writes for its result,
//! and the helpers that those call. So the proof is of the code that runs, with arithmetic as in a release build.
//!
//! `expressions` knows the part of the language that rules use, `library` what they use of `std` and `weir_ir`, and
//! `specifications` what the helpers promise that are too big to run.

mod expressions;
mod item;
mod library;
mod numbers;
mod specifications;

use rustc_hash::FxHashMap;
use syn::{Block, Expr, Signature};
use weir_ir::Value;
use weir_rulegen::Instance;

pub use self::item::{Item, Scope};
use crate::case::{Case, Step, Stop};

/// The functions that are run when a rule calls them and they have no specification.
pub struct Helpers {
    functions: FxHashMap<String, (Signature, Block)>,
}

impl Helpers {
    pub fn parse(sources: &[String]) -> syn::Result<Self> {
        let mut functions = FxHashMap::default();
        for source in sources {
            for item in syn::parse_file(source)?.items {
                match item {
                    syn::Item::Fn(it) => _ = functions.insert(it.sig.ident.to_string(), (it.sig, *it.block)),
                    syn::Item::Impl(methods) => {
                        for item in methods.items {
                            if let syn::ImplItem::Fn(it) = item {
                                functions.insert(format!(".{}", it.sig.ident), (it.sig, it.block));
                            }
                        }
                    }
                    _ => {}
                }
            }
        }
        Ok(Self { functions })
    }
}

/// The Rust of one instance of a rule.
pub struct Code {
    condition: Option<Expr>,
    action: Block,
}

impl Code {
    pub fn parse(rule: &Instance) -> syn::Result<Self> {
        let condition = rule.condition.as_deref().map(syn::parse_str).transpose()?;
        Ok(Self { condition, action: syn::parse_str(&format!("{{ {} }}", rule.action))? })
    }

    /// What takes the place of `root`.
    pub fn run(&self, case: &mut Case, helpers: &Helpers, root: Value, mut scope: Scope) -> Step<Value> {
        scope.bind("cx", Item::Context);
        let mut machine = Machine { case, helpers, scope, root, replacement: root, returned: None };
        if let Some(condition) = &self.condition
            && !machine.test(condition)?
        {
            return Err(Stop::Impossible);
        }
        machine.block(&self.action)?;
        Ok(machine.replacement)
    }
}

struct Machine<'a> {
    case: &'a mut Case,
    helpers: &'a Helpers,
    scope: Scope,
    root: Value,
    replacement: Value,
    /// Set by a `return`, until its function is left.
    returned: Option<Item>,
}

fn unknown<T>(what: impl Into<String>) -> Step<T> {
    Err(Stop::Unknown(what.into()))
}
