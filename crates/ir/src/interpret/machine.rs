//! Runs values in order: control flow, memory and calls.

use super::{
    Align, CallTraits, Datum, EntityRef, Event, Externals, Function, Memory, Order, Outcome, Param, Passing, Place,
    Prepared, Program, Result, Scalar, SlotKind, Stop, SymbolRef, Traits, Type, Value, ValueData, Variables,
    arithmetic::{modify, tainted},
    evaluate, field, library,
    memory::{decode, encode},
    op, undefined,
    variables::Held,
};

pub(super) struct Machine<'p, 'e> {
    program: &'p Program<'p>,
    externals: &'p mut Externals<'e>,
    pub memory: Memory,
    /// The frames that wait for a call.
    callers: Vec<Frame<'p>>,
    trace: Vec<Event>,
    is_determined: bool,
}

pub(super) struct Frame<'p> {
    pub code: &'p Prepared,
    /// The value that runs.
    pub at: Value,
    /// A producer of results holds them as an aggregate; `Entry` holds the parameters.
    pub values: Vec<Datum>,
    pub held: Held,
    /// Its `TailCall` has returned.
    has_called_last: bool,
    slots: Vec<u64>,
    /// The objects that die with the frame, oldest first.
    objects: Vec<u64>,
}

/// Where a value sends control.
enum Flow<'p> {
    Next(Datum),
    Edge(usize),
    Enter(Frame<'p>),
    Leave(Vec<Datum>),
}

const NOTHING: Datum = Datum::Aggregate(Vec::new());

pub(super) fn run(program: &Program, name: &str, args: &[Datum], fuel: u64, externals: &mut Externals) -> Outcome {
    let memory = Memory::new(program.target, fuel);
    let mut machine =
        Machine { program, externals, memory, callers: Vec::new(), trace: Vec::new(), is_determined: true };
    let results = machine.memory.load_module(program.module).and_then(|()| {
        let code = program
            .functions
            .get(name)
            .ok_or_else(|| Stop::Unsupported(format!("running the declaration `{name}`")))?;
        let frame = machine.enter(code, args.to_vec(), None)?;
        machine.finish(frame)
    });
    Outcome {
        results,
        data: machine.memory.exported_data(),
        trace: machine.trace,
        is_determined: machine.is_determined,
    }
}

