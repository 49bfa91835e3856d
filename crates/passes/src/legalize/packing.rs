//! The part of call expansion for conventions that do not give each value one place of its own kind.
//!
//! Each such signature becomes one of carriers, which do: a register's worth of a float's bits, of two values, or of
//! the start of a `ByVal`.
//!
//! ```text
//! Call {(f32 s0, f32 s1, byval(20) r0..r3)} f a b p    =>    Call {(f64 d0, i32 r0, ..., byval(4))} f (a, b) *p ... p+16
//! ```

use std::{rc::Rc, sync::Arc};

use weir_ir::{
    Align, ArgLoc, Assignment, Builder, EntityRef, Function, Packing, Param, Passing, Reg, RegSet, Signature, SlotData,
    SlotKind, Target, Type, Value, op,
};

use super::{after_results, copy_bytes, results_of};

/// Changes the signatures of `calls`, whose assignments go by signature, and the function's own. Returns the effects
/// that fill registers for a call, each with its call.
pub fn repack(
    f: &mut Function,
    packing: &dyn Packing,
    (calls, assignments): (&[Value], &mut [Option<Rc<Assignment>>]),
    (returns, own): (&[Value], &mut Assignment),
) -> Vec<(Value, Value)> {
    let plan = |(signature, assignment): (&Arc<Signature>, &Option<Rc<Assignment>>)| {
        Plan::new(f.target, signature, assignment.as_ref()?)
    };
    let plans: Vec<_> = f.signatures.values().zip(&*assignments).map(plan).collect();
    let own_plan = Plan::new(f.target, &f.signature, own);
    if own_plan.is_none() && plans.iter().all(Option::is_none) {
        return Vec::new();
    }
    let mut fillers = Vec::new();
    for &call in calls {
        let Some(plan) = &plans[f.signature_id(call).index()] else { continue };
        fillers.extend(send(f, packing, call, 1, &plan.params).into_iter().map(|filler| (filler, call)));
        if f[call].op != op::TailCall {
            receive(f, packing, call, &plan.results);
        }
    }
    if let Some(plan) = own_plan {
        receive(f, packing, f.entry(), &plan.params);
        returns.iter().for_each(|&exit| _ = send(f, packing, exit, 0, &plan.results));
        plan.apply(&mut f.signature, own);
    }
    for ((signature, assignment), plan) in f.signatures.values_mut().zip(assignments).zip(plans) {
        if let Some((plan, assignment)) = plan.zip(assignment.as_mut()) {
            plan.apply(signature, Rc::make_mut(assignment));
        }
    }
    f.forward_copies();
    f.thread_memory();
    fillers
}

struct Carrier {
    param: Param,
    place: ArgLoc,
    cargo: Cargo,
}

/// A parameter or a result by index, and whether this is only a further place of it.
type Source = (usize, bool);

#[derive(Clone, Copy)]
enum Cargo {
    Whole(Source),
    Halves(Reg, [Source; 2]),
    /// The word of a `ByVal` with this number, among that many in registers.
    Word(Straddler, u32),
    Rest(Straddler),
}

#[derive(Clone, Copy)]
struct Straddler {
    index: usize,
    size: u32,
    align: Align,
    home: i32,
    /// How many bytes the registers hold.
    head: u32,
}

struct Plan {
    params: Vec<Carrier>,
    results: Vec<Carrier>,
}

impl Plan {
    /// There is none if nothing changes.
    fn new(target: &Target, signature: &Signature, assignment: &Assignment) -> Option<Self> {
        let mut places: Vec<_> =
            assignment.params.iter().enumerate().map(|(index, &place)| ((index, false), place)).collect();
        places.extend(assignment.copies.iter().map(|&(index, place)| ((index, true), place)));
        places.sort_by_key(|place| place.0);
        let results = assignment.results.iter().enumerate().map(|(index, &reg)| ((index, false), ArgLoc::Reg(reg)));
        let plan = Self {
            params: carriers(target, &signature.params, places),
            results: carriers(target, &signature.results, results),
        };
        let is_same = |carriers: &[Carrier], old: &[Param]| {
            carriers.iter().map(|it| &it.param).eq(old) && carriers.iter().all(|it| matches!(it.cargo, Cargo::Whole(_)))
        };
        (!is_same(&plan.params, &signature.params) || !is_same(&plan.results, &signature.results)).then_some(plan)
    }

    fn apply(self, signature: &mut Arc<Signature>, assignment: &mut Assignment) {
        let signature = Arc::make_mut(signature);
        (signature.params, assignment.params) =
            self.params.iter().filter(|it| it.is_listed()).map(|it| (it.param, it.place)).unzip();
        let in_register = |it: &Carrier| if let ArgLoc::Reg(reg) = it.place { Some((it.param, reg)) } else { None };
        (signature.results, assignment.results) =
            self.results.iter().filter(|it| it.is_listed()).filter_map(in_register).unzip();
    }
}

impl Carrier {
    /// A register that is never allocated has no type.
    fn is_listed(&self) -> bool {
        self.param.ty != Type::VOID
    }
}

