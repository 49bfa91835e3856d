//! The debug model: its import from bitcode, its text, and that it never sways the code.

use object::{Object, ObjectSection};
use weir_driver::{Build, Config, Session};
use weir_ir::{debug_info::*, text::print_module, *};
use weir_tests::{sandbox::*, stages::*};

const PROGRAM: &str = "\
enum Sign { MINUS = -1, PLUS = 1 };
struct Item { int low : 3; unsigned high : 5; long grid[2][3]; struct Item *next; };
static const int LIMIT = 7;
__thread int total;
int next(int, ...);
int walk(int n, struct Item *item) {
    static int calls;
    int seen[n];
    for (int i = 0; i < n; i++) {
        int step = next(i);
        if (step)
            break;
        seen[i] = step + LIMIT + PLUS;
    }
    if (next(0, seen))
        goto out;
    calls++;
out:
    return calls + total + item->low;
}
";

fn compile(clang: &str, name: &str, source: &str, flags: &str) -> Vec<u8> {
    let sandbox = Sandbox::new(&[(name, source), ("check.h", include_str!("../../programs/check.h"))]);
    let arguments =
        format!("-w -Xclang -disable-llvm-passes -fdebug-compilation-dir=/src -emit-llvm -c -o x.bc {flags} {name}");
    sandbox.command(clang, &arguments).succeeds();
    sandbox.bytes("x.bc")
}

fn bitcode(source: &str, flags: &str) -> Vec<u8> {
    compile(CLANG, "x.c", source, flags)
}

fn printed(module: &Module) -> String {
    print_module(module, |_, body| body.decoder.decode(target_of(module))).unwrap()
}

/// The module's first function, and its source.
fn first_function(module: &Module) -> (Function, &FunctionSource) {
    let (_, body) = module.bodies().next().unwrap();
    let f = body.decoder.decode(target_of(module)).unwrap();
    verify(&f).unwrap();
    (f, body.source.as_ref().unwrap())
}

fn node<'a>(info: &'a DebugInfo, name: &str) -> &'a Node {
    info.nodes.values().find(|node| node.name.as_deref() == Some(name)).expect(name)
}

fn statement_lines(module: &Module) -> Vec<u32> {
    let (f, source) = first_function(module);
    let marks = f.placed_values().flat_map(|point| f.bindings_before(point));
    let mut marks: Vec<Pos> =
        marks.filter_map(|binding| if let Bound::Statement(pos) = binding.bound { Some(pos) } else { None }).collect();
    marks.sort();
    marks.into_iter().map(|pos| source.position(pos).unwrap().line).collect()
}

fn build(session: &mut Session, input: Vec<u8>) -> Build {
    session.load("x", input).and_then(|()| session.build()).unwrap()
}

