//! One value against its op's row, and against what its op demands beyond that.

use super::{
    Check, Fault,
    types::{check_signature, is_valid_type},
};
use crate::{
    Class, Convention, EntityRef, Function, Op, Order, Param, RefClass, Signature, Stage, Traits, Type, Value,
    ValueData, clause, op,
};

/// Unless `is_exact`, any type of data may stand for another.
pub(super) fn check_value(f: &Function, value: Value, is_exact: bool) -> Check {
    let (row, ty, args) = (f.row(value), f[value].ty, f.args(value));
    require!(is_valid_type(f, ty), value, "there is no type {ty}");
    require!(admits(f, value, row.result.class, ty, is_exact), value, "{} cannot have the type {ty}", row.name);
    let holds_ref = || ty.is_ref() || ty.as_aggregate().is_some() && !f.ref_offsets(ty).is_empty();
    require!(f.attributes.collected || !holds_ref(), value, "only a `collected` function can hold a ref");
    check_fields(f, value)?;
    check_reference(f, value)?;

    let least = row.args.len() - usize::from(row.variadic.is_some());
    let is_counted = args.len() == least || args.len() > least && row.variadic.is_some();
    let memory = if row.is(Traits::READS_MEMORY) { " with its memory" } else { "" };
    require!(is_counted, value, "{} takes {least} operands{memory}, not {}", row.name, args.len());
    for (index, &arg) in args.iter().enumerate() {
        require!(arg.index() < f.value_count(), value, "operand {} is no value", index + 1);
        if f.is(arg, Traits::LEAF) {
            check_value(f, arg, is_exact).map_err(|fault| Fault { value, ..fault })?;
        }
        let class = row.operand(index, args.len()).map_or(Class::Any, |operand| operand.class);
        let is_inline = is_encoded(f, arg) && class != Class::Mem && (!is_exact || index == 0 && is_call(f, value));
        let suits = is_inline || admits(f, value, class, f[arg].ty, is_exact);
        require!(suits, value, "operand {} is {}, but must be {}", index + 1, f[arg].ty, describe(f, value, class));
    }
    check_interface(f, value, is_exact)?;
    if is_exact { check_meaning(f, value) } else { Ok(()) }
}

fn is_encoded(f: &Function, value: Value) -> bool {
    matches!(f[value].op, op::Imm | op::Nothing)
}

fn is_call(f: &Function, value: Value) -> bool {
    f.row(value).reference == RefClass::Signature
}

fn admits(f: &Function, value: Value, class: Class, ty: Type, is_exact: bool) -> bool {
    let is_like = |other: Type| ty == other || !is_exact && ty.is_data() && other.is_data();
    match class {
        Class::Any => true,
        Class::Mem => ty == Type::MEM,
        Class::Flags => ty == Type::FLAGS,
        Class::Void => ty == Type::VOID,
        Class::LikeResult => is_like(f[value].ty),
        Class::LikeFirst => is_like(f[f.arg(value, 0)].ty),
        Class::Data => ty.is_data(),
        _ if !is_exact => ty.is_data(),
        Class::Word => ty.is_word(),
        Class::Int => ty.is_int(),
        Class::Bool => ty == Type::BOOL,
        Class::Ptr => ty.is_ptr(),
        Class::Float => ty.is_float(),
        Class::Vector => ty.is_vector(),
        Class::Aggregate => ty.as_aggregate().is_some(),
    }
}

fn describe(f: &Function, value: Value, class: Class) -> String {
    match class {
        Class::LikeResult => f[value].ty.to_string(),
        Class::LikeFirst => f[f.arg(value, 0)].ty.to_string(),
        Class::Word => "an integer or a pointer".into(),
        Class::Int => "an integer".into(),
        Class::Bool => "i1".into(),
        Class::Float => "a float".into(),
        Class::Vector => "a vector".into(),
        Class::Aggregate => "an aggregate".into(),
        _ => format!("{class:?}").to_lowercase(),
    }
}

fn check_fields(f: &Function, value: Value) -> Check {
    let (data, fields) = (&f[value], f.row(value).fields);
    let used = fields.iter().fold(0, |used, field| used | field.mask());
    require!(data.aux & !used == 0, value, "aux {:#x} has bits outside the op's fields", data.aux);
    for field in fields.iter().filter(|field| !field.names.is_empty()) {
        require!((field.get(data.aux) as usize) < field.names.len(), value, "the {} is out of range", field.name);
    }
    require!(usize::from(data.tag) <= f.alias_tags.len(), value, "there is no such alias tag");
    Ok(())
}

