//! The numbers that the bitcode format assigns, as listed in LLVM's `LLVMBitCodes.h`.

/// The kinds of blocks.
pub mod block_id {
    pub const INFO: u64 = 0;
    pub const MODULE: u64 = 8;
    pub const ATTRIBUTE_LISTS: u64 = 9;
    pub const ATTRIBUTE_GROUPS: u64 = 10;
    pub const CONSTANTS: u64 = 11;
    pub const FUNCTION: u64 = 12;
    pub const IDENTIFICATION: u64 = 13;
    pub const VALUE_NAMES: u64 = 14;
    pub const METADATA: u64 = 15;
    pub const ATTACHMENTS: u64 = 16;
    pub const TYPES: u64 = 17;
    pub const METADATA_KINDS: u64 = 22;
    pub const STRING_TABLE: u64 = 23;
}

/// Records of the module block.
pub mod module_code {
    pub const VERSION: u64 = 1;
    pub const TRIPLE: u64 = 2;
    pub const DATA_LAYOUT: u64 = 3;
    pub const ASSEMBLY: u64 = 4;
    pub const SECTION_NAME: u64 = 5;
    pub const VARIABLE: u64 = 7;
    pub const FUNCTION: u64 = 8;
    pub const COMDAT: u64 = 12;
    pub const ALIAS: u64 = 14;
    pub const SOURCE_NAME: u64 = 16;
    pub const IFUNC: u64 = 18;
}

/// Records of the type table.
pub mod type_code {
    pub const COUNT: u64 = 1;
    pub const VOID: u64 = 2;
    pub const FLOAT: u64 = 3;
    pub const DOUBLE: u64 = 4;
    pub const OPAQUE: u64 = 6;
    pub const INTEGER: u64 = 7;
    pub const HALF: u64 = 10;
    pub const ARRAY: u64 = 11;
    pub const VECTOR: u64 = 12;
    pub const X86_FP80: u64 = 13;
    pub const FP128: u64 = 14;
    pub const PPC_FP128: u64 = 15;
    pub const METADATA: u64 = 16;
    pub const STRUCT: u64 = 18;
    pub const STRUCT_NAME: u64 = 19;
    pub const NAMED_STRUCT: u64 = 20;
    pub const FUNCTION: u64 = 21;
    pub const TOKEN: u64 = 22;
    pub const BFLOAT: u64 = 23;
    pub const POINTER: u64 = 25;
}

/// Records of a constants block.
pub mod constant_code {
    pub const SET_TYPE: u64 = 1;
    pub const NULL: u64 = 2;
    pub const UNDEF: u64 = 3;
    pub const INTEGER: u64 = 4;
    pub const WIDE_INTEGER: u64 = 5;
    pub const FLOAT: u64 = 6;
    pub const AGGREGATE: u64 = 7;
    pub const STRING: u64 = 8;
    pub const C_STRING: u64 = 9;
    pub const BINARY: u64 = 10;
    pub const CAST: u64 = 11;
    pub const BLOCK_ADDRESS: u64 = 21;
    pub const DATA: u64 = 22;
    pub const POISON: u64 = 26;
    pub const DSO_LOCAL_EQUIVALENT: u64 = 27;
    pub const NO_CFI: u64 = 29;
    pub const ASSEMBLY: u64 = 30;
    pub const GEP_IN_RANGE: u64 = 31;
    pub const GEP: u64 = 32;
}

/// Records of a metadata block.
pub mod metadata_code {
    pub const VALUE: u64 = 2;
    pub const NODE: u64 = 3;
    pub const NAME: u64 = 4;
    pub const DISTINCT_NODE: u64 = 5;
    pub const KIND: u64 = 6;
    pub const NAMED_NODE: u64 = 10;
    pub const STRINGS: u64 = 35;
    pub const GLOBAL_ATTACHMENT: u64 = 36;
    pub const INDEX_OFFSET: u64 = 38;
    pub const INDEX: u64 = 39;
    // Debug information.
    pub const LOCATION: u64 = 7;
    pub const SUBRANGE: u64 = 13;
    pub const ENUMERATOR: u64 = 14;
    pub const BASIC_TYPE: u64 = 15;
    pub const FILE: u64 = 16;
    pub const DERIVED_TYPE: u64 = 17;
    pub const COMPOSITE_TYPE: u64 = 18;
    pub const SUBROUTINE_TYPE: u64 = 19;
    pub const COMPILE_UNIT: u64 = 20;
    pub const SUBPROGRAM: u64 = 21;
    pub const LEXICAL_BLOCK: u64 = 22;
    pub const LEXICAL_BLOCK_FILE: u64 = 23;
    pub const NAMESPACE: u64 = 24;
    pub const TEMPLATE_TYPE: u64 = 25;
    pub const TEMPLATE_VALUE: u64 = 26;
    pub const GLOBAL_VARIABLE: u64 = 27;
    pub const LOCAL_VARIABLE: u64 = 28;
    pub const EXPRESSION: u64 = 29;
    pub const IMPORT: u64 = 31;
    pub const GLOBAL_EXPRESSION: u64 = 37;
    pub const LABEL: u64 = 40;
}

