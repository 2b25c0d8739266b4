//! What is known of one kind: its retained objects, merged from the watch, from live reads and from our own writes.
//!
//! The three sources race, so each name has a version that only grows, and older news of it is ignored. That is what
//! keeps a plan from being made from a copy older than our own last write. Every method that learns something new
//! returns the owners to wake.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use flatplane_object::{Id, Kind, Selector};

use super::{
    entry::{Entry, Name, Version},
    index::{Index, Interest, chooses},
    packing::Packer,
};
use crate::{circuit::Edit, queue::Cause};

/// What every child of a composite bears.
const CHILD_LABEL: &str = "crossplane.io/composite";

pub(super) type Wakes = Vec<(Id, Cause)>;

#[derive(Debug)]
pub(super) struct Shelf {
    kind: Kind,
    pub(super) index: Index,
    slots: BTreeMap<Name, Slot>,
    packer: Packer,
    /// The selectors all of whose objects are here.
    complete: HashSet<Selector>,
    /// The children that the first list brought before their owners had asked for them, as after a restart.
    expected: HashSet<Name>,
    /// Every object of the kind is here.
    whole: bool,
    listing: Option<Listing>,
    /// Counts finished lists. What was asked before one cannot be merged after it: it may have vanished in between.
    lists: u64,
    /// For each live list in flight, by its ticket, the watch's news since it began. A deletion of something that
    /// has no slot yet is remembered nowhere else.
    journals: HashMap<u64, HashMap<Name, Version>>,
}

#[derive(Debug)]
struct Slot {
    version: Version,
    content: Content,
}

#[derive(Debug)]
enum Content {
    Present(Arc<Entry>),
    Gone,
    /// Only the server can tell. It holds what the owners last heard of, if that was not absence.
    Unknown(Option<Arc<Entry>>),
}

/// A list of the whole kind that is under way.
#[derive(Debug)]
struct Listing {
    /// The selectors that have been there from the start, and so miss no page.
    selectors: HashSet<Selector>,
    whole: bool,
    /// The slots from before the list that it has not yet confirmed. The list outranks them whatever their version,
    /// since a restored etcd counts from further back.
    earlier: HashSet<Name>,
    listed: HashSet<Name>,
}

/// The state of a shelf when a request was sent.
#[derive(Clone, Copy, Debug)]
pub(super) struct Moment {
    lists: u64,
    version: Option<Version>,
}

impl Slot {
    fn entry(&self) -> Option<&Arc<Entry>> {
        match &self.content {
            Content::Present(entry) => Some(entry),
            Content::Gone | Content::Unknown(_) => None,
        }
    }

    /// The object as its owners last heard of it.
    fn last_known(&self) -> Option<&Arc<Entry>> {
        match &self.content {
            Content::Present(entry) => Some(entry),
            Content::Unknown(entry) => entry.as_ref(),
            Content::Gone => None,
        }
    }

    /// Whether this is in doubt, and `next` is what it was before that.
    fn is_restored_by(&self, next: &Self) -> bool {
        self.version == next.version
            && matches!(
                (&self.content, &next.content),
                (Content::Unknown(None), Content::Gone) | (Content::Unknown(Some(_)), Content::Present(_))
            )
    }
}

impl Shelf {
    pub(super) fn new(kind: Kind) -> Self {
        let (index, slots, packer, complete, expected, journals) = Default::default();
        Self { kind, index, slots, packer, complete, expected, whole: false, listing: None, lists: 0, journals }
    }

    /// The objects that are here, or were before they fell into doubt.
    pub(super) fn ids(&self) -> impl Iterator<Item = Id> {
        self.slots.values().filter_map(Slot::last_known).map(|entry| entry.name.id(&self.kind))
    }

    pub(super) fn add(&mut self, owner: &Id, interest: &Interest) {
        match interest {
            Interest::Object(id) => {
                self.expected.remove(&Name::of(id));
                self.index.names.add(Name::of(id), owner);
            }
            Interest::Selection(selector) => self.index.selectors.add(selector.clone(), owner),
            Interest::Watch(_) | Interest::Type(_) => _ = self.index.monitors.insert(owner.clone()),
        }
    }

    pub(super) fn remove(&mut self, owner: &Id, interest: &Interest) {
        match interest {
            Interest::Object(id) => {
                let name = Name::of(id);
                self.index.names.remove(&name, owner);
                self.prune(&name);
            }
            Interest::Selection(selector) => {
                if self.index.selectors.remove(selector, owner) {
                    self.complete.remove(selector);
                    self.listing.iter_mut().for_each(|listing| _ = listing.selectors.remove(selector));
                    self.prune_all();
                }
            }
            Interest::Watch(_) | Interest::Type(_) => _ = self.index.monitors.remove(owner),
        }
    }

    pub(super) fn unmanage(&mut self) {
        (self.index.managed, self.whole) = (false, false);
        self.listing.iter_mut().for_each(|listing| listing.whole = false);
        self.prune_all();
    }

    /// The object, if it is here. A miss says nothing.
    pub(super) fn get(&self, name: &Name) -> Option<Arc<Entry>> {
        self.slots.get(name)?.entry().cloned()
    }

