//! The planner's invariants, over random histories: pipelines change their mind or fail, plans are cut off anywhere, and
//! others delete, hold, release and take children in between.
#![allow(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, reason = "tests fail by panicking")]

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use async_trait::async_trait;
use fastrand::Rng;
use flatplane_api::{composition::Step, xrd::Scope};
use flatplane_compose::{Definition, Functions, Planned, Recipe, names::KEY_ANNOTATION, plan_with};
use flatplane_function::{Error, Function, Ready, Request, Resource, Response, Severity};
use flatplane_object::{Id, Kind, Map, Object, Selector, object};
use flatplane_plan::{Action, ReadError, Reader};
use futures::FutureExt;
use serde_json::{Value, json};

const KEYS: [&str; 4] = ["a", "b", "c", "d"];
const REFERENCES: &[&str] = &["spec", "crossplane", "resourceRefs"];
const POLICY: &str = "flatplane.dev/deletion-policy";

/// A function that wants these children.
#[derive(Clone, Debug, Default)]
struct Wish {
    children: BTreeMap<&'static str, Object>,
    is_fatal: bool,
}

/// One composite, and the ConfigMaps of its namespace by name.
struct Cluster {
    composite: Object,
    maps: BTreeMap<String, Object>,
    made: usize,
    deleted: usize,
}

impl Wish {
    fn random(random: &mut Rng) -> Self {
        let mut children = BTreeMap::new();
        for (index, key) in KEYS.into_iter().enumerate() {
            let mut child =
                object! {"apiVersion": "v1", "kind": "ConfigMap", "data": {"v": random.u8(..2).to_string()}};
            match random.u8(..10) {
                0..3 => continue,
                3..5 => child.set(&["metadata", "name"], format!("fixed-{}", random.u8(..3))),
                5 => child.set(&["metadata", "annotations", POLICY], "Orphan"),
                6 if index > 0 => child.set(&["metadata", "annotations", "flatplane.dev/depends-on"], KEYS[index - 1]),
                _ => {}
            }
            children.insert(key, child);
        }
        Self { children, is_fatal: random.u8(..8) == 0 }
    }
}

#[async_trait]
impl Function for Wish {
    async fn run(&self, request: &Request) -> Result<Response, Error> {
        let mut response = Response::to(request);
        for (key, child) in &self.children {
            let resource = Resource { object: Arc::new(child.clone()), ready: Ready::True, ..Resource::default() };
            response.desired.resources.insert((*key).into(), resource);
        }
        if self.is_fatal {
            response.report(Severity::Fatal, "no");
        }
        Ok(response)
    }
}

#[async_trait]
impl Functions for Wish {
    async fn resolve<'a>(&'a self, _: &Step) -> Result<Box<dyn Function + 'a>, Error> {
        Ok(Box::new(self.clone()))
    }
}

#[async_trait]
impl Reader for Cluster {
    async fn get(&self, id: &Id) -> Result<Option<Arc<Object>>, ReadError> {
        Ok(self.maps.get(&*id.name).cloned().map(Arc::new))
    }

    async fn list(&self, selector: &Selector) -> Result<Vec<Arc<Object>>, ReadError> {
        panic!("nothing calls for a list of {}", selector.kind)
    }

    async fn is_namespaced(&self, _: &Kind) -> Result<Option<bool>, ReadError> {
        Ok(Some(true))
    }

    async fn openapi(&self, _: &Kind) -> Result<Option<Arc<Object>>, ReadError> {
        Ok(None)
    }
}

fn owner(name: &str) -> Object {
    object! {"apiVersion": "g/v1", "kind": "App", "metadata": {"name": name, "namespace": "ns", "uid": name}}
}

fn merge(into: &mut Value, patch: &Value) {
    match (into, patch) {
        (Value::Object(into), Value::Object(patch)) => {
            patch.iter().for_each(|(key, value)| merge(into.entry(key).or_insert(json!({})), value));
            into.retain(|_, value| !value.is_null());
        }
        (into, patch) => *into = patch.clone(),
    }
}

impl Cluster {
    fn plan(&self, wish: &Wish) -> Planned {
        let step = json!({"step": "only", "functionRef": {"name": "wish"}});
        let spec =
            json!({"compositeTypeRef": {"apiVersion": "g/v1", "kind": "App"}, "revision": 1, "pipeline": [step]});
        let recipe = Recipe { spec: serde_json::from_value(spec).unwrap(), annotations: Default::default() };
        let definition = Definition::new(&Object::default(), Scope::Namespaced);
        plan_with(self.composite.clone(), definition, &recipe, Map::new(), self, wish).now_or_never().unwrap()
    }

    fn own(&self) -> impl Iterator<Item = &Object> {
        self.maps.values().filter(|map| map.is_controlled_by(&self.composite))
    }

    /// Plans, and executes as the Executor does. Each write that `fails` ends the plan with its stage.
    fn reconcile(&mut self, wish: &Wish, mut fails: impl FnMut() -> bool) -> Planned {
        let planned = self.plan(wish);
        assert_eq!(format!("{:?}", planned.plan), format!("{:?}", self.plan(wish).plan), "the same state plans alike");
        assert!(!wish.is_fatal || planned.plan.stages.iter().all(Vec::is_empty), "a failed pipeline writes nothing");
        let mut applied = BTreeSet::new();
        for stage in &planned.plan.stages {
            let (done, failed): (Vec<_>, Vec<_>) = stage.iter().partition(|_| !fails());
            for write in &done {
                self.check_write(&write.action, wish, &applied);
                self.perform(&write.action);
                self.check_state();
            }
            if !failed.is_empty() {
                break;
            }
            applied.extend(done.iter().filter_map(|write| match &write.action {
                Action::Apply { desired, .. } => Some((desired.annotation(KEY_ANNOTATION)?, desired.name())),
                _ => None,
            }));
        }
        planned
    }

