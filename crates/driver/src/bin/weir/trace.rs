//! Chrome trace files, one for each compiled module.

use std::fs::File;
use std::io::{BufWriter, sink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tracing_chrome::{ChromeLayerBuilder, FlushGuard};
use tracing_subscriber::prelude::*;

/// A process has at most one, because it is the global subscriber.
pub struct Tracer {
    destination: Destination,
    writer: FlushGuard,
}

enum Destination {
    File(PathBuf),
    Folder(PathBuf),
}

/// Dropping it completes the file.
pub struct Recording<'a>(&'a FlushGuard);

impl Tracer {
    /// Traces into `file`, or else into the folder `WEIR_TRACE`, or else not at all.
    pub fn install(file: Option<PathBuf>) -> Option<Self> {
        let folder = || crate::variable("WEIR_TRACE").map(|folder| Destination::Folder(folder.into()));
        let destination = file.map(Destination::File).or_else(folder)?;
        let (layer, writer) = ChromeLayerBuilder::new().writer(sink()).include_args(true).include_locations(false).build();
        tracing_subscriber::registry().with(layer).init();
        Some(Self { destination, writer })
    }

    pub fn record(&self, input: &Path) -> Result<Recording<'_>> {
        let (Destination::File(path) | Destination::Folder(path)) = &self.destination;
        let file = match &self.destination {
            Destination::File(path) => File::create(path),
            Destination::Folder(folder) => create_in(folder, input),
        };
        let file = file.with_context(|| format!("cannot write a trace to {}", path.display()))?;
        self.writer.start_new(Some(Box::new(BufWriter::new(file))));
        Ok(Recording(&self.writer))
    }
}

impl Drop for Recording<'_> {
    fn drop(&mut self) {
        self.0.start_new(Some(Box::new(sink())));
    }
}

/// Files of one name in different folders, and later builds of one file, each get a trace of their own.
fn create_in(folder: &Path, input: &Path) -> std::io::Result<File> {
    std::fs::create_dir_all(folder)?;
    let prefix = format!("{}-", input.file_name().unwrap_or_default().display());
    Ok(tempfile::Builder::new().prefix(&prefix).suffix(".json").tempfile_in(folder)?.keep()?.0)
}
