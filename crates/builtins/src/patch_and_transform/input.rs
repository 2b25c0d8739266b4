//! The input, `pt.fn.crossplane.io/v1beta1` Resources.
//!
//! Types and policies stay text. Upstream checks some of them only when a patch runs, so an unknown one must decode.

use std::collections::BTreeMap;

use flatplane_function::Request;
use flatplane_object::Map;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::release::{Change, Release};
use crate::sdk::input::{Metadata, decode_as};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Input {
    api_version: String,
    kind: String,
    metadata: Metadata,
    pub(super) patch_sets: Vec<PatchSet>,
    pub(super) environment: Environment,
    pub(super) resources: Vec<Template>,
    pub(super) write_connection_secret_to_ref: SecretReference,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct PatchSet {
    pub(super) name: String,
    pub(super) patches: Vec<Patch>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Environment {
    pub(super) patches: Vec<Patch>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Template {
    pub(super) name: String,
    /// With none, the template patches an earlier step's child.
    pub(super) base: Option<Value>,
    pub(super) patches: Vec<Patch>,
    pub(super) connection_details: Vec<ConnectionDetail>,
    pub(super) readiness_checks: Vec<ReadinessCheck>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct SecretReference {
    pub(super) name: String,
    pub(super) namespace: String,
    pub(super) patches: Vec<Patch>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct ConnectionDetail {
    pub(super) name: String,
    pub(super) r#type: String,
    pub(super) from_connection_secret_key: Option<String>,
    pub(super) from_field_path: Option<String>,
    pub(super) value: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct ReadinessCheck {
    pub(super) r#type: String,
    pub(super) field_path: Option<String>,
    pub(super) match_string: Option<String>,
    pub(super) match_integer: Option<i64>,
    pub(super) match_condition: Option<MatchCondition>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct MatchCondition {
    pub(super) r#type: String,
    pub(super) status: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Patch {
    r#type: String,
    /// Set even if it is null, since only a template's patches may have the field at all.
    #[serde(deserialize_with = "present")]
    pub(super) patch_set_name: Option<String>,
    pub(super) from_field_path: String,
    pub(super) combine: Option<Combine>,
    pub(super) to_field_path: Option<String>,
    pub(super) transforms: Vec<Transform>,
    pub(super) policy: Policy,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Policy {
    pub(super) from_field_path: Option<String>,
    pub(super) to_field_path: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Combine {
    pub(super) variables: Vec<Variable>,
    pub(super) strategy: String,
    pub(super) string: Option<CombineString>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Variable {
    pub(super) from_field_path: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct CombineString {
    pub(super) fmt: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Transform {
    pub(super) r#type: String,
    pub(super) math: Option<Math>,
    pub(super) map: Option<Map>,
    pub(super) r#match: Option<Match>,
    pub(super) string: Option<StringTransform>,
    pub(super) convert: Option<Convert>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Math {
    pub(super) r#type: String,
    pub(super) multiply: Option<i64>,
    pub(super) clamp_min: Option<i64>,
    pub(super) clamp_max: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Match {
    pub(super) patterns: Vec<MatchPattern>,
    pub(super) fallback_value: Value,
    pub(super) fallback_to: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct MatchPattern {
    pub(super) r#type: String,
    pub(super) literal: Option<String>,
    pub(super) regexp: Option<String>,
    pub(super) result: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct StringTransform {
    pub(super) r#type: String,
    pub(super) fmt: Option<String>,
    pub(super) convert: Option<String>,
    pub(super) trim: Option<String>,
    pub(super) regexp: Option<Regexp>,
    pub(super) join: Option<Join>,
    pub(super) replace: Option<Replace>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Regexp {
    pub(super) r#match: String,
    pub(super) group: i64,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Join {
    pub(super) separator: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Replace {
    pub(super) search: String,
    pub(super) replace: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Convert {
    pub(super) to_type: String,
    pub(super) format: Option<String>,
}

/// Which way a patch goes, seen from a child.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Flow {
    FromComposite,
    ToComposite,
    FromEnvironment,
    ToEnvironment,
}

fn present<'a, D: Deserializer<'a>>(deserializer: D) -> Result<Option<String>, D::Error> {
    String::deserialize(deserializer).map(Some)
}

impl Input {
    pub(super) fn decode(request: &Request, release: &mut Release) -> Result<Self, String> {
        let (mut input, skipped) = decode_as::<Self>(request, &release.dialect())?;
        if let Some((first, others)) = skipped.split_first() {
            let more = if others.is_empty() { String::new() } else { format!(", and {} more", others.len()) };
            release.met_bug(Change::StrictInput, format_args!("ignores unknown input fields ({first}){more}"));
        }
        if !release.has(Change::ExplicitTransformTypes) {
            input.multiply_by_default();
        }
        if release.has(Change::StrictInput) {
            input.refuse_stray_set_names()?;
        }
        Ok(input)
    }

    fn multiply_by_default(&mut self) {
        let shared = self.patch_sets.iter_mut().flat_map(|set| &mut set.patches);
        let patches = self.resources.iter_mut().flat_map(|template| &mut template.patches).chain(shared);
        let maths = patches.flat_map(|patch| &mut patch.transforms).filter_map(|transform| transform.math.as_mut());
        maths.filter(|math| math.r#type.is_empty()).for_each(|math| "Multiply".clone_into(&mut math.r#type));
    }

    fn refuse_stray_set_names(&self) -> Result<(), String> {
        let sets = self.patch_sets.iter().enumerate().map(|(index, set)| (format!("patchSets[{index}]"), &set.patches));
        let others = [
            ("environment".to_owned(), &self.environment.patches),
            ("writeConnectionSecretToRef".to_owned(), &self.write_connection_secret_to_ref.patches),
        ];
        for (place, patches) in sets.chain(others) {
            if let Some(index) = patches.iter().position(|patch| patch.patch_set_name.is_some()) {
                return Err(format!("{place}.patches[{index}].patchSetName: unknown field"));
            }
        }
        Ok(())
    }

    /// Each template's patches in runs: a patch set's, or one of its own.
    pub(super) fn patches_by_template(&self) -> Result<Vec<Vec<&[Patch]>>, String> {
        let sets: BTreeMap<_, _> =
            self.patch_sets.iter().map(|set| (set.name.as_str(), set.patches.as_slice())).collect();
        let resolve = |patch| match patch {
            &Patch { patch_set_name: Some(ref name), .. } if patch.type_name() == "PatchSet" => {
                sets.get(name.as_str()).copied().ok_or_else(|| format!("cannot find PatchSet by name {name}"))
            }
            _ => Ok(std::slice::from_ref(patch)),
        };
        self.resources.iter().map(|template| template.patches.iter().map(resolve).collect()).collect()
    }
}

impl Patch {
    pub(super) fn type_name(&self) -> &str {
        if self.r#type.is_empty() { "FromCompositeFieldPath" } else { &self.r#type }
    }

    /// None for a patch set and for an unknown type.
    pub(super) fn flow(&self) -> Option<Flow> {
        match self.type_name() {
            "FromCompositeFieldPath" | "CombineFromComposite" => Some(Flow::FromComposite),
            "ToCompositeFieldPath" | "CombineToComposite" => Some(Flow::ToComposite),
            "FromEnvironmentFieldPath" | "CombineFromEnvironment" => Some(Flow::FromEnvironment),
            "ToEnvironmentFieldPath" | "CombineToEnvironment" => Some(Flow::ToEnvironment),
            _ => None,
        }
    }

    pub(super) fn combines(&self) -> bool {
        self.r#type.starts_with("Combine")
    }

    pub(super) fn destination(&self) -> &str {
        self.to_field_path.as_deref().unwrap_or(&self.from_field_path)
    }

    /// A combining patch's policy goes unchecked, so it can be neither this nor required.
    pub(super) fn is_optional(&self) -> bool {
        self.policy.from_field_path.as_ref().is_none_or(|policy| policy == "Optional")
    }

    pub(super) fn is_required(&self) -> bool {
        self.policy.from_field_path.as_ref().is_some_and(|policy| policy == "Required")
    }
}
