//! The kernels through Cranelift's builder, optimized for speed and without its verifier.

use anyhow::Result;
use cranelift_codegen::{
    Context,
    ir::{self, AbiParam, InstBuilder, MemFlagsData, TrapCode, condcodes::IntCC, types::I64},
};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module, default_libcall_names};

use crate::{Compiled, Compiler, kernels::*};

pub struct Jit {
    module: JITModule,
    context: Context,
    builder: FunctionBuilderContext,
}

impl Jit {
    pub fn new() -> Result<Self> {
        let flags = [("opt_level", "speed"), ("enable_verifier", "false")];
        let module = JITModule::new(JITBuilder::with_flags(&flags, default_libcall_names())?);
        Ok(Self { context: module.make_context(), module, builder: FunctionBuilderContext::new() })
    }
}

impl Compiler for Jit {
    fn compile(&mut self, kernel: &Kernel, salt: i64) -> Result<Compiled> {
        self.module.clear_context(&mut self.context);
        let signature = &mut self.context.func.signature;
        (signature.params, signature.returns) = (vec![AbiParam::new(I64); 3], vec![AbiParam::new(I64)]);
        let id = self.module.declare_anonymous_function(signature)?;
        let mut b = FunctionBuilder::new(&mut self.context.func, &mut self.builder);
        let entry = b.create_block();
        b.append_block_params_for_function_params(entry);
        b.switch_to_block(entry);
        let mut builder =
            Builder { values: b.block_params(entry).to_vec(), b, variables: Vec::new(), blocks: Vec::new() };
        let result = kernel.build(&mut builder, salt);
        let Builder { mut b, values, .. } = builder;
        b.ins().return_(&[values[result.0]]);
        b.seal_all_blocks();
        b.finalize(self.module.target_config());
        self.module.define_function(id, &mut self.context)?;
        self.module.finalize_definitions()?;
        // SAFETY: that is its signature, and the module outlives every call.
        Ok(unsafe { std::mem::transmute::<*const u8, Compiled>(self.module.get_finalized_function(id)) })
    }
}

struct Builder<'a> {
    b: FunctionBuilder<'a>,
    values: Vec<ir::Value>,
    variables: Vec<cranelift_frontend::Variable>,
    blocks: Vec<ir::Block>,
}

impl Build for Builder<'_> {
    fn number(&mut self, number: i64) -> Value {
        Value(register(&mut self.values, self.b.ins().iconst(I64, number)))
    }

    fn binary(&mut self, operator: Operator, a: Value, b: Value) -> Value {
        let (x, y, ins) = (self.values[a.0], self.values[b.0], self.b.ins());
        let value = match operator {
            Operator::Add => ins.iadd(x, y),
            Operator::Sub => ins.isub(x, y),
            Operator::Mul => ins.imul(x, y),
            Operator::And => ins.band(x, y),
            Operator::Xor => ins.bxor(x, y),
            Operator::ShiftRight => ins.sshr(x, y),
            Operator::Less => ins.icmp(IntCC::SignedLessThan, x, y),
            Operator::Equal => ins.icmp(IntCC::Equal, x, y),
        };
        Value(register(&mut self.values, value))
    }

    fn declare(&mut self, value: Value) -> Variable {
        let variable = Variable(register(&mut self.variables, self.b.declare_var(I64)));
        self.assign(variable, value);
        variable
    }

    fn read(&mut self, variable: Variable) -> Value {
        Value(register(&mut self.values, self.b.use_var(self.variables[variable.0])))
    }

    fn assign(&mut self, variable: Variable, value: Value) {
        self.b.def_var(self.variables[variable.0], self.values[value.0]);
    }

    fn element(&mut self, index: Value) -> Value {
        let (array, index, length) = (self.values[0], self.values[index.0], self.values[LENGTH.0]);
        let is_outside = self.b.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, index, length);
        self.b.ins().trapnz(is_outside, TrapCode::HEAP_OUT_OF_BOUNDS);
        let count = self.b.ins().iconst(I64, 3);
        let offset = self.b.ins().ishl(index, count);
        Value(register(&mut self.values, self.b.ins().iadd(array, offset)))
    }

    fn load(&mut self, address: Value) -> Value {
        let value = self.b.ins().load(I64, MemFlagsData::trusted(), self.values[address.0], 0);
        Value(register(&mut self.values, value))
    }

    fn store(&mut self, address: Value, value: Value) {
        self.b.ins().store(MemFlagsData::trusted(), self.values[value.0], self.values[address.0], 0);
    }

    fn block(&mut self) -> Block {
        Block(register(&mut self.blocks, self.b.create_block()))
    }

    fn switch_to(&mut self, block: Block) {
        self.b.switch_to_block(self.blocks[block.0]);
    }

    fn jump(&mut self, to: Block) {
        self.b.ins().jump(self.blocks[to.0], &[]);
    }

    fn branch(&mut self, condition: Value, yes: Block, no: Block) {
        self.b.ins().brif(self.values[condition.0], self.blocks[yes.0], &[], self.blocks[no.0], &[]);
    }
}
