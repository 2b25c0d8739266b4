//! What a function answers.

use std::{collections::BTreeMap, time::Duration};

use flatplane_object::{Condition, Kind, Labels, Map};

use crate::{Request, Source, State};

/// A function's answer.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Response {
    /// How long the answer holds if nothing that it read changes. `None` is forever.
    pub ttl: Option<Duration>,
    /// The desired state, whole: what is left out is no longer desired.
    pub desired: State,
    /// What the function has to say.
    pub results: Vec<Finding>,
    /// The context for the next call, whole.
    pub context: Option<Map>,
    /// What the function needs to be called again with.
    pub requirements: Option<Requirements>,
    /// Conditions to set on the composite.
    pub conditions: Vec<TargetedCondition>,
    /// What an Operation keeps in its status.
    pub output: Option<Map>,
    /// What a built-in read besides the request, also if it then failed. The protocol has no such field.
    pub sources: Vec<Source>,
}

impl Response {
    /// An answer that passes on the request's desired state and context.
    pub fn to(request: &Request) -> Self {
        Self { desired: request.desired.clone(), context: request.context.clone(), ..Self::default() }
    }

    /// Adds a result for the composite.
    pub fn report(&mut self, severity: Severity, message: impl ToString) {
        self.results.push(Finding { severity, message: message.to_string(), reason: None, target: Target::Composite });
    }

    /// Whether a result stops the pipeline.
    pub fn is_fatal(&self) -> bool {
        self.results.iter().any(|result| result.severity == Severity::Fatal)
    }
}

/// The protocol's `Result`: something that a function has to say.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// How much it matters.
    pub severity: Severity,
    /// The text.
    pub message: String,
    /// The event's reason.
    pub reason: Option<String>,
    /// Who is told.
    pub target: Target,
}

/// How much a result matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// Not set, or newer than this binary. Treated as a warning.
    Unspecified,
    /// Stops the pipeline.
    Fatal,
    /// Becomes a warning event.
    Warning,
    /// Becomes a normal event.
    Normal,
}

/// Who a result or condition is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Target {
    /// The composite alone.
    #[default]
    Composite,
    /// The composite and its claim.
    CompositeAndClaim,
}

/// A condition, and who gets it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TargetedCondition {
    /// The condition.
    pub condition: Condition,
    /// Who gets it.
    pub target: Target,
}

/// What a function needs, by names of its choosing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Requirements {
    /// Objects, answered in [`Request::required_resources`].
    pub resources: BTreeMap<String, ResourceSelector>,
    /// The older spelling of the same, answered in [`Request::extra_resources`].
    pub extra_resources: BTreeMap<String, ResourceSelector>,
    /// Schemas, answered in [`Request::required_schemas`].
    pub schemas: BTreeMap<String, Kind>,
}

/// The objects that a function needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResourceSelector {
    /// Their kind.
    pub kind: Kind,
    /// Their namespace. None means cluster-scoped for a name, and all namespaces for labels.
    pub namespace: Option<String>,
    /// Which of them.
    pub matching: Match,
}

/// How a selector chooses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Match {
    /// The one with this name.
    Name(String),
    /// Those with all of these labels. With none, every object of the kind.
    Labels(Labels),
}
