//! Finds calls of each intrinsic in a header, by offering clang some and keeping those that it takes.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::machine::Machine;
use crate::process::Run;
use crate::{keep, kept_folder};

/// For an intrinsic that ends with constants: the last, and the others. Of a rounding mode, 4 is the current one and
/// 8 and 10 are two others.
const CONSTANTS: [(u8, u8); 6] = [(0, 0), (1, 1), (4, 1), (8, 3), (10, 2), (0x5d, 1)];
const MOST_CONSTANTS: usize = 3;
/// The lines of a file of cases before the first.
const HEADING_LINES: usize = 3;

pub struct Header {
    pub name: &'static str,
    pub features: &'static [&'static str],
    pub runnable_features: &'static [&'static str],
    /// What the names of its intrinsics start with.
    pub prefixes: &'static [&'static str],
    /// Parts of the names of those that Weir does not have, or that take no such arguments as are offered.
    pub left_out: &'static [&'static str],
    /// Others change the state of the CPU, or need the kernel's rights.
    pub runnable_prefixes: &'static [&'static str],
    /// Parts of the names of those that leave some of their result open.
    pub unrepeatable: &'static [&'static str],
    /// The same for those that clang 22 miscompiles on scalars, which are then no measure.
    pub wrong_in_clang: &'static [&'static str],
}

struct Offer {
    name: String,
    constants: usize,
    call: String,
}

impl Header {
    pub fn is_runnable(&self, call: &str) -> bool {
        let has_any = |parts: &[&str]| parts.iter().any(|part| call.contains(part));
        let is_wrong_in_clang = is_on_scalars(call) && has_any(self.wrong_in_clang);
        let cannot_agree = has_any(self.unrepeatable) || is_wrong_in_clang || has_no_rounding_mode(call);
        self.runnable_prefixes.iter().any(|prefix| call.starts_with(prefix)) && !cannot_agree
    }

    /// In order. They are kept until the header, the features or this file change.
    pub fn calls(&self, machine: Machine, features: &[&str]) -> Result<Vec<String>> {
        let text =
            machine.clang().args(features).args(["-E", "-dD", "-include", self.name, "-xc++", "/dev/null"]).run()?;
        let key = BuildHasherDefault::<DefaultHasher>::default().hash_one((&text, include_str!("calls.rs")));
        let kept = keep(kept_folder("intrinsics")?.join(format!("{key:016x}.txt")), |draft| {
            let mut offers = self.offers(&text);
            while self.drop_rejected(machine, features, &mut offers)? {}
            // An intrinsic also takes a constant where it needs none.
            let mut fewest = BTreeMap::new();
            offers.iter().for_each(|offer| _ = fewest.entry(&offer.name).or_insert(offer.constants));
            let needed = offers.iter().filter(|offer| fewest[&offer.name] == offer.constants);
            let lines: BTreeSet<_> = needed.map(|offer| format!("{}\n", offer.call)).collect();
            Ok(fs::write(draft, lines.into_iter().collect::<String>())?)
        })?;
        let is_wanted = |call: &&str| !self.left_out.iter().any(|part| call.contains(part));
        Ok(fs::read_to_string(kept)?.lines().filter(is_wanted).map(str::to_owned).collect())
    }

    /// For each name, those with the fewest constants come first. Only a macro can need any.
    fn offers(&self, preprocessed: &str) -> Vec<Offer> {
        let mut offers = Vec::new();
        for (name, (count, is_macro)) in definitions(preprocessed) {
            if !self.prefixes.iter().any(|prefix| name.starts_with(prefix)) {
                continue;
            }
            for constants in 0..=if is_macro { count.min(MOST_CONSTANTS) } else { 0 } {
                for (last, others) in CONSTANTS.into_iter().take(if constants == 0 { 1 } else { CONSTANTS.len() }) {
                    let argument = |place: usize| match count - place {
                        _ if place == 0
                            && let Some(lane) = accessed_lane(name) =>
                        {
                            format!("({lane} *)memory")
                        }
                        from_end if from_end > constants => format!("Any<{}>()", place % 16),
                        1 => last.to_string(),
                        _ => others.to_string(),
                    };
                    let arguments: Vec<_> = (0..count).map(argument).collect();
                    offers.push(Offer {
                        name: name.into(),
                        constants,
                        call: format!("{name}({})", arguments.join(", ")),
                    });
                }
            }
        }
        offers
    }

