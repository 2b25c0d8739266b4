//! CompositionRevision: a Composition as it was at one time.

use flatplane_object::{DecodeError, Kind, Object};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::{
    common::{Status, TypeRef, nullable, set_controller},
    composition::{self, Content, Step},
    crd::{Column, Definition},
    pin,
    schema::{self, immutable},
};

/// The label that names a revision's Composition.
pub const NAME_LABEL: &str = "crossplane.io/composition-name";

/// The label that holds the first 63 characters of the hash of a revision's Composition.
pub const HASH_LABEL: &str = "crossplane.io/composition-hash";

/// CompositionRevision, at its stored version.
pub fn kind() -> Kind {
    Kind::new("apiextensions.crossplane.io/v1", "CompositionRevision")
}

/// The revision `number` of `composition` as it is now, controlled by it.
pub fn new(composition: &Object, number: i64) -> Result<Object, DecodeError> {
    let content: Content = composition.decode()?;
    let hash = content.hash();
    let mut revision = Object::new(&kind().named(&format!("{}-{hash:.7}", composition.name())));
    revision.set(&["metadata", "labels", NAME_LABEL], composition.name());
    revision.set(&["metadata", "labels", HASH_LABEL], format!("{hash:.63}"));
    // As in Crossplane, the Composition's own labels win, even over these two.
    for (field, entries) in [("labels", content.metadata.labels), ("annotations", content.metadata.annotations)] {
        for (key, value) in entries.into_iter().flatten() {
            revision.set(&["metadata", field, &key], value);
        }
    }
    label_pins(&mut revision);
    set_controller(&mut revision, composition, &composition::kind());
    revision.set(&["spec"], json!(content.spec));
    // The API server would refuse a mode that has been removed.
    if content.spec.mode != "Pipeline" {
        revision.remove(&["spec", "mode"]);
    }
    revision.set(&["spec", "revision"], number);
    Ok(revision)
}

/// Gives a revision that pins functions the label by which it is found.
pub fn label_pins(revision: &mut Object) {
    if revision.annotation(pin::ANNOTATION).is_some() {
        revision.set(&["metadata", "labels", pin::LABEL], "true");
    }
}

/// A copy of a Composition, made each time it changes. Do not edit it.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Revision {
    /// The Composition's spec, and the revision's number.
    pub spec: Spec,
    /// Whether the pipeline can run.
    #[serde(default)]
    pub status: Status,
}

/// A CompositionRevision's spec.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    /// The type of composite resource that this composes.
    #[schemars(extend("x-kubernetes-validations" = [immutable()]))]
    pub composite_type_ref: TypeRef,
    /// How resources are composed. Pipeline is the only mode.
    #[serde(default, deserialize_with = "nullable")]
    #[schemars(extend("default" = "Pipeline", "enum" = ["Pipeline"]))]
    pub mode: String,
    /// The functions to run, in order.
    #[serde(default, deserialize_with = "nullable")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["step"]))]
    pub pipeline: Vec<Step>,
    /// The namespace for the connection Secrets of LegacyCluster composite resources that name none.
    pub write_connection_secrets_to_namespace: Option<String>,
    /// The highest number is the current revision. It rises when the Composition returns to this content.
    pub revision: i64,
}

impl From<composition::Spec> for Spec {
    /// A Composition's spec as its first revision has it.
    fn from(spec: composition::Spec) -> Self {
        let composition::Spec { composite_type_ref, mode, pipeline, write_connection_secrets_to_namespace } = spec;
        Self { composite_type_ref, mode, pipeline, write_connection_secrets_to_namespace, revision: 1 }
    }
}

pub(crate) fn definition() -> Definition {
    let columns = [Column::text("REVISION", ".spec.revision")].into_iter().chain(composition::columns()).collect();
    Definition::new(&kind(), "compositionrevisions", schema::of::<Revision>(), columns)
        .categories(&["crossplane"])
        .short_names(&["comprev"])
}

/// A revision's number.
pub fn number(revision: &Object) -> i64 {
    revision.get(&["spec", "revision"]).and_then(serde_json::Value::as_i64).unwrap_or_default()
}

/// Whether `revision` holds the same form of its Composition as `new`, which [`new`] made.
pub fn is_same_form(revision: &Object, new: &Object) -> bool {
    // A label on the Composition can replace the hash on every revision, but not the hash in their names.
    let hash = new.label(HASH_LABEL).filter(|hash| new.name().ends_with(&format!("-{hash:.7}")));
    revision.name() == new.name() || (hash.is_some() && revision.label(HASH_LABEL) == hash)
}
