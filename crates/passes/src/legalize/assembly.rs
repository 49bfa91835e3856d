//! Gives each operand of an assembly statement one place: a particular register, memory, or the text itself.
//!
//! The allocator then treats the statement like a call. Each register that it clobbers is a result that nobody takes.
//!
//! ```text
//! Asm {"=&r,r,ir,~{r0}" (i64, i32) -> i64} x 5    =>    Asm {"=r,r,i" (i64 r2, i32) -> (i64 r1, i64 r0)} x (Imm 5)
//! ```

use weir_ir::assembly::{Choice, Constraint, Language, Role};
use weir_ir::{
    Align, Assembly, Builder, Convention, Error, Facts, Function, Param, Passing, Ref, Reg, RegSet, RelocationModel,
    Result, Signature, SymbolId, Target, Type, Value, op,
};

use super::after_results;

pub fn expand_assembly(f: &mut Function, facts: &dyn Facts) -> Result<()> {
    if f.assembly.is_empty() {
        return Ok(());
    }
    let reserved = crate::codegen::frame::Usage::new(f).reserved(f) | f.target.isa.missing_registers(f);
    for value in super::find(f, |value| f[value].op == op::Asm) {
        let language = f.target.isa.language().ok_or_else(|| Error::unsupported("inline assembly on this target"))?;
        f.resolve_args(value);
        let written = f.statement(value).clone();
        super::assembly_stack::route(f, value, &written, &operands(f, value, &written)?, language)?;
        let assembly = f.statement(value).clone();
        let operands = operands(f, value, &assembly)?;
        let planner = Planner { f, facts, language, reserved, operands: &operands };
        let alternatives = operands.iter().map(|operand| operand.constraint.codes.split('|').count()).max();
        let plan = (1..alternatives.unwrap_or(1))
            .fold(planner.plan(&assembly, 0), |plan, index| plan.or_else(|_| planner.plan(&assembly, index)))
            .map_err(|error| f.blame(value, error))?;
        apply(f, value, &assembly, &operands, &plan);
        // Statements push and call without saying so.
        f.attributes.no_red_zone |= !assembly.template.is_empty();
    }
    f.forward_copies();
    f.thread_memory();
    Ok(())
}

#[derive(Clone, Copy)]
pub(super) struct Operand<'a> {
    pub constraint: Constraint<'a>,
    pub ty: Type,
    /// None for a result.
    pub argument: Value,
}

#[derive(Clone, Copy)]
enum Place {
    /// One of these, and then the chosen one. It holds the address if the operand is indirect.
    Register(RegSet),
    Pair(Reg, Reg),
    /// Two of these that the language takes as one operand.
    AnyPair(RegSet),
    Tied(usize),
    /// An integer or a symbol's address in the text.
    Immediate(Option<SymbolId>, i64),
    /// An indirect operand whose address needs no register.
    Addressed,
    /// A direct input that must be in memory.
    Copied,
    Condition,
}

struct Plan {
    places: Vec<Place>,
    clobbers: RegSet,
}

/// The operands besides labels, and last the result that tells labels apart.
fn operands<'a>(f: &Function, value: Value, assembly: &'a Assembly) -> Result<Vec<Operand<'a>>> {
    let mismatch = || Error::new("the constraints of inline assembly do not match its operands");
    let (mut arguments, mut results) = (f.data_args(value).iter(), assembly.signature.results.iter());
    let (mut operands, mut selector) = (Vec::new(), None);
    for constraint in Constraint::list(&assembly.constraints) {
        match constraint.role {
            Role::Clobber => {}
            Role::Label => {
                selector = Some(Constraint { role: Role::Output, codes: "r", is_early: false, is_indirect: false })
            }
            _ if selector.is_some() => return Err(mismatch()),
            _ if constraint.is_result() => {
                operands.push(Operand {
                    constraint,
                    ty: results.next().ok_or_else(mismatch)?.ty,
                    argument: Value::NONE,
                });
            }
            _ => {
                let argument = arguments.next().filter(|&&argument| !constraint.is_indirect || f[argument].ty.is_ptr());
                let argument = *argument.ok_or_else(mismatch)?;
                operands.push(Operand { constraint, ty: f[argument].ty, argument });
            }
        }
    }
    if let Some(constraint) = selector {
        let ty = results.next().filter(|result| result.ty == Type::I32).ok_or_else(mismatch)?.ty;
        operands.push(Operand { constraint, ty, argument: Value::NONE });
    }
    if arguments.len() + results.len() == 0 { Ok(operands) } else { Err(mismatch()) }
}

