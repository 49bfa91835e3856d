//! What a user can see of a compilation, short of the instructions.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::Result;
use object::{Object, ObjectSection, ObjectSymbol};

use crate::process::limited;

const PATIENCE_SECONDS: u32 = 60;

#[derive(Default)]
pub struct Outputs {
    pub succeeded: bool,
    has_messages: bool,
    files: BTreeSet<String>,
    sections: BTreeSet<String>,
    symbols: BTreeSet<String>,
    notes: Vec<u8>,
}

impl Outputs {
    /// Runs `command`, which writes into `folder`. `product` is the object or the program.
    pub fn of(command: &Command, folder: &Path, product: &Path) -> Result<Self> {
        let ended = limited(command, PATIENCE_SECONDS).stdin(Stdio::null()).output()?;
        let has_messages = !ended.stderr.is_empty() || !ended.stdout.is_empty();
        let mut outputs = Self { succeeded: ended.status.success(), has_messages, ..Self::default() };
        for entry in folder.read_dir().into_iter().flatten() {
            let path = entry?.path();
            // The rest of a name may be a hash.
            let extension = path.extension().unwrap_or_default().to_string_lossy().into_owned();
            outputs.files.extend((path.metadata()?.len() > 0).then_some(extension));
        }
        let bytes = std::fs::read(product).unwrap_or_default();
        if let Ok(file) = object::File::parse(&*bytes) {
            outputs.read(&file)?;
        }
        Ok(outputs)
    }

    fn read(&mut self, file: &object::File) -> Result<()> {
        for section in file.sections() {
            // Which constants a compiler pools, and which relocations it needs, is part of the instructions.
            let name = section.name()?;
            if !name.starts_with(".rel") && !name.starts_with(".rodata.cst") {
                self.sections.insert(format!("{} {:?}", without_hash(name), section.flags()));
            }
            if name.starts_with(".note") && name != ".note.gnu.build-id" {
                self.notes.extend(section.data()?);
            }
        }
        for symbol in file.symbols().filter(|symbol| symbol.is_global()) {
            self.symbols.insert(format!(
                "{} {:?} {}",
                without_hash(symbol.name()?),
                symbol.flags(),
                symbol.is_undefined()
            ));
        }
        Ok(())
    }

    pub fn differences(&self, other: &Self) -> Vec<&'static str> {
        let aspects = [
            ("exit status", self.succeeded != other.succeeded),
            ("diagnostics", self.has_messages != other.has_messages),
            ("files", self.files != other.files),
            ("sections", self.sections != other.sections),
            ("symbols", self.symbols != other.symbols),
            ("notes", self.notes != other.notes),
        ];
        aspects.into_iter().filter(|(_, differs)| *differs).map(|(aspect, _)| aspect).collect()
    }
}

/// Rust ends a symbol with a hash of the options.
fn without_hash(name: &str) -> &str {
    name.rsplit_once("17h").map_or(name, |(start, _)| start)
}
