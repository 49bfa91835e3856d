//! Rejects ill-typed rules by unification. Each value of a rule has a set of the kinds of type that it may have.

use super::{
    Ops,
    syntax::{Node, Rule, Term, is_name},
};

const VOID: u8 = 1;
const MEM: u8 = 1 << 1;
const FLAGS: u8 = 1 << 2;
const BOOL: u8 = 1 << 3;
const WIDER_INT: u8 = 1 << 4;
const PTR: u8 = 1 << 5;
const FLOAT: u8 = 1 << 6;
const COMPOUND: u8 = 1 << 7;
const DATA: u8 = !(VOID | MEM | FLAGS);

pub(super) fn check(rule: &Rule, ops: Ops) -> Result<(), String> {
    let mut checker = Checker { ops, types: Vec::new(), names: Vec::new() };
    let root = checker.node(&rule.pattern)?;
    let result = checker.term(&rule.result)?;
    let ends_block = |node| ops.of(node).1.has_trait("terminator");
    match &rule.result {
        Term::Node(node) if ends_block(node) != ends_block(&rule.pattern) => {
            Err("only a terminator can replace a terminator".into())
        }
        _ if rule.swap && !ends_block(&rule.pattern) => Err("only a terminator has successors to swap".into()),
        _ => checker.unify(root, result).ok_or("the result's type differs from the pattern's".into()),
    }
}

/// The Rust for a type that a rule names outright, such as `i32`.
pub(super) fn literal(word: &str) -> Option<String> {
    match word {
        "ptr" => Some("cx.f.target.pointer".into()),
        "bool" | "mem" | "flags" | "void" => Some(format!("weir_ir::Type::{}", word.to_uppercase())),
        _ => sized(word).map(|(kind, bits)| format!("weir_ir::Type::{kind}({bits})")),
    }
}

fn sized(word: &str) -> Option<(&'static str, u32)> {
    let kinds = [("i", "int"), ("f", "float")];
    kinds.into_iter().find_map(|(prefix, kind)| Some((kind, word.strip_prefix(prefix)?.parse().ok()?)))
}

#[derive(Clone, Copy)]
enum Slot {
    Known { kinds: u8, bits: Option<u32> },
    SameAs(usize),
}

struct Checker<'a> {
    ops: Ops<'a>,
    types: Vec<Slot>,
    /// The types of named values, and named types.
    names: Vec<(String, usize)>,
}

impl Checker<'_> {
    fn term(&mut self, term: &Term) -> Result<usize, String> {
        match term {
            Term::Node(node) => self.node(node),
            Term::Text(text) => Ok(self.named(text)),
        }
    }

    fn node(&mut self, node: &Node) -> Result<usize, String> {
        let row = self.ops.of(node).1;
        let own = self.class(&row.result.class).expect("a result has a class");
        for word in node.ty.iter().chain(&node.name) {
            let stated =
                self.class(word).filter(|_| node.ty.as_ref() == Some(word)).unwrap_or_else(|| self.named(word));
            self.unify(own, stated).ok_or(format!("`{}` cannot have the type `{word}`", node.op))?;
        }
        let mut first = own;
        for (index, arg) in node.args.iter().enumerate() {
            let found = self.term(arg)?;
            let wanted = match row.operand_class(index, node.args.len()) {
                _ if node.is_open() => found,
                "=" => own,
                "^" => first,
                class => self.class(class).expect("the table has checked the class"),
            };
            self.unify(wanted, found).ok_or(format!("operand {} of `{}` has the wrong type", index + 1, node.op))?;
            first = if index == 0 { found } else { first };
        }
        Ok(own)
    }

    fn named(&mut self, text: &str) -> usize {
        if let Some(&(_, known)) = self.names.iter().find(|(name, _)| name == text) {
            return known;
        }
        let fresh = self.add(u8::MAX, None);
        if is_name(text) && text != "_" {
            self.names.push((text.into(), fresh));
        }
        fresh
    }

    fn class(&mut self, word: &str) -> Option<usize> {
        let size = sized(word);
        let kinds = match size.map_or(word, |(kind, _)| kind) {
            "int" if size.is_some() && word != "i1" => WIDER_INT,
            "any" => u8::MAX,
            "data" => DATA,
            "word" => BOOL | WIDER_INT | PTR,
            "int" => BOOL | WIDER_INT,
            "bool" => BOOL,
            "ptr" => PTR,
            "float" => FLOAT,
            "aggregate" | "vector" => COMPOUND,
            "mem" => MEM,
            "flags" => FLAGS,
            "void" => VOID,
            _ => return None,
        };
        // Once machine ops appear, types say only which registers a value needs.
        let is_loose = self.ops.machine.is_some() && kinds & DATA != 0;
        Some(if is_loose { self.add(kinds | DATA, None) } else { self.add(kinds, size.map(|(_, bits)| bits)) })
    }

    fn add(&mut self, kinds: u8, bits: Option<u32>) -> usize {
        self.types.push(Slot::Known { kinds, bits });
        self.types.len() - 1
    }

    fn find(&self, index: usize) -> (usize, u8, Option<u32>) {
        match self.types[index] {
            Slot::Known { kinds, bits } => (index, kinds, bits),
            Slot::SameAs(other) => self.find(other),
        }
    }

    fn unify(&mut self, a: usize, b: usize) -> Option<()> {
        let ((a, a_kinds, a_bits), (b, b_kinds, b_bits)) = (self.find(a), self.find(b));
        let (kinds, bits) = (a_kinds & b_kinds, a_bits.or(b_bits));
        self.types[a] = Slot::SameAs(b);
        self.types[b] = Slot::Known { kinds, bits };
        (kinds != 0 && bits == b_bits.or(a_bits)).then_some(())
    }
}
