//! One self-contained page that follows a function through its passes.
//!
//! Most lines survive most passes, so the page holds each distinct line once, and a pass is a list of runs of them.

mod lanes;
mod names;
mod overview;
mod remarks;
mod source_text;

use rustc_hash::FxHashMap;
use serde::Serialize;
use weir_db::queries;
use weir_db::{Db, Global};
use weir_ir::{Block, Code, EntityRef, Function, Name, Result, Stage, SymbolRef, Value, op};
use weir_object::demangle::{demangle, demangle_all, readable};
use weir_passes::codegen::emit::Placement;
use weir_passes::pipeline::{self, Phase};

pub use self::overview::{Overview, overview_page};
use self::{
    lanes::Lanes,
    names::{block_name, definition, value_name},
    remarks::{Anchors, PageRemark},
    source_text::SourceText,
};
use crate::{
    Inspector,
    answers::{self, source::Sources},
};

const STYLE: &str = include_str!("page/style.css");
const SCRIPT: &str = concat!(
    include_str!("page/elements.js"),
    include_str!("page/model.js"),
    include_str!("page/listing.js"),
    include_str!("page/graph.js"),
    include_str!("page/ranges.js"),
    include_str!("page/details.js"),
    include_str!("page/search.js"),
    include_str!("page/address.js"),
    include_str!("page/main.js"),
);

/// `page/model.js` declares the same types.
#[derive(Default, Serialize)]
struct Page {
    name: String,
    symbol: String,
    /// The link to the page of all functions.
    overview: Option<String>,
    target: &'static str,
    size: usize,
    #[serde(flatten)]
    source: SourceText,
    lines: Vec<Line>,
    passes: Vec<Pass>,
    assembly: Vec<(Option<usize>, Line)>,
    remarks: Vec<PageRemark>,
    #[serde(flatten)]
    lanes: Lanes,
}

/// The value or block, its text, its place, its variables, and whether it branches on a condition.
#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
struct Line(String, String, usize, String, bool);

#[derive(Serialize)]
struct Pass {
    name: &'static str,
    /// Whether it is part of turning optimized code into machine code.
    lowers: bool,
    /// The first line and the length of each run. A pass that changed nothing has none.
    runs: Vec<(usize, usize)>,
}

impl Inspector {
    /// An HTML page that shows a function's source, its passes, its graphs and its machine code. It needs no network.
    /// The source is read from the files that the module's debug information names.
    pub fn explore(&self, function: &str) -> Result<String> {
        Ok(self.query(function, Page::new)?.html())
    }
}

/// With no `<`, nothing in the data can end its element.
fn embedded(data: &impl Serialize) -> String {
    serde_json::to_string(data).expect("all keys are strings").replace('<', "\\u003c")
}

impl Page {
    fn new(db: &dyn Db, f: Global) -> Result<Self> {
        let (symbol, target) = (f.name(db), f.settings(db).target.triple);
        let mut page =
            Self { name: readable(f.original_name(db)), symbol: symbol.to_string(), target, ..Self::default() };
        let (mut numbers, mut last_runs, mut last_body) = (FxHashMap::default(), Vec::new(), None);
        let (mut anchors, mut spellings) = (Anchors::default(), Spellings::default());
        let mut allocated = queries::each_pass(db, f, |name, body| {
            let is_lowering = |pass: &pipeline::Pass| pass.name == name && pass.phase >= Phase::Lower;
            let lowers = body.stage != Stage::Generic || pipeline::PASSES.iter().any(is_lowering);
            anchors.look(db, f, name, body);
            let mut runs = Vec::new();
            if last_body.as_ref() != Some(body) {
                let mut shown = last_body.insert(body.clone()).clone();
                spellings.apply(db, f, &mut shown);
                let lines = page.lines_of(&shown, &Sources::new(db, f, &shown.source));
                runs = page.runs(lines, &mut numbers);
                if runs == last_runs { runs.clear() } else { last_runs.clone_from(&runs) }
            }
            page.passes.push(Pass { name, lowers, runs });
        })?;
        let sources = Sources::new(db, f, &allocated.source);
        let (code, placement) = queries::placed_code(db, f, allocated.clone())?;
        page.add_assembly(db, f, &allocated, (&code, &placement), &sources);
        spellings.apply(db, f, &mut allocated);
        page.lanes = Lanes::new(&allocated, &placement, &sources)?;
        page.remarks = anchors.remarks(db, f, &allocated, &sources, &mut page.source)?;
        Ok(page)
    }

