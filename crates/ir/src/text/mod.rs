//! The `.ssa` text form, which `docs/ssa.md` defines. Functions and modules print through `Display`.

mod print;
mod print_module;
mod syntax;

pub use self::{print_module::print_module, syntax::VERSION};
