//! AddressSanitizer's part in a module: each variable gets forbidden bytes after it, and a row in a table for the runtime.

use rustc_hash::FxHashMap;
use weir_ir::{Align, Definition, Name, RelocationModel, Symbol, SymbolInfo};

use super::routine::{Argument, Routine, Step};
use super::{BEFORE_FUZZER, Extender, c_string, constant, private, zeros};
use crate::globals::Global;

/// A variable with its padding is a multiple of this, and is so aligned.
const UNIT: u64 = 32;
const MAX_PADDING: u64 = 1 << 18;
/// The size of a variable, over that of its padding.
const PADDING_RATIO: u64 = 4;
/// The runtime looks for no other definition of a variable with this in the place of a mark.
const IS_LOCAL: u64 = u64::MAX;

pub(super) fn guard_variables(extender: &mut Extender) {
    let file = extender.file;
    let globals: FxHashMap<&Name, &Global> = file.globals.iter().map(|global| (&global.name, global)).collect();
    let file_name = extender.add_data("asan.file", private(1), c_string(&file.source_name));
    let (names, mut name_bytes, mut table, mut count) = (Name::from("asan.names"), Vec::new(), extender.record(), 0);
    let mut has_late_start = false;
    for index in 0..extender.module.symbols.len() {
        let symbol = &mut extender.module.symbols[index];
        let Some(global) = globals.get(&symbol.name).filter(|global| !global.is_unsanitized) else { continue };
        let Some(size) = guarded_size(symbol) else { continue };
        let (name, padding) = (symbol.name.clone(), padding_after(size));
        (symbol.info.padding, symbol.info.align, symbol.info.unnamed_addr) = (padding as u32, Align::of(UNIT), false);
        let info = symbol.info.clone();
        // The row is about this definition, even if the loader chooses another.
        let own = match info.linkage.is_local() || extender.module.relocation != RelocationModel::Pic {
            true => name.clone(),
            false => extender.add(
                format!("asan.own.{name}"),
                private(1),
                Definition::Alias { target: name.clone(), offset: 0 },
            ),
        };
        table.address(&own, 0).word(size).word(size + padding).address(&names, name_bytes.len());
        table.address(&file_name, 0).word(global.starts_late.into()).word(0);
        if info.linkage.is_local() {
            table.word(IS_LOCAL);
        } else if file.instrumentation.omits_name_marks {
            table.word(0);
        } else {
            let SymbolInfo { visibility, dso_local, .. } = info;
            let info = SymbolInfo { visibility, dso_local, ..SymbolInfo::default() };
            table.address(&extender.add_data(format!("__odr_asan_gen_{name}"), info, zeros(1)), 0);
        }
        name_bytes.extend(name.bytes().chain([0]));
        (count, has_late_start) = (count + 1, has_late_start || global.starts_late);
    }

    if has_late_start {
        watch_initializers(extender, &file_name);
    }
    let mut steps = vec![Step::new("__asan_init", []), Step::new("__asan_version_mismatch_check_v8", [])];
    if count > 0 {
        extender.add_data(names, private(1), constant(name_bytes));
        let arguments =
            [Argument::Address(extender.add_data("asan.variables", private(8), table.data)), Argument::Word(count)];
        steps.push(Step::new("__asan_register_globals", arguments.clone()));
        let destructor =
            extender.add_routine("asan.module_dtor", Routine::of([Step::new("__asan_unregister_globals", arguments)]));
        extender.module.destructors.push((BEFORE_FUZZER, destructor));
    }
    extender.add_constructor("asan.module_ctor", BEFORE_FUZZER, steps);
}

/// The linker may drop or move a variable of another kind, or the program may take its section for an array.
fn guarded_size(Symbol { name, info, definition }: &Symbol) -> Option<u64> {
    let Definition::Data(Some(data)) = definition else { return None };
    let is_plain = info.is_exact() && info.tls.is_none() && info.section.is_none() && info.comdat.is_none();
    let is_of_runtime = ["__llvm", "__prof"].iter().any(|prefix| name.starts_with(prefix));
    (is_plain && !is_of_runtime && info.align.bytes() <= UNIT).then_some(data.size)
}

fn padding_after(size: u64) -> u64 {
    if size <= UNIT / 2 {
        return UNIT - size;
    }
    let least = (size / PADDING_RATIO / UNIT * UNIT).clamp(UNIT, MAX_PADDING);
    (size + least).next_multiple_of(UNIT) - size
}

/// While this file's variables are initialized, the runtime can forbid those of other files that have not been.
fn watch_initializers(extender: &mut Extender, file_name: &Name) {
    for index in 0..extender.module.constructors.len() {
        let (priority, constructor) = extender.module.constructors[index].clone();
        // The others belong to comdats, and must go with them.
        if priority > BEFORE_FUZZER && constructor.starts_with("_GLOBAL__") {
            let before = Step::new("__asan_before_dynamic_init", [Argument::Address(file_name.clone())]);
            let steps = [before, Step::new(&constructor, []), Step::new("__asan_after_dynamic_init", [])];
            extender.module.constructors[index].1 =
                extender.add_routine(&format!("asan.{constructor}"), Routine::of(steps));
        }
    }
}
