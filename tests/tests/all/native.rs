//! Random programs as machine code, against the interpreter. `WEIR_SEEDS` chooses them, as in `random.rs`.

use weir_driver::{Config, Session};
use weir_ir::interpret::Outcome;
use weir_ir::{Body, Definition, Module, Name, SymbolRef, Target};
use weir_tests::{
    externals,
    generate::{ARRAY_BYTES, RandomProgram},
    sandbox::{Expect, Sandbox},
    stages::{decode, parse, program},
};

use crate::random::{outcomes, save, seeds};

const PROGRAMS_PER_OBJECT: usize = 50;

#[test]
fn optimized_code_agrees_with_the_interpreter() {
    check_programs(true);
}

#[test]
fn unoptimized_code_agrees_with_the_interpreter() {
    check_programs(false);
}

fn check_programs(optimize: bool) {
    let check = |sandbox: Sandbox| -> Vec<_> {
        // It subtracts 2^64 from 3e9, which libgcc for Arm rounds the wrong way.
        let is_usable = |&seed: &u64| seed != 2 || !sandbox.target.float_widths.is_empty();
        let seeds: Vec<u64> = seeds(if sandbox.is_thorough() { 50 } else { 20 }).filter(is_usable).collect();
        let program = |&seed: &u64| RandomProgram::for_target(seed, sandbox.target);
        let programs = |seeds: &[u64]| seeds.iter().map(program).collect::<Vec<_>>();
        seeds.chunks(PROGRAMS_PER_OBJECT).flat_map(|seeds| check_object(&sandbox, &programs(seeds), optimize)).collect()
    };
    let failures: Vec<String> = Sandbox::for_each_target(&[]).flat_map(check).take(20).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// Returns a message for each program that fails.
fn check_object(sandbox: &Sandbox, programs: &[RandomProgram], optimize: bool) -> Vec<String> {
    let text: String = programs.iter().map(|random| &*random.text).collect();
    let module = parse("random.ssa", &format!("target \"{:?}\"\n{text}", sandbox.target)).unwrap();
    let mut session = Session::new(Config { optimize, verify: true, ..Config::default() }).unwrap();
    let object =
        match session.load_module("random.ssa", with_slots(&module, sandbox.target)).and_then(|()| session.build()) {
            Ok(build) => build.object,
            Err(error) => return vec![error.to_string()],
        };
    sandbox.write("driver.c", driver(programs));
    sandbox.write("random.o", &*object);
    sandbox.clang("driver.c random.o -lm -latomic -o random").succeeds();
    let printed = sandbox.run("random");

    let interpreted = program(&module, &decode(&module).unwrap()).unwrap();
    let mut lines = printed.lines();
    let mut check = |random: &RandomProgram| {
        let runs =
            outcomes(random, &interpreted).map(|outcome| (lines.next().unwrap_or_default(), line(random, &outcome)));
        let (native, expected) = runs.into_iter().find(|(native, expected)| native != expected)?;
        let difference = native.split(' ').zip(expected.split(' ')).enumerate().find(|(_, (a, b))| a != b);
        Some(format!("{}: the word, the code's and the interpreter's are {difference:?}", save(random)))
    };
    programs.iter().filter_map(&mut check).collect()
}

/// Has every other function name its data by slot, so that inlining brings both names of one object together.
fn with_slots(module: &Module, target: &'static Target) -> Module {
    let is_data = |name: &Name| {
        module.symbols.iter().any(|symbol| symbol.name == *name && matches!(symbol.definition, Definition::Data(_)))
    };
    let mut changed = module.clone();
    for symbol in changed.symbols.iter_mut().step_by(2) {
        let Definition::Function(Some(body)) = &mut symbol.definition else { continue };
        let (mut f, mut privates) = (body.decoder.decode(target).unwrap(), Vec::new());
        for used in f.symbols.values_mut() {
            if let SymbolRef::Named(name) = used
                && is_data(name)
            {
                privates.push(name.clone());
                *used = SymbolRef::Private { owner: None, index: privates.len() as u32 - 1 };
            }
        }
        *body = Body { privates: privates.into(), ..Body::from_function(f) };
    }
    changed
}

/// What the driver prints for a run: the observed values, the result and the state.
fn line(random: &RandomProgram, outcome: &Outcome) -> String {
    let observed = outcome.trace.iter().filter(|event| event.name == "observe").map(|event| &event.args[0]);
    let words: String =
        observed.chain(outcome.results.iter().flatten()).map(|it| format!(" {:x}", it.scalar().bits)).collect();
    let state = outcome.data.iter().filter(|data| *data.0 == random.state).flat_map(|data| &data.1);
    format!("{words} {}", state.map(|byte| format!("{:02x}", byte.bits)).collect::<String>())
}

/// Each run is a process of its own, so that it starts with fresh data and a crash spoils only its line.
fn driver(programs: &[RandomProgram]) -> String {
    let (mut declarations, mut runs) = (String::new(), String::new());
    for RandomProgram { main, state, inputs, .. } in programs {
        declarations += &format!("word {main}(word, word, word);\nextern unsigned char {state}[];\n");
        runs.extend(inputs.map(|[a, b, c]| format!("run({main}, {state}, {a}u, {b}u, {c}u);\n")));
    }
    format!(
        r#"{}{declarations}
        #include <sys/wait.h>
        #include <unistd.h>
        static void run(word (*entry)(word, word, word), unsigned char *state, word a, word b, word c) {{
            int status;
            fflush(stdout);
            if (fork() == 0) {{
                alarm(5);
                printf(" %llx ", entry(a, b, c));
                for (int at = 0; at < {ARRAY_BYTES}; at++) printf("%02x", state[at]);
                fflush(stdout);
                _exit(0);
            }}
            wait(&status);
            printf(status ? " signal-%d\n" : "\n", WTERMSIG(status));
        }}
        int main(void) {{ {runs} }}"#,
        externals::C_SOURCE
    )
}
