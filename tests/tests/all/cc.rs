//! `weir cc` in the place of a C compiler.

use std::fs::File;
use std::os::unix::fs::{FileTypeExt, symlink};

use object::{Object, ObjectSection};
use weir_tests::sandbox::{CLANG, Expect, Sandbox, WEIR, assert_mentions};

const MAIN: &str = "#include <stdio.h>\nint answer(void);\nint main(void) { printf(\"%d\\n\", answer()); }\n";
const ANSWER: &str = "#include \"answer.h\"\nint answer(void) { return ANSWER; }\n";

fn project() -> Sandbox {
    Sandbox::new(&[("main.c", MAIN), ("src/answer.c", ANSWER), ("src/answer.h", "#define ANSWER 42\n")])
}

#[test]
fn a_huge_alignment_is_refused() {
    let sandbox = Sandbox::new(&[("a.c", "char a = 1; __attribute__((aligned(1 << 28))) char b = 2;")]);
    assert_mentions(&sandbox.weir("cc -c a.c").fails(1), &["a.c", "`b`", "alignment above 16 MiB"]);
}

#[test]
fn compiles_several_files_and_links_them_quietly() {
    let sandbox = project();
    assert_eq!(sandbox.weir("cc -Wall -Werror -O2 -c main.c src/answer.c").fails(0), "");
    sandbox.weir("cc main.o answer.o -o separately").succeeds();
    assert_eq!(sandbox.weir("cc -Werror -I src main.c src/answer.c -lm").fails(0), "");
    assert_eq!([sandbox.run("separately"), sandbox.run("a.out")], ["42\n"; 2]);
    let inputs: Vec<_> = sandbox.stats().iter().map(|line| line["input"].clone()).collect();
    assert_eq!(inputs, ["main.c", "src/answer.c", "main.c", "src/answer.c"]);
}

#[test]
fn reads_the_standard_input_response_files_and_odd_names() {
    let sandbox = project();
    sandbox.write("it's \"odd\" é.txt", format!("\u{feff}{}", MAIN.replace('\n', "\r\n")));
    sandbox.write("outer", "-x c \"it's \\\"odd\\\" é.txt\"\r\n@inner");
    sandbox.write("inner", "-Isrc - -o 'the program'");
    sandbox.weir("cc @outer").stdin(File::open(sandbox.path("src/answer.c")).unwrap()).succeeds();
    assert_eq!(sandbox.run("the program"), "42\n");
    sandbox.write("endless", "@endless");
    assert_mentions(&sandbox.weir("cc @endless").fails(1), &["endless", "response files"]);
}

#[test]
fn links_a_command_too_long_for_the_system() {
    let sandbox = project();
    sandbox.write("long", format!("main.c src/answer.c {}", "-Wl,--defsym,unused_symbol=1 ".repeat(4000)));
    sandbox.weir("cc @long").succeeds();
    assert_eq!(sandbox.run("a.out"), "42\n");
}

#[test]
fn assembly_goes_to_the_assembler() {
    let sandbox = project();
    let code = ".globl answer\nanswer: mov $VALUE, %eax\nret\n.section .note.GNU-stack,\"\"\n";
    sandbox.write("a.S", code.replace("$VALUE", "$(VALUE)"));
    sandbox.write("b.s", code.replace("VALUE", "8"));
    sandbox.weir("cc -DVALUE=7 main.c a.S -o a").succeeds();
    sandbox.weir("cc -c b.s").succeeds();
    sandbox.weir("cc main.c b.o -o b").succeeds();
    assert_eq!([sandbox.run("a"), sandbox.run("b")], ["7\n", "8\n"]);
}

#[test]
fn preprocessing_and_dependency_files_are_clangs() {
    let sandbox = project();
    for flags in ["-E", "-MM", "-E -dM -fsanitize=address"] {
        let arguments = format!("{flags} src/answer.c");
        assert_eq!(sandbox.weir(&format!("cc {arguments}")).succeeds(), sandbox.command(CLANG, &arguments).succeeds());
    }
    for (flags, file) in [
        ("-MMD", "answer.d"),
        ("-MD -MP -o src/$.o", "src/$.d"),
        ("-Wp,-MMD,deps -o x.o", "deps"),
        ("-MMD -MFlist -MT t", "list"),
    ] {
        sandbox.weir(&format!("cc -c src/answer.c {flags}")).succeeds();
        let ours = sandbox.read(file);
        sandbox.command(CLANG, &format!("-c src/answer.c {flags}")).succeeds();
        assert_eq!(ours, sandbox.read(file), "{flags}");
    }
}

#[test]
fn answers_version_probes() {
    let sandbox = project();
    assert_mentions(&sandbox.weir("cc --version").succeeds(), &["clang version", "weir"]);
    assert_mentions(&sandbox.weir("cc -v").fails(0), &["clang version"]);
    assert_mentions(&sandbox.weir("cc -dumpmachine").succeeds(), &["linux"]);
    assert_mentions(&sandbox.weir("cc").fails(1), &["no input files"]);
}

#[test]
fn section_flags_take_effect() {
    let sandbox = Sandbox::new(&[("a.c", "int count = 1; int get(void) { return count; }")]);
    let has_sections = |flags: &str| {
        sandbox.weir(&format!("cc -c a.c -ffunction-sections -fdata-sections {flags}")).succeeds();
        let bytes = sandbox.bytes("a.o");
        let object = object::File::parse(&*bytes).unwrap();
        [".text.get", ".data.count"].map(|name| object.sections().any(|section| section.name() == Ok(name)))
    };
    assert_eq!(has_sections(""), [true, true]);
    assert_eq!(has_sections("-fno-function-sections"), [false, true]);
}

