//! Turns a Function into the objects that it wants.

mod autoscaler;
mod controller;
mod deployment;
mod readiness;
mod runtime;
mod service;
mod source;
#[cfg(test)]
mod tests;

use flatplane_api::serverless::function::{EXTRA_RESOURCES, Function, OWN_KEYS, Spec};
use flatplane_engine::Change;
use flatplane_object::{Labels, Object, object};
use flatplane_plan::Reader;

pub(crate) use self::{
    controller::Functions,
    deployment::{USER, confinement, literal, literal_env},
    service::{asked_port, target_port},
    source::{DEFAULT_TIMEOUT, timeout},
};
pub use self::{
    deployment::variables,
    runtime::{choose_runtime, find_runtime},
    service::check_name,
    source::Source,
};
use crate::{
    Problem, Rights, Settings, Wanted, author,
    bundle::{self, Stack},
};

/// How alike an unknown key and a known one must be for the first to count as a slip for the second.
const SLIP: f64 = 0.6;
/// What the API server and the garbage collector keep in an object's metadata.
const NOT_TO_BE_SET: [&str; 8] = [
    "creationTimestamp",
    "deletionTimestamp",
    "generateName",
    "generation",
    "managedFields",
    "ownerReferences",
    "resourceVersion",
    "uid",
];

/// What a function wants.
#[derive(Debug)]
pub struct Expansion {
    /// Its objects.
    pub wanted: Vec<Wanted>,
    /// The parts of its spec that have no effect.
    pub ignored: Vec<Problem>,
    /// The keys that it seems to have misspelt. What they made earlier is not deleted.
    misspelt: Vec<String>,
}

/// The labels that choose a function's Pods, which are Kubeless's.
pub fn selector(function: &str) -> Labels {
    [("created-by", "kubeless"), ("function", function)].map(|(key, value)| (key.to_owned(), value.to_owned())).into()
}

/// Expands `function`, which has a namespace. `moved` gets what ends when a chart's tag moves.
pub async fn expand(
    function: &Object,
    reader: &dyn Reader,
    settings: &Settings,
    moved: &mut Vec<(String, Change)>,
) -> Result<Expansion, Problem> {
    let spec = function.decode::<Function>().map_err(Problem::invalid)?.spec;
    service::check_name(function.name()).map_err(Problem::invalid)?;
    let bundles = bundle::choose(function, reader).await?;
    let known: Vec<&str> = OWN_KEYS.into_iter().chain(bundles.iter().flat_map(|bundle| bundle.keys())).collect();
    let (mut ignored, misspelt) = unknown_keys(function, &known);

    let data = template_data(function, &spec);
    let mut stack = Stack::new(bundles, function, data, (&settings.charts, reader), moved).await?;
    ignored.append(&mut stack.locked_out);
    let service = service::service(function, &spec, &stack.service, &mut ignored)?;
    let autoscaler = autoscaler::add(function, &spec, &mut stack, &mut ignored)?;
    let extras = extra_resources(function, &spec)?;
    let others: Vec<Wanted> = stack.objects.into_iter().map(|it| it.wanted).chain(autoscaler).chain(extras).collect();

    let is_scaled = others.iter().any(|other| autoscaler::scales(&other.object, function.name()));
    let draft = deployment::Draft { function, spec: &spec, port: service::target_port(&service.object), is_scaled };
    let mut wanted = draft.finish(&stack.deployment, reader, settings, &mut ignored).await?;
    wanted.extend([service].into_iter().chain(others));
    Ok(Expansion { wanted, ignored, misspelt })
}

/// A problem for each key of the spec that nothing claims, and the known keys that they seem to be slips for.
fn unknown_keys(function: &Object, known: &[&str]) -> (Vec<Problem>, Vec<String>) {
    let keys = function.get(&["spec"]).and_then(|spec| spec.as_object()).into_iter().flat_map(|spec| spec.keys());
    let (mut problems, mut misspelt) = (Vec::new(), Vec::new());
    for key in keys.filter(|key| !known.contains(&key.as_str())) {
        let likeness = |other: &str| strsim::normalized_damerau_levenshtein(&key.to_lowercase(), &other.to_lowercase());
        let nearest = known.iter().copied().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).unwrap_or_default();
        let message =
            format!("spec.{key} has no effect, since no Bundle claims it; the nearest known key is {nearest}");
        problems.push(Problem::new("UnknownKey", message));
        misspelt.extend((likeness(nearest) >= SLIP).then(|| nearest.to_owned()));
    }
    (problems, misspelt)
}

