//! Installs a package's objects, a few at a time: a provider may have a thousand large ones.
//!
//! Invariant: a package is installed whole or not at all. Every write is tried dry before the first is made.

mod desired;
mod memory;
mod owners;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash},
    sync::Arc,
};

use flatplane_api::{managed, package::PackageKind};
use flatplane_controllers::status::execute;
use flatplane_engine::{Failure, Run};
use flatplane_object::{Id, Kind, Object, object};
use flatplane_plan::{Action, Plan, ReadError, Reader, Write, skip::Part};
use flatplane_xpkg::Package;
use futures::future::{join_all, try_join_all};
use serde_json::Value;

use self::{desired::Shaping, owners::Heir};
pub(crate) use self::{desired::webhook_from, memory::Memory};
use crate::{Settings, revisions, runtime::Webhook};

/// How many objects are parsed, and asked about, at once.
const BATCH: usize = 10;

pub(crate) struct Establisher<'a> {
    pub(crate) run: &'a Run,
    pub(crate) settings: &'a Settings,
    pub(crate) revision: &'a Arc<Object>,
    pub(crate) webhook: Option<Webhook>,
}

/// Whether a revision wakes for objects of this kind. What a provider installs is too large to keep and to read at
/// each run, or, like a webhook configuration, is amended by some clusters, with which we would then take turns.
pub(crate) fn is_followed(kind: &Kind) -> bool {
    !(kind.same_type(&Kind::crd()) || kind.same_type(&managed::kind()) || desired::is_webhook_configuration(kind))
}

impl Establisher<'_> {
    /// Takes control of the package's objects, and returns the revision's `objectRefs`.
    pub(crate) async fn establish(
        &self,
        memory: &Memory,
        digest: &str,
        package: &Package,
    ) -> Result<Vec<Value>, Failure> {
        if package.ids.is_empty() {
            return Ok(Vec::new());
        }
        let inputs = hash((self.inputs(), digest, self.followed(package).await));
        memory.unless_done(self.run, self.revision.name(), inputs, self.install(package)).await
    }

    /// Gives the objects that are installed the current certificate, for when the package itself cannot be had.
    pub(crate) async fn rewire(&self, memory: &Memory) -> Result<(), Failure> {
        let Some(webhook) = &self.webhook else { return Ok(()) };
        self.amend(memory, self.inputs(), |object| desired::wire(object, webhook, &self.settings.namespace)).await
    }

    /// Makes the webhooks that the revision controls trust `ca_bundle`, wherever they lead.
    pub(crate) async fn trust(&self, memory: &Memory, ca_bundle: &[u8]) -> Result<(), Failure> {
        self.amend(memory, hash((self.inputs(), ca_bundle)), |object| desired::trust(object, ca_bundle)).await
    }

    /// Edits the objects that the revision controls, unless that was lately done with the same `inputs`.
    async fn amend(&self, memory: &Memory, inputs: u64, edit: impl Fn(&mut Object)) -> Result<(), Failure> {
        let if_ours = |object: &mut Object| {
            if object.is_controlled_by(self.revision) {
                edit(object);
            }
        };
        let work = async { self.edit(self.revision.items(revisions::OBJECTS), if_ours).await.map(|()| Vec::new()) };
        memory.unless_done(self.run, self.revision.name(), inputs, work).await.map(drop)
    }

    /// Gives up control of these objects.
    pub(crate) async fn release(&self, objects: &[Value]) -> Result<(), Failure> {
        self.edit(objects, |object| owners::release(object, self.revision)).await
    }

    /// The `objectRefs` of a revision that installs nothing.
    pub(crate) async fn list(&self, package: &Package) -> Result<Vec<Value>, Failure> {
        let (mut batches, shaping, mut uids) = (Batches::of(package), self.shaping(package), HashMap::new());
        while let Some(batch) = batches.next().await? {
            uids.extend(batch.into_iter().map(|object| (shaping.identify(object).id(), None)));
        }
        Ok(references(uids))
    }

    async fn install(&self, package: &Package) -> Result<Vec<Value>, Failure> {
        let siblings = revisions::of(self.revision.kind(), revisions::package_name(self.revision));
        // Live, since control is taken from whichever of them is inactive.
        let siblings = self.run.engine().once().list(&siblings).await?;
        let (heir, shaping) = (Heir { revision: self.revision, siblings: &siblings }, self.shaping(package));
        let (mut uids, mut due) = self.rehearse(package, &shaping, &heir).await?;

        let mut batches = Batches::of(package);
        while !due.is_empty()
            && let Some(batch) = batches.next().await?
        {
            let mut batch = shaping.all(batch)?;
            batch.retain(|object| due.remove(&object.id()));
            let planned = try_join_all(batch.into_iter().map(|object| self.plan(object, &heir))).await?;
            let outcomes = execute(self.run, &Plan::of(planned.into_iter().filter_map(|(_, write)| write))).await?;
            let written = outcomes.0.into_iter().filter_map(|outcome| outcome.result.ok().flatten());
            uids.extend(written.map(|object| (object.id(), Some(object.uid().to_owned()))));
        }
        Ok(references(uids))
    }

    /// Tries every write dry. Returns each object with its UID, and those that need to be written.
    async fn rehearse(
        &self,
        package: &Package,
        shaping: &Shaping<'_>,
        heir: &Heir<'_>,
    ) -> Result<(HashMap<Id, Option<String>>, HashSet<Id>), Failure> {
        let (mut batches, mut seen) = (Batches::of(package), HashMap::new());
        let (mut uids, mut due) = (HashMap::new(), HashSet::new());
        while let Some(batch) = batches.next().await? {
            let mut distinct = Vec::new();
            for object in shaping.all(batch)? {
                let (kind, content) = (object.kind(), hash(object.as_value()));
                match seen.insert((kind.group().to_owned(), kind.name().to_owned(), object.name().to_owned()), content)
                {
                    None => distinct.push(object),
                    Some(first) if first == content => {}
                    Some(_) => return Err(cannot(&object.id(), "the package holds two different ones of this name")),
                }
            }
            let tried = distinct.into_iter().map(|object| async {
                let id = object.id();
                let (uid, write) = self.plan(object, heir).await?;
                let changes = match write {
                    Some(write) => self.run.rehearse(&write).await?,
                    None => false,
                };
                Ok::<_, Failure>((id, uid, changes))
            });
            // In the package's order, so that a message does not depend on which answer came first.
            for result in join_all(tried).await {
                let (id, uid, changes) = result?;
                due.extend(changes.then(|| id.clone()));
                uids.insert(id, uid);
            }
        }
        Ok((uids, due))
    }

    /// The UID of the live object, and the write that it may need.
    async fn plan(&self, mut desired: Object, heir: &Heir<'_>) -> Result<(Option<String>, Option<Write>), Failure> {
        let id = desired.id();
        let live = self.run.get(&id).await.map_err(|error| cannot(&id, error))?;
        let action = match &live {
            None => {
                heir.found(&mut desired);
                Some(Action::Create(Arc::new(desired)))
            }
            Some(live) => {
                let mut next = desired::over(live, desired);
                heir.take(&mut next).map_err(|why| cannot(&id, why))?;
                Action::update(live, next, Part::Main)
            }
        };
        let write = action.map(|action| action.to(format!("establish control of {id}")));
        Ok((live.map(|live| live.uid().to_owned()), write))
    }

    async fn edit(&self, objects: &[Value], edit: impl Fn(&mut Object)) -> Result<(), Failure> {
        for batch in objects.chunks(BATCH) {
            let mut writes = Vec::new();
            for read in join_all(batch.iter().map(|object| async { self.run.get(&referenced(object)).await })).await {
                let live = match read {
                    Ok(Some(live)) => live,
                    Ok(None) | Err(ReadError::UnknownKind(_)) => continue,
                    Err(error) => return Err(error.into()),
                };
                let mut next = (*live).clone();
                edit(&mut next);
                writes.extend(Action::update(&live, next, Part::Main).map(|it| it.to(format!("update {}", live.id()))));
            }
            execute(self.run, &Plan::of(writes)).await?;
        }
        Ok(())
    }

    fn shaping(&self, package: &Package) -> Shaping<'_> {
        let converts = self.settings.mrd_conversion && package.meta.kind == PackageKind::Provider;
        Shaping {
            revision: self.revision,
            namespace: &self.settings.namespace,
            webhook: self.webhook.as_ref(),
            activate: converts.then(|| !flatplane_xpkg::has_capability(&package.meta.capabilities, "safe-start")),
        }
    }

    /// All that the objects depend on but the package. Annotating the revision is the way to ask for a repair.
    fn inputs(&self) -> u64 {
        let metadata = ["uid", "generation", "annotations", "ownerReferences"];
        let webhook = self.webhook.as_ref().map(|webhook| (&webhook.service, webhook.port, &webhook.ca_bundle));
        hash((metadata.map(|field| self.revision.get(&["metadata", field])), webhook))
    }

    /// Changes when an object that is followed is deleted, taken, or edited beyond its metadata and status.
    async fn followed(&self, package: &Package) -> Vec<Option<u64>> {
        let mut states = Vec::new();
        for id in package.ids.iter().filter(|id| is_followed(&id.kind)) {
            let live = self.run.get(id).await.ok().flatten();
            states.push(live.map(|live| hash((live.uid(), live.generation(), live.is_controlled_by(self.revision)))));
        }
        states
    }
}

