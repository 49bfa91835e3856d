//! What gimli writes a section into.

use gimli::RunTimeEndian;
use gimli::write::{EndianVec, RelocateWriter, Relocation};

/// A section's bytes, with the places in them that hold addresses.
#[derive(Clone)]
pub struct Relocatable {
    pub bytes: EndianVec<RunTimeEndian>,
    pub relocations: Vec<Relocation>,
}

impl Relocatable {
    pub fn new(endian: RunTimeEndian) -> Self {
        Self { bytes: EndianVec::new(endian), relocations: Vec::new() }
    }
}

impl RelocateWriter for Relocatable {
    type Writer = EndianVec<RunTimeEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: Relocation) {
        self.relocations.push(relocation);
    }
}
