//! A cluster whose engine talks through the proxy, and the rounds that are run on it.

use std::{
    fs,
    ops::Deref,
    process::Command,
    sync::{Mutex, OnceLock},
    thread,
};

use flatplane_object::{Id, Kind, Object};
use flatplane_test_support::registry::{Guard, Registry};
use rustix::process::Signal;
use serde_json::json;

use super::{
    census::{Census, POKE},
    cycles::{self, CYCLES, Cycle},
    proxy::{Fault, Proxy},
};
use crate::harness::*;

/// What the trials of a round share.
pub(super) struct Stage {
    pub(super) world: World,
    pub(super) registry: Registry,
    proxy: Proxy,
}

pub(super) struct Rig {
    stage: Stage,
    engine: Engine,
    /// How each life cycle ends when it is left alone, and how many writes that takes.
    undisturbed: Vec<(Census, usize)>,
    trials: usize,
}

/// One run of one life cycle.
pub(super) struct Trial<'a> {
    pub(super) stage: &'a Stage,
    /// Each object of the trial mentions it.
    pub(super) name: String,
    cycle: &'a Cycle,
    aim: Option<(Fault, usize)>,
    owner: OnceLock<Id>,
    /// What there was when it began, and whatever the life cycle has seen since.
    seen: Mutex<Vec<Object>>,
}

impl Deref for Trial<'_> {
    type Target = World;

    fn deref(&self) -> &World {
        &self.stage.world
    }
}

impl Trial<'_> {
    /// Ends the preparation. From here on the writes count.
    pub(super) fn begin(&self, owner: &Id) {
        self.owner.set(owner.clone()).unwrap();
        let objects = self.objects();
        self.seen.lock().unwrap().extend(objects);
        self.stage.proxy.arm(&self.name, self.aim);
    }

    fn objects(&self) -> Vec<Object> {
        let lists = (self.cycle.kinds)(self).into_iter().flat_map(|kind| {
            // The items of a built-in kind's list come without their type.
            self.list(&kind, None, "").into_iter().map(move |mut object| {
                object.set(&["apiVersion"], kind.api_version());
                object.set(&["kind"], kind.name());
                object
            })
        });
        lists.filter(|object| self.owns(object)).collect()
    }

    /// A shared object can mention the trial too, as the activation policy does in its status.
    fn owns(&self, object: &Object) -> bool {
        object.as_value()["metadata"].to_string().contains(&self.name)
    }

    fn census(&self) -> Census {
        let mut earlier = self.seen.lock().unwrap().clone();
        earlier.extend(self.stage.proxy.record(&self.name, |record| record.answers.clone()).unwrap());
        earlier.retain(|object| self.owns(object));
        Census::of(&self.objects(), &earlier)
    }

    fn writes(&self) -> Vec<String> {
        self.stage.proxy.record(&self.name, |record| record.writes.clone()).unwrap_or_default()
    }

    fn wait_until_it_is(&self, expected: &Census) {
        let _story = Story(self);
        until(|| self.census().differences(expected), Vec::is_empty);
    }

    /// Deletes what it has made, so that the last round is as quick as the first.
    fn clear(&self) {
        let is_root = |object: &&Object| object.items(&["metadata", "ownerReferences"]).is_empty();
        let roots: Vec<Id> = self.objects().iter().filter(is_root).map(Object::id).collect();
        roots.iter().for_each(|root| self.try_delete(root));
        roots.iter().for_each(|root| self.gone(root));
    }
}

/// Tells what was written, if the trial fails.
struct Story<'a>(&'a Trial<'a>);

impl Drop for Story<'_> {
    fn drop(&mut self) {
        let Trial { name, cycle, aim, .. } = self.0;
        if thread::panicking() {
            eprintln!("\n{name}, {} with {aim:?}, wrote:\n  {}", cycle.name, self.0.writes().join("\n  "));
        }
    }
}

impl Rig {
    pub(super) fn start(name: &str) -> Self {
        let (plane, registry) = (Plane::start(name), block_on(Registry::start(Guard::Plain)));
        let proxy = Proxy::start(&plane.kube);
        fs::write(plane.dir.join("proxied"), proxy.kubeconfig()).unwrap();
        let engine = start_engine(&plane, &registry);
        engine.wait_until_leading();
        let stage = Stage { world: World::on(&plane, "faults"), registry, proxy };
        cycles::prepare(&stage.world);
        let mut rig = Self { stage, engine, undisturbed: Vec::new(), trials: 0 };
        rig.round(None, &[Some(0); CYCLES.len()], 0);
        rig
    }

    /// How many writes each life cycle takes when it is left alone.
    pub(super) fn usual_writes(&self) -> impl Iterator<Item = usize> {
        self.undisturbed.iter().map(|(_, writes)| *writes)
    }

