//! Passes that leave only the types and ops that a target can lower.
