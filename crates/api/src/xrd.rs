//! CompositeResourceDefinition (XRD): a type of composite resource.

mod defaults;
mod derive;
mod machinery;
mod openapi;

pub use defaults::apply_defaults;
pub use derive::{Error, claim_crd, composite_crd};
use flatplane_object::{Condition, Kind, Labels, Map, Object};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    common::{NameRef, TypeRef, nullable},
    crd::{Column, Conversion, Definition, Names, Scale},
    schema::{self, immutable, rule},
};

/// CompositeResourceDefinition, at its stored version.
pub fn kind() -> Kind {
    Kind::new("apiextensions.crossplane.io/v1", "CompositeResourceDefinition")
}

/// Defines a type of composite resource, and so adds an API to the cluster.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Xrd {
    /// The version that it is written in, which decides the default scope.
    #[serde(default)]
    pub api_version: String,
    /// The type to define.
    pub spec: Spec,
    /// Whether the type is served and watched.
    #[serde(default, deserialize_with = "nullable")]
    pub status: Status,
}

impl Xrd {
    /// The composite resource's type at the referenceable version, if one is marked so.
    pub fn composite_kind(&self) -> Option<Kind> {
        let version = self.spec.versions.iter().rfind(|version| version.referenceable)?;
        Some(Kind::new(&format!("{}/{}", self.spec.group, version.name), &self.spec.names.kind))
    }

    /// Its scope. One that has not been through the API server gets the default of its version.
    pub fn scope(&self) -> Scope {
        let default = if self.api_version.ends_with("/v2") { Scope::Namespaced } else { Scope::LegacyCluster };
        self.spec.scope.unwrap_or(default)
    }
}

/// An XRD's spec.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    rule(
        "self.scope == 'LegacyCluster' || !has(self.claimNames)",
        "Only LegacyCluster composite resources can offer claims",
    ),
    rule(
        "self.scope == 'LegacyCluster' || !has(self.connectionSecretKeys)",
        "Only LegacyCluster composite resources support connection secrets",
    ),
]))]
pub struct Spec {
    /// The type's API group. The XRD's name must be the plural, a dot and this group.
    #[schemars(extend("x-kubernetes-validations" = [immutable()]))]
    pub group: String,
    /// What the type is called.
    #[schemars(extend("x-kubernetes-validations" = names_rules()))]
    pub names: Names,
    /// Whether composite resources live in a namespace.
    #[schemars(extend("default" = "LegacyCluster", "x-kubernetes-validations" = [immutable()]))]
    pub scope: Option<Scope>,
    /// What the type's claim is called, if it has one. Only for the scope LegacyCluster.
    #[schemars(extend("x-kubernetes-validations" = names_rules()))]
    pub claim_names: Option<Names>,
    /// The connection details to publish; all of them if empty. Only for the scope LegacyCluster.
    #[serde(default, deserialize_with = "nullable")]
    pub connection_secret_keys: Vec<String>,
    /// How a claim deletes its composite resource, unless it says otherwise.
    #[schemars(extend("default" = "Background"))]
    pub default_composite_delete_policy: Option<DeletePolicy>,
    /// The Composition for composite resources that choose none.
    pub default_composition_ref: Option<NameRef>,
    /// The revision selector for composite resources that have none.
    pub default_composition_revision_selector: Option<LabelSelector>,
    /// The Composition for every composite resource, whatever it chooses.
    #[schemars(extend("x-kubernetes-validations" = [immutable()]))]
    pub enforced_composition_ref: Option<NameRef>,
    /// Whether composite resources follow new revisions, unless they say otherwise.
    #[schemars(extend("default" = "Automatic"))]
    pub default_composition_update_policy: Option<UpdatePolicy>,
    /// The type's versions. Exactly one must be referenceable.
    pub versions: Vec<Version>,
    /// How objects are converted between versions.
    #[schemars(extend("x-kubernetes-validations" = [rule(
        "self.strategy == 'Webhook' && has(self.webhook)",
        "Webhook configuration is required when conversion strategy is Webhook",
    )]))]
    pub conversion: Option<Conversion>,
    /// Labels and annotations for the CRDs that are made from this.
    pub metadata: Option<Metadata>,
}

/// Where composite resources live, and so how they are laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub enum Scope {
    /// In no namespace, with the machinery directly under `spec`, claims and connection Secrets.
    LegacyCluster,
    /// In a namespace, with their children.
    Namespaced,
    /// In no namespace.
    Cluster,
}

/// How a claim deletes its composite resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DeletePolicy {
    /// The claim goes at once.
    Background,
    /// The claim waits until the composite resource is gone.
    Foreground,
}

