//! A scratch folder with a store of its own, in which a test runs `weir` and what it builds.

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use tempfile::TempDir;
use weir_ir::Target;
use weir_targets::is_host;

/// The `weir` binary, brought up to date once for each run of the tests.
pub static WEIR: LazyLock<PathBuf> = LazyLock::new(|| built("--bin", "weir"));

/// Builds the driver's `--bin` or `--example` of this name.
pub fn built(kind: &str, name: &str) -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    // Naming this package too gives the dependencies the features that they were just built with.
    cargo.args([
        "build",
        "-p",
        "weir-driver",
        "-p",
        "weir-tests",
        kind,
        name,
        "--message-format=json-render-diagnostics",
    ]);
    let messages = cargo.current_dir(env!("CARGO_MANIFEST_DIR")).succeeds();
    let executable = |line| Some(serde_json::from_str::<serde_json::Value>(line).ok()?["executable"].as_str()?.into());
    messages.lines().rev().find_map(executable).expect("cargo built the binary")
}

/// The clang that tests compare with.
pub const CLANG: &str = "clang-22";

pub struct Sandbox {
    folder: TempDir,
    /// What its compilers compile for. Programs for another machine run under QEMU.
    pub target: &'static Target,
}

impl Sandbox {
    /// Starts with the given files, each a relative path and its text.
    pub fn new(files: &[(&str, &str)]) -> Self {
        Self::for_target(weir_targets::host(), files)
    }

    /// One for each target in turn, or for each triple in `WEIR_TEST_TARGETS`. A test that fails shows which it was.
    pub fn for_each_target(files: &[(&str, &str)]) -> impl Iterator<Item = Self> {
        let named =
            |triple: &str| weir_targets::lookup(triple).unwrap_or_else(|| panic!("there is no target `{triple}`"));
        let targets: Vec<_> = match std::env::var("WEIR_TEST_TARGETS") {
            Ok(triples) => triples.split(',').map(named).collect(),
            Err(_) => weir_targets::all().collect(),
        };
        targets.into_iter().inspect(|target| println!("for {target:?}")).map(|target| Self::for_target(target, files))
    }

    pub fn for_target(target: &'static Target, files: &[(&str, &str)]) -> Self {
        let keeps = std::env::var_os("WEIR_TEST_KEEP").is_some();
        let sandbox = Self { folder: tempfile::Builder::new().disable_cleanup(keeps).tempdir().unwrap(), target };
        files.iter().for_each(|(name, text)| sandbox.write(name, text));
        sandbox
    }

    /// Whether tests try all their variants. Under emulation they do only with `WEIR_TEST_FULL`.
    pub fn is_thorough(&self) -> bool {
        is_host(self.target) || std::env::var_os("WEIR_TEST_FULL").is_some()
    }

    /// All of `variants` in a thorough test, and otherwise the first `few`.
    pub fn sample<T>(&self, few: usize, variants: impl IntoIterator<Item = T>) -> impl Iterator<Item = T> {
        variants.into_iter().take(if self.is_thorough() { usize::MAX } else { few })
    }

