//! Prints a function. It also prints one that the verifier rejects, since that is when it is needed most.

use std::fmt::{Display, Formatter, Result, from_fn};

use super::syntax::{
    Keyword, attribute_switches, implied_type, is_name_char, may_omit_fields, sole_type, sorted_preds,
};
use crate::{
    Aggregate, Align, Arrays, Attributes, Binding, Bound, Convention, Function, Heat, Inline, InlinedCall, Loc,
    OwnData, Param, Passing, Piece, Pos, Signature, SignedReturn, SlotData, SlotKind, SourceIds, StackProtector, Stage,
    SymbolRef, Traits, Type, Value, ValueData, op,
};

impl Display for Function {
    fn fmt(&self, out: &mut Formatter) -> Result {
        function(out, self, "", "")
    }
}

impl Function {
    /// The function as the definition of `name`.
    pub fn display_named(&self, name: &str) -> impl Display {
        from_fn(move |out| function(out, self, symbol_name(name), ""))
    }

    /// The line that defines `value`.
    pub fn display_value(&self, value: Value) -> impl Display {
        from_fn(move |out| definition(out, self, value))
    }

    /// How an operand names `value`: a leaf is written out.
    pub fn display_operand(&self, value: Value) -> impl Display {
        from_fn(move |out| operand(out, self, value, None))
    }
}

pub(super) fn function(out: &mut Formatter, f: &Function, name: impl Display, info: impl Display) -> Result {
    write!(out, "func {name}{}{info}", signature(f, &f.signature))?;
    attributes(out, f)?;
    writeln!(out, " {{")?;
    declarations(out, f)?;
    let mut recomputed = f.recomputed_values();
    recomputed.sort();
    for block in f.block_ids().filter(|&block| f.first(block).is_some() || !f.preds(block).is_empty()) {
        write!(out, "{block}:")?;
        if f.frequency(block) != 0 {
            write!(out, " frequency={}", f.frequency(block))?;
        }
        for (nth, index) in sorted_preds(f, block).into_iter().enumerate() {
            write!(out, "{} {}", if nth == 0 { "  # from" } else { "" }, f.preds(block)[index].block)?;
        }
        writeln!(out)?;
        for value in f.values(block) {
            f.bindings_before(value).try_for_each(|event| binding(out, f, event, &recomputed))?;
            writeln!(out, "    {}", f.display_value(value))?;
        }
    }
    recomputed.iter().try_for_each(|&value| writeln!(out, "    removed {}", f.display_value(value)))?;
    writeln!(out, "}}")
}

fn attributes(out: &mut Formatter, f: &Function) -> Result {
    if f.attributes.inline != Inline::Auto {
        write!(out, " inline={}", f.attributes.inline.word())?;
    }
    if f.attributes.stack_protector != StackProtector::None {
        write!(out, " stack_protector={}", f.attributes.stack_protector.word())?;
    }
    if f.attributes.signed_return != SignedReturn::Never {
        write!(out, " signed_return={}", f.attributes.signed_return.word())?;
    }
    let counts = [("patch_entry", f.attributes.patch_entry), ("patch_prefix", f.attributes.patch_prefix)];
    counts.iter().filter(|(_, count)| *count > 0).try_for_each(|(key, count)| write!(out, " {key}={count}"))?;
    let Attributes { type_mark, probes, heat, peak, .. } = f.attributes;
    if type_mark != 0 {
        write!(out, " type_mark={type_mark:#x}")?;
    }
    if !probes.is_empty() {
        let names: Vec<String> = probes.iter_names().map(|(name, _)| name.to_lowercase()).collect();
        write!(out, " probes=({})", names.join(", "))?;
    }
    if heat != Heat::Unknown {
        write!(out, " heat={} peak={peak}", heat.word())?;
    }
    switches(out, attribute_switches(&mut f.attributes.clone()))?;
    if !f.attributes.features.is_empty() {
        write!(out, " features={}", quoted(f.attributes.features.as_bytes()))?;
    }
    if f.stage != Stage::Generic {
        write!(out, " stage={}", f.stage.word())?;
    }
    Ok(())
}

