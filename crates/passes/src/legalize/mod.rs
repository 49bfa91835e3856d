//! Passes that reduce a function to the types and ops that its target lowers.

mod alignment;
mod assembly;
mod assembly_stack;
mod atomics;
mod barriers;
mod bits;
mod boundary;
mod calls;
mod checks;
mod decompose;
mod expand;
mod float_pairs;
mod formulas;
mod landings;
mod limb_formulas;
mod limbs;
mod packing;
mod parts;
mod roots;
mod runtime;
mod soft_floats;
mod split;
mod stack_guard;
mod switch_values;
mod switches;
mod tail_calls;
mod variadic;
mod vectors;
mod wide_atomics;
mod widen;

use weir_ir::{
    Align, Builder, Classified, Convention, Error, Function, Op, Passing, Signature, Target, Traits, Type, Value,
    ValueData, op,
};

pub(crate) use self::bits::Fold;
pub use self::vectors::{chosen_bits, instruction_cost, is_native, legalize_vectors};
pub use self::{alignment::align_accesses, barriers::add_write_barriers, checks::expand_checks, roots::save_roots};
pub use self::{
    assembly::expand_assembly, calls::expand_calls, decompose::decompose, expand::expand_ops, limbs::cut_into_limbs,
    soft_floats::soften_floats, split::split_integers, stack_guard::guard_stack, switch_values::compute_switch_values,
    switches::lower_switches, tail_calls::make_tail_calls, wide_atomics::access_as_integers, widen::widen_integers,
};

/// The largest `Move` or `Zero` that targets lower themselves.
const MAX_INLINE_BYTES: i64 = 128;

/// The values in blocks for which `wanted` holds. Most functions have none, and pay only for this scan.
fn find(f: &Function, wanted: impl Fn(Value) -> bool) -> Vec<Value> {
    f.value_ids().filter(|&value| wanted(value) && f.is_placed(value)).collect()
}

/// Renumbers the function if it has blocks that a walk from the entry would miss.
fn drop_unreachable(f: &mut Function) {
    let order = f.reverse_postorder();
    if order.len() < f.blocks().count() {
        *f = f.reordered(&order);
    }
}

/// Classifies the parameters and results one by one, if any has a type that `is_concerned` and that the ABI or
/// `otherwise` has a way for. Results that no longer fit in registers go through memory.
fn classify_each(
    target: &Target,
    signature: &Signature,
    is_concerned: impl Fn(Type) -> bool,
    otherwise: impl Fn(Type) -> Option<Vec<(Type, u32)>>,
) -> Option<boundary::Classes> {
    let own =
        |ty, is_result| target.abi.carry(signature, ty, is_result).filter(|_| signature.convention != Convention::Weir);
    let class = |ty, is_result| {
        let class = is_concerned(ty).then(|| own(ty, is_result).or_else(|| otherwise(ty).map(Classified::Parts)));
        class.flatten().unwrap_or(Classified::Scalar)
    };
    let sides = [(&signature.params, false), (&signature.results, true)];
    let classes = || sides.map(|(side, is_result)| side.iter().map(move |param| class(param.ty, is_result)));
    classes().into_iter().flatten().find(|class| *class != Classified::Scalar)?;
    let [params, mut results] = classes().map(Vec::from_iter);
    let returned = signature.results.iter().zip(&results).flat_map(|(result, class)| match class {
        Classified::Parts(parts) => parts.iter().map(|part| part.0).collect(),
        _ => vec![result.ty],
    });
    let is_settled = signature.results.iter().all(|result| own(result.ty, true).is_some())
        || matches!(signature.results[0].passing, Passing::Lanes { .. })
            && results.iter().all(|class| *class == Classified::Scalar);
    if !is_settled && overflows_registers(target, signature.convention, &returned.collect::<Vec<_>>()) {
        results.fill(Classified::Memory);
    }
    Some((params, results))
}

/// Whether scalar results, once they are legal, are too many for the return registers. The pass that removes a missing
/// float asks again.
fn overflows_registers(target: &Target, convention: Convention, results: &[Type]) -> bool {
    let is_simple = matches!(results, [] | [_]) && results.iter().all(|&ty| !split::is_wide(target, ty));
    if is_simple || results.iter().any(|&ty| ty.as_aggregate().is_some() || is_missing_float(target, ty)) {
        return false;
    }
    let legal = results.iter().flat_map(|&ty| split::words(target, widen::widened(target, ty)));
    !target.returns_in_registers(convention, &legal.map(|word| word.0).collect::<Vec<_>>())
}

