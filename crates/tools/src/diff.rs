//! What differs in the code of two builds. Both are read from the store, so their sources need not exist any more.

use std::fmt::{self, Display, Formatter};

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
use similar::{Algorithm, capture_diff_slices_deadline};
use weir_db::Store;
use weir_db::queries::{Change, stored};
use weir_ir::{Code, Error, Name, Result, SymbolRef, Target};
use weir_object::demangle::{self, demangle_all, readable};

use crate::answers::disassemble_as;
use crate::explain::Cause;
use crate::manifest::{Listed, Manifest, ManifestId};
use crate::suggest::suggest;

/// Two very long functions with little in common are lined up only roughly.
const PATIENCE: std::time::Duration = std::time::Duration::from_secs(5);
/// Constants without a name in the source, such as strings, have none in the store.
const PRIVATE: &str = "(private)";

/// Two builds, each of one or more modules.
pub struct Comparison<'a> {
    store: &'a Store,
    old: Vec<Manifest>,
    new: Vec<Manifest>,
}

#[derive(Debug, Serialize)]
pub struct Differences {
    /// Those that grew or shrank most come first.
    pub functions: Vec<Changed>,
    /// How many functions have the same code in both.
    pub unchanged: usize,
}

#[derive(Debug, Serialize)]
pub struct Changed {
    pub name: String,
    pub symbol: Name,
    /// A build without code for it has no size.
    pub old_size: Option<usize>,
    pub new_size: Option<usize>,
    pub cause: Cause,
}

#[derive(Debug, Serialize)]
pub struct SideBySide {
    pub name: String,
    pub symbol: Name,
    pub lines: Vec<Pair>,
}

/// An instruction of one build, or the two that stand in the same place.
#[derive(Debug, Serialize)]
pub struct Pair {
    pub old: Option<Line>,
    pub new: Option<Line>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Line {
    pub offset: usize,
    pub text: String,
}

/// A function in one of the builds.
#[derive(Clone, Copy)]
struct Version<'a> {
    manifest: &'a Manifest,
    listed: &'a Listed,
}

/// The old and the new version of a function.
type Versions<'a> = [Option<Version<'a>>; 2];

impl<'a> Comparison<'a> {
    /// `compiler` identifies this build of Weir, which cannot read the code that another has stored.
    pub fn new(store: &'a Store, compiler: u128, old: &[ManifestId], new: &[ManifestId]) -> Result<Self> {
        let read =
            |id: &ManifestId| id.read(store).filter(|manifest| manifest.compiler == compiler).ok_or_else(not_stored);
        let [old, new] = [old, new].map(|ids| ids.iter().map(read).collect::<Result<Vec<_>>>());
        Ok(Self { store, old: old?, new: new? })
    }

    pub fn differences(&self) -> Result<Differences> {
        let (mut functions, mut unchanged) = (Vec::new(), 0);
        for (symbol, versions) in self.pairs() {
            let entries = versions.map(|version| version.and_then(Version::entry));
            if entries[0] == entries[1] {
                unchanged += usize::from(entries[0].is_some());
                continue;
            }
            match [self.code(versions[0])?, self.code(versions[1])?] {
                [Some(old), Some(new)] if is_same(&old, &new) => unchanged += 1,
                codes => {
                    let [old_size, new_size] = codes.map(|code| code.map(|code| code.text.bytes.len()));
                    let (name, symbol, cause) = (readable(symbol), symbol.clone(), self.cause(versions));
                    functions.push(Changed { name, symbol, old_size, new_size, cause });
                }
            }
        }
        functions.sort_by_key(|it| (std::cmp::Reverse(it.growth().abs()), it.symbol.clone()));
        // Each module has its own copy of an inline function.
        functions.dedup_by(|a, b| (&a.symbol, a.old_size, a.new_size) == (&b.symbol, b.old_size, b.new_size));
        Ok(Differences { functions, unchanged })
    }

