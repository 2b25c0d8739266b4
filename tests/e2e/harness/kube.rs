//! A blocking client that shares no code with the engine's.

use std::sync::{Arc, RwLock, RwLockWriteGuard};

use flatplane_object::{Condition, Id, Kind, Object, condition::Status};
use http::{Method, Request};
use kube::config::{Config, KubeConfigOptions, Kubeconfig};
use serde_json::{Value, json};

use super::{block_on, eventually, until};

#[derive(Clone)]
pub(crate) struct Kube {
    client: kube::Client,
    turn: Arc<RwLock<()>>,
}

/// A Prometheus exposition.
#[derive(Debug)]
pub(crate) struct Metrics(pub(crate) String);

/// A kind's plural. The tests' own kinds are named so that this holds.
fn plural(kind: &Kind) -> String {
    format!(
        "{}s",
        kind.name()
            .replace("Policy", "Policie")
            .replace("Inquiry", "Inquirie")
            .replace("Ingress", "Ingresse")
            .to_lowercase()
    )
}

pub(super) fn collection(kind: &Kind, namespace: Option<&str>) -> String {
    let root = if kind.group().is_empty() { "api" } else { "apis" };
    let namespace = namespace.map(|namespace| format!("/namespaces/{namespace}")).unwrap_or_default();
    format!("/{root}/{}{namespace}/{}", kind.api_version(), plural(kind))
}

fn path(id: &Id) -> String {
    format!("{}/{}", collection(&id.kind, id.namespace.as_deref()), id.name)
}

impl Kube {
    pub(crate) fn new(kubeconfig: &str) -> Self {
        let client = block_on(async {
            let config = Kubeconfig::from_yaml(kubeconfig).unwrap();
            Config::from_custom_kubeconfig(config, &KubeConfigOptions::default()).await.unwrap().try_into().unwrap()
        });
        Self { client, turn: Arc::default() }
    }

    pub(crate) fn client(&self) -> kube::Client {
        self.client.clone()
    }

