//! The reader of LLVM bitcode: fingerprints, symbols, refusals and damaged files.

use std::collections::HashMap;

use weir_ir::{Body, Definition, Function, Module, SymbolRef};
use weir_tests::sandbox::{CLANG, Expect, Sandbox};

fn bitcode(source: &str, flags: &[&str]) -> Vec<u8> {
    let sandbox = Sandbox::new(&[("x.c", source), ("check.h", include_str!("../../programs/check.h"))]);
    let arguments = "-O2 -w -Xclang -disable-llvm-passes -fdebug-compilation-dir=. -emit-llvm -c x.c";
    sandbox.command(CLANG, arguments).args(flags).succeeds();
    sandbox.bytes("x.bc")
}

fn read(source: &str, flags: &[&str]) -> Module {
    weir_llvm::read(bitcode(source, flags)).unwrap()
}

fn body<'a>(module: &'a Module, name: &str) -> &'a Body {
    match module.symbols.iter().find(|symbol| &*symbol.name == name).map(|symbol| &symbol.definition) {
        Some(Definition::Function(Some(body))) => body,
        _ => panic!("`{name}` is not defined"),
    }
}

fn decode(body: &Body) -> weir_ir::Result<Function> {
    body.decoder.decode(weir_targets::host())
}

/// `subject` uses one of everything that a fingerprint must cover.
const SUBJECT: &str = r#"
    typedef int Count;
    struct node { char tag; long value; struct { short a, b; } inner; /*last field*/ };
    /*callee*/ int callee(signed char, const char *);
    extern /*storage*/ int shared;
    /*attribute*/ int subject(struct node *node, Count *count, int n) {
        int table[4] = {1, 2, 3, 4};
        static int calls;
        if (__builtin_expect(n > 7, 0)) return callee(n, "text") + callee(0, "text");
        *count = 9;
        switch (n) { case 1: return node->value; case 2: return node->inner.b + shared; }
        return table[n] + calls++ * 1.5;
    }"#;

fn edited(from: &str, to: &str) -> String {
    assert!(SUBJECT.contains(from), "nothing to edit at `{from}`");
    SUBJECT.replace(from, to)
}

#[test]
fn a_fingerprint_ignores_the_rest_of_the_file() {
    let original = read(SUBJECT, &[]);
    let original = body(&original, "subject");
    let prefix = r#"
        struct other { struct { float x; } nested; long y; } other = {{1}, 2};
        __attribute__((cold)) int puts(const char *);
        long earlier(struct other *p) { int table[3] = {9, 8, 7}; return puts("earlier") + table[p->y] + p->nested.x; }"#;
    let variants = [
        (format!("\n\n// Lines move.\n{SUBJECT}"), &[][..]),
        (format!("{prefix}{SUBJECT}"), &[]),
        (edited("\"text\"", "\"other text\""), &[]),
        (edited("{1, 2, 3, 4}", "{4, 3, 2, 1}"), &[]),
        (edited("/*last field*/", "double unused;"), &[]),
        (edited("/*callee*/", "__attribute__((noinline))"), &[]),
    ];
    for (source, flags) in variants {
        let module = read(&source, flags);
        assert_eq!(body(&module, "subject").fingerprint, original.fingerprint, "{flags:?} {source}");
        assert_eq!(decode(body(&module, "subject")), decode(original), "{flags:?} {source}");
    }
}

