//! What a pass may know beyond the function that it works on. Every answer is a recorded dependency, so ask late
//! and ask little.

use serde::{Deserialize, Serialize};

use crate::{Align, CallTraits, Error, Function, Name, Pos, RelocationModel, Result, SymbolRef, TlsModel};

pub trait Facts {
    fn options(&self) -> Options;

    /// How to address `symbol`. One that the module does not list is an external function.
    fn symbol(&self, symbol: &SymbolRef) -> SymbolFacts;

    /// The size of an object whose definition cannot be replaced.
    fn object_size(&self, symbol: &SymbolRef) -> Option<u64>;

    /// The `size` bytes at `offset` in a read-only object whose definition cannot be replaced.
    fn constant(&self, symbol: &SymbolRef, offset: u64, size: u32) -> Option<Constant>;

    /// What is known of a callee. There is nothing for a declaration, a replaceable definition that need not be inlined,
    /// or a function that comes later in the caller's own cycle of recursion. So a summary does not rule out recursion.
    fn summary(&self, callee: &SymbolRef) -> Option<Summary>;

    /// Whether `callee` is local and the module refers to it exactly once.
    fn has_one_use(&self, callee: &SymbolRef) -> bool;

    /// Whether the module itself defines `symbol`, and so may be the library that provides it.
    fn is_defined_here(&self, symbol: &SymbolRef) -> bool;

    /// The simplified body of a callee that has a summary. Its ownerless private symbols belong to the callee.
    fn inline_body(&self, callee: &SymbolRef) -> Result<&Function>;

    /// Whether the linker or the loader may give two references the same address.
    fn may_be_same(&self, a: &SymbolRef, b: &SymbolRef) -> bool {
        let has_other_names =
            |symbol| matches!(symbol, &SymbolRef::Private { .. }) || self.symbol(symbol).may_be_aliased;
        a == b || has_other_names(a) && has_other_names(b)
    }

    /// Hears what the inliner makes of each direct call. Only a replay listens.
    fn note_inlining(&self, _callee: &SymbolRef, _call: Pos, _decision: Decision) {}

    /// Hears what another pass has decided, likewise.
    fn note(&self, _place: Pos, _note: Note) {}
}

/// A decision that a user may ask about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Note {
    /// The function is too large for full treatment, for this reason, and so many values stay in memory.
    OverBudget {
        values: usize,
        reason: &'static str,
    },
    /// A loop runs this many iterations at once.
    Vectorized {
        lanes: u32,
    },
    NotVectorized {
        reason: &'static str,
    },
}

/// What becomes of a call, and why.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision {
    Inline(&'static str),
    Keep(&'static str),
    /// The callee has no summary, or its verdict is [`Verdict::Never`]. The caller does not know why.
    Barred,
}

/// The options that change machine code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Options {
    pub optimize: bool,
    pub relocation: RelocationModel,
    /// Find a library's thread-local variables by descriptors, where that is not the target's usual way.
    pub tls_descriptors: bool,
    /// Vectorize only the loops whose pragmas ask for it.
    pub keeps_loops_scalar: bool,
    /// Do not gather straight-line code into vectors.
    pub keeps_blocks_scalar: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SymbolFacts {
    /// Can be reached without the GOT or the PLT.
    pub local: bool,
    /// Not even the linker may turn an access through the GOT into a direct one.
    pub far: bool,
    /// A weak declaration.
    pub may_be_null: bool,
    /// Another reference may have the same address: it is an alias or the target of one, it is replaceable, or some
    /// body names it by slot.
    pub may_be_aliased: bool,
    /// What the address of an object that is `local` is known to be a multiple of, up to 16.
    pub align: Align,
    /// The model to use, given the relocation model.
    pub tls: Option<TlsModel>,
}

/// Part of a read-only object.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Constant {
    /// In memory order.
    Bytes(Vec<u8>),
    /// The address of a named symbol, plus an offset.
    Pointer(Name, i64),
}

/// What callers may know of a function. It is coarse, so that most edits leave it as it was.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Summary {
    pub traits: CallTraits,
    /// The program may call another copy of the function, so the traits hold only where this body is inlined.
    pub may_differ: bool,
    pub verdict: Verdict,
    /// Of a function that is or may become [`Verdict::Profitable`], a bit for each parameter that would simplify it
    /// by being constant.
    pub decisive_params: u8,
    /// A bit for each parameter through which it only accesses fields, if that is enough of its work to matter.
    pub field_params: u8,
    /// The verdict for a call that passes a local for one of those, whose fields then become values.
    pub verdict_on_locals: Verdict,
}

/// Where a function is worth inlining. Each verdict includes the cases of those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Verdict {
    #[default]
    Never,
    /// Where it has no other use.
    SoleCall,
    /// Where a profile says that the call is hot.
    Hot,
    /// In loops.
    Looped,
    /// In loops, and where a decisive argument is constant.
    Profitable,
    /// Wherever the call is not cold.
    Small,
    /// Everywhere: it is no larger than a call.
    Tiny,
    /// The source demands it, at `-O0` too.
    Always,
}

/// The facts of a function that stands alone.
impl Facts for Options {
    fn options(&self) -> Options {
        *self
    }

    fn symbol(&self, _: &SymbolRef) -> SymbolFacts {
        SymbolFacts::default()
    }

    fn object_size(&self, _: &SymbolRef) -> Option<u64> {
        None
    }

    fn constant(&self, _: &SymbolRef, _: u64, _: u32) -> Option<Constant> {
        None
    }

    fn summary(&self, _: &SymbolRef) -> Option<Summary> {
        None
    }

    fn has_one_use(&self, _: &SymbolRef) -> bool {
        false
    }

    fn is_defined_here(&self, _: &SymbolRef) -> bool {
        false
    }

    fn inline_body(&self, _: &SymbolRef) -> Result<&Function> {
        Err(Error::new("a function that stands alone has no callee to inline"))
    }
}
