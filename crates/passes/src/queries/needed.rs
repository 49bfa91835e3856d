//! Which symbols the object holds.

use datafrog::{Iteration, Relation};
use weir_db::{Content, Db, Global};
use weir_ir::Linkage;

use super::{
    call_graph::{graph, links},
    reuse::references,
};

/// The definitions that the roots need, in the order of the input.
#[salsa::tracked]
pub fn reachable(db: &dyn Db) -> Vec<Global> {
    let _span = tracing::info_span!("reachable").entered();
    let (symbols, graph) = (db.unit().symbols(db), graph(db));
    let mut iteration = Iteration::new();
    let reached = iteration.variable::<(usize, ())>("reached");

    // reached(s) :- root(s).
    reached.extend(graph.roots.iter().map(|&root| (graph.number(root), ())));
    while iteration.changed() {
        // To learn what a function needs is to optimize it, so only the symbols just reached are asked.
        let edges = |&(s, ()): &(usize, ())| needs(db, symbols[s]).iter().map(move |&t| (s, graph.number(t)));
        let needs: Relation<_> = reached.recent.borrow().iter().flat_map(edges).collect();
        // reached(t) :- reached(s), needs(s, t).
        reached.from_join(&reached, &needs, |_, _, &t| (t, ()));
    }
    reached.complete().iter().map(|&(s, ())| symbols[s]).filter(|&global| is_emitted(db, global)).collect()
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
        needed.extend(graph(db).companion(global));
    }
    needed.retain(|&needed| is_emitted(db, needed));
    needed
}

/// Whether the symbol is defined in the object, provided that something needs it.
pub fn is_emitted(db: &dyn Db, global: Global) -> bool {
    !global.is_declaration(db) && global.info(db).linkage != Linkage::AvailableExternally
}
