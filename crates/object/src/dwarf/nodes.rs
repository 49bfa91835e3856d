//! The entries of types, globals and declarations. Only nodes that something refers to get one.

use gimli::write::{Address, AttributeValue, Expression, UnitEntryId};
use rustc_hash::{FxHashMap, FxHashSet};
use weir_ir::{
    EntityRef,
    debug_info::{Count, DebugInfo, Node, NodeFlags, NodeId, Parent, ScopeId, dw, is_alias},
};

use super::{Storage, Writer};

/// A node inside more namespaces and types than this is put at the top of the unit.
const MAX_NESTING: usize = 256;

const FLAGS: [(NodeFlags, dw::DwAt); 9] = [
    (NodeFlags::DECLARATION, dw::DW_AT_declaration),
    (NodeFlags::EXTERNAL, dw::DW_AT_external),
    (NodeFlags::ARTIFICIAL, dw::DW_AT_artificial),
    (NodeFlags::PROTOTYPED, dw::DW_AT_prototyped),
    (NodeFlags::NO_RETURN, dw::DW_AT_noreturn),
    (NodeFlags::VECTOR, dw::DW_AT_GNU_vector),
    (NodeFlags::ENUM_CLASS, dw::DW_AT_enum_class),
    (NodeFlags::EXPORTS_NAMES, dw::DW_AT_export_symbols),
    (NodeFlags::MAIN, dw::DW_AT_main_subprogram),
];

pub struct NodeEntries {
    entries: Vec<Option<UnitEntryId>>,
    has_children: Vec<bool>,
    /// Entries that have no attributes yet.
    blank: Vec<(NodeId, UnitEntryId)>,
    /// Attributes that wait for the entry of a node. It may belong in a function that has no entry yet.
    references: Vec<(UnitEntryId, dw::DwAt, NodeId)>,
    /// Callees that have no code here, by symbol and in order.
    declared: Vec<(String, UnitEntryId)>,
}

impl NodeEntries {
    pub fn new(info: &DebugInfo) -> Self {
        let (blank, references, declared) = Default::default();
        let count = info.nodes.len();
        Self { entries: vec![None; count], has_children: vec![false; count], blank, references, declared }
    }

    pub fn refer(&mut self, entry: UnitEntryId, name: dw::DwAt, to: NodeId) {
        if !to.is_none() {
            self.references.push((entry, name, to));
        }
    }
}

pub fn scopes_with_statics(info: &DebugInfo) -> FxHashSet<(&str, ScopeId)> {
    let parents = info.globals.iter().filter_map(|global| match &info.nodes.get(global.node)?.parent {
        Parent::Function(symbol, scope) => Some((&**symbol, *scope)),
        _ => None,
    });
    parents.collect()
}

impl<'a> Writer<'a> {
    pub(super) fn add_nodes(&mut self, storage: &[Option<Storage>]) {
        let info = self.info;
        for (global, storage) in info.globals.iter().zip(storage) {
            let is_orphan =
                |node: &Node| matches!(&node.parent, Parent::Function(of, _) if !self.homes.contains_key(&**of));
            // Clang also describes string literals, which have no name to ask for.
            if info.nodes.get(global.node).is_none_or(|node| node.name.is_none() || is_orphan(node)) {
                continue;
            }
            if let (Some(entry), Some(storage)) = (self.node(global.node, 0), storage) {
                let mut location = Expression::new();
                location.op_addr(Address::Symbol { symbol: storage.symbol, addend: 0 });
                if storage.is_thread_local {
                    location.op(dw::DW_OP_form_tls_address);
                }
                self.set(entry, dw::DW_AT_location, AttributeValue::Exprloc(location));
            }
        }
        info.retained.iter().for_each(|&node| _ = self.node(node, 0));
        self.describe_callees();
        while !(self.nodes.blank.is_empty() && self.nodes.references.is_empty()) {
            for (entry, name, to) in std::mem::take(&mut self.nodes.references) {
                self.node(to, 0).into_iter().for_each(|to| self.set_reference(entry, name, to));
            }
            for (id, entry) in std::mem::take(&mut self.nodes.blank) {
                self.add_children(id, entry);
                self.describe(entry, &info.nodes[id]);
                self.add_parameters(entry, &info.nodes[id]);
            }
        }
    }

