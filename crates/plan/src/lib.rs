//! The Plan, what it is made from, and the rule that skips an apply.

pub mod skip;
