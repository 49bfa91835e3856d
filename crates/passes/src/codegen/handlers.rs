//! The table by which a personality routine finds a function's landing pads, in the format of `.gcc_except_table`.
//!
//! It lists ranges of code, each with a landing pad and a chain of actions. An action is the number of a type to
//! catch, 0 for a cleanup, or -1 for a filter that lets nothing through. Types are listed backwards from a base.

use std::collections::BTreeMap;

use gimli::leb128::write::Leb128;
use weir_ir::*;

use super::assemble::GapSizes;

pub struct CallSite {
    pub invoke: Value,
    pub start: Mark,
    pub end: Mark,
    pub landing: Mark,
}

/// `sites` are in the order of the text.
pub fn add_table(f: &Function, code: &mut Code, sites: &[CallSite], offsets: &GapSizes) -> Result<()> {
    let (mut ranges, mut actions, mut types) = (Vec::new(), Vec::new(), BTreeMap::new());
    let mut listed = Vec::new();
    let mut add_range = |start: u32, end: u32, landing: u32, action: u32| {
        if start < end {
            listed.push([start, end, landing, action]);
            [start, end - start, landing, action]
                .iter()
                .for_each(|&field| ranges.extend(Leb128::unsigned(field.into()).bytes()));
        }
    };
    let (mut personality, mut covered) = (None, 0);
    for site in sites {
        let clauses = f.data_args(landing_pad(f, site.invoke)?);
        let routine = f[clauses[0]].reference;
        if *personality.get_or_insert(routine) != routine {
            return Err(Error::new("the landing pads of one function name several personalities"));
        }
        let clauses = clauses[1..].as_chunks::<2>().0;
        let only_cleans_up = clauses.iter().all(|&[_, number]| f[number].aux == 0);
        let action = if only_cleans_up { 0 } else { actions.len() as u32 + 1 };
        for (index, &[ty, number]) in clauses.iter().enumerate().filter(|_| !only_cleans_up) {
            actions.extend(Leb128::signed(f[number].aux).bytes());
            // The distance to the next action.
            actions.push(u8::from(index + 1 < clauses.len()));
            types.extend((f[number].aux > 0).then(|| (f[number].aux, f[ty].reference.symbol())));
        }
        // An exception at a call that no range covers would end the program.
        let [start, end, landing] = [site.start, site.end, site.landing].map(|mark| offsets.offset(mark));
        add_range(covered, start, 0, 0);
        add_range(start, end, landing, action);
        covered = end;
    }
    let Some(personality) = personality.and_then(Ref::symbol) else { return Ok(()) };
    add_range(covered, code.text.bytes.len() as u32, 0, 0);

    let type_count = types.keys().next_back().map_or(0, |&number| number as usize);
    let tail = (actions.len() + 4 * type_count) as u32;
    let mut body = vec![gimli::DW_EH_PE_uleb128.0];
    body.extend(Leb128::unsigned(ranges.len() as u64).bytes());
    body.extend(ranges.into_iter().chain(actions).chain(vec![0; 4 * type_count]));

    let (table, bytes) = (code.constants.bytes.len() as u32, &mut code.constants.bytes);
    let through_got = gimli::DW_EH_PE_indirect | gimli::DW_EH_PE_pcrel | gimli::DW_EH_PE_sdata4;
    bytes.extend([gimli::DW_EH_PE_omit.0, through_got.0]);
    bytes.extend(Leb128::unsigned(body.len() as u64).bytes());
    bytes.extend(body);
    let base = bytes.len() as u32;
    // The empty list of types that the filter names.
    bytes.push(0);
    let mut list = |symbol: SymbolId| {
        code.symbols.push(f.symbols[symbol].clone());
        code.symbols.len() as u32 - 1
    };
    for (number, symbol) in types.into_iter().rev().filter_map(|(number, symbol)| Some((number as u32, symbol?))) {
        let (kind, target) = (f.target.elf.got_relocation, RelocTarget::Symbol(list(symbol)));
        code.constants.relocs.push(Reloc { offset: base - 4 * number, kind, target, addend: 0 });
    }
    code.handlers =
        Some(Handlers { personality: list(personality), table, actions: base - tail, types_end: base, ranges: listed });
    Ok(())
}

/// Blocks that hold only moves may lie between an `Invoke` and its pad.
fn landing_pad(f: &Function, invoke: Value) -> Result<Value> {
    let next = |&block: &Block| if let [only] = f.succs(block) { Some(only.block) } else { None };
    let blocks = std::iter::successors(Some(f.succs(f[invoke].block())[1].block), next).take(f.block_count());
    let pad = blocks.flat_map(|block| f.values(block)).find(|&value| f[value].op == op::LandingPad);
    pad.ok_or_else(|| Error::new("an Invoke unwinds to a block without a LandingPad"))
}
