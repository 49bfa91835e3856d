//! SanitizerCoverage, from which a fuzzer learns which places an input reaches and what is compared on the way.

use weir_ir::{
    Align, Block, Builder, Cond, EntityRef, FUZZER_SECTIONS, Facts, Function, Hint, LOWEST_STACK, OwnData, Probes,
    Result, SymbolRef, Traits, Type, Value, ValueData, op,
};

use super::{Runtime, access::Access, address_of, finish, insert_ahead, start_of, take_probes, when, word_align};

/// An entry of the table of places is an address and flags. This one says that a function starts there.
const STARTS_FUNCTION: u8 = 1;

pub fn guide_fuzzer(f: &mut Function, _: &dyn Facts) -> Result<()> {
    let Some((probes, _)) = take_probes(f, Probes::OF_FUZZER, "coverage for a fuzzer")? else { return Ok(()) };
    let mut runtime = Runtime::default();
    let is_leaf = !f.placed_values().any(|value| f.is(value, Traits::CALL));
    let places = places(f, probes);
    for value in f.placed_values().collect::<Vec<_>>() {
        trace(&mut Builder::before(f, value), &mut runtime, probes, value);
    }
    let arrays =
        FUZZER_SECTIONS.map(|(kind, section, _)| probes.contains(kind).then(|| array(f, kind, section, places.len())));
    for (index, block) in (0..).zip(places) {
        let start = start_of(f, block);
        insert_ahead(f, start, |b| {
            mark(b, &mut runtime, probes, arrays, index);
            if block == Block::ENTRY && probes.contains(Probes::STACK_DEPTH) && !is_leaf {
                note_depth(b);
            }
        });
    }
    finish(f)
}

/// The blocks that get a probe, the entry first.
fn places(f: &mut Function, probes: Probes) -> Vec<Block> {
    if !probes.intersects(Probes::BLOCKS | Probes::EDGES) {
        return vec![Block::ENTRY];
    }
    for block in f.block_ids().filter(|_| probes.contains(Probes::EDGES)) {
        let mut seen = rustc_hash::FxHashSet::default();
        for succ in 0..f.succs(block).len() {
            let to = f.succs(block)[succ].block;
            if matches!(f[f.terminator(block)].op, op::If | op::Switch) && f.preds(to).len() > 1 && seen.insert(to) {
                f.split_edge(block, succ);
            }
        }
    }
    // A block has run if one that only it leads to has, or if one has that leads only to it.
    let is_only_way = |succ: &weir_ir::Edge| f.preds(succ.block).len() == 1;
    let is_told_later = |block: Block| !f.succs(block).is_empty() && f.succs(block).iter().all(is_only_way);
    let is_told_earlier =
        |block: Block| f.preds(block).len() > 1 && f.preds(block).iter().all(|pred| f.succs(pred.block).len() == 1);
    let is_needed = |&block: &Block| match block.index() {
        0 => true,
        _ if f[start_of(f, block)].op == op::Unreachable => false,
        _ => probes.contains(Probes::UNPRUNED) || !is_told_later(block) && !is_told_earlier(block),
    };
    f.blocks().filter(is_needed).collect()
}

fn array(f: &mut Function, kind: Probes, section: &str, count: usize) -> Value {
    let word = f.target.pointer.bytes();
    let of = |unit: u32| OwnData {
        size: unit * count as u32,
        align: Align::of(unit.into()),
        section: Some(section.into()),
        ..OwnData::default()
    };
    let data = match kind {
        Probes::GUARDS => of(Type::I32.bytes()),
        Probes::PLACE_TABLE => OwnData {
            bytes: [vec![0; word as usize], vec![STARTS_FUNCTION]].concat(),
            align: word_align(f),
            read_only: true,
            places: (0..count as u32).map(|index| (2 * word * index, 0)).collect(),
            ..of(2 * word)
        },
        _ => of(1),
    };
    address_of(f, SymbolRef::Own(data.into()))
}

