//! Reads types and signatures into one function's tables.

use rustc_hash::FxHashMap;

use super::scanner::{Parsed, Scanner, Token, fail};
use crate::{
    Aggregate, AggregateId, Align, CallTraits, Param, Passing, PrimaryMap, Reg, SecondaryMap, Shape, Signature, Target,
    Type,
};

const MAX_NESTING: u32 = 32;
/// In one aggregate, with the fields of those within it.
const MAX_FIELDS: u32 = 4096;
const MAX_PARAMS: usize = 4096;

/// Where each of the module's types is written. A function reads one when it first names it.
pub(super) type TypeTexts<'a> = FxHashMap<&'a str, Scanner<'a>>;

pub(super) struct Types<'a, 'm> {
    target: &'static Target,
    texts: &'m TypeTexts<'a>,
    pub aggregates: PrimaryMap<AggregateId, Aggregate>,
    /// Each aggregate's depth and its number of fields.
    weights: SecondaryMap<AggregateId, (u32, u32)>,
    shapes: FxHashMap<Aggregate, AggregateId>,
    imported: FxHashMap<&'a str, Type>,
    local: FxHashMap<&'a str, Type>,
    depth: u32,
}

impl<'a, 'm> Types<'a, 'm> {
    pub fn new(target: &'static Target, texts: &'m TypeTexts<'a>) -> Self {
        let (aggregates, weights, shapes, imported, local) = Default::default();
        Self { target, texts, aggregates, weights, shapes, imported, local, depth: 0 }
    }

    /// `name = type`, within a function. An aggregate that is written out here differs from all before it.
    pub fn define(&mut self, s: &mut Scanner<'a>) -> Parsed<()> {
        let name = type_name(s, self.target)?;
        let ty = if s.sees("{") { self.aggregate(s, true)? } else { self.parse(s)? };
        self.local.insert(name.text, ty).map_or(Ok(()), |_| fail(name.at, "the type is defined twice"))
    }

    /// Runs `parse` where the function's own types are out of sight.
    pub fn at_module_level<T>(&mut self, parse: impl FnOnce(&mut Self) -> T) -> T {
        let local = std::mem::take(&mut self.local);
        let parsed = parse(self);
        self.local = local;
        parsed
    }

    pub fn parse(&mut self, s: &mut Scanner<'a>) -> Parsed<Type> {
        if self.depth > 2 * MAX_NESTING {
            return too_deep(s.at);
        }
        self.depth += 1;
        let ty = if s.sees("{") { self.aggregate(s, false) } else { self.shaped_or_named(s) };
        self.depth -= 1;
        ty
    }

    /// `slice(ref)`, `array(f32, 4)` or a name.
    fn shaped_or_named(&mut self, s: &mut Scanner<'a>) -> Parsed<Type> {
        let name = s.name("a type")?;
        let (mut shape, suits, wanted): (_, fn(Type) -> bool, _) = match name.text {
            "array" => (Shape::Array(0), Type::is_data, "data"),
            "complex" => (Shape::Complex, Type::is_float, "a float"),
            "string" => (Shape::String, Type::is_ptr, "`ptr` or `ref`"),
            "slice" => (Shape::Slice, Type::is_ptr, "`ptr` or `ref`"),
            "interface" => (Shape::Interface, Type::is_ptr, "`ptr` or `ref`"),
            _ => return self.named(name),
        };
        if !s.eat("(") {
            return self.named(name);
        }
        let (at, part) = (s.at, self.parse(s)?);
        if !suits(part) {
            return fail(at, format!("`{}` is made from {wanted}", name.text));
        } else if let Shape::Array(count) = &mut shape {
            s.expect(",")?;
            *count = s.integer_in(0, MAX_FIELDS.into())? as u32;
        }
        s.expect(")")?;
        self.intern(name.at, Aggregate::of(self.target, &self.aggregates, shape.fields(self.target, part)), false)
    }

