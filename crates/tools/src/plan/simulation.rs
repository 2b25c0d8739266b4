//! Runs the controllers in rounds, each on what the one before it would have left, until nothing more would change.
//!
//! No provider runs, so a new managed resource never becomes ready, and a deleted one goes at once.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use flatplane_compose::names::{FINALIZER, KEY_ANNOTATION};
use flatplane_engine::{Controller, Effect, Engine, Failure, Trial};
use flatplane_object::{Id, Kind, Object};
use flatplane_plan::{Action, Basis, Change, Reader, Redactor, Write};
use futures::{StreamExt, stream};

use super::{Entry, Preview, audience};
use crate::Error;

const AT_ONCE: usize = 16;
/// After this many rounds in which nothing came or went, whatever still changes is taken to be a clock or chance.
const QUIET_ROUNDS: usize = 12;
const MOST_ROUNDS: usize = 400;
/// What says nothing to a reader. The garbage collector's part is told by the verb.
const UNSHOWN: [&[&str]; 5] = [
    &["status"],
    &["metadata", "creationTimestamp"],
    &["metadata", "managedFields"],
    &["metadata", "ownerReferences"],
    &["metadata", "uid"],
];

pub(super) struct Simulation<'a> {
    pub(super) engine: &'a Engine,
    controllers: Vec<Arc<dyn Controller>>,
    /// Each object that has changed, as it really is and as it last was here.
    changed: BTreeMap<Id, Vec<Arc<Object>>>,
    /// The last run of each owner, and whether anything that has changed concerns it.
    runs: BTreeMap<Id, (Trial, bool)>,
    shown: BTreeMap<Id, Shown>,
    redactor: Redactor,
    notes: BTreeSet<String>,
}

/// What others would do to an object. Its own books, if it is an owner, are left out.
struct Shown {
    write: Write,
    owner: Option<Id>,
    /// `None` once it is deleted.
    after: Option<Object>,
    basis: Basis,
}

impl<'a> Simulation<'a> {
    pub(super) fn new(engine: &'a Engine, controllers: Vec<Arc<dyn Controller>>) -> Self {
        let (changed, runs, shown, redactor, notes) = Default::default();
        Self { engine, controllers, changed, runs, shown, redactor, notes }
    }

    pub(super) fn reconciles(&self, kind: &Kind) -> bool {
        self.controller(kind).is_some()
    }

    pub(super) fn note(&mut self, note: String) {
        self.notes.insert(note);
    }

    fn controller(&self, kind: &Kind) -> Option<&Arc<dyn Controller>> {
        self.controllers.iter().find(|controller| controller.kind().same_type(kind))
    }

    /// `id` at the version at which it is reconciled, if it is.
    fn as_owner(&self, id: &Id) -> Option<Id> {
        Some(Id { kind: self.controller(&id.kind)?.kind(), ..id.clone() })
    }

    /// Runs these owners, and then whoever their writes would wake.
    pub(super) async fn settle(&mut self, first: impl IntoIterator<Item = Id>) -> Result<(), Error> {
        let mut due: BTreeSet<Id> = first.into_iter().filter_map(|id| self.as_owner(&id)).collect();
        let (mut extent, mut quiet) = (self.extent(), 0);
        for _ in 0..MOST_ROUNDS {
            if due.is_empty() || quiet == QUIET_ROUNDS {
                break;
            }
            let runs = due.iter().filter_map(|id| Some((self.controller(&id.kind)?, id)));
            let runs = runs.map(|(controller, id)| async { (id.clone(), self.engine.try_owner(controller, id).await) });
            let trials: Vec<(Id, Trial)> = stream::iter(runs).buffered(AT_ONCE).collect().await;
            // Whatever else an owner would write, it would without the edit too.
            let is_concerned = |trial: &Trial| self.changed.values().flatten().any(|object| trial.concerns(object));
            let concerned: Vec<bool> = trials.iter().map(|(_, trial)| is_concerned(trial)).collect();
            let mut news = Vec::new();
            for ((id, trial), is_concerned) in trials.into_iter().zip(concerned) {
                if is_concerned {
                    news.extend(self.commit(Some(id), trial).await?);
                } else {
                    self.runs.insert(id, (trial, false));
                }
            }
            due = self.woken(&news);
            let before = std::mem::replace(&mut extent, self.extent());
            quiet = if extent == before { quiet + 1 } else { 0 };
        }
        if let Some(restless) = due.first() {
            self.note(format!("{restless} keeps changing, as by a clock or a random value. One of its runs is shown."));
        }
        Ok(())
    }

