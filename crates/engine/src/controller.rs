//! The [`Controller`] trait, and the loop that runs one for the owners of its kind.

use std::{
    collections::{HashMap, HashSet},
    panic::AssertUnwindSafe,
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use flatplane_object::{Id, Kind, Object};
use flatplane_plan::{Outcomes, ReadError, Reader};
use futures::{FutureExt, future::join};
use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use tracing::{Instrument, field::Empty};

use crate::{
    Breaker, Engine, Reconcile, Run, Subject,
    circuit::Circuits,
    events::{self, Told},
    executor::{Conflicts, Verdicts},
    journal::Journal,
    metrics::{Metrics, of_controller},
    pace::{Pace, Stir},
    queue::{Cause, Lane, Queue},
    run::Record,
    seat::{Seat, Seats},
};

/// Brings the objects of one kind, its owners, to what they ask for.
#[async_trait]
pub trait Controller: Send + Sync + 'static {
    /// Its name in logs, metrics and events. No two that run at once share one.
    fn name(&self) -> &str;

    /// The kind of its owners.
    fn kind(&self) -> Kind;

    /// Whether its work belongs to no object. It then has one owner, which is made up, as is its kind, and no events.
    fn is_standalone(&self) -> bool {
        false
    }

    /// Whether the engine is ready only while it watches this controller's kind.
    fn is_vital(&self) -> bool {
        !self.is_standalone()
    }

    /// Whether the brake stops it.
    fn heeds_brake(&self) -> bool {
        true
    }

    /// Whether an owner wakes when something of this kind that it read changes. Other kinds are read live.
    fn follows(&self, _kind: &Kind) -> bool {
        true
    }

    /// The terms on which an owner's wakes are delayed while something keeps changing.
    fn breaker(&self) -> Option<Breaker> {
        None
    }

    /// Plans for one owner and executes the plan.
    async fn reconcile(&self, run: &Run, owner: Arc<Object>) -> Result<(), Failure>;

    /// Lets go of whatever was kept for an owner that no longer exists.
    fn forget(&self, _engine: &Engine, _owner: &Id) {}
}

/// Why a run did not finish its work.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// Its plan was stale. It is repeated at once, and nobody is told.
    #[error("the plan was stale")]
    Conflict,
    /// Anything else. It is repeated with back-off, or as soon as something that it read changes.
    #[error("{0}")]
    Error(String),
}

impl Failure {
    /// The failure among `outcomes`, if there is one.
    pub fn check(outcomes: &Outcomes) -> Result<(), Self> {
        if outcomes.conflicted() {
            return Err(Self::Conflict);
        }
        outcomes.complaint().map_or(Ok(()), |complaint| Err(Self::Error(complaint)))
    }
}

impl From<ReadError> for Failure {
    fn from(error: ReadError) -> Self {
        Self::Error(error.to_string())
    }
}

/// A controller at work.
pub(crate) struct Worker {
    pub(crate) controller: Arc<dyn Controller>,
    pub(crate) queue: Arc<Queue>,
    pub(crate) stop: CancellationToken,
    pub(crate) journal: Journal,
    memories: Mutex<HashMap<Id, Memory>>,
    /// When it started, as metadata has the time.
    since: String,
}

/// What outlasts a run. Each run renews what matters, so losing it during one costs some dry runs and nothing else.
#[derive(Default)]
struct Memory {
    uid: String,
    pace: Pace,
    told: Told,
    verdicts: Verdicts,
    conflicts: Conflicts,
    last_error: Option<String>,
    /// Whether the Store still follows what the run before the last one read.
    has_older_interests: bool,
    /// Waits for a change to what the last run read outside the cluster.
    waiter: Option<AbortOnDropHandle<()>>,
}

impl Worker {
    pub(crate) fn new(controller: Arc<dyn Controller>, metrics: &Metrics) -> Arc<Self> {
        let circuits = Circuits::new(controller.breaker().map(|breaker| (breaker, metrics.circuit(controller.name()))));
        Arc::new(Self {
            controller,
            queue: Arc::new(Queue::new(circuits)),
            stop: CancellationToken::new(),
            journal: Journal::default(),
            memories: Mutex::default(),
            since: format!("{:.0}", jiff::Timestamp::now()),
        })
    }

