//! Real debuggers and profilers on the programs of `tests/gdb/programs`.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;
use weir_tests::sandbox::{Expect, Sandbox, assert_mentions};

const TOUR: &str = include_str!("../../gdb/programs/tour.c");
const BUILDS: [&str; 4] = ["-O2", "-O0", "-O2 -gdwarf-4", "-O2 -ffunction-sections -fdata-sections -fPIC"];

/// The line of the tour that has this comment.
fn line(comment: &str) -> usize {
    line_in(TOUR, comment)
}

fn line_in(source: &str, comment: &str) -> usize {
    1 + source.lines().position(|line| line.ends_with(&format!("/* {comment} */"))).expect("the comment exists")
}

/// For each target, but for those under emulation, which usually get only the first of the builds.
fn build_tour(flags: &str) -> impl Iterator<Item = Sandbox> {
    let build = move |sandbox: &Sandbox| _ = sandbox.weir(&format!("cc -g {flags} tour.c -o program")).succeeds();
    Sandbox::for_each_target(&[("tour.c", TOUR)])
        .filter(move |it| flags == BUILDS[0] || it.is_thorough())
        .inspect(build)
}

/// Runs the commands in one gdb. What each prints must hold the text beside it.
#[track_caller]
pub fn session(sandbox: &Sandbox, script: &[(&str, &str)]) {
    // The program has already started.
    let commands = script
        .iter()
        .flat_map(|&(command, _)| ["-ex", if command == "run" { "continue" } else { command }, "-ex", "echo <end>"]);
    let transcript = sandbox.debug("program", &commands.collect::<Vec<_>>());
    for ((command, expected), printed) in script.iter().zip(transcript.split("<end>")) {
        assert!(printed.contains(expected), "`{command}` did not print `{expected}`:\n{transcript}");
    }
}

#[test]
fn breaks_steps_and_finishes() {
    for flags in BUILDS {
        let script = [
            ("break main", ""),
            ("run", "/* main begins */"),
            ("print count", "= 1\n"),
            ("next", "/* main calls */"),
            ("tbreak inner", ""),
            ("continue", "inner (depth=8)"),
            ("next", "/* inner calls */"),
            ("step", "leaf (amount="),
            ("print amount", "= 16\n"),
            ("backtrace", &format!("in inner (depth=8) at tour.c:{}", line("inner calls"))),
            ("frame 2", &format!(" outer (width=7) at tour.c:{}", line("outer calls"))),
            ("frame 3", "/* main calls */"),
            ("print name", "= 7\n"),
            ("frame 0", ""),
            ("finish", "= 57\n"),
            (&format!("tbreak {}", line("main goes on")), ""),
            ("continue", "/* main goes on */"),
            ("step", "shapes (corner="),
        ];
        build_tour(flags).for_each(|sandbox| session(&sandbox, &script));
    }
}

#[test]
fn prints_each_kind_of_value() {
    for flags in BUILDS {
        let script = [
            (&*format!("break {}", line("shapes")), ""),
            ("run", "/* shapes */"),
            ("print moved", "= {x = 8, y = 5}"),
            ("print area", "= 60\n"),
            ("print scale", "= 1.5\n"),
            ("print flip", "= false"),
            ("print sides", "= {7, 3, 7}"),
            ("print lengths", "= {9, 9}"),
            ("print first", "= {ready = 1, delta = -3, colour = BLUE, {bytes = \"abc\", word = "),
            ("print first.word == *(int *)first.bytes", "= 1\n"),
            ("print first.weights", "= {{0.5, 1.5}, {2.5, 3.5}}"),
            ("whatis first.next", "= const struct packet *"),
            ("whatis formatter", "= int (*)(const char *, ...)"),
            ("whatis shapes", "= double (point, float, _Bool)"),
            ("print leaf::calls", "= 41\n"),
            ("print per_thread", "= 77\n"),
        ];
        for sandbox in build_tour(flags) {
            // Under QEMU, gdb cannot find a thread's storage.
            let locates_thread_locals = weir_targets::is_host(sandbox.target)
                && weir_targets::platform(sandbox.target).elf.thread_offset_relocation.is_some();
            session(&sandbox, &script[..script.len() - usize::from(!locates_thread_locals)]);
        }
    }
}

#[test]
fn a_variable_without_a_value_hides_the_one_that_it_shadows() {
    let script = [(&*format!("break {}", line("shadowed")), ""), ("run", ""), ("print name", "<optimized out>")];
    build_tour("-O2").filter(Sandbox::is_thorough).for_each(|sandbox| session(&sandbox, &script));
}

#[test]
fn an_overwritten_argument_comes_from_the_call_site() {
    for flags in &BUILDS[..3] {
        let script = [("break forget", ""), ("run", ""), ("break leaf", ""), ("continue", ""), ("up", "=21)")];
        build_tour(flags).for_each(|sandbox| session(&sandbox, &script));
    }
}

