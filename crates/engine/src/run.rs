//! One run for one owner: what it reads, recorded so that the owner wakes when an answer changes.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use async_trait::async_trait;
use flatplane_object::{Id, Kind, Object, Selector};
use flatplane_plan::{Deadline, Event, Hold, ReadError, Reader};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;

use crate::{
    Controller, Effect, Engine, Health, Reconcile,
    api::{self, Resource},
    catalog::type_name,
    executor::{Conflicts, Verdicts},
    forecast::Draft,
    outside::{Change, Outside},
    pace::Stir,
    queue::{Cause, Lane, Queue},
    schemas::PUBLISHING_TIME,
    seat::Seat,
    store::{Entry, Interest, Store, Version},
};

/// A controller's way to read and write during one reconcile.
pub struct Run {
    pub(crate) engine: Engine,
    /// `None` for work that is done once, whose reads wake nobody.
    pub(crate) owner: Option<(Id, Arc<dyn Controller>)>,
    pub(crate) record: Mutex<Record>,
    pub(crate) seat: Seat,
}

/// What a run has done so far.
#[derive(Default)]
pub(crate) struct Record {
    /// The owner as the run read it, or last wrote it.
    pub(crate) owner: Option<Arc<Object>>,
    pub(crate) interests: HashSet<Interest>,
    pub(crate) outside: Outside,
    /// What was first read of each object.
    pub(crate) read: HashMap<Id, Read>,
    /// The changes that this run's writes made.
    pub(crate) written: HashSet<Cause>,
    pub(crate) wrote: bool,
    pub(crate) verdicts: Verdicts,
    pub(crate) conflicts: Conflicts,
    pub(crate) events: Vec<Event>,
    pub(crate) deadline: Option<Deadline>,
    /// Only a dry engine fills it.
    pub(crate) draft: Draft,
    /// Only a simulated one does.
    pub(crate) effects: Vec<Effect>,
    pub(crate) holds: Vec<Hold>,
    pub(crate) journal: Reconcile,
    /// Whether the brake has held a write.
    pub(crate) is_braked: bool,
    /// Whether it has read from a list that no watch yet keeps up to date.
    pub(crate) has_read_unwatched: bool,
    /// Whether it had to write after that, and so left its work to a fresh run.
    pub(crate) must_repeat: bool,
}

pub(crate) struct Read {
    pub(crate) version: Version,
    pub(crate) is_deleting: bool,
}

impl Record {
    /// Keeps the sooner of the deadlines.
    pub(crate) fn add_deadline(&mut self, deadline: Deadline) {
        self.deadline = Some(match (self.deadline, deadline) {
            (Some(Deadline::After(earlier)), Deadline::After(later)) => Deadline::After(earlier.min(later)),
            (
                Some(Deadline::After(earlier) | Deadline::Exactly(earlier)),
                Deadline::After(later) | Deadline::Exactly(later),
            ) => Deadline::Exactly(earlier.min(later)),
            (Some(Deadline::Backoff), _) => Deadline::Backoff,
            _ => deadline,
        });
    }

    pub(crate) fn has_written(&self, id: &Id) -> bool {
        self.written.iter().any(|cause| matches!(cause, Cause::Changed(written, _) if written == id))
    }

    pub(crate) fn stir(&self, cause: &Cause) -> Stir {
        match cause {
            Cause::Edited(edit) => self.stir(&Cause::Changed(edit.id.clone(), edit.version)),
            _ if self.written.contains(cause) => Stir::OwnWrite,
            Cause::Changed(id, version) if self.read.get(id).is_some_and(|read| read.version == *version) => {
                Stir::Nothing
            }
            _ => Stir::Outside,
        }
    }
}

impl Run {
    /// The engine that this run belongs to.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// The object that it is for.
    pub fn owner(&self) -> Option<&Id> {
        self.owner.as_ref().map(|(owner, _)| owner)
    }

    /// The time, as conditions and metadata have it.
    pub fn now(&self) -> String {
        format!("{:.0}", jiff::Timestamp::now())
    }

    /// How the watch on `kind` is doing. The owner wakes when that changes.
    pub fn watch_health(&self, kind: &Kind) -> Health {
        self.register(kind, Interest::Watch(kind.clone()));
        self.store().health(kind)
    }

    /// Records that the run read something outside the cluster. The owner wakes at its `change`.
    pub fn wake_on(&self, name: &str, change: &Change) {
        self.record.lock().outside.add(name, change);
    }

    /// Why changes to something that this run read or wrote will not wake the owner, if that is so.
    pub fn blind_spot(&self) -> Option<String> {
        let kinds: HashSet<Kind> =
            self.record.lock().interests.iter().filter_map(Interest::watched_kind).cloned().collect();
        let refusals = kinds.iter().filter_map(|kind| match self.store().health(kind) {
            Health::Refused(message) => Some(message),
            _ => None,
        });
        refusals.min()
    }

