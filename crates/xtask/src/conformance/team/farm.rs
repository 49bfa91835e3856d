//! Two workers of distcc give the bytes of a local build, also when one dies or has another toolchain.

use std::fs;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::{FILES, Server, Team, User};
use crate::tools;

pub fn check_distcc(team: &Team) -> Result<()> {
    tools::install([("distccd", "distcc")].into_iter())?;
    let allowed = team.root.path().join("compilers");
    fs::write(&allowed, format!("{}\n{}\n", team.program("weir-cc").display(), team.program("weir-cxx").display()))?;
    let start = |worker: &User, clang: &str| {
        Server::start(|port| {
            let mut daemon = team.command(worker, "distccd");
            daemon.env("DISTCC_CMDLIST", &allowed).env("WEIR_CLANG", clang).args([
                "--daemon",
                "--no-detach",
                "--log-stderr",
            ]);
            daemon.args([
                "--listen",
                "127.0.0.1",
                "--allow",
                "127.0.0.1",
                "--jobs",
                "2",
                "--nice",
                "0",
                "--port",
                port,
            ]);
            daemon
        })
    };
    let (client, workers) = (team.user("client", false)?, [team.user("first", true)?, team.user("second", true)?]);
    let (first, second) = (start(&workers[0], tools::CLANG.name)?, start(&workers[1], tools::CLANG.name)?);
    let hosts =
        |servers: &[&Server]| Vec::from_iter(servers.iter().map(|it| format!("127.0.0.1:{}/2", it.port))).join(" ");
    let build_on = |hosts: &str| team.build(&client, &mut team.make(&client, "distcc", &[("DISTCC_HOSTS", hosts)]));

    let both = hosts(&[&first, &second]);
    let counts = [build_on(&both)?, workers[0].take_compiled(), workers[1].take_compiled()];
    ensure!(
        counts[0] == 0 && counts[1] + counts[2] == FILES && !counts[1..].contains(&0),
        "the client and the workers compiled {counts:?} files"
    );

    std::thread::scope(|scope| {
        let building = scope.spawn(|| build_on(&both));
        while !workers[1].home.join("stats").exists() && !building.is_finished() {
            std::thread::sleep(Duration::from_millis(5));
        }
        drop(second);
        building.join().expect("a build does not panic")
    })?;
    ensure!(workers[1].take_compiled() < counts[2], "the worker was not killed in mid-build");

    tools::install([("clang-19", "clang-19")].into_iter())?;
    let outdated = start(&workers[1], "clang-19")?;
    let counts = [build_on(&hosts(&[&outdated]))?, workers[1].take_compiled()];
    ensure!(counts == [FILES, 0], "the client and a worker with another clang compiled {counts:?} files");
    Ok(())
}
