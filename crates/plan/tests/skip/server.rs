//! The real API server, as an oracle for what an apply does.

use std::{collections::HashMap, time::Duration};

use flatplane_local::Cluster;
use flatplane_object::{Kind, Object, is_zero};
use flatplane_plan::{
    diff::{Difference, differences},
    skip::{Part, Schema, Verdict, estimate, judge, same_after_dry_run},
};
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::subject::{Subject, crds, named};

pub(crate) const US: &str = "us";
const CONFLICT: u16 = 409;

pub(crate) struct Server {
    cluster: Cluster,
    _dir: TempDir,
    client: kube::Client,
    /// A custom kind has two: from its CRD, and from OpenAPI.
    schemas: HashMap<Kind, Vec<Schema>>,
}

/// What the server did with an apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Outcome {
    Nothing,
    /// It stored the same object again: the resourceVersion moved, and at most the generation and our entry's time.
    Restamped,
    Wrote,
    Refused,
}

impl Outcome {
    pub(crate) fn is_needless(self) -> bool {
        matches!(self, Self::Nothing | Self::Restamped)
    }
}

/// An apply, judged and then made.
pub(crate) struct Trial {
    pub verdict: Verdict,
    pub outcome: Outcome,
    /// Whether the estimate of a write was what the server then stored, but for new defaults and empty values.
    pub foreseen: bool,
    /// Everything needed to understand a failure.
    pub evidence: String,
}

type Answer = Result<Object, Box<kube::core::Status>>;

impl Server {
    pub(crate) async fn start(subjects: &[Subject]) -> Self {
        let dir = TempDir::new().unwrap();
        let cluster = Cluster::start(dir.path()).await.unwrap();
        let kubeconfig = Kubeconfig::from_yaml(cluster.kubeconfig()).unwrap();
        let config = kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await.unwrap();
        let mut server = Self { cluster, _dir: dir, client: config.try_into().unwrap(), schemas: HashMap::new() };

        for crd in crds() {
            server.apply(US, Part::Main, &crd).await.unwrap();
            let kind = Kind::new("example.org/v1", crd.text(&["spec", "names", "kind"]).unwrap());
            server.schemas.insert(kind, vec![Schema::from_crd(&crd, "v1").unwrap()]);
            assert!(Schema::from_crd(&crd, "v2").is_none());
        }
        let mut kinds: Vec<_> = subjects.iter().map(|subject| subject.desired.kind()).collect();
        kinds.push(Kind::crd());
        kinds.sort();
        kinds.dedup();
        for kind in kinds {
            let published = tokio::time::timeout(Duration::from_secs(120), server.published(&kind)).await;
            server.schemas.entry(kind).or_default().push(published.expect("the schema is published"));
        }
        server
    }

    async fn published(&self, kind: &Kind) -> Schema {
        loop {
            let document = self.send("GET", &format!("/openapi/v3{}", root(kind)), "", &Value::Null).await;
            match document.ok().and_then(|document| Schema::from_openapi(document.as_value(), kind)) {
                Some(schema) => return schema,
                None => tokio::time::sleep(Duration::from_millis(50)).await,
            }
        }
    }

    pub(crate) async fn stop(self) {
        self.cluster.stop().await;
    }

    async fn send(&self, method: &str, url: &str, content_type: &str, body: &Value) -> Answer {
        let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
        let request = http::Request::builder().method(method).uri(url).header("content-type", content_type);
        self.client.request(request.body(body).unwrap()).await.map_err(|error| match error {
            kube::Error::Api(status) => status,
            other => panic!("{method} {url}: {other}"),
        })
    }

    pub(crate) async fn get(&self, object: &Object) -> Object {
        self.send("GET", &url(object, Part::Main), "", &Value::Null).await.unwrap()
    }

    pub(crate) async fn delete(&self, object: &Object) {
        self.send("DELETE", &url(object, Part::Main), "", &Value::Null).await.unwrap();
    }

    pub(crate) async fn apply(&self, manager: &str, part: Part, object: &Object) -> Answer {
        self.apply_with(&format!("fieldManager={manager}"), part, object).await
    }

    async fn apply_with(&self, query: &str, part: Part, object: &Object) -> Answer {
        let url = format!("{}?force=true&{query}", url(object, part));
        self.send("PATCH", &url, "application/apply-patch+yaml", object.as_value()).await
    }

    pub(crate) async fn update(&self, part: Part, object: &Object) -> Answer {
        self.send("PUT", &format!("{}?fieldManager=editor", url(object, part)), "application/json", object.as_value())
            .await
    }

    /// Merges `patch` into the object, and into its status, as a controller would.
    pub(crate) async fn patch(&self, object: &Object, patch: &Object) {
        for part in [Some(Part::Main), patch.get(&["status"]).map(|_| Part::Status)].into_iter().flatten() {
            let url = format!("{}?fieldManager=controller", url(object, part));
            self.send("PATCH", &url, "application/merge-patch+json", patch.as_value()).await.unwrap();
        }
    }

