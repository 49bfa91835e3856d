//! The `.ssa` text form, which `docs/ssa.md` defines. A function prints through `Display`.

mod body;
mod debug_syntax;
mod parse_data;
mod parse_debug;
mod parse_function;
mod parse_module;
mod parse_operands;
mod parse_symbol;
mod parse_types;
mod print;
mod print_debug;
mod print_module;
mod scanner;
mod syntax;

use self::scanner::Scanner;
pub use self::{print_module::print_module, syntax::VERSION};
use crate::{Function, Module, Result, Target};

/// Reads and verifies a module. `lookup` finds a target by its triple, and gets `""` if the text names none.
pub fn parse(file_name: &str, text: &str, lookup: impl Fn(&str) -> Option<&'static Target>) -> Result<Module> {
    Scanner::run(file_name, text, |scanner| parse_module::module(scanner, file_name, &lookup))
}

/// Reads and verifies one function as `Display` prints it. Its reachable blocks keep their order.
pub fn parse_function(file_name: &str, text: &str, target: &'static Target) -> Result<Function> {
    Scanner::run(file_name, text, |scanner| parse_module::lone_function(scanner, target))
}