pub(super) fn switches<const N: usize>(out: &mut Formatter, switches: [(&str, &mut bool); N]) -> Result {
    switches.iter().filter(|(_, is_on)| **is_on).try_for_each(|(word, _)| write!(out, " {word}"))
}

fn declarations(out: &mut Formatter, f: &Function) -> Result {
    for (id, Aggregate { fields, size, align }) in f.aggregates.iter() {
        let fields = list(fields, |out, (ty, offset)| write!(out, "{ty} at {offset}"));
        writeln!(out, "    type {id} = {{{fields}}} size={size} align={}", align.bytes())?;
    }
    for (id, SlotData { size, align, kind, arrays, is_watched }) in f.slots.iter() {
        let kind = if *kind == SlotKind::Local { String::new() } else { format!(" {}", kind.word()) };
        write!(out, "    slot {id} size={size} align={}{kind}", align.bytes())?;
        if *arrays != Arrays::None {
            write!(out, " {}", arrays.word())?;
        }
        out.write_str(if *is_watched { " watched" } else { "" })?;
        f.slot_names.get(&id).iter().try_for_each(|name| write!(out, " name={}", quoted(name.as_bytes())))?;
        match f.stack_objects.get(&id) {
            Some(refs) => writeln!(out, " refs=({})", list(refs, |out, offset| write!(out, "{offset}")))?,
            None => writeln!(out)?,
        }
    }
    for (index, tag) in f.alias_tags.iter().enumerate() {
        let path = list(&tag.0, |out, (name, offset)| write!(out, "{name:#x} at {offset}"));
        writeln!(out, "    tag tag{index} = [{path}]")?;
    }
    for (id, assembly) in f.assembly.iter() {
        let (template, constraints) = (quoted(assembly.template.as_bytes()), quoted(assembly.constraints.as_bytes()));
        writeln!(out, "    asm {id} = {template} {constraints} {}", signature(f, &assembly.signature))?;
    }
    let SourceIds { positions, variables, inlined } = &f.source;
    if *positions != 0 || *variables != 0 {
        writeln!(out, "    source positions={positions} variables={variables}")?;
    }
    for InlinedCall { callee, call, first_pos, first_variable } in inlined {
        writeln!(
            out,
            "    inlined {} positions={first_pos} variables={first_variable}{}",
            symbol(callee),
            position(*call)
        )?;
    }
    Ok(())
}

fn binding(out: &mut Formatter, f: &Function, Binding { piece, bound }: Binding, recomputed: &[Value]) -> Result {
    if let Bound::Statement(pos) = bound {
        return writeln!(out, "    statement{}", position(pos));
    }
    match piece {
        Piece::TRUTH => write!(out, "    bind truth ")?,
        _ => write!(out, "    bind {} [{}, {}] ", piece.variable, piece.offset, piece.size)?,
    }
    let exists =
        |value: &Value| f.is_placed(*value) || f.is(*value, Traits::LEAF) || recomputed.binary_search(value).is_ok();
    match bound.map(|value| Some(f.resolve(value)).filter(exists)) {
        Bound::Unknown | Bound::Statement(_) => writeln!(out, "unknown"),
        Bound::Value(value) => writeln!(out, "= {}", f.display_operand(value)),
        Bound::At(value) => writeln!(out, "at {}", f.display_operand(value)),
    }
}

