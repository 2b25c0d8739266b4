//! `trace`: the tree of objects below one, and the deepest reason why that one is not ready.
//!
//! ```text
//! Target ─load→ Trace (Nodes, secrets masked) ─print→ table and verdict, JSON, YAML, dot or mermaid
//!          ↑
//!        Reader: live, or through Watched, which says when to load again
//! ```

mod follow;
mod graph;
mod links;
mod load;
mod node;
mod packages;
mod print;
mod secrets;
mod state;
mod table;
mod target;
mod triggers;
mod verdict;
mod watched;
mod why;

use std::num::NonZeroUsize;

pub use self::{
    load::load,
    node::{Found, Node, Relation, Trace},
    print::Format,
    target::Target,
    watched::Watched,
};

/// What a tree includes, and how it is read.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Whether the Secrets that connection details are written to are included.
    pub connection_secrets: bool,
    /// Which of a package's dependencies are included.
    pub dependencies: Dependencies,
    /// Which of a package's revisions are included.
    pub revisions: Revisions,
    /// Whether a package's runtime config is included.
    pub runtime_configs: bool,
    /// How many objects are read at once.
    pub concurrency: NonZeroUsize,
}

/// Which dependencies are included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Dependencies {
    /// Each once, as near the root as it is needed.
    Unique,
    /// Each under every package that needs it.
    All,
    /// None.
    None,
}

/// Which revisions are included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Revisions {
    /// The active one.
    Active,
    /// Inactive ones too.
    All,
    /// None.
    None,
}
