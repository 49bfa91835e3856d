//! Tests of Weir as a whole.
