//! Call expansion: gives each parameter and result its register, and turns the rest into loads and stores.
//!
//! ```text
//! Call {(i8 signext, ..., i64)} (Addr {f}) a ... g    =>    Store [0] (StackAddr {outgoing}) g
//!                                                           Call {(i32 r0, ...)} (Imm {f}) (Sext a) ...
//! ```

use std::{rc::Rc, sync::Arc};

use smallvec::SmallVec;
use weir_ir::{
    Align, ArgLoc, Assignment, Binding, Bound, Builder, CallTraits, Convention, EntityRef, Error, Facts, Function,
    Param, Passing, Reg, Result, Signature, Slot, SlotData, SlotKind, Stage, Target, Type, Value, op,
};

use super::{MAX_INLINE_BYTES, after_results, copy_bytes, extension, is_missing_float, missing_type, variadic};

pub fn expand_calls(f: &mut Function, facts: &dyn Facts) -> Result<()> {
    let mut resumes = Vec::new();
    let (mut calls, mut returns, mut va_starts) = (Vec::new(), Vec::new(), Vec::new());
    let mut landings = Vec::new();
    super::tail_calls::pass_on_variadic(f)?;
    for value in f.value_ids() {
        match f[value].op {
            _ if !f.is_placed(value) => {}
            op::Call | op::TailCall => calls.push(value),
            op::Return => returns.push(value),
            op::VaStart => va_starts.push(value),
            op::CallerStack => {
                let incoming = f.slots.push(SlotData::new(0, f.target.stack_align, SlotKind::Incoming));
                let address = f.slot_addr(incoming, -f.target.abi.arguments_above_frame_address());
                f.replace(value, address);
            }
            op::Resume => {
                resumes.push(super::landings::resume_by_call(f, value));
                calls.extend(resumes.last());
            }
            op::CatchNumber => landings.push(value),
            op::Invoke | op::LandingPad => {
                if f[value].op == op::Invoke {
                    calls.push(value);
                }
                landings.push(value);
            }
            _ => {}
        }
    }
    let mut caller = Caller { own: assign(f.target, &f.signature)?, ..Caller::default() };
    if !caller.own.preserved.is_empty() {
        let missing = f.target.isa.missing_registers(f);
        caller.own.preserved.retain(|&(reg, _)| !missing.contains(reg));
    }
    let mut fillers = Vec::new();
    if let Some(packing) = f.target.abi.packing() {
        calls.iter().try_for_each(|&call| caller.assignment(f, call).map(drop))?;
        fillers = super::packing::repack(f, packing, (&calls, &mut caller.assignments), (&returns, &mut caller.own));
    }
    super::landings::lower(f, landings, &resumes);
    calls.into_iter().try_for_each(|call| caller.expand(f, call, facts))?;
    caller.finish(f);
    // The copy of a large argument is a call too, which would destroy what they have done.
    for &(filler, call) in &fillers {
        f.remove(filler);
        f.insert_before(call, filler);
    }
    if !fillers.is_empty() {
        f.thread_memory();
    }
    expand_own_signature(f, &caller.own, &returns, &va_starts)?;
    f.forward_copies();
    f.stage = Stage::Lowered;
    Ok(())
}

/// Where the parameters and results of a signature of legal types go.
pub(super) fn assign(target: &Target, signature: &Signature) -> Result<Assignment> {
    if let Some(param) = signature.params.iter().chain(&signature.results).find(|it| is_missing_float(target, it.ty)) {
        return Err(missing_type(param.ty));
    }
    let assignment = target.assign(signature)?;
    let mut places = signature.params.iter().zip(&assignment.params);
    if places.any(|(param, place)| matches!((param.passing, place), (Passing::ByVal { .. }, ArgLoc::Reg(_)))) {
        return Err(Error::unsupported("an argument by value that is not on the stack"));
    }
    Ok(assignment)
}

/// Whether a callee that returns straight to this function's caller keeps the registers that it expects.
pub(super) fn keeps_promises(own: &Signature, callee: &Signature) -> bool {
    match own.convention {
        Convention::C | Convention::Llvm | Convention::Weir => callee.convention != Convention::PreserveNone,
        convention => convention == Convention::PreserveNone,
    }
}

