//! What a command asks of the back end, as the command line of `clang -cc1` shows it.
//!
//! Clang's driver has read aliases, response files and configuration files by then, and has dropped each flag that a
//! later one withdraws.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use weir_driver::{Config, DebugForm, Severities, Severity, Warning};
use weir_ir::RelocationModel;
use weir_ir::debug_info::{path_bytes, path_text};
use weir_ir::support::{Support, SupportTable};

static OPTIONS: SupportTable = SupportTable::new(&[include_str!("options.txt")]);

static OTHER_TARGETS: LazyLock<String> = LazyLock::new(|| {
    let known: Vec<_> = weir_targets::all().map(|target| target.triple).collect();
    format!("this target; compile with `--target` and one of {}", known.join(", "))
});

/// The options of the jobs that clang runs for one file.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Request {
    options: Vec<(String, Option<String>)>,
    /// The other words: the program and the inputs of each job.
    operands: Vec<String>,
}

/// In a pattern, a final `*` matches any rest.
pub fn matches(patterns: &[&str], flag: &str) -> bool {
    patterns.iter().any(|pattern| pattern.strip_suffix('*').map_or(flag == *pattern, |prefix| flag.starts_with(prefix)))
}

/// The path that a word of a job stands for.
pub fn path_of(word: &str) -> PathBuf {
    OsString::from_vec(path_bytes(word)).into()
}

/// An option that Weir cannot honour.
pub struct Refusal {
    /// As `clang -cc1` spells it.
    pub option: String,
    pub what: &'static str,
}

impl Request {
    /// Reads the jobs that clang lists, each on a line as ` "program" "-cc1" "word"...`.
    pub fn from_jobs(listing: &[u8]) -> Option<Self> {
        let listing = path_text(listing);
        let (mut all, mut rest) = (Vec::new(), &*listing);
        while let Some((_, job)) = rest.split_once("\n \"") {
            let (words, after) = quoted_words(job);
            all.extend(words);
            rest = after;
        }
        Some(Self::from_words(all.into_iter())).filter(|request| !request.options.is_empty())
    }

    pub fn from_words(mut words: impl Iterator<Item = String>) -> Self {
        let mut request = Self::default();
        while let Some(word) = words.next() {
            let takes_a_value = OPTIONS.takes_a_value(&word) || word.starts_with("-plugin-arg-");
            let value = takes_a_value.then(|| words.next()).flatten();
            if word.starts_with('-') && word != "-" {
                request.options.push((word, value));
            } else {
                request.operands.push(word);
            }
        }
        request
    }

    /// Puts `new` in the place of `old` in the options that start with `prefix`.
    pub(super) fn substitute(&mut self, prefix: &str, old: &str, new: &str) {
        let options = self.options.iter_mut().map(|option| &mut option.0).filter(|name| name.starts_with(prefix));
        options.for_each(|name| *name = name.replace(old, new));
    }

    /// The program and its input, if there is one job with one input.
    pub fn single_job(&self) -> Option<(&str, &str)> {
        if let [program, input] = &self.operands[..] { Some((program, input)) } else { None }
    }

    pub fn options(&self) -> impl DoubleEndedIterator<Item = (&str, Option<&str>)> {
        self.options.iter().map(|(name, value)| (&**name, value.as_deref()))
    }

    /// The first option that matches one of `patterns`.
    pub fn find(&self, patterns: &[&str]) -> Option<&str> {
        self.options().map(|(name, _)| name).find(|name| matches(patterns, name))
    }

    /// What follows `prefix` in each option that starts with it.
    pub fn joined<'a>(&'a self, prefix: &'a str) -> impl DoubleEndedIterator<Item = &'a str> {
        self.options().filter_map(move |(name, _)| name.strip_prefix(prefix)).filter(|rest| !rest.is_empty())
    }

    pub fn language(&self) -> &str {
        self.values("-x").next_back().unwrap_or_default()
    }

    /// The folders of system headers.
    pub fn system_folders(&self) -> impl Iterator<Item = &str> {
        const OPTIONS: [&str; 6] =
            ["-isystem", "-idirafter", "-c-isystem", "-cxx-isystem", "-internal-isystem", "-internal-externc-isystem"];
        OPTIONS.into_iter().flat_map(|option| self.values(option))
    }

