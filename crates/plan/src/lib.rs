//! The Plan, what it is made from, and the rule that skips an apply.
//!
//! Nothing here does I/O: a planner reads through a [`Reader`] and returns a [`Plan`], and what became of the plan
//! comes back as [`Outcomes`].

mod change;
pub mod diff;
mod event;
mod outcome;
mod plan;
mod reader;
mod redact;
pub mod skip;
mod write;

pub use change::{Basis, Change, Field, Verb};
pub use event::Event;
pub use outcome::{Outcome, Outcomes, WriteError};
pub use plan::{Deadline, Hold, Plan};
pub use reader::{ReadError, Reader, sort_listed};
pub use redact::Redactor;
pub use write::{Action, Propagation, User, Write};
