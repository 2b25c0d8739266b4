//! The Store: one watch per kind that somebody needs, the objects that were asked for, and who asked.
//!
//! A watch starts with a kind's first interest and stops with its last. Interest is registered before the read that
//! it covers, so no change falls between the two.

mod entry;
mod favourites;
mod index;
mod packing;
mod shelf;
mod watch;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

pub(crate) use entry::{Entry, Version};
use flatplane_object::{Id, Kind, Labels, Selector};
pub(crate) use index::Interest;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;
pub use watch::Health;

use self::{
    entry::Name,
    favourites::Favourites,
    index::Owners,
    shelf::{Moment, Shelf, Wakes},
};
use crate::{
    api::Api,
    catalog::{Catalog, TypeName, type_name},
    metrics::Metrics,
    queue::{Cause, Lane, Queues},
    schemas::Schemas,
};

/// A change that wakes more owners than this is bulk work.
const FEW: usize = 8;
/// How long a read waits for a list's next page before it asks for itself.
const NEXT_PAGE: Duration = Duration::from_secs(2);

pub(crate) struct Store {
    api: Api,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) schemas: Schemas,
    pub(crate) favourites: Favourites,
    queues: Arc<Queues>,
    metrics: Metrics,
    state: Mutex<State>,
    /// Told whenever a watch's health changes, or its list has another page.
    pub(crate) health_changed: Notify,
}

#[derive(Default)]
struct State {
    kinds: HashMap<Kind, Watched>,
    types: Owners<TypeName>,
    interests: HashMap<Id, HashSet<Interest>>,
    /// Numbers shelves, watches and tickets, so that late news for one that has been replaced is dropped.
    serial: u64,
}

struct Watched {
    shelf: Shelf,
    shelf_serial: u64,
    health: Health,
    watch_serial: u64,
    _watch: AbortOnDropHandle<()>,
}

/// A request in flight whose answer the Store wants to hear.
pub(crate) struct Ticket<'a> {
    store: &'a Store,
    kind: Kind,
    serial: u64,
    /// `None` if the kind was not watched.
    asked: Option<(u64, Moment)>,
}

impl State {
    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }
}

impl Store {
    pub(crate) fn new(api: Api, queues: Arc<Queues>, metrics: Metrics) -> Arc<Self> {
        let catalog = Arc::new(Catalog::new(api.clone()));
        let schemas = Schemas::new(api.clone(), catalog.clone());
        Arc::new(Self {
            api,
            catalog,
            schemas,
            favourites: Favourites::new(),
            queues,
            metrics,
            state: Mutex::default(),
            health_changed: Notify::new(),
        })
    }

    /// From now on `owner` wakes for `interest`.
    pub(crate) fn register(self: &Arc<Self>, owner: &Id, interest: &Interest) {
        let mut state = self.state.lock();
        if !state.interests.entry(owner.clone()).or_default().insert(interest.clone()) {
            return;
        }
        if let Interest::Type(name) = interest {
            state.types.add(name.clone(), owner);
        } else if let Some(kind) = interest.watched_kind() {
            self.watched(&mut state, kind).shelf.add(owner, interest);
        }
    }

    /// From now on `owner` wakes only for those of its interests that are in `keep`.
    pub(crate) fn settle(&self, owner: &Id, keep: &HashSet<Interest>) {
        self.keep_only(&mut self.state.lock(), owner, keep);
    }

    fn keep_only(&self, state: &mut State, owner: &Id, keep: &HashSet<Interest>) {
        let Some(interests) = state.interests.get_mut(owner) else { return };
        let dropped: Vec<Interest> = interests.extract_if(|interest| !keep.contains(interest)).collect();
        if interests.is_empty() {
            state.interests.remove(owner);
        }
        for interest in &dropped {
            if let Interest::Type(name) = interest {
                state.types.remove(name, owner);
            } else if let Some(kind) = interest.watched_kind() {
                self.release(state, kind, |shelf| shelf.remove(owner, interest));
            }
        }
    }

    /// Keeps every object of `kind`, and wakes each when it changes.
    pub(crate) fn manage(self: &Arc<Self>, kind: &Kind) {
        let mut state = self.state.lock();
        self.restart(&mut state, kind);
        let shelf = &mut self.watched(&mut state, kind).shelf;
        shelf.index.managed = true;
        // The coming list wakes only what it finds changed.
        self.wake(shelf.ids().map(|id| (id, Cause::Other)).collect());
    }