    /// The newest that was heard of the object, though a write may have left it in doubt since.
    pub(super) fn last_known(&self, name: &Name) -> Option<Arc<Entry>> {
        self.slots.get(name)?.last_known().cloned()
    }

    /// The chosen objects, if they are all here.
    pub(super) fn select(&self, selector: &Selector) -> Option<Vec<Arc<Entry>>> {
        let sure = (self.whole || self.complete.contains(selector))
            && !self.slots.values().any(|slot| matches!(slot.content, Content::Unknown(_)));
        sure.then(|| self.slots.values().filter_map(Slot::entry).filter(|e| chooses(selector, e)).cloned().collect())
    }

    pub(super) fn moment(&self, name: Option<&Name>) -> Moment {
        Moment { lists: self.lists, version: name.and_then(|name| self.version(name)) }
    }

    /// The watch saw the object change, or go.
    pub(super) fn watched(&mut self, entry: Arc<Entry>, gone: bool) -> Wakes {
        let name = entry.name.clone();
        let Some(version) = entry.version else {
            let content = if gone { Content::Gone } else { Content::Unknown(Some(entry.clone())) };
            return self.replace(&name, 0, content, Some(&entry));
        };
        self.journals.values_mut().for_each(|journal| _ = journal.insert(name.clone(), version));
        match self.version(&name) {
            Some(known) if known > version || (known == version && !gone) => Wakes::new(),
            _ if gone => self.replace(&name, version, Content::Gone, Some(&entry)),
            _ => self.replace(&name, version, Content::Present(entry), None),
        }
    }

    /// The server answered a read or a write, sent at `asked`, with this object.
    pub(super) fn answered(&mut self, asked: Moment, entry: Arc<Entry>) -> Wakes {
        let name = entry.name.clone();
        let Some(version) = entry.version else { return Wakes::new() };
        // An older answer confirms nothing: it may come from a restored etcd, whose list must still outrank the slot.
        if self.version(&name) > Some(version) {
            return Wakes::new();
        }
        self.listing.iter_mut().for_each(|listing| _ = listing.earlier.remove(&name));
        match self.slots.get(&name) {
            Some(slot) if slot.version == version && slot.entry().is_some() => Wakes::new(),
            _ if asked.lists != self.lists => self.replace(&name, version, Content::Unknown(Some(entry)), None),
            _ => self.replace(&name, version, Content::Present(entry), None),
        }
    }

    /// The server answered a request, sent at `asked`, that there is no such object.
    pub(super) fn absent(&mut self, asked: Moment, name: &Name) -> Wakes {
        match self.slots.get(name) {
            Some(slot) if Some(slot.version) == asked.version && !matches!(slot.content, Content::Gone) => {
                self.replace(name, slot.version, Content::Gone, None)
            }
            _ => Wakes::new(),
        }
    }

    /// A write left the object in a state that its answer does not tell. That wakes nobody: two owners whose writes
    /// keep failing would wake each other without end. If it has changed, the watch or the next live read says so.
    pub(super) fn doubt(&mut self, name: &Name) {
        let slot = self.slots.entry(name.clone()).or_insert(Slot { version: 0, content: Content::Gone });
        slot.content = Content::Unknown(slot.last_known().cloned());
        self.prune(name);
    }

    /// By the answer to a write the object has most likely gone. If the watch has said so first, nothing would end a doubt.
    pub(super) fn removed(&mut self, name: &Name) {
        if self.get(name).is_some() {
            self.doubt(name);
        }
    }

    pub(super) fn open_journal(&mut self, ticket: u64) {
        self.journals.insert(ticket, HashMap::new());
    }

    pub(super) fn close_journal(&mut self, ticket: u64) -> HashMap<Name, Version> {
        self.journals.remove(&ticket).unwrap_or_default()
    }

    /// The server answered a list of `selector`, sent at `asked`.
    pub(super) fn selected(
        &mut self,
        ticket: u64,
        asked: Moment,
        selector: &Selector,
        entries: &[Arc<Entry>],
    ) -> Wakes {
        let journal = self.close_journal(ticket);
        let mut wakes = Wakes::new();
        for entry in entries {
            if let Some(&newer) = journal.get(&entry.name).filter(|&&heard| Some(heard) > entry.version) {
                let cause = Cause::Changed(entry.name.id(&self.kind), newer);
                wakes.extend(self.index.selectors.of(selector).map(|owner| (owner.clone(), cause.clone())));
            } else {
                wakes.extend(self.answered(asked, entry.clone()));
            }
        }
        let versioned = entries.iter().all(|entry| entry.version.is_some());
        if versioned && asked.lists == self.lists && self.index.selectors.of(selector).next().is_some() {
            self.complete.insert(selector.clone());
        }
        wakes
    }

    /// Lets go of the children that nobody has come to ask for.
    pub(super) fn stop_expecting(&mut self) {
        if !std::mem::take(&mut self.expected).is_empty() {
            self.prune_all();
        }
    }