struct Planner<'a> {
    f: &'a Function,
    facts: &'a dyn Facts,
    language: &'a dyn Language,
    reserved: RegSet,
    operands: &'a [Operand<'a>],
}

impl Planner<'_> {
    fn plan(&self, assembly: &Assembly, alternative: usize) -> Result<Plan> {
        let mut clobbers = RegSet::EMPTY;
        for clobber in Constraint::list(&assembly.constraints).filter(|constraint| constraint.role == Role::Clobber) {
            let unknown = || Error::unsupported(format_args!("the clobber `{}` of inline assembly", clobber.codes));
            clobbers |= self.language.clobbered(clobber.codes).ok_or_else(unknown)?;
        }
        let masks = self.f.target.mask_regs;
        let kinds = self.operands.iter().filter_map(|operand| self.language.unallocated(operand.constraint.codes));
        kinds.filter(|&(kind, _)| masks.contains(kind)).for_each(|_| clobbers |= masks);
        let places = self.operands.iter().map(|operand| self.place(operand, alternative));
        let mut places = places.collect::<Result<Vec<_>>>()?;
        // Where registers run out, the inputs that may be in memory go there, last first.
        let may_copy = |operand: &Operand| {
            let allows_memory = self.choices(operand, alternative).any(|choice| matches!(choice, Choice::Memory));
            allows_memory && operand.constraint.role == Role::Input && !operand.constraint.is_indirect
        };
        let mut flexible = self.operands.iter().enumerate().filter(|(_, operand)| may_copy(operand));
        loop {
            if let Some(places) = self.choose_registers(places.clone(), clobbers) {
                return Ok(Plan { places, clobbers });
            }
            let lack = || Error::new("inline assembly needs more registers than there are, or one of them twice");
            let place = &mut places[flexible.next_back().ok_or_else(lack)?.0];
            if let Place::Register(_) = place {
                *place = Place::Copied;
            }
        }
    }

    fn choices(&self, operand: &Operand, alternative: usize) -> impl Iterator<Item = Choice> {
        let (any, target) = (Choice::Integer(|_, _| true), self.f.target);
        operand.constraint.alternative(alternative).flat_map(move |code| match code {
            "r" | "p" => vec![Choice::Registers(target.word_regs)],
            "m" | "o" | "V" => vec![Choice::Memory],
            "n" => vec![any],
            "s" => vec![Choice::Symbol],
            "i" => vec![any, Choice::Symbol],
            "X" => vec![any, Choice::Symbol, Choice::Registers(target.regs_for(operand.ty)), Choice::Memory],
            _ => self.language.choice(code).into_iter().collect(),
        })
    }

    /// Prefers the text to a register, and a register to memory.
    fn place(&self, operand: &Operand, alternative: usize) -> Result<Place> {
        let (f, &Operand { constraint, ty, argument }) = (self.f, operand);
        let known = argument.some().and_then(|argument| self.known(argument));
        let is_input = constraint.role == Role::Input;
        let ranked = |choice| match (choice, known) {
            (Choice::Memory, _) if constraint.is_indirect => {
                let is_near =
                    |symbol| self.facts.symbol(&f.symbols[symbol]).local && i16::try_from(f[argument].aux).is_ok();
                let is_leaf = f[argument].op == op::StackAddr || known.and_then(|known| known.0).is_some_and(is_near);
                Some((
                    0,
                    if is_leaf && !f.is_placed(argument) && self.language.has_offsets() {
                        Place::Addressed
                    } else {
                        Place::Register(f.target.word_regs)
                    },
                ))
            }
            _ if constraint.is_indirect => None,
            (Choice::Integer(fits), Some((None, bits))) if fits(bits, bits as u64 & mask(ty)) => {
                Some((0, Place::Immediate(None, if fits(bits, bits as u64) { bits } else { bits & mask(ty) as i64 })))
            }
            (Choice::Stack(_), Some((None, depth))) => Some((0, Place::Immediate(None, depth))),
            (Choice::Symbol, Some((Some(symbol), offset))) => {
                // Only the linker knows the address, and it cannot put it into the code of every kind of program.
                let is_fixed = self.facts.options().relocation == RelocationModel::Static;
                Some((if is_fixed { 0 } else { 4 }, Place::Immediate(Some(symbol), offset)))
            }
            (Choice::Condition, _) if !is_input && ty.is_int() => Some((0, Place::Condition)),
            (Choice::Pair(low, high), _) if ty == Type::int(2 * f.target.pointer.bits()) => {
                Some((1, Place::Pair(low, high)))
            }
            (Choice::Pair(low, high), _) => {
                carrier(f.target, ty, low).map(|_| (1, Place::Register(low.set() | high.set())))
            }
            (Choice::Registers(regs), _)
                if ty.bits() == 2 * f.target.pointer.bits()
                    && self.language.unallocated(constraint.codes).is_none()
                    && self.pairs(regs).next().is_some() =>
            {
                Some((2, Place::AnyPair(regs)))
            }
            (Choice::Registers(regs), _) => {
                let is_native = !(regs & f.target.regs_for(ty)).is_empty();
                carrier(f.target, ty, regs.first()?).map(|_| (if is_native { 1 } else { 2 }, Place::Register(regs)))
            }
            (Choice::Memory, _) if is_input => Some((3, Place::Copied)),
            _ => None,
        };
        let tie = constraint.alternative(alternative).find_map(|code| code.parse::<usize>().ok());
        let tie = tie.filter(|&output| {
            is_input && self.operands.get(output).is_some_and(|output| output.constraint.is_result())
        });
        let best = self.choices(operand, alternative).filter_map(ranked).reduce(|best, next| match (best, next) {
            ((rank, Place::Register(a)), (other, Place::Register(b))) if rank == other => {
                (rank, Place::Register(a | b))
            }
            _ => std::cmp::min_by_key(best, next, |ranked| ranked.0),
        });
        tie.map(Place::Tied).or(best.map(|best| best.1)).ok_or_else(|| {
            let what = if constraint.is_indirect { "in memory".into() } else { format!("of type {ty}") };
            Error::new(format!(
                "cannot meet the constraint `{}` of inline assembly for this operand {what}",
                constraint.codes
            ))
        })
    }

    /// The pairs that start with one of `regs`.
    fn pairs(&self, regs: RegSet) -> impl Iterator<Item = (Reg, Reg)> {
        let words = self.f.target.word_regs;
        (regs & words)
            .iter()
            .filter_map(|reg| self.language.pair(reg))
            .filter(move |&(low, high)| words.contains(low) && words.contains(high))
    }

    /// `value` as a symbol, if any, plus a constant.
    fn known(&self, mut value: Value) -> Option<(Option<SymbolId>, i64)> {
        let (f, mut offset) = (self.f, 0i64);
        loop {
            match f[value].op {
                op::Const if f[value].ty.is_word() => return Some((None, f[value].aux.wrapping_add(offset))),
                op::Addr => {
                    let symbol =
                        f[value].reference.symbol().filter(|&id| self.facts.symbol(&f.symbols[id]).tls.is_none())?;
                    return Some((Some(symbol), f[value].aux.wrapping_add(offset)));
                }
                op::Bitcast => {}
                op::Add | op::PtrAdd if f[value].ty.bits() == f.target.pointer.bits() => {
                    offset = offset.wrapping_add(f.constant(f.arg(value, 1))?);
                }
                _ => return None,
            }
            value = f.resolve(f.arg(value, 0));
        }
    }

    /// Narrows each set of registers to one, the smallest sets first. An output may take the register of an input,
    /// unless it is early or is tied to another.
    fn choose_registers(&self, mut places: Vec<Place>, clobbers: RegSet) -> Option<Vec<Place>> {
        let target = self.f.target;
        let is_tied = |output| places.iter().any(|place| matches!(*place, Place::Tied(to) if to == output));
        let is_read = |(index, operand): (usize, &Operand)| {
            !operand.constraint.is_result() || operand.constraint.is_early || is_tied(index)
        };
        let is_read: Vec<bool> = self.operands.iter().enumerate().map(is_read).collect();
        let allowed = |place: Place| match place {
            Place::Register(regs) => regs,
            Place::Condition => target.word_regs,
            _ => RegSet::EMPTY,
        };
        let mut order: Vec<usize> = (0..places.len()).collect();
        order.sort_by_key(|&index| {
            (allowed(places[index]).len(), !(is_read[index] && self.operands[index].constraint.is_result()))
        });
        let (mut read, mut written) = (RegSet::EMPTY, RegSet::EMPTY);
        for index in order {
            let (operand, is_read) = (self.operands[index], is_read[index]);
            let is_written = operand.constraint.is_result();
            let taken = if is_read { read } else { RegSet::EMPTY } | if is_written { written } else { RegSet::EMPTY };
            let chosen = match (places[index], allowed(places[index])) {
                (Place::Pair(low, high), _) => {
                    Some(low.set() | high.set()).filter(|&both| (both & taken).is_empty())?
                }
                (Place::AnyPair(regs), _) => {
                    let is_free = |&(low, high): &(Reg, Reg)| {
                        ((low.set() | high.set()) & (taken | clobbers | self.reserved)).is_empty()
                    };
                    let (low, high) = self.pairs(regs).find(is_free)?;
                    places[index] = Place::Pair(low, high);
                    low.set() | high.set()
                }
                (_, RegSet::EMPTY) => continue,
                (_, regs) => {
                    let free = if regs.len() == 1 { regs } else { regs - clobbers - self.reserved } - taken;
                    // Programs that forget to call an output early work more often if nothing is shared.
                    let free = free.prefer(free - target.frame_pointer.set()).prefer(free - target.callee_saved);
                    let reg = free.prefer(free - read - written).first()?;
                    places[index] = Place::Register(reg.set());
                    reg.set()
                }
            };
            read |= if is_read { chosen } else { RegSet::EMPTY };
            written |= if is_written { chosen } else { RegSet::EMPTY };
        }
        let mut tied = RegSet::EMPTY;
        for (index, operand) in self.operands.iter().enumerate() {
            let Place::Tied(output) = places[index] else { continue };
            let reg = match places[output] {
                Place::Register(regs) => regs.first().filter(|&reg| carrier(target, operand.ty, reg).is_some()),
                Place::Pair(low, _) => Some(low).filter(|_| operand.ty.bits() <= self.operands[output].ty.bits()),
                _ => None,
            };
            tied |= reg.filter(|&reg| !tied.contains(reg))?.set();
            places[index] = places[output];
        }
        Some(places)
    }
}