    /// Ends [`Self::manage`], and the interests of the kind's objects.
    pub(crate) fn unmanage(&self, kind: &Kind) {
        let owners: Vec<Id> = self.state.lock().interests.keys().filter(|id| id.kind == *kind).cloned().collect();
        owners.iter().for_each(|owner| self.settle(owner, &HashSet::new()));
        self.release(&mut self.state.lock(), kind, Shelf::unmanage);
    }

    /// Drops the interests that a run registered after its controller was stopped, unless another has taken over.
    pub(crate) fn abandon(&self, owner: &Id) {
        let mut state = self.state.lock();
        if !state.kinds.get(&owner.kind).is_some_and(|watched| watched.shelf.index.managed) {
            self.keep_only(&mut state, owner, &HashSet::new());
        }
    }

    /// Wakes the `chosen` among the owners that read `id`. One whose labels are not at hand is woken to be sure.
    pub(crate) fn wake_readers(&self, id: &Id, chosen: impl Fn(&Id, &Labels) -> bool) -> usize {
        let (state, name) = (self.state.lock(), Name::of(id));
        let entry = |owner: &Id| state.kinds.get(&owner.kind)?.shelf.get(&Name::of(owner));
        let readers = state.kinds.get(&id.kind).into_iter().flat_map(|watched| watched.shelf.index.names.of(&name));
        let verdicts: Vec<_> =
            readers.map(|owner| (owner, entry(owner).map(|it| chosen(owner, &it.labels())))).collect();
        let woken = verdicts.iter().filter(|(_, verdict)| *verdict != Some(false));
        self.wake(woken.map(|(owner, _)| ((*owner).clone(), Cause::Other)).collect());
        verdicts.iter().filter(|(_, verdict)| *verdict == Some(true)).count()
    }

    /// Stops every watch.
    pub(crate) fn close(&self) {
        *self.state.lock() = State::default();
    }

    pub(crate) fn health(&self, kind: &Kind) -> Health {
        self.state.lock().kinds.get(kind).map_or(Health::Starting, |watched| watched.health.clone())
    }

    /// Each watched kind, and how many of its objects are kept.
    pub(crate) fn sizes(&self) -> Vec<(Kind, usize)> {
        self.state.lock().kinds.iter().map(|(kind, watched)| (kind.clone(), watched.shelf.ids().count())).collect()
    }

    /// The objects that are kept of `kind`.
    pub(crate) fn ids(&self, kind: &Kind) -> Vec<Id> {
        self.state.lock().kinds.get(kind).map(|watched| watched.shelf.ids().collect()).unwrap_or_default()
    }

    /// The object, if its kind has synced and it is here. A miss is not absence.
    pub(crate) fn get(&self, id: &Id) -> Option<Arc<Entry>> {
        self.synced(&id.kind, |shelf| shelf.get(&Name::of(id)))
    }

    /// The same, but it waits for a list that is under way to bring the object, which saves a request for each.
    pub(crate) async fn get_when_listed(&self, id: &Id) -> Option<Arc<Entry>> {
        loop {
            let page = self.health_changed.notified();
            let listed = {
                let state = self.state.lock();
                let starting = state.kinds.get(&id.kind).filter(|it| it.health == Health::Starting);
                starting.map(|watched| watched.shelf.get(&Name::of(id)))
            };
            match listed {
                None => return self.get(id),
                Some(Some(entry)) => return Some(entry),
                Some(None) => tokio::time::timeout(NEXT_PAGE, page).await.ok()?,
            }
        }
    }

    /// The newest that was heard of the object. It may be in doubt or unwatched, so it only tells that a copy is outdated.
    pub(crate) fn last_known(&self, id: &Id) -> Option<Arc<Entry>> {
        self.state.lock().kinds.get(&id.kind)?.shelf.last_known(&Name::of(id))
    }

    /// The chosen objects, if their kind has synced and they are all here.
    pub(crate) fn select(&self, selector: &Selector) -> Option<Vec<Arc<Entry>>> {
        self.synced(&selector.kind, |shelf| shelf.select(selector))
    }

