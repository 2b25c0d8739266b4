//! Go's text/template and the sprig functions.
//!
//! ```text
//! source ─Template::parse→ Template ─execute(data, Environment)→ Outcome
//!          with Options:   Send + Sync,                          the output or an Error, and whether
//!          Function tables parsed once                           the clock or randomness was read
//! ```
//!
//! The crate does no I/O: time and randomness come from the embedder's [`Host`]. Every run is bounded by the
//! [`limits`].

mod builtins;
mod call;
mod error;
mod exec;
mod function;
pub mod limits;
mod parse;
pub mod sprig;
mod stack;
mod template;
mod value;

pub use call::{Call, Environment, Host};
pub use error::{Error, Failure, Stage};
pub use function::{Args, Body, Function};
pub use limits::Limit;
pub use template::{MissingKey, Options, Outcome, Template};
pub use value::{Entries, Json, List, Map, MapType, Opaque, Str, Type, Value};