fn mask(ty: Type) -> u64 {
    u64::MAX >> 64u32.saturating_sub(ty.bits()).min(63)
}

/// The type in which a value of type `ty` travels in `reg`.
fn carrier(target: &Target, ty: Type, reg: Reg) -> Option<Type> {
    let is_scalar = ty.is_word() || ty.is_float();
    match (target.word_regs.contains(reg), ty.bits()) {
        _ if ty.as_aggregate().is_some() => None,
        (true, bits) => target
            .int_widths
            .iter()
            .find(|&&width| width == bits || ty.is_int() && width > bits)
            .map(|&width| Type::int(width)),
        (false, 32) if is_scalar => Some(Type::F32),
        (false, 64) => Some(Type::F64),
        (false, bits) => (!ty.is_word() && bits >= 128 && target.float_widths.contains(&128)).then_some(ty),
    }
}

fn convert(b: &mut Builder, value: Value, to: Type) -> Value {
    if b.f[value].ty.bits() == to.bits() {
        return b.bitcast(value, to);
    }
    let bits = b.bitcast(value, Type::int(b.f[value].ty.bits()));
    let bits = b.resize(op::Zext, bits, Type::int(to.bits()));
    b.bitcast(bits, to)
}

/// Operands keep their order. The high words of pairs follow them, and then the clobbers.
fn apply(f: &mut Function, value: Value, assembly: &Assembly, operands: &[Operand], plan: &Plan) {
    let (target, word) = (f.target, f.target.word());
    let at = |ty: Type, reg| Param { reg, ..ty.into() };
    let (mut inputs, mut high_inputs, mut results, mut high_results) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let mut constraints = Vec::new();
    let mut b = Builder::before(f, value);
    for (&Operand { mut constraint, ty, argument }, &place) in operands.iter().zip(&plan.places) {
        let (reg, high) = match place {
            Place::Register(regs) => (regs.first(), None),
            Place::Pair(low, high) => (Some(low), Some(high)),
            _ => (None, None),
        };
        let carried = reg.filter(|_| high.is_none()).and_then(|reg| carrier(target, ty, reg)).unwrap_or(word);
        let passing = if high.is_some() { Passing::Split { parts: 2 } } else { Passing::Plain };
        if constraint.is_result() {
            high_results.extend(high.map(|high| (results.len(), at(word, Some(high)))));
            results.push(Param { passing, ..at(carried, reg) });
        } else {
            let input = match place {
                Place::Immediate(symbol, offset) => {
                    b.f.leaf(op::Imm, word, offset, symbol.map_or(Ref::NONE, Ref::from))
                }
                Place::Addressed => argument,
                Place::Copied => {
                    let size = u64::from(ty.bytes()).next_power_of_two();
                    let slot = b.f.add_slot(size, Align::of(size));
                    let address = b.f.slot_addr(slot, 0);
                    b.store(address, 0, argument, Align::of(size));
                    constraint.is_indirect = true;
                    address
                }
                _ => convert(&mut b, argument, carried),
            };
            inputs.push((input, Param { passing, ..at(b.f[input].ty, reg) }));
            if high.is_some() {
                let whole = convert(&mut b, argument, Type::int(2 * word.bits()));
                let shifted = b.binary_const(op::Shr, whole, word.bits().into());
                high_inputs.push((convert(&mut b, shifted, word), at(word, high)));
            }
        }
        constraints.push(constraint.to_string());
    }
    let labels = Constraint::list(&assembly.constraints).filter(|constraint| constraint.role == Role::Label);
    let labels: Vec<_> = labels.map(|label| label.to_string()).collect();
    constraints.truncate(constraints.len() - usize::from(!labels.is_empty()));
    constraints.extend(labels);

    let (mut args, params): (Vec<_>, Vec<_>) = inputs.into_iter().chain(high_inputs).unzip();
    args.push(b.memory);
    f.set_args(value, &args);
    let old: Vec<_> = f.results(value).collect();
    let first_high = results.len();
    results.extend(high_results.iter().map(|high| high.1));
    after_results(f, value, |b| {
        let new: Vec<_> = results.iter().enumerate().map(|(index, result)| b.result(value, index, result.ty)).collect();
        for old in old {
            let (index, ty) = (b.f[old].aux as usize, b.f[old].ty);
            let converted = match high_results.iter().position(|high| high.0 == index) {
                Some(high) => {
                    let whole = b.op(op::Concat, Type::int(ty.bits()), &[new[index], new[first_high + high]]);
                    b.bitcast(whole, ty)
                }
                None => convert(b, new[index], ty),
            };
            b.f.replace(old, converted);
        }
    });
    results.extend(
        plan.clobbers.iter().map(|reg| at(if target.word_regs.contains(reg) { word } else { Type::F64 }, Some(reg))),
    );
    let signature = Signature { convention: Convention::Registers, params, results, ..Signature::default() };
    let placed = Assembly { template: assembly.template.clone(), constraints: constraints.join(","), signature };
    f[value].reference = f.assembly.push(placed.into()).into();
}
