//! Turns a rule into instances that have one op at each node and all their fields and operands spelled out.

use super::{
    Ops,
    syntax::{Node, Rule, Term},
};

/// Nodes of one class choose their op together, and so do all alternations.
type Choice<'a> = Vec<(&'a Option<String>, usize)>;

pub(super) fn instances(rule: &Rule, ops: Ops) -> Result<Vec<Rule>, String> {
    let mut choices = vec![Choice::new()];
    let mut sizes = Choice::new();
    let in_pattern = rule.pattern.nodes().len();
    for (index, node) in rule.pattern.nodes().into_iter().chain(rule.result.nodes()).enumerate() {
        let size = node.choices.len();
        match sizes.iter().find(|(class, _)| **class == node.class) {
            _ if size == 1 => {}
            Some(&(_, known)) if known == size => {}
            Some(_) => return Err("the alternations differ in length".into()),
            None if index >= in_pattern => return Err("the result chooses among ops but the pattern does not".into()),
            None => {
                sizes.push((&node.class, size));
                choices = (choices.iter())
                    .flat_map(|choice| (0..size).map(move |at| [choice.as_slice(), &[(&node.class, at)]].concat()))
                    .collect();
            }
        }
    }
    let instance = |choice| {
        let mut instance = rule.clone();
        let mut expander = Expander { ops, choice, rests: Vec::new(), in_pattern: true };
        expander.expand(&mut instance.pattern)?;
        expander.in_pattern = false;
        if let Term::Node(node) = &mut instance.result {
            expander.expand(node)?;
        }
        Ok(instance)
    };
    choices.into_iter().map(instance).collect()
}

/// What the `..`s of one node of the pattern stood for.
struct Rest {
    op: String,
    /// The name of each field, and its variable.
    fields: Vec<(String, String)>,
    args: Option<Vec<Term>>,
}

struct Expander<'a> {
    ops: Ops<'a>,
    choice: Choice<'a>,
    rests: Vec<Rest>,
    in_pattern: bool,
}

impl Expander<'_> {
    fn expand(&mut self, node: &mut Node) -> Result<(), String> {
        let chosen = self.choice.iter().find(|(class, _)| **class == node.class && node.choices.len() > 1);
        node.op = node.choices.get(chosen.map_or(0, |&(_, at)| at)).ok_or("the class is empty")?.clone();
        let (_, row) = self.ops.find(&node.op).ok_or(format!("unknown op `{}`", node.op))?;
        if self.in_pattern {
            self.name_rests(node);
        } else {
            self.fill_rests(node)?;
        }
        let (op, given, wanted) = (&node.op, node.args.len(), row.args.len());
        if node.fields.len() != row.fields.len() {
            return Err(format!("`{op}` has {} fields, not {}", row.fields.len(), node.fields.len()));
        }
        if row.variadic.map_or(given != wanted, |_| given + 1 < wanted && !node.is_open()) {
            return Err(format!("`{op}` takes {wanted} operands, not {given}"));
        }
        if node.args.iter().rev().skip(1).any(Term::is_rest) {
            return Err(format!("`..` must be the last operand of `{op}`"));
        }
        match (&node.reference, row.reference.as_deref()) {
            (Some(_), None) => return Err(format!("`{op}` has no reference")),
            (None, Some(kind)) if !self.in_pattern && kind != "any" => {
                return Err(format!("`{op}` needs a {{{kind}}}"));
            }
            _ => {}
        }
        node.args.iter_mut().try_for_each(|arg| if let Term::Node(node) = arg { self.expand(node) } else { Ok(()) })
    }

    /// Puts fresh variables in place of a pattern's `..`s. That of a variadic op stays.
    fn name_rests(&mut self, node: &mut Node) {
        let (row, id) = (self.ops.of(node).1, self.rests.len());
        let mut rest = Rest { op: node.op.clone(), fields: Vec::new(), args: None };
        if node.fields.is_empty() || node.fields.pop_if(|last| last == "..").is_some() {
            for field in row.fields.iter().skip(node.fields.len()) {
                node.fields.push(format!("_{}{id}", field.name));
                rest.fields.push((field.name.clone(), format!("_{}{id}", field.name)));
            }
        }
        if let Some(at) = node.args.iter().position(Term::is_rest) {
            let missing = (row.args.len() + 1).saturating_sub(node.args.len());
            let args = match row.variadic {
                Some(_) => vec![node.args[at].clone()],
                None => (0..missing).map(|index| Term::Text(format!("_rest{id}_{index}"))).collect(),
            };
            node.args.splice(at..=at, args.clone());
            rest.args = Some(args);
        }
        self.rests.push(rest);
    }

    /// Fills a result's `..`s from the pattern's node with the same op, or else from the first that fits.
    fn fill_rests(&self, node: &mut Node) -> Result<(), String> {
        let sources = || self.rests.iter().filter(|rest| rest.op == node.op).chain(&self.rests);
        if node.fields.pop_if(|last| last == "..").is_some() {
            for field in self.ops.of(node).1.fields.iter().skip(node.fields.len()) {
                let known = sources().flat_map(|rest| &rest.fields).find(|(name, _)| *name == field.name);
                node.fields
                    .push(known.ok_or(format!("no `..` in the pattern has a field `{}`", field.name))?.1.clone());
            }
        }
        if let Some(at) = node.args.iter().position(Term::is_rest) {
            let args = sources().find_map(|rest| rest.args.clone()).ok_or("the pattern has no `..` among operands")?;
            node.args.splice(at..=at, args);
        }
        Ok(())
    }
}