/// Whether a callee leaves its results where this function's caller looks for them.
pub(super) fn returns_alike(own: &Assignment, callee: &Assignment) -> bool {
    own.results.iter().zip(&callee.results).all(|(own, callee)| own == callee)
}

/// Whether an argument goes in a register that the epilogue restores.
pub(super) fn passes_in_saved(target: &Target, assignment: &Assignment) -> bool {
    let is_saved =
        |place: &ArgLoc| matches!(*place, ArgLoc::Reg(reg) if reg.0 < 64 && target.callee_saved.contains(reg));
    !assignment.traits.contains(CallTraits::KEEPS_NOTHING) && assignment.params.iter().any(is_saved)
}

#[derive(Default)]
struct Caller {
    own: Assignment,
    /// By signature.
    assignments: Vec<Option<Rc<Assignment>>>,
    outgoing: Option<Slot>,
    args: Vec<Value>,
}

impl Caller {
    fn expand(&mut self, f: &mut Function, call: Value, facts: &dyn Facts) -> Result<()> {
        let (signature, assignment) = (f.call_signature(call).clone(), self.assignment(f, call)?);
        if let Some(what) = assignment.refused_call {
            return Err(Error::unsupported(what));
        }
        // The dynamic linker's lazy binding would destroy the context register.
        let has_context = signature.params.last().is_some_and(|param| param.passing == Passing::Context);
        let direct = f.direct_callee(call).filter(|&symbol| !has_context || facts.symbol(&f.symbols[symbol]).local);
        let callee = direct.map(|symbol| f.leaf(op::Imm, f.target.pointer, 0, symbol));
        let callee = callee.unwrap_or(f.arg(call, 0));
        let incoming =
            if f[call].op == op::TailCall { self.prepare_tail_call(f, call, &assignment, facts)? } else { None };
        let area = |this: &mut Self, f: &mut Function, offset: u32, align| match incoming {
            Some(slot) => f.slot_addr(slot, offset.into()),
            None => this.outgoing(f, &assignment, offset, align),
        };
        let mut b = Builder::before(f, call);
        let places = || signature.params.iter().zip(&assignment.params).zip(1..);
        // Copies come first, since a large one is a call itself.
        for ((param, &place), index) in places() {
            if let (Passing::ByVal { size, align }, ArgLoc::Stack(offset)) = (param.passing, place) {
                let (to, from) = (area(self, b.f, offset, align), b.f.arg(call, index));
                let copy = copy_bytes(&mut b, to, from, size.into(), align.at_offset(offset.into()));
                if i64::from(size) > MAX_INLINE_BYTES {
                    if uses_stack(&*self.assignment(b.f, copy)?) {
                        return Err(Error::unsupported("a large argument by value on this target"));
                    }
                    self.expand(b.f, copy, facts)?;
                }
            }
        }
        self.args.clear();
        self.args.push(callee);
        for ((param, &place), index) in places() {
            if matches!(param.passing, Passing::ByVal { .. }) {
                continue;
            }
            let arg = b.f.arg(call, index);
            let arg = b.resize(extension(param.passing), arg, extended_type(param, &assignment));
            match place {
                ArgLoc::Reg(_) => self.args.push(arg),
                ArgLoc::Address(_) | ArgLoc::Straddling(..) => {
                    return Err(Error::unsupported("passing the address of a stack argument"));
                }
                ArgLoc::Stack(offset) => {
                    let is_filled = assignment.fills_stack_words && !b.f.target.big_endian && b.f[arg].ty == Type::I32;
                    let word = b.f.target.word();
                    let arg = match b.f.constant(arg) {
                        _ if !is_filled => arg,
                        // A negative one has a shorter encoding with its sign.
                        Some(number) => b.constant(word, number),
                        None => b.resize(op::Zext, arg, word),
                    };
                    // A vector may need more alignment than the stack has.
                    let area = area(self, b.f, 0, Align::of(param.ty.bytes().into()));
                    b.store(area, offset.into(), arg, b.f.target.stack_align.at_offset(offset.into()));
                }
            }
        }
        self.args.extend(assignment.extra.map(|(_, value)| b.constant(Type::I32, value)));
        self.args.push(b.memory);
        if assignment.stack_size > 0 {
            // A convention may reserve room that holds no argument.
            area(self, f, 0, Align::BYTE);
        }
        if f.args(call).len() == self.args.len() {
            f.args_mut(call).copy_from_slice(&self.args);
        } else {
            f.set_args(call, &self.args);
        }
        Ok(())
    }

