//! Charts against the real Helm, what is refused, and free-standing templates.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::indexing_slicing, clippy::panic)]

mod archives;
mod fixture;
mod helm;
mod refusals;
mod text;