    fn named(&mut self, name: Token<'a>) -> Parsed<Type> {
        let known = || self.local.get(name.text).or(self.imported.get(name.text)).copied();
        if let Some(ty) = builtin_type(name.text, self.target).or_else(known) {
            return Ok(ty);
        }
        let Some(mut text) = self.texts.get(name.text).copied() else {
            return fail(name.at, format!("there is no type `{}`; integers have 1 to 65536 bits", name.text));
        };
        let ty = self.at_module_level(|types| types.parse(&mut text))?;
        self.imported.insert(name.text, ty);
        Ok(ty)
    }

    /// `{i32, ptr at 8} size=16 align=8`. What is left out is laid out as C does.
    fn aggregate(&mut self, s: &mut Scanner<'a>, is_distinct: bool) -> Parsed<Type> {
        let at = s.at;
        s.expect("{")?;
        let (mut fields, mut end, mut align) = (Vec::new(), 0u64, Align::BYTE);
        // C pads a field such as an `f80` to its alignment.
        let mut padded_end = 0u64;
        s.list("}", |s| {
            let (field_at, ty) = (s.at, self.parse(s)?);
            let (size, field_align) = Aggregate::footprint(self.target, &self.aggregates, ty);
            let offset =
                if s.eat_word("at") { s.u32()?.into() } else { padded_end.next_multiple_of(field_align.bytes()) };
            if !ty.is_data() || offset < end {
                return fail(field_at, "a field must be data, and lie after the field before it");
            }
            fields.push((ty, offset as u32));
            padded_end = offset + u64::from(size).next_multiple_of(field_align.bytes());
            (end, align) = (offset + u64::from(size), align.max(field_align));
            if fields.len() > MAX_FIELDS as usize { too_many_fields(at) } else { Ok(()) }
        })?;
        let size = if s.eat_key("size") { Some(s.u32()?.into()) } else { None };
        let align = if s.eat_key("align") { s.align()? } else { align };
        let size = size.unwrap_or(end.next_multiple_of(align.bytes()));
        let size = u32::try_from(size).ok().filter(|_| size >= end).unwrap_or(u32::MAX);
        self.intern(at, Aggregate { fields, size, align }, is_distinct)
    }

    fn intern(&mut self, at: usize, aggregate: Aggregate, is_distinct: bool) -> Parsed<Type> {
        let weights = aggregate.fields.iter().map(|field| field.0.as_aggregate().map_or((0, 0), |id| self.weights[id]));
        let (depth, count) =
            weights.fold((1, 0), |(depth, count), inner| (depth.max(inner.0 + 1), count + inner.1 + 1));
        if count > MAX_FIELDS {
            return too_many_fields(at);
        } else if depth > MAX_NESTING {
            return too_deep(at);
        } else if aggregate.size > i32::MAX as u32 {
            return fail(at, "an aggregate's size must cover its fields and be less than 2 GiB");
        }
        let known = self.shapes.get(&aggregate).copied().filter(|_| !is_distinct);
        let id = known.unwrap_or_else(|| self.aggregates.push(aggregate.clone()));
        self.shapes.entry(aggregate).or_insert(id);
        self.weights[id] = (depth, count);
        Ok(Type::aggregate(id))
    }

