//! Makes the values that a pattern matches, with every choice of types and conditions.

use weir_ir::{Class, Cond, Field, Flags, FloatCond, Hint, Op, OpRow, RefClass, Type, Value, op};
use weir_rulegen::{Instance, Node};

use crate::{
    case::{Case, Data, Step, Stop, normalized},
    rust::{Item, Scope},
    term::Term,
};

/// Those of registers, and some that are odd in each way that rules ask about.
const INTEGER_WIDTHS: [u32; 9] = [1, 3, 8, 16, 24, 32, 64, 65, 128];
const FLOATS: [Type; 3] = [Type::F16, Type::F32, Type::F64];

/// The root, and what the pattern's names stand for.
pub fn instantiate(case: &mut Case, rule: &Instance) -> Step<(Value, Scope)> {
    let mut matcher = Matcher { case, scope: Scope::default(), nodes: 0 };
    let root = matcher.node(&rule.pattern, Wanted::Class(Class::Any))?;
    let Matcher { case, scope, .. } = matcher;
    let is_wide = |&value: &Value| case.ty(value).is_int() && case.ty(value).bits() > 64;
    let computes_wide = is_wide(&root) && case.f[root].op != op::Load;
    let group = if computes_wide || case.f.args(root).first().is_some_and(is_wide) { "wide" } else { "narrow" };
    let is_tried = rule.group == group || !["wide", "narrow"].contains(&rule.group.as_str());
    if is_tried { Ok((root, scope)) } else { Err(Stop::Impossible) }
}

fn is_wildcard(operand: &weir_rulegen::Term) -> bool {
    matches!(operand, weir_rulegen::Term::Text(name) if name == "_")
}

#[derive(Clone, Copy)]
enum Wanted {
    Type(Type),
    Class(Class),
}

struct Matcher<'a> {
    case: &'a mut Case,
    scope: Scope,
    nodes: usize,
}

