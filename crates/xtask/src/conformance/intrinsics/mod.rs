//! Every intrinsic of clang's headers compiles, and where this machine can run it, gives what clang's code gives.

mod calls;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use self::calls::Header;
use crate::compiler::Weir;
use crate::machine::Machine;
use crate::process::Run;

/// A refusal stops a whole file, so smaller files show more of them.
const CALLS_PER_FILE: usize = 400;

const X86_64: Header = Header {
    name: "x86intrin.h",
    // Each CPU that is still made has a part of these.
    features: &[
        "-march=diamondrapids",
        "-mno-apxf",
        "-msse4a",
        "-mclzero",
        "-mmwaitx",
        "-mrdpru",
        "-mkl",
        "-mwidekl",
        "-mraoint",
        "-musermsr",
        "-mrtm",
        "-mavx512vp2intersect",
    ],
    runnable_features: &["-march=native"],
    prefixes: &["_"],
    left_out: &["_tile_", "__tile_", "_mm_prefetch", "_m_prefetchi"],
    runnable_prefixes: &["_mm", "_m_p", "_k", "_cvt", "_pdep", "_pext", "_bzhi", "_bextr", "_bls", "_tzcnt", "_lzcnt"],
    wrong_in_clang: &["_mm_maskz_fmadd_", "_mm_maskz_fmsub_", "_mm_maskz_fnmadd_", "_mm_maskz_fnmsub_"],
    unrepeatable: &[
        "undefined",
        "128_ps256",
        "128_pd256",
        "128_si256",
        "128_ph",
        "128_ps512",
        "128_pd512",
        "128_si512",
        "256_ps512",
        "256_pd512",
        "256_si512",
        "256_ph512",
        "csr",
        "malloc",
        "free",
        "wait",
        "monitor",
        "extracti_si64",
        "inserti_si64",
    ],
};

const ARM64: Header = Header {
    name: "arm_neon.h",
    features: ARM64_FEATURES,
    runnable_features: ARM64_FEATURES,
    prefixes: &["v"],
    left_out: &["mf8", "_fpm"],
    runnable_prefixes: &["v"],
    // The product may or may not be rounded.
    unrepeatable: &["vmla_f64", "vmls_f64"],
    wrong_in_clang: &["vcvth_n_s32_f16", "vcvth_n_s64_f16"],
};
const ARM64_FEATURES: &[&str] = &["-march=armv8.6-a+fp16+fp16fml+aes+sha2+sha3+sm4+rcpc3", "-include", "arm_fp16.h"];

pub fn check(weir: &Weir, filters: &[String], levels: &[String]) -> Result<()> {
    let machine = weir.machine;
    let header = match machine.0.triple.split('-').next() {
        Some("x86_64") => &X86_64,
        Some("aarch64") => &ARM64,
        _ => anyhow::bail!("only x86-64 and arm64 have intrinsics"),
    };
    let is_chosen = |call: &String| filters.is_empty() || filters.iter().any(|filter| call.contains(filter));
    let mut all = header.calls(machine, header.features)?;
    let mut runnable = header.calls(machine, header.runnable_features)?;
    all.retain(is_chosen);
    runnable.retain(|call| is_chosen(call) && header.is_runnable(call));
    ensure!(!all.is_empty(), "no intrinsic was selected");
    let only_compiled: Vec<_> = all.into_iter().filter(|call| runnable.binary_search(call).is_err()).collect();

    let mut checks = super::Checks::default();
    for level in levels {
        let trial = Trial { weir, header, level };
        let compiled: Vec<_> = only_compiled.par_chunks(CALLS_PER_FILE).map(|calls| trial.compile(calls)).collect();
        let ran: Vec<_> = runnable.par_chunks(CALLS_PER_FILE).map(|calls| trial.compare(calls)).collect();
        let agreeing: usize = ran.iter().flatten().sum();
        let failures = compiled.into_iter().filter_map(Result::err).chain(ran.into_iter().filter_map(Result::err));
        let failures: Vec<_> = failures.map(|error| format!("\n{error:#}")).collect();
        let others = only_compiled.len() + runnable.len() - agreeing;
        let result = if failures.is_empty() { Ok(()) } else { Err(anyhow::anyhow!(failures.concat())) };
        checks.report(
            format!("{level}: {agreeing} calls agree with clang, and {others} more were only compiled"),
            result,
        );
    }
    checks.finish()
}

struct Trial<'a> {
    weir: &'a Weir,
    header: &'a Header,
    level: &'a str,
}

impl Trial<'_> {
    fn compile(&self, calls: &[String]) -> Result<()> {
        let scratch = tempfile::tempdir()?;
        let source = self.header.write_cases(scratch.path(), calls)?;
        self.with_weir(&source, self.header.features, &scratch.path().join("weir.o"))
    }

    fn with_weir(&self, source: &Path, features: &[&str], object: &Path) -> Result<()> {
        let mut cc = super::verdict::verifying_cc(self.weir, self.level);
        let built =
            cc.args(features).args(["-w", "-DCASES=by_weir", "-c"]).arg(source).arg("-o").arg(object).output()?;
        ensure!(
            built.status.success(),
            "{}",
            String::from_utf8_lossy(&built.stderr).lines().next().unwrap_or_default()
        );
        Ok(())
    }

    /// Gives the number of calls that ran.
    fn compare(&self, calls: &[String]) -> Result<usize> {
        let (scratch, machine, features) = (tempfile::tempdir()?, self.weir.machine, self.header.runnable_features);
        let [object, main, program] = ["weir.o", "run.cc", "program"].map(|name| scratch.path().join(name));
        let source = self.header.write_cases(scratch.path(), calls)?;
        self.with_weir(&source, features, &object)?;
        fs::write(&main, include_str!("run.cc"))?;
        let mut clang = machine.clang();
        clang.args(features).args(["-w", "-O1", "-DCASES=by_clang"]).args([&source, &main, &object]);
        clang.args(["-lm", "-latomic", "-o"]).arg(&program).run()?;
        let verdicts = run(machine, &program).context("the comparison did not finish")?;
        let differing: Vec<_> = verdicts.lines().filter(|line| line.starts_with("differs")).collect();
        ensure!(differing.is_empty(), "{}", differing.join("\n"));
        Ok(verdicts.lines().filter(|line| line.starts_with("agrees")).count())
    }
}

fn run(machine: Machine, program: &Path) -> Result<String> {
    if machine.is_host() { machine.run(program).run() } else { machine.emulate(&["-cpu", "max"], program).run() }
}
