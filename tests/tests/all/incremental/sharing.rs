//! One database serves several threads, and holds several modules.

use weir_db::{Database, Db, Settings, Unit, queries};
use weir_driver::{Config, Session};
use weir_ir::Options;

use super::{bitcode, build, config};

#[test]
fn snapshots_with_debug_information_build_at_once() {
    let function =
        |index| format!("struct s{index} {{ int a; }}; int f{index}(struct s{index} *p) {{ return p->a; }}\n");
    let input = bitcode(&(0..300).map(function).collect::<String>(), &["-g"]);
    let expected = build(config(None), &input).object;
    for jobs in [1, 2, 4].into_iter().cycle().take(12) {
        let mut session = Session::new(Config { jobs, ..config(None) }).unwrap();
        session.load("input", input.clone()).unwrap();
        let start = |snapshot: weir_driver::Snapshot| std::thread::spawn(|| snapshot.run(Session::build));
        for builder in [(); 3].map(|()| session.snapshot()).map(start) {
            assert!(builder.join().unwrap().unwrap().unwrap().object == expected);
        }
    }
}

#[test]
fn modules_of_one_database_keep_their_symbols_apart() {
    let text = |number| {
        format!(
            "func @own() -> i32 internal {{\n Return {number}\n}}\nfunc @f() -> i32 {{\n x = Call <i32> @own\n Return x\n}}"
        )
    };
    let module = |number| weir_ir::text::parse("input", &text(number), |_| Some(weir_targets::host())).unwrap();
    let object = |db: &Database, unit: Unit| queries::object(db, unit).as_ref().unwrap().bytes().unwrap();
    let add = |db: &mut Database, number| {
        let options = Options { optimize: true, ..Options::default() };
        let target = weir_targets::host();
        let unit =
            db.add_unit(Settings { target, options, verify: true, keep_stages: true, bisect: None, compiler: 0 });
        db.load(unit, module(number));
        unit
    };
    let alone = |number| {
        let mut db = Database::default();
        let unit = add(&mut db, number);
        object(&db, unit)
    };
    assert!(alone(1) != alone(2));

    let mut db = Database::default();
    let [first, second] = [1, 2].map(|number| add(&mut db, number));
    assert!([object(&db, first), object(&db, second)] == [alone(1), alone(2)]);

    db.log().take(first);
    db.load(second, module(3));
    assert!([object(&db, first), object(&db, second)] == [alone(1), alone(3)]);
    assert_eq!(db.log().take(first), []);
}
