//! Templates, run as an embedder runs them.

mod embedding;
mod fixture;
mod go_answers;
mod limits;
mod sprig;
