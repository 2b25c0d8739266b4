//! Code that a built-in function fetched.

use std::fmt;

use futures::future::{BoxFuture, Shared};

/// Something outside the cluster that an answer was made from: a module in a registry, a repository, a file.
#[derive(Clone)]
pub struct Source {
    /// Where it is, as the user wrote it, but with no credentials.
    pub name: String,
    /// The digest or the commit that the name stood for.
    pub resolved: String,
    /// Ends when the name stands for something else. The name is looked up again only while somebody awaits this.
    /// `None` if it cannot move.
    pub moved: Option<Shared<BoxFuture<'static, ()>>>,
}

impl PartialEq for Source {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, &self.resolved) == (&other.name, &other.resolved)
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}", self.name, self.resolved)
    }
}
