//! Weir's salsa inputs, symbol interner and store.
