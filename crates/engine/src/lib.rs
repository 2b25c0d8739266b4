//! The Store, its index, the Queue, the Executor and leader election.
//!
//! ```text
//! API server ─watch→ Store ─index→ Queue ─→ Controller ─Plan→ Executor ─write→ API server
//!                      ↑                        │ reads through a Run             │
//!                      └────── interests ───────┘                                 │
//!                      └────────────────────────── answers ───────────────────────┘
//! ```
//!
//! Invariant: Kubernetes is never polled. An owner wakes when something that its last run read or wrote changes,
//! whether that run failed or not, or at a deadline that the run named.

mod access;
mod api;
mod brake;
mod catalog;
mod circuit;
mod controller;
mod coverage;
mod engine;
mod events;
mod executor;
mod forecast;
mod journal;
mod lease;
pub mod metrics;
mod outside;
mod pace;
mod queue;
mod run;
mod schemas;
mod seat;
mod simulation;
mod store;

pub use api::Api;
pub use brake::Stop;
pub use circuit::Breaker;
pub use controller::{Controller, Failure};
pub use engine::Engine;
pub use forecast::{Forecast, Outlook, Subject};
pub use journal::{Reconcile, Wake};
pub use lease::{Candidate, LeaseLost, Rival};
pub use outside::Change;
pub use run::Run;
pub use simulation::{Effect, Trial};
pub use store::Health;
