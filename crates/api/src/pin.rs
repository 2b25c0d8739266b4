//! Pipeline steps that keep to one revision of their Function.
//!
//! A pin is an annotation of the Composition, which each of its revisions gets too. A field of the step would make our
//! CRD differ from Crossplane's.

use std::{collections::BTreeMap, sync::Arc};

use flatplane_object::{Labels, Object, Selector, image::Parts};

use crate::revision;

/// Its value is `STEP=REVISION,…`.
pub const ANNOTATION: &str = "flatplane.dev/function-revisions";
/// On a CompositionRevision that has that annotation, so that nobody has to follow all the others.
pub const LABEL: &str = "flatplane.dev/pins-functions";
/// On a FunctionRevision, where its own Pod answers the steps that pin it.
pub const ENDPOINT: &str = "flatplane.dev/pinned-endpoint";

/// The CompositionRevisions that pin something.
pub fn pinners() -> Selector {
    Selector::all(revision::kind()).with_label(LABEL, "true")
}

/// The pins among these annotations, by step.
pub fn parse(annotations: &Labels) -> Result<BTreeMap<&str, &str>, String> {
    let entries = annotations.get(ANNOTATION).into_iter().flat_map(|text| text.split(',')).map(str::trim);
    let pins = entries.filter(|entry| !entry.is_empty()).map(|entry| {
        let pair = entry.split_once('=').map(|(step, revision)| (step.trim(), revision.trim()));
        pair.filter(|(step, revision)| !step.is_empty() && !revision.is_empty())
            .ok_or_else(|| format!("the annotation {ANNOTATION} has {entry:?}; write STEP=REVISION or STEP=TAG"))
    });
    pins.collect()
}

/// The one of a Function's `revisions` that `pin` names, by its name, its tag or its digest. Where a tag has been
/// pushed again, that is the first.
pub fn find<'a>(revisions: &'a [Arc<Object>], pin: &str) -> Option<&'a Arc<Object>> {
    let is_named = |revision: &&Arc<Object>| {
        revision.name() == pin || names(pin, revision.text(&["spec", "image"]).unwrap_or_default())
    };
    revisions.iter().filter(is_named).min_by_key(|it| (it.text(&["metadata", "creationTimestamp"]), it.name()))
}

/// Whether `pin` is the tag or the digest of `image`.
pub fn names(pin: &str, image: &str) -> bool {
    let Parts { tag, digest, .. } = Parts::of(image);
    [tag, digest].contains(&Some(pin))
}
