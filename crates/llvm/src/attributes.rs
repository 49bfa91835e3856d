//! The attributes of functions and calls, reduced to those that Weir acts on.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHashMap;
use weir_ir::{Align, CallTraits, Inline, Passing, StackProtector};

use crate::bitstream::{Block, Fields, Record};
use crate::digest::digest;
use crate::error::{Result, corrupt};
use crate::types::Types;

const FUNCTION_PLACE: u64 = u32::MAX as u64;

#[derive(Clone, Default)]
pub struct Attributes {
    pub parameters: Parameters,
    pub function: FunctionAttributes,
}

#[derive(Clone, Default, Hash)]
pub struct FunctionAttributes {
    pub traits: CallTraits,
    pub code: weir_ir::Attributes,
    /// What holds for each call that the function makes.
    pub call_traits: CallTraits,
    pub is_naked: bool,
    pub cpu: String,
    /// The CPU may keep a second stack of return addresses.
    pub shadows_stack: bool,
    /// An attribute that asks for code which Weir does not make.
    pub refused: Option<String>,
}

/// The attributes of the result, at place 0, and of the parameters after it.
#[derive(Clone, Default)]
pub struct Parameters {
    /// Sorted by place.
    places: Vec<(u64, Parameter)>,
    digest: u128,
}

#[derive(Clone, Copy, Default, Hash, PartialEq)]
pub struct Parameter {
    pub passing: Passing,
    pub no_alias: bool,
    pub non_null: bool,
    pub in_register: bool,
    pub align: Option<Align>,
    /// The size of what an indirect operand of assembly points to.
    pub element_size: u64,
    pub refused: Option<&'static str>,
}

impl Parameters {
    pub fn at(&self, place: usize) -> Parameter {
        let found = self.places.binary_search_by_key(&(place as u64), |entry| entry.0);
        found.map_or_else(|_| Parameter::default(), |index| self.places[index].1)
    }
}

impl Hash for Parameters {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.digest.hash(state);
    }
}

impl PartialEq for Parameters {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}

impl Eq for Parameters {}

enum Group {
    Function(FunctionAttributes),
    Parameter(u64, Parameter),
}

/// Reads the lists of attributes. They are numbered from one, so the result starts with the empty list.
pub fn read(blocks: Option<(Block, Block)>, types: &Types) -> Result<Vec<Attributes>> {
    let mut lists = vec![Attributes::default()];
    let Some((mut group_block, mut list_block)) = blocks else { return Ok(lists) };
    let mut record = Record::default();
    let mut groups = FxHashMap::default();
    while group_block.next_record(&mut record)? {
        let mut fields = record.reader();
        let (id, place) = (fields.next()?, fields.next()?);
        groups.insert(id, group(place, fields, types)?);
    }
    while list_block.next_record(&mut record)? {
        let mut list = Attributes::default();
        for id in &record.fields {
            match groups.get(id).ok_or_else(|| corrupt("an attribute group is missing"))? {
                Group::Function(function) => list.function = function.clone(),
                Group::Parameter(_, parameter) if *parameter == Parameter::default() => {}
                Group::Parameter(place, parameter) => list.parameters.places.push((*place, *parameter)),
            }
        }
        if !list.parameters.places.is_empty() {
            list.parameters.places.sort_by_key(|entry| entry.0);
            list.parameters.digest = digest(&list.parameters.places);
        }
        lists.push(list);
    }
    Ok(lists)
}

fn group(place: u64, mut fields: Fields, types: &Types) -> Result<Group> {
    let (mut function, mut parameter) = (FunctionAttributes::default(), Parameter::default());
    while !fields.is_empty() {
        let (kind, value) = match fields.next()? {
            0 | 5 => (fields.next()?, 0),
            1 | 6 => (fields.next()?, fields.next()?),
            form @ (3 | 4) => {
                let name = fields.text_to_nul()?;
                function.add_named(&name, &if form == 4 { fields.text_to_nul()? } else { String::new() });
                continue;
            }
            // A range of values, or a list of ranges.
            form @ (7 | 8) => {
                fields.next()?;
                let count = if form == 8 { fields.next()? } else { 1 };
                let bits = fields.next()?;
                (0..count).try_for_each(|_| fields.skip_range(bits))?;
                continue;
            }
            _ => return Err(corrupt("an attribute has an unknown form")),
        };
        if place == FUNCTION_PLACE { function.add(kind, value) } else { parameter.add(kind, value, types)? }
    }
    if let (Passing::ByVal { align, .. }, Some(stated)) = (&mut parameter.passing, parameter.align) {
        *align = stated;
    }
    Ok(if place == FUNCTION_PLACE { Group::Function(function) } else { Group::Parameter(place, parameter) })
}