    /// Whether clang rejected any. It reports a missing feature only once nothing else is wrong.
    fn drop_rejected(&self, machine: Machine, features: &[&str], offers: &mut Vec<Offer>) -> Result<bool> {
        let scratch = tempfile::tempdir()?;
        let calls: Vec<_> = offers.iter().map(|offer| offer.call.clone()).collect();
        let source = self.write_cases(scratch.path(), &calls)?;
        let mut clang = machine.clang();
        clang.args(features).args(["-w", "-ferror-limit=0", "-fno-caret-diagnostics", "-fno-spell-checking"]);
        clang.args(["-Xclang", "-disable-llvm-passes", "-c", "-emit-llvm", "-o", "/dev/null"]);
        let built = clang.arg(&source).output()?;
        let (errors, place) = (String::from_utf8_lossy(&built.stderr), format!("{}:", source.display()));
        let line_of = |error: &str| error.strip_prefix(&place)?.split(':').next()?.parse::<usize>().ok();
        let rejected: BTreeSet<_> = errors.lines().filter_map(line_of).collect();
        let (mut lines, before) = (HEADING_LINES + 1.., offers.len());
        offers.retain(|_| lines.next().is_some_and(|line| !rejected.contains(&line)));
        ensure!(built.status.success() || offers.len() < before, "clang fails: {errors:.2000}");
        Ok(!built.status.success())
    }

    /// A file with the list `CASES`, and a line for each call.
    pub fn write_cases(&self, folder: &Path, calls: &[String]) -> Result<PathBuf> {
        fs::write(folder.join("calls.h"), include_str!("calls.h"))?;
        let mut text = format!("#include <{}>\n#include \"calls.h\"\n\n", self.name);
        for (index, call) in calls.iter().enumerate() {
            let name = call.split('(').next().unwrap_or_default();
            writeln!(text, "static void case{index}{name}() {{ ({call}), Keep(); }}")?;
        }
        text += "extern const Case CASES[] = {";
        for (index, call) in calls.iter().enumerate() {
            write!(text, "{{\"{call}\", case{index}{}}}, ", call.split('(').next().unwrap_or_default())?;
        }
        let source = folder.join("cases.cc");
        fs::write(&source, text + "{}};\n")?;
        Ok(source)
    }
}

fn is_on_scalars(call: &str) -> bool {
    ["_ss(", "_sd(", "vcvth_"].iter().any(|part| call.contains(part))
}

/// clang takes any constant for a scalar multiply-add, and then crashes on those that are no rounding mode.
fn has_no_rounding_mode(call: &str) -> bool {
    call.contains("_round_s") && call.contains("_f") && [" 0)", " 1)", " 93)"].iter().any(|end| call.ends_with(end))
}

/// `int8_t` for `vld1_s8`. NEON's loads and stores are macros that take no other pointer.
fn accessed_lane(name: &str) -> Option<String> {
    const KINDS: [(&str, &str); 5] = [("s", "int"), ("u", "uint"), ("f", "float"), ("p", "poly"), ("bf", "bfloat")];
    let mut words = name.strip_prefix("vld").or(name.strip_prefix("vst"))?.split('_');
    words.find_map(|word| {
        let lane =
            |(short, long): (&str, &str)| Some(format!("{long}{}_t", word.strip_prefix(short)?.parse::<u8>().ok()?));
        KINDS.into_iter().find_map(lane)
    })
}

/// The inline functions and the macros of clang's own headers, each with its number of parameters and which it is.
fn definitions(preprocessed: &str) -> BTreeMap<&str, (usize, bool)> {
    let is_in_name = |letter: char| letter.is_alphanumeric() || letter == '_';
    let count = |list: &str| if matches!(list.trim(), "" | "void") { 0 } else { list.split(',').count() };
    let mut found = BTreeMap::new();
    for file in preprocessed.split("\n# ").filter(|file| file.lines().next().is_some_and(|it| it.contains("/clang/"))) {
        for definition in file.lines().filter_map(|line| line.strip_prefix("#define ")) {
            let (name, rest) = definition.split_at(definition.find(|letter| !is_in_name(letter)).unwrap_or(0));
            if let Some((list, _)) = rest.strip_prefix('(').and_then(|rest| rest.split_once(')')) {
                found.insert(name, (count(list), true));
            }
        }
        // A function's parameters come right before its body.
        for heading in file.split('{').filter_map(|before| before.trim_end().strip_suffix(')')) {
            if let Some((before, list)) = heading.rsplit_once('(') {
                let name = before.trim_end().rsplit(|letter| !is_in_name(letter)).next().unwrap_or_default();
                found.entry(name).or_insert((count(list), false));
            }
        }
    }
    found
}
