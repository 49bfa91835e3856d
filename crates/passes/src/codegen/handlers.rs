//! The table by which a personality routine finds a function's landing pads, in the format of `.gcc_except_table`.
//!
//! It lists ranges of code, each with a landing pad and a chain of actions. An action is the number of a type to
//! catch, 0 for a cleanup, or the negated place of a filter: a list of the types that may pass. Types are listed
//! backwards from a base, and filters forwards.

use gimli::leb128::write::Leb128;
use rustc_hash::FxHashMap;
use weir_ir::{
    Align, Block, Code, Error, Function, HandledRange, Handlers, IndexedUnwinding, Mark, Ref, Result, Section,
    SymbolId, Value, clause, op,
};

use super::relax::GapSizes;

pub struct CallSite {
    pub invoke: Value,
    pub start: Mark,
    pub end: Mark,
    pub landing: Mark,
}

/// `sites` are in the order of the text.
pub fn add_table(f: &Function, code: &mut Code, sites: &[CallSite], offsets: &GapSizes) -> Result<()> {
    let (mut ranges, mut actions) = (Vec::new(), Actions::default());
    let (mut personality, mut covered) = (None, 0);
    for site in sites {
        let args = f.data_args(landing_pad(f, site.invoke)?);
        let routine = f[args[0]].reference;
        if *personality.get_or_insert(routine) != routine {
            return Err(Error::new("the landing pads of one function name several personalities"));
        }
        // An exception at a call that no range covers would end the program.
        let [start, end, landing] = [site.start, site.end, site.landing].map(|mark| offsets.offset(mark));
        let action = actions.chain(f, &args[1..]);
        ranges.extend([HandledRange::without_handler(covered, start), HandledRange { start, end, landing, action }]);
        covered = end;
    }
    let Some(personality) = personality.and_then(Ref::symbol) else { return Ok(()) };
    ranges.push(HandledRange::without_handler(covered, code.text.bytes.len() as u32));
    ranges.retain(|range| range.start < range.end);

    let mut listed = Vec::new();
    for field in
        ranges.iter().flat_map(|&HandledRange { start, end, landing, action }| [start, end - start, landing, action])
    {
        listed.extend(Leb128::unsigned(field.into()).bytes());
    }
    let tail = actions.records.len() + 4 * actions.types.len();
    let mut body = vec![gimli::DW_EH_PE_uleb128.0];
    body.extend(Leb128::unsigned(listed.len() as u64).bytes());
    body.extend(listed.into_iter().chain(actions.records).chain(vec![0; 4 * actions.types.len()]));
    if let Some(words) = f.target.indexed_unwinding {
        start_indexed_entry(code, words);
    }
    let (table, bytes) = (code.constants.bytes.len() as u32, &mut code.constants.bytes);
    let through_cell = gimli::DW_EH_PE_indirect | gimli::DW_EH_PE_pcrel | gimli::DW_EH_PE_sdata4;
    bytes.extend([gimli::DW_EH_PE_omit.0, through_cell.0]);
    bytes.extend(Leb128::unsigned(body.len() as u64).bytes());
    bytes.extend(body);
    let types_end = bytes.len() as u32;
    match f.target.indexed_unwinding.is_some() {
        true => bytes.resize(bytes.len() + 4 * actions.filter_types.len(), 0),
        false => bytes.extend(actions.filters),
    }
    let mut list = |symbol: SymbolId| {
        code.symbols.push(f.symbols[symbol].clone());
        code.symbols.len() as u32 - 1
    };
    let filters = actions.filter_types.into_iter().map(|ty| ty.map(&mut list)).collect();
    let types = actions.types.into_iter().rev().map(|ty| ty.map(&mut list)).collect();
    let (personality, actions) = (list(personality), types_end - tail as u32);
    code.handlers = Some(Handlers { personality, table, actions, types, types_end, filters, ranges });
    Ok(())
}

/// The table follows a word for the personality, and the opcodes.
fn start_indexed_entry(code: &mut Code, words: IndexedUnwinding) {
    let Section { bytes, align, .. } = &mut code.constants;
    *align = Align::of(4).max(*align);
    bytes.resize(bytes.len().next_multiple_of(4) + 4, 0);
    bytes.extend(words(&code.unwind_opcodes));
}

#[derive(Default)]
struct Actions<'a> {
    records: Vec<u8>,
    /// By number, from 1.
    types: Vec<Option<SymbolId>>,
    filters: Vec<u8>,
    /// With indexed unwinding, a filter lists the types themselves.
    filter_types: Vec<Option<SymbolId>>,
    chains: FxHashMap<&'a [Value], u32>,
}

impl<'a> Actions<'a> {
    /// One more than the offset of the first action for `clauses`, or 0 if they only clean up.
    fn chain(&mut self, f: &Function, clauses: &'a [Value]) -> u32 {
        if let Some(&known) = self.chains.get(clauses) {
            return known;
        }
        let (mut actions, mut filter, mut cleans_up) = (Vec::new(), self.filters.len(), false);
        for &[ty, number] in clauses.as_chunks::<2>().0 {
            let number = f[number].aux;
            match clause::Kind::of(number) {
                clause::Kind::Cleanup => cleans_up = true,
                clause::Kind::Stop => {
                    self.filters.push(0);
                    self.filter_types.extend(f.target.indexed_unwinding.is_some().then_some(None));
                    actions.push(-1 - std::mem::replace(&mut filter, self.filters.len()) as i64);
                }
                clause::Kind::Catch => actions.push(self.add_type(number, f[ty].reference.symbol())),
                clause::Kind::Allow if f.target.indexed_unwinding.is_some() => {
                    self.filters.push(0);
                    self.filter_types.push(f[ty].reference.symbol());
                }
                clause::Kind::Allow => {
                    let number = self.add_type(-1 - number, f[ty].reference.symbol());
                    self.filters.extend(Leb128::unsigned(number as u64).bytes());
                }
            }
        }
        let first = if actions.is_empty() { 0 } else { self.records.len() as u32 + 1 };
        // Rust's personality reads only the first action, so a cleanup comes last.
        actions.extend((cleans_up && first != 0).then_some(0));
        for (index, &action) in actions.iter().enumerate() {
            self.records.extend(Leb128::signed(action).bytes());
            // The distance to the next action.
            self.records.push(u8::from(index + 1 < actions.len()));
        }
        *self.chains.entry(clauses).or_insert(first)
    }

    fn add_type(&mut self, number: i64, ty: Option<SymbolId>) -> i64 {
        self.types.resize(self.types.len().max(number as usize), None);
        self.types[number as usize - 1] = ty;
        number
    }
}

/// Blocks that hold only moves may lie between an `Invoke` and its pad.
fn landing_pad(f: &Function, invoke: Value) -> Result<Value> {
    let next = |&block: &Block| if let [only] = f.succs(block) { Some(only.block) } else { None };
    let blocks = std::iter::successors(Some(f.succs(f[invoke].block())[1].block), next).take(f.block_count());
    let pad = blocks.flat_map(|block| f.values(block)).find(|&value| f[value].op == op::LandingPad);
    pad.ok_or_else(|| Error::new("an Invoke unwinds to a block without a LandingPad"))
}