/// Whether a composite resource follows its Composition's new revisions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum UpdatePolicy {
    /// It moves to the newest.
    Automatic,
    /// It stays where it is.
    Manual,
}

/// Chooses objects by their labels.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct LabelSelector {
    /// Labels that must all be there.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "Labels::is_empty")]
    pub match_labels: Labels,
    /// Tests that must all pass.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    pub match_expressions: Vec<LabelExpression>,
}

/// A test of one label.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct LabelExpression {
    /// The label's key.
    pub key: String,
    /// In, NotIn, Exists or DoesNotExist.
    pub operator: String,
    /// The values for In and NotIn.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    pub values: Vec<String>,
}

/// Labels and annotations.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct Metadata {
    /// Labels, added to the XRD's own.
    #[serde(default, deserialize_with = "nullable")]
    pub labels: Labels,
    /// Annotations.
    #[serde(default, deserialize_with = "nullable")]
    pub annotations: Labels,
}

/// One version of the type.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Version {
    /// The version, such as v1alpha1.
    pub name: String,
    /// Whether this is the version that is stored, and that Compositions name.
    pub referenceable: bool,
    /// Whether the API server serves it.
    pub served: bool,
    /// Whether clients that use it get a warning.
    pub deprecated: Option<bool>,
    /// The text of that warning.
    #[schemars(length(max = 256))]
    pub deprecation_warning: Option<String>,
    /// The fields of this version. The fields that every composite resource has are added to them.
    pub schema: Option<Validation>,
    /// Columns for `kubectl get`, before the standard ones.
    #[serde(default, deserialize_with = "nullable")]
    pub additional_printer_columns: Vec<Column>,
    /// Subresources besides status.
    pub subresources: Option<Subresources>,
}

/// A version's schema.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Validation {
    /// An OpenAPI v3 schema, as in a CRD.
    #[serde(default, rename = "openAPIV3Schema")]
    #[schemars(schema_with = "schema::any_object")]
    pub open_api_v3_schema: Option<Map>,
}

/// A version's optional subresources.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Subresources {
    /// Serves /scale.
    pub scale: Option<Scale>,
}

/// An XRD's status.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Status {
    /// The latest observations, one of each type.
    #[serde(deserialize_with = "nullable")]
    #[schemars(schema_with = "schema::conditions")]
    pub conditions: Vec<Condition>,
    /// The types that are being reconciled.
    pub controllers: Option<Controllers>,
}

/// The types that are being reconciled.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Controllers {
    /// The composite resource's type.
    pub composite_resource_type: Option<TypeRef>,
    /// The claim's type.
    pub composite_resource_claim_type: Option<TypeRef>,
}

fn names_rules() -> [Value; 3] {
    [
        immutable(),
        rule("self.plural == self.plural.lowerAscii()", "Plural name must be lowercase"),
        rule("!has(self.singular) || self.singular == self.singular.lowerAscii()", "Singular name must be lowercase"),
    ]
}

pub(crate) fn definition() -> Definition {
    let columns =
        vec![Column::condition("ESTABLISHED", "Established"), Column::condition("OFFERED", "Offered"), Column::age()];
    let v1 = schema::of::<Xrd>();
    let v2 = v2_schema(v1.clone());
    let warning = "CompositeResourceDefinition v1 is deprecated and will be removed in a future release; \
        consider migrating to v2";
    Definition::new(&kind(), "compositeresourcedefinitions", v1, columns)
        .categories(&["crossplane"])
        .short_names(&["xrd", "xrds"])
        .also_served_as("v2", Some(v2))
        .deprecate("v1", warning)
}

/// Nothing converts between the versions, so v2 has all of v1's fields. It refuses the legacy ones by rule.
fn v2_schema(v1: Value) -> Value {
    const RULES: &str = "x-kubernetes-validations";
    let field = |name, keyword| ["properties", "spec", "properties", name, keyword];
    let mut schema = Object::from_value(v1).unwrap_or_default();
    schema.set(
        &["properties", "spec", RULES],
        [
            rule("!has(self.claimNames)", "Claims aren't supported in apiextensions.crossplane.io/v2"),
            rule(
                "!has(self.connectionSecretKeys)",
                "XR connection secrets aren't supported in apiextensions.crossplane.io/v2",
            ),
        ],
    );
    schema.set(&field("scope", "enum"), json!(["Namespaced", "Cluster"]));
    schema.set(&field("scope", "default"), "Namespaced");
    schema.remove(&field("claimNames", RULES));
    schema.remove(&field("conversion", RULES));
    schema.remove(&field("defaultCompositeDeletePolicy", "default"));
    schema.into()
}
