//! What an object or a program was made from. The store knows a file by its contents, so a copy serves as well.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use object::read::archive::ArchiveFile;
use serde::{Deserialize, Serialize};
use weir_db::{checksum, file_stamp};
use weir_driver::{COMPILER, ManifestId, Store};

use crate::{compile_commands, frontend::Source, linked::Linked, store};

#[derive(Serialize, Deserialize)]
pub enum Provenance {
    Object(Origin),
    /// A program whose objects were compiled one by one.
    Objects(Objects),
    Whole(Linked),
}

#[derive(Serialize, Deserialize)]
pub struct Origin {
    folder: OsString,
    path: OsString,
    language: Option<OsString>,
    flags: Vec<OsString>,
    stamp: u128,
    manifest: ManifestId,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Objects {
    checksums: Vec<u128>,
    /// How many more this store knew nothing of.
    foreign: usize,
}

impl Provenance {
    pub fn of(file: &Path) -> Option<Self> {
        let bytes = file.is_file().then(|| std::fs::read(file).ok())??;
        store::at(store::folder()?).note(&key(checksum(&bytes)))
    }

    /// Call it once the linker has written `output`.
    pub fn remember(&self, output: &Path) {
        if let Some((folder, bytes)) = store::folder().filter(|_| output.is_file()).zip(std::fs::read(output).ok()) {
            let store = store::at(folder);
            store.set_note(&key(checksum(&bytes)), self);
            store.flush();
        }
    }

    /// Notes that `object` was just made of `source`.
    pub fn note_object(store: &Store, object: &[u8], source: &Source, manifest: ManifestId) {
        let Ok(folder) = std::env::current_dir() else { return };
        let Source { path, language, flags } = source.clone();
        let stamp = path.metadata().map_or(0, |file| file_stamp(&file));
        let origin = Origin { folder: folder.into(), path: path.into(), language, flags, stamp, manifest };
        store.update_note(&key(checksum(object)), &Self::Object(origin));
    }

    pub fn manifests(self, file: &Path) -> Result<Vec<ManifestId>> {
        match self {
            Self::Whole(linked) => Ok(vec![linked.manifest]),
            other => Ok(other.origins(file)?.iter().map(|origin| origin.manifest).collect()),
        }
    }

    /// What to load for questions about `file`.
    pub fn sources(self, file: &Path) -> Result<Vec<Source>> {
        match self {
            Self::Whole(_) => Ok(vec![Source { path: file.into(), language: None, flags: Vec::new() }]),
            other => other.origins(file)?.into_iter().map(|origin| origin.source(file)).collect(),
        }
    }

    fn origins(self, file: &Path) -> Result<Vec<Origin>> {
        let Objects { checksums, foreign } = match self {
            Self::Object(origin) => return Ok(vec![origin]),
            Self::Objects(objects) => objects,
            Self::Whole(_) => Objects::default(),
        };
        if foreign > 0 {
            eprintln!(
                "weir: warning: {}: {foreign} of its objects were not compiled with this store, and are left out",
                file.display()
            );
        }
        let store = store::at(store::required_folder()?);
        let origin = |&checksum: &u128| match store.note(&key(checksum)) {
            Some(Self::Object(origin)) => Some(origin),
            _ => None,
        };
        let origins: Option<_> = checksums.iter().map(origin).collect();
        origins
            .with_context(|| format!("{}: the store has forgotten some of its objects; build it again", file.display()))
    }
}

impl Origin {
    fn source(self, product: &Path) -> Result<Source> {
        let path = Path::new(&self.folder).join(&self.path);
        let is_unchanged = path.metadata().is_ok_and(|file| file_stamp(&file) == self.stamp);
        ensure!(
            is_unchanged,
            "{} was made from {}, which has changed since; build it again",
            product.display(),
            path.display()
        );
        Ok(Source {
            flags: compile_commands::rebased(Path::new(&self.folder), self.flags)?,
            language: self.language,
            path,
        })
    }
}

impl Objects {
    /// Those among the arguments of a link, and in the static libraries that these name.
    pub fn of_link(arguments: &[OsString]) -> Self {
        let mut objects = Self::default();
        let Some(store) = store::folder().map(store::at) else { return objects };
        for path in linked_files(arguments) {
            let Objects { checksums, foreign } = match path.extension().and_then(|it| it.to_str()) {
                Some("o" | "obj") => Self::among(&store, std::fs::read(&path).iter().map(Vec::as_slice)),
                Some("a") => Self::of_archive(&store, &path).unwrap_or_default(),
                _ => continue,
            };
            objects.checksums.extend(checksums);
            objects.foreign += foreign;
        }
        store.flush();
        // A library may be named more than once.
        let mut seen = rustc_hash::FxHashSet::default();
        objects.checksums.retain(|&checksum| seen.insert(checksum));
        objects
    }

    pub fn is_empty(&self) -> bool {
        self.checksums.is_empty()
    }

    /// A library may be far larger than what the linker takes of it, so it is read only once.
    fn of_archive(store: &Store, path: &Path) -> Option<Self> {
        let key = ("archive", COMPILER, file_stamp(&path.metadata().ok()?));
        store.note(&key).or_else(|| {
            let bytes = std::fs::read(path).ok()?;
            let members = ArchiveFile::parse(&*bytes).ok()?.members();
            let objects = Self::among(store, members.flatten().filter_map(|member| member.data(&*bytes).ok()));
            store.set_note(&key, &objects);
            Some(objects)
        })
    }

    fn among<'a>(store: &Store, objects: impl Iterator<Item = &'a [u8]>) -> Self {
        let is_known = |&checksum: &u128| matches!(store.note(&key(checksum)), Some(Provenance::Object(_)));
        let (checksums, others): (Vec<_>, Vec<_>) = objects.map(checksum).partition(is_known);
        Self { checksums, foreign: others.len() }
    }
}

/// The arguments as paths, with each `-l` that a `-L` folder has replaced by that library.
fn linked_files(arguments: &[OsString]) -> impl Iterator<Item = PathBuf> {
    let value_of = |flag: &str, index: usize| match arguments[index].as_bytes().strip_prefix(flag.as_bytes())? {
        [] => arguments.get(index + 1).cloned(),
        joined => Some(std::ffi::OsStr::from_bytes(joined).to_owned()),
    };
    let folders: Vec<PathBuf> = (0..arguments.len()).filter_map(|index| Some(value_of("-L", index)?.into())).collect();
    let kinds: &[&str] = if arguments.iter().any(|word| word == "-static") { &[".a"] } else { &[".so", ".a"] };
    let find = move |name: OsString| {
        let file = |kind: &&str| OsString::from_iter(["lib".as_ref(), &*name, kind.as_ref()]);
        folders
            .iter()
            .flat_map(|folder| kinds.iter().map(file).map(|file| folder.join(file)))
            .find(|path| path.is_file())
    };
    (0..arguments.len())
        .filter_map(move |index| value_of("-l", index).map_or_else(|| Some(arguments[index].clone().into()), &find))
}

fn key(checksum: u128) -> impl Serialize {
    ("made from", COMPILER, checksum)
}
