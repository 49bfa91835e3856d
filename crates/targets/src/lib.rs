//! The CPUs that Weir generates code for.
