//! `cargo xtask conformance`: other people's programs and suites, with clang as the judge.

mod coverage;
mod crates;
pub mod csmith;
mod cxx;
mod debug_info;
mod edits;
mod flags;
mod front_ends;
mod generated;
mod guality;
mod hashes;
mod hosts;
mod install;
mod intrinsics;
mod links;
mod mutants;
mod packages;
mod programs;
mod sanitizers;
mod team;
mod text;
mod torture;
pub mod verdict;
mod world;

use anyhow::{Result, ensure};

use crate::compiler::{self, Weir, WeirChoice};
use crate::corpus::Selection;
use crate::machine::Machine;
use crate::process::Run;
use crate::tools::{self, CLANG};

#[derive(clap::Args)]
pub struct Options {
    #[command(subcommand)]
    part: Part,
    #[command(flatten)]
    weir: WeirChoice,
    /// The optimization levels to check
    #[arg(long, global = true, value_delimiter = ',', default_value = "0,2")]
    levels: Vec<String>,
    /// The target to check, under QEMU unless it is this machine's
    #[arg(long, global = true, value_name = "TRIPLE", value_parser = Machine::parse)]
    target: Option<Machine>,
}

#[derive(clap::Subcommand)]
enum Part {
    /// SQLite, Lua, zlib, bzip2 and zstd print what clang's builds print, and bzip2 passes its own tests
    Corpus(Selection),
    /// The corpus prints the same when Weir is given the bitcode of `clang -O3`
    Optimized(Selection),
    /// The corpus, compiled with -S and assembled, has the same symbols and data and prints the same
    Text(Selection),
    /// Debian's source packages build unmodified and pass their own tests
    Packages {
        /// Build only packages whose names contain one of these
        filters: Vec<String>,
    },
    /// Widely used packages and crates build unmodified, and pass the tests that they pass with the peer
    World(world::Options),
    /// The tests catch each of the faults that this plants in the optimizer and the database
    Mutants(mutants::Options),
    /// The programs of gcc.c-torture/execute and gcc.dg/torture, with and without -fwrapv -fno-strict-aliasing
    Torture {
        /// Run only programs whose names contain one of these
        filters: Vec<String>,
    },
    /// The programs of g++.dg/eh, g++.dg/torture and g++.dg/coroutines that run
    Cxx {
        /// Run only programs whose names contain one of these
        filters: Vec<String>,
    },
    /// Rust crates, Weir among them, pass their own tests under `weir cargo test --release`
    Crates {
        /// Test only crates whose names contain one of these
        filters: Vec<String>,
    },
    /// A Weir built by Weir writes the same objects for the corpus
    Bootstrap(Selection),
    /// With -g, the corpus has valid DWARF and the same machine code
    DebugInfo(Selection),
    /// gdb shows the programs of gcc.dg/guality at least as well as with clang
    Guality {
        /// Run only programs whose names contain one of these
        filters: Vec<String>,
    },
    /// Each option of clang and rustc that changes the peer's outputs changes Weir's too, or is refused or listed as tuning
    Flags {
        /// Try only options that contain one of these
        #[arg(allow_hyphen_values = true)]
        filters: Vec<String>,
    },
    /// After random changes to the sources, headers, flags and include folders of projects, each build equals a clean one
    Edits {
        /// How many changes to make
        #[arg(long, default_value_t = 2000)]
        count: usize,
        #[arg(long, default_value_t = 1)]
        seed: u64,
    },
    /// With -flto, csmith's programs agree with clang when split over files, and edited programs equal clean links
    Links {
        #[arg(long, default_value_t = 200)]
        programs: u32,
        #[arg(long, default_value_t = 100)]
        edits: usize,
    },
    /// GCC's programs for ASan, UBSan and TSan get the same kinds of reports at the same lines as with clang
    Sanitizers {
        /// Run only programs whose names contain one of these
        filters: Vec<String>,
    },
    /// The corpus runs under ASan and TSan, and with a fuzzer's probes, without a report
    Sanitized(Selection),
    /// The corpus has the counts of clang's build, for llvm-cov and for gcov
    Coverage(Selection),
    /// xxHash and BLAKE3 give their published digests with the intrinsics of each vector extension
    Hashes,
    /// Every intrinsic of clang's headers compiles, and those that this machine can run agree with clang's code
    Intrinsics {
        /// Try only intrinsics whose names contain one of these
        filters: Vec<String>,
    },
    /// Random programs from Weir's own generators, which choose their levels themselves
    Generated(generated::Options),
    /// Random programs from csmith
    Csmith {
        /// The first seed
        #[arg(long, default_value_t = 1)]
        from: u32,
        /// The last seed
        #[arg(long, default_value_t = 200)]
        to: u32,
    },
    /// Weir's own tests with every variant that they skip under emulation, for one target or for all
    Tests {
        /// Run only tests whose names contain one of these
        filters: Vec<String>,
    },
    /// Weir installs from git and from packaged crates, and works outside the checkout
    Install,
    /// The Debian package works in a bare root
    Deb,
    /// A Weir for arm64 builds the corpus under QEMU, with the same bytes, and runs its JIT
    Arm64 {
        #[command(flatten)]
        selection: Selection,
        /// That Weir, with `examples/brook` beside it [default: build them]
        #[arg(long, value_name = "PATH")]
        built: Option<std::path::PathBuf>,
    },
    /// Weir works under ccache, sccache, distcc and Bazel, and none of them serves a stale object
    Team {
        /// Some of ccache, sccache, cargo, distcc and bazel
        filters: Vec<String>,
    },
    /// Programs from MLIR and Flang run
    FrontEnds,
}

