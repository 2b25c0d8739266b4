//! Usage, ClusterUsage and the deprecated Usage: that an object is in use, and must not be deleted.

use flatplane_object::{Kind, Labels, Object};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    common::Status,
    crd::{Column, Definition},
    schema::{self, rule},
};

/// What `kubectl get` shows of a usage.
pub const DETAILS_ANNOTATION: &str = "crossplane.io/usage-details";

const DEPRECATION: &str =
    "apiextensions.crossplane.io Usage is deprecated; migrate to protection.crossplane.io Usage or ClusterUsage";

/// The namespaced Usage.
pub fn kind() -> Kind {
    Kind::new("protection.crossplane.io/v1beta1", "Usage")
}

/// ClusterUsage.
pub fn cluster_kind() -> Kind {
    Kind::new("protection.crossplane.io/v1beta1", "ClusterUsage")
}

/// All three, at the versions that Crossplane writes.
pub fn kinds() -> [Kind; 3] {
    [kind(), cluster_kind(), Kind::new("apiextensions.crossplane.io/v1beta1", "Usage")]
}

/// Keeps an object from being deleted, for as long as another uses it or for a reason.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Usage {
    /// What is in use, and why.
    pub spec: Spec,
    /// Whether it is protected yet.
    #[serde(default)]
    pub status: Status,
}

/// A usage's spec.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    /// The object that is in use.
    pub of: Resource,
    /// The object that uses it, in this object's namespace. When it goes, so does this object.
    pub by: Option<Resource>,
    /// Why it must not be deleted.
    pub reason: Option<String>,
    /// When this object goes, repeat a delete that was refused.
    pub replay_deletion: Option<bool>,
}

/// One object, by name or by labels.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [rule(
    "has(self.resourceRef) || has(self.resourceSelector)",
    "either a resource reference or a resource selector should be set.",
)]))]
pub struct Resource {
    /// Its group and version.
    pub api_version: Option<String>,
    /// Its kind.
    pub kind: Option<String>,
    /// Names it.
    pub resource_ref: Option<Reference>,
    /// Chooses it, once, and only if there is no resourceRef. The choice is written there.
    pub resource_selector: Option<Choice>,
}

/// Names an object.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Reference {
    /// Its name.
    pub name: String,
    /// Its namespace, if that is not the Usage's.
    pub namespace: Option<String>,
}

/// Chooses the first object that fits.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Choice {
    /// The labels that it must have.
    #[serde(default)]
    pub match_labels: Labels,
    /// Whether it must have the same controller as this object.
    pub match_controller_ref: Option<bool>,
    /// The namespace to look in, if that is not the Usage's.
    pub namespace: Option<String>,
}

impl Resource {
    /// Its type.
    pub fn kind(&self) -> Kind {
        Kind::new(self.api_version.as_deref().unwrap_or_default(), self.kind.as_deref().unwrap_or_default())
    }

    /// Its name, unless that has yet to be chosen.
    pub fn name(&self) -> Option<&str> {
        self.resource_ref.as_ref().map(|reference| reference.name.as_str()).filter(|name| !name.is_empty())
    }

    /// The namespace that its reference names. That of an object in no namespace is empty.
    pub fn namespace(&self) -> Option<&str> {
        self.resource_ref.as_ref()?.namespace.as_deref()
    }
}

pub(crate) fn definitions() -> [Definition; 3] {
    let define = |kind: &Kind, plural, is_namespaced| {
        let details = Column::text("DETAILS", r".metadata.annotations.crossplane\.io/usage-details");
        let columns = vec![details, Column::condition("READY", "Ready"), Column::age()];
        Definition::new(kind, plural, schema(is_namespaced), columns).categories(&["crossplane"])
    };
    let deprecated = define(&Kind::new("apiextensions.crossplane.io/v1alpha1", "Usage"), "usages", false);
    [
        define(&kind(), "usages", true).namespaced(),
        define(&cluster_kind(), "clusterusages", false),
        deprecated.deprecate("v1alpha1", DEPRECATION).also_served_as("v1beta1", None),
    ]
}

/// Only a namespaced Usage may name a namespace, and only that of the used object.
fn schema(is_namespaced: bool) -> Value {
    let mut rules =
        vec![rule("has(self.by) || has(self.reason)", r#"either "spec.by" or "spec.reason" must be specified."#)];
    rules.extend(is_namespaced.then(|| {
        rule(
            "has(self.by) || (!has(self.of.resourceRef) || !has(self.of.resourceRef.__namespace__)) \
             && (!has(self.of.resourceSelector) || !has(self.of.resourceSelector.__namespace__))",
            r#"cross-namespace "spec.of" is not allowed without "spec.by" resource."#,
        )
    }));
    let mut schema = Object::from_value(schema::of::<Usage>()).unwrap_or_default();
    schema.set(&["required"], json!(["spec"]));
    schema.set(&["properties", "spec", "x-kubernetes-validations"], rules);
    for end in ["by"].into_iter().chain((!is_namespaced).then_some("of")) {
        for field in ["resourceRef", "resourceSelector"] {
            schema.remove(&["properties", "spec", "properties", end, "properties", field, "properties", "namespace"]);
        }
    }
    schema.into()
}