    /// Makes the requests of this client and its clones wait, as while the server is away.
    pub(crate) fn hold_requests(&self) -> RwLockWriteGuard<'_, ()> {
        self.turn.write().unwrap()
    }

    fn send(&self, method: Method, path: &str, content_type: &str, body: &Value) -> Result<String, kube::Error> {
        let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
        let request = Request::builder().method(method).uri(path).header("content-type", content_type).body(body);
        let _turn = self.turn.read().unwrap();
        block_on(self.client.request_text(request.unwrap()))
    }

    fn object(&self, method: Method, path: &str, content_type: &str, body: &Value) -> Result<Object, kube::Error> {
        self.send(method, path, content_type, body).map(|text| serde_json::from_str(&text).unwrap())
    }

    /// Applies `object`. A kind that has only just been defined takes a moment to be served.
    #[track_caller]
    pub(crate) fn apply(&self, object: &Object) -> Object {
        let result = eventually(|| match self.try_apply(object) {
            Err(kube::Error::Api(status)) if status.code == 404 => Err(status),
            other => Ok(other),
        });
        result.unwrap()
    }

    pub(crate) fn try_apply(&self, object: &Object) -> Result<Object, kube::Error> {
        let path = format!("{}?fieldManager=test&force=true", path(&object.id()));
        self.object(Method::PATCH, &path, "application/apply-patch+yaml", object.as_value())
    }

    pub(crate) fn create(&self, object: &Object) -> Result<Object, kube::Error> {
        self.object(
            Method::POST,
            &collection(&object.kind(), object.namespace()),
            "application/json",
            object.as_value(),
        )
    }

    /// Creates `object` in a dry run, in which an unknown field is an error.
    pub(crate) fn create_dry(&self, object: &Object) -> Result<Object, kube::Error> {
        let path = format!("{}?dryRun=All&fieldValidation=Strict", collection(&object.kind(), object.namespace()));
        self.object(Method::POST, &path, "application/json", object.as_value())
    }

    /// Why the server refuses to create `object`.
    #[track_caller]
    pub(crate) fn refusal(&self, object: &Object) -> String {
        match self.create(object) {
            Err(kube::Error::Api(status)) => status.message,
            other => panic!("it was not refused: {other:?}"),
        }
    }

    #[track_caller]
    pub(crate) fn patch(&self, id: &Id, patch: Value) -> Object {
        self.try_patch(id, &patch).unwrap()
    }

    pub(crate) fn try_patch(&self, id: &Id, patch: &Value) -> Result<Object, kube::Error> {
        self.object(Method::PATCH, &format!("{}?fieldManager=editor", path(id)), "application/merge-patch+json", patch)
    }

    #[track_caller]
    pub(crate) fn patch_status(&self, id: &Id, status: Value) {
        let path = format!("{}/status?fieldManager=provider", path(id));
        self.object(Method::PATCH, &path, "application/merge-patch+json", &json!({"status": status})).unwrap();
    }

    #[track_caller]
    pub(crate) fn delete(&self, id: &Id) {
        self.delete_with(id, "Background");
    }

    /// Deletes what may be gone already.
    #[track_caller]
    pub(crate) fn try_delete(&self, id: &Id) {
        match self.send(Method::DELETE, &path(id), "application/json", &Value::Null) {
            Err(kube::Error::Api(status)) if status.code == 404 => {}
            other => drop(other.unwrap()),
        }
    }

    #[track_caller]
    pub(crate) fn delete_with(&self, id: &Id, policy: &str) {
        self.send(Method::DELETE, &path(id), "application/json", &json!({"propagationPolicy": policy})).unwrap();
    }

    #[track_caller]
    pub(crate) fn get(&self, id: &Id) -> Option<Object> {
        match self.object(Method::GET, &path(id), "application/json", &Value::Null) {
            Err(kube::Error::Api(status)) if status.code == 404 => None,
            other => Some(other.unwrap()),
        }
    }

    #[track_caller]
    pub(crate) fn list(&self, kind: &Kind, namespace: Option<&str>, query: &str) -> Vec<Object> {
        let path = format!("{}?{query}", collection(kind, namespace));
        let list = self.object(Method::GET, &path, "application/json", &Value::Null).unwrap();
        list.items(&["items"]).iter().cloned().filter_map(Object::from_value).collect()
    }

    /// Waits until the object exists and satisfies `accept`.
    #[track_caller]
    pub(crate) fn wait(&self, id: &Id, accept: impl Fn(&Object) -> bool) -> Object {
        eventually(|| match self.get(id) {
            Some(object) if accept(&object) => Ok(object),
            Some(mut object) => {
                Err(object.remove(&["metadata", "managedFields"]).map(|_| object.as_value().to_string()))
            }
            None => Err(Some(format!("no {id}"))),
        })
    }

    #[track_caller]
    pub(crate) fn exists(&self, id: &Id) -> Object {
        self.wait(id, |_| true)
    }

    /// Waits until the object has `value` at `path`.
    #[track_caller]
    pub(crate) fn wait_for(&self, id: &Id, path: &str, value: impl Into<Value>) -> Object {
        let value = value.into();
        self.wait(id, |object| object.as_value().pointer(path).unwrap_or(&Value::Null) == &value)
    }

    /// Waits until the object's current generation has a condition with this status and a message with this part.
    #[track_caller]
    pub(crate) fn condition(&self, id: &Id, r#type: &str, holds: bool, part: &str) -> Condition {
        let status = if holds { Status::True } else { Status::False };
        let object = self.wait(id, |object| {
            object.condition(r#type).is_some_and(|condition| {
                condition.status == status
                    && condition.message.contains(part)
                    && condition.observed_generation.is_none_or(|seen| Some(seen) == object.generation())
            })
        });
        object.condition(r#type).unwrap()
    }

    #[track_caller]
    pub(crate) fn gone(&self, id: &Id) {
        until(|| self.get(id).map(|object| object.as_value().to_string()), Option::is_none);
    }

    /// The events about an object, each as `Type Reason message`.
    pub(crate) fn events(&self, id: &Id) -> Vec<String> {
        let query = format!("fieldSelector=involvedObject.name={}", id.name);
        let events = self.list(&Kind::new("v1", "Event"), Some(id.namespace.as_deref().unwrap_or("default")), &query);
        events
            .iter()
            .map(|event| ["type", "reason", "message"].map(|field| event.text(&[field]).unwrap()).join(" "))
            .collect()
    }

    #[track_caller]
    pub(crate) fn event(&self, id: &Id, part: &str) {
        until(|| self.events(id), |events| events.iter().any(|event| event.contains(part)));
    }

    /// The API server's own metrics.
    pub(crate) fn metrics(&self) -> Metrics {
        Metrics(self.send(Method::GET, "/metrics", "text/plain", &Value::Null).unwrap())
    }
}

impl Metrics {
    /// The series of this name, each as its labels and its value.
    pub(crate) fn series<'a>(&'a self, name: &'a str) -> impl Iterator<Item = (&'a str, f64)> {
        let lines = self.0.lines().filter_map(move |line| line.strip_prefix(name)?.rsplit_once(' '));
        lines
            .filter(|(labels, _)| labels.is_empty() || labels.starts_with('{'))
            .map(|(labels, value)| (labels, value.parse().unwrap()))
    }

    /// The sum of the series of this name whose labels contain `part`.
    pub(crate) fn sum(&self, name: &str, part: &str) -> f64 {
        self.series(name).filter(|(labels, _)| labels.contains(part)).map(|(_, value)| value).sum()
    }
}
