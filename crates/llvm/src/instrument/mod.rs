//! What sanitizers, coverage and profiles add to a module as a whole: data about its symbols, and functions that hand
//! that data to a runtime. The probes inside each function are added by passes, once it is optimized.

mod addresses;
pub mod arcs;
pub mod counters;
mod routine;

use serde::{Deserialize, Serialize};
use weir_ir::{
    Align, Data, DataPointer, Definition, FUZZER_SECTIONS, LOWEST_STACK, Linkage, Module, Name, Place, Probes, Symbol,
    SymbolInfo, TlsModel, Visibility,
};

use self::routine::{Argument, Routine, Step};
use crate::attributes::FunctionAttributes;
use crate::error::Result;
use crate::file::File;
use crate::globals::Global;
use crate::parse::{FAKE_USE, Watch, Watched};

// Constructors of a lower priority run first.
const BEFORE_ALL: u32 = 0;
const BEFORE_FUZZER: u32 = 1;
const BEFORE_PROGRAM: u32 = 2;

/// The constructors by which bitcode shows that it has the probes of a runtime already.
const DONE_BY: [(&str, Probes); 3] = [
    ("asan.module_ctor", Probes::OF_ADDRESS_SANITIZER),
    ("tsan.module_ctor", Probes::OF_THREAD_SANITIZER),
    ("sancov.module_ctor", Probes::OF_FUZZER),
];

/// What the flags of a compilation ask for besides that which the front end has done.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instrumentation {
    /// For each function whose attributes allow them.
    pub probes: Probes,
    /// Leave out the variables by which AddressSanitizer finds two definitions of one name.
    pub omits_name_marks: bool,
    /// Several threads may count at once.
    pub counts_atomically: bool,
    /// Where the program is to write its profile, unless its environment says otherwise.
    pub profile_path: Option<String>,
    /// Where it is to write the counts for gcov.
    pub arcs_path: Option<String>,
    /// Make the notes from which gcov learns what those count.
    pub describes_arcs: bool,
    /// Regular expressions between semicolons. If there are any, gcov covers only the files that match one.
    pub covered_files: String,
    pub excluded_files: String,
    pub watch: Watch,
}

impl Instrumentation {
    /// What AddressSanitizer does without further flags.
    pub const USUAL_ADDRESS_PROBES: Probes = Probes::ADDRESSES.union(Probes::SCOPES).union(Probes::RETURNS);

    /// Adds the sanitizers that only the attributes in `file` ask for, and drops those whose work is done.
    pub(crate) fn completed(mut self, file: &File) -> Self {
        let wanted = file.attributes.iter().fold(Probes::empty(), |all, list| all | list.function.code.probes);
        for (probe, usual) in
            [(Probes::ADDRESSES, Self::USUAL_ADDRESS_PROBES), (Probes::RACES, Probes::OF_THREAD_SANITIZER)]
        {
            if wanted.contains(probe) && !self.probes.intersects(usual) {
                self.probes |= usual;
            }
        }
        for (constructor, probes) in DONE_BY {
            if self.probes.intersects(probes) && file.globals.iter().any(|global| global.name.starts_with(constructor))
            {
                self.probes -= probes;
            }
        }
        if self.watch.variables == Watched::None && file.globals.iter().any(|global| &*global.name == FAKE_USE) {
            self.watch.variables = Watched::Marked;
        }
        self
    }

    pub(crate) fn probes_for(&self, function: &Global, attributes: &FunctionAttributes) -> Probes {
        let own = attributes.code.probes;
        let mut probes = self.probes - attributes.barred_probes;
        if !own.contains(Probes::ADDRESSES) || function.name.starts_with("__asan_") {
            probes -= Probes::OF_ADDRESS_SANITIZER;
        }
        if !own.contains(Probes::RACES) {
            probes -= Probes::RACES;
        }
        if function.name.starts_with("__sanitizer_") {
            probes -= Probes::OF_FUZZER;
        }
        if attributes.is_naked { Probes::empty() } else { probes | own & Probes::OF_PROFILER }
    }
}

/// What the scan of one function has found for the module to provide.
#[derive(Default)]
pub struct Needs {
    pub counters: Vec<counters::Counters>,
    pub graph: Option<arcs::Graph>,
}