    /// The stack arguments of a tail call take the place of this function's own, so what is passed by value is first
    /// copied aside. Returns the slot for those arguments, if there are any.
    fn prepare_tail_call(
        &mut self,
        f: &mut Function,
        call: Value,
        assignment: &Assignment,
        facts: &dyn Facts,
    ) -> Result<Option<Slot>> {
        if !f.target.isa.may_jump(f, facts, call) {
            return Err(Error::unsupported("on this target, a tail call through a pointer or out of the module"));
        } else if !keeps_promises(&f.signature, f.call_signature(call)) || passes_in_saved(f.target, assignment) {
            return Err(Error::unsupported("a tail call that changes which registers are kept"));
        } else if !returns_alike(&self.own, assignment) {
            return Err(Error::unsupported("a tail call whose results are in other registers"));
        } else if assignment.stack_size == 0 {
            return Ok(None);
        } else if assignment.stack_size > self.own.stack_size {
            return Err(Error::unsupported("a tail call with more arguments on the stack than the caller has"));
        }
        for (param, index) in f.call_signature(call).clone().params.iter().zip(1..) {
            let Passing::ByVal { size, align } = param.passing else { continue };
            let slot = f.add_slot(size.into(), align);
            let (aside, original) = (f.slot_addr(slot, 0), f.arg(call, index));
            let memory = copy_bytes(&mut Builder::before(f, call), aside, original, size.into(), align);
            if i64::from(size) > MAX_INLINE_BYTES {
                self.expand(f, memory, facts)?;
            }
            let args = f.args_mut(call);
            (args[index], args[args.len() - 1]) = (aside, memory);
        }
        let size = assignment.stack_size.into();
        Ok(Some(f.slots.push(SlotData::new(size, f.target.stack_align, SlotKind::Incoming))))
    }

    fn assignment(&mut self, f: &Function, call: Value) -> Result<Rc<Assignment>> {
        self.assignments.resize(f.signatures.len(), None);
        let known = &mut self.assignments[f.signature_id(call).index()];
        Ok(match known {
            Some(assignment) => assignment.clone(),
            None => known.insert(assign(f.target, f.call_signature(call))?.into()).clone(),
        })
    }

    /// An address among the stack arguments, whose slot grows to suit `assignment`.
    fn outgoing(&mut self, f: &mut Function, assignment: &Assignment, offset: u32, align: Align) -> Value {
        let empty = SlotData::new(0, f.target.stack_align, SlotKind::Outgoing);
        let slot = *self.outgoing.get_or_insert_with(|| f.slots.push(empty));
        let data = &mut f.slots[slot];
        (data.size, data.align) = (data.size.max(assignment.stack_size.into()), data.align.max(align));
        f.slot_addr(slot, offset.into())
    }

    /// Rewrites the signatures that calls use.
    fn finish(&self, f: &mut Function) {
        for (signature, assignment) in f.signatures.values_mut().zip(&self.assignments) {
            let Some(assignment) = assignment else { continue };
            let extended = |param: &Param| extended_type(param, assignment);
            let mut expanded = in_registers(signature, assignment, extended, |result| result.ty);
            expanded.params.extend(assignment.extra.map(|(reg, _)| in_register(Type::I32, reg)));
            *signature = Arc::new(expanded);
        }
    }
}

