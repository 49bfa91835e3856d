//! The two runs of `clang -cc1` into which a preamble splits a parse. Both take the options of the last whole parse.
//!
//! The first precompiles the directives as a file of their own, which an overlay puts beside the source so that quoted
//! names lead to the same headers. The second loads that, and skips the start of the source.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use weir_db::{checksum, encode, fingerprint};
use weir_driver::{COMPILER, make::Rule};

use super::renames::Renames;
use crate::frontend::memo::Memo;
use crate::frontend::outputs::{List, OWN, Outputs, Said, Translation, is_own, without_dot};
use crate::frontend::reads::{Hazard, Moment, Reads, Run, Survey};
use crate::frontend::request::{Request, matches, path_of};

/// With these, a precompiled header gives other messages or another module.
#[rustfmt::skip]
const OBSTACLES: &[&str] = &[
    "-H", "--show-includes", "-std=c89", "-std=c90", "-std=gnu89", "-std=gnu90", "-std=iso9899:199*", "-traditional-cpp",
    "-debug-info-kind=unused-types", "-femit-all-decls", "-fkeep-*", "-fopenmp*", "-fopenacc", "-fms-*", "-fpch-*",
    "-fdelayed-template-parsing", "-fmax-tokens=*", "-fincremental-extensions", "-fdirectives-only", "-verify*",
    "-fdump-*", "-fforce-emit-vtables",
];
/// Each run names its own.
const OUTPUTS: &[&str] =
    &["-emit-obj", "-emit-llvm-bc", "-o", "-dependency-file", "-dependency-dot", "-header-include-file"];
/// They differ from file to file, and mean nothing to a preamble.
#[rustfmt::skip]
const OF_THE_FILE: &[&str] =
    &["-main-file-name", "-MT", "-MP", "-record-command-line", "-dwarf-debug-flags", "-object-file-name*"];

/// A precompiled header forgets a visibility that is still pushed. One of these declarations is an error if there is one.
const VISIBILITY_PROBE: &str = r#"
extern int weir_probe_1; extern int weir_probe_1 __attribute__((__visibility__("default")));
extern int weir_probe_2; extern int weir_probe_2 __attribute__((__visibility__("hidden")));
"#;

pub struct Job<'a> {
    memo: &'a Memo,
    request: &'a Request,
    program: PathBuf,
    main: PathBuf,
    /// Where the directives seem to be.
    beside_main: PathBuf,
    /// Of all but the directives that decides what the preamble is.
    identity: u128,
}

#[derive(Serialize, Deserialize)]
pub struct Preamble {
    pub reads: Reads,
    /// The checksum of the precompiled header.
    pub file: u128,
    /// The headers as the rule for make lists them.
    in_rule: Vec<OsString>,
    renames: Renames,
    /// It has been seen to define things in the right [order](super::order).
    pub is_trusted: bool,
}

pub struct Precompiled {
    pub preamble: Preamble,
    /// In the store.
    pub file: PathBuf,
}

/// What the second run gives.
pub struct Rest {
    pub translation: Translation,
    pub rule: Rule,
    pub reads: Result<Reads>,
}

/// The file's messages would read otherwise after a whole parse.
#[derive(Debug)]
pub struct OtherMessages;

impl std::fmt::Display for OtherMessages {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("clang's messages are coloured, or point into a header")
    }
}

impl std::error::Error for OtherMessages {}

impl<'a> Job<'a> {
    pub fn new(memo: &'a Memo, request: &'a Request) -> Result<Self> {
        let (program, main) = request.single_job().context("clang did not list one job for it")?;
        ensure!(matches!(request.language(), "c" | "c++"), "it is preprocessed already");
        if let Some(option) = request.find(OBSTACLES) {
            bail!("clang's option `{option}` works otherwise with a precompiled header");
        }
        let beside_main = format!("{}{OWN}preamble", &main[..main.rfind('/').map_or(0, |slash| slash + 1)]);
        let shared = request.options().filter(|(name, _)| !matches(OUTPUTS, name) && !matches(OF_THE_FILE, name));
        let place = (std::env::current_dir()?.into_os_string(), &beside_main);
        let identity = fingerprint(&(COMPILER, memo.clang.identity(), place, shared.collect::<Vec<_>>()));
        let [program, main, beside_main] = [program, main, &beside_main].map(path_of);
        Ok(Self { memo, request, program, main, beside_main, identity })
    }