    /// Brings a subject to rest under `name`, and returns what we applied.
    pub(crate) async fn create(&self, subject: &Subject, name: &str) -> Object {
        let desired = named(&subject.desired, name);
        if let Some(object) = &subject.status_of {
            self.apply("user", Part::Main, &named(object, name)).await.expect(&subject.about);
        }
        self.apply(US, subject.part(), &desired).await.expect(&subject.about);
        if let Some(patch) = &subject.controller {
            self.patch(&desired, patch).await;
        }
        desired
    }

    /// Judges an apply, makes it, and checks what must always hold between the two.
    pub(crate) async fn trial(&self, part: Part, desired: &Object) -> Trial {
        loop {
            let live = self.get(desired).await;
            // With the resourceVersion, a controller that writes in between causes a conflict and not a false result.
            let mut pinned = desired.clone();
            pinned.set(&["metadata", "uid"], live.uid());
            pinned.set(&["metadata", "resourceVersion"], live.resource_version());
            let dry_run = self.apply_with(&format!("fieldManager={US}&dryRun=All"), part, &pinned).await;
            let result = self.apply(US, part, &pinned).await;
            if [&dry_run, &result].iter().any(|answer| answer.as_ref().is_err_and(|status| status.code == CONFLICT)) {
                continue;
            }

            let outcome = result.as_ref().map_or(Outcome::Refused, |result| outcome(part, &live, result));
            let verdicts = self.verdicts(part, &pinned, &live);
            let estimated = estimate(&self.schemas[&desired.kind()][0], US, part, &pinned, &live);
            let is_filled_or_dropped = |it: &Difference<'_>| match (it.before, it.after) {
                (None, Some(filled)) => it.path.get(live.as_value()).ok() != Some(filled),
                (Some(dropped), None) => is_zero(dropped) || dropped.is_null(),
                _ => false,
            };
            let foreseen =
                result.as_ref().is_ok_and(|result| differences(&estimated, result).iter().all(is_filled_or_dropped));
            let after = result.map_or_else(|status| status.message.clone().into(), Value::from);
            let evidence = format!(
                "{verdicts:?}, {outcome:?}\ndesired: {}\nlive: {}\nafter: {after}",
                json!(desired),
                json!(live)
            );
            let verdict = verdicts[0];
            assert!(verdicts.iter().all(|other| *other == verdict), "the CRD and OpenAPI disagree: {evidence}");
            assert!(verdict != Verdict::Unchanged || outcome.is_needless(), "a missed write: {evidence}");
            let same = dry_run.as_ref().is_ok_and(|result| same_after_dry_run(&live, result));
            assert_eq!(same, outcome.is_needless(), "the dry run misleads: {evidence}\ndry run: {dry_run:?}");
            return Trial { verdict, outcome, foreseen, evidence };
        }
    }

    pub(crate) fn verdicts(&self, part: Part, desired: &Object, live: &Object) -> Vec<Verdict> {
        self.schemas[&desired.kind()].iter().map(|schema| judge(schema, US, part, desired, live)).collect()
    }
}

fn outcome(part: Part, live: &Object, result: &Object) -> Outcome {
    let content = |object: &Object| {
        let is_ours =
            |entry: &Value| entry["manager"] == US && entry.get("subresource").is_some() == (part == Part::Status);
        let entries = object.items(&["metadata", "managedFields"]).iter().cloned();
        let (mut entries, others): (Vec<_>, Vec<_>) = entries.partition(is_ours);
        entries.iter_mut().for_each(|entry| entry["time"] = Value::Null);
        entries.extend(others);
        let mut rest = object.clone();
        rest.set(&["metadata", "managedFields"], entries);
        rest.remove(&["metadata", "resourceVersion"]);
        rest.remove(&["metadata", "generation"]);
        rest
    };
    if result.resource_version() == live.resource_version() {
        Outcome::Nothing
    } else if content(live) == content(result) {
        Outcome::Restamped
    } else {
        Outcome::Wrote
    }
}

fn root(kind: &Kind) -> String {
    format!("/{}/{}", if kind.group().is_empty() { "api" } else { "apis" }, kind.api_version())
}

fn url(object: &Object, part: Part) -> String {
    let kind = object.kind();
    let plural = kube::core::ApiResource::from_gvk(&kube::core::GroupVersionKind::gvk("", "", kind.name())).plural;
    let namespace = object.namespace().map(|namespace| format!("/namespaces/{namespace}")).unwrap_or_default();
    let subresource = if part == Part::Status { "/status" } else { "" };
    format!("{}{namespace}/{plural}/{}{subresource}", root(&kind), object.name())
}
