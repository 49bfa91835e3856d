//! One module of a program: where its bitcode is, and how it was to be compiled.

use std::{fs::File, ops::Range, os::unix::fs::FileExt, path::PathBuf, sync::OnceLock};

use serde::{Deserialize, Serialize};
use weir_db::{Store, checksum, threads::Threads};
use weir_ir::{Error, Module, Options, RelocationModel, Result};

use super::outline::Outline;
use crate::{COMPILER, Config, DebugForm, Instrumentation};

#[derive(Clone, Serialize, Deserialize)]
pub struct Member {
    /// For messages, and for [`explain`](crate::explain).
    pub name: String,
    /// The bitcode is these bytes of this file.
    pub file: PathBuf,
    pub bytes: Range<u64>,
    /// The [`checksum`] of the bitcode. For one that only lends, any number that changes with it.
    pub checksum: u128,
    /// Its machine code is linked as it is, and the program only inlines small functions of it.
    pub only_lends: bool,
    pub flags: Flags,
}

/// What a [`Config`] says of one module's code and object.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Flags {
    optimize: bool,
    function_sections: bool,
    data_sections: bool,
    tls_descriptors: bool,
    vectorize_loops: bool,
    vectorize_blocks: bool,
    lists_names: bool,
    debug_compression: Option<String>,
    instrumentation: Instrumentation,
}

impl Flags {
    pub fn of(config: &Config) -> Self {
        Self {
            optimize: config.optimize,
            function_sections: config.function_sections,
            data_sections: config.data_sections,
            tls_descriptors: config.tls_descriptors,
            vectorize_loops: config.vectorize_loops,
            vectorize_blocks: config.vectorize_blocks,
            lists_names: config.debug_form.lists_names,
            debug_compression: config.debug_compression.clone(),
            instrumentation: config.instrumentation.clone(),
        }
    }

    /// It is for the object, so it leaves out the instrumentation.
    pub(super) fn config(&self) -> Config {
        Config {
            optimize: self.optimize,
            function_sections: self.function_sections,
            data_sections: self.data_sections,
            tls_descriptors: self.tls_descriptors,
            vectorize_loops: self.vectorize_loops,
            vectorize_blocks: self.vectorize_blocks,
            debug_form: DebugForm { lists_names: self.lists_names, split_file: None },
            debug_compression: self.debug_compression.clone(),
            ..Config::serial()
        }
    }

    pub(super) fn options(&self, relocation: RelocationModel) -> Options {
        self.config().options(relocation)
    }
}

impl Member {
    pub fn bitcode(&self) -> Result<Vec<u8>> {
        let mut bitcode = vec![0; (self.bytes.end - self.bytes.start) as usize];
        let read = File::open(&self.file).and_then(|file| file.read_exact_at(&mut bitcode, self.bytes.start));
        read.map_err(|error| Error::new(format!("cannot read {}: {error}", self.file.display())))?;
        if self.only_lends || checksum(&bitcode) == self.checksum {
            Ok(bitcode)
        } else {
            Err(Error::new("it has changed since the link began"))
        }
    }

    fn read(&self) -> Result<Module> {
        let check = |triple: &str| crate::config::lookup(triple).map(drop);
        self.bitcode()
            .and_then(|bitcode| weir_llvm::read_checking(bitcode, &self.flags.instrumentation, check))
            .map_err(|it| it.within(&self.name))
    }

    fn loan(&self, store: Option<&Store>) -> Result<String> {
        let key = ("loan", COMPILER, self.checksum);
        if let Some(text) = store.and_then(|store| store.note(&key)) {
            return Ok(text);
        }
        let library = self.read()?;
        let text = super::loans::text(&library, crate::config::lookup(&library.triple)?)?;
        store.inspect(|store| store.set_note(&key, &text));
        Ok(text)
    }
}

/// A member with its outline, and with its module once that is needed.
pub(super) struct Opened {
    pub member: Member,
    pub outline: Outline,
    /// The text of its module, if it only lends.
    loan: Option<String>,
    module: OnceLock<Result<Module>>,
}

impl Opened {
    pub fn new(member: &Member, store: Option<&Store>) -> Result<Self> {
        let (key, member) = (("outline", COMPILER, member.checksum, &member.flags.instrumentation), member.clone());
        let loan = member.only_lends.then(|| member.loan(store)).transpose()?;
        if let Some(outline) = store.and_then(|store| store.note(&key)) {
            return Ok(Self { member, outline, loan, module: OnceLock::new() });
        }
        let module = Self::read(&member, loan.as_deref())?;
        let outline = Outline::of(&module);
        store.inspect(|store| store.set_note(&key, &outline));
        Ok(Self { member, outline, loan, module: Ok(module).into() })
    }

    fn read(member: &Member, loan: Option<&str>) -> Result<Module> {
        loan.map_or_else(|| member.read(), |text| weir_ir::text::parse(&member.name, text, weir_targets::lookup))
    }

    pub fn module(&self) -> Result<&Module> {
        // Reading waits for the threads of its pool. One that waited in the session's would meanwhile take on other
        // work, which may need this very module.
        let read = || Threads::new(1)?.pool()?.install(|| Self::read(&self.member, self.loan.as_deref()));
        let apart = || std::thread::scope(|scope| scope.spawn(read).join());
        let module = self.module.get_or_init(|| apart().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        module.as_ref().map_err(Error::clone)
    }

    pub fn was_read(&self) -> bool {
        self.module.get().is_some()
    }
}
