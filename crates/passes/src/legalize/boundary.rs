//! Changes the types in signatures, and converts values where they cross a call's boundary.
//!
//! The conversions are ordinary ops on the old types, which `parts` then removes with all others.
//!
//! ```text
//! r = Call {(i128) -> i24} f x    =>    s = Call {(i64, i64) -> i32} f (Trunc x) (Trunc (Shr x 64));  r = Trunc s
//! ```

use std::sync::Arc;

use smallvec::SmallVec;
use weir_ir::{
    Aggregate, Align, Builder, CallTraits, Classified, EntityRef, Error, Function, Param, Passing, Result, Signature,
    Type, Value, op,
};

use super::{
    after_results,
    bits::{Fold, Span, gather},
    extension,
};

/// How the parameters and the results of a signature travel. One result in memory takes all others with it.
pub type Classes = (Vec<Classified>, Vec<Classified>);

/// Converts each signature for which `classify` has an answer.
pub fn convert_signatures(f: &mut Function, classify: impl Fn(&Function, &Signature) -> Option<Classes>) -> Result<()> {
    let plan = |signature: &Arc<Signature>| classify(f, signature).map(|classes| Plan::new(f, signature, classes));
    let (own, plans): (_, Vec<_>) = (plan(&f.signature), f.signatures.values().map(plan).collect());
    if own.is_none() && plans.iter().all(Option::is_none) {
        return Ok(());
    }
    super::drop_unreachable(f);
    let entry = f.entry();
    let hidden = own.as_ref().and_then(|own| own.receive_params(f, entry));
    for value in super::find(f, |value| matches!(f[value].op, op::Call | op::TailCall | op::Invoke | op::Return)) {
        match f[value].reference.signature().map_or(&own, |id| &plans[id.index()]) {
            None => {}
            Some(plan) if f[value].op == op::Return => plan.send_results(f, value, hidden),
            Some(plan) => plan.convert_call(f, value, hidden)?,
        }
    }
    for (signature, plan) in f.signatures.values_mut().chain([&mut f.signature]).zip(plans.into_iter().chain([own])) {
        if let Some(plan) = plan {
            *signature = plan.converted;
        }
    }
    f.thread_memory();
    Ok(())
}

struct Plan {
    original: Arc<Signature>,
    converted: Arc<Signature>,
    params: Vec<Classified>,
    results: Vec<Classified>,
    /// The layout of the results, if they go through a hidden first parameter.
    in_memory: Option<Aggregate>,
}

impl Plan {
    fn new(f: &Function, original: &Arc<Signature>, (params, results): Classes) -> Self {
        let in_memory = results.contains(&Classified::Memory).then(|| lay_out(f, &original.results));
        let mut converted = Signature { params: Vec::new(), results: Vec::new(), ..(**original).clone() };
        if in_memory.is_some() {
            converted.params.push(Param { passing: Passing::StructReturn, no_alias: true, ..f.target.pointer.into() });
            converted.traits -= CallTraits::NO_WRITE;
        } else {
            push_all(f, &mut converted.results, &original.results, &results);
        }
        let ends = push_all(f, &mut converted.params, &original.params, &params);
        converted.fixed_params = original.fixed_params.map(|fixed| ends[(fixed as usize).min(params.len())] as u32);
        if in_memory.is_some() || params.iter().any(is_copied) {
            converted.traits -= CallTraits::NO_READ;
        }
        Self { original: original.clone(), converted: Arc::new(converted), params, results, in_memory }
    }

    /// Returns the hidden pointer.
    fn receive_params(&self, f: &mut Function, entry: Value) -> Option<Value> {
        let old: Vec<_> = f.results(entry).collect();
        after_results(f, entry, |b| {
            let params = (0..).zip(&self.converted.params);
            let new: Vec<_> = params.map(|(index, param)| b.op_with(op::Param, param.ty, index, &[])).collect();
            let (hidden, new) = new.split_at(self.in_memory.is_some().into());
            receive(b, &old, &self.params, new);
            hidden.first().copied()
        })
    }

    fn send_results(&self, f: &mut Function, exit: Value, hidden: Option<Value>) {
        let (old, mut new) = (f.data_args(exit).to_vec(), Vec::new());
        let mut b = Builder::before(f, exit);
        match self.in_memory.as_ref().zip(hidden) {
            Some((layout, pointer)) => {
                for (&value, &(_, offset)) in old.iter().zip(&layout.fields) {
                    b.store(pointer, offset.into(), value, layout.align.at_offset(offset.into()));
                }
            }
            None => send(&mut b, &old, &self.original.results, &self.results, &mut new),
        }
        new.push(b.memory);
        f.set_args(exit, &new);
    }

