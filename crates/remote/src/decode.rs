//! An answer, as it is understood. An enum value newer than this binary reads as unspecified.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use flatplane_function::{
    Finding, Match, Ready, Requirements, Resource, ResourceSelector, Response, SecretData, Severity, State, Target,
    TargetedCondition,
};
use flatplane_object::{Condition, Kind, Labels, condition::Status};
use prost::{Message, bytes::Bytes};

use crate::{
    json, weight,
    wire::{self, resource_selector::Matching},
};

/// A part of an answer cannot be read as JSON.
#[derive(Debug, thiserror::Error)]
#[error("{part} {cause}")]
pub(crate) struct Error {
    part: String,
    cause: json::Error,
}

/// Reads what a function has answered for a composite that `has_children`, or has none.
pub(crate) fn answer(bytes: Bytes, has_children: bool) -> Result<Response, String> {
    // A handler that returns nothing by mistake is sent as no bytes, which read as a wish to delete every child.
    if bytes.is_empty() && has_children {
        return Err("it is empty; to delete every composed resource, answer with a desired state that has none".into());
    }
    response(bytes)
}

/// Reads a RunFunctionResponse.
pub(crate) fn response(bytes: Bytes) -> Result<Response, String> {
    if weight::is_too_heavy(&bytes) {
        return Err(format!("it has more than {} values", weight::MAX_VALUES));
    }
    let message = wire::Response::decode(bytes).map_err(|_| "it is not a RunFunctionResponse")?;
    understand(message).map_err(|error| error.to_string())
}

fn understand(response: wire::Response) -> Result<Response, Error> {
    let context = response.context.as_deref().map(json::decode).transpose();
    let output = response.output.as_deref().map(json::decode).transpose();
    Ok(Response {
        ttl: response.meta.and_then(|meta| meta.ttl).and_then(ttl),
        desired: state(response.desired.unwrap_or_default())?,
        results: response.results.into_iter().map(finding).collect(),
        context: context.map_err(|cause| Error { part: "the context".to_owned(), cause })?,
        requirements: response.requirements.map(requirements),
        conditions: response.conditions.into_iter().map(condition).collect(),
        output: output.map_err(|cause| Error { part: "the output".to_owned(), cause })?,
        sources: Vec::new(),
    })
}

/// Go's durations, and so ours, end at 292 years. That keeps a deadline made from one from overflowing.
fn ttl(ttl: wire::response_meta::Duration) -> Option<Duration> {
    let nanos = ttl.seconds.saturating_mul(1_000_000_000).saturating_add(ttl.nanos.into());
    u64::try_from(nanos).ok().filter(|nanos| *nanos > 0).map(Duration::from_nanos)
}

pub(crate) fn state(state: wire::State) -> Result<State, Error> {
    let composite = state.composite.map(resource).transpose();
    let resources = state.resources.into_iter().map(|(key, child)| match resource(child) {
        Ok(child) => Ok((key.as_str().into(), child)),
        Err(cause) => Err(Error { part: format!("the desired resource {key:?}"), cause }),
    });
    Ok(State {
        composite: composite.map_err(|cause| Error { part: "the desired composite".to_owned(), cause })?,
        resources: resources.collect::<Result<_, _>>()?,
    })
}

fn resource(resource: wire::Resource) -> Result<Resource, json::Error> {
    Ok(Resource {
        ready: match resource.ready() {
            wire::resource::Ready::Unspecified => Ready::Unspecified,
            wire::resource::Ready::True => Ready::True,
            wire::resource::Ready::False => Ready::False,
        },
        object: Arc::new(json::decode(&resource.resource.unwrap_or_default())?.into()),
        connection_details: SecretData(map_values(resource.connection_details, |value| value.to_vec())),
    })
}

fn finding(finding: wire::Finding) -> Finding {
    Finding {
        severity: match finding.severity() {
            wire::finding::Severity::Unspecified => Severity::Unspecified,
            wire::finding::Severity::Fatal => Severity::Fatal,
            wire::finding::Severity::Warning => Severity::Warning,
            wire::finding::Severity::Normal => Severity::Normal,
        },
        target: target(finding.target()),
        message: finding.message,
        reason: non_empty(finding.reason),
    }
}

fn condition(condition: wire::Condition) -> TargetedCondition {
    let status = match condition.status() {
        wire::condition::Status::True => Status::True,
        wire::condition::Status::False => Status::False,
        wire::condition::Status::Unknown | wire::condition::Status::Unspecified => Status::Unknown,
    };
    TargetedCondition {
        target: target(condition.target()),
        condition: Condition::new(&condition.r#type, status, &condition.reason).with_message(condition.message),
    }
}

fn target(target: wire::Target) -> Target {
    match target {
        wire::Target::CompositeAndClaim => Target::CompositeAndClaim,
        wire::Target::Composite | wire::Target::Unspecified => Target::Composite,
    }
}

fn requirements(requirements: wire::Requirements) -> Requirements {
    Requirements {
        resources: map_values(requirements.resources, selector),
        extra_resources: map_values(requirements.extra_resources, selector),
        schemas: map_values(requirements.schemas, |schema| Kind::new(&schema.api_version, &schema.kind)),
    }
}

fn selector(selector: wire::ResourceSelector) -> ResourceSelector {
    ResourceSelector {
        kind: Kind::new(&selector.api_version, &selector.kind),
        namespace: non_empty(selector.namespace),
        matching: match selector.matching {
            Some(Matching::Name(name)) => Match::Name(name),
            Some(Matching::Labels(labels)) => Match::Labels(labels.labels),
            None => Match::Labels(Labels::new()),
        },
    }
}

fn non_empty(text: String) -> Option<String> {
    (!text.is_empty()).then_some(text)
}

fn map_values<V, W>(map: BTreeMap<String, V>, convert: impl Fn(V) -> W) -> BTreeMap<String, W> {
    map.into_iter().map(|(key, value)| (key, convert(value))).collect()
}
