//! Chooses the slots whose variables a debugger is to see at all times.

use std::path::{Component, Path, PathBuf};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use weir_ir::EntityRef;
use weir_ir::debug_info::{FileId, FunctionSource, SourceFile};

use crate::listing::{Action, KeptAddress, Listing, Subject};

/// Which variables keep their values in their slots.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Watch {
    pub variables: Watched,
    /// A function that debug information places in one of these folders, or nowhere, has no watched slots.
    pub foreign_folders: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Watched {
    #[default]
    None,
    /// Those that the bitcode passes to `llvm.fake.use`. Bitcode that has such calls gets at least this.
    Marked,
    /// All slots but those that are named like clang's temporaries. This needs no debug information, so `-g` changes nothing.
    All,
    /// The slots that debug information declares as variables, outside the foreign folders.
    Declared,
}

pub const FAKE_USE: &str = "llvm.fake.use";

impl Watch {
    /// Whether a function that is defined in `file` belongs to the system or to a library.
    fn is_foreign(&self, file: Option<&SourceFile>) -> bool {
        let Some(file) = file else { return !self.foreign_folders.is_empty() };
        let paths = [without_detours(&file.path()), without_detours(file.name.as_ref())];
        let folders = self.foreign_folders.iter().map(|folder| without_detours(folder.as_ref()));
        folders
            .filter(|folder| folder.file_name().is_some())
            .any(|folder| paths.iter().any(|path| path.starts_with(&folder)))
    }

    /// Notes in `listing` what is watched. `file` looks up the files of `source`.
    pub(crate) fn choose(
        &self,
        listing: &mut Listing,
        source: Option<&FunctionSource>,
        file: impl Fn(FileId) -> Option<SourceFile>,
    ) {
        let mut known = FxHashMap::default();
        let mut is_own = |id: FileId| *known.entry(id).or_insert_with(|| !self.is_foreign(file(id).as_ref()));
        let mut slots: Vec<u32> = match self.variables {
            Watched::None => return,
            Watched::Declared => {
                let variables = source.iter().flat_map(|source| source.variables.values());
                watch_homes(listing, &Vec::from_iter(variables.map(|variable| is_own(variable.file))))
            }
            _ if !is_own(source.map_or(FileId::NONE, |source| source.subprogram.file)) => return,
            Watched::Marked => {
                (0..listing.instructions.len()).filter_map(|index| marked_slot(listing, index)).collect()
            }
            Watched::All => {
                let slots = listing.instructions.iter().filter(|it| matches!(it.action, Action::Slot { .. }));
                let is_variable = |&local: &u32| !listing.slot_name(local).is_some_and(|name| is_temporary(name));
                slots.map(|it| it.local).filter(is_variable).collect()
            }
        };
        slots.sort_unstable();
        slots.dedup();
        listing.debug.to_mut().watched = slots;
    }
}

/// The slots of the variables that are wanted. Of one that lives behind a parameter, the code is to keep the address.
fn watch_homes(listing: &mut Listing, is_wanted: &[bool]) -> Vec<u32> {
    let first_result = listing.instructions.first().map_or(0, |first| first.local);
    let mut held = FxHashMap::default();
    for index in
        (0..listing.instructions.len()).filter(|&it| matches!(listing.instructions[it].action, Action::Store(_)))
    {
        let [slot, stored] = [0, 1].map(|at| Some(listing.inputs(index).0.get(at)?.index().ok()? as u32));
        held.entry(slot).and_modify(|held| *held = None).or_insert(stored);
    }
    let (events, mut slots) = (listing.debug.to_mut(), Vec::new());
    for binding in events.bindings.iter_mut().filter(|it| it.is_home && is_wanted[it.piece.variable.index()]) {
        let (base, field) = match binding.subject {
            Some(Subject::Local(local)) => (Some(local), None),
            Some(Subject::HeldBy(local)) => (Some(local), Some(0)),
            Some(Subject::Captured { local, is_held: true, field }) => {
                (held.get(&Some(local)).copied().flatten(), Some(field))
            }
            Some(Subject::Captured { local, field, .. }) => (Some(local), Some(field)),
            _ => continue,
        };
        if let Some(parameter) = base.filter(|&local| local < first_result) {
            binding.subject = Some(Subject::Kept(events.kept.len() as u32));
            events.kept.push(KeptAddress { parameter, field });
        } else if let Some(Subject::Local(slot) | Subject::HeldBy(slot)) = binding.subject {
            slots.push(slot);
        }
    }
    slots
}

/// The slot that the instruction at `index` keeps alive, if it is a fake use.
fn marked_slot(listing: &Listing, index: usize) -> Option<u32> {
    matches!(listing.instructions[index].action, Action::Intrinsic { name, .. } if &**name == FAKE_USE).then_some(())?;
    let first_operand = |index: usize| Some(listing.inputs(index).0.first()?.index().ok()? as u32);
    let used = first_operand(index)?;
    match listing.definition(used).filter(|&load| matches!(listing.instructions[load].action, Action::Load(..))) {
        Some(load) => first_operand(load),
        None => Some(used),
    }
}

/// Clang calls them `ref.tmp`, `agg.tmp3` and so on. A parameter `x` is in `x.addr`.
fn is_temporary(name: &str) -> bool {
    name.contains('.') && !name.contains("addr") && name != "result.ptr"
}

/// Clang reaches the C++ library by a path such as `/usr/bin/../lib/gcc/../../include`.
fn without_detours(path: &Path) -> PathBuf {
    let mut direct = PathBuf::new();
    for part in path.components().filter(|part| *part != Component::CurDir) {
        if part != Component::ParentDir || direct.file_name().is_none() {
            direct.push(part);
        } else {
            direct.pop();
        }
    }
    direct
}
