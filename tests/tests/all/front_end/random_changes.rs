//! Random changes to a small project. `WEIR_SEEDS` chooses them; `cargo xtask conformance edits` changes real ones.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::Project;
use crate::random::seeds;

const CHANGES: usize = 40;
const HEADERS: [&str; 3] = ["a.h", "b.h", "sub/c.h"];
/// In the order in which a quoted name is looked for.
const FOLDERS: [&str; 3] = ["src", "first", "second"];
const FLAGS: [&str; 6] = ["-MD", "-MMD -g", "-MD -g -Wall", "-MD -DFLAG=2", "-MMD -O0 -Werror", "-x c -g"];

#[test]
fn every_build_equals_a_clean_one() {
    let mut ways = BTreeSet::new();
    for seed in seeds(3) {
        let rng = &mut Rng::with_seed(seed);
        let mut project = Project::new("", &[]);
        HEADERS.iter().for_each(|name| project.sandbox.write(&format!("second/{name}"), header(rng, name)));
        let (mut includes, mut flags) = (includes(rng), FLAGS[seed as usize % FLAGS.len()]);
        let mut body = body(rng);
        for _ in 0..CHANGES {
            let name = HEADERS[rng.usize(..HEADERS.len())];
            match rng.u32(..16) {
                0 => includes = self::includes(rng),
                1 => flags = FLAGS[rng.usize(..FLAGS.len())],
                2 | 3 => {
                    project.sandbox.write(&format!("{}/{name}", FOLDERS[rng.usize(..FOLDERS.len())]), header(rng, name))
                }
                4 => project.shell(&format!("rm -rf first src/{name} second/optional.h")),
                5 => project.sandbox.write("second/optional.h", ""),
                6 => project.shell("touch second/*"),
                _ => body = self::body(rng),
            }
            project.flags = format!("-Ifirst -I ./second {flags}");
            project.sandbox.write("src/main.cc", format!("{includes}{body}"));
            ways.extend(project.build().split(':').next().map(String::from));
        }
    }
    assert!(["whole", "stored", "new_preamble", "preamble"].iter().all(|way| ways.contains(*way)), "{ways:?}");
}

fn header(rng: &mut Rng, name: &str) -> String {
    let (letter, number) = (&name[name.len() - "a.h".len()..][..1], rng.u32(..3));
    let extra = [
        "",
        "",
        "#include \"a.h\"\n",
        "#if __has_include(<optional.h>)\n#define OPTIONAL\n#endif\n",
        "static void idle_LETTER(void) {}\n",
    ];
    let extra = extra[rng.usize(..extra.len())].replace("LETTER", letter);
    format!(
        "#ifndef HAS_{letter}\n#define HAS_{letter}\n{extra}struct s{letter} {{ int field[{number} + 1]; }};\n\
        static inline int {letter}(struct s{letter} *s) {{ return s->field[{number}] + sizeof __FILE__ + __COUNTER__; }}\n#endif\n"
    )
}

fn includes(rng: &mut Rng) -> String {
    let mut lines: Vec<_> = HEADERS.iter().map(|name| format!("#include \"{name}\"\n")).collect();
    lines.extend(["#include <bulk.h>\n", "// A comment.\n", "#define EARLY 1\n"].map(String::from));
    rng.shuffle(&mut lines);
    lines.concat()
}

fn body(rng: &mut Rng) -> String {
    let letter = ["a", "b", "c"][rng.usize(..3)];
    let statement =
        ["", "", "", "int unused;", "\n#ifdef OPTIONAL\nreturn EARLY;\n#endif\n", "missing();"][rng.usize(..6)];
    format!("int f(struct s{letter} *s) {{ {statement} return {letter}(s) + {} + __COUNTER__; }}\n", rng.u32(..3))
}
