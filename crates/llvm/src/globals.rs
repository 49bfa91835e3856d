//! The records that declare variables, functions and aliases. Their order gives the first value numbers.

use weir_ir::{Align, Linkage, Name, SymbolInfo, TlsModel, Visibility};

use crate::bitstream::{Record, Span};
use crate::codes::module_code as code;
use crate::error::{Result, corrupt, unsupported};
use crate::tables;
use crate::types::{Segment, Types};

/// The bit of a variable's field for sanitizers that asks for a memory tag.
const TAGGED_MEMORY: u64 = 1 << 2;
const UNSANITIZED: u64 = 1;
const STARTS_LATE: u64 = 1 << 3;
/// The kinds of comdat. One that the linker never drops only keeps sections together.
const ANY_COPY: u64 = 1;
const ALL_COPIES: u64 = 4;
/// This mark before a name turns off a prefix that ELF does not add anyway.
pub const VERBATIM: char = '\x01';
/// In a variable's field for its code model.
const LARGE_MODEL: u64 = 5;

pub struct Global {
    pub name: Name,
    pub info: SymbolInfo,
    /// The type of what the address points to.
    pub ty: u64,
    pub kind: GlobalKind,
    /// Its name may change when something else is edited, so bodies refer to it by slot.
    pub by_slot: bool,
    /// The value number that stands for the symbol. An assembler label can give two of them one name.
    pub identity: u32,
    /// A variable's list of attributes.
    pub placing: u64,
    /// Whether the source says that it is far, or that it is not.
    pub is_far: Option<bool>,
    /// The segment that a variable's address counts from.
    pub segment: Option<Segment>,
    /// AddressSanitizer is to leave it alone.
    pub is_unsanitized: bool,
    /// A constructor gives it its value.
    pub starts_late: bool,
    /// An intrinsic, or data that instructs the compiler. It is no symbol.
    pub reserved: bool,
}

pub enum GlobalKind {
    Variable { initializer: Option<u64>, read_only: bool },
    Function { body: Option<Span>, attributes: u64, convention: u64, personality: Option<u64> },
    Alias { target: u64 },
}

/// The fields that all kinds have, though at different places.
struct Common {
    linkage: u64,
    visibility: u64,
    dso_local: u64,
    unnamed_addr: u64,
    tls: u64,
    align: Align,
    section: u64,
    comdat: u64,
}

pub fn read(
    records: &[Record],
    mut bodies: impl Iterator<Item = Span>,
    names: &[u8],
    types: &Types,
) -> Result<Vec<Global>> {
    let (mut globals, mut sections, mut comdats) = (Vec::new(), Vec::new(), Vec::new());
    let mut has_labels = false;
    for record in records {
        // The name takes the first two fields.
        let field = |index: usize| record.optional(index + 2);
        let common = |[linkage, visibility, dso_local, unnamed_addr]: [usize; 4]| Common {
            linkage: field(linkage),
            visibility: field(visibility),
            dso_local: field(dso_local),
            unnamed_addr: field(unnamed_addr),
            tls: 0,
            align: Align::BYTE,
            section: 0,
            comdat: 0,
        };
        let (kind, common) = match record.code {
            code::SECTION_NAME => {
                sections.push(Name::from(record.text()));
                continue;
            }
            code::COMDAT if matches!(field(0), ANY_COPY | ALL_COPIES) => {
                comdats.push(Some(Name::from(name(record, names)?)).filter(|_| field(0) == ANY_COPY));
                continue;
            }
            code::COMDAT => {
                return Err(unsupported(format!("the selection kind of comdat `{}`", name(record, names)?)));
            }
            code::IFUNC => (GlobalKind::Alias { target: field(2) }, Common { unnamed_addr: 0, ..common([3, 4, 5, 0]) }),
            code::VARIABLE
                if field(1) >> 2 != 0 && Segment::of(field(1) >> 2).is_none() || field(16) & TAGGED_MEMORY != 0 =>
            {
                return Err(unsupported(format!("the address space or memory tag of `{}`", name(record, names)?)));
            }
            code::VARIABLE => {
                let align = alignment(field(4))?.unwrap_or(Align::of(types.get(field(0))?.align));
                let externally_initialized = field(9) != 0;
                let read_only = field(1) & 1 != 0 && !externally_initialized;
                let kind = GlobalKind::Variable { initializer: field(2).checked_sub(1), read_only };
                (kind, Common { tls: field(7), align, section: field(5), comdat: field(11), ..common([3, 6, 13, 8]) })
            }
            code::FUNCTION => {
                let body =
                    (field(2) == 0).then(|| bodies.next().ok_or_else(|| corrupt("a function's body is missing")));
                let kind = GlobalKind::Function {
                    body: body.transpose()?,
                    attributes: field(4),
                    convention: field(1),
                    personality: field(14).checked_sub(1),
                };
                let align = alignment(field(5))?.unwrap_or_default();
                (kind, Common { align, section: field(6), comdat: field(12), ..common([3, 7, 15, 9]) })
            }
            code::ALIAS => (GlobalKind::Alias { target: field(2) }, Common { tls: field(6), ..common([3, 4, 8, 7]) }),
            _ => continue,
        };
        let fields = match record.code {
            code::VARIABLE => &tables::VARIABLE_FIELDS,
            code::FUNCTION => &tables::FUNCTION_FIELDS,
            code::ALIAS => &tables::ALIAS_FIELDS,
            _ => &tables::IFUNC_FIELDS,
        };
        let info = SymbolInfo { indirect: record.code == code::IFUNC, ..common.info(&sections, &comdats)? };
        let name = name(record, names)?;
        has_labels |= name.len() as u64 != record.optional(1);
        fields.check_fields(record.fields.get(2..).unwrap_or_default()).map_err(|fault| fault.of(name))?;
        let numbered =
            name.rsplit_once('.').is_some_and(|(_, suffix)| suffix.bytes().all(|byte| byte.is_ascii_digit()));
        // A callee needs its name to be inlined.
        let may_shift = (info.linkage == Linkage::Private || numbered && info.linkage.is_local())
            && matches!(kind, GlobalKind::Variable { .. });
        let of_variable = |index| if record.code == code::VARIABLE { field(index) } else { 0 };
        globals.push(Global {
            placing: of_variable(12),
            is_far: (of_variable(17) != 0).then_some(field(17) == LARGE_MODEL),
            segment: Segment::of(of_variable(1) >> 2),
            is_unsanitized: of_variable(16) & UNSANITIZED != 0,
            starts_late: of_variable(16) & STARTS_LATE != 0,
            by_slot: may_shift || name.is_empty(),
            reserved: name.starts_with("llvm.") || info.section.as_deref() == Some("llvm.metadata"),
            name: if name.is_empty() { format!("__unnamed.{}", globals.len()).into() } else { name.into() },
            identity: globals.len() as u32,
            ty: field(0),
            info,
            kind,
        });
    }
    if has_labels {
        unite_namesakes(&mut globals);
    }
    if bodies.next().is_some() { Err(corrupt("a body belongs to no function")) } else { Ok(globals) }
}

