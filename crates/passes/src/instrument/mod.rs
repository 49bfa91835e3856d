//! Passes that add the [`Probes`] of a function, most of them once it is optimized. They call the runtimes that clang ships.
//!
//! What a probe needs besides code is [`OwnData`], so it is compiled and stored with its function and with no other.

mod access;
mod addresses;
mod fuzzer;
mod pointers;
mod profiler;
mod threads;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use weir_ir::{
    Align, Block, Builder, CallTraits, Error, Function, Hint, OwnData, Passing, ProbeRuntimes, Probes, Result,
    Signature, SignatureId, SymbolRef, Type, Value, ValueData, op,
};

pub use self::{
    addresses::check_addresses,
    fuzzer::guide_fuzzer,
    pointers::{check_bounds, check_pairs},
    profiler::call_profiler,
    threads::watch_threads,
};

/// Takes those of `kind` from the probes of `f`, if it has any.
fn take_probes(f: &mut Function, kind: Probes, what: &str) -> Result<Option<(Probes, ProbeRuntimes)>> {
    let probes = f.attributes.probes & kind;
    if probes.is_empty() {
        return Ok(None);
    }
    let runtimes = f.target.probe_runtimes.ok_or_else(|| Error::unsupported(format_args!("{what} on this target")))?;
    f.attributes.probes -= kind;
    *f = f.compacted();
    Ok(Some((probes, runtimes)))
}

/// The routines that a pass has called so far.
#[derive(Default)]
struct Runtime(FxHashMap<(String, ParamTypes), (SignatureId, Value)>);

type ParamTypes = SmallVec<[Type; 4]>;

impl Runtime {
    fn call(&mut self, b: &mut Builder, name: &str, args: &[Value]) {
        self.call_with(b, name, args, &[], CallTraits::empty());
    }

    fn ask(&mut self, b: &mut Builder, name: &str, args: &[Value], result: Type) -> Value {
        self.call_with(b, name, args, &[result], CallTraits::empty())[0]
    }

    fn call_with(
        &mut self,
        b: &mut Builder,
        name: &str,
        args: &[Value],
        results: &[Type],
        traits: CallTraits,
    ) -> SmallVec<[Value; 2]> {
        let key = (name.into(), args.iter().map(|&arg| b.f[arg].ty).collect());
        let (signature, callee) = *self.0.entry(key).or_insert_with_key(|(_, params)| {
            // A runtime learns the place of a probe from where its call returns to.
            let traits = traits | CallTraits::NO_UNWIND | CallTraits::NO_TAIL | CallTraits::NO_BUILTIN;
            let mut signature = Signature { traits, ..Signature::new(params, results) };
            for narrow in signature.params.iter_mut().filter(|param| param.ty.bits() < i32::BITS) {
                narrow.passing = Passing::ZeroExtend;
            }
            (b.f.add_signature(signature), address_of(b.f, SymbolRef::Named(name.into())))
        });
        b.call(signature, callee, args)
    }
}

fn address_of(f: &mut Function, symbol: SymbolRef) -> Value {
    let symbol = f.add_symbol(symbol);
    f.symbol_addr(symbol, 0)
}

fn word_align(f: &Function) -> Align {
    Align::of(f.target.pointer.bytes().into())
}

/// The address of the function, and that of a copy of `bytes`.
fn own_address_with(b: &mut Builder, bytes: &[u8]) -> [Value; 2] {
    let (pointer, align) = (b.f.target.pointer, word_align(b.f));
    let bytes = [&vec![0; pointer.bytes() as usize], bytes].concat();
    let data = OwnData { size: bytes.len() as u32, bytes, align, read_only: true, section: None, places: vec![(0, 0)] };
    let start = address_of(b.f, SymbolRef::Own(data.into()));
    [b.load(pointer, start, 0, align), b.offset(start, pointer.bytes().into())]
}

/// The first value of `block` that code can be put before.
fn start_of(f: &Function, block: Block) -> Value {
    let arrives = |value: Value| matches!(f[value].op, op::Phi | op::Entry | op::Param | op::LandingPad | op::Result);
    f.values(block).find(|&value| !arrives(value)).expect("a block has a terminator")
}

/// The values that leave the function.
fn exits(f: &Function) -> Vec<Value> {
    let lasts = f.blocks().map(|block| f.terminator(block));
    lasts.filter(|&last| matches!(f[last].op, op::Return | op::Resume | op::TailCall)).collect()
}

/// Puts code that may branch before `point`, which then opens a block. It takes time in the values from there on, so
/// the points of one block are best taken last first. The caller threads the memory.
fn insert_before<T>(f: &mut Function, point: Value, build: impl FnOnce(&mut Builder) -> T) -> T {
    let bindings = f.take_bindings(point);
    insert_ahead(f, point, |b| {
        bindings.into_iter().for_each(|binding| b.bind(binding.piece, binding.bound));
        build(b)
    })
}

/// The same, ahead of the bindings before `point`.
fn insert_ahead<T>(f: &mut Function, point: Value, build: impl FnOnce(&mut Builder) -> T) -> T {
    let (head, pos, rest) = (f[point].block(), f[point].pos, f.split_block(point));
    let mut b = Builder::at_end(f, head);
    b.pos = pos;
    let built = build(&mut b);
    b.jump(rest);
    built
}

/// Builds code that runs only if `condition` holds. It may end with a terminator of its own.
fn when(b: &mut Builder, condition: Value, hint: Hint, build: impl FnOnce(&mut Builder)) {
    let [inside, after] = [(); 2].map(|()| b.f.add_block());
    b.terminate(ValueData::new(op::If, Type::VOID).with_aux(hint as i64), &[condition], &[inside, after]);
    b.switch_to(inside);
    build(b);
    let last = b.f.terminator(b.block());
    if last.some().is_none_or(|last| !b.f.is(last, weir_ir::Traits::TERMINATOR)) {
        b.jump(after);
    }
    b.switch_to(after);
}

/// Joins the blocks that inserting has left in a row, and gives the new code its memory.
fn finish(f: &mut Function) -> Result<()> {
    for block in f.reverse_postorder() {
        while f.first(block).is_some()
            && f[f.terminator(block)].op == op::Jump
            && f.preds(f.succs(block)[0].block).len() == 1
        {
            f.merge_succ(block);
        }
    }
    f.forward_copies();
    f.thread_memory();
    f.forward_copies();
    Ok(())
}
