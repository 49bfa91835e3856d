//! Errors and warnings that only a back end can give.

use weir_tests::sandbox::{Expect, Sandbox, assert_mentions};

const MARKED: &str = "
    __attribute__((error(\"never\"))) void banned(void);
    __attribute__((warning(\"careful\"))) void risky(void);
    static inline void unless_known(int x) { if (!__builtin_constant_p(x)) banned(); }
    void (*address)(void) = banned;
    void *fine(void) { unless_known(1); return banned; }
    void warned(void) { risky(); }";

#[test]
fn attributes_make_errors_and_warnings() {
    let sandbox =
        Sandbox::new(&[("a.c", MARKED), ("b.c", &format!("{MARKED} void bad(int x) {{ unless_known(x); }}"))]);
    // The second time, all code comes from the store.
    for _ in 0..2 {
        let warning = "a.c: warning: call to 'risky' declared with 'warning' attribute: careful, in function 'warned'";
        assert_eq!(sandbox.weir("cc -O2 -c a.c").fails(0), format!("{warning} [-Wattribute-warning]\n"));
        assert_mentions(&sandbox.weir("cc -O2 -c b.c").fails(1), &["b.c", "'banned'", "never", "'bad'", "careful"]);
        assert!(!sandbox.path("b.o").exists());
    }
    assert_eq!(sandbox.stats().last().unwrap()["compiled"], 0);
}

#[test]
fn a_large_frame_is_reported() {
    let source =
        "void use(char *); void large(void) { char b[9000]; use(b); } void small(void) { char b[90]; use(b); }";
    for sandbox in Sandbox::for_each_target(&[("a.c", source)]) {
        assert_eq!(sandbox.weir("cc -O2 -c a.c").fails(0), "");
        let warning = sandbox.weir("cc -O2 -c a.c -Wframe-larger-than=1024").fails(0);
        assert_mentions(&warning, &["stack frame size (9", "limit (1024) in 'large'"]);
        assert!(!warning.contains("small") && sandbox.stats()[1]["compiled"] == 0, "{warning}");
    }
}

#[test]
fn warnings_obey_the_flags_for_them() {
    let sources = [
        ("attribute-warning", MARKED),
        ("frame-larger-than", "void use(char *); void f(void) { char b[9000]; use(b); }"),
        ("inline-asm", "void f(void) { __asm__(\".warning \\\"old\\\"\"); }"),
    ];
    for (name, source) in sources {
        let sandbox = Sandbox::new(&[("a.c", source)]);
        for flags in
            ["", "-Werror", "-Werror -Wno-X", "-w -Werror=X", "-Werror=X", "-Wno-error=X -Werror", "-Wno-X -WX"]
        {
            let arguments = format!("-O2 -c a.c -Wframe-larger-than=99 {}", flags.replace('X', name));
            let [ours, theirs] =
                [sandbox.weir(&format!("cc {arguments}")), sandbox.clang(&arguments)].map(|mut command| {
                    let output = command.output().unwrap();
                    (output.status.success(), String::from_utf8_lossy(&output.stderr).contains(name))
                });
            assert_eq!(ours, theirs, "{arguments}");
        }
    }
}
