//! Parses rule files.

#[derive(Clone)]
pub(super) struct Rule {
    /// `path:line`.
    pub place: String,
    pub group: String,
    pub pattern: Node,
    pub condition: Option<String>,
    pub result: Term,
    /// Also exchanges the successors of the root's block.
    pub swap: bool,
}

/// An operand in a rule.
#[derive(Clone, Debug)]
pub enum Term {
    Node(Node),
    /// A name, `_`, `..`, or in a result any Rust.
    Text(String),
}

/// `name:(Op <type> [fields] {reference} +flags operands)`.
#[derive(Clone, Debug, Default)]
pub struct Node {
    pub name: Option<String>,
    /// The class that `choices` came from, if any.
    pub(super) class: Option<String>,
    pub(super) choices: Vec<String>,
    /// The one of `choices` that an instance uses.
    pub op: String,
    pub ty: Option<String>,
    pub fields: Vec<String>,
    pub reference: Option<String>,
    pub flags: Vec<String>,
    pub args: Vec<Term>,
}

impl Node {
    /// This node and all below it, parents first.
    pub(super) fn nodes(&self) -> Vec<&Node> {
        std::iter::once(self).chain(self.args.iter().flat_map(Term::nodes)).collect()
    }

    /// Whether the operands end in a `..` that stands for any number of them.
    pub(super) fn is_open(&self) -> bool {
        self.args.last().is_some_and(Term::is_rest)
    }
}

impl Term {
    pub(super) fn nodes(&self) -> Vec<&Node> {
        match self {
            Self::Node(node) => node.nodes(),
            Self::Text(_) => Vec::new(),
        }
    }

    pub(super) fn is_rest(&self) -> bool {
        matches!(self, Self::Text(text) if text == "..")
    }
}

type Classes = Vec<(String, Vec<String>)>;

pub(super) fn parse(files: &[(&str, String)]) -> Result<Vec<Rule>, String> {
    let (mut rules, mut classes, mut group) = (Vec::new(), Classes::new(), None);
    for (path, text) in files {
        for (line, item) in items(text) {
            let place = format!("{path}:{line}");
            match item.trim_end_matches(';').split_whitespace().collect::<Vec<_>>().as_slice() {
                ["group", name] => group = Some(name.to_string()),
                ["class", name, "=", members @ ..] => {
                    let mut ops = Vec::new();
                    for member in members {
                        ops.extend(choices(member, &classes).map_err(|message| format!("{place}: {message}"))?);
                    }
                    classes.push((name.to_string(), ops));
                }
                _ => {
                    let group = group.clone().ok_or(format!("{place}: expected `group NAME;` before any rule"))?;
                    let rule = Parser { rest: &item, classes: &classes }.rule(place.clone(), group);
                    rules.push(rule.map_err(|message| format!("{place}: {message}"))?);
                }
            }
        }
    }
    Ok(rules)
}

/// Drops comments, and joins each line with the indented lines after it.
fn items(text: &str) -> Vec<(usize, String)> {
    let mut items: Vec<(usize, String)> = Vec::new();
    for (index, line) in text.lines().enumerate() {
        let line = line.split('#').next().unwrap_or_default().trim_end();
        match items.last_mut() {
            _ if line.is_empty() => {}
            Some((_, item)) if line.starts_with(char::is_whitespace) => *item += &format!(" {}", line.trim_start()),
            _ => items.push((index + 1, line.into())),
        }
    }
    items
}

/// The ops of `A`, `A|B` or `@class`.
fn choices(text: &str, classes: &Classes) -> Result<Vec<String>, String> {
    let Some(class) = text.strip_prefix('@') else {
        return Ok(text.split('|').map(|op| op.trim().into()).collect());
    };
    let known = classes.iter().find(|(name, _)| name == class);
    known.map(|(_, ops)| ops.clone()).ok_or(format!("unknown class `{class}`"))
}

struct Parser<'a> {
    rest: &'a str,
    classes: &'a Classes,
}

