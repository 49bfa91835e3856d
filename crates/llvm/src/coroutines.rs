//! The symbols that coroutines add to a module.
//!
//! One coroutine is three functions with the same listing, each of which is translated as one [`Part`]. So each is an
//! input like any other, and the passes know nothing of coroutines.

use weir_ir::{
    Align, Body, Builder, Data, DataPointer, Definition, Function, Linkage, Name, Place, Signature, Symbol, SymbolInfo,
    Target,
};

/// The frame of `std::noop_coroutine`, and the function that both its entries name.
pub const IDLE_FRAME: &str = "weir.idle_coroutine";
const IDLE_FUNCTION: &str = "weir.idle_coroutine.resume";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Part {
    /// The function as it is called, up to its first suspension. Any other function is only this.
    #[default]
    Start,
    Resume,
    Destroy,
}

impl Part {
    /// In the order of their addresses at the start of a frame.
    pub const IN_FRAME: [Self; 2] = [Self::Resume, Self::Destroy];

    pub fn symbol(self, coroutine: &Name) -> Name {
        match self {
            Self::Start => coroutine.clone(),
            Self::Resume => format!("{coroutine}.resume").into(),
            Self::Destroy => format!("{coroutine}.destroy").into(),
        }
    }

    /// Where its address is in a frame.
    pub fn offset(self, target: &Target) -> i64 {
        i64::from(self == Self::Destroy) * i64::from(target.pointer.bytes())
    }
}

/// That of the parts in a frame.
pub fn signature(target: &Target) -> Signature {
    Signature::new(&[target.pointer], &[])
}

/// A part is in no comdat, since a caller that inlines the start needs it whichever copy the linker keeps.
pub fn local_info(section: Option<Name>) -> SymbolInfo {
    SymbolInfo { linkage: Linkage::Internal, dso_local: true, section, ..SymbolInfo::default() }
}

pub fn idle_symbols(pointer_bytes: u8) -> [Symbol; 2] {
    let pointer = |index: u64| DataPointer {
        offset: index * u64::from(pointer_bytes),
        size: pointer_bytes,
        target: Place { symbol: IDLE_FUNCTION.into(), label: None },
        base: None,
        addend: 0,
    };
    let pointers = vec![pointer(0), pointer(1)];
    let data = Data { size: 2 * u64::from(pointer_bytes), pointers, read_only: true, ..Data::default() };
    let (references, privates) = ([].into(), [].into());
    let fingerprint = crate::digest::digest(&IDLE_FUNCTION);
    let body = Body { fingerprint, references, privates, decoder: std::sync::Arc::new(Idle), source: None };
    let info = SymbolInfo { align: Align::of(pointer_bytes.into()), ..local_info(None) };
    [
        Symbol { name: IDLE_FUNCTION.into(), info: local_info(None), definition: Definition::Function(Some(body)) },
        Symbol { name: IDLE_FRAME.into(), info, definition: Definition::Data(Some(data.into())) },
    ]
}

#[derive(Debug)]
struct Idle;

impl weir_ir::Decoder for Idle {
    fn decode(&self, target: &'static Target) -> weir_ir::Result<Function> {
        let mut f = Function::new(target, signature(target));
        Builder::start(&mut f).0.ret(&[]);
        Ok(f)
    }
}