/// A package's objects, parsed off the async threads.
struct Batches(Option<Box<dyn Iterator<Item = flatplane_xpkg::Result<Object>> + Send>>);

impl Batches {
    fn of(package: &Package) -> Self {
        Self(Some(Box::new(package.objects())))
    }

    async fn next(&mut self) -> Result<Option<Vec<Object>>, Failure> {
        let Some(mut rest) = self.0.take() else { return Ok(None) };
        let unreadable = |error: &dyn std::fmt::Display| Failure::Error(format!("cannot read the package: {error}"));
        let parse = move || (rest.by_ref().take(BATCH).collect::<Result<Vec<_>, _>>(), rest);
        let (batch, rest) = tokio::task::spawn_blocking(parse).await.map_err(|error| unreadable(&error))?;
        self.0 = Some(rest);
        Ok(Some(batch.map_err(|error| unreadable(&error))?).filter(|batch| !batch.is_empty()))
    }
}

/// In Crossplane's order, which is backwards.
fn references(uids: HashMap<Id, Option<String>>) -> Vec<Value> {
    let entries = uids.into_iter().map(|(Id { kind, name, .. }, uid)| {
        let mut reference = object! {"apiVersion": kind.api_version(), "kind": kind.name(), "name": &*name};
        reference.set_or_remove(&["uid"], uid);
        (format!("{}, Kind={}/{name}", kind.api_version(), kind.name()), Value::from(reference))
    });
    entries.collect::<BTreeMap<_, _>>().into_values().rev().collect()
}

fn referenced(reference: &Value) -> Id {
    let text = |field| reference.get(field).and_then(Value::as_str).unwrap_or_default();
    Kind::new(text("apiVersion"), text("kind")).named(text("name"))
}

fn cannot(id: &Id, why: impl std::fmt::Display) -> Failure {
    Failure::Error(format!("cannot establish control of {id}: {why}"))
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}