impl<'a> Parser<'a> {
    fn rule(mut self, place: String, group: String) -> Result<Rule, String> {
        let Term::Node(pattern) = self.term()? else { return Err("a rule starts with `(`".into()) };
        let condition = self.eat("&&").then(|| self.take_until(|rest| rest.starts_with("=>")).into());
        if !self.eat("=>") {
            return Err("expected `=>`".into());
        }
        let unswapped = self.rest.strip_suffix(" swap");
        self.rest = unswapped.unwrap_or(self.rest).trim();
        let result =
            if self.rest.starts_with('(') { self.term()? } else { Term::Text(self.take_until(|_| false).into()) };
        if matches!(&result, Term::Text(text) if text.is_empty()) {
            return Err("expected a result after `=>`".into());
        }
        if !self.rest.is_empty() {
            return Err(format!("unexpected `{}` after the result", self.rest.trim()));
        }
        Ok(Rule { place, group, pattern, condition, result, swap: unswapped.is_some() })
    }

    fn term(&mut self) -> Result<Term, String> {
        let named = self.rest.trim_start().split_once(":(").filter(|(name, _)| is_name(name));
        if let Some((name, rest)) = named {
            self.rest = rest;
            return Ok(Term::Node(Node { name: Some(name.into()), ..self.node()? }));
        }
        if self.eat("(") {
            return self.node().map(Term::Node);
        }
        match self.word() {
            "" => Err("expected an operand or `)`".into()),
            word => Ok(Term::Text(word.into())),
        }
    }

    /// Parses what follows a node's `(`.
    fn node(&mut self) -> Result<Node, String> {
        let head = self.bracketed("(", ")")?.unwrap_or_else(|| self.word());
        let class = head.strip_prefix('@').map(Into::into);
        let mut node = Node { class, choices: choices(head, self.classes)?, ..Node::default() };
        while !self.eat(")") {
            if let Some(ty) = self.bracketed("<", ">")? {
                node.ty = Some(ty.into());
            } else if let Some(reference) = self.bracketed("{", "}")? {
                node.reference = Some(reference.into());
            } else if let Some(rest) = self.bracketed("[", "]")? {
                let mut fields = Parser { rest, classes: self.classes };
                while node.fields.is_empty() || fields.eat(",") {
                    node.fields.push(fields.take_until(|rest| rest.starts_with(',')).into());
                }
            } else if self.eat("+") {
                node.flags.push(self.word().into());
            } else {
                node.args.push(self.term()?);
            }
        }
        Ok(node)
    }

    fn bracketed(&mut self, open: &str, close: &str) -> Result<Option<&'a str>, String> {
        if !self.eat(open) {
            return Ok(None);
        }
        let inside = self.take_until(|rest| rest.starts_with(close));
        if self.eat(close) { Ok(Some(inside)) } else { Err(format!("expected `{close}`")) }
    }

    fn word(&mut self) -> &'a str {
        self.take_until(|rest| rest.starts_with(char::is_whitespace))
    }

    /// Takes text up to where `stop` holds outside all brackets, or up to a closing bracket that it did not open.
    fn take_until(&mut self, stop: impl Fn(&str) -> bool) -> &'a str {
        let (text, mut depth) = (self.rest.trim_start(), 0);
        let end = text.char_indices().find(|&(at, letter)| {
            let stops = depth == 0 && stop(&text[at..]);
            depth += i32::from("([{".contains(letter)) - i32::from(")]}".contains(letter));
            stops || depth < 0
        });
        let (taken, rest) = text.split_at(end.map_or(text.len(), |(at, _)| at));
        self.rest = rest;
        taken.trim_end()
    }

    fn eat(&mut self, token: &str) -> bool {
        self.rest.trim_start().strip_prefix(token).inspect(|rest| self.rest = rest).is_some()
    }
}

/// Whether `text` is a variable's name.
pub(super) fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| first.is_lowercase() || first == '_') && text.chars().all(is_name_letter)
}

/// Whether the Rust in `text` uses the variable `name`.
pub(super) fn mentions(text: &str, name: &str) -> bool {
    text.match_indices(name).any(|(at, _)| {
        let (before, after) = (&text[..at], &text[at + name.len()..]);
        let is_member = before.ends_with('.') && !before.ends_with("..");
        !is_member && !before.ends_with(is_name_letter) && !after.starts_with(is_name_letter)
    })
}

fn is_name_letter(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}