    /// The key in the store of the preambles with these directives.
    pub fn key(&self, directives: &[u8]) -> u128 {
        fingerprint(&(self.identity, checksum(directives)))
    }

    pub fn keep(&self, directives: &[u8], preamble: &Preamble) {
        self.memo.store.insert(self.key(directives), preamble.file as u64, &encode(preamble));
    }

    /// Precompiles `directives` and stores the result. `earlier` saves reading headers again.
    pub fn make(&self, directives: &[u8], earlier: &Reads) -> Result<Precompiled> {
        let _span = tracing::info_span!("make preamble").entered();
        let outputs = &Outputs::new(Path::new(""))?;
        let (file, mut clang) = (outputs.own("pch"), self.command(directives, outputs)?);
        // The contents of its headers are checked here, so their times must not count.
        clang.args(["-emit-pch", "-fno-pch-timestamp", "-o"]).arg(&file).arg(&self.beside_main);
        clang.args([List::Graph, List::Entered].into_iter().flat_map(|list| outputs.options_for(list)));
        let start = Moment::of(&outputs.own("overlay"))?;
        let (status, said) = outputs.run(&mut clang, &mut || {})?;
        ensure!(status.success(), "the leading includes do not compile by themselves, or leave a visibility pushed");
        ensure!(said.is_empty(), "the leading includes give warnings");

        let mut in_rule = rule_of(outputs)?.files;
        in_rule.retain(|file| !is_own(file));
        let headers = outputs.headers(self.request, &self.beside_main, &in_rule)?;
        let (clang, request, main) = (&self.memo.clang, self.request, &*self.beside_main);
        let reads =
            Reads::gather(&Run { clang, request, main, text: directives, headers, start, earlier: Some(earlier) })?;
        reads.check_complete(request).and_then(|()| reads.exclude(Hazard::Unprecompilable))?;

        let spelled = [outputs.entered(), outputs.graphed(request)?].concat();
        let renames = Renames::new(&spelled, request)?;
        let (kept, file) = self.memo.store.files().insert(&fs::read(&file)?).context("the store has no room for it")?;
        let preamble = Preamble {
            reads,
            file: kept,
            in_rule: in_rule.into_iter().map(Into::into).collect(),
            renames,
            is_trusted: false,
        };
        self.keep(directives, &preamble);
        self.memo.store.save();
        Ok(Precompiled { preamble, file })
    }