/// Operations of a debug expression.
pub mod dwarf_op {
    pub const DEREF: u64 = 0x06;
    pub const CONST_UNSIGNED: u64 = 0x10;
    pub const CONST_SIGNED: u64 = 0x11;
    pub const PLUS_CONSTANT: u64 = 0x23;
    pub const STACK_VALUE: u64 = 0x9f;
    pub const FRAGMENT: u64 = 0x1000;
}

/// The kinds of attachment whose numbers are fixed.
pub mod metadata_kind {
    pub const DEBUG: u64 = 0;
    pub const TBAA: u64 = 1;
    pub const PROFILE: u64 = 2;
    pub const NON_NULL: u64 = 11;
    pub const LOOP: u64 = 18;
    pub const FUNCTION_TYPE: u64 = 32;
    pub const OUTSIDE_FRAME: u64 = 39;
}

/// Records of a function block.
pub mod function_code {
    pub const DECLARE_BLOCKS: u64 = 1;
    pub const BINARY: u64 = 2;
    pub const CAST: u64 = 3;
    pub const EXTRACT_ELEMENT: u64 = 6;
    pub const INSERT_ELEMENT: u64 = 7;
    pub const SHUFFLE: u64 = 8;
    pub const RETURN: u64 = 10;
    pub const BRANCH: u64 = 11;
    pub const SWITCH: u64 = 12;
    pub const INVOKE: u64 = 13;
    pub const UNREACHABLE: u64 = 15;
    pub const PHI: u64 = 16;
    pub const ALLOCA: u64 = 19;
    pub const LOAD: u64 = 20;
    pub const VA_ARG: u64 = 23;
    pub const EXTRACT_VALUE: u64 = 26;
    pub const INSERT_VALUE: u64 = 27;
    pub const COMPARE: u64 = 28;
    pub const SELECT: u64 = 29;
    pub const INDIRECT_BRANCH: u64 = 31;
    pub const DEBUG_LOCATION_AGAIN: u64 = 33;
    pub const CALL: u64 = 34;
    pub const DEBUG_LOCATION: u64 = 35;
    pub const FENCE: u64 = 36;
    pub const RESUME: u64 = 39;
    pub const ATOMIC_LOAD: u64 = 41;
    pub const GEP: u64 = 43;
    pub const STORE: u64 = 44;
    pub const ATOMIC_STORE: u64 = 45;
    pub const COMPARE_EXCHANGE: u64 = 46;
    pub const LANDING_PAD: u64 = 47;
    pub const OPERAND_BUNDLE: u64 = 55;
    pub const UNARY: u64 = 56;
    pub const CALL_BRANCH: u64 = 57;
    pub const FREEZE: u64 = 58;
    pub const ATOMIC_UPDATE: u64 = 59;
    pub const BLOCK_ADDRESS_USERS: u64 = 60;
    pub const FIRST_DEBUG_RECORD: u64 = 61;
    pub const DEBUG_DECLARE: u64 = 62;
    pub const DEBUG_ASSIGN: u64 = 63;
    pub const DEBUG_SIMPLE_VALUE: u64 = 64;
    pub const DEBUG_LABEL: u64 = 65;
    pub const LAST_DEBUG_RECORD: u64 = 66;
}

/// The operators of casts.
pub mod cast {
    pub const TRUNC: u64 = 0;
    pub const ZEXT: u64 = 1;
    pub const SEXT: u64 = 2;
    pub const FP_TO_UI: u64 = 3;
    pub const FP_TO_SI: u64 = 4;
    pub const UI_TO_FP: u64 = 5;
    pub const SI_TO_FP: u64 = 6;
    pub const FP_TRUNC: u64 = 7;
    pub const FP_EXT: u64 = 8;
    pub const PTR_TO_INT: u64 = 9;
    pub const INT_TO_PTR: u64 = 10;
    pub const BITCAST: u64 = 11;
    pub const ADDRESS_SPACE: u64 = 12;
    pub const PTR_TO_ADDR: u64 = 13;
}

/// Binary operators. Floats use the signed ones.
pub mod binary {
    pub const ADD: u64 = 0;
    pub const SUB: u64 = 1;
    pub const MUL: u64 = 2;
    pub const UDIV: u64 = 3;
    pub const SDIV: u64 = 4;
    pub const UREM: u64 = 5;
    pub const SREM: u64 = 6;
    pub const SHL: u64 = 7;
    pub const LSHR: u64 = 8;
    pub const ASHR: u64 = 9;
    pub const AND: u64 = 10;
    pub const OR: u64 = 11;
    pub const XOR: u64 = 12;
}
