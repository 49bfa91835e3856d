//! What surrounds a CPU's code: its object files, its loader and its tools. No pass needs any of this.

use std::ops::Range;

use weir_ir::{Target, Unwind};

use crate::Loader;

pub struct Platform {
    pub target: &'static Target,
    pub tools: Tools,
    pub elf: ElfInfo,
    pub dwarf: DwarfInfo,
    /// Present if the JIT runs there.
    pub loader: Option<Loader>,
}

/// How another machine builds and runs the target's programs.
#[derive(Clone, Copy)]
pub struct Tools {
    /// What the names of the GNU cross tools start with.
    pub prefix: &'static str,
    /// QEMU's emulator of user programs.
    pub emulator: &'static str,
    /// Debian's name for the architecture.
    pub debian: &'static str,
}

impl Tools {
    /// The folder that stands for `/` when an emulated program looks for libraries.
    pub fn root(&self) -> String {
        format!("/usr/{}", self.prefix)
    }

    /// Debian's packages of the cross compiler, with its assembler and linker, and of the C library.
    pub fn packages(&self) -> [String; 2] {
        [format!("gcc-{}", self.prefix.replace('_', "-")), format!("libc6-dev-{}-cross", self.debian)]
    }
}

pub struct ElfInfo {
    pub architecture: object::Architecture,
    /// The relocation for `size` bytes of data that hold an address, or an address less their own.
    pub data_relocation: fn(size: u8, relative: bool) -> Option<u32>,
    /// The relocation for a pointer-wide offset in the thread-local storage of its module, if linkers know one, and
    /// its addend.
    pub thread_offset_relocation: Option<(u32, i64)>,
    /// Fills the gaps between functions.
    pub padding: u8,
    /// `e_flags`.
    pub flags: u32,
    /// The dynamic linker knows `STT_GNU_IFUNC`.
    pub has_indirect_functions: bool,
    /// Addends are stored in the words that they belong to.
    pub has_implicit_addends: bool,
    /// The name, the type and the bytes of a section that tells the linker which ABI the code follows.
    pub attributes: Option<(&'static str, u32, &'static [u8])>,
    /// The symbols that tell tools where a function has instructions and where data, each after its offset.
    pub mapping_symbols: Option<MappingSymbols>,
}

pub type MappingSymbols = fn(&[u8]) -> Vec<(u32, &'static str)>;

impl ElfInfo {
    /// With none of what only some CPUs have.
    pub const fn new(architecture: object::Architecture, data_relocation: fn(u8, bool) -> Option<u32>) -> Self {
        Self {
            architecture,
            data_relocation,
            thread_offset_relocation: None,
            padding: 0,
            flags: 0,
            has_indirect_functions: true,
            has_implicit_addends: false,
            attributes: None,
            mapping_symbols: None,
        }
    }
}

pub struct DwarfInfo {
    /// The units in which unwind rules count offsets into the code and into the frame.
    pub code_alignment: u8,
    pub data_alignment: i8,
    /// The unwind rules in force at a function's entry.
    pub initial: &'static [Unwind],
    /// The registers whose low bytes are not the `f32` that they hold. A debugger can read only a whole variable of that
    /// type from one.
    pub converting_registers: Range<u16>,
}
