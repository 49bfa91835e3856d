//! Builds a function that returns a random instance of a pattern.

use fastrand::Rng;
use weir_ir::*;
use weir_rulegen::{Node, Term};

use super::compare::edge_value;

const WIDTHS: &[u32] = &[1, 1, 3, 8, 8, 8, 8, 16, 24, 32, 32, 64, 64, 64, 65, 128, 128];

/// There is none for a pattern with effects or references, and where the random types do not fit together.
pub fn instantiate(pattern: &Node, target: &'static Target, rng: &mut Rng) -> Option<Function> {
    let mut f = Function::new(target, Signature::new(&[], &[]));
    let ints = std::array::from_fn(|_| Type::int(WIDTHS[rng.usize(..WIDTHS.len())]));
    let b = Builder::start(&mut f).0;
    let mut maker =
        Maker { b, rng, ints, values: Vec::new(), fields: Vec::new(), constants: Vec::new(), params: Vec::new() };
    let root = maker.node(pattern, None)?;
    maker.b.ret(&[root]);
    let params = maker.params;
    f.signature = Signature::new(&params, &[f[root].ty]).into();
    verify(&f).ok().map(|()| f)
}

struct Maker<'a> {
    b: Builder<'a>,
    rng: &'a mut Rng,
    /// So few that types often agree.
    ints: [Type; 3],
    values: Vec<(&'a str, Value)>,
    fields: Vec<(&'a str, i64)>,
    constants: Vec<i64>,
    params: Vec<Type>,
}

impl<'a> Maker<'a> {
    fn node(&mut self, node: &'a Node, ty: Option<Type>) -> Option<Value> {
        let (op, row) = self.row(node);
        let has_effects = row.is(Traits::EFFECT | Traits::READS_MEMORY | Traits::PINNED);
        if has_effects || row.variadic.is_some() || row.reference != RefClass::None {
            return None;
        }
        let ty = ty.or(self.fixed_type(node)).or_else(|| self.type_of_class(row.result.class))?;
        let aux = row.fields.first().map_or(0, |field| self.field(&node.fields[0], field, ty));
        let mut args = Vec::new();
        for (arg, operand) in node.args.iter().zip(row.args) {
            let ty = match operand.class {
                Class::LikeResult => ty,
                Class::LikeFirst => self.b.f[args[0]].ty,
                class => self.operand_type(op, ty, arg, class)?,
            };
            args.push(match arg {
                Term::Node(node) => self.node(node, Some(ty))?,
                Term::Text(name) => self.variable(name, ty),
            });
        }
        let data = ValueData::new(op, ty).with_aux(aux).with_flags(self.flags(op, &node.flags));
        let value = if op == op::Const { self.b.constant(ty, aux) } else { self.b.add(data, &args) };
        self.values.extend(node.name.as_deref().map(|name| (name, value)));
        Some(value)
    }

    fn row(&self, node: &Node) -> (Op, &'static OpRow) {
        let mut ops = (0..).map(|number| (Op(number), self.b.f.target.row(Op(number))));
        ops.find(|(_, row)| row.name == node.op).unwrap()
    }

    fn fixed_type(&self, node: &Node) -> Option<Type> {
        match self.row(node).1.result.class {
            Class::Ptr => Some(self.b.f.target.pointer),
            class => (class == Class::Bool || node.ty.as_deref() == Some("bool")).then_some(Type::BOOL),
        }
    }

    fn type_of_class(&mut self, class: Class) -> Option<Type> {
        Some(match (class, self.rng.u8(..8)) {
            (Class::Aggregate, _) => return None,
            (Class::Bool, _) => Type::BOOL,
            (Class::Ptr, _) | (Class::Word | Class::Data, 0) => self.b.f.target.pointer,
            (Class::Float, _) | (Class::Data, 1) => [Type::F32, Type::F64][self.rng.usize(..2)],
            _ => self.ints[self.rng.usize(..3)],
        })
    }

    fn operand_type(&mut self, op: Op, result: Type, operand: &Term, class: Class) -> Option<Type> {
        let known = match operand {
            Term::Node(node) => self.fixed_type(node),
            Term::Text(name) => self.named(name).map(|value| self.b.f[value].ty),
        };
        let bits = result.bits();
        let choices = match op {
            _ if known.is_some() => return known,
            op::PtrAdd => vec![Type::I64],
            op::Concat => vec![Type::int(bits.div_ceil(2))],
            op::Trunc => self.ints.into_iter().filter(|ty| ty.bits() > bits).collect(),
            op::Zext | op::Sext => self.ints.into_iter().filter(|ty| ty.bits() < bits).collect(),
            op::Bitcast if bits == 64 => vec![Type::I64, Type::F64, self.b.f.target.pointer],
            op::Bitcast if bits == 32 => vec![Type::I32, Type::F32],
            _ => vec![self.type_of_class(class)?],
        };
        self.rng.choice(choices)
    }

    fn field(&mut self, text: &'a str, field: &Field, ty: Type) -> i64 {
        let literal = field.names.iter().position(|&name| name == text).map(|index| index as i64).or(text.parse().ok());
        let bound = self.fields.iter().find(|(name, _)| *name == text && text != "_").map(|&(_, value)| value);
        let value = literal.or(bound).unwrap_or_else(|| match field.names.len() {
            0 => self.constant(ty),
            count => self.rng.i64(0..count as i64),
        });
        self.fields.push((text, value));
        value
    }

    fn constant(&mut self, ty: Type) -> i64 {
        let constant = ty.normalize(edge_value(ty, &self.constants, self.rng) as i64);
        self.constants.push(constant);
        constant
    }

    fn flags(&mut self, op: Op, required: &[String]) -> Flags {
        let allowed = match op {
            op::Add | op::Sub | op::Mul | op::Shl | op::Trunc => Flags::NSW | Flags::NUW,
            op::Div | op::DivU | op::Shr | op::Sar => Flags::EXACT,
            _ => Flags::empty(),
        };
        let random = allowed & Flags::from_bits_truncate(self.rng.u8(..) & self.rng.u8(..));
        required.iter().fold(random, |flags, name| flags | Flags::from_name(&name.to_uppercase()).unwrap())
    }

    fn named(&self, name: &str) -> Option<Value> {
        self.values.iter().find(|(known, _)| *known == name && name != "_").map(|&(_, value)| value)
    }

    fn variable(&mut self, name: &'a str, ty: Type) -> Value {
        let value = self.named(name).unwrap_or_else(|| self.expression(ty));
        self.values.push((name, value));
        value
    }

    /// Mostly a parameter, but also what the helpers look into.
    fn expression(&mut self, ty: Type) -> Value {
        let earlier = self.values.iter().map(|&(_, value)| value).rfind(|&value| self.b.f[value].ty == ty);
        match (self.rng.u8(..16), earlier) {
            (0 | 1, Some(earlier)) => earlier,
            (2, _) => {
                let constant = self.constant(ty);
                self.b.constant(ty, constant)
            }
            (3 | 4, _) if ty.is_int() => {
                let source = self.ints[self.rng.usize(..3)];
                let source = self.expression(source);
                self.b.resize([op::Zext, op::Sext][self.rng.usize(..2)], source, ty)
            }
            (5..=8, _) if ty.is_int() => {
                use op::*;
                let ops = [And, And, And, Or, Xor, Add, Add, Mul, Shl, Shr, Shr, Sar, DivU, RemU];
                let (op, x, constant) = (ops[self.rng.usize(..ops.len())], self.expression(ty), self.constant(ty));
                let y = if self.rng.u8(..4) == 0 { self.expression(ty) } else { self.b.constant(ty, constant) };
                let data = ValueData::new(op, ty).with_flags(self.flags(op, &[]));
                self.b.add(data, &[x, y])
            }
            _ => self.param(ty),
        }
    }

    fn param(&mut self, ty: Type) -> Value {
        let f = &mut *self.b.f;
        let param = f.create(ValueData::new(op::Param, ty).with_aux(self.params.len() as i64), &[]);
        let last = f.values(Block::ENTRY).nth(self.params.len()).unwrap();
        f.insert_after(last, param);
        self.params.push(ty);
        param
    }
}
