//! Module flags: options of the front end that apply to all code.

use weir_ir::{Align, Data, Definition, Linkage, RelocationModel, Symbol, SymbolInfo};

use crate::error::{Result, corrupt};
use crate::file::File;
use crate::tables::{self, MODULE_FLAGS};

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
    /// The loader may replace what is not `dso_local` by something that behaves differently.
    pub interposes: bool,
    pub code_model: CodeModel,
    /// The size above which an object is far under [`CodeModel::Medium`].
    pub large_data: Option<u64>,
    /// With a profile, the count from which code is hot.
    pub hot_count: Option<u64>,
    /// The bits of arm64's note.
    arm_protections: u32,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum CodeModel {
    #[default]
    Small,
    Medium,
    Large,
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
        if name == "ProfileSummary" {
            flags.hot_count = hot_count(&metadata, value);
        }
        let value = metadata.integer(value);
        let shown = value.map(|value| value.to_string()).unwrap_or_default();
        tables::require(MODULE_FLAGS.get_with_value(&name, &shown), "the module flag", &name)?;
        match (&*name, value) {
            ("wchar_size", _) => from_clang = true,
            ("Large Data Threshold", _) => flags.large_data = value.map(|bytes| bytes as u64),
            (_, Some(0)) => {}
            ("Code Model", Some(3)) => flags.code_model = CodeModel::Medium,
            ("Code Model", Some(4)) => flags.code_model = CodeModel::Large,
            ("branch-target-enforcement", _) => flags.arm_protections |= 1,
            ("sign-return-address", _) => flags.arm_protections |= 2,
            ("guarded-control-stack", _) => flags.arm_protections |= 4,
            ("SemanticInterposition", _) => flags.interposes = true,
            ("RtLibUseGOT", _) => flags.no_plt = true,
            ("cf-protection-branch", _) => flags.tracks_branches = true,
            ("cf-protection-return", _) => flags.shadows_stack = true,
            ("PIC Level", _) => pic = true,
            ("PIE Level", _) => pie = true,
            _ => {}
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

/// The summary of a profile ends with rows that each give a share of all counts, and the least count among the
/// highest that make up that share.
fn hot_count(metadata: &crate::metadata::Metadata, summary: u64) -> Option<u64> {
    const HOT_MILLIONTHS: i64 = 990_000;
    let rows = metadata.list(*metadata.list(*metadata.list(summary).ok()?.last()?).ok()?.last()?).ok()?;
    rows.into_iter().find_map(|row| match metadata.list(row).ok()?[..] {
        [share, count, _] if metadata.integer(share)? >= HOT_MILLIONTHS => {
            Some((metadata.integer(count)? as u64).max(1))
        }
        _ => None,
    })
}

/// The command that the front end was asked to record.
pub fn command_line(file: &File) -> Result<String> {
    let no_nodes = Default::default();
    let metadata = file.metadata(&no_nodes, file.constants());
    let Some(&node) = file.metadata.named("llvm.commandline").first() else { return Ok(String::new()) };
    let text = metadata.tuple(node)?.first().and_then(|&text| metadata.text(text));
    Ok(weir_ir::debug_info::path_text(text.ok_or_else(|| corrupt("the command line is no string"))?))
}

impl Flags {
    pub fn marks_branch_targets(self) -> bool {
        self.tracks_branches || self.arm_protections & 1 != 0
    }

    /// The note that tells the linker which of the CPU's protections the code is fit for.
    pub fn property_note(self) -> Option<Symbol> {
        const NT_GNU_PROPERTY_TYPE_0: u32 = 5;
        const GNU_PROPERTY_X86_FEATURE_1_AND: u32 = 0xc000_0002;
        const GNU_PROPERTY_AARCH64_FEATURE_1_AND: u32 = 0xc000_0000;
        let (property, features) = match self.arm_protections {
            0 => (GNU_PROPERTY_X86_FEATURE_1_AND, u32::from(self.tracks_branches) | u32::from(self.shadows_stack) << 1),
            bits => (GNU_PROPERTY_AARCH64_FEATURE_1_AND, bits),
        };
        let header = [4, 16, NT_GNU_PROPERTY_TYPE_0, u32::from_le_bytes(*b"GNU\0")];
        let words = header.into_iter().chain([property, 4, features, 0]);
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
