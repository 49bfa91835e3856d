//! Speed and size of the generated code.

use anyhow::Result;
use object::{Object, ObjectSection, SectionKind};

use super::{Options, interleaved, print_header, print_row, ratio};
use crate::compiler::Weir;
use crate::corpus::Build;
use crate::process::Run;

pub fn measure(weir: &Weir, options: &Options) -> Result<()> {
    let programs = options.selection.fetch()?;
    let columns = ["Program", "clang s", "Weir s", "Time ratio", "clang text KB", "Weir text KB", "Size ratio"];
    print_header("Generated code, against clang -O2", &columns);
    let (mut time_product, mut size_product) = (1.0, 1.0);
    for program in &programs {
        let (theirs, expected) = program.reference()?;
        let scratch = tempfile::tempdir()?;
        let cc = || {
            let mut command = weir.command("cc");
            command.arg("-O2");
            command
        };
        let ours = program.build(cc, scratch.path())?;
        program.check_output(&ours.executable, &expected)?;
        let usage =
            interleaved(&[&theirs, &ours], options.samples(), |build| program.command(&build.executable).measure())?;
        let (their_time, our_time) = (usage[0].cpu_seconds, usage[1].cpu_seconds);
        let (their_size, our_size) = (text_kilobytes(&theirs)?, text_kilobytes(&ours)?);
        time_product *= our_time / their_time;
        size_product *= our_size / their_size;
        print_row(&[
            program.name.into(),
            format!("{their_time:.3}"),
            format!("{our_time:.3}"),
            ratio(Some(our_time), their_time),
            format!("{their_size:.0}"),
            format!("{our_size:.0}"),
            ratio(Some(our_size), their_size),
        ]);
    }
    let mean = |product: f64| product.powf(1.0 / programs.len() as f64);
    println!("| Geometric mean | | | {:.2}x | | | {:.2}x |", mean(time_product), mean(size_product));
    Ok(())
}

/// The library's machine code, without the workload or the C runtime.
fn text_kilobytes(build: &Build) -> Result<f64> {
    let mut total = 0;
    for path in &build.library {
        let bytes = std::fs::read(path)?;
        let object = object::File::parse(&*bytes)?;
        total += object
            .sections()
            .filter(|section| section.kind() == SectionKind::Text)
            .map(|text| text.size())
            .sum::<u64>();
    }
    Ok(total as f64 / 1e3)
}
