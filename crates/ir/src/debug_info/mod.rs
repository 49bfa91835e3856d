//! What a debugger knows of the source: files, types, variables, scopes and lines.
//!
//! It lives beside the functions and no pass reads it, so moving a line compiles nothing. A function's IR refers to
//! it only by its [`Pos`](crate::Pos) and [`Variable`](crate::Variable) ids. Tags, encodings and languages are
//! DWARF's own.

mod function;

use cranelift_entity::PrimaryMap;
pub use gimli::constants::{self as dw, DwAte, DwLang, DwTag};
use serde::{Deserialize, Serialize};

pub use self::function::*;
use crate::{Name, Variable, entities::entities};

entities! {
    FileId "file";
    NodeId "node";
    /// A lexical scope of one function.
    ScopeId "scope";
}

/// The description of a module. Each function's [`FunctionSource`] refers to its files and nodes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DebugInfo {
    pub unit: CompileUnit,
    pub files: PrimaryMap<FileId, SourceFile>,
    /// A graph, with cycles and of any depth. Some nodes may be of no use to anything.
    pub nodes: PrimaryMap<NodeId, Node>,
    /// Types, enumerations and imports that are described even if nothing uses them.
    pub retained: Vec<NodeId>,
    /// Variables with static storage, those inside functions too.
    pub globals: Vec<GlobalVariable>,
    /// The `subprogram` of functions that are called here and defined elsewhere.
    pub declarations: Vec<(Name, NodeId)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CompileUnit {
    pub producer: String,
    pub language: DwLang,
    /// The main file. Its directory is the one that the compiler ran in.
    pub file: FileId,
    /// With 0 the object gets no DWARF, and the positions serve only messages.
    pub dwarf_version: u16,
    pub is_optimized: bool,
    pub line_tables_only: bool,
}

