//! Certificates, and the webhook, health and metrics listeners.

pub mod certificates;
mod listener;
pub mod webhook;

pub use listener::{Error, Listener};
