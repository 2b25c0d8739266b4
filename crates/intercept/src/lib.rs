//! The messages of an intercept, and the client that answers them.
//!
//! ```text
//! engine ─create→ InterceptMessage ←watch─ client ─gRPC→ function under a debugger
//!        ←watch──     .answer      ←patch─
//! ```
//!
//! Both sides talk only to the API server. So the client needs no address, RBAC decides who may take part, and a new
//! leader finds all that it needs. Messages are sealed, since etcd, audit logs and other readers see them too.

mod choice;
pub mod client;
mod message;
mod seal;

use std::time::Duration;

pub use choice::{Chooser, parse_selector};
pub use message::{Answer, Call, Said};
pub use seal::{Error, PrivateKey, PublicKey};

/// How long an intercept lasts after it was last renewed.
pub const LIFETIME: Duration = Duration::from_secs(12);
