//! One namespace of a cluster, whose objects are opaque JSON.

use std::{pin::pin, time::Duration};

use flatplane_api::serverless::GROUP;
use flatplane_object::{Kind, Object};
use futures::{Stream, StreamExt, stream};
use kube::{
    Resource,
    api::{
        ApiResource, DeleteParams, DynamicObject, GetParams, GroupVersionKind, ListParams, PostParams, Preconditions,
        WatchEvent, WatchParams,
    },
    core::{Request, request},
};
use serde_json::Value;
use tokio::time::{sleep, timeout};

use crate::{Error, Result, explain};

const DEADLINE: Duration = Duration::from_secs(60);
const PAUSE_BETWEEN_WATCHES: Duration = Duration::from_secs(1);
/// How often an edit is made again, because someone else wrote first.
const ATTEMPTS: u32 = 20;
const MANAGER: &str = "flatplane-cli";
const IS_OFF: &str = "source functions are off; turn them on with the chart's serverless.enabled=true, or with \
                      --serverless on `flatplane up` or `flatplane core start`";

/// A client that works in one namespace.
pub struct Namespace {
    pub(crate) client: kube::Client,
    name: String,
}

/// An object before an edit, and after it.
pub struct Edit {
    /// As it was read.
    pub before: Object,
    /// As it was stored, or in a dry run would be sent.
    pub after: Object,
}

/// What the API server says of one request.
enum Answer {
    Done(Object),
    Absent,
    /// The object exists, or has changed.
    Conflict,
}

