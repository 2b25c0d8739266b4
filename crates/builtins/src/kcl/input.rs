//! The step's input. Its `apiVersion` and `kind` are not checked, so `KCLInput` and `KCLRun` are one.

use std::{collections::BTreeMap, sync::Arc};

use flatplane_function::Request;
use flatplane_object::{Object, gofmt::quote, is_zero};
use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::Value;

use crate::sdk::{
    self,
    input::{Metadata, suggest},
};

const ALLOW_INSECURE_SOURCE: [&str; 3] = ["metadata", "annotations", "krm.kcl.dev/allow-insecure-source"];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Document {
    api_version: String,
    kind: String,
    metadata: Metadata,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Spec {
    pub(super) source: String,
    pub(super) config: Config,
    pub(super) credentials: Credentials,
    pub(super) dependencies: String,
    /// Their values are read where they are, in the request.
    params: BTreeMap<String, IgnoredAny>,
    pub(super) resources: Vec<Base>,
    target: String,
}

/// It is written as Go writes it, for `resource_list`.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Config {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) arguments: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) settings: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) overrides: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) path_selectors: Vec<String>,
    #[serde(skip_serializing_if = "is_off")]
    pub(super) vendor: bool,
    #[serde(skip_serializing_if = "is_off")]
    pub(super) sort_keys: bool,
    #[serde(skip_serializing_if = "is_off")]
    pub(super) show_hidden: bool,
    #[serde(skip_serializing_if = "is_off")]
    pub(super) disable_none: bool,
    #[serde(skip_serializing_if = "is_off")]
    pub(super) debug: bool,
    #[serde(skip_serializing_if = "is_off")]
    pub(super) strict_range_check: bool,
}

fn is_off(flag: &bool) -> bool {
    !flag
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Credentials {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) url: String,
    pub(super) username: String,
    pub(super) password: String,
}

/// A child for the target `PatchResources` to start from.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Base {
    pub(super) name: String,
    pub(super) base: Option<Object>,
}

/// What the program's output is applied to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(super) enum Target {
    Default,
    PatchDesired,
    PatchResources,
    Resources,
    #[serde(rename = "XR")]
    Composite,
}

const TARGETS: [(&str, Target); 5] = [
    ("Default", Target::Default),
    ("PatchDesired", Target::PatchDesired),
    ("PatchResources", Target::PatchResources),
    ("Resources", Target::Resources),
    ("XR", Target::Composite),
];

pub(super) struct Input {
    /// The whole of it, with only strings for annotations.
    pub(super) object: Arc<Object>,
    pub(super) spec: Spec,
}

impl Input {
    pub(super) fn of(request: &Request) -> Result<Self, String> {
        let mut object = request.input.clone().unwrap_or_default();
        // Upstream refuses `true` without quotes, which is the commonest slip with this annotation.
        if let Some(unquoted @ (Value::Bool(_) | Value::Number(_))) = object.get(&ALLOW_INSECURE_SOURCE) {
            let text = unquoted.as_f64().map_or_else(|| unquoted.to_string(), |number| number.to_string());
            Arc::make_mut(&mut object).set(&ALLOW_INSECURE_SOURCE, text);
        }
        // The decoder's message would quote a password that is a number.
        for (field, value) in [
            ("spec.credentials", object.get(&["spec", "credentials"]).filter(|it| !it.is_object())),
            (
                "spec.credentials.password",
                object.get(&["spec", "credentials", "password"]).filter(|it| !it.is_string()),
            ),
        ] {
            if value.is_some_and(|value| !value.is_null()) {
                return Err(format!("{field}: invalid type; credentials are a map of quoted strings"));
            }
        }
        let document: Document = sdk::input::decode_value(object.as_value())?;
        Ok(Self { object, spec: document.spec })
    }

    pub(super) fn validate(&self) -> Result<(), String> {
        let required = |field: &str, why: &str| Err(format!("{field}: Required value: {why}"));
        let patches_resources = self.target() == Target::PatchResources;
        if self.spec.source.is_empty() {
            return required("spec.source", "kcl source cannot be empty");
        }
        if patches_resources && self.spec.resources.is_empty() {
            return required("spec.Resources", "PatchResources target requires at least one resource");
        }
        for (index, resource) in self.spec.resources.iter().enumerate() {
            if patches_resources && resource.name.is_empty() {
                return required(&format!("spec.Resources[{index}].name"), "name cannot be empty");
            }
            if resource.base.is_none() {
                return required(&format!("spec.Resources[{index}].base"), "base cannot be empty");
            }
        }
        Ok(())
    }

    /// An unknown target is the default one.
    pub(super) fn target(&self) -> Target {
        TARGETS.iter().find(|(name, _)| *name == self.spec.target).map_or(Target::Default, |(_, target)| *target)
    }

    /// What to say about a target that is unknown.
    pub(super) fn unknown_target(&self) -> Option<String> {
        let (target, names) = (self.spec.target.as_str(), TARGETS.map(|(name, _)| name));
        (!target.is_empty() && !names.contains(&target))
            .then(|| format!("the unknown target {} is taken for Default{}", quote(target), suggest(target, &names)))
    }

    pub(super) fn allows_insecure_source(&self) -> bool {
        let value = self.object.text(&ALLOW_INSECURE_SOURCE).unwrap_or_default();
        ["true", "yes", "ok", "on", "1"].iter().any(|word| value.eq_ignore_ascii_case(word))
    }

    /// The user's own params.
    pub(super) fn params(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.object.get(&["spec", "params"]).and_then(Value::as_object).into_iter().flatten()
    }

    /// The fields of its `metadata` that Go would write.
    pub(super) fn metadata(&self) -> impl Iterator<Item = (&String, &Value)> {
        let fields = self.object.get(&["metadata"]).and_then(Value::as_object).into_iter().flatten();
        fields.filter(|(_, value)| !is_zero(value))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_insecure_annotation_needs_no_quotes() {
        let allowing = [json!(true), json!(1), json!(1.0), json!("true"), json!("Yes"), json!("OK"), json!("on")];
        let refusing = [json!(false), json!(0), json!(2), json!("no"), json!(""), json!(null)];
        for value in allowing.iter().chain(&refusing) {
            let mut object = Object::default();
            object.set(&ALLOW_INSECURE_SOURCE, value.clone());
            let input = Input::of(&Request { input: Some(object.into()), ..Request::default() }).unwrap();
            assert_eq!(input.allows_insecure_source(), allowing.contains(value), "{value}");
        }
    }
}