    fn extent(&self) -> [usize; 3] {
        [self.changed.len(), self.runs.len(), self.shown.values().filter(|shown| shown.after.is_none()).count()]
    }

    fn woken(&self, news: &[Arc<Object>]) -> BTreeSet<Id> {
        let readers = self.runs.iter().filter(|(_, (trial, _))| news.iter().any(|object| trial.concerns(object)));
        let parent = |object: &Arc<Object>| {
            let owner = object.controller()?;
            Some(Kind::new(&owner.api_version, &owner.kind).in_namespace(object.namespace(), &owner.name))
        };
        let others = news.iter().flat_map(|object| [Some(object.id()), parent(object)]).flatten();
        readers.map(|(id, _)| id.clone()).chain(others.filter_map(|id| self.as_owner(&id))).collect()
    }

    /// Makes a run's effects part of the cluster, and returns each changed object as it was and as it is.
    pub(super) async fn commit(&mut self, owner: Option<Id>, mut trial: Trial) -> Result<Vec<Arc<Object>>, Error> {
        self.redactor.absorb(std::mem::take(&mut trial.redactor));
        let (mut news, mut effects) = (Vec::new(), std::mem::take(&mut trial.effects));
        effects.reverse();
        let mut effects: Vec<_> = effects.into_iter().map(|effect| (owner.clone(), effect)).collect();
        while let Some((owner, effect)) = effects.pop() {
            let id = effect.write.action.target();
            let before = self.engine.once().get(&id).await?;
            if before.is_none() && effect.before.is_some() {
                continue;
            }
            let after = Arc::new(effect.on(before.as_deref()));
            let is_held = after.has_finalizer(FINALIZER) && self.reconciles(&id.kind);
            let is_gone = after.is_deleting() && !is_held;
            self.engine.suppose(&id, (!is_gone).then(|| after.clone()));
            if is_gone {
                effects.extend(self.collect(&after).await?.into_iter().map(|effect| (Some(id.clone()), effect)));
            }
            if owner.as_ref() != Some(&id) {
                self.show(owner, effect).await?;
            }
            let really = self.engine.really(&id).await?;
            really.iter().chain(&before).for_each(|object| self.redactor.hide_secret(object));
            self.changed.insert(id, really.into_iter().chain([after.clone()]).collect());
            news.extend(before.into_iter().chain([after]));
        }
        self.runs.extend(owner.map(|owner| (owner, (trial, true))));
        Ok(news)
    }

    /// What the garbage collector does once `owner` is gone: it deletes the children that have no other.
    async fn collect(&self, owner: &Object) -> Result<Vec<Effect>, Error> {
        let paths: [&[&str]; 2] = [&["spec", "crossplane", "resourceRefs"], &["spec", "resourceRefs"]];
        let mut effects = Vec::new();
        for reference in paths.iter().flat_map(|path| owner.items(path)).filter(|_| self.reconciles(&owner.kind())) {
            let text = |field| reference.get(field).and_then(|value| value.as_str());
            let kind = Kind::new(text("apiVersion").unwrap_or_default(), text("kind").unwrap_or_default());
            let id = kind.in_namespace(owner.namespace().or(text("namespace")), text("name").unwrap_or_default());
            let child = self.engine.once().get(&id).await.ok().flatten();
            let is_only_its = |child: &Arc<Object>| {
                let owners = child.items(&["metadata", "ownerReferences"]);
                child.is_controlled_by(owner) && owners.iter().all(|it| it["kind"] != "CompositeResourceDefinition")
            };
            effects.extend(child.filter(is_only_its).map(|child| {
                let mut after = (*child).clone();
                after.set(&["metadata", "deletionTimestamp"], self.engine.once().now());
                Effect {
                    write: Write::delete(&child),
                    before: Some(child),
                    after: Arc::new(after),
                    basis: Basis::Known,
                }
            }));
        }
        Ok(effects)
    }

