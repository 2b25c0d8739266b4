//! What names a type and an object.

use std::{cell::RefCell, collections::VecDeque, fmt, sync::Arc};

const MOST_RECENT: usize = 16;

thread_local! {
    /// The kinds that were last made. Millions of [`Id`]s name a handful of kinds, and so share their text.
    static RECENT: RefCell<VecDeque<Kind>> = RefCell::default();
}

/// A type at one version: an object's `apiVersion` and `kind`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Kind(Arc<Names>);

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Names {
    api_version: Box<str>,
    name: Box<str>,
}

impl Kind {
    /// The kind `name` in `api_version`, such as `apps/v1` and `Deployment`.
    pub fn new(api_version: &str, name: &str) -> Self {
        RECENT.with_borrow_mut(|recent| {
            if let Some(known) = recent.iter().find(|known| known.name() == name && known.api_version() == api_version)
            {
                return known.clone();
            }
            let kind = Self(Arc::new(Names { api_version: api_version.into(), name: name.into() }));
            recent.truncate(MOST_RECENT - 1);
            recent.push_front(kind.clone());
            kind
        })
    }

    /// `group/version`, or the version alone in the core group.
    pub fn api_version(&self) -> &str {
        &self.0.api_version
    }

    /// The value of `kind`.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The API group, empty for the core group.
    pub fn group(&self) -> &str {
        self.api_version().split_once('/').map_or("", |(group, _)| group)
    }

    /// The version within the group.
    pub fn version(&self) -> &str {
        self.api_version().split_once('/').map_or(self.api_version(), |(_, version)| version)
    }

    /// Whether both are the same stored type, at whatever versions.
    pub fn same_type(&self, other: &Self) -> bool {
        self.name() == other.name() && self.group() == other.group()
    }

    /// The core Secret.
    pub fn secret() -> Self {
        Self::new("v1", "Secret")
    }

    /// The CustomResourceDefinition.
    pub fn crd() -> Self {
        Self::new("apiextensions.k8s.io/v1", "CustomResourceDefinition")
    }

    /// The cluster-scoped object of this kind called `name`.
    pub fn named(&self, name: &str) -> Id {
        self.in_namespace(None, name)
    }

    /// The object of this kind called `name` in `namespace`. An empty namespace is none.
    pub fn in_namespace(&self, namespace: Option<&str>, name: &str) -> Id {
        Id { kind: self.clone(), namespace: namespace.filter(|n| !n.is_empty()).map(Into::into), name: name.into() }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.name(), self.api_version())
    }
}

/// Where an object is, or would be.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id {
    /// Its type.
    pub kind: Kind,
    /// Its namespace, never empty.
    pub namespace: Option<Arc<str>>,
    /// Its name.
    pub name: Arc<str>,
}

impl Id {
    /// Whether both name the same stored object, through whatever versions.
    pub fn same_object(&self, other: &Self) -> bool {
        self.name == other.name && self.namespace == other.namespace && self.kind.same_type(&other.kind)
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.kind.name(), self.name),
            None => write!(f, "{} {}", self.kind.name(), self.name),
        }
    }
}