    /// `applied` has the key and the name of each child that an earlier stage has applied.
    fn check_write(&self, action: &Action, wish: &Wish, applied: &BTreeSet<(&str, &str)>) {
        let Some(live) = self.maps.get(&*action.target().name) else { return };
        assert_eq!(live.other_controller(&self.composite), None, "nothing is stolen");
        assert_eq!(action.live().map(|planned_from| planned_from.uid()), Some(live.uid()), "a write names its UID");
        if matches!(action, Action::Delete { .. }) {
            assert!(live.is_controlled_by(&self.composite), "only what is controlled is deleted");
            assert!(!wish.children.contains_key(live.annotation(KEY_ANNOTATION).unwrap()), "its key is wanted");
            assert!(applied.iter().all(|(_, name)| *name != live.name()), "another key wants it");
            assert!(applied.iter().map(|(key, _)| key).eq(wish.children.keys()), "every apply comes first");
            assert_ne!(live.annotation(POLICY), Some("Orphan"));
        }
    }

    fn check_state(&self) {
        let referred = Vec::from_iter(self.composite.items(REFERENCES).iter().map(|entry| &entry["name"]));
        assert!(self.own().all(|map| referred.contains(&&json!(map.name()))), "nothing leaks");
    }

    fn perform(&mut self, action: &Action) {
        let name = action.target().name.to_string();
        let mut written = match action {
            Action::Apply { desired, .. } if name == self.composite.name() => {
                for path in [REFERENCES, &["metadata", "annotations"]] {
                    self.composite.set_or_remove(path, desired.get(path).cloned());
                }
                return;
            }
            Action::Apply { desired, .. } | Action::Update { desired, .. } | Action::Create(desired) => {
                (**desired).clone()
            }
            Action::Patch { patch, .. } => {
                let mut value = self.maps[&name].as_value().clone();
                merge(&mut value, patch.as_value());
                Object::from_value(value).unwrap()
            }
            Action::Delete { .. } => {
                self.deleted += 1;
                return self.delete(&name);
            }
        };
        self.made += 1;
        written.set(&["metadata", "uid"], self.made.to_string());
        for field in ["uid", "finalizers", "deletionTimestamp"] {
            let kept = self.maps.get(&name).and_then(|live| live.get(&["metadata", field]));
            kept.into_iter().for_each(|value| written.set(&["metadata", field], value.clone()));
        }
        self.maps.insert(name, written);
    }

    fn delete(&mut self, name: &str) {
        self.maps.get_mut(name).unwrap().set(&["metadata", "deletionTimestamp"], "2026-01-01T00:00:00Z");
        self.maps.retain(|_, map| !map.is_deleting() || map.has_finalizer("hold"));
    }

    fn meddle(&mut self, random: &mut Rng) {
        let Some(name) = random.choice(self.maps.keys()).cloned() else { return };
        let map = self.maps.get_mut(&name).unwrap();
        match random.u8(..12) {
            0 | 1 => self.delete(&name),
            2 | 3 => map.add_finalizer("hold"),
            4 => self.release_all(),
            5 => drop(map.remove(&["metadata", "ownerReferences"])),
            6 => {
                map.remove(&["metadata", "ownerReferences"]);
                map.set_controller(&owner("other"));
            }
            _ => {}
        }
    }

    fn release_all(&mut self) {
        self.maps.values_mut().for_each(|map| map.remove_finalizer("hold"));
        self.maps.retain(|_, map| !map.is_deleting());
    }
}

/// Returns how many children were deleted, and whether the end could be checked.
fn history(seed: u64) -> (usize, bool) {
    let (mut random, mut wish) = (Rng::with_seed(seed), Wish::default());
    let mut cluster = Cluster { composite: owner("app"), maps: BTreeMap::new(), made: 0, deleted: 0 };
    for _ in 0..12 {
        if random.bool() {
            wish = Wish::random(&mut random);
        }
        cluster.reconcile(&wish, || random.u8(..6) == 0);
        cluster.meddle(&mut random);
    }

    // Left alone, it comes to have what is wanted, once each, unless it says why not.
    wish.is_fatal = false;
    cluster.release_all();
    let last = (0..2 * KEYS.len()).map(|_| cluster.reconcile(&wish, || false)).last().unwrap();
    let is_free = last.plan.holds.is_empty();
    if is_free {
        let mut keys = Vec::from_iter(cluster.own().map(|map| map.annotation(KEY_ANNOTATION).unwrap()));
        keys.sort_unstable();
        assert_eq!(keys, Vec::from_iter(wish.children.keys().copied()), "nothing doubles");
    }
    (cluster.deleted, is_free)
}

#[test]
fn no_history_leaks_doubles_steals_or_wrongly_deletes_a_child() {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse::<u64>().unwrap());
    let (first, cases) = (setting("FLATPLANE_TEST_SEED", 0), setting("FLATPLANE_TEST_CASES", 150));
    let (mut deleted, mut ends) = (0, 0);
    for seed in first..first + cases {
        let (count, is_free) = std::panic::catch_unwind(|| history(seed)).unwrap_or_else(|_| panic!("seed {seed}"));
        (deleted, ends) = (deleted + count as u64, ends + u64::from(is_free));
    }
    assert!(deleted > cases / 2 && ends > cases / 4, "the histories are too tame: {deleted} deletes, {ends} ends");
}
