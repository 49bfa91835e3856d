//! What a function may not assume of other symbols, and what must be part of the store's keys.

use weir_db::{Database, Settings, queries};
use weir_driver::{Config, Session};
use weir_ir::{Module, Options, text};
use weir_tests::sandbox::{Expect, Sandbox};

#[test]
fn facts_hold_only_where_nothing_can_change_them() {
    let main = r#"
        #include <stdio.h>
        #include <string.h>
        __attribute__((weak)) const int replaced[2] = {1, 1};
        int written = 1, original;
        extern int alias __attribute__((alias("original")));
        extern int missing __attribute__((weak));
        static int *const pointers[2] = {&written, &original};
        void change(void);
        int main(void) {
            change();
            original = 1, alias = 2;
            int through_alias = original;
            volatile int half = sizeof(int *) / 2;
            long across, expected;
            memcpy(&across, (char *)pointers + sizeof(int *) / 2, sizeof across);
            memcpy(&expected, (char *)pointers + half, sizeof expected);
            int index = 1;
            printf("%d %d %d %d %d", replaced[index], written, through_alias, &missing == 0, across == expected);
        }"#;
    let other = "const int replaced[2] = {2, 2}; extern int written; void change(void) { written = 2; }";
    let sandbox = Sandbox::new(&[("main.c", main), ("other.c", other)]);
    sandbox.weir("cc -O2 main.c other.c").succeeds();
    assert_eq!(sandbox.run("a.out"), "2 2 2 1 1");
}

fn parse(source: &str) -> Module {
    text::parse("input", source, |_| Some(weir_targets::host())).unwrap()
}

const READER: &str = "func @f() -> i32 {\n x = Load <i32> @number\n Return x\n}\n";

#[test]
fn each_setting_that_changes_code_changes_the_key() {
    let (target, options) = (weir_targets::host(), Options::default());
    let usual = Settings { target, options, verify: false, keep_stages: true, bisect: None, compiler: 0 };
    let key = |settings| {
        let mut db = Database::default();
        let unit = db.add_unit(settings);
        db.load(unit, parse(READER));
        queries::store_key(&db, unit.find(&db, "f").unwrap())
    };
    let other_target = weir_targets::all().find(|other| !weir_targets::is_host(other)).unwrap();
    let others = [
        Settings { compiler: 1, ..usual },
        Settings { target: other_target, ..usual },
        Settings { options: Options { optimize: true, ..options }, ..usual },
    ];
    assert!(others.into_iter().all(|other| key(other) != key(usual)));
}

#[test]
fn a_symbol_that_appears_reaches_the_functions_that_looked_for_it() {
    // A constant changes what the optimizer does, and a variable only how it is addressed.
    for definition in ["data @number read_only { i32 7 }", "data @number internal { i32 7 }"] {
        let store = tempfile::tempdir().unwrap();
        let loaded = |source: &str, store: Option<_>| {
            let mut session = Session::new(Config { store, ..Config::default() }).unwrap();
            session.load_module("input", parse(source)).unwrap();
            session
        };
        let whole = format!("{READER}{definition}");
        let expected = loaded(&whole, None).build().unwrap().object;
        for (store, is_reloaded) in [(None, false), (None, true), (Some(store.path().into()), false)] {
            let mut session = loaded(READER, store);
            session.build().unwrap();
            match is_reloaded {
                true => session.load_module("input", parse(&whole)).unwrap(),
                false => session.set_symbol(parse(definition).symbols.remove(0)),
            }
            assert!(session.build().unwrap().object == expected, "{definition}");
        }
    }
}
