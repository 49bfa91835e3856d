//! C++20 coroutines.

use weir_tests::sandbox::{CLANG, Expect, Sandbox, assert_mentions};

const PROGRAM: &str = include_str!("../../programs/coroutines.cc");

#[test]
fn programs_agree_with_clang() {
    let judge = Sandbox::new(&[("main.cc", PROGRAM)]);
    judge.clang("--driver-mode=g++ -std=c++20 -O2 main.cc").succeeds();
    let expected = judge.run("a.out");
    for sandbox in Sandbox::for_each_target(&[("main.cc", PROGRAM)]) {
        if sandbox.cpu() == "powerpc64le" {
            assert_mentions(&sandbox.weir("c++ -std=c++20 main.cc").fails(1), &["a tail call through a pointer"]);
            continue;
        }
        let builds = [(CLANG, "-O2"), (CLANG, "-O0 -g"), ("clang-19", "-O2 -g -fPIC"), ("clang-19", "-O0")];
        for (clang, flags) in sandbox.sample(1, builds) {
            sandbox.weir(&format!("c++ -std=c++20 {flags} main.cc")).env("WEIR_CLANG", clang).succeeds();
            assert_eq!(sandbox.run("a.out"), expected, "{clang} {flags}");
        }
    }
}

#[test]
fn a_debugger_reads_variables_in_the_frame() {
    let sandbox = Sandbox::new(&[("main.cc", PROGRAM)]);
    let line = 1 + PROGRAM.lines().position(|line| line.contains("throw index")).unwrap();
    for level in ["-O0", "-O2"] {
        sandbox.weir(&format!("c++ -std=c++20 {level} -g main.cc")).succeeds();
        let stop = format!("break main.cc:{line} if index == 2");
        let commands = [&*stop, "continue", "info locals", "info args", "backtrace"].map(|command| ["-ex", command]);
        let transcript = sandbox.debug("a.out", commands.as_flattened());
        assert_mentions(&transcript, &["history = {0.5, 1.5, 2.5}", "index = 2", "count = 5", "step = 0.5", "main ()"]);
    }
}

#[test]
fn an_edit_compiles_only_the_parts_of_one_coroutine() {
    let sandbox = Sandbox::new(&[("main.cc", PROGRAM)]);
    sandbox.weir("c++ -std=c++20 -O2 -c main.cc").succeeds();
    sandbox.write("main.cc", PROGRAM.replace("index * 3", "index * 5"));
    sandbox.weir("c++ -std=c++20 -O2 -c main.cc").succeeds();
    let explanation = sandbox.weir("explain --json").json();
    let compiled: Vec<_> =
        explanation["recompiled"].as_array().unwrap().iter().map(|it| it["function"].as_str().unwrap()).collect();
    assert!(
        compiled.contains(&"_Z3sumx.resume")
            && compiled.iter().all(|name| name.starts_with("_Z3sumx") || *name == "main")
    );
}

#[test]
fn an_over_aligned_variable_needs_its_flag() {
    let source = "#include <coroutine>\n#include <new>\nvoid use(char *);
        struct Task { struct promise_type {
            Task get_return_object() { return {}; }
            std::suspend_always initial_suspend() { return {}; }
            std::suspend_never final_suspend() noexcept { return {}; }
            void return_void() {}
            void unhandled_exception() {}
        }; };
        Task wide() { alignas(64) char line[64]; use(line); co_await std::suspend_always{}; use(line); }";
    let sandbox = Sandbox::new(&[("main.cc", source)]);
    assert_mentions(&sandbox.weir("c++ -std=c++20 -c main.cc").fails(1), &["wide()", "-fcoro-aligned-allocation"]);
    sandbox.weir("c++ -std=c++20 -fcoro-aligned-allocation -c main.cc").succeeds();
    assert_mentions(&sandbox.tool("nm", "-C main.o").succeeds(), &["operator new(unsigned long, std::align_val_t)"]);
}
