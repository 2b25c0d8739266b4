//! The tree.

use flatplane_object::{Id, Object};
use flatplane_plan::ReadError;

/// The trees of one target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trace {
    /// One for a target with a name, else one for each object of the kind.
    pub roots: Vec<Node>,
    /// Whether the target has no name.
    pub is_list: bool,
}

/// An object, and what is below it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    /// Where it is, or should be. The name is `*` for a list that could not be read.
    pub id: Id,
    /// What it is to its parent.
    pub relation: Relation,
    /// What was there.
    pub found: Found,
    /// Whether its children are left out, because they are elsewhere in the tree.
    pub is_repeat: bool,
    /// In the order in which they are printed.
    pub children: Vec<Node>,
}

/// What a node is to its parent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    /// It has none.
    Root,
    /// A claim's composite, a composed resource, or what a source function or a trigger has made.
    Child,
    /// Where its connection details are written.
    ConnectionSecret,
    /// The revision that a package runs, or is about to.
    ActiveRevision,
    /// Any other revision.
    InactiveRevision,
    /// A package that it needs.
    Dependency,
    /// A package's runtime config.
    RuntimeConfig,
    /// What calls a source function.
    Trigger,
}

/// The answer to a read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Found {
    /// The object, with secret values masked.
    Object(Object),
    /// It does not exist, for this reason.
    Missing(String),
    /// The user may not read it, as this message says.
    Forbidden(String),
    /// It could not be read for another reason.
    Failed(String),
}

impl From<ReadError> for Found {
    fn from(error: ReadError) -> Self {
        match error {
            ReadError::UnknownKind(_) => Self::Missing(error.to_string()),
            _ if error.is_forbidden() => Self::Forbidden(error.to_string()),
            _ => Self::Failed(error.to_string()),
        }
    }
}

impl Found {
    /// The object, if it was read.
    pub fn object(&self) -> Option<&Object> {
        match self {
            Self::Object(object) => Some(object),
            _ => None,
        }
    }
}

impl Trace {
    /// Every node, in the order of the table.
    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        let mut stack: Vec<&Node> = self.roots.iter().rev().collect();
        std::iter::from_fn(move || stack.pop().inspect(|node| stack.extend(node.children.iter().rev())))
    }
}

impl Node {
    /// `Kind/name`, and its namespace in brackets.
    pub fn title(&self) -> String {
        let namespace = self.id.namespace.as_ref().map(|namespace| format!(" ({namespace})"));
        format!("{}/{}{}", self.id.kind.name(), self.id.name, namespace.unwrap_or_default())
    }

    /// The key under which its composite desires it.
    pub fn key(&self) -> Option<&str> {
        self.found.object()?.annotation(flatplane_compose::names::KEY_ANNOTATION)
    }
}
