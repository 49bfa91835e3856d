//! Module flags: options of the front end that apply to all code.

use weir_ir::RelocationModel;

use crate::error::{Result, corrupt, unsupported};
use crate::file::File;

/// Flags that leave code as it is, or that the attributes of functions and symbols repeat.
const ADVISORY: &[&str] = &[
    "CG Profile",
    "Debug Info Version",
    "Dwarf Version",
    "EnableSplitLTOUnit",
    "Large Data Threshold",
    "ProfileSummary",
    "RtLibUseGOT",
    "SemanticInterposition",
    "ThinLTO",
    "UnifiedLTO",
    "debug-info-assignment-tracking",
    "direct-access-external-data",
    "frame-pointer",
    "min_enum_size",
    "openmp",
    "uwtable",
];

const SMALL_CODE_MODEL: i64 = 1;

/// The value of the flag `name`.
pub fn integer(file: &File, name: &str) -> Option<i64> {
    let no_nodes = Default::default();
    let metadata = file.metadata(&no_nodes, file.constants());
    file.metadata.named("llvm.module.flags").iter().find_map(|&flag| match metadata.tuple(flag).ok()?[..] {
        [_, key, value] if metadata.text(key)? == name.as_bytes() => metadata.integer(value),
        _ => None,
    })
}

/// Refuses the flags that Weir cannot honour, and returns the model that the rest ask for.
pub fn relocation_model(file: &File) -> Result<RelocationModel> {
    let no_nodes = Default::default();
    let metadata = file.metadata(&no_nodes, file.constants());
    let (mut pic, mut pie, mut from_clang) = (false, false, false);
    for &flag in file.metadata.named("llvm.module.flags") {
        let bad = || corrupt("a module flag is malformed");
        let [_, name, value] = metadata.tuple(flag)?[..] else { return Err(bad()) };
        let name = String::from_utf8_lossy(metadata.text(name).ok_or_else(bad)?);
        match (&*name, metadata.integer(value)) {
            ("wchar_size", _) => from_clang = true,
            (_, Some(0)) if name != "Code Model" => {}
            ("PIC Level", _) => pic = true,
            ("PIE Level", _) => pie = true,
            ("Code Model", Some(SMALL_CODE_MODEL)) => {}
            (name, _) if ADVISORY.contains(&name) => {}
            _ => return Err(unsupported(format!("the module flag \"{name}\""))),
        }
    }
    // Clang says nothing when asked for fixed addresses. Hand-written IR says nothing either, and must suit any link.
    Ok(match (pie, pic || !from_clang) {
        (true, _) => RelocationModel::Pie,
        (false, true) => RelocationModel::Pic,
        (false, false) => RelocationModel::Static,
    })
}
