//! The names under which Weir is a compiler in one word: `cc`, `c++` and `cxx`, alone or after a dash.

use std::path::Path;

pub struct CompilerName {
    pub is_cxx: bool,
    /// What comes before the dash, which may be a triple.
    pub prefix: Option<String>,
}

impl CompilerName {
    pub fn of(program: &Path) -> Option<Self> {
        let name = program.file_name()?.to_str()?;
        let (prefix, last) = name.rsplit_once('-').map_or((None, name), |(prefix, last)| (Some(prefix), last));
        let prefix = prefix.map(|prefix| prefix.trim_end_matches("-weir").to_owned());
        matches!(last, "cc" | "c++" | "cxx").then_some(Self { is_cxx: last != "cc", prefix })
    }
}
