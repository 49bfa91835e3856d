//! Programs from MLIR and from Flang, whose packages are too large for the tests.

use std::process::Command;

use anyhow::{Result, ensure};

use crate::compiler::Weir;
use crate::process::Run;
use crate::{checkout, tools};

const LOWERING: [&str; 4] =
    ["--convert-scf-to-cf", "--convert-vector-to-llvm", "--convert-to-llvm", "--reconcile-unrealized-casts"];

pub fn check(weir: &Weir, levels: &[String]) -> Result<()> {
    tools::install([("mlir-translate-22", "mlir-22-tools"), ("flang-22", "flang-22")].into_iter())?;
    let (scratch, programs) = (tempfile::tempdir()?, checkout().join("tests/programs/others"));
    let run = |command: &mut Command| command.current_dir(scratch.path()).run();
    run(Command::new("mlir-opt-22").args(LOWERING).args(["-o", "low.mlir"]).arg(programs.join("sum.mlir")))?;
    run(Command::new("mlir-translate-22").args(["--mlir-to-llvmir", "low.mlir", "-o", "sum.ll"]))?;
    run(Command::new("flang-22").args(["-g", "-c", "-emit-llvm", "-o", "matrix.bc"]).arg(programs.join("matrix.f90")))?;
    for level in levels {
        // The root of 1240 is 35.2.
        let printed = run(weir.command("run").args([level, "sum.ll"]))?;
        ensure!(printed == "#", "MLIR's program printed {printed:?} at {level}");
        run(weir.command("build").args([level, "matrix.bc"]))?;
        run(Command::new("flang-22").arg("matrix.o"))?;
        let printed = run(&mut Command::new(scratch.path().join("a.out")))?;
        ensure!(printed == "trace  285   -5   27\n", "Flang's program printed {printed:?} at {level}");
        println!("ok      MLIR and Fortran at {level}");
    }
    Ok(())
}
