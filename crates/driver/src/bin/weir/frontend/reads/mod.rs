//! All that a run of clang read of the file system, so that a later build can tell whether it would read the same.
//!
//! A file counts as unchanged if it has its old stamp, or else its old contents. Both are taken after the run, and are
//! what clang saw only if the file has not changed since the run began. Otherwise nothing is recorded.

mod folders;
mod scan;
mod survey;
mod tools;

use std::ffi::OsString;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use weir_db::checksum;

use self::folders::{Folders, Search};
use self::scan::{Findings, scan};
use self::survey::Status;
pub use self::{
    scan::Hazard,
    survey::{Moment, Survey},
    tools::Clang,
};
use super::request::{Request, path_of};

#[derive(Clone, Serialize, Deserialize)]
pub struct Reads {
    /// Each with its stamp, if it exists.
    tools: Vec<(OsString, Option<u128>)>,
    pub headers: Vec<Header>,
    /// For each header that is an earlier one under another name, both places. `#pragma once` depends on it.
    twins: Vec<(usize, usize)>,
    folders: Folders,
    /// Those of the main file and of the command's macros.
    own_hazards: Vec<Hazard>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Header {
    pub path: OsString,
    pub bytes: u64,
    stamp: u128,
    contents: u128,
    findings: Findings,
}

/// A run of clang that has ended well.
pub struct Run<'a> {
    pub clang: &'a Clang,
    pub request: &'a Request,
    pub main: &'a Path,
    pub text: &'a [u8],
    /// The other files that it lists.
    pub headers: Vec<PathBuf>,
    /// No later than when it read the first.
    pub start: Moment,
    /// Those of an earlier run, whose headers need not be read again.
    pub earlier: Option<&'a Reads>,
}

impl Reads {
    pub fn gather(run: &Run) -> Result<Self> {
        let _span = tracing::info_span!("record reads").entered();
        let mut survey = Survey::default();
        for forced in run.request.forced_headers().map(path_of) {
            let is_listed = run.headers.iter().any(|header| header.file_name() == forced.file_name());
            ensure!(is_listed, "clang does not say where it found `{}`", forced.display());
        }
        let earlier = run.earlier.iter().flat_map(|earlier| &earlier.headers);
        let earlier: FxHashMap<_, _> = earlier.map(|header| (&*header.path, header)).collect();
        let mut text = Vec::new();
        let mut header = |path: &PathBuf| match earlier.get(path.as_os_str()) {
            Some(&known) if survey.stamp(&known.path) == Some(known.stamp) => Ok(known.clone()),
            _ => Header::read(path, run.start, &mut text, &mut survey),
        };
        let headers: Vec<_> = run.headers.iter().map(&mut header).collect::<Result<_>>()?;

        let macros = run.request.values("-D").chain(run.request.joined("-D"));
        let definitions: String = macros.map(|text| format!("#define {}\n", text.replacen('=', " ", 1))).collect();
        let own = [scan(run.text), scan(definitions.as_bytes())];
        let probes = headers.iter().map(|header| &header.findings).chain(&own).flat_map(|findings| &findings.probes);
        let search = Search {
            roots: run.request.search_folders().map(path_of).collect(),
            found: &run.headers,
            probes: probes.map(Path::new).collect(),
            main: run.main,
            start: run.start,
        };
        let folders = Folders::gather(&search, &mut survey)?;
        let tools = match run.earlier.filter(|earlier| earlier.check_tools(&mut survey).is_ok()) {
            Some(earlier) => earlier.tools.clone(),
            None => stamped(run.clang.files(run.request), run.start, &mut survey)?,
        };
        let own_hazards = own.iter().flat_map(|findings| &findings.hazards).copied().collect();
        Ok(Self { tools, twins: twins(&headers, &mut survey), headers, folders, own_hazards })
    }

