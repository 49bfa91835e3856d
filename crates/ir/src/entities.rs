//! Typed ids. All are local to one function.

use serde::{Deserialize, Serialize};

macro_rules! entities {
    ($($(#[$doc:meta])* $name:ident $prefix:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(u32);
        cranelift_entity::entity_impl!($name, $prefix);

        impl $name {
            /// Stands for absence in dense tables. It is also the default.
            pub const NONE: Self = Self(u32::MAX);

            #[inline]
            pub fn is_none(self) -> bool {
                self == Self::NONE
            }

            #[inline]
            pub fn some(self) -> Option<Self> {
                (!self.is_none()).then_some(self)
            }
        }

        impl Default for $name {
            fn default() -> Self {
                Self::NONE
            }
        }
    )*};
}

pub(crate) use entities;

entities! {
    /// An operation and its result.
    Value "v";
    Block "b";
    /// An object in the stack frame.
    Slot "s";
    /// An entry of `Function::symbols`.
    SymbolId "sym";
    SignatureId "sig";
    AssemblyId "asm";
    AggregateId "agg";
    /// A place in the source. Lines live beside the function.
    Pos "p";
    /// A source variable. Names and types live beside the function.
    Variable "var";
    BindingId "bind";
}

impl Block {
    /// The block where a function starts. It has no predecessors.
    pub const ENTRY: Self = Self(0);
}

/// What a value refers to besides its arguments: the `{...}` of the text form.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Default)]
pub struct Ref(u32);

macro_rules! references {
    ($($tag:literal $getter:ident $id:ident;)*) => {$(
        impl Ref {
            #[inline]
            pub fn $getter(self) -> Option<$id> {
                (self.0 & 7 == $tag).then_some($id(self.0 >> 3))
            }
        }

        impl From<$id> for Ref {
            #[inline]
            fn from(id: $id) -> Self {
                Self(id.0 << 3 | $tag)
            }
        }
    )*};
}

references! {
    1 symbol SymbolId;
    2 slot Slot;
    3 signature SignatureId;
    4 assembly AssemblyId;
}

impl Ref {
    pub const NONE: Self = Self(0);

    #[inline]
    pub fn is_none(self) -> bool {
        self == Self::NONE
    }
}
