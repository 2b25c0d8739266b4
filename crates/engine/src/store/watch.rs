//! Lists one kind and then watches it, for as long as it is needed, whatever goes wrong.

use std::{collections::HashSet, sync::Arc, time::Duration};

use flatplane_object::{Kind, Selector};
use http::Method;
use http_body_util::BodyExt;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::{
    Store,
    entry::{Entry, Head},
    shelf::{Shelf, Wakes},
};
use crate::{
    api::{self, ApiError, Resource},
    queue::{Cause, Lane},
};

/// The server ends each watch after about this long, so a longer silence means a dead connection.
const WATCH_SECONDS: u64 = 300;
/// A server that is starting, or taking on a new CRD, refuses for a moment. That is not worth a condition.
const REFUSALS_TO_REPORT: u32 = 4;
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_secs(5);

/// How a kind's watch is doing. Reads go to the Store only while it is `Watching`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    /// It has not yet synced.
    Starting,
    /// It works.
    Watching,
    /// It broke, and is being retried.
    Interrupted(String),
    /// The server keeps refusing it. It is still retried.
    Refused(String),
}

struct Watch {
    store: Arc<Store>,
    kind: Kind,
    serial: u64,
    /// Where to go on from. `None` until a list has succeeded.
    version: Option<String>,
    failures: u32,
    refusals: u32,
}

#[derive(Deserialize)]
struct Event<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

pub(super) fn spawn(store: &Arc<Store>, kind: &Kind, serial: u64) -> AbortOnDropHandle<()> {
    let watch = Watch { store: store.clone(), kind: kind.clone(), serial, version: None, failures: 0, refusals: 0 };
    AbortOnDropHandle::new(tokio::spawn(watch.run()))
}

impl Watch {
    async fn run(mut self) {
        loop {
            let began = Instant::now();
            match self.follow().await {
                Ok(()) => {
                    (self.failures, self.refusals) = (0, 0);
                    sleep(FIRST_RETRY.saturating_sub(began.elapsed())).await;
                }
                Err(error) => {
                    if began.elapsed() > LAST_RETRY {
                        self.failures = 0;
                    }
                    let delay = FIRST_RETRY.saturating_mul(2_u32.saturating_pow(self.failures)).min(LAST_RETRY);
                    self.failed(error);
                    sleep(delay).await;
                }
            }
        }
    }

    fn failed(&mut self, error: ApiError) {
        self.failures += 1;
        match error.code {
            // Our version has expired, or lies ahead of a restored etcd.
            Some(410 | 504) => self.version = None,
            Some(429) | None => {}
            Some(code) => {
                self.refusals += 1;
                if code == 404 {
                    self.version = None;
                    self.store.catalog.doubt(&self.kind);
                }
            }
        }
        let message = format!("cannot watch {}: {error}", self.kind);
        self.report(if self.refusals >= REFUSALS_TO_REPORT {
            Health::Refused(message)
        } else {
            Health::Interrupted(message)
        });
    }

    /// Lists if need be, then watches until the server ends the watch.
    async fn follow(&mut self) -> Result<(), ApiError> {
        let resource = self.store.catalog.resolve(&self.kind).await.map_err(ApiError::unanswered)?;
        let version = match self.version.clone() {
            Some(version) => {
                self.change(|shelf| {
                    shelf.stop_expecting();
                    Wakes::new()
                });
                version
            }
            None => self.list(&resource).await?,
        };
        let seconds = WATCH_SECONDS + fastrand::u64(..WATCH_SECONDS / 5);
        let path = format!(
            "{}?watch=true&allowWatchBookmarks=true&timeoutSeconds={seconds}&resourceVersion={}",
            resource.collection(None),
            api::escape(&version)
        );
        self.version = Some(version);
        let mut body = api::patiently(|| self.store.api.open(Method::GET, &path, None)).await?;
        self.refusals = 0;
        self.report(Health::Watching);

        let mut pending = Vec::new();
        let silence = |_| ApiError::unanswered("the API server has gone silent");
        while let Some(frame) = timeout(Duration::from_secs(seconds + 10), body.frame()).await.map_err(silence)? {
            let Ok(data) = frame.map_err(|error| ApiError::transport(&error))?.into_data() else { continue };
            for piece in data.split_inclusive(|byte| *byte == b'\n') {
                pending.extend_from_slice(piece);
                if piece.ends_with(b"\n") {
                    self.handle(&std::mem::take(&mut pending))?;
                }
            }
        }
        Ok(())
    }

