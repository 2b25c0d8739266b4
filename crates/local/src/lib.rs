//! The Kubernetes that `flatplane up` starts, and the tests too.
//!
//! ```text
//! kube-controller-manager ─┐
//!                          ├─ cluster authority ─→ kube-apiserver ─ etcd authority ─→ etcd
//! the user's kubeconfig ───┘
//! ```
//!
//! Everything listens on loopback, and every arrow is mutual TLS. There are no nodes, so no Pod ever runs: see
//! `flatplane-node` for what runs packages.

mod cluster;
mod commands;
mod credentials;
mod egress;
mod error;
mod folder;
mod ports;
mod probe;
mod programs;

pub use cluster::Cluster;
pub use egress::{CLUSTER_IPS, NodeAccess};
pub use error::Error;
pub use programs::Programs;
