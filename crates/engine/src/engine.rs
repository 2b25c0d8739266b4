//! The engine's life: election, start, the controllers that run, and shutdown.

use std::{
    collections::HashMap,
    convert::Infallible,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use flatplane_object::{Id, Kind, Labels};
use parking_lot::Mutex;
use prometheus_client::registry::Registry;
use tokio::{sync::watch, time::timeout};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    Api, Candidate, Controller, Failure, Forecast, Health, LeaseLost, Outlook, Reconcile, Run,
    brake::Brake,
    controller::Worker,
    executor::Gate,
    lease::{Election, Fence},
    metrics::{Levels, Metrics, of_controller},
    queue::{Cause, Lane, Queues},
    seat::Seat,
    simulation::World,
    store::{Interest, Store},
};

/// How long a shutdown waits for runs to end, and then for the lease to be released. A run can be cut off anywhere.
const GRACE: Duration = Duration::from_secs(5);

/// Watches, queues and writes for a set of controllers. Cheap to clone.
#[derive(Clone)]
pub struct Engine(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) api: Api,
    pub(crate) store: Arc<Store>,
    pub(crate) fence: Fence,
    /// A dry engine's writes go here.
    pub(crate) forecast: Option<Forecast>,
    /// What a simulated engine supposes.
    pub(crate) world: Option<Mutex<World>>,
    pub(crate) brake: Brake,
    pub(crate) metrics: Metrics,
    pub(crate) gate: Gate,
    pub(crate) tasks: TaskTracker,
    /// Whether events are kept out of the namespace `default`.
    pub(crate) restricts_events: AtomicBool,
    /// Whether the controllers that it was run with are all at work.
    pub(crate) has_started: AtomicBool,
    pub(crate) queues: Arc<Queues>,
    workers: Mutex<HashMap<String, Arc<Worker>>>,
    concurrency: usize,
    phase: watch::Sender<Phase>,
    /// Ends the starting of runs. Those under way go on.
    pub(crate) stop: CancellationToken,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Phase {
    /// Not ready, and why.
    Starting(String),
    /// Ready to take over from the leader.
    Standby,
    /// Ready while these kinds are watched.
    Leading(Vec<Kind>),
}

impl Shared {
    /// Each controller's name, and how many of its owners are due and running.
    pub(crate) fn loads(&self) -> Vec<(String, [usize; 2])> {
        self.workers.lock().iter().map(|(name, worker)| (name.clone(), worker.queue.load())).collect()
    }

    pub(crate) fn controllers(&self) -> Vec<Arc<dyn Controller>> {
        self.workers.lock().values().map(|worker| worker.controller.clone()).collect()
    }
}

impl Engine {
    /// An engine whose controllers each run up to `concurrency` owners at once. It does nothing until it is run.
    pub fn new(api: Api, concurrency: usize, registry: &mut Registry) -> Self {
        Self::with(api, concurrency, registry, None)
    }

    /// The same, but with a `forecast` it is dry: it stands for no election, and notes its writes there.
    pub fn with(api: Api, concurrency: usize, registry: &mut Registry, forecast: Option<Forecast>) -> Self {
        Self::build(api, concurrency, registry, forecast, None)
    }

    pub(crate) fn build(
        api: Api,
        concurrency: usize,
        registry: &mut Registry,
        forecast: Option<Forecast>,
        world: Option<Mutex<World>>,
    ) -> Self {
        let (metrics, queues) = (Metrics::new(registry), Arc::<Queues>::default());
        let shared = Arc::new(Shared {
            store: Store::new(api.clone(), queues.clone(), metrics.clone()),
            api,
            fence: Fence::default(),
            forecast,
            world,
            brake: Brake::new(),
            metrics,
            gate: Gate::new(),
            tasks: TaskTracker::new(),
            restricts_events: AtomicBool::new(false),
            has_started: AtomicBool::new(false),
            queues,
            workers: Mutex::default(),
            concurrency,
            phase: watch::Sender::new(Phase::Starting("starting".to_owned())),
            stop: CancellationToken::new(),
        });
        registry.register_collector(Box::new(Levels(Arc::downgrade(&shared))));
        Self(shared)
    }

