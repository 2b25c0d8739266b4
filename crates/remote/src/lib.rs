//! Functions reached over gRPC.

mod balance;
mod client;
mod cluster;
mod codec;
mod decode;
mod encode;
mod endpoint;
mod failure;
pub mod json;
pub mod relay;
mod route;
mod transport;
mod weight;

/// The messages of `proto/function.proto`.
#[allow(unreachable_pub, reason = "generated")]
mod wire {
    include!(concat!(env!("OUT_DIR"), "/function.rs"));
}

pub use client::Client;
pub use cluster::Cluster;
pub use endpoint::{ENDPOINT, Error};
pub use route::{Names, Network};
pub use transport::{INSECURE, TLS, Tls, Transport};
