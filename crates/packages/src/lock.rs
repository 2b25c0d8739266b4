//! The Lock, and the dependencies that are resolved through it.
//!
//! Each active revision enters itself and what it wants. The Lock's controller installs and upgrades packages to suit.
//!
//! Invariant: faults stay local. Each wanted package is solved for by itself, and nothing fails the Lock as a whole.

mod choice;
mod controller;
mod entries;
mod image;
mod membership;
mod report;
mod solver;
mod standing;
mod want;

pub(crate) use self::controller::Locks;
pub use self::{
    membership::{enter, leave, record},
    standing::Standing,
};
