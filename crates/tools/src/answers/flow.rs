//! Control flow, and what is derived from it. Blocks and values have the names that `ssa` prints after the same pass.

use std::fmt::{self, Display, Formatter};

use serde::Serialize;
use weir_ir::{Block, EntityRef, Name, Result};
use weir_passes::{
    analysis::{
        liveness::Liveness,
        loops::{Loops, ROOT},
    },
    pipeline::Phase,
};

use super::{Place, digraph, names, source::Sources, ssa::body};
use crate::Inspector;

/// Deeper levels of a tree are not indented further, which keeps its text linear in size.
const MAX_INDENT: usize = 32;

#[derive(Debug, Serialize)]
pub struct Cfg {
    pub name: Name,
    pub blocks: Vec<CfgBlock>,
}

#[derive(Debug, Serialize)]
pub struct CfgBlock {
    pub block: String,
    pub predecessors: Vec<String>,
    pub successors: Vec<String>,
    /// The definition of each value, the terminator last.
    pub values: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct DominatorTree {
    pub name: Name,
    /// In preorder.
    pub blocks: Vec<Dominated>,
}

#[derive(Debug, Serialize)]
pub struct Dominated {
    pub block: String,
    /// The immediate dominator. The entry has none.
    pub dominator: Option<String>,
    pub depth: usize,
}

#[derive(Debug, Serialize)]
pub struct LoopTree {
    pub name: Name,
    /// Each is directly followed by those inside it.
    pub loops: Vec<Loop>,
}

#[derive(Debug, Serialize)]
pub struct Loop {
    pub header: String,
    /// The header of the loop around it.
    pub parent: Option<String>,
    /// An outermost loop has depth 1.
    pub depth: usize,
    /// Its blocks that are in no inner loop.
    pub blocks: Vec<String>,
    pub place: Option<Place>,
}

#[derive(Debug, Serialize)]
pub struct LiveValues {
    pub name: Name,
    pub blocks: Vec<LiveBlock>,
}

/// Only values that need a register are listed.
#[derive(Debug, Serialize)]
pub struct LiveBlock {
    pub block: String,
    pub live_in: Vec<String>,
    pub live_out: Vec<String>,
}

impl Inspector {
    /// The control-flow graph after a pass, or else once the function is optimized.
    pub fn cfg(&self, function: &str, after: Option<&str>) -> Result<Cfg> {
        let f = self.function(function, after)?;
        let describe = |block: Block| CfgBlock {
            block: block.to_string(),
            predecessors: names(f.preds(block).iter().map(|edge| edge.block)),
            successors: names(f.succs(block).iter().map(|edge| edge.block)),
            values: names(f.values(block).map(|value| f.display_value(value))),
        };
        Ok(Cfg { name: function.into(), blocks: f.blocks().map(describe).collect() })
    }

    /// The dominator tree after a pass, or else once the function is optimized.
    pub fn dominators(&self, function: &str, after: Option<&str>) -> Result<DominatorTree> {
        let f = self.function(function, after)?;
        let tree = f.dominators();
        let mut depths = vec![0; f.block_count()];
        let describe = |&block: &Block| {
            let parent = tree.parent(block);
            depths[block.index()] = parent.map_or(0, |parent| depths[parent.index()] + 1);
            let dominator = parent.map(|parent| parent.to_string());
            Dominated { block: block.to_string(), dominator, depth: depths[block.index()] }
        };
        Ok(DominatorTree { name: function.into(), blocks: tree.preorder().iter().map(describe).collect() })
    }

    /// The loops after a pass, or else once the function is optimized.
    pub fn loops(&self, function: &str, after: Option<&str>) -> Result<LoopTree> {
        self.query(function, |db, global| {
            let f = body(db, global, after, Phase::Rewrite)?;
            let (nest, sources) = (Loops::new(&f, &f.dominators()), Sources::new(db, global, &f.source));
            let mut members = vec![Vec::new(); nest.all.len()];
            f.blocks().for_each(|block| members[nest.of(block)].push(block));
            let loops = nest.all.iter().zip(members).skip(1).map(|(found, blocks)| Loop {
                header: found.header.to_string(),
                parent: (found.parent != ROOT).then(|| nest.all[found.parent].header.to_string()),
                depth: found.depth as usize,
                blocks: names(blocks),
                place: f.values(found.header).find_map(|value| sources.place(f[value].pos)),
            });
            Ok(LoopTree { name: function.into(), loops: loops.collect() })
        })
    }

