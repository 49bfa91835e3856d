//! Proves that the result of each generic rule refines its pattern. `docs/rules.md` says what a proof covers.
//!
//! For each `case` of a rule, `pattern` makes the values that it matches, and `rust` runs its condition and its result
//! on them. `meaning` says what each op computes, as a `term`. A `question` asks whether the two can differ, and
//! `solver` has it answered.

#![warn(clippy::wildcard_imports)]

mod case;
mod meaning;
mod pattern;
mod question;
mod rust;
mod solver;
pub mod suite;
mod term;

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Result, anyhow};
use weir_rulegen::Instance;
use xxhash_rust::xxh3::Xxh3;

use crate::{rust::Helpers, solver::Outcome};

include!("../../passes/src/opt/rules/files.rs");

/// The files whose functions are run as part of a proof.
const HELPER_FILES: &[&str] = &["src/opt/rules/helpers.rs", "src/opt/rules/float.rs", "src/analysis/known_bits.rs"];

pub enum Verdict {
    /// With a hash of all the questions, which changes with the rule, its helpers and the meaning of its ops.
    Proved(String),
    /// With a counterexample.
    False(String),
    /// Names what the prover has no meaning for.
    Unknown(String),
    /// Names the case on which the solvers gave up.
    TooHard(String),
}

/// The instances of one rule.
pub struct Rule(Vec<Instance>);

fn passes_file(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../passes").join(path)
}

impl Rule {
    pub fn all_generic() -> Result<Vec<Self>> {
        let files = RULE_FILES.iter().map(|&path| Ok((path, fs::read_to_string(passes_file(path))?)));
        Self::parse(&files.collect::<Result<Vec<_>>>()?)
    }

    /// `files` holds paths and texts.
    pub fn parse(files: &[(&str, String)]) -> Result<Vec<Self>> {
        let mut rules: Vec<Self> = Vec::new();
        for instance in weir_rulegen::rule_instances(files).map_err(|message| anyhow!(message))? {
            match rules.last_mut() {
                Some(rule) if rule.place() == instance.place => rule.0.push(instance),
                _ => rules.push(Self(vec![instance])),
            }
        }
        Ok(rules)
    }

    /// `path:line`.
    pub fn place(&self) -> &str {
        &self.0[0].place
    }

    /// The solver is not asked if the rule's hash is among `proved`.
    pub fn prove(&self, proved: &BTreeSet<String>) -> Result<Verdict> {
        let sources = HELPER_FILES.iter().map(|path| fs::read_to_string(passes_file(path)));
        let helpers = Helpers::parse(&sources.collect::<Result<Vec<_>, _>>()?)?;
        let questions = match question::questions(&self.0, &helpers) {
            Ok(questions) => questions,
            Err(what) => return Ok(Verdict::Unknown(what)),
        };
        let mut hasher = Xxh3::new();
        questions.iter().for_each(|question| hasher.update(question.script.as_bytes()));
        let hash = format!("{:016x}", hasher.digest());
        Ok(match solver::decide(if proved.contains(&hash) { &[] } else { &questions })? {
            Outcome::Holds => Verdict::Proved(hash),
            Outcome::Counterexample(text) => Verdict::False(text),
            Outcome::TooHard(case) => Verdict::TooHard(case),
        })
    }
}