    /// Wins the election if there is a `candidate`, awaits `set_up`, and runs `controllers` until `stop`.
    pub async fn run(
        &self,
        candidate: Option<Candidate>,
        set_up: impl Future<Output = ()>,
        controllers: Vec<Arc<dyn Controller>>,
        stop: &CancellationToken,
    ) -> Result<(), LeaseLost> {
        let (shared, candidate) = (&self.0, candidate.filter(|_| !self.is_dry()));
        let mut election =
            candidate.map(|candidate| Election::new(shared.api.clone(), shared.fence.clone(), candidate));
        let lead = async {
            match &mut election {
                Some(election) => {
                    election
                        .acquire(|state| {
                            drop(shared.phase.send_replace(state.map_or_else(Phase::Starting, |()| Phase::Standby)))
                        })
                        .await;
                    tracing::info!("became the leader");
                    tokio::select! {
                        lost = election.hold() => Err(lost),
                        never = self.lead(set_up, controllers) => match never {},
                    }
                }
                None => {
                    shared.fence.open();
                    match self.lead(set_up, controllers).await {}
                }
            }
        };
        let result = stop.run_until_cancelled(lead).await.unwrap_or(Ok(()));

        shared.phase.send_replace(Phase::Starting("stopping".to_owned()));
        shared.stop.cancel();
        shared.tasks.close();
        if result.is_ok() && timeout(GRACE, shared.tasks.wait()).await.is_err() {
            tracing::warn!(runs = shared.tasks.len(), "stopping without waiting any longer for runs to end");
        }
        let led = shared.fence.is_open();
        shared.fence.close();
        shared.metrics.leader.set(0);
        shared.store.close();
        if let Some(election) = election.filter(|_| led)
            && !matches!(timeout(GRACE, election.release()).await, Ok(Ok(())))
        {
            tracing::warn!("cannot release the lease; the next leader starts when it expires");
        }
        result
    }

    async fn lead(&self, set_up: impl Future<Output = ()>, controllers: Vec<Arc<dyn Controller>>) -> Infallible {
        let shared = &self.0;
        shared.metrics.leader.set((!self.is_dry()).into());
        shared.phase.send_replace(Phase::Starting("setting up".to_owned()));
        set_up.await;

        // The catalog lives on this watch, which no owner holds and so never stops.
        shared.store.register(&Kind::crd().named(""), &Interest::Watch(Kind::crd()));
        let mut kinds = vec![Kind::crd()];
        kinds.extend(controllers.iter().filter(|controller| controller.is_vital()).map(|controller| controller.kind()));
        shared.phase.send_replace(Phase::Leading(kinds));
        self.until(|| matches!(shared.store.health(&Kind::crd()), Health::Watching)).await;
        controllers.into_iter().for_each(|controller| self.start(controller));
        shared.has_started.store(true, Ordering::Release);
        std::future::pending().await
    }

