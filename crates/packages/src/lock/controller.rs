//! The Lock: it has an entry for each active function revision.

use std::sync::Arc;

use async_trait::async_trait;
use flatplane_api::{function, lock};
use flatplane_controllers::status::execute;
use flatplane_engine::{Controller, Failure, Run};
use flatplane_object::{Kind, Object, Selector};
use flatplane_plan::{Action, Plan, Reader, skip::Part};
use serde_json::{Value, json};

use crate::revisions::{IMAGE, STATE};

pub(crate) struct Locks;

#[async_trait]
impl Controller for Locks {
    fn name(&self) -> &str {
        "packages/lock.pkg.crossplane.io"
    }

    fn kind(&self) -> Kind {
        lock::kind()
    }

    async fn reconcile(&self, run: &Run, live: Arc<Object>) -> Result<(), Failure> {
        if live.name() != lock::NAME || live.is_deleting() {
            return Ok(());
        }
        let mut active = run.list(&Selector::all(function::revision_kind())).await?;
        active.retain(|revision| revision.text(STATE) == Some("Active"));
        let is_named = |entry: &Value, revision: &Object| entry.get("name").is_some_and(|name| name == revision.name());
        let is_function = |entry: &Value| {
            ["kind", "type"].iter().any(|field| entry.get(field).is_some_and(|kind| kind == "Function"))
        };

        // The entries of other kinds of package, and those that are there already, stay as they are.
        let mut entries = live.items(&["packages"]).to_vec();
        entries.retain(|entry| !is_function(entry) || active.iter().any(|revision| is_named(entry, revision)));
        active.retain(|revision| !entries.iter().any(|entry| is_named(entry, revision)));
        entries.extend(active.iter().map(|revision| entry(revision)));
        if entries == live.items(&["packages"]) {
            return Ok(());
        }
        let mut next = (*live).clone();
        next.set(&["packages"], entries);
        execute(run, &Plan::of(Action::update(&live, next, Part::Main).map(|update| update.to("update the Lock"))))
            .await
            .map(drop)
    }
}

fn entry(revision: &Object) -> Value {
    let (source, version) = split(revision.text(IMAGE).unwrap_or_default());
    let kind = function::kind();
    json!({
        "name": revision.name(),
        "apiVersion": kind.api_version(),
        "kind": kind.name(),
        "source": source,
        "version": version,
        "dependencies": [],
    })
}

/// An image reference's repository, and its digest or else its tag.
fn split(reference: &str) -> (&str, &str) {
    let (name, digest) = reference.split_once('@').map_or((reference, None), |(name, digest)| (name, Some(digest)));
    let (repository, tag) = name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((name, "latest"));
    (repository, digest.unwrap_or(tag))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_is_not_a_tag() {
        assert_eq!(split("example.org:5000/a/b:v1"), ("example.org:5000/a/b", "v1"));
        assert_eq!(split("example.org:5000/a/b"), ("example.org:5000/a/b", "latest"));
        assert_eq!(split("example.org/a:v1@sha256:0a"), ("example.org/a", "sha256:0a"));
    }
}
