//! Bundle: what operators send along with source functions.

use flatplane_object::{Kind, Labels};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    common::{NameRef, Status, nullable},
    crd::{Column, Definition},
    schema,
};

/// Bundle, at its stored version.
pub fn kind() -> Kind {
    Kind::new("flatplane.dev/v1alpha1", "Bundle")
}

/// Objects that go with each Function that gets this Bundle, and patches of its Deployment and Service.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Bundle {
    /// What goes with which Functions.
    #[serde(default, deserialize_with = "nullable")]
    pub spec: Spec,
    /// Whether it is valid.
    #[serde(default, deserialize_with = "nullable")]
    pub status: Status,
}

/// A bundle's spec. Files are read strictly, as kubectl has the API server do.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Spec {
    /// Whether every Function gets it.
    pub default: Option<bool>,
    /// The Functions that get it, by their labels. Others can name it in the annotation flatplane.dev/bundles.
    pub selector: Option<Selector>,
    /// The only namespaces whose Functions can get it. None at all means every one.
    #[serde(default, deserialize_with = "nullable")]
    pub namespaces: Vec<String>,
    /// Among defaults, and among those chosen by selector, a higher one is laid over a lower one.
    pub priority: Option<i32>,
    /// The objects. They are in the Function's namespace, and go when it does.
    #[serde(default, deserialize_with = "nullable")]
    pub resources: Vec<Resource>,
    /// A patch of the Function's Deployment.
    pub deployment: Option<Patch>,
    /// A patch of the Function's Service.
    pub service: Option<Patch>,
}

/// Kubernetes' label selector.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Selector {
    /// Labels that must all be there.
    #[serde(default, deserialize_with = "nullable")]
    pub match_labels: Labels,
    /// Requirements that must all hold.
    #[serde(default, deserialize_with = "nullable")]
    pub match_expressions: Vec<Requirement>,
}

/// A requirement of one label.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Requirement {
    /// The label.
    pub key: String,
    /// In, NotIn, Exists or DoesNotExist.
    pub operator: Operator,
    /// The values, for In and NotIn.
    #[serde(default, deserialize_with = "nullable")]
    pub values: Vec<String>,
}

/// How a label is tested.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
pub enum Operator {
    /// It has one of the values.
    In,
    /// It has none of them, or is not there.
    NotIn,
    /// It is there.
    Exists,
    /// It is not there.
    DoesNotExist,
}

/// Objects from a template or from a chart.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [
    schema::rule("has(self.template) != has(self.chart)", "give either a template or a chart"),
]))]
pub struct Resource {
    /// A Go template with Helm's functions, which prints YAML documents.
    pub template: Option<String>,
    /// A Helm chart.
    pub chart: Option<Chart>,
    /// A key of the Function's spec. The objects are made only if it is set, and its value is laid over the template's
    /// first object, or over the chart's values.
    pub key: Option<String>,
    /// The field path at which the key's value is laid. The default is spec, and for a chart the key.
    pub into: Option<String>,
    /// Whether the objects are made even if the key is not set.
    pub always: Option<bool>,
    /// Field paths of that object, or of those values, which the Function cannot change.
    #[serde(default, deserialize_with = "nullable")]
    pub locked: Vec<String>,
}

/// A Helm chart in a registry.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Chart {
    /// oci://REGISTRY/REPOSITORY, then :VERSION or @sha256:DIGEST.
    pub reference: String,
    /// A template that prints the values, as YAML.
    pub values: Option<String>,
    /// Secrets in the controller's namespace with the registry's credentials.
    #[serde(default, deserialize_with = "nullable")]
    pub pull_secrets: Vec<NameRef>,
}

/// A patch of a generated object.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Patch {
    /// A template that prints part of the object, which is laid over it.
    pub template: Option<String>,
    /// Field paths of the object that the Function cannot change.
    #[serde(default, deserialize_with = "nullable")]
    pub locked: Vec<String>,
}

pub(super) fn definition() -> Definition {
    let columns = vec![
        Column { r#type: "boolean".into(), ..Column::text("DEFAULT", ".spec.default") },
        Column::condition("VALID", "Valid"),
        Column::age(),
    ];
    Definition::new(&kind(), "bundles", schema::of::<Bundle>(), columns)
}