    /// The entry of the function with this symbol, which is a declaration if it has no code here.
    pub(super) fn callee(&mut self, symbol: &'a str) -> UnitEntryId {
        *self.callees.entry(symbol).or_insert_with(|| {
            let entry = self.dwarf.unit.add(self.dwarf.unit.root(), dw::DW_TAG_subprogram);
            self.nodes.declared.push((symbol.into(), entry));
            entry
        })
    }

    fn describe_callees(&mut self) {
        let info = self.info;
        let known: FxHashMap<&str, NodeId> = info.declarations.iter().map(|(name, node)| (&**name, *node)).collect();
        for (symbol, entry) in std::mem::take(&mut self.nodes.declared) {
            let node = known.get(&*symbol).and_then(|&node| info.nodes.get(node));
            // A debugger finds the callee by this name.
            match node
                .filter(|node| node.linkage_name.as_ref().or(node.name.as_ref()).is_some_and(|name| **name == symbol))
            {
                Some(node) => {
                    self.describe(entry, node);
                    self.add_parameters(entry, node);
                }
                None => self.set_string(entry, dw::DW_AT_name, &symbol),
            }
            self.set_flags(entry, NodeFlags::DECLARATION | NodeFlags::EXTERNAL);
        }
    }

    /// The entry of a function's definition, without its parameters.
    pub(super) fn add_subprogram(&mut self, node: &Node) -> UnitEntryId {
        // A method is defined outside its class.
        let is_in_namespace = |id| self.info.nodes.get(id).is_some_and(|node| node.tag == dw::DW_TAG_namespace);
        let parent = match node.parent {
            Parent::Node(id) if is_in_namespace(id) => self.parent(node, 0),
            _ => self.dwarf.unit.root(),
        };
        let entry = self.add(parent, dw::DW_TAG_subprogram);
        self.describe(entry, node);
        // Its template parameters.
        for &child in node.children.iter().filter(|&&child| self.info.nodes.is_valid(child)) {
            self.add_blank(entry, child);
        }
        entry
    }

    fn node(&mut self, id: NodeId, depth: usize) -> Option<UnitEntryId> {
        let node = self.info.nodes.get(id)?;
        self.nodes.entries[id.index()].or_else(|| {
            let parent = self.parent(node, depth);
            self.nodes.entries[id.index()].or_else(|| Some(self.add_blank(parent, id)))
        })
    }

    fn parent(&mut self, node: &Node, depth: usize) -> UnitEntryId {
        let entry = match node.parent {
            Parent::Node(id) if depth < MAX_NESTING => {
                self.node(id, depth + 1).inspect(|&at| self.add_children(id, at))
            }
            Parent::Function(ref symbol, scope) => {
                self.homes.get(&**symbol).and_then(|home| home.scopes.get(scope).copied())
            }
            _ => None,
        };
        entry.unwrap_or(self.dwarf.unit.root())
    }

    fn add_blank(&mut self, parent: UnitEntryId, id: NodeId) -> UnitEntryId {
        let entry = self.add(parent, self.info.nodes[id].tag);
        self.nodes.entries[id.index()].get_or_insert(entry);
        self.nodes.blank.push((id, entry));
        entry
    }

    fn add_children(&mut self, id: NodeId, entry: UnitEntryId) {
        let (nodes, node) = (&self.info.nodes, &self.info.nodes[id]);
        // Templates with the same arguments share the node of their pack, and each has an entry of its own for it.
        let is_pack = |node: &Node| node.tag == dw::DW_TAG_GNU_template_parameter_pack;
        let is_repeatable = is_pack(node) && !node.children.iter().filter_map(|&child| nodes.get(child)).any(is_pack);
        let is_done = std::mem::replace(&mut self.nodes.has_children[id.index()], true) && !is_repeatable;
        if node.tag == dw::DW_TAG_subroutine_type || is_done {
            return;
        }
        if node.tag == dw::DW_TAG_variant_part && nodes.is_valid(node.related) {
            let discriminant = self.add_blank(entry, node.related);
            self.set_reference(entry, dw::DW_AT_discr, discriminant);
        }
        for (child, member) in node.children.iter().filter_map(|&child| Some((child, nodes.get(child)?))) {
            let mut parent = entry;
            if node.tag == dw::DW_TAG_variant_part {
                parent = self.add(entry, dw::DW_TAG_variant);
                let discriminant = nodes.get(node.related).map_or(NodeId::NONE, |member| member.base);
                self.set_value(parent, dw::DW_AT_discr_value, member, discriminant);
            }
            self.add_blank(parent, child);
        }
    }

