//! Coverage for gcov, in the format of GCC 11. Each arc between the front end's blocks has a counter.
//!
//! The notes give each function's graph and the lines of its blocks. They are made anew in each build, and no code
//! depends on a line.

use std::ops::Range;

use weir_ir::debug_info::{DebugInfo, FileId, FunctionSource, NodeFlags, path_bytes};
use weir_ir::{Body, EntityRef, Name, Pos};

use super::counters::COUNTER_BYTES;
use super::routine::{Argument, Routine, Step};
use super::{BEFORE_ALL, Extender, c_string, private, zeros};
use crate::digest::digest;
use crate::error::{Result, unsupported};
use crate::listing::Listing;

const NOTES_MAGIC: u32 = u32::from_be_bytes(*b"gcno");
const VERSION: u32 = u32::from_be_bytes(*b"B11*");
const FUNCTION_TAG: u32 = 0x0100_0000;
const BLOCKS_TAG: u32 = 0x0141_0000;
const ARCS_TAG: u32 = 0x0143_0000;
const LINES_TAG: u32 = 0x0145_0000;

// The blocks of a function follow two that stand for its entry and its exit.
const ENTRY: u32 = 0;
const EXIT: u32 = 1;
const FIRST: u32 = 2;

pub struct Graph {
    function: Name,
    /// The instructions of each block, and the far ends of its arcs.
    blocks: Vec<(Range<usize>, Vec<u32>)>,
}

/// Ascending, and each once.
fn ends_of(listing: &Listing, block: usize) -> Vec<u32> {
    let mut ends: Vec<u32> = listing.successors(block).iter().map(|&to| FIRST + to as u32).collect();
    ends.sort_unstable();
    ends.dedup();
    if ends.is_empty() { vec![EXIT] } else { ends }
}

/// Gives the counter of the arc from one block of `listing` to another, or to the exit. Counter 0 is for entering.
pub fn numbering(listing: &Listing) -> impl Fn(usize, Option<usize>) -> usize + use<> {
    let ends: Vec<Vec<u32>> = (0..listing.block_ends.len()).map(|block| ends_of(listing, block)).collect();
    let firsts: Vec<usize> =
        ends.iter().scan(1, |next, ends| Some(std::mem::replace(next, *next + ends.len()))).collect();
    move |from, to| firsts[from] + ends[from].binary_search(&to.map_or(EXIT, |to| FIRST + to as u32)).unwrap_or(0)
}

pub fn counters_of(function: &str) -> Name {
    format!("gcov.counters.{function}").into()
}

impl Graph {
    pub fn of(function: &Name, listing: &Listing) -> Self {
        let blocks = (0..listing.block_ends.len()).map(|block| (listing.block(block), ends_of(listing, block)));
        Self { function: function.clone(), blocks: blocks.collect() }
    }

    fn arc_count(&self) -> u64 {
        1 + self.blocks.iter().map(|block| block.1.len() as u64).sum::<u64>()
    }

    fn checksum(&self) -> u32 {
        digest(&(&self.function, self.blocks.iter().map(|block| &block.1).collect::<Vec<_>>())) as u32
    }
}

pub(super) fn define(extender: &mut Extender, graphs: Vec<Graph>) -> Result<()> {
    let asked = &extender.file.instrumentation;
    if asked.arcs_path.is_none() && !asked.describes_arcs {
        return Ok(());
    }
    for graph in graphs.iter().filter(|_| asked.arcs_path.is_some()) {
        extender.add_data(
            counters_of(&graph.function),
            private(COUNTER_BYTES),
            zeros(graph.arc_count() * COUNTER_BYTES),
        );
    }
    let info = extender.module.debug_info.clone().unwrap_or_default();
    let source_of = |(name, body): (&Name, &Body)| Some((name.clone(), body.source.clone()?));
    let sources: rustc_hash::FxHashMap<Name, _> = extender.module.bodies().filter_map(source_of).collect();
    let [covered, excluded] = [&asked.covered_files, &asked.excluded_files].map(|list| patterns(list));
    let (covered, excluded) = (covered?, excluded?);
    let is_covered = |source: &FunctionSource| {
        let file = info.files.get(source.subprogram.file).map(|it| std::path::Path::new(&it.directory).join(&it.name));
        let file = file.unwrap_or_default().display().to_string();
        let matches = |pattern: &regex_lite::Regex| pattern.is_match(&file);
        let has_lines = source.positions.values().any(|position| position.line != 0);
        has_lines && (covered.is_empty() || covered.iter().any(matches)) && !excluded.iter().any(matches)
    };
    let described = graphs.iter().filter_map(|graph| Some((graph, &**sources.get(&graph.function)?)));
    let functions: Vec<(&Graph, &FunctionSource)> = described.filter(|(_, source)| is_covered(source)).collect();
    let stamp = digest(&functions.iter().map(|(graph, _)| graph.checksum()).collect::<Vec<_>>()) as u32;
    if asked.describes_arcs {
        let mut notes = Notes { bytes: Vec::new(), big_endian: extender.file.layout.big_endian };
        // The folder that names count from follows, and then that no block is marked as never run.
        notes.words([NOTES_MAGIC, VERSION, stamp]).string(".").words([0]);
        (0..).zip(&functions).for_each(|(number, (graph, source))| notes.function(number, graph, source, &info, stamp));
        notes.words([0, 0]);
        extender.module.coverage_notes = Some(notes.bytes);
    }
    if let Some(path) = asked.arcs_path.as_ref().filter(|_| !functions.is_empty()) {
        register(extender, path, functions.iter().map(|it| it.0), stamp);
    }
    Ok(())
}

