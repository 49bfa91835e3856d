//! When nothing has changed no clang runs, and whatever does change is noticed.

use weir_tests::sandbox::{CLANG, Expect, assert_mentions};

use super::Project;

const MAIN: &str = "#include \"own.h\"\n#include <lib/value.h>\nint f() { return OWN + VALUE; }\n";

/// One that has been built once.
fn project(flags: &str, more: &[(&str, &str)]) -> Project {
    let files = [("src/main.cc", MAIN), ("src/own.h", "#define OWN 1\n"), ("late/lib/value.h", "#define VALUE 2\n")];
    let project = Project::new(&format!("-Iearly -isystem late {flags}"), &[&files, more].concat());
    project.takes(&["whole", "first build"]);
    project
}

#[test]
fn an_unchanged_file_starts_no_clang() {
    let mut project = project("-MD -MP -fcolor-diagnostics", &[("src/own.h", "#warning mind this\n#define OWN 1\n")]);
    project.write_script("counting", &format!("echo >> runs; exec {CLANG} \"$@\""));
    project.variables.push(("WEIR_CLANG", "./counting".into()));
    let first = project.outputs(&mut project.command());
    assert_mentions(&first.messages, &["mind this", "\x1b["]);
    for change in
        ["true", "touch src/* late/lib/*", "cp -r src copy && rm -r src && mv copy src", "touch src/other.h other"]
    {
        project.shell(change);
        assert!(project.outputs(&mut project.command()) == first, "{change}");
    }
    assert_eq!(project.sandbox.read("runs"), "\n");
    let stats = project.sandbox.stats().pop().unwrap();
    assert_eq!([&stats["compiled"], &stats["reused"]], [0, 1]);
    assert_mentions(&project.sandbox.weir("explain src/main.cc").succeeds(), &["compiled 0 of 1", "from the store"]);
}

#[test]
fn an_earlier_state_is_still_stored() {
    let project = project("-MMD", &[]);
    project.sandbox.write("src/own.h", "#define OWN 3\n");
    project.takes(&["whole", "`src/own.h` changed"]);
    project.edit();
    project.takes(&["whole", "the file changed", "too small"]);
    assert_mentions(&project.sandbox.weir("explain").succeeds(), &["parsed whole", "the file changed", "too small"]);
    project.sandbox.write("src/own.h", "#define OWN 1\n");
    project.sandbox.write("src/main.cc", MAIN);
    project.takes(&["stored"]);
}

#[test]
fn an_edit_that_keeps_size_and_time_is_noticed() {
    for flags in ["", "-MD", "-MMD"] {
        let project = project(flags, &[]);
        project.shell(
            "cp -p late/lib/value.h old; echo '#define VALUE 3' > late/lib/value.h; touch -r old late/lib/value.h",
        );
        project.takes(&["whole", "value.h` changed"]);
    }
}

#[test]
fn an_edit_during_the_build_is_not_taken_for_what_clang_read() {
    for edit in ["echo '#define OWN 7' > src/own.h", "echo 'int g;' >> src/main.cc", "mv waiting early"] {
        let mut project = project("", &[("waiting/lib/value.h", "#define VALUE 9\n")]);
        project.write_script("racing", &format!("{CLANG} \"$@\" || exit\nif rm once 2> /dev/null; then {edit}; fi"));
        project.variables.push(("WEIR_CLANG", "./racing".into()));
        project.sandbox.write("once", "");
        project.command().succeeds();
        project.takes(&["whole", "during the build"]);
        project.takes(&["stored"]);
    }
}

#[test]
fn a_header_that_shadows_another_is_noticed() {
    for flags in ["-MD", "-MMD"] {
        let project = project(flags, &[("src/own.h", "#include \"far.h\"\n"), ("late/far.h", "#define OWN 1\n")]);
        for (file, text) in [
            ("early/lib/value.h", "#define VALUE 5\n"),
            ("early/far.h", "#define OWN 6\n"),
            ("src/far.h", "#define OWN 7\n"),
        ] {
            project.sandbox.write(file, text);
            project.takes(&["whole", "is new"]);
        }
        project.shell("rm src/far.h");
        project.takes(&["stored"]);
    }
}