    /// The two disassemblies of `function`. Of several with its name, it takes one that has changed.
    pub fn side_by_side(&self, function: &str) -> Result<SideBySide> {
        let pairs = self.pairs();
        let named: Vec<_> = pairs
            .iter()
            .filter(|(symbol, _)| &***symbol == function || demangle::is_called(symbol, function))
            .collect();
        let has_changed = |[old, new]: &Versions| old.and_then(Version::entry) != new.and_then(Version::entry);
        let Some(&&(symbol, versions)) = named.iter().find(|(_, versions)| has_changed(versions)).or(named.first())
        else {
            let known: FxHashSet<_> = pairs.iter().map(|(symbol, _)| demangle::bare_name(symbol)).collect();
            let hint = suggest(
                function,
                known.iter().map(String::as_str),
                "a comparison without `--func` lists those that differ",
            );
            return Err(Error::new(format!("neither build defines a function `{function}`; {hint}")));
        };
        let (old, new) = (self.lines(versions[0])?, self.lines(versions[1])?);
        // A jump is the same instruction after its target has moved.
        let [old_shapes, new_shapes] =
            [&old, &new].map(|lines| Vec::from_iter(lines.iter().map(|it| without_last_number(&it.text))));
        let deadline = std::time::Instant::now() + PATIENCE;
        let mut lines = Vec::new();
        for step in capture_diff_slices_deadline(Algorithm::Myers, &old_shapes, &new_shapes, Some(deadline)) {
            let (old, new) = (&old[step.old_range()], &new[step.new_range()]);
            let pair = |index| Pair { old: old.get(index).cloned(), new: new.get(index).cloned() };
            lines.extend((0..old.len().max(new.len())).map(pair));
        }
        Ok(SideBySide { name: readable(symbol), symbol: symbol.clone(), lines })
    }

    /// Local functions of one name are paired in the order of their modules.
    fn pairs(&self) -> Vec<(&Name, Versions<'_>)> {
        let (mut pairs, mut places) = (Vec::<(&Name, Versions)>::new(), FxHashMap::<&Name, Vec<usize>>::default());
        for (side, manifests) in [&self.old, &self.new].into_iter().enumerate() {
            let mut seen = FxHashMap::<&Name, usize>::default();
            for manifest in manifests {
                for listed in &manifest.functions {
                    let (nth, places) =
                        (seen.entry(&listed.name).or_default(), places.entry(&listed.name).or_default());
                    if *nth == places.len() {
                        places.push(pairs.len());
                        pairs.push((&listed.name, [None, None]));
                    }
                    pairs[places[*nth]].1[side] = Some(Version { manifest, listed });
                    *nth += 1;
                }
            }
        }
        pairs
    }

    fn code(&self, version: Option<Version>) -> Result<Option<Code>> {
        let read = |(key, variant)| stored::code(self.store, key, variant).map(|it| it.code).ok_or_else(not_stored);
        version.and_then(Version::entry).map(read).transpose()
    }

    fn lines(&self, version: Option<Version>) -> Result<Vec<Line>> {
        let Some((Version { manifest, listed }, code)) = version.zip(self.code(version)?) else {
            return Ok(Vec::new());
        };
        let target: &Target = weir_targets::lookup(&manifest.triple).ok_or_else(not_stored)?;
        let instructions = disassemble_as(target, &listed.name, &code, name_of).into_iter();
        Ok(instructions.map(|it| Line { offset: it.offset, text: demangle_all(&it.to_string()) }).collect())
    }

    fn cause(&self, versions: Versions) -> Cause {
        let [Some(old), Some(new)] = versions else {
            return if versions[0].is_some() { Cause::Removed } else { Cause::New };
        };
        let (Some(old_variants), Some(new_variants)) = (old.listed.variants, new.listed.variants) else {
            return if old.listed.variants.is_some() { Cause::Unneeded } else { Cause::Needed };
        };
        if let Some(setting) = new.manifest.changed_setting(old.manifest) {
            return setting;
        }
        if old.listed.key != new.listed.key {
            return Cause::Body;
        }
        let mut entries = old_variants.into_iter().zip(new_variants);
        entries.find_map(|variants| self.changed_fact(new, variants.into())).unwrap_or(Cause::NotStored)
    }

