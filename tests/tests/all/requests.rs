//! Whatever a command asks for is done or refused, and status 0 means that each output is there.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use weir_tests::sandbox::{Expect, Sandbox, WEIR, assert_mentions, built};

const SOURCE: &str =
    "int count = 1; static int twice(int x) { return 2 * x; } int main(void) { return twice(count) - 2; }";

#[test]
fn flags_count_wherever_they_are_written() {
    let sandbox =
        Sandbox::new(&[("a.c", SOURCE), ("a.cfg", "-O2 -ffunction-sections"), ("b.cfg", "-fno-use-init-array")]);
    for flags in ["--config ./a.cfg", "--optimize=2 -Xclang -ffunction-sections"] {
        sandbox.weir(&format!("cc -c a.c {flags}")).succeeds();
        let listed = sandbox.command("readelf", "-SsW a.o").succeeds();
        assert!(listed.contains(".text.main") && !listed.contains("twice"), "{flags}: {listed}");
    }
    assert_mentions(&sandbox.weir("cc -c a.c --config=./b.cfg").fails(1), &["b.cfg", "-fno-use-init-array"]);
    sandbox.weir("cc -c a.c -fsanitize=address -fno-sanitize=address -fsplit-stack -fno-split-stack").succeeds();
    sandbox.clang("-c -emit-llvm a.c").succeeds();
    assert_mentions(&sandbox.weir("cc -c a.bc -fstack-size-section").fails(1), &["`-fstack-size-section`"]);
}

#[test]
fn flags_without_an_effect_are_refused() {
    for (triple, flag) in [
        ("x86_64-linux-gnu", "-gembed-source"),
        ("x86_64-linux-gnu", "-fforce-dwarf-frame"),
        ("x86_64-linux-gnu", "-Wa,-mrelax-relocations=no"),
        ("x86_64-linux-gnu", "-femulated-tls"),
        ("aarch64-linux-gnu", "-mexecute-only"),
        ("aarch64-linux-gnu", "-mtls-size=32"),
        ("arm-linux-gnueabihf", "-fropi"),
    ] {
        let sandbox = Sandbox::for_target(weir_targets::lookup(triple).unwrap(), &[("a.c", SOURCE)]);
        assert_mentions(&sandbox.weir(&format!("cc -g -fno-pic {flag} -c a.c")).fails(1), &[&format!("`{flag}`")]);
    }
}

#[test]
fn side_outputs_get_their_names() {
    let files = [
        ("m.cppm", "export module m;\nexport int f() { return 42; }\n"),
        ("main.cc", "import m;\nint main() { return f() - 42; }\n"),
        ("out/.keep", ""),
    ];
    for clang in ["clang-22", "clang-19"] {
        let sandbox = Sandbox::new(&files);
        let weir =
            |arguments: &str| sandbox.weir(&format!("c++ -std=c++20 {arguments}")).env("WEIR_CLANG", clang).succeeds();
        weir("--precompile m.cppm -o m.pcm");
        weir("-c m.pcm -o from_pcm.o");
        weir("-c m.cppm -o direct.o");
        weir("-x c++-module -fmodule-output -c m.cppm -o out/n.o");
        for (interface, object) in [("m.pcm", "from_pcm.o"), ("m.pcm", "direct.o"), ("out/n.pcm", "out/n.o")] {
            weir(&format!("-fmodule-file=m={interface} -ftime-trace -c main.cc -o out/main.o"));
            weir(&format!("out/main.o {object}"));
            sandbox.run("a.out");
        }
        assert!(sandbox.read("out/main.json").contains("traceEvents"));
        assert!(
            !sandbox
                .command("ls", "-A . out")
                .succeeds()
                .lines()
                .any(|name| name.starts_with(['-']) || name.contains("weir"))
        );
    }
}

#[test]
fn the_command_line_is_recorded() {
    let sandbox = Sandbox::new(&[("a.c", SOURCE)]);
    sandbox.weir("cc -g -frecord-gcc-switches -grecord-gcc-switches -DMARK -c a.c -o b.o").succeeds();
    for arguments in ["-p .GCC.command.line b.o", "--debug-dump=info b.o"] {
        let shown = sandbox.command("readelf", arguments).succeeds();
        assert!(shown.contains("MARK -c a.c -o b.o\n") && !shown.contains("weir-"), "{shown}");
    }
}

