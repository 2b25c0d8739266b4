//! The built binary against a real Kubernetes, started by the same code as `flatplane up`.
//!
//! Most tests share one cluster and one engine, each in a namespace and an API group of its own. Those that count
//! writes or break things start their own.
#![allow(
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unwrap_used,
    reason = "tests fail by panicking"
)]

mod harness;

mod adopting;
mod breaker;
mod chart;
mod claims;
mod composing;
mod counting;
mod definitions;
mod deleting;
mod dependencies;
mod discretion;
mod endpoints;
mod faults;
mod functions;
mod guarding;
mod inherited;
mod insecure;
mod intercepts;
mod kcl;
mod limits;
mod managed;
mod neighbours;
mod operating;
mod operations;
mod ordering;
mod packages;
mod packaging;
mod pinning;
mod planning;
mod pods;
mod processes;
mod racing;
mod rbac;
mod realtime;
mod render;
mod resting;
mod runtimes;
mod selecting;
mod serverless;
mod soak;
mod testing;
mod tracing;
mod up;
mod usability;
mod usages;
mod validating;
mod xpkg;
