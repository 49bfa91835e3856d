//! What the options of `clang -cc1` ask for in the way of sanitizers, coverage and profiles.

use std::io::Read;
use std::path::Path;

use weir_driver::{Instrumentation, Watch, Watched};
use weir_ir::Probes;
use weir_ir::debug_info::path_text;

use super::request::{Request, path_of};

/// Stands for the object's path, without its extension, in the names of gcov's files.
pub const OBJECT_STEM: &str = "\0";

pub const EXTENDS_LIVENESS: &str = "-fextend-variable-liveness*";
/// With these options of `clang -cc1`, bitcode tells which file each function is from even without `-g`.
pub const NOTES_PLACES: [&str; 2] = ["-opt-record-format", "yaml"];

/// The sanitizers whose checks are all made after the front end, and so hold no place in the source.
const WITHOUT_PLACES: [&str; 5] = ["address", "thread", "leak", "fuzzer", "fuzzer-no-link"];

/// Each option adds its probe.
const FUZZER_OPTIONS: [(&str, Probes); 15] = [
    ("type=1", Probes::ENTRY),
    ("type=2", Probes::BLOCKS),
    ("type=3", Probes::EDGES),
    ("no-prune", Probes::UNPRUNED),
    ("trace-pc", Probes::PLACE_CALLS),
    ("trace-pc-guard", Probes::GUARDS),
    ("inline-8bit-counters", Probes::COUNTERS),
    ("inline-bool-flag", Probes::FLAGS),
    ("pc-table", Probes::PLACE_TABLE),
    ("trace-cmp", Probes::COMPARISONS),
    ("trace-div", Probes::DIVISORS),
    ("indirect-calls", Probes::CALLEES),
    ("stack-depth", Probes::STACK_DEPTH),
    ("trace-loads", Probes::LOADS),
    ("trace-stores", Probes::STORES),
];

/// Each option for LLVM takes its probe away.
const THREAD_OPTIONS: [(&str, Probes); 3] = [
    ("-tsan-instrument-memory-accesses=0", Probes::RACES),
    ("-tsan-instrument-atomics=0", Probes::ATOMICS),
    ("-tsan-instrument-func-entry-exit=0", Probes::CALL_STACK),
];

impl Request {
    /// Other files are named after `object`.
    pub(super) fn instrumentation(&self, object: &Path) -> Instrumentation {
        let last = |prefix| self.joined(prefix).next_back();
        let stem = std::path::absolute(object).unwrap_or_else(|_| object.into()).with_extension("");
        let arcs_path = last("-coverage-data-file=")
            .map(|it| it.replace(OBJECT_STEM, &path_text(stem.as_os_str().as_encoded_bytes())));
        let bounds = if self.lists("-fsanitize=", "local-bounds") { Probes::BOUNDS } else { Probes::empty() };
        Instrumentation {
            probes: self.address_probes() | self.thread_probes() | self.fuzzer_probes() | bounds,
            omits_name_marks: self.has("-fno-sanitize-address-use-odr-indicator")
                && self.lists("-fsanitize=", "address"),
            counts_atomically: matches!(last("-fprofile-update="), Some("atomic" | "prefer-atomic")),
            profile_path: last("-fprofile-instrument-path=").map(Into::into),
            arcs_path,
            describes_arcs: last("-coverage-notes-file=").is_some(),
            covered_files: last("-fprofile-filter-files=").unwrap_or_default().into(),
            excluded_files: last("-fprofile-exclude-files=").unwrap_or_default().into(),
            watch: self.watch(),
        }
    }

    fn watch(&self) -> Watch {
        let level = self.options().map(|(name, _)| name).rfind(|name| name.starts_with("-O"));
        let variables = match level {
            Some("-Og") => Watched::All,
            _ if self.find(&[EXTENDS_LIVENESS]).is_some() => Watched::Marked,
            _ => return Watch::default(),
        };
        // Bitcode may or may not name its files, and `-g` must not change the code.
        let folders = self.system_folders().filter(|_| self.has(NOTES_PLACES[0]));
        Watch { variables, foreign_folders: folders.map(|folder| self.debug_name(folder)).collect() }
    }

    /// Whether the front end writes data that names places in the source.
    pub(super) fn records_places(&self) -> bool {
        let mut sanitizers = self.joined("-fsanitize=").flat_map(|list| list.split(','));
        sanitizers.any(|name| !WITHOUT_PLACES.contains(&name))
            || self.find(&["-fprofile-instrument*", "-coverage-*"]).is_some()
    }

    /// Whether the profile to use counts the edges of LLVM's own optimized code. The front end would pass over it.
    pub(super) fn has_foreign_profile(&self) -> bool {
        const IS_OF_LLVM: u128 = 1 << (u64::BITS + 56);
        let Some(path) = self.joined("-fprofile-instrument-use-path=").next_back() else { return false };
        // It starts with a magic number, and its version and kind.
        let mut start = [0; size_of::<u128>()];
        let read = std::fs::File::open(path_of(path)).and_then(|mut file| file.read_exact(&mut start));
        read.is_ok() && u128::from_le_bytes(start) & IS_OF_LLVM != 0
    }

    fn lists(&self, option: &str, name: &str) -> bool {
        self.joined(option).flat_map(|list| list.split(',')).any(|listed| listed == name)
    }

    fn address_probes(&self) -> Probes {
        let returns = self.joined("-fsanitize-address-use-after-return=").next_back().unwrap_or("runtime");
        let wanted = [
            (Probes::ADDRESSES, true),
            (Probes::RECOVERY, self.lists("-fsanitize-recover=", "address")),
            (Probes::SCOPES, self.has("-fsanitize-address-use-after-scope")),
            (Probes::RETURNS, returns == "runtime"),
            (Probes::ALL_RETURNS, returns == "always"),
            (
                Probes::CHECKS_BY_CALL,
                self.values("-mllvm").any(|it| it == "-asan-instrumentation-with-call-threshold=0"),
            ),
            (Probes::POINTER_COMPARISONS, self.lists("-fsanitize=", "pointer-compare")),
            (Probes::POINTER_DIFFERENCES, self.lists("-fsanitize=", "pointer-subtract")),
        ];
        let is_on = self.lists("-fsanitize=", "address");
        wanted.into_iter().filter(|row| is_on && row.1).map(|row| row.0).collect()
    }

    fn thread_probes(&self) -> Probes {
        let is_on = self.lists("-fsanitize=", "thread");
        let is_off = |option: &str| self.values("-mllvm").any(|given| given == option);
        THREAD_OPTIONS.into_iter().filter(|row| is_on && !is_off(row.0)).map(|row| row.1).collect()
    }

    fn fuzzer_probes(&self) -> Probes {
        let is_given = |name: &str| self.joined("-fsanitize-coverage-").any(|given| given == name);
        FUZZER_OPTIONS.into_iter().filter(|row| is_given(row.0)).map(|row| row.1).collect()
    }
}