fn patterns(list: &str) -> Result<Vec<regex_lite::Regex>> {
    let compile =
        |text: &str| regex_lite::Regex::new(text).map_err(|_| unsupported(format!("the pattern `{text}` for files")));
    list.split(';').filter(|text| !text.is_empty()).map(compile).collect()
}

/// A name may stay relative if it counts from the folder of the compilation.
fn file_name(info: &DebugInfo, file: FileId) -> String {
    let Some(file) = info.files.get(file) else { return String::new() };
    let is_near = info.files.get(info.unit.file).is_some_and(|main| main.directory == file.directory);
    if is_near {
        file.name.clone()
    } else {
        std::path::Path::new(&file.directory).join(&file.name).display().to_string()
    }
}

/// Has the runtime write the counters at the program's end, and clear them after a fork.
fn register<'a>(extender: &mut Extender, path: &str, graphs: impl Iterator<Item = &'a Graph>, stamp: u32) {
    let mut table = extender.record();
    for (number, graph) in (0..).zip(graphs) {
        table.address(&counters_of(&graph.function), 0).word(graph.arc_count() * COUNTER_BYTES);
        for field in [graph.arc_count() as u32, number, graph.checksum(), stamp, VERSION, 0] {
            table.number(4, field.into());
        }
    }
    let word = u64::from(table.word(0).word);
    let (counters, size, row_bytes) = (Argument::WordAt(0), Argument::WordAt(word), 2 * word + 24);
    let [count, number, checksum, stamp, version] =
        [0, 4, 8, 12, 16].map(|offset| Argument::Number32At(2 * word + offset));
    let (table, path) = (
        extender.add_data("gcov.functions", private(8), table.data),
        extender.add_data("gcov.path", private(1), c_string(path)),
    );
    let for_each = vec![
        Step::new("llvm_gcda_emit_function", [number, checksum, stamp.clone()]),
        Step::new("llvm_gcda_emit_arcs", [count, counters.clone()]),
    ];
    let write = Routine {
        first: vec![Step::new("llvm_gcda_start_file", [Argument::Address(path), version, stamp])],
        table: Some((table.clone(), row_bytes, for_each)),
        last: vec![Step::new("llvm_gcda_summary_info", []), Step::new("llvm_gcda_end_file", [])],
    };
    let clear = Routine {
        table: Some((table, row_bytes, vec![Step::new("memset", [counters, Argument::Zero32, size])])),
        ..Routine::default()
    };
    let routines = [("gcov.write", write), ("gcov.clear", clear)]
        .map(|(name, it)| Argument::Address(extender.add_routine(name, it)));
    extender.add_constructor("gcov.start", BEFORE_ALL, [Step::new("llvm_gcov_init", routines)]);
}

struct Notes {
    bytes: Vec<u8>,
    big_endian: bool,
}

impl Notes {
    fn words(&mut self, words: impl IntoIterator<Item = u32>) -> &mut Self {
        self.bytes.extend(words.into_iter().flat_map(if self.big_endian {
            u32::to_be_bytes
        } else {
            u32::to_le_bytes
        }));
        self
    }

    /// A length counts words.
    fn with_length(&mut self, write: impl FnOnce(&mut Self)) -> &mut Self {
        let mut body = Self { bytes: Vec::new(), ..*self };
        write(&mut body);
        self.words([(body.bytes.len() / size_of::<u32>()) as u32]).bytes.extend(body.bytes);
        self
    }

    fn string(&mut self, text: &str) -> &mut Self {
        self.with_length(|body| {
            body.bytes = path_bytes(text);
            body.bytes.resize((body.bytes.len() + 1).next_multiple_of(size_of::<u32>()), 0);
        })
    }

    fn function(&mut self, number: u32, graph: &Graph, source: &FunctionSource, info: &DebugInfo, stamp: u32) {
        let (own, is_artificial) = (&source.subprogram, source.subprogram.flags.contains(NodeFlags::ARTIFICIAL));
        let last_line =
            source.positions.values().filter(|it| it.file == own.file).map(|it| it.line).fold(own.line, u32::max);
        self.words([FUNCTION_TAG]).with_length(|body| {
            body.words([number, graph.checksum(), stamp]).string(&graph.function).words([is_artificial.into()]);
            // Each line has a column after it.
            body.string(&file_name(info, own.file)).words([own.line, 0, last_line, 0]);
        });
        self.words([BLOCKS_TAG]).with_length(|body| _ = body.words([FIRST + graph.blocks.len() as u32]));
        for (block, ends) in
            [(ENTRY, &vec![FIRST])].into_iter().chain((FIRST..).zip(graph.blocks.iter().map(|it| &it.1)))
        {
            // Each end has flags after it.
            self.words([ARCS_TAG])
                .with_length(|body| _ = body.words([block]).words(ends.iter().flat_map(|&end| [end, 0])));
        }
        for (block, (instructions, _)) in (FIRST..).zip(&graph.blocks) {
            let heading = (block == FIRST && !is_artificial).then_some((own.file, own.line));
            let positions = instructions.clone().filter_map(|index| source.positions.get(Pos::new(index)));
            let mut lines: Vec<_> = heading.into_iter().chain(positions.map(|it| (it.file, it.line))).collect();
            lines.retain(|&(_, line)| line != 0);
            lines.dedup();
            if !lines.is_empty() {
                self.words([LINES_TAG]).with_length(|body| body.lines(block, &lines, info));
            }
        }
    }

    /// Line 0 comes before the name of a file, and the empty name ends the list.
    fn lines(&mut self, block: u32, lines: &[(FileId, u32)], info: &DebugInfo) {
        self.words([block]);
        for of_file in lines.chunk_by(|a, b| a.0 == b.0) {
            self.words([0]).string(&file_name(info, of_file[0].0)).words(of_file.iter().map(|it| it.1));
        }
        self.words([0, 0]);
    }
}
