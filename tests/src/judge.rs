//! What a program of `tests/programs` must print: the same as when clang builds it.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::sandbox::{Expect, Sandbox};

/// The libraries that any program may need. They go after its source.
pub const LIBRARIES: &str = "-lm -latomic -pthread";

/// Builds the program at most once for each target, and for most only once in all.
pub struct Judge {
    source: PathBuf,
    flags: String,
    on_x86: OnceCell<String>,
    on_others: HashMap<&'static str, String>,
    /// Whether the program prints the same in both byte orders.
    pub ignores_byte_order: bool,
}

impl Judge {
    pub fn new(source: &Path, flags: &str) -> Self {
        let (on_x86, on_others, ignores_byte_order) = Default::default();
        Self { source: source.into(), flags: flags.into(), on_x86, on_others, ignores_byte_order }
    }

    /// Runs `a.out`, which was built as `how` says.
    ///
    /// What it prints on x86-64 is right anywhere, unless a mistake about byte order could give the same. That also
    /// covers the programs for which clang's back end or library for the target lacks something.
    #[track_caller]
    pub fn check(&mut self, sandbox: &Sandbox, how: &str) {
        let printed = sandbox.run("a.out");
        let by_clang = |sandbox: &Sandbox| {
            // Debian's libgcc has this conversion only under its GNU name.
            let alias = (sandbox.cpu() == "arm").then_some("-Wl,-u,__gnu_d2h_ieee,--defsym=__aeabi_d2h=__gnu_d2h_ieee");
            let flags = self.flags.split_whitespace().chain(LIBRARIES.split(' ')).chain(alias);
            sandbox.clang("-w -o clang").arg(&self.source).args(flags).succeeds();
            sandbox.run("clang")
        };
        let on_x86 = || self.on_x86.get_or_init(|| by_clang(&Sandbox::for_target(&weir_targets::x86_64::TARGET, &[])));
        let is_cpus_own = self.source.parent().is_some_and(|folder| folder.ends_with(sandbox.cpu()));
        let is_comparable = !sandbox.target.big_endian || self.ignores_byte_order || printed.is_empty();
        if !(is_comparable && !is_cpus_own && printed == *on_x86()) {
            let expected = self.on_others.entry(sandbox.target.triple).or_insert_with(|| by_clang(sandbox));
            assert_eq!(printed, *expected, "{} with {how}", self.source.display());
        }
    }
}