    /// Whether Weir has intrinsics, further calling conventions and a JIT for the CPU.
    pub fn has_extras(&self) -> bool {
        matches!(self.cpu(), "x86_64" | "aarch64")
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, contents).unwrap();
    }

    pub fn bytes(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap_or_else(|error| panic!("cannot read {name}: {error}"))
    }

    pub fn read(&self, name: &str) -> String {
        String::from_utf8(self.bytes(name)).unwrap()
    }

    /// `weir` with verification on. `arguments` is split at blanks.
    pub fn weir(&self, arguments: &str) -> Command {
        let (subcommand, rest) = arguments.split_once(' ').unwrap_or((arguments, ""));
        self.command(&*WEIR, &format!("{subcommand} {} {rest}", self.target_flag()))
    }

    pub fn clang(&self, arguments: &str) -> Command {
        self.command(CLANG, &format!("{} {arguments}", self.target_flag()))
    }

    /// The first part of the triple, which also names the folder of the programs that only this CPU runs.
    pub fn cpu(&self) -> &'static str {
        self.target.triple.split('-').next().unwrap()
    }

    fn target_flag(&self) -> String {
        if is_host(self.target) {
            String::new()
        } else {
            format!("--target={}", weir_targets::platform(self.target).tools.prefix)
        }
    }

    /// One of the target's GNU tools, such as `gcc` or `objdump`.
    pub fn tool(&self, name: &str, arguments: &str) -> Command {
        self.command(
            if is_host(self.target) {
                name.into()
            } else {
                format!("{}-{name}", weir_targets::platform(self.target).tools.prefix)
            },
            arguments,
        )
    }

    /// Any program, started in the folder and unaffected by the user's own settings of Weir.
    pub fn command(&self, program: impl AsRef<Path>, arguments: &str) -> Command {
        let mut command = Command::new(program.as_ref());
        command.args(arguments.split_whitespace()).current_dir(&self.folder);
        for name in ["WEIR_JOBS", "WEIR_TRACE", "WEIR_LOG", "RUST_LOG", "MAKEFLAGS", "CARGO_MAKEFLAGS"] {
            command.env_remove(name);
        }
        command.env("WEIR_CACHE_DIR", self.path("store")).env("WEIR_STATS", self.path("stats"));
        command.env("WEIR_CLANG", CLANG).env("WEIR_VERIFY", "1");
        command
    }

    /// Runs an executable of the folder, which must succeed within a minute, and returns what it prints.
    #[track_caller]
    pub fn run(&self, executable: &str) -> String {
        self.start(executable).succeeds()
    }

    /// The command behind [`run`](Self::run).
    pub fn start(&self, executable: &str) -> Command {
        self.start_with("", executable)
    }

    fn start_with(&self, emulator_options: &str, executable: &str) -> Command {
        let tools = weir_targets::platform(self.target).tools;
        let emulator = format!("60 {} -L {} {emulator_options}", tools.emulator, tools.root());
        let mut command = self.command("timeout", if is_host(self.target) { "60" } else { &emulator });
        command.arg(self.path(executable));
        command
    }

    /// Has gdb stop an executable at its first instruction and go on with `arguments`. Returns what gdb prints.
    #[track_caller]
    pub fn debug(&self, executable: &str, arguments: &[&str]) -> String {
        if is_host(self.target) {
            return self.command("timeout", "120 gdb -nx -batch -ex starti").args(arguments).arg(executable).succeeds();
        }
        let socket = self.path("gdb.socket");
        _ = std::fs::remove_file(&socket);
        let mut emulator =
            self.start_with("-g gdb.socket", executable).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        while !socket.exists() && emulator.try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_millis(5));
        }
        let mut gdb = self.command("timeout", "120 gdb-multiarch -nx -batch");
        gdb.args([
            "-ex",
            &format!("set sysroot {}", weir_targets::platform(self.target).tools.root()),
            "-ex",
            "target remote gdb.socket",
        ]);
        let transcript = gdb
            .args(arguments)
            .args(["-ex", "python gdb.selected_inferior().pid and gdb.execute('kill')", executable])
            .succeeds();
        emulator.wait().unwrap();
        transcript
    }

    /// The lines of `WEIR_STATS` so far.
    pub fn stats(&self) -> Vec<serde_json::Value> {
        self.read("stats").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// Runs a command, and panics unless it ends as expected.
pub trait Expect {
    /// Returns the standard output.
    fn succeeds(&mut self) -> String;
    /// Returns the standard error.
    fn fails(&mut self, status: i32) -> String;

    /// Returns the standard output, which must be one JSON document.
    #[track_caller]
    fn json(&mut self) -> serde_json::Value {
        serde_json::from_str(&self.succeeds()).unwrap()
    }
}

impl Expect for Command {
    #[track_caller]
    fn succeeds(&mut self) -> String {
        String::from_utf8_lossy(&ends_with(self, 0).stdout).into()
    }

    #[track_caller]
    fn fails(&mut self, status: i32) -> String {
        String::from_utf8_lossy(&ends_with(self, status).stderr).into()
    }
}

#[track_caller]
fn ends_with(command: &mut Command, status: i32) -> Output {
    let output = command.output().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    let [printed, errors] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    let words: Vec<_> = [command.get_program()].into_iter().chain(command.get_args()).collect();
    assert!(output.status.code() == Some(status), "{words:?} ended with {}:\n{printed}{errors}", output.status);
    output
}

#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in:\n{text}");
    }
}
