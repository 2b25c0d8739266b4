//! Makes the Intercept, renews it, and deletes it.

use std::{
    convert::Infallible,
    sync::atomic::{AtomicI32, Ordering},
    time::Duration,
};

use flatplane_api::intercept::{self, Choice, Intercept, Owner, Spec, State, Terms};
use flatplane_object::{Kind, Object, object};
use kube::api::{Api, DeleteParams, DynamicObject, Patch, PatchParams, PostParams};
use serde_json::json;
use tokio::{
    sync::Notify,
    time::{Instant, sleep, timeout},
};

use super::{Error, Local, News, api, code, explain, inbox::Inbox};
use crate::{Chooser, LIFETIME, PrivateKey};

const RENEW_EVERY: Duration = Duration::from_secs(2);
/// A request that takes longer is given up, so that another can be made before the intercept lapses.
const REQUEST_TIME: Duration = Duration::from_secs(5);
/// Long enough for a standby to take over from a leader that has died.
const ACCEPTED_WITHIN: Duration = Duration::from_secs(90);
const FIRST_LOOK: Duration = Duration::from_millis(50);

/// What the user asks for. The fields are those of [`Terms`].
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "they are described there")]
pub struct Wish {
    pub function: String,
    pub composites: Choice,
    pub record_only: bool,
    pub with_secrets: bool,
    pub allow_delete: bool,
}

/// An Intercept that exists. Unless it is [run](Self::run) it lapses.
pub struct Session {
    client: kube::Client,
    intercepts: Api<DynamicObject>,
    name: String,
    key: PrivateKey,
    restarts: AtomicI32,
}

impl Session {
    /// Creates the Intercept.
    pub async fn create(client: kube::Client, wish: Wish) -> Result<Self, Error> {
        let Wish { function, composites, record_only, with_secrets, allow_delete } = wish;
        Chooser::new(&composites).map_err(Error)?;
        let (key, owner) = (PrivateKey::generate(), who_am_i(&client).await?);
        let stem: String = function.chars().filter(|c| matches!(c, 'a'..='z' | '0'..='9' | '-')).take(50).collect();
        let metadata = json!({"generateName": format!("{}-", Some(stem.trim_matches('-')).filter(|it| !it.is_empty()).unwrap_or("intercept"))});
        let public_key = key.public().to_string();
        let terms = Terms { function, composites, owner, public_key, record_only, with_secrets, allow_delete };
        let (kind, spec) = (intercept::kind(), Spec { terms, expires: expiry(), restarts: 0 });
        let wanted =
            object! {"apiVersion": kind.api_version(), "kind": kind.name(), "metadata": metadata, "spec": spec};

        let intercepts = api(&client, &kind, intercept::PLURAL);
        let created = intercepts.create(&PostParams::default(), &dynamic(&wanted)?).await.map_err(|error| {
            Error(match code(&error) {
                Some(403) => format!("{}. The ClusterRole crossplane-intercept allows it", explain(&error)),
                Some(404) => "the cluster has no kind Intercept: it does not run Flatplane, or an older one".to_owned(),
                _ => format!("cannot create the Intercept: {}", explain(&error)),
            })
        })?;
        Ok(Self { client, intercepts, name: created.metadata.name.unwrap_or_default(), key, restarts: 0.into() })
    }

