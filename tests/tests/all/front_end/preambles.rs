//! After an edit, the leading includes come from a precompiled header, unless that could change an output.

use weir_tests::sandbox::{Expect, assert_mentions};

use super::Project;

const MAIN: &str = "// A licence.\n#include <bulk.h>\n#include \"own.h\"\nint f(int x) { return own(x); }\n";
const OWN: &str = "#pragma once\ninline int own(int x) { return x * 3; }\n";

/// One that has been built once, and then edited.
fn edited(flags: &str, more: &[(&str, &str)]) -> Project {
    let project = Project::new(flags, &[&[("src/main.cc", MAIN), ("src/own.h", OWN)], more].concat());
    project.takes(&["whole"]);
    project.edit();
    project
}

/// Checks that the first edit makes a preamble and the next uses it.
#[track_caller]
fn gains(flags: &str, more: &[(&str, &str)]) -> Project {
    let project = edited(flags, more);
    project.takes(&["new_preamble"]);
    project.edit();
    project.takes(&["preamble"]);
    project
}

fn stored_files(project: &Project) -> Vec<std::path::PathBuf> {
    project.sandbox.path("store/files").read_dir().into_iter().flatten().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn the_standard_library_gives_the_same_debug_information() {
    let main = "#include \"own.h\"\n#include <cstdarg>\n#include <cstdio>\n#include <iostream>\n#include <vector>\n\
        int Counter::all;\n\
        int f(Counter &counter, const char *format, ...) {\n va_list list;\n va_start(list, format);\n\
         std::vector<std::string> words{format};\n std::cout << words[0];\n return vprintf(format, list) + counter.own;\n}\n";
    let own = "#include <string>\nstruct Counter { int before; static int all; int own; };\n";
    for clang in ["clang-22", "clang-19"] {
        let mut project = Project::new("-g -MD -MP", &[("src/main.cc", main), ("src/own.h", own)]);
        project.variables.push(("WEIR_CLANG", clang.into()));
        project.takes(&["whole"]);
        project.edit();
        project.takes(&["new_preamble"]);
    }
}

#[test]
fn headers_keep_the_names_that_they_were_included_by() {
    let own = "#include <dot.h>\n#include \"../up/with space$#.h\"\n\
        template <class T> const char *place(T) { return __builtin_FILE(); }\n\
        inline auto lambda = [] {};\ntemplate <class T> const char *name(T) { return __PRETTY_FUNCTION__; }\n\
        inline int own(int x) { return x + up(); }\n";
    let main =
        format!("{MAIN}const char *names[] = {{place(1), name(lambda), dot(1), __FILE__}};\n#include \"late.h\"\n");
    let files = [
        ("src/main.cc", &*main),
        ("src/own.h", own),
        ("src/late.h", "#include <dot.h>\nint late = __COUNTER__;\n"),
        (
            "dot.h",
            "#pragma once\nint early = __COUNTER__;\ntemplate <class T> const char *dot(T) { return __builtin_FILE(); }\n",
        ),
        ("up/with space$#.h", "inline int up() { return 4; }\n"),
    ];
    for flags in ["-g -MD", "-g -MMD -MP -ffile-prefix-map=src=/elsewhere -fdebug-prefix-map=./=here/"] {
        gains(&format!("-I. {flags}"), &files);
    }
}

#[test]
fn macros_and_conditions_carry_over() {
    let main = "\u{feff}#define TWICE(x) \\\r\n (2 * x)\r\n#ifdef GONE\r\n#include <bulk.h>\r\n#endif\r\n#include \"own.h\"\r\n\
        #if 1\r\n#include \"own.h\"\r\n#ifndef GONE\r\nint f() { return TWICE(own(__LINE__)) + forced; }\r\n#endif\r\n#endif\r\n";
    let own = format!("#undef GONE\n{OWN}");
    gains(
        "-DGONE -include forced.h -MMD",
        &[("src/main.cc", main), ("src/own.h", &own), ("forced.h", "int forced;\n")],
    );
}

#[test]
fn warnings_and_errors_read_as_after_a_whole_parse() {
    let coloured = gains("-Wall -fcolor-diagnostics", &[]);
    coloured.append("src/main.cc", "void g() { int unused; }");
    coloured.takes(&["whole", "coloured"]);

    let project = gains("-Wall", &[("src/own.h", &format!("{OWN}[[deprecated]] void old();\n"))]);
    project.append("src/main.cc", "void g() { int unused; }");
    project.takes(&["preamble"]);
    let quiet = project.sandbox.read("src/main.cc");
    project.append("src/main.cc", "int h() { return ownn(1); }");
    project.takes(&["failed"]);
    project.sandbox.write("src/main.cc", quiet + "void h() { old(); }\n");
    project.takes(&["whole", "point into a header"]);
    project.sandbox.write("src/main.cc", format!("/* A /* nested comment. */\n{MAIN}"));
    project.takes(&["whole"]);
}

#[test]
fn what_a_precompiled_header_would_change_is_parsed_whole() {
    let order = "int first(), second();\nnamespace a::b { static int x = first(); }\nstatic int y = second();\n";
    for (flags, more, reason) in [
        ("", "#pragma GCC visibility push(hidden)\n", "visibility"),
        ("", "#pragma redefine_extname g renamed\n", "pragma"),
        ("", "const char *base = __BASE_FILE__;\n", "__BASE_FILE__"),
        ("", "#warning in the header\n", "point into a header"),
        ("", order, "order"),
        ("-g", "namespace n {}\nusing namespace n;\n", "`using`"),
        ("-H", "", "-H"),
    ] {
        edited(flags, &[("src/own.h", &format!("{OWN}{more}"))]).takes(&["whole", reason]);
    }
    let pushed = format!("{OWN}#define N 1\n#pragma push_macro(\"N\")\n#undef N\n");
    let main = format!("{MAIN}#pragma pop_macro(\"N\")\nint n = N;\n");
    edited("", &[("src/own.h", &pushed), ("src/main.cc", &main)]).takes(&["whole", "pushed"]);
    let open = [("src/own.h", &*format!("{OWN}namespace open {{\n")), ("src/main.cc", &format!("{MAIN}}}\n"))];
    edited("", &open).takes(&["whole", "by themselves"]);
}

#[test]
fn a_touched_header_keeps_the_preamble_and_an_edited_one_does_not() {
    let project = gains("-MD", &[]);
    project.shell("touch src/own.h system/bulk.h");
    project.edit();
    project.takes(&["preamble"]);
    project.sandbox.write("src/own.h", OWN.replace('3', "5"));
    project.takes(&["whole", "`src/own.h` changed"]);
    project.edit();
    project.takes(&["new_preamble"]);
    project.sandbox.write("src/bulk.h", "");
    project.sandbox.write("src/main.cc", MAIN.replace("<bulk.h>", "\"bulk.h\""));
    project.takes(&["whole"]);
}

#[test]
fn a_run_of_header_edits_reuses_what_comes_before_the_header() {
    let project = Project::new("-MD", &[("src/main.cc", MAIN), ("src/own.h", OWN)]);
    for way in ["whole", "whole", "new_preamble", "preamble", "preamble"] {
        project.append("src/own.h", "// More.");
        project.takes(&[way]);
    }
    assert_eq!(stored_files(&project).len(), 1);

    let project = Project::new("", &[("src/main.cc", "#include \"own.h\"\n#include <bulk.h>\n"), ("src/own.h", OWN)]);
    for _ in 0..4 {
        project.append("src/own.h", "// More.");
        project.takes(&["whole"]);
    }
    assert_eq!(stored_files(&project).len(), 0);
}

#[test]
fn files_with_the_same_includes_share_a_preamble() {
    let project = gains("", &[]);
    for (version, way) in ["whole", "preamble"].into_iter().enumerate() {
        project.sandbox.write(
            "src/other.cc",
            format!("/* Another. */\n\n#include <bulk.h>\n#include \"own.h\"\nint v = {version};\n"),
        );
        project.sandbox.weir("c++ -O2 -isystem system -c src/other.cc").succeeds();
        assert!(project.last_way().starts_with(way));
    }
    assert_eq!(stored_files(&project).len(), 1);
}

#[test]
fn a_spare_core_makes_the_preamble_beside_the_whole_parse() {
    let mut project = edited("", &[]);
    project.variables.push(("WEIR_JOBS", "2".into()));
    project.takes(&["whole", "made for the next build"]);
    project.edit();
    project.takes(&["preamble"]);
}

#[test]
fn a_damaged_preamble_is_made_again_and_clearing_removes_it() {
    let project = gains("", &[]);
    let file = stored_files(&project).remove(0);
    let mut bytes = std::fs::read(&file).unwrap();
    let (size, middle) = (bytes.len() as u64, bytes.len() / 2);
    bytes[middle] ^= 1;
    std::fs::write(&file, bytes).unwrap();
    project.edit();
    project.takes(&["new_preamble"]);

    let database = project.sandbox.path("store/store.sqlite").metadata().unwrap().len();
    assert!(project.sandbox.weir("cache stats --json").json()["bytes"].as_u64().unwrap() >= database + size);
    project.sandbox.weir("cache clear").succeeds();
    assert_eq!(stored_files(&project).len(), 0);
}

#[test]
fn files_keep_to_their_share_of_the_limit() {
    const FILE_BYTES: usize = 1000;
    let folder = tempfile::tempdir().unwrap();
    let files = weir_db::Store::new(folder.path()).with_limit(10 * FILE_BYTES as u64).files();
    assert!(files.room().is_some_and(|room| room < 3 * FILE_BYTES as u64));
    let checksums: Vec<_> = (0..5).map(|byte| files.insert(&[byte; FILE_BYTES]).unwrap().0).collect();
    assert_eq!(checksums.iter().filter(|&&checksum| files.get(checksum).is_some()).count(), 2);
    assert!(files.get(checksums[4]).is_some() && files.insert(&[0; 3 * FILE_BYTES]).is_err());
}

#[test]
fn queries_gain_too() {
    let project = Project::new("", &[("src/main.cc", MAIN), ("src/own.h", OWN)]);
    for (is_edited, way) in
        [(false, "parsed whole"), (false, "from the store"), (true, "new preamble"), (true, "stored preamble")]
    {
        if is_edited {
            project.edit();
        }
        let answer =
            project.sandbox.weir("query src/main.cc asm --func _Z1fi -j1 -I system --trace trace.json").succeeds();
        assert_mentions(&answer, &["_Z1fi"]);
        assert_mentions(&project.sandbox.read("trace.json"), &[way]);
    }
}
