//! Functions that only call a runtime with data of the module.

use weir_ir::{
    Align, Body, Builder, CallTraits, Cond, Decoder, Function, Name, Signature, SymbolRef, Target, Type, Value, op,
};

#[derive(Debug, Default, Hash)]
pub struct Routine {
    pub first: Vec<Step>,
    /// A table and the bytes of each row, with what is done for each up to the first that starts with null.
    pub table: Option<(Name, u64, Vec<Step>)>,
    pub last: Vec<Step>,
}

#[derive(Debug, Hash)]
pub struct Step {
    callee: Name,
    arguments: Vec<Argument>,
}

#[derive(Clone, Debug, Hash)]
pub enum Argument {
    Address(Name),
    Word(u64),
    Zero32,
    /// The word at this offset in the row. Outside the loop, that is the first row.
    WordAt(u64),
    Number32At(u64),
}

impl Step {
    pub fn new(callee: &str, arguments: impl Into<Vec<Argument>>) -> Self {
        Self { callee: callee.into(), arguments: arguments.into() }
    }

    fn build(&self, b: &mut Builder, row: Value) {
        let argument = |argument: &Argument| match *argument {
            Argument::Address(ref name) => address_of(b, name),
            Argument::Word(value) => b.constant(b.f.target.word(), value as i64),
            Argument::Zero32 => b.constant(Type::I32, 0),
            Argument::WordAt(offset) => b.load(b.f.target.pointer, row, offset as i64, Align::of(4)),
            Argument::Number32At(offset) => b.load(Type::I32, row, offset as i64, Align::of(4)),
        };
        let args: Vec<Value> = self.arguments.iter().map(argument).collect();
        let types: Vec<Type> = args.iter().map(|&arg| b.f[arg].ty).collect();
        let traits = CallTraits::NO_INLINE | CallTraits::NO_BUILTIN;
        let signature = b.f.add_signature(Signature { traits, ..Signature::new(&types, &[]) });
        let callee = address_of(b, &self.callee);
        b.call(signature, callee, &args);
    }
}

fn address_of(b: &mut Builder, name: &Name) -> Value {
    let symbol = b.f.add_symbol(SymbolRef::Named(name.clone()));
    b.f.symbol_addr(symbol, 0)
}

impl Routine {
    pub fn of(steps: impl Into<Vec<Step>>) -> Self {
        Self { first: steps.into(), ..Self::default() }
    }

    pub fn into_body(self, marks_branch_targets: bool) -> Body {
        let mut names: Vec<&Name> = self.table.iter().map(|table| &table.0).collect();
        for step in self.first.iter().chain(self.table.iter().flat_map(|table| &table.2)).chain(&self.last) {
            names.push(&step.callee);
            names.extend(
                step.arguments.iter().filter_map(|it| if let Argument::Address(name) = it { Some(name) } else { None }),
            );
        }
        names.sort_unstable();
        let references =
            names.chunk_by(|a, b| a == b).map(|run| (SymbolRef::Named(run[0].clone()), run.len() as u32)).collect();
        let decoder = std::sync::Arc::new(Built { routine: self, marks_branch_targets });
        Body { fingerprint: crate::digest::digest(&decoder), references, privates: [].into(), decoder, source: None }
    }
}

#[derive(Debug, Hash)]
struct Built {
    routine: Routine,
    marks_branch_targets: bool,
}

impl Decoder for Built {
    fn decode(&self, target: &'static Target) -> weir_ir::Result<Function> {
        let (Routine { first, table, last }, mut f) = (&self.routine, Function::new(target, Signature::default()));
        f.attributes.mark_branch_targets = self.marks_branch_targets;
        let (mut b, _) = Builder::start(&mut f);
        let start = table.as_ref().map_or(Value::NONE, |table| address_of(&mut b, &table.0));
        first.iter().for_each(|step| step.build(&mut b, start));
        if let Some((_, row_bytes, steps)) = table {
            let [test, body, done] = [(); 3].map(|()| b.f.add_block());
            b.jump(test);
            b.switch_to(test);
            let row = b.op(op::Phi, target.pointer, &[start]);
            let head = b.load(target.pointer, row, 0, Align::of(4));
            let is_end = b.cmp_const(Cond::Eq, head, 0);
            b.branch(is_end, done, body);
            b.switch_to(body);
            steps.iter().for_each(|step| step.build(&mut b, row));
            let next = b.offset(row, *row_bytes as i64);
            b.jump(test);
            b.f.push_arg(row, next);
            b.switch_to(done);
        }
        last.iter().for_each(|step| step.build(&mut b, start));
        b.ret(&[]);
        f.thread_memory();
        Ok(f)
    }
}