fn check_reference(f: &Function, value: Value) -> Check {
    let (reference, class) = (f[value].reference, f.row(value).reference);
    let is_symbol = reference.symbol().is_some_and(|id| f.symbols.is_valid(id));
    let is_slot = reference.slot().is_some_and(|id| f.slots.is_valid(id));
    let (suits, wanted) = match class {
        RefClass::None => (reference.is_none(), "nothing"),
        RefClass::Symbol => (is_symbol, "a symbol"),
        RefClass::Slot => (is_slot, "a slot"),
        RefClass::Signature => (reference.signature().is_some_and(|id| f.signatures.is_valid(id)), "a signature"),
        RefClass::Assembly => (reference.assembly().is_some_and(|id| f.assembly.is_valid(id)), "assembly"),
        RefClass::Any => (is_symbol || is_slot || reference.is_none(), "a symbol, a slot or nothing"),
    };
    require!(suits, value, "{} must refer to {wanted}", f.row(value).name);
    Ok(())
}

/// The signature of a call or of assembly.
fn signature_of(f: &Function, value: Value) -> Option<&Signature> {
    let reference = f[value].reference;
    let of_call = reference.signature().and_then(|id| f.signatures.get(id)).map(|signature| &**signature);
    of_call.or_else(|| Some(&f.assembly.get(reference.assembly()?)?.signature))
}

/// Values that enter or leave through a signature.
fn check_interface(f: &Function, value: Value, is_exact: bool) -> Check {
    let data = &f[value];
    let matches = |signature: &Signature, param: &Param, ty: Type| {
        param.ty == ty || !is_exact || signature.convention == Convention::Registers
    };
    let passes = |signature: &Signature, params: &[Param], args: &[Value]| {
        require!(params.len() == args.len(), value, "the signature lists {} values, not {}", params.len(), args.len());
        for (param, &arg) in params.iter().zip(args) {
            require!(
                matches(signature, param, f[arg].ty),
                value,
                "the signature wants {}, not {}",
                param.ty,
                f[arg].ty
            );
        }
        Ok(())
    };
    let receives = |signature: &Signature, params: &[Param]| {
        require!((data.aux as usize) < params.len(), value, "the signature lists only {} values", params.len());
        let param = &params[data.aux as usize];
        require!(matches(signature, param, data.ty), value, "the signature gives {}, not {}", param.ty, data.ty);
        Ok(())
    };
    if let Some(signature) = signature_of(f, value) {
        check_signature(f, signature, value)?;
        let is_expanded = signature.convention == Convention::Registers;
        require!(is_exact || is_expanded || !is_call(f, value), value, "the call was not expanded");
        return passes(signature, &signature.params, &f.data_args(value)[usize::from(is_call(f, value))..]);
    }
    match data.op {
        op::Return => passes(&f.signature, &f.signature.results, f.data_args(value)),
        op::Param => receives(&f.signature, &f.signature.params),
        op::Result => {
            let producer = f.arg(value, 0);
            require!(f.is(producer, Traits::RESULTS), value, "{} has no results", f.row(producer).name);
            if let Some(signature) = signature_of(f, producer) {
                return receives(signature, &signature.results);
            }
            let expected = match f[producer].op {
                op::AtomicRmw | op::AtomicCas => f[f.arg(producer, 1)].ty,
                op::Alloca | op::StackSave | op::StackGuard => f.target.pointer,
                op::SetJump | op::RoundingMode => Type::I32,
                op::LoadOrdered => data.ty,
                _ => return Ok(()),
            };
            require!(data.aux == 0 && data.ty == expected, value, "the only result is of type {expected}");
            Ok(())
        }
        _ => Ok(()),
    }
}