    async fn list(&self, resource: &Resource) -> Result<String, ApiError> {
        self.change(|shelf| {
            shelf.begin_list();
            Wakes::new()
        });
        let mut crds = HashSet::new();
        let each_page = |items: &[&RawValue]| {
            for item in items {
                let entry = Entry::new(item.get().as_bytes())?;
                if self.kind == Kind::crd() {
                    crds.insert(entry.name.name.clone());
                    self.catalogue(&entry, false);
                }
                self.change_in(Some(Lane::Bulk), |shelf| shelf.listed(entry));
            }
            self.store.health_changed.notify_waiters();
            Ok(())
        };
        let version = self.store.api.list(resource, &Selector::all(self.kind.clone()), each_page).await?;
        if self.kind == Kind::crd() {
            self.store.catalog.retain(|name| crds.contains(name)).iter().for_each(|gone| self.store.type_changed(gone));
        }
        self.change(|shelf| shelf.end_list(version.parse().ok()));
        Ok(version)
    }

    fn handle(&mut self, line: &[u8]) -> Result<(), ApiError> {
        let event: Event<'_> = serde_json::from_slice(line).map_err(ApiError::garbled)?;
        let bytes = event.object.get().as_bytes();
        if event.r#type == "ERROR" {
            // Going on from the same version would meet the same error.
            self.version = None;
            return Err(serde_json::from_slice(bytes).unwrap_or_else(ApiError::garbled));
        }
        let Head { metadata } = serde_json::from_slice(bytes).map_err(ApiError::garbled)?;
        self.version = Some(metadata.resource_version.clone());
        if event.r#type != "BOOKMARK" {
            let (entry, gone) = (Entry::with_metadata(metadata, bytes), event.r#type == "DELETED");
            if self.kind == Kind::crd() {
                self.catalogue(&entry, gone);
            }
            self.change(|shelf| shelf.watched(entry, gone));
        }
        Ok(())
    }

    fn catalogue(&self, crd: &Entry, gone: bool) {
        let catalog = &self.store.catalog;
        let changed = if gone {
            catalog.retain(|name| *name != *crd.name.name)
        } else {
            Vec::from_iter(crd.json().ok().and_then(|json| catalog.define(&json)))
        };
        changed.iter().for_each(|changed| self.store.type_changed(changed));
    }

    fn change(&self, change: impl FnOnce(&mut Shelf) -> Wakes) {
        self.change_in(None, change);
    }

    fn change_in(&self, lane: Option<Lane>, change: impl FnOnce(&mut Shelf) -> Wakes) {
        let mut state = self.store.state.lock();
        if let Some(watched) = state.kinds.get_mut(&self.kind).filter(|watched| watched.watch_serial == self.serial) {
            match (lane, change(&mut watched.shelf)) {
                (Some(lane), wakes) => self.store.wake_in(lane, wakes),
                (None, wakes) => self.store.wake(wakes),
            }
        }
    }

    /// A refusal shows in the conditions of every owner that reads the kind, so its start and end wake them all.
    fn report(&self, health: Health) {
        let mut state = self.store.state.lock();
        let watched = state.kinds.get_mut(&self.kind).filter(|watched| watched.watch_serial == self.serial);
        let Some(watched) = watched.filter(|watched| watched.health != health) else { return };
        let index = &watched.shelf.index;
        let owners = match (&watched.health, &health) {
            (_, Health::Refused(_)) | (Health::Refused(_), _) => index.everyone(),
            _ => index.monitors.clone(),
        };
        match &health {
            Health::Refused(message) => tracing::warn!("{message}"),
            Health::Interrupted(message) if self.failures > 1 => tracing::info!("{message}"),
            _ => tracing::debug!(kind = %self.kind, ?health, "a watch changed"),
        }
        watched.health = health;
        self.store.wake(owners.into_iter().map(|owner| (owner, Cause::Other)).collect());
        self.store.health_changed.notify_waiters();
    }
}