    /// All folders in which clang looks for a file, besides that of the file which names it.
    pub fn search_folders(&self) -> impl Iterator<Item = &str> {
        let joined = self.joined("-I").chain(self.joined("--embed-dir="));
        let working = self.forced_headers().next().map(|_| ".");
        self.values("-iquote").chain(self.values("-I")).chain(joined).chain(self.system_folders()).chain(working)
    }

    /// The headers that are read before the file.
    pub fn forced_headers(&self) -> impl Iterator<Item = &str> {
        self.values("-include").chain(self.values("-imacros"))
    }

    /// The name that debug information gives to `path`. The last map that fits counts.
    pub fn debug_name(&self, path: &str) -> String {
        remapped(path, self.prefix_maps("-fdebug-prefix-map=").rev())
    }

    /// The name that `__FILE__` gives to `path`. The longest prefix counts, and the first map for it.
    pub fn macro_name(&self, path: &str) -> String {
        let mut maps: Vec<_> = self.prefix_maps("-fmacro-prefix-map=").collect();
        maps.sort_by_key(|(old, _)| std::cmp::Reverse(old.len()));
        remapped(path, maps.into_iter())
    }

    fn prefix_maps<'a>(&'a self, option: &'a str) -> impl DoubleEndedIterator<Item = (&'a str, &'a str)> {
        self.joined(option).filter_map(|map| map.split_once('='))
    }

    pub fn has(&self, option: &str) -> bool {
        self.options.iter().any(|(name, _)| name == option)
    }

    pub fn values(&self, option: &str) -> impl DoubleEndedIterator<Item = &str> {
        self.options.iter().filter(move |(name, _)| name == option).filter_map(|(_, value)| value.as_deref())
    }

    /// The first option that Weir cannot honour.
    pub fn refusal(&self, writes_text: bool) -> Option<Refusal> {
        let triple = self.values("-triple").next_back().unwrap_or_default();
        let (target, cpu) = (weir_targets::lookup(triple), triple.split('-').next().unwrap_or_default());
        let refuse = |(name, value): &(String, Option<String>)| {
            let support = match (&**name, value.as_deref()) {
                ("-triple", _) if target.is_none() => Support::Refused { what: &OTHER_TARGETS },
                ("-target-feature", Some(feature)) if self.last_word_on(feature) == feature => {
                    target?.features.get_signed(feature)
                }
                ("-mllvm", Some("-x86-asm-syntax=intel")) if writes_text => {
                    Support::Refused { what: "assembler text in Intel's syntax" }
                }
                (name, None) if let Some(list) = name.strip_prefix("-fsanitize=") => {
                    let (name, support) = list
                        .split(',')
                        .map(|it| (it, OPTIONS.get_with_value(&format!("-fsanitize={it}"), cpu)))
                        .find(|it| !it.1.is_accepted())?;
                    let what = if let Support::Refused { what } = support { what } else { "this sanitizer" };
                    return Some(Refusal { option: format!("-fsanitize={name}"), what });
                }
                (name, _) if name.starts_with("-fprofile-instrument-use") && self.has_foreign_profile() => {
                    Support::Refused {
                        what: "a profile of LLVM's own code; make one with Weir, or with `-fprofile-instr-generate`",
                    }
                }
                (name, value) => OPTIONS.get_with_value(name, value.unwrap_or(cpu)),
            };
            let what = match support {
                Support::Honoured { .. } | Support::Ignored { .. } => return None,
                Support::Refused { what } | Support::RefusedInBody { what } => what,
                Support::Unknown => "an option that it does not know",
            };
            Some(Refusal { option: value.iter().fold(name.clone(), |name, value| name + " " + value), what })
        };
        self.options.iter().find_map(refuse)
    }

    /// The last of the features that turn the same thing on or off.
    fn last_word_on<'a>(&'a self, feature: &'a str) -> &'a str {
        self.values("-target-feature").rfind(|other| other.get(1..) == feature.get(1..)).unwrap_or(feature)
    }

    /// `config`, with what the options ask of Weir itself. All else arrives in the bitcode. Other files are named after
    /// `object`.
    pub fn applied_to(&self, config: Config, object: &Path) -> Config {
        let extracts_debug_info = self.has("-split-dwarf-output");
        let holder = if extracts_debug_info { object.with_extension("dwo") } else { object.into() };
        let split_file =
            self.has("-split-dwarf-file").then(|| self.debug_name(&path_text(holder.as_os_str().as_encoded_bytes())));
        let compression = self
            .options()
            .filter_map(|(name, _)| name.trim_start_matches('-').strip_prefix("compress-debug-sections"))
            .next_back();
        let level = self.options.iter().rfind(|(name, _)| name.starts_with("-O"));
        let includes = ["-iquote", "-I", "-isystem"].into_iter().flat_map(|option| self.values(option));
        // Bitcode that was made earlier may be for an executable, and is now wanted for a library.
        let is_for_library = self.has("-pic-level") && !self.has("-pic-is-pie");
        Config {
            optimize: level.is_some_and(|(level, _)| level != "-O0"),
            relocation: config.relocation.or(is_for_library.then_some(RelocationModel::Pic)),
            function_sections: self.has("-ffunction-sections"),
            data_sections: self.has("-fdata-sections"),
            tls_descriptors: self.has("-enable-tlsdesc"),
            vectorize_loops: self.has("-vectorize-loops"),
            vectorize_blocks: self.has("-vectorize-slp"),
            debug_form: DebugForm { split_file, lists_names: self.has("-ggnu-pubnames") },
            instrumentation: self.instrumentation(object),
            extracts_debug_info,
            debug_compression: compression
                .map(|kind| kind.strip_prefix('=').unwrap_or("zlib").into())
                .filter(|kind| kind != "none"),
            assembler_includes: includes.map(path_of).collect(),
            severities: Severities::new(|warning| self.severity(warning)),
            ..config
        }
    }

    /// A flag that names a warning counts for more than `-Werror`, and otherwise the last flag wins.
    fn severity(&self, warning: Warning) -> Severity {
        let (mut is_on, mut is_error, mut all_are_errors) = (true, None, false);
        for flag in self.options.iter().filter_map(|(name, _)| name.strip_prefix("-W")) {
            let is_about =
                |prefix| flag.strip_prefix(prefix).and_then(|rest| rest.split('=').next()) == Some(warning.name());
            match flag {
                "error" | "no-error" => all_are_errors = flag == "error",
                "everything" | "no-everything" => is_on = flag == "everything",
                _ if is_about("error=") => (is_on, is_error) = (true, Some(true)),
                _ if is_about("no-error=") => is_error = Some(false),
                _ if is_about("no-") => is_on = false,
                _ if is_about("") => is_on = true,
                _ => {}
            }
        }
        let of_assembler = |option| warning == Warning::Assembly && self.has(option);
        if !is_on || self.has("-w") || of_assembler("-massembler-no-warn") {
            Severity::Ignored
        } else if is_error.unwrap_or(all_are_errors) || of_assembler("-massembler-fatal-warnings") {
            Severity::Error
        } else {
            Severity::Warning
        }
    }
}