impl<'p> Machine<'p, '_> {
    fn finish(&mut self, mut frame: Frame<'p>) -> Result<Vec<Datum>, Stop> {
        loop {
            let Prepared { name, f, .. } = frame.code;
            let flow = self.step(&mut frame).map_err(|stop| match stop {
                Stop::Undefined(what) => {
                    Stop::Undefined(format!("{what}, at `{}` in `{name}`", f.display_value(frame.at)))
                }
                stop => stop,
            })?;
            match flow {
                Flow::Next(datum) => self.yield_datum(&mut frame, datum)?,
                Flow::Edge(succ) => self.follow(&mut frame, succ)?,
                Flow::Enter(callee) => self.callers.push(std::mem::replace(&mut frame, callee)),
                Flow::Leave(results) => {
                    self.release(&mut frame, 0)?;
                    let Some(caller) = self.callers.pop() else { return Ok(results) };
                    frame = caller;
                    let wanted = &frame.code.f.call_signature(frame.at).results;
                    let results = hand_over(results, &f.signature.results, wanted)?;
                    self.yield_datum(&mut frame, Datum::Aggregate(results))?;
                }
            }
        }
    }

    /// Ends the current value. A `TailCall` stays current, and returns what it now holds.
    fn yield_datum(&mut self, frame: &mut Frame<'p>, datum: Datum) -> Result<(), Stop> {
        frame.values[frame.at.index()] = datum;
        match frame.code.f.next(frame.at) {
            Some(next) => frame.at = next,
            None if frame.code.f[frame.at].op == op::TailCall => frame.has_called_last = true,
            None => return self.follow(frame, 0),
        }
        Ok(())
    }

    fn follow(&mut self, frame: &mut Frame<'p>, succ: usize) -> Result<(), Stop> {
        let f = &frame.code.f;
        let edge = f.succs(f[frame.at].block())[succ];
        let incoming = f.phis(edge.block).map(|phi| self.operand(frame, f.arg(phi, edge.index as usize)));
        for (phi, datum) in f.phis(edge.block).zip(incoming.collect::<Result<Vec<_>, _>>()?) {
            frame.values[phi.index()] = datum;
        }
        frame.at = f.after_phis(edge.block);
        Ok(())
    }

    fn operand(&mut self, frame: &Frame, value: Value) -> Result<Datum, Stop> {
        if frame.code.f.is_placed(value) {
            Ok(frame.values[value.index()].clone())
        } else {
            self.compute(frame, value, &[])
        }
    }

    /// A leaf, or an op without effects that reads no memory.
    pub(super) fn compute(&mut self, frame: &Frame, value: Value, args: &[Datum]) -> Result<Datum, Stop> {
        let Prepared { name, f, .. } = frame.code;
        let data = &f[value];
        let base = match (data.op, data.reference.symbol().map(|id| &f.symbols[id]), data.reference.slot()) {
            (op::Addr | op::Imm | op::TlsAddr, Some(SymbolRef::Named(name)), _) => {
                self.memory.address_of(name).bits as u64
            }
            (op::StackAddr | op::Imm, _, Some(slot)) => frame.slots[slot.index()],
            (op::LabelAddr, ..) => {
                let address = self.memory.place(&Place { symbol: name.clone(), label: Some(data.aux as u32) });
                return Ok(self.memory.pointer(address).into());
            }
            (op::FrameAddr | op::CallerStack | op::ReturnAddr, ..) => return Ok(Scalar::arbitrary(data.ty).into()),
            _ => return evaluate(f, value, args),
        };
        Ok(self.memory.pointer(base.wrapping_add_signed(data.aux)).into())
    }

    /// The bits of a scalar that control or an address depends on.
    fn decide(&mut self, datum: &Datum) -> Result<Scalar, Stop> {
        let scalar = datum.scalar();
        self.is_determined &= scalar.unspecified == 0;
        if scalar.is_poison { undefined("poison decides a branch, a size or an address") } else { Ok(scalar) }
    }

    fn step(&mut self, frame: &mut Frame<'p>) -> Result<Flow<'p>, Stop> {
        let (f, value) = (&frame.code.f, frame.at);
        if frame.has_called_last {
            let results = frame.values[value.index()].fields().to_vec();
            return hand_over(results, &f.call_signature(value).results, &f.signature.results).map(Flow::Leave);
        }
        self.memory.burn(1)?;
        self.bind(frame, value)?;
        let args = f.data_args(value).iter().map(|&arg| self.operand(frame, arg)).collect::<Result<Vec<_>, _>>()?;
        let data = &f[value];
        let mut chosen = || self.decide(&args[0]).map(|scalar| scalar.bits);
        let case = |bits: u128| args[1..].iter().position(|case| case.scalar().bits == bits);
        Ok(match data.op {
            op::Entry => Flow::Next(frame.values[value.index()].clone()),
            op::Param => Flow::Next(frame.values[0].fields()[data.aux as usize].clone()),
            op::Result => Flow::Next(args[0].fields()[data.aux as usize].clone()),
            op::Prologue => Flow::Next(NOTHING),
            op::Jump => Flow::Edge(0),
            op::If => Flow::Edge(usize::from(chosen()? == 0)),
            op::Switch => Flow::Edge(case(chosen()?).map_or(0, |index| index + 1)),
            op::JumpTable => match usize::try_from(chosen()?) {
                Ok(index) if index < f.succs(data.block()).len() => Flow::Edge(index),
                _ => return undefined("the index of a jump is out of range"),
            },
            op::IndirectJump => Flow::Edge(case(chosen()?).map_or_else(|| undefined("a jump to no listed label"), Ok)?),
            op::Return => Flow::Leave(args),
            op::NilCheck if chosen()? != 0 => Flow::Next(NOTHING),
            op::Trap | op::NilCheck => return Err(Stop::Trap),
            op::Unreachable => return undefined("control reached what cannot be reached"),
            op::Call | op::Invoke | op::TailCall => self.call(frame, args)?,
            _ if f.is(value, Traits::READS_MEMORY) => Flow::Next(self.access(frame, &args)?),
            _ => Flow::Next(self.compute(frame, value, &args)?),
        })
    }

    /// The ops that take memory, besides calls and terminators.
    fn access(&mut self, frame: &mut Frame, args: &[Datum]) -> Result<Datum, Stop> {
        let (f, value) = (&frame.code.f, frame.at);
        let ValueData { op, ty, aux, align, reference, .. } = f[value];
        let stored = || f[f.arg(value, 1)].ty;
        match op {
            op::Load => {
                let from = self.address(&args[0], aux)?;
                return Ok(decode(f, ty, &self.memory.read(from, f.size_of(ty).into(), align)?));
            }
            op::Store => {
                let to = self.address(&args[0], aux)?;
                self.memory.write(to, &encode(f, stored(), &args[1]), align)?;
            }
            op::Move => {
                let (to, from) = (self.decide(&args[0])?, self.decide(&args[1])?);
                self.memory.copy(to, from, aux as u64, align, false)?;
            }
            op::Zero => {
                let to = self.decide(&args[0])?;
                self.memory.fill(to, Scalar::default(), aux as u64, align)?;
            }
            op::LoadOrdered | op::StoreOrdered | op::AtomicRmw | op::AtomicCas => {
                return self.access_in_order(f, value, args);
            }
            op::Fence | op::DebugTrap => self.record(f, value, f.row(value).name.into(), args),
            op::Prefetch | op::LoopHint | op::Landmark | op::StackMap => {}
            op::LifetimeStart | op::LifetimeEnd => {
                let slot = reference.slot().unwrap_or_default();
                self.memory
                    .reset(frame.slots[slot.index()], if op == op::LifetimeStart { f.slots[slot].size } else { 0 })?;
            }
            op::Alloca => {
                let size = self.decide(&args[0])?.bits.try_into().unwrap_or(u64::MAX);
                let address = self.memory.allocate(size, Align::of(aux as u64))?;
                frame.objects.push(address);
                return Ok(Datum::Aggregate(vec![self.memory.pointer(address).into()]));
            }
            op::StackSave => {
                let mark = self.memory.allocate(0, Align::BYTE)?;
                frame.objects.push(mark);
                return Ok(Datum::Aggregate(vec![self.memory.pointer(mark).into()]));
            }
            op::StackRestore => match frame.objects.binary_search(&(self.decide(&args[0])?.bits as u64)) {
                Ok(mark) => self.release(frame, mark + 1)?,
                Err(_) => return undefined("the stack is restored to a state that it cannot return to"),
            },
            _ => return Err(Stop::Unsupported(f.row(value).name.into())),
        }
        Ok(NOTHING)
    }

    /// There is one thread, so only volatile accesses can be seen from outside.
    fn access_in_order(&mut self, f: &Function, value: Value, args: &[Datum]) -> Result<Datum, Stop> {
        let (ValueData { op, aux, align, .. }, pointer) = (f[value], self.decide(&args[0])?);
        if Order::from_aux(aux) == Order::Volatile {
            self.record(f, value, f.row(value).name.into(), args);
        }
        let typed = if op == op::LoadOrdered { f.results(value).next() } else { Some(f.arg(value, 1)) };
        let ty = typed.map_or(Type::I8, |typed| f[typed].ty);
        let old = decode(f, ty, &self.memory.read(pointer, f.size_of(ty).into(), align)?);
        let new = match op {
            op::StoreOrdered => Some(args[1].clone()),
            op::AtomicRmw => Some(modify(field::AtomicRmw::rmw(aux), ty, old.scalar(), args[1].scalar())?.into()),
            op::AtomicCas => {
                let is_equal = Scalar::new(Type::BOOL, (old.scalar().bits == args[1].scalar().bits).into());
                let is_equal = tainted(Type::BOOL, is_equal, &[old.scalar(), args[1].scalar()], false);
                (self.decide(&is_equal.into())?.bits == 1).then(|| args[2].clone())
            }
            _ => None,
        };
        new.map_or(Ok(()), |new| self.memory.write(pointer, &encode(f, ty, &new), align))?;
        Ok(Datum::Aggregate(vec![old]))
    }

    fn address(&mut self, base: &Datum, offset: i64) -> Result<Scalar, Stop> {
        let base = self.decide(base)?.bits as u64;
        Ok(self.memory.pointer(base.wrapping_add_signed(offset)))
    }

    /// Adds an event with `args`, which are the last of the value's operands.
    fn record(&mut self, f: &Function, value: Value, name: String, args: &[Datum]) {
        let operands = &f.data_args(value)[f.data_args(value).len() - args.len()..];
        let args = args.iter().zip(operands).map(|(arg, &operand)| self.memory.observed(f, f[operand].ty, arg));
        self.trace.push(Event { name, args: args.collect(), data: Vec::new(), variables: Variables::new() });
    }

    fn release(&mut self, frame: &mut Frame, kept: usize) -> Result<(), Stop> {
        frame.objects.drain(kept..).try_for_each(|address| self.memory.reset(address, 0))
    }

    fn call(&mut self, frame: &mut Frame<'p>, mut args: Vec<Datum>) -> Result<Flow<'p>, Stop> {
        let (f, signature) = (&frame.code.f, frame.code.f.call_signature(frame.at));
        let address = self.decide(&args.remove(0))?.bits as u64;
        let Some(name) = self.memory.name_at(address).cloned() else { return undefined("a call of no function") };
        if let Some(callee) = self.program.functions.get(&name) {
            let args = hand_over(args, &signature.params, &callee.f.signature.params)?;
            let outgoing = f.slots.iter().find(|(_, slot)| slot.kind == SlotKind::Outgoing);
            let callee = self.enter(callee, args, outgoing.map(|(slot, _)| frame.slots[slot.index()]))?;
            if f[frame.at].op == op::TailCall {
                self.release(frame, 0)?;
                frame.held.clear();
            }
            return Ok(Flow::Enter(callee));
        }
        let results = library::call(&name, signature, &args, &mut self.memory).unwrap_or_else(|| {
            if !signature.traits.contains(CallTraits::NO_WRITE) {
                self.record(f, frame.at, name.to_string(), &args);
                let mut variables = Variables::new();
                self.callers.iter().chain([&*frame]).for_each(|frame| self.show(frame, &mut variables));
                if let Some(event) = self.trace.last_mut() {
                    (event.data, event.variables) = (self.memory.exported_data(), variables);
                }
            }
            (self.externals)(&name, &args, &mut self.memory)
        })?;
        if results.len() != signature.results.len() {
            return undefined(format!("`{name}` gives {} results", results.len()));
        }
        Ok(Flow::Next(Datum::Aggregate(results)))
    }

    /// `outgoing` is where the caller put the arguments that go on the stack, once calls are expanded.
    fn enter(&mut self, code: &'p Prepared, mut args: Vec<Datum>, outgoing: Option<u64>) -> Result<Frame<'p>, Stop> {
        let f = &code.f;
        if args.len() < f.signature.params.len() {
            return undefined(format!("`{}` gets too few arguments", code.name));
        }
        self.memory.burn(f.value_count() as u64 / 8)?;
        let (mut slots, mut objects) = (Vec::new(), Vec::new());
        for slot in f.slots.values() {
            let received = outgoing.filter(|_| slot.kind == SlotKind::Incoming);
            slots.push(
                received
                    .map_or_else(|| self.memory.allocate(slot.size, slot.align).inspect(|&it| objects.push(it)), Ok)?,
            );
        }
        for (arg, param) in args.iter_mut().zip(&f.signature.params) {
            if let Passing::ByVal { size, align } = param.passing {
                let copy = self.memory.allocate(size.into(), align)?;
                objects.push(copy);
                let (copy, original) = (self.memory.pointer(copy), self.decide(arg)?);
                self.memory.copy(copy, original, size.into(), Align::BYTE, false)?;
                *arg = copy.into();
            }
        }
        let mut values = vec![NOTHING; f.value_count()];
        values[0] = Datum::Aggregate(args);
        Ok(Frame { code, at: Value::new(0), values, held: Held::new(), has_called_last: false, slots, objects })
    }
}

/// What the side that expects `wanted` gets when the other side sends `data` as `sent`.
fn hand_over(data: Vec<Datum>, sent: &[Param], wanted: &[Param]) -> Result<Vec<Datum>, Stop> {
    let receive = |(index, param): (usize, &Param)| {
        let index = if param.reg.is_some() { sent.iter().position(|it| it.reg == param.reg) } else { Some(index) };
        match index.and_then(|index| sent.get(index).zip(data.get(index))) {
            Some((it, datum)) if param.reg.is_some() => Ok(datum.scalar().padded(it.ty.bits(), param.ty.bits()).into()),
            Some((it, datum)) if it.ty == param.ty || it.ty.as_aggregate().and(param.ty.as_aggregate()).is_some() => {
                Ok(datum.clone())
            }
            None if param.reg.is_some() => Ok(Scalar::arbitrary(param.ty).into()),
            _ => undefined("the signatures of a call and of its callee differ"),
        }
    };
    wanted.iter().enumerate().map(receive).collect()
}
