//! Registries: trust and credentials per registry, and a content-addressed cache.
//!
//! ```text
//! Client ─┬─ Pointers (what a name meant last, and to whom) ─┬─ registry (the protocol) ── http (trust, redirects)
//!         └─ Cache (unpacked trees, by digest) ──────────────┘
//! ```
//!
//! A [`Policy`] is the operator's and holds for the process. An [`Access`] is one caller's and holds for one call.

mod cache;
mod client;
mod credentials;
mod digest;
mod error;
#[doc(hidden)]
pub mod fuzz;
mod host;
mod http;
mod image;
pub mod layer;
mod logins;
mod machine;
mod manifest;
mod pointers;
mod policy;
mod pulls;
mod reference;
mod registry;

pub use cache::{Cache, Tree, unpack, write_failure};
pub use client::Client;
pub use credentials::{Access, Credentials, Identity, Keychain};
pub use digest::Digest;
pub use error::{Error, Result, Trouble};
pub use host::Host;
pub use http::tls::trusting_only;
pub use image::{Config, Image};
pub use logins::Logins;
pub use manifest::{Artifact, Blob, Descriptor, Manifest, Platform};
pub use pointers::{Moved, Pointers, Watched};
pub use policy::{Mirror, Policy};
pub use reference::Reference;
pub use reqwest::Url;

/// Runs work that blocks, off the async threads.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|_| Error::Interrupted)
}
