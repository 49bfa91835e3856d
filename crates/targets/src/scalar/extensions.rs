//! Removes the extensions whose operand already has the right upper bits.

use weir_ir::{EntityRef, Function, Passing, Type, Value, ValueData, op};

use super::{
    Selection,
    shared::{
        field,
        op::{EXTEND, LOAD, LOADalone},
    },
};

/// What a result has in its register, as far as bit `read`.
#[derive(Clone, Copy)]
pub enum Extent {
    Unknown,
    /// Zeros above its low `bits`.
    Zeros {
        bits: i64,
        read: i64,
    },
    Signs {
        bits: i64,
        read: i64,
    },
    /// The `And` of the first two operands.
    Either,
    /// What the first two operands have in common.
    Both,
}

impl Extent {
    pub fn below(bits: i64) -> Self {
        Self::Zeros { bits, read: 64 }
    }

    /// That of an `And` with `mask`.
    pub fn masked(mask: u64) -> Self {
        Self::below((64 - mask.leading_zeros()).into())
    }

    fn of(bits: i64, is_signed: bool) -> Self {
        if is_signed { Self::Signs { bits, read: 64 } } else { Self::below(bits) }
    }
}

/// For a CPU that keeps words signed: makes them so where they arrive from other code without that promise.
pub fn sign_arriving_words(f: &mut Function) {
    for value in f.value_ids() {
        let data = f[value];
        let is_narrow = matches!(data.op, op::Param | op::Result) && data.ty.is_int() && data.ty.bits() <= 32;
        let Some(passing) = (is_narrow && f.is_placed(value)).then(|| passing(f, value)).flatten() else { continue };
        if passing == Passing::SignExtend || passing == Passing::ZeroExtend && data.ty.bits() < 32 {
            continue;
        }
        let (args, last) = (f.args(value).to_vec(), f.results(value).last().unwrap_or(value));
        let whole = f.create(ValueData::new(data.op, Type::I64).with_aux(data.aux).with_pos(data.pos), &args);
        f.insert_after(last, whole);
        f.remove(value);
        f.rewrite(value, ValueData::new(op::Trunc, data.ty), &[whole]);
        f.insert_after(whole, value);
    }
}

/// How a `Param` or a `Result` arrives, if it comes from other code.
fn passing(f: &Function, value: Value) -> Option<Passing> {
    let index = f[value].aux as usize;
    match f.args(value).first().map(|&producer| (producer, f[producer].op)) {
        None => Some(f.signature.params[index].passing),
        Some((call, op::Call)) => Some(f.call_signature(call).results[index].passing),
        Some((_, op)) => (op == op::Asm).then_some(Passing::Plain),
    }
}

/// Has a load extend the sign if any of its users would. Nothing relies on its zeros yet.
pub fn sign_loads<C: Selection>(f: &mut Function) {
    for value in f.value_ids() {
        if f[value].op == EXTEND
            && f.is_placed(value)
            && let (extension, load) = (f[value].aux, f.arg(value, 0))
            && let size = field::LOAD::size(f[load].aux)
            && f[load].op == LOAD
            && (field::EXTEND::bits(extension), field::EXTEND::signed(extension)) == (8 * size, 1)
            && C::loads_signed(size)
        {
            f[load].aux |= field::LOAD::pack(0, 0, 1, 0);
        }
    }
}