fn expand_own_signature(
    f: &mut Function,
    assignment: &Assignment,
    returns: &[Value],
    va_starts: &[Value],
) -> Result<()> {
    let (target, original) = (f.target, f.signature.clone());
    let mut expanded =
        in_registers(&original, assignment, |param| param.ty, |result| extended_type(result, assignment));
    let incoming = SlotData::new(assignment.stack_size.into(), target.stack_align, SlotKind::Incoming);
    let incoming = if uses_stack(assignment) || !va_starts.is_empty() { f.slots.push(incoming) } else { Slot::NONE };
    let hidden = original.params.iter().position(|param| param.passing == Passing::StructReturn);
    let hidden = hidden.zip(assignment.returned_pointer);

    let is_unusual = !matches!(original.convention, Convention::C | Convention::Llvm);
    if is_unusual && assignment.variadic_homes.is_none() && !va_starts.is_empty() {
        return Err(Error::unsupported("`va_start` outside the platform's usual calling convention"));
    } else if let Some((_, what)) = assignment.refused_feature.filter(|it| f.attributes.has_feature(it.0)) {
        return Err(Error::unsupported(what));
    }
    let entry = f.entry();
    let mut params: SmallVec<[Value; 8]> = SmallVec::from_elem(Value::NONE, original.params.len());
    f.results(entry).for_each(|param| params[f[param].aux as usize] = param);
    let (mut preserved, mut in_memory) = (Vec::new(), Vec::new());
    let saved = after_results(f, entry, |b| {
        if let Some((index, _)) = hidden.filter(|&(index, _)| params[index].is_none()) {
            params[index] = b.op(op::Param, target.pointer, &[]);
        }
        let mut arriving = Vec::new();
        for (reg, ty) in if va_starts.is_empty() { Vec::new() } else { variadic::registers(b.f, assignment) } {
            arriving.push((reg, b.op_with(op::Param, ty, expanded.params.len() as i64, &[])));
            expanded.params.push(in_register(ty, reg));
        }
        preserved = receive_preserved(b, assignment, &mut params, &mut expanded);
        in_memory = receive_params(b, &original, assignment, &params, incoming);
        (!va_starts.is_empty()).then(|| variadic::save(b, assignment, &arriving, incoming))
    });
    bind_to_stack(f, &in_memory, incoming);

    expanded.results.extend(hidden.map(|(_, reg)| in_register(target.pointer, reg)));
    expanded.results.extend(assignment.preserved.iter().map(|&(reg, ty)| in_register(ty, reg)));
    for &exit in returns {
        let mut results: SmallVec<[Value; 4]> = f.data_args(exit).into();
        let mut b = Builder::before(f, exit);
        for ((value, result), expanded) in results.iter_mut().zip(&original.results).zip(&expanded.results) {
            *value = b.resize(extension(result.passing), *value, expanded.ty);
        }
        results.extend(hidden.map(|(index, _)| params[index]));
        results.extend_from_slice(&preserved);
        results.push(b.memory);
        f.set_args(exit, &results);
    }
    f.signature = Arc::new(expanded);

    if let Some(saved) = saved {
        for &start in va_starts {
            let list = f.resolve(f.arg(start, 0));
            variadic::start(&mut Builder::before(f, start), list, assignment, saved, incoming);
            f.remove(start);
        }
        f.thread_memory();
    }
    Ok(())
}

/// Takes the registers that an unusual convention keeps as further parameters, for the function to return.
fn receive_preserved(
    b: &mut Builder,
    assignment: &Assignment,
    params: &mut [Value],
    expanded: &mut Signature,
) -> Vec<Value> {
    let (mut values, mut narrowed) = (Vec::new(), Vec::new());
    for &(reg, ty) in &assignment.preserved {
        let index = expanded.params.iter().position(|param| param.reg == Some(reg)).unwrap_or_else(|| {
            expanded.params.push(in_register(ty, reg));
            expanded.params.len() - 1
        });
        let whole = b.op_with(op::Param, ty, index as i64, &[]);
        values.push(whole);
        let sharing = assignment.params.iter().position(|&place| place == ArgLoc::Reg(reg));
        narrowed.extend(sharing.and_then(|at| std::mem::take(&mut params[at]).some()).map(|param| (param, whole)));
    }
    for (param, whole) in narrowed {
        let ty = b.f[param].ty;
        let part = b.resize(op::Zext, whole, Type::int(ty.bits()));
        let part = b.bitcast(part, ty);
        b.f.replace(param, part);
    }
    values
}