    pub(super) fn begin_list(&mut self) {
        self.stop_expecting();
        self.listing = Some(Listing {
            selectors: self.index.selectors.keys().cloned().collect(),
            whole: self.index.managed,
            earlier: self.slots.keys().cloned().collect(),
            listed: HashSet::new(),
        });
    }

    pub(super) fn listed(&mut self, entry: Arc<Entry>) -> Wakes {
        let name = entry.name.clone();
        let mut wanted = self.slots.contains_key(&name) || self.index.wants(&entry);
        if !wanted && self.lists == 0 && entry.label(CHILD_LABEL).is_some() {
            wanted = self.expected.insert(name.clone());
        }
        let Some(listing) = self.listing.as_mut().filter(|_| wanted) else { return Wakes::new() };
        listing.listed.insert(name.clone());
        let outranked = listing.earlier.remove(&name);
        let Some(version) = entry.version else { return self.watched(entry, false) };
        let count = self.slots.len();
        match self.slots.get_mut(&name) {
            // The bytes can differ at one version: a CRD's new defaults are filled in on reading.
            Some(slot) if slot.version == version && slot.entry().is_some() => {
                slot.content = Content::Present(entry.packed(&mut self.packer, count));
                Wakes::new()
            }
            Some(slot) if slot.version >= version && !outranked => Wakes::new(),
            _ => self.replace(&name, version, Content::Present(entry), None),
        }
    }

    /// The list is complete at `version`. The owners of whatever it did not bring wake, and ask the server.
    pub(super) fn end_list(&mut self, version: Option<Version>) -> Wakes {
        let Some(listing) = self.listing.take() else { return Wakes::new() };
        let version = version.unwrap_or_default();
        self.lists += 1;
        (self.complete, self.whole) = (listing.selectors, listing.whole);
        let missing = self.slots.iter().filter(|(name, slot)| {
            !listing.listed.contains(name) && (slot.version <= version || listing.earlier.contains(name))
        });
        let missing: Vec<Name> = missing.map(|(name, _)| name.clone()).collect();
        let mut wakes = Wakes::new();
        for name in missing {
            if let Some(slot) = self.slots.remove(&name).filter(|slot| !matches!(slot.content, Content::Gone)) {
                let owners = self.index.affected(&self.kind, &name, [slot.last_known().map(Arc::as_ref), None]);
                // One that was first asked for during the list may only have missed its page.
                let cause =
                    if listing.earlier.contains(&name) { Cause::Gone(name.id(&self.kind)) } else { Cause::Other };
                wakes.extend(owners.into_iter().map(|owner| (owner, cause.clone())));
            }
        }
        wakes
    }

    fn version(&self, name: &Name) -> Option<Version> {
        self.slots.get(name).map(|slot| slot.version)
    }

    /// Stores news of `name`. `last` is its last known form, if `content` holds none.
    fn replace(&mut self, name: &Name, version: Version, content: Content, last: Option<&Entry>) -> Wakes {
        let (old, slot) = (self.slots.get(name), Slot { version, content });
        let forms = [old.and_then(Slot::last_known).map(Arc::as_ref), slot.last_known().map(Arc::as_ref).or(last)];
        // A write in doubt that changed nothing is no news. A wake for it would cut short the writer's back-off.
        let is_news = old.is_none_or(|old| !old.is_restored_by(&slot));
        let owners = if is_news { self.index.affected(&self.kind, name, forms) } else { HashSet::new() };
        let cause = match (self.get(name), slot.entry().cloned()) {
            (Some(before), Some(after)) if !after.is_deleting => {
                Cause::Edited(Edit { id: name.id(&self.kind), version, forms: [before, after] })
            }
            (_, Some(_)) => Cause::Changed(name.id(&self.kind), version),
            // Without a version, no run can take this for what it has read.
            (_, None) if slot.last_known().is_some_and(|after| after.version.is_none()) => {
                Cause::Changed(name.id(&self.kind), version)
            }
            (_, None) => Cause::Gone(name.id(&self.kind)),
        };
        self.slots.insert(name.clone(), slot);
        self.prune(name);
        let count = self.slots.len();
        if let Some(Slot { content: Content::Present(entry) | Content::Unknown(Some(entry)), .. }) =
            self.slots.get_mut(name)
        {
            *entry = entry.packed(&mut self.packer, count);
        }
        owners.into_iter().map(|owner| (owner, cause.clone())).collect()
    }

    fn prune(&mut self, name: &Name) {
        if self.slots.get(name).is_some_and(|slot| !is_wanted(&self.index, &self.expected, name, slot)) {
            self.slots.remove(name);
            self.expected.remove(name);
        }
    }

    fn prune_all(&mut self) {
        self.slots.retain(|name, slot| is_wanted(&self.index, &self.expected, name, slot));
    }
}

/// A doubt sends every list of the kind to the server, so it is kept only where some read would end it.
fn is_wanted(index: &Index, expected: &HashSet<Name>, name: &Name, slot: &Slot) -> bool {
    match slot.last_known() {
        Some(entry) => index.wants(entry) || expected.contains(name),
        None => index.names.of(name).next().is_some(),
    }
}

#[cfg(test)]
mod tests;
