//! The arguments of a link, as far as they name symbols and inputs.

use std::ffi::{OsStr, OsString};
use std::os::unix::{ffi::OsStrExt, fs::FileExt};
use std::path::{Path, PathBuf};

use anyhow::Result;
use rustc_hash::FxHashSet;
use weir_driver::{Scratch, program::identifiers};

use super::inputs::{Inputs, Place, objects_in};
use crate::{archives, cc::expand_response_files};

const TO_LINKER: &str = "-Xlinker";

/// Each is a word for the linker, or one for clang. Inputs are words for the linker.
pub struct Words(Vec<Word>);

struct Word {
    text: OsString,
    is_for_linker: bool,
}

impl Words {
    pub fn new(arguments: &[OsString]) -> Result<Self> {
        let (mut words, mut rest) = (Vec::new(), arguments.iter().cloned());
        while let Some(mut text) = rest.next() {
            let passed = match text.as_bytes().strip_prefix(b"-Wl,") {
                Some(list) => list.split(|&byte| byte == b',').map(|word| OsStr::from_bytes(word).into()).collect(),
                None if text == TO_LINKER => Vec::from_iter(rest.next()),
                None => {
                    text.extend((text == "-l").then(|| rest.next()).flatten());
                    words.push(Word { text, is_for_linker: false });
                    continue;
                }
            };
            words.extend(expand_response_files(passed)?.into_iter().map(|text| Word { text, is_for_linker: true }));
        }
        Ok(Self(words))
    }

    /// Linkers take a long option with one dash or two.
    fn has(&self, options: &[&str]) -> bool {
        let names = self.0.iter().filter_map(|word| word.text.to_str()?.strip_prefix('-'));
        names.map(|name| name.trim_start_matches('-')).any(|name| options.contains(&name))
    }

    /// Whether the output is an object, or the linker chooses among strong definitions.
    pub fn is_partial(&self) -> bool {
        let allows_duplicates = self.0.iter().any(|word| word.text.as_bytes().ends_with(b"muldefs"));
        allows_duplicates || self.has(&["r", "relocatable", "Ur", "allow-multiple-definition"])
    }

    pub fn is_shared(&self) -> bool {
        self.has(&["shared", "Bshareable"])
    }

    /// The values of an option, written as `--name value` or `--name=value`, or for a letter also as `-nvalue`.
    fn values(&self, name: &str) -> impl Iterator<Item = &str> {
        let text = |index: usize| self.0.get(index)?.text.to_str();
        (0..self.0.len()).filter_map(move |index| {
            match text(index)?.strip_prefix('-')?.trim_start_matches('-').strip_prefix(name)? {
                "" => text(index + 1),
                rest => rest.strip_prefix('=').or((name.len() == 1).then_some(rest)),
            }
        })
    }

    /// The options and the scripts in which the linker may find names of symbols.
    pub fn texts(&self) -> Vec<String> {
        let scripts =
            self.values("T").chain(self.values("script")).filter_map(|path| std::fs::read_to_string(path).ok());
        let options = ["u", "undefined", "require-defined", "e", "entry", "init", "fini", "defsym", "wrap"];
        options.into_iter().flat_map(|name| self.values(name)).map(String::from).chain(scripts).collect()
    }

    /// The names that the linker binds in its own way, given the [`texts`](Self::texts).
    pub fn rebound(&self, texts: &[String]) -> FxHashSet<String> {
        let before_signs = texts.iter().flat_map(|text| text.rsplit('=').skip(1));
        let assigned = before_signs.filter_map(|before| identifiers(before).last());
        self.values("wrap").chain(assigned).map(String::from).collect()
    }

    /// An object that a script or the compiler's driver adds stays as it is.
    pub fn can_replace(&self, object: &Place) -> bool {
        object.archive.is_some() || self.0.iter().any(|word| word.is_for_linker && Path::new(&word.text) == object.file)
    }

    /// The arguments with `objects` in the place of the chosen ones. All come before the first library, so that no
    /// archive is searched for what they define.
    pub fn with_objects(&self, inputs: &Inputs, objects: Vec<PathBuf>, scratch: &Scratch) -> Result<Vec<OsString>> {
        let mut waiting: Vec<_> = inputs.chosen.iter().map(|chosen| &chosen.object).zip(objects).collect();
        let is_direct =
            |word: &Word, object: &Place| word.is_for_linker && object.archive.is_none() && object.file == word.text;
        let replaced: FxHashSet<&OsStr> = inputs
            .chosen
            .iter()
            .filter(|it| it.object.archive.is_none())
            .map(|it| it.object.file.as_os_str())
            .collect();
        let (mut arguments, takes_whole_archives) = (Vec::new(), self.has(&["whole-archive"]));
        let pass = |arguments: &mut Vec<OsString>, text: OsString| arguments.extend([TO_LINKER.into(), text]);
        for word in &self.0 {
            if word.is_library() {
                waiting.drain(..).for_each(|(_, object)| pass(&mut arguments, object.into()));
            }
            if word.is_for_linker && replaced.contains(&*word.text) {
                let own = waiting.iter().position(|(object, _)| is_direct(word, object));
                own.into_iter().for_each(|index| pass(&mut arguments, waiting.remove(index).1.into()));
            } else if let Some(archive) = word.chosen_archive(inputs).filter(|_| takes_whole_archives) {
                let rest = scratch
                    .path()
                    .join(format!("rest-{}", arguments.len()))
                    .join(archive.file_name().unwrap_or_default());
                write_without_chosen(archive, inputs, &rest)?;
                pass(&mut arguments, rest.into());
            } else if word.is_for_linker {
                pass(&mut arguments, word.text.clone());
            } else {
                arguments.push(word.text.clone());
            }
        }
        waiting.into_iter().for_each(|(_, object)| pass(&mut arguments, object.into()));
        Ok(arguments)
    }
}

impl Word {
    fn is_library(&self) -> bool {
        let is_archive = || {
            let file = std::fs::File::open(&self.text).map(object::ReadCache::new);
            file.is_ok_and(|file| object::FileKind::parse(&file) == Ok(object::FileKind::Archive))
        };
        let text = self.text.as_bytes();
        text.starts_with(b"-l")
            || self.is_for_linker && (matches!(text, b"--start-group" | b"-(" | b"--start-lib") || is_archive())
    }

    /// The archive that it names, if a member of that is chosen.
    fn chosen_archive<'a>(&self, inputs: &'a Inputs) -> Option<&'a Path> {
        let library = self.text.to_str().and_then(|text| text.strip_prefix("-l"));
        let file = library.map(|name| name.strip_prefix(':').map_or_else(|| format!("lib{name}.a"), String::from));
        let is_named = |archive: &&Path| file.as_ref().map_or(*archive == self.text, |file| archive.ends_with(file));
        inputs.chosen.iter().filter_map(|it| it.object.archive.as_deref()).find(is_named)
    }
}

fn write_without_chosen(archive: &Path, inputs: &Inputs, rest: &Path) -> Result<()> {
    let mut others = Vec::new();
    for (object, _) in
        objects_in(archive)?.iter().filter(|(object, _)| inputs.chosen.iter().all(|it| it.object != *object))
    {
        let mut bytes = vec![0; (object.bytes.end - object.bytes.start) as usize];
        std::fs::File::open(&object.file)?.read_exact_at(&mut bytes, object.bytes.start)?;
        others.push(bytes);
    }
    std::fs::create_dir_all(rest.with_file_name(""))?;
    archives::write(rest, others)
}
