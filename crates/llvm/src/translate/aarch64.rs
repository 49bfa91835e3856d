//! The intrinsics named `llvm.aarch64.*`. Some are generic ops in disguise, and the rest are the target's to know.
//!
//! The target sees only whole registers: a vector of 64 bits is the lower half of one. The name still tells.

use weir_ir::{Align, IntrinsicKind, Lanes, Type, Value, op};

use super::{Translator, malformed, require, vector_intrinsics::unknown};
use crate::error::Result;

const BYTES: Type = Type::vector(Type::I8, 16);

impl Translator<'_> {
    /// `ty` is void for an intrinsic without a result.
    pub(super) fn aarch64_intrinsic(&mut self, full_name: &str, name: &str, ty: Type) -> Result<Value> {
        let args = self.all_operands()?;
        if let Some(value) = self.as_another(name, ty, &args)? {
            return Ok(value);
        }
        let name = name.strip_prefix("neon.").and_then(|rest| rest.split('.').next()).unwrap_or_default();
        let shape = args.first().map(|&first| self.type_of(first)).filter(|ty| ty.is_vector());
        let extension = if name.starts_with('s') { op::Sext } else { op::Zext };
        match (name, shape) {
            _ if name.starts_with("ld") => self.load_structures(&name[2..], ty, &args),
            _ if name.starts_with("st") => self.store_structures(&name[2..], &args),
            ("tbl2" | "tbl3" | "tbl4" | "tbx2" | "tbx3" | "tbx4", _) => {
                self.look_up(name.starts_with("tbx"), ty, &args)
            }
            ("saddv" | "uaddv" | "smaxv" | "umaxv" | "sminv" | "uminv", Some(shape)) if ty.is_int() => {
                let kind = if name.ends_with("addv") { "add" } else { &name[..4] };
                let reduced = self.reduction(&format!("llvm.vector.reduce.{kind}.{}", suffix(shape)), kind, &args)?;
                Ok(self.b.resize(extension, reduced, ty))
            }
            ("saddlv" | "uaddlv", Some(shape)) if ty.is_int() && shape.lanes() == 2 => {
                let wide = self.b.resize_lanes(
                    if extension == op::Sext { op::VSext } else { op::VZext },
                    args[0],
                    Type::vector(ty, 2),
                );
                Ok(self.b.reduce(op::VAdd, wide))
            }
            ("saddlv" | "uaddlv", Some(shape)) if ty.is_int() => {
                let sum = self.on_registers(full_name, Type::int(2 * shape.lane().bits()), &args)?;
                Ok(self.b.resize(extension, sum, ty))
            }
            ("faddv" | "fmaxv" | "fminv" | "fmaxnmv" | "fminnmv", Some(shape)) => {
                let pairwise = format!("llvm.aarch64.neon.{}p.{}", &name[..name.len() - 1], suffix(shape));
                let all = (0..shape.lanes().ilog2())
                    .try_fold(args[0], |x, _| self.on_registers(&pairwise, shape, &[x, x]))?;
                Ok(self.b.extract(all, 0))
            }
            _ => self.on_registers(full_name, ty, &args),
        }
    }

    /// An intrinsic that is another one with its operands rearranged.
    fn as_another(&mut self, name: &str, ty: Type, args: &[Value]) -> Result<Option<Value>> {
        let own = |rest: String| format!("llvm.aarch64.neon.{rest}");
        Ok(Some(match (&name.split('.').collect::<Vec<_>>()[..], args) {
            (["neon", product, "lane" | "laneq", ..], &[x, lanes, _]) => {
                let lane = self.lane_number(2, self.type_of(lanes))?;
                let y = self.b.shuffle(lanes, lanes, (0..ty.lanes()).map(|_| Some(lane)));
                self.on_registers(&own(format!("{product}.{}", suffix(ty))), ty, &[x, y])?
            }
            (["neon", "sqdmulls", "scalar"], _) => self.in_both_lanes("sqdmull", ty, args, None)?,
            (["neon", "scalar", name, ..] | ["sisd", name @ "fcvtxn"], _) => {
                self.in_both_lanes(name, ty, args, None)?
            }
            (["neon", name, "i32"], &[x, count]) if self.type_of(x) == Type::I64 => {
                self.in_both_lanes(name, ty, &[x], Some(count))?
            }
            // For a scalar, only the first lane has the count.
            (["neon", "sqshlu", _], &[x, counts]) if self.b.f[counts].op == op::VMake => {
                self.on_registers(&own(format!("sqshlu.{}", suffix(ty))), ty, &[x, self.b.f.arg(counts, 0)])?
            }
            // The instructions on a half float have 16 bits where these have a word.
            (["neon", name, "i32" | "i64", "f16"], [_, _]) => {
                let narrow = self.on_registers(&own(format!("{name}.i16.f16")), Type::I16, args)?;
                self.b.resize(if *name == "vcvtfp2fxs" { op::Sext } else { op::Zext }, narrow, ty)
            }
            (["neon", name, "f16", "i32" | "i64"], &[x, count]) if self.type_of(x).is_int() => {
                let narrow = self.b.resize(op::Zext, x, Type::I16);
                self.on_registers(&own(format!("{name}.f16.i16")), ty, &[narrow, count])?
            }
            _ => return Ok(None),
        }))
    }

    /// An operation on scalars whose size it changes, by the one on vectors of two.
    fn in_both_lanes(&mut self, name: &str, ty: Type, scalars: &[Value], count: Option<Value>) -> Result<Value> {
        require(scalars.iter().map(|&it| self.type_of(it)).chain([ty]).all(|ty| ty.is_int() || ty.is_float()))?;
        let args: Lanes = scalars.iter().map(|&scalar| self.b.splat(scalar, 2)).chain(count).collect();
        let pair = Type::vector(ty, 2);
        let both = self.on_registers(&format!("llvm.aarch64.neon.{name}.{}", suffix(pair)), pair, &args)?;
        Ok(self.b.extract(both, 0))
    }

    /// An operation that the target knows by `name`, on vectors of at most 128 bits.
    pub(super) fn on_registers(&mut self, name: &str, ty: Type, args: &[Value]) -> Result<Value> {
        let kind = self.b.f.target.isa.intrinsic(self.b.f, name).ok_or_else(|| unknown(name))?;
        let whole = |ty: Type| if ty.is_vector() && ty.bits() == 64 { ty.with_lanes(2 * ty.lanes()) } else { ty };
        let args: Lanes = args.iter().map(|&arg| self.with_lanes(arg, whole(self.type_of(arg)))).collect();
        if kind == IntrinsicKind::Effect {
            self.named_operation(op::IntrinsicEffect, name, Type::MEM, &args);
            return Ok(Value::NONE);
        }
        require(ty.is_data() && ty.as_aggregate().is_none())?;
        let result = self.named_operation(op::Intrinsic, name, whole(ty), &args);
        Ok(self.with_lanes(result, ty))
    }

    /// The first lanes of `vector`, or all of them and then any.
    fn with_lanes(&mut self, vector: Value, ty: Type) -> Value {
        let count = self.type_of(vector).lanes();
        match self.b.f.constant(vector) {
            _ if count == ty.lanes() => vector,
            Some(bits) => self.b.constant(ty, bits),
            None => self.b.shuffle(vector, vector, (0..ty.lanes()).map(|lane| (lane < count).then_some(lane))),
        }
    }

    /// A table of several registers, one at a time. An index beyond a register leaves its lane as it was.
    fn look_up(&mut self, has_start: bool, ty: Type, args: &[Value]) -> Result<Value> {
        let (&indexes, tables) = args.split_last().filter(|it| it.1.len() > 1).ok_or_else(malformed)?;
        let (start, tables) = if has_start { (tables[0], &tables[1..]) } else { (self.b.constant(ty, 0), tables) };
        require(ty.is_vector() && [start, indexes].map(|it| self.type_of(it)) == [ty; 2])?;
        require(ty.lane() == Type::I8 && tables.iter().all(|&table| self.type_of(table) == BYTES))?;
        let name = format!("llvm.aarch64.neon.tbx1.v{}i8", ty.lanes());
        tables.iter().zip(0..).try_fold(start, |found, (&table, number)| {
            let indexes = self.b.binary_const(op::VAdd, indexes, -16 * number);
            self.on_registers(&name, ty, &[found, table, indexes])
        })
    }

    /// `form` is `3` for interleaved vectors, `1x3` for vectors in a row, `3r` to repeat a structure, or `3lane`.
    fn load_structures(&mut self, form: &str, ty: Type, args: &[Value]) -> Result<Value> {
        let fields = &self.b.f.aggregates[ty.as_aggregate().ok_or_else(malformed)?].fields;
        let (count, shape) = (fields.len() as u32, fields.first().ok_or_else(malformed)?.0);
        require(count <= 4 && shape.is_vector() && shape.bits() <= 128 && !args.is_empty())?;
        let (start, step) = (self.typed(args.len() - 1, self.pointer)?, i64::from(shape.lane().bytes()));
        let mut vectors = Lanes::new();
        if form.ends_with(['r', 'e']) {
            for index in 0..count as usize {
                let scalar = self.b.load(shape.lane(), start, index as i64 * step, Align::BYTE);
                vectors.push(match form.ends_with('r') {
                    true => self.b.splat(scalar, shape.lanes()),
                    false => {
                        let (vector, lane) = (self.typed(index, shape)?, self.lane_number(count as usize, shape)?);
                        self.b.insert(vector, lane, scalar)
                    }
                });
            }
        } else {
            let all = self.b.load(shape.with_lanes(count * shape.lanes()), start, 0, Align::BYTE);
            let place =
                |index, lane| if form.contains('x') { index * shape.lanes() + lane } else { lane * count + index };
            vectors.extend(
                (0..count)
                    .map(|index| self.b.shuffle(all, all, (0..shape.lanes()).map(|lane| Some(place(index, lane))))),
            );
        }
        self.make(ty, &vectors)
    }

    fn store_structures(&mut self, form: &str, args: &[Value]) -> Result<Value> {
        let shape = self.type_of(*args.first().ok_or_else(malformed)?);
        let count = args.iter().take_while(|&&arg| self.type_of(arg) == shape).count();
        require(count <= 4 && shape.is_vector() && shape.bits() <= 128)?;
        let (start, vectors) = (self.typed(args.len() - 1, self.pointer)?, &args[..count]);
        if form.ends_with("lane") {
            let lane = self.lane_number(count, shape)?;
            for (&vector, index) in vectors.iter().zip(0..) {
                let scalar = self.b.extract(vector, lane);
                self.b.store(start, index * i64::from(shape.lane().bytes()), scalar, Align::BYTE);
            }
            return Ok(Value::NONE);
        }
        let (count, lanes) = (count as u32, shape.lanes());
        let [low, high] = [0, 2].map(|first| {
            let [x, y] = [first, first + 1].map(|index: usize| vectors[index.min(vectors.len() - 1)]);
            self.b.shuffle(x, y, (0..2 * lanes).map(Some))
        });
        let picks =
            (0..count * lanes).map(|at| Some(if form.contains('x') { at } else { at % count * lanes + at / count }));
        let all = self.b.shuffle(low, high, picks);
        self.b.store(start, 0, all, Align::BYTE);
        Ok(Value::NONE)
    }

    fn lane_number(&mut self, operand: usize, shape: Type) -> Result<u32> {
        u32::try_from(self.immediate(operand)?).ok().filter(|&lane| lane < shape.lanes()).ok_or_else(malformed)
    }
}

fn suffix(vector: Type) -> String {
    format!("v{}{}", vector.lanes(), vector.lane())
}
