//! The layout of the records that describe files, types and declarations.
//!
//! A field that refers to other metadata is an operand: its number plus one, or zero for none.

use weir_ir::debug_info::{
    Count, FileId, Node, NodeFlags, NodeId, Parent, ScopeId, SourceFile,
    dw::{
        DW_TAG_GNU_template_parameter_pack, DW_TAG_enumerator, DW_TAG_inheritance, DW_TAG_namespace,
        DW_TAG_ptr_to_member_type, DW_TAG_subprogram, DW_TAG_subrange_type, DW_TAG_subroutine_type,
        DW_TAG_template_type_parameter, DW_TAG_variable, DwAte, DwTag,
    },
    path_text,
};
use weir_ir::{Name, Variable};

use crate::bitstream::signed;
use crate::codes::metadata_code as code;
use crate::error::{Result, corrupt, unsupported};
use crate::metadata::{DebugRecord, Index, Metadata};

/// The ids that the records of one metadata block get.
#[derive(Default)]
pub struct Numbering {
    /// For each item that is a file or a node.
    ids: Vec<u32>,
    /// The operands, in the order of their ids.
    pub files: Vec<u64>,
    pub nodes: Vec<u64>,
}

impl Numbering {
    /// A function's ids follow those of the `module`.
    pub fn new(index: &Index, module: Option<&Self>) -> Self {
        let (items, files, nodes) =
            module.map_or((0, 0, 0), |module| (module.ids.len(), module.files.len(), module.nodes.len()));
        let mut numbering = Self { ids: Vec::with_capacity(index.len()), ..Self::default() };
        for (operand, code) in (items as u64 + 1..).zip(index.codes()) {
            let (first, list) = match code {
                code::FILE => (files, &mut numbering.files),
                _ => (nodes, &mut numbering.nodes),
            };
            numbering.ids.push((first + list.len()) as u32);
            if code == code::FILE || is_node(code) {
                list.push(operand);
            }
        }
        numbering
    }
}

fn is_node(code: u64) -> bool {
    matches!(
        code,
        code::SUBRANGE
            | code::ENUMERATOR
            | code::BASIC_TYPE
            | code::DERIVED_TYPE
            | code::COMPOSITE_TYPE
            | code::SUBROUTINE_TYPE
            | code::SUBPROGRAM
            | code::NAMESPACE
            | code::TEMPLATE_TYPE
            | code::TEMPLATE_VALUE
            | code::GLOBAL_VARIABLE
            | code::IMPORT
    )
}

pub struct Converter<'a> {
    pub metadata: Metadata<'a>,
    pub module: &'a Numbering,
    pub local: &'a Numbering,
    /// The function that a scope or a local variable belongs to, and its id there.
    pub owner: &'a (dyn Fn(u64) -> Option<(Name, u32)> + Sync),
}