impl Default for CompileUnit {
    fn default() -> Self {
        Self {
            producer: String::new(),
            language: dw::DW_LANG_C11,
            file: FileId::NONE,
            dwarf_version: 5,
            is_optimized: false,
            line_tables_only: false,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct SourceFile {
    /// Absolute, or relative to `directory`. Both are made by [`path_text`] if they may not be UTF-8.
    pub name: String,
    /// May be empty.
    pub directory: String,
    pub md5: Option<[u8; 16]>,
}

/// A type, a part of one, a namespace or a declaration. An id that is `NONE` is absent; as a type it is `void`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    pub tag: DwTag,
    pub name: Option<Name>,
    pub linkage_name: Option<Name>,
    /// Where it is declared. For a node among the `children` of a composite type, that list is what counts.
    pub parent: Parent,
    pub file: FileId,
    pub line: u32,
    /// In bits, or zero if it is not stated. [`DebugInfo::size_of`] looks through typedefs and qualifiers.
    pub size: u64,
    /// In bytes, if the source asks for an alignment.
    pub align: u32,
    /// Of a member or base class, in bits. For a virtual base, how many bytes before the virtual table its offset is.
    pub offset: u64,
    /// The type of a variable or member; what a type points to, qualifies, holds or returns; the `subroutine_type`
    /// of a `subprogram`; what an import names.
    pub base: NodeId,
    /// Members, base classes, methods, enumerators, subranges, variant parts and template parameters. For a
    /// `subroutine_type`, the types of its parameters.
    pub children: Vec<NodeId>,
    /// Of a `base_type`; otherwise zero.
    pub encoding: DwAte,
    /// Of an enumerator, a constant (a float as its bits) or a template parameter. For a member of a
    /// `variant_part`, the discriminant that selects it. For a virtual method, its index in the table.
    pub value: Option<i128>,
    /// Of a `subrange_type`.
    pub count: Count,
    /// The declaration of a method or static member that this defines; the class of a `ptr_to_member_type`; the
    /// holder of a class's virtual table; the discriminant member of a `variant_part`.
    pub related: NodeId,
    pub flags: NodeFlags,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Parent {
    #[default]
    Unit,
    /// A namespace or a composite type.
    Node(NodeId),
    /// A scope of the function with this symbol name. The object may hold no code of that function.
    Function(Name, ScopeId),
}

/// How many elements a dimension of an array has.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Count {
    #[default]
    Unknown,
    Fixed(u64),
    /// What a variable of the function with this symbol name holds.
    Variable(Name, Variable),
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct NodeFlags: u32 {
        /// Not a definition.
        const DECLARATION = 1;
        /// Visible outside the unit.
        const EXTERNAL = 1 << 1;
        const ARTIFICIAL = 1 << 2;
        const PROTOTYPED = 1 << 3;
        const VARIADIC = 1 << 4;
        const NO_RETURN = 1 << 5;
        const BIT_FIELD = 1 << 6;
        /// A member that takes no room in its class.
        const STATIC = 1 << 7;
        const VIRTUAL = 1 << 8;
        const PUBLIC = 1 << 9;
        const PROTECTED = 1 << 10;
        const PRIVATE = 1 << 11;
        /// An array that is a SIMD vector.
        const VECTOR = 1 << 12;
        const ENUM_CLASS = 1 << 13;
        /// The `value` is not signed.
        const UNSIGNED = 1 << 14;
        /// The `this` of a method.
        const OBJECT_POINTER = 1 << 15;
        /// An inline namespace, or an anonymous member whose names are its parent's.
        const EXPORTS_NAMES = 1 << 16;
        const PASS_BY_VALUE = 1 << 17;
        const PASS_BY_REFERENCE = 1 << 18;
        /// Where the program starts.
        const MAIN = 1 << 19;
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GlobalVariable {
    /// A `variable`.
    pub node: NodeId,
    /// The symbol that holds it, which says whether it is thread-local and which the object may leave out. A
    /// constant has none, but a `value`.
    pub symbol: Option<Name>,
}

impl Node {
    pub fn new(tag: DwTag) -> Self {
        Self {
            tag,
            name: None,
            linkage_name: None,
            parent: Parent::Unit,
            file: FileId::NONE,
            line: 0,
            size: 0,
            align: 0,
            offset: 0,
            base: NodeId::NONE,
            children: Vec::new(),
            encoding: DwAte(0),
            value: None,
            count: Count::Unknown,
            related: NodeId::NONE,
            flags: NodeFlags::empty(),
        }
    }

    pub fn named(tag: DwTag, name: &str) -> Self {
        Self { name: Some(name.into()), ..Self::new(tag) }
    }
}

/// How many typedefs and qualifiers are looked through. A cycle of them ends here too.
pub const MAX_ALIASES: usize = 256;

/// Whether a type with this tag has the size of its base.
pub fn is_alias(tag: DwTag) -> bool {
    use dw::{DW_TAG_atomic_type, DW_TAG_const_type, DW_TAG_restrict_type, DW_TAG_typedef, DW_TAG_volatile_type};
    [DW_TAG_typedef, DW_TAG_const_type, DW_TAG_volatile_type, DW_TAG_restrict_type, DW_TAG_atomic_type].contains(&tag)
}

impl DebugInfo {
    /// The size of a type in bytes, if it is known and fixed.
    pub fn size_of(&self, ty: NodeId) -> Option<u64> {
        self.sized(ty).filter(|sized| sized.size != 0).map(|sized| sized.size.div_ceil(8))
    }

    pub fn is_float(&self, ty: NodeId) -> bool {
        self.sized(ty).is_some_and(|sized| sized.encoding == dw::DW_ATE_float)
    }

    fn sized(&self, ty: NodeId) -> Option<&Node> {
        let bases = std::iter::successors(self.nodes.get(ty), |node| self.nodes.get(node.base));
        bases.take(MAX_ALIASES).find(|node| node.size != 0 || !is_alias(node.tag))
    }
}

impl SourceFile {
    pub fn path(&self) -> std::path::PathBuf {
        use std::os::unix::ffi::OsStringExt;
        [&self.directory, &self.name].map(|part| std::ffi::OsString::from_vec(path_bytes(part))).iter().collect()
    }
}

/// A byte of a path that is not UTF-8 is kept as this character of private use, plus the byte.
const RAW_BYTE_BASE: u32 = 0x10_fe00;

fn raw_byte(character: char) -> Option<u8> {
    u32::from(character).checked_sub(RAW_BYTE_BASE)?.try_into().ok()
}

/// A path as text from which [`path_bytes`] gets the same bytes back.
pub fn path_text(path: &[u8]) -> String {
    let escaped =
        |bytes: &[u8]| bytes.iter().filter_map(|&byte| char::from_u32(RAW_BYTE_BASE + u32::from(byte))).collect();
    let part = |chunk: std::str::Utf8Chunk| -> [String; 2] {
        let needs_escapes = chunk.valid().chars().any(|character| raw_byte(character).is_some());
        [if needs_escapes { escaped(chunk.valid().as_bytes()) } else { chunk.valid().into() }, escaped(chunk.invalid())]
    };
    path.utf8_chunks().flat_map(part).collect()
}

pub fn path_bytes(text: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    for character in text.chars() {
        match raw_byte(character) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
    bytes
}