    /// Runs the owners that come due, up to `concurrency` at once, until stopped.
    pub(crate) async fn dispatch(self: Arc<Self>, engine: Engine, concurrency: usize) {
        let [bulk, fresh] = Seats::new(concurrency).map(|seats| self.serve(&engine, seats));
        engine.0.stop.run_until_cancelled(self.stop.run_until_cancelled(join(bulk, fresh))).await;
    }

    async fn serve(self: &Arc<Self>, engine: &Engine, seats: Seats) {
        loop {
            let (owner, seat) = seats.fill(self.queue.next(seats.lane)).await;
            if self.controller.heeds_brake() {
                engine.0.brake.lets_run().await;
            }
            let span = tracing::warn_span!(parent: None, "reconcile", controller = self.controller.name(), %owner, otel.status_code = Empty);
            let run = self.clone().run(engine.clone(), owner.clone(), seat).instrument(span);
            let (stop, store) = (self.stop.clone(), engine.0.store.clone());
            // A run must not outlive its controller: a successor may be at work on the same owner.
            engine.0.tasks.spawn(async move {
                if stop.run_until_cancelled(run).await.is_none() {
                    store.abandon(&owner);
                }
            });
        }
    }

    async fn run(self: Arc<Self>, engine: Engine, id: Id, seat: Seat) {
        let (began, at, woken) = (Instant::now(), jiff::Timestamp::now(), self.queue.take_woken(&id));
        let (owner, lane) = (Some((id.clone(), self.controller.clone())), seat.lane);
        let run = Run { engine: engine.clone(), owner, record: Mutex::default(), seat };
        let mut memory = self.memories.lock().remove(&id).unwrap_or_default();
        if woken.while_due {
            memory.pace.forget_echoes();
        }
        let standalone = self.controller.is_standalone();
        let owner = if standalone { Ok(Some(Arc::new(Object::new(&id)))) } else { run.get(&id).await };
        let result = match owner {
            Ok(Some(owner)) => self.reconcile(&run, owner, &mut memory).await,
            Ok(None) | Err(ReadError::UnknownKind(_)) => {
                self.controller.forget(&engine, &id);
                self.journal.forget(&id);
                engine.0.forecast.iter().for_each(|forecast| forecast.forget(self.controller.name(), Some(&id)));
                engine.0.store.settle(&id, &HashSet::new());
                self.queue.circuits(|circuits| circuits.forget(&id));
                return self.queue.finish(&id, |causes, _| ((!causes.is_empty()).then_some(Duration::ZERO), lane));
            }
            Err(error) => Err(error.into()),
        };
        self.report(&engine, &result, &mut memory, began);

        let mut record = run.record.into_inner();
        if let Some(forecast) = &engine.0.forecast {
            let subject =
                Subject { controller: self.controller.name().into(), owner: (!standalone).then(|| id.clone()) };
            forecast.conclude(subject, std::mem::take(&mut record.draft), &result, record.deadline);
        }
        let failure = result.as_ref().err().map(ToString::to_string);
        let (took, wakes) = (began.elapsed(), woken.by);
        self.journal.add(&id, Reconcile { began: at, took, wakes, failure, ..std::mem::take(&mut record.journal) });
        // What the brake has held is tried again when that is released, and not before.
        let result = if record.is_braked { Ok(()) } else { result };
        memory.pace.allow_for(record.holds.len());
        memory.waiter = std::mem::take(&mut record.outside).wake(&self.queue, &id);
        // A run that only moves its owner to a new revision reads no child, and the next would have to fetch them all.
        let is_followed = result == Err(Failure::Conflict) || record.has_written(&id);
        memory.has_older_interests = is_followed && !memory.has_older_interests;
        if !memory.has_older_interests {
            engine.0.store.settle(&id, &record.interests);
        }
        self.queue.finish(&id, |causes, circuits| {
            // What its own writes call for is more of the same work, and stays in its lane. After a failure it is a retry.
            let lane = if matches!(result, Err(Failure::Error(_))) { Lane::Bulk } else { lane };
            let stirs = causes.iter().map(|(cause, asked)| match stir(&id, cause, &record, circuits) {
                Stir::Outside => (Stir::Outside, *asked),
                other => (other, lane),
            });
            let repeat = record.must_repeat.then_some((Stir::Outside, Lane::Fresh));
            let (stir, lane) = stirs.chain(repeat).max().unwrap_or((Stir::Nothing, lane));
            let delay = memory.pace.next(&result, record.deadline, stir);
            if memory.pace.spins() {
                let own = causes.into_keys().filter(|cause| record.stir(cause) == Stir::OwnWrite);
                // A child says more than the owner's status, which may only follow it.
                let culprit = own.filter_map(Cause::into_edit).min_by_key(|edit| (edit.id == id, edit.id.clone()));
                culprit.into_iter().for_each(|culprit| circuits.open(&id, culprit));
            }
            if memory.pace.began_to_spin() {
                tracing::warn!(
                    "every run writes something new, so runs are slowed; does a function's output keep changing?"
                );
            }
            self.memories.lock().insert(id.clone(), memory);
            (delay, lane)
        });
    }

