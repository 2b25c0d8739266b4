//! One request that changes the cluster.

use std::{collections::BTreeMap, sync::Arc};

use flatplane_object::{Id, Object};
use serde::{Deserialize, Serialize};

use crate::{Event, skip::Part};

/// One write, and why.
#[derive(Clone, Debug)]
pub struct Write {
    /// What is sent.
    pub action: Action,
    /// What it is for, worded to follow "cannot": `apply composed resource "bucket"`.
    pub purpose: String,
    /// What to announce if it changes something.
    pub events: Vec<Event>,
    /// The user whom it impersonates, if any.
    pub user: Option<Arc<User>>,
    /// If it is a step of a deletion, how many composed resources go with it.
    pub deletions: Option<usize>,
}

/// A user, as the API server tells webhooks of one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the fields are Kubernetes' own")]
pub struct User {
    pub username: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub uid: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub extra: BTreeMap<String, Vec<String>>,
}

/// The ways to write. Each names the copy that it was planned from, `live`, and the Executor makes the write
/// conditional on that copy, so no planner can forget to.
#[derive(Clone, Debug)]
pub enum Action {
    /// A forced server-side apply, skipped when it is known to change nothing.
    Apply {
        /// Every field that the manager wants.
        desired: Arc<Object>,
        /// The field manager.
        manager: Arc<str>,
        /// The object, or its status.
        part: Part,
        /// The object as it was read, if it exists.
        live: Option<Arc<Object>>,
    },
    /// Creates an object that must not exist.
    Create(Arc<Object>),
    /// Replaces an object.
    Update {
        /// `live`, edited.
        desired: Arc<Object>,
        /// The object, or its status.
        part: Part,
        /// The object as it was read.
        live: Arc<Object>,
        /// The server normalises this kind, so the edit may change nothing: ask with a dry run first.
        unsure: bool,
    },
    /// A JSON merge patch.
    Patch {
        /// The fields to change.
        patch: Object,
        /// The object, or its status.
        part: Part,
        /// The object as it was read.
        live: Arc<Object>,
    },
    /// Deletes an object.
    Delete {
        /// The object as it was read.
        live: Arc<Object>,
        /// Whether it goes after its dependents or before.
        propagation: Propagation,
    },
}

/// Kubernetes' deletion propagation policies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Propagation {
    /// The object goes once its dependents have.
    Foreground,
    /// The object goes first.
    Background,
    /// Its dependents stay.
    Orphan,
    /// None is sent, so a finalizer `orphan` or `foregroundDeletion` on the object decides. A policy would remove it.
    Unspecified,
}

impl Propagation {
    /// As Kubernetes spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Foreground => "Foreground",
            Self::Background => "Background",
            Self::Orphan => "Orphan",
            Self::Unspecified => "",
        }
    }

    /// The policy that is spelled so.
    pub fn named(name: &str) -> Option<Self> {
        [Self::Foreground, Self::Background, Self::Orphan].into_iter().find(|policy| policy.name() == name)
    }
}

impl Action {
    /// The write that turns `live` into `desired`, if they differ.
    pub fn update(live: &Arc<Object>, desired: Object, part: Part) -> Option<Self> {
        (**live != desired).then(|| Self::Update {
            desired: Arc::new(desired),
            part,
            live: live.clone(),
            unsure: false,
        })
    }

    /// A merge patch of the object.
    pub fn patch(live: &Arc<Object>, patch: Object) -> Self {
        Self::Patch { patch, part: Part::Main, live: live.clone() }
    }

    /// This action as a write that is made in order to `purpose`.
    pub fn to(self, purpose: impl Into<String>) -> Write {
        let deletions = matches!(self, Self::Delete { .. }).then_some(0);
        Write { action: self, purpose: purpose.into(), events: Vec::new(), user: None, deletions }
    }

    /// The object that is written.
    pub fn target(&self) -> Id {
        match self {
            Self::Apply { desired: object, .. }
            | Self::Create(object)
            | Self::Update { live: object, .. }
            | Self::Patch { live: object, .. }
            | Self::Delete { live: object, .. } => object.id(),
        }
    }

    /// Whether it is the object that is written, or its status.
    pub fn part(&self) -> Part {
        match self {
            Self::Apply { part, .. } | Self::Update { part, .. } | Self::Patch { part, .. } => *part,
            Self::Create(_) | Self::Delete { .. } => Part::Main,
        }
    }

    /// The copy of the target that the write was planned from.
    pub fn live(&self) -> Option<&Arc<Object>> {
        match self {
            Self::Apply { live, .. } => live.as_ref(),
            Self::Create(_) => None,
            Self::Update { live, .. } | Self::Patch { live, .. } | Self::Delete { live, .. } => Some(live),
        }
    }
}

impl Write {
    /// Deletes `live`, and leaves its dependents to the garbage collector.
    pub fn delete(live: &Arc<Object>) -> Self {
        Action::Delete { live: live.clone(), propagation: Propagation::Background }.to(format!("delete {}", live.id()))
    }

    /// The same write with the rights of `user`, if there is one, and with none of ours.
    #[must_use]
    pub fn by(self, user: Option<Arc<User>>) -> Self {
        Self { user, ..self }
    }

    /// The same write as a step of a deletion, with which `count` composed resources go. A pause of deletes holds it.
    #[must_use]
    pub fn deleting(self, count: usize) -> Self {
        Self { deletions: Some(count), ..self }
    }

    /// Also announces `event` if the write changes something.
    #[must_use]
    pub fn announcing(mut self, event: Event) -> Self {
        self.events.push(event);
        self
    }
}
