//! Runs one workload on a fresh Kubernetes for each contender, and measures it from outside.
//!
//! ```text
//! trial ─→ user, provider ─→ API server ←─ contender: Flatplane, Crossplane or the floor
//!   ↑                            │              │
//!   └── boards, request counts ──┘── /proc ─────┘
//! ```

mod api;
mod board;
mod contender;
mod figures;
mod floor;
mod provider;
pub mod render;
mod trial;
mod usage;
mod workload;

pub use contender::{Contender, Programs};
pub use figures::{Figures, Measure, table};
pub use trial::{Setting, run};
pub use workload::Language;