    /// What is live after a pass, or else just before register allocation.
    pub fn liveness(&self, function: &str, after: Option<&str>) -> Result<LiveValues> {
        self.query(function, |db, global| {
            let f = body(db, global, after, Phase::Schedule)?;
            let live = Liveness::new(&f);
            let sorted = |mut values: Vec<_>| {
                values.sort();
                values.dedup();
                names(values)
            };
            let describe = |block: Block| {
                let mut live_out = Vec::new();
                live.for_each_live_out(&f, block, |value| live_out.push(value));
                LiveBlock {
                    block: block.to_string(),
                    live_in: sorted(live.live_in(block).into()),
                    live_out: sorted(live_out),
                }
            };
            Ok(LiveValues { name: function.into(), blocks: f.blocks().map(describe).collect() })
        })
    }
}

impl Cfg {
    pub fn dot(&self) -> String {
        let nodes = self.blocks.iter().map(|it| (&*it.block, format!("{}:\n{}\n", it.block, it.values.join("\n"))));
        let edges = self.blocks.iter().flat_map(|from| {
            let label = |index: usize| if from.successors.len() > 1 { index.to_string() } else { String::new() };
            from.successors.iter().enumerate().map(move |(index, to)| (&*from.block, &**to, label(index)))
        });
        digraph(&self.name, nodes, edges)
    }
}

impl DominatorTree {
    pub fn dot(&self) -> String {
        let edges = self.blocks.iter().filter_map(|it| Some((it.dominator.as_deref()?, &*it.block, String::new())));
        digraph(&self.name, self.blocks.iter().map(|it| (&*it.block, it.block.clone())), edges)
    }
}

impl LoopTree {
    pub fn dot(&self) -> String {
        let nodes = self.loops.iter().map(|it| (&*it.header, format!("{}: {}", it.header, it.blocks.join(" "))));
        let edges = self.loops.iter().filter_map(|it| Some((it.parent.as_deref()?, &*it.header, String::new())));
        digraph(&self.name, nodes, edges)
    }
}

impl Display for Cfg {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        writeln!(out, "{}:", self.name)?;
        self.blocks.iter().try_for_each(|CfgBlock { block, successors, .. }| match successors[..] {
            [] => writeln!(out, "  {block}"),
            _ => writeln!(out, "  {block} -> {}", successors.join(" ")),
        })
    }
}

impl Display for DominatorTree {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        writeln!(out, "{}:", self.name)?;
        self.blocks.iter().try_for_each(|Dominated { block, dominator, depth }| {
            write!(out, "{}{block}", indent(depth + 1))?;
            dominator.iter().filter(|_| *depth >= MAX_INDENT).try_for_each(|parent| write!(out, " under {parent}"))?;
            writeln!(out)
        })
    }
}

impl Display for LoopTree {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        writeln!(out, "{}:{}", self.name, if self.loops.is_empty() { " no loops" } else { "" })?;
        self.loops.iter().try_for_each(|Loop { header, depth, blocks, place, .. }| {
            let place = place.as_ref().map(|place| format!(" at {place}")).unwrap_or_default();
            writeln!(out, "{}loop {header}{place}, depth {depth}: {}", indent(*depth), blocks.join(" "))
        })
    }
}

impl Display for LiveValues {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        writeln!(out, "{}:", self.name)?;
        self.blocks.iter().try_for_each(|LiveBlock { block, live_in, live_out }| {
            writeln!(out, "  {block}: in [{}], out [{}]", live_in.join(" "), live_out.join(" "))
        })
    }
}

fn indent(depth: usize) -> String {
    "  ".repeat(depth.min(MAX_INDENT))
}
