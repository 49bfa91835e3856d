//! Weir's SSA form, its text format and the contract that targets implement.