    /// Why the circuit breaker delays the owner's wakes, if it does.
    pub fn open_circuit(&self) -> Option<String> {
        let owner = self.owner()?;
        self.queue()?.circuits(|circuits| circuits.culprit(owner)).map(|culprit| culprit.complaint())
    }

    /// Reads from the API server, whatever the Store has: for when an old copy would lead to a delete.
    pub async fn get_live(&self, id: &Id) -> Result<Option<Arc<Object>>, ReadError> {
        self.fetch(id, false).await
    }

    /// Lists from the API server, whatever the Store has: for when a miss would lead to a delete.
    pub async fn list_live(&self, selector: &Selector) -> Result<Vec<Arc<Object>>, ReadError> {
        self.select(selector, false).await
    }

    /// Lists like [`Reader::list`], but parses only the fields that `T` has: for kinds that are many and large.
    pub async fn list_as<T: DeserializeOwned>(&self, selector: &Selector) -> Result<Vec<T>, ReadError> {
        let resource = self.resolve(&selector.kind).await?;
        let mut entries = self.entries(selector, &resource, true).await?;
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        let parse = |entry: &Arc<Entry>| {
            self.note(entry, &resource.kind);
            Ok(entry.decode()?)
        };
        entries.iter().map(parse).collect()
    }

    /// Waits for something outside the process.
    ///
    /// Invariant: faults stay local. However many owners wait on one slow function, the others still get their turn.
    pub fn wait_for<T>(&self, future: impl Future<Output = T>) -> impl Future<Output = T> {
        self.seat.wait_outside(future)
    }

    /// The same for worker processes of our own. While they keep answering calls like this one, which `served` counts,
    /// the wait is only their backlog, which more runs would add to.
    pub fn wait_for_workers<T>(
        &self,
        served: impl Fn() -> u64,
        future: impl Future<Output = T>,
    ) -> impl Future<Output = T> {
        self.seat.wait_for_workers(served, future)
    }

    pub(crate) fn store(&self) -> &Arc<Store> {
        &self.engine.0.store
    }

    pub(crate) fn queue(&self) -> Option<Arc<Queue>> {
        self.engine.0.queues.0.read().get(&self.owner()?.kind).cloned()
    }

    /// Returns whether the owner follows `kind` at all. If not, the Store may be behind its writes.
    pub(crate) fn register(&self, kind: &Kind, interest: Interest) -> bool {
        let Some((owner, _)) = self.owner.as_ref().filter(|(_, controller)| controller.follows(kind)) else {
            return false;
        };
        let is_watched = self.engine.0.world.is_none();
        if is_watched {
            self.store().register(owner, &interest);
        }
        self.record.lock().interests.insert(interest);
        is_watched
    }

    pub(crate) async fn resolve(&self, kind: &Kind) -> Result<Arc<Resource>, ReadError> {
        self.register(kind, Interest::Type(type_name(kind)));
        self.store().catalog.resolve(kind).await
    }

    /// Invariant: a miss in the Store is not absence. Only the API server can say that an object is gone.
    pub(crate) async fn fetch(&self, id: &Id, from_store: bool) -> Result<Option<Arc<Object>>, ReadError> {
        let resource = self.resolve(&id.kind).await?;
        let id = Id { namespace: id.namespace.clone().filter(|_| resource.namespaced), ..id.clone() };
        if resource.path(id.namespace.as_deref(), &id.name).is_none() {
            return Ok(None);
        }
        let followed = self.register(&id.kind, Interest::Object(id.clone()));
        if let Some(world) = &self.engine.0.world {
            return self.simulated_get(world, &id).await;
        }
        let stored = if followed && from_store { self.stored(&id).await } else { None };
        let Some(entry) = stored else { return self.read_live(&id).await };
        self.count_read(true);
        self.open(&entry, &resource).map(Some)
    }

    /// A list that is under way is good enough to find that there is nothing to do, as after most restarts.
    async fn stored(&self, id: &Id) -> Option<Arc<Entry>> {
        let watched = self.store().get(id);
        if watched.is_some() || self.seat.lane == Lane::Fresh {
            return watched;
        }
        let listed = self.seat.wait_for_server(self.store().get_when_listed(id)).await?;
        self.record.lock().has_read_unwatched = true;
        Some(listed)
    }

    pub(crate) async fn read_live(&self, id: &Id) -> Result<Option<Arc<Object>>, ReadError> {
        let resource = self.store().catalog.resolve(&id.kind).await?;
        let Some(path) = resource.path(id.namespace.as_deref(), &id.name) else { return Ok(None) };
        self.count_read(false);
        let ticket = self.store().ticket(id);
        match self.seat.wait_for_server(self.engine.0.api.get(&path)).await {
            Ok(bytes) => {
                let entry = Entry::new(&bytes)?;
                ticket.found(entry.clone());
                self.open(&entry, &resource).map(Some)
            }
            Err(error) if error.is_absent(&resource, &id.name) => {
                ticket.absent(id);
                Ok(None)
            }
            Err(error) => {
                if error.code == Some(404) {
                    self.store().catalog.doubt(&id.kind);
                }
                Err(error.into())
            }
        }
    }

