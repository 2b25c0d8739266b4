//! The floor: a client that runs no function, decides nothing, and sends only the writes that any controller must.
//!
//! For a new composite these are its finalizer, its references, its children and one status.

use std::{collections::HashMap, sync::Arc};

use anyhow::Result;
use flatplane_object::Object;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use tokio::sync::mpsc::{self, UnboundedReceiver};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    api::{Api, path},
    board::{Board, Item, Metadata},
    workload::{self, CHILDREN, NAMESPACE, PROBE, child_kind, composite_kind},
};

const MANAGER: &str = "apiextensions.crossplane.io/composite";

pub(crate) struct Floor {
    writer: Writer,
    composites: Board,
    _children: Board,
    _work: AbortOnDropHandle<()>,
}

#[derive(Clone)]
struct Writer {
    api: Api,
    /// How many composites it works on at once. Each has one write under way.
    concurrency: usize,
    /// The children of each edition, from the first.
    editions: Arc<[Vec<Object>]>,
}

impl Floor {
    pub(crate) fn start(api: Api, concurrency: usize) -> Result<Self> {
        let edition = |edition| workload::parts().map(|part| workload::child(&part, edition)).collect();
        let writer = Writer { api, concurrency, editions: (1..=2).map(edition).collect::<Result<_>>()? };
        let ((new, to_compose), (changed, to_report)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let composites = Board::new(&writer.api, composite_kind(), move |before, composite| {
            before.is_none().then(|| new.send(composite.metadata.clone()));
        });
        let mut ready: HashMap<String, usize> = HashMap::new();
        let children = Board::new(&writer.api, child_kind(), move |before, child| {
            let composite = &child.metadata.labels.composite;
            let mut is_news = before.is_some_and(|before| before.status.ping != child.status.ping);
            if child.is_ready() && !before.is_some_and(Item::is_ready) {
                let count = ready.entry(composite.clone()).or_default();
                *count += 1;
                is_news = *count == CHILDREN;
            }
            is_news.then(|| changed.send((composite.clone(), child.status.ping)));
        });
        let work = AbortOnDropHandle::new(tokio::spawn(writer.clone().work(to_compose, to_report)));
        Ok(Self { writer, composites, _children: children, _work: work })
    }

    /// Moves every composite but the probe to the second edition: its revision, its children and its status.
    pub(crate) async fn roll_out(&self, concurrency: usize) -> Result<()> {
        let api = &self.writer.api;
        let composites = stream::iter(self.composites.chosen(|composite| composite.metadata.name != PROBE));
        let roll = |composite: Metadata| async move {
            api.patch(&path(&head(&composite.name)), &json!({"spec": revision(2)})).await?;
            self.writer.apply_children(&composite, 2).await?;
            self.writer.report(&composite.name, None, 3).await
        };
        composites.map(Ok).try_for_each_concurrent(concurrency, roll).await
    }
}

impl Writer {
    async fn work(self, mut new: UnboundedReceiver<Metadata>, mut changed: UnboundedReceiver<(String, u32)>) {
        let writer = &self;
        let new = stream::poll_fn(move |context| new.poll_recv(context)).map(Ok);
        let changed = stream::poll_fn(move |context| changed.poll_recv(context)).map(Ok);
        let composing = new.try_for_each_concurrent(self.concurrency, |composite| writer.compose(composite));
        let reporting = changed.try_for_each_concurrent(self.concurrency, |(name, ping)| async move {
            writer.report(&name, Some(ping).filter(|ping| *ping > 0), 2).await
        });
        if let Err(error) = tokio::try_join!(composing.boxed(), reporting.boxed()) {
            eprintln!("the floor has failed: {error:#}");
        }
    }

    async fn compose(&self, composite: Metadata) -> Result<()> {
        let (name, mut references) = (&composite.name, head(&composite.name));
        let metadata = json!({"finalizers": ["composite.apiextensions.crossplane.io"], "labels": {"crossplane.io/composite": name}});
        self.api.patch(&path(&references), &json!({"metadata": metadata, "spec": revision(1)})).await?;
        let reference =
            |part| json!({"apiVersion": "bench.test/v1", "kind": "Widget", "name": format!("{name}-{part}")});
        references.set(&["spec", "crossplane", "resourceRefs"], workload::parts().map(reference).collect::<Value>());
        self.api.apply(&path(&references), MANAGER, &references).await?;
        self.apply_children(&composite, 1).await
    }

    async fn apply_children(&self, composite: &Metadata, edition: usize) -> Result<()> {
        let Metadata { name, uid, .. } = composite;
        let (manager, mut owner) = (format!("apiextensions.crossplane.io/composed/{uid:0<64}"), head(name));
        owner.set(&["metadata", "uid"], uid.as_str());
        for (part, mut child) in workload::parts().zip(self.editions.get(edition - 1).cloned().unwrap_or_default()) {
            child.set(&["metadata", "name"], format!("{name}-{part}"));
            child.set(&["metadata", "generateName"], format!("{name}-"));
            child.set(&["metadata", "namespace"], NAMESPACE);
            child.set(&["metadata", "labels", "crossplane.io/composite"], name.as_str());
            child.set(&["metadata", "annotations", "crossplane.io/composition-resource-name"], part);
            child.set_controller(&owner);
            self.api.apply(&path(&child), &manager, &child).await?;
        }
        Ok(())
    }

    async fn report(&self, name: &str, ping: Option<u32>, generation: u32) -> Result<()> {
        let condition = |(r#type, reason)| json!({"type": r#type, "status": "True", "reason": reason, "observedGeneration": generation, "lastTransitionTime": "2026-01-01T00:00:00Z"});
        let conditions = [("Responsive", "WatchCircuitClosed"), ("Synced", "ReconcileSuccess"), ("Ready", "Available")];
        let mut status = head(name);
        status.set(&["status", "conditions"], conditions.into_iter().map(condition).collect::<Value>());
        status.set_or_remove(&["status", "ping"], ping);
        self.api.apply(&format!("{}/status", path(&status)), MANAGER, &status).await.map(drop)
    }
}

fn head(name: &str) -> Object {
    Object::new(&composite_kind().in_namespace(Some(NAMESPACE), name))
}

fn revision(edition: u32) -> Value {
    json!({"crossplane": {"compositionRevisionRef": {"name": format!("bulk-{edition:07}")}}})
}