    async fn show(&mut self, owner: Option<Id>, effect: Effect) -> Result<(), Error> {
        let id = effect.write.action.target();
        let (really, earlier) = (self.engine.really(&id).await?, self.shown.remove(&id));
        let after = match (&effect.write.action, &really) {
            (Action::Delete { .. }, _) => None,
            // What the server would fill in is noise in a new object.
            (Action::Apply { desired, .. } | Action::Create(desired), None) => Some((**desired).clone()),
            _ => Some(effect.on(earlier.and_then(|earlier| earlier.after).as_ref().or(really.as_deref()))),
        };
        self.shown.insert(id, Shown { write: effect.write, owner, after, basis: effect.basis });
        Ok(())
    }

    pub(super) async fn into_preview(mut self) -> Result<Preview, Error> {
        let mut preview = Preview::default();
        for (id, Shown { write, owner, after, basis }) in std::mem::take(&mut self.shown) {
            let really = self.engine.really(&id).await?.as_deref().cloned();
            let key = after.iter().chain(&really).find_map(|it| it.annotation(KEY_ANNOTATION)).map(str::to_owned);
            let is_orphaned = write.purpose.starts_with("orphan ");
            let [before, after] = [really, after].map(|object| object.map(|object| without_books(object, &id)));
            if (before == after && !is_orphaned) || owner.as_ref().is_some_and(audience::is_composition) {
                continue;
            }
            if before.is_none() && owner.is_none() && self.reconciles(&id.kind) && !audience::is_composition(&id) {
                self.note(format!("{id} is new, so the names that are generated under it will end differently."));
            }
            let mut change = Change::new(&write, before.as_ref(), after.as_ref(), basis);
            change.redact(&self.redactor);
            preview.entries.push(Entry { change, owner, key });
        }
        preview.entries.sort_by_key(|entry| entry.change.verb);
        for (id, (trial, _)) in std::mem::take(&mut self.runs).into_iter().filter(|(_, (_, concerned))| *concerned) {
            let now = self.engine.once().get(&id).await?;
            if now.as_ref().is_some_and(|now| now.is_paused()) {
                self.note(format!("{id} is paused, so its children stay as they are."));
            }
            let synced = now.and_then(|now| now.condition("Synced"));
            let unsynced =
                synced.filter(|it| !it.is_true() && !["ReconcilePaused", "ReconcileWaiting"].contains(&&*it.reason));
            let error = trial.result.err().as_ref().map(Failure::to_string).or(unsynced.map(|synced| synced.message));
            preview.owners += usize::from(!audience::is_composition(&id));
            let holds =
                trial.holds.into_iter().filter(|hold| error.as_ref().is_none_or(|it| !it.contains(&hold.reason)));
            preview.holds.extend(holds.map(|hold| (id.clone(), hold)));
            preview.errors.extend(error.map(|error| (id, self.redactor.redact(&error))));
        }
        if preview.entries.iter().any(|entry| entry.change.basis != Basis::Known) {
            self.note("The API server was not asked about what is estimated: that takes the right to write it.".into());
        }
        Ok(Preview { notes: self.notes.into_iter().collect(), ..preview })
    }
}

fn without_books(mut object: Object, id: &Id) -> Object {
    UNSHOWN.iter().for_each(|path| _ = object.remove(path));
    ["generation", "resourceVersion"].iter().for_each(|field| _ = object.remove(&["metadata", field]));
    object.set(&["apiVersion"], id.kind.api_version());
    object
}
