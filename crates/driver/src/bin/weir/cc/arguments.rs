//! A C compiler's command line, sorted only as far as Weir must understand it. The rest is clang's to judge.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{response_files, temporaries::Folder};
use crate::frontend::{MODULE_EXTENSIONS, matches};
use crate::output::default_object;

/// Options whose value is the next argument.
#[rustfmt::skip]
const TAKE_A_VALUE: &[&str] = &[
    "-A", "-B", "-D", "-F", "-G", "-I", "-L", "-MF", "-MJ", "-MQ", "-MT", "-T", "-Tbss", "-Tdata", "-Ttext", "-U",
    "-Xanalyzer", "-Xassembler", "-Xclang", "-Xlinker", "-Xpreprocessor", "-arch", "-cxx-isystem", "-dependency-dot",
    "-dependency-file", "-dumpdir", "-e", "-fdebug-compilation-dir", "-gen-cdb-fragment-path",
    "-idirafter", "-iframework", "-imacros",
    "-imultilib", "-include", "-include-pch", "-iprefix", "-iquote", "-isysroot", "-isystem", "-isystem-after",
    "-ivfsoverlay", "-iwithprefix", "-iwithprefixbefore", "-iwithsysroot", "-l", "-mllvm", "-mthread-model", "-o",
    "-resource-dir", "-rpath", "-serialize-diagnostics", "-stdlib++-isystem", "-target", "-u", "-x", "-z", "--config",
    "--define-macro", "--for-linker", "--imacros", "--include", "--include-directory", "--language",
    "--library-directory", "--output", "--param", "--prefix", "--print-file-name", "--print-prog-name", "--rtlib",
    "--serialize-diagnostics", "--std", "--stdlib", "--sysroot", "--undefine-macro",
];

const QUESTIONS: &[&str] = &["--version", "--help*", "-help", "-dumpversion", "-dumpmachine", "-print-*", "--print-*"];
const MAKE_NO_CODE: &[&str] = &[
    "-E",
    "--preprocess",
    "-M",
    "-MM",
    "-fsyntax-only",
    "--analyze",
    "--precompile",
    "-fmodule-header*",
    "-###",
    "-fdriver-only",
];

pub struct CommandLine {
    /// In order, without `-o`, `-x`, `-MJ` and `-save-temps`.
    pub arguments: Vec<Argument>,
    pub output: Option<PathBuf>,
    /// Where `-MJ` wants the command, as an entry of a compilation database.
    pub database_entry: Option<PathBuf>,
    /// Where `-save-temps` wants its files.
    pub temporaries: Option<Folder>,
}

pub enum Argument {
    Flag { name: OsString, value: Option<OsString> },
    Input(Input),
}

pub struct Input {
    pub path: PathBuf,
    /// From the last `-x` before it.
    pub language: Option<OsString>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    /// Print a version or a path.
    Answer,
    /// Preprocess or check, which clang does alone.
    NoCode,
    Objects,
    Link,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// What Weir compiles: source, or LLVM's IR.
    Code,
    Assembly,
    /// To be precompiled.
    Header,
    ForLinker,
}

impl CommandLine {
    pub fn parse(words: Vec<OsString>) -> Result<Self> {
        let mut words = response_files::expand(words)?.into_iter();
        let (mut arguments, mut output, mut language, mut database_entry) = (Vec::new(), None, None, None);
        let mut temporaries = None;
        while let Some(name) = words.next() {
            if name == "--" {
                // Clang is given more flags after these, so a name must not look like one.
                let path = |name: OsString| {
                    if name.as_bytes().starts_with(b"-") && name != "-" {
                        Path::new(".").join(name)
                    } else {
                        name.into()
                    }
                };
                arguments.extend(
                    words.by_ref().map(|name| Argument::Input(Input { path: path(name), language: language.clone() })),
                );
                break;
            }
            if name == "-" || !name.as_bytes().starts_with(b"-") {
                arguments.push(Argument::Input(Input { path: name.into(), language: language.clone() }));
                continue;
            }
            let missing = || format!("`{}` needs a value", name.display());
            let value = TAKE_A_VALUE
                .iter()
                .any(|flag| name == *flag)
                .then(|| words.next().with_context(missing))
                .transpose()?;
            let value_of = |short: &str, long: &str| {
                if name == short || name == long {
                    return value.clone();
                }
                let joined = [short, &format!("{long}=")]
                    .iter()
                    .find_map(|prefix| name.as_bytes().strip_prefix(prefix.as_bytes()));
                joined.map(|rest| OsStr::from_bytes(rest).to_owned())
            };
            if let Some(path) = value_of("-o", "--output") {
                output = Some(path.into());
            } else if let Some(name) = value_of("-x", "--language") {
                language = Some(name).filter(|name| name != "none");
            } else if let Some(path) = value_of("-MJ", "-MJ") {
                database_entry = Some(path.into());
            } else if let Some(rest) =
                name.to_str().and_then(|name| name.trim_start_matches('-').strip_prefix("save-temps"))
            {
                temporaries = Some(if rest == "=obj" { Folder::OfOutput } else { Folder::Working });
            } else {
                arguments.push(Argument::Flag { name: counted_by_front_end(name), value });
            }
        }
        Ok(Self { arguments, output, database_entry, temporaries })
    }

    pub fn goal(&self) -> Goal {
        if self.has(QUESTIONS) {
            Goal::Answer
        } else if self.has(MAKE_NO_CODE) || self.inputs().all(|input| input.kind() == Kind::Header) {
            Goal::NoCode
        } else if self.has(&["-c", "--compile", "-S", "--assemble"]) {
            Goal::Objects
        } else {
            Goal::Link
        }
    }