/// What a Bundle's templates see. It has nothing that changes unless a person changes it.
fn template_data(function: &Object, spec: &Spec) -> Object {
    let (name, namespace) = (function.name(), function.namespace());
    let metadata = object! {"name": name, "namespace": namespace, "labels": function.labels(), "annotations": author::passed_on(function)};
    object! {
        "name": name,
        "namespace": namespace,
        "selector": selector(name),
        "port": service::asked_port(spec),
        "function": {"metadata": metadata, "spec": function.get(&["spec"])},
    }
}

fn extra_resources(function: &Object, spec: &Spec) -> Result<Vec<Wanted>, Problem> {
    let extra = |(index, fields): (usize, &flatplane_object::Map)| {
        let origin = format!("spec.{EXTRA_RESOURCES}[{index}]");
        let object =
            place(fields.clone().into(), function).map_err(|why| Problem::invalid(format!("{origin}: {why}")))?;
        let (key, rights) = (Some(EXTRA_RESOURCES.to_owned()), Rights::Author("an extra resource".to_owned()));
        Ok(Wanted { object, origin, key, rights, late: true })
    };
    spec.extra_resources.iter().enumerate().map(extra).collect()
}

/// Puts `object` in its `owner`'s namespace, and names it after the owner unless it has a name.
pub(crate) fn place(mut object: Object, owner: &Object) -> Result<Object, String> {
    if let Some(field) = ["apiVersion", "kind"].into_iter().find(|field| object.text(&[field]).is_none()) {
        return Err(format!("an object has no {field}"));
    }
    match object.get(&["metadata", "name"]) {
        Some(name) if !name.is_string() && !name.is_null() => return Err(format!("the name {name} needs quotes")),
        _ if object.name().is_empty() => object.set(&["metadata", "name"], owner.name()),
        _ => {}
    }
    if object.namespace().is_some_and(|asked| Some(asked) != owner.namespace()) {
        return Err(format!("{} is not in the namespace of {}", object.id(), owner.id()));
    }
    object.set_or_remove(&["metadata", "namespace"], owner.namespace());
    NOT_TO_BE_SET.iter().for_each(|field| _ = object.remove(&["metadata", field]));
    object.remove(&["status"]);
    Ok(object)
}

/// An object named after `function`, with its labels.
fn generated(function: &Object, api_version: &str, kind: &str) -> Object {
    let mut object = Object::new(
        &flatplane_object::Kind::new(api_version, kind).in_namespace(function.namespace(), function.name()),
    );
    object.set(&["metadata", "labels"], labels(function));
    object
}

fn labels(function: &Object) -> serde_json::Value {
    serde_json::json!(function.labels().into_iter().chain(selector(function.name())).collect::<Labels>())
}

/// Takes the function's own labels off a generated `object`, where they are locked.
fn withhold_labels(object: &mut Object, function: &Object, locks: &[crate::overlay::Lock]) {
    let labelled = object.clone();
    for path in [&["metadata", "labels"][..], &["spec", "template", "metadata", "labels"]] {
        if object.get(path).is_some() {
            object.set(path, serde_json::json!(selector(function.name())));
        }
    }
    crate::overlay::override_with(object, &labelled, locks);
}

/// Gives a generated `object` back what no patch and no override may change.
fn pin(object: &mut Object, function: &Object, api_version: &str, kind: &str) -> Result<(), Problem> {
    let mut identity = generated(function, api_version, kind);
    identity.set(&["metadata", "labels"], serde_json::json!(selector(function.name())));
    crate::overlay::overlay(object, &identity);
    object.remove(&["metadata", "finalizers"]);
    *object = place(std::mem::take(object), function).map_err(Problem::invalid)?;
    Ok(())
}
