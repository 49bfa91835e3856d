//! How a link with `-flto` grows with its modules: cold, and after an edit to one function.

use std::path::{Path, PathBuf};

use anyhow::Result;
use rayon::prelude::*;

use super::{Options, median, print_header, print_row};
use crate::compiler::Weir;
use crate::process::Run;

const MODULES: [usize; 2] = [100, 1000];
/// With their declarations, these make a thousand lines.
const FUNCTIONS: usize = 50;
const STATEMENTS: usize = 16;

pub fn measure(weir: &Weir, options: &Options) -> Result<()> {
    let columns = ["Modules", "Cold link, s", "Peak MB", "After an edit, s", "The same, less the system's linker"];
    print_header("Links of modules with a thousand lines each", &columns);
    let folder = crate::kept_folder("modules")?;
    for count in MODULES {
        let weir = weir.with_empty_store()?;
        let compile = |number: usize, edit: usize| compile(&weir, &folder, number, &module(number, count, edit));
        let objects = (0..count).into_par_iter().map(|number| compile(number, 0)).collect::<Result<Vec<_>>>()?;
        let link = |lto: &str| {
            let mut command = weir.command("cc");
            command.args(["-O2", lto, "--ld-path=ld.lld-22", "-o"]).arg(folder.join("program")).args(&objects).measure()
        };
        let (cold, mut edits, mut plain) = (link("-flto")?, Vec::new(), Vec::new());
        for edit in 1..=options.samples() {
            compile(count / 2, edit)?;
            edits.push(link("-flto")?.wall_seconds);
            plain.push(link("-fno-lto")?.wall_seconds);
        }
        // Such a link runs the system's linker twice.
        let (edit, linkers) = (median(edits), 2.0 * median(plain));
        let [cold_seconds, edit, own] = [cold.wall_seconds, edit, edit - linkers].map(|time| format!("{time:.2}"));
        print_row(&[count.to_string(), cold_seconds, (cold.peak_bytes >> 20).to_string(), edit, own]);
    }
    Ok(())
}

fn compile(weir: &Weir, folder: &Path, number: usize, text: &str) -> Result<PathBuf> {
    let [source, object] = ["c", "o"].map(|extension| folder.join(format!("m{number}.{extension}")));
    std::fs::write(&source, text)?;
    weir.command("cc").args(["-O2", "-flto", "-c", "-o"]).arg(&object).arg(source).run()?;
    Ok(object)
}

/// Each function calls the next one of its module, and one of another.
fn module(number: usize, count: usize, edit: usize) -> String {
    let function = |index: usize| {
        let own = number * FUNCTIONS + index;
        let (next, far) = (own + 1, (7 * own + 3 * FUNCTIONS) % (count * FUNCTIONS));
        let statement = |line: usize| format!("  if (p[{line}] > a) a = a * {} + p[{}];\n", own + line + 3, line + 1);
        let (body, edit) = ((0..STATEMENTS).map(statement).collect::<String>(), if index == 0 { edit } else { 0 });
        let [next, far] = [next % (count * FUNCTIONS), far].map(|callee| format!("f{callee}"));
        let head = format!("int {next}(int *, int), {far}(int *, int);\nint f{own}(int *p, int a) {{\n");
        format!("{head}{body}  return a & 1 ? {next}(p, a) + {edit} : {far}(p + 1, a) - 1;\n}}\n")
    };
    let main = (number == 0).then(|| "int main(int count, char **p) { return f0((int *)p, count); }\n".into());
    (0..FUNCTIONS).map(function).chain(main).collect()
}