fn remapped<'a>(path: &str, mut maps: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    maps.find_map(|(old, new)| Some(format!("{new}{}", path.strip_prefix(old)?))).unwrap_or_else(|| path.into())
}

/// The words of a job, whose first quote is already taken, and the text after them.
fn quoted_words(mut text: &str) -> (Vec<String>, &str) {
    let mut words = Vec::new();
    loop {
        let (mut word, mut characters) = (String::new(), text.chars());
        while let Some(character) = characters.next().filter(|&character| character != '"') {
            word.extend(if character == '\\' { characters.next() } else { Some(character) });
        }
        words.push(word);
        match characters.as_str().strip_prefix(" \"") {
            Some(rest) => text = rest,
            None => return (words, characters.as_str()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Request;

    #[test]
    fn values_are_not_taken_for_options() {
        let jobs =
            b"note\n \"clang\" \"-cc1\" \"-D\" \"-pg \\\"\n\" \"-I\" \"-flto\" \"a.c\"\n \"clang\" \"-cc1\" \"-O2\"\n";
        let request = Request::from_jobs(jobs).unwrap();
        assert!(request.refusal(false).is_none() && request.has("-O2"));
        assert_eq!(request.values("-D").collect::<Vec<_>>(), ["-pg \"\n"]);
        let unknown = Request::from_words(["-fnew-idea".to_owned()].into_iter()).refusal(false).unwrap();
        assert_eq!(unknown.option, "-fnew-idea");
    }
}
