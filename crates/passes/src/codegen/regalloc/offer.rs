//! Which of the free registers are worth having for a piece.
//!
//! A caller-saved register is free to use, but its value is stored and loaded again around each call. A callee-saved
//! one survives calls, but the first use of each costs a save in the prologue. All costs are weighted memory accesses.

use weir_ir::{ENTRY_FREQUENCY, RegSet};

/// What a callee-saved register must gain before the prologue saves it.
const SAVE_COST: u64 = ENTRY_FREQUENCY as u64;
/// A store before the call, and a load after it.
const ACCESSES_PER_CROSSING: u64 = 2;
/// A value with this many uses for each call that it crosses hardly notices the calls, and so leaves the callee-saved
/// registers to others. A higher number saves more registers in prologues, and spills less around rare calls.
const USES_THAT_OUTWEIGH_A_CALL: u64 = 32;
/// About one in this many uses of a value in memory needs a load of its own.
const USES_PER_LOAD: u64 = 2;

/// How much a value is used, and how much calls disturb it.
#[derive(Clone, Copy, Default)]
pub struct Traffic {
    /// The summed frequency of its definitions and uses.
    pub weight: u64,
    /// The summed frequency of the calls that it lives across.
    pub crossings: u64,
}

impl std::iter::Sum for Traffic {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            weight: sum.weight + part.weight,
            crossings: sum.crossings + part.crossings,
        })
    }
}

/// The free registers that pay, by why they do, the best reason first.
pub struct Offer {
    /// Callee-saved ones, for the sake of the calls that the value crosses.
    pub across_calls: RegSet,
    pub caller_saved: RegSet,
    /// Callee-saved ones, for lack of others.
    pub last_resort: RegSet,
}

pub struct Supply {
    pub caller_saved: RegSet,
    pub callee_saved: RegSet,
    /// The registers that cost nothing more in the prologue.
    pub paid_for: RegSet,
}

impl Offer {
    /// `group` is the traffic of all pieces that would follow this one into its register, itself included.
    pub fn new(supply: &Supply, piece: Traffic, group: Traffic) -> Self {
        let callee_saved_for =
            |gain: u64| if gain >= SAVE_COST { supply.callee_saved } else { supply.callee_saved & supply.paid_for };
        let calls_are_frequent = group.crossings > piece.weight / USES_THAT_OUTWEIGH_A_CALL;
        let calls_cost_a_save = group.crossings > SAVE_COST && piece.crossings > 0;
        let saved_accesses = group.weight.min(ACCESSES_PER_CROSSING * group.crossings);
        let is_used_between_calls = piece.crossings == 0 || piece.weight > piece.crossings;
        Self {
            across_calls: only_if(calls_are_frequent || calls_cost_a_save, callee_saved_for(saved_accesses)),
            caller_saved: only_if(is_used_between_calls, supply.caller_saved),
            last_resort: callee_saved_for(group.weight / USES_PER_LOAD),
        }
    }

    /// Those with the best reason. With none, the piece does better in memory.
    pub fn best(&self) -> Option<RegSet> {
        [self.across_calls, self.caller_saved, self.last_resort].into_iter().find(|regs| !regs.is_empty())
    }

    /// What to try, in order, before taking a register that another bundle wants. That would cost both of them moves, so
    /// a worse reason is good enough. But a value that must survive calls gains nothing from a register that they destroy.
    pub fn acceptable(&self) -> [RegSet; 2] {
        [if self.across_calls.is_empty() { self.caller_saved } else { self.across_calls }, self.last_resort]
    }
}

fn only_if(condition: bool, regs: RegSet) -> RegSet {
    if condition { regs } else { RegSet::EMPTY }
}
