//! Crossplane's package format: reading, verifying and building packages.
//!
//! ```text
//! reference ─locate→ Located ─resolve→ Resolved ─get→ Package
//!            ImageConfigs      pull secrets,      signature, package.yaml
//!                              tag to digest      (cached by digest)
//! ```

pub mod build;
mod content;
mod cosign;
mod error;
mod fetcher;
#[doc(hidden)]
pub mod fuzz;
mod kinds;
mod meta;
pub mod names;
mod package;
pub mod pull_secrets;

pub use error::{Error, Result};
pub use fetcher::{Fetcher, PullPolicy, Resolved};
pub use flatplane_api::{image_config::Located, lock::Dependency};
pub use meta::{CROSSPLANE_VERSION, Meta, has_capability};
pub use package::Package;

/// The file that makes an image a package.
const STREAM_FILE: &str = "package.yaml";
/// The annotation that says what a layer holds, and its value for the layer with [`STREAM_FILE`].
const ANNOTATION: &str = "io.crossplane.xpkg";
const BASE: &str = "base";
const MAX_STREAM_BYTES: u64 = 200 << 20;
