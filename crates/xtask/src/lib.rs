//! Weir's demo, test and benchmark commands.
