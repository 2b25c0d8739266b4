//! ManagedResourceDefinition: a provider's CRD that is made only once it is wanted.

use flatplane_object::{Kind, Map};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    common::Status,
    crd::{Column, Conversion, Definition, Names, Scale},
    schema::{self, immutable, rule},
};

/// ManagedResourceDefinition, at its stored version.
pub fn kind() -> Kind {
    Kind::new("apiextensions.crossplane.io/v1alpha1", "ManagedResourceDefinition")
}

/// Defines a type of managed resource. Its CustomResourceDefinition is made once it is active.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Mrd {
    /// A CustomResourceDefinition's spec, and whether to make it.
    pub spec: Spec,
    /// Whether the type is served.
    #[serde(default)]
    pub status: Status,
}

/// A ManagedResourceDefinition's spec.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    /// The type's API group.
    #[schemars(extend("x-kubernetes-validations" = [immutable()]))]
    pub group: String,
    /// What the type is called.
    #[schemars(extend("x-kubernetes-validations" = [
        immutable(),
        rule("self.plural == self.plural.lowerAscii()", "Plural name must be lowercase"),
        rule("!has(self.singular) || self.singular == self.singular.lowerAscii()", "Singular name must be lowercase"),
    ]))]
    pub names: Names,
    /// Whether its objects live in namespaces.
    #[schemars(extend("default" = "Namespaced", "enum" = ["Namespaced", "Cluster"]))]
    #[schemars(extend("x-kubernetes-validations" = [immutable()]))]
    pub scope: String,
    /// Its versions.
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    pub versions: Vec<Version>,
    /// How objects are converted between versions.
    pub conversion: Option<Conversion>,
    /// Keep fields that the schema lacks. Deprecated: say so in the schema.
    pub preserve_unknown_fields: Option<bool>,
    /// The keys of an object's connection Secret.
    #[serde(default)]
    pub connection_details: Vec<ConnectionDetail>,
    /// Whether the CustomResourceDefinition is made. Active is final.
    #[schemars(extend("default" = "Inactive", "enum" = ["Active", "Inactive"]))]
    #[schemars(extend("x-kubernetes-validations" = [
        rule("self == oldSelf || oldSelf != 'Active'", "state cannot be changed once it becomes Active"),
    ]))]
    pub state: Option<String>,
}

/// One version of the type.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Version {
    /// Its name, such as `v1`.
    pub name: String,
    /// Whether the API server serves it.
    pub served: bool,
    /// Whether objects are stored at it. One version must be.
    pub storage: bool,
    /// Whether its users are warned.
    pub deprecated: Option<bool>,
    /// The warning, in place of the default one.
    pub deprecation_warning: Option<String>,
    /// What its objects look like.
    pub schema: Option<Validation>,
    /// Its subresources.
    pub subresources: Option<Subresources>,
    /// The columns of `kubectl get`.
    #[serde(default)]
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    pub additional_printer_columns: Vec<Column>,
    /// The fields that a field selector can use.
    #[serde(default)]
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    pub selectable_fields: Vec<SelectableField>,
}

/// A version's schema.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Validation {
    /// The schema, in OpenAPI v3.
    #[serde(default, rename = "openAPIV3Schema")]
    #[schemars(schema_with = "schema::any_object")]
    pub open_api_v3_schema: Map,
}

/// A version's subresources.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Subresources {
    /// If present, the status is written apart from the rest.
    pub status: Option<Present>,
    /// If present, objects can be scaled.
    pub scale: Option<Scale>,
}

/// An object with no fields.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Present {}

/// A field that a field selector can use.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SelectableField {
    /// Where it is in the object.
    pub json_path: String,
}

/// A key of a connection Secret.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct ConnectionDetail {
    /// The key.
    pub name: String,
    /// What it holds.
    pub description: String,
}

pub(crate) fn definition() -> Definition {
    let columns =
        vec![Column::text("STATE", ".spec.state"), Column::condition("ESTABLISHED", "Established"), Column::age()];
    Definition::new(&kind(), "managedresourcedefinitions", schema::of::<Mrd>(), columns)
        .categories(&["crossplane"])
        .short_names(&["mrd", "mrds"])
}