/// The users of an idle extension take its operand. Bindings keep the extension, which a debugger computes.
pub fn drop_idle<C: Selection>(f: &mut Function) {
    let mut idle = vec![false; f.value_count()];
    for value in f.value_ids().filter(|&value| f[value].op == EXTEND && f.is_placed(value)) {
        let aux = f[value].aux;
        let (bits, is_signed, read) =
            (field::EXTEND::bits(aux), field::EXTEND::signed(aux) != 0, field::EXTEND::read(aux));
        let mut proof = Proof { f, bits, is_signed, read, assumed: Default::default(), fuel: 32 };
        idle[value.index()] = proof.holds::<C>(f.arg(value, 0));
    }
    if !idle.contains(&true) {
        return;
    }
    for value in f.value_ids() {
        for index in 0..if f.is_placed(value) && !idle[value.index()] { f.args(value).len() } else { 0 } {
            while idle[f.arg(value, index).index()] {
                f.args_mut(value)[index] = f.arg(f.arg(value, index), 0);
            }
        }
    }
    for value in f.value_ids().filter(|value| idle[value.index()]) {
        let (ValueData { ty, aux, .. }, operand) = (f[value], f.arg(value, 0));
        let narrow = ValueData::new(op::Trunc, Type::int(field::EXTEND::bits(aux) as u32));
        f.remove(value);
        if narrow.ty.bits() >= ty.bits() {
            f.rewrite(value, ValueData::new(op::Trunc, ty), &[operand]);
        } else if f.has_bindings() {
            let narrow = f.create(narrow, &[operand]);
            f.rewrite(value, ValueData::new([op::Zext, op::Sext][field::EXTEND::signed(aux) as usize], ty), &[narrow]);
        }
    }
}

/// That a register, as far as bit `read`, is the extension of its low `bits`.
struct Proof<'a> {
    f: &'a Function,
    bits: i64,
    is_signed: bool,
    read: i64,
    /// The phis that it is being proved of, by induction over their loops.
    assumed: smallvec::SmallVec<[Value; 8]>,
    fuel: u32,
}

impl Proof<'_> {
    fn holds<C: Selection>(&mut self, value: Value) -> bool {
        let (f, ValueData { op, ty, aux, .. }) = (self.f, self.f[value]);
        let Some(fuel) = self.fuel.checked_sub(1) else { return false };
        self.fuel = fuel;
        let load = |aux| Extent::of(8 * field::LOAD::size(aux), field::LOAD::signed(aux) != 0);
        let extent = match op {
            _ if C::SIGNS_WORDS && self.is_signed && self.bits >= 32 && ty.bits() <= 32 => return true,
            op::Nothing => return true,
            op::Const | op::Imm if aux < 0 => Extent::of((65 - aux.leading_ones()).into(), true),
            op::Const | op::Imm => Extent::masked(aux as u64),
            op::Phi if self.assumed.contains(&value) => return true,
            op::Phi => {
                self.assumed.push(value);
                let holds = f.args(value).iter().all(|&arg| self.holds::<C>(arg));
                self.assumed.pop();
                return holds;
            }
            op::Result if f[f.arg(value, 0)].op == LOADalone => load(f[f.arg(value, 0)].aux),
            op::Param | op::Result => match passing(f, value) {
                Some(Passing::SignExtend) => Extent::of(ty.bits().into(), true),
                Some(Passing::ZeroExtend) => Extent::below(ty.bits().into()),
                _ => Extent::Unknown,
            },
            LOAD => load(aux),
            // It may be dropped itself, and then says nothing of the bits that its users do not read.
            EXTEND => match (field::EXTEND::bits(aux), field::EXTEND::signed(aux), field::EXTEND::read(aux)) {
                (bits, 0, read) => Extent::Zeros { bits, read: if C::SIGNS_WORDS { 64 } else { read } },
                (bits, _, read) => Extent::Signs { bits, read: if C::SIGNS_WORDS { 64 } else { read } },
            },
            _ if op.is_generic() => Extent::Unknown,
            _ => C::extent(f, value),
        };
        match extent {
            Extent::Unknown => false,
            Extent::Zeros { bits, read } => read >= self.read && bits + i64::from(self.is_signed) <= self.bits,
            Extent::Signs { bits, read } => read >= self.read && self.is_signed && bits <= self.bits,
            Extent::Either if !self.is_signed => f.args(value)[..2].iter().any(|&arg| self.holds::<C>(arg)),
            Extent::Either | Extent::Both => f.args(value)[..2].iter().all(|&arg| self.holds::<C>(arg)),
        }
    }
}
