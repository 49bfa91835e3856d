//! Flattens a pattern into tests on values that are named by their path: `v_1_0` is operand 0 of operand 1 of the root.

use super::{
    Ops, result,
    syntax::{Node, Rule, Term, is_name, mentions},
    types,
};

/// One way in which a rule matches.
#[derive(Clone, Default)]
pub(super) struct Row {
    pub place: String,
    /// Parents come before their operands.
    pub shape: Vec<Shape>,
    /// Rust tests that need no variable of the rule.
    pub tests: Vec<String>,
    /// Each variable and its Rust.
    pub bindings: Vec<(String, String)>,
    /// Rust tests that may use the variables.
    pub conditions: Vec<String>,
    pub action: String,
}

/// A test that brings a value's operands into scope.
#[derive(Clone, PartialEq)]
pub(super) enum Shape {
    Op {
        path: String,
        number: usize,
        operands: usize,
    },
    /// The operands of a variadic op: exactly so many, or if it is open at least so many.
    Count {
        path: String,
        operands: usize,
        open: bool,
    },
}

impl Row {
    /// Whether this row fires wherever `later` would.
    pub fn covers(&self, later: &Self) -> bool {
        let is_read = |(name, _): &&(String, String)| self.conditions.iter().any(|text| mentions(text, name));
        self.shape.iter().all(|shape| later.shape.contains(shape))
            && self.tests.iter().all(|test| later.tests.contains(test))
            && self.conditions.iter().all(|condition| later.conditions.contains(condition))
            && self.bindings.iter().filter(is_read).all(|binding| later.bindings.contains(binding))
    }
}

pub(super) fn rows(rule: &Rule, ops: Ops) -> Result<Vec<Row>, String> {
    let row = |pattern: Node| {
        let row = Row { place: rule.place.clone(), ..Row::default() };
        let mut flattener = Flattener { ops, row, repeated: Vec::new(), nodes: Vec::new() };
        flattener.node(&pattern, "v".into())?;
        let Flattener { mut row, repeated, nodes, .. } = flattener;
        row.conditions.extend(rule.condition.clone());
        check_names(rule, &row, &repeated)?;
        row.action = result::action(rule, &nodes, ops)?;
        Ok(row)
    };
    operand_orders(&rule.pattern, ops).into_iter().map(row).collect()
}

/// The pattern with its commutative operands in each order. The rewriter keeps constants on the right.
fn operand_orders(node: &Node, ops: Ops) -> Vec<Node> {
    let mut orders = vec![node.clone()];
    for (index, arg) in node.args.iter().enumerate() {
        let Term::Node(arg) = arg else { continue };
        for (mut order, inner) in std::mem::take(&mut orders).into_iter().map(|order| (order, operand_orders(arg, ops)))
        {
            for inner in inner {
                order.args[index] = Term::Node(inner);
                orders.push(order.clone());
            }
        }
    }
    if ops.of(node).1.has_trait("commutative") {
        for mut order in orders.clone() {
            order.args.swap(0, 1);
            orders.push(order);
        }
        let is_const = |term: &Term| matches!(term, Term::Node(node) if node.op == "Const");
        orders.retain(|order| !is_const(&order.args[0]) || is_const(&order.args[1]));
    }
    orders
}

fn check_names(rule: &Rule, row: &Row, repeated: &[String]) -> Result<(), String> {
    let mut operands = vec![&rule.result];
    let mut texts: Vec<&String> = row.conditions.iter().collect();
    for node in rule.result.nodes() {
        texts.extend(node.ty.iter().chain(&node.fields).chain(&node.reference).chain(&node.flags));
        operands.extend(&node.args);
    }
    for operand in operands {
        let Term::Text(text) = operand else { continue };
        let is_bound = row.bindings.iter().any(|(name, _)| name == text)
            || row.conditions.iter().any(|condition| mentions(condition, text));
        if is_name(text) && !is_bound {
            return Err(format!("`{text}` is not bound"));
        }
        texts.push(text);
    }
    let is_used = |name: &String| {
        name.starts_with('_') || repeated.contains(name) || texts.iter().any(|text| mentions(text, name))
    };
    match row.bindings.iter().find(|(name, _)| !is_used(name)) {
        Some((name, _)) => Err(format!("`{name}` is never used; write `_`")),
        None => Ok(()),
    }
}

struct Flattener<'a> {
    ops: Ops<'a>,
    row: Row,
    repeated: Vec<String>,
    nodes: Vec<(String, &'a Node)>,
}

impl<'a> Flattener<'a> {
    fn node(&mut self, node: &'a Node, path: String) -> Result<(), String> {
        let (number, op) = self.ops.of(node);
        let (open, data) = (node.is_open(), format!("cx.f[{path}]"));
        let operands = node.args.len() - usize::from(open);
        self.row.shape.push(Shape::Op { path: path.clone(), number, operands: op.variadic.map_or(operands, |_| 0) });
        if op.variadic.is_some() && (operands > 0 || !open) {
            self.row.shape.push(Shape::Count { path: path.clone(), operands, open });
        }
        self.nodes.push((path.clone(), node));
        if let Some(name) = &node.name {
            self.bind(name, path.clone())?;
        }
        match node.ty.as_deref().map(|word| (word, types::literal(word))) {
            Some((class @ ("int" | "float" | "word"), _)) => self.row.tests.push(format!("{data}.ty.is_{class}()")),
            Some((_, Some(ty))) => self.row.tests.push(format!("{data}.ty == {ty}")),
            Some((word, None)) => self.bind(word, format!("{data}.ty"))?,
            None => {}
        }
        for (text, field) in node.fields.iter().zip(&op.fields) {
            let value = self.ops.enum_prefix(field).to_owned() + &field.unpack(&format!("{data}.aux"));
            match self.ops.enum_literal(field, text).or(text.parse::<i64>().ok().map(|number| number.to_string())) {
                Some(literal) => self.row.tests.push(format!("{value} == {literal}")),
                None => self.bind(text, value)?,
            }
        }
        if let Some(text) = &node.reference {
            self.bind(text, format!("{data}.reference"))?;
        }
        self.row.tests.extend(node.flags.iter().map(|flag| format!("{data}.flags.contains({})", result::flag(flag))));
        for (index, arg) in node.args[..operands].iter().enumerate() {
            match arg {
                Term::Node(node) => self.node(node, format!("{path}_{index}"))?,
                Term::Text(text) => self.bind(text, format!("{path}_{index}"))?,
            }
        }
        Ok(())
    }

    /// Binds a new name to `value`, or requires `value` to equal an old name or other Rust.
    fn bind(&mut self, text: &str, value: String) -> Result<(), String> {
        match self.row.bindings.iter().find(|(name, _)| name == text) {
            Some((_, first)) => {
                self.row.tests.push(format!("{first} == {value}"));
                self.repeated.push(text.into());
            }
            None if text == "_" => {}
            None if text == "v" || text == "cx" => return Err(format!("the name `{text}` is reserved")),
            None if is_name(text) => self.row.bindings.push((text.into(), value)),
            None => self.row.conditions.push(format!("{value} == ({text})")),
        }
        Ok(())
    }
}
