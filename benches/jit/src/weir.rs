//! The kernels through Weir's builder.

use anyhow::Result;
use weir_driver::{
    Config,
    ir::{self, Align, Cond, Function, Signature, Type, ValueData, op},
};

use crate::{Compiled, Compiler, kernels::*};

pub struct Jit(weir_driver::Jit);

impl Jit {
    pub fn new() -> Result<Self> {
        Ok(Self(weir_driver::Jit::new(Config { jobs: 1, keep_stages: false, ..Config::default() })?))
    }
}

impl Compiler for Jit {
    fn compile(&mut self, kernel: &Kernel, salt: i64) -> Result<Compiled> {
        let target = self.0.session().target();
        let mut f = Function::new(target, Signature::new(&[target.pointer, Type::I64, Type::I64], &[Type::I64]));
        let (b, values) = ir::Builder::start(&mut f);
        let failure = b.f.add_block();
        let mut builder = Builder { b, values, variables: Vec::new(), blocks: Vec::new(), failure };
        let result = kernel.build(&mut builder, salt);
        let Builder { mut b, values, .. } = builder;
        b.ret(&[values[result.0]]);
        b.switch_to(failure);
        b.terminate(ValueData::new(op::Trap, Type::VOID), &[], &[]);
        b.finish();
        self.0.set_function("kernel", f)?;
        // SAFETY: that is its signature, and it is not called once the next one is being compiled.
        Ok(unsafe { self.0.function("kernel")? })
    }
}

struct Builder<'a> {
    b: ir::Builder<'a>,
    values: Vec<ir::Value>,
    variables: Vec<ir::Local>,
    blocks: Vec<ir::Block>,
    failure: ir::Block,
}

impl Build for Builder<'_> {
    fn number(&mut self, number: i64) -> Value {
        Value(register(&mut self.values, self.b.constant(Type::I64, number)))
    }

    fn binary(&mut self, operator: Operator, a: Value, b: Value) -> Value {
        let (x, y, b) = (self.values[a.0], self.values[b.0], &mut self.b);
        let value = match operator {
            Operator::Add => b.binary(op::Add, x, y),
            Operator::Sub => b.binary(op::Sub, x, y),
            Operator::Mul => b.binary(op::Mul, x, y),
            Operator::And => b.binary(op::And, x, y),
            Operator::Xor => b.binary(op::Xor, x, y),
            Operator::ShiftRight => b.binary(op::Sar, x, y),
            Operator::Less => b.cmp(Cond::Lt, x, y),
            Operator::Equal => b.cmp(Cond::Eq, x, y),
        };
        Value(register(&mut self.values, value))
    }

    fn declare(&mut self, value: Value) -> Variable {
        Variable(register(&mut self.variables, self.b.declare(self.values[value.0])))
    }

    fn read(&mut self, variable: Variable) -> Value {
        Value(register(&mut self.values, self.b.read(self.variables[variable.0])))
    }

    fn assign(&mut self, variable: Variable, value: Value) {
        self.b.assign(self.variables[variable.0], self.values[value.0]);
    }

    fn element(&mut self, index: Value) -> Value {
        let (array, index, length) = (self.values[0], self.values[index.0], self.values[LENGTH.0]);
        let is_inside = self.b.op(op::IsInBounds, Type::BOOL, &[index, length]);
        self.b.check(is_inside, self.failure);
        let offset = self.b.binary_const(op::Shl, index, 3);
        Value(register(&mut self.values, self.b.binary(op::PtrAdd, array, offset)))
    }

    fn load(&mut self, address: Value) -> Value {
        let value = self.b.load(Type::I64, self.values[address.0], 0, Align::of(8));
        Value(register(&mut self.values, value))
    }

    fn store(&mut self, address: Value, value: Value) {
        self.b.store(self.values[address.0], 0, self.values[value.0], Align::of(8));
    }

    fn block(&mut self) -> Block {
        Block(register(&mut self.blocks, self.b.f.add_block()))
    }

    fn switch_to(&mut self, block: Block) {
        self.b.switch_to(self.blocks[block.0]);
    }

    fn jump(&mut self, to: Block) {
        self.b.jump(self.blocks[to.0]);
    }

    fn branch(&mut self, condition: Value, yes: Block, no: Block) {
        self.b.branch(self.values[condition.0], self.blocks[yes.0], self.blocks[no.0]);
    }
}
