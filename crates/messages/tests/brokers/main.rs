//! Subscriptions to a real Kafka broker and real NATS servers. `RUST_LOG` shows the clients' logs.

#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, reason = "test code")]

mod common;
mod function;
mod kafka;
mod nats;
mod settings;
mod world;
