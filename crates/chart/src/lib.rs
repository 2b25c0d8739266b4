//! Renders Helm charts as Helm 4's `helm template --skip-tests` does, and single templates with Helm's functions.
//!
//! ```text
//! .tgz ─archive→ files ─chart→ Chart ─dependencies→ enabled charts ─values, schema→ data ─render→ text ─manifests→ YAML
//! ```
//!
//! The crate does no I/O, and the same input always gives the same output. Whatever would break that, and whatever
//! Helm has and we lack, is an error that names it.

mod archive;
mod capabilities;
mod chart;
mod dependencies;
mod error;
mod files;
mod functions;
mod manifests;
mod metadata;
pub mod oci;
mod render;
mod schema;
mod text;
mod values;
mod world;

pub use capabilities::Capabilities;
pub use chart::Chart;
pub use error::Error;
pub use render::Release;
pub use text::Text;