#[test]
fn removed_values_are_worked_out() {
    let source = include_str!("../../gdb/programs/derived.c");
    let [computed, round, stale, whole] =
        ["computed", "round", "stale", "whole"].map(|comment| format!("tbreak {}", line_in(source, comment)));
    for sandbox in Sandbox::for_each_target(&[("derived.c", source)]) {
        sandbox.weir("cc -O2 -g derived.c -o program").succeeds();
        let mut script = vec![(&*computed, ""), ("run", ""), ("print share", "= -3\n"), ("print rest", "= -2\n")];
        if sandbox.target.pointer.bits() == 64 {
            script.extend([("print small", "= 858993455\n"), ("print whole", "= 1\n"), ("print area", "= 2.75\n")]);
            script.extend([("print counted", "= -17\n"), ("print third", "= 0.333333343\n")]);
        }
        script.extend([(&*round, ""), ("continue", ""), ("print i", "= 3\n"), (&*round, ""), ("continue", "")]);
        script.push(("print to[i - 1] == 2 && to[i] == 0", "= 1\n"));
        script.extend([(&*stale, ""), ("continue", ""), ("print pair", "<optimized out>")]);
        script.extend([(&*whole, ""), ("continue", ""), ("print pair", "{first = 9, second = 42}")]);
        session(&sandbox, &script);
        assert_mentions(&sandbox.command("llvm-dwarfdump-22", "--verify program").succeeds(), &["No errors."]);
    }
}

#[test]
fn other_tools_read_it() {
    for (flags, sandbox) in BUILDS.into_iter().flat_map(|flags| build_tour(flags).map(move |built| (flags, built))) {
        assert_mentions(
            &sandbox.command("timeout", "60 llvm-dwarfdump-22 --verify program").succeeds(),
            &["No errors."],
        );
        if flags == "-O2" {
            let code = sandbox.tool("objdump", "--disassemble=main program").succeeds();
            let addresses = code.lines().filter_map(|line| Some(line.split_once(":\t")?.0.trim()));
            let frames = sandbox.tool("addr2line", "-fips -e program").args(addresses).succeeds();
            let expected = ["inner", "outer", "main"].map(|f| format!("{f} at tour.c:{}", line(&format!("{f} calls"))));
            assert_mentions(&frames, &[&(expected.join("\n (inlined by) ") + "\n")]);
        }
        if flags == "-O2" && weir_targets::is_host(sandbox.target) {
            let report = sandbox.command("valgrind", "-q --error-exitcode=9 ./program overrun").fails(9);
            assert_mentions(&report, &["Invalid read", &format!("main (tour.c:{})", line("overrun"))]);
        }
    }
}

#[test]
fn a_prefix_map_makes_the_object_independent_of_its_folder() {
    let [one, other] = [1, 2].map(|jobs| {
        let sandbox = Sandbox::new(&[("tour.c", TOUR)]);
        let map = format!("-fdebug-prefix-map={}=/source", sandbox.path("").components().as_path().display());
        sandbox.weir("cc -O2 -g -c tour.c").arg(map).env("WEIR_JOBS", jobs.to_string()).succeeds();
        assert_mentions(&sandbox.command("llvm-dwarfdump-22", "tour.o").succeeds(), &["\"/source/tour.c\""]);
        sandbox.bytes("tour.o")
    });
    assert!(one == other);
}

#[test]
fn stepping_through_loops() {
    shows_the_truth_at_each_line(include_str!("../../gdb/programs/loops.c"));
}

#[test]
fn stepping_through_branches() {
    shows_the_truth_at_each_line(include_str!("../../gdb/programs/branches.c"));
}

#[test]
fn stepping_through_calls() {
    shows_the_truth_at_each_line(include_str!("../../gdb/programs/calls.c"));
}

