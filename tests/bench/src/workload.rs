//! The objects of the workload: composites of ten children, composed alike in three languages.

use anyhow::{Context, Result};
use flatplane_object::{Kind, Object, object, yaml};
use serde_json::{Value, json};

pub(crate) const NAMESPACE: &str = "default";
pub(crate) const CHILDREN: usize = 10;
/// The Composition that is edited.
pub(crate) const BULK: &str = "bulk";
/// The one that is not, and the name of its one composite.
pub(crate) const PROBE: &str = "probe";
/// The child whose ping its composite shows.
pub(crate) const FIRST_PART: &str = "part0";
const REGION: &str = "north-1";
const TIER: &str = "large";
const AUTO_READY: (&str, &str) = ("function-auto-ready", "v0.7.0");

/// What the Composition is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Language {
    /// One step.
    PatchAndTransform,
    /// With function-auto-ready after it.
    GoTemplating,
    /// With function-auto-ready after it.
    Kcl,
}

impl Language {
    /// The functions of its pipeline, each with the release that is pinned.
    pub(crate) fn functions(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::PatchAndTransform => &[("function-patch-and-transform", "v0.10.8")],
            Self::GoTemplating => &[("function-go-templating", "v0.12.2"), AUTO_READY],
            Self::Kcl => &[("function-kcl", "v0.12.2"), AUTO_READY],
        }
    }

    pub(crate) fn composition(self, name: &str, edition: u32) -> Result<Object> {
        let input = match self {
            Self::PatchAndTransform => patches(edition)?,
            Self::GoTemplating => template(edition)?,
            Self::Kcl => kcl(edition)?,
        };
        let inputs = [input, Value::Null];
        let step = |((name, _), input): (&(&str, &str), Value)| {
            let mut step = object! {"step": name, "functionRef": {"name": name}};
            step.set_or_remove(&["input"], Some(input).filter(|input| !input.is_null()));
            step
        };
        Ok(object! {
            "apiVersion": "apiextensions.crossplane.io/v1",
            "kind": "Composition",
            "metadata": {"name": name},
            "spec": {
                "compositeTypeRef": {"apiVersion": "bench.test/v1", "kind": "App"},
                "mode": "Pipeline",
                "pipeline": self.functions().iter().zip(inputs).map(step).collect::<Vec<_>>(),
            },
        })
    }
}

fn patches(edition: u32) -> Result<Value> {
    let copy =
        |field| json!({"fromFieldPath": format!("spec.{field}"), "toFieldPath": format!("spec.forProvider.{field}")});
    let resource = |part: String| {
        let ping =
            (part == FIRST_PART).then(|| json!({"type": "ToCompositeFieldPath", "fromFieldPath": "status.ping"}));
        let patches: Value = [copy("region"), copy("tier")].into_iter().chain(ping).collect();
        Ok(json!({"name": part, "base": child_with(&part, edition, "none", "none")?, "patches": patches}))
    };
    let resources = parts().map(resource).collect::<Result<Value>>()?;
    Ok(json!({"apiVersion": "pt.fn.crossplane.io/v1beta1", "kind": "Resources", "resources": resources}))
}

fn template(edition: u32) -> Result<Value> {
    let mut child = child_with("PART", edition, "REGION", "TIER")?;
    child.set(&["metadata", "annotations", "gotemplating.fn.crossplane.io/composition-resource-name"], "PART");
    let child = yaml::to_string(child.as_value())
        .replace("PART", "part{{ $n }}")
        .replace("REGION", "{{ $spec.region }}")
        .replace("TIER", "{{ $spec.tier }}");
    let template = r#"{{ $spec := .observed.composite.resource.spec }}
{{ range $n := until 10 }}
---
CHILD
{{ end }}
{{ with dig "resources" "part0" "resource" "status" "ping" 0 .observed }}
---
{apiVersion: bench.test/v1, kind: App, status: {ping: {{ int . }}}}
{{ end }}
"#;
    Ok(json!({
        "apiVersion": "gotemplating.fn.crossplane.io/v1beta1",
        "kind": "GoTemplate",
        "source": "Inline",
        "inline": {"template": template.replace("CHILD", &child)},
    }))
}

fn kcl(edition: u32) -> Result<Value> {
    let mut child = child_with("PART", edition, "REGION", "TIER")?;
    child.set(&["metadata", "annotations", "krm.kcl.dev/composition-resource-name"], "PART");
    let child = format!("{:#}", child.as_value())
        .replace("PART", "part${n}")
        .replace("\"REGION\"", "_spec.region")
        .replace("\"TIER\"", "_spec.tier")
        .replace(": true", ": True");
    let source = r#"_spec = option("params").oxr.spec
_ping = option("params").ocds?.part0?.Resource?.status?.ping
_status = [{apiVersion = "bench.test/v1", kind = "App", status.ping = _ping}] if _ping else []
items = [CHILD for n in range(10)] + _status
"#;
    let spec = json!({"source": source.replace("CHILD", &child)});
    Ok(json!({"apiVersion": "krm.kcl.dev/v1alpha1", "kind": "KCLInput", "spec": spec}))
}