/// The `Result`s or `Param`s of `producer`, which for a terminator open its first successor.
fn results_of(f: &Function, producer: Value) -> smallvec::SmallVec<[Value; 4]> {
    if !f.is(producer, Traits::TERMINATOR) {
        return f.results(producer).collect();
    }
    let block = f.succs(f[producer].block())[0].block;
    f.values(block).skip(f.phis(block).count()).take_while(|&value| f[value].op == op::Result).collect()
}

/// Builds directly after the `Result`s or `Param`s of `producer`, ahead of the bindings that may name them.
fn after_results<T>(f: &mut Function, producer: Value, build: impl FnOnce(&mut Builder) -> T) -> T {
    let point = match results_of(f, producer).last() {
        Some(&last) => f.next(last),
        None if f.is(producer, Traits::TERMINATOR) => {
            let block = f.split_edge(f[producer].block(), 0);
            f.first(block)
        }
        None => f.next(producer),
    };
    let point = point.expect("a terminator ends every block");
    let (bindings, pos) = (f.take_bindings(point), f[producer].pos);
    let mut b = Builder::before(f, point);
    (b.pos, b.memory) = (pos, producer);
    let built = build(&mut b);
    bindings.into_iter().for_each(|binding| f.bind_before(point, binding));
    built
}

/// Copies `size` bytes, and returns the `Move` or the call that does it.
fn copy_bytes(b: &mut Builder, to: Value, from: Value, size: i64, align: Align) -> Value {
    if size > MAX_INLINE_BYTES {
        let size = b.constant(b.f.target.word(), size);
        b.call_library("memcpy", &[to, from, size], &[]);
    } else if size > 0 {
        b.add(ValueData::new(op::Move, Type::MEM).with_aux(size).with_access(align, 0), &[to, from]);
    }
    b.memory
}

/// The op that widens a value which is passed in this way.
fn extension(passing: Passing) -> Op {
    if passing == Passing::SignExtend { op::Sext } else { op::Zext }
}

fn is_missing_float(target: &Target, ty: Type) -> bool {
    ty.is_float() && !target.float_widths.contains(&ty.bits()) || ty == Type::F64_PAIR
}

fn missing_type(ty: Type) -> Error {
    let known_as = match ty {
        Type::F16 => " (_Float16)",
        Type::F128 => " (_Float128)",
        _ => " (long double)",
    };
    Error::unsupported(format_args!("the type {ty}{known_as} on this target"))
}

/// Fails if `f` has floats or vectors, and its features leave it no registers for them.
pub fn check_float_registers(f: &Function) -> weir_ir::Result<()> {
    let (has_registers, has_x87) = (f.target.isa.has_float_registers(f), !f.attributes.lacks_feature("x87"));
    if has_registers && has_x87 {
        return Ok(());
    }
    let is_homeless = |ty: Type| if has_registers { ty == Type::F80 } else { ty.is_float() || ty.is_vector() };
    let uses_one = |&value: &Value| f.args(value).iter().chain([&value]).any(|&it| is_homeless(f[it].ty));
    let refuse = |value| f.blame(value, Error::unsupported("floating point in code that may not use its registers"));
    f.placed_values().find(uses_one).map(refuse).map_or(Ok(()), Err)
}

/// Names a value that cannot be made legal.
fn refusal(f: &Function, value: Value) -> Error {
    let producer = if f[value].op == op::Result { f.arg(value, 0) } else { value };
    let name = f.row(producer).name;
    let types = f.data_args(value).iter().chain([&value]).map(|&value| f[value].ty);
    let ty = types.filter(|ty| ty.is_data()).max_by_key(|&ty| (!ty.is_ptr(), f.size_of(ty))).unwrap_or_default();
    let what = match f[producer].op {
        op::Asm => format!("inline assembly ({name})"),
        op::LoadOrdered | op::StoreOrdered | op::AtomicRmw | op::AtomicCas => {
            format!("an atomic access to {ty} ({name})")
        }
        _ => format!("{name} on {ty}"),
    };
    f.blame(value, Error::unsupported(what))
}
