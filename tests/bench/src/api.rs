//! A bare client of the API server, which shares no code with the engine's.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
    time::Duration,
};

use anyhow::{Context, Result, bail};
use flatplane_object::{Kind, Object};
use http::{Method, Request};
use http_body_util::BodyExt;
use kube::{
    client::Body,
    config::{Config, KubeConfigOptions, Kubeconfig},
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};
use tokio::time::{Instant, sleep};

use crate::workload::NAMESPACE;

/// What the API server writes for itself, and leader election.
const UNCOUNTED: [&str; 8] = [
    "apiservices",
    "endpoints",
    "endpointslices",
    "flowschemas",
    "ipaddresses",
    "leases",
    "prioritylevelconfigurations",
    "servicecidrs",
];

#[derive(Clone)]
pub(crate) struct Api {
    client: kube::Client,
    writes: Arc<AtomicU32>,
}

/// Requests by the server's own count.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Requests {
    /// Those of this client are left out.
    pub(crate) writes: f64,
    pub(crate) dry_runs: f64,
    /// Of single composites and children.
    pub(crate) reads: f64,
}

/// Where the objects of `kind` are, in the benchmark's namespace or in none.
pub(crate) fn collection(kind: &Kind, is_namespaced: bool) -> String {
    let root = if kind.group().is_empty() { "api" } else { "apis" };
    let namespace = if is_namespaced { format!("/namespaces/{NAMESPACE}") } else { String::new() };
    format!("/{root}/{}{namespace}/{}s", kind.api_version(), kind.name().to_lowercase())
}

pub(crate) fn path(object: &Object) -> String {
    format!("{}/{}", collection(&object.kind(), object.namespace().is_some()), object.name())
}

/// Tries until `attempt` succeeds, and fails with its last error after five minutes.
pub(crate) async fn eventually<T>(mut attempt: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    let deadline = Instant::now() + Duration::from_secs(300);
    loop {
        match attempt().await {
            Err(_) if Instant::now() < deadline => sleep(Duration::from_millis(25)).await,
            other => return other,
        }
    }
}

impl Api {
    pub(crate) async fn new(kubeconfig: &str) -> Result<Self> {
        let kubeconfig = Kubeconfig::from_yaml(kubeconfig)?;
        let mut config = Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
        (config.default_retry, config.read_timeout) = (false, None);
        Ok(Self { client: config.try_into()?, writes: Arc::default() })
    }

    /// The same connection, for somebody whose writes are counted apart.
    pub(crate) fn for_another(&self) -> Self {
        Self { client: self.client.clone(), writes: Arc::default() }
    }

    pub(crate) async fn get(&self, path: &str) -> Result<String> {
        self.client.request_text(Request::get(path).body(Vec::new())?).await.with_context(|| path.to_owned())
    }

    /// Returns the object as it then is.
    pub(crate) async fn apply(&self, path: &str, manager: &str, object: &Object) -> Result<String> {
        let path = format!("{path}?force=true&fieldManager={manager}");
        self.write(Method::PATCH, &path, "application/apply-patch+yaml", object.as_value()).await
    }

    pub(crate) async fn put(&self, object: &Object) -> Result<String> {
        self.apply(&path(object), "user", object).await
    }

    pub(crate) async fn create(&self, object: &Object) -> Result<String> {
        let path = collection(&object.kind(), object.namespace().is_some());
        self.write(Method::POST, &path, "application/json", object.as_value()).await
    }

    pub(crate) async fn patch(&self, path: &str, patch: &Value) -> Result<String> {
        self.write(Method::PATCH, path, "application/merge-patch+json", patch).await
    }

    async fn write(&self, method: Method, path: &str, content_type: &str, body: &Value) -> Result<String> {
        let request = Request::builder().method(method).uri(path).header("content-type", content_type);
        let answer = self.client.request_text(request.body(body.to_string().into_bytes())?).await;
        self.writes.fetch_add(u32::from(!(path.contains("/widgets/") && path.contains("/status"))), Ordering::Relaxed);
        answer.with_context(|| path.to_owned())
    }

