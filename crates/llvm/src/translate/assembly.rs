//! Inline assembly. `asm goto` becomes a statement and a switch on the label that it took.

use weir_ir::assembly::{Choice, Constraint, Role, SECOND_DIALECT};
use weir_ir::{Align, Assembly, CallTraits, Signature, Type, Value, ValueData, op};

use super::{Translator, malformed, require};
use crate::constants::Statement;
use crate::error::Result;
use crate::listing::Call;
use crate::types::Kind;

impl<'a> Translator<'a> {
    pub(super) fn assembly(&mut self, index: usize, call: Call<'a>) -> Result<Value> {
        let Statement { template, constraints: listed, aligns_stack, is_volatile } = &self.listing.assembly[index];
        let has_code = !template.trim_start_matches(SECOND_DIALECT).trim().is_empty();
        self.b.f.attributes.assembly_calls |= *aligns_stack && has_code && !self.listing.attributes.is_naked;
        let returned = &call.ty.function()?.result;
        let whole = if let Kind::Void = returned.kind { None } else { Some(self.ty(returned)?) };
        let direct = Constraint::list(listed).filter(|constraint| constraint.is_result()).count();
        let mut direct_types = match whole {
            Some(ty) if direct != 1 => self.fields(ty)?.iter().map(|field| field.0).collect(),
            _ => Vec::from_iter(whole),
        }
        .into_iter();

        // Each output has the address to store it at, if it is one that was indirect.
        let (mut args, mut outputs, mut constraints, mut place) = (Vec::new(), Vec::new(), Vec::new(), 0);
        let mut in_memory: Vec<(usize, Value, i64)> = Vec::new();
        for (number, mut constraint) in Constraint::list(listed).enumerate() {
            if constraint.is_result() {
                outputs.push((direct_types.next().ok_or_else(malformed)?, None));
            } else if constraint.is_argument() {
                let argument = self.operand(place)?;
                place += 1;
                // Clang passes the address of whatever may be in memory, even if a register would do.
                let size = call.site.at(place).element_size;
                let own = self.b.f.target.isa.language();
                let is_memory = |code: &str| {
                    "moV<>X".contains(code) || matches!(own.and_then(|own| own.choice(code)), Some(Choice::Memory))
                };
                let allows_register = !(0..constraint.codes.split('|').count())
                    .flat_map(|index| constraint.alternative(index))
                    .all(is_memory);
                let tie = constraint.alternative(0).find_map(|code| code.parse::<usize>().ok());
                if let Some(&(_, output, size)) = in_memory.iter().find(|&&(number, ..)| Some(number) == tie) {
                    // The input must be where the output will be.
                    if constraint.is_indirect {
                        require(self.type_of(argument).is_ptr())?;
                        self.b.op_with(op::Move, Type::MEM, size, &[output, argument]);
                    } else {
                        self.b.store(output, 0, argument, Align::BYTE);
                    }
                    (constraint.is_indirect, constraint.codes) = (true, "m");
                    args.push(output);
                } else if constraint.is_indirect && allows_register && matches!(size, 1 | 2 | 4 | 8) {
                    require(self.type_of(argument).is_ptr())?;
                    let ty = Type::int(8 * size as u32);
                    constraint.is_indirect = false;
                    match constraint.role {
                        Role::Output => outputs.push((ty, Some(argument))),
                        _ => args.push(self.b.load(ty, argument, 0, Align::BYTE)),
                    }
                } else {
                    if constraint.role == Role::Output {
                        require(self.type_of(argument).is_ptr())?;
                        in_memory.push((number, argument, i64::try_from(size).map_err(|_| malformed())?));
                    }
                    args.push(argument);
                }
            }
            // A naked function saves nothing.
            if !(self.listing.attributes.is_naked && constraint.role == Role::Clobber) {
                constraints.push(constraint.to_string());
            }
        }
        let labels = Constraint::list(listed).filter(|constraint| constraint.role == Role::Label).count();
        require(
            place == self.operands.len() && direct_types.len() == 0 && labels == self.numbers.len().saturating_sub(1),
        )?;

        let params: Vec<_> = args.iter().map(|&arg| self.type_of(arg)).collect();
        let types: Vec<_> = outputs.iter().map(|output| output.0).chain((labels > 0).then_some(Type::I32)).collect();
        let writes_memory = |it: Constraint| it.codes == "{memory}" || it.role == Role::Output && it.is_indirect;
        let is_pure = !is_volatile && labels == 0 && !Constraint::list(listed).any(writes_memory);
        let traits = CallTraits::NO_WRITE | CallTraits::WILL_RETURN | CallTraits::NO_UNWIND;
        let signature =
            Signature { traits: if is_pure { traits } else { CallTraits::empty() }, ..Signature::new(&params, &types) };
        let statement = self.add_statement(
            Assembly { template: template.clone(), constraints: constraints.join(","), signature },
            &args,
        );
        let results: Vec<_> =
            types.iter().enumerate().map(|(index, &ty)| self.b.result(statement, index, ty)).collect();
        let mut fields = Vec::new();
        for (&(_, address), &result) in outputs.iter().zip(&results) {
            match address {
                Some(address) => _ = self.b.store(address, 0, result, Align::BYTE),
                None => fields.push(result),
            }
        }
        let result = match whole {
            Some(ty) if direct != 1 => self.make(ty, &fields)?,
            _ => fields.first().copied().unwrap_or_default(),
        };
        if labels > 0 {
            let cases = (1..=labels).map(|label| self.b.constant(Type::I32, label as i64));
            let args: Vec<_> = [results[outputs.len()]].into_iter().chain(cases).collect();
            let successors: Vec<_> = (0..=labels).map(|index| self.successor(index)).collect();
            self.b.terminate(ValueData::new(op::Switch, Type::VOID), &args, &successors);
        } else if !self.numbers.is_empty() {
            self.b.jump(self.successor(0));
        }
        Ok(result)
    }

    fn add_statement(&mut self, assembly: Assembly, args: &[Value]) -> Value {
        let id = self.b.f.assembly.push(assembly.into());
        self.b.add(ValueData::new(op::Asm, Type::MEM).with_ref(id), args)
    }

    /// A statement of Weir's own, which may touch any memory. Returns its result, if it has a type for one.
    pub(super) fn own_statement(
        &mut self,
        template: &str,
        constraints: &str,
        args: &[Value],
        result: Option<Type>,
    ) -> Value {
        let params: Vec<_> = args.iter().map(|&arg| self.type_of(arg)).collect();
        let signature = Signature::new(&params, result.as_slice());
        let statement = self
            .add_statement(Assembly { template: template.into(), constraints: constraints.into(), signature }, args);
        result.map_or(Value::NONE, |ty| self.b.result(statement, 0, ty))
    }

    /// Has the prologue save each register that a callee must keep, where a collector that scans the stack finds it.
    pub(super) fn save_all_registers(&mut self) {
        let target = self.b.f.target;
        let saved = (target.callee_saved & target.all_regs()) - target.frame_pointer.set();
        let language = target.isa.language();
        let clobbers: String =
            saved.iter().filter_map(|reg| Some(format!(",~{{{}}}", language?.register_name(target, reg)))).collect();
        // Asking for the frame's address saves the frame pointer too.
        let frame = self.b.op(op::FrameAddr, self.pointer, &[]);
        self.own_statement("", &format!("r{clobbers}"), &[frame], None);
    }
}
