//! The C programs of `tests/programs`: each passes its own checks and prints what clang's build prints.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use weir_tests::judge::{Judge, LIBRARIES};
use weir_tests::sandbox::{CLANG, Expect, Sandbox, WEIR};

macro_rules! programs {
    ($($name:ident)*) => {
        const PROGRAMS: &[&str] = &[$(stringify!($name)),*];
        $(#[test] fn $name() { agrees_with_clang(stringify!($name)) })*
    };
}

programs! {
    assembly atomics bitcode_constructs builtins computed_goto conventions dynamic_stack far floats globals halves
    indirect_functions inlining integers intrinsics local_statics long_integers loops math_builtins memory misaligned object_sizes odd_integers other_floats
    outer_frames pressure setjmp small_structs stores strict_floats struct_passing switches tail_calls thread_locals
    unwinding varargs vectorized_loops vectors wide_integers wide_lanes wide_vectors
}

#[test]
fn every_program_is_listed() {
    for entry in program("").read_dir().unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        assert!(name.strip_suffix(".c").is_none_or(|stem| PROGRAMS.contains(&stem)), "{name} is never run");
    }
}

fn agrees_with_clang(name: &str) {
    // By default, clang has the widest integers only on some CPUs.
    const COMMON: &str = "-w -Xclang -fexperimental-max-bitint-width=65535";
    let mut judges = HashMap::new();
    for sandbox in Sandbox::for_each_target(&[]) {
        let Some((source, needed)) = program_for(&sandbox, name) else { continue };
        let judge = judges.entry(source.clone()).or_insert_with(|| Judge::new(&source, COMMON));
        // Only its back end for x86-64 converts those to floats.
        judge.ignores_byte_order = name == "long_integers";
        // The last takes in the oldest front end, the other relocation model and debug information all at once.
        let builds = [(CLANG, "-O2"), (CLANG, "-O0"), ("clang-19", "-O2 -g -fno-pic -no-pie")];
        // These lean on frames and registers, which differ most without optimization.
        let few = 1 + usize::from(["assembly", "dynamic_stack", "setjmp", "struct_passing", "varargs"].contains(&name));
        for (clang, flags) in sandbox.sample(few, builds) {
            let mut cc = sandbox.weir(&format!("cc {COMMON} {flags} {needed}"));
            cc.env("WEIR_CLANG", clang).arg(&source).args(LIBRARIES.split(' ')).succeeds();
            judge.check(&sandbox, &format!("{clang} {flags}"));
        }
    }
}

#[test]
fn weir_run_starts_a_program_for_any_target() {
    let source = "#include <stdio.h>\nint main(int n, char **words) { return puts(words[n - 1]) < 0; }";
    for sandbox in Sandbox::for_each_target(&[("echo.c", source)]) {
        assert_eq!(sandbox.weir("run echo.c -- hello").succeeds(), "hello\n");
        sandbox.clang("-O2 -c -emit-llvm echo.c").succeeds();
        assert_eq!(sandbox.command(&*WEIR, "run echo.bc -- again").succeeds(), "again\n");
    }
}

#[test]
fn objects_link_into_each_kind_of_executable() {
    for sandbox in Sandbox::for_each_target(&[]) {
        let sections = "-ffunction-sections -fdata-sections -Wl,--gc-sections";
        // The C library has the start-up file for that only on some CPUs.
        let has_static_pie = sandbox
            .tool("gcc", "-print-file-name=rcrt1.o")
            .succeeds()
            .contains(weir_targets::platform(sandbox.target).tools.prefix);
        let kinds = ["-fPIE -pie", "-fno-pic -no-pie", "-fno-pic -static", "-fPIE -static-pie", "-fPIC", sections];
        for flags in sandbox.sample(4, kinds).filter(|flags| has_static_pie || !flags.contains("-static-pie")) {
            for level in sandbox.sample(1, ["-O2", "-O0"]) {
                let mut cc = sandbox.weir(&format!("cc {level} {flags} -Wl,--fatal-warnings"));
                cc.args([program("linking/program.c"), program("linking/library.c")]).succeeds();
                assert_eq!(sandbox.run("a.out"), "linked\n", "{level} {flags}");
            }
        }
    }
}

#[test]
fn programs_use_shared_libraries_and_archives() {
    for sandbox in Sandbox::for_each_target(&[]) {
        for level in sandbox.sample(1, ["-O2", "-O0"]) {
            sandbox.weir(&format!("cc {level} -fPIC -c")).arg(program("linking/library.c")).succeeds();
            sandbox.weir("cc -shared -Wl,-z,text library.o -o libshared.so").succeeds();
            sandbox.tool("ar", "rc libarchive.a library.o").succeeds();
            for flags in ["-lshared", "-lshared -fno-pic -no-pie", "-lshared -fPIC -fno-plt", "libarchive.a"] {
                let mut cc = sandbox.weir(&format!("cc {level} -L. -Wl,-rpath,$ORIGIN"));
                cc.arg(program("linking/program.c")).args(flags.split(' ')).succeeds();
                assert_eq!(sandbox.run("a.out"), "linked\n", "{level} {flags}");
            }
        }
    }
}

/// The source of a program, in the CPU's own version if it has one, and the flags that it needs there.
/// `None` if the target or clang lacks what the program is about.
pub fn program_for(sandbox: &Sandbox, name: &str) -> Option<(PathBuf, &'static str)> {
    let flags = match (name, sandbox.cpu()) {
        ("intrinsics" | "conventions", _) if !sandbox.has_extras() => return None,
        ("wide_vectors", cpu) if cpu != "x86_64" => return None,
        ("indirect_functions", "mips64el") | ("strict_floats", "arm" | "mips64el") => return None,
        // Merged entries no longer tell where a function starts.
        ("unwinding", "arm") => "-funwind-tables -Wl,--no-merge-exidx-entries",
        ("math_builtins", _) => "-fno-math-errno",
        ("unwinding", _) => "-fasynchronous-unwind-tables",
        _ => "",
    };
    let own = program(&format!("{}/{name}.c", sandbox.cpu()));
    Some((if own.exists() { own } else { program(&format!("{name}.c")) }, flags))
}

pub fn program(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("programs").join(name)
}
