//! Compiles Weir's op tables and rewrite rules to Rust. Build scripts call it.

#![warn(clippy::wildcard_imports)]

mod rules;
mod table;
mod table_source;

use std::{env, fs, path::Path};

pub use rules::{Instance, Node, Term};
pub use table::OpTable;

/// The number of the first machine op. Generic ops lie below it.
pub const FIRST_MACHINE_OP: usize = 256;

/// The table of generic ops, which every target and every rule file shares.
pub fn generic_ops() -> OpTable {
    or_exit(OpTable::parse("generic.ops", include_str!("generic.ops"), None))
}

/// Reads the op table of a target.
pub fn machine_ops(path: &str) -> OpTable {
    let included = |line: &str| line.strip_prefix("include ").map_or(line.into(), read_input) + "\n";
    or_exit(OpTable::parse(path, &read_input(path).lines().map(included).collect::<String>(), Some(&generic_ops())))
}

/// Writes only the numbers and the fields of the ops in `path`, which tables include before their own.
pub fn write_shared_ops(path: &str, name: &str) {
    let text = format!("registers gp fp saved\n{}", read_input(path));
    write_output(name, &table_source::names(&or_exit(OpTable::parse(path, &text, Some(&generic_ops())))));
}

/// Writes the Rust form of `table` to `OUT_DIR/name`.
pub fn write_ops(table: &OpTable, name: &str) {
    write_output(name, &table_source::generate(table));
}

/// Compiles the rule files at `paths` to `OUT_DIR/name`. They may name the generic ops and those of `machine`.
pub fn write_rules(paths: &[&str], machine: Option<&OpTable>, name: &str) {
    let files: Vec<_> = paths.iter().map(|&path| (path, read_input(path))).collect();
    write_output(name, &or_exit(rules::compile(&files, rules::Ops { generic: &generic_ops(), machine })));
}

/// For tools that test or prove generic rules: each instance of each rule in `files` (path and text).
pub fn rule_instances(files: &[(&str, String)]) -> Result<Vec<Instance>, String> {
    rules::instances(files, rules::Ops { generic: &generic_ops(), machine: None })
}

fn read_input(path: &str) -> String {
    println!("cargo::rerun-if-changed={path}");
    or_exit(fs::read_to_string(path).map_err(|error| format!("{path}: {error}")))
}

fn write_output(name: &str, source: &str) {
    let folder = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR for build scripts");
    or_exit(fs::write(Path::new(&folder).join(name), source).map_err(|error| format!("{name}: {error}")));
}

fn or_exit<T>(result: Result<T, String>) -> T {
    result.unwrap_or_else(|message| {
        eprintln!("error: {message}");
        std::process::exit(1)
    })
}
