//! What Rust asks of a back end beyond plain code.

use weir_tests::sandbox::{Expect, Sandbox, assert_mentions};

use crate::languages::cargo;

fn package(files: &[(&str, &str)], manifest: &str) -> Sandbox {
    let sandbox = Sandbox::new(files);
    sandbox
        .write("Cargo.toml", format!("[package]\nname = \"a\"\nversion = \"0.1.0\"\nedition = \"2021\"\n{manifest}"));
    sandbox
}

#[test]
fn used_statics_and_assembly_work() {
    let main = r#"
        use std::arch::{asm, global_asm, naked_asm};
        #[used] #[link_section = "plugins"] static A: u32 = 1;
        #[used] #[link_section = "plugins"] static B: u32 = 2;
        global_asm!(".globl add1", "add1: // a comment", "mov rax, rdi", "inc rax", "ret");
        extern "C" fn twice(x: u64) -> u64 { 2 * x }
        #[unsafe(naked)] extern "C" fn naked(_: u64) -> u64 { naked_asm!("lea rdi, [rdi + 1]", "jmp {}", sym twice) }
        extern "C" { fn add1(x: u64) -> u64; static __start_plugins: u32; static __stop_plugins: u32; }
        #[inline(never)] fn misalignment() -> u64 {
            let stack: u64;
            unsafe { asm!("mov {}, rsp // no `nostack`", out(reg) stack) };
            stack % 16
        }
        fn main() {
            let plugins = (&raw const __stop_plugins as usize - &raw const __start_plugins as usize) / 4;
            print!("{plugins} {} {} {}", unsafe { add1(41) }, naked(20), misalignment());
        }"#;
    assert_eq!(cargo(&package(&[("src/main.rs", main)], ""), "run -q --release").succeeds(), "2 42 42 0");
}

#[test]
fn a_named_cpu_decides_how_vectors_are_passed() {
    let library = "use std::arch::x86_64::*;
        #[no_mangle] pub extern \"C\" fn twice(v: __m256i) -> __m256i { unsafe { _mm256_add_epi32(v, v) } }";
    let sandbox = package(&[("src/lib.rs", library)], "");
    cargo(&sandbox, "rustc -q --release -- -C target-cpu=haswell --emit=asm=a.s,obj=a.o").succeeds();
    assert_mentions(&sandbox.read("a.s"), &["twice:", "%ymm0, %ymm0, %ymm0"]);
    assert_mentions(&sandbox.command("nm", "a.o").succeeds(), &["T twice"]);
    assert_mentions(&cargo(&sandbox, "rustc -q -- -C remark=all").fails(101), &["`-C remark=all`"]);
}

#[test]
fn unused_functions_need_none_of_their_symbols() {
    let library = "extern \"C\" { fn absent() -> i32; }
        #[no_mangle] pub extern \"C\" fn entry() -> i32 { unsafe { absent() } }
        #[inline(never)] pub fn unused() -> i32 { 7 }
        #[inline(never)] pub fn used() -> i32 { 42 }";
    let sandbox = package(&[("src/lib.rs", library), ("src/main.rs", "fn main() { print!(\"{}\", a::used()) }")], "");
    assert_eq!(cargo(&sandbox, "run -q").succeeds(), "42");
    cargo(&sandbox, "rustc -q --bin a -- -C link-dead-code -C link-arg=-Wl,--defsym=absent=main").succeeds();
    assert_mentions(&sandbox.command("nm", "-C target/weir/debug/a").succeeds(), &["a::unused"]);
}

#[test]
fn a_program_without_std_needs_no_unwinding_under_lto() {
    let manifest = "[package]\nname = \"a\"\nedition = \"2021\"\n[profile.release]\npanic = \"abort\"\nlto = true\n";
    let main = "#![no_std] #![no_main]
        #[link(name = \"c\")] extern \"C\" { fn printf(format: *const u8, ...) -> i32; }
        #[panic_handler] fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }
        #[no_mangle] extern \"C\" fn main(count: i32) -> i32 { unsafe { printf(b\"%d\\0\".as_ptr(), [1, 2, 3][count as usize]) }; 0 }";
    let sandbox = Sandbox::new(&[("Cargo.toml", manifest), ("src/main.rs", main)]);
    assert_eq!(sandbox.weir("cargo run --release").succeeds(), "2");
}

#[test]
fn a_build_script_learns_whether_assembly_compiles() {
    let script = r##"
        use std::{env::var, process::Command};
        fn compiles(instruction: &str) -> bool {
            let folder = var("OUT_DIR").unwrap();
            let probe = format!("{folder}/probe.rs");
            std::fs::write(&probe, format!("pub unsafe fn f() {{ core::arch::asm!({instruction:?}) }}")).unwrap();
            let mut rustc = Command::new(var("RUSTC_WRAPPER").unwrap());
            rustc.arg(var("RUSTC").unwrap()).args(["--edition=2021", "--crate-name=probe", "--crate-type=lib"]);
            rustc.args(["--out-dir", &folder, &probe]).output().unwrap().status.success()
        }
        fn main() { println!("cargo:rustc-env=FOUND={} {}", compiles("nop"), compiles("no_such_instruction")); }"##;
    let main = r#"fn main() { print!(env!("FOUND")); }"#;
    let sandbox = package(&[("build.rs", script), ("src/main.rs", main)], "");
    assert_eq!(cargo(&sandbox, "run --release").succeeds(), "true false");
}

#[test]
fn an_edit_in_the_dev_profile_compiles_only_its_units() {
    let module = |name: &str, value: u32| format!("pub mod {name} {{ pub fn get() -> u32 {{ {value} }} }}\n");
    let main = "fn main() { print!(\"{}\", a::left::get() + a::right::get()) }";
    let sandbox = package(&[("src/main.rs", main)], "");
    let run = |right: u32| {
        sandbox.write("src/lib.rs", module("left", 40) + &module("right", right));
        _ = std::fs::remove_file(sandbox.path("units"));
        let mut cargo = sandbox.weir("cargo run --quiet");
        cargo.env_remove("CARGO_TARGET_DIR").env("CARGO_INCREMENTAL", "1").env("WEIR_STATS", sandbox.path("units"));
        (cargo.succeeds(), sandbox.read("units").lines().filter(|line| line.contains("rlib")).count())
    };
    assert_eq!([run(2), run(3), run(2)], [("42".into(), 2), ("43".into(), 1), ("42".into(), 1)]);
}