fn shows_the_truth_at_each_line(source: &str) {
    for sandbox in Sandbox::for_each_target(&[("program.c", source)]) {
        let read = |mut cc: std::process::Command| {
            cc.args("-g -ftrivial-auto-var-init=zero -fno-optimize-sibling-calls program.c -o program".split(' '))
                .succeeds();
            let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("gdb/variables.py");
            sandbox.debug("program", &["-x", script.to_str().unwrap(), "-ex", "python read_by_stepping('stops')"]);
            sandbox.read("stops").lines().map(Stop::parse).collect::<Vec<_>>()
        };
        let truth = read(sandbox.clang("-O0"));
        let (right, wrong) = follow(read(sandbox.weir("cc -O2")), &truth);
        assert!(wrong.is_empty(), "these stops never happen in the source: {wrong:#?}");
        assert!(right > 0, "no value is shown");
        if !sandbox.is_thorough() {
            continue;
        }
        let for_debugger = read(sandbox.weir("cc -Og"));
        assert!(
            for_debugger.iter().all(|stop| stop.unavailable == 0 || stop.place.ends_with(':')),
            "-Og loses variables: {for_debugger:#?}"
        );
        let (_, wrong) = follow(for_debugger, &truth);
        assert!(wrong.is_empty(), "at -Og these stops never happen in the source: {wrong:#?}");
        let unoptimized = read(sandbox.weir("cc -O0"));
        // On Arm, gdb also stops before a prologue that it cannot read.
        let is_complete =
            |stop: &Stop| stop.unavailable == 0 || sandbox.cpu() == "arm" && stop.place.trim_end().ends_with(':');
        assert!(unoptimized.iter().all(is_complete), "-O0 loses variables: {unoptimized:#?}");
        let (_, wrong) = follow(unoptimized, &truth);
        assert!(wrong.is_empty(), "at -O0 these stops never happen in the source: {wrong:#?}");
        let (right_with_gcc, _) = follow(read(sandbox.tool("gcc", "-O2")), &truth);
        println!("{right} values are right, and {right_with_gcc} with gcc");
        assert!(right >= right_with_gcc);
    }
}

#[derive(Debug)]
struct Stop {
    /// The function and the line of each frame. A stop on the line that opens a function stands for any in it.
    place: String,
    /// Each is the number of a frame, a variable and its value.
    values: BTreeSet<String>,
    unavailable: usize,
}

impl Stop {
    fn parse(line: &str) -> Self {
        let mut stop = Self { place: String::new(), values: BTreeSet::new(), unavailable: 0 };
        for (depth, frame) in serde_json::from_str::<Vec<Value>>(line).unwrap().iter().enumerate() {
            stop.place += &format!("{}:", frame["function"].as_str().unwrap());
            if frame["opens"] == false {
                stop.place += &format!("{} ", frame["line"]);
            }
            for (variable, value) in frame["values"].as_object().unwrap() {
                stop.values.extend(value.as_str().map(|value| format!("#{depth} {variable} = {value}")));
                stop.unavailable += usize::from(value.is_null());
            }
        }
        stop
    }

    fn is_at(&self, place: &str) -> bool {
        self.place == place || place.ends_with(':') && self.place.starts_with(place)
    }
}

/// Finds each stop in `truth`, in order. Returns how many of the true values were shown, and the stops that are not
/// there or are there only earlier. Values that are shown out of order count as right too, which favours gcc.
fn follow(stops: Vec<Stop>, truth: &[Stop]) -> (usize, Vec<Stop>) {
    let (mut shown, mut wrong, mut now) = (BTreeSet::new(), Vec::new(), 0);
    for stop in stops {
        let agrees = |&index: &usize| truth[index].is_at(&stop.place) && stop.values.is_subset(&truth[index].values);
        let ahead = (now..truth.len()).find(agrees);
        if let Some(index) = ahead.or_else(|| (0..now).rev().find(agrees)) {
            shown.extend(stop.values.iter().map(|value| (index, value.clone())));
        }
        match ahead {
            Some(index) => now = index,
            None => wrong.push(stop),
        }
    }
    (shown.len(), wrong)
}

#[test]
fn a_result_in_the_callers_memory_does_not_show_a_store_that_was_dropped() {
    let source = "struct Big { long a[4]; };
        __attribute__((noinline)) Big make(long n) {
            Big made;
            made.a[0] = n;
            made.a[1] = n + 1;
            made.a[0] = 2;
            return made;
        }
        int main(int count, char **) { return make(count + 40).a[0] - 2; }";
    let sandbox = Sandbox::new(&[("main.cc", source)]);
    sandbox.weir("c++ -O2 -g main.cc").succeeds();
    let transcript = sandbox.debug("a.out", &["-ex", "break main.cc:5", "-ex", "continue", "-ex", "print made"]);
    assert!(transcript.contains("$1 = <optimized out>") || transcript.contains("$1 = {a = {41,"), "{transcript}");
}

/// Lldb tells the instances of a template apart by these, and crashes on two that seem the same.
#[test]
fn each_instance_of_a_template_has_its_arguments() {
    let source = "template <class... T> struct A { int x; };
        template <class... T> struct B { int y; };
        template <bool F> struct C { int z; };
        A<long> a; B<long> b; C<true> c;";
    let sandbox = Sandbox::new(&[("main.cc", source)]);
    sandbox.weir("c++ -g -c main.cc").succeeds();
    let entries = sandbox.command("llvm-dwarfdump-22", "main.o").succeeds();
    assert_eq!(entries.matches("DW_TAG_template_type_parameter").count(), 2, "{entries}");
    assert_mentions(&entries, &["DW_AT_const_value\t(1)"]);
}