impl Converter<'_> {
    /// An entry of the module's table, where a subprogram never stands for code.
    pub fn table_node(&self, operand: u64) -> Result<Node> {
        let mut node = self.convert(&self.metadata.any_record(operand)?)?;
        if node.tag == DW_TAG_subprogram {
            node.flags |= NodeFlags::DECLARATION;
        }
        Ok(node)
    }

    pub fn convert(&self, record: &DebugRecord) -> Result<Node> {
        match record.code {
            code::BASIC_TYPE => {
                let [_, tag, name, _, align, encoding] = record.first();
                let (size, align) = (type_bits(&self.metadata, record), (align / 8) as u32);
                Ok(Node { size, align, encoding: DwAte(encoding as u8), ..self.named(DwTag(tag as u16), name)? })
            }
            code::DERIVED_TYPE => self.derived_type(record),
            code::COMPOSITE_TYPE => self.composite_type(record),
            code::SUBROUTINE_TYPE => self.subroutine_type(record),
            code::SUBRANGE => Ok(Node { count: self.count(record.get(1)), ..Node::new(DW_TAG_subrange_type) }),
            code::ENUMERATOR => self.enumerator(record),
            code::SUBPROGRAM => self.subprogram(record),
            code::GLOBAL_VARIABLE => self.global_variable(record),
            code::NAMESPACE => {
                let [form, scope, name] = record.first();
                let flags = flag_if(form & 2 != 0, NodeFlags::EXPORTS_NAMES);
                Ok(Node { parent: self.parent(scope)?, flags, ..self.named(DW_TAG_namespace, name)? })
            }
            code::TEMPLATE_TYPE => {
                let [_, name, ty] = record.first();
                Ok(Node { base: self.node(ty)?, ..self.named(DW_TAG_template_type_parameter, name)? })
            }
            code::TEMPLATE_VALUE => {
                let [_, tag, name, ty, _, value] = record.first();
                let is_pack = tag == DW_TAG_GNU_template_parameter_pack.0.into();
                let children = if is_pack { self.nodes(value)? } else { Vec::new() };
                let (base, value) = (self.node(ty)?, self.metadata.number(value));
                Ok(Node { base, value, children, ..self.named(DwTag(tag as u16), name)? })
            }
            _ => {
                let [_, tag, scope, entity, line, name, file] = record.first();
                self.declared(DwTag(tag as u16), [name, file, line, scope, entity])
            }
        }
    }

    fn named(&self, tag: DwTag, name: u64) -> Result<Node> {
        Ok(Node { name: self.name(name)?, ..Node::new(tag) })
    }

    fn declared(&self, tag: DwTag, [name, file, line, scope, base]: [u64; 5]) -> Result<Node> {
        let (file, parent, base) = (self.file(file)?, self.parent(scope)?, self.node(base)?);
        Ok(Node { file, line: line as u32, parent, base, ..self.named(tag, name)? })
    }

    /// The fields that derived and composite types share.
    fn sized(&self, record: &DebugRecord) -> Result<Node> {
        let [_, tag, name, file, line, scope, base, _, align, _, bits] = record.first();
        Ok(Node {
            size: type_bits(&self.metadata, record),
            offset: amount(&self.metadata, record, 9),
            align: (align / 8) as u32,
            flags: flags(bits),
            ..self.declared(DwTag(tag as u16), [name, file, line, scope, base])?
        })
    }

    fn derived_type(&self, record: &DebugRecord) -> Result<Node> {
        let (mut node, extra) = (self.sized(record)?, record.get(11));
        if node.tag == DW_TAG_ptr_to_member_type {
            node.related = self.node(extra)?;
        } else if node.tag != DW_TAG_inheritance && !node.flags.contains(NodeFlags::BIT_FIELD) {
            node.value = self.metadata.number(extra);
        }
        Ok(node)
    }

    fn composite_type(&self, record: &DebugRecord) -> Result<Node> {
        let [.., elements, _, table_holder, template_parameters, _, discriminant] = record.first::<17>();
        let mut children = self.nodes(elements)?;
        children.extend(self.nodes(template_parameters)?);
        let related = self.node(if discriminant != 0 { discriminant } else { table_holder })?;
        Ok(Node { children, related, ..self.sized(record)? })
    }

    /// The list starts with the result, and ends with nothing if more arguments may follow.
    fn subroutine_type(&self, record: &DebugRecord) -> Result<Node> {
        let mut node = Node::new(DW_TAG_subroutine_type);
        let types = self.metadata.list(record.get(2))?;
        let Some((&result, parameters)) = types.split_first() else { return Ok(node) };
        let fixed = parameters.strip_suffix(&[0]);
        node.base = self.node(result)?;
        node.children = fixed.unwrap_or(parameters).iter().map(|&ty| self.node(ty)).collect::<Result<_>>()?;
        // C's `int f()` is written as if it were `int f(...)`.
        node.flags = flag_if(fixed.is_some(), NodeFlags::VARIADIC) | flag_if(parameters != [0], NodeFlags::PROTOTYPED);
        Ok(node)
    }

    fn count(&self, count: u64) -> Count {
        match self.metadata.integer(count) {
            Some(count) => count.try_into().map_or(Count::Unknown, Count::Fixed),
            None => (self.owner)(count)
                .filter(|_| self.metadata.code(count) == Some(code::LOCAL_VARIABLE))
                .map_or(Count::Unknown, |(function, id)| Count::Variable(function, Variable::from_u32(id))),
        }
    }

    fn enumerator(&self, record: &DebugRecord) -> Result<Node> {
        let [form, bits, name, low, high] = record.first();
        let (is_unsigned, unused) = (form & 2 != 0, 128 - bits.clamp(1, 128));
        let value = i128::from(signed(low) as u64) | i128::from(signed(high)) << 64;
        let value = Some(if is_unsigned { value } else { value << unused >> unused });
        Ok(Node { value, flags: flag_if(is_unsigned, NodeFlags::UNSIGNED), ..self.named(DW_TAG_enumerator, name)? })
    }

    fn subprogram(&self, record: &DebugRecord) -> Result<Node> {
        let [_, scope, name, linkage_name, file, line, ty, _, _, traits, slot, bits, _, templates, declaration] =
            record.first();
        let is_virtual = traits & 3 != 0;
        Ok(Node {
            linkage_name: self.name(linkage_name)?,
            children: self.nodes(templates)?,
            related: self.node(declaration)?,
            value: is_virtual.then_some(slot.into()),
            flags: flags(bits)
                | flag_if(is_virtual, NodeFlags::VIRTUAL)
                | flag_if(traits & 4 == 0, NodeFlags::EXTERNAL)
                | flag_if(traits & 256 != 0, NodeFlags::MAIN),
            ..self.declared(DW_TAG_subprogram, [name, file, line, scope, ty])?
        })
    }

    fn global_variable(&self, record: &DebugRecord) -> Result<Node> {
        let [_, scope, name, linkage_name, file, line, ty, is_local, is_defined, declaration, templates, align] =
            record.first();
        Ok(Node {
            linkage_name: self.name(linkage_name)?,
            children: self.nodes(templates)?,
            related: self.node(declaration)?,
            align: (align / 8) as u32,
            flags: flag_if(is_local == 0, NodeFlags::EXTERNAL) | flag_if(is_defined == 0, NodeFlags::DECLARATION),
            ..self.declared(DW_TAG_variable, [name, file, line, scope, ty])?
        })
    }

    pub fn source_file(&self, operand: u64) -> Result<SourceFile> {
        const MD5: u64 = 1;
        let [_, name, directory, kind, checksum, source] = self.metadata.any_record(operand)?.first();
        if source != 0 {
            return Err(unsupported("source text in debug information"));
        }
        let md5 = u128::from_str_radix(&self.string(checksum)?, 16).ok().filter(|_| kind == MD5);
        Ok(SourceFile { name: self.string(name)?, directory: self.string(directory)?, md5: md5.map(u128::to_be_bytes) })
    }

    fn parent(&self, scope: u64) -> Result<Parent> {
        if self.is_local_scope(scope) {
            let owner = (self.owner)(scope);
            return Ok(owner.map_or(Parent::Unit, |(function, id)| Parent::Function(function, ScopeId::from_u32(id))));
        }
        Ok(self.node(scope)?.some().map_or(Parent::Unit, Parent::Node))
    }

    pub fn is_local_scope(&self, scope: u64) -> bool {
        matches!(self.metadata.code(scope), Some(code::SUBPROGRAM | code::LEXICAL_BLOCK | code::LEXICAL_BLOCK_FILE))
    }

    /// `NONE` also for a kind of node that the model lacks.
    pub fn node(&self, operand: u64) -> Result<NodeId> {
        Ok(self.id(operand, is_node)?.map_or(NodeId::NONE, NodeId::from_u32))
    }

    pub fn nodes(&self, list: u64) -> Result<Vec<NodeId>> {
        let list = self.metadata.list(list)?;
        list.iter().filter_map(|&operand| self.node(operand).map(NodeId::some).transpose()).collect()
    }

    pub fn file(&self, operand: u64) -> Result<FileId> {
        Ok(self.id(operand, |code| code == code::FILE)?.map_or(FileId::NONE, FileId::from_u32))
    }

    fn id(&self, operand: u64, accepts: fn(u64) -> bool) -> Result<Option<u32>> {
        let Some(item) = (operand as usize).checked_sub(1) else { return Ok(None) };
        let id = self.module.ids.get(item).or_else(|| self.local.ids.get(item - self.module.ids.len()));
        let id = id.ok_or_else(|| corrupt("a metadata number is out of range"))?;
        Ok(self.metadata.code(operand).is_some_and(accepts).then_some(*id))
    }

    pub fn name(&self, operand: u64) -> Result<Option<Name>> {
        let text = self.text(operand)?;
        Ok((!text.is_empty()).then(|| text.into()))
    }

    pub fn string(&self, operand: u64) -> Result<String> {
        self.text(operand).map(Into::into)
    }

    fn text(&self, operand: u64) -> Result<std::borrow::Cow<'_, str>> {
        let bytes = if operand == 0 { Some(&[][..]) } else { self.metadata.text(operand) };
        let bytes = bytes.ok_or_else(|| corrupt("a metadata string was expected"))?;
        // The strict check is several times faster.
        Ok(str::from_utf8(bytes).map_or_else(|_| path_text(bytes).into(), Into::into))
    }
}

