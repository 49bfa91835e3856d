//! Text to tree, by recursive descent.

use anyhow::{Result, anyhow, bail, ensure};

use crate::{syntax::*, types::Ty};

/// Longer ones come first.
const PUNCTUATION: &[&str] = &[
    "...", "..", "->", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "+=", "-=", "*=", "+", "-", "*", "/", "%", "&",
    "|", "^", "!", "<", ">", "=", "(", ")", "[", "]", "{", "}", ",", ":", ";", ".",
];

/// From the loosest binding to the tightest, as in Go.
const OPERATORS: &[&[&str]] =
    &[&["||"], &["&&"], &["==", "!=", "<", "<=", ">", ">="], &["+", "-", "|", "^"], &["*", "/", "%", "<<", ">>", "&"]];

/// How deep the tree may be. Each later step recurses over it.
const MAX_DEPTH: u32 = 200;

pub fn parse(text: &str) -> Result<File> {
    let mut parser =
        Parser { rest: text.trim_start_matches('\u{feff}'), token: "", line: 1, depth: 0, names: Vec::new() };
    parser.advance();
    parser.file().map_err(|error| anyhow!("{}: {error}", parser.line))
}

struct Parser<'a> {
    /// The current token, which is empty at the end, and the text after it.
    token: &'a str,
    rest: &'a str,
    line: u32,
    depth: u32,
    /// Those in expressions, so far.
    names: Vec<&'a str>,
}

