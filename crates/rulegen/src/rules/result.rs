//! Writes the Rust that builds a rule's result.

use super::{
    Ops,
    syntax::{Node, Rule, Term, is_name},
    types,
};

const POINTER_WIDE: &str = "cx.f.target.word()";

/// `matched` holds the pattern's nodes, each after its path.
pub(super) fn action(rule: &Rule, matched: &[(String, &Node)], ops: Ops) -> Result<String, String> {
    let mut writer = Writer { ops, matched, out: String::new(), temporaries: 0 };
    let mut result = rule.result.clone();
    writer.evaluate_rust(&mut result);
    match &result {
        Term::Node(node) if !ops.of(node).1.has_trait("leaf") => {
            let parts = writer.parts(node, Some("cx.ty(v)".into()), true)?;
            writer.out += &format!("cx.rewrite({parts}); ");
        }
        _ => {
            let value = writer.term(&result, Some("cx.ty(v)".into()))?;
            writer.out += &format!("cx.replace(v, {value}); ");
        }
    }
    Ok(writer.out + if rule.swap { "cx.swap_successors(); " } else { "" })
}

/// The Rust for what follows a `+`.
pub(super) fn flag(text: &str) -> String {
    match text {
        "nsw" | "nuw" | "exact" => format!("weir_ir::Flags::{}", text.to_uppercase()),
        _ => text.into(),
    }
}

struct Writer<'a> {
    ops: Ops<'a>,
    matched: &'a [(String, &'a Node)],
    out: String,
    temporaries: usize,
}

impl Writer<'_> {
    /// Gives each Rust operand a variable, so that it runs once and its type can be asked for.
    fn evaluate_rust(&mut self, term: &mut Term) {
        match term {
            Term::Node(node) => node.args.iter_mut().for_each(|arg| self.evaluate_rust(arg)),
            Term::Text(text) if is_name(text) || text == ".." => {}
            Term::Text(text) => *text = self.temporary(text),
        }
    }

    fn temporary(&mut self, value: &str) -> String {
        self.temporaries += 1;
        self.out += &format!("let r_{} = {value}; ", self.temporaries);
        format!("r_{}", self.temporaries)
    }

    fn term(&mut self, term: &Term, wanted: Option<String>) -> Result<String, String> {
        match term {
            Term::Text(name) => Ok(name.clone()),
            Term::Node(node) => {
                let parts = self.parts(node, wanted, false)?;
                let value = self.temporary(&format!("cx.make({parts})"));
                self.out.extend(node.name.iter().map(|name| format!("let {name} = {value}; ")));
                Ok(value)
            }
        }
    }

    /// Builds the operands of `node`, and returns its `ValueData` and their slice.
    fn parts(&mut self, node: &Node, wanted: Option<String>, is_root: bool) -> Result<String, String> {
        let (number, row) = self.ops.of(node);
        let is_untyped_leaf = row.has_trait("leaf") && row.result.class == "any";
        let ty = (node.ty.as_deref().map(stated_type))
            .or(wanted)
            .or_else(|| self.own_type(node))
            .or_else(|| is_untyped_leaf.then(|| POINTER_WIDE.into()))
            .ok_or(format!("the type of `{}` cannot be inferred; write `<type>` after it", node.op))?;
        let ty = self.temporary(&ty);
        let args = self.operands(node, &ty)?;

        // Naming the op by the node that it repeats lets the rule's instances share their code.
        let twin = self.matched.iter().find(|(_, known)| known.choices == node.choices);
        let op = twin.map_or(format!("weir_ir::Op({number})"), |(path, _)| format!("cx.f[{path}].op"));
        let mut data = format!("weir_ir::ValueData::new({op}, {ty})");
        let fields = node.fields.iter().zip(&row.fields).map(|(text, field)| {
            let text = self.ops.enum_literal(field, text).unwrap_or(text.clone());
            let ty =
                if field.is_enum() { format!("{}{}", self.ops.enum_prefix(field), field.kind) } else { "_".into() };
            field.pack(&format!("std::convert::identity::<{ty}>({text}) as i64"))
        });
        let fields = fields.collect::<Vec<_>>();
        if !fields.is_empty() {
            data += &format!(".with_aux({})", fields.join(" | "));
        }
        data.extend(node.reference.iter().map(|reference| format!(".with_ref({reference})")));
        if !node.flags.is_empty() {
            data +=
                &format!(".with_flags({})", node.flags.iter().map(|text| flag(text)).collect::<Vec<_>>().join(" | "));
        }
        if let Some(path) = self.access_source(node, is_root) {
            data += &format!(".with_access(cx.f[{path}].align, cx.f[{path}].tag)");
        }
        Ok(format!("{}, &{args}", self.temporary(&data)))
    }

    fn operands(&mut self, node: &Node, ty: &str) -> Result<String, String> {
        let mut args = Vec::new();
        for (index, arg) in node.args.iter().enumerate().filter(|(_, arg)| !arg.is_rest()) {
            let wanted = match self.class(node, index) {
                "=" => Some(ty.into()),
                "int" if node.op == "PtrAdd" => Some(POINTER_WIDE.into()),
                // A `PtrAdd` of a `ref` is one too.
                "ptr" if matches!(arg, Term::Node(inner) if inner.op == "PtrAdd") => None,
                "^" => args.first().map(|first| format!("cx.ty({first})")),
                class => types::literal(class).or_else(|| self.type_among(node, "^").filter(|_| index == 0)),
            };
            args.push(self.term(arg, wanted)?);
        }
        let args = format!("[{}]", args.join(", "));
        Ok(match self.matched.iter().find(|(_, known)| node.is_open() && known.is_open()) {
            Some((path, known)) => {
                self.temporary(&format!("[&{args}[..], &cx.f.args({path})[{}..]].concat()", known.args.len() - 1))
            }
            None => args,
        })
    }

    fn class(&self, node: &Node, index: usize) -> &str {
        let row = self.ops.of(node).1;
        row.operand_class(index, node.args.len() + if node.is_open() { row.args.len() } else { 0 })
    }

    /// The type that `node` has wherever it stands.
    fn own_type(&self, node: &Node) -> Option<String> {
        let fixed = || types::literal(&self.ops.of(node).1.result.class);
        node.ty.as_deref().map(stated_type).or_else(|| self.type_among(node, "=")).or_else(fixed)
    }

    /// The type of some operand of this class.
    fn type_among(&self, node: &Node, class: &str) -> Option<String> {
        let mut args = node.args.iter().enumerate().filter(|&(index, _)| self.class(node, index) == class);
        args.find_map(|(_, arg)| match arg {
            Term::Node(node) => self.own_type(node),
            Term::Text(name) => (!arg.is_rest()).then(|| format!("cx.ty({name})")),
        })
    }

    /// The matched value whose alignment and alias tag `node` takes over: the root, or else a folded load. New
    /// accesses beside a root's own get none, because they may touch other bytes.
    fn access_source(&self, node: &Node, is_root: bool) -> Option<&str> {
        let accesses = |node: &Node| self.ops.of(node).1.has_trait("reads_memory");
        let (path, _) = self.matched.iter().find(|(_, known)| accesses(known))?;
        (accesses(node) && (is_root || !accesses(self.matched[0].1))).then_some(path)
    }
}

fn stated_type(text: &str) -> String {
    types::literal(text).unwrap_or(text.into())
}
