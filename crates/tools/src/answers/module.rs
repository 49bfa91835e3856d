//! Questions about the symbols of a module, and how they refer to each other.

use std::{
    collections::BTreeMap,
    fmt::{self, Display, Formatter},
};

use serde::Serialize;
use weir_db::queries;
use weir_db::{Db, Global};
use weir_ir::{Name, Pos, Result, SourceIds, Traits};
use weir_object::demangle::{demangle, demangle_all, in_function};

use super::{Place, digraph, source::Sources};
use crate::Inspector;

#[derive(Debug, Serialize)]
pub struct FunctionInfo {
    pub name: Name,
    /// The name in the source, if the symbol is mangled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub demangled: Option<String>,
    /// Whether other modules cannot name it.
    pub local: bool,
    pub place: Option<Place>,
}

#[derive(Debug, Serialize)]
pub struct CallGraph {
    pub functions: Vec<Caller>,
}

#[derive(Debug, Serialize)]
pub struct Caller {
    pub name: Name,
    /// Sorted by callee.
    pub calls: Vec<Calls>,
    /// How many calls go through a pointer.
    pub indirect: usize,
}

#[derive(Debug, Serialize)]
pub struct Calls {
    pub callee: Name,
    pub count: usize,
}

#[derive(Debug, Serialize)]
pub struct Reachable {
    /// The definitions in the object, each after the one that needs it.
    pub kept: Vec<Kept>,
    /// The definitions that nothing needs once the code is optimized.
    pub dropped: Vec<Name>,
}

#[derive(Debug, Serialize)]
pub struct Kept {
    pub name: Name,
    /// The step before it on a shortest path from a root. A root, such as an exported symbol, has none.
    pub needed_by: Option<Name>,
}

impl Inspector {
    pub fn function_info(&self, function: &str) -> Result<FunctionInfo> {
        let (db, f) = (&self.db, self.find_function(function)?);
        let declared = f.source(db).as_ref().map(|source| &source.subprogram);
        let place = declared.and_then(|it| Sources::new(db, f, &SourceIds::default()).place_in(it.file, it.line, 0));
        Ok(FunctionInfo {
            name: f.name(db).clone(),
            demangled: demangle(f.original_name(db)),
            local: f.info(db).linkage.is_local(),
            place,
        })
    }

    /// The calls in the input, before any is inlined: all of them, or those from and to the function `around`.
    pub fn call_graph(&self, around: Option<&str>) -> Result<CallGraph> {
        let db = &self.db;
        let centre = around.map(|name| self.find_function(name)).transpose()?;
        let mut functions = Vec::new();
        for f in self.unit.functions(db) {
            match centre.filter(|&centre| centre != f) {
                None => functions.push(calls(db, f)?),
                Some(centre) if queries::links(db, f).iter().any(|link| link.0 == centre) => {
                    let mut caller = Caller { indirect: 0, ..calls(db, f)? };
                    caller.calls.retain(|calls| calls.callee == *centre.name(db));
                    functions.extend((!caller.calls.is_empty()).then_some(caller));
                }
                Some(_) => {}
            }
        }
        Ok(CallGraph { functions })
    }

    /// What the object holds and why: all of it, or the path from a root to the function `target`.
    pub fn reachable(&self, target: Option<&str>) -> Result<Reachable> {
        let target = target.map(|name| self.find_function(name)).transpose()?;
        // A function that cannot be optimized would seem to need nothing.
        self.map_functions(|inspector, name| inspector.query(name, queries::check_optimized))?;
        Ok(self.paths_from_roots(target))
    }