/// The size that a type's own record states, or zero.
pub fn type_bits(metadata: &Metadata, record: &DebugRecord) -> u64 {
    match record.code {
        code::BASIC_TYPE => amount(metadata, record, 3),
        code::DERIVED_TYPE | code::COMPOSITE_TYPE => amount(metadata, record, 7),
        _ => 0,
    }
}

/// A size or an offset. Since LLVM 21 it is an operand, and a bit of the first field says so.
fn amount(metadata: &Metadata, record: &DebugRecord, field: usize) -> u64 {
    let is_operand = record.get(0) & if record.code == code::COMPOSITE_TYPE { 4 } else { 2 } != 0;
    if is_operand { metadata.integer(record.get(field)).unwrap_or(0) as u64 } else { record.get(field) }
}

fn flag_if(condition: bool, flag: NodeFlags) -> NodeFlags {
    if condition { flag } else { NodeFlags::empty() }
}

/// From the bits of `DIFlags`.
pub fn flags(bits: u64) -> NodeFlags {
    const BITS: [(u32, NodeFlags); 13] = [
        (2, NodeFlags::DECLARATION),
        (5, NodeFlags::VIRTUAL),
        (6, NodeFlags::ARTIFICIAL),
        (8, NodeFlags::PROTOTYPED),
        (10, NodeFlags::OBJECT_POINTER),
        (11, NodeFlags::VECTOR),
        (12, NodeFlags::STATIC),
        (15, NodeFlags::EXPORTS_NAMES),
        (19, NodeFlags::BIT_FIELD),
        (20, NodeFlags::NO_RETURN),
        (22, NodeFlags::PASS_BY_VALUE),
        (23, NodeFlags::PASS_BY_REFERENCE),
        (24, NodeFlags::ENUM_CLASS),
    ];
    let access = [NodeFlags::empty(), NodeFlags::PRIVATE, NodeFlags::PROTECTED, NodeFlags::PUBLIC][bits as usize & 3];
    BITS.iter().fold(access, |flags, &(bit, flag)| flags | flag_if(bits >> bit & 1 != 0, flag))
}
