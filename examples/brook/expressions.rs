//! Literals, operators and conversions.

use anyhow::{Context, Result, bail, ensure};
use weir_driver::ir::*;

use crate::{
    program::Item,
    statements::{Lowering, Typed},
    syntax::Expr,
    types::Ty,
};

const COMPARISONS: [(&str, Cond, FloatCond); 6] = [
    ("==", Cond::Eq, FloatCond::Oeq),
    ("!=", Cond::Ne, FloatCond::Une),
    ("<", Cond::Lt, FloatCond::Olt),
    ("<=", Cond::Le, FloatCond::Ole),
    (">", Cond::Gt, FloatCond::Ogt),
    (">=", Cond::Ge, FloatCond::Oge),
];

impl Lowering<'_> {
    pub fn expr(&mut self, expr: &Expr) -> Result<Typed> {
        let (place, ty) = self.place(expr)?;
        Ok((self.read(place, &ty)?, ty))
    }

    /// The value of `expr` as a `wanted`, if it is one or can stand for one.
    pub fn expr_as(&mut self, expr: &Expr, wanted: &Ty) -> Result<Value> {
        match (expr, wanted) {
            (&Expr::Int(number @ 0..256), Ty::Byte) => Ok(self.b.constant(Type::I8, number)),
            (Expr::Tuple(items), Ty::Tuple(types)) => self.arguments(items, types).map(|items| self.b.make(&items)),
            _ => self.expr(expr).and_then(|found| self.coerce(found, wanted)),
        }
    }

    pub fn coerce(&mut self, (value, ty): Typed, wanted: &Ty) -> Result<Value> {
        let is_interface = self.program.types.methods(wanted).is_some();
        match (&ty, wanted) {
            _ if ty == *wanted => Ok(value),
            (Ty::Int, Ty::Word) => Ok(self.word(value)),
            (Ty::Word, Ty::Int) => Ok(self.int(value)),
            (Ty::Nil, _) if is_interface || matches!(wanted, Ty::Pointer(_) | Ty::Slice(_) | Ty::Function(..)) => {
                self.zero(wanted)
            }
            (Ty::Pointer(target), Ty::Borrow(borrowed)) if target == borrowed => Ok(value),
            (Ty::Pointer(target), _) if is_interface && let Ty::Named(name) = &**target => {
                let table = self.program.method_table(name, wanted)?;
                let table = self.address(&table);
                Ok(self.b.make(&[table, value]))
            }
            _ => bail!("expected a `{wanted}`, not a `{ty}`"),
        }
    }

    /// Any expression that names no place.
    pub fn compute(&mut self, expr: &Expr) -> Result<Typed> {
        Ok(match expr {
            Expr::Int(number) => (self.b.constant(Type::I64, *number), Ty::Int),
            Expr::Float(number) => (self.b.constant(Type::F64, number.to_bits() as i64), Ty::Float),
            Expr::String(text) => (self.string(text), Ty::String),
            Expr::Name(name) if name == "true" || name == "false" => {
                (self.b.constant(Type::BOOL, (name == "true").into()), Ty::Bool)
            }
            Expr::Name(name) if name == "nil" => (self.zero(&Ty::Nil)?, Ty::Nil),
            Expr::Name(name) => self.function_value(name)?,
            Expr::Tuple(items) => {
                let (values, types): (Vec<_>, _) =
                    items.iter().map(|item| self.storable(item)).collect::<Result<_>>()?;
                (self.b.make(&values), Ty::Tuple(types))
            }
            Expr::Array(items) => {
                let (first, ty) = self.storable(items.first().context("an array needs an element")?)?;
                let rest = self.arguments(&items[1..], &vec![ty.clone(); items.len() - 1])?;
                (self.b.make(&[&[first], &rest[..]].concat()), Ty::Array(items.len().try_into()?, ty.into()))
            }
            Expr::Unary("&", operand) => self.borrow(operand)?,
            Expr::Unary("new", operand) => {
                let (value, ty) = self.storable(operand)?;
                (self.allocate(value)?, Ty::Pointer(ty.into()))
            }
            Expr::Unary(operator, operand) => {
                let (value, ty) = self.expr(operand)?;
                let op = match (*operator, &ty) {
                    ("-", Ty::Int) => op::Neg,
                    ("-", Ty::Float) => op::FNeg,
                    ("!", Ty::Int | Ty::Bool) => op::Not,
                    _ => bail!("a `{ty}` has no `{operator}`"),
                };
                (self.b.op(op, self.b.f[value].ty, &[value]), ty)
            }
            Expr::Binary("&&" | "||", ..) => (self.short_circuit(expr)?, Ty::Bool),
            Expr::Binary(operator, left, right) => {
                let (left, ty) = self.expr(left)?;
                let right = self.expr_as(right, &ty)?;
                self.arithmetic(operator, left, right, &ty)?
            }
            Expr::Convert(operand, ty) => {
                (self.expr(operand).and_then(|operand| self.convert(operand, ty))?, ty.clone())
            }
            Expr::Slice(whole, from, to) => self.slice(whole, from, to)?,
            Expr::Make(ty, length) => self.allocate_slice(ty, length)?,
            Expr::Call(callee, args) => self.call(callee, args)?,
            Expr::Closure(function) => self.closure(function)?,
            Expr::Field(..) | Expr::Index(..) => self.expr(expr)?,
        })
    }

    /// A value that may become part of another, and so end up on the heap.
    fn storable(&mut self, expr: &Expr) -> Result<Typed> {
        let (value, ty) = self.expr(expr)?;
        ensure!(!matches!(ty, Ty::Borrow(_)), "a borrow can only be passed to a function");
        Ok((value, ty))
    }

    fn short_circuit(&mut self, condition: &Expr) -> Result<Value> {
        let ([yes, join], [false_, true_]) = (self.blocks(), [0, 1].map(|bit| self.b.constant(Type::BOOL, bit)));
        let result = self.b.declare(false_);
        self.branch(condition, yes, join)?;
        self.b.switch_to(yes);
        self.b.assign(result, true_);
        self.b.jump(join);
        self.b.switch_to(join);
        Ok(self.b.read(result))
    }

    pub fn arithmetic(&mut self, operator: &str, left: Value, right: Value, ty: &Ty) -> Result<Typed> {
        if let Some(&(_, cond, float_cond)) = COMPARISONS.iter().find(|known| known.0 == operator) {
            let holds = match ty {
                Ty::Int => self.b.cmp(cond, left, right),
                Ty::Float => self.b.op_with(op::FCmp, Type::BOOL, float_cond as i64, &[left, right]),
                Ty::Byte | Ty::Bool | Ty::Pointer(_) if cond.is_equality() => self.b.cmp(cond, left, right),
                _ => bail!("a `{ty}` has no `{operator}`"),
            };
            return Ok((holds, Ty::Bool));
        }
        let op = match (ty, operator) {
            (Ty::Int, "/" | "%") => return Ok((self.divide(operator == "/", left, right)?, Ty::Int)),
            (Ty::Complex, "+" | "-" | "*") => return Ok((self.complex(operator, left, right), Ty::Complex)),
            (Ty::Int, "+") => op::Add,
            (Ty::Int, "-") => op::Sub,
            (Ty::Int, "*") => op::Mul,
            (Ty::Int, "&") => op::And,
            (Ty::Int, "|") => op::Or,
            (Ty::Int, "^") => op::Xor,
            (Ty::Int, "<<") => op::ShlFull,
            (Ty::Int, ">>") => op::SarFull,
            (Ty::Float, "+") => op::FAdd,
            (Ty::Float, "-") => op::FSub,
            (Ty::Float, "*") => op::FMul,
            (Ty::Float, "/") => op::FDiv,
            _ => bail!("a `{ty}` has no `{operator}`"),
        };
        Ok((self.b.binary(op, left, right), ty.clone()))
    }

    /// Weir leaves two divisions undefined: by zero, and of the least number by -1.
    fn divide(&mut self, wants_quotient: bool, left: Value, right: Value) -> Result<Value> {
        let is_valid = self.b.cmp_const(Cond::Ne, right, 0);
        self.check(is_valid, "the divisor is zero")?;
        let (negates, one) = (self.b.cmp_const(Cond::Eq, right, -1), self.b.constant(Type::I64, 1));
        let negated = self.b.op(op::Neg, Type::I64, &[left]);
        let (left, right) = (self.b.select(negates, negated, left), self.b.select(negates, one, right));
        Ok(self.b.binary(if wants_quotient { op::Div } else { op::Rem }, left, right))
    }

    fn complex(&mut self, operator: &str, left: Value, right: Value) -> Value {
        let b = &mut self.b;
        let [[p, q], [r, s]] = [left, right].map(|number| [0, 1].map(|index| b.field(number, index)));
        let parts = match operator {
            "+" => [(op::FAdd, p, r), (op::FAdd, q, s)],
            "-" => [(op::FSub, p, r), (op::FSub, q, s)],
            _ => {
                let [pr, qs, ps, qr] = [(p, r), (q, s), (p, s), (q, r)].map(|(x, y)| b.binary(op::FMul, x, y));
                [(op::FSub, pr, qs), (op::FAdd, ps, qr)]
            }
        };
        let parts = parts.map(|(op, x, y)| b.binary(op, x, y));
        b.make(&parts)
    }

    fn convert(&mut self, (value, from): Typed, to: &Ty) -> Result<Value> {
        Ok(match (&from, to) {
            (Ty::Byte | Ty::Bool, Ty::Int) => self.b.op(op::Zext, Type::I64, &[value]),
            (Ty::Int, Ty::Byte) => self.b.op(op::Trunc, Type::I8, &[value]),
            (Ty::Int, Ty::Float) => self.b.op(op::IntToF, Type::F64, &[value]),
            (Ty::Float, Ty::Int) => {
                // A float that does not fit gives poison, which a safe language must pin down.
                let number = self.b.op(op::FToInt, Type::I64, &[value]);
                self.b.op(op::Freeze, Type::I64, &[number])
            }
            _ => self.coerce((value, from), to)?,
        })
    }

    /// An `int` as wide as a pointer, which lengths and offsets are.
    pub fn word(&mut self, int: Value) -> Value {
        self.b.resize(op::Zext, int, self.b.f.target.word())
    }

    /// A word or an address as an `int`.
    pub fn int(&mut self, value: Value) -> Value {
        let word = self.b.bitcast(value, self.b.f.target.word());
        self.b.resize(op::Zext, word, Type::I64)
    }

    /// The length (1) or the capacity (2) of a string or a slice.
    pub fn length(&mut self, whole: Value, field: usize) -> Value {
        let word = self.b.field(whole, field);
        self.int(word)
    }

    pub fn lower(&mut self, ty: &Ty) -> Result<Type> {
        self.program.types.lower(self.b.f, ty)
    }

    pub fn zero(&mut self, ty: &Ty) -> Result<Value> {
        self.lower(ty).map(|ty| self.b.zero(ty))
    }

    pub fn item(&self, name: &str) -> Option<Item> {
        self.program.item(self.origin, name).cloned()
    }

    pub fn address(&mut self, symbol: &str) -> Value {
        let symbol = self.b.f.add_symbol(SymbolRef::Named(symbol.into()));
        self.b.f.symbol_addr(symbol, 0)
    }

    pub fn string(&mut self, text: &str) -> Value {
        let symbol = self.program.string(text);
        let parts = [self.address(&symbol), self.b.constant(self.b.f.target.word(), text.len() as i64)];
        self.b.make(&parts)
    }
}
