//! The rule compiler. `docs/rules.md` describes the language.
//!
//! `syntax` parses rules. `expand` turns each into plain instances, one for each choice of ops, and `types` checks
//! them. `pattern` flattens an instance into rows of tests, one for each order of commutative operands, `result`
//! writes the Rust that builds the replacement, and `tree` merges the rows of a group into nested `match`es.

mod expand;
mod pattern;
mod result;
mod syntax;
#[cfg(test)]
mod tests;
mod tree;
mod types;

use pattern::Row;
use syntax::Rule;
pub use syntax::{Node, Term};

use crate::{
    table::{Field, OpRow, OpTable},
    table_source::camel_case,
};

/// The ops that rules may name.
#[derive(Clone, Copy)]
pub(crate) struct Ops<'a> {
    pub generic: &'a OpTable,
    pub machine: Option<&'a OpTable>,
}

/// Compiles rule files, each a path and its text, to one Rust function for each group.
pub(crate) fn compile(files: &[(&str, String)], ops: Ops) -> Result<String, String> {
    let mut groups: Vec<(String, Vec<Row>)> = Vec::new();
    for rule in syntax::parse(files)? {
        let index = groups.iter().position(|(name, _)| *name == rule.group).unwrap_or_else(|| {
            groups.push((rule.group.clone(), Vec::new()));
            groups.len() - 1
        });
        add_rule(&rule, ops, &mut groups[index].1).map_err(|message| format!("{}: {message}", rule.place))?;
    }
    Ok(groups.iter().map(|(name, rows)| tree::group_source(name, rows)).collect())
}

/// A rule with one op at each node.
pub struct Instance {
    /// The rule's `path:line`.
    pub place: String,
    pub group: String,
    pub pattern: Node,
    pub condition: Option<String>,
    /// The Rust statements that make the replacement. They name the pattern's nodes as [`Instance::node_name`] does.
    pub action: String,
}

impl Instance {
    /// Counts the nodes from the left, the root being 0.
    pub fn node_name(index: usize) -> String {
        if index == 0 { "v".into() } else { format!("v_{index}") }
    }
}

pub(crate) fn instances(files: &[(&str, String)], ops: Ops) -> Result<Vec<Instance>, String> {
    let mut instances = Vec::new();
    for rule in syntax::parse(files)? {
        for rule in expand::instances(&rule, ops)? {
            let named: Vec<_> = (0..).map(Instance::node_name).zip(rule.pattern.nodes()).collect();
            let action = result::action(&rule, &named, ops)?;
            let Rule { place, group, pattern, condition, .. } = rule;
            instances.push(Instance { place, group, pattern, condition, action });
        }
    }
    Ok(instances)
}

fn add_rule(rule: &Rule, ops: Ops, rows: &mut Vec<Row>) -> Result<(), String> {
    let earlier = rows.len();
    let mut shadow = String::new();
    for instance in expand::instances(rule, ops)? {
        types::check(&instance, ops)?;
        for row in pattern::rows(&instance, ops)? {
            match rows.iter().find(|known| known.covers(&row)) {
                Some(known) if shadow.is_empty() => shadow = known.place.clone(),
                Some(_) => {}
                None => rows.push(row),
            }
        }
    }
    if rows.len() == earlier { Err(format!("never fires: the rule at {shadow} comes first")) } else { Ok(()) }
}

impl<'a> Ops<'a> {
    fn find(self, name: &str) -> Option<(usize, &'a OpRow)> {
        [Some(self.generic), self.machine].into_iter().flatten().find_map(|table| {
            let index = table.ops.iter().position(|op| op.name == name)?;
            Some((table.first_number + index, &table.ops[index]))
        })
    }

    /// The number and the row of an expanded node's op.
    fn of(self, node: &Node) -> (usize, &'a OpRow) {
        self.find(&node.op).expect("expansion has checked the name")
    }

    /// What goes before the name of a field's enum. A target's own enums are in scope where its rules are included.
    fn enum_prefix(self, field: &Field) -> &'static str {
        if self.generic.enums.iter().any(|known| known.name == field.kind) { "weir_ir::" } else { "" }
    }

    /// The Rust for `word`, if it names a value of the field's enum.
    fn enum_literal(self, field: &Field, word: &str) -> Option<String> {
        let known = self.machine.unwrap_or(self.generic).enums.iter().find(|known| known.name == field.kind)?;
        let is_value = known.values.iter().any(|value| value == word);
        is_value.then(|| format!("{}{}::{}", self.enum_prefix(field), field.kind, camel_case(word)))
    }
}

impl OpRow {
    fn has_trait(&self, name: &str) -> bool {
        self.traits.iter().any(|known| known == name)
    }

    /// The class of operand `index` of a value with `count` operands.
    fn operand_class(&self, index: usize, count: usize) -> &str {
        let index = match self.variadic {
            Some(repeated) if index > repeated || count < self.args.len() && index == repeated => {
                (index + self.args.len()).saturating_sub(count).max(repeated)
            }
            _ => index,
        };
        &self.args[index].class
    }
}