fn carriers(target: &Target, params: &[Param], places: impl IntoIterator<Item = (Source, ArgLoc)>) -> Vec<Carrier> {
    let (mut carriers, word) = (Vec::<Carrier>::new(), target.word());
    for (source, place) in places {
        let param = params[source.0];
        match (place, param.passing) {
            (ArgLoc::Straddling(home, regs), Passing::ByVal { size, align }) => {
                let whole = Straddler { index: source.0, size, align, home, head: regs.len() as u32 * word.bytes() };
                let in_register = |(number, reg)| Carrier {
                    param: word.into(),
                    place: ArgLoc::Reg(reg),
                    cargo: Cargo::Word(whole, number),
                };
                carriers.extend((0..).zip(regs.iter()).map(in_register));
                if size > whole.head {
                    let passing = Passing::ByVal { size: size - whole.head, align: align.at_offset(whole.head.into()) };
                    let place = ArgLoc::Stack(whole.head.wrapping_add_signed(home));
                    carriers.push(Carrier { param: Param { passing, ..param }, place, cargo: Cargo::Rest(whole) });
                }
            }
            (ArgLoc::Reg(reg), _) => {
                let holds = |regs: RegSet| reg.index() == usize::from(reg.0) && regs.contains(reg);
                if let Some(shared) = carriers.iter_mut().find(|carrier| carrier.place == place)
                    && let Cargo::Whole(first) = shared.cargo
                {
                    let ty = [(target.word_regs, word), (target.float_regs, Type::F64)]
                        .into_iter()
                        .find(|bank| holds(bank.0));
                    (shared.param, shared.cargo) =
                        (ty.map_or(Type::VOID, |bank| bank.1).into(), Cargo::Halves(reg, [first, source]));
                } else {
                    let param = if holds(target.word_regs) && param.ty.is_float() {
                        Type::int(param.ty.bits()).into()
                    } else {
                        param
                    };
                    carriers.push(Carrier { param, place, cargo: Cargo::Whole(source) });
                }
            }
            _ => carriers.push(Carrier { param, place, cargo: Cargo::Whole(source) }),
        }
    }
    carriers
}

/// Loads the carriers from the arguments of `user`, from `first` on.
fn send(f: &mut Function, packing: &dyn Packing, user: Value, first: usize, carriers: &[Carrier]) -> Vec<Value> {
    let mut args = f.data_args(user).to_vec();
    let old = args.split_off(first);
    let (b, mut head, mut fillers) = (&mut Builder::before(f, user), Value::NONE, Vec::new());
    let word = b.f.target.word();
    let align = Align::of(word.bytes().into());
    for carrier in carriers {
        args.extend(match carrier.cargo {
            Cargo::Whole((index, _)) => Some(b.bitcast(old[index], carrier.param.ty)),
            Cargo::Halves(reg, halves) => packing.join(b, reg, halves.map(|half| old[half.0])).or_else(|| {
                fillers.push(b.memory);
                None
            }),
            Cargo::Word(whole, number) => {
                if number == 0 && (whole.align < align || whole.size < whole.head) {
                    let slot = b.f.add_slot(whole.head.into(), align);
                    head = b.f.slot_addr(slot, 0);
                    copy_bytes(b, head, old[whole.index], whole.size.min(whole.head).into(), whole.align.min(align));
                } else if number == 0 {
                    head = old[whole.index];
                }
                Some(b.load(word, head, (number * word.bytes()).into(), align))
            }
            Cargo::Rest(whole) => Some(b.offset(old[whole.index], whole.head.into())),
        });
    }
    args.push(b.memory);
    f.set_args(user, &args);
    fillers
}

/// Replaces the `Param`s or `Result`s of `producer` by what the carriers bring.
fn receive(f: &mut Function, packing: &dyn Packing, producer: Value, carriers: &[Carrier]) {
    let old = results_of(f, producer);
    let is_entry = f[producer].op == op::Entry;
    after_results(f, producer, |b| {
        let mut numbers = 0..;
        let mut arrive = |carrier: &Carrier| {
            let number = carrier.is_listed().then(|| numbers.next()).flatten()?;
            Some(if is_entry {
                b.op_with(op::Param, carrier.param.ty, number, &[])
            } else {
                b.result(producer, number as usize, carrier.param.ty)
            })
        };
        let new: Vec<_> = carriers.iter().map(&mut arrive).collect();
        let (mut received, mut home) = (Vec::new(), Value::NONE);
        for (carrier, value) in carriers.iter().zip(new) {
            match carrier.cargo {
                Cargo::Whole(source) => received.extend(value.map(|value| (source, value))),
                Cargo::Halves(reg, halves) => received.extend(halves.into_iter().zip(packing.part(b, reg, value))),
                Cargo::Word(whole, number) => {
                    let (size, align) = (b.f.target.pointer.bytes(), b.f.target.stack_align);
                    if number == 0 {
                        let (kind, offset) = if whole.size > whole.head {
                            (SlotKind::Incoming, whole.home)
                        } else {
                            (SlotKind::Local, 0)
                        };
                        let slot = b.f.slots.push(SlotData::new(whole.head.into(), align, kind));
                        home = b.f.slot_addr(slot, offset.into());
                        received.push(((whole.index, false), home));
                    }
                    value.inspect(|&word| _ = b.store(home, (number * size).into(), word, Align::of(size.into())));
                }
                Cargo::Rest(_) => {}
            }
        }
        for old in old {
            let Some(&(_, value)) = received.iter().find(|it| it.0 == (b.f[old].aux as usize, false)) else { continue };
            let value = b.bitcast(value, b.f[old].ty);
            b.f.replace(old, value);
        }
    });
}