pub fn run(options: &Options) -> Result<()> {
    tools::require(&[CLANG])?;
    let levels: Vec<_> = options.levels.iter().map(|level| format!("-O{level}")).collect();
    let machine = options.target.unwrap_or_else(Machine::host);
    let is_portable = matches!(
        options.part,
        Part::Corpus(_)
            | Part::Optimized(_)
            | Part::Text(_)
            | Part::Torture { .. }
            | Part::Cxx { .. }
            | Part::Csmith { .. }
            | Part::Generated(_)
            | Part::DebugInfo(_)
            | Part::Flags { .. }
            | Part::Intrinsics { .. }
            | Part::Tests { .. }
    );
    ensure!(
        is_portable || machine.is_host(),
        "only corpus, optimized, text, torture, cxx, csmith, generated, debug-info, flags, intrinsics and tests take another target"
    );
    machine.require()?;
    let weir = || anyhow::Ok(options.weir.get()?.targeting(machine));
    match &options.part {
        Part::Corpus(selection) => programs::check(&weir()?, selection, &levels),
        Part::Optimized(selection) => programs::check_optimized(&weir()?, selection, &levels),
        Part::Text(selection) => text::check(&weir()?, selection, &levels),
        Part::Packages { filters } => packages::check(&weir()?, filters, &levels),
        Part::World(chosen) => world::check(&weir()?, chosen),
        Part::Mutants(chosen) => mutants::check(chosen),
        Part::Torture { filters } => torture::check(&weir()?, filters, &levels),
        Part::Cxx { filters } => cxx::check(&weir()?, filters, &levels),
        Part::Crates { filters } => crates::check(&weir()?, filters),
        Part::Bootstrap(selection) => crates::check_bootstrap(&weir()?, selection, &levels),
        Part::DebugInfo(selection) => debug_info::check(&weir()?, selection, &levels),
        Part::Guality { filters } => guality::check(&weir()?, filters, &levels),
        Part::Csmith { from, to } => csmith::check(&weir()?, *from..=*to, &levels),
        Part::Generated(chosen) => generated::check(&weir()?, chosen),
        Part::Flags { filters } => flags::check(&weir()?, filters),
        Part::Edits { count, seed } => edits::check(&weir()?, *count, *seed),
        Part::Intrinsics { filters } => intrinsics::check(&weir()?, filters, &levels),
        Part::Links { programs, edits } => links::check(&weir()?, *programs, *edits),
        Part::Sanitizers { filters } => sanitizers::check(&weir()?, filters, &levels),
        Part::Sanitized(selection) => sanitizers::check_corpus(&weir()?, selection, &levels),
        Part::Coverage(selection) => coverage::check(&weir()?, selection, &levels),
        Part::Hashes => hashes::check(&weir()?, &levels),
        Part::Tests { filters } => run_tests_in_full(options.target, filters),
        Part::Install => install::check(),
        Part::Deb => hosts::check_deb(&weir()?),
        Part::Arm64 { selection, built } => hosts::check_arm64(&weir()?, selection, built.as_deref()),
        Part::Team { filters } => team::check(&weir()?, filters),
        Part::FrontEnds => front_ends::check(&weir()?, &levels),
    }
}

/// The seeded samples that follow the tests, for the `weir` that those have built.
pub fn run_samples() -> Result<()> {
    let weir = Weir::at(compiler::build(&["-p", "weir-driver", "-p", "weir-tests"])?)?;
    generated::check_sample(&weir)?;
    torture::check_sample(&weir)
}

fn run_tests_in_full(target: Option<Machine>, filters: &[String]) -> Result<()> {
    tools::require(tools::FOR_TESTS)?;
    Machine::all().filter(|_| target.is_none()).try_for_each(Machine::require)?;
    let mut cargo = crate::cargo();
    cargo.env("WEIR_TEST_FULL", "1").envs(target.map(|machine| ("WEIR_TEST_TARGETS", machine.0.triple)));
    cargo.args(["test", "-p", "weir-tests", "--test", "all", "--"]).args(filters).run_visibly()
}

/// Prints how each check went, and fails at the end if any did.
#[derive(Default)]
struct Checks {
    failures: usize,
}

impl Checks {
    fn report(&mut self, what: String, result: Result<()>) {
        match result {
            Ok(()) => println!("ok      {what}"),
            Err(error) => {
                self.failures += 1;
                println!("FAILED  {what}: {error:#}");
            }
        }
    }

    fn finish(self) -> Result<()> {
        ensure!(self.failures == 0, "{} checks failed", self.failures);
        Ok(())
    }
}
