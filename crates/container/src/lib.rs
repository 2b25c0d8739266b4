//! Running an image's program: in namespaces of our own making, or with Docker.
//!
//! ```text
//! Runtime ─┬─ namespaces ─→ `internal sandbox` (the network) ─→ `internal sandbox-init` (the root) ═ the program
//!          └─ docker ─────→ `docker run`
//! ```
//!
//! Either way the program has ports of its own, each reached through a free port of the machine's loopback, knows the
//! machine as [`HOST_NAME`], and ends when this process does.

mod container;
mod docker;
mod launch;
mod namespaces;
mod runtime;
#[cfg(target_os = "linux")]
pub mod sandbox;
mod spec;

pub use container::Container;
pub use runtime::{Error, Runtime};
pub use spec::{Content, Mount, Pull, Spec};

/// The name under which a program reaches the machine. It is Docker's, so that one manifest serves both ways.
pub const HOST_NAME: &str = "host.docker.internal";
