//! Runs a session's code in this process.
//!
//! Each edit builds the session's object, which compiles only what changed, and links it into memory afresh. A
//! function's address is that of a stub which never moves, and data that did not change keeps its place and contents.

mod link;
mod memory;

use rustc_hash::FxHashMap;
use weir_ir::{Error, Function, Result};

pub use self::link::{Image, Linker};
use self::memory::Memory;
use crate::{Config, Session, Stats};

/// A [`Session`] whose functions can be called.
///
/// ```
/// # use weir_driver::{Config, Jit};
/// let mut jit = Jit::new(Config::default())?;
/// jit.edit(|session| session.update("func @f(x: i64) -> i64 {\n y = Add x 1\n Return y\n}"))?;
/// // SAFETY: `f` has this type, and is called neither during an edit nor after `jit` is dropped.
/// let f: extern "C" fn(i64) -> i64 = unsafe { jit.function("f")? };
/// assert_eq!(f(20), 21);
///
/// let stats = jit.edit(|session| session.update("func @f(x: i64) -> i64 {\n y = Add x x\n Return y\n}"))?;
/// assert_eq!((stats.compiled, f(20)), (1, 40));
/// # Ok::<(), weir_driver::ir::Error>(())
/// ```
pub struct Jit {
    session: Session,
    linker: Linker,
    memory: Memory,
    imports: FxHashMap<String, u64>,
}

impl Jit {
    /// The JIT chooses the target, the relocation model and the sections, whatever `config` says.
    pub fn new(config: Config) -> Result<Self> {
        let target = weir_targets::host();
        if !target.triple.starts_with(std::env::consts::ARCH) {
            return Err(Error::unsupported(format_args!("a JIT on {}", std::env::consts::ARCH)));
        }
        let session = Session::new(Linker::config(config, target))?;
        let memory = Memory::reserve()?;
        Ok(Self { session, linker: Linker::new(target, memory.address()), memory, imports: FxHashMap::default() })
    }

    /// From the next edit on, gives this address to a symbol that the module does not define. The others are looked
    /// up in the process.
    pub fn import(&mut self, name: &str, address: *const ()) {
        self.imports.insert(name.into(), address.expose_provenance() as u64);
    }

    /// Changes the module, and makes the result the code that runs. After a failure the old code still does.
    pub fn edit<T>(&mut self, change: impl FnOnce(&mut Session) -> Result<T>) -> Result<Stats> {
        change(&mut self.session)?;
        let build = self.session.build()?;
        let mut linker = self.linker.clone();
        let import = |name: &str| self.imports.get(name).copied().or_else(|| memory::find_in_process(name));
        let image = linker.link(&build.object, &import)?;
        self.memory.load(&image)?;
        self.linker = linker;
        Ok(build.stats)
    }

    /// Replaces or adds one function; see [`Session::set_function`].
    pub fn set_function(&mut self, name: &str, function: Function) -> Result<Stats> {
        self.edit(|session| {
            session.set_function(name, function);
            Ok(())
        })
    }

    pub fn session(&self) -> &Session {
        &self.session
    }

    /// The address of an exported function or object. A function's stays the same through all edits.
    pub fn address(&self, name: &str) -> Result<*mut u8> {
        let address = self.linker.address(name).ok_or_else(|| Error::new(format!("the module exports no `{name}`")))?;
        Ok(std::ptr::with_exposed_provenance_mut(address as usize))
    }
}
