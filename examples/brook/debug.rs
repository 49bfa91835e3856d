//! Brook's types as a debugger sees them.

use std::{collections::BTreeMap, path::Path};

use anyhow::Result;
use weir_driver::ir::{
    Function, Signature, Target,
    debug_info::{Count, DebugInfo, Node, NodeId, SourceFile, dw},
};

use crate::{
    program::Origin,
    types::{Ty, Types},
};

pub struct Debugging {
    pub info: DebugInfo,
    nodes: BTreeMap<Ty, NodeId>,
    /// Gives sizes and offsets.
    scratch: Function,
}

impl Debugging {
    pub fn new(path: &Path, target: &'static Target) -> Self {
        let mut info = DebugInfo::default();
        let directory = std::env::current_dir().unwrap_or_default().display().to_string();
        for name in [path.display().to_string(), "runtime.brook".into()] {
            info.files.push(SourceFile { name, directory: directory.clone(), md5: None });
        }
        (info.unit.producer, info.unit.file) = ("brook".into(), Origin::Program.file());
        Self { info, nodes: BTreeMap::new(), scratch: Function::new(target, Signature::default()) }
    }

    pub fn describe(&mut self, types: &Types, ty: &Ty) -> Result<NodeId> {
        if let Some(&known) = self.nodes.get(ty) {
            return Ok(known);
        }
        // The id comes first, since a struct may point to itself.
        let lowered = types.lower(&mut self.scratch, ty)?;
        let size = 8 * u64::from(self.scratch.size_of(lowered));
        let id = self.info.nodes.push(Node { size, ..Node::named(dw::DW_TAG_structure_type, &ty.to_string()) });
        self.nodes.insert(ty.clone(), id);

        let base = |encoding| Node { size, encoding, ..Node::named(dw::DW_TAG_base_type, &ty.to_string()) };
        let pointer = |base| Node { size, base, ..Node::new(dw::DW_TAG_pointer_type) };
        self.info.nodes[id] = match ty {
            Ty::Int => base(dw::DW_ATE_signed),
            Ty::Word => base(dw::DW_ATE_unsigned),
            Ty::Byte => base(dw::DW_ATE_unsigned_char),
            Ty::Float => base(dw::DW_ATE_float),
            Ty::Bool => base(dw::DW_ATE_boolean),
            Ty::Pointer(target) | Ty::Borrow(target) => pointer(self.describe(types, target)?),
            Ty::Nil | Ty::Function(..) => pointer(NodeId::NONE),
            Ty::Array(length, item) => {
                let range = Node { count: Count::Fixed((*length).into()), ..Node::new(dw::DW_TAG_subrange_type) };
                let children = vec![self.info.nodes.push(range)];
                Node { size, base: self.describe(types, item)?, children, ..Node::new(dw::DW_TAG_array_type) }
            }
            _ => {
                let mut children = Vec::new();
                for ((name, member), (_, offset)) in
                    members(types, ty).into_iter().zip(self.scratch.fields(lowered).to_vec())
                {
                    let (base, offset) = (self.describe(types, &member)?, 8 * u64::from(offset));
                    children.push(self.info.nodes.push(Node { base, offset, ..Node::named(dw::DW_TAG_member, &name) }));
                }
                Node { children, ..self.info.nodes[id].clone() }
            }
        };
        Ok(id)
    }
}

fn members(types: &Types, ty: &Ty) -> Vec<(String, Ty)> {
    let hidden = match ty {
        Ty::String => vec![("data", Ty::Pointer(Ty::Byte.into())), ("len", Ty::Word)],
        Ty::Slice(item) => vec![("data", Ty::Pointer(item.clone())), ("len", Ty::Word), ("cap", Ty::Word)],
        _ if types.methods(ty).is_some() => vec![("table", Ty::Nil), ("data", Ty::Nil)],
        _ => return types.fields(ty),
    };
    hidden.into_iter().map(|(name, ty)| (name.into(), ty)).collect()
}