#[test]
fn a_fingerprint_ignores_the_name_of_its_function() {
    let module = read(r#"const char *one(void) { return "1"; } const char *two(void) { return "2"; }"#, &[]);
    let (one, two) = (body(&module, "one"), body(&module, "two"));
    assert_eq!(one.fingerprint, two.fingerprint);
    assert_ne!(one.privates, two.privates);
}

#[test]
fn a_fingerprint_covers_all_that_is_decoded() {
    let variants = [
        (SUBJECT.to_owned(), &[][..]),
        (SUBJECT.to_owned(), &["-fwrapv"]),
        (SUBJECT.to_owned(), &["-fno-strict-aliasing"]),
        (SUBJECT.to_owned(), &["-fno-builtin"]),
        (SUBJECT.to_owned(), &["-fno-omit-frame-pointer"]),
        (SUBJECT.to_owned(), &["-mpopcnt"]),
        (edited("= 9", "= 10"), &[]),
        (edited("1.5", "2.5"), &[]),
        (edited("n > 7, 0", "n > 7, 1"), &[]),
        (edited("n > 7", "n >= 7"), &[]),
        (edited("case 2", "case 3"), &[]),
        (edited("char tag", "char tag[9]"), &[]),
        (edited("long value", "long long value"), &[]),
        (edited("table[4]", "table[5]"), &[]),
        (edited("int Count", "volatile int Count"), &[]),
        (edited("int Count", "_Atomic int Count"), &[]),
        (edited("Count *count", "Count *restrict count"), &[]),
        (edited("signed char", "unsigned char"), &[]),
        (edited("0, \"text\"", "0, \"apart\""), &[]),
        (edited("shared", "renamed"), &[]),
        (edited("/*storage*/", "_Thread_local"), &[]),
        (edited("/*callee*/", "__attribute__((pure))"), &[]),
        (edited("/*callee*/", "__attribute__((returns_twice))"), &[]),
        (edited("/*attribute*/", "__attribute__((noinline))"), &[]),
    ];
    let mut seen: Vec<(u128, Function)> = Vec::new();
    for (source, flags) in variants {
        let module = read(&source, flags);
        let subject = body(&module, "subject");
        let f = decode(subject).unwrap();
        let is_new = seen.iter().all(|(fingerprint, other)| *fingerprint != subject.fingerprint && *other != f);
        assert!(is_new, "{flags:?} {source}");
        seen.push((subject.fingerprint, f));
    }
}

#[test]
fn references_are_counted_in_order_of_first_use() {
    let module = read(SUBJECT, &[]);
    let subject = body(&module, "subject");
    let (named, private) =
        (|name: &str| SymbolRef::Named(name.into()), |index| SymbolRef::Private { owner: None, index });
    let expected =
        [(private(0), 1), (named("callee"), 2), (private(1), 2), (named("shared"), 1), (named("subject.calls"), 2)];
    assert_eq!(*subject.references, expected);
    assert_eq!(*subject.privates, ["__const.subject.table".into(), ".str".into()]);
}

#[test]
fn symbols_keep_their_properties_and_data() {
    let source = r#"
        int tentative;
        __attribute__((weak, visibility("hidden"))) short shorts[4] = {1, -2};
        __attribute__((section(".mine"), aligned(32), used)) static const char text[] = "abc";
        __attribute__((tls_model("initial-exec"))) _Thread_local long double real = 1.5L;
        extern int elsewhere[] __attribute__((weak));
        struct { char c; int *p; } const linked = {1, elsewhere + 3};
        extern int other_name __attribute__((alias("chosen")));
        __attribute__((selectany)) int chosen = 7;
        __attribute__((destructor(200))) static void finish(void) {}"#;
    let module = read(source, &["-fcommon", "-fPIC", "-fno-unwind-tables"]);
    let printed = weir_ir::text::print_module(&module, |_, body| decode(body)).unwrap();
    assert_eq!(module.relocation, weir_ir::RelocationModel::Pic);
    let data = &printed[printed.find("destructor").unwrap()..printed.find("func @").unwrap()];
    expect_test::expect![[r#"
        destructor @finish priority=200

        data @shorts weak hidden dso_local align=2 {
            "\x01\x00\xfe\xff"
            zero 4
        }

        data @text internal dso_local used align=32 section=".mine" read_only string=1 {
            "abc"
            zero 1
        }

        data @real tls=initial_exec align=16 {
            "\x00\x00\x00\x00\x00\x00\x00\xc0\xff?"
            zero 6
        }

        data @elsewhere weak align=4

        data @linked align=8 read_only {
            "\x01"
            zero 7
            i64 @elsewhere+12
        }

        data @chosen weak_odr align=4 comdat="chosen" {
            "\x07"
            zero 3
        }

        data @tentative common align=4 {
            zero 4
        }

    "#]]
    .assert_eq(data);
    assert!(printed.contains("alias @other_name = @chosen"));
}

/// What optimizers and other front ends make, and clang does not make from C.
const BEYOND_C: &str = r#"
    @table = constant [1 x i32] [i32 trunc (i64 sub (i64 ptrtoint (ptr @far to i64), i64 ptrtoint (ptr @table to i64)) to i32)]
    @far = internal constant i8 42
    define i64 @funnel(i64 %a, i64 %b) {
        %x = trunc i64 %a to i24
        %y = trunc i64 %b to i24
        %odd = call i24 @llvm.fshr.i24(i24 %x, i24 %y, i24 %y)
        %reversed = call i24 @llvm.bitreverse.i24(i24 %odd)
        %wide = zext i24 %reversed to i64
        %left = call i64 @llvm.fshl.i64(i64 %a, i64 %wide, i64 %b)
        ret i64 %left
    }
    define i64 @order(i64 %a, i64 %b) {
        %signed = call i8 @llvm.scmp.i8.i64(i64 %a, i64 %b)
        %unsigned = call i64 @llvm.ucmp.i64.i64(i64 %a, i64 %b)
        %first = insertvalue {i8, [2 x i64]} {i8 poison, [2 x i64] [i64 3, i64 4]}, i8 %signed, 0
        %both = insertvalue {i8, [2 x i64]} %first, i64 %unsigned, 1, 1
        %narrow = extractvalue {i8, [2 x i64]} %both, 0
        %three = extractvalue {i8, [2 x i64]} %both, 1, 0
        %low = extractvalue {i8, [2 x i64]} %both, 1, 1
        %high = sext i8 %narrow to i64
        %scaled = mul i64 %high, %three
        %sum = add i64 %scaled, %low
        ret i64 %sum
    }
    define i8 @relative(ptr %p, i64 %n) {
        %beside = getelementptr i8, ptr %p, i64 1
        %never = icmp eq ptr %p, null
        br i1 %never, label %trap, label %choose, !prof !{!"branch_weights", i32 1, i32 2000}
    join:
        %chosen = phi ptr [%far, %choose], [%beside, %trap], [%beside, %other]
        %byte = load i8, ptr %chosen
        ret i8 %byte
    trap:
        call void @llvm.trap()
        br label %join
    choose:
        %far = call ptr @llvm.load.relative.i32(ptr @table, i32 0)
        switch i64 %n, label %other [i64 7, label %join]
    other:
        br label %join
    }"#;

#[test]
fn constructs_beyond_c_agree_with_clang() {
    let driver = r#"
        #include "check.h"
        uint64_t funnel(uint64_t, uint64_t), order(uint64_t, uint64_t);
        char relative(const char *, uint64_t);
        int main(void) {
            EACH(a, edges) EACH(b, edges) printf("%lx %lx\n", funnel(edges[a], edges[b]), order(edges[a], edges[b]));
            CHECK(relative("ab", 7) == 42 && relative("ab", 0) == 'b');
        }"#;
    let files = [("ir.ll", BEYOND_C), ("main.c", driver), ("check.h", include_str!("../../programs/check.h"))];
    let sandbox = Sandbox::new(&files);
    sandbox.command(CLANG, "-w main.c ir.ll -o clang").succeeds();
    for level in ["-O0", "-O2"] {
        sandbox.weir(&format!("build {level} ir.ll -o ir.o")).succeeds();
        sandbox.command(CLANG, "-w main.c ir.o -o weir").succeeds();
        assert_eq!(sandbox.run("weir"), sandbox.run("clang"), "{level}");
    }
    let printed = sandbox.weir("query -O0 ir.ll ssa --func relative").succeeds();
    assert!(printed.contains("[unlikely]"), "{printed}");
}

#[test]
fn what_is_unsupported_is_named_when_its_function_is_decoded() {
    let cases = [
        ("void f(void) { __asm__(\".ascii \\\"\\377\\\"\"); }", &[][..], "assembly that is not UTF-8"),
        ("void f(_BitInt(70000) *p) { *p *= 2; }", &[], "wider than 65536 bits"),
        ("long f(void) { return __builtin_readsteadycounter(); }", &[], "llvm.readsteadycounter"),
        ("__attribute__((regcall)) void g(void); void f(void) { g(); }", &[], "regcall"),
        ("void f(void) {}", &["-fsanitize=memory", "-fno-sanitize-ignorelist"], "sanitizer"),
        ("void f(void) {}", &["-fsplit-stack"], "split-stack"),
    ];
    for (source, flags, construct) in cases {
        let error = decode(body(&read(source, flags), "f")).unwrap_err().to_string();
        assert!(error.contains(construct) && error.ends_with("is not supported"), "{source}: {error}");
    }
}

#[test]
fn what_is_unsupported_in_a_whole_module_is_named() {
    let cases = [
        ("int x;", &["-mcmodel=kernel", "-fno-pic"][..], "Code Model"),
        ("struct { char gap[1L << 40], last; } huge = {.last = 1};", &[], "is not supported, in `huge`"),
    ];
    for (source, flags, construct) in cases {
        let error = weir_llvm::read(bitcode(source, flags)).unwrap_err().to_string();
        assert!(error.contains(construct), "{source}: {error}");
    }
}

#[test]
fn another_version_of_llvm_is_refused_with_advice() {
    // Damage to the name of the producer, which starts the file, makes it that of another version.
    let original = bitcode("int x;", &[]);
    let errors = (0..32 * 8).filter_map(|bit| {
        let mut bytes = original.clone();
        bytes[bit / 8] ^= 1 << (bit % 8);
        weir_llvm::read(bytes).err().map(|error| error.to_string())
    });
    let advice: Vec<_> = errors.filter(|error| error.contains("written by \"LLVM")).collect();
    assert!(!advice.is_empty() && advice.iter().all(|error| error.contains("LLVM 19 to 22; make it again")));
}

#[test]
fn a_truncated_file_is_refused() {
    let bytes = bitcode(SUBJECT, &["-g"]);
    for length in 0..bytes.len() {
        assert!(weir_llvm::read(bytes[..length].to_vec()).is_err(), "{length} of {} bytes", bytes.len());
    }
}

/// Much damage leaves valid bitcode with another meaning, which also tests that fingerprints miss no change.
#[test]
fn a_damaged_file_gives_an_error_or_valid_functions() {
    let original = bitcode(include_str!("../../programs/bitcode_constructs.c"), &[]);
    let mut random = fastrand::Rng::with_seed(1);
    let mut functions = HashMap::new();
    let mut refused = 0;
    for _ in 0..600 {
        let mut bytes = original.clone();
        let (at, damage) =
            (random.usize(..bytes.len()), if random.bool() { 1 << random.u8(..8) } else { random.u8(1..) });
        bytes[at] ^= damage;
        let Ok(module) = weir_llvm::read(bytes) else {
            refused += 1;
            continue;
        };
        for symbol in &module.symbols {
            let Definition::Function(Some(body)) = &symbol.definition else { continue };
            let decoded = decode(body);
            let first = functions.entry(body.fingerprint).or_insert_with(|| {
                let verdict = decoded.as_ref().map_or(Ok(()), weir_ir::verify);
                assert_eq!(verdict, Ok(()), "`{}` with byte {at} ^ {damage}", symbol.name);
                decoded.clone()
            });
            assert!(*first == decoded, "`{}` with byte {at} ^ {damage} changed unnoticed", symbol.name);
        }
    }
    assert!(refused > 0 && functions.len() > 100, "{refused} refused, {} functions", functions.len());
}
