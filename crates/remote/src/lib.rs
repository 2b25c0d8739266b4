//! Functions reached over gRPC.

mod balance;
mod client;
mod decode;
mod encode;
mod endpoint;
mod failure;
pub mod json;
mod route;

/// The messages of `proto/function.proto`.
#[allow(unreachable_pub, reason = "generated")]
mod wire {
    include!(concat!(env!("OUT_DIR"), "/function.rs"));
}

pub use client::Client;
pub use endpoint::{Error, Transport};
pub use route::{Names, Network};
