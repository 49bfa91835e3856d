//! What a build was made from, and which entries of the store hold its code.

use serde::{Deserialize, Serialize};
use weir_db::queries::{self, Variants};
use weir_db::{Db, Global, Store, Unit, fingerprint};
use weir_ir::{Name, Options, Result};

use crate::{Inspector, explain::Cause};

/// Names what a build was made from, for another to compare with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ManifestId(u128);

/// The keys of its records in the store. Each build of Weir reads those of the others, so a new layout needs new keys.
const CONTENTS: &str = "manifest 2";
const LATEST: &str = "latest manifests";

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub compiler: u128,
    pub triple: String,
    options: Options,
    verify: bool,
    pub functions: Vec<Listed>,
}

#[derive(Serialize, Deserialize)]
pub struct Listed {
    pub name: Name,
    /// Part of its fingerprint.
    pub body: u64,
    /// That of its entries.
    pub key: [u8; 16],
    /// The entries that it used, if it was emitted.
    pub variants: Option<Variants>,
}

impl ManifestId {
    /// The last two builds of `input` that differ, the older first. There may be fewer.
    pub fn last(store: &Store, input: &str) -> Vec<Self> {
        store.note(&(LATEST, input)).unwrap_or_default()
    }

    pub(crate) fn make_last(self, store: &Store, input: &str) {
        let last = Self::last(store, input).last().copied();
        if last != Some(self) {
            store.set_note(&(LATEST, input), &Vec::from_iter(last.into_iter().chain([self])));
        }
    }

    pub(crate) fn read(self, store: &Store) -> Option<Manifest> {
        store.note(&(CONTENTS, self))
    }
}

impl Manifest {
    pub fn new(db: &dyn Db, unit: Unit) -> Self {
        let settings = unit.settings(db);
        // Both lists are in the module's order.
        let mut emitted = queries::reachable(db, unit).iter().peekable();
        let list = |f: Global, is_emitted: bool| Listed {
            name: f.name(db).clone(),
            body: f.fingerprint(db) as u64,
            key: queries::store_key(db, f).to_le_bytes(),
            variants: is_emitted.then(|| queries::variants(db, f)).flatten(),
        };
        let functions = unit.symbols(db).iter().filter_map(|&f| {
            let is_emitted = emitted.next_if_eq(&&f).is_some();
            f.is_function(db).then(|| list(f, is_emitted))
        });
        Self {
            compiler: settings.compiler,
            triple: settings.target.triple.into(),
            options: settings.options,
            verify: settings.verify,
            functions: functions.collect(),
        }
    }

    pub fn save(&self, store: Option<&Store>) -> ManifestId {
        let id = ManifestId(fingerprint(self));
        store.inspect(|store| store.set_note(&(CONTENTS, id), self));
        id
    }

    pub fn changed_setting(&self, earlier: &Self) -> Option<Cause> {
        let options = [
            (self.triple != earlier.triple, "target"),
            (self.options.optimize != earlier.options.optimize, "optimization"),
            (self.options.relocation != earlier.options.relocation, "relocation model"),
            (self.options != earlier.options, "vectorizing or thread-local access"),
            (self.verify != earlier.verify, "verification"),
        ];
        let option = options.into_iter().find(|option| option.0).map(|option| Cause::Option(option.1.into()));
        (self.compiler != earlier.compiler).then_some(Cause::Compiler).or(option)
    }
}

impl Inspector {
    /// Puts the module's code in the store, without making that the last build of its file.
    pub fn store_code(&self) -> Result<ManifestId> {
        self.compile()?;
        let id = Manifest::new(&self.db, self.unit).save(self.db.store());
        self.db.store().inspect(|store| store.flush());
        Ok(id)
    }
}