    /// Parses what follows the first `skipped` bytes of the source, for which the precompiled `file` stands.
    pub fn finish(
        &self,
        Precompiled { preamble, file }: &Precompiled,
        directives: &[u8],
        skipped: usize,
        outputs: &Outputs,
        meanwhile: &mut dyn FnMut(),
    ) -> Result<Rest> {
        let _span = tracing::info_span!("parse after preamble").entered();
        let mut clang = self.command(directives, outputs)?;
        clang.arg("-include-pch").arg(file).arg(format!("-preamble-bytes={skipped},1"));
        clang.args(preamble.renames.options(self.request, &self.main)?);
        clang.args(["-emit-llvm-bc", "-o"]).arg(outputs.bitcode()).arg(&self.main);
        if !self.request.has("-sys-header-deps") {
            clang.args(outputs.options_for(List::Graph));
        }
        let start = Moment::of(&outputs.own("overlay"))?;
        let (status, said) = outputs.run(&mut clang, meanwhile)?;
        // What clang suggests for an error may depend on how much of the header it has loaded.
        ensure!(status.success(), "the file has errors");
        ensure!(!would_differ(&said, preamble), OtherMessages);
        self.memo.check_text()?;

        let mut rule = rule_of(outputs)?;
        // The headers of the preamble come first, in another order and under other names.
        let main = without_dot(&self.main);
        let own =
            rule.files.split_off(rule.files.iter().position(|file| file == main).context("the rule lacks the file")?);
        let mut headers: Vec<_> = preamble.reads.paths().collect();
        headers.extend(outputs.headers(self.request, main, &own)?);
        let in_rule = preamble.in_rule.iter().map(PathBuf::from);
        rule.files = without_repeats(own[..1].iter().cloned().chain(in_rule).chain(own[1..].iter().cloned()));
        let translation = Translation { bitcode: fs::read(outputs.bitcode())?, request: self.request.clone(), said };

        let (clang, request, text, earlier) = (&self.memo.clang, self.request, &*self.memo.text, Some(&preamble.reads));
        let headers = without_repeats(headers.into_iter());
        let reads = Reads::gather(&Run { clang, request, main: &self.main, text, headers, start, earlier });
        // The record must not pair a header's new text with what was precompiled of the old.
        ensure!(preamble.holds(&mut Survey::default()), "a header changed during the build");
        Ok(Rest { translation, rule, reads })
    }

    /// What both runs share.
    fn command(&self, directives: &[u8], outputs: &Outputs) -> Result<Command> {
        let (text, overlay) = (outputs.own("directives"), outputs.own("overlay"));
        fs::write(&text, [directives, VISIBILITY_PROBE.as_bytes()].concat())?;
        let is_text = |path: PathBuf| path.into_os_string().into_string().ok().context("a folder's name is not UTF-8");
        let (name, text) = (is_text(std::path::absolute(&self.beside_main)?)?, is_text(std::path::absolute(text)?)?);
        let file = serde_json::json!({ "type": "file", "name": name, "external-contents": text });
        let layer = serde_json::json!({ "version": 0, "use-external-names": false, "redirecting-with": "fallback", "roots": [file] });
        fs::write(&overlay, layer.to_string())?;

        let mut clang = Command::new(&self.program);
        let options = self.request.options().filter(|(name, _)| !matches(OUTPUTS, name));
        clang.args(options.flat_map(|(name, value)| [name].into_iter().chain(value)).map(path_of));
        clang.arg("-ivfsoverlay").arg(overlay).arg("-dependency-file").arg(outputs.path_of(List::Rule));
        // Clang would make names absolute with it, and `Renames` must know how.
        clang.env_remove("PWD");
        Ok(clang)
    }
}

impl Preamble {
    /// Fails if further directives might come out otherwise after it.
    pub fn check_allows_directives(&self) -> Result<()> {
        self.reads.exclude(Hazard::OpenPush)?;
        ensure!(!self.renames.are_ambiguous, "a later include may give a header of the preamble a second name");
        Ok(())
    }

    pub fn holds(&self, survey: &mut Survey) -> bool {
        self.reads.check(survey).is_ok()
    }
}

/// The rule of the last run, which is written again with other files.
fn rule_of(outputs: &Outputs) -> Result<Rule> {
    let text = fs::read(outputs.path_of(List::Rule))?;
    Rule::parse(&text).filter(|rule| rule.text() == text).context("the dependency file has an unknown layout")
}

fn would_differ(said: &Said, preamble: &Preamble) -> bool {
    let messages = String::from_utf8_lossy(&said.messages);
    // Clang does not highlight the keywords in a quoted line once it has loaded a precompiled header.
    said.is_coloured() || !said.printed.is_empty() || messages.contains(OWN) || preamble.renames.show_in(&messages)
}

fn without_repeats(files: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
    let mut seen = FxHashSet::default();
    files.filter(|file| seen.insert(file.as_os_str().as_bytes().to_vec())).collect()
}