/// Makes the globals of one name stand for one symbol: the local one, or else the first.
fn unite_namesakes(globals: &mut [Global]) {
    let mut identities = rustc_hash::FxHashMap::default();
    for global in globals.iter().filter(|global| global.info.linkage.is_local()).chain(&*globals) {
        identities.entry(global.name.clone()).or_insert(global.identity);
    }
    globals.iter_mut().for_each(|global| global.identity = identities[&global.name]);
}

fn name<'a>(record: &Record, names: &'a [u8]) -> Result<&'a str> {
    let bytes = names.get(record.optional(0) as usize..).and_then(|rest| rest.get(..record.optional(1) as usize));
    let bytes = bytes.filter(|bytes| !bytes.contains(&0)).ok_or_else(|| corrupt("a name is malformed"))?;
    let name = str::from_utf8(bytes).map_err(|_| unsupported("a symbol name that is not UTF-8"))?;
    Ok(name.strip_prefix(VERBATIM).unwrap_or(name))
}

/// Decodes one more than a logarithm, where zero means that the alignment is not stated.
pub fn alignment(field: u64) -> Result<Option<Align>> {
    match field {
        0 => Ok(None),
        1..=33 => Ok(Some(Align::of(1 << (field - 1)))),
        _ => Err(corrupt("an alignment is too large")),
    }
}

impl Common {
    fn info(&self, sections: &[Name], comdats: &[Option<Name>]) -> Result<SymbolInfo> {
        let bad = || corrupt("a symbol's properties are malformed");
        let section = self.section.checked_sub(1).map(|index| sections.get(index as usize).ok_or_else(bad));
        let comdat = self.comdat.checked_sub(1).map(|index| comdats.get(index as usize).ok_or_else(bad));
        let linkage = match self.linkage {
            // Only reserved lists have appending linkage.
            0 | 2 => Linkage::External,
            3 => Linkage::Internal,
            7 | 16 => Linkage::Weak,
            8 => Linkage::Common,
            9 => Linkage::Private,
            12 => Linkage::AvailableExternally,
            17 => Linkage::WeakOdr,
            18 => Linkage::LinkOnce,
            19 => Linkage::LinkOnceOdr,
            _ => return Err(bad()),
        };
        let visibilities = [Visibility::Default, Visibility::Hidden, Visibility::Protected];
        let models = [TlsModel::GeneralDynamic, TlsModel::LocalDynamic, TlsModel::InitialExec, TlsModel::LocalExec];
        Ok(SymbolInfo {
            linkage,
            visibility: *visibilities.get(self.visibility as usize).ok_or_else(bad)?,
            dso_local: self.dso_local != 0 || linkage.is_local(),
            unnamed_addr: self.unnamed_addr == 1,
            tls: self
                .tls
                .checked_sub(1)
                .map(|model| models.get(model as usize).copied().ok_or_else(bad))
                .transpose()?,
            align: self.align,
            section: section.transpose()?.cloned(),
            comdat: comdat.transpose()?.cloned().flatten(),
            ..SymbolInfo::default()
        })
    }
}
