//! What a C++ user waits for: one file from source to object, cold, unchanged and after edits.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use super::{Options, interleaved, print_header, print_row};
use crate::compiler::Weir;
use crate::cxx_projects::{self, Unit};
use crate::edits::sites_of_unit;
use crate::process::{Run, Usage};
use crate::tools::{self, CCACHE, CLANG_CXX};

const FILES_PER_PROJECT: usize = 6;
const HEADER_EDITS: usize = 4;

/// What is timed against what.
const ROWS: [&str; 9] = [
    "After an edit to a function: `clang++ -O2` over Weir",
    "The same: `clang++ -O0` over Weir",
    "Unchanged: `clang++ -O2` over Weir",
    "Unchanged: a direct hit of ccache over Weir",
    "Cold: `clang++ -O2` over Weir",
    "Cold: Weir over the baseline",
    "The first edit: Weir over the baseline",
    "Later edits: Weir over the baseline",
    "A run of edits to a header: Weir over the baseline",
];

/// One file's times under one Weir.
#[derive(Clone, Copy)]
struct Times {
    cold: Usage,
    unchanged: Usage,
    first_edit: Usage,
    edit: Usage,
    header_edits: Usage,
}

pub fn measure(weir: &Weir, options: &Options) -> Result<()> {
    tools::require(&[CCACHE])?;
    let scratch = tempfile::tempdir()?;
    let units = cxx_projects::units(scratch.path(), if options.quick { 2 } else { FILES_PER_PROJECT })?;
    let baseline = options.baseline.clone().map(Weir::at).transpose()?;
    for debug in ["-g0", "-g"] {
        let (mut ratios, mut with_preamble) = (vec![Vec::new(); ROWS.len()], 0);
        for unit in &units {
            let unit = Unit { flags: [&unit.flags[..], &["-O2".into(), debug.into()]].concat(), ..unit.clone() };
            let (pairs, way) = compare(&unit, weir, baseline.as_ref(), scratch.path(), options)?;
            ratios.iter_mut().zip(pairs).for_each(|(row, pair)| row.extend(pair));
            with_preamble += usize::from(way == "preamble");
        }
        print_header(
            &format!("{} C++ files at `-O2 {debug}`, geometric means", units.len()),
            &["Ratio", "Wall", "CPU"],
        );
        for (title, pairs) in ROWS.iter().zip(ratios).filter(|(_, pairs)| !pairs.is_empty()) {
            let mean = |time: fn(&Usage) -> f64| {
                let logarithms = pairs.iter().map(|[over, under]| (time(over) / time(under)).ln());
                format!("{:.2}x", (logarithms.sum::<f64>() / pairs.len() as f64).exp())
            };
            print_row(&[(*title).into(), mean(|it| it.wall_seconds), mean(|it| it.cpu_seconds)]);
        }
        println!("\n{with_preamble} of the files were parsed after a preamble.");
    }
    Ok(())
}

/// The numerator and the denominator of each row, and the way that the file took after an edit.
fn compare(
    unit: &Unit,
    weir: &Weir,
    baseline: Option<&Weir>,
    scratch: &Path,
    options: &Options,
) -> Result<([Option<[Usage; 2]>; ROWS.len()], String)> {
    let object = scratch.join("out.o");
    let time = |compiler: Command| unit.compile(compiler, &object).measure();
    let optimized = time(CLANG_CXX.command())?;
    let plain = unit.compile(CLANG_CXX.command(), &object).arg("-O0").measure()?;
    let ccache = || {
        let mut ccache = CCACHE.command();
        // The files were just copied, and ccache would not trust them.
        ccache
            .env("CCACHE_DIR", scratch.join("ccache"))
            .env("CCACHE_SLOPPINESS", "include_file_mtime,include_file_ctime");
        ccache.arg(CLANG_CXX.name);
        time(ccache)
    };
    ccache()?;
    let hit = interleaved(&[()], 2 * options.samples(), |()| ccache())?[0];

    let weirs: Vec<_> = [weir].into_iter().chain(baseline).map(Weir::with_empty_store).collect::<Result<_>>()?;
    let (times, way) = time_builds(unit, &weirs, &object, options)?;
    let against_baseline = |part: fn(&Times) -> Usage| times.get(1).map(|baseline| [part(&times[0]), part(baseline)]);
    let Times { cold, unchanged, edit, .. } = times[0];
    let pairs = [
        Some([optimized, edit]),
        Some([plain, edit]),
        Some([optimized, unchanged]),
        Some([hit, unchanged]),
        Some([optimized, cold]),
        against_baseline(|it| it.cold),
        against_baseline(|it| it.first_edit),
        against_baseline(|it| it.edit),
        against_baseline(|it| it.header_edits),
    ];
    Ok((pairs, way))
}

/// Takes each of `weirs` through the same steps in turn, and leaves the files as they were.
fn time_builds(unit: &Unit, weirs: &[Weir], object: &Path, options: &Options) -> Result<(Vec<Times>, String)> {
    let build = |weir: &Weir| unit.compile(weir.command("c++"), object).measure();
    let build_all = || weirs.iter().map(build).collect::<Result<Vec<_>>>();
    let text = fs::read_to_string(unit.path())?;
    let sites = sites_of_unit(unit, &text)?;
    let edit = |serial: usize| {
        let site = sites.get(serial % sites.len().max(1));
        let site = site.with_context(|| format!("{} has no function to edit", unit.source.display()))?;
        anyhow::Ok(fs::write(unit.path(), site.edit(&text, serial, true))?)
    };

    let cold = build_all()?;
    let unchanged = interleaved(&weirs[..1], 2 * options.samples(), build)?[0];
    edit(0)?;
    let first_edit = build_all()?;
    let mut edits = vec![Vec::new(); weirs.len()];
    for serial in 1..=options.samples() {
        edit(serial)?;
        edits.iter_mut().zip(build_all()?).for_each(|(samples, usage)| samples.push(usage));
    }
    let way = weirs[0].last_stats()?.way.unwrap_or_default();

    let header = unit.headers(object)?.into_iter().next().context("the file has no header of its own")?;
    let (original, mut header_edits) = (fs::read_to_string(&header)?, vec![Vec::new(); weirs.len()]);
    for serial in 0..HEADER_EDITS {
        fs::write(&header, format!("{original}\nextern int edit_{serial};\n"))?;
        header_edits.iter_mut().zip(build_all()?).for_each(|(samples, usage)| samples.push(usage));
    }
    fs::write(&header, original)?;
    fs::write(unit.path(), &text)?;
    let times = |index: usize| Times {
        cold: cold[index],
        unchanged,
        first_edit: first_edit[index],
        edit: super::median_usage(&edits[index]),
        header_edits: header_edits[index].iter().copied().sum(),
    };
    Ok(((0..weirs.len()).map(times).collect(), way))
}
