//! Compile time and memory from bitcode, with nothing to reuse.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use super::{Options, interleaved, print_header, print_row, ratio};
use crate::compiler::{Weir, front_end};
use crate::process::{Run, Usage};
use crate::tools::{CLANG, LLC};

const WEIR_FLAGS: [&[&str]; 5] =
    [&["-j1"], &["-j2"], &["-j1", "--no-cache"], &["-j2", "--no-cache"], &["-j1", "--no-cache", "-O0"]];

pub fn measure(weir: &Weir, options: &Options) -> Result<()> {
    for program in options.selection.fetch()? {
        let scratch = tempfile::tempdir()?;
        let emit_all = |debug: &str| -> Result<Vec<_>> {
            let emit = |source: &PathBuf| {
                let bitcode = scratch.path().join(program.unique_stem(source) + debug).with_extension("bc");
                front_end(source, &bitcode).args(&program.flags).arg(debug).run()?;
                Ok(bitcode)
            };
            program.library.iter().map(emit).collect()
        };
        let (plain, debug) = (emit_all("-g0")?, emit_all("-g")?);
        let compile = |modules: &[PathBuf], compiler: &dyn Fn() -> Command, flags: &[&str]| -> Result<Usage> {
            let object = scratch.path().join("out.o");
            modules.iter().map(|module| compiler().args(flags).arg(module).arg("-o").arg(&object).measure()).sum()
        };
        let compile_all = |compiler: &dyn Fn() -> Command, flags: &[&str]| compile(&plain, compiler, flags);

        let mut rows = Vec::new();
        if !options.quick {
            rows.push((format!("{} -O2", CLANG.name), compile_all(&|| CLANG.command(), &["-O2", "-c"])?));
            let flags = [["-O0", "-filetype=obj", "-relocation-model=pic"]];
            let llc = interleaved(&flags, options.samples(), |flags| compile_all(&|| LLC.command(), flags))?;
            rows.push((format!("{} -O0", LLC.name), llc[0]));
        }
        let clang_seconds = rows.first().map(|(_, usage)| usage.cpu_seconds);
        let ours = interleaved(&WEIR_FLAGS, options.samples(), |flags| {
            let weir = weir.with_empty_store()?;
            compile_all(&|| weir.command("build"), flags)
        })?;
        rows.extend(
            WEIR_FLAGS.iter().zip(&ours).map(|(flags, usage)| (format!("weir build {}", flags.join(" ")), *usage)),
        );

        let title = format!("Cold compile of {}, from bitcode", program.name);
        print_header(&title, &["Command", "CPU s", "Wall s", "Peak MB", "Less CPU than clang -O2"]);
        for (command, usage) in rows {
            print_row(&[
                format!("`{command}`"),
                format!("{:.3}", usage.cpu_seconds),
                format!("{:.3}", usage.wall_seconds),
                format!("{:.0}", usage.peak_bytes as f64 / 1e6),
                ratio(clang_seconds, usage.cpu_seconds),
            ]);
        }
        let [one, two, _, two_without_store, _] = std::array::from_fn(|row| ours[row].wall_seconds);
        let store_cost = (two / two_without_store - 1.0) * 100.0;
        println!(
            "\nTwo threads are {:.2}x as fast as one. Filling the store adds {store_cost:.1}% of wall time.",
            one / two
        );
        let costs = interleaved(&[&plain, &debug], options.samples(), |modules| {
            let weir = weir.with_empty_store()?;
            compile(modules, &|| weir.command("build"), &["-j1"])
        })?;
        let (without, with) = (costs[0].cpu_seconds, costs[1].cpu_seconds);
        println!("With `-g`, one thread takes {with:.3} s of CPU time, which is {:.2}x as much.", with / without);
    }
    Ok(())
}