    /// The same, once all that the object needs is optimized.
    pub(crate) fn paths_from_roots(&self, target: Option<Global>) -> Reachable {
        let db = &self.db;
        let (symbols, graph) = (self.unit.symbols(db), queries::graph(db, self.unit));
        let mut order =
            queries::follow(db, self.unit, &graph.roots, |global| queries::needs(db, global).iter().copied());
        order.retain(|&global| queries::is_emitted(db, global));
        // The nearest come first, so the first user of a symbol is on a shortest path to it.
        let mut needed_by: Vec<Option<Option<Global>>> = vec![None; symbols.len()];
        for &root in graph.roots.iter().filter(|&&root| queries::is_emitted(db, root)) {
            needed_by[graph.number(root)] = Some(None);
        }
        for &user in &order {
            for &needed in queries::needs(db, user) {
                needed_by[graph.number(needed)].get_or_insert(Some(user));
            }
        }

        let user = |global: Global| needed_by[graph.number(global)];
        if let Some(target) = target {
            order = std::iter::successors(user(target).map(|_| target), |&global| user(global)?).collect();
            order.reverse();
        }
        let name = |global: Global| global.name(db).clone();
        let is_dropped = |global: &Global| {
            queries::is_emitted(db, *global) && user(*global).is_none() && target.is_none_or(|it| it == *global)
        };
        Reachable {
            kept: order
                .into_iter()
                .map(|it| Kept { name: name(it), needed_by: user(it).flatten().map(name) })
                .collect(),
            dropped: symbols.iter().copied().filter(is_dropped).map(name).collect(),
        }
    }
}

/// A call's callee, unless it goes through a pointer, and its position.
pub(crate) type CallSite = (Option<Name>, Pos);

/// The calls in the input of `f`, and the ids that their positions refer to.
pub(crate) fn call_sites(db: &dyn Db, f: Global) -> Result<(Vec<CallSite>, SourceIds)> {
    let body = f.decode(db).map_err(|error| in_function(error, f.name(db)))?;
    let is_call = |&value: &_| body.is(value, Traits::CALL) && body[value].reference.signature().is_some();
    let callee = |call| body.direct_callee(call).and_then(|id| f.name_of(db, &body.symbols[id])).cloned();
    Ok((body.placed_values().filter(is_call).map(|call| (callee(call), body[call].pos)).collect(), body.source))
}

fn calls(db: &dyn Db, f: Global) -> Result<Caller> {
    let (mut counts, mut indirect) = (BTreeMap::new(), 0);
    for (callee, _) in call_sites(db, f)?.0 {
        match callee {
            Some(callee) => *counts.entry(callee).or_insert(0) += 1,
            None => indirect += 1,
        }
    }
    let calls = counts.into_iter().map(|(callee, count)| Calls { callee, count }).collect();
    Ok(Caller { name: f.name(db).clone(), calls, indirect })
}

impl CallGraph {
    pub fn dot(&self) -> String {
        let edges = self.functions.iter().flat_map(|caller| {
            let label = |count: usize| if count > 1 { count.to_string() } else { String::new() };
            caller.calls.iter().map(move |calls| (&*caller.name, &*calls.callee, label(calls.count)))
        });
        digraph("calls", self.functions.iter().map(|caller| (&*caller.name, demangle_all(&caller.name))), edges)
    }
}

impl Reachable {
    pub fn dot(&self) -> String {
        let edges = self.kept.iter().filter_map(|it| Some((it.needed_by.as_deref()?, &*it.name, String::new())));
        digraph("reachable", self.kept.iter().map(|it| (&*it.name, demangle_all(&it.name))), edges)
    }
}

impl Display for FunctionInfo {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match &self.demangled {
            Some(demangled) => writeln!(out, "{}  {demangled}", self.name),
            None => writeln!(out, "{}", self.name),
        }
    }
}

impl Display for CallGraph {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        for Caller { name, calls, indirect } in &self.functions {
            writeln!(out, "{name}:")?;
            let through_pointers = (*indirect > 0).then_some(("(a pointer)", *indirect));
            for (callee, count) in calls.iter().map(|calls| (&*calls.callee, calls.count)).chain(through_pointers) {
                writeln!(out, "  -> {callee}{}", if count > 1 { format!(", {count} times") } else { String::new() })?;
            }
        }
        Ok(())
    }
}

impl Display for Reachable {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        for Kept { name, needed_by } in &self.kept {
            match needed_by {
                Some(user) => writeln!(out, "{name}: needed by {user}")?,
                None => writeln!(out, "{name}: a root")?,
            }
        }
        self.dropped.iter().try_for_each(|name| writeln!(out, "{name}: dropped"))
    }
}