#[test]
fn a_path_that_is_not_utf8_reaches_the_debugger() {
    let (sandbox, name) = (Sandbox::new(&[]), OsStr::from_bytes(b"caf\xe9.c"));
    std::fs::write(sandbox.path("").join(name), SOURCE).unwrap();
    sandbox.weir("cc -g -c -o a.o").arg(name).succeeds();
    let object = sandbox.bytes("a.o");
    let holds = |bytes: &[u8]| object.windows(bytes.len()).any(|window| window == bytes);
    assert!(holds(name.as_bytes()) && !holds("\u{fffd}".as_bytes()));
}

#[test]
fn text_in_another_encoding_is_read_or_named() {
    let sandbox = Sandbox::new(&[("a.c", SOURCE)]);
    sandbox.write("flags", "\u{feff}-c a.c\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    sandbox.weir("cc @flags").succeeds();
    assert!(sandbox.path("a.o").exists());
    sandbox.write("a.ssa", b"\n# caf\xe9\nfunc @f() -> i32 {\n Return 1\n}\n");
    assert_mentions(&sandbox.weir("build a.ssa").fails(1), &["a.ssa", "UTF-8", "line 2"]);
}

#[test]
fn the_compiler_has_names_of_one_word() {
    let sandbox = Sandbox::new(&[("a.c", SOURCE), ("a.cc", "int main() { delete new int; }")]);
    let (cc, cxx) = (built("--bin", "weir-cc"), built("--bin", "weir-cxx"));
    let links = [("cc", &*WEIR), ("my-cc", &*WEIR), ("c++", &*WEIR), ("compile", &cxx), ("aarch64-linux-gnu-cc", &cc)];
    links.iter().for_each(|(name, program)| symlink(program, sandbox.path(name)).unwrap());
    let local = |name| sandbox.path(name);
    for (program, file) in [
        (cc, "a.c"),
        (cxx, "a.cc"),
        (local("cc"), "a.c"),
        (local("my-cc"), "a.c"),
        (local("c++"), "a.cc"),
        (local("compile"), "a.cc"),
    ] {
        let before = std::fs::read_to_string(sandbox.path("stats")).unwrap_or_default();
        sandbox.command(&program, file).succeeds();
        sandbox.run("a.out");
        assert_ne!(sandbox.read("stats"), before);
    }
    sandbox.command(local("aarch64-linux-gnu-cc"), "-c a.c").succeeds();
    assert_mentions(&sandbox.command("readelf", "-h a.o").succeeds(), &["AArch64"]);
}

#[test]
fn a_signal_leaves_no_temporary_file() {
    let source = "#include <stdio.h>\n#include <unistd.h>\nint main(void) { fopen(\"started\", \"w\"); sleep(3); }";
    let sandbox = Sandbox::new(&[("a.c", source), ("tmp/.keep", "")]);
    let mut weir = sandbox.weir("run a.c").env("TMPDIR", sandbox.path("tmp")).spawn().unwrap();
    while !sandbox.path("started").exists() && weir.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(5));
    }
    sandbox.command("sh", "-c").arg(format!("kill -TERM {}", weir.id())).succeeds();
    assert_eq!(weir.wait().unwrap().signal(), Some(15));
    assert_eq!(sandbox.command("ls", "-A tmp").succeeds(), ".keep\n");
}

#[test]
fn a_jobserver_that_make_withholds_means_one_thread() {
    let functions: String = (0..400).map(|index| format!("int f{index}(int x) {{ return x * {index}; }}\n")).collect();
    let sandbox = Sandbox::new(&[("a.c", &functions)]);
    sandbox.weir("build a.c --trace trace.json").env("MAKEFLAGS", "-j8 --jobserver-auth=90,91").succeeds();
    let trace = sandbox.read("trace.json");
    assert_eq!(trace.matches("thread_name").count(), 1, "{}", &trace[..600]);
}
