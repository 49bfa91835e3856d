//! Numbers that the encoders of several kinds of op share.

/// The kind of an unconditional branch. The others are condition codes.
pub const ALWAYS: u32 = 16;

/// These four extend the opcode of an arithmetic instruction.
pub const ADD: u8 = 0;
pub const AND: u8 = 4;
pub const SUB: u8 = 5;
pub const CMP: u8 = 7;