/// What rows cannot say about generic ops.
fn check_meaning(f: &Function, value: Value) -> Check {
    let (ValueData { op, ty, aux, .. }, args) = (f[value], f.args(value));
    let arg_ty = |index: usize| f[args[index]].ty;
    let fields = |ty: Type| ty.as_aggregate().and_then(|id| f.aggregates.get(id)).map_or(&[][..], |it| &it.fields);
    let order = || Order::from_aux(aux);
    let (holds, demand) = match op {
        op::Const if ty.as_aggregate().is_some() => (false, "cannot be an aggregate"),
        op::Const => (ty.normalize(aux) == aux, "must be sign-extended"),
        op::LabelAddr => (u32::try_from(aux).is_ok(), "needs a label from 0 to 4294967295"),
        op::Phi => (ty.is_data() || ty == Type::MEM, "must merge data or memory"),
        op::Copy => (ty == arg_ty(0) && (ty.is_data() || ty == Type::MEM), "must keep the type of data or memory"),
        op::Trunc => (ty.bits() < arg_ty(0).bits(), "must narrow its operand"),
        op::Zext | op::Sext => (ty.bits() > arg_ty(0).bits(), "must widen its operand"),
        op::Concat => (ty.bits() == 2 * arg_ty(0).bits(), "must be twice as wide as its operands"),
        op::Addr | op::StackAddr | op::TlsAddr | op::FrameAddr | op::CallerStack | op::ReturnAddr => {
            (!ty.is_ref(), "gives no ref")
        }
        op::RefCast => (
            ty.is_ref() != arg_ty(0).is_ref() && ty.bits() == arg_ty(0).bits(),
            "must convert between a ref and a word",
        ),
        op::Bitcast if ty.is_ref() || arg_ty(0).is_ref() => (false, "cannot convert a ref; RefCast does"),
        op::Bitcast => {
            let are_scalars = ty.as_aggregate().or(arg_ty(0).as_aggregate()).is_none();
            (are_scalars && ty.bits() == arg_ty(0).bits(), "must keep the width of a scalar or a vector")
        }
        op::FConvert => (ty != arg_ty(0), "must change the width"),
        op::Bswap => (ty.bits().is_multiple_of(16), "needs an even number of bytes"),
        op::PtrAdd => (arg_ty(1) == f.target.word(), "needs an offset as wide as a pointer"),
        op::JumpTable => (arg_ty(0) == f.target.word(), "needs an index as wide as a pointer"),
        op::Make => {
            let given = args.iter().map(|&arg| f[arg].ty);
            (given.eq(fields(ty).iter().map(|field| field.0)), "needs one operand of each field's type")
        }
        op::Field => {
            let field = fields(arg_ty(0)).get(aux as usize);
            (field.is_some_and(|field| field.0 == ty), "must have the type of a field that exists")
        }
        op::Move | op::Zero => (aux >= 0, "cannot have a negative size"),
        op::Alloca => {
            (aux <= 1 << 30 && aux > 0 && aux.count_ones() == 1, "needs a power of two up to 1 GiB as alignment")
        }
        op::AtomicCas => (arg_ty(1) == arg_ty(2), "needs an old and a new value of one type"),
        op::LoadOrdered => (!matches!(order(), Order::Release | Order::AcqRel), "cannot release"),
        op::StoreOrdered => (!matches!(order(), Order::Acquire | Order::AcqRel), "cannot acquire"),
        op::SetJump => (f.attributes.sets_jump, "needs a function that says `sets_jump`"),
        op::LandingPad => {
            (are_clauses(f, f.data_args(value)), "needs a personality, and then pairs of a type and its kind")
        }
        op::CatchNumber => (is_caught_type(f, args[0]), "needs a symbol or null"),
        op::VaStart => (f.signature.fixed_params.is_some(), "needs a variadic function"),
        op::Switch => (are_distinct(f, &args[1..], op::Const), "needs distinct constants as cases"),
        op::Lookup => {
            let is_legal = f.target.int_widths.contains(&f[value].ty.bits())
                && (f.stage > Stage::Generic || f[args[0]].ty == f.target.word());
            (
                is_legal && args[1..].iter().all(|&entry| f[entry].op == op::Const),
                "needs a pointer-wide index, and constants that fit a register",
            )
        }
        op::IndirectJump => (are_distinct(f, &args[1..], op::LabelAddr), "needs a distinct label for each successor"),
        _ if op.is_vector() => super::vectors::demand(f, value),
        _ => return Ok(()),
    };
    require!(holds, value, "{} {demand}", f.row(value).name);
    Ok(())
}

fn are_clauses(f: &Function, args: &[Value]) -> bool {
    let is_kind = |kind: Value| f.constant(kind).is_some_and(|number| clause::Kind::of(number).number() == number);
    let is_clause = |clause: &[Value]| matches!(*clause, [ty, kind] if is_caught_type(f, ty) && is_kind(kind));
    args.split_first().is_some_and(|(&personality, clauses)| {
        f[personality].op == op::Addr && f[personality].aux == 0 && clauses.chunks(2).all(is_clause)
    })
}

/// A symbol or null.
fn is_caught_type(f: &Function, value: Value) -> bool {
    matches!(f[value].op, op::Addr | op::Const) && f[value].aux == 0
}

fn are_distinct(f: &Function, leaves: &[Value], op: Op) -> bool {
    let mut seen = rustc_hash::FxHashSet::default();
    leaves.iter().all(|&leaf| f[leaf].op == op && seen.insert(f[leaf].aux))
}
