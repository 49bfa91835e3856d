//! From lowered ops to machine code.