#[test]
fn types_variables_and_scopes_are_imported() {
    for clang in ["clang-19", CLANG] {
        let module = weir_llvm::read(compile(clang, "x.c", PROGRAM, "-O2 -g")).unwrap();
        let info = module.debug_info.as_ref().unwrap();
        let file = &info.files[info.unit.file];
        assert_eq!((&*file.name, &*file.directory, file.md5.is_some()), ("x.c", "/src", true));
        assert_eq!((info.unit.dwarf_version, info.unit.is_optimized, info.unit.line_tables_only), (5, true, false));

        let (item, high) = (node(info, "Item"), node(info, "high"));
        assert_eq!((item.size, item.children.len(), item.line), (512, 4, 2));
        assert_eq!((high.offset, high.size, high.flags), (3, 5, NodeFlags::BIT_FIELD));
        assert_eq!(info.nodes[high.base].encoding, dw::DW_ATE_unsigned);
        let grid = &info.nodes[node(info, "grid").base];
        let counts: Vec<_> = grid.children.iter().map(|&range| info.nodes[range].count.clone()).collect();
        assert_eq!(counts, [Count::Fixed(2), Count::Fixed(3)]);
        assert_eq!(node(info, "MINUS").value, Some(-1));
        assert_eq!(node(info, "LIMIT").value, Some(7));
        assert!(matches!(&node(info, "calls").parent, Parent::Function(name, _) if &**name == "walk"));
        let mut symbols: Vec<_> = info.globals.iter().map(|global| global.symbol.as_deref()).collect();
        symbols.sort();
        assert_eq!(symbols, [None, Some("total"), Some("walk.calls")]);
        let [(_, next)] = info.declarations[..] else { panic!("{:?}", info.declarations) };
        assert!(info.nodes[info.nodes[next].base].flags.contains(NodeFlags::VARIADIC));

        let (_, source) = first_function(&module);
        let variable = |name| source.variables.values().find(|it| it.name.as_deref() == Some(name)).unwrap();
        assert_eq!((variable("item").argument, info.size_of(variable("item").ty)), (2, Some(8)));
        assert_eq!((variable("step").line, source.scopes[variable("i").scope]), (10, ScopeId::FUNCTION));
        let length = &info.nodes[info.nodes[variable("seen").ty].children[0]].count;
        assert!(matches!(length, Count::Variable(_, id) if source.variables[*id].flags == NodeFlags::ARTIFICIAL));
        let [label] = &source.labels[..] else { panic!("{:?}", source.labels) };
        assert_eq!((&*label.name, label.line, source.position(label.pos).unwrap().line), ("out", 18, 19));
    }
}

#[test]
fn statements_begin_where_they_do_without_optimization() {
    let [plain, optimized] = ["-O0 -g", "-O2 -g"].map(|flags| weir_llvm::read(bitcode(PROGRAM, flags)).unwrap());
    assert_eq!(statement_lines(&plain), [8, 9, 9, 10, 11, 12, 13, 9, 15, 16, 17, 19, 20]);
    assert_eq!(statement_lines(&optimized), statement_lines(&plain));
}

/// `records` stand in a function whose variable `!6` has 8 bytes. `!8` is a place in it, and `!9` one in inlined code.
fn with_records(records: &str) -> Module {
    let text = format!(
        r#"target triple = "x86_64-unknown-linux-gnu"
        define i64 @f(i64 %x, i32 %half, ptr %p) !dbg !3 {{
          %spill = alloca ptr
          store ptr %p, ptr %spill
          {records}
          %late = add i64 %x, 1, !dbg !9
          ret i64 %late, !dbg !8
        }}
        !llvm.dbg.cu = !{{!0}}
        !llvm.module.flags = !{{!2}}
        !0 = distinct !DICompileUnit(language: DW_LANG_Rust, file: !1, emissionKind: FullDebug)
        !1 = !DIFile(filename: "x.rs", directory: "")
        !2 = !{{i32 2, !"Debug Info Version", i32 3}}
        !3 = distinct !DISubprogram(name: "f", file: !1, type: !4, spFlags: DISPFlagDefinition, unit: !0)
        !4 = !DISubroutineType(types: !{{}})
        !5 = !DIBasicType(name: "u64", size: 64, encoding: DW_ATE_unsigned)
        !6 = !DILocalVariable(name: "v", scope: !3, type: !DIDerivedType(tag: DW_TAG_typedef, baseType: !5))
        !7 = distinct !DISubprogram(name: "g", file: !1, type: !4, spFlags: DISPFlagDefinition, unit: !0)
        !8 = !DILocation(line: 5, scope: !3)
        !9 = !DILocation(line: 50, scope: !7, inlinedAt: !8)
        !10 = !DILocalVariable(name: "inner", scope: !7, type: !5)"#
    );
    weir_llvm::read(compile(CLANG, "x.ll", &text, "")).unwrap()
}

