//! The counters of source-based coverage and of profiles, in the form that clang's runtime writes as raw version 10.
//!
//! The front end says where to count, and names each function by a variable `__profn_NAME`. That function gets
//! `__profc_NAME` for its counters, `__profbm_NAME` for the bits of MC/DC, and the record `__profd_NAME`.

use md5::{Digest, Md5};
use rustc_hash::FxHashMap;
use weir_ir::{Align, Data, Definition, Linkage, Name, SymbolInfo, Visibility};

use super::{Extender, c_string, constant, private, zeros};

pub const COUNTER_BYTES: u64 = 8;
/// The kinds of values that a profile can have. Weir counts none.
const VALUE_KINDS: usize = 3;
/// The names of the functions that have no code, which coverage reports as never run.
const UNUSED_FUNCTIONS: &str = "__llvm_coverage_names";
const NAME_SEPARATOR: u8 = 1;

/// What the intrinsics about one function say.
pub struct Counters {
    /// The variable with its name.
    pub label: Name,
    /// Of the function's structure, by which a stale profile is known.
    pub hash: u64,
    pub count: u64,
    pub bits: u64,
}

pub fn counters_of(label: &str) -> Name {
    related("c", label)
}

pub fn bits_of(label: &str) -> Name {
    related("bm", label)
}

fn related(kind: &str, label: &str) -> Name {
    format!("__prof{kind}_{}", label.strip_prefix("__profn_").unwrap_or(label)).into()
}

pub(super) fn define(extender: &mut Extender, all: impl Iterator<Item = Counters>) {
    let mut all: Vec<Counters> = all.collect();
    let is_of_profile = |name: &str| name.starts_with("__profn_") || name == UNUSED_FUNCTIONS;
    let mut variables: FxHashMap<Name, (Linkage, std::sync::Arc<Data>)> = FxHashMap::default();
    for symbol in &mut extender.module.symbols {
        // Rustc has made the records itself, and counts on groups of sections to keep them.
        symbol.info.retain |= symbol.info.used && symbol.info.section.as_deref() == Some("__llvm_prf_data");
        if let Definition::Data(Some(data)) = &symbol.definition
            && is_of_profile(&symbol.name)
        {
            variables.insert(symbol.name.clone(), (symbol.info.linkage, data.clone()));
        }
    }
    // The parts of a coroutine, and the variants of a constructor, count for one function.
    let mut seen = rustc_hash::FxHashSet::default();
    all.retain(|counters| variables.contains_key(&counters.label) && seen.insert(counters.label.clone()));
    let name_in = |label: &Name| {
        let data = &variables.get(label)?.1;
        Some(data.bytes.iter().copied().chain(std::iter::repeat(0)).take(data.size as usize).collect::<Vec<u8>>())
    };
    for counters in &all {
        define_record(extender, counters, variables[&counters.label].0, &name_in(&counters.label).unwrap_or_default());
    }
    let unused = variables.get(UNUSED_FUNCTIONS).into_iter().flat_map(|list| &list.1.pointers);
    let labels = all.iter().map(|counters| &counters.label).chain(unused.map(|pointer| &pointer.target.symbol));
    let names = labels.filter_map(name_in).collect::<Vec<_>>().join(&NAME_SEPARATOR);
    if !names.is_empty() {
        // The second length is that of the compressed names, and they are not.
        let list = [leb128(names.len()), leb128(0), names].concat();
        extender.add_data("__llvm_prf_nm", kept(in_section(private(1), "__llvm_prf_names")), constant(list));
    }
    if let Some(path) = &extender.file.instrumentation.profile_path {
        let info =
            SymbolInfo { linkage: Linkage::Weak, visibility: Visibility::Hidden, used: true, ..SymbolInfo::default() };
        extender.add_data("__llvm_profile_filename", info, c_string(path));
    }
}

fn define_record(
    extender: &mut Extender,
    Counters { label, hash, count, bits }: &Counters,
    linkage: Linkage,
    name: &[u8],
) {
    let (counters, record) = (counters_of(label), related("d", label));
    // All copies of an inline function share one set.
    let own = SymbolInfo { comdat: (!linkage.is_local()).then(|| counters.clone()), ..private(COUNTER_BYTES) };
    let shared = match linkage.is_local() {
        true => own.clone(),
        false => SymbolInfo { linkage: Linkage::LinkOnceOdr, visibility: Visibility::Hidden, ..own.clone() },
    };
    extender.add_data(counters.clone(), in_section(shared.clone(), "__llvm_prf_cnts"), zeros(count * COUNTER_BYTES));
    let name_hash =
        Md5::digest(name)[..size_of::<u64>()].iter().rev().fold(0, |hash, &byte| hash << u8::BITS | u64::from(byte));
    let (mut fields, bit_bytes) = (extender.record(), bits.div_ceil(u8::BITS.into()));
    fields.number(8, name_hash).number(8, *hash).distance(&counters, &record);
    if bit_bytes > 0 {
        let info = in_section(SymbolInfo { align: Align::BYTE, ..shared }, "__llvm_prf_bits");
        fields.distance(&extender.add_data(bits_of(label), info, zeros(bit_bytes)), &record);
    } else {
        fields.word(0);
    }
    // The function's address and its values come first.
    fields.word(0).word(0).number(4, *count);
    (0..VALUE_KINDS).fold(&mut fields, |fields, _| fields.number(2, 0)).number(4, bit_bytes);
    extender.add_data(record, kept(in_section(own, "__llvm_prf_data")), fields.data);
}

fn in_section(info: SymbolInfo, section: &str) -> SymbolInfo {
    SymbolInfo { section: Some(section.into()), ..info }
}

fn kept(info: SymbolInfo) -> SymbolInfo {
    SymbolInfo { used: true, retain: true, ..info }
}

fn leb128(number: usize) -> Vec<u8> {
    const MORE: u8 = 0x80;
    let rests = std::iter::successors(Some(number), |rest| Some(rest >> 7).filter(|&rest| rest != 0));
    rests.map(|rest| if rest < MORE.into() { rest as u8 } else { rest as u8 | MORE }).collect()
}
