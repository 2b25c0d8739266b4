//! Source functions in Pods.

mod handlers;
mod release;
mod triggers;
