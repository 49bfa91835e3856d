//! Caches of whole objects: a second user compiles nothing, and a new Weir or clang compiles all again.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::{FILES, Server, Team, Upgrade, User};
use crate::corpus::copy_folder;
use crate::process::Run;
use crate::{checkout, tools};

/// `build` says how many files Weir compiled for a user, of `all`.
fn check_sharing(team: &Team, users: &[User; 2], all: usize, build: impl Fn(&User) -> Result<usize>) -> Result<()> {
    let counts = [build(&users[0])?, build(&users[1])?];
    ensure!(counts == [all, 0], "the first and the second user compiled {counts:?} of {all} files");
    for upgrade in [Upgrade::Weir, Upgrade::Clang] {
        team.upgrade(upgrade)?;
        let count = build(&users[1])?;
        ensure!(count == all, "after an upgrade of {upgrade:?}, only {count} of {all} files were compiled again");
    }
    Ok(())
}

pub fn check_ccache(team: &Team) -> Result<()> {
    tools::install([("redis-server", "redis-server")].into_iter())?;
    let redis = Server::start(|port| {
        let mut redis = Command::new("redis-server");
        redis.current_dir(team.root.path()).args(["--bind", "127.0.0.1", "--save", "", "--port", port]);
        redis
    })?;
    let remote = format!("redis://127.0.0.1:{}|connect-timeout=5000|operation-timeout=20000", redis.port);
    let users = [team.user("first", false)?, team.user("second", true)?];
    check_sharing(team, &users, FILES, |user| {
        team.build(user, &mut team.make(user, "ccache", &[("CCACHE_REMOTE_STORAGE", &remote)]))
    })
}

fn start_sccache(team: &Team, owner: &User) -> Result<Server> {
    tools::install([("sccache", "sccache")].into_iter())?;
    Server::start(|port| {
        let mut server = team.command(owner, "sccache");
        server.envs([("SCCACHE_START_SERVER", "1"), ("SCCACHE_NO_DAEMON", "1"), ("SCCACHE_SERVER_PORT", port)]);
        server
    })
}

pub fn check_sccache(team: &Team) -> Result<()> {
    let users = [team.user("first", false)?, team.user("second", false)?];
    let server = start_sccache(team, &users[0])?;
    let port = server.port.to_string();
    check_sharing(team, &users, FILES, |user| {
        team.build(user, &mut team.make(user, "sccache", &[("SCCACHE_SERVER_PORT", &port)]))
    })
}

/// Sccache keeps what rustc makes of each library, and Weir compiles that when the program is linked.
pub fn check_cargo(team: &Team) -> Result<()> {
    let users = [team.user("first", false)?, team.user("second", false)?];
    let server = start_sccache(team, &users[0])?;
    let port = ("SCCACHE_SERVER_PORT", server.port.to_string());
    let mut programs = Vec::new();
    for user in &users {
        let package = user.home.join("package");
        copy_folder(&checkout().join("benches/programs"), &package)?;
        let mut cargo = Command::new(team.program("weir"));
        cargo.current_dir(&package).env_remove("CARGO_TARGET_DIR").env("RUSTC_WRAPPER", "sccache").envs([port.clone()]);
        cargo
            .env("WEIR_CACHE_DIR", user.home.join("store"))
            .args(["cargo", "build", "--release", "--locked", "--bin", "sha512"])
            .run()?;
        programs.push(fs::read(package.join("target/weir/release/sha512"))?);
    }
    let stats = Command::new("sccache").envs([port]).args(["--show-stats", "--stats-format=json"]).run()?;
    let stats: serde_json::Value = serde_json::from_str(&stats)?;
    let [hits, misses] =
        ["cache_hits", "cache_misses"].map(|kind| stats["stats"][kind]["counts"]["Rust"].as_u64().unwrap_or(0));
    ensure!(2 * hits > misses, "the second checkout had {hits} hits, and both had {misses} misses");
    ensure!(programs[0] == programs[1], "the two programs differ");
    Ok(())
}

/// Bazel would download these. Each has its name, and its folder in a package of Debian.
const BAZEL_REPOSITORIES: [(&str, &str, &str); 2] = [
    ("rules_java", "/usr/share/bazel/rules/java", "bazel-rules-java"),
    ("bazel_skylib", "/usr/share/bazel/tools/skylib", "bazel-skylib"),
];

/// Debian's `rules_cc` is too new for its Bazel, which has those rules built in and needs only their names.
fn write_rules_of_cxx(folder: &Path) -> Result<()> {
    const RULES: [&str; 6] = ["binary", "library", "import", "test", "toolchain", "toolchain_suite"];
    let rules = RULES.map(|rule| format!("def cc_{rule}(**attributes):\n    native.cc_{rule}(**attributes)\n"));
    fs::create_dir_all(folder.join("cc"))?;
    let files = [("WORKSPACE", ""), ("cc/BUILD", ""), ("cc/defs.bzl", &rules.concat())];
    Ok(files.iter().try_for_each(|(name, text)| fs::write(folder.join(name), text))?)
}

/// Runs the commands of the manual, with a cache on disk that two workspaces share.
pub fn check_bazel(team: &Team) -> Result<()> {
    let repositories = BAZEL_REPOSITORIES.map(|(_, folder, package)| (folder, package));
    tools::install([("bazel", "bazel-bootstrap")].into_iter().chain(repositories))?;
    let overrides =
        BAZEL_REPOSITORIES.map(|(name, folder, _)| format!("--override_repository={name}={folder}")).join(" ");
    let manual = fs::read_to_string(checkout().join("docs/teams.md"))?;
    let section = manual.split_once("### Bazel").and_then(|(_, rest)| rest.split("```").nth(1)?.strip_prefix("sh"));
    let commands = section.context("the manual has no commands for Bazel")?;
    let users = [team.user("first", false)?, team.user("second", false)?];
    let (cache, log) = (team.root.path().join("bazel-cache"), team.root.path().join("log"));
    let rules = team.root.path().join("rules_cc");
    write_rules_of_cxx(&rules)?;
    for user in &users {
        copy_folder(&checkout().join("tests/programs/adopted"), &user.home.join("workspace"))?;
        let options = format!(
            "startup --batch\nbuild --disk_cache={} --execution_log_json_file={} {overrides} --override_repository=rules_cc={}\n",
            cache.display(),
            log.display(),
            rules.display()
        );
        fs::write(user.home.join(".bazelrc"), options)?;
    }
    check_sharing(team, &users, 2, |user| {
        let workspace = user.home.join("workspace");
        team.command(user, "sh").current_dir(&workspace).env("USER", "builder").args(["-ec", commands]).run()?;
        let printed = Command::new(workspace.join("bazel-bin/hello")).run()?;
        ensure!(printed == "hello 42\n", "the program printed {printed:?}");
        let actions = serde_json::Deserializer::from_reader(fs::File::open(&log)?).into_iter::<serde_json::Value>();
        Ok(actions
            .flatten()
            .filter(|action| action["mnemonic"] == "CppCompile" && action["remoteCacheHit"] != true)
            .count())
    })
}
