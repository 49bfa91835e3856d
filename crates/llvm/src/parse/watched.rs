//! Chooses the slots whose variables a debugger is to see at all times.

use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};
use weir_ir::debug_info::SourceFile;

use crate::listing::{Action, Listing, Subject};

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
    /// The slots that debug information declares as variables of the function itself.
    Declared,
}

pub const FAKE_USE: &str = "llvm.fake.use";

impl Watch {
    /// Whether a function that is defined in `file` belongs to the system or to a library.
    pub(crate) fn is_foreign(&self, file: Option<&SourceFile>) -> bool {
        let Some(file) = file else { return !self.foreign_folders.is_empty() };
        let paths = [without_detours(&file.path()), without_detours(file.name.as_ref())];
        let folders = self.foreign_folders.iter().map(|folder| without_detours(folder.as_ref()));
        folders
            .filter(|folder| folder.file_name().is_some())
            .any(|folder| paths.iter().any(|path| path.starts_with(&folder)))
    }

    /// The locals of the watched slots, ascending. `own_variables` is how many of the first variables are not of inlined code.
    pub(crate) fn slots(&self, listing: &Listing, own_variables: u32) -> Vec<u32> {
        let mut slots: Vec<u32> = match self.variables {
            Watched::None => Vec::new(),
            Watched::Marked => {
                (0..listing.instructions.len()).filter_map(|index| marked_slot(listing, index)).collect()
            }
            Watched::All => {
                let slots = listing
                    .instructions
                    .iter()
                    .filter(|it| matches!(it.action, Action::Slot { .. }))
                    .map(|it| it.local);
                slots.filter(|&local| !listing.slot_name(local).is_some_and(|name| is_temporary(name))).collect()
            }
            Watched::Declared => {
                let homes =
                    listing.debug.bindings.iter().filter(|it| it.is_home && it.piece.variable.as_u32() < own_variables);
                homes
                    .filter_map(|it| {
                        if let Subject::Local(local) | Subject::HeldBy(local) = it.subject? {
                            Some(local)
                        } else {
                            None
                        }
                    })
                    .collect()
            }
        };
        slots.sort_unstable();
        slots.dedup();
        slots
    }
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
