//! Why a build compiled what it did. Each build leaves a record in the store, which the next one compares with.

use std::{fmt, path::Path};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use weir_db::queries::{self, Aspect, Change};
use weir_db::{Db, Global, Query, Stats, Store, Unit};
use weir_ir::Name;

use crate::manifest::Manifest;
pub use crate::manifest::ManifestId;

/// What the last build of `input` compiled, and why. Without an input, the last build of any.
pub fn explain(store_folder: &Path, input: Option<&str>) -> Option<Explanation> {
    let store = Store::new(store_folder);
    let input: String = input.map(Into::into).or_else(|| store.note(&Record::LastInput))?;
    store.note(&Record::Explanation(&input))
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Explanation {
    pub input: String,
    pub stats: Stats,
    pub recompiled: Vec<Recompiled>,
    /// There is none for a module that needed no parsing.
    pub front_end: Option<FrontEnd>,
}

/// How a source file became a module, and why not faster.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FrontEnd {
    pub way: Way,
    pub why_not_stored: Option<String>,
    pub why_no_preamble: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Way {
    /// No clang ran.
    Stored,
    /// The leading includes came from a precompiled header.
    Preamble,
    /// The same, but this build made that header.
    NewPreamble,
    Whole,
}

impl fmt::Display for Way {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Stored => "taken from the store",
            Self::Preamble => "parsed after a stored preamble",
            Self::NewPreamble => "parsed after a new preamble",
            Self::Whole => "parsed whole",
        })
    }
}

impl Explanation {
    /// Makes it the last build of its input, and of any.
    pub fn record(&self, store: &Store, manifest: ManifestId) {
        store.update_note(&Record::LastInput, &self.input);
        store.update_note(&Record::Explanation(&self.input), self);
        manifest.make_last(store, &self.input);
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recompiled {
    pub function: Name,
    pub cause: Cause,
}

/// The first difference from the build before. A name is that of the symbol which changed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    New,
    /// The body covers the function's attributes, and its own signature and those of its calls.
    Body,
    Inlined(Name),
    Constant(Name),
    Size(Name),
    Summary(Name),
    Uses(Name),
    Linkage(Name),
    Option(String),
    Compiler,
    /// It was unused, or inlined everywhere.
    Needed,
    /// No store holds the earlier code.
    NotStored,
    /// Only a comparison of builds gives this and the next.
    Removed,
    Unneeded,
}

impl fmt::Display for Cause {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::New => write!(out, "it is new"),
            Self::Body => write!(out, "its body, or a signature in it, changed"),
            Self::Inlined(name) => write!(out, "it inlines `{name}`, which changed"),
            Self::Constant(name) => write!(out, "it reads the constant `{name}`, which changed"),
            Self::Size(name) => write!(out, "the size of `{name}` changed"),
            Self::Summary(name) => write!(out, "the effects of `{name}`, or its fitness for inlining, changed"),
            Self::Uses(name) => write!(out, "the number of uses of `{name}` changed"),
            Self::Linkage(name) => write!(out, "the linkage of `{name}` changed"),
            Self::Option(option) => write!(out, "an option changed: {option}"),
            Self::Compiler => write!(out, "Weir itself changed"),
            Self::Needed => write!(out, "the last build needed no code for it"),
            Self::NotStored => write!(out, "its earlier code is not in the store"),
            Self::Removed => write!(out, "it was removed"),
            Self::Unneeded => write!(out, "it is now unused, or inlined everywhere"),
        }
    }
}

/// The keys of the records in the store.
#[derive(Serialize)]
enum Record<'a> {
    LastInput,
    Explanation(&'a str),
}

/// The last build of a session.
#[derive(Default)]
pub struct History(Option<(String, Manifest)>);

impl History {
    /// Explains a build that succeeded, and remembers it.
    pub fn record(
        &mut self,
        db: &dyn Db,
        unit: Unit,
        input: &str,
        stats: Stats,
        ran: &[(Query, Name)],
    ) -> (Vec<Recompiled>, ManifestId) {
        let _span = tracing::info_span!("explain").entered();
        let earlier = self.0.take().filter(|(earlier, _)| earlier == input).map(|(_, manifest)| manifest);
        let earlier = earlier.or_else(|| ManifestId::last(db.store()?, input).last()?.read(db.store()?));
        let manifest = Manifest::new(db, unit);
        let functions = earlier.iter().flat_map(|earlier| &earlier.functions);
        let functions: FxHashMap<_, _> = functions.map(|it| (&it.name, (it.body, it.variants))).collect();
        let setting = earlier.as_ref().and_then(|earlier| manifest.changed_setting(earlier));

        let cause = |f: Global| match functions.get(f.name(db)) {
            None => Cause::New,
            Some(_) if let Some(setting) = &setting => setting.clone(),
            Some((body, _)) if *body != f.fingerprint(db) as u64 => Cause::Body,
            Some((_, None)) => Cause::Needed,
            Some((_, Some(used))) => queries::changed_fact(db, f, *used).map_or(Cause::NotStored, Cause::from),
        };
        let mut compiled: Vec<&Name> = ran.iter().filter(|run| run.0 == Query::Codegen).map(|run| &run.1).collect();
        compiled.dedup();
        let explained = |name: &Name| Some(Recompiled { function: name.clone(), cause: cause(unit.find(db, name)?) });
        let recompiled = compiled.into_iter().filter_map(explained).collect();
        let explanation = Explanation { input: input.into(), stats, recompiled, front_end: None };
        let id = manifest.save(db.store());

        if let Some(store) = db.store() {
            explanation.record(store, id);
        }
        self.0 = Some((explanation.input, manifest));
        (explanation.recompiled, id)
    }
}

impl From<Change> for Cause {
    fn from(Change { symbol, aspect }: Change) -> Self {
        match aspect {
            Aspect::Addressing | Aspect::Defined => Self::Linkage(symbol),
            Aspect::Size => Self::Size(symbol),
            Aspect::Bytes { .. } => Self::Constant(symbol),
            Aspect::Summary => Self::Summary(symbol),
            Aspect::OneUse => Self::Uses(symbol),
            Aspect::Body => Self::Inlined(symbol),
        }
    }
}
