//! The attributes of functions and calls, reduced to those that Weir acts on.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHashMap;
use weir_ir::support::Support;
use weir_ir::{
    Align, Arrays, CallTraits, ClearedRegisters, Inline, Name, Passing, Probes, SignedReturn, StackProtector,
};

use crate::bitstream::{Block, Fields, Record};
use crate::digest::digest;
use crate::error::{Result, corrupt, unsupported};
use crate::tables::{ATTRIBUTE_NAMES, ATTRIBUTES};
use crate::types::Types;

/// The distance between the probes of a large frame.
const PROBED_BYTES: u64 = 4096;
const FUNCTION_PLACE: u64 = u32::MAX as u64;

#[derive(Clone, Default)]
pub struct Attributes {
    pub parameters: Parameters,
    pub function: FunctionAttributes,
    pub reports: Reports,
    pub sections: Sections,
}

/// Where `#pragma clang section` wants each kind of definition.
#[derive(Clone, Default)]
pub struct Sections {
    pub code: Option<Name>,
    pub zeros: Option<Name>,
    pub data: Option<Name>,
    pub read_only: Option<Name>,
    pub relocated: Option<Name>,
}

/// What the object must report about a function. It changes no code, and so no fingerprint.
#[derive(Clone, Default)]
pub struct Reports {
    pub call_error: Option<Name>,
    pub call_warning: Option<Name>,
    pub frame_limit: Option<u32>,
}

