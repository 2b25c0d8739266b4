//! The function protocol's types and the [`Function`] trait.
//!
//! The types mean what the gRPC protocol's messages mean, but hold shared, parsed objects: protobuf is made only at a
//! socket. On the wire every number is a double; here a whole number may be held as either kind.

mod request;
mod response;
mod source;
mod state;

use async_trait::async_trait;
pub use request::{Found, Request, Tag};
pub use response::{Finding, Match, Requirements, ResourceSelector, Response, Severity, Target, TargetedCondition};
pub use source::Source;
pub use state::{Key, Ready, Resource, SecretData, State};

/// One step of a pipeline, wherever it runs.
#[async_trait]
pub trait Function: Send + Sync {
    /// Answers a request. A function that ran and refused its input answers with a [`Severity::Fatal`] result.
    async fn run(&self, request: &Request) -> Result<Response, Error>;
}

/// A function gave no usable answer: it could not be found or reached, took too long, or broke the protocol.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub String);