impl<'a> Parser<'a> {
    fn advance(&mut self) -> &'a str {
        let before = self.rest;
        while let Some(comment) = self.rest.trim_start().strip_prefix("//") {
            self.rest = comment.trim_start_matches(|c| c != '\n');
        }
        let text = self.rest.trim_start();
        self.line += before[..before.len() - text.len()].matches('\n').count() as u32;
        let word = |text: &str| text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len());
        let is_number = |text: &str| text.starts_with(|c: char| c.is_ascii_digit());
        let length = match text[word(text)..].strip_prefix('.') {
            Some(fraction) if is_number(text) && is_number(fraction) && self.token != "." => {
                word(text) + 1 + word(fraction)
            }
            _ if word(text) > 0 => word(text),
            _ if text.starts_with('"') => text[1..].find('"').map_or(1, |end| end + 2),
            _ => match PUNCTUATION.iter().find(|known| text.starts_with(**known)) {
                Some(known) => known.len(),
                None => text.chars().next().map_or(0, char::len_utf8),
            },
        };
        let token;
        (token, self.rest) = text.split_at(length);
        std::mem::replace(&mut self.token, token)
    }

    fn eat(&mut self, token: &str) -> bool {
        self.token == token && self.advance() == token
    }

    fn eat_any(&mut self, tokens: &[&'static str]) -> Option<&'static str> {
        tokens.iter().copied().find(|token| self.eat(token))
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        ensure!(self.eat(token), "expected `{token}`, not `{}`", self.token);
        Ok(())
    }

    fn name(&mut self) -> Result<String> {
        ensure!(
            self.token.starts_with(|c: char| c.is_alphanumeric() || c == '_'),
            "expected a name, not `{}`",
            self.token
        );
        Ok(self.advance().into())
    }

    /// Items with commas between them, up to `end`.
    fn list<T>(&mut self, end: &str, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(end) {
            items.push(item(self)?);
            if self.token != end {
                self.expect(",")?;
            }
        }
        Ok(items)
    }

    fn descend(&mut self) -> Result<()> {
        self.depth += 1;
        ensure!(self.depth <= MAX_DEPTH, "this nests more than {MAX_DEPTH} deep");
        Ok(())
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let depth = self.depth;
        let parsed = self.descend().and_then(|()| parse(self));
        self.depth = depth;
        parsed
    }

    fn file(&mut self) -> Result<File> {
        let mut file = File::default();
        while !self.token.is_empty() {
            let modifier = self.eat_any(&["extern", "pub", "inline", "noinline", "cold"]).unwrap_or_default();
            if self.eat("struct") {
                let (name, ()) = (self.name()?, self.expect("{")?);
                file.structs.push((name, self.list("}", |p| p.typed_name(Self::ty))?));
            } else if self.eat("interface") {
                let (name, ()) = (self.name()?, self.expect("{")?);
                file.interfaces.push((name, self.list("}", |p| Ok((p.name()?, p.function_type()?)))?));
            } else if self.eat("var") {
                let ((name, ty), ()) = (self.typed_name(Self::ty)?, self.expect(";")?);
                file.globals.push(Global { name, ty, is_extern: modifier == "extern" });
            } else {
                let ((), mut name) = (self.expect("fn")?, self.name()?);
                if self.eat(".") {
                    name = format!("{name}.{}", self.name()?);
                }
                file.functions.push(Function { name, modifier: modifier.into(), ..self.function()? });
            }
        }
        Ok(file)
    }

    fn typed_name(&mut self, ty: fn(&mut Self) -> Result<Ty>) -> Result<(String, Ty)> {
        let (name, ()) = (self.name()?, self.expect(":")?);
        Ok((name, ty(self)?))
    }

    fn function(&mut self) -> Result<Function> {
        let (line, ()) = (self.line, self.expect("(")?);
        let params = self.list(")", |p| (!p.eat("...")).then(|| p.typed_name(Self::param_type)).transpose())?;
        let (is_variadic, params): (_, Vec<_>) = (params.contains(&None), params.into_iter().flatten().collect());
        let (result, first_name) = (self.result_type()?, self.names.len());
        let body = if self.eat(";") { None } else { Some(self.block()?) };
        let names = self.names[first_name..].iter().filter(|&name| params.iter().all(|param| param.0 != *name));
        let names = names.map(|name| name.to_string()).collect();
        Ok(Function { line, params, is_variadic, result, body, names, ..Function::default() })
    }

    /// Only a parameter can be a borrow, so none outlives its variable.
    fn param_type(&mut self) -> Result<Ty> {
        if self.eat("&") { Ok(Ty::Borrow(self.ty()?.into())) } else { self.ty() }
    }

    fn result_type(&mut self) -> Result<Ty> {
        if self.eat("->") { self.ty() } else { Ok(Ty::default()) }
    }

    fn function_type(&mut self) -> Result<Ty> {
        self.expect("(")?;
        Ok(Ty::Function(self.list(")", Self::param_type)?, self.result_type()?.into()))
    }

    fn ty(&mut self) -> Result<Ty> {
        self.nested(|p| {
            Ok(match p.eat_any(&["*", "[", "(", "fn"]) {
                Some("*") => Ty::Pointer(p.ty()?.into()),
                Some("[") if p.eat("]") => Ty::Slice(p.ty()?.into()),
                Some("[") => {
                    let (length, ()) = (p.advance().parse()?, p.expect("]")?);
                    Ty::Array(length, p.ty()?.into())
                }
                Some("(") => Ty::Tuple(p.list(")", Self::ty)?),
                Some(_) => p.function_type()?,
                None => Ty::named(p.name()?),
            })
        })
    }

    fn block(&mut self) -> Result<Block> {
        let ((), mut block) = (self.expect("{")?, Vec::new());
        while !self.eat("}") {
            block.push((self.line, self.nested(Self::statement)?));
        }
        Ok(block)
    }

    fn statement(&mut self) -> Result<Statement> {
        let statement = match self.eat_any(&["if", "while", "for", "let", "break", "return"]) {
            Some("if") => {
                let (condition, yes) = (self.expr()?, self.block()?);
                let no = match self.eat("else") {
                    true if self.token == "if" => vec![(self.line, self.nested(Self::statement)?)],
                    true => self.block()?,
                    false => Vec::new(),
                };
                return Ok(Statement::If(condition, yes, no));
            }
            Some("while") => return Ok(Statement::While(self.expr()?, self.block()?)),
            Some("for") => {
                let (name, (), start, ()) = (self.name()?, self.expect("in")?, self.expr()?, self.expect("..")?);
                return Ok(Statement::For(name, start, self.expr()?, self.block()?));
            }
            Some("let") => {
                let names = if self.eat("(") { self.list(")", Self::name)? } else { vec![self.name()?] };
                let ty = self.eat(":").then(|| self.ty()).transpose()?;
                Statement::Let(names, ty, self.eat("=").then(|| self.expr()).transpose()?)
            }
            Some("break") => Statement::Break,
            Some(_) => Statement::Return(if self.token == ";" { Expr::Tuple(Vec::new()) } else { self.expr()? }),
            None => match (self.expr()?, self.eat_any(&["=", "+=", "-=", "*="])) {
                (place, Some(operator)) => {
                    Statement::Assign(place, (operator != "=").then(|| &operator[..1]), self.expr()?)
                }
                (expr, None) => Statement::Evaluate(expr),
            },
        };
        self.expect(";").map(|()| statement)
    }

    fn expr(&mut self) -> Result<Expr> {
        self.nested(|p| p.binary(0))
    }

    fn binary(&mut self, level: usize) -> Result<Expr> {
        let Some(operators) = OPERATORS.get(level) else {
            let operand = self.nested(Self::unary)?;
            return Ok(if self.eat("as") { Expr::Convert(operand.into(), self.ty()?) } else { operand });
        };
        let mut left = self.binary(level + 1)?;
        while let Some(operator) = self.eat_any(operators) {
            self.descend()?;
            left = Expr::Binary(operator, left.into(), self.binary(level + 1)?.into());
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Expr> {
        if let Some(operator) = self.eat_any(&["-", "!", "*", "&", "new"]) {
            return Ok(Expr::Unary(operator, self.nested(Self::unary)?.into()));
        }
        let mut expr = self.primary()?;
        while let Some(operator) = self.eat_any(&[".", "(", "["]) {
            self.descend()?;
            expr = match operator {
                "." => Expr::Field(expr.into(), self.name()?),
                "(" => Expr::Call(expr.into(), self.list(")", Self::expr)?),
                _ => {
                    let (index, end) = (self.expr()?.into(), self.eat(":").then(|| self.expr()).transpose()?);
                    self.expect("]")?;
                    match end {
                        Some(end) => Expr::Slice(expr.into(), index, end.into()),
                        None => Expr::Index(expr.into(), index),
                    }
                }
            };
        }
        Ok(expr)
    }

    fn primary(&mut self) -> Result<Expr> {
        Ok(match self.advance() {
            "(" => match <[Expr; 1]>::try_from(self.list(")", Self::expr)?) {
                Ok([only]) => only,
                Err(items) => Expr::Tuple(items),
            },
            "[" => Expr::Array(self.list("]", Self::expr)?),
            "fn" => Expr::Closure(self.function()?.into()),
            "make" => {
                let ((), ty, (), length) = (self.expect("(")?, self.ty()?, self.expect(",")?, self.expr()?);
                self.expect(")").map(|()| Expr::Make(ty, length.into()))?
            }
            text if text.len() > 1 && text.starts_with('"') => {
                Expr::String(text[1..text.len() - 1].replace("\\n", "\n"))
            }
            text if text.starts_with("0x") => Expr::Int(u64::from_str_radix(&text[2..], 16)? as i64),
            text if text.starts_with(char::is_numeric) && text.contains('.') => Expr::Float(text.parse()?),
            text if text.starts_with(char::is_numeric) => Expr::Int(text.parse()?),
            text if text.starts_with(|c: char| c.is_alphabetic() || c == '_') => {
                self.names.push(text);
                Expr::Name(text.into())
            }
            text => bail!("expected an expression, not `{text}`"),
        })
    }
}