impl Matcher<'_> {
    fn node(&mut self, node: &Node, wanted: Wanted) -> Step<Value> {
        let own_name = Instance::node_name(self.nodes);
        self.nodes += 1;
        let mut rows = (0..).map(|number| (Op(number), self.case.f.target.row(Op(number))));
        let (op, row) = rows.find(|(_, row)| row.name == node.op).expect("the rule compiler knows the op");
        if row.variadic.is_some() && op != op::Switch {
            return Err(self.case.unknown_op(op));
        }
        // A comparison of anything is any truth value, which spares trying each condition at each type.
        let is_any_test =
            op == op::Cmp && self.nodes > 1 && node.fields[0].starts_with('_') && node.args.iter().all(is_wildcard);
        if is_any_test {
            let value = self.case.input("test", Type::BOOL)?;
            node.name.iter().chain([&own_name]).for_each(|name| self.scope.bind(name, Item::Value(value)));
            return Ok(value);
        }
        let mut data = Data::new(op, self.type_of(node, row, wanted)?);
        if let Some(field) = row.fields.first() {
            data.aux = self.field(&node.fields[0], field, &data)?;
        }
        if row.reference != RefClass::None {
            data.object = Some(self.object(node.reference.as_deref().unwrap_or("_"), data.plain.ty)?);
        }
        if row.result.class == Class::Int || op == op::PtrAdd {
            let required = node.flags.iter().filter_map(|name| Flags::from_name(&name.to_uppercase()));
            let flags = self.case.unknown(&format!("{}.flags", node.op), 8);
            data.flags = &flags | &flags.like(required.collect::<Flags>().bits());
        }
        let args = self.operands(node, row, data.plain.ty)?;
        let value = self
            .case
            .add(data, &args)
            .map_err(|stop| if let Stop::Fault(_) = stop { Stop::Impossible } else { stop })?;
        for name in node.name.iter().chain([&own_name]) {
            self.scope.bind(name, Item::Value(value));
        }
        Ok(value)
    }

    fn operands(&mut self, node: &Node, row: &OpRow, ty: Type) -> Step<Vec<Value>> {
        let mut args: Vec<Value> = Vec::new();
        for (arg, operand) in node.args.iter().zip(row.args) {
            let wanted = match operand.class {
                Class::LikeResult => Wanted::Type(ty),
                Class::LikeFirst => Wanted::Type(self.case.ty(args[0])),
                Class::Word if row.name == "RefCast" => Wanted::Class(Class::Ptr),
                class => Wanted::Class(class),
            };
            match arg {
                weir_rulegen::Term::Node(node) => args.push(self.node(node, wanted)?),
                // Two cases stand for those of any `Switch`.
                weir_rulegen::Term::Text(name) if name == ".." => {
                    for case in [1, 0] {
                        args.push(self.case.constant(self.case.ty(args[0]), Term::number(64, case))?);
                    }
                }
                weir_rulegen::Term::Text(name) => args.push(self.variable(name, wanted)?),
            }
        }
        Ok(args)
    }

    fn variable(&mut self, name: &str, wanted: Wanted) -> Step<Value> {
        if let Some(&Item::Value(value)) = self.scope.get(name) {
            return Ok(value);
        }
        let ty = self.choose_type(&[wanted])?;
        let value = self.case.input(name, ty)?;
        self.scope.bind(name, Item::Value(value));
        Ok(value)
    }

    fn type_of(&mut self, node: &Node, row: &OpRow, wanted: Wanted) -> Step<Type> {
        if row.name == "RefCast" {
            return Ok(Type::reference(self.case.target()?.pointer.bits()));
        }
        let name = node.ty.as_deref().unwrap_or("_");
        let stated = match (name, self.scope.get(name)) {
            (_, Some(&Item::Type(ty))) => Wanted::Type(ty),
            ("bool", _) => Wanted::Class(Class::Bool),
            ("int", _) => Wanted::Class(Class::Int),
            ("float", _) => Wanted::Class(Class::Float),
            ("word", _) => Wanted::Class(Class::Word),
            ("ptr", _) => Wanted::Class(Class::Ptr),
            // A type such as `i32` is taken for a name, which asks for a proof at more types than is needed.
            _ => Wanted::Class(Class::Any),
        };
        let ty = self.choose_type(&[wanted, stated, Wanted::Class(row.result.class)])?;
        self.scope.bind(name, Item::Type(ty));
        Ok(ty)
    }

    fn choose_type(&mut self, demands: &[Wanted]) -> Step<Type> {
        let admits = |ty: Type, demand: &Wanted| match *demand {
            Wanted::Type(wanted) => ty == wanted,
            Wanted::Class(Class::Data) => ty.is_data(),
            Wanted::Class(Class::Word) => ty.is_word(),
            Wanted::Class(Class::Int) => ty.is_int(),
            Wanted::Class(Class::Bool) => ty == Type::BOOL,
            Wanted::Class(Class::Ptr) => ty.is_ptr(),
            Wanted::Class(Class::Float) => ty.is_float(),
            Wanted::Class(Class::Mem) => ty == Type::MEM,
            Wanted::Class(Class::Void) => ty == Type::VOID,
            Wanted::Class(class) => class == Class::Any,
        };
        let given = demands.iter().find_map(|demand| if let Wanted::Type(ty) = *demand { Some(ty) } else { None });
        // The pointer of no width stands for that of a target that is yet to be chosen.
        let others = [Type::ptr(0), Type::MEM, Type::VOID];
        let mut types =
            given.map_or_else(|| [&INTEGER_WIDTHS.map(Type::int)[..], &FLOATS, &others].concat(), |ty| vec![ty]);
        types.retain(|&ty| demands.iter().all(|demand| admits(ty, demand)));
        let ty = self.case.choose(&types)?;
        Ok(if ty == Type::ptr(0) { self.case.target()?.pointer } else { ty })
    }

    fn field(&mut self, text: &str, field: &Field, data: &Data) -> Step<Term> {
        let (is_constant, ty) = (data.plain.op == op::Const, data.plain.ty);
        let literal = field.names.iter().position(|&name| name == text).map(|index| index as i64).or(text.parse().ok());
        let given = match self.scope.get(text) {
            Some(bound) => Some(bound.number()?.converted(64)),
            None => literal.map(|number| Term::number(64, number as u128)),
        };
        if let Some(aux) = given {
            if is_constant {
                self.case.assume(&normalized(ty, &aux).equals(&aux))?;
            }
            return Ok(aux);
        }
        if !text.chars().all(|letter| letter.is_alphanumeric() || letter == '_') {
            return Err(Stop::Unknown(text.into()));
        }
        let item = match data.plain.op {
            op::Cmp => Item::Cond(self.case.choose(&Cond::ALL)?),
            op::FCmp => Item::FloatCond(self.case.choose(&FloatCond::ALL)?),
            op::If => Item::Hint(self.case.choose(&Hint::ALL)?),
            op::Const => Item::signed(self.case.unknown(text, ty.bits().min(64)).resized(64, ty != Type::BOOL)),
            _ => Item::signed(self.case.unknown(text, 64)),
        };
        let aux = item.number()?.converted(64);
        self.scope.bind(text, item);
        Ok(aux)
    }

    /// The address of a symbol or a slot.
    fn object(&mut self, name: &str, pointer: Type) -> Step<Term> {
        if let Some(Item::Object(address)) = self.scope.get(name) {
            return Ok(address.clone());
        }
        let address = self.case.unknown(name, pointer.bits());
        self.scope.bind(name, Item::Object(address.clone()));
        Ok(address)
    }
}
