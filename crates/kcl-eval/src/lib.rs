//! Evaluates KCL with its official library, in confined worker processes.
//!
//! ```text
//! Evaluator ─→ Memo ─→ Slots ─→ Pool ─pipe→ worker ─fork→ one call
//!              seen    whose    idle        has loaded    confines itself,
//!              before? turn?    workers     the library   answers and exits
//! ```
//!
//! A test binary becomes its own worker with [`worker_in_tests!`] and [`Settings::for_tests`].

mod error;
mod evaluator;
pub mod library;
mod memo;
mod pool;
mod program;
mod protocol;
mod report;
mod settings;
mod sight;
mod slots;
pub mod worker;

pub use error::{Error, Unavailable};
pub use evaluator::{Counts, Evaluator};
pub use program::{Entries, Keeper, Options, Output, Program};
pub use settings::{Settings, WorkerCommand};
pub use sight::{Sight, fuzz_sight};