    /// It is exact only while this client has no write under way. So children's statuses, which only the provider
    /// writes, are left out on both sides.
    pub(crate) async fn requests(&self) -> Result<Requests> {
        let metrics = self.get("/metrics").await?;
        let count = |wanted: &dyn Fn(&str) -> bool| sum(&metrics, "apiserver_request_total", wanted);
        let is_write = |labels: &str| {
            let has = |label: &str, value: &str| labels.contains(&format!(",{label}=\"{value}\""));
            let is_read = ["GET", "LIST", "WATCH"].iter().any(|verb| has("verb", verb));
            let is_providers = has("resource", "widgets") && has("subresource", "status");
            !(is_read || is_providers || UNCOUNTED.iter().any(|resource| has("resource", resource)))
        };
        let dry_runs = count(&|labels| is_write(labels) && labels.contains("dry_run=\"All\""));
        Ok(Requests {
            writes: count(&is_write) - dry_runs - f64::from(self.writes.load(Ordering::Relaxed)),
            dry_runs,
            reads: count(&|labels| {
                labels.contains("verb=\"GET\"")
                    && labels.contains("group=\"bench.test\"")
                    && labels.contains("scope=\"resource\"")
            }),
        })
    }

    /// Reads every object of `kind` page by page, as it now is, and returns how many there are.
    pub(crate) async fn list(&self, kind: &Kind) -> Result<usize> {
        #[derive(Deserialize)]
        struct Page<'a> {
            metadata: Value,
            #[serde(borrow)]
            items: Vec<&'a RawValue>,
        }
        let (mut next, mut count) = (String::new(), 0);
        loop {
            let text = self.get(&format!("{}?limit=500&continue={next}", collection(kind, false))).await?;
            let page: Page<'_> = serde_json::from_str(&text)?;
            count += page.items.len();
            next = page.metadata.get("continue").and_then(Value::as_str).unwrap_or_default().to_owned();
            if next.is_empty() {
                return Ok(count);
            }
        }
    }

    /// The server refuses a watch for a moment while it takes on a new kind.
    async fn open(&self, path: &str) -> Result<Body> {
        for _ in 0..400 {
            let response = self.client.send(Request::get(path).body(Vec::new().into())?).await?;
            if response.status().is_success() {
                return Ok(response.into_body());
            }
            sleep(Duration::from_millis(25)).await;
        }
        bail!("{path} is refused")
    }

    /// Shows each object of `kind` and each change to `see`, which returns the object's resourceVersion. It ends only
    /// with an error.
    pub(crate) async fn watch<T: DeserializeOwned>(&self, kind: &Kind, mut see: impl FnMut(T) -> String) -> Result<()> {
        #[derive(Deserialize)]
        struct Event<T> {
            r#type: String,
            object: T,
        }
        let mut version = String::new();
        loop {
            let path = format!("{}?watch=true&resourceVersion={version}", collection(kind, false));
            let (mut body, mut line) = (self.open(&path).await?, Vec::new());
            while let Some(Ok(frame)) = body.frame().await {
                for piece in frame.into_data().unwrap_or_default().split_inclusive(|byte| *byte == b'\n') {
                    line.extend_from_slice(piece);
                    if piece.ends_with(b"\n") {
                        // After an error, which is no such object, the watch starts again from all that there is.
                        let event = serde_json::from_slice(&line).ok().filter(|it: &Event<T>| it.r#type != "ERROR");
                        version = event.map(|event| see(event.object)).unwrap_or_default();
                        line.clear();
                    }
                }
            }
        }
    }
}

/// The sum of the wanted series of a metric in a Prometheus exposition.
pub(crate) fn sum(metrics: &str, name: &str, wanted: &dyn Fn(&str) -> bool) -> f64 {
    let series = metrics.lines().filter_map(|line| line.strip_prefix(name)?.strip_prefix('{')?.rsplit_once(' '));
    series.filter(|(labels, _)| wanted(labels)).filter_map(|(_, value)| value.parse::<f64>().ok()).sum()
}
