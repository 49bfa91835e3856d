//! Questions about a module, and their answers. Each answer is a plain type that serializes as the JSON of `weir query`
//! and displays as its text.

mod assembly;
mod flow;
mod kept;
mod module;
mod registers;
mod remarks;
pub(crate) mod source;
mod ssa;
mod stack_maps;
mod variables;

use std::fmt::{self, Display, Formatter};

use serde::{Deserialize, Serialize};
use weir_ir::{Error, Result};
use weir_object::demangle::demangle_all;

pub use self::{
    assembly::*, flow::*, module::*, registers::*, remarks::*, source::Place, ssa::*, stack_maps::*, variables::*,
};
use crate::Inspector;

/// A question as data.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    pub query: Kind,
    /// The function to ask about. Without one, the answer covers all.
    pub func: Option<String>,
    /// The pass after which to look, for the kinds that [take one](Kind::takes_pass).
    pub after: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// The functions that the module defines
    Functions,
    /// The passes, in order
    Passes,
    /// SSA text
    Ssa,
    /// The control-flow graph
    Cfg,
    /// The dominator tree
    Dom,
    /// The loops, and how they nest
    Loops,
    /// The values that are live into and out of each block
    Liveness,
    /// What the object holds, and what needs each symbol
    Reachable,
    /// Who calls whom in the input
    Callgraph,
    /// The register or stack slot of each value
    Regalloc,
    /// Where a debugger finds each variable
    Varlocs,
    /// Where a collector finds the references in each frame
    Stackmaps,
    /// Machine code, disassembled
    Asm,
    /// What was and was not inlined, which checks remain, and what was spilled in loops
    Remarks,
}

impl Kind {
    pub fn takes_pass(self) -> bool {
        matches!(self, Self::Ssa | Self::Cfg | Self::Dom | Self::Loops | Self::Liveness)
    }

    /// Whether [`Answer::dot`] draws the answer.
    pub fn is_graph(self) -> bool {
        matches!(self, Self::Cfg | Self::Dom | Self::Loops | Self::Reachable | Self::Callgraph)
    }

    /// Whether the answer is of little use unless the module has debug information.
    pub fn needs_source(self) -> bool {
        matches!(self, Self::Varlocs | Self::Remarks)
    }
}

/// The answer to a [`Request`].
#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Answer {
    Functions(Each<FunctionInfo>),
    Passes { passes: Vec<&'static str> },
    Ssa(Each<Ssa>),
    Module(ModuleText),
    Cfg(Each<Cfg>),
    Dom(Each<DominatorTree>),
    Loops(Each<LoopTree>),
    Liveness(Each<LiveValues>),
    Reachable(Reachable),
    Callgraph(CallGraph),
    Regalloc(Each<Allocation>),
    Varlocs(Each<Variables>),
    Stackmaps(Each<FrameMaps>),
    Asm(Each<Assembly>),
    Remarks(Each<Remarks>),
}

/// An answer for each function that was asked about, in the module's order.
#[derive(Debug, Serialize)]
pub struct Each<T> {
    pub functions: Vec<T>,
}

impl Inspector {
    /// Answers any question. One about all functions uses all threads.
    pub fn ask(&self, request: &Request) -> Result<Answer> {
        let (func, after) = (request.func.as_deref(), request.after.as_deref());
        if after.is_some() && !request.query.takes_pass() {
            return Err(Error::new("only `ssa`, `cfg`, `dom`, `loops` and `liveness` can be asked after a pass"));
        }
        after.map(ssa::check_pass).transpose()?;
        Ok(match request.query {
            Kind::Functions => Answer::Functions(Each {
                functions: match func {
                    Some(name) => vec![self.function_info(name)?],
                    None => self.functions().iter().map(|name| self.function_info(name)).collect::<Result<_>>()?,
                },
            }),
            Kind::Passes => Answer::Passes { passes: weir_db::queries::pass_names().collect() },
            Kind::Ssa if func.is_none() => Answer::Module(self.module_text(after)?),
            Kind::Ssa => Answer::Ssa(self.each(func, |inspector, f| inspector.ssa(f, after))?),
            Kind::Cfg => Answer::Cfg(self.each(func, |inspector, f| inspector.cfg(f, after))?),
            Kind::Dom => Answer::Dom(self.each(func, |inspector, f| inspector.dominators(f, after))?),
            Kind::Loops => Answer::Loops(self.each(func, |inspector, f| inspector.loops(f, after))?),
            Kind::Liveness => Answer::Liveness(self.each(func, |inspector, f| inspector.liveness(f, after))?),
            Kind::Reachable => Answer::Reachable(self.reachable(func)?),
            Kind::Callgraph => Answer::Callgraph(self.call_graph(func)?),
            Kind::Regalloc => Answer::Regalloc(self.each(func, Self::allocation)?),
            Kind::Varlocs => Answer::Varlocs(self.each(func, Self::variables)?),
            Kind::Stackmaps => Answer::Stackmaps(self.each(func, Self::stack_maps)?),
            Kind::Asm => Answer::Asm(self.each(func, Self::asm)?),
            Kind::Remarks => Answer::Remarks(self.each(func, Self::remarks)?),
        })
    }

