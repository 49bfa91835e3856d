//! The part of Rust's syntax that rules and their small helpers use.

use std::rc::Rc;

use syn::{BinOp, Block, Expr, FnArg, Lit, Member, Pat, ReturnType, Stmt, Token, UnOp, parse::ParseStream};
use weir_ir::op;

use super::{Item, Machine, numbers::Number, unknown};
use crate::{case::Step, term::Term};

/// With only the last two segments, which is enough to tell all that rules name.
fn path_name(path: &syn::Path) -> String {
    let names: Vec<_> = path.segments.iter().map(|it| it.ident.to_string()).filter(|it| it != "weir_ir").collect();
    names[names.len().saturating_sub(2)..].join("::")
}

/// A number as one of type `ty`, and anything else as it is.
fn coerced(item: Item, ty: &syn::Type) -> Item {
    let syn::Type::Path(ty) = ty else { return item };
    item.number().ok().and_then(|number| number.cast(&path_name(&ty.path))).map_or(item, Item::Number)
}

impl Machine<'_> {
    pub(super) fn block(&mut self, block: &Block) -> Step<Item> {
        let (depth, mut last) = (self.scope.depth(), Item::UNIT);
        for statement in &block.stmts {
            match statement {
                _ if self.returned.is_some() => break,
                Stmt::Local(syn::Local { pat, init: Some(init), .. }) if init.diverge.is_none() => {
                    let item = self.evaluate(&init.expr)?;
                    self.matches(pat, &item)?;
                }
                Stmt::Expr(expr, _) => last = self.evaluate(expr)?,
                _ => return unknown("a statement"),
            }
        }
        self.scope.leave(depth);
        Ok(last)
    }

    /// Takes each way of a condition. What its `let`s bind stays in scope.
    pub(super) fn test(&mut self, expr: &Expr) -> Step<bool> {
        match expr {
            Expr::Paren(inner) => self.test(&inner.expr),
            Expr::Binary(both) if matches!(both.op, BinOp::And(_)) => {
                Ok(self.test(&both.left)? && self.test(&both.right)?)
            }
            Expr::Binary(any) if matches!(any.op, BinOp::Or(_)) => Ok(self.test(&any.left)? || self.test(&any.right)?),
            Expr::Let(binding) => {
                let item = self.evaluate(&binding.expr)?;
                self.matches(&binding.pat, &item)
            }
            _ => {
                let item = self.evaluate(expr)?;
                self.case.decide(&item.number()?.term)
            }
        }
    }

    fn evaluate(&mut self, expr: &Expr) -> Step<Item> {
        match expr {
            Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Reference(syn::ExprReference { expr, .. }) => {
                self.evaluate(expr)
            }
            Expr::Block(inner) => self.block(&inner.block),
            Expr::Lit(literal) => literal_item(&literal.lit),
            Expr::Path(path) => {
                let name = path_name(&path.path);
                self.scope.get(&name).cloned().map_or_else(|| self.constant(&name), Ok)
            }
            Expr::Array(syn::ExprArray { elems, .. }) | Expr::Tuple(syn::ExprTuple { elems, .. }) => {
                self.all(elems).map(Item::List)
            }
            Expr::Closure(closure) => Ok(Item::Closure(Rc::new(closure.clone()))),
            Expr::Cast(cast) => Ok(coerced(self.evaluate(&cast.expr)?, &cast.ty)),
            Expr::Unary(unary) => {
                let number = self.evaluate(&unary.expr)?.number()?;
                match unary.op {
                    UnOp::Not(_) => Ok(number.with(!&number.term)),
                    UnOp::Neg(_) => Ok(number.with(-&number.term)),
                    _ => unknown("an operator"),
                }
            }
            Expr::Binary(logic) if matches!(logic.op, BinOp::And(_) | BinOp::Or(_)) => self.test(expr).map(Item::truth),
            Expr::Binary(binary) => {
                let (a, b) = (self.evaluate(&binary.left)?, self.evaluate(&binary.right)?);
                match binary.op {
                    BinOp::Eq(_) => self.equal(&a, &b).map(Item::unsigned),
                    BinOp::Ne(_) => Ok(Item::unsigned(!&self.equal(&a, &b)?)),
                    _ => self.arithmetic(&binary.op, &a.number()?, &b.number()?),
                }
            }
            Expr::If(branch) => self.branch(branch),
            Expr::Match(cases) => self.first_arm(cases),
            Expr::Macro(call) if path_name(&call.mac.path) == "matches" => {
                let parts =
                    |input: ParseStream| Ok((input.parse()?, input.parse::<Token![,]>()?, Pat::parse_multi(input)?));
                let Ok((subject, _, pattern)) = call.mac.parse_body_with(parts) else { return unknown("matches!") };
                let subject = self.evaluate(&subject)?;
                self.matches(&pattern, &subject).map(Item::truth)
            }
            Expr::Return(syn::ExprReturn { expr: Some(result), .. }) => {
                self.returned = Some(self.evaluate(result)?);
                Ok(Item::UNIT)
            }
            Expr::Field(syn::ExprField { base, member: Member::Named(name), .. }) => {
                let base = self.evaluate(base)?;
                self.field(&base, &name.to_string())
            }
            Expr::Index(index) => self.index(index),
            Expr::Call(call) => {
                let Expr::Path(callee) = &*call.func else { return unknown("a call") };
                let args = self.all(&call.args)?;
                self.call(&path_name(&callee.path), &args)
            }
            Expr::MethodCall(call) => {
                let (receiver, args) = (self.evaluate(&call.receiver)?, self.all(&call.args)?);
                self.method(&receiver, &call.method.to_string(), &args)
            }
            _ => unknown("an expression"),
        }
    }

    fn all<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) -> Step<Vec<Item>> {
        exprs.into_iter().map(|expr| self.evaluate(expr)).collect()
    }

    fn branch(&mut self, branch: &syn::ExprIf) -> Step<Item> {
        let depth = self.scope.depth();
        let taken = self.test(&branch.cond)?.then(|| self.block(&branch.then_branch));
        self.scope.leave(depth);
        taken.or_else(|| branch.else_branch.as_ref().map(|(_, other)| self.evaluate(other))).unwrap_or(Ok(Item::UNIT))
    }

    fn first_arm(&mut self, cases: &syn::ExprMatch) -> Step<Item> {
        let (subject, depth) = (self.evaluate(&cases.expr)?, self.scope.depth());
        for arm in &cases.arms {
            let is_taken = self.matches(&arm.pat, &subject)?
                && arm.guard.as_ref().map_or(Ok(true), |(_, guard)| self.test(guard))?;
            let result = is_taken.then(|| self.evaluate(&arm.body));
            self.scope.leave(depth);
            if let Some(result) = result {
                return result;
            }
        }
        unknown("a match")
    }

    fn index(&mut self, index: &syn::ExprIndex) -> Step<Item> {
        match (self.evaluate(&index.expr)?, &*index.index) {
            (Item::List(items), Expr::Range(syn::ExprRange { start, end: None, .. })) => {
                let start = start.as_ref().map(|start| self.evaluate(start)?.number()).transpose()?;
                let start = start.map_or(Ok(0), |start| self.settle(&start, 0..=items.len() as u32))?;
                Ok(Item::List(items[start as usize..].into()))
            }
            // `cx.f[value]`, whose fields are asked of the value.
            (Item::Context, value) => self.evaluate(value),
            _ => unknown("an index"),
        }
    }

    fn equal(&mut self, a: &Item, b: &Item) -> Step<Term> {
        Ok(match (a, b) {
            (Item::Type(a), Item::Type(b)) => Term::truth(a == b),
            (Item::Irrelevant, Item::Irrelevant) => Term::truth(self.case.either()?),
            (&Item::OpOf(value), &Item::Op(op)) => {
                let is_equal = self.case.either()?;
                if is_equal && matches!(op, op::Const | op::Freeze) {
                    self.case.assume(&!&self.case.scalar(value).poison)?;
                }
                Term::truth(is_equal)
            }
            _ => self.arithmetic(&BinOp::Eq(Default::default()), &a.number()?, &b.number()?)?.number()?.term,
        })
    }

    /// Binds the pattern's names if it matches.
    fn matches(&mut self, pattern: &Pat, item: &Item) -> Step<bool> {
        match (pattern, item) {
            (Pat::Wild(_), _) => {}
            (Pat::Ident(name), Item::Option(content)) if name.ident == "None" => return Ok(content.is_none()),
            (Pat::Ident(name), _) => self.scope.bind(&name.ident.to_string(), item.clone()),
            (Pat::Reference(inner), _) => return self.matches(&inner.pat, item),
            (Pat::TupleStruct(some), Item::Option(content)) => {
                return content.as_ref().map_or(Ok(false), |content| self.matches(&some.elems[0], content));
            }
            (Pat::Tuple(parts), Item::List(items)) => {
                for (part, item) in parts.elems.iter().zip(items) {
                    if !self.matches(part, item)? {
                        return Ok(false);
                    }
                }
            }
            (Pat::Or(options), _) => {
                for option in &options.cases {
                    if self.matches(option, item)? {
                        return Ok(true);
                    }
                }
                return Ok(false);
            }
            (Pat::Path(path), _) => {
                let constant = self.constant(&path_name(&path.path))?;
                let is_equal = self.equal(item, &constant)?;
                return self.case.decide(&is_equal);
            }
            _ => return unknown("a pattern"),
        }
        Ok(true)
    }

    /// Closures are called where they are written, so their scope is the current one.
    pub(super) fn apply(&mut self, closure: &Item, args: &[Item]) -> Step<Item> {
        let Item::Closure(closure) = closure else { return unknown("a function as an argument") };
        let depth = self.scope.depth();
        for (pattern, arg) in closure.inputs.iter().zip(args) {
            self.matches(pattern, arg)?;
        }
        let result = self.evaluate(&closure.body);
        self.scope.leave(depth);
        result
    }

    /// Runs one of [`super::Helpers`]. The name of a method starts with a dot.
    pub(super) fn run_helper(&mut self, name: &str, args: &[Item]) -> Step<Item> {
        let last_segment = name.rsplit("::").next().unwrap_or(name);
        let Some((signature, body)) = self.helpers.functions.get(last_segment) else { return unknown(name) };
        let outer = std::mem::take(&mut self.scope);
        for (input, arg) in signature.inputs.iter().zip(args.iter().cloned()) {
            match input {
                FnArg::Receiver(_) => self.scope.bind("self", arg),
                FnArg::Typed(typed) => _ = self.matches(&typed.pat, &coerced(arg, &typed.ty))?,
            }
        }
        let last = self.block(body).map_err(|stop| match stop {
            crate::case::Stop::Unknown(_) => crate::case::Stop::Unknown(name.into()),
            other => other,
        })?;
        self.scope = outer;
        let result = self.returned.take().unwrap_or(last);
        Ok(if let ReturnType::Type(_, ty) = &signature.output { coerced(result, ty) } else { result })
    }
}

fn literal_item(literal: &Lit) -> Step<Item> {
    match literal {
        Lit::Bool(truth) => Ok(Item::truth(truth.value)),
        Lit::Int(digits) if let Ok(number) = digits.base10_parse::<i64>() => {
            let number = Number::literal(number as u128);
            Ok(Item::Number(number.cast(digits.suffix()).unwrap_or(number)))
        }
        _ => unknown("a literal"),
    }
}
