//! What the tests of several crates share.

#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, reason = "test code")]

pub mod kafka;
pub mod nats;
pub mod package;
pub mod python;
pub mod registry;
pub mod runtimes;
pub mod tls;
pub mod web;

mod port;
mod tools;
