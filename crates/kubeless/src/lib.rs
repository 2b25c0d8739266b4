//! What Kubeless's command line did: writing, calling and showing functions and triggers.
//!
//! ```text
//! flags ─→ an edit of an Object ─┬─→ Namespace ─→ API server
//!                                └─→ run ─→ the Runtime's server, on this machine
//! ```
//!
//! `create` and `update` share each edit, which sets what was given and leaves the rest of the JSON as it is.

pub mod autoscale;
pub mod call;
mod content;
mod flags;
pub mod function;
pub mod logs;
mod namespace;
pub mod run;
pub mod schedule;
pub mod show;
mod state;
pub mod trigger;

pub use self::{
    flags::switch,
    namespace::{Edit, Namespace},
    state::wait,
};

/// Why a command failed. The text says what to put right.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl<T: Into<String>> From<T> for Error {
    fn from(message: T) -> Self {
        Self(message.into())
    }
}

/// Takes what the user should know although the command goes on.
pub type Warn<'a> = &'a dyn Fn(String);

type Result<T, E = Error> = std::result::Result<T, E>;

/// An error with its causes, less those that it already quotes.
fn explain(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(error.source(), |&cause| cause.source()).map(ToString::to_string);
    causes.fold(error.to_string(), |text, cause| if text.contains(&cause) { text } else { format!("{text}: {cause}") })
}

/// For `tests/fuzz`.
#[doc(hidden)]
pub fn fuzz_flag(text: &str) {
    drop(flags::pairs("--env", &[text.to_owned()]));
}