    fn convert_call(&self, f: &mut Function, call: Value, own_hidden: Option<Value>) -> Result<()> {
        let (old, mut new, op) = (f.data_args(call)[1..].to_vec(), vec![f.arg(call, 0)], f[call].op);
        if op == op::TailCall && (self.in_memory.is_some() != own_hidden.is_some() || self.params.iter().any(is_copied))
        {
            return Err(Error::unsupported("a tail call that passes an aggregate in memory"));
        }
        let hidden = self.in_memory.as_ref().map(|layout| {
            own_hidden.filter(|_| op == op::TailCall).unwrap_or_else(|| temporary(f, layout.size, layout.align))
        });
        new.extend(hidden);
        let mut b = Builder::before(f, call);
        send(&mut b, &old, &self.original.params, &self.params, &mut new);
        new.push(b.memory);
        f.set_args(call, &new);
        if op == op::TailCall {
            return Ok(());
        }
        let old = super::results_of(f, call);
        after_results(f, call, |b| match self.in_memory.as_ref().zip(hidden) {
            Some((layout, pointer)) => {
                for &result in &old {
                    let (ty, offset) = layout.fields[b.f[result].aux as usize];
                    let loaded = b.load(ty, pointer, offset.into(), layout.align.at_offset(offset.into()));
                    b.f.replace(result, loaded);
                }
            }
            None => {
                let results = self.converted.results.iter().enumerate();
                let new: Vec<_> = results.map(|(index, result)| b.result(call, index, result.ty)).collect();
                receive(b, &old, &self.results, &new);
            }
        });
        Ok(())
    }
}

fn is_copied(class: &Classified) -> bool {
    matches!(class, Classified::Memory | Classified::Reference)
}

/// Returns the length of `new` before each of `old`, and at the end.
fn push_all(f: &Function, new: &mut Vec<Param>, old: &[Param], classes: &[Classified]) -> Vec<usize> {
    let mut ends = vec![new.len()];
    for (param, class) in old.iter().zip(classes) {
        push_parts(f, new, param, class);
        ends.push(new.len());
    }
    // What belonged together still does, in more parts.
    for (index, param) in old.iter().enumerate().filter(|(_, param)| param.ty.as_aggregate().is_none()) {
        let mut passing = param.passing;
        let Some(&mut count) = passing.parts_mut().filter(|_| !is_copied(&classes[index])) else { continue };
        let first = &mut new[ends[index]].passing;
        if !matches!(first, Passing::Lanes { .. }) {
            *first = passing;
        }
        let parts = ends[(index + usize::from(count)).min(old.len())] - ends[index];
        first.parts_mut().into_iter().for_each(|count| *count = parts.min(255) as u8);
    }
    ends
}

/// Whether the parts of a vector are its lanes or vectors of them, and not just its bits.
fn is_by_lanes(ty: Type, parts: &[(Type, u32)]) -> bool {
    ty.is_vector() && parts[0].0.lane() == ty.lane()
}

fn push_parts(f: &Function, params: &mut Vec<Param>, param: &Param, class: &Classified) {
    match class {
        Classified::Scalar => params.push(*param),
        Classified::Memory => {
            let passing = Passing::ByVal { size: f.size_of(param.ty), align: align_of(f, param.ty) };
            params.push(Param { passing, ..f.target.pointer.into() });
        }
        Classified::Reference => params.push(f.target.pointer.into()),
        Classified::Parts(parts) => {
            let first = params.len();
            params.extend(parts.iter().map(|part| Param::from(part.0)));
            let count = parts.len().min(255) as u8;
            if param.ty.as_aggregate().is_none() {
                params[first].passing = match count {
                    1 => param.passing,
                    _ if !param.ty.is_vector() => Passing::Split { parts: count },
                    _ if f.target.isa.vector_bits(f) == 0 => Passing::Lanes { parts: count },
                    _ => Passing::Plain,
                };
            } else if f.target.abi.has_groups() && count > 0 {
                let stated = if let Passing::Group { align, .. } = param.passing { align } else { Align::BYTE };
                params[first].passing = Passing::Group { parts: count, align: align_of(f, param.ty).max(stated) };
            }
        }
    }
}

