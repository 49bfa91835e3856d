//! What a profile says of a function and its branches. All of it is coarse, so that a new profile changes little.

use crate::{AliasTag, Function, Hint, Value};

/// How often a function ran.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Heat {
    #[default]
    Unknown,
    /// Never.
    Cold,
    Warm,
    /// Some of its code is among that which takes nearly all of the time.
    Hot,
}

/// The measured hints by their odds, each twice the one before.
const BY_ODDS: [Hint; 19] = {
    use Hint::*;
    [
        Unlikely, Against256, Against128, Against64, Against32, Against16, Against8, Against4, Against2, Even, For2,
        For4, For8, For16, For32, For64, For128, For256, Likely,
    ]
};
const EVEN: i32 = BY_ODDS.len() as i32 / 2;

impl Hint {
    /// The nearest to `yes` against `no`.
    pub fn of_counts(yes: u64, no: u64) -> Self {
        let doublings = (yes.max(1) as f64 / no.max(1) as f64).log2().round() as i32;
        BY_ODDS[(EVEN + doublings.clamp(-EVEN, EVEN)) as usize]
    }

    /// How much likelier the condition is to hold than to fail.
    pub fn odds(self) -> Option<f32> {
        BY_ODDS.iter().position(|&hint| hint == self).map(|place| 2f32.powi(place as i32 - EVEN))
    }

    /// The hint for the same branch with its successors exchanged.
    pub fn negated(self) -> Self {
        BY_ODDS.iter().rev().zip(BY_ODDS).find(|pair| pair.1 == self).map_or(self, |pair| *pair.0)
    }
}

impl Function {
    /// How often a `Switch` or a `JumpTable` took each way, if that is known. Each weight comes with the low bits of
    /// its operand, but the first, which is for all other operands.
    ///
    /// They are kept as the value's tag, which every copy of code takes along.
    pub fn case_weights(&self, switch: Value) -> Option<&[(u32, u32)]> {
        self.alias_tag(switch).map(|tag| &*tag.0).filter(|weights| !weights.is_empty())
    }

    pub fn set_case_weights(&mut self, switch: Value, weights: impl IntoIterator<Item = (u32, u32)>) {
        self.alias_tags.push(AliasTag(weights.into_iter().collect()));
        self[switch].tag = u16::try_from(self.alias_tags.len()).unwrap_or(0);
    }
}