pub(crate) fn composite_kind() -> Kind {
    Kind::new("bench.test/v1", "App")
}

pub(crate) fn child_kind() -> Kind {
    Kind::new("bench.test/v1", "Widget")
}

pub(crate) fn parts() -> impl Iterator<Item = String> {
    (0..CHILDREN).map(|n| format!("part{n}"))
}

/// A child as every pipeline desires it.
pub(crate) fn child(part: &str, edition: u32) -> Result<Object> {
    child_with(part, edition, REGION, TIER)
}

fn child_with(part: &str, edition: u32, region: &str, tier: &str) -> Result<Object> {
    let text = include_str!("workload/child.yaml").replace("$PART", part).replace("$EDITION", &edition.to_string());
    Object::from_value(yaml::parse(&text.replace("$REGION", region).replace("$TIER", tier))?).context("no child")
}

pub(crate) fn composite(name: &str, composition: &str) -> Object {
    let mut composite = Object::new(&composite_kind().in_namespace(Some(NAMESPACE), name));
    let choice = json!({"compositionRef": {"name": composition}});
    composite.set(&["spec"], json!({"region": REGION, "tier": TIER, "crossplane": choice}));
    composite
}

pub(crate) fn ready() -> Value {
    json!({"type": "Ready", "status": "True", "reason": "Available", "lastTransitionTime": "2026-01-01T00:00:00Z"})
}

fn definition(key: &str) -> Result<Object> {
    let all = yaml::parse(include_str!("workload/definitions.yaml"))?;
    all.get(key).cloned().and_then(Object::from_value).with_context(|| format!("no definition of the {key}"))
}

pub(crate) fn xrd() -> Result<Object> {
    definition("composite")
}

/// With `is_ready_at_once`, the API server itself gives each child its `Ready` condition.
pub(crate) fn child_crd(is_ready_at_once: bool) -> Result<Object> {
    let mut schema = definition("child")?;
    schema.set_or_remove(
        &["properties", "status", "default"],
        is_ready_at_once.then(|| json!({"conditions": [ready()]})),
    );
    Ok(crd(&child_kind(), &schema))
}

/// A CRD of about 100 KB, as the large ones of cloud providers are. Twenty share a group.
pub(crate) fn large_crd(n: usize) -> Object {
    let field = json!({"type": "string", "description": "What the cloud's own documentation says of it. ".repeat(4)});
    let fields: Value = (0..140).map(|n| (format!("setting{n}"), field.clone())).collect();
    let part = |name: &str| json!({"type": "object", "properties": {name: {"type": "object", "properties": fields}}});
    let properties =
        json!({"spec": part("forProvider"), "initial": part("initProvider"), "status": part("atProvider")});
    let kind = Kind::new(&format!("service{}.cloud.test/v1", n / 20), &format!("Thing{n}"));
    crd(&kind, &object! {"type": "object", "properties": properties})
}

fn crd(kind: &Kind, schema: &Object) -> Object {
    let plural = format!("{}s", kind.name().to_lowercase());
    let mut crd = Object::new(&Kind::crd().named(&format!("{plural}.{}", kind.group())));
    let version = json!({"name": "v1", "served": true, "storage": true, "subresources": {"status": {}}, "schema": {"openAPIV3Schema": schema}});
    let names = json!({"kind": kind.name(), "plural": plural});
    crd.set(&["spec"], json!({"group": kind.group(), "scope": "Namespaced", "names": names, "versions": [version]}));
    crd
}

/// A ConfigMap or a Secret of 1 KB that nothing uses.
pub(crate) fn bystander(n: usize) -> Object {
    let kind = Kind::new("v1", if n.is_multiple_of(2) { "ConfigMap" } else { "Secret" });
    let mut object = Object::new(&kind.in_namespace(Some(NAMESPACE), &format!("bystander-{n}")));
    object.set(&["data", "value"], "AAAA".repeat(256));
    object
}

/// A Composition of one ConfigMap and one Secret.
pub(crate) fn core_composition(name: &str) -> Result<Object> {
    let resource = |kind: &str| json!({"name": kind, "base": {"apiVersion": "v1", "kind": kind}, "readinessChecks": [{"type": "None"}]});
    let mut composition = Language::PatchAndTransform.composition(name, 1)?;
    let resources =
        composition.fields_mut().get_mut("spec").and_then(|it| it.pointer_mut("/pipeline/0/input/resources"));
    *resources.context("no resources")? = json!([resource("ConfigMap"), resource("Secret")]);
    Ok(composition)
}