/// Appends to `new` the values that stand for `old`.
fn send(b: &mut Builder, old: &[Value], params: &[Param], classes: &[Classified], new: &mut Vec<Value>) {
    for ((&value, param), class) in old.iter().zip(params).zip(classes) {
        match class {
            Classified::Scalar => new.push(value),
            Classified::Parts(parts) if param.ty.is_int() && parts.len() == 1 => {
                new.push(b.fit(extension(param.passing), value, parts[0].0));
            }
            Classified::Parts(parts) if is_by_lanes(param.ty, parts) => {
                new.extend(
                    parts
                        .iter()
                        .enumerate()
                        .map(|(at, part)| super::vectors::part_of(b, value, part.0, at, parts[0].0)),
                );
            }
            Classified::Parts(parts) => {
                let mut sources = Vec::new();
                scalars(b, value, 0, &mut sources);
                new.extend(parts.iter().map(|&(ty, offset)| gather(b, &sources, ty, Span::of(ty, offset))));
            }
            Classified::Memory | Classified::Reference => {
                let (size, align) = (b.f.size_of(param.ty), align_of(b.f, param.ty));
                let copy = temporary(b.f, size, align);
                b.store(copy, 0, value, align);
                new.push(copy);
            }
        }
    }
}

/// Replaces the `Param`s or `Result`s in `old` by what they are made from in `new`.
fn receive(b: &mut Builder, old: &[Value], classes: &[Classified], mut new: &[Value]) {
    let count = |class: &Classified| if let Classified::Parts(parts) = class { parts.len() } else { 1 };
    let groups: Vec<_> =
        classes.iter().map(|class| new.split_off(..count(class)).expect("each class has its values")).collect();
    for &value in old {
        let (ty, index) = (b.f[value].ty, b.f[value].aux as usize);
        let received = match (&classes[index], groups[index]) {
            (Classified::Scalar, group) => group[0],
            (Classified::Memory | Classified::Reference, group) => b.load(ty, group[0], 0, align_of(b.f, ty)),
            (Classified::Parts(_), &[wider]) if ty.is_int() => b.fit(op::Zext, wider, ty),
            (Classified::Parts(parts), group) if is_by_lanes(ty, parts) => super::vectors::from_parts(b, ty, group),
            (Classified::Parts(parts), group) => {
                let spans = parts.iter().map(|&(ty, offset)| Span::of(ty, offset));
                assemble(b, ty, 0, &group.iter().copied().zip(spans).collect::<Vec<_>>())
            }
        };
        b.f.replace(value, received);
    }
}

fn fields(f: &Function, ty: Type) -> Option<SmallVec<[(Type, u32); 4]>> {
    Some(f.aggregates[ty.as_aggregate()?].fields[..].into())
}

fn scalars(b: &mut Builder, value: Value, offset: u32, out: &mut Vec<(Value, Span)>) {
    let ty = b.f[value].ty;
    let Some(fields) = fields(b.f, ty) else { return out.push((value, Span::of(ty, offset))) };
    for (index, (ty, at)) in (0..).zip(fields) {
        let field = b.op_with(op::Field, ty, index, &[value]);
        scalars(b, field, offset + at, out);
    }
}

fn assemble(b: &mut Builder, ty: Type, offset: u32, sources: &[(Value, Span)]) -> Value {
    let Some(fields) = fields(b.f, ty) else { return gather(b, sources, ty, Span::of(ty, offset)) };
    let fields: Vec<_> = fields.iter().map(|&(ty, at)| assemble(b, ty, offset + at, sources)).collect();
    b.op(op::Make, ty, &fields)
}

/// The struct that has `results` as its fields.
fn lay_out(f: &Function, results: &[Param]) -> Aggregate {
    let mut layout = Aggregate { fields: Vec::new(), size: 0, align: Align::BYTE };
    for result in results {
        let align = align_of(f, result.ty);
        let offset = u64::from(layout.size).next_multiple_of(align.bytes()) as u32;
        layout.fields.push((result.ty, offset));
        (layout.size, layout.align) = (offset + f.size_of(result.ty), layout.align.max(align));
    }
    layout
}

fn align_of(f: &Function, ty: Type) -> Align {
    let natural = || Align::of(ty.bytes().next_power_of_two().into()).min(f.target.stack_align);
    ty.as_aggregate().map_or_else(natural, |id| f.aggregates[id].align)
}

fn temporary(f: &mut Function, size: u32, align: Align) -> Value {
    let slot = f.add_slot(size.into(), align);
    f.slot_addr(slot, 0)
}