pub fn finish(file: &File, module: &mut Module, needs: Vec<Needs>) -> Result<()> {
    let (probes, mut extender) = (file.instrumentation.probes, Extender { file, module });
    if probes.contains(Probes::ADDRESSES) {
        addresses::guard_variables(&mut extender);
    }
    if probes.intersects(Probes::OF_THREAD_SANITIZER) {
        extender.add_constructor("tsan.module_ctor", BEFORE_ALL, [Step::new("__tsan_init", [])]);
    }
    announce_fuzzer_sections(&mut extender, probes);
    let (counters, graphs): (Vec<_>, Vec<_>) = needs.into_iter().map(|it| (it.counters, it.graph)).unzip();
    counters::define(&mut extender, counters.into_iter().flatten());
    arcs::define(&mut extender, graphs.into_iter().flatten().collect())
}

/// Each module tells the runtime of the whole section, which is heard only once.
fn announce_fuzzer_sections(extender: &mut Extender, probes: Probes) {
    let mut steps = Vec::new();
    for (_, section, routine) in FUZZER_SECTIONS.into_iter().filter(|row| probes.contains(row.0)) {
        // The linker defines these, unless no function has such data.
        let info = SymbolInfo { linkage: Linkage::Weak, visibility: Visibility::Hidden, ..SymbolInfo::default() };
        let bounds = ["start", "stop"]
            .map(|end| extender.add(format!("__{end}_{section}"), info.clone(), Definition::Data(None)));
        steps.push(Step::new(routine, bounds.map(Argument::Address)));
    }
    if !steps.is_empty() {
        extender.add_constructor("sancov.module_ctor", BEFORE_PROGRAM, steps);
    }
    if probes.contains(Probes::STACK_DEPTH) {
        let info = SymbolInfo { tls: Some(TlsModel::InitialExec), ..SymbolInfo::default() };
        extender.add(LOWEST_STACK, info, Definition::Data(None));
    }
}

struct Extender<'a> {
    file: &'a File,
    module: &'a mut Module,
}

impl Extender<'_> {
    fn add(&mut self, name: impl Into<Name>, info: SymbolInfo, definition: Definition) -> Name {
        let name = name.into();
        self.module.symbols.push(Symbol { name: name.clone(), info, definition });
        name
    }

    fn add_data(&mut self, name: impl Into<Name>, info: SymbolInfo, data: Data) -> Name {
        self.add(name, info, Definition::Data(Some(data.into())))
    }

    fn add_routine(&mut self, name: &str, routine: Routine) -> Name {
        let body = routine.into_body(self.file.flags.marks_branch_targets());
        self.add(name, crate::coroutines::local_info(None), Definition::Function(Some(body)))
    }

    fn add_constructor(&mut self, name: &str, priority: u32, steps: impl Into<Vec<Step>>) {
        let name = self.add_routine(name, Routine::of(steps));
        self.module.constructors.push((priority, name));
    }

    fn record(&self) -> Record {
        Record {
            data: Data::default(),
            word: (self.file.layout.pointer_bits / 8) as u8,
            big_endian: self.file.layout.big_endian,
        }
    }
}

fn private(align: u64) -> SymbolInfo {
    SymbolInfo { linkage: Linkage::Private, dso_local: true, align: Align::of(align), ..SymbolInfo::default() }
}

fn zeros(size: u64) -> Data {
    Data { size, ..Data::default() }
}

fn constant(bytes: Vec<u8>) -> Data {
    Data { size: bytes.len() as u64, bytes, read_only: true, ..Data::default() }
}

fn c_string(text: &str) -> Data {
    constant([weir_ir::debug_info::path_bytes(text), vec![0]].concat())
}

/// Data that is laid out field by field, as a C compiler would.
struct Record {
    data: Data,
    word: u8,
    big_endian: bool,
}

impl Record {
    fn number(&mut self, size: u8, value: u64) -> &mut Self {
        let (bytes, size) = (&mut self.data.bytes, usize::from(size));
        bytes.resize(bytes.len().next_multiple_of(size), 0);
        match self.big_endian {
            true => bytes.extend(&value.to_be_bytes()[size_of::<u64>() - size..]),
            false => bytes.extend(&value.to_le_bytes()[..size]),
        }
        self.data.size = bytes.len() as u64;
        self
    }

    fn word(&mut self, value: u64) -> &mut Self {
        self.number(self.word, value)
    }

    fn address(&mut self, target: &Name, addend: usize) -> &mut Self {
        let (size, target) = (self.word, Place { symbol: target.clone(), label: None });
        let offset = self.word(0).data.size - u64::from(size);
        self.data.pointers.push(DataPointer { offset, size, target, base: None, addend: addend as i64 });
        self
    }

    fn distance(&mut self, target: &Name, base: &Name) -> &mut Self {
        let last = self.address(target, 0).data.pointers.len() - 1;
        self.data.pointers[last].base = Some(Place { symbol: base.clone(), label: None });
        self
    }
}
