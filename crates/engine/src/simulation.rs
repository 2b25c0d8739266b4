//! A cluster as it would be after some writes, for controllers to go on in.
//!
//! A simulated engine is a dry one that watches nothing. It reads each thing once, and sees what is supposed in its place.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use flatplane_object::{Id, Kind, Object, Selector};
use flatplane_plan::{Basis, Hold, Plan, ReadError, Reader, Redactor, Write, diff};
use parking_lot::Mutex;
use prometheus_client::registry::Registry;

use crate::{Api, Controller, Engine, Failure, Forecast, Run, store::Interest};

/// An object's group, kind, namespace and name: the same at every version.
type Place = (String, String, Option<Arc<str>>, Arc<str>);

#[derive(Default)]
pub(crate) struct World {
    supposed: BTreeMap<Place, Option<Arc<Object>>>,
    pub(crate) read: HashMap<Id, Option<Arc<Object>>>,
    pub(crate) listed: HashMap<Selector, Vec<Arc<Object>>>,
    /// The last apply that the server was asked about for each object, and its answer.
    pub(crate) answers: HashMap<Id, [Arc<Object>; 2]>,
}

/// One write's effect.
#[derive(Clone, Debug)]
pub struct Effect {
    /// The write.
    pub write: Write,
    /// What it starts from. Only the difference to `after` counts, since others may have written the object too.
    pub before: Option<Arc<Object>>,
    /// What it leaves. A deleted object is left with a `deletionTimestamp`.
    pub after: Arc<Object>,
    /// How well that is known.
    pub basis: Basis,
}

/// One run, whose effects are not yet part of the simulated cluster.
pub struct Trial {
    /// In order.
    pub effects: Vec<Effect>,
    /// What it held back.
    pub holds: Vec<Hold>,
    /// How it ended.
    pub result: Result<(), Failure>,
    /// Knows the Secrets that it has met.
    pub redactor: Redactor,
    interests: HashSet<Interest>,
}

fn place(id: &Id) -> Place {
    (id.kind.group().to_owned(), id.kind.name().to_owned(), id.namespace.clone(), id.name.clone())
}

/// No conversion is made, which is right for all kinds but those with a webhook.
fn at_version(object: &Arc<Object>, kind: &Kind) -> Arc<Object> {
    let mut object = object.clone();
    if object.kind() != *kind {
        Arc::make_mut(&mut object).set(&["apiVersion"], kind.api_version());
    }
    object
}

impl World {
    /// What is supposed of `id`, if anything is.
    pub(crate) fn get(&self, id: &Id) -> Option<Option<Arc<Object>>> {
        Some(self.supposed.get(&place(id))?.as_ref().map(|object| at_version(object, &id.kind)))
    }

    /// What `selector` would choose, given what it `really` does.
    pub(crate) fn select(&self, selector: &Selector, mut really: Vec<Arc<Object>>) -> Vec<Arc<Object>> {
        really.retain(|object| !self.supposed.contains_key(&place(&object.id())));
        let first = place(&selector.kind.named(""));
        let of_kind = self.supposed.range(&first..).take_while(|(at, _)| (&at.0, &at.1) == (&first.0, &first.1));
        let chosen =
            of_kind.filter_map(|(_, it)| it.as_ref()).filter(|it| selector.matches(it.namespace(), &it.labels()));
        really.extend(chosen.map(|object| at_version(object, &selector.kind)));
        flatplane_plan::sort_listed(&mut really);
        really
    }
}

impl Effect {
    /// `object` with this effect.
    pub fn on(&self, object: Option<&Object>) -> Object {
        match self.before.as_deref().zip(object) {
            // A patch would lose a null, which an apply leaves of a map that it empties.
            Some((before, object)) if before != object => {
                diff::patched(object, &diff::merge_patch(before, &self.after))
            }
            _ => (*self.after).clone(),
        }
    }
}

impl Trial {
    /// Whether the run read `object`, or would have.
    pub fn concerns(&self, object: &Object) -> bool {
        let id = object.id();
        self.interests.iter().any(|interest| match interest {
            Interest::Object(read) => read.same_object(&id),
            Interest::Selection(selector) => {
                selector.kind.same_type(&id.kind) && selector.matches(object.namespace(), &object.labels())
            }
            Interest::Watch(_) | Interest::Type(_) => false,
        })
    }
}

impl Engine {
    /// A simulated engine. It is not run: [`Self::try_owner`] runs one controller once.
    pub fn simulated(api: Api) -> Self {
        Self::build(api, 1, &mut Registry::default(), Some(Forecast::default()), Some(Mutex::default()))
    }

    /// From now on `id` is this object, or is gone.
    pub fn suppose(&self, id: &Id, object: Option<Arc<Object>>) {
        self.0
            .world
            .iter()
            .zip([object])
            .for_each(|(world, object)| _ = world.lock().supposed.insert(place(id), object));
    }

    /// What `controller` would do for `owner`.
    pub async fn try_owner(&self, controller: &Arc<dyn Controller>, owner: &Id) -> Trial {
        let run = Run { owner: Some((owner.clone(), controller.clone())), ..self.once() };
        let result = match run.get(owner).await {
            Ok(Some(owner)) => controller.reconcile(&run, owner).await,
            other => other.map(drop).map_err(Failure::from),
        };
        run.into_trial(result)
    }

    /// What `plan` would do.
    pub async fn try_plan(&self, plan: &Plan) -> Trial {
        let run = self.once();
        let result = run.execute(plan).await.complaint().map_or(Ok(()), |complaint| Err(Failure::Error(complaint)));
        run.into_trial(result)
    }

    /// What `id` really is, whatever is supposed.
    pub async fn really(&self, id: &Id) -> Result<Option<Arc<Object>>, ReadError> {
        self.once().read_once(id).await
    }
}

impl Run {
    fn into_trial(self, result: Result<(), Failure>) -> Trial {
        let record = self.record.into_inner();
        Trial {
            effects: record.effects,
            holds: record.holds,
            result,
            redactor: record.draft.redactor,
            interests: record.interests,
        }
    }

    pub(crate) async fn simulated_get(&self, world: &Mutex<World>, id: &Id) -> Result<Option<Arc<Object>>, ReadError> {
        let supposed = world.lock().get(id);
        let found = if let Some(supposed) = supposed { supposed } else { self.read_once(id).await? };
        found.iter().for_each(|object| self.record.lock().draft.redactor.hide_secret(object));
        Ok(found)
    }

    pub(crate) async fn simulated_list(
        &self,
        world: &Mutex<World>,
        selector: &Selector,
    ) -> Result<Vec<Arc<Object>>, ReadError> {
        self.register(&selector.kind, Interest::Selection(selector.clone()));
        let known = world.lock().listed.get(selector).cloned();
        let really = if let Some(known) = known { known } else { self.select_really(selector, false).await? };
        let mut world = world.lock();
        let really = world.listed.entry(selector.clone()).or_insert(really).clone();
        let chosen = world.select(selector, really);
        chosen.iter().for_each(|object| self.record.lock().draft.redactor.hide_secret(object));
        Ok(chosen)
    }

    pub(crate) async fn read_once(&self, id: &Id) -> Result<Option<Arc<Object>>, ReadError> {
        let Some(world) = &self.engine.0.world else { return self.read_live(id).await };
        let known = world.lock().read.get(id).cloned();
        let found = if let Some(known) = known { known } else { self.read_live(id).await? };
        Ok(world.lock().read.entry(id.clone()).or_insert(found).clone())
    }
}
