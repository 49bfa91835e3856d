//! What a function asks of the compiler besides its code.

use std::sync::Arc;

use crate::{Heat, Probes};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Attributes {
    pub inline: Inline,
    /// Compile as at `-O0`.
    pub no_optimize: bool,
    pub optimize_size: bool,
    pub frame_pointer: bool,
    /// `frame_pointer` holds only if the function makes calls.
    pub no_leaf_frame: bool,
    pub no_red_zone: bool,
    pub stack_protector: StackProtector,
    /// Touch each page of a large frame in turn, so that it cannot skip the stack's guard page.
    pub probe_stack: bool,
    /// Mark the places that indirect branches may reach, for a CPU that enforces them.
    pub mark_branch_targets: bool,
    /// Call other modules' functions through the GOT.
    pub no_plt: bool,
    /// May hold `ref`s, and has a stack map for each call that may collect.
    pub collected: bool,
    /// Tell the collector of each `Store` of a `ref`.
    pub write_barriers: bool,
    /// The body has a `SetJump`.
    pub sets_jump: bool,
    /// Its inline assembly may call, so the stack must be aligned as for a call.
    pub assembly_calls: bool,
    /// A `Switch` becomes only comparisons.
    pub no_jump_tables: bool,
    /// Callers may not have aligned the stack.
    pub realign_stack: bool,
    pub signed_return: SignedReturn,
    pub cleared_registers: ClearedRegisters,
    /// How many idle instructions the code starts with, for a tracer to overwrite.
    pub patch_entry: u16,
    /// How many more come before the function's address.
    pub patch_prefix: u16,
    /// The word just before the function's address, from which a checked call learns its type. Zero is none.
    pub type_mark: u64,
    pub probes: Probes,
    pub heat: Heat,
    /// With a `heat`: the count of its most frequent code, over that from which code is hot, as a power of two.
    pub peak: i8,
    /// The CPU features that the code may use, as in `+sse2,+popcnt`.
    pub features: Arc<str>,
}

impl Attributes {
    pub fn has_feature(&self, name: &str) -> bool {
        self.features.split(',').any(|feature| feature.strip_prefix('+') == Some(name))
    }

    /// Whether a feature that every CPU of the target has is turned off.
    pub fn lacks_feature(&self, name: &str) -> bool {
        self.features.split(',').any(|feature| feature.strip_prefix('-') == Some(name))
    }
}

/// When the return address gets a signature, which the return checks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum SignedReturn {
    #[default]
    Never,
    /// If it is stored in the frame.
    Saved,
    Always,
}

/// Which of the registers that neither hold a result nor must be kept are zero after the return.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ClearedRegisters {
    pub any: bool,
    pub only_used: bool,
    pub only_words: bool,
    pub only_parameters: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Inline {
    #[default]
    Auto,
    Hint,
    Always,
    Never,
}

/// Which functions check a guard word between their buffers and their return address.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum StackProtector {
    #[default]
    None,
    /// Those with an `Alloca`, or with a slot of eight bytes or more whose address is taken.
    Basic,
    /// The same, for a slot of any size.
    Strong,
    All,
}
