//! Takes apart the pairs that a calling convention packed into one word, once inlining has removed the call. Rules do
//! so where the packing is in sight; this follows a pair through phis and back to its load.
//!
//! ```text
//! p = Phi 0 (Or (Zext a) (Shl (Zext b) 32))     =>     y = Phi 0 b
//! y = Trunc (Shr p 32)
//! ```

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use weir_ir::{Builder, Facts, Function, Result, Type, Value, op};

/// How many phis and their arguments one pair may pass through.
const MAX_SOURCES: usize = 16;

pub fn separate_halves(f: &mut Function, _: &dyn Facts) -> Result<()> {
    let mut halves = Halves(FxHashMap::default());
    let mut replacements = Vec::new();
    for value in f.value_ids() {
        if matches!(f[value].op, op::Trunc | op::Bitcast)
            && f[value].ty.bits() == 32
            && !f[value].ty.is_vector()
            && f.is_placed(value)
            && let Some((pair, is_high)) = extraction(f, value)
            && is_separable(f, pair, f[value].ty)
        {
            replacements.push((value, halves.of(f, pair, is_high, f[value].ty)));
        }
    }
    replacements.into_iter().for_each(|(value, half)| f.replace(value, half));
    f.forward_copies();
    Ok(())
}

fn without_casts(f: &Function, mut value: Value) -> Value {
    while f[value].op == op::Bitcast {
        value = f.arg(value, 0);
    }
    value
}

/// Sees `value` as one half of a 64-bit value, and says whether it is the high one.
fn extraction(f: &Function, value: Value) -> Option<(Value, bool)> {
    let truncation = Some(without_casts(f, value)).filter(|&value| f[value].op == op::Trunc)?;
    let wide = Some(f.arg(truncation, 0)).filter(|&wide| f[wide].ty == Type::I64)?;
    let is_high = matches!(f[wide].op, op::Shr | op::Sar) && f.constant(f.arg(wide, 1)) == Some(32);
    Some((without_casts(f, if is_high { f.arg(wide, 0) } else { wide }), is_high))
}

/// The low and the high half that `value` packs.
fn packed(f: &Function, value: Value) -> Option<[Value; 2]> {
    let (op::Or, &[a, b]) = (f[value].op, f.args(value)) else { return None };
    let narrow = |wide: Value| (f[wide].op == op::Zext).then(|| f.arg(wide, 0)).filter(|&half| f[half].ty == Type::I32);
    let raised = |wide: Value| {
        (f[wide].op == op::Shl && f.constant(f.arg(wide, 1)) == Some(32)).then(|| narrow(f.arg(wide, 0)))?
    };
    [(a, b), (b, a)].into_iter().find_map(|(low, high)| Some([narrow(low)?, raised(high)?]))
}

/// Whether `pair` comes only from constants, loads and packing, and taking it apart saves something.
fn is_separable(f: &Function, pair: Value, ty: Type) -> bool {
    let mut sources: SmallVec<[Value; MAX_SOURCES]> = smallvec::smallvec![pair];
    let (mut next, mut pays) = (0, ty.is_float());
    while let Some(&source) = sources.get(next) {
        next += 1;
        match f[source].op {
            _ if sources.len() > MAX_SOURCES => return false,
            op::Const => {}
            op::Load if !f.target.strict_alignment => {}
            op::Phi => {
                for arg in f.args(source).iter().take(MAX_SOURCES + 1).map(|&arg| without_casts(f, arg)) {
                    sources.extend((!sources.contains(&arg)).then_some(arg));
                }
                if f.args(source).len() > MAX_SOURCES {
                    return false;
                }
            }
            _ if packed(f, source).is_some() => pays = true,
            _ => return false,
        }
    }
    // A vector's constant is not the bits of the whole.
    pays && sources.iter().all(|&source| f[source].op != op::Const || !f[source].ty.is_vector() || f[source].aux == 0)
}

struct Halves(FxHashMap<(Value, bool, Type), Value>);

impl Halves {
    /// Builds a half of `pair` where `pair` is defined.
    fn of(&mut self, f: &mut Function, pair: Value, is_high: bool, ty: Type) -> Value {
        if let Some(&half) = self.0.get(&(pair, is_high, ty)) {
            return half;
        }
        let data = f[pair];
        let half = match (data.op, packed(f, pair)) {
            (_, Some(halves)) => Builder::before(f, pair).bitcast(halves[usize::from(is_high)], ty),
            (op::Const, _) => f.make_const(ty, data.aux >> if is_high { 32 } else { 0 }),
            (op::Load, _) => {
                let (pointer, offset) = (f.arg(pair, 0), if is_high == f.target.big_endian { 0 } else { 4 });
                Builder::before(f, pair).load(ty, pointer, data.aux.wrapping_add(offset), data.align.at_offset(offset))
            }
            _ => f.add_phi(data.block(), ty, &[]),
        };
        self.0.insert((pair, is_high, ty), half);
        for index in 0..if data.op == op::Phi { f.args(pair).len() } else { 0 } {
            let arg = self.of(f, without_casts(f, f.arg(pair, index)), is_high, ty);
            f.push_arg(half, arg);
        }
        half
    }
}
