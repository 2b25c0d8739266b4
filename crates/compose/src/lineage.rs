//! Stops composites that compose their own kind without end, directly or through others.
//!
//! Only the creation of such a child is refused. What exists is still applied, whatever the tree's size.

use std::sync::Arc;

use flatplane_object::{Kind, Object};
use flatplane_plan::Reader;
use serde_json::Value;

use crate::{children::Child, claim, names::KEY_ANNOTATION};

const MOST_GENERATIONS: usize = 32;
/// Of one generation, if each composite in those before it has as many children as this one's ancestor.
const MOST_COUSINS: usize = 1000;

/// Holds those of the new `children` with which `composite`'s line would go too far.
pub(crate) async fn restrain(composite: &Arc<Object>, children: &mut [Child], reader: &dyn Reader) {
    if !children.iter().any(is_unborn) {
        return;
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
    let [_, .., eldest] = &line[..] else { return };
    let kinds: Vec<Kind> = line.iter().map(|it| it.kind()).collect();
    let recurs = |child: &Child| kinds.iter().any(|kind| kind.same_type(&child.id.kind));
    let cousins = cousins.saturating_mul(children.iter().filter(|child| recurs(child)).count());
    let excess = if line.len() >= MOST_GENERATIONS {
        format!("more than {MOST_GENERATIONS} levels")
    } else if cousins > MOST_COUSINS {
        format!("about {cousins} composites on one level, and the limit is {MOST_COUSINS}")
    } else {
        return;
    };
    let composition = machinery(composite, &["compositionRef", "name"]).and_then(Value::as_str).unwrap_or_default();
    for child in children.iter_mut().filter(|child| is_unborn(child) && recurs(child)) {
        child.hold = Some(format!(
            "Composition {composition:?} seems to compose itself without end: with another {}, {} would have {excess}",
            child.id.kind.name(),
            eldest.id(),
        ));
    }
}

fn is_unborn(child: &Child) -> bool {
    child.live.is_none() && child.hold.is_none()
}

/// A machinery field of a composite of any scope.
fn machinery<'a>(composite: &'a Object, field: &[&str]) -> Option<&'a Value> {
    [&["spec", "crossplane"][..], &["spec"]].into_iter().find_map(|root| composite.get(&[root, field].concat()))
}

/// The composite that composed `object`, or the composed claim that it stands for, whose annotations it has. One that
/// cannot be read ends the line, and the next generation looks again.
async fn parent(object: &Object, reader: &dyn Reader) -> Option<Arc<Object>> {
    object.annotation(KEY_ANNOTATION)?;
    let Some(owner) = object.controller() else { return reader.get(&claim::of(object)?).await.ok()? };
    let id = Kind::new(&owner.api_version, &owner.kind).in_namespace(object.namespace(), &owner.name);
    reader.get(&id).await.ok()?.filter(|parent| parent.uid() == owner.uid)
}
