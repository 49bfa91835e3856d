//! Helpers for the tests of Weir as a whole.

pub mod browser;
pub mod externals;
pub mod generate;
pub mod judge;
pub mod listing;
pub mod model_targets;
pub mod sandbox;
pub mod stages;
