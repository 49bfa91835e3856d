//! Answers how many bytes lie between a pointer and the end of its object, on which `_FORTIFY_SOURCE` relies.
//!
//! The pointer is traced through sums, selects and phis to where its objects come from. `ObjectSize` needs a constant.
//! `DynamicObjectSize` may compute the size and the offset beside the pointer:
//!
//! ```text
//! p = malloc(n);  q = PtrAdd p i;  DynamicObjectSize q    =>    n < i ? 0 : n - i
//! ```

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};
use weir_ir::{Builder, CallTraits, Cond, Facts, Function, Passing, Result, SymbolRef, Value, ValueData, op};

/// How many pointers one question may look at. A loop that steps a pointer would give constant offsets without end.
const MAX_POINTERS: usize = 256;

/// Answers where nothing that is learned later could give a better answer.
pub fn measure_objects(f: &mut Function, facts: &dyn Facts) -> Result<()> {
    answer(f, facts, |sizes, _| sizes.iter().all(|&size| size == sizes[0]).then(|| sizes[0]));
    Ok(())
}

/// Also answers for a pointer to one of several objects, with the largest or the smallest size.
pub fn bound_objects(f: &mut Function, facts: &dyn Facts) -> Result<()> {
    answer(f, facts, |sizes, wants_least| if wants_least { sizes.iter().min() } else { sizes.iter().max() }.copied());
    Ok(())
}

fn answer(f: &mut Function, facts: &dyn Facts, choose: fn(&[u64], bool) -> Option<u64>) {
    let is_question =
        |&value: &Value| matches!(f[value].op, op::ObjectSize | op::DynamicObjectSize) && f.is_placed(value);
    let questions: Vec<Value> = f.value_ids().filter(is_question).collect();
    let mut measurer = Measurer { facts, extents: FxHashMap::default() };
    for question in questions {
        let (ValueData { op, ty, aux: minimum, .. }, pointer) = (f[question], f.resolve(f.arg(question, 0)));
        if op == op::DynamicObjectSize && is_traceable(f, facts, pointer) {
            let Extent { size, offset } = measurer.extent(f, pointer);
            let mut b = Builder::before(f, question);
            let (is_outside, left) = (b.cmp(Cond::Ltu, size, offset), b.binary(op::Sub, size, offset));
            let zero = b.constant(b.f.target.word(), 0);
            let left = b.select(is_outside, zero, left);
            let left = b.resize(op::Zext, left, ty);
            f.replace(question, left);
        } else if let Some(size) = constant_sizes(f, facts, pointer).and_then(|sizes| choose(&sizes, minimum != 0)) {
            let size = f.make_const(ty, size as i64);
            f.replace(question, size);
        }
    }
    f.forward_copies();
}

/// Where a pointer comes from.
enum Source {
    /// It is `offset` bytes into an object of a known size.
    Fixed {
        size: u64,
        offset: i64,
    },
    /// `by` made an object whose size is the product of `factors`.
    Allocated {
        by: Value,
        factors: SmallVec<[Value; 2]>,
    },
    Sum {
        base: Value,
        distance: Value,
    },
    /// A select or a phi.
    OneOf(SmallVec<[Value; 2]>),
}

fn source(f: &Function, facts: &dyn Facts, pointer: Value) -> Option<Source> {
    let ValueData { op, aux, reference, .. } = f[pointer];
    let args = || f.args(pointer).iter().map(|&arg| f.resolve(arg));
    Some(match op {
        op::Addr | op::TlsAddr => {
            Source::Fixed { size: facts.object_size(&f.symbols[reference.symbol()?])?, offset: aux }
        }
        op::StackAddr => Source::Fixed { size: f.slots[reference.slot()?].size, offset: aux },
        op::Param => match f.signature.params[aux as usize].passing {
            Passing::ByVal { size, .. } => Source::Fixed { size: size.into(), offset: 0 },
            _ => return None,
        },
        op::Result => allocation(f, f.arg(pointer, 0))?,
        op::PtrAdd => Source::Sum { base: args().next()?, distance: args().nth(1)? },
        op::Select => Source::OneOf(args().skip(1).collect()),
        op::Phi => Source::OneOf(args().collect()),
        _ => return None,
    })
}

fn allocation(f: &Function, by: Value) -> Option<Source> {
    let factors: SmallVec<[Value; 2]> = match f[by].op {
        op::Alloca => smallvec![f.resolve(f.arg(by, 0))],
        op::Call | op::Invoke => {
            let (passed, known) =
                (f.call_signature(by).params.iter().zip(&f.data_args(by)[1..]), library_factors(f, by));
            let factors = passed.enumerate().filter(|(index, (param, _))| param.sizes_result || known.contains(index));
            factors.map(|(_, (_, &arg))| f.resolve(arg)).filter(|&arg| f[arg].ty.is_int()).collect()
        }
        _ => return None,
    };
    (!factors.is_empty()).then_some(Source::Allocated { by, factors })
}