#[test]
fn probes_and_embedded_files_count() {
    let own = "#define MY_HAS_INCLUDE(x) __has_include(x)\n#if MY_HAS_INCLUDE(<opt/a.h>)\n#define OWN 2\n\
        #elif __has_include(\"../b.h\")\n#define OWN 3\n#else\n#define OWN (0 +\\\n 1)\n#endif\n\
        extern const char data[] = {\n#embed \"data.bin\"\n};\n";
    let project = project("-w -MMD", &[("src/own.h", own), ("src/data.bin", "one")]);
    project.takes(&["stored"]);
    for file in ["b.h", "late/opt/a.h", "src/data.bin"] {
        project.sandbox.write(file, "two");
        project.takes(&["whole"]);
    }
}

#[test]
fn what_cannot_be_recorded_is_always_parsed() {
    let computed = "#define NAME <maybe.h>\n#define OWN 1\n#if __has_include(NAME)\n#endif\n";
    for (flags, own, reason) in [
        ("", "#define OWN sizeof __TIME__\n", "a date or a time"),
        ("-DSTAMP=__DATE__", "#define OWN sizeof STAMP\n", "a date or a time"),
        ("", computed, "a name that macros make"),
        ("-Xclang -header-include-file -Xclang list", "#define OWN 1\n", "-header-include-file"),
        ("-fmodules -fmodules-cache-path=modules", "#define OWN 1\n", "-fmodules"),
    ] {
        project(flags, &[("src/own.h", own)]).takes(&["whole", reason]);
    }
}

#[test]
fn the_users_precompiled_header_is_noticed() {
    let project = project("-include forced.h", &[("forced.h", "int forced = 1;\n")]);
    project.takes(&["stored"]);
    project.sandbox.write("other.h", "int forced = 2;\n");
    project.sandbox.weir("c++ -O2 -x c++-header other.h -o forced.h.pch").succeeds();
    project.takes(&["whole", "forced.h.pch"]);
    project.takes(&["whole"]);
}

#[test]
fn variables_of_clang_count() {
    let files = [("src/own.h", "#define OWN __TIME__[7]\n"), ("path/lib/value.h", "#define VALUE 8\n")];
    let mut project = Project::new(
        "-isystem late",
        &[&files[..], &[("src/main.cc", MAIN), ("late/lib/value.h", "#define VALUE 2\n")]].concat(),
    );
    for variable in
        [("SOURCE_DATE_EPOCH", "1"), ("SOURCE_DATE_EPOCH", "2"), ("CPATH", "path"), ("CCC_OVERRIDE_OPTIONS", "#+-g")]
    {
        project.variables.push((variable.0, variable.1.into()));
        project.takes(&["whole"]);
        project.takes(&["stored"]);
    }
}

#[test]
fn another_clang_behind_the_same_name_is_noticed() {
    let mut project = project("", &[("src/own.h", "#define OWN __clang_major__\n")]);
    project.write_script("wrapper", "exec ./link \"$@\"");
    for name in ["./link", "./wrapper"] {
        project.variables.push(("WEIR_CLANG", name.into()));
        for clang in [CLANG, "clang-19"] {
            project.shell(&format!("ln -sf $(command -v {clang}) link"));
            project.takes(&["whole"]);
            project.takes(&["stored"]);
        }
    }
}

#[test]
fn two_names_of_one_header_count() {
    let once = "#pragma once\nstatic int CAT(n, __COUNTER__) __attribute__((used));\n";
    let own =
        "#define OWN 1\n#define JOIN(a, b) a##b\n#define CAT(a, b) JOIN(a, b)\n#include \"a.h\"\n#include \"b.h\"\n";
    let project = project("", &[("src/own.h", own), ("src/a.h", once), ("src/b.h", once)]);
    project.shell("ln -f src/a.h src/b.h");
    project.takes(&["whole", "link"]);
}

#[test]
fn the_objects_name_and_the_assemblers_files_are_not_stored() {
    let project = project(
        "-frecord-gcc-switches",
        &[("src/own.h", "#define OWN 1\nasm(\".incbin \\\"blob\\\"\");\n"), ("blob", "one")],
    );
    project.sandbox.write("blob", "two");
    project.takes(&["stored"]);
}
