//! Functions and statements. One walk over the tree checks types and builds the SSA form.

use anyhow::{Context, Result, anyhow, bail, ensure};
use weir_driver::ir::{
    debug_info::{FunctionSource, LocalVariable, Node, NodeFlags, Position, ScopeId, dw},
    *,
};

use crate::{
    program::{Origin, Program},
    syntax::{self, Expr, Statement},
    types::Ty,
};

/// A value with its type in Brook.
pub type Typed = (Value, Ty);

pub struct Lowering<'a> {
    pub b: Builder<'a>,
    pub program: &'a mut Program,
    pub origin: Origin,
    pub symbol: &'a str,
    /// The line of the current statement.
    pub line: u32,
    /// The innermost is last.
    pub variables: Vec<Named>,
    /// How many closures the function has had so far.
    pub closures: u32,
    result: &'a Ty,
    /// Where `break` goes.
    loop_exit: Option<Block>,
    source: FunctionSource,
    scope: ScopeId,
}

#[derive(Clone)]
pub struct Named {
    pub name: String,
    pub ty: Ty,
    pub local: Local,
    pub is_mutable: bool,
}

/// Adds a function to the program. A closure comes with the names and types of what it captures.
pub fn define(
    program: &mut Program,
    origin: Origin,
    symbol: &str,
    function: &syntax::Function,
    captures: Option<&[(String, Ty)]>,
) -> Result<()> {
    let mut f = Function::new(program.target, Signature::default());
    let signature = program.types.signature(&mut f, &function.param_types(), &function.result);
    let mut signature = signature.with_context(|| function.line)?;
    signature.params.extend(captures.map(|_| Param { passing: Passing::Context, ..f.target.reference().into() }));
    match &*function.modifier {
        "extern" => signature.convention = Convention::C,
        "inline" => f.attributes.inline = Inline::Always,
        "noinline" => f.attributes.inline = Inline::Never,
        "cold" => (signature.traits, f.attributes.inline) = (CallTraits::COLD, Inline::Never),
        _ => {}
    }
    f.signature = signature.into();
    (f.attributes.collected, f.attributes.write_barriers, f.attributes.probe_stack) = (true, true, true);

    let name = if captures.is_some() { symbol } else { &function.name };
    let (file, line, flags) = (origin.file(), function.line, NodeFlags::PROTOTYPED);
    let source = FunctionSource::new(Node { file, line, flags, ..Node::named(dw::DW_TAG_subprogram, name) });
    let (b, params) = Builder::start(&mut f);
    let (variables, closures, loop_exit) = Default::default();
    let (result, scope) = (&function.result, ScopeId::FUNCTION);
    let mut lowering =
        Lowering { b, program, origin, symbol, line, variables, closures, result, loop_exit, source, scope };
    lowering.body(function, &params, captures).map_err(|error| match error.downcast::<Located>() {
        Ok(located) => located.into(),
        Err(error) => anyhow!(Located(lowering.line, format!("{error:#}"))),
    })?;
    let Lowering { b, source, .. } = lowering;
    b.finish();
    let definition = Definition::Function(Some(Body::with_source(f, source)));
    program.add_symbol(symbol, definition, function.modifier == "extern");
    Ok(())
}

/// An error that has its line already.
#[derive(Debug)]
struct Located(u32, String);

impl std::fmt::Display for Located {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}: {}", self.0, self.1)
    }
}

impl std::error::Error for Located {}

