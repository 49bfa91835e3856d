//! The graph of references in the input, and the bottom-up order of its functions.
//!
//! Functions that refer to each other form a strongly connected component, found by Tarjan's algorithm. A component's
//! members take consecutive levels above all that they refer to, the likeliest to be inlined first:
//!
//! ```text
//! main -> walk <-> step -> leaf        levels: leaf 0, step 1, walk 2, main 3
//! ```
//!
//! A function knows only the functions of lower levels, so `walk` may inline `step` but not the reverse. The order of
//! two members depends on those two alone, so an edit elsewhere keeps it.

use rustc_hash::FxHashMap;
use weir_ir::Linkage;

use super::LOG_TARGET;
use crate::{Content, Db, Global, Unit};

/// Symbols are numbered by their place in the module.
#[derive(PartialEq, Eq)]
pub struct Graph {
    numbers: FxHashMap<Global, u32>,
    nodes: Vec<Node>,
    /// The symbols that are emitted whether or not anything refers to them.
    pub roots: Vec<Global>,
}

#[derive(Clone, Default, PartialEq, Eq)]
struct Node {
    level: u32,
    uses: u32,
    has_other_names: bool,
    /// The next in a ring of the members of a comdat.
    companion: Option<Global>,
}

impl Graph {
    /// The place of a symbol in the module.
    pub fn number(&self, global: Global) -> usize {
        self.numbers[&global] as usize
    }

    pub fn level(&self, function: Global) -> u32 {
        self.node(function).map_or(0, |node| node.level)
    }

    pub fn is_below(&self, function: Global, other: Global) -> bool {
        self.level(function) < self.level(other)
    }

    /// How often the module refers to a symbol.
    pub fn uses(&self, global: Global) -> u32 {
        self.node(global).map_or(0, |node| node.uses)
    }

    /// Whether an alias leads to the symbol, or some body names it by slot.
    pub fn has_other_names(&self, global: Global) -> bool {
        self.node(global).is_some_and(|node| node.has_other_names)
    }

    /// Another member of the symbol's comdat. Following these visits all members.
    pub fn companion(&self, global: Global) -> Option<Global> {
        self.node(global)?.companion
    }

    /// A removed symbol has none, and a stale query may still ask about it.
    fn node(&self, global: Global) -> Option<&Node> {
        self.numbers.get(&global).map(|&number| &self.nodes[number as usize])
    }
}

/// The listed symbols that a definition names in the input, each with how often it does.
#[salsa::tracked]
pub fn links(db: &dyn Db, global: Global) -> Vec<(Global, u32)> {
    match global.content(db) {
        Content::Declaration { .. } => Vec::new(),
        Content::Function => {
            let references = global.references(db).iter();
            references.filter_map(|(symbol, count)| Some((global.resolve(db, symbol)?, *count))).collect()
        }
        Content::Data(data) => {
            let places = data.pointers.iter().flat_map(|pointer| std::iter::once(&pointer.target).chain(&pointer.base));
            places.filter_map(|place| Some((global.unit(db).find(db, &place.symbol)?, 1))).collect()
        }
        Content::Alias { target, .. } => {
            global.unit(db).find(db, target).map(|target| (target, 1)).into_iter().collect()
        }
    }
}