fn definition(out: &mut Formatter, f: &Function, value: Value) -> Result {
    let (data, args) = (&f[value], f.args(value));
    let has_locations = f.stage == Stage::Allocated && f.is_placed(value);
    let result = if has_locations { f.locations.result(value) } else { Loc::None };
    if data.ty != Type::VOID || result != Loc::None || !f.is(value, Traits::TERMINATOR) {
        write!(out, "{value}{} = ", location(f, result))?;
    }
    head(out, f, data)?;
    if data.op == op::Phi && f.is_placed(value) && f.preds(data.block).len() == args.len() {
        let pairs = sorted_preds(f, data.block);
        let pairs = list(&pairs, |out, &index| {
            write!(out, "{}: ", f.preds(data.block)[index].block)?;
            operand(out, f, args[index], Some(data.ty))
        });
        write!(out, " {pairs}")?;
    } else {
        let first = args.first().and_then(|&arg| f.values.get(arg)).map(|first| first.ty);
        for (index, &arg) in args.iter().enumerate() {
            write!(out, " ")?;
            let arg = if f.is_placed(value) || arg.is_none() { arg } else { f.resolve(arg) };
            operand(out, f, arg, implied_type(f, data, index, args.len(), first))?;
            if has_locations && data.op != op::Phi {
                location(f, f.locations.arg(value, index)).fmt(out)?;
            }
        }
    }
    if f.is_placed(value) && f.next(value).is_none() && !f.succs(data.block).is_empty() {
        write!(out, " ->")?;
        f.succs(data.block).iter().try_for_each(|succ| write!(out, " {}", succ.block))?;
    }
    if data.align != Align::BYTE {
        write!(out, " align={}", data.align.bytes())?;
    }
    if let Some(index) = data.tag.checked_sub(1) {
        write!(out, " tag=tag{index}")?;
    }
    position(data.pos).fmt(out)
}

/// `Op.flags <type> [fields] {reference}`
fn head(out: &mut Formatter, f: &Function, data: &ValueData) -> Result {
    let row = f.target.row(data.op);
    out.write_str(row.name)?;
    data.flags.iter_names().try_for_each(|(name, _)| write!(out, ".{}", name.to_lowercase()))?;
    if sole_type(f.target, row.result.class) != Some(data.ty) || row.is(Traits::RESULTS) {
        write!(out, " <{}>", data.ty)?;
    }
    if data.aux != 0 || !may_omit_fields(row) {
        let fields = list(row.fields, |out, field| match field.get(data.aux) {
            number if (number as usize) < field.names.len() => out.write_str(field.names[number as usize]),
            number => write!(out, "{number}"),
        });
        write!(out, " [{fields}]")?;
    }
    let reference = data.reference;
    if let Some(known) = reference.symbol().and_then(|id| f.symbols.get(id)) {
        write!(out, " {{{}}}", symbol(known))
    } else if let Some(known) = reference.signature().and_then(|id| f.signatures.get(id)) {
        write!(out, " {{{}}}", signature(f, known))
    } else if let Some(slot) = reference.slot() {
        write!(out, " {{{slot}}}")
    } else {
        reference.assembly().map_or(Ok(()), |id| write!(out, " {{{id}}}"))
    }
}

fn operand(out: &mut Formatter, f: &Function, value: Value, implied: Option<Type>) -> Result {
    let Some(data) = f.values.get(value).filter(|_| f.is(value, Traits::LEAF)) else { return write!(out, "{value}") };
    let named = data.reference.symbol().and_then(|id| f.symbols.get(id));
    match (data.op, named, data.reference.slot()) {
        (op::Const, ..) => {
            number(out, data.ty.lane(), data.aux)?;
            if implied == Some(data.ty) { Ok(()) } else { write!(out, ":{}", data.ty) }
        }
        (op::Addr, Some(named), _) if data.ty.is_ptr() => write!(out, "{}{}", symbol(named), offset(data.aux)),
        (op::StackAddr, _, Some(slot)) if data.ty.is_ptr() => write!(out, "&{slot}{}", offset(data.aux)),
        _ => write!(out, "({})", from_fn(|out| head(out, f, data))),
    }
}

/// A finite float is the shortest decimal that reads back as the same bits. Other floats are bits, in hexadecimal.
fn number(out: &mut Formatter, ty: Type, bits: i64) -> Result {
    let (single, double) = (f32::from_bits(bits as u32), f64::from_bits(bits as u64));
    match ty {
        Type::F32 if single.is_finite() => write!(out, "{single:?}"),
        Type::F64 if double.is_finite() => write!(out, "{double:?}"),
        _ if ty.is_float() => write!(out, "{:#x}", bits as u128 & u128::MAX >> 128u32.saturating_sub(ty.bits().max(1))),
        _ => write!(out, "{bits}"),
    }
}