    async fn select(&self, selector: &Selector, from_store: bool) -> Result<Vec<Arc<Object>>, ReadError> {
        match &self.engine.0.world {
            Some(world) => self.simulated_list(world, selector).await,
            None => self.select_really(selector, from_store).await,
        }
    }

    pub(crate) async fn select_really(
        &self,
        selector: &Selector,
        from_store: bool,
    ) -> Result<Vec<Arc<Object>>, ReadError> {
        let resource = self.resolve(&selector.kind).await?;
        let entries = self.entries(selector, &resource, from_store).await?;
        let mut objects = entries.iter().map(|entry| self.open(entry, &resource)).collect::<Result<Vec<_>, _>>()?;
        flatplane_plan::sort_listed(&mut objects);
        Ok(objects)
    }

    async fn entries(
        &self,
        selector: &Selector,
        resource: &Resource,
        from_store: bool,
    ) -> Result<Vec<Arc<Entry>>, ReadError> {
        if !can_match(selector, resource) {
            return Ok(Vec::new());
        }
        let followed = self.register(&selector.kind, Interest::Selection(selector.clone()));
        let stored = (followed && from_store).then(|| self.store().select(selector)).flatten();
        self.count_read(stored.is_some());
        Ok(match stored {
            Some(entries) => entries,
            None => {
                let (ticket, mut entries) = (self.store().list_ticket(&selector.kind), Vec::new());
                let each_page = |items: &[&serde_json::value::RawValue]| {
                    items.iter().try_for_each(|item| Entry::new(item.get().as_bytes()).map(|entry| entries.push(entry)))
                };
                self.seat.wait_for_server(self.engine.0.api.list(resource, selector, each_page)).await?;
                ticket.selected(selector, &entries);
                entries
            }
        })
    }

    fn open(&self, entry: &Arc<Entry>, resource: &Resource) -> Result<Arc<Object>, ReadError> {
        self.note(entry, &resource.kind);
        let object = entry.object(resource)?;
        if entry.is_much_read() {
            self.store().favourites.keep(entry, &object);
        }
        if self.is_dry() {
            self.record.lock().draft.redactor.hide_secret(&object);
        }
        Ok(object)
    }

    fn note(&self, entry: &Entry, kind: &Kind) {
        if let Some(version) = entry.version {
            let read = Read { version, is_deleting: entry.is_deleting };
            self.record.lock().read.entry(entry.name.id(kind)).or_insert(read);
        }
    }

    fn count_read(&self, from_store: bool) {
        self.engine.0.metrics.reads.get_or_create(&[("source", if from_store { "store" } else { "server" })]).inc();
    }
}

#[async_trait]
impl Reader for Run {
    async fn get(&self, id: &Id) -> Result<Option<Arc<Object>>, ReadError> {
        self.fetch(id, true).await
    }

    async fn list(&self, selector: &Selector) -> Result<Vec<Arc<Object>>, ReadError> {
        self.select(selector, true).await
    }

    async fn is_namespaced(&self, kind: &Kind) -> Result<Option<bool>, ReadError> {
        Ok(Some(self.resolve(kind).await?.namespaced))
    }

    async fn openapi(&self, kind: &Kind) -> Result<Option<Arc<Object>>, ReadError> {
        match self.resolve(kind).await {
            Ok(_) => {}
            Err(ReadError::UnknownKind(_) | ReadError::UnservedVersion { .. }) => return Ok(None),
            Err(error) => return Err(error),
        }
        let schemas = &self.store().schemas;
        if schemas.may_lag(kind) {
            self.record.lock().add_deadline(Deadline::After(PUBLISHING_TIME));
        }
        match schemas.published(kind).await? {
            // "No schema" would tell a function that the kind does not exist.
            None if self.store().catalog.definition(kind).is_some() => {
                Err(ReadError::Failed(format!("the API server has not yet published the schema of {kind}")))
            }
            schema => Ok(schema),
        }
    }
}

/// Whether any object could match. Text that no label can hold must not reach the server as selector syntax.
fn can_match(selector: &Selector, resource: &Resource) -> bool {
    let plain = |text: &str, also: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || also.contains(c));
    selector.namespace.as_deref().is_none_or(|namespace| resource.namespaced && api::is_segment(namespace))
        && selector.labels.iter().all(|(key, value)| !key.is_empty() && plain(key, "-_./") && plain(value, "-_."))
}
