//! Brook's types, and the types of Weir that hold them.

use std::{collections::BTreeMap, fmt, rc::Rc};

use anyhow::{Context, Result, ensure};
use weir_driver::ir::{Convention, Function, Shape, Signature, Type};

/// In one value, which a function holds as that many scalars.
const MAX_FIELDS: usize = 256;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ty {
    Int,
    /// As wide as a pointer, for C. It converts to and from `Int` by itself.
    Word,
    Byte,
    Float,
    Bool,
    Complex,
    String,
    /// The type of `nil`, until it becomes another.
    Nil,
    /// To an object on the heap.
    Pointer(Rc<Ty>),
    /// To a variable, or to an object on the heap.
    Borrow(Rc<Ty>),
    Slice(Rc<Ty>),
    Array(u16, Rc<Ty>),
    Tuple(Vec<Ty>),
    /// A struct or an interface.
    Named(String),
    /// Points to the address of the code, which the captured values follow.
    Function(Vec<Ty>, Rc<Ty>),
}

const BUILT_IN: [(&str, Ty); 7] = [
    ("int", Ty::Int),
    ("uintptr", Ty::Word),
    ("byte", Ty::Byte),
    ("float", Ty::Float),
    ("bool", Ty::Bool),
    ("complex", Ty::Complex),
    ("string", Ty::String),
];

impl Ty {
    pub fn named(name: String) -> Self {
        BUILT_IN.into_iter().find(|known| known.0 == name).map_or(Self::Named(name), |known| known.1)
    }

    /// What a function with this result returns: a tuple is several results.
    pub fn results(&self) -> &[Self] {
        if let Self::Tuple(items) = self { items } else { std::slice::from_ref(self) }
    }
}

/// The empty tuple.
impl Default for Ty {
    fn default() -> Self {
        Self::Tuple(Vec::new())
    }
}

#[derive(Default)]
pub struct Types {
    pub structs: BTreeMap<String, Vec<(String, Ty)>>,
    pub interfaces: BTreeMap<String, Vec<(String, Ty)>>,
}

impl Types {
    /// The parts that a program can select.
    pub fn fields(&self, ty: &Ty) -> Vec<(String, Ty)> {
        match ty {
            Ty::Complex => vec![("re".into(), Ty::Float), ("im".into(), Ty::Float)],
            Ty::Tuple(items) => {
                items.iter().enumerate().map(|(index, item)| (index.to_string(), item.clone())).collect()
            }
            Ty::Named(name) => self.structs.get(name).cloned().unwrap_or_default(),
            _ => Vec::new(),
        }
    }

    pub fn methods(&self, ty: &Ty) -> Option<&[(String, Ty)]> {
        if let Ty::Named(name) = ty { self.interfaces.get(name).map(Vec::as_slice) } else { None }
    }

    /// The type in `f` of a value of type `ty`. All that may point to the heap is a `ref`.
    pub fn lower(&self, f: &mut Function, ty: &Ty) -> Result<Type> {
        self.lower_within(f, ty, &mut { MAX_FIELDS }).with_context(|| format!("`{ty}` is no valid type"))
    }

    fn lower_within(&self, f: &mut Function, ty: &Ty, room: &mut usize) -> Result<Type> {
        *room = room.checked_sub(1).with_context(|| format!("it holds itself, or more than {MAX_FIELDS} fields"))?;
        let reference = f.target.reference();
        let fields = match ty {
            Ty::Int => return Ok(Type::I64),
            Ty::Word => return Ok(f.target.word()),
            Ty::Byte => return Ok(Type::I8),
            Ty::Float => return Ok(Type::F64),
            Ty::Bool => return Ok(Type::BOOL),
            Ty::Nil | Ty::Pointer(_) | Ty::Borrow(_) | Ty::Function(..) => return Ok(reference),
            Ty::Complex => return Ok(f.shaped_type(Shape::Complex, Type::F64)),
            Ty::String => return Ok(f.shaped_type(Shape::String, f.target.pointer)),
            Ty::Slice(_) => return Ok(f.shaped_type(Shape::Slice, reference)),
            Ty::Named(_) if self.methods(ty).is_some() => return Ok(f.shaped_type(Shape::Interface, reference)),
            Ty::Array(length, item) => vec![Ty::clone(item); (*length).into()],
            Ty::Tuple(items) => items.clone(),
            Ty::Named(name) => {
                ensure!(self.structs.contains_key(name), "there is no type `{name}`");
                self.fields(ty).into_iter().map(|field| field.1).collect()
            }
        };
        let fields = fields.iter().map(|field| self.lower_within(f, field, room)).collect::<Result<Vec<_>>>()?;
        Ok(f.struct_type(&fields))
    }

    /// The signature in `f` of a Brook function.
    pub fn signature(&self, f: &mut Function, params: &[Ty], result: &Ty) -> Result<Signature> {
        let mut lower = |types: &[Ty]| types.iter().map(|ty| self.lower(f, ty)).collect::<Result<Vec<_>>>();
        Ok(Signature { convention: Convention::Weir, ..Signature::new(&lower(params)?, &lower(result.results())?) })
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let list = |items: &[Self]| items.iter().map(Self::to_string).collect::<Vec<_>>().join(", ");
        match self {
            Self::Pointer(target) => write!(out, "*{target}"),
            Self::Borrow(target) => write!(out, "&{target}"),
            Self::Slice(item) => write!(out, "[]{item}"),
            Self::Array(length, item) => write!(out, "[{length}]{item}"),
            Self::Tuple(items) => write!(out, "({})", list(items)),
            Self::Named(name) => out.write_str(name),
            Self::Function(params, result) => write!(out, "fn({}) -> {result}", list(params)),
            _ => out.write_str(BUILT_IN.iter().find(|known| known.1 == *self).map_or("nil", |known| known.0)),
        }
    }
}