#[salsa::tracked]
pub fn graph(db: &dyn Db, unit: Unit) -> Graph {
    let _span = tracing::info_span!(target: LOG_TARGET, "graph").entered();
    let (symbols, header) = (unit.symbols(db), unit.header(db));
    let numbers: FxHashMap<Global, u32> = symbols.iter().copied().zip(0..).collect();
    let is_ordered: Vec<bool> =
        symbols.iter().map(|&global| global.is_function(db) || is_own_constant(db, global)).collect();
    let mut nodes = vec![Node::default(); symbols.len()];
    let mut callees = vec![Vec::new(); symbols.len()];
    let mut roots = Vec::new();
    let mut comdats = FxHashMap::default();
    for (number, &global) in symbols.iter().enumerate() {
        let (info, content) = (global.info(db), global.content(db));
        if global.is_declaration(db) {
            continue;
        }
        if info.used || info.retain || !info.linkage.is_discardable() {
            roots.push(global);
        }
        if let Some(comdat) = &info.comdat {
            let first = *comdats.entry(comdat).or_insert(number);
            nodes[number].companion = nodes[first].companion.replace(global).or(Some(global));
        }
        for private in global.privates(db).iter().filter_map(|name| unit.find(db, name)) {
            nodes[numbers[&private] as usize].has_other_names = true;
        }
        for (target, count) in links(db, global) {
            let target = numbers[target] as usize;
            nodes[target].uses = nodes[target].uses.saturating_add(*count);
            nodes[target].has_other_names |= matches!(content, Content::Alias { .. });
            if is_ordered[number] && is_ordered[target] {
                callees[number].push(target);
            }
        }
    }
    roots.extend(header.constructors.iter().chain(&header.destructors).filter_map(|(_, name)| unit.find(db, name)));
    for root in &roots {
        let node = &mut nodes[numbers[root] as usize];
        node.uses = node.uses.saturating_add(1);
    }

    for_each_component(&callees, |members| {
        // The members' own levels are still 0, and only a callee outside the component has been given one.
        let base = members.iter().flat_map(|&member| &callees[member]).map(|&callee| nodes[callee].level + 1).max();
        if members.len() > 1 {
            members.sort_by_cached_key(|&member| inlining_rank(db, symbols[member]));
        }
        for (level, &member) in (base.unwrap_or(0)..).zip(members.iter()) {
            nodes[member].level = level;
        }
    });
    Graph { numbers, nodes, roots }
}

/// A call through such data, as through Rust's table of a trait's methods, may become direct. So a function that
/// refers to it comes after the functions that it points to.
fn is_own_constant(db: &dyn Db, global: Global) -> bool {
    global.info(db).linkage == Linkage::Private
        && matches!(global.content(db), Content::Data(data) if data.read_only && !data.pointers.is_empty())
}

/// Orders the members of a component without decoding them: helpers that refer to little come first.
fn inlining_rank(db: &dyn Db, function: Global) -> (bool, u32, &str) {
    let references: u64 = function.references(db).iter().map(|&(_, count)| u64::from(count)).sum();
    // The logarithm is coarse, so that most edits keep the rank.
    (!function.info(db).linkage.is_discardable(), references.max(1).ilog2(), function.name(db))
}

/// Visits each strongly connected component after all that it has edges to.
fn for_each_component(edges: &[Vec<usize>], mut visit: impl FnMut(&mut [usize])) {
    const UNSEEN: usize = 0;
    const DONE: usize = usize::MAX;
    // For a node on `open`, the lowest place on `open` that it reaches, counted from 1.
    let mut low = vec![UNSEEN; edges.len()];
    let mut open = Vec::new();
    let mut path: Vec<(usize, usize, &[usize])> = Vec::new();
    for start in 0..edges.len() {
        let mut next = Some(start).filter(|&start| low[start] == UNSEEN);
        loop {
            if let Some(node) = next.take() {
                open.push(node);
                low[node] = open.len();
                path.push((node, open.len(), &edges[node]));
            }
            let Some((node, place, rest)) = path.last_mut() else { break };
            match rest.first() {
                Some(&target) if low[target] == UNSEEN => next = Some(target),
                Some(&target) => {
                    low[*node] = low[*node].min(low[target]);
                    *rest = &rest[1..];
                }
                None => {
                    if low[*node] == *place {
                        visit(&mut open[*place - 1..]);
                        open.drain(*place - 1..).for_each(|member| low[member] = DONE);
                    }
                    path.pop();
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::for_each_component;

    fn components(edges: &[Vec<usize>]) -> Vec<Vec<usize>> {
        let mut found = Vec::new();
        for_each_component(edges, |members| {
            members.sort();
            found.push(members.to_vec());
        });
        found
    }

    #[test]
    fn components_come_bottom_up() {
        let edges = [vec![1, 5], vec![2], vec![3, 1], vec![4], vec![3], vec![2, 5]];
        assert_eq!(components(&edges), [vec![3, 4], vec![1, 2], vec![5], vec![0]]);
    }

    #[test]
    fn a_long_ring_is_one_component() {
        let ring: Vec<_> = (0..200_000).map(|node| vec![(node + 1) % 200_000]).collect();
        assert_eq!(components(&ring).len(), 1);
    }
}