    /// `(name: type, ...) -> results words`. It also returns the index of each parameter that has a name.
    pub fn signature(&mut self, s: &mut Scanner<'a>) -> Parsed<(Signature, Vec<(usize, Token<'a>)>)> {
        let (mut signature, mut names) = (Signature::default(), Vec::new());
        s.expect("(")?;
        s.list(")", |s| {
            if signature.fixed_params.is_none() && s.eat("...") {
                signature.fixed_params = Some(signature.params.len() as u32);
                return Ok(());
            }
            names.extend(s.name_before(":").map(|name| (signature.params.len(), name)));
            self.param(s, &mut signature.params)
        })?;
        if s.eat("->") {
            match s.eat("(") {
                true => s.list(")", |s| self.param(s, &mut signature.results))?,
                false => self.param(s, &mut signature.results)?,
            }
        }
        while signature_word(s, &mut signature)? {}
        Ok((signature, names))
    }

    fn param(&mut self, s: &mut Scanner<'a>, list: &mut Vec<Param>) -> Parsed<()> {
        if list.len() == MAX_PARAMS {
            return fail(s.at, format!("a signature may have at most {MAX_PARAMS} parameters and as many results"));
        }
        let mut param = Param::from(self.parse(s)?);
        if s.eat("%") {
            param.reg = Some(register(s, self.target)?);
        }
        if s.eat_word("byval") {
            let ((), size, (), align, ()) = (s.expect("(")?, s.u32()?, s.expect(",")?, s.align()?, s.expect(")")?);
            param.passing = Passing::ByVal { size, align };
        } else if s.eat_word("split") {
            let ((), parts, ()) = (s.expect("(")?, s.integer_in(1, 255)? as u8, s.expect(")")?);
            param.passing = Passing::Split { parts };
        } else if s.eat_word("lanes") {
            let ((), parts, ()) = (s.expect("(")?, s.integer_in(1, 255)? as u8, s.expect(")")?);
            param.passing = Passing::Lanes { parts };
        } else if s.eat_word("group") {
            let ((), parts, ()) = (s.expect("(")?, s.integer_in(1, 255)? as u8, s.expect(",")?);
            param.passing = Passing::Group { parts, align: s.align()? };
            s.expect(")")?;
        } else {
            param.passing = s.try_keyword().unwrap_or_default();
        }
        param.no_alias = s.eat_word("no_alias");
        param.sizes_result = s.eat_word("sizes_result");
        list.push(param);
        Ok(())
    }
}

/// Takes a convention or a trait, if one is next.
pub(super) fn signature_word(s: &mut Scanner, signature: &mut Signature) -> Parsed<bool> {
    if let Some(convention) = s.try_keyword() {
        signature.convention = convention;
    } else if let Some(promise) = s.word(|word| CallTraits::from_name(&word.to_uppercase())) {
        signature.traits |= promise;
    } else if s.eat_key("fixed") {
        signature.fixed_params = Some(s.u32()?);
    } else {
        return Ok(false);
    }
    Ok(true)
}

pub(super) fn register(s: &mut Scanner, target: &Target) -> Parsed<Reg> {
    let index = s.word(|word| target.register_names.iter().position(|&name| name == word));
    index.map_or_else(|| s.expected(&format!("a register of {}", target.triple)), |index| Ok(Reg(index as u8)))
}

/// `name =`
pub(super) fn type_name<'a>(s: &mut Scanner<'a>, target: &Target) -> Parsed<Token<'a>> {
    let name = s.name("the type's name")?;
    s.expect("=")?;
    builtin_type(name.text, target).map_or(Ok(name), |_| fail(name.at, "a built-in type has this name"))
}

pub(super) fn builtin_type(name: &str, target: &Target) -> Option<Type> {
    if let Some((lane, lanes)) = name.split_once('x') {
        let lane = builtin_type(lane, target).filter(|lane| lane.is_data() && !lane.is_ref())?;
        let lane = Some(lane).filter(|lane| lane.bits() <= Type::MAX_WHOLE_BITS)?;
        return lanes
            .parse()
            .ok()
            .filter(|lanes| (1..=Type::MAX_LANES).contains(lanes))
            .map(|lanes| Type::vector(lane, lanes));
    }
    let width =
        |prefix: &str| name.strip_prefix(prefix)?.parse::<u32>().ok().filter(|&bits| bits <= Type::MAX_INT_BITS);
    let ty = match name {
        "void" => Type::VOID,
        "mem" => Type::MEM,
        "flags" => Type::FLAGS,
        "f64pair" => Type::F64_PAIR,
        "bf16" => Type::BF16,
        "ptr" => target.pointer,
        "ref" => target.reference(),
        _ => width("i").map(Type::int).or(width("f").map(Type::float))?,
    };
    ty.has_valid_width().then_some(ty)
}

fn too_many_fields<T>(at: usize) -> Parsed<T> {
    fail(at, format!("an aggregate may have at most {MAX_FIELDS} fields in all"))
}

fn too_deep<T>(at: usize) -> Parsed<T> {
    fail(at, format!("a type may nest at most {MAX_NESTING} deep, and may not contain itself"))
}