    /// The node that lists the parameters of a function or of its type.
    fn signature<'n>(&self, node: &'n Node) -> Option<&'n Node>
    where
        'a: 'n,
    {
        match node.tag {
            dw::DW_TAG_subroutine_type => Some(node),
            dw::DW_TAG_subprogram => self.info.nodes.get(node.base),
            _ => None,
        }
    }

    fn add_parameters(&mut self, entry: UnitEntryId, node: &Node) {
        for &ty in self.signature(node).map_or(&[][..], |signature| &signature.children) {
            let parameter = self.add(entry, dw::DW_TAG_formal_parameter);
            self.set_type(parameter, ty);
            self.set_flags(
                parameter,
                self.info.nodes.get(ty).map_or(NodeFlags::empty(), |ty| ty.flags & NodeFlags::ARTIFICIAL),
            );
        }
        self.end_parameters(entry, node);
    }

    pub(super) fn end_parameters(&mut self, entry: UnitEntryId, node: &Node) {
        if self.signature(node).is_some_and(|signature| signature.flags.contains(NodeFlags::VARIADIC)) {
            self.add(entry, dw::DW_TAG_unspecified_parameters);
        }
    }

    fn describe(&mut self, entry: UnitEntryId, node: &Node) {
        self.set_string(entry, dw::DW_AT_name, node.name.as_deref().unwrap_or_default());
        self.set_string(entry, dw::DW_AT_linkage_name, node.linkage_name.as_deref().unwrap_or_default());
        self.set_flags(entry, node.flags);
        if node.align != 0 {
            self.set_number(entry, dw::DW_AT_alignment, node.align);
        }
        self.set_declared_at(entry, node.file, node.line);
        match node.tag {
            dw::DW_TAG_imported_declaration | dw::DW_TAG_imported_module => {
                self.nodes.refer(entry, dw::DW_AT_import, node.base)
            }
            _ => self.set_type(entry, self.signature(node).unwrap_or(node).base),
        }
        match node.tag {
            dw::DW_TAG_member | dw::DW_TAG_inheritance if !node.flags.contains(NodeFlags::STATIC) => {
                self.place_member(entry, node)
            }
            dw::DW_TAG_subrange_type => self.set_count(entry, &node.count),
            dw::DW_TAG_subprogram => {
                self.nodes.refer(entry, dw::DW_AT_specification, node.related);
                if let Some(index) = node.value {
                    let mut location = Expression::new();
                    location.op_constu(index as u64);
                    self.set(entry, dw::DW_AT_vtable_elem_location, AttributeValue::Exprloc(location));
                }
            }
            dw::DW_TAG_member | dw::DW_TAG_variable | dw::DW_TAG_enumerator | dw::DW_TAG_template_value_parameter => {
                self.set_value(entry, dw::DW_AT_const_value, node, node.base);
                self.nodes.refer(entry, dw::DW_AT_specification, node.related);
            }
            dw::DW_TAG_ptr_to_member_type => self.nodes.refer(entry, dw::DW_AT_containing_type, node.related),
            dw::DW_TAG_structure_type
            | dw::DW_TAG_class_type
            | dw::DW_TAG_union_type
            | dw::DW_TAG_enumeration_type
            | dw::DW_TAG_base_type
                if !node.flags.contains(NodeFlags::DECLARATION) =>
            {
                self.set_number(entry, dw::DW_AT_byte_size, node.size.div_ceil(8));
                self.nodes.refer(entry, dw::DW_AT_containing_type, node.related);
            }
            dw::DW_TAG_array_type if node.size != 0 && node.flags.contains(NodeFlags::VECTOR) => {
                self.set_number(entry, dw::DW_AT_byte_size, node.size.div_ceil(8));
            }
            _ => {}
        }
        if node.encoding.0 != 0 {
            self.set(entry, dw::DW_AT_encoding, AttributeValue::Encoding(node.encoding));
        }
    }

    fn place_member(&mut self, entry: UnitEntryId, node: &Node) {
        if node.flags.contains(NodeFlags::BIT_FIELD) {
            self.set_number(entry, dw::DW_AT_bit_size, node.size);
            self.set_number(entry, dw::DW_AT_data_bit_offset, node.offset);
        } else if node.flags.contains(NodeFlags::VIRTUAL) {
            // The distance to a virtual base is kept this many bytes before the object's virtual table.
            let mut location = Expression::new();
            location.op_pick(0);
            location.op_deref();
            location.op_constu(node.offset);
            location.op(dw::DW_OP_minus);
            location.op_deref();
            location.op(dw::DW_OP_plus);
            self.set(entry, dw::DW_AT_data_member_location, AttributeValue::Exprloc(location));
        } else {
            self.set_number(entry, dw::DW_AT_data_member_location, node.offset / 8);
        }
    }

    fn set_count(&mut self, entry: UnitEntryId, count: &Count) {
        match count {
            Count::Unknown => {}
            Count::Fixed(count) => self.set_number(entry, dw::DW_AT_count, *count),
            Count::Variable(symbol, variable) => {
                if let Some(&holder) = self.homes.get(&**symbol).and_then(|home| home.variables.get(*variable)) {
                    self.set_reference(entry, dw::DW_AT_count, holder);
                }
            }
        }
    }

    fn set_value(&mut self, entry: UnitEntryId, name: dw::DwAt, node: &Node, ty: NodeId) {
        let Some(mut value) = node.value else { return };
        // Bitcode gives a constant no sign of its own.
        let named = std::iter::successors(self.info.nodes.get(ty), |ty| self.info.nodes.get(ty.base));
        match named.take(MAX_NESTING).find(|ty| !is_alias(ty.tag)).map(|ty| (ty.encoding, ty.size)) {
            Some((dw::DW_ATE_boolean, _)) => value &= 1,
            Some((dw::DW_ATE_unsigned | dw::DW_ATE_unsigned_char | dw::DW_ATE_UTF, bits @ ..128)) => {
                value &= (1 << bits) - 1
            }
            _ => {}
        }
        let value = match (u64::try_from(value), i64::try_from(value)) {
            (Ok(unsigned), _) => AttributeValue::Udata(unsigned),
            (_, Ok(signed)) if node.flags.contains(NodeFlags::UNSIGNED) => AttributeValue::Udata(signed as u64),
            (_, Ok(signed)) => AttributeValue::Sdata(signed),
            _ => AttributeValue::Data16(value as u128),
        };
        self.set(entry, name, value);
    }

    pub(super) fn set_flags(&mut self, entry: UnitEntryId, flags: NodeFlags) {
        if flags.is_empty() {
            return;
        }
        FLAGS.iter().filter(|row| flags.contains(row.0)).for_each(|row| self.set_flag(entry, row.1));
        let access = |access| (dw::DW_AT_accessibility, AttributeValue::Accessibility(access));
        let passing = |passing| (dw::DW_AT_calling_convention, AttributeValue::CallingConvention(passing));
        for flag in flags {
            let (name, value) = match flag {
                NodeFlags::PUBLIC => access(dw::DW_ACCESS_public),
                NodeFlags::PROTECTED => access(dw::DW_ACCESS_protected),
                NodeFlags::PRIVATE => access(dw::DW_ACCESS_private),
                NodeFlags::PASS_BY_VALUE => passing(dw::DW_CC_pass_by_value),
                NodeFlags::PASS_BY_REFERENCE => passing(dw::DW_CC_pass_by_reference),
                NodeFlags::VIRTUAL => (dw::DW_AT_virtuality, AttributeValue::Virtuality(dw::DW_VIRTUALITY_virtual)),
                _ => continue,
            };
            self.set(entry, name, value);
        }
    }
}
