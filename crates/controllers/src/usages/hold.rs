//! Plans a usage that lives: it chooses its ends, labels the used object, and is owned by the user.

use std::sync::Arc;

use flatplane_api::usage::{DETAILS_ANNOTATION, Resource};
use flatplane_object::{Condition, Kind, Object, Selector, condition::Status, gofmt::quote, object};
use flatplane_plan::{Action, Event, Plan, Reader, Write, skip::Part};
use serde_json::{Value, json};

use super::{FINALIZER, IN_USE_LABEL, link::Link};
use crate::status;

/// Adds the next writes to `plan`. The error is the warning about what keeps it from going further.
///
/// The usage is edited as opaque JSON, so that no field of its author's changes, not even an empty map.
pub(super) async fn plan(link: &Link, reader: &impl Reader, now: &str, plan: &mut Plan) -> Result<(), Event> {
    let mut next = (*link.object).clone();
    let ends = [("of", Some(&link.spec.of)), ("by", link.spec.by.as_ref())];
    if let Some((field, end)) =
        ends.into_iter().find_map(|(field, end)| Some((field, end.filter(|it| it.name().is_none())?)))
    {
        let reference = choose(link, end, field == "of", reader).await.map_err(|why| {
            let what =
                format!("cannot resolve selectors: cannot resolve selector at \"spec.{field}.resourceSelector\"");
            Event::warning("ResolveSelectors", format!("{what}: {why}"))
        })?;
        next.set(&["spec", field, "resourceRef"], reference);
        plan.stage(update(link, next));
        return Ok(());
    }

    // The finalizer comes before the label, so that no label is left behind.
    next.add_finalizer(FINALIZER);
    next.set(&["metadata", "annotations", DETAILS_ANNOTATION], details(link));
    let used = get(link, &link.spec.of, reader).await;
    let user = match (&used, &link.spec.by) {
        (Ok(_), Some(by)) => Some(get(link, by, reader).await),
        _ => None,
    };
    user.iter().flatten().for_each(|user| next.add_owner(user));
    plan.stage(update(link, next));
    let is_settled = plan.stages.is_empty();

    let used = used.map_err(|why| Event::warning("GetUsedResource", format!("cannot get used: {why}")))?;
    plan.stage((used.label(IN_USE_LABEL) != Some("true")).then(|| {
        Action::patch(&used, object! {"metadata": {"labels": {IN_USE_LABEL: "true"}}})
            .to("add in use label to the used resource")
    }));
    user.transpose().map_err(|why| Event::warning("GetUsingResource", format!("cannot get using: {why}")))?;
    let ready = status::update(&link.object, [Condition::new("Ready", Status::True, "Available")], now, |_| {});
    let configured = Event::normal("UsageConfigured", "Usage configured successfully.");
    plan.stage(ready.filter(|_| is_settled).map(|write| write.announcing(configured)));
    Ok(())
}

fn update(link: &Link, next: Object) -> Option<Write> {
    Some(Action::update(&link.object, next, Part::Main)?.to("update usage"))
}

async fn get(link: &Link, end: &Resource, reader: &impl Reader) -> Result<Arc<Object>, String> {
    is_namespaced(link, &end.kind(), reader).await?;
    let id = link.id(end).ok_or("it has no name")?;
    reader.get(&id).await.map_err(|error| error.to_string())?.ok_or_else(|| format!("{id} not found"))
}

async fn is_namespaced(link: &Link, kind: &Kind, reader: &impl Reader) -> Result<bool, String> {
    if kind.api_version().is_empty() || kind.name().is_empty() {
        return Err("it needs an apiVersion and a kind".to_owned());
    }
    let namespaced = reader.is_namespaced(kind).await.map_err(|error| error.to_string())? == Some(true);
    if namespaced && link.object.namespace().is_none() {
        return Err(format!("{kind} is namespaced, so it takes a Usage of protection.crossplane.io"));
    }
    Ok(namespaced)
}

/// The reference to the first object that the selector matches.
async fn choose(link: &Link, end: &Resource, is_used: bool, reader: &impl Reader) -> Result<Value, String> {
    let (choice, kind) = (end.resource_selector.as_ref().ok_or("no selector defined for resolving")?, end.kind());
    let namespaced = is_namespaced(link, &kind, reader).await?;
    let namespace = choice.namespace.as_deref().or(link.object.namespace());
    let namespace = namespace.filter(|namespace| namespaced && !namespace.is_empty()).map(str::to_owned);
    let matching = reader.list(&Selector { kind: kind.clone(), namespace, labels: choice.match_labels.clone() }).await;
    let matching = matching.map_err(|error| format!("cannot list resources matching labels: {error}"))?;

    let controller = |object: &Object| object.controller().map(|owner| owner.uid);
    let own = controller(&link.object);
    let fits =
        |it: &&Arc<Object>| choice.match_controller_ref != Some(true) || (own.is_some() && controller(it) == own);
    let chosen = matching.iter().find(fits).ok_or_else(|| {
        let labels = choice.match_labels.iter().map(|(key, value)| format!("{}:{}", quote(key), quote(value)));
        let more = if matching.is_empty() { "" } else { " and with same controller reference" };
        format!("no {} found matching labels: map[{}]{more}", quote(kind.name()), Vec::from_iter(labels).join(" "))
    })?;
    Ok(if is_used && chosen.namespace() != link.object.namespace() {
        json!({"name": chosen.name(), "namespace": chosen.namespace().unwrap_or_default()})
    } else {
        json!({"name": chosen.name()})
    })
}

fn details(Link { spec, .. }: &Link) -> String {
    let name = |end: &Resource| format!("{}/{}", end.kind().name(), end.name().unwrap_or_default());
    match (spec.reason.as_deref().unwrap_or_default(), &spec.by, spec.of.namespace().unwrap_or_default()) {
        ("", None, _) => "undefined".to_owned(),
        ("", Some(by), "") => format!("{} uses {}", name(by), name(&spec.of)),
        ("", Some(by), namespace) => format!("{} uses {} in namespace {namespace}", name(by), name(&spec.of)),
        (reason, ..) => reason.to_owned(),
    }
}