    /// The Intercept's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Waits for the engine to accept it, and returns what the engine says of it.
    pub async fn accepted(&self, tell: &(dyn Fn(News<'_>) + Sync)) -> Result<String, Error> {
        let (began, mut pause, mut told) = (Instant::now(), FIRST_LOOK, false);
        while began.elapsed() < ACCEPTED_WITHIN {
            sleep(pause).await;
            match self.renew().await?.ok().and_then(|seen| seen.status) {
                Some(status) if status.state == State::Active => return Ok(status.message),
                Some(status) => return Err(Error(format!("the engine refused the intercept: {}", status.message))),
                None if pause == RENEW_EVERY && !std::mem::replace(&mut told, true) => {
                    tell(News::Trouble("no engine has accepted the intercept yet; waiting"));
                }
                None => {}
            }
            pause = RENEW_EVERY.min(pause * 2);
        }
        Err(Error("no engine accepted the intercept; check that Flatplane runs, and read its log".to_owned()))
    }

    /// Renews it and handles its messages until it ends. Calls go to `local`; without one, only copies come.
    pub async fn run(&self, local: Option<&Local>, tell: &(dyn Fn(News<'_>) + Sync)) -> Result<Infallible, Error> {
        let messages = api(&self.client, &intercept::message_kind(), intercept::MESSAGE_PLURAL);
        let inbox = Inbox { messages, intercept: &self.name, key: &self.key, local, tell };
        let restarted = Notify::new();
        let restarts = async {
            let Some(local) = local else { return std::future::pending().await };
            local
                .follow_restarts(|| {
                    tell(News::Restarted);
                    self.restarts.fetch_add(1, Ordering::Relaxed);
                    restarted.notify_one();
                })
                .await
        };
        tokio::select! {
            ended = self.keep_alive(&restarted, tell) => ended,
            ended = inbox.read() => ended,
            never = restarts => match never {},
        }
    }

    /// Deletes the Intercept, so that it need not lapse.
    pub async fn end(self) -> Result<(), Error> {
        let why = match timeout(REQUEST_TIME, self.intercepts.delete(&self.name, &DeleteParams::background())).await {
            Ok(Err(error)) if code(&error) != Some(404) => explain(&error),
            Ok(_) => return Ok(()),
            Err(_) => "the API server does not answer".to_owned(),
        };
        Err(Error(format!("cannot delete the Intercept {}, which now lapses: {why}", self.name)))
    }

    async fn keep_alive(&self, sooner: &Notify, tell: &(dyn Fn(News<'_>) + Sync)) -> Result<Infallible, Error> {
        let mut failing = false;
        loop {
            let trouble = self.renew().await?.err();
            if let (Some(why), false) = (&trouble, failing) {
                tell(News::Trouble(&format!("cannot renew the intercept, and will try again: {why}")));
            }
            failing = trouble.is_some();
            let _ = timeout(RENEW_EVERY, sooner.notified()).await;
        }
    }

    /// The inner error is one that may pass.
    async fn renew(&self) -> Result<Result<Intercept, String>, Error> {
        let patch = json!({"spec": {"expires": expiry(), "restarts": self.restarts.load(Ordering::Relaxed)}});
        let (params, patch) = (PatchParams::default(), Patch::Merge(patch));
        match timeout(REQUEST_TIME, self.intercepts.patch(&self.name, &params, &patch)).await {
            Ok(Ok(seen)) => Ok(serde_json::from_value(seen.data).map_err(|error| error.to_string())),
            Ok(Err(error)) => match code(&error) {
                Some(404) => Err(Error(format!(
                    "the intercept has ended: someone deleted {}, or it lapsed while this machine could not renew it",
                    self.name
                ))),
                Some(403 | 422) => Err(Error(format!("cannot renew the intercept: {}", explain(&error)))),
                _ => Ok(Err(explain(&error))),
            },
            Err(_) => Ok(Err("the API server does not answer".to_owned())),
        }
    }
}

fn expiry() -> String {
    let now = jiff::Timestamp::now();
    format!("{:.0}", now.checked_add(LIFETIME).unwrap_or(now))
}

fn dynamic(object: &Object) -> Result<DynamicObject, Error> {
    object.decode().map_err(|error| Error(error.to_string()))
}

async fn who_am_i(client: &kube::Client) -> Result<Owner, Error> {
    let failed = |why: String| Error(format!("cannot ask the cluster who you are: {why}"));
    let kind = Kind::new("authentication.k8s.io/v1", "SelfSubjectReview");
    let question = dynamic(&object! {"apiVersion": kind.api_version(), "kind": kind.name(), "metadata": {}})?;
    let answer = api(client, &kind, "selfsubjectreviews").create(&PostParams::default(), &question).await;
    let user = answer.map_err(|error| failed(explain(&error)))?.data.pointer("/status/userInfo").cloned();
    serde_json::from_value(user.unwrap_or_default()).map_err(|error| failed(error.to_string()))
}
