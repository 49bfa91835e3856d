//! The C programs of `tests/programs`: each passes its own checks and prints what clang's build prints.

use std::path::{Path, PathBuf};

use weir_tests::sandbox::{CLANG, Expect, Sandbox, WEIR};

macro_rules! programs {
    ($($name:ident)*) => {
        const PROGRAMS: &[&str] = &[$(stringify!($name)),*];
        $(#[test] fn $name() { agrees_with_clang(stringify!($name)) })*
    };
}

programs! {
    assembly atomics bitcode_constructs builtins computed_goto conventions dynamic_stack far floats globals
    indirect_functions inlining integers intrinsics long_integers loops memory odd_integers other_floats outer_frames
    pressure setjmp small_structs stores strict_floats struct_passing switches tail_calls thread_locals unwinding varargs
    vectorized_loops vectors wide_integers
}

#[test]
fn every_program_is_listed() {
    for entry in program("").read_dir().unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        assert!(name.strip_suffix(".c").is_none_or(|stem| PROGRAMS.contains(&stem)), "{name} is never run");
    }
}

fn agrees_with_clang(name: &str) {
    Sandbox::for_each_target(&[]).for_each(|sandbox| agrees_on(&sandbox, name));
}

fn agrees_on(sandbox: &Sandbox, name: &str) {
    // By default, clang has the widest integers only on some CPUs.
    const COMMON: &str = "-w -Xclang -fexperimental-max-bitint-width=65535";
    let source = program_for(sandbox, &format!("{name}.c"));
    // Its back ends for the others cannot convert those to floats.
    let on_x86 = (name == "long_integers").then(|| Sandbox::for_target(&weir_targets::x86_64::TARGET, &[]));
    let judge = on_x86.as_ref().unwrap_or(sandbox);
    judge.clang(&format!("{COMMON} -lm -o clang")).arg(&source).succeeds();
    let expected = judge.run("clang");
    // The last takes in the oldest front end, the other relocation model and debug information all at once.
    for (clang, flags) in [(CLANG, "-O0"), (CLANG, "-O2"), ("clang-19", "-O2 -g -fno-pic -no-pie")] {
        let executable = format!("{clang} {flags}");
        let mut cc = sandbox.weir(&format!("cc {COMMON} {flags}"));
        cc.env("WEIR_CLANG", clang).arg(&source).args(["-lm", "-o", &executable]).succeeds();
        assert_eq!(sandbox.run(&executable), expected, "{name}.c with {executable}");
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
        for flags in ["-fPIE -pie", "-fPIC", "-fno-pic -no-pie", "-fno-pic -static", "-fPIE -static-pie", sections] {
            for level in ["-O0", "-O2"] {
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
        for level in ["-O0", "-O2"] {
            sandbox.weir(&format!("cc {level} -fPIC -c")).arg(program("linking/library.c")).succeeds();
            sandbox.weir("cc -shared -Wl,-z,text library.o -o libshared.so").succeeds();
            sandbox.command("ar", "rc libarchive.a library.o").succeeds();
            for flags in ["-lshared", "-lshared -fno-pic -no-pie", "-lshared -fPIC -fno-plt", "libarchive.a"] {
                let mut cc = sandbox.weir(&format!("cc {level} -L. -Wl,-rpath,$ORIGIN"));
                cc.arg(program("linking/program.c")).args(flags.split(' ')).succeeds();
                assert_eq!(sandbox.run("a.out"), "linked\n", "{level} {flags}");
            }
        }
    }
}

/// The CPU's own version of a program, if it has one.
pub fn program_for(sandbox: &Sandbox, name: &str) -> PathBuf {
    Some(program(sandbox.cpu()).join(name)).filter(|own| own.exists()).unwrap_or_else(|| program(name))
}

pub fn program(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("programs").join(name)
}
