//! xxHash and BLAKE3, whose C sources have intrinsics for each x86 vector extension, give their published digests.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::{Checks, verdict::verifying_cc};
use crate::compiler::Weir;
use crate::corpus::{download, workloads};
use crate::process::Run;

const XXHASH_DIGESTS: &str = "5bd11dbd b641ae8cb691c174 cb37aeb9e5d361ed d2db3415b942b42a\n";
const BLAKE3_DIGESTS: &str = "af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9adc112b7cc9a93cae41f3262\n\
                              62b6960e1a44bcc1eb1a611a8d6235b6b4b78f32e7abc4fb4c6cdcce94895c47\n\
                              bc3e3d41a1146b069abffad3c0d44860cf664390afce4d9661f7902e7943e085\n";

/// The name in BLAKE3's files, the flags for the compiler, and BLAKE3's bits for the CPU's features.
const EXTENSIONS: [(&str, &[&str], u32); 4] = [
    ("sse2", &["-msse2"], 0x01),
    ("sse41", &["-msse4.1"], 0x07),
    ("avx2", &["-mavx2"], 0x1f),
    ("avx512", &["-mavx512f", "-mavx512vl"], 0x7f),
];

pub fn check(weir: &Weir, levels: &[String]) -> Result<()> {
    // Weir does AVX-512 in halves, so that code needs no more than this either.
    ensure!(has_avx2(), "this check needs a CPU with AVX2");
    let (xxhash, blake3) = (download("xxhash-c-sys", "0.8.7")?.join("src/c"), download("blake3", "1.8.9")?.join("c"));
    let (scratch, mut checks) = (tempfile::tempdir()?, Checks::default());
    let executable = scratch.path().join("hash");
    for level in levels {
        let cc = |include: &Path| {
            let mut cc = verifying_cc(weir, level);
            cc.arg("-I").arg(include).current_dir(&scratch);
            cc
        };
        for (name, flags, _) in EXTENSIONS {
            let built = cc(&xxhash).args(flags).arg(workloads().join("xxhash.c")).arg("-o").arg(&executable).run();
            checks.report(
                format!("xxHash {name} {level}"),
                built.and_then(|_| prints(&mut Command::new(&executable), XXHASH_DIGESTS)),
            );
        }
        let mut link = cc(&blake3);
        link.arg("-DBLAKE3_TESTING").arg(workloads().join("blake3.c")).arg("-o").arg(&executable);
        link.args(["blake3.c", "blake3_dispatch.c", "blake3_portable.c"].map(|file| blake3.join(file)));
        for (name, flags, _) in EXTENSIONS {
            cc(&blake3).args(flags).arg("-c").arg(blake3.join(format!("blake3_{name}.c"))).run()?;
            link.arg(format!("blake3_{name}.o"));
        }
        link.run()?;
        for (name, _, features) in EXTENSIONS {
            checks.report(
                format!("BLAKE3 {name} {level}"),
                prints(Command::new(&executable).arg(features.to_string()), BLAKE3_DIGESTS),
            );
        }
    }
    checks.finish()
}

fn prints(command: &mut Command, expected: &str) -> Result<()> {
    let printed = command.run()?;
    ensure!(printed == expected, "the digests are\n{printed}and not\n{expected}");
    Ok(())
}

fn has_avx2() -> bool {
    cfg_select! {
        target_arch = "x86_64" => is_x86_feature_detected!("avx2"),
        _ => false,
    }
}