impl Parameter {
    fn add(&mut self, kind: u64, value: u64, types: &Types) -> Result<()> {
        match kind {
            kind::ALIGN => self.align = Some(Align::of(value)),
            kind::ELEMENT_TYPE => self.element_size = types.get(value)?.size,
            kind::IN_REGISTER => self.in_register = true,
            kind::NO_ALIAS => self.no_alias = true,
            kind::NON_NULL | kind::DEREFERENCEABLE => self.non_null = true,
            kind::SIGN_EXTEND => self.passing = Passing::SignExtend,
            kind::ZERO_EXTEND => self.passing = Passing::ZeroExtend,
            kind::STRUCT_RETURN => self.passing = Passing::StructReturn,
            kind::ALIGN_STACK if value > 8 => self.passing = Passing::Group { parts: 1, align: Align::of(value) },
            kind::ALIGN_STACK => {}
            kind::BY_VALUE => {
                let ty = types.get(value)?;
                match i32::try_from(ty.size) {
                    Ok(size) => self.passing = Passing::ByVal { size: size as u32, align: Align::of(ty.align) },
                    Err(_) => self.refused = Some("byval on 2 GiB or more"),
                }
            }
            _ => self.refused = self.refused.or(refused(kind)),
        }
        Ok(())
    }
}

impl FunctionAttributes {
    fn add(&mut self, kind: u64, value: u64) {
        match kind {
            kind::ALWAYS_INLINE => {
                (self.code.inline, self.traits) = (Inline::Always, self.traits | CallTraits::ALWAYS_INLINE)
            }
            kind::NO_INLINE => (self.code.inline, self.traits) = (Inline::Never, self.traits | CallTraits::NO_INLINE),
            kind::INLINE_HINT if self.code.inline == Inline::Auto => self.code.inline = Inline::Hint,
            kind::MIN_SIZE | kind::OPTIMIZE_SIZE => self.code.optimize_size = true,
            kind::OPTIMIZE_NONE => self.code.no_optimize = true,
            kind::NAKED => self.is_naked = true,
            kind::NO_RED_ZONE => self.code.no_red_zone = true,
            kind::NO_BUILTIN | kind::STRICT_FLOATS => self.traits |= CallTraits::NO_BUILTIN,
            kind::PROTECT => self.code.stack_protector = StackProtector::Basic,
            kind::PROTECT_STRONG => self.code.stack_protector = StackProtector::Strong,
            kind::PROTECT_ALL => self.code.stack_protector = StackProtector::All,
            kind::NO_TRACK => self.traits |= CallTraits::NO_TRACK,
            kind::NO_RETURN => self.traits |= CallTraits::NO_RETURN,
            kind::NO_UNWIND => self.traits |= CallTraits::NO_UNWIND,
            kind::RETURNS_TWICE => self.traits |= CallTraits::RETURNS_TWICE,
            kind::COLD => self.traits |= CallTraits::COLD,
            kind::WILL_RETURN => self.traits |= CallTraits::WILL_RETURN,
            kind::MEMORY => {
                // A read bit and a write bit for each kind of memory, the arguments' first. The top byte is a version.
                const READS: u64 = 0x55_5555_5555_5555;
                self.traits.set(CallTraits::NO_READ, value & READS == 0);
                self.traits.set(CallTraits::NO_WRITE, value & READS << 1 == 0);
                self.traits.set(CallTraits::ARG_MEMORY, value << 8 >> 10 == 0);
            }
            _ => self.refused = self.refused.take().or(refused(kind).map(String::from)),
        }
    }