/// Numbers the parameters that arrive in registers, and reads the others from `incoming`. It returns those, with
/// their offsets.
fn receive_params(
    b: &mut Builder,
    signature: &Signature,
    assignment: &Assignment,
    values: &[Value],
    incoming: Slot,
) -> Vec<(Value, i64)> {
    let (mut registers, mut in_memory, mut replacements) = (0, Vec::new(), Vec::new());
    for ((param, &place), &value) in signature.params.iter().zip(&assignment.params).zip(values) {
        match (place, value.some()) {
            (ArgLoc::Reg(_), Some(value)) => b.f[value].aux = registers,
            (ArgLoc::Address(offset), Some(value)) => {
                replacements.push((value, b.f.slot_addr(incoming, offset.into())))
            }
            (ArgLoc::Stack(offset), Some(value)) => {
                let offset = i64::from(offset);
                let received = if matches!(param.passing, Passing::ByVal { .. }) {
                    b.f.slot_addr(incoming, offset)
                } else {
                    let (area, align) = (b.f.slot_addr(incoming, 0), b.f.target.stack_align.at_offset(offset));
                    let loaded = b.load(extended_type(param, assignment), area, offset, align);
                    in_memory.push((value, offset));
                    b.resize(op::Zext, loaded, param.ty)
                };
                replacements.push((value, received));
            }
            (ArgLoc::Straddling(..), _) | (_, None) => {}
        }
        registers += i64::from(matches!(place, ArgLoc::Reg(_)));
    }
    replacements.into_iter().for_each(|(value, received)| b.f.replace(value, received));
    in_memory
}

/// A parameter that came on the stack stays there, even if it is never loaded. Only a tail call may overwrite it.
fn bind_to_stack(f: &mut Function, params: &[(Value, i64)], incoming: Slot) {
    let is_overwritten = || f.slots.iter().any(|(slot, data)| slot != incoming && data.kind == SlotKind::Incoming);
    if params.is_empty() || f.target.big_endian || f.attributes.collected || is_overwritten() {
        return;
    }
    for id in f.binding_ids() {
        let Binding { piece, bound: Bound::Value(value) } = f.binding(id).to_owned() else { continue };
        let is_whole = |param: &&(Value, i64)| {
            let (received, ty) = (f.resolve(param.0), f[f.resolve(value)].ty);
            received == f.resolve(value) && piece.size <= ty.bytes() && ty != Type::BOOL
        };
        if let Some(&(_, offset)) = params.iter().find(is_whole).filter(|_| !piece.variable.is_none()) {
            f.binding_mut(id).bound = Bound::At(f.slot_addr(incoming, offset));
        }
    }
}

fn uses_stack(assignment: &Assignment) -> bool {
    assignment.params.iter().any(|place| !matches!(place, ArgLoc::Reg(_)))
}

/// The type in which `param` travels.
fn extended_type(param: &Param, assignment: &Assignment) -> Type {
    match param.passing {
        Passing::SignExtend | Passing::ZeroExtend if param.ty.is_int() => {
            Type::int(param.ty.bits().max(assignment.extend_to))
        }
        _ if param.ty == Type::BOOL && assignment.extends_bools => Type::I8,
        _ => param.ty,
    }
}

/// The parts of `signature` that travel in registers. Only the side that sends a value sees its extended type.
fn in_registers(
    signature: &Signature,
    assignment: &Assignment,
    param_type: impl Fn(&Param) -> Type,
    result_type: impl Fn(&Param) -> Type,
) -> Signature {
    // Selection may rely on an extension that fills the register.
    let placed = |param: &Param, ty: Type, reg| match param.passing {
        Passing::SignExtend | Passing::ZeroExtend if assignment.is_extension_whole => {
            Param { passing: param.passing, ..in_register(ty, reg) }
        }
        _ => in_register(ty, reg),
    };
    let params = signature.params.iter().zip(&assignment.params).filter_map(|(param, place)| match *place {
        ArgLoc::Reg(reg) => Some(placed(param, param_type(param), reg)),
        _ => None,
    });
    let results = signature.results.iter().zip(&assignment.results);
    Signature {
        convention: Convention::Registers,
        params: params.collect(),
        results: results.map(|(result, &reg)| placed(result, result_type(result), reg)).collect(),
        fixed_params: None,
        traits: signature.traits | assignment.traits,
    }
}

fn in_register(ty: Type, reg: Reg) -> Param {
    Param { reg: Some(reg), ..ty.into() }
}