#[test]
fn records_become_bindings() {
    let records = [
        ("value", "i64 %x", ""),
        ("value", "i64 -3", ""),
        ("value", "i64 poison", ""),
        ("value", "i64 %late", ""),
        ("value", "i32 %half", "DW_OP_LLVM_fragment, 32, 32"),
        ("value", "i32 %half", "DW_OP_LLVM_fragment, 4, 8"),
        ("value", "i64 %x", "DW_OP_plus_uconst, 2, DW_OP_stack_value"),
        ("value", "i64 %x", "DW_OP_constu, 2, DW_OP_mul, DW_OP_stack_value"),
        ("value", "ptr %p", "DW_OP_deref"),
        ("declare", "ptr %spill", ""),
        ("declare", "ptr %spill", "DW_OP_deref"),
        ("declare", "ptr %p", "DW_OP_plus_uconst, 16"),
    ];
    let records = records.map(|(kind, value, steps)| format!("#dbg_{kind}({value}, !6, !DIExpression({steps}), !8)\n"));
    let module = with_records(&(records.concat() + "#dbg_value(i64 %x, !10, !DIExpression(), !9)"));
    let (f, source) = first_function(&module);
    assert_eq!((source.variables.len(), statement_lines(&module)), (2, vec![50, 5]));
    assert_eq!(
        Vec::from_iter(source.calls_around(source.variables.values().last().unwrap().scope).map(|it| it.call.line)),
        [5]
    );
    expect_test::expect![[r#"
        func (i64, i32, ptr) -> i64 llvm {
            slot s0 size=8 align=8
            source positions=4 variables=2
        b0:
            v0 = Entry
            v1 = Param <i64> [0]
            v2 = Param <i32> [1]
            v3 = Param <ptr> [2]
            v6 = Store &s0 v3 v0 align=8 !1
            bind var0 [0, 8] = v1
            bind var0 [0, 8] = -3:i64
            bind var0 [0, 8] unknown
            bind var0 [0, 8] unknown
            bind var0 [4, 4] = v2
            bind var0 [0, 2] unknown
            bind var0 [0, 8] = v11
            bind var0 [0, 8] unknown
            bind var0 [0, 8] at v3
            bind var0 [0, 8] at &s0
            bind var0 [0, 8] at v3
            bind var0 [0, 8] at v13
            bind var1 [0, 8] = v1
            statement !2
            v7 = Add <i64> v1 1 !2
            statement !3
            Return v7 v6 !3
            removed v11 = Add <i64> v1 2
            removed v13 = PtrAdd v3 16
        }
    "#]]
    .assert_eq(&f.to_string());
}

/// Enough long-lived variables to strain the search for slots that can share bytes.
fn crowded_frame(count: usize) -> String {
    let variables: String = (0..count).map(|index| format!("int v{index} = n; ")).collect();
    let branches = "if (n) n++; ".repeat(count);
    format!(
        "static inline __attribute__((always_inline)) int many(int n) {{ {variables}{branches}return n; }}
        int twice(int n) {{ return many(many(n)); }}"
    )
}

#[test]
fn debug_information_never_changes_the_code() {
    let programs = [PROGRAM, include_str!("../../programs/struct_passing.c"), include_str!("../../programs/varargs.c")];
    let crowded = [60, 160].map(crowded_frame);
    let programs = programs.into_iter().chain(crowded.iter().map(String::as_str));
    for (source, level) in programs.flat_map(|source| [(source, "-O0"), (source, "-O2")]) {
        let [plain, described] = ["", "-g"].map(|flag| {
            let mut session = Session::new(Config { optimize: level == "-O2", ..Config::default() }).unwrap();
            let object = build(&mut session, bitcode(source, &format!("{level} {flag}"))).object;
            object::File::parse(&object[..]).unwrap().section_by_name(".text").unwrap().data().unwrap().to_vec()
        });
        assert!(!plain.is_empty() && plain == described, "{level}:\n{source}");
    }
}

#[test]
fn moving_lines_and_renaming_variables_compiles_nothing() {
    let mut session = Session::new(Config::default()).unwrap();
    assert_eq!(build(&mut session, bitcode(PROGRAM, "-O2 -g")).stats.compiled, 1);
    let edited = PROGRAM.replace(";\n", "; // why\n\n").replace("    ", "\t").replace("step", "stride");
    let edited = bitcode(&format!("struct Added {{ char c; }} added;\n{edited}"), "-O2 -g");
    let again = build(&mut session, edited.clone());
    assert_eq!((again.stats.optimized, again.stats.compiled), (0, 0));
    assert!(again.object == build(&mut Session::new(Config::default()).unwrap(), edited).object);
}

#[test]
fn the_text_keeps_the_whole_model() {
    let classes = "namespace n { template <class T, int N> struct Base { T t[N]; static const int k = -2; int get(); };
        template <class T, int N> int Base<T, N>::get() { return t[k + 2]; } }
        struct Derived : private n::Base<char, 2> { using Base::get; int Derived::*member; };
        int f(Derived &d) { using namespace n; enum class Local { A } l{}; return d.get() + int(l); }";
    for input in [bitcode(PROGRAM, "-O2 -g"), compile(CLANG, "x.cc", classes, "-O2 -g -fno-exceptions")] {
        let module = weir_llvm::read(input).unwrap();
        let read_back = parse("x.ssa", &printed(&module)).unwrap_or_else(|error| panic!("{error}"));
        assert!(module.debug_info.is_some());
        assert_eq!(read_back.debug_info, module.debug_info);
        for ((_, old), (_, new)) in module.bodies().zip(read_back.bodies()) {
            assert_eq!(new.source, old.source);
        }
    }
}

#[test]
fn wrong_debug_lines_are_refused() {
    let start = "func @f() {\n Return !0\n}\ndebug unit file=main\ndebug main = file \"a.c\"\n";
    for (lines, message) in [
        ("debug t = pointer", "DWARF has no such tag"),
        ("debug t = typedef type=u", "there is no debug node `u`"),
        ("debug t = typedef parent=@f[1]\ndebug func @f {\n}", "this scope or variable"),
        ("debug func @g {\n}", "a function that is defined here"),
        ("debug func @f {\n !1 line=2\n}", "no such position"),
        ("debug func @f {\n var0\n}", "no such variable"),
        ("debug func @f {\n scope 1 in=1\n}", "no earlier line defines this scope"),
    ] {
        assert_mentions(&parse("x.ssa", &format!("{start}{lines}")).unwrap_err().to_string(), &[message]);
    }
}

#[test]
fn a_built_function_carries_its_source() {
    let describe = |line| {
        let mut source = FunctionSource::new(Node::named(dw::DW_TAG_subprogram, "f"));
        let mut f = Function::new(weir_targets::host(), Signature::new(&[], &[]));
        let (mut b, _) = Builder::start(&mut f);
        b.begin_statement(source.positions.push(Position { line, scope: ScopeId::FUNCTION, ..Position::default() }));
        b.ret(&[]);
        Body::with_source(f, source)
    };
    let (first, moved) = (describe(3), describe(4));
    assert!(first.fingerprint == moved.fingerprint && first.source != moved.source);
    assert_mentions(&first.decoder.decode(weir_targets::host()).unwrap().to_string(), &["statement !0", "!0\n}"]);
}

#[test]
fn a_deep_chain_of_types_is_read() {
    const DEPTH: usize = 20_000;
    let links: String = (0..DEPTH).map(|n| format!("struct s{} {{ struct s{n} *p; }} v{n};\n", n + 1)).collect();
    let module = weir_llvm::read(bitcode(&links, "-g")).unwrap();
    assert_eq!(module.debug_info.unwrap().globals.len(), DEPTH);
}

#[test]
fn damaged_metadata_gives_an_error_or_valid_functions() {
    let intact = bitcode(PROGRAM, "-O2 -g");
    let mut refused = 0;
    for at in (0..intact.len()).step_by(11) {
        let mut damaged = intact.clone();
        damaged[at] ^= 1 << (at % 8);
        match weir_llvm::read(damaged) {
            Ok(module) => {
                let functions = module.bodies().filter_map(|(_, body)| body.decoder.decode(weir_targets::host()).ok());
                functions.for_each(|f| verify(&f).unwrap_or_else(|error| panic!("byte {at}: {error}")));
            }
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 0);
}
