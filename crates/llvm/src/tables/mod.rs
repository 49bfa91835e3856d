//! What becomes of each attribute, module flag, kind of metadata and part of a record. What no table lists is refused.

use weir_ir::support::{Support, SupportTable};

use crate::error::{Result, unsupported};

pub static ATTRIBUTES: SupportTable = SupportTable::new(&[include_str!("attributes.txt")]);
pub static MODULE_FLAGS: SupportTable = SupportTable::new(&[include_str!("module_flags.txt")]);
pub static METADATA: SupportTable = SupportTable::new(&[include_str!("metadata.txt")]);
static RECORDS: SupportTable = SupportTable::new(&[include_str!("records.txt")]);

/// Fails unless Weir accepts the `kind` of thing that is called `name`.
pub fn require(support: Support, kind: &str, name: &str) -> Result<()> {
    if support.is_accepted() { Ok(()) } else { Err(unsupported(format!("{kind} {}", support.describe(name)))) }
}

/// Parts of the format that are known by number.
pub struct Numbered {
    kind: &'static str,
    /// The name of each number from 0, or `-`.
    names: &'static str,
    /// A bit for each number that is accepted.
    accepted: std::sync::OnceLock<u64>,
}

impl Numbered {
    const fn new(kind: &'static str, names: &'static str) -> Self {
        Self { kind, names, accepted: std::sync::OnceLock::new() }
    }

    #[inline]
    pub fn check(&self, number: u64) -> Result<()> {
        let names = || self.names.split_ascii_whitespace();
        let bit = |(number, name)| u64::from(RECORDS.get(name).is_accepted()) << number;
        let accepted = self.accepted.get_or_init(|| names().enumerate().map(bit).sum());
        if number < u64::BITS.into() && accepted >> number & 1 != 0 {
            return Ok(());
        }
        match names().nth(number as usize).filter(|&name| name != "-") {
            Some(name) => require(RECORDS.get(name), self.kind, name),
            None => Err(unsupported(format!("{} number {number}", self.kind))),
        }
    }

    /// Checks each field that is not zero.
    pub fn check_fields(&self, fields: &[u64]) -> Result<()> {
        (0..).zip(fields).filter(|(_, field)| **field != 0).try_for_each(|(number, _)| self.check(number))
    }
}

pub static BLOCKS: Numbered = Numbered::new(
    "the block",
    "block.info - - - - - - - - block.attributes block.attribute_groups block.constants block.function -
    block.value_names block.metadata block.attachments block.types block.use_lists - block.summary block.bundle_tags
    block.metadata_kinds - block.full_summary - block.sync_scopes",
);

pub static MODULE_RECORDS: Numbered = Numbered::new(
    "the record",
    "- module.version module.triple module.data_layout module.assembly module.section_name - module.variable
    module.function - - module.collector_name module.comdat module.names_offset module.alias - module.source_name
    module.hash module.ifunc",
);

pub static NODES: Numbered = Numbered::new(
    "the metadata record",
    "- - node.value node.tuple node.name node.distinct_tuple node.kind node.location - - node.named - node.generic
    node.subrange node.enumerator node.basic_type node.file node.derived_type node.composite_type node.subroutine_type
    node.compile_unit node.subprogram node.lexical_block node.lexical_block_file node.namespace node.template_type
    node.template_value node.global_variable node.local_variable node.expression node.objc_property node.import
    node.module node.macro node.macro_file node.strings node.global_attachment node.global_expression node.index_offset
    node.index node.label node.string_type - - node.common_block node.generic_subrange node.argument_list
    node.assignment_id node.subrange_type node.fixed_point_type",
);

// The fields of symbols, after the two of the name.

pub static VARIABLE_FIELDS: Numbered = Numbered::new(
    "the field",
    "type flags initializer linkage alignment section visibility thread_local unnamed_addr externally_initialized
    dll_storage comdat variable_attributes dso_local partition_offset partition sanitizer code_model",
);

pub static FUNCTION_FIELDS: Numbered = Numbered::new(
    "the field",
    "type convention is_declaration linkage attributes alignment section visibility collector unnamed_addr prologue
    dll_storage comdat prefix personality dso_local address_space partition_offset partition",
);

pub static ALIAS_FIELDS: Numbered = Numbered::new(
    "the field",
    "type address_space target linkage visibility dll_storage thread_local unnamed_addr dso_local partition_offset partition",
);

pub static IFUNC_FIELDS: Numbered =
    Numbered::new("the field", "type address_space target linkage visibility dso_local partition_offset partition");

/// The built-in attributes, by their numbers in `LLVMBitCodes.h`.
#[rustfmt::skip]
pub const ATTRIBUTE_NAMES: &[&str] = &[
    "-", "align", "alwaysinline", "byval", "inlinehint", "inreg", "minsize", "naked", "nest", "noalias", "nobuiltin",
    "nocapture", "noduplicate", "noimplicitfloat", "noinline", "nonlazybind", "noredzone", "noreturn", "nounwind",
    "optsize", "readnone", "readonly", "returned", "returns_twice", "signext", "alignstack", "ssp", "sspreq",
    "sspstrong", "sret", "sanitize_address", "sanitize_thread", "sanitize_memory", "uwtable", "zeroext", "builtin",
    "cold", "optnone", "inalloca", "nonnull", "jumptable", "dereferenceable", "dereferenceable_or_null", "convergent",
    "safestack", "argmemonly", "swiftself", "swifterror", "norecurse", "inaccessiblememonly",
    "inaccessiblemem_or_argmemonly", "allocsize", "writeonly", "speculatable", "strictfp", "sanitize_hwaddress",
    "nocf_check", "optforfuzzing", "shadowcallstack", "speculative_load_hardening", "immarg", "willreturn", "nofree",
    "nosync", "sanitize_memtag", "preallocated", "nomerge", "null_pointer_is_valid", "noundef", "byref", "mustprogress",
    "nocallback", "hot", "noprofile", "vscale_range", "swiftasync", "nosanitize_coverage", "elementtype",
    "disable_sanitizer_instrumentation", "nosanitize_bounds", "allocalign", "allocptr", "allockind",
    "presplitcoroutine", "fn_ret_thunk_extern", "skipprofile", "memory", "nofpclass", "optdebug", "writable",
    "coro_only_destroy_when_complete", "dead_on_unwind", "range", "sanitize_numerical_stability", "initializes",
    "hybrid_patchable", "sanitize_realtime", "sanitize_realtime_blocking", "coro_elide_safe", "noext",
    "nodivergencesource", "sanitize_type", "captures", "dead_on_return", "sanitize_alloc_token",
    "nocreateundeforpoison",
];
