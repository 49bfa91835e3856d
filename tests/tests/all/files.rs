//! Each `files/NAME.ssa` gives `files/NAME.out`; `UPDATE_EXPECT=1` writes those afresh. The header of a file may have:
//!
//! ```text
//! # passes: locals, cse     prints the module after these passes
//! # run: f 1 -2             interprets `f`, prints its results, and checks that the passes keep them
//! ```
//!
//! A file with neither is printed as it was parsed.

use std::{fs, path::Path};

use anyhow::{Context, Result};
use weir_ir::{Module, interpret::Datum, text::print_module};
use weir_passes::pipeline::PASSES;
use weir_tests::{externals::interpret, stages::*};

#[test]
fn files_give_their_expected_output() {
    let files = inputs();
    assert!(!files.is_empty());
    for (name, text) in files {
        let output = output(&name, &text).unwrap_or_else(|error| panic!("{name}: {error:#}"));
        expect_test::expect_file![folder().join(name).with_extension("out")].assert_eq(&output);
    }
}

fn folder() -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("files")
}

/// Each file's name and text.
pub fn inputs() -> Vec<(String, String)> {
    let names = fs::read_dir(folder()).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = names.filter(|name| name.ends_with(".ssa")).collect();
    names.sort();
    names.into_iter().map(|name| (name.clone(), fs::read_to_string(folder().join(name)).unwrap())).collect()
}

fn output(name: &str, text: &str) -> Result<String> {
    let header = |key: &'static str| text.lines().filter_map(move |line| line.strip_prefix(key));
    let find = |name: &str| PASSES.iter().find(|pass| pass.name == name.trim()).context(format!("no pass `{name}`"));
    let passes = header("# passes:").flat_map(|names| names.split(',')).map(find).collect::<Result<Vec<_>>>()?;
    let module = parse(name, text)?;
    let before = decode(&module)?;
    let after = run_passes(&module, &passes, true)?.pop().unwrap_or_else(|| before.clone());
    let mut output = header("# run:").map(|call| run(&module, &before, &after, call)).collect::<Result<String>>()?;
    if output.is_empty() || !passes.is_empty() {
        output += &print_module(&module, |name, _| {
            Ok(if passes.is_empty() { after[name].clone() } else { after[name].compacted() })
        })?;
    }
    Ok(output)
}

fn run(module: &Module, before: &Functions, after: &Functions, call: &str) -> Result<String> {
    let mut words = call.split_whitespace();
    let name = words.next().context("`run` needs a function")?;
    let params = &before.get(name).context("no such function")?.signature.params;
    let args = words.zip(params).map(|(word, param)| Ok(Datum::new(param.ty, word.parse::<i128>()? as u128)));
    let args = args.collect::<Result<Vec<_>>>()?;
    let (old, new) =
        (interpret(&program(module, before)?, name, &args), interpret(&program(module, after)?, name, &args));
    new.check_refines(&old).and_then(|()| new.check_variables(&old)).context(call.to_owned())?;
    let events: String = old.trace.iter().map(|event| format!("    {}{:?}\n", event.name, event.args)).collect();
    Ok(format!("{} = {:?}\n{events}", call.trim(), old.results))
}