/// The arguments that size what the C library allocates. A call of `__builtin_malloc` has no attribute to say so.
fn library_factors(f: &Function, call: Value) -> std::ops::Range<usize> {
    let callee = f.direct_callee(call).filter(|_| !f.promises(call).contains(CallTraits::NO_BUILTIN));
    match callee.map(|id| &f.symbols[id]) {
        Some(SymbolRef::Named(name)) if &**name == "malloc" => 0..1,
        Some(SymbolRef::Named(name)) if &**name == "calloc" => 0..2,
        Some(SymbolRef::Named(name)) if matches!(&**name, "realloc" | "aligned_alloc") => 1..2,
        _ => 0..0,
    }
}

/// The bytes left in each object that `pointer` may point into, if all are constants.
fn constant_sizes(f: &Function, facts: &dyn Facts, pointer: Value) -> Option<Vec<u64>> {
    let bytes_left = |size: u64, offset: i64| size.saturating_sub(offset as u64);
    let (mut pending, mut seen, mut sizes) = (vec![(pointer, 0i64)], FxHashSet::default(), Vec::new());
    while let Some((pointer, beyond)) = pending.pop() {
        if !seen.insert((pointer, beyond)) {
            continue;
        }
        match source(f, facts, pointer).filter(|_| seen.len() <= MAX_POINTERS)? {
            Source::Fixed { size, offset } => sizes.push(bytes_left(size, offset.checked_add(beyond)?)),
            Source::Allocated { factors, .. } => {
                let times = |size: u64, &factor: &Value| size.checked_mul(f[factor].ty.zext(f.constant(factor)?));
                sizes.push(bytes_left(factors.iter().try_fold(1, times)?, beyond));
            }
            Source::Sum { base, distance } => pending.push((base, beyond.checked_add(f.constant(distance)?)?)),
            Source::OneOf(pointers) => pending.extend(pointers.into_iter().map(|pointer| (pointer, beyond))),
        }
    }
    (!sizes.is_empty()).then_some(sizes)
}

/// Whether every object that `pointer` may point into has a size.
pub fn is_traceable(f: &Function, facts: &dyn Facts, pointer: Value) -> bool {
    let (mut pending, mut seen) = (vec![pointer], FxHashSet::default());
    while let Some(pointer) = pending.pop() {
        if !seen.insert(pointer) {
            continue;
        }
        match source(f, facts, pointer).filter(|_| seen.len() <= MAX_POINTERS) {
            None => return false,
            Some(Source::Sum { base, .. }) => pending.push(base),
            Some(Source::OneOf(pointers)) => pending.extend(pointers),
            Some(Source::Fixed { .. } | Source::Allocated { .. }) => {}
        }
    }
    true
}

/// The size of a pointer's object and the pointer's offset in it. Both are defined wherever the pointer is.
#[derive(Clone, Copy)]
struct Extent {
    size: Value,
    offset: Value,
}

struct Measurer<'a> {
    facts: &'a dyn Facts,
    extents: FxHashMap<Value, Extent>,
}

impl Measurer<'_> {
    fn extent(&mut self, f: &mut Function, pointer: Value) -> Extent {
        if let Some(&known) = self.extents.get(&pointer) {
            return known;
        }
        let word = f.target.word();
        let extent = match source(f, self.facts, pointer).expect("the pointer was traced") {
            Source::Fixed { size, offset } => {
                Extent { size: f.make_const(word, size as i64), offset: f.make_const(word, offset) }
            }
            Source::Allocated { by, factors } => {
                let mut b = Builder::before(f, by);
                let mut size = b.constant(word, 1);
                for factor in factors {
                    let factor = b.resize(op::Zext, factor, word);
                    size = b.binary(op::Mul, size, factor);
                }
                Extent { size, offset: b.constant(word, 0) }
            }
            Source::Sum { base, distance } => {
                let base = self.extent(f, base);
                Extent { offset: Builder::before(f, pointer).binary(op::Add, base.offset, distance), ..base }
            }
            Source::OneOf(pointers) if f[pointer].op == op::Select => {
                let (yes, no, condition) =
                    (self.extent(f, pointers[0]), self.extent(f, pointers[1]), f.arg(pointer, 0));
                let mut b = Builder::before(f, pointer);
                Extent {
                    size: b.select(condition, yes.size, no.size),
                    offset: b.select(condition, yes.offset, no.offset),
                }
            }
            Source::OneOf(pointers) => self.merged(f, pointer, &pointers),
        };
        self.extents.insert(pointer, extent);
        extent
    }

    /// The phis are noted before they have arguments, since a loop leads back to them.
    fn merged(&mut self, f: &mut Function, phi: Value, pointers: &[Value]) -> Extent {
        let (block, word) = (f[phi].block(), f.target.word());
        let merged = Extent { size: f.add_phi(block, word, &[]), offset: f.add_phi(block, word, &[]) };
        self.extents.insert(phi, merged);
        for &pointer in pointers {
            let Extent { size, offset } = self.extent(f, pointer);
            f.push_arg(merged.size, size);
            f.push_arg(merged.offset, offset);
        }
        merged
    }
}
