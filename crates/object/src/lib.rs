//! Dynamic Kubernetes objects, field paths, and the YAML and printing rules of Kubernetes and Go.

pub mod condition;
pub mod cron;
pub mod duration;
pub mod fieldpath;
pub mod gofmt;
pub mod goregexp;
mod identity;
pub mod image;
mod memo;
mod object;
pub mod openapi;
pub mod quantity;
mod selector;
pub mod semver;
pub mod yaml;

pub use condition::Condition;
pub use identity::{Id, Kind};
pub use memo::Memo;
pub use object::{DecodeError, Map, Object, OwnerReference, is_zero};
pub use selector::{Labels, Selector};
