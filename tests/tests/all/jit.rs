//! Code that runs in the process that compiled it.

#![allow(unsafe_code)]

use weir_driver::{
    Config, Jit, Query, Session,
    ir::{Builder, Cond, Function, Signature, Type, op},
    jit::Linker,
};
use weir_tests::sandbox::{Expect, Sandbox, assert_mentions};

/// `entry(x)` counts its calls, and gives `1000 * calls + step(x) + table[0](x)`, by way of a float constant.
const PROGRAM: &str = "
data @calls align=8 { i64 0 }
data @table align=8 { ptr @step }
func @step(x: i64) -> i64 inline=never {\n y = Add x 1\n Return y\n}
func @entry(x: i64) -> i64 {
    old = Load <i64> @calls align=8
    count = Add old 1
    Store @calls count align=8
    thousands = Mul count 1000
    direct = Call @step x
    pointer = Load <ptr> @table align=8
    indirect = Call <i64> pointer x
    steps = Add direct indirect
    real = IntToF <f64> steps
    scaled = FMul real 1.0078125
    rounded = FToInt <i64> scaled
    sum = Add thousands rounded
    Return sum\n}";
const NEW_STEP: &str = "func @step(x: i64) -> i64 inline=never {\n y = Mul x 3\n Return y\n}";

fn start(text: &str) -> Jit {
    let mut jit = Jit::new(Config { verify: true, ..Config::default() }).unwrap();
    jit.edit(|session| session.update(text)).unwrap();
    jit
}

fn function(jit: &Jit, name: &str) -> extern "C" fn(i64) -> i64 {
    // SAFETY: the tests ask only for functions of this type, and call them between edits.
    unsafe { jit.function(name).unwrap() }
}

#[test]
fn an_edit_compiles_one_function_and_keeps_addresses_and_data() {
    let mut jit = start(PROGRAM);
    let entry = function(&jit, "entry");
    assert_eq!([entry(10), entry(10)], [1022, 2022]);
    let stats = jit.edit(|session| session.update(NEW_STEP)).unwrap();
    assert_eq!((stats.compiled, stats.reused, entry(10)), (1, 1, 3060));

    let error =
        jit.edit(|session| session.update("func @step(x: i64) -> i64 {\n y = Call <i64> @nowhere x\n Return y\n}"));
    assert_mentions(&error.unwrap_err().to_string(), &["defines `nowhere`"]);
    assert_eq!(entry(10), 4060);
    jit.edit(|session| session.update(&format!("{NEW_STEP}\ndata @calls align=8 {{ i64 50 }}"))).unwrap();
    assert_eq!(entry(10), 51060);
}

#[test]
fn a_caller_that_inlined_the_old_body_runs_the_new_one() {
    let mut jit = start(&format!("{}\nfunc @other() {{\n Return\n}}", PROGRAM.replace(" inline=never", "")));
    let entry = function(&jit, "entry");

    // The sum of the numbers below `x`, through the builder's variables.
    let mut f = Function::new(jit.session().target(), Signature::new(&[Type::I64], &[Type::I64]));
    let (mut b, params) = Builder::start(&mut f);
    let zero = b.zero(Type::I64);
    let (sum, index, [head, body, done]) = (b.declare(zero), b.declare(zero), [(); 3].map(|()| b.f.add_block()));
    b.jump(head);
    b.switch_to(head);
    let [total, current] = [sum, index].map(|local| b.read(local));
    let more = b.cmp(Cond::Lt, current, params[0]);
    b.branch(more, body, done);
    b.switch_to(body);
    for (local, value) in [(sum, b.binary(op::Add, total, current)), (index, b.binary_const(op::Add, current, 1))] {
        b.assign(local, value);
    }
    b.jump(head);
    b.switch_to(done);
    b.ret(&[total]);
    b.finish();

    assert_eq!((jit.set_function("step", f).unwrap().compiled, entry(10)), (2, 1090));
    assert!(!jit.session().build().unwrap().ran.iter().any(|run| run.0 == Query::Codegen));
    assert_mentions(&jit.session().ssa("step", Some("locals")).unwrap().text, &["Phi <i64>"]);
}

#[test]
fn code_calls_the_process_and_imports() {
    extern "C" fn twice(x: i64) -> i64 {
        2 * x
    }
    let mut jit = start("");
    jit.import("twice", twice as *const ());
    let text = "func @labs(i64) -> i64 no_builtin\nfunc @f(x: i64) -> i64 {
        y = Call @labs x\n z = Call <i64> @twice y\n Return z\n}";
    jit.edit(|session| session.update(text)).unwrap();
    assert_eq!(function(&jit, "f")(-21), 42);
    let error = jit.edit(|session| session.update("data @local tls=local_exec { i64 1 }")).unwrap_err();
    assert_mentions(&error.to_string(), &["thread-local"]);
}

#[test]
fn a_panic_unwinds_through_the_code() {
    extern "C-unwind" fn give_up(_: i64) -> i64 {
        std::panic::resume_unwind(Box::new(7))
    }
    let mut jit = start(PROGRAM);
    jit.import("give_up", give_up as *const ());
    jit.edit(|session| session.update("func @step(x: i64) -> i64 {\n y = Call <i64> @give_up x\n Return y\n}"))
        .unwrap();
    // SAFETY: it has this type, and is called between edits.
    let entry: extern "C-unwind" fn(i64) -> i64 = unsafe { jit.function("entry").unwrap() };
    assert_eq!(std::panic::catch_unwind(|| entry(1)).unwrap_err().downcast_ref(), Some(&7));
}

#[test]
fn the_linker_serves_every_target() {
    const BASE: u64 = 0x20_0000_0000;
    for sandbox in Sandbox::for_each_target(&[("load.c", include_str!("../../collected/load_image.c"))])
        .filter(Sandbox::has_extras)
    {
        let mut session = Session::new(Linker::config(Config::default(), sandbox.target)).unwrap();
        let (mut linker, mut file) = (Linker::new(sandbox.target, BASE), Vec::new());
        // `imported` stands for `step`, which it reaches through the GOT.
        let through_import =
            "func @step2(x: i64) -> i64 {\n Store @table @imported\n y = Call <i64> @imported x\n Return y\n}";
        for (text, name) in [(PROGRAM, "entry"), (NEW_STEP, "entry"), (through_import, "step2"), ("", "entry")] {
            session.update(text).unwrap();
            let step = linker.address("step");
            let image = linker.link(&session.build().unwrap().object, &|_| step).unwrap();
            for (offset, bytes) in image.writes {
                file.extend([offset, bytes.len() as u64, 0].iter().flat_map(|word| word.to_le_bytes()).chain(bytes));
            }
            file.extend([0, 0, linker.address(name).unwrap()].iter().flat_map(|word| word.to_le_bytes()));
        }
        sandbox.write("image", file);
        sandbox.clang(&format!("-DBASE={BASE}ul load.c -o load")).succeeds();
        assert_eq!(sandbox.run("load"), "1022\n2060\n30\n3060\n");
    }
}
