//! Connection details, and the Secret that holds them for a Crossplane v2 composite.

use base64::{Engine, prelude::BASE64_STANDARD};
use flatplane_function::{Resource, SecretData};
use flatplane_object::{Map, Object, gofmt, object};
use serde_json::Value;

use super::{
    document::Document,
    input::{ConnectionDetail, SecretReference},
    release::Release,
};
use crate::sdk::{budget::Budget, string_field};

/// The detail's value, if the child has it yet.
pub(super) fn extract(detail: &ConnectionDetail, child: &Resource) -> Option<Vec<u8>> {
    match detail.r#type.as_str() {
        "FromValue" => detail.value.clone().map(String::into_bytes),
        "FromConnectionSecretKey" => {
            child.connection_details.0.get(detail.from_connection_secret_key.as_ref()?).cloned()
        }
        _ => {
            match Document::received(child.object.clone()).read(&detail.from_field_path.as_ref()?.parse().ok()?).ok()? {
                Value::String(text) => Some(text.into_bytes()),
                other => gofmt::to_json((&other).into()).ok().map(String::into_bytes),
            }
        }
    }
}

pub(super) fn secret(
    composite: &Document,
    details: &SecretData,
    reference: &SecretReference,
    budget: &mut Budget,
    release: &mut Release,
) -> Result<Object, String> {
    let (name, namespace) = unpatched_name(composite.object(), reference);
    let names = object! { "apiVersion": "v1", "kind": "SecretReference", "name": name, "namespace": namespace };
    let mut names = Document::received(names.into());
    patch_name(composite, reference, &mut names, budget, release).map_err(|error| {
        format!("cannot generate connection secret reference: cannot apply connection secret patches: {error}")
    })?;

    let data: Map = details.0.iter().map(|(key, value)| (key.clone(), BASE64_STANDARD.encode(value).into())).collect();
    let mut secret =
        object! { "apiVersion": "v1", "kind": "Secret", "type": "connection.crossplane.io/v1alpha1", "data": data };
    for (field, unpatched) in [("name", name.as_str()), ("namespace", namespace)] {
        let text = names.object().get(&[field]).and_then(Value::as_str).unwrap_or(unpatched);
        secret.set_or_remove(&["metadata", field], Some(text).filter(|text| !text.is_empty()));
    }
    Ok(secret)
}

/// The name and namespace that the composite asks for, else the input, else ones made from the composite's own.
fn unpatched_name<'a>(composite: &'a Object, reference: &'a SecretReference) -> (String, &'a str) {
    let own = composite.get(&["spec", "writeConnectionSecretToRef"]);
    match own.and_then(|own| string_field(own, "name").zip(string_field(own, "namespace"))) {
        Some((name, namespace)) => (name.to_owned(), namespace),
        None if reference.name.is_empty() && reference.namespace.is_empty() => {
            (format!("{}-connection", composite.name()), composite.namespace().unwrap_or_default())
        }
        None => (reference.name.clone(), &reference.namespace),
    }
}

fn patch_name(
    composite: &Document,
    reference: &SecretReference,
    names: &mut Document,
    budget: &mut Budget,
    release: &mut Release,
) -> Result<(), String> {
    reference.patches.iter().enumerate().try_for_each(|(index, patch)| {
        let r#type = patch.type_name();
        let cause = match r#type {
            "CombineFromComposite" if patch.combine.is_none() => "combine must be set".to_owned(),
            "CombineFromComposite" | "FromCompositeFieldPath" => match patch.apply(composite, names, budget, release) {
                // Here an optional patch may fail for any reason, and a combining one for none.
                Err(failure) if patch.combines() || !patch.is_optional() => patch.explain(&failure),
                // Running out of budget is never excused: the Secret would get another name.
                _ => return budget.spend(0),
            },
            _ => return Err(format!("unsupported patch type {type} at index {index}")),
        };
        Err(format!("cannot apply patch type {type} at index {index}: {cause}"))
    })
}