    /// Fails with the first thing that has changed.
    pub fn check(&self, survey: &mut Survey) -> Result<()> {
        self.check_tools(survey)?;
        if let Some(changed) = self.first_changed_header(survey) {
            bail!("`{}` changed", self.headers[changed].path.display());
        }
        ensure!(twins(&self.headers, survey) == self.twins, "a link between two headers changed");
        self.folders.check(survey)
    }

    /// Fails if the same command may now come to another job.
    pub fn check_tools(&self, survey: &mut Survey) -> Result<()> {
        let changed = self.tools.iter().find(|(path, stamp)| survey.stamp(path) != *stamp);
        changed.map_or(Ok(()), |(path, _)| bail!("`{}` changed, on which clang depends", path.display()))
    }

    pub fn first_changed_header(&self, survey: &mut Survey) -> Option<usize> {
        self.headers.iter().position(|Header { path, stamp, contents, .. }| {
            survey.stamp(path) != Some(*stamp) && survey.contents(path) != Some(*contents)
        })
    }

    /// Fails if the main file or a header has `hazard`.
    pub fn exclude(&self, hazard: Hazard) -> Result<()> {
        ensure!(!self.own_hazards.contains(&hazard), "the file or a macro of the command {hazard}");
        self.exclude_from_headers(hazard)
    }

    pub fn exclude_from_headers(&self, hazard: Hazard) -> Result<()> {
        let header = self.headers.iter().find(|header| header.findings.hazards.contains(&hazard));
        header.map_or(Ok(()), |header| bail!("`{}` {hazard}", header.path.display()))
    }

    /// Whether it has read each header of `other`, with the same contents.
    pub fn has_all_headers_of(&self, other: &Self) -> bool {
        let own: FxHashMap<_, _> = self.headers.iter().map(|header| (&header.path, header.contents)).collect();
        other.headers.iter().all(|header| own.get(&header.path) == Some(&header.contents))
    }

    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        self.headers.iter().map(|header| header.path.clone().into())
    }

    /// Fails if the result depends on more than is recorded.
    pub fn check_complete(&self, request: &Request) -> Result<()> {
        if !request.has("-source-date-epoch") {
            self.exclude(Hazard::Clock)?;
        }
        self.exclude(Hazard::FileTimes).and_then(|()| self.exclude(Hazard::ComputedProbe))
    }
}

impl Header {
    /// `text` is only a buffer.
    fn read(path: &Path, start: Moment, text: &mut Vec<u8>, survey: &mut Survey) -> Result<Self> {
        let name = path.display();
        let before = survey.status(path.as_os_str()).filter(|status| status.is_file);
        before.with_context(|| format!("`{name}` is no plain file"))?;
        let mut file = fs::File::open(path)?;
        text.clear();
        file.read_to_end(text)?;
        let status = Status::of(&file.metadata()?);
        ensure!(status.is_settled(start), "`{name}` changed during the build");
        let (bytes, stamp) = (text.len() as u64, status.stamp);
        Ok(Self { path: path.into(), bytes, stamp, contents: checksum(text), findings: scan(text) })
    }
}

fn stamped(tools: Vec<PathBuf>, start: Moment, survey: &mut Survey) -> Result<Vec<(OsString, Option<u128>)>> {
    let stamp = |tool: PathBuf| {
        let status = survey.status(tool.as_os_str());
        ensure!(status.is_none_or(|status| status.is_settled(start)), "`{}` changed during the build", tool.display());
        Ok((tool.into(), status.map(|status| status.stamp)))
    };
    tools.into_iter().map(stamp).collect()
}

fn twins(headers: &[Header], survey: &mut Survey) -> Vec<(usize, usize)> {
    let mut first_places = FxHashMap::default();
    let twin = |(place, header): (usize, &Header)| {
        let first = *first_places.entry(survey.status(&header.path)?.identity).or_insert(place);
        (first != place).then_some((first, place))
    };
    headers.iter().enumerate().filter_map(twin).collect()
}
