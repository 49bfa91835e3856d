//! Where a symbol goes, as far as the code model and `#pragma clang section` say.

use weir_ir::{Definition, Linkage, RelocationModel, SymbolInfo};

use crate::error::Result;
use crate::file::File;
use crate::flags::{CodeModel, Flags};
use crate::globals::{Global, GlobalKind};

/// What the ABI of x86-64 calls large, unless a flag says otherwise.
const LARGE_DATA: u64 = 1 << 16;

pub fn apply(file: &File, flags: Flags, global: &Global, definition: &Definition, info: &mut SymbolInfo) -> Result<()> {
    if info.section.is_none() && info.tls.is_none() && info.linkage != Linkage::Common {
        choose_section(file, flags, global, definition, info)?;
    }
    info.far = match global.is_far {
        _ if info.tls.is_some() => false,
        Some(stated) => stated,
        None => flags.code_model != CodeModel::Small && is_far(file, flags, global, definition)?,
    };
    Ok(())
}

fn choose_section(
    file: &File,
    flags: Flags,
    global: &Global,
    definition: &Definition,
    info: &mut SymbolInfo,
) -> Result<()> {
    let sections = &file.attributes(global.placing)?.sections;
    info.section = match (&global.kind, definition) {
        (&GlobalKind::Function { attributes, .. }, _) => file.attributes(attributes)?.sections.code.clone(),
        (_, Definition::Data(Some(data))) if global.placing != 0 => {
            let is_relocated = flags.relocation != RelocationModel::Static && !data.pointers.is_empty();
            info.zero_filled = !data.read_only && data.is_zero() && sections.zeros.is_some();
            match (data.read_only, is_relocated) {
                (true, true) => sections.relocated.clone(),
                (true, false) => sections.read_only.clone(),
                _ if data.is_zero() => sections.zeros.clone(),
                _ => sections.data.clone(),
            }
        }
        _ => None,
    };
    Ok(())
}

fn is_far(file: &File, flags: Flags, global: &Global, definition: &Definition) -> Result<bool> {
    // On the other CPUs, Weir's usual code has the reach of the medium model.
    let is_large = flags.code_model == CodeModel::Large;
    if !is_large && !file.triple.starts_with("x86_64") {
        return Ok(false);
    }
    let size = file.types.get(global.ty)?.size;
    Ok(match definition {
        // An object's own code is in one piece, unless the source moves it.
        Definition::Function(body) => is_large && (body.is_none() || global.info.section.is_some()),
        Definition::Data(Some(data)) if global.info.linkage == Linkage::Private && data.read_only => size > LARGE_DATA,
        // A declaration may leave the size open.
        _ => is_large || size == 0 || size > flags.large_data.unwrap_or(LARGE_DATA),
    })
}
