//! The custom resource types, the CRDs made from them, and the CRD that an XRD defines.
//!
//! The types are for reading. Their doc comments are the descriptions that `kubectl explain` shows; everything else in
//! the schemas of Crossplane's kinds, down to the messages of rules, is its API and must stay as it is.

pub mod activation;
pub mod brake;
pub mod common;
pub mod composition;
pub mod configuration;
pub mod crd;
pub mod environment;
pub mod foreign;
pub mod function;
pub mod image_config;
pub mod inquiry;
pub mod intercept;
pub mod lock;
pub mod managed;
pub mod operation;
pub mod package;
pub mod pin;
pub mod provider;
pub mod revision;
pub mod runtime_config;
mod schema;
pub mod serverless;
pub mod usage;
pub mod xrd;

use flatplane_object::Object;

/// The CRDs of this crate's kinds, each with its spec as the API server would store it.
pub fn crds() -> Vec<Object> {
    let definitions = [
        xrd::definition(),
        composition::definition(),
        revision::definition(),
        environment::definition(),
        managed::definition(),
        activation::definition(),
        function::definition(),
        function::revision_definition(),
        provider::definition(),
        provider::revision_definition(),
        configuration::definition(),
        configuration::revision_definition(),
        lock::definition(),
        runtime_config::definition(),
        image_config::definition(),
        brake::definition(),
        inquiry::definition(),
        intercept::definition(),
        intercept::message_definition(),
    ];
    definitions
        .into_iter()
        .chain(usage::definitions())
        .chain(operation::definitions())
        .map(crd::Definition::into_object)
        .collect()
}
