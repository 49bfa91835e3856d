//! Module flags: options of the front end that apply to all code.

use weir_ir::{Align, Data, Definition, Linkage, RelocationModel, Symbol, SymbolInfo};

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
    "SemanticInterposition",
    "ThinLTO",
    "UnifiedLTO",
    "debug-info-assignment-tracking",
    "direct-access-external-data",
    "float-abi",
    "frame-pointer",
    "min_enum_size",
    "openmp",
    "s390x-visible-vector-ABI",
    "probe-stack",
    "stack-probe-size",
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

#[derive(Clone, Copy, Default)]
pub struct Flags {
    pub relocation: RelocationModel,
    pub no_plt: bool,
    pub tracks_branches: bool,
    pub shadows_stack: bool,
}

/// Refuses the flags that Weir cannot honour, and returns the rest.
pub fn read(file: &File) -> Result<Flags> {
    let mut flags = Flags::default();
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
            ("RtLibUseGOT", _) => flags.no_plt = true,
            ("cf-protection-branch", _) => flags.tracks_branches = true,
            ("cf-protection-return", _) => flags.shadows_stack = true,
            ("PIC Level", _) => pic = true,
            ("PIE Level", _) => pie = true,
            ("Code Model", Some(SMALL_CODE_MODEL)) => {}
            (name, _) if ADVISORY.contains(&name) => {}
            _ => return Err(unsupported(format!("the module flag \"{name}\""))),
        }
    }
    // Clang says nothing when asked for fixed addresses. Hand-written IR says nothing either, and must suit any link.
    flags.relocation = match (pie, pic || !from_clang) {
        (true, _) => RelocationModel::Pie,
        (false, true) => RelocationModel::Pic,
        (false, false) => RelocationModel::Static,
    };
    Ok(flags)
}

impl Flags {
    /// The note that tells the linker which of x86's protections the code is fit for.
    pub fn property_note(self) -> Option<Symbol> {
        const NT_GNU_PROPERTY_TYPE_0: u32 = 5;
        const GNU_PROPERTY_X86_FEATURE_1_AND: u32 = 0xc000_0002;
        let features = u32::from(self.tracks_branches) | u32::from(self.shadows_stack) << 1;
        let header = [4, 16, NT_GNU_PROPERTY_TYPE_0, u32::from_le_bytes(*b"GNU\0")];
        let words = header.into_iter().chain([GNU_PROPERTY_X86_FEATURE_1_AND, 4, features, 0]);
        let bytes: Vec<u8> = words.flat_map(u32::to_le_bytes).collect();
        let data = Data { size: bytes.len() as u64, bytes, read_only: true, ..Data::default() };
        let section = Some(".note.gnu.property".into());
        let info =
            SymbolInfo { linkage: Linkage::Private, used: true, align: Align::of(8), section, ..SymbolInfo::default() };
        (features != 0).then(|| Symbol {
            name: "gnu.property".into(),
            info,
            definition: Definition::Data(Some(data.into())),
        })
    }
}
