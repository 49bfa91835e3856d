//! Has C-Vise shrink a program from csmith that Weir gets wrong.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use anyhow::Result;

use crate::compiler::Weir;
use crate::conformance::csmith;
use crate::conformance::verdict::{Fault, Verdict};
use crate::kept_folder;
use crate::process::Run;
use crate::tools::{self, CSMITH_HEADERS, CVISE, GCC};

/// A smaller program counts only if it still seems well defined: it draws no telling warning, traps on no check,
/// and prints the same with two compilers.
const STILL_FAILS: &str = r#"#!/bin/sh
lax=-Wno-error=incompatible-pointer-types
strict="$lax -Werror=uninitialized -Werror=sometimes-uninitialized -Werror=return-type -Werror=format -Werror=array-bounds"
"$WEIR_CLANG" $strict -fsanitize=undefined -fsanitize-trap=undefined case.c -o first && timeout 5 ./first >expected || exit 1
gcc -w -O1 case.c -o second && timeout 5 ./second >found && cmp expected found || exit 1
if timeout 120 "$WEIR" cc -w $lax "$LEVEL" case.c -o third; then
    [ "$BUILDS" = true ] && ! { timeout 20 ./third >found && cmp expected found; }
else
    [ "$BUILDS" = false ]
fi
"#;

pub fn reduce(weir: &Weir, seed: u32, verdict: &Verdict) -> Result<()> {
    let Verdict::Failed(failures) = verdict else { return Ok(()) };
    tools::require(&[CVISE, GCC])?;
    let ((level, failure), folder) = (&failures[0], kept_folder(&format!("fuzz/csmith-{seed}"))?);
    let (case, script) = (folder.join("case.c"), folder.join("still-fails"));
    fs::copy(csmith::source(seed)?, &case)?;
    fs::write(&script, STILL_FAILS)?;
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755))?;
    let prepared = |mut command: Command| {
        weir.configure(&mut command).env("WEIR", &weir.path).env("WEIR_VERIFY", "1").env("LEVEL", level);
        command.env("BUILDS", (failure.fault == Fault::WrongResult).to_string()).env("CPATH", CSMITH_HEADERS.name);
        command.current_dir(&folder);
        command
    };
    if let Err(error) = prepared(Command::new(&script)).run() {
        println!("Seed {seed} cannot be reduced: {error}");
        return Ok(());
    }
    eprintln!("Reducing seed {seed} in {}", case.display());
    prepared(CVISE.command()).arg("--tidy").arg(&script).arg("case.c").run()?;
    println!("Seed {seed} fails at {level} as {}", case.display());
    Ok(())
}
