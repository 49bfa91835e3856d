//! Merges rows into a decision tree.
//!
//! The first row's first test becomes a `match`, shared with the run of rows after it that ask for the op of the same
//! value. Each arm goes on with its own rows. When none of them fires, control falls out of the `match` to the rows
//! after the run. So the first matching rule wins, and no rule's code is repeated:
//!
//! ```text
//! (Sub x (Const [0]))      match op(v_1) { Const => { rule 1 } Neg => { rule 2 } }
//! (Sub x (Neg y))          rule 3
//! (Sub x x)
//! ```

use super::pattern::{Row, Shape};

const SIGNATURE: &str = "(cx: &mut weir_ir::rewrite::Rewriter, v: weir_ir::Value) -> bool";
const LINTS: &str = "#[allow(unused, irrefutable_let_patterns, clippy::all)]";

pub(super) fn group_source(name: &str, rows: &[Row]) -> String {
    let (mut dispatch, mut functions) = (String::new(), String::new());
    for (index, (ops, body)) in arms(rows, "v").into_iter().enumerate() {
        dispatch += &format!("{ops} => {name}_{index}(cx, v),\n");
        functions += &format!("{LINTS}\nfn {name}_{index}{SIGNATURE} {{\n{body}false\n}}\n");
    }
    format!(
        "/// Applies the first rule that matches `v`, and says whether there was one.\n{LINTS}\n\
         pub fn {name}{SIGNATURE} {{\nmatch cx.f[v].op.0 {{\n{dispatch}_ => false,\n}}\n}}\n{functions}"
    )
}

fn decide(mut rows: &[Row]) -> String {
    let mut out = String::new();
    while let Some(first) = rows.first() {
        let mut take_run = |belongs: &dyn Fn(&Row) -> bool| {
            let run;
            (run, rows) = rows.split_at(rows.iter().take_while(|row| belongs(row)).count());
            run
        };
        match first.shape.first() {
            None => out.extend(take_run(&|row| row.shape.is_empty()).iter().map(attempt)),
            Some(Shape::Op { path, .. }) => {
                let arms = arms(take_run(&|row| op_test(row, path).is_some()), path);
                let arms: String = arms.iter().map(|(ops, body)| format!("{ops} => {{\n{body}}}\n")).collect();
                out += &format!("match cx.f[{path}].op.0 {{\n{arms}_ => {{}}\n}}\n");
            }
            Some(test @ Shape::Count { path, operands, open }) => {
                let body = after(test, take_run(&|row| row.shape.contains(test)));
                out += &format!(
                    "if cx.f.args({path}).len() {} {operands} {{\n{body}}}\n",
                    if *open { ">=" } else { "==" }
                );
            }
        }
    }
    out
}

/// The patterns and bodies of a `match` on the op at `path`. Ops with equal bodies share an arm.
fn arms(rows: &[Row], path: &str) -> Vec<(String, String)> {
    let (mut arms, mut seen) = (Vec::<(String, String)>::new(), Vec::new());
    for test in rows.iter().filter_map(|row| op_test(row, path)) {
        if let Shape::Op { number, .. } = test
            && !seen.contains(number)
        {
            seen.push(*number);
            let body = after(test, rows);
            match arms.iter_mut().find(|(_, known)| *known == body) {
                Some((ops, _)) => *ops += &format!(" | {number}"),
                None => arms.push((number.to_string(), body)),
            }
        }
    }
    arms
}

fn op_test<'a>(row: &'a Row, at: &str) -> Option<&'a Shape> {
    row.shape.iter().find(|shape| matches!(shape, Shape::Op { path, .. } if path == at))
}

/// The code for those of `rows` that have `test`, once it has passed.
fn after(test: &Shape, rows: &[Row]) -> String {
    let mut rows: Vec<Row> = rows.iter().filter(|row| row.shape.contains(test)).cloned().collect();
    rows.iter_mut().for_each(|row| row.shape.retain(|shape| shape != test));
    let (Shape::Op { path, operands, .. } | Shape::Count { path, operands, .. }) = test;
    let names = (0..*operands).map(|index| format!("{path}_{index}")).collect::<Vec<_>>().join(", ");
    let scope = if names.is_empty() { names } else { format!("let [{names}] = cx.operands({path});\n") };
    scope + &decide(&rows)
}

/// One line, which starts with the rule's place so that an error in its Rust shows where it came from.
fn attempt(row: &Row) -> String {
    let Row { place, action, .. } = row;
    let tests = if row.tests.is_empty() { String::new() } else { format!("if {} ", row.tests.join(" && ")) };
    let bindings: String = row.bindings.iter().map(|(name, value)| format!("let {name} = {value}; ")).collect();
    let conditions: String = row.conditions.iter().map(|condition| format!("if {condition} {{ ")).collect();
    let ends = "}".repeat(row.conditions.len() + 1);
    format!("/* {place} */ {tests}{{ {bindings}{conditions}{action}cx.rule = {place:?}; return true; {ends}\n")
}
