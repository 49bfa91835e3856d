//! The intrinsics of `tables/builtins.txt`, as statements of assembly.

use crate::constants::Statement;
use crate::error::{Result, unsupported};

const TABLE: &str = include_str!("tables/builtins.txt");

/// Whether its first operand names a register.
pub fn is_on_register(intrinsic: &str) -> bool {
    ["llvm.read_register.", "llvm.read_volatile_register.", "llvm.write_register."]
        .iter()
        .any(|it| intrinsic.starts_with(it))
}

/// The statement for an intrinsic without operands, if it has one on this target.
pub fn statement(triple: &str, intrinsic: &str) -> Option<Statement> {
    let name = intrinsic.strip_prefix("llvm.")?.trim_end_matches(".p0");
    let (_, text) = rows(triple).find(|&(key, _)| key == name)?;
    Some(of_text(text.into(), "=r", name != "thread.pointer"))
}

/// The statement that reads or writes a global register variable.
pub fn on_register(
    triple: &str,
    intrinsic: &str,
    register: &str,
    attributes: &weir_ir::Attributes,
) -> Result<Statement> {
    let (action, constraints) =
        if intrinsic.starts_with("llvm.read") { ("read_register:", "=r") } else { ("write_register:", "r") };
    let is_allocated = match register {
        "rbp" | "ebp" => !attributes.frame_pointer || attributes.no_leaf_frame,
        _ => register.starts_with('x') && !attributes.has_feature(&format!("reserve-{register}")),
    };
    let lists_it = |key: &str| key.strip_prefix(action).is_some_and(|names| names.split('|').any(|it| it == register));
    let row = rows(triple).find(|&(key, _)| lists_it(key) && !is_allocated);
    let (_, text) =
        row.ok_or_else(|| unsupported(format!("this use of a global variable in the register `{register}`")))?;
    Ok(of_text(text.replace('@', register), constraints, true))
}

/// The first and the last column of the target's rows.
fn rows(triple: &str) -> impl Iterator<Item = (&'static str, &'static str)> {
    TABLE.lines().filter(|line| !line.starts_with('#')).filter_map(|line| {
        let (key, rest) = line.split_once(' ')?;
        let (cpu, text) = rest.trim_start().split_once(' ')?;
        triple.starts_with(cpu).then_some((key, text.trim_start()))
    })
}

fn of_text(template: String, constraints: &str, is_volatile: bool) -> Statement {
    Statement { template, constraints: constraints.into(), aligns_stack: false, is_volatile }
}