    pub fn inputs(&self) -> impl Iterator<Item = &Input> {
        self.arguments.iter().filter_map(|argument| match argument {
            Argument::Input(input) => Some(input),
            Argument::Flag { .. } => None,
        })
    }

    /// The flags with their values.
    pub fn flags(&self) -> Vec<OsString> {
        self.arguments
            .iter()
            .filter(|argument| matches!(argument, Argument::Flag { .. }))
            .flat_map(Argument::words)
            .collect()
    }

    fn flag_names(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.arguments.iter().filter_map(|argument| match argument {
            Argument::Flag { name, .. } => name.to_str(),
            Argument::Input(_) => None,
        })
    }

    pub fn has(&self, patterns: &[&str]) -> bool {
        self.flag_names().any(|flag| matches(patterns, flag))
    }

    /// Whether the output is preprocessed source.
    pub fn only_preprocesses(&self) -> bool {
        self.has(&["-E", "--preprocess"]) && !self.has(&["-M", "-MM", "-dM", "-###"])
    }

    pub fn wants_text(&self) -> bool {
        self.has(&["-S", "--assemble"])
    }

    /// Flags that make clang name the dependency file and its target as it would if it wrote the output itself.
    pub fn dependency_flags(&self, input: &Input) -> Vec<OsString> {
        let mut flags = Vec::new();
        let with_file = ["-Wp,-MD,*", "-Wp,-MMD,*"];
        if self.has(&["-MD", "-MMD", "-Wp,-MD", "-Wp,-MMD"]) || self.has(&with_file) {
            let target = self.output.clone().unwrap_or_else(|| default_object(&input.path));
            if !self.has(&["-MF*"]) && !self.has(&with_file) {
                flags.extend(["-MF".into(), target.with_extension("d").into()]);
            }
            if !self.has(&["-MT*", "-MQ*"]) {
                flags.extend(["-MQ".into(), target.into()]);
            }
        }
        flags
    }
}

/// Clang has LLVM count for `-fprofile-generate`. The front end's counters serve the same steps, and suit any back end.
fn counted_by_front_end(flag: OsString) -> OsString {
    const FILE: &str = "default_%m.profraw";
    let path = match flag.as_bytes() {
        b"-fno-profile-generate" => return "-fno-profile-instr-generate".into(),
        b"-fprofile-generate" => FILE.into(),
        other => match other.strip_prefix(b"-fprofile-generate=") {
            Some(folder) => Path::new(OsStr::from_bytes(folder)).join(FILE),
            None => return flag,
        },
    };
    OsString::from_iter(["-fprofile-instr-generate=".as_ref(), path.as_os_str()])
}

impl Argument {
    pub fn words(&self) -> Vec<OsString> {
        match self {
            Self::Flag { name, value } => [name].into_iter().chain(value).cloned().collect(),
            Self::Input(input) => input.words(),
        }
    }
}

impl Input {
    pub fn words(&self) -> Vec<OsString> {
        vec!["-x".into(), self.language.clone().unwrap_or("none".into()), self.path.clone().into()]
    }

    pub fn kind(&self) -> Kind {
        if let Some(language) = &self.language {
            return match language.to_string_lossy() {
                name if name.starts_with("assembler") => Kind::Assembly,
                name if name.ends_with("-header") => Kind::Header,
                _ => Kind::Code,
            };
        }
        match self.path.extension().and_then(OsStr::to_str).unwrap_or_default() {
            "c" | "i" | "bc" | "ll" | "ssa" | "C" | "cc" | "cp" | "cpp" | "CPP" | "CC" | "CXX" | "C++" | "M"
            | "cxx" | "c++" | "ii" | "m" | "mm" => Kind::Code,
            "pcm" | "mi" | "mii" => Kind::Code,
            extension if MODULE_EXTENSIONS.contains(&extension) => Kind::Code,
            // Clang knows these languages too. Their refusal is clearer than a file that goes unused.
            "cu" | "cui" | "hip" | "hipi" | "cl" | "clcpp" | "hlsl" | "ast" | "f" | "F" | "f90" | "F90" | "f95"
            | "F95" => Kind::Code,
            "s" | "S" | "sx" | "asm" => Kind::Assembly,
            "h" | "H" | "hh" | "hpp" | "hxx" => Kind::Header,
            // Clang explains that the standard input needs `-x`.
            _ if self.path == Path::new("-") => Kind::Code,
            _ => Kind::ForLinker,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> CommandLine {
        CommandLine::parse(line.split(' ').map(OsString::from).collect()).unwrap()
    }

    #[test]
    fn values_are_neither_inputs_nor_flags() {
        let line = parse("-include a.h -Xlinker -S -xc b.txt -x none c.o -oout -I d");
        let inputs: Vec<_> = line.inputs().map(|input| (input.path.to_str().unwrap(), input.kind())).collect();
        assert!(inputs == [("b.txt", Kind::Code), ("c.o", Kind::ForLinker)]);
        assert!(line.goal() == Goal::Link);
        assert_eq!(line.output, Some("out".into()));
    }

    #[test]
    fn dependency_files_name_the_real_output() {
        let flags = |line| {
            let line = parse(line);
            line.dependency_flags(line.inputs().next().unwrap())
        };
        assert_eq!(flags("-MD -c src/a.b.c"), ["-MF", "a.b.d", "-MQ", "a.b.o"]);
        assert_eq!(flags("-MMD -MT t -c a.c -o obj/x.o"), ["-MF", "obj/x.d"]);
        assert_eq!(flags("-Wp,-MD,deps -c a.c -o x.o"), ["-MQ", "x.o"]);
        assert!(flags("-c a.c").is_empty());
    }
}