fn signature(f: &Function, signature: &Signature) -> impl Display {
    from_fn(move |out| {
        let Signature { convention, params, results, fixed_params, traits } = signature;
        let mut items: Vec<Option<&Param>> = params.iter().map(Some).collect();
        let dots = fixed_params.filter(|&fixed| fixed as usize <= params.len());
        dots.inspect(|&fixed| items.insert(fixed as usize, None));
        let items = list(&items, |out, item| match item {
            Some(item) => param(out, f, item),
            None => out.write_str("..."),
        });
        write!(out, "({items})")?;
        let listed = list(results, |out, result| param(out, f, result));
        match results.len() {
            0 => {}
            1 => write!(out, " -> {listed}")?,
            _ => write!(out, " -> ({listed})")?,
        }
        if *convention != Convention::C {
            write!(out, " {}", convention.word())?;
        }
        if let (Some(fixed), None) = (fixed_params, dots) {
            write!(out, " fixed={fixed}")?;
        }
        traits.iter_names().try_for_each(|(name, _)| write!(out, " {}", name.to_lowercase()))
    })
}

fn param(out: &mut Formatter, f: &Function, &Param { ty, passing, no_alias, sizes_result, reg }: &Param) -> Result {
    write!(out, "{ty}{}", location(f, reg.map_or(Loc::None, Loc::Reg)))?;
    match passing {
        Passing::Plain => {}
        Passing::ByVal { size, align } => write!(out, " byval({size}, {})", align.bytes())?,
        Passing::Split { parts } => write!(out, " split({parts})")?,
        Passing::Lanes { parts } => write!(out, " lanes({parts})")?,
        Passing::Group { parts, align } => write!(out, " group({parts}, {})", align.bytes())?,
        _ => write!(out, " {}", passing.word())?,
    }
    switches(out, [("no_alias", &mut { no_alias }), ("sizes_result", &mut { sizes_result })])
}

fn location(f: &Function, loc: Loc) -> impl Display {
    from_fn(move |out| match loc {
        Loc::None => Ok(()),
        Loc::Reg(reg) => write!(out, "%{}", f.target.register_names.get(reg.index()).unwrap_or(&"?")),
        Loc::Slot(slot) => write!(out, "%&{slot}"),
    })
}

fn position(pos: Pos) -> impl Display {
    from_fn(move |out| pos.some().map_or(Ok(()), |pos| write!(out, " !{}", pos.as_u32())))
}

pub(super) fn offset(bytes: i64) -> impl Display {
    from_fn(move |out| if bytes == 0 { Ok(()) } else { write!(out, "{bytes:+}") })
}

fn symbol(symbol: &SymbolRef) -> impl Display {
    from_fn(move |out| match symbol {
        SymbolRef::Named(name) => symbol_name(name).fmt(out),
        SymbolRef::Private { owner: None, index } => write!(out, "@/{index}"),
        SymbolRef::Private { owner: Some(owner), index } => write!(out, "{}/{index}", symbol_name(owner)),
        SymbolRef::Own(data) => own_data(out, data),
    })
}

fn own_data(out: &mut Formatter, data: &OwnData) -> Result {
    write!(out, "@(size={} align={}", data.size, data.align.bytes())?;
    switches(out, [("read_only", &mut { data.read_only })])?;
    data.section.iter().try_for_each(|section| write!(out, " section={}", quoted(section.as_bytes())))?;
    if !data.places.is_empty() {
        write!(out, " places=({})", list(&data.places, |out, (offset, _)| write!(out, "{offset}")))?;
    }
    write!(out, " {})", quoted(&data.bytes))
}

pub(super) fn symbol_name(name: &str) -> impl Display {
    let is_plain = !name.is_empty() && name.chars().all(is_name_char);
    from_fn(move |out| if is_plain { write!(out, "@{name}") } else { write!(out, "@{}", quoted(name.as_bytes())) })
}

pub(super) fn quoted(bytes: &[u8]) -> impl Display {
    from_fn(move |out| write!(out, "\"{}\"", bytes.escape_ascii()))
}

fn list<T>(items: &[T], item: impl Fn(&mut Formatter, &T) -> Result) -> impl Display {
    from_fn(move |out| {
        items.iter().enumerate().try_for_each(|(index, it)| {
            out.write_str(if index == 0 { "" } else { ", " })?;
            item(out, it)
        })
    })
}
