//! `WEIR_FALLBACK=1`.

use weir_tests::sandbox::{Expect, Sandbox, assert_mentions};

const REFUSED: &str = "#warning mind\n__attribute__((regcall)) int odd(int x) { return x - 1; }\nint other(void);\nint main(void) { return odd(other()); }\n";
const PLAIN: &str = "int other(void) { return 1; }\n";

#[test]
fn llvm_compiles_only_what_is_refused_and_only_when_asked() {
    let sandbox = Sandbox::new(&[("refused.c", REFUSED), ("plain.c", PLAIN), ("broken.c", "int x = ;")]);
    assert_mentions(&sandbox.weir("cc -O2 refused.c plain.c").fails(1), &["regcall", "WEIR_FALLBACK=1"]);
    assert!(!sandbox.weir("cc -c broken.c").fails(1).contains("WEIR_FALLBACK"));

    let said = sandbox.weir("cc -O2 refused.c plain.c").env("WEIR_FALLBACK", "1").fails(0);
    assert_eq!([said.matches("weir: warning").count(), said.matches("warning: mind").count()], [1, 1], "{said}");
    assert_mentions(&said, &["regcall", "LLVM compiles it"]);
    sandbox.run("a.out");
    let stats = sandbox.stats();
    assert_eq!([&stats[1]["fallback"], &stats[2]["fallback"]], [&true.into(), &serde_json::Value::Null]);

    sandbox.weir("cc -O2 -c refused.c").fails(1);
    let said = sandbox
        .weir("cc -fxray-instrument -fxray-instruction-threshold=1 -c plain.c")
        .env("WEIR_FALLBACK", "1")
        .fails(0);
    assert_mentions(&said, &["`-fxray-instr"]);
    assert_mentions(&sandbox.tool("objdump", "-h plain.o").succeeds(), &["xray_instr_map"]);
    assert!(!sandbox.weir("cc -c broken.c").env("WEIR_FALLBACK", "1").fails(1).contains("LLVM"));
}

#[test]
fn a_crate_falls_back_too() {
    let main = "#[inline(never)] fn deep() { std::hint::black_box(&mut [0u8; 1 << 31]); }\n\
        fn main() { if std::env::args().len() > 1 { deep() } else { println!(\"true\") } }";
    let manifest = "[package]\nname = \"odd\"\nversion = \"0.1.0\"\nedition = \"2024\"\n";
    let sandbox = Sandbox::new(&[("Cargo.toml", manifest), ("src/main.rs", main)]);
    let said = sandbox.weir("cargo build --release").fails(101);
    assert_mentions(
        &said,
        &["error: a stack frame above 1 GiB is not supported, in function `odd::deep`", "WEIR_FALLBACK=1"],
    );
    assert!(!said.contains("linking with"), "{said}");
    assert_eq!(sandbox.weir("cargo run --release").env("WEIR_FALLBACK", "1").succeeds(), "true\n");
    assert!(sandbox.stats().iter().any(|line| line["fallback"] == true));
}
