//! The code that a function is to get for sanitizers, fuzzers and profilers, and the data which that code owns.

use serde::{Deserialize, Serialize};

use crate::{Align, Name};

/// The pass that adds a probe takes its flag away.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Probes(u32);

bitflags::bitflags! {
    impl Probes: u32 {
        /// AddressSanitizer checks each access, and locals get zones around them that it must not touch.
        const ADDRESSES = 1;
        /// The program goes on after a report.
        const RECOVERY = 1 << 1;
        /// A local must not be touched outside its lifetime.
        const SCOPES = 1 << 2;
        /// Locals outlive the return in frames of the runtime, if its options say so.
        const RETURNS = 1 << 3;
        /// The same, whatever they say.
        const ALL_RETURNS = 1 << 4;
        /// Each check is a call.
        const CHECKS_BY_CALL = 1 << 5;
        const POINTER_COMPARISONS = 1 << 6;
        const POINTER_DIFFERENCES = 1 << 7;

        /// ThreadSanitizer hears of plain accesses.
        const RACES = 1 << 8;
        /// It carries out atomic accesses.
        const ATOMICS = 1 << 9;
        /// It hears when the function is entered and left.
        const CALL_STACK = 1 << 10;

        // The places that a fuzzer tells apart.
        const ENTRY = 1 << 11;
        const BLOCKS = 1 << 12;
        const EDGES = 1 << 13;
        /// Also the blocks whose running follows from that of others.
        const UNPRUNED = 1 << 14;
        // What happens at each.
        const PLACE_CALLS = 1 << 15;
        const GUARDS = 1 << 16;
        const COUNTERS = 1 << 17;
        const FLAGS = 1 << 18;
        const PLACE_TABLE = 1 << 19;
        // What else it hears of.
        const COMPARISONS = 1 << 20;
        const DIVISORS = 1 << 21;
        const CALLEES = 1 << 22;
        const STACK_DEPTH = 1 << 23;
        const LOADS = 1 << 24;
        const STORES = 1 << 25;

        /// The call for gprof.
        const MCOUNT = 1 << 26;
        /// The calls of `-finstrument-functions-after-inlining`.
        const HOOKS = 1 << 27;
        const BARE_HOOK = 1 << 28;

        /// An access traps if it leaves an object of a known size.
        const BOUNDS = 1 << 29;
    }
}

impl Probes {
    pub const OF_ADDRESS_SANITIZER: Self = Self::between(Self::ADDRESSES, Self::POINTER_DIFFERENCES);
    pub const OF_THREAD_SANITIZER: Self = Self::between(Self::RACES, Self::CALL_STACK);
    pub const OF_FUZZER: Self = Self::between(Self::ENTRY, Self::STORES);
    pub const OF_PROFILER: Self = Self::between(Self::MCOUNT, Self::BARE_HOOK);

    const fn between(first: Self, last: Self) -> Self {
        Self((last.0 << 1) - first.0)
    }

    /// Whether an access that the source does not make could be reported.
    pub fn watch_accesses(self) -> bool {
        self.intersects(Self::ADDRESSES | Self::RACES)
    }
}

/// An object that a pass has made for one function. It is written with that function's code, and has no name.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct OwnData {
    pub size: u32,
    /// The first bytes; the rest are zero.
    pub bytes: Vec<u8>,
    pub align: Align,
    pub read_only: bool,
    /// The linker keeps all that is in such a section, since a runtime looks for it there.
    pub section: Option<Name>,
    /// The offsets of the words that hold an address in the function, ascending, each with that address's offset in
    /// the code. That is 0 until the code is laid out, and stays so unless a `Landmark` names the word.
    pub places: Vec<(u32, u32)>,
}

/// The thread-local in which [`Probes::STACK_DEPTH`] keeps the lowest frame so far.
pub const LOWEST_STACK: &str = "__sancov_lowest_stack";

/// Where the arrays of [`Probes::GUARDS`], [`Probes::COUNTERS`], [`Probes::FLAGS`] and [`Probes::PLACE_TABLE`] go, each
/// with the routine that is told where the section is.
pub const FUZZER_SECTIONS: [(Probes, &str, &str); 4] = [
    (Probes::GUARDS, "__sancov_guards", "__sanitizer_cov_trace_pc_guard_init"),
    (Probes::COUNTERS, "__sancov_cntrs", "__sanitizer_cov_8bit_counters_init"),
    (Probes::FLAGS, "__sancov_bools", "__sanitizer_cov_bool_flag_init"),
    (Probes::PLACE_TABLE, "__sancov_pcs", "__sanitizer_cov_pcs_init"),
];