impl Lowering<'_> {
    fn body(&mut self, function: &syntax::Function, params: &[Value], captures: Option<&[(String, Ty)]>) -> Result<()> {
        for (number, ((name, ty), &value)) in (1..).zip(function.params.iter().zip(params)) {
            self.declare(name, (value, ty.clone()), true, number)?;
        }
        if let Some((captures, &context)) = captures.zip(params.last()) {
            let layout = Ty::Tuple([Ty::Nil].into_iter().chain(captures.iter().map(|it| it.1.clone())).collect());
            let layout = self.lower(&layout)?;
            let closure = self.b.load(layout, context, 0, Align::of(8));
            for (index, (name, ty)) in (1..).zip(captures) {
                let value = self.b.field(closure, index);
                self.declare(name, (value, ty.clone()), false, 0)?;
            }
        }
        self.statements(function.body.as_ref().context("a closure needs a body")?)?;
        if self.result.results().is_empty() {
            self.b.ret(&[]);
            return Ok(());
        }
        self.fail("the function ends without a result")
    }

    fn statements(&mut self, block: &syntax::Block) -> Result<()> {
        for (line, statement) in block {
            self.begin(*line);
            self.statement(statement)?;
        }
        Ok(())
    }

    fn begin(&mut self, line: u32) {
        self.line = line;
        let position = Position { file: self.origin.file(), line, column: 0, scope: self.scope };
        self.b.begin_statement(self.source.positions.push(position));
    }

    /// Fills the block `start` with statements that have a scope of their own.
    fn scoped(&mut self, start: Block, fill: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let (outer, count) = (self.scope, self.variables.len());
        self.scope = self.source.scopes.push(outer);
        self.b.switch_to(start);
        fill(self)?;
        self.variables.truncate(count);
        self.scope = outer;
        Ok(())
    }

    /// `argument` counts parameters from 1.
    fn declare(&mut self, name: &str, (value, ty): Typed, is_mutable: bool, argument: u32) -> Result<Local> {
        ensure!(ty != Ty::Nil, "`{name}` needs a type");
        let (local, node) = (self.b.declare(value), self.program.debugging.describe(&self.program.types, &ty)?);
        let (scope, file, line) = (self.scope, self.origin.file(), self.line);
        let variable =
            LocalVariable { name: Some(name.into()), ty: node, scope, file, line, argument, ..Default::default() };
        self.b.show_as(local, self.source.variables.push(variable));
        self.variables.push(Named { name: name.into(), ty, local, is_mutable });
        Ok(local)
    }

    pub fn blocks<const N: usize>(&mut self) -> [Block; N] {
        [(); N].map(|()| self.b.f.add_block())
    }

    fn statement(&mut self, statement: &Statement) -> Result<()> {
        match statement {
            Statement::Let(names, ty, value) => self.bind_names(names, ty.as_ref(), value.as_ref())?,
            Statement::Assign(place, operator, value) => {
                let (place, ty) = self.place(place)?;
                let value = match operator {
                    Some(operator) => {
                        let (right, left) = (self.expr_as(value, &ty)?, self.read(place, &ty)?);
                        self.arithmetic(operator, left, right, &ty)?.0
                    }
                    None => self.expr_as(value, &ty)?,
                };
                self.write(place, value)?;
            }
            Statement::Evaluate(expr) => _ = self.expr(expr)?,
            Statement::If(condition, yes, no) => {
                let [first, second, join] = self.blocks();
                self.branch(condition, first, second)?;
                for (start, arm) in [(first, yes), (second, no)] {
                    self.scoped(start, |this| this.statements(arm))?;
                    self.b.jump(join);
                }
                self.b.switch_to(join);
            }
            Statement::While(condition, body) => {
                self.repeat(|this, yes, no| this.branch(condition, yes, no), |this| this.statements(body))?;
            }
            Statement::For(name, start, end, body) => {
                let (start, end) = (self.expr_as(start, &Ty::Int)?, self.expr_as(end, &Ty::Int)?);
                let counter = self.b.declare(start);
                let test = |this: &mut Self, yes, no| {
                    let index = this.b.read(counter);
                    let is_inside = this.b.cmp(Cond::Lt, index, end);
                    this.b.branch(is_inside, yes, no);
                    Ok(())
                };
                self.repeat(test, |this| {
                    let index = this.b.read(counter);
                    this.declare(name, (index, Ty::Int), false, 0)?;
                    this.statements(body)?;
                    let next = this.b.binary_const(op::Add, index, 1);
                    this.b.assign(counter, next);
                    Ok(())
                })?;
            }
            Statement::Break => self.b.jump(self.loop_exit.context("`break` is outside a loop")?),
            Statement::Return(value) => {
                let value = self.expr_as(value, self.result)?;
                let results: Vec<_> = match self.result {
                    Ty::Tuple(items) => (0..items.len()).map(|index| self.b.field(value, index)).collect(),
                    _ => vec![value],
                };
                self.b.ret(&results);
            }
        }
        if matches!(statement, Statement::Break | Statement::Return(_)) {
            let [unreachable] = self.blocks();
            self.b.switch_to(unreachable);
        }
        Ok(())
    }

    fn bind_names(&mut self, names: &[String], ty: Option<&Ty>, value: Option<&Expr>) -> Result<()> {
        let (value, ty) = match (ty, value) {
            (Some(ty), Some(value)) => (self.expr_as(value, ty)?, ty.clone()),
            (Some(ty), None) => (self.zero(ty)?, ty.clone()),
            (None, Some(value)) => self.expr(value)?,
            (None, None) => bail!("a variable needs a type or a value"),
        };
        match (names, &ty) {
            ([name], _) => _ = self.declare(name, (value, ty), true, 0)?,
            (_, Ty::Tuple(items)) if items.len() == names.len() => {
                for (index, (name, ty)) in names.iter().zip(items).enumerate() {
                    let item = self.b.field(value, index);
                    self.declare(name, (item, ty.clone()), true, 0)?;
                }
            }
            _ => bail!("a `{ty}` does not have {} parts", names.len()),
        }
        Ok(())
    }

    fn repeat(
        &mut self,
        test: impl FnOnce(&mut Self, Block, Block) -> Result<()>,
        body: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let [head, start, exit] = self.blocks();
        self.b.jump(head);
        self.b.switch_to(head);
        test(self, start, exit)?;
        let outer = self.loop_exit.replace(exit);
        self.scoped(start, body)?;
        self.loop_exit = outer;
        self.b.jump(head);
        self.b.switch_to(exit);
        Ok(())
    }

    pub fn branch(&mut self, condition: &Expr, yes: Block, no: Block) -> Result<()> {
        if let Expr::Binary(operator @ ("&&" | "||"), left, right) = condition {
            let [middle] = self.blocks();
            if *operator == "&&" { self.branch(left, middle, no) } else { self.branch(left, yes, middle) }?;
            self.b.switch_to(middle);
            return self.branch(right, yes, no);
        }
        let condition = self.expr_as(condition, &Ty::Bool)?;
        self.b.branch(condition, yes, no);
        Ok(())
    }

    /// Goes on only if `condition` holds. Weir removes the checks that it can prove.
    pub fn check(&mut self, condition: Value, message: &str) -> Result<()> {
        let [failure] = self.blocks();
        self.b.check(condition, failure);
        let success = self.b.block();
        self.b.switch_to(failure);
        self.fail(message)?;
        self.b.switch_to(success);
        Ok(())
    }

    fn fail(&mut self, message: &str) -> Result<()> {
        let (message, line) = (self.string(message), self.b.constant(Type::I64, self.line.into()));
        self.call_runtime("fail", &[message, line])?;
        self.b.terminate(ValueData::new(op::Unreachable, Type::VOID), &[], &[]);
        Ok(())
    }
}