    /// Follows inlined callees down to the change itself. An edited body has a new key, so the search ends there.
    fn changed_fact(&self, Version { manifest, listed }: Version, variants: [u64; 2]) -> Option<Cause> {
        let difference = stored::first_difference(self.store, u128::from_le_bytes(listed.key), variants)?;
        let symbol: Name = name_of(&difference.symbol).into();
        let Some(summaries) = difference.inlined else {
            return Some(Change { symbol, aspect: difference.aspect }.into());
        };
        let callee = manifest.functions.iter().find(|it| it.name == symbol);
        let deeper = callee.and_then(|listed| self.changed_fact(Version { manifest, listed }, summaries));
        deeper.or(Some(Cause::Inlined(symbol)))
    }
}

impl Version<'_> {
    /// The key and the variant of its code.
    fn entry(self) -> Option<(u128, u64)> {
        self.listed.variants.map(|[_, code]| (u128::from_le_bytes(self.listed.key), code))
    }
}

impl Changed {
    fn growth(&self) -> i64 {
        self.new_size.unwrap_or(0) as i64 - self.old_size.unwrap_or(0) as i64
    }
}

fn not_stored() -> Error {
    Error::new("the store no longer has the code of that build, or another Weir made it; build it again")
}

fn name_of(symbol: &SymbolRef) -> &str {
    if let SymbolRef::Named(name) = symbol { name } else { PRIVATE }
}

fn is_same(old: &Code, new: &Code) -> bool {
    let names_agree = old.symbols.iter().map(name_of).eq(new.symbols.iter().map(name_of));
    names_agree && (&old.text, &old.constants, &old.fragments) == (&new.text, &new.constants, &new.fragments)
}

fn without_last_number(text: &str) -> &str {
    let is_number = |word: &str| word.trim_start_matches('#').starts_with(|first: char| first.is_ascii_digit());
    text.rsplit_once(' ').filter(|(_, last)| is_number(last)).map_or(text, |(rest, _)| rest)
}

impl Display for Differences {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        if !self.functions.is_empty() {
            writeln!(out, "{:>8} {:>8} {:>8}  function", "old", "new", "change")?;
        }
        for changed in &self.functions {
            let [old, new] =
                [changed.old_size, changed.new_size].map(|size| size.map_or("-".into(), |it| it.to_string()));
            let cause = demangle_all(&changed.cause.to_string());
            writeln!(out, "{old:>8} {new:>8} {:>+8}  {}: {cause}", changed.growth(), changed.name)?;
        }
        let growth: i64 = self.functions.iter().map(Changed::growth).sum();
        writeln!(
            out,
            "functions that differ: {}, by {growth:+} bytes; the same: {}",
            self.functions.len(),
            self.unchanged
        )
    }
}

impl Display for SideBySide {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        /// A longer line pushes its partner aside.
        const MAX_WIDTH: usize = 64;
        let show =
            |line: &Option<Line>| line.as_ref().map_or_else(String::new, |it| format!("{:5x}  {}", it.offset, it.text));
        let width = self.lines.iter().map(|pair| show(&pair.old).len()).max().unwrap_or(0).min(MAX_WIDTH);
        writeln!(out, "{}:", self.name)?;
        self.lines.iter().try_for_each(|Pair { old, new }| {
            let mark = match (old, new) {
                (Some(old), Some(new)) if old.text == new.text => ' ',
                (Some(_), Some(_)) => '|',
                (Some(_), None) => '<',
                (None, _) => '>',
            };
            writeln!(out, "{}", format!("{:width$} {mark} {}", show(old), show(new)).trim_end())
        })
    }
}
