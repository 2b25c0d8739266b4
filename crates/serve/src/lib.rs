//! Certificates, and the health and metrics listeners.

pub mod certificates;
mod listener;

pub use listener::{Error, Listener};