impl Namespace {
    /// The namespace that is the default of `config`. Nothing is sent yet.
    pub fn new(mut config: kube::Config) -> Result<Self> {
        // A function that answers 503 may have done its work, and must not be called again behind the user's back.
        config.default_retry = false;
        let name = checked(&config.default_namespace)?.to_owned();
        let client = config.try_into().map_err(|error| format!("cannot use the kubeconfig: {}", explain(&error)))?;
        Ok(Self { client, name })
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The object, which must exist.
    pub async fn get(&self, kind: &Kind, name: &str) -> Result<Object> {
        self.find(kind, name).await?.ok_or_else(|| self.absent(kind, name))
    }

    pub(crate) async fn find(&self, kind: &Kind, name: &str) -> Result<Option<Object>> {
        match self.send(kind, self.requests(kind).get(checked(name)?, &GetParams::default())).await? {
            Answer::Done(object) => Ok(Some(object)),
            Answer::Absent | Answer::Conflict => Ok(None),
        }
    }

    /// The objects with these `names`, which must exist; or with no names, all of the kind.
    pub async fn list(&self, kind: &Kind, names: &[String]) -> Result<Vec<Object>> {
        if names.is_empty() {
            return self.select(kind, &ListParams::default()).await;
        }
        futures::future::try_join_all(names.iter().map(|name| self.get(kind, name))).await
    }

    pub(crate) async fn select(&self, kind: &Kind, choice: &ListParams) -> Result<Vec<Object>> {
        Ok(self.listed(kind, self.requests(kind), choice).await?.0)
    }

    /// All objects of a kind that has no namespace.
    pub(crate) async fn cluster_wide(&self, kind: &Kind) -> Result<Vec<Object>> {
        Ok(self.listed(kind, requests(kind, None), &ListParams::default()).await?.0)
    }

    /// The chosen objects now, and again after each change.
    pub(crate) fn follow(&self, kind: &Kind, choice: &ListParams) -> impl Stream<Item = Result<Vec<Object>>> {
        stream::try_unfold(None, move |seen: Option<String>| async move {
            if let Some(version) = seen
                && self.change(kind, choice, &version).await.is_none()
            {
                sleep(PAUSE_BETWEEN_WATCHES).await;
            }
            let (objects, version) = self.listed(kind, self.requests(kind), choice).await?;
            Ok(Some((objects, Some(version))))
        })
    }

    /// Refuses a name that is taken.
    pub async fn create(&self, object: &Object) -> Result<Object> {
        self.post(object, false).await
    }

    /// Fails if [`Self::create`] would.
    pub(crate) async fn rehearse(&self, object: &Object) -> Result<()> {
        self.post(object, true).await.map(drop)
    }

    /// Reads the object, and writes it back as `edit` leaves it. If it has changed meanwhile, that begins again.
    pub async fn edit(
        &self,
        kind: &Kind,
        name: &str,
        dry_run: bool,
        edit: impl Fn(&mut Object) -> Result<()>,
    ) -> Result<Edit> {
        for attempt in 0..ATTEMPTS {
            let before = self.get(kind, name).await?;
            if before.is_deleting() {
                return Err(format!("the {} {name} is being deleted", kind.name()).into());
            }
            let mut after = before.clone();
            edit(&mut after)?;
            if dry_run || after == before {
                return Ok(Edit { before, after });
            }
            match self.send(kind, self.requests(kind).replace(name, &writing(false), bytes(&after))).await? {
                Answer::Done(after) => return Ok(Edit { before, after }),
                Answer::Absent => return Err(self.absent(kind, name)),
                Answer::Conflict => sleep(Duration::from_millis(fastrand::u64(0..=20)) * attempt).await,
            }
        }
        Err(format!("the {} {name} keeps changing, so it was not updated", kind.name()).into())
    }

    /// Deletes the object, which must exist.
    pub async fn delete(&self, kind: &Kind, name: &str) -> Result<()> {
        match self.send(kind, self.requests(kind).delete(checked(name)?, &DeleteParams::background())).await? {
            Answer::Done(_) => Ok(()),
            Answer::Absent | Answer::Conflict => Err(self.absent(kind, name)),
        }
    }

    /// Deletes this very object if it is still there, and none that has taken its name.
    pub(crate) async fn discard(&self, object: &Object) -> Result<()> {
        let (kind, uid) = (object.kind(), Some(object.uid().to_owned()));
        let only = DeleteParams::background().preconditions(Preconditions { uid, resource_version: None });
        self.send(&kind, self.requests(&kind).delete(object.name(), &only)).await.map(drop)
    }

    pub(crate) fn requests(&self, kind: &Kind) -> Request {
        requests(kind, Some(&self.name))
    }

    async fn post(&self, object: &Object, dry_run: bool) -> Result<Object> {
        let (kind, name) = (object.kind(), object.name());
        match self.send(&kind, self.requests(&kind).create(&writing(dry_run), bytes(object))).await? {
            Answer::Done(created) => Ok(created),
            Answer::Absent => Err(format!("there is no namespace {}", self.name).into()),
            Answer::Conflict => {
                let (kind, namespace) = (kind.name(), &self.name);
                Err(format!("the {kind} {name} already exists in the namespace {namespace}; `update` changes it")
                    .into())
            }
        }
    }

    /// The objects, and the version to watch from.
    async fn listed(&self, kind: &Kind, of: Request, choice: &ListParams) -> Result<(Vec<Object>, String)> {
        let Answer::Done(list) = self.send(kind, of.list(choice)).await? else { return Ok(Default::default()) };
        let objects = list.items(&["items"]).iter().cloned().filter_map(Object::from_value).map(|mut object| {
            // The items of Kubernetes' own kinds do not say what they are.
            object.set(&["apiVersion"], kind.api_version());
            object.set(&["kind"], kind.name());
            object
        });
        Ok((objects.collect(), list.resource_version().to_owned()))
    }

    /// Waits for a change after `version`. `None` means that the watch ended first.
    async fn change(&self, kind: &Kind, choice: &ListParams, version: &str) -> Option<()> {
        let ListParams { label_selector, field_selector, .. } = choice.clone();
        let watch = WatchParams { label_selector, field_selector, bookmarks: false, ..WatchParams::default() };
        let request = self.requests(kind).watch(&watch, version).ok()?;
        let mut events = pin!(self.client.request_events::<Value>(request).await.ok()?);
        (!matches!(events.next().await?.ok()?, WatchEvent::Error(_))).then_some(())
    }

    async fn send(&self, kind: &Kind, request: Result<http::Request<Vec<u8>>, request::Error>) -> Result<Answer> {
        let answer = timeout(DEADLINE, self.client.request(request.map_err(|error| explain(&error))?)).await;
        match answer.map_err(|_| "the cluster does not answer")? {
            Ok(value) => Ok(Answer::Done(Object::from_value(value).unwrap_or_default())),
            Err(kube::Error::Api(status)) => match status.code {
                404 if status.details.as_ref().is_some_and(|about| !about.name.is_empty()) => Ok(Answer::Absent),
                404 if kind.group() == GROUP => {
                    Err(format!("the cluster has no kind {}.{GROUP}, so {IS_OFF}", kind.name()).into())
                }
                409 => Ok(Answer::Conflict),
                _ => Err(status.message.into()),
            },
            Err(error) => Err(format!("cannot reach the cluster: {}", explain(&error)).into()),
        }
    }

    pub(crate) fn absent(&self, kind: &Kind, name: &str) -> Error {
        format!("there is no {} {name} in the namespace {}", kind.name(), self.name).into()
    }
}

fn requests(kind: &Kind, namespace: Option<&str>) -> Request {
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(kind.group(), kind.version(), kind.name()));
    Request::new(DynamicObject::url_path(&resource, namespace))
}

fn writing(dry_run: bool) -> PostParams {
    PostParams { dry_run, field_manager: Some(MANAGER.to_owned()) }
}

fn bytes(object: &Object) -> Vec<u8> {
    object.as_value().to_string().into_bytes()
}

/// A name becomes part of a URL, where anything else could lead to another object, or to all of them.
pub(crate) fn checked(name: &str) -> Result<&str> {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    if name.starts_with(is_plain) && name.chars().all(|c| is_plain(c) || "-.".contains(c)) {
        return Ok(name);
    }
    Err(format!("{name:?} is not a name; use a-z, 0-9, - and .").into())
}