    /// Call before a request about `id` is sent.
    pub(crate) fn ticket(&self, id: &Id) -> Ticket<'_> {
        self.issue(&id.kind, Some(&Name::of(id)))
    }

    /// Call before a list of `kind` is sent.
    pub(crate) fn list_ticket(&self, kind: &Kind) -> Ticket<'_> {
        self.issue(kind, None)
    }

    fn issue(&self, kind: &Kind, name: Option<&Name>) -> Ticket<'_> {
        let mut state = self.state.lock();
        let serial = state.next_serial();
        let asked = state.kinds.get_mut(kind).map(|watched| {
            if name.is_none() {
                watched.shelf.open_journal(serial);
            }
            (watched.shelf_serial, watched.shelf.moment(name))
        });
        Ticket { store: self, kind: kind.clone(), serial, asked }
    }

    fn synced<T>(&self, kind: &Kind, read: impl FnOnce(&Shelf) -> Option<T>) -> Option<T> {
        read(&self.state.lock().kinds.get(kind).filter(|watched| watched.health == Health::Watching)?.shelf)
    }

    /// The kind's shelf, with its watch started if this is the first need of it.
    fn watched<'s>(self: &Arc<Self>, state: &'s mut State, kind: &Kind) -> &'s mut Watched {
        let serial = state.next_serial();
        state.kinds.entry(kind.clone()).or_insert_with(|| {
            tracing::debug!(%kind, "starting a watch");
            self.metrics.watches_started.inc();
            let (shelf, _watch) = (Shelf::new(kind.clone()), watch::spawn(self, kind, serial));
            Watched { shelf, shelf_serial: serial, health: Health::Starting, watch_serial: serial, _watch }
        })
    }

    /// Lists the kind afresh, if it is watched.
    fn restart(self: &Arc<Self>, state: &mut State, kind: &Kind) {
        let serial = state.next_serial();
        if let Some(watched) = state.kinds.get_mut(kind) {
            (watched.watch_serial, watched._watch) = (serial, watch::spawn(self, kind, serial));
            if watched.health == Health::Watching {
                watched.health = Health::Starting;
            }
        }
    }

    /// Takes some interest off a shelf, and stops the watch if that was the last.
    fn release(&self, state: &mut State, kind: &Kind, change: impl FnOnce(&mut Shelf)) {
        let Some(watched) = state.kinds.get_mut(kind) else { return };
        change(&mut watched.shelf);
        if watched.shelf.index.is_empty() {
            tracing::debug!(%kind, "stopping a watch");
            self.metrics.watches_stopped.inc();
            state.kinds.remove(kind);
        }
    }

    /// A CRD came, changed or went.
    fn type_changed(self: &Arc<Self>, changed: &TypeName) {
        self.schemas.forget(changed);
        let mut state = self.state.lock();
        let kinds: Vec<Kind> = state.kinds.keys().filter(|kind| type_name(kind) == *changed).cloned().collect();
        kinds.iter().for_each(|kind| self.restart(&mut state, kind));
        self.wake(state.types.of(changed).map(|owner| (owner.clone(), Cause::Other)).collect());
    }

    fn wake(&self, wakes: Wakes) {
        self.wake_in(if wakes.len() > FEW { Lane::Bulk } else { Lane::Fresh }, wakes);
    }

    fn wake_in(&self, lane: Lane, wakes: Wakes) {
        wakes.into_iter().for_each(|(owner, cause)| self.queues.wake(&owner, cause, lane));
    }
}

impl Ticket<'_> {
    /// The server answered with the object.
    pub(crate) fn found(self, entry: Arc<Entry>) {
        self.merge(|shelf, asked| shelf.answered(asked, entry));
    }

    /// The server answered that the object is not there.
    pub(crate) fn absent(self, id: &Id) {
        self.merge(|shelf, asked| shelf.absent(asked, &Name::of(id)));
    }

    /// The answer does not tell what the object now is: the next read asks the server.
    pub(crate) fn doubt(self, id: &Id) {
        self.change(|shelf| shelf.doubt(&Name::of(id)));
    }

    /// A write has removed the object or missed it, but only a read or the watch can tell that it is gone.
    pub(crate) fn removed(self, id: &Id) {
        self.change(|shelf| shelf.removed(&Name::of(id)));
    }

    /// The server answered a list.
    pub(crate) fn selected(self, selector: &Selector, entries: &[Arc<Entry>]) {
        self.merge(|shelf, asked| shelf.selected(self.serial, asked, selector, entries));
    }

    fn change(&self, change: impl FnOnce(&mut Shelf)) {
        self.merge(|shelf, _| {
            change(shelf);
            Wakes::new()
        });
    }

    fn merge(&self, change: impl FnOnce(&mut Shelf, Moment) -> Wakes) {
        let mut state = self.store.state.lock();
        if let (Some(watched), Some((serial, asked))) = (state.kinds.get_mut(&self.kind), self.asked)
            && watched.shelf_serial == serial
        {
            self.store.wake(change(&mut watched.shelf, asked));
        }
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        if let Some(watched) = self.store.state.lock().kinds.get_mut(&self.kind) {
            watched.shelf.close_journal(self.serial);
        }
    }
}
