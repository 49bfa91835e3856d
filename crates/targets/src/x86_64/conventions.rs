//! The calling conventions that C code can ask for besides System V's.

use weir_ir::{ArgLoc, Assignment, Convention, Error, Passing, Reg, Result, Signature, Type};

use super::table::{
    reg::{R8, R9, R11, R12, R13, R14, R15, RAX, RCX, RDI, RDX, RSI, XMM0, XMM1, XMM2, XMM3},
    regs,
};

/// The word parameters of [`Convention::PreserveNone`]. Those that a usual callee keeps come first.
pub const UNPRESERVED_PARAMS: [Reg; 12] = [R12, R13, R14, R15, RDI, RSI, RDX, RCX, R8, R9, R11, RAX];

/// The conventions that keep vector registers keep only their low 128 bits.
pub const UPPER_HALVES: (&str, &str) = ("avx", "the calling conventions preserve_all and interrupt with AVX");

/// Each parameter takes eight bytes of the stack, and the first four travel in the register of their position.
pub fn assign_windows(signature: &Signature) -> Result<Assignment> {
    const REGISTERS: [[Reg; 2]; 4] = [[RCX, XMM0], [RDX, XMM1], [R8, XMM2], [R9, XMM3]];
    let mut assignment = Assignment { extend_to: 32, ..Assignment::default() };
    for (index, param) in signature.params.iter().enumerate() {
        // The front end has moved the floats that match a `...` into integers.
        let is_variadic = signature.fixed_params.is_some_and(|fixed| index >= fixed as usize);
        let is_plain = !matches!(param.passing, Passing::ByVal { .. } | Passing::Split { .. });
        if !is_plain || param.ty.bytes() > 8 || is_variadic && !param.ty.is_word() {
            return Err(Error::unsupported(format_args!("this parameter of type {} under ms_abi", param.ty)));
        } else if param.passing == Passing::StructReturn {
            assignment.returned_pointer = Some(RAX);
        }
        let register = REGISTERS.get(index).map(|pair| pair[usize::from(!param.ty.is_word())]);
        assignment.params.push(register.map_or(ArgLoc::Stack(8 * index as u32), ArgLoc::Reg));
    }
    assignment.stack_size = 8 * signature.params.len().max(REGISTERS.len()) as u32;
    assignment.variadic_homes = signature
        .fixed_params
        .map(|fixed| (8 * fixed as i32, REGISTERS.iter().skip(fixed as usize).map(|it| it[0]).collect()));
    assignment.results = match signature.results[..] {
        [] => Vec::new(),
        [result] if result.ty != Type::F80 => vec![if result.ty.is_word() { RAX } else { XMM0 }],
        _ => return Err(Error::unsupported("this result under ms_abi")),
    };
    assignment.preserved = whole([RSI, RDI].into_iter().chain(regs::FP.iter().skip(6)));
    Ok(assignment)
}

/// What [`Convention::PreserveMost`] and [`Convention::PreserveAll`] keep besides the usual registers.
pub fn preserved(convention: Convention, assignment: &Assignment) -> Result<Vec<(Reg, Type)>> {
    let mut kept = regs::GP - regs::SAVED - R11.set();
    if convention == Convention::PreserveAll {
        kept |= regs::FP;
        if regs::FP.iter().any(|reg| assignment.params.contains(&ArgLoc::Reg(reg))) {
            return Err(Error::unsupported("a float parameter under preserve_all"));
        }
    }
    if assignment.returned_pointer.is_some() {
        return Err(Error::unsupported("a result in memory under preserve_most or preserve_all"));
    }
    Ok(whole(kept.iter().filter(|reg| !assignment.results.contains(reg))))
}

fn whole(registers: impl Iterator<Item = Reg>) -> Vec<(Reg, Type)> {
    registers.map(|reg| (reg, if regs::GP.contains(reg) { Type::I64 } else { Type::vector(Type::I64, 2) })).collect()
}