#[derive(Clone, Default, Hash)]
pub struct FunctionAttributes {
    pub traits: CallTraits,
    pub code: weir_ir::Attributes,
    /// What holds for each call that the function makes.
    pub call_traits: CallTraits,
    pub is_naked: bool,
    pub is_coroutine: bool,
    /// Those that it is not to get, whatever the flags say.
    pub barred_probes: Probes,
    /// It calls those of `-finstrument-functions`, also where it is inlined.
    pub has_hooks: bool,
    pub is_unprofiled: bool,
    pub cpu: String,
    /// The CPU may keep a second stack of return addresses.
    pub shadows_stack: bool,
    /// An attribute that asks for code which Weir does not make.
    pub refused: Option<String>,
    /// The same, for one that its callers would have to heed too.
    pub refused_in_calls: Option<String>,
    /// The places of the parameters whose product is the size of the result.
    size_places: Vec<u64>,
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
    pub sizes_result: bool,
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
    Function(Box<(FunctionAttributes, Reports, Sections)>),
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
                Group::Function(group) => (list.function, list.reports, list.sections) = (**group).clone(),
                Group::Parameter(_, parameter) if *parameter == Parameter::default() => {}
                Group::Parameter(place, parameter) => list.parameters.places.push((*place, *parameter)),
            }
        }
        for place in std::mem::take(&mut list.function.size_places) {
            let places = &mut list.parameters.places;
            match places.iter_mut().find(|entry| entry.0 == place) {
                Some((_, parameter)) => parameter.sizes_result = true,
                None => places.push((place, Parameter { sizes_result: true, ..Parameter::default() })),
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
    let (mut reports, mut sections) = (Reports::default(), Sections::default());
    while !fields.is_empty() {
        let (kind, value) = match fields.next()? {
            0 | 5 => (fields.next()?, 0),
            1 | 6 => (fields.next()?, fields.next()?),
            form @ (3 | 4) => {
                let name = fields.text_to_nul()?;
                let value = if form == 4 { fields.text_to_nul()? } else { String::new() };
                let support = ATTRIBUTES.get_with_value(&name, value.trim_start_matches(crate::globals::VERBATIM));
                if place != FUNCTION_PLACE && !support.is_accepted() {
                    return Err(unsupported(format!("the parameter attribute {}", support.describe(&name))));
                }
                function.note_support(&name, support);
                function.add_named(&name, &value);
                reports.add(&name, &value);
                sections.add(&name, &value);
                continue;
            }
            // A range of values, or a list of ranges.
            form @ (7 | 8) => {
                let kind = fields.next()?;
                let count = if form == 8 { fields.next()? } else { 1 };
                let bits = fields.next()?;
                (0..count).try_for_each(|_| fields.skip_range(bits))?;
                (kind, 0)
            }
            _ => return Err(corrupt("an attribute has an unknown form")),
        };
        let unknown = || unsupported(format!("the attribute with the number {kind}"));
        let name = *ATTRIBUTE_NAMES.get(kind as usize).ok_or_else(unknown)?;
        if place == FUNCTION_PLACE { function.add(name, value) } else { parameter.add(name, value, types)? }
    }
    if let (Passing::ByVal { align, .. }, Some(stated)) = (&mut parameter.passing, parameter.align) {
        *align = stated;
    }
    Ok(if place == FUNCTION_PLACE {
        Group::Function(Box::new((function, reports, sections)))
    } else {
        Group::Parameter(place, parameter)
    })
}

impl Parameter {
    fn add(&mut self, name: &'static str, value: u64, types: &Types) -> Result<()> {
        match name {
            "align" => self.align = Some(Align::of(value)),
            "elementtype" => self.element_size = types.get(value)?.size,
            "inreg" => self.in_register = true,
            "noalias" => self.no_alias = true,
            "nonnull" | "dereferenceable" => self.non_null = true,
            "signext" => self.passing = Passing::SignExtend,
            "zeroext" => self.passing = Passing::ZeroExtend,
            "sret" => self.passing = Passing::StructReturn,
            "alignstack" if value > 8 => self.passing = Passing::Group { parts: 1, align: Align::of(value) },
            "alignstack" => {}
            "byval" => {
                let ty = types.get(value)?;
                match i32::try_from(ty.size) {
                    Ok(size) => self.passing = Passing::ByVal { size: size as u32, align: Align::of(ty.align) },
                    Err(_) => self.refused = Some("byval on 2 GiB or more"),
                }
            }
            _ if ATTRIBUTES.get(name).is_accepted() => {}
            _ => self.refused = Some(name),
        }
        Ok(())
    }
}

impl FunctionAttributes {
    fn add(&mut self, name: &str, value: u64) {
        self.note_support(name, ATTRIBUTES.get(name));
        match name {
            "alignstack" => self.note_support(name, Support::RefusedInBody { what: "another kind of frame" }),
            "allocsize" => {
                // The indices of one or two parameters, where all ones stands for none.
                let indices = [value >> 32, value & u64::from(u32::MAX)];
                self.size_places =
                    indices.into_iter().filter(|&index| index != u32::MAX.into()).map(|index| index + 1).collect();
                // A parameter that counts twice cannot be marked.
                self.size_places.retain(|_| indices[0] != indices[1]);
            }
            "alwaysinline" => {
                (self.code.inline, self.traits) = (Inline::Always, self.traits | CallTraits::ALWAYS_INLINE)
            }
            "noinline" => (self.code.inline, self.traits) = (Inline::Never, self.traits | CallTraits::NO_INLINE),
            "inlinehint" if self.code.inline == Inline::Auto => self.code.inline = Inline::Hint,
            "minsize" | "optsize" => self.code.optimize_size = true,
            "optnone" => self.code.no_optimize = true,
            "presplitcoroutine" => self.is_coroutine = true,
            "sanitize_address" => self.code.probes |= Probes::ADDRESSES,
            "sanitize_thread" => self.code.probes |= Probes::RACES,
            "nosanitize_coverage" => self.barred_probes |= Probes::OF_FUZZER,
            "nosanitize_bounds" => self.barred_probes |= Probes::BOUNDS,
            "disable_sanitizer_instrumentation" => self.barred_probes = Probes::all(),
            "noprofile" | "skipprofile" => self.is_unprofiled = true,
            "naked" => self.is_naked = true,
            "noredzone" => self.code.no_red_zone = true,
            "nobuiltin" | "strictfp" => self.traits |= CallTraits::NO_BUILTIN,
            "ssp" => self.code.stack_protector = StackProtector::Basic,
            "sspstrong" => self.code.stack_protector = StackProtector::Strong,
            "sspreq" => self.code.stack_protector = StackProtector::All,
            "nocf_check" => self.traits |= CallTraits::NO_TRACK,
            "noreturn" => self.traits |= CallTraits::NO_RETURN,
            "nounwind" => self.traits |= CallTraits::NO_UNWIND,
            "returns_twice" => self.traits |= CallTraits::RETURNS_TWICE,
            "cold" => self.traits |= CallTraits::COLD,
            "willreturn" => self.traits |= CallTraits::WILL_RETURN,
            "memory" => {
                // A read bit and a write bit for each kind of memory, the arguments' first. The top byte is a version.
                const READS: u64 = 0x55_5555_5555_5555;
                self.traits.set(CallTraits::NO_READ, value & READS == 0);
                self.traits.set(CallTraits::NO_WRITE, value & READS << 1 == 0);
                self.traits.set(CallTraits::ARG_MEMORY, value << 8 >> 10 == 0);
            }
            _ => {}
        }
    }

    fn note_support(&mut self, name: &str, support: Support) {
        if support.is_accepted() {
            return;
        }
        self.refused.get_or_insert_with(|| support.describe(name));
        if !matches!(support, Support::RefusedInBody { .. }) {
            self.refused_in_calls.get_or_insert_with(|| support.describe(name));
        }
    }

    fn add_named(&mut self, name: &str, value: &str) {
        match (name, value) {
            ("target-features", _) => {
                self.code.features = value.into();
                self.code.no_jump_tables |= value.contains("+retpoline");
            }
            ("no-jump-tables", "true") => self.code.no_jump_tables = true,
            ("stackrealign", _) => self.code.realign_stack = true,
            ("branch-target-enforcement", "" | "true") => self.code.mark_branch_targets = true,
            ("guarded-control-stack", "" | "true") => self.shadows_stack = true,
            ("sign-return-address", "non-leaf") => self.code.signed_return = SignedReturn::Saved,
            ("sign-return-address", "all") => self.code.signed_return = SignedReturn::Always,
            ("zero-call-used-regs", _) if value != "skip" => {
                let [only_used, only_words, only_parameters] = ["used", "gpr", "arg"].map(|part| value.contains(part));
                self.code.cleared_registers = ClearedRegisters { any: true, only_used, only_words, only_parameters };
            }
            ("patchable-function-entry" | "patchable-function-prefix", _) => match value.parse() {
                Ok(count) if name.ends_with("entry") => self.code.patch_entry = count,
                Ok(count) => self.code.patch_prefix = count,
                Err(_) => {
                    self.note_support(name, Support::RefusedInBody { what: "more than 65,535 idle instructions" })
                }
            },
            ("instrument-function-entry", _) => self.has_hooks = true,
            ("instrument-function-entry-inlined", "__cyg_profile_func_enter") => self.code.probes |= Probes::HOOKS,
            ("instrument-function-entry-inlined", "__cyg_profile_func_enter_bare") => {
                self.code.probes |= Probes::BARE_HOOK
            }
            ("instrument-function-entry-inlined", _) => self.code.probes |= Probes::MCOUNT,
            ("target-cpu", _) => self.cpu = value.into(),
            ("probe-stack", "inline-asm") => self.code.probe_stack = true,
            ("stack-probe-size", _) if !value.parse().is_ok_and(|size: u64| size >= PROBED_BYTES) => {
                self.note_support(name, Support::RefusedInBody { what: "probes closer than a page" });
            }
            // Named attributes come after the numbered ones.
            ("stack-protector-buffer-size", _)
                if self.code.stack_protector == StackProtector::Basic
                    && value.parse().is_ok_and(|size: u64| size < Arrays::LARGE_BYTES) =>
            {
                self.code.stack_protector = StackProtector::Strong;
            }
            ("frame-pointer", _) => {
                (self.code.frame_pointer, self.code.no_leaf_frame) = (value != "none", value.starts_with("non-leaf"));
            }
            ("disable-tail-calls", "true") => self.call_traits |= CallTraits::NO_TAIL,
            _ if name.starts_with("no-builtin") => self.call_traits |= CallTraits::NO_BUILTIN,
            _ => {}
        }
    }
}

impl Reports {
    fn add(&mut self, name: &str, value: &str) {
        match name {
            "dontcall-error" => self.call_error = Some(value.into()),
            "dontcall-warn" => self.call_warning = Some(value.into()),
            "warn-stack-size" => self.frame_limit = value.parse().ok(),
            _ => {}
        }
    }
}

impl Sections {
    fn add(&mut self, name: &str, value: &str) {
        match name {
            "implicit-section-name" => self.code = Some(value.into()),
            "bss-section" => self.zeros = Some(value.into()),
            "data-section" => self.data = Some(value.into()),
            "rodata-section" => self.read_only = Some(value.into()),
            "relro-section" => self.relocated = Some(value.into()),
            _ => {}
        }
    }
}