    /// Repeats a step of the set-up until it says that it is done, since an API server that is away may be back soon.
    /// `purpose` is worded to follow "cannot". A dry engine changes nothing, and so tries once.
    pub async fn persist<F: Future<Output = Result<bool, Failure>>>(&self, purpose: &str, attempt: impl Fn() -> F) {
        let mut pause = Duration::from_millis(20);
        loop {
            match (attempt().await, &self.0.forecast) {
                (Ok(true), _) | (Ok(false), Some(_)) => return,
                (Ok(false) | Err(Failure::Conflict), _) => {}
                (Err(error), None) => self.report_setup(format!("cannot {purpose}: {error}")),
                (Err(error), Some(forecast)) => {
                    let doubts = vec![format!("cannot {purpose}: {error}")];
                    return forecast.amend_set_up(Outlook { doubts, ..Outlook::default() });
                }
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(Duration::from_secs(5));
        }
    }

    /// Whether it notes its writes in place of making them.
    pub fn is_dry(&self) -> bool {
        self.0.forecast.is_some()
    }

    /// Says what holds up the set-up, in the log and as the reason for not being ready.
    pub fn report_setup(&self, trouble: String) {
        if self.0.phase.send_replace(Phase::Starting(trouble.clone())) != Phase::Starting(trouble.clone()) {
            tracing::warn!("{trouble}");
        }
    }

    /// Whether the engine does its job, or stands by to; and if not, why. A composite's own troubles do not count.
    pub fn readiness(&self) -> Result<(), String> {
        let phase = self.0.phase.borrow().clone();
        match phase {
            Phase::Starting(reason) => Err(reason),
            Phase::Standby => Ok(()),
            Phase::Leading(kinds) => kinds.iter().try_for_each(|kind| match self.0.store.health(kind) {
                Health::Watching => Ok(()),
                Health::Starting => Err(format!("the watch on {kind} has not synced")),
                Health::Interrupted(reason) | Health::Refused(reason) => Err(reason),
            }),
        }
    }

    /// Returns once the engine leads and its controllers' kinds have synced.
    pub async fn leading(&self) {
        self.until(|| !self.0.workers.lock().is_empty() && self.readiness().is_ok()).await;
    }

    async fn until(&self, condition: impl Fn() -> bool) {
        loop {
            let changed = self.0.store.health_changed.notified();
            if condition() {
                return;
            }
            changed.await;
        }
    }

    /// Starts a controller. One of the same name goes on if it is for the same kind, and is stopped if not.
    pub fn start(&self, controller: Arc<dyn Controller>) {
        let (shared, kind) = (&self.0, controller.kind());
        let running = shared.workers.lock().get(controller.name()).map(|worker| worker.controller.kind());
        if running.as_ref() == Some(&kind) {
            return;
        }
        self.stop(controller.name());
        tracing::debug!(controller = controller.name(), "starting a controller");
        shared.metrics.controllers_started.get_or_create(&of_controller(controller.name())).inc();
        let worker = Worker::new(controller, &shared.metrics);
        shared.workers.lock().insert(worker.controller.name().to_owned(), worker.clone());
        shared.queues.0.write().insert(kind.clone(), worker.queue.clone());
        if worker.controller.is_standalone() {
            worker.queue.wake(&kind.named(worker.controller.name()), Cause::Other, Lane::Fresh);
        } else {
            shared.store.manage(&kind);
        }
        shared.tasks.spawn(worker.dispatch(self.clone(), shared.concurrency));
    }

    /// Stops the controller of this name, if it runs.
    pub fn stop(&self, name: &str) {
        let Some(worker) = self.0.workers.lock().remove(name) else { return };
        tracing::debug!(controller = name, "stopping a controller");
        self.0.metrics.controllers_stopped.get_or_create(&of_controller(name)).inc();
        let kind = worker.controller.kind();
        worker.stop.cancel();
        self.0.forecast.iter().for_each(|forecast| forecast.forget(name, None));
        self.0.queues.0.write().remove(&kind);
        self.0.store.unmanage(&kind);
    }

    /// Wakes the `chosen` among the owners whose last run read `id`, and returns how many those are.
    pub fn wake_readers(&self, id: &Id, chosen: impl Fn(&Id, &Labels) -> bool) -> usize {
        self.0.store.wake_readers(id, chosen)
    }

    /// The last reconciles of `owner`, at whichever version it is reconciled, the oldest first.
    pub fn journal(&self, owner: &Id) -> Vec<Reconcile> {
        let workers = self.0.workers.lock();
        let own =
            workers.values().map(|worker| (worker, worker.controller.kind())).filter(|it| it.1.same_type(&owner.kind));
        own.flat_map(|(worker, kind)| worker.journal.of(&Id { kind, ..owner.clone() })).collect()
    }

    /// Records no event in the namespace `default`, which is where those of cluster-scoped objects go.
    pub fn restrict_events(&self) {
        self.0.restricts_events.store(true, Ordering::Relaxed);
    }

    /// A run for work that is done once and has no owner. It reads live.
    pub fn once(&self) -> Run {
        Run { engine: self.clone(), owner: None, record: Mutex::default(), seat: Seat::default() }
    }

    /// Lets [`Self::once`] write although the engine does not run, and so has no lease.
    pub fn allow_writes(&self) {
        self.0.fence.open();
    }
}
