//! Runs a pipeline and plans a composite, a [`claim`] or an [`operation`].
//!
//! ```text
//! select ─→ observe ─→ pipeline ─→ children ─→ order ─→ writes ─→ (executed elsewhere) ─→ status
//! ```
//!
//! [`plan`] reads through a [`Reader`](flatplane_plan::Reader) and returns data, and [`Planned::status`] is a pure
//! function of that and of the writes' outcomes. Nothing here does I/O or reads the clock.

mod children;
pub mod claim;
mod composite;
mod connection;
mod guard;
mod intercepted;
mod ledger;
mod lineage;
mod managers;
pub mod names;
mod observe;
pub mod operation;
mod order;
mod pipeline;
mod planner;
mod requirements;
mod select;
mod sources;
mod status;
mod teardown;
mod validity;
mod withheld;
mod writes;

pub use children::Child;
pub use composite::{Definition, reference_list};
pub use guard::WAITING;
pub use intercepted::{HELD, HELD_ANNOTATION, INTERCEPTED, Interception};
pub use pipeline::{Functions, Output};
pub use planner::{Planned, Problem, plan, plan_with};
pub use select::Recipe;
pub use sources::SOURCES_RESOLVED;
pub use status::{Polling, Status, Watching, responsive};
pub use validity::{VALID_PIPELINE, pipeline_validity};
pub use withheld::{PLACEHOLDER, Withheld, secret_holders};
pub use writes::UNCONTROLLED_REASON;
