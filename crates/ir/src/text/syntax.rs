//! What the printer and the parser must agree on: keywords, and what the text may leave out.

use crate::{
    Arrays, Attributes, Block, Class, Convention, Field, Function, Heat, Inline, Linkage, OpRow, Param, Passing,
    RelocationModel, SignedReturn, SlotKind, StackProtector, Stage, SymbolInfo, Target, TlsModel, Type, ValueData,
    Visibility, op,
};

/// The version of the format.
pub const VERSION: u32 = 1;

/// An enumeration whose values are words of the text.
pub(super) trait Keyword: Copy + PartialEq + 'static {
    const WORDS: &[(Self, &str)];

    fn word(self) -> &'static str {
        Self::WORDS.iter().find(|entry| entry.0 == self).map_or("", |entry| entry.1)
    }
}

macro_rules! keywords {
    ($($ty:ident { $($value:ident $word:literal)* })*) => {$(
        impl Keyword for $ty {
            const WORDS: &[(Self, &str)] = &[$((Self::$value, $word)),*];
        }
    )*};
}

keywords! {
    Stage { Generic "generic" Lowered "lowered" Allocated "allocated" }
    Inline { Auto "auto" Hint "hint" Always "always" Never "never" }
    SlotKind { Local "local" Spill "spill" Incoming "incoming" Outgoing "outgoing" Buffer "buffer" Guard "guard" Landing "landing" }
    Arrays { None "no_array" Small "small_array" Large "large_array" }
    StackProtector { None "none" Basic "basic" Strong "strong" All "all" }
    SignedReturn { Never "never" Saved "saved" Always "always" }
    Convention {
        C "c" Weir "weir" Llvm "llvm" Registers "registers" Windows "windows"
        PreserveMost "preserve_most" PreserveAll "preserve_all" PreserveNone "preserve_none" Interrupt "interrupt"
    }
    Passing { Plain "plain" SignExtend "signext" ZeroExtend "zeroext" StructReturn "sret" Context "context" }
    RelocationModel { Static "static" Pie "pie" Pic "pic" }
    Visibility { Default "default" Hidden "hidden" Protected "protected" }
    TlsModel {
        GeneralDynamic "general_dynamic" LocalDynamic "local_dynamic" InitialExec "initial_exec" LocalExec "local_exec"
    }
    Heat { Unknown "unknown" Cold "cold" Warm "warm" Hot "hot" }
    Linkage {
        External "external" Internal "internal" Private "private" Weak "weak" WeakOdr "weak_odr" LinkOnce "link_once"
        LinkOnceOdr "link_once_odr" Common "common" AvailableExternally "available_externally"
    }
}

/// The attributes that are on when their word is there.
pub(super) fn attribute_switches(attributes: &mut Attributes) -> [(&'static str, &mut bool); 18] {
    let Attributes {
        no_optimize,
        optimize_size,
        frame_pointer,
        no_leaf_frame,
        no_red_zone,
        probe_stack,
        mark_branch_targets,
        no_plt,
        sets_jump,
        assembly_calls,
        collected,
        write_barriers,
        no_jump_tables,
        realign_stack,
        cleared_registers,
        signed_return: _,
        patch_entry: _,
        patch_prefix: _,
        type_mark: _,
        probes: _,
        heat: _,
        peak: _,
        stack_protector: _,
        inline: _,
        features: _,
    } = attributes;
    [
        ("no_optimize", no_optimize),
        ("optimize_size", optimize_size),
        ("frame_pointer", frame_pointer),
        ("no_leaf_frame", no_leaf_frame),
        ("no_red_zone", no_red_zone),
        ("probe_stack", probe_stack),
        ("mark_branch_targets", mark_branch_targets),
        ("no_plt", no_plt),
        ("sets_jump", sets_jump),
        ("assembly_calls", assembly_calls),
        ("collected", collected),
        ("write_barriers", write_barriers),
        ("no_jump_tables", no_jump_tables),
        ("realign_stack", realign_stack),
        ("clear_registers", &mut cleared_registers.any),
        ("clear_only_used", &mut cleared_registers.only_used),
        ("clear_only_words", &mut cleared_registers.only_words),
        ("clear_only_parameters", &mut cleared_registers.only_parameters),
    ]
}

pub(super) fn symbol_switches(info: &mut SymbolInfo) -> [(&'static str, &mut bool); 8] {
    [
        ("dso_local", &mut info.dso_local),
        ("unnamed_addr", &mut info.unnamed_addr),
        ("used", &mut info.used),
        ("retain", &mut info.retain),
        ("interposable", &mut info.interposable),
        ("indirect", &mut info.indirect),
        ("far", &mut info.far),
        ("zero_filled", &mut info.zero_filled),
    ]
}

pub(super) fn is_name_char(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '.')
}

/// Whether the op's fields may be left out when they are zero.
pub(super) fn may_omit_fields(row: &OpRow) -> bool {
    matches!(row.fields, [] | [Field { name: "offset" | "hint", .. }])
}

/// The only type of a class, if it has just one.
pub(super) fn sole_type(target: &Target, class: Class) -> Option<Type> {
    match class {
        Class::Bool => Some(Type::BOOL),
        Class::Ptr => Some(target.pointer),
        Class::Mem => Some(Type::MEM),
        Class::Flags => Some(Type::FLAGS),
        Class::Void => Some(Type::VOID),
        _ => None,
    }
}

/// The type of a number without one, as operand `index` of `count`. `first` is the type of the first operand.
pub(super) fn implied_type(
    f: &Function,
    data: &ValueData,
    index: usize,
    count: usize,
    first: Option<Type>,
) -> Option<Type> {
    let listed = |params: &[Param], index: usize| params.get(index).map(|param| param.ty);
    match (data.op, index) {
        (op::PtrAdd, 1) | (op::JumpTable | op::Alloca, 0) => Some(f.target.word()),
        (op::Return, _) => listed(&f.signature.results, index),
        (op::Make, _) => f.aggregates.get(data.ty.as_aggregate()?)?.fields.get(index).map(|field| field.0),
        (op::Call | op::TailCall | op::Invoke, 1..) => {
            listed(&f.signatures.get(data.reference.signature()?)?.params, index - 1)
        }
        _ => match f.target.row(data.op).operand(index, count)?.class {
            Class::LikeResult => Some(data.ty),
            Class::LikeFirst => first,
            class => sole_type(f.target, class),
        },
    }
}

/// The edges into `block` in the order of the text, as indices into its predecessors.
pub(super) fn sorted_preds(f: &Function, block: Block) -> Vec<usize> {
    let preds = f.preds(block);
    let mut order: Vec<usize> = (0..preds.len()).collect();
    order.sort_by_key(|&index| (preds[index].block, preds[index].index));
    order
}