    fn html(&self) -> String {
        format!(include_str!("page/index.html"), style = STYLE, data = embedded(self), script = SCRIPT)
    }

    fn lines_of(&mut self, f: &Function, sources: &Sources) -> Vec<Line> {
        self.source.add_function(sources, &sources.frames[0]);
        let order = if f.stage == Stage::Allocated { f.blocks().collect() } else { f.reverse_postorder() };
        let (variables, mut lines) = (sources.variable_names(f), Vec::new());
        for block in order {
            lines.push(label(f, block));
            for value in f.values(block) {
                let place = self.source.place(sources, f[value].pos);
                let names = joined(&variables[value.index()]);
                lines.push(Line(value_name(f, value), definition(f, value), place, names, is_conditional(f, value)));
            }
        }
        lines
    }

    fn runs(&mut self, lines: Vec<Line>, numbers: &mut FxHashMap<Line, usize>) -> Vec<(usize, usize)> {
        let mut runs: Vec<(usize, usize)> = Vec::new();
        for line in lines {
            let number = *numbers.entry(line).or_insert_with_key(|line| {
                self.lines.push(line.clone());
                self.lines.len() - 1
            });
            match runs.last_mut().filter(|run| run.0 + run.1 == number) {
                Some(run) => run.1 += 1,
                None => runs.push((number, 1)),
            }
        }
        runs
    }

    fn add_assembly(
        &mut self,
        db: &dyn Db,
        global: Global,
        f: &Function,
        (code, placement): (&Code, &Placement),
        sources: &Sources,
    ) {
        self.size = code.text.bytes.len();
        let mut block = Block::NONE;
        for instruction in answers::disassemble(db, global, code) {
            let offset = instruction.offset as u32;
            let emitted = placement.instructions.get(placement.instructions.partition_point(|it| it.end <= offset));
            let value = emitted.filter(|it| it.start <= offset).map(|it| it.value);
            if let Some(value) = value.filter(|&value| f[value].block() != block) {
                block = f[value].block();
                self.assembly.push((None, Line::plain(block_name(f, block), format!("{}:", block_name(f, block)), 0)));
            }
            let place = value.map_or(0, |value| self.source.place(sources, f[value].pos));
            let id = value.map(|value| value_name(f, value)).unwrap_or_default();
            self.assembly
                .push((Some(instruction.offset), Line::plain(id, demangle_all(&instruction.to_string()), place)));
        }
    }
}

impl Line {
    fn plain(id: String, text: String, place: usize) -> Self {
        Self(id, text, place, String::new(), false)
    }
}

/// The names that symbols have in the source, each worked out once.
#[derive(Default)]
struct Spellings(FxHashMap<Name, Option<Name>>);

impl Spellings {
    fn apply(&mut self, db: &dyn Db, f: Global, body: &mut Function) {
        answers::name_symbols(db, f, body);
        for symbol in body.symbols.values_mut() {
            if let SymbolRef::Named(name) = symbol
                && let Some(spelled) = self.0.entry(name.clone()).or_insert_with(|| demangle(name).map(Into::into))
            {
                *name = spelled.clone();
            }
        }
    }
}

/// Whether the first successor is taken when a condition holds. Selection turns only an `If` into a target's own branch.
fn is_conditional(f: &Function, value: Value) -> bool {
    let block = f[value].block();
    let is_lowered_if = !f[value].op.is_generic() && f.terminator(block) == value && f.succs(block).len() == 2;
    f[value].op == op::If || is_lowered_if
}

fn label(f: &Function, block: Block) -> Line {
    let frequency = match f.frequency(block) {
        0 => String::new(),
        frequency => format!(" frequency={frequency}"),
    };
    Line::plain(block_name(f, block), format!("{}:{frequency}", block_name(f, block)), 0)
}

/// The first few: a value that is copied into many inlined calls has a name in each.
fn joined(names: &[Name]) -> String {
    names[..names.len().min(3)].join(", ")
}
