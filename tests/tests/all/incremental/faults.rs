//! No fault of the store fails a build or changes its object.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use fastrand::Rng;
use tempfile::tempdir;
use weir_driver::{Config, Store};
use weir_tests::sandbox::{Expect, Sandbox, WEIR};

use super::{build, config, many_functions};

const FUNCTIONS: usize = 60;

fn clean_object(version: usize) -> Vec<u8> {
    build(config(None), many_functions(FUNCTIONS, version)).object.to_vec()
}

/// Builds through the store in `folder`, checks the object, and says how many functions were compiled.
#[track_caller]
fn compiled_with(folder: &Path, expected: &[u8]) -> usize {
    let build = build(config(Some(folder)), many_functions(FUNCTIONS, 0));
    assert!(*build.object == expected);
    build.stats.compiled
}

#[test]
fn a_damaged_store_gives_the_right_object_and_mends_itself() {
    let (folder, expected) = (tempdir().unwrap(), clean_object(0));
    compiled_with(folder.path(), &expected);
    let path = Store::new(folder.path()).stats().unwrap().path;
    let sound = fs::read(&path).unwrap();
    let mut rng = Rng::with_seed(1);
    for round in 0..150 {
        let mut bytes = sound.clone();
        match round % 6 {
            0 => bytes.truncate(rng.usize(..sound.len())),
            1 => rng.fill(&mut bytes[rng.clone().usize(..sound.len())..]),
            // The file's header, the schema, and anywhere.
            2 => bytes[rng.usize(..108)] ^= 1 << rng.u8(..8),
            3 => bytes[rng.usize(3850..4096)] ^= 1 << rng.u8(..8),
            _ => (0..rng.u8(1..40)).for_each(|_| bytes[rng.usize(..sound.len())] ^= 1 << rng.u8(..8)),
        }
        fs::write(&path, bytes).unwrap();
        // Damage that shows only on writing costs the entries that the same build had still read.
        let is_mended = (0..4).any(|_| compiled_with(folder.path(), &expected) == 0);
        assert!(is_mended, "round {round}");
    }
}

#[test]
fn a_store_that_cannot_be_made_is_left_out() {
    let (folder, expected) = (tempdir().unwrap(), clean_object(0));
    fs::write(folder.path().join("file"), "").unwrap();
    assert_eq!(compiled_with(&folder.path().join("file/store"), &expected), FUNCTIONS);
}

#[test]
fn eviction_keeps_the_limit_and_what_is_in_use() {
    const LIMIT: u64 = 400_000;
    let folder = tempdir().unwrap();
    let limited = || Config { store_limit: LIMIT, ..config(Some(folder.path())) };
    build(limited(), many_functions(FUNCTIONS, 0));
    for version in 1..40 {
        build(limited(), many_functions(FUNCTIONS, version));
        assert_eq!(build(limited(), many_functions(FUNCTIONS, 0)).stats.compiled, 0, "after version {version}");
    }
    assert!(Store::new(folder.path()).stats().unwrap().bytes < LIMIT + LIMIT / 4);
    assert_eq!(build(limited(), many_functions(FUNCTIONS, 1)).stats.compiled, FUNCTIONS);
}

/// A folder with the files `0.ssa`, `1.ssa` and so on.
fn project(versions: usize) -> Sandbox {
    let sandbox = Sandbox::new(&[]);
    (0..versions).for_each(|version| sandbox.write(&format!("{version}.ssa"), many_functions(FUNCTIONS, version)));
    sandbox
}

fn weir_build(sandbox: &Sandbox, version: usize, output: &str) -> Command {
    sandbox.weir(&format!("build {version}.ssa -o {output}"))
}

fn last_compiled(sandbox: &Sandbox) -> u64 {
    sandbox.stats().last().unwrap()["compiled"].as_u64().unwrap()
}

#[test]
fn sixteen_builds_share_one_store() {
    let sandbox = project(4);
    let start = |index: usize| weir_build(&sandbox, index % 4, &format!("{index}.o")).spawn().unwrap();
    let children: Vec<_> = (0..16).map(start).collect();
    for (index, mut child) in children.into_iter().enumerate() {
        assert!(child.wait().unwrap().success());
        assert!(sandbox.bytes(&format!("{index}.o")) == clean_named(&sandbox, index % 4));
    }
    weir_build(&sandbox, 0, "again.o").succeeds();
    assert_eq!(last_compiled(&sandbox), 0);
}

/// The object that the command makes without a store.
fn clean_named(sandbox: &Sandbox, version: usize) -> Vec<u8> {
    weir_build(sandbox, version, "clean.o").arg("--no-cache").succeeds();
    sandbox.bytes("clean.o")
}

#[test]
fn a_killed_build_harms_nothing() {
    const ROUNDS: usize = 40;
    let sandbox = project(ROUNDS + 1);
    let mut first = weir_build(&sandbox, ROUNDS, "first.o");
    let start = Instant::now();
    first.succeeds();
    let duration = start.elapsed();
    let journal = sandbox.path("store/store.sqlite-journal");
    for version in 0..ROUNDS {
        let output = format!("{version}.o");
        let mut child = weir_build(&sandbox, version, &output).spawn().unwrap();
        // Half of the kills are spread over a build, and half aim at its write to the store.
        if version % 2 == 0 {
            std::thread::sleep(duration * version as u32 / ROUNDS as u32);
        } else {
            while !journal.exists() && child.try_wait().unwrap().is_none() {}
        }
        child.kill().unwrap();
        child.wait().unwrap();
        let expected = clean_named(&sandbox, version);
        assert!(fs::read(sandbox.path(&output)).ok().is_none_or(|object| object == expected));
        weir_build(&sandbox, version, &output).succeeds();
        assert!(sandbox.bytes(&output) == expected);
    }
    first.succeeds();
    assert_eq!(last_compiled(&sandbox), 0);
}

