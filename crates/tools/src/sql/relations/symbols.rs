//! The relations of a module's symbols, and of how they refer to each other.

use std::collections::{BTreeMap, VecDeque};

use rustc_hash::FxHashMap;
use weir_db::{Content, queries};
use weir_ir::{Name, Result, STACK_GUARD, SymbolRef};
use weir_object::demangle::without_type_arguments;

use super::{COLUMN, FILE, LINE, MODULE, NAME, SYMBOL, integer, place, row, text};
use crate::answers::{call_sites, source::Sources};
use crate::sql::schema::{Column, Cover, INPUT, OBJECT, PATHS, Relation, Role, Row, STAGES, Subject};

const CALLER: Column = Column::new("caller", Role::Name);
const CALLER_SYMBOL: Column = Column::new("caller_symbol", Role::Symbol);

pub static FUNCTIONS: Relation = Relation {
    name: "functions",
    covers: Cover::Functions,
    needs: INPUT,
    columns: &[
        NAME,
        SYMBOL,
        FILE,
        LINE,
        integer("size").needing(OBJECT),
        integer("frame_size").needing(OBJECT),
        integer("dynamic_stack").needing(OBJECT),
        integer("local"),
        text("template"),
        MODULE,
    ],
    rows: |subject| {
        let info = subject.inspector.function_info(subject.symbol)?;
        let compiled =
            subject.is_kept.then(|| queries::machine_code(&subject.inspector.db, subject.global)).transpose()?;
        let (code, [file, line, _]) = (compiled.map(|it| &it.code), place(info.place));
        let template =
            info.demangled.and_then(|_| without_type_arguments(subject.global.original_name(&subject.inspector.db)));
        let size = subject.assembled_size.or(code.map(|code| code.text.bytes.len() as u64));
        Ok(vec![row![
            file,
            line,
            size,
            code.map(|it| it.stack_depth),
            code.map(|it| it.has_dynamic_stack),
            info.local,
            template
        ]])
    },
};

pub static DATA: Relation = Relation {
    name: "data",
    covers: Cover::Data,
    needs: INPUT,
    columns: &[
        NAME,
        SYMBOL,
        integer("size").needing(OBJECT),
        integer("read_only"),
        integer("thread_local"),
        integer("local"),
        text("section"),
        MODULE,
    ],
    rows: |subject| {
        let db = &subject.inspector.db;
        let (info, Content::Data(data)) = (subject.global.info(db), subject.global.content(db)) else {
            return Ok(Vec::new());
        };
        let size = subject.is_kept.then_some(data.size);
        Ok(vec![row![size, data.read_only, info.tls.is_some(), info.linkage.is_local(), info.section.clone()]])
    },
};

pub static CALLS: Relation = Relation {
    name: "calls",
    covers: Cover::Functions,
    needs: INPUT,
    columns: &[
        CALLER,
        text("callee"),
        integer("inlined").needing(STAGES),
        FILE,
        LINE,
        COLUMN,
        text("reason").needing(STAGES),
        CALLER_SYMBOL,
        text("callee_symbol"),
        MODULE,
    ],
    rows: calls,
};

fn calls(subject: &Subject) -> Result<Vec<Row>> {
    let (db, f) = (&subject.inspector.db, subject.global);
    let decide = || subject.inspector.query(subject.symbol, |db, f| queries::inlining(db, f).clone());
    // Calls without positions are told apart by their order.
    let mut decisions: FxHashMap<_, VecDeque<_>> = FxHashMap::default();
    for it in subject.needs.stages.then(decide).transpose()?.into_iter().flat_map(|(decisions, _)| decisions) {
        decisions.entry((it.callee, it.call)).or_default().push_back((it.is_inlined, it.reason));
    }
    let (sites, ids) = call_sites(db, f)?;
    let sources = Sources::new(db, f, &ids);
    let direct = sites.into_iter().filter_map(|(callee, pos)| Some((callee?, pos)));
    let describe = |site: (Name, _)| {
        let decision = decisions.get_mut(&site).and_then(VecDeque::pop_front);
        let (is_inlined, reason) = decision.unwrap_or((false, "the call was gone before inlining"));
        let [file, line, column] = place(sources.place(site.1));
        row![subject.names.in_source(&site.0), is_inlined, file, line, column, reason, site.0]
    };
    Ok(direct.map(describe).collect())
}

pub static INDIRECT_CALLS: Relation = Relation {
    name: "indirect_calls",
    covers: Cover::Functions,
    needs: INPUT,
    columns: &[CALLER, FILE, LINE, COLUMN, CALLER_SYMBOL, MODULE],
    rows: |subject| {
        let (sites, ids) = call_sites(&subject.inspector.db, subject.global)?;
        let sources = Sources::new(&subject.inspector.db, subject.global, &ids);
        Ok(sites.into_iter().filter(|site| site.0.is_none()).map(|site| place(sources.place(site.1)).into()).collect())
    },
};

pub static REFS: Relation = Relation {
    name: "refs",
    covers: Cover::Definitions,
    needs: OBJECT,
    columns: &[
        Column::new("source", Role::Name),
        text("target"),
        integer("is_call"),
        Column::new("source_symbol", Role::Symbol),
        text("target_symbol"),
        MODULE,
    ],
    rows: |subject| {
        let describe = |(target, is_call): (Name, bool)| row![subject.names.in_source(&target), is_call, target];
        Ok(if subject.is_kept { references(subject)?.into_iter().map(describe).collect() } else { Vec::new() })
    },
};

/// The symbols that a definition's bytes refer to, and whether it calls them.
fn references(subject: &Subject) -> Result<BTreeMap<Name, bool>> {
    let (db, global) = (&subject.inspector.db, subject.global);
    if !global.is_function(db) {
        return Ok(queries::links(db, global).iter().map(|link| (link.0.name(db).clone(), false)).collect());
    }
    let queries::Compiled { code, references, .. } = &**queries::machine_code(db, global)?;
    let personality = code.handlers.as_ref().map(|handlers| &code.symbols[handlers.personality as usize]);
    // What only the code names is a routine that stands for an op, such as `memcpy`.
    let guard = SymbolRef::Named(STACK_GUARD.into());
    let is_routine = |symbol| Some(symbol) != personality && *symbol != guard;
    let of_code = code.symbols.iter().map(|symbol| (symbol, is_routine(symbol)));
    let all = of_code.chain(references.iter().map(|it| (&it.symbol, it.is_called)));
    let mut found = BTreeMap::new();
    found.extend(all.filter_map(|(symbol, is_call)| Some((global.name_of(db, symbol)?.clone(), is_call))));
    Ok(found)
}

pub static KEPT: Relation = Relation {
    name: "kept",
    covers: Cover::Definitions,
    needs: PATHS,
    columns: &[NAME, text("needed_by"), SYMBOL, text("needed_by_symbol"), MODULE],
    rows: |subject| {
        let row = row![subject.needed_by.map(|user| subject.names.in_source(user)), subject.needed_by];
        Ok(subject.is_kept.then_some(row).into_iter().collect())
    },
};
