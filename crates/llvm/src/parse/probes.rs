//! What a listing needs for sanitizers, coverage and profiles.

use weir_ir::{Heat, Hint, LOWEST_STACK, Linkage, Name, Probes, SymbolRef};

use super::Parser;
use crate::bitstream::{Record, Span, text};
use crate::error::{Result, corrupt};
use crate::instrument::arcs::{self, Graph};
use crate::instrument::counters::{self, Counters};
use crate::listing::{Action, Constant, Operand};

/// The record of a function's table of names that is about a value.
const VALUE_NAME: u64 = 1;
/// In doublings. A higher or a lower one would change no decision.
const PEAKS: std::ops::RangeInclusive<f64> = -9.0..=12.0;
/// The weight of the most frequent case of a switch. The others are powers of two below it.
const HEAVIEST_CASE: u64 = 1 << 10;

/// What a profile says of the function at hand.
#[derive(Default)]
pub struct Counts {
    pub calls: Option<u64>,
    /// Of all its branches.
    pub highest: u64,
}

impl Parser<'_> {
    /// Completes the listing, once its instructions are read.
    pub(super) fn add_probes(&mut self) {
        let (file, global) = (self.file, &self.file.globals[self.id]);
        let (asked, attributes) = (&file.instrumentation, self.listing.attributes);
        self.listing.probes = asked.probes_for(global, attributes);
        self.listing.counts_atomically = asked.counts_atomically;
        if self.listing.probes.contains(Probes::STACK_DEPTH) {
            self.listing.later_references.push(LOWEST_STACK.into());
        }
        let has_own_code = global.info.linkage != Linkage::AvailableExternally && !attributes.is_naked;
        if attributes.has_hooks && has_own_code {
            self.listing.hooked_as = Some(self.named_constant(global.name.clone()));
        }
        if (asked.arcs_path.is_some() || asked.describes_arcs) && has_own_code && !attributes.is_unprofiled {
            self.needs.graph = Some(Graph::of(&global.name, &self.listing));
            self.listing.arc_counters =
                asked.arcs_path.is_some().then(|| self.named_constant(arcs::counters_of(&global.name)));
        }
        if let Some((calls, hot)) = self.counts.calls.zip(file.flags.hot_count) {
            let peak = calls.max(self.counts.highest);
            let heat = match peak {
                0 => Heat::Cold,
                count if count < hot => Heat::Warm,
                _ => Heat::Hot,
            };
            let doublings = (peak as f64 / hot as f64).log2().round();
            self.listing.heat = (heat, doublings.clamp(*PEAKS.start(), *PEAKS.end()) as i8);
        }
    }

    fn named_constant(&mut self, name: Name) -> Operand {
        let (symbol, constants) = (SymbolRef::Named(name), &mut self.listing.constants);
        let is_it = |(constant, _): &(Constant, u32)| matches!(constant, Constant::Symbol { symbol: known, .. } if *known == symbol);
        let index = constants.iter().position(is_it).unwrap_or_else(|| {
            constants.push((Constant::Symbol { symbol, thread_local: false }, 0));
            constants.len() - 1
        });
        constants[index].1 += 1;
        Operand::constant(index)
    }

    /// Notes what `llvm.instrprof.NAME` says of its function, and adds the array that it changes to its operands.
    pub(super) fn push_profile_array(&mut self, name: &str) -> Result<()> {
        let start = self.listing.instructions.last().map_or(0, |last| last.operands_end as usize);
        let constant =
            |index: usize| Some(&self.listing.constants[self.listing.operands.get(start + index)?.index().err()?].0);
        let number = |index: usize| match constant(index)? {
            &Constant::Bits(_, bits) => Some(bits as u64),
            other => matches!(other, Constant::Zero(_)).then_some(0),
        };
        let label = match constant(0) {
            Some(Constant::Symbol { symbol: SymbolRef::Named(name), .. }) => Some(name),
            Some(&Constant::Symbol { symbol: SymbolRef::Private { index, .. }, .. }) => {
                self.privates.get(index as usize)
            }
            _ => None,
        };
        let (Some(label), Some(hash), Some(size @ ..=0xffff_ffff)) = (label.cloned(), number(1), number(2)) else {
            return Err(corrupt("a profile's intrinsic is malformed"));
        };
        let all = &mut self.needs.counters;
        let index = all.iter().position(|known| known.label == label).unwrap_or_else(|| {
            all.push(Counters { label: label.clone(), hash, count: 0, bits: 0 });
            all.len() - 1
        });
        let array = match name {
            "mcdc.tvbitmap.update" => counters::bits_of(&label),
            "mcdc.parameters" => {
                all[index].bits = size;
                return Ok(());
            }
            _ => {
                all[index].count = size;
                counters::counters_of(&label)
            }
        };
        let operand = self.named_constant(array);
        self.listing.operands.push(operand);
        Ok(())
    }

    /// Reads the names of the slots, which the reports of AddressSanitizer show.
    pub(super) fn name_slots(&mut self, span: Span, record: &mut Record) -> Result<()> {
        let mut block = self.file.info.open(&self.file.bytes, span);
        let is_slot = |action: &Action| matches!(action, Action::Slot { .. });
        let slots: Vec<u32> =
            self.listing.instructions.iter().filter(|it| is_slot(&it.action)).map(|it| it.local).collect();
        while block.next_record(record)? {
            let (VALUE_NAME, [id, name @ ..]) = (record.code, &record.fields[..]) else { continue };
            let result = (*id as u32).checked_sub(self.first_result);
            let local = result.map(|index| index + (self.first_constant - self.first_parameter));
            let slot = local.filter(|local| slots.binary_search(local).is_ok());
            self.listing.slot_names.extend(slot.map(|local| (local, text(name).into())));
        }
        self.listing.slot_names.sort_unstable();
        Ok(())
    }
}

/// The front end adds one to each count, so that none is zero.
pub fn measured_hint(weights: &[u64]) -> Hint {
    match *weights {
        [1, _] if weights[1] > 1 => Hint::Unlikely,
        [_, 1] if weights[0] > 1 => Hint::Likely,
        [yes, no] => Hint::of_counts(yes, no),
        _ => Hint::None,
    }
}

pub fn coarse_weights(weights: &[u64]) -> Vec<u32> {
    let heaviest = weights.iter().copied().max().unwrap_or(0).max(1);
    let coarse =
        |&weight: &u64| (weight.saturating_sub(1) * HEAVIEST_CASE / heaviest).checked_ilog2().map_or(0, |log| 1 << log);
    weights.iter().map(coarse).collect()
}