#[test]
fn flags_that_cannot_be_honoured_are_refused_by_name() {
    let sandbox = project();
    for flag in ["-emit-llvm", "-fsanitize=memory", "-fxray-instrument", "-mcmodel=kernel", "-mlvi-cfi", "-m32"] {
        assert_mentions(&sandbox.weir(&format!("cc {flag} -c main.c")).fails(1), &[&format!("`{flag}`")]);
    }
    assert_mentions(&sandbox.weir("cc -fno-such-flag -c main.c").fails(1), &["-fno-such-flag"]);
    assert!(!sandbox.path("main.o").exists());
}

#[test]
fn a_failed_build_leaves_every_file_as_it_was() {
    let sandbox = project();
    sandbox.write("bad.c", "int broken(");
    sandbox.write("out/old", "earlier");
    assert_mentions(&sandbox.weir("cc -c bad.c -o out/old").fails(1), &["bad.c:1:"]);
    assert_mentions(&sandbox.weir("cc main.c -o out/old").fails(1), &["undefined reference", "answer"]);
    assert_mentions(&sandbox.weir("cc -c main.c src/answer.c -o out/old").fails(1), &["-o"]);
    assert_mentions(&sandbox.weir("cc -c main.c -o absent/a.o").fails(1), &["cannot write absent/a.o"]);
    assert_mentions(&sandbox.weir("cc main.c src/answer.c -o ./main.c").fails(1), &["both an input and the output"]);
    assert_eq!([sandbox.read("out/old"), sandbox.read("main.c")], ["earlier", MAIN]);
    assert_eq!(sandbox.path("out").read_dir().unwrap().count(), 1);

    sandbox.weir("cc -c bad.c main.c").fails(1);
    assert!(sandbox.path("main.o").exists());
}

#[test]
fn an_output_that_is_no_ordinary_file_is_written_in_place() {
    let sandbox = project();
    // Through a link, so that a fault here would replace the link and not the device.
    symlink("/dev/null", sandbox.path("null")).unwrap();
    sandbox.weir("cc -c main.c -o null").succeeds();
    assert!(sandbox.path("null").metadata().unwrap().file_type().is_char_device());
    assert!(sandbox.weir("cc -c main.c -o -").succeeds().starts_with("\x7fELF"));
}

#[test]
fn missing_tools_are_explained() {
    let sandbox = project();
    let error = sandbox.weir("cc -c main.c").env_remove("WEIR_CLANG").env("PATH", sandbox.path("src")).fails(1);
    assert_mentions(&error, &["apt-get install clang", "WEIR_CLANG"]);
    assert_mentions(
        &sandbox.weir("cc -c main.c").env("WEIR_CLANG", "absent-clang").fails(1),
        &["WEIR_CLANG", "absent-clang"],
    );
    // Real clang finds the linker in its own folders, so `false` stands for one whose link fails.
    let error = sandbox.weir("cc main.o").env("WEIR_CLANG", "/bin/false").env("PATH", sandbox.path("src")).fails(1);
    assert_mentions(&error, &["`ld`", "binutils"]);
}

#[test]
fn a_parallel_make_gets_its_tokens_back() {
    let sandbox = project();
    let filler: String = (0..400).map(|index| format!("int f{index}(int x) {{ return x * {index}; }}\n")).collect();
    sandbox.write("large.c", filler);
    sandbox.write("Makefile", "all: main.o large.o src/answer.o\n\t./weir cc $^\n%.o: %.c\n\t+./weir cc -c $< -o $@\n");
    symlink(&*WEIR, sandbox.path("weir")).unwrap();
    // Make complains on its standard error if a token is missing at the end.
    assert_eq!(sandbox.command("make", "-j8").fails(0), "");
    assert_eq!(sandbox.run("a.out"), "42\n");
}

const PLAIN: &str = "int other(void) { return 1; }\n";

#[test]
fn a_command_can_be_shown_recorded_and_ended() {
    let sandbox = Sandbox::new(&[("plain.c", PLAIN), ("-odd.c", PLAIN)]);
    assert_mentions(&sandbox.weir("cc -### -c plain.c").fails(0), &["\"-cc1\""]);
    assert!(!sandbox.path("plain.o").exists());
    sandbox.clang("-O2 -MJ theirs.json -c plain.c -o out.o").succeeds();
    for _ in 0..2 {
        sandbox.weir("cc -O2 -MJ ours.json -c plain.c -o out.o").succeeds();
        assert_eq!(sandbox.read("ours.json"), sandbox.read("theirs.json"));
        std::fs::remove_file(sandbox.path("ours.json")).unwrap();
    }
    sandbox.weir("cc -c -o odd.o -- -odd.c").succeeds();
    assert_mentions(&sandbox.tool("nm", "odd.o").succeeds(), &["other"]);
}

#[test]
fn annotations_leave_the_code_alone() {
    let source = "#define NOTE __attribute__((annotate(\"note\", 1)))\nstruct s { int x NOTE; }; NOTE int global = 1;\n\
        NOTE int main(void) { int local NOTE = 2; struct s s = {3}; return __builtin_annotation(local + s.x + global, \"a\") - 6; }";
    let sandbox = Sandbox::new(&[("main.c", source)]);
    for level in ["-O0", "-O2"] {
        sandbox.weir(&format!("cc {level} main.c")).succeeds();
        sandbox.run("a.out");
    }
}