    fn add_named(&mut self, name: &str, value: &str) {
        match (name, value) {
            ("target-features", _) => self.code.features = value.into(),
            ("target-cpu", _) => self.cpu = value.into(),
            ("probe-stack", "inline-asm") => self.code.probe_stack = true,
            ("stack-probe-size", _) if value.parse().is_ok_and(|size: u64| size >= 4096) => {}
            // Named attributes come after the numbered ones.
            ("stack-protector-buffer-size", _) => {
                if self.code.stack_protector == StackProtector::Basic && value.parse().is_ok_and(|size: u64| size < 8) {
                    self.code.stack_protector = StackProtector::Strong;
                }
            }
            ("frame-pointer", _) => {
                (self.code.frame_pointer, self.code.no_leaf_frame) = (value != "none", value.starts_with("non-leaf"));
            }
            ("disable-tail-calls", "true") => self.call_traits |= CallTraits::NO_TAIL,
            _ if name.starts_with("no-builtin") => self.call_traits |= CallTraits::NO_BUILTIN,
            _ if value == "false" || name.ends_with("-fp-math") || ADVISORY.contains(&name) => {}
            _ => self.refused = Some(format!("\"{name}\"")),
        }
    }
}

/// Attributes that only permit or advise, so that code is right without them.
const ADVISORY: &[&str] = &[
    "alloc-family",
    "alloc-variant-zeroed",
    "denormal-fp-math-f32",
    "less-precise-fpmad",
    "min-legal-vector-width",
    "modular-format",
    "no-inline-line-tables",
    "no-trapping-math",
    "prefer-vector-width",
    "reciprocal-estimates",
    "sample-profile-suffix-elision-policy",
    "tune-cpu",
    "use-soft-float",
    "warn-stack-size",
];

/// Names an attribute that changes code or calls in a way that Weir does not implement.
fn refused(kind: u64) -> Option<&'static str> {
    Some(match kind {
        8 => "nest",
        13 => "noimplicitfloat",
        25 => "alignstack",
        30..=32 | 55 | 64 | 93 | 96 | 97 | 101 | 104 => "sanitize (a sanitizer)",
        38 => "inalloca",
        40 => "jumptable",
        44 => "safestack",
        46 | 47 | 75 => "of a Swift parameter",
        58 => "shadowcallstack",
        59 => "speculative_load_hardening",
        65 => "preallocated",
        69 => "byref",
        83 => "presplitcoroutine (a coroutine)",
        84 => "fn_ret_thunk_extern",
        95 => "hybrid_patchable",
        106.. => "of a newer LLVM",
        _ => return None,
    })
}

mod kind {
    pub const ALIGN: u64 = 1;
    pub const ALWAYS_INLINE: u64 = 2;
    pub const BY_VALUE: u64 = 3;
    pub const INLINE_HINT: u64 = 4;
    pub const IN_REGISTER: u64 = 5;
    pub const MIN_SIZE: u64 = 6;
    pub const NAKED: u64 = 7;
    pub const NO_ALIAS: u64 = 9;
    pub const NO_BUILTIN: u64 = 10;
    pub const NO_INLINE: u64 = 14;
    pub const NO_RED_ZONE: u64 = 16;
    pub const NO_RETURN: u64 = 17;
    pub const NO_UNWIND: u64 = 18;
    pub const OPTIMIZE_SIZE: u64 = 19;
    pub const RETURNS_TWICE: u64 = 23;
    pub const SIGN_EXTEND: u64 = 24;
    pub const ALIGN_STACK: u64 = 25;
    pub const PROTECT: u64 = 26;
    pub const PROTECT_ALL: u64 = 27;
    pub const PROTECT_STRONG: u64 = 28;
    pub const STRUCT_RETURN: u64 = 29;
    pub const ZERO_EXTEND: u64 = 34;
    pub const COLD: u64 = 36;
    pub const OPTIMIZE_NONE: u64 = 37;
    pub const NON_NULL: u64 = 39;
    pub const DEREFERENCEABLE: u64 = 41;
    pub const STRICT_FLOATS: u64 = 54;
    pub const NO_TRACK: u64 = 56;
    pub const WILL_RETURN: u64 = 61;
    pub const ELEMENT_TYPE: u64 = 77;
    pub const MEMORY: u64 = 86;
}
