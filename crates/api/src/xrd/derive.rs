//! Derives the CRDs of a composite resource and of its claim from their XRD.

use flatplane_object::{DecodeError, Map, Object, object};
use serde_json::{Value, json};

use super::{Scope, Version, Xrd, machinery, openapi};
use crate::{
    common::set_controller,
    crd::{self, Column, Definition, Names},
};

/// A composite's or a claim's name is also a label's value.
const MAX_NAME_LENGTH: i64 = 63;

/// Why an XRD defines no CRD.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The object does not have an XRD's shape.
    #[error(transparent)]
    Decode(#[from] DecodeError),
    /// A version has no schema.
    #[error("version {version}: schema.openAPIV3Schema is missing; give it one, if only `type: object`")]
    NoSchema {
        /// The version's name.
        version: String,
    },
    /// A keyword of a version's schema has a value of the wrong type.
    #[error("version {version}: {field} {problem}")]
    InvalidSchema {
        /// The version's name.
        version: String,
        /// The keyword's path within the version.
        field: String,
        /// What its value must be.
        problem: String,
    },
    /// It offers no claim.
    #[error("invalid resource claim names: spec.claimNames is missing")]
    NoClaim,
    /// The claim has a name of the composite's.
    #[error("invalid resource claim names: {0:?} conflicts with composite resource name")]
    SameName(String),
}

/// What tells the two CRDs of an XRD apart.
struct Form {
    names: Names,
    category: &'static str,
    scope: crd::Scope,
    spec: Map,
    status: Map,
    columns: Vec<Column>,
}

/// The CRD of the composite resource that `xrd` defines, controlled by it, with its spec as the API server stores it.
pub fn composite_crd(xrd: &Object) -> Result<Object, Error> {
    let typed: Xrd = xrd.decode()?;
    let scope = typed.scope();
    let form = Form {
        names: typed.spec.names.clone(),
        category: "composite",
        scope: if scope == Scope::Namespaced { crd::Scope::Namespaced } else { crd::Scope::Cluster },
        spec: machinery::spec(scope, typed.spec.default_composition_update_policy),
        status: machinery::status(scope),
        columns: machinery::columns(scope).into(),
    };
    let mut crd = derive(xrd, typed, form)?;
    crd.set(&["metadata", "name"], xrd.name());
    Ok(crd)
}

/// The same for the claim that `xrd` offers.
pub fn claim_crd(xrd: &Object) -> Result<Object, Error> {
    let typed: Xrd = xrd.decode()?;
    let names = typed.spec.claim_names.clone().ok_or(Error::NoClaim)?;
    let each = |names: &Names| {
        let Names { kind, plural, singular, list_kind, .. } = names.clone();
        [kind, plural, singular.unwrap_or_default(), list_kind.unwrap_or_default()]
    };
    let mut pairs = each(&names).into_iter().zip(each(&typed.spec.names));
    if let Some((name, _)) = pairs.find(|(claim, composite)| !claim.is_empty() && claim == composite) {
        return Err(Error::SameName(name));
    }
    let form = Form {
        names,
        category: "claim",
        scope: crd::Scope::Namespaced,
        spec: machinery::claim_spec(typed.spec.default_composite_delete_policy),
        status: machinery::status(Scope::LegacyCluster),
        columns: machinery::claim_columns().into(),
    };
    derive(xrd, typed, form)
}

fn derive(xrd: &Object, typed: Xrd, form: Form) -> Result<Object, Error> {
    let super::Spec { group, versions, conversion, metadata, .. } = typed.spec;
    let versions = versions.iter().map(|version| crd_version(&form, version)).collect::<Result<_, _>>()?;
    let Form { mut names, category, scope, .. } = form;
    names.categories.push(category.into());

    let mut crd = Definition { group, names, scope, versions, conversion }.into_object();
    let metadata = metadata.unwrap_or_default();
    for (key, value) in xrd.labels().into_iter().chain(metadata.labels) {
        crd.set(&["metadata", "labels", &key], value);
    }
    for (key, value) in metadata.annotations {
        crd.set(&["metadata", "annotations", &key], value);
    }
    set_controller(&mut crd, xrd, &super::kind());
    Ok(crd)
}

fn crd_version(form: &Form, version: &Version) -> Result<crd::Version, Error> {
    let written = version.schema.as_ref().and_then(|schema| schema.open_api_v3_schema.as_ref());
    let written = written.ok_or_else(|| Error::NoSchema { version: version.name.clone() })?;
    let user = openapi::normalize(written).map_err(|error| Error::InvalidSchema {
        version: version.name.clone(),
        field: format!("schema.openAPIV3Schema{}", error.path),
        problem: error.message,
    })?;
    let scale = version.subresources.as_ref().and_then(|subresources| subresources.scale.as_ref());
    Ok(crd::Version {
        name: version.name.clone(),
        served: version.served,
        storage: version.referenceable,
        deprecated: version.deprecated.unwrap_or_default(),
        deprecation_warning: version.deprecation_warning.clone(),
        schema: json!({"openAPIV3Schema": schema(user.into(), form.spec.clone(), form.status.clone())}),
        subresources: scale.map_or_else(|| json!({"status": {}}), |scale| json!({"status": {}, "scale": scale})),
        additional_printer_columns: [version.additional_printer_columns.as_slice(), &form.columns].concat(),
    })
}

/// The parts of the user's schema that Crossplane keeps, with the machinery over them. The rest is dropped.
fn schema(mut user: Object, spec: Map, status: Map) -> Object {
    let name_limit = user.get(&["properties", "metadata", "properties", "name", "maxLength"]).and_then(Value::as_i64);
    let name_limit = name_limit.map_or(MAX_NAME_LENGTH, |limit| limit.min(MAX_NAME_LENGTH));
    let mut schema = object! {
        "type": "object",
        "required": ["spec"],
        "properties": {
            "apiVersion": {"type": "string"},
            "kind": {"type": "string"},
            "metadata": {"type": "object", "properties": {"name": {"type": "string", "maxLength": name_limit}}},
            "spec": {"type": "object"},
            "status": {"type": "object"},
        },
    };
    let mut keep = |path: &[&str]| schema.set_or_remove(path, user.remove(path));
    keep(&["description"]);
    keep(&["x-kubernetes-validations"]);
    keep(&["properties", "spec", "x-kubernetes-preserve-unknown-fields"]);
    for section in ["spec", "status"] {
        for keyword in ["description", "oneOf", "properties", "required", "x-kubernetes-validations"] {
            keep(&["properties", section, keyword]);
        }
    }
    for (section, fields) in [("spec", spec), ("status", status)] {
        for (name, field) in fields {
            schema.set(&["properties", section, "properties", &name], field);
        }
    }
    schema
}
