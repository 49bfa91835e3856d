//! One self-contained page that follows a function through its passes.
//!
//! Most lines survive most passes, so the page holds each distinct line once, and a pass is a list of runs of them.

mod names;
mod source_text;

use rustc_hash::FxHashMap;
use serde::Serialize;
use weir_db::queries;
use weir_db::{Db, Global};
use weir_ir::{Block, EntityRef, Function, Loc, Name, Result, Stage, Traits, Value};
use weir_passes::pipeline::{self, Phase};

use self::{
    names::{block_name, definition, value_name},
    source_text::SourceText,
};
use crate::{
    Inspector,
    answers::{self, source::Sources},
};

const SCRIPT: &str = concat!(
    include_str!("page/model.js"),
    include_str!("page/listing.js"),
    include_str!("page/graph.js"),
    include_str!("page/ranges.js"),
    include_str!("page/main.js"),
);

/// `page/model.js` declares the same types.
#[derive(Default, Serialize)]
struct Page {
    name: String,
    target: &'static str,
    size: usize,
    #[serde(flatten)]
    source: SourceText,
    lines: Vec<Line>,
    passes: Vec<Pass>,
    assembly: Vec<(Option<usize>, Line)>,
    lanes: Vec<(String, bool)>,
    /// The lane, the start, the end, the value and its label. Instruction 7 runs from 7 to 8.
    ranges: Vec<(usize, f32, f32, String, String)>,
    /// The instructions that are calls.
    calls: Vec<usize>,
}

/// The value or block, its text, its place, and its variables.
#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
struct Line(String, String, usize, String);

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
        let page = self.query(function, Page::new)?;
        // With no `<`, nothing in the data can end its element.
        let data = serde_json::to_string(&page).expect("all keys are strings").replace('<', "\\u003c");
        Ok(format!(
            include_str!("page/index.html"),
            style = include_str!("page/style.css"),
            data = data,
            script = SCRIPT
        ))
    }
}

impl Page {
    fn new(db: &dyn Db, f: Global) -> Result<Self> {
        let target = f.settings(db).target.triple;
        let mut page = Self { name: f.name(db).to_string(), target, ..Self::default() };
        let (mut numbers, mut last_runs) = (FxHashMap::default(), Vec::new());
        let mut allocated = queries::each_pass(db, f, |name, body| {
            let mut body = body.clone();
            answers::name_symbols(db, f, &mut body);
            let lines = page.lines_of(&body, &Sources::new(db, f, &body.source));
            let runs = page.runs(lines, &mut numbers);
            let is_lowering = |pass: &pipeline::Pass| pass.name == name && pass.phase >= Phase::Lower;
            let lowers = body.stage != Stage::Generic || pipeline::PASSES.iter().any(is_lowering);
            page.passes.push(Pass { name, lowers, runs: if runs == last_runs { Vec::new() } else { runs.clone() } });
            last_runs = runs;
        })?;
        let sources = Sources::new(db, f, &allocated.source);
        page.add_assembly(db, f, &allocated, &sources)?;
        answers::name_symbols(db, f, &mut allocated);
        page.add_ranges(&allocated, &sources)?;
        Ok(page)
    }

    fn lines_of(&mut self, f: &Function, sources: &Sources) -> Vec<Line> {
        self.source.add_function(sources, &sources.frames[0]);
        let order = if f.stage == Stage::Allocated { f.blocks().collect() } else { f.reverse_postorder() };
        let (variables, mut lines) = (sources.variable_names(f), Vec::new());
        for block in order {
            lines.push(label(f, block));
            for value in f.values(block) {
                let place = self.source.place(sources, f[value].pos);
                lines.push(Line(value_name(f, value), definition(f, value), place, joined(&variables[value.index()])));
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

    fn add_assembly(&mut self, db: &dyn Db, global: Global, f: &Function, sources: &Sources) -> Result<()> {
        let (code, placement) = queries::placed_code(db, global, f.clone())?;
        self.size = code.text.bytes.len();
        let mut block = Block::NONE;
        for instruction in answers::disassemble(db, global, &code) {
            let offset = instruction.offset as u32;
            let emitted = placement.instructions.get(placement.instructions.partition_point(|it| it.end <= offset));
            let value = emitted.filter(|it| it.start <= offset).map(|it| it.value);
            if let Some(value) = value.filter(|&value| f[value].block() != block) {
                block = f[value].block();
                self.assembly
                    .push((None, Line(block_name(f, block), format!("{}:", block_name(f, block)), 0, String::new())));
            }
            let place = value.map_or(0, |value| self.source.place(sources, f[value].pos));
            let id = value.map(|value| value_name(f, value)).unwrap_or_default();
            self.assembly.push((Some(instruction.offset), Line(id, instruction.to_string(), place, String::new())));
        }
        Ok(())
    }

    fn add_ranges(&mut self, f: &Function, sources: &Sources) -> Result<()> {
        let (ranges, variables) = (answers::live_ranges(f)?, sources.variable_names(f));
        let mut lanes: Vec<Loc> = ranges.iter().map(|range| range.loc).collect();
        lanes.sort_by_key(|&loc| answers::location_rank(loc));
        lanes.dedup();
        for range in ranges {
            let lane = lanes.partition_point(|&loc| answers::location_rank(loc) < answers::location_rank(range.loc));
            // A constant has no line of its own, so the instruction that loads it stands for it.
            let is_leaf = !f.is_placed(range.value);
            let id = value_name(f, if is_leaf { Value::new(range.start) } else { range.value });
            let label = match &variables[range.value.index()][..] {
                _ if is_leaf => f.display_operand(range.value).to_string(),
                [] => id.clone(),
                names => joined(names),
            };
            let start = range.start as f32 + if range.is_live_in { 0.0 } else { 0.5 };
            let end = range.end as f32 + if range.is_live_out { 1.0 } else { 0.5 };
            self.ranges.push((lane, start, end, id, label));
        }
        self.lanes = lanes.into_iter().map(|loc| (answers::location_name(f, loc), loc.reg().is_none())).collect();
        self.calls = f.placed_values().filter(|&value| f.is(value, Traits::CALL)).map(Value::index).collect();
        Ok(())
    }
}

fn label(f: &Function, block: Block) -> Line {
    let frequency = match f.frequency(block) {
        0 => String::new(),
        frequency => format!(" frequency={frequency}"),
    };
    Line(block_name(f, block), format!("{}:{frequency}", block_name(f, block)), 0, String::new())
}

/// The first few: a value that is copied into many inlined calls has a name in each.
fn joined(names: &[Name]) -> String {
    names[..names.len().min(3)].join(", ")
}
