//! Follows a composite's references, and prints how each related object changed if the test fails.

use std::{
    collections::{BTreeMap, HashSet},
    sync::{Arc, Mutex},
    time::Instant,
};

use flatplane_object::{Id, Kind, Object};
use futures::{AsyncBufReadExt, StreamExt};
use http::Request;
use serde_json::Value;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{Kube, RUNTIME, kube::collection};

/// Fields that change all the time and explain nothing.
const NOISE: [&str; 6] =
    ["managedFields", "resourceVersion", "generation", "creationTimestamp", "lastTransitionTime", "observedGeneration"];

pub(crate) struct Tracker {
    shared: Arc<Shared>,
    _stop: DropGuard,
}

struct Shared {
    kube: Kube,
    began: Instant,
    followed: Mutex<HashSet<Id>>,
    lines: Mutex<Vec<String>>,
    stop: CancellationToken,
}

impl Tracker {
    pub(super) fn new(kube: &Kube) -> Self {
        let stop = CancellationToken::new();
        let (followed, lines) = Default::default();
        let shared = Shared { kube: kube.clone(), began: Instant::now(), followed, lines, stop: stop.clone() };
        Self { shared: Arc::new(shared), _stop: stop.drop_guard() }
    }

    /// Follows `id`, and from then on whatever it refers to.
    pub(crate) fn follow(&self, id: &Id) {
        follow(&self.shared, id.clone());
    }

    pub(crate) fn story(&self) -> String {
        self.shared.lines.lock().unwrap().join("\n")
    }
}

impl Drop for Tracker {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("\nHow the related objects changed:\n{}", self.story());
        }
    }
}

fn follow(shared: &Arc<Shared>, id: Id) {
    if shared.followed.lock().unwrap().insert(id.clone()) {
        let shared = shared.clone();
        RUNTIME.spawn(shared.stop.clone().run_until_cancelled_owned(async move {
            let mut fields = BTreeMap::new();
            loop {
                watch(&shared, &id, &mut fields).await;
                // The kind is not served, or the server is away.
                tokio::time::sleep(std::time::Duration::from_millis(250)).await;
            }
        }));
    }
}

async fn watch(shared: &Arc<Shared>, id: &Id, fields: &mut BTreeMap<String, String>) -> Option<()> {
    let objects = collection(&id.kind, id.namespace.as_deref());
    let path = format!("{objects}?watch=true&resourceVersion=0&fieldSelector=metadata.name={}", id.name);
    let stream = shared.kube.client().request_stream(Request::get(path).body(Vec::new()).ok()?).await.ok()?;
    let mut lines = std::pin::pin!(stream.lines());
    loop {
        let mut event: Value = serde_json::from_str(&lines.next().await?.ok()?).ok()?;
        let object = Object::from_value(event["object"].take()).filter(|_| event["type"] != "ERROR")?;
        references(&object).for_each(|child| follow(shared, child));

        let mut now = BTreeMap::new();
        flatten("", object.as_value(), &mut now);
        let mut changes: Vec<String> = (fields.keys().filter(|path| !now.contains_key(*path)))
            .map(|path| format!("- {path}"))
            .chain(now.iter().filter_map(|(path, value)| match fields.get(path) {
                None => Some(format!("+ {path}: {value}")),
                Some(old) => (old != value).then(|| format!("~ {path}: {old} -> {value}")),
            }))
            .collect();
        *fields = now;
        if event["type"] == "DELETED" {
            fields.clear();
            changes = vec!["gone".to_owned()];
        }
        if !changes.is_empty() {
            let line = format!(
                "{:7.3}s {id}\n           {}",
                shared.began.elapsed().as_secs_f64(),
                changes.join("\n           ")
            );
            shared.lines.lock().unwrap().push(line);
        }
    }
}

/// The children that a composite of any scope refers to.
pub(crate) fn references(composite: &Object) -> impl Iterator<Item = Id> {
    let entries = composite
        .items(&["spec", "crossplane", "resourceRefs"])
        .iter()
        .chain(composite.items(&["spec", "resourceRefs"]));
    entries.map(|entry| {
        let text = |field: &str| entry[field].as_str();
        let kind = Kind::new(text("apiVersion").unwrap(), text("kind").unwrap());
        kind.in_namespace(text("namespace").or(composite.namespace()), text("name").unwrap_or_default())
    })
}

fn flatten(path: &str, value: &Value, leaves: &mut BTreeMap<String, String>) {
    match value {
        Value::Object(map) if !map.is_empty() => {
            let kept = map.iter().filter(|(key, _)| !NOISE.contains(&key.as_str()));
            kept.for_each(|(key, value)| flatten(format!("{path}.{key}").trim_start_matches('.'), value, leaves));
        }
        Value::Array(items) if path.ends_with("conditions") => {
            items.iter().for_each(|item| {
                flatten(&format!("{path}[{}]", item["type"].as_str().unwrap_or_default()), item, leaves)
            });
        }
        leaf => _ = leaves.insert(path.to_owned(), leaf.to_string()),
    }
}