    async fn reconcile(&self, run: &Run, owner: Arc<Object>, memory: &mut Memory) -> Result<(), Failure> {
        let is_real = !self.controller.is_standalone();
        if memory.uid != owner.uid() {
            self.queue.circuits(|circuits| circuits.forget(&owner.id()));
            *memory = Memory { uid: owner.uid().to_owned(), ..Memory::default() };
        }
        {
            let mut record = run.record.lock();
            (record.owner, record.conflicts) = (is_real.then(|| owner.clone()), memory.conflicts);
            record.verdicts = std::mem::take(&mut memory.verdicts);
        }
        let reconcile = AssertUnwindSafe(self.controller.reconcile(run, owner.clone())).catch_unwind();
        let result = reconcile.await.unwrap_or_else(|_| Err(Failure::Error("the reconcile panicked".to_owned())));

        let events = {
            let mut record = run.record.lock();
            memory.verdicts = std::mem::take(&mut record.verdicts).hand_on(result.is_ok());
            memory.conflicts = record.conflicts.hand_on();
            let events = std::mem::take(&mut record.events);
            // A stale plan that changed nothing has nothing to tell.
            if result == Err(Failure::Conflict) && !record.wrote {
                Vec::new()
            } else {
                // No process before this one can have told of an owner that is younger.
                let is_young = owner.text(&["metadata", "creationTimestamp"]) >= Some(&self.since);
                memory.told.news(events, record.wrote || is_young)
            }
        };
        if is_real && !events.is_empty() && !run.is_dry() {
            run.seat.wait_for_server(events::publish(run, self.controller.name(), &owner, &events)).await;
        }
        result
    }

    fn report(&self, engine: &Engine, result: &Result<(), Failure>, memory: &mut Memory, began: Instant) {
        let outcome = match result {
            Ok(()) => {
                memory.last_error = None;
                "success"
            }
            Err(Failure::Conflict) => "requeue",
            Err(Failure::Error(error)) => {
                if memory.last_error.replace(error.clone()).as_ref() != Some(error) && !engine.is_dry() {
                    tracing::warn!("{error}");
                }
                "error"
            }
        };
        if outcome == "error" {
            tracing::Span::current().record("otel.status_code", "error");
        }
        tracing::debug!(outcome, took = ?began.elapsed(), "reconciled");
        let metrics = &engine.0.metrics;
        let mut labels = of_controller(self.controller.name());
        metrics.reconcile_errors.get_or_create(&labels).inc_by(u64::from(outcome == "error"));
        metrics.reconcile_time.get_or_create(&labels).observe(began.elapsed().as_secs_f64());
        labels.push(("result", outcome.to_owned()));
        metrics.reconciles.get_or_create(&labels).inc();
    }
}

/// What a wake that came during a run amounts to. An edit that the breaker holds is left to its timer.
fn stir(owner: &Id, cause: &Cause, record: &Record, circuits: &mut Circuits) -> Stir {
    match (record.stir(cause), cause) {
        (Stir::Nothing | Stir::Outside, Cause::Edited(edit)) if !circuits.admits(owner, edit) => Stir::Nothing,
        (stir, _) => stir,
    }
}
