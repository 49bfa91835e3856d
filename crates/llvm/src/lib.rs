//! Reads LLVM bitcode into Weir's SSA form.
