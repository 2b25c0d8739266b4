//! What reports and changes nothing: render, test, validate, plan, trace, recorded calls, and the check of a takeover.

pub mod adopt;
mod expression;
pub mod files;
mod formats;
#[doc(hidden)]
pub mod fuzz;
pub mod plan;
pub mod record;
pub mod render;
pub mod terminal;
pub mod test;
pub mod trace;
pub mod validate;

/// Something that the user has to put right. The text says what, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl From<String> for Error {
    fn from(message: String) -> Self {
        Self(message)
    }
}
