//! What a team needs: the manual's commands, the same bytes everywhere, and caches that are never stale.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use weir_tests::sandbox::{CLANG, Expect, Sandbox, WEIR, assert_mentions, built};

/// A shell in which `weir-cc` is on the path.
fn shell(sandbox: &Sandbox, script: &str) -> Command {
    static BUILT: std::sync::Once = std::sync::Once::new();
    BUILT.call_once(|| ["weir-cc", "weir-cxx"].into_iter().for_each(|name| _ = built("--bin", name)));
    let mut shell = sandbox.command("sh", "-ec");
    let path = format!("{}:{}", WEIR.with_file_name("").display(), std::env::var("PATH").unwrap());
    shell.arg(script).env("PATH", path).env_remove("CARGO_TARGET_DIR");
    shell
}

fn project() -> Sandbox {
    let sandbox = Sandbox::new(&[]);
    sandbox.command("cp", "-R").arg(concat!(env!("CARGO_MANIFEST_DIR"), "/programs/adopted/.")).arg(".").succeeds();
    sandbox
}

#[test]
fn the_manuals_commands_build_with_weir() {
    let systems =
        [("make", "hello"), ("CMake", "build/hello"), ("Meson", "build/hello"), ("cargo", "target/weir/release/hello")];
    for (system, program) in systems {
        let sandbox = project();
        sandbox.write("Cargo.toml", "[package]\nname = 'hello'\nedition = '2024'\n[workspace]");
        sandbox.write("src/main.rs", r#"fn main() { println!("hello 42"); }"#);
        let section = include_str!("../../../docs/teams.md").split_once(&format!("### {system}")).unwrap().1;
        shell(&sandbox, section.split("```").nth(1).unwrap().strip_prefix("sh").unwrap()).succeeds();
        assert_eq!(sandbox.run(program), "hello 42\n");
        assert_mentions(&sandbox.read("stats"), &["hello"]);
    }
}

#[test]
fn ccache_notices_a_new_clang_and_a_worker_refuses_another() {
    let sandbox = project();
    let use_clang = |comment: &str| {
        sandbox.write("clang", format!("#!/bin/sh\n# {comment}\nexec {CLANG} \"$@\"\n"));
        std::fs::set_permissions(sandbox.path("clang"), std::fs::Permissions::from_mode(0o755)).unwrap();
    };
    let run = |script: &str| {
        let mut command = shell(&sandbox, script);
        command.env("WEIR_CLANG", sandbox.path("clang")).env("CCACHE_DIR", sandbox.path("ccache"));
        command
    };
    sandbox.command("touch", "-d 2020-01-01 answer.c").succeeds();
    for (version, compiled) in [("old", 1), ("old", 1), ("new", 2), ("new", 2)] {
        use_clang(version);
        run("ccache weir-cc -O2 -c answer.c").succeeds();
        assert_eq!(sandbox.stats().len(), compiled);
    }
    // Under this name, a shell passes for the client of a farm.
    run("cp /bin/sh distcc; ./distcc -c 'weir-cc -E answer.c -o answer.i; true'; weir-cc -c answer.i").succeeds();
    use_clang("newer");
    assert_mentions(&run("weir-cc -c answer.i").fails(1), &["another Weir or clang"]);
    assert!(!run("weir-cc -E answer.c").succeeds().contains("weir"));
}

#[test]
fn two_checkouts_give_the_same_bytes() {
    let build = |folder: &str, threads: u32| {
        let sandbox = project();
        let script = format!(
            "mkdir -p {folder}; cp *.c *.cc {folder}; cd {folder}; export WEIR_JOBS={threads}
            weir-cxx -O2 -g -ffile-prefix-map=$PWD=. -c $PWD/hello.cc; weir-cc -Og -g -ffile-prefix-map=$PWD=. -c answer.c
            weir-cxx -O2 -g -flto -ffile-prefix-map=$PWD=. hello.cc answer.o -o hello"
        );
        shell(&sandbox, &script).succeeds();
        ["hello.o", "answer.o", "hello"].map(|file| sandbox.bytes(&format!("{folder}/{file}")))
    };
    assert!(build("a", 1) == build("another/checkout", 3));
}

#[test]
fn a_store_that_is_restored_elsewhere_serves_and_counts() {
    let sandbox = project();
    sandbox.weir("cc -O2 -c answer.c").succeeds();
    assert_mentions(&sandbox.weir("cache stats --reset").succeeds(), &["hits     0", "misses   1"]);
    sandbox.command("cp", "-R store restored").succeeds();
    let restored = |arguments: &str| {
        let mut weir = sandbox.weir(arguments);
        weir.env("WEIR_CACHE_DIR", sandbox.path("restored")).env("WEIR_CACHE_LIMIT", "300M");
        weir
    };
    restored("cc -O2 -c answer.c").succeeds();
    let stats = restored("cache stats --json").json();
    assert_eq!(["hits", "misses", "limit"].map(|name| stats[name].as_u64().unwrap()), [1, 0, 300 << 20]);
    assert!(stats["seconds_saved"].as_f64() > Some(0.0));
    assert_mentions(
        &restored("cc -c answer.c").env("WEIR_CACHE_LIMIT", "lots").fails(1),
        &["WEIR_CACHE_LIMIT", "`lots`"],
    );
}

#[test]
fn the_doctor_names_the_tools_and_what_to_install() {
    let sandbox = Sandbox::new(&[("old-clang", "#!/bin/sh\necho Debian clang version 14.0.6")]);
    assert_mentions(&sandbox.weir("doctor").succeeds(), &["clang version 22", "/as (", "/ld (", "rustc 1.", "store"]);
    std::fs::set_permissions(sandbox.path("old-clang"), std::fs::Permissions::from_mode(0o755)).unwrap();
    let answer = sandbox.weir("doctor").env("WEIR_CLANG", sandbox.path("old-clang")).env("PATH", "").output().unwrap();
    assert_eq!(answer.status.code(), Some(1));
    assert_mentions(
        &String::from_utf8_lossy(&answer.stdout),
        &["14.0.6`", "install clang-22", "install binutils", "rustup"],
    );
}