/// Records that the place `index` is reached.
fn mark(b: &mut Builder, runtime: &mut Runtime, probes: Probes, arrays: [Option<Value>; 4], index: i64) {
    let [guards, counters, flags, table] = arrays;
    if let Some(table) = table {
        // The entry's word keeps the function's own address, so its landmark names no word.
        let offset = if index == 0 { -1 } else { 2 * index * i64::from(b.f.target.pointer.bytes()) };
        b.add(ValueData::new(op::Landmark, Type::MEM).with_aux(offset).with_ref(b.f[table].reference), &[]);
    }
    if probes.contains(Probes::PLACE_CALLS) {
        runtime.call(b, "__sanitizer_cov_trace_pc", &[]);
    }
    if let Some(guards) = guards {
        let guard = b.offset(guards, index * i64::from(Type::I32.bytes()));
        runtime.call(b, "__sanitizer_cov_trace_pc_guard", &[guard]);
    }
    if let Some(counters) = counters {
        let counter = b.offset(counters, index);
        let old = b.load(Type::I8, counter, 0, Align::BYTE);
        let new = b.binary_const(op::Add, old, 1);
        b.store(counter, 0, new, Align::BYTE);
    }
    if let Some(flags) = flags {
        let (flag, one) = (b.offset(flags, index), b.constant(Type::I8, 1));
        b.store(flag, 0, one, Align::BYTE);
    }
}

fn note_depth(b: &mut Builder) {
    let (pointer, align, symbol) =
        (b.f.target.pointer, word_align(b.f), b.f.add_symbol(SymbolRef::Named(LOWEST_STACK.into())));
    let (frame, record) =
        (b.op(op::FrameAddr, pointer, &[]), b.add(ValueData::new(op::TlsAddr, pointer).with_ref(symbol), &[]));
    let lowest = b.load(pointer, record, 0, align);
    let is_lower = b.cmp(Cond::Ltu, frame, lowest);
    when(b, is_lower, Hint::Unlikely, |b| _ = b.store(record, 0, frame, align));
}

/// Tells the runtime the operands of `value`, if it wants them.
fn trace(b: &mut Builder, runtime: &mut Runtime, probes: Probes, value: Value) {
    let args = b.f.data_args(value).to_vec();
    let is_usual = |ty: Type| matches!(ty, Type::I8 | Type::I16 | Type::I32 | Type::I64);
    match (b.f[value].op, &args[..]) {
        (op::Cmp, &[x, y]) if probes.contains(Probes::COMPARISONS) && is_usual(b.f[x].ty) => {
            let (form, operands) = if b.f.constant(y).is_some() { ("const_", [y, x]) } else { ("", [x, y]) };
            runtime.call(b, &format!("__sanitizer_cov_trace_{form}cmp{}", b.f[x].ty.bytes()), &operands);
        }
        (op::Switch, &[x, ref cases @ ..]) if probes.contains(Probes::COMPARISONS) && is_usual(b.f[x].ty) => {
            let (ty, mut cases) = (b.f[x].ty, cases.to_vec());
            cases.sort_by_key(|&case| ty.zext(b.f[case].aux));
            let words = [cases.len() as u64, ty.bits().into()]
                .into_iter()
                .chain(cases.iter().map(|&case| ty.zext(b.f[case].aux)));
            let bytes: Vec<u8> = words.flat_map(u64::to_le_bytes).collect();
            let data =
                OwnData { size: bytes.len() as u32, bytes, align: Align::of(8), read_only: true, ..OwnData::default() };
            let operands = [b.resize(op::Zext, x, Type::I64), address_of(b.f, SymbolRef::Own(data.into()))];
            runtime.call(b, "__sanitizer_cov_trace_switch", &operands);
        }
        (op::Div | op::DivU, &[_, divisor])
            if probes.contains(Probes::DIVISORS)
                && matches!(b.f[divisor].ty, Type::I32 | Type::I64)
                && b.f.constant(divisor).is_none() =>
        {
            runtime.call(b, &format!("__sanitizer_cov_trace_div{}", b.f[divisor].ty.bytes()), &[divisor]);
        }
        (op::Call | op::Invoke, &[callee, ..]) if probes.contains(Probes::CALLEES) && b.f[callee].op != op::Addr => {
            runtime.call(b, "__sanitizer_cov_trace_pc_indir", &[callee]);
        }
        _ => {
            for access in Access::of(b.f, value).iter().filter(|access| access.is_of_usual_size()) {
                let (probe, kind) = if access.is_write { (Probes::STORES, "store") } else { (Probes::LOADS, "load") };
                if probes.contains(probe) {
                    let address = access.address(b, 0);
                    runtime.call(b, &format!("__sanitizer_cov_{kind}{}", access.size), &[address]);
                }
            }
        }
    }
}
