//! Plans a composite that intercepts have chosen.

use std::sync::Arc;

use async_trait::async_trait;
use flatplane_api::{composition::Step, function};
use flatplane_compose::{Definition, Functions, Interception, Planned};
use flatplane_engine::{Failure, Run};
use flatplane_function::{Error, Function, State};
use flatplane_object::Object;
use flatplane_plan::Reader;
use parking_lot::Mutex;

use super::{
    Session, Table,
    call::{Answerer, Intercepted},
    snapshot::Snapshot,
};
use crate::functions::ForRun;

/// One run of one composite.
pub(crate) struct Diversion<'a> {
    pub(super) run: &'a Run,
    pub(super) table: &'a Table,
    pub(super) composite: Arc<Object>,
    pub(super) snapshot: Snapshot<'a>,
    pub(super) usual: ForRun<'a>,
    pub(super) log: Mutex<Log>,
    sessions: Vec<Arc<Session>>,
    inherited: Option<Interception>,
}

/// What the run's calls have come to.
#[derive(Default)]
pub(super) struct Log {
    /// The intercepts that were asked.
    pub(super) asked: Vec<Arc<Session>>,
    /// Whether the last answer of one failed the pipeline. Its owner has seen that.
    pub(super) failed: bool,
    pub(super) before_withholding: Option<State>,
}

impl<'a> Diversion<'a> {
    pub(crate) async fn new(run: &'a Run, table: &'a Table, usual: ForRun<'a>, composite: Arc<Object>) -> Self {
        let (sessions, snapshot) = (table.choosing(&composite).await, Snapshot::new(run, &composite));
        let inherited = Interception::inherited(&composite, run.now());
        Self { run, table, composite, snapshot, usual, log: Mutex::default(), sessions, inherited }
    }

    /// Invariant: stale knowledge never writes. A plan is dropped if an intercept has come or gone meanwhile, or if
    /// one was asked and anything that was read has changed.
    pub(crate) async fn plan(&self, definition: Definition) -> Result<Planned, Failure> {
        let composite = self.composite.clone();
        let planned = if self.sessions.is_empty() && self.inherited.is_none() {
            flatplane_compose::plan(composite, definition, self.run, &self.usual).await
        } else {
            flatplane_compose::plan(composite, definition, &self.snapshot, self).await
        };
        if !self.log.lock().asked.is_empty()
            && let Some(changed) = self.snapshot.changed().await?
        {
            self.tell(format!("the answer is not applied, since {changed} has changed")).await;
            return Err(Failure::Conflict);
        }
        let now = self.table.choosing(&self.composite).await;
        if !now.iter().map(Arc::as_ptr).eq(self.sessions.iter().map(Arc::as_ptr)) {
            self.tell("the answer is not applied, since another intercept has begun or ended".to_owned()).await;
            return Err(Failure::Conflict);
        }
        Ok(planned)
    }

    /// Tells those who answered what was held, and what else keeps the composite from being in sync.
    pub(crate) async fn report(&self, planned: &Planned, problem: Option<&str>) {
        let held = planned.spared().iter().map(|hold| format!("held {}: {}", hold.subject, hold.reason));
        let problem = problem.filter(|_| !self.log.lock().failed).map(|problem| format!("not in sync: {problem}"));
        let lines: Vec<String> = held.chain(problem).collect();
        if !lines.is_empty() {
            self.tell(lines.join("\n")).await;
        }
    }

    async fn tell(&self, text: String) {
        let asked = self.log.lock().asked.clone();
        for session in asked.iter().filter(|session| !session.end.is_cancelled()) {
            session.tell(self.run.engine(), &self.composite.id(), text.clone()).await;
        }
    }

    /// Those of the step's function. The first that does more than record answers.
    fn sessions_of<'s>(&'s self, step: &'s Step) -> impl Iterator<Item = &'s Arc<Session>> {
        self.sessions.iter().filter(|session| session.terms.function == step.function_ref.name)
    }
}

#[async_trait]
impl Functions for Diversion<'_> {
    async fn resolve<'a>(&'a self, step: &Step) -> Result<Box<dyn Function + 'a>, Error> {
        let (recorders, answering): (Vec<_>, Vec<_>) =
            self.sessions_of(step).cloned().partition(|session| session.terms.record_only);
        let answerer = match answering.split_first() {
            None if recorders.is_empty() => return self.usual.resolve(step).await,
            None => Answerer::Usual(self.usual.resolve(step).await?),
            Some((first, later)) => {
                for session in later {
                    let text = format!("not sent here, since {}", first.describe());
                    session.tell(self.run.engine(), &self.composite.id(), text).await;
                }
                Answerer::Intercept(first.clone())
            }
        };
        // It need not be healthy: that may be what is being debugged.
        let id = function::kind().named(&step.function_ref.name);
        let function = self.run.get(&id).await.map_err(|error| Error(format!("cannot get {id}: {error}")))?;
        let function = function.ok_or_else(|| Error(format!("there is no Function {:?}", id.name)))?;
        Ok(Box::new(Intercepted::new(self, step.clone(), &function, recorders, answerer)))
    }

    fn interception(&self, steps: &[Step]) -> Option<Interception> {
        let is_used = |session: &&Arc<Session>| steps.iter().any(|it| it.function_ref.name == session.terms.function);
        let used: Vec<&Arc<Session>> = self.sessions.iter().filter(is_used).collect();
        used.iter().for_each(|session| self.run.wake_on(session.object.name(), &session.ended));
        let answering = steps.iter().filter_map(|step| self.sessions_of(step).find(|it| !it.terms.record_only));
        let answering: Vec<&Arc<Session>> = answering.collect();
        let shown = used.iter().filter(|it| it.terms.record_only || answering.iter().any(|one| Arc::ptr_eq(one, it)));
        let own = (!used.is_empty()).then(|| Interception {
            description: shown.map(|session| session.describe()).collect::<Vec<_>>().join("; "),
            diverts: !answering.is_empty(),
            allow_delete: answering.iter().all(|session| session.terms.allow_delete),
            now: self.run.now(),
        });
        own.into_iter().chain(self.inherited.clone()).reduce(Interception::and)
    }

    fn before_withholding(&self) -> Option<State> {
        self.log.lock().before_withholding.clone()
    }
}