    fn each<T: Send>(&self, only: Option<&str>, ask: impl Fn(&Self, &str) -> Result<T> + Sync) -> Result<Each<T>> {
        let functions = match only {
            Some(name) => vec![ask(self, name)?],
            None => self.map_functions(ask)?,
        };
        Ok(Each { functions })
    }
}

impl Answer {
    /// The answer in Graphviz's language, if it is a graph.
    pub fn dot(&self) -> Option<String> {
        match self {
            Self::Cfg(each) => Some(each.functions.iter().map(Cfg::dot).collect()),
            Self::Dom(each) => Some(each.functions.iter().map(DominatorTree::dot).collect()),
            Self::Loops(each) => Some(each.functions.iter().map(LoopTree::dot).collect()),
            Self::Reachable(answer) => Some(answer.dot()),
            Self::Callgraph(answer) => Some(answer.dot()),
            _ => None,
        }
    }
}

impl Display for Answer {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self {
            Self::Functions(answer) => answer.fmt(out),
            Self::Passes { passes } => passes.iter().try_for_each(|name| writeln!(out, "{name}")),
            Self::Ssa(answer) => answer.fmt(out),
            Self::Module(answer) => answer.fmt(out),
            Self::Cfg(answer) => answer.fmt(out),
            Self::Dom(answer) => answer.fmt(out),
            Self::Loops(answer) => answer.fmt(out),
            Self::Liveness(answer) => answer.fmt(out),
            Self::Reachable(answer) => out.write_str(&demangle_all(&answer.to_string())),
            Self::Callgraph(answer) => out.write_str(&demangle_all(&answer.to_string())),
            Self::Regalloc(answer) => answer.fmt(out),
            Self::Varlocs(answer) => answer.fmt(out),
            Self::Stackmaps(answer) => answer.fmt(out),
            Self::Asm(answer) => answer.fmt(out),
            Self::Remarks(answer) => out.write_str(&demangle_all(&answer.to_string())),
        }
    }
}

impl<T: Display> Display for Each<T> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        self.functions.iter().try_for_each(|answer| answer.fmt(out))
    }
}

/// A Graphviz document of (name, label) nodes and (from, to, label) edges.
fn digraph<'a>(
    name: &str,
    nodes: impl Iterator<Item = (&'a str, String)>,
    edges: impl Iterator<Item = (&'a str, &'a str, String)>,
) -> String {
    let quote = |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\l"));
    // Graphviz reads HTML entities in labels.
    let label = |text: String| quote(&text.replace('&', "&amp;"));
    let mut dot = format!("digraph {} {{\n  node [shape=box, fontname=monospace];\n", quote(name));
    dot.extend(nodes.map(|(node, text)| format!("  {} [label={}];\n", quote(node), label(text))));
    dot.extend(edges.map(|(from, to, text)| format!("  {} -> {} [label={}];\n", quote(from), quote(to), label(text))));
    dot + "}\n"
}

fn names<T: Display>(ids: impl IntoIterator<Item = T>) -> Vec<String> {
    ids.into_iter().map(|id| id.to_string()).collect()
}