#[test]
fn a_store_that_cannot_grow_still_serves() {
    let sandbox = project(2);
    weir_build(&sandbox, 0, "0.o").succeeds();
    // Writes past a limit on file size fail as on a full disk. The object is smaller than the store.
    let size = fs::metadata(sandbox.path("store/store.sqlite")).unwrap().len();
    let script = format!("trap '' XFSZ; exec prlimit --fsize={size} \"$0\" build 1.ssa -o 1.o");
    for _ in 0..2 {
        sandbox.command("sh", "-c").arg(&script).arg(&*WEIR).succeeds();
        assert_eq!(last_compiled(&sandbox), FUNCTIONS as u64);
    }
    assert!(sandbox.bytes("1.o") == clean_named(&sandbox, 1));
    weir_build(&sandbox, 0, "0.o").succeeds();
    assert_eq!(last_compiled(&sandbox), 0);
}

#[test]
fn a_read_only_store_still_serves() {
    let sandbox = project(2);
    weir_build(&sandbox, 0, "0.o").succeeds();
    let set_mode = |name, mode| fs::set_permissions(sandbox.path(name), Permissions::from_mode(mode)).unwrap();
    set_mode("store/store.sqlite", 0o444);
    set_mode("store", 0o555);
    for (version, compiled) in [(1, FUNCTIONS), (1, FUNCTIONS), (0, 0)] {
        let input = format!("{version}.ssa");
        without_roots_rights(&sandbox).args(["build", &input, "-o", "out.o"]).succeeds();
        assert_eq!(last_compiled(&sandbox), compiled as u64);
        assert!(sandbox.bytes("out.o") == clean_named(&sandbox, version));
    }
    set_mode("store", 0o755);
}

#[test]
fn a_store_that_another_process_keeps_locked_still_serves_and_shares() {
    let sandbox = project(2);
    weir_build(&sandbox, 0, "0.o").succeeds();
    let holder = rusqlite::Connection::open(sandbox.path("store/store.sqlite")).unwrap();
    holder.execute_batch("BEGIN EXCLUSIVE; DELETE FROM entries WHERE id = 1").unwrap();
    let check = |version, compiled: usize| {
        weir_build(&sandbox, version, "out.o").succeeds();
        assert_eq!(last_compiled(&sandbox), compiled as u64);
        assert!(sandbox.bytes("out.o") == clean_named(&sandbox, version));
    };
    [(0, 0), (1, FUNCTIONS), (1, 0)].into_iter().for_each(|(version, compiled)| check(version, compiled));
    drop(holder);
    check(0, 0);
    assert_eq!(fs::read_dir(sandbox.path("store/spool")).unwrap().count(), 0);
    check(1, 0);
}

#[test]
fn a_damaged_entry_costs_only_itself() {
    let (folder, expected) = (tempdir().unwrap(), clean_object(0));
    compiled_with(folder.path(), &expected);
    let file = rusqlite::Connection::open(Store::new(folder.path()).stats().unwrap().path).unwrap();
    // Keys differ between builds of Weir. A function's has its summary and its code, and any other has one entry.
    let of_function = "SELECT key FROM entries GROUP BY key HAVING count(*) = 2 LIMIT 1";
    let damaged = file.execute(&format!("UPDATE entries SET data = zeroblob(99) WHERE key = ({of_function})"), []);
    assert_eq!(damaged.unwrap(), 2);
    assert_eq!([(); 2].map(|()| compiled_with(folder.path(), &expected)), [1, 0]);
}

#[test]
fn a_limit_on_file_size_fails_no_build() {
    let sandbox = project(2);
    weir_build(&sandbox, 0, "0.o").succeeds();
    sandbox.command("prlimit", "--fsize=20000").arg(&*WEIR).args(["build", "1.ssa"]).succeeds();
    assert!(sandbox.bytes("1.o") == clean_named(&sandbox, 1));
}

#[test]
fn a_store_that_is_anothers_is_read_and_stays() {
    let sandbox = project(2);
    weir_build(&sandbox, 0, "0.o").succeeds();
    fs::set_permissions(sandbox.path("store/store.sqlite"), Permissions::from_mode(0o444)).unwrap();
    let earlier = sandbox.bytes("store/store.sqlite");
    without_roots_rights(&sandbox).args(["build", "1.ssa"]).succeeds();
    assert!(sandbox.bytes("store/store.sqlite") == earlier);
}

#[test]
fn the_default_store_is_private_and_a_chosen_one_follows_the_umask() {
    let sandbox = project(1);
    let build = || {
        let mut shell = sandbox.command("sh", "-c");
        shell.arg("umask 002; exec \"$0\" build 0.ssa").arg(&*WEIR).env("XDG_CACHE_HOME", sandbox.path("cache"));
        shell
    };
    build().succeeds();
    build().env_remove("WEIR_CACHE_DIR").succeeds();
    let mode = |name| fs::metadata(sandbox.path(name)).unwrap().mode() & 0o777;
    assert_eq!(["cache/weir", "store", "store/store.sqlite"].map(mode), [0o700, 0o775, 0o664]);
}

/// `weir`, bound by the modes of files. Root ignores them unless it gives up that right.
fn without_roots_rights(sandbox: &Sandbox) -> Command {
    let is_root = fs::metadata(sandbox.path("store")).unwrap().uid() == 0;
    let (launcher, options) = if is_root { ("setpriv", "--bounding-set=-dac_override") } else { ("env", "") };
    let mut command = sandbox.command(launcher, options);
    command.arg(&*WEIR);
    command
}
