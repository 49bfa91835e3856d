//! What the linker and the loader may do with a symbol.

use weir_tests::sandbox::{Expect, Sandbox};

#[test]
fn nothing_is_inferred_from_one_copy_of_an_inline_function() {
    // The copy that is not optimized writes, and throws.
    let shared = "extern int slow; extern \"C\" int printf(const char *, ...);
        __attribute__((noinline)) inline int f() { int x = 1; return __builtin_constant_p(x) ? 0 : ++slow; }
        __attribute__((noinline)) inline void g() { int x = 1; if (!__builtin_constant_p(x)) throw 5; }";
    let first = format!("{shared} int slow; int (*keep)() = f; void (*keep_too)() = g;");
    let second = format!(
        "{shared} int main() {{ slow = 0; int r = f(); try {{ g(); }} catch (int n) {{ printf(\"%d %d %d\", r, slow, n); }} }}"
    );
    let sandbox = Sandbox::new(&[("first.cc", &first), ("second.cc", &second)]);
    sandbox.clang("-O0 -c first.cc").succeeds();
    sandbox.weir("c++ -O2 first.o second.cc").succeeds();
    assert_eq!(sandbox.run("a.out"), "1 1 5");
}

#[test]
fn semantic_interposition_lets_the_loader_choose() {
    let library = "int hook(void) { return 1; } const int limit = 10; const int *volatile at = &limit; int changed;
        __attribute__((noinline)) void idle(void) {}
        int call(void) { changed = 0; idle(); return hook() + *at + changed; }";
    let program = "int printf(const char *, ...), call(void); extern int changed; int hook(void) { return 2; }
        const int limit = 20; void idle(void) { changed = 300; } int main(void) { printf(\"%d\", call()); }";
    let sandbox = Sandbox::new(&[("library.c", library), ("main.c", program)]);
    sandbox.weir("cc -O2 -fPIC -fsemantic-interposition -shared library.c -o library.so").succeeds();
    sandbox.weir("cc main.c ./library.so").succeeds();
    assert_eq!(sandbox.run("a.out"), "322");
}

#[test]
fn the_linker_keeps_what_is_retained() {
    let source = "__attribute__((used, retain)) static const char kept[] = \"KEPT 1\";
        __attribute__((used, retain, section(\".notes\"))) static const char named[] = \"KEPT 2\";
        __attribute__((used, section(\".notes\"))) static const char dropped[] = \"DROPPED\";
        __attribute__((used, retain)) static const char *function(void) { return \"KEPT 3\"; }
        int main(void) { ASSEMBLY; }";
    for sandbox in Sandbox::for_each_target(&[("a.c", source)]) {
        // With a statement, the object comes from the assembler.
        for statement in ["0", "__asm__(\"nop\")"] {
            sandbox.weir(&format!("cc -O2 a.c -Wl,--gc-sections -DASSEMBLY={statement}")).succeeds();
            let program = String::from_utf8_lossy(&sandbox.bytes("a.out")).into_owned();
            assert_eq!((program.matches("KEPT ").count(), program.contains("DROPPED")), (3, false), "{statement}");
        }
    }
}

#[test]
fn builtins_need_no_library_where_clangs_do_not() {
    let names = ["fmin", "fmax", "floor", "ceil", "trunc", "round", "rint", "nearbyint", "llrint", "llround", "fma"];
    let define = |name: &&str| {
        let arguments = match *name {
            "fma" => "a, b, c",
            "fmin" | "fmax" => "a, b",
            _ => "a",
        };
        [("double", ""), ("float", "f")].map(|(ty, suffix)| {
            format!(
                "{ty} use_{name}{suffix}({ty} a, {ty} b, {ty} c) {{ return __builtin_{name}{suffix}({arguments}); }}\n"
            )
        })
    };
    for sandbox in Sandbox::for_each_target(&[("a.c", &names.iter().flat_map(define).collect::<String>())]) {
        for cpu in if sandbox.cpu() == "x86_64" { &["", "-march=haswell"][..] } else { &[""] } {
            let flags = format!("-O2 -fno-math-errno -c a.c {cpu}");
            let [ours, theirs] = [sandbox.weir(&format!("cc {flags}")), sandbox.clang(&flags)].map(|mut command| {
                command.succeeds();
                sandbox.tool("nm", "-uj a.o").succeeds()
            });
            let mut of_libm = ours.lines().filter(|name| !name.starts_with(['_', '.']));
            assert_eq!(of_libm.find(|&name| !theirs.lines().any(|other| other == name)), None, "{cpu}");
        }
    }
}

#[test]
fn a_library_holds_its_own_name() {
    let sandbox =
        Sandbox::new(&[("a.c", "int f(void) { return 1; }"), ("v.map", "V1 { global: f; };"), ("maps/.keep", "")]);
    for extra in ["", ",-Map=maps/"] {
        let [first, second] = [(); 2].map(|()| {
            sandbox.weir(&format!("cc -fPIC -shared a.c -Wl,--version-script=v.map{extra} -o libv.so")).succeeds();
            sandbox.bytes("libv.so")
        });
        assert!(first == second && sandbox.command("readelf", "-V libv.so").succeeds().contains("Name: libv.so"));
    }
    assert!(sandbox.read("maps/libv.so.map").contains("OUTPUT(libv.so"));
    let earlier = sandbox.bytes("libv.so");
    sandbox.weir("cc a.c -Wl,-Map=maps/ -o libv.so").fails(1);
    assert!(sandbox.bytes("libv.so") == earlier);
}
