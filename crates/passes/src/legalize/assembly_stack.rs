//! Operands of assembly that live in a stack of float registers, which is empty between statements.
//!
//! Each goes through a slot, and the template grows by the pushes and pops. What stays in the operand's own place is
//! its depth. A statement pops the inputs that are tied to an output or clobbered, and pushes its outputs.
//!
//! ```text
//! r = Asm {"sqrt" "={top},0"} x    =>    Store s x;  Asm {"push $2; sqrt; pop $3" "{top},{top},*m,*m"} 0 0 s t;  r = Load t
//! ```

use weir_ir::assembly::{Choice, Constraint, Language, Role, SECOND_DIALECT};
use weir_ir::{Align, Assembly, Builder, Error, Function, Result, Signature, Type, Value};

use super::{after_results, assembly::Operand};

pub(super) fn route(
    f: &mut Function,
    value: Value,
    assembly: &Assembly,
    operands: &[Operand],
    language: &dyn Language,
) -> Result<()> {
    let own_depth = |constraint: Constraint| match language.choice(constraint.codes) {
        Some(Choice::Stack(depth)) => Some(depth),
        _ => None,
    };
    let tie = |operand: &Operand| operand.constraint.codes.parse().ok().and_then(|output: usize| operands.get(output));
    let stacked = operands
        .iter()
        .enumerate()
        .filter_map(|(index, operand)| Some((index, own_depth(tie(operand).unwrap_or(operand).constraint)?)));
    let (mut outputs, mut inputs): (Vec<_>, Vec<_>) =
        stacked.partition(|&(index, _)| operands[index].constraint.is_result());
    if outputs.is_empty() && inputs.is_empty() {
        return Ok(());
    }
    let refusal = || {
        Error::unsupported(format_args!("this use of the float stack in inline assembly (`{}`)", assembly.constraints))
    };
    let rest = Constraint::list(&assembly.constraints)
        .filter(|constraint| matches!(constraint.role, Role::Label | Role::Clobber));
    let rest: Vec<_> = rest.collect();
    // Those that may be at any depth go below the others.
    for list in [&mut outputs, &mut inputs] {
        list.sort_by_key(|operand| operand.1.unwrap_or(usize::MAX));
    }
    let is_misplaced = |(place, &(index, depth)): (usize, &(usize, Option<usize>))| {
        depth.is_some_and(|depth| depth != place) || !operands[index].ty.is_float()
    };
    if [&outputs, &inputs].iter().any(|list| list.iter().enumerate().any(is_misplaced))
        || outputs.iter().any(|output| output.1.is_none())
        || rest.iter().any(|constraint| constraint.role == Role::Label)
        || assembly.template.starts_with(SECOND_DIALECT)
    {
        return Err(refusal());
    }
    let is_clobbered = |depth| rest.iter().any(|&clobber| own_depth(clobber) == Some(Some(depth)));
    let kept = inputs
        .iter()
        .filter(|input| !input.1.is_some_and(|depth| depth < outputs.len() || is_clobbered(depth)))
        .count();

    let mut b = Builder::before(f, value);
    let (mut args, mut constraints, mut results, mut numbers) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (index, operand) in operands.iter().enumerate() {
        let depth = [&outputs, &inputs].iter().find_map(|list| list.iter().position(|stacked| stacked.0 == index));
        numbers.extend(operand.constraint.is_result().then_some((index, results.len())));
        match depth {
            Some(depth) => args.push(b.constant(Type::I32, depth as i64)),
            None if operand.constraint.is_result() => results.push(operand.ty),
            None => args.push(operand.argument),
        }
        constraints.push(if depth.is_some() {
            tie(operand).unwrap_or(operand).constraint.codes.into()
        } else {
            operand.constraint.to_string()
        });
    }
    let (mut before, mut after, mut slots) = (String::new(), String::new(), Vec::new());
    for &(index, _) in inputs.iter().rev().chain(&outputs) {
        let Operand { constraint, ty, argument } = operands[index];
        let size = u64::from(ty.bytes()).next_power_of_two();
        let slot = b.f.add_slot(size, Align::of(size));
        let address = b.f.slot_addr(slot, 0);
        let (push, pop) = language.stack_access(ty).ok_or_else(refusal)?;
        if constraint.is_result() {
            after += &format!("\n\t{pop} ${}", constraints.len());
            slots.push((index, address));
        } else {
            b.store(address, 0, argument, Align::of(size));
            before += &format!("{push} ${}\n\t", constraints.len());
        }
        args.push(address);
        constraints.push("*m".into());
    }
    after += &format!("\n\t{}", language.stack_drop()).repeat(kept);
    constraints.extend(rest.iter().map(Constraint::to_string));
    let signature = Signature::new(&Vec::from_iter(args.iter().map(|&arg| b.f[arg].ty)), &results);
    args.push(b.memory);
    f.set_args(value, &args);
    let old: Vec<_> = f.results(value).collect();
    after_results(f, value, |b| {
        for result in old {
            let (index, number) = numbers[b.f[result].aux as usize];
            match slots.iter().find(|slot| slot.0 == index) {
                Some(&(_, address)) => {
                    let loaded = b.load(b.f[result].ty, address, 0, Align::BYTE);
                    b.f.replace(result, loaded);
                }
                None => b.f[result].aux = number as i64,
            }
        }
    });
    let routed =
        Assembly { template: before + &assembly.template + &after, constraints: constraints.join(","), signature };
    f[value].reference = f.assembly.push(routed.into()).into();
    Ok(())
}
