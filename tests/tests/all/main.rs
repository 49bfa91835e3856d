//! The tests of Weir as a whole. They share one binary, because linking many is slow.

mod legalize;
mod random;
