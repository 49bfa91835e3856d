//! Proves all generic rules, and keeps a ledger so that only those that have changed need the solver.

use std::{collections::BTreeSet, fs, path::Path};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use crate::{Rule, Verdict};

const LEDGER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/proved.txt");
const LEDGER_HEAD: &str = "# A hash of the questions of each proved rule. `cargo xtask prove` writes this file.\n";
/// The section of the manual whose table lists what is not proved.
const UNPROVED_HEADING: &str = "### What is not proved";

pub fn read_ledger() -> Result<BTreeSet<String>> {
    Ok(fs::read_to_string(LEDGER)?.lines().filter(|line| !line.starts_with('#')).map(Into::into).collect())
}

pub fn write_ledger(hashes: &BTreeSet<String>) -> Result<()> {
    Ok(fs::write(LEDGER, hashes.iter().fold(LEDGER_HEAD.to_owned(), |text, hash| text + hash + "\n"))?)
}

pub struct Report {
    verdicts: Vec<(String, Verdict)>,
    is_whole: bool,
}

impl Report {
    /// Tries the rules whose `path:line` ends with, or whose path holds, one of `filters`; or all.
    pub fn new(filters: &[String], proved: &BTreeSet<String>) -> Result<Self> {
        let mut rules = Rule::all_generic()?;
        let names =
            |place: &str, filter: &String| place.ends_with(filter) || !filter.contains(':') && place.contains(filter);
        rules.retain(|rule| filters.is_empty() || filters.iter().any(|filter| names(rule.place(), filter)));
        ensure!(!rules.is_empty(), "no rule was selected");
        let verdicts = rules
            .par_iter()
            .with_max_len(1)
            .map(|rule| Ok((rule.place().into(), rule.prove(proved).context(rule.place().to_owned())?)));
        Ok(Self { verdicts: verdicts.collect::<Result<_>>()?, is_whole: filters.is_empty() })
    }

    pub fn hashes(&self) -> impl Iterator<Item = String> {
        self.verdicts
            .iter()
            .filter_map(|(_, it)| if let Verdict::Proved(hash) = it { Some(hash.clone()) } else { None })
    }

    /// Prints the count. It fails unless the rules that are not proved are those that the manual lists.
    pub fn check(&self) -> Result<()> {
        let manual = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/rules.md"))?;
        let table = manual
            .lines()
            .skip_while(|&line| line != UNPROVED_HEADING)
            .skip(1)
            .take_while(|line| !line.starts_with('#'));
        let listed: BTreeSet<_> = table.filter_map(|row| row.strip_prefix("| `")?.split('`').next()).collect();
        let (mut problems, mut unused) = (Vec::new(), listed.clone());
        for (place, verdict) in &self.verdicts {
            let problem = match verdict {
                Verdict::Proved(_) => continue,
                Verdict::Unknown(what) if listed.contains(what.as_str()) => {
                    unused.remove(what.as_str());
                    continue;
                }
                Verdict::Unknown(what) => {
                    format!("nothing is known of `{what}`; specify it, or list it in docs/rules.md")
                }
                Verdict::False(counterexample) => format!("the rule is false: {counterexample}"),
                Verdict::TooHard(case) => format!("the solvers cannot tell whether, {case}"),
            };
            problems.push(format!("crates/passes/{place}: {problem}"));
        }
        if self.is_whole {
            problems.extend(unused.iter().map(|what| format!("docs/rules.md lists `{what}`, which stops no proof")));
        }
        println!("{} of {} rules are proved", self.hashes().count(), self.verdicts.len());
        ensure!(problems.is_empty(), "{}", problems.join("\n"));
        Ok(())
    }
}
