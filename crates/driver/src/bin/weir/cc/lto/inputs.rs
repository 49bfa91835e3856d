//! Reads the files of a link: which objects are optimized together, and what the others want of them.

use std::collections::{BTreeSet, VecDeque};
use std::fs::File;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use object::{Object, ObjectKind, ObjectSymbol, ReadCache, SymbolKind, read::archive::ArchiveFile};
use rustc_hash::{FxHashMap, FxHashSet};
use weir_driver::{
    ir::Name,
    program::{Interest, Member, identifiers},
};

use super::{trial::Trial, words::Words};
use crate::fat_objects::{self, Mark};

#[derive(Default)]
pub struct Inputs {
    /// In the linker's order.
    pub chosen: Vec<Chosen>,
    interests: FxHashMap<String, Interest>,
    /// What the other members of archives define.
    in_archives: FxHashSet<String>,
}

pub struct Chosen {
    pub mark: Mark,
    pub member: Member,
    pub object: Place,
    symbols: Symbols,
}

/// Where an object is.
#[derive(Clone, PartialEq)]
pub struct Place {
    pub file: PathBuf,
    pub bytes: Range<u64>,
    /// A thin archive has its members in other files.
    pub archive: Option<PathBuf>,
}

/// Those of an object that are not local.
#[derive(Default)]
struct Symbols {
    defined: Vec<String>,
    undefined: Vec<String>,
    /// Those undefined ones for which the linker searches archives, but for thread-local ones.
    sought: Vec<String>,
}

impl Inputs {
    pub fn read(trial: &Trial, words: &Words) -> Result<Self> {
        let _span = tracing::info_span!("read inputs").entered();
        let (mut this, mut candidates) = (Self::default(), FxHashMap::<Mark, VecDeque<Chosen>>::default());
        let mut texts = words.texts();
        for path in &trial.files {
            let objects = objects_in(path).with_context(|| format!("cannot read {}", path.display()))?;
            if objects.is_empty() && !is_binary(path) {
                texts.extend(std::fs::read_to_string(path));
            }
            for (object, name) in objects {
                let data = ReadCache::new(File::open(&object.file).with_context(|| format!("cannot read {name}"))?);
                let symbols = Symbols::read(&data, &object.bytes);
                match fat_objects::member(&data, &object.file, object.bytes.clone(), name) {
                    Some((mark, member)) => {
                        candidates.entry(mark).or_default().push_back(Chosen { mark, member, object, symbols })
                    }
                    None => this.leave_alone(symbols, &object),
                }
            }
        }
        let rebound = words.rebound(&texts);
        for mark in &trial.marks {
            let Some(next) = candidates.get_mut(mark).and_then(VecDeque::pop_front) else { continue };
            if next.symbols.defined.iter().any(|name| rebound.contains(name)) || !words.can_replace(&next.object) {
                this.leave_alone(next.symbols, &next.object);
            } else {
                this.chosen.push(next);
            }
        }
        this.note(trial.exports.iter().cloned(), Interest::Shares);
        this.note(texts.iter().flat_map(|text| identifiers(text)).map(String::from), Interest::Needs);
        this.note(rebound.iter().map(|name| format!("__wrap_{name}")), Interest::Needs);
        Ok(this)
    }

    fn leave_alone(&mut self, symbols: Symbols, object: &Place) {
        self.in_archives.extend(symbols.defined.iter().filter(|_| object.archive.is_some()).cloned());
        self.note(symbols.defined, Interest::Shares);
        self.note(symbols.undefined, Interest::Needs);
    }

    fn note(&mut self, names: impl IntoIterator<Item = String>, interest: Interest) {
        for name in names {
            let known = self.interests.entry(name).or_insert(interest);
            *known = interest.max(*known);
        }
    }

    pub fn interest(&self, name: &str) -> Interest {
        self.interests.get(name).copied().unwrap_or(Interest::None)
    }

    /// The names for which the chosen objects made the linker take other members of archives.
    pub fn references(&self) -> Vec<Name> {
        let defined: FxHashSet<&String> = self.chosen.iter().flat_map(|it| &it.symbols.defined).collect();
        let sought = self.chosen.iter().flat_map(|it| &it.symbols.sought);
        let names: BTreeSet<&String> =
            sought.filter(|&name| self.in_archives.contains(name) && !defined.contains(name)).collect();
        names.into_iter().map(|name| name.as_str().into()).collect()
    }
}

impl Symbols {
    fn read(data: &ReadCache<File>, bytes: &Range<u64>) -> Self {
        let mut symbols = Self::default();
        let Ok(file) = object::File::parse(data.range(bytes.start, bytes.end - bytes.start)) else { return symbols };
        for symbol in file.symbols().filter(|symbol| !symbol.is_local()) {
            // An object may ask for a version of a symbol, as in `open@V2`.
            let name = symbol.name().unwrap_or_default().split('@').next().unwrap_or_default().to_owned();
            if symbol.is_undefined() && !symbol.is_weak() && symbol.kind() != SymbolKind::Tls {
                symbols.sought.push(name.clone());
            }
            if symbol.is_undefined() { symbols.undefined.push(name) } else { symbols.defined.push(name) }
        }
        symbols
    }
}

fn is_binary(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| object::FileKind::parse(&ReadCache::new(file)).is_ok())
}

/// The file if it is an object, or its members, each with a name for messages.
pub fn objects_in(path: &Path) -> Result<Vec<(Place, String)>> {
    let whole = |file: &Path| anyhow::Ok(0..file.metadata()?.len());
    let data = ReadCache::new(File::open(path)?);
    let Ok(archive) = ArchiveFile::parse(&data) else {
        let is_object = object::File::parse(&data).is_ok_and(|file| file.kind() == ObjectKind::Relocatable);
        let object = Place { file: path.into(), bytes: whole(path)?, archive: None };
        return Ok(Vec::from_iter(is_object.then(|| (object, crate::store::key(path)))));
    };
    let locate = |member: object::Result<object::read::archive::ArchiveMember>| {
        let member = member?;
        let ((start, size), own) = (member.file_range(), Path::new(std::ffi::OsStr::from_bytes(member.name())));
        let file = if member.is_thin() { path.with_file_name("").join(own) } else { path.into() };
        let bytes = if member.is_thin() { whole(&file)? } else { start..start + size };
        Ok((Place { file, bytes, archive: Some(path.into()) }, format!("{}({})", path.display(), own.display())))
    };
    archive.members().map(locate).collect()
}
