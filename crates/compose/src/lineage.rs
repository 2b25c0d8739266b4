//! Stops composites that compose their own kind without end, directly or through others.
//!
//! Only the creation of such a child is refused, so a tree that exists keeps working whatever its size.

use std::sync::Arc;

use flatplane_object::{Kind, Object};
use flatplane_plan::Reader;
use serde_json::Value;

use crate::{children::Child, names::KEY_ANNOTATION};

const MOST_GENERATIONS: usize = 32;
/// Of one generation, if each composite in those before it has as many children as this one's ancestor.
const MOST_COUSINS: usize = 1000;

/// Why `composite` must not create its new `children`, if it must not.
pub(crate) async fn check(composite: &Arc<Object>, children: &[Child], reader: &dyn Reader) -> Result<(), String> {
    let unborn: Vec<&Child> = children.iter().filter(|child| child.live.is_none() && child.hold.is_none()).collect();
    if unborn.is_empty() {
        return Ok(());
    }
    let (mut line, mut cousins) = (vec![composite.clone()], 1_usize);
    while let Some(eldest) = line.last().filter(|_| line.len() < MOST_GENERATIONS)
        && let Some(parent) = parent(eldest, reader).await
    {
        let references = machinery(&parent, &["resourceRefs"]).and_then(Value::as_array).into_iter().flatten();
        let siblings = references.filter(|entry| entry.get("kind") == eldest.get(&["kind"]));
        cousins = cousins.saturating_mul(siblings.count().max(1));
        line.push(parent);
    }
    let kinds: Vec<Kind> = line.iter().map(|it| it.kind()).collect();
    let recurs =
        |Child { id, .. }: &&Child| kinds.iter().any(|it| (it.group(), it.name()) == (id.kind.group(), id.kind.name()));
    let (Some(child), [_, .., eldest]) = (unborn.into_iter().find(recurs), &line[..]) else { return Ok(()) };
    let cousins = cousins.saturating_mul(children.iter().filter(recurs).count());
    let excess = if line.len() >= MOST_GENERATIONS {
        format!("more than {MOST_GENERATIONS} levels")
    } else if cousins > MOST_COUSINS {
        format!("about {cousins} composites on one level, and the limit is {MOST_COUSINS}")
    } else {
        return Ok(());
    };
    Err(format!(
        "Composition {:?} seems to compose itself without end: with composed resource {:?}, another {}, {} would have {excess}",
        machinery(composite, &["compositionRef", "name"]).and_then(Value::as_str).unwrap_or_default(),
        child.key.as_str(),
        child.id.kind.name(),
        eldest.id(),
    ))
}

/// A machinery field of a composite of any scope.
fn machinery<'a>(composite: &'a Object, field: &[&str]) -> Option<&'a Value> {
    [&["spec", "crossplane"][..], &["spec"]].into_iter().find_map(|root| composite.get(&[root, field].concat()))
}

/// The composite that composed `object`. One that cannot be read ends the line, and the next generation looks again.
async fn parent(object: &Object, reader: &dyn Reader) -> Option<Arc<Object>> {
    let owner = object.annotation(KEY_ANNOTATION).and(object.controller())?;
    let id = Kind::new(&owner.api_version, &owner.kind).in_namespace(object.namespace(), &owner.name);
    reader.get(&id).await.ok()?.filter(|parent| parent.uid() == owner.uid)
}
