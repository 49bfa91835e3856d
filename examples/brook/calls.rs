//! Calls of functions, methods, closures and what is built in.

use anyhow::{Context, Result, bail, ensure};
use weir_driver::ir::*;

use crate::{
    program::{Item, Kind, Origin},
    statements::{self, Lowering, Typed},
    syntax::{self, Expr},
    types::Ty,
};

impl Lowering<'_> {
    pub fn call(&mut self, callee: &Expr, args: &[Expr]) -> Result<Typed> {
        let (place, ty) = match callee {
            Expr::Name(name) if !self.variables.iter().any(|it| it.name == *name) => {
                return self.call_by_name(name, args);
            }
            Expr::Field(receiver, name) => {
                let (place, ty) = self.place(receiver)?;
                if self.program.types.methods(&ty).is_some() || self.method(&ty, name).is_some() {
                    let receiver = self.read(place, &ty)?;
                    return self.call_method((receiver, ty), name, args);
                }
                self.field((place, ty), name)?
            }
            _ => self.place(callee)?,
        };
        let (params, result) = parts(&ty)?;
        let (closure, mut args) = (self.read(place, &ty)?, self.arguments(args, params)?);
        let mut signature = self.program.types.signature(self.b.f, params, result)?;
        signature.params.push(Param { passing: Passing::Context, ..self.b.f[closure].ty.into() });
        args.push(closure);
        let code = self.code_at(closure, 0);
        Ok(self.finish_call(signature, code, &args, result))
    }

    pub fn arguments(&mut self, args: &[Expr], params: &[Ty]) -> Result<Vec<Value>> {
        ensure!(args.len() == params.len(), "expected {} values, not {}", params.len(), args.len());
        args.iter().zip(params).map(|(arg, param)| self.expr_as(arg, param)).collect()
    }

    fn finish_call(&mut self, signature: Signature, callee: Value, args: &[Value], result: &Ty) -> Typed {
        let signature = self.b.f.add_signature(signature);
        let results = self.b.call(signature, callee, args);
        (if matches!(result, Ty::Tuple(_)) { self.b.make(&results) } else { results[0] }, result.clone())
    }

    /// The address of code at `index` of a closure or a method table.
    fn code_at(&mut self, table: Value, index: usize) -> Value {
        self.b.op(op::NilCheck, Type::MEM, &[table]);
        let (pointer, size) = (self.b.f.target.pointer, self.program.word_size());
        self.b.load(pointer, table, i64::from(size) * index as i64, Align::of(size.into()))
    }

    fn call_item(&mut self, item: &Item, args: &[Value]) -> Result<Typed> {
        let (params, result) = parts(&item.ty)?;
        let (signature, callee) = (self.program.types.signature(self.b.f, params, result)?, self.address(&item.symbol));
        Ok(self.finish_call(signature, callee, args, result))
    }

    pub fn call_runtime(&mut self, name: &str, args: &[Value]) -> Result<Value> {
        let item = self.program.items[&(Origin::Runtime, name.into())].clone();
        self.call_item(&item, args).map(|result| result.0)
    }

    fn call_by_name(&mut self, name: &str, args: &[Expr]) -> Result<Typed> {
        let ty = Ty::named(name.into());
        match self.item(name) {
            Some(item @ Item { kind: Kind::Extern { is_variadic }, .. }) => self.call_c(&item, is_variadic, args),
            Some(item) => self.arguments(args, parts(&item.ty)?.0).and_then(|args| self.call_item(&item, &args)),
            None if ty == Ty::Complex || self.program.types.structs.contains_key(name) => {
                let fields: Vec<_> = self.program.types.fields(&ty).into_iter().map(|field| field.1).collect();
                Ok((self.arguments(args, &fields).map(|fields| self.b.make(&fields))?, ty))
            }
            None => self.built_in(name, args),
        }
    }

    /// A string goes as the address of its bytes.
    fn call_c(&mut self, item: &Item, is_variadic: bool, args: &[Expr]) -> Result<Typed> {
        let ((params, result), mut values) = (parts(&item.ty)?, Vec::new());
        for (index, arg) in args.iter().enumerate() {
            let (value, ty) = self.expr(arg)?;
            let value = self.coerce((value, ty.clone()), params.get(index).unwrap_or(&ty))?;
            values.push(if ty == Ty::String { self.b.field(value, 0) } else { value });
        }
        let signature = Signature {
            convention: Convention::C,
            params: values.iter().map(|&value| self.b.f[value].ty.into()).collect(),
            fixed_params: is_variadic.then_some(params.len() as u32),
            traits: CallTraits::NO_COLLECT,
            ..self.program.types.signature(self.b.f, &[], result)?
        };
        let callee = self.address(&item.symbol);
        Ok(self.finish_call(signature, callee, &values, result))
    }

    fn method(&self, receiver: &Ty, name: &str) -> Option<Item> {
        if let Ty::Pointer(target) = receiver { self.item(&format!("{target}.{name}")) } else { None }
    }

    fn call_method(&mut self, (receiver, ty): Typed, name: &str, args: &[Expr]) -> Result<Typed> {
        if let Some(item) = self.method(&ty, name) {
            let (own, params) = parts(&item.ty)?.0.split_first().context("the method has no receiver")?;
            let args = [vec![self.coerce((receiver, ty), own)?], self.arguments(args, params)?].concat();
            return self.call_item(&item, &args);
        }
        let mut methods = self.program.types.methods(&ty).unwrap_or_default().iter().cloned().enumerate();
        let (index, (_, method)) =
            methods.find(|it| it.1.0 == name).with_context(|| format!("a `{ty}` has no `{name}`"))?;
        let ((params, result), table) = (parts(&method)?, self.b.field(receiver, 0));
        let args = [vec![self.b.field(receiver, 1)], self.arguments(args, params)?].concat();
        let signature = self.program.types.signature(self.b.f, &[&[Ty::Nil], params].concat(), result)?;
        let code = self.code_at(table, index);
        Ok(self.finish_call(signature, code, &args, result))
    }

    /// A plain function can be a closure's code, since it ignores the context register.
    pub fn function_value(&mut self, name: &str) -> Result<Typed> {
        let item = self.item(name).filter(|item| item.kind == Kind::Function);
        let item = item.with_context(|| format!("there is no `{name}`"))?;
        let code = self.address(&item.symbol);
        Ok((self.allocate(code)?, item.ty))
    }

    /// A closure holds copies of the variables that it names.
    pub fn closure(&mut self, function: &syntax::Function) -> Result<Typed> {
        self.closures += 1;
        let symbol = format!("{}.{}", self.symbol, self.closures);
        let (mut values, mut captures) = (vec![self.address(&symbol)], Vec::new());
        for name in &function.names {
            let Some(found) = self.variables.iter().rfind(|it| it.name == *name).cloned() else { continue };
            ensure!(!matches!(found.ty, Ty::Borrow(_)), "a closure cannot capture the borrow `{name}`");
            values.push(self.b.read(found.local));
            captures.push((found.name, found.ty));
        }
        statements::define(self.program, self.origin, &symbol, function, Some(&captures))?;
        let contents = self.b.make(&values);
        Ok((self.allocate(contents)?, function.ty()))
    }

    fn built_in(&mut self, name: &str, args: &[Expr]) -> Result<Typed> {
        let is_trusted = self.origin == Origin::Runtime;
        match (name, args) {
            ("symbol", [Expr::String(symbol)]) if is_trusted => {
                let address = self.address(symbol);
                return Ok((self.int(address), Ty::Int));
            }
            ("is_cpu", [Expr::String(cpu)]) if is_trusted => {
                return Ok((self.b.constant(Type::BOOL, self.program.target.triple.starts_with(cpu).into()), Ty::Bool));
            }
            _ => {}
        }
        let args = args.iter().map(|arg| self.expr(arg)).collect::<Result<Vec<_>>>()?;
        match (name, &args[..]) {
            ("len", [(whole, Ty::String | Ty::Slice(_))]) => return Ok((self.length(*whole, 1), Ty::Int)),
            ("len", [(_, Ty::Array(length, _))]) => return Ok((self.b.constant(Type::I64, (*length).into()), Ty::Int)),
            ("cap", [(slice, Ty::Slice(_))]) => return Ok((self.length(*slice, 2), Ty::Int)),
            ("sqrt", [(number, Ty::Float)]) => return Ok((self.b.op(op::FSqrt, Type::F64, &[*number]), Ty::Float)),
            ("assert", [(condition, Ty::Bool)]) => self.check(*condition, "the assertion failed")?,
            ("print", _) => {
                for (value, ty) in args.into_iter().chain([(self.string("\n"), Ty::String)]) {
                    ensure!(matches!(ty, Ty::Int | Ty::Float | Ty::String), "a `{ty}` cannot be printed");
                    self.call_runtime(&format!("print_{ty}"), &[value])?;
                }
            }
            _ if is_trusted => return self.unsafe_built_in(name, &args),
            _ => bail!("there is no `{name}` that takes these values"),
        }
        Ok((self.b.make(&[]), Ty::default()))
    }

    fn unsafe_built_in(&mut self, name: &str, args: &[Typed]) -> Result<Typed> {
        let (pointer, word) = (self.program.target.pointer, self.program.target.word());
        let address = args.first().map(|arg| self.word(arg.0)).map(|address| self.b.bitcast(address, pointer));
        let accessed = match name.get(4..) {
            Some("8") => Type::I8,
            Some("32") => Type::I32,
            Some("_pointer") => word,
            _ => Type::I64,
        };
        let (b, align) = (&mut self.b, Align::of((accessed.bits() / 8).into()));
        let number = match (name, address) {
            ("peek" | "peek8" | "peek32" | "peek_pointer", Some(address)) => {
                let narrow = b.load(accessed, address, 0, align);
                b.resize(if name == "peek32" { op::Sext } else { op::Zext }, narrow, Type::I64)
            }
            ("poke" | "poke_pointer", Some(address)) => {
                let narrow = b.resize(op::Zext, args[1].0, accessed);
                b.store(address, 0, narrow, align);
                args[1].0
            }
            ("pointer_size", None) => b.constant(Type::I64, self.program.word_size().into()),
            ("frame", None) => {
                let frame = b.op(op::FrameAddr, pointer, &[]);
                self.int(frame)
            }
            ("run_program", None) => {
                return self.call_item(&self.program.items[&(Origin::Program, "main".into())].clone(), &[]);
            }
            _ => bail!("there is no `{name}`"),
        };
        Ok((number, Ty::Int))
    }
}

/// The parameters and the result of a function type.
fn parts(ty: &Ty) -> Result<(&[Ty], &Ty)> {
    let Ty::Function(params, result) = ty else { bail!("a `{ty}` cannot be called") };
    Ok((params, result))
}
