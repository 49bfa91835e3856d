//! The options of clang, on a file that has a little of everything.

use anyhow::Result;
use rayon::prelude::*;

use super::{Compiler, Outputs, Probe};
use crate::machine::Machine;
use crate::process::Run;

/// For an option whose values clang does not list: a number and a name.
const SAMPLE_VALUES: [&str; 2] = ["16", "x"];

const IN_C: &str = r#"
int zeroed, initialized = 1, tentative; const int constant[64] = {1}; __thread int own; extern __thread int others;
int outside(void *, const char *); extern int data;
__attribute__((noinline)) static int local(int x) { char buffer[5000]; return outside(buffer, "text") + x; }
__attribute__((constructor)) static void start(void) { data++; }
int choose(int x, int (*call)(int), double *d, _Atomic int *a) {
    switch (x) { case 0: return local(own); case 1: return call(others); case 2: return (*a)++; case 3: return *d = *d * *d + x;
                 case 4: return constant[data]; case 5: __builtin_trap(); default: return outside(0, 0); }
}
"#;

const IN_CXX: &str = "
struct Base { virtual ~Base(); virtual int get() const { return 1; } };
template <class T> __attribute__((noinline)) T twice(T x) { static T first = x; return x + first; }
Base global;
int guarded(const Base &b) { try { Base own; return twice(b.get()); } catch (int x) { throw new Base; } }
";

pub struct Clang {
    pub machine: Machine,
    pub language: Language,
}

#[derive(Clone, Copy)]
pub enum Language {
    C,
    /// With debug information, so that the options for that show.
    Cxx,
}

impl Probe for Clang {
    fn options(&self) -> Result<Vec<String>> {
        let complete = |start: &str| -> Result<Vec<String>> {
            let listed = self.machine.clang().arg(format!("--autocomplete={start}")).run()?;
            Ok(listed.lines().filter_map(|line| Some(line.split_whitespace().next()?.into())).collect())
        };
        let with_values = |option: &String| {
            if !option.ends_with('=') {
                return Ok(vec![option.clone()]);
            }
            let mut values = complete(option)?;
            values.retain(|value| !value.starts_with('-'));
            values.extend(SAMPLE_VALUES.iter().filter(|_| option.len() > 1).map(|&value| value.into()));
            Ok(values.iter().map(|value| format!("{option}{value}")).collect())
        };
        let mut options = complete("-")?;
        // Those of warnings act alike in both languages.
        options.retain(|option| matches!(self.language, Language::C) || !option.starts_with("-W"));
        Ok(options.par_iter().map(with_values).collect::<Result<Vec<_>>>()?.concat())
    }

    fn observe(&self, compiler: Compiler, option: &str) -> Result<Outputs> {
        let (folder, aside) = (tempfile::tempdir()?, tempfile::tempdir()?);
        let (name, source, flags) = match self.language {
            Language::C => ("probe.c", IN_C.to_owned(), &["-O2"][..]),
            Language::Cxx => ("probe.cc", IN_C.replace("_Atomic", "") + IN_CXX, &["-O2", "-g"][..]),
        };
        std::fs::write(folder.path().join(name), source)?;
        let mut command = match compiler {
            Compiler::Peer => self.machine.clang(),
            Compiler::Weir(weir) => weir.command("cc"),
        };
        // An option that takes the next word takes the last one, which is otherwise harmless.
        command.args(flags).args(["-c", name]).args(option.split_whitespace()).arg("-DUNUSED").current_dir(&folder);
        command.env("TMPDIR", aside.path()).env("XDG_CACHE_HOME", aside.path());
        Outputs::of(&command, folder.path(), &folder.path().join("probe.o"))
    }
}
