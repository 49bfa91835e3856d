//! Which symbols the object holds.

use weir_ir::Linkage;
use weir_passes::analysis::reachability::explore;

use super::call_graph::{graph, links};
use super::{LOG_TARGET, reuse::references};
use crate::{Content, Db, Global, Unit};

/// The definitions that the roots need, in the order of the input.
#[salsa::tracked]
pub fn reachable(db: &dyn Db, unit: Unit) -> Vec<Global> {
    let _span = tracing::info_span!(target: LOG_TARGET, "reachable").entered();
    let graph = graph(db, unit);
    // To learn what a function needs is to optimize it, so only the symbols that are reached are asked.
    let mut reached = follow(db, unit, &graph.roots, |global| needs(db, global).iter().copied());
    reached.retain(|&global| is_emitted(db, global));
    reached.sort_by_cached_key(|&global| graph.number(global));
    reached
}

/// The symbols that `roots` lead to, themselves included, the nearest first.
pub fn follow<Targets: IntoIterator<Item = Global>>(
    db: &dyn Db,
    unit: Unit,
    roots: &[Global],
    targets: impl Fn(Global) -> Targets,
) -> Vec<Global> {
    let (symbols, graph) = (unit.symbols(db), graph(db, unit));
    let number = |global: Global| graph.number(global) as u32;
    let successors = |from: u32| targets(symbols[from as usize]).into_iter().map(number);
    let reached = explore(symbols.len(), roots.iter().copied().map(number), successors);
    reached.into_iter().map(|number| symbols[number as usize]).collect()
}

/// The definitions that an object must hold if it holds `global`.
#[salsa::tracked]
pub fn needs(db: &dyn Db, global: Global) -> Vec<Global> {
    let mut needed = match global.content(db) {
        _ if !is_emitted(db, global) => Vec::new(),
        Content::Function => {
            references(db, global).iter().filter_map(|used| global.resolve(db, &used.symbol)).collect()
        }
        _ => links(db, global).iter().map(|link| link.0).collect(),
    };
    if global.info(db).comdat.is_some() {
        needed.extend(graph(db, global.unit(db)).companion(global));
    }
    needed.retain(|&needed| is_emitted(db, needed));
    needed
}

/// By symbol number, the symbols that name it in the input or share its comdat. Only through those can it be needed.
#[salsa::tracked]
pub fn users(db: &dyn Db, unit: Unit) -> Vec<Vec<Global>> {
    let (symbols, graph) = (unit.symbols(db), graph(db, unit));
    let mut users = vec![Vec::new(); symbols.len()];
    for &user in symbols {
        for used in links(db, user).iter().map(|link| link.0).chain(graph.companion(user)) {
            users[graph.number(used)].push(user);
        }
    }
    users
}

/// Whether the symbol is defined in the object, provided that something needs it.
pub fn is_emitted(db: &dyn Db, global: Global) -> bool {
    !global.is_declaration(db) && global.info(db).linkage != Linkage::AvailableExternally
}