    /// Runs each life cycle that has a write to be disturbed at, and says of each whether it got that far.
    pub(super) fn round(&mut self, fault: Option<Fault>, writes: &[Option<usize>], seed: u64) -> Vec<bool> {
        let Self { stage, engine, undisturbed, trials: count } = self;
        let stage = &*stage;
        let mut trial = |(index, write): (usize, &Option<usize>)| {
            let (cycle, aim) = (&CYCLES[index], fault.zip(Some((*write)?)));
            *count += 1;
            let (name, owner, seen) = (format!("trial{count:05}"), OnceLock::new(), Mutex::default());
            Some((index, Trial { stage, name, cycle, aim, owner, seen }))
        };
        let trials: Vec<(usize, Trial<'_>)> = writes.iter().enumerate().filter_map(&mut trial).collect();
        let mut paused = None;
        thread::scope(|scope| {
            let threads = Vec::from_iter(trials.iter().map(|(index, trial)| {
                let expected = undisturbed.get(*index);
                let run = move || {
                    let story = Story(trial);
                    (trial.cycle.run)(trial);
                    drop(story);
                    expected.inspect(|(expected, _)| trial.wait_until_it_is(expected));
                };
                (trial, thread::Builder::new().name(trial.name.clone()).spawn_scoped(scope, run).unwrap())
            }));
            let is_poised = |trial: &Trial<'_>| stage.proxy.record(&trial.name, |it| it.is_poised) == Some(true);
            until(|| threads.iter().all(|(trial, thread)| thread.is_finished() || is_poised(trial)), |all| *all);
            let owners: Vec<&Id> = trials.iter().filter_map(|(_, trial)| trial.owner.get()).collect();
            paused = stage.strike(fault, engine, &owners, seed);
        });
        stage.rest(engine);
        if let Some(mut old) = paused {
            let (_, before) = stage.proxy.traffic();
            old.process.signal(Signal::CONT);
            assert!(!old.process.exit().success());
            assert_mentions(&old.process.output(), &["lost the lease"]);
            assert_eq!(stage.proxy.traffic().1, before, "the old leader has written");
        }

        let mut struck = vec![false; CYCLES.len()];
        for (index, trial) in &trials {
            match undisturbed.get(*index) {
                Some((expected, _)) => trial.wait_until_it_is(expected),
                None => undisturbed.push((trial.census(), trial.writes().len())),
            }
            struck[*index] = stage.proxy.record(&trial.name, |record| record.struck.is_some()).unwrap();
        }
        stage.proxy.forget_trials();
        thread::scope(|scope| trials.iter().for_each(|(_, trial)| drop(scope.spawn(|| trial.clear()))));
        struck
    }
}

impl Stage {
    /// Does what the held writes wait for. Returns the old leader, if that is now paused.
    fn strike(&self, fault: Option<Fault>, engine: &mut Engine, owners: &[&Id], seed: u64) -> Option<Engine> {
        let (plane, world) = (&self.world.plane, &self.world);
        match fault {
            Some(Fault::KillBefore | Fault::KillAfter) => {
                engine.process.signal(Signal::KILL);
                engine.process.exit();
                self.proxy.disarm().cancel();
                // Nothing is learnt by waiting for them to expire.
                let leases = Kind::new("coordination.k8s.io/v1", "Lease");
                for lease in ["crossplane-leader-election-core", "flatplane-serverless"] {
                    world.try_delete(&leases.in_namespace(Some("crossplane-system"), lease));
                }
                *engine = start_engine(plane, &self.registry);
            }
            Some(fault) if fault.is_of_watches() => {
                self.proxy.silence_watches(seed);
                self.proxy.disarm().cancel();
                self.rest(engine);
                // An owner that is woken now plans from what is stale.
                let poke = json!({"metadata": {"annotations": {POKE: seed.to_string()}}});
                owners.iter().for_each(|owner| drop(world.try_patch(owner, &poke)));
                self.rest(engine);
                self.proxy.end_silence(fault);
            }
            Some(Fault::RestartServer) => {
                let (_patience, mut cluster) = (world.hold_requests(), plane.cluster.lock().unwrap());
                block_on(cluster.stop_api_server());
                self.proxy.disarm().cancel();
                block_on(cluster.start_api_server()).unwrap();
            }
            Some(Fault::PauseLeader) => {
                engine.process.signal(Signal::STOP);
                self.proxy.disarm().cancel();
                let old = std::mem::replace(engine, start_engine(plane, &self.registry));
                engine.wait_until_leading();
                return Some(old);
            }
            _ => self.proxy.disarm().cancel(),
        }
        None
    }

    /// Waits until the engine has nothing due, and has sent nothing since the last look.
    fn rest(&self, engine: &Engine) {
        let mut last = None;
        eventually(|| {
            engine.wait_until_idle("");
            let now = Some(self.proxy.traffic());
            if std::mem::replace(&mut last, now) == now { Ok(()) } else { Err("the engine keeps sending requests") }
        });
    }
}

fn start_engine(plane: &Plane, registry: &Registry) -> Engine {
    let mut command = Command::new(binary());
    command.args(["core", "start", "--debug", "--kubeconfig=proxied", "--serverless", "--bind-address=127.0.0.1"]);
    command.args(["--health-probe-port=0", "--metrics-port=0", "--insecure-registry", registry.host()]);
    command.envs(own_cache(&plane.dir));
    Engine::of(Process::spawn(&plane.dir, command))
}
