//! Signatures and calls.

use smallvec::SmallVec;
use weir_ir::{
    Block, CallTraits, Convention, EntityRef, Function, Op, Param, Passing, Signature, SignatureId, SymbolRef, Type,
    Value, ValueData, op,
};

use super::values::TypeMap;
use super::{Translator, require};
use crate::error::{Result, unsupported};
use crate::listing::{Action, Call};
use crate::types::Kind;

pub const PURE: CallTraits = CallTraits::NO_READ.union(CallTraits::NO_WRITE);

/// `extra` has the types of the arguments that match a `...`.
pub fn signature<'a>(f: &mut Function, types: &mut TypeMap<'a>, call: Call<'a>, extra: &[Type]) -> Result<Signature> {
    let function = call.ty.function()?;
    let mut signature = Signature {
        convention: call.convention,
        params: Vec::with_capacity(function.parameters.len() + extra.len()),
        results: Vec::new(),
        fixed_params: function.variadic.then_some(function.parameters.len() as u32),
        traits: call.traits,
    };
    if !matches!(function.result.kind, Kind::Void) {
        signature.results = vec![param(f.target, call, 0, types.convert(f, &function.result)?)?];
    }
    for (place, ty) in (1..).zip(&function.parameters) {
        signature.params.push(param(f.target, call, place, types.convert(f, ty)?)?);
    }
    require(function.variadic || extra.is_empty())?;
    for (place, &ty) in (1 + function.parameters.len()..).zip(extra) {
        signature.params.push(param(f.target, call, place, ty)?);
    }
    Ok(signature)
}

fn param(target: &weir_ir::Target, call: Call, place: usize, ty: Type) -> Result<Param> {
    let (site, callee) = (call.site.at(place), call.callee.at(place));
    // On the CPUs that pass aggregates in pieces, it only says where a big-endian one would put them.
    let in_register = (site.in_register || callee.in_register) && (target.big_endian || target.abi.packing().is_none());
    if let Some(attribute) = site.refused.or(callee.refused).or(in_register.then_some("inreg")) {
        return Err(unsupported(format!("the parameter attribute {attribute}")));
    }
    let passing = if site.passing == Passing::Plain { callee.passing } else { site.passing };
    require(match passing {
        Passing::SignExtend | Passing::ZeroExtend => ty.is_int(),
        Passing::ByVal { .. } | Passing::StructReturn => ty.is_ptr() && place != 0,
        _ => true,
    })?;
    let no_alias = ty.is_ptr() && (site.no_alias || place == 0 && callee.no_alias);
    Ok(Param { passing, no_alias, sizes_result: site.sizes_result || callee.sizes_result, ..ty.into() })
}

impl<'a> Translator<'a> {
    pub(super) fn call(&mut self, call: Call<'a>) -> Result<Value> {
        let (id, callee, args) = self.call_parts(call)?;
        Ok(self.b.call(id, callee, &args).first().copied().unwrap_or_default())
    }

    /// Ends the block with a `TailCall` or an `Invoke`.
    pub(super) fn final_call(&mut self, call: Call<'a>, op: Op, ty: Type, successors: &[Block]) -> Result<Value> {
        let (id, callee, mut args) = self.call_parts(call)?;
        args.insert(0, callee);
        Ok(self.b.terminate(ValueData::new(op, ty).with_ref(id), &args, successors))
    }

    pub(super) fn tail_call(&mut self, call: Call<'a>) -> Result<()> {
        require(matches!(self.listing.instructions[self.b.pos.index() + 1].action, Action::Return))?;
        self.call_hook("__cyg_profile_func_exit")?;
        self.final_call(call, op::TailCall, Type::VOID, &[]).map(drop)
    }

    fn call_parts(&mut self, call: Call<'a>) -> Result<(SignatureId, Value, SmallVec<[Value; 8]>)> {
        let callee = self.typed(0, self.pointer)?;
        let mut args: SmallVec<[Value; 8]> = SmallVec::new();
        for &operand in &self.operands[1..] {
            args.push(self.value(operand)?);
        }
        if call.convention == Convention::Windows {
            // A variadic callee looks for all of these in word registers.
            for arg in args.iter_mut().skip(call.ty.function()?.parameters.len()) {
                if self.type_of(*arg) == Type::F64 {
                    *arg = self.b.bitcast(*arg, Type::I64);
                }
            }
        }
        let extra = args.iter().skip(call.ty.function()?.parameters.len()).map(|&arg| self.type_of(arg));
        let key = (call, extra.collect::<Vec<_>>());
        let id = match self.signatures.get(&key) {
            Some(&id) => id,
            None => {
                let signature = signature(self.b.f, &mut self.types, call, &key.1)?;
                *self.signatures.entry(key).or_insert(self.b.f.signatures.push(signature.into()))
            }
        };
        require(
            self.b.f.signatures[id].params.iter().map(|param| param.ty).eq(args.iter().map(|&arg| self.type_of(arg))),
        )?;
        Ok((id, callee, args))
    }

    /// Calls the form of a pure function of the math library that suits its first argument.
    pub(super) fn call_math(&mut self, name: &str, args: &[Value], result: Type) -> Value {
        if self.type_of(args[0]) != Type::F16 {
            return self.call_library(&math_name(name, self.type_of(args[0])), args, &[result], PURE);
        }
        // The library has nothing for halves.
        let widen = |&arg: &Value| {
            if self.type_of(arg) == Type::F16 { self.b.op(op::FConvert, Type::F64, &[arg]) } else { arg }
        };
        let args: SmallVec<[Value; 3]> = args.iter().map(widen).collect();
        if result != Type::F16 {
            return self.call_math(name, &args, result);
        }
        let double = self.call_math(name, &args, Type::F64);
        self.b.op(op::FConvert, result, &[double])
    }

    /// Returns the result, if there is one.
    pub(super) fn call_library(&mut self, name: &str, args: &[Value], results: &[Type], traits: CallTraits) -> Value {
        let params: SmallVec<[Type; 4]> = args.iter().map(|&arg| self.type_of(arg)).collect();
        let traits = traits | CallTraits::NO_UNWIND | CallTraits::WILL_RETURN | CallTraits::NO_INLINE;
        let mut signature = Signature { traits, ..Signature::new(&params, results) };
        for int in signature.params.iter_mut().filter(|param| param.ty == Type::I32) {
            int.passing = Passing::SignExtend;
        }
        let f = &mut *self.b.f;
        let (signature, symbol) =
            *self.library.entry((name.into(), signature)).or_insert_with_key(|(name, signature)| {
                (f.add_signature(signature.clone()), f.add_symbol(SymbolRef::Named(name.clone())))
            });
        let callee = f.symbol_addr(symbol, 0);
        self.b.call(signature, callee, args).first().copied().unwrap_or_default()
    }
}

pub fn math_name(name: &str, ty: Type) -> String {
    format!("{name}{}", ty.math_suffix())
}
