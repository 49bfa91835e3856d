//! What rules use of `std` and `weir_ir`. Where all arguments are known, the real function is called.

use std::cmp::Ordering;

use weir_ir::{Cond, Flags, FloatCond, Hint, Op, Traits, Type, Value, op};

use super::{Item, Machine, unknown};
use crate::{
    case::{Data, Step, Stop, extended, normalized},
    meaning::{Meaning, Scalar, compare, is_nan},
    term::Term,
};

fn count(number: u32) -> Item {
    Item::unsigned(Term::number(32, number.into()))
}

fn byte(number: u8) -> Item {
    Item::unsigned(Term::number(8, number.into()))
}

fn values(list: &[Item]) -> Step<Vec<Value>> {
    list.iter().map(|item| if let Item::Value(value) = item { Ok(*value) } else { unknown("an operand") }).collect()
}

impl Machine<'_> {
    pub(super) fn constant(&mut self, path: &str) -> Step<Item> {
        let (owner, name) = path.split_once("::").unwrap_or(("", path));
        let place_in = |names: &[&str]| names.iter().position(|known| known.eq_ignore_ascii_case(name));
        let item = match (owner, name) {
            ("", "None") => Some(Item::option(None)),
            ("Ordering", "Equal") => Some(Item::Ordering(Ordering::Equal)),
            ("Type", "BOOL") => Some(Item::Type(Type::BOOL)),
            ("Type", "F32") => Some(Item::Type(Type::F32)),
            ("Type", "F64") => Some(Item::Type(Type::F64)),
            ("Type", "MEM") => Some(Item::Type(Type::MEM)),
            ("Traits", "LEAF") => Some(count(Traits::LEAF.bits())),
            ("Flags", _) => Flags::from_name(name).map(|flags| byte(flags.bits())),
            ("Cond", _) => place_in(Cond::NAMES).map(|index| Item::Cond(Cond::ALL[index])),
            ("FloatCond", _) => place_in(FloatCond::NAMES).map(|index| Item::FloatCond(FloatCond::ALL[index])),
            ("Hint", _) => place_in(Hint::NAMES).map(|index| Item::Hint(Hint::ALL[index])),
            ("op", _) => (0..).map(Op).find(|&op| self.case.f.target.row(op).name == name).map(Item::Op),
            _ => None,
        };
        item.ok_or(Stop::Unknown(path.into()))
    }

    pub(super) fn call(&mut self, name: &str, args: &[Item]) -> Step<Item> {
        Ok(match (name, args) {
            ("Some", [content]) => Item::option(Some(content.clone())),
            ("convert::identity", [item]) => item.clone(),
            ("f32::from_bits" | "f64::from_bits", [Item::Number(bits)]) => Item::Float(bits.term.clone()),
            ("Flags::empty", []) => byte(0),
            ("FloatCond::order_bit", [Item::Option(None)]) => byte(FloatCond::order_bit(None)),
            ("Op", [Item::Number(number)]) if let Some(known) = number.term.known => Item::Op(Op(known as u16)),
            ("Type::int", [Item::Number(bits)]) => Item::Type(Type::int(self.settle(bits, 0..=64)?)),
            ("ValueData::new", &[Item::Op(op), Item::Type(ty)]) => Item::Data(Data::new(op, ty)),
            _ => return self.specified(name, args)?.map_or_else(|| self.run_helper(name, args), Ok),
        })
    }

    pub(super) fn field(&mut self, base: &Item, name: &str) -> Step<Item> {
        Ok(match (base, name) {
            (Item::Struct(fields), _) if let Some(field) = fields.get(name) => field.clone(),
            (Item::Context, "f" | "target") => Item::Context,
            (Item::Context, "pointer") => Item::Type(self.case.target()?.pointer),
            (Item::Context, "int_widths") => {
                Item::List(self.case.target()?.int_widths.iter().copied().map(count).collect())
            }
            (&Item::Value(value), "op") if self.case.f[value].op == op::Param => Item::OpOf(value),
            (&Item::Value(value), "op") => Item::Op(self.case.f[value].op),
            (Item::Value(_), "align" | "tag") => Item::Irrelevant,
            _ => return unknown(name),
        })
    }

    pub(super) fn method(&mut self, receiver: &Item, name: &str, args: &[Item]) -> Step<Item> {
        Ok(match (receiver, name, args) {
            (Item::Number(number), ..) => return self.number_method(name, number, args),
            (&Item::Type(ty), ..) => return type_method(ty, name, args),
            (Item::Context, ..) => return self.context_method(name, args),
            (Item::Struct(_), ..) => {
                return self.run_helper(&format!(".{name}"), &[std::slice::from_ref(receiver), args].concat());
            }
            (Item::Float(bits), "is_nan", []) => Item::unsigned(is_nan(bits)),

            (Item::Option(content), "is_some", []) => Item::truth(content.is_some()),
            (Item::Option(None), "filter", _) => receiver.clone(),
            (Item::Option(Some(content)), "filter", [test]) => {
                let passes = self.apply(test, std::slice::from_ref(content))?.number()?;
                Item::Option(self.case.decide(&passes.term)?.then(|| content.clone()))
            }
            (Item::Option(Some(content)), "map_or", [_, change]) => {
                self.apply(change, std::slice::from_ref(content))?
            }
            (Item::List(items), "last", []) => Item::option(items.last().cloned()),
            (Item::List(items), "contains", [Item::Number(wanted)]) => {
                let tests = items.iter().map(|item| Ok(item.number()?.term.equals(&wanted.term)));
                Item::unsigned(Term::any(tests.collect::<Step<Vec<_>>>()?))
            }
            (Item::List(lists), "concat", []) if let [Item::List(a), Item::List(b)] = &lists[..] => {
                Item::List([&a[..], b].concat())
            }

            (Item::Cond(cond), "swapped", []) => Item::Cond(cond.swapped()),
            (Item::Cond(cond), "negated", []) => Item::Cond(cond.negated()),
            (Item::Cond(cond), "is_signed", []) => Item::truth(cond.is_signed()),
            (Item::Cond(cond), "is_equality", []) => Item::truth(cond.is_equality()),
            (Item::Cond(cond), "accepts", &[Item::Ordering(order)]) => Item::truth(cond.accepts(order)),
            (&Item::Cond(cond), "holds", [Item::Type(ty), Item::Number(a), Item::Number(b)]) => {
                let [a, b] = [a, b].map(|it| extended(*ty, &it.converted(64), cond.is_signed()));
                Item::unsigned(compare(cond, &a, &b))
            }
            (Item::FloatCond(cond), "swapped", []) => Item::FloatCond(cond.swapped()),
            (Item::FloatCond(cond), "negated", []) => Item::FloatCond(cond.negated()),
            (Item::FloatCond(cond), "orders", []) => byte(cond.orders()),
            (Item::Hint(hint), "negated", []) => Item::Hint(hint.negated()),

            (Item::Data(data), "with_aux", [Item::Number(aux)]) => {
                Item::Data(Data { aux: aux.converted(64), ..data.clone() })
            }
            (Item::Data(data), "with_flags", [Item::Number(flags)]) => {
                Item::Data(Data { flags: flags.term.clone(), ..data.clone() })
            }
            (Item::Data(data), "with_ref", [Item::Object(object)]) => {
                Item::Data(Data { object: Some(object.clone()), ..data.clone() })
            }
            (Item::Data(_), "with_access", _) => receiver.clone(),
            _ => return unknown(name),
        })
    }

    fn context_method(&mut self, name: &str, args: &[Item]) -> Step<Item> {
        Ok(match (name, args) {
            ("builder", []) => Item::Context,
            ("root", []) => Item::Value(self.root),
            ("word", []) => Item::Type(self.case.target()?.word()),
            ("ty", &[Item::Value(value)]) => Item::Type(self.case.ty(value)),
            ("op", [value]) => self.field(value, "op")?,
            ("flags", &[Item::Value(value)]) if self.case.f[value].op != op::Param => {
                Item::unsigned(self.case.data(value).flags.clone())
            }
            ("args", &[Item::Value(value)]) if self.case.f[value].op != op::Param => {
                Item::List(self.case.f.args(value).iter().copied().map(Item::Value).collect())
            }
            ("is", [Item::Value(value), Item::Number(traits)])
                if traits.term.known == Some(Traits::LEAF.bits().into()) =>
            {
                let is_leaf = self.case.either()?;
                self.case.assume(&!&(&Term::truth(is_leaf) & &self.case.scalar(*value).poison))?;
                Item::truth(is_leaf)
            }
            ("make", [Item::Data(data), Item::List(operands)]) => {
                Item::Value(self.case.add(data.clone(), &values(operands)?)?)
            }
            ("make_const", [Item::Type(ty), Item::Number(bits)]) => {
                Item::Value(self.case.constant(*ty, bits.converted(64))?)
            }
            ("resize", &[Item::Op(extend), Item::Value(value), Item::Type(ty)]) => {
                Item::Value(match self.case.ty(value).bits().cmp(&ty.bits()) {
                    Ordering::Less => self.case.add(Data::new(extend, ty), &[value])?,
                    Ordering::Equal => value,
                    Ordering::Greater => self.case.add(Data::new(op::Trunc, ty), &[value])?,
                })
            }
            ("rewrite", _) => {
                let new = self.context_method("make", args)?;
                return self.context_method("replace", &[Item::Value(self.root), new]);
            }
            ("replace", &[Item::Value(old), Item::Value(new)]) if old == self.root => {
                self.case
                    .require(&Term::truth(self.case.ty(new) == self.case.ty(old)), "the result has another type")?;
                self.replacement = new;
                Item::UNIT
            }
            ("swap_successors", []) => {
                let taken = self.case.scalar(self.replacement).bits;
                let swapped = taken.is_below(&taken.like(2u8), false).select(&(&taken ^ &taken.like(1u8)), &taken);
                self.replacement = self.case.opaque(Type::VOID, Meaning::Scalar(Scalar::exactly(swapped)));
                Item::UNIT
            }
            ("can_fold", _) => Item::truth(self.case.either()?),
            _ => return unknown(format!("cx.{name}")),
        })
    }
}

fn type_method(ty: Type, name: &str, args: &[Item]) -> Step<Item> {
    Ok(match (name, args) {
        ("bits", []) => count(ty.bits()),
        ("bytes", []) => count(ty.bytes()),
        ("is_int", []) => Item::truth(ty.is_int()),
        ("is_ptr", []) => Item::truth(ty.is_ptr()),
        ("is_word", []) => Item::truth(ty.is_word()),
        ("is_float", []) => Item::truth(ty.is_float()),
        ("sext", [Item::Number(number)]) => Item::signed(extended(ty, &number.converted(64), true)),
        ("zext", [Item::Number(number)]) => Item::unsigned(extended(ty, &number.converted(64), false)),
        ("normalize", [Item::Number(number)]) => Item::signed(normalized(ty, &number.converted(64))),
        _ => return unknown(name),
    })
}
