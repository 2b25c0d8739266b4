//! Accepts Intercepts, lapses them, and hands their answers to the calls that wait.

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
use flatplane_api::{
    function,
    intercept::{self, Intercept, Spec, State, Status},
};
use flatplane_engine::{Controller, Failure, Run};
use flatplane_intercept::LIFETIME;
use flatplane_object::{Id, Kind, Object, Selector};
use flatplane_plan::{Deadline, Plan, Reader, Write};
use serde_json::{Value, json};
use tokio::{sync::Mutex, time::Instant};

use super::{Awaited, Session, Table, policy};
use crate::status::{self, execute};

pub(crate) struct Intercepts {
    table: Arc<Table>,
    /// By UID.
    known: Mutex<HashMap<String, Known>>,
}

struct Known {
    spec: Spec,
    /// When it was last seen to change. The owner's clock may be far from ours.
    renewed: Instant,
    status: Status,
    /// `None` if it is refused.
    session: Option<Arc<Session>>,
}

#[async_trait]
impl Controller for Intercepts {
    fn name(&self) -> &'static str {
        "intercepts"
    }

    fn kind(&self) -> Kind {
        Kind::new("flatplane.dev/v1alpha1", "Intercepts")
    }

    /// An engine that may not read Intercepts is then still ready.
    fn is_standalone(&self) -> bool {
        true
    }

    /// Its messages are how a function is called, and no write of the cluster's own.
    fn heeds_brake(&self) -> bool {
        false
    }

    async fn reconcile(&self, run: &Run, _: Arc<Object>) -> Result<(), Failure> {
        // Intercepts are for the engine that is at work.
        if run.is_dry() {
            let _ = self.table.loaded.set(());
            return Ok(());
        }
        let mut known = self.known.lock().await;
        let listed = run.list(&Selector::all(intercept::kind())).await;
        let plan = match &listed {
            Ok(listed) => self.follow(run, &mut known, listed).await,
            Err(error) => Err(error.clone().into()),
        };
        // Also while the cluster cannot be read.
        known.values().filter(|it| it.has_lapsed()).for_each(|it| self.end(it));
        if self.table.loaded.set(()).is_ok() {
            // What keeps it from being installed is told to whoever needs it.
            let _ = policy::install(&run.engine().once()).await;
        }
        let (kept, delivered) = (execute(run, &plan?).await, self.deliver(run, !known.is_empty()).await);
        kept.and(delivered)
    }
}

impl Known {
    fn has_lapsed(&self) -> bool {
        self.renewed.elapsed() >= LIFETIME
    }
}

impl Intercepts {
    pub(crate) fn new(table: Arc<Table>) -> Self {
        Self { table, known: Mutex::default() }
    }

    async fn follow(
        &self,
        run: &Run,
        known: &mut HashMap<String, Known>,
        listed: &[Arc<Object>],
    ) -> Result<Plan, Failure> {
        let listed: Vec<&Arc<Object>> = listed.iter().filter(|object| !object.is_deleting()).collect();
        known.extract_if(|uid, _| !listed.iter().any(|it| it.uid() == uid)).for_each(|(_, gone)| self.end(&gone));
        let mut writes = Vec::new();
        for object in listed {
            let Ok(intercept) = object.decode::<Intercept>() else { continue };
            if !known.contains_key(object.uid()) {
                known.insert(object.uid().to_owned(), self.begin(run, object, intercept.clone()).await?);
            }
            let Some(entry) = known.get_mut(object.uid()) else { continue };
            let has_ended = entry.session.as_ref().is_some_and(|session| session.end.is_cancelled());
            if intercept.spec != entry.spec && !has_ended {
                if let Some(session) = entry.session.as_ref().filter(|_| intercept.spec.restarts != entry.spec.restarts)
                {
                    wake(run, session);
                }
                (entry.spec, entry.renewed) = (intercept.spec, Instant::now());
            }
            writes.extend(if entry.has_lapsed() {
                Some(Write::delete(object))
            } else {
                status::update(object, [], &run.now(), |next| next.set(&["status"], json!(entry.status)))
            });
        }
        let soonest = known.values().filter_map(|it| LIFETIME.checked_sub(it.renewed.elapsed())).min();
        Ok(Plan { deadline: soonest.map(Deadline::After), ..Plan::of(writes) })
    }

    /// An intercept is judged once. A later leader goes by its status, which only an engine writes.
    async fn begin(&self, run: &Run, object: &Arc<Object>, intercept: Intercept) -> Result<Known, Failure> {
        let Intercept { spec, status } = intercept;
        let refusal = match &status {
            Some(status) => (status.state == State::Refused).then(|| status.message.clone()),
            None => refusal(run, object, &spec).await?,
        };
        let session = refusal.map_or_else(|| Session::new(object.clone(), spec.terms.clone()).map(Arc::new), Err);
        let verdict = match &session {
            Ok(session) => {
                tracing::info!("{}", session.describe());
                {
                    let mut sessions = self.table.sessions.lock();
                    sessions.push(session.clone());
                    sessions
                        .sort_by_cached_key(|it| it.object.text(&["metadata", "creationTimestamp"]).map(str::to_owned));
                }
                let message = match wake(run, session) {
                    0 => "no composite that it chooses uses this function yet".to_owned(),
                    1 => "it begins with 1 composite".to_owned(),
                    many => format!("it begins with {many} composites"),
                };
                status.unwrap_or(Status { state: State::Active, message })
            }
            Err(why) => Status { state: State::Refused, message: why.clone() },
        };
        Ok(Known { spec, renewed: Instant::now(), status: verdict, session: session.ok() })
    }

    fn end(&self, known: &Known) {
        if let Some(session) = known.session.as_ref().filter(|session| !session.end.is_cancelled()) {
            tracing::info!("the Intercept {} has ended", session.object.name());
            self.table.sessions.lock().retain(|other| !Arc::ptr_eq(other, session));
            session.end.cancel();
        }
    }

    /// Settles each call that is answered or should not be, and deletes the calls for which nobody waits: those, and
    /// an earlier leader's. Messages are watched only while there are intercepts.
    async fn deliver(&self, run: &Run, any_intercept: bool) -> Result<(), Failure> {
        if !any_intercept {
            return Ok(());
        }
        let facts = |(name, it): (&String, &Awaited)| (name.clone(), it.composite.clone(), it.session.clone(), it.sent);
        let awaited: Vec<_> = self.table.awaited.lock().iter().map(facts).collect();
        let messages = run.list(&Selector::all(intercept::message_kind())).await?;
        for message in &messages {
            if let Some(answer) = message.text(&["answer"]) {
                self.table.settle(message.name(), Ok(answer.to_owned()));
            }
        }
        for (name, composite, session, sent) in awaited {
            // A breakpoint must not hold up a deletion, nor keep a composite whose labels have taken it out.
            let has_left = |now: Arc<Object>| {
                now.is_deleting() || now.is_paused() || !session.chooser.chooses(&composite, &now.labels())
            };
            if run.get(&composite).await.is_ok_and(|now| now.is_none_or(has_left)) {
                self.table.settle(&name, Err("the composite resource is paused, deleted or no longer chosen"));
            } else if sent && run.get(&intercept::message_kind().named(&name)).await?.is_none() {
                self.table.settle(&name, Err("its client dropped the call"));
            }
        }
        let is_over = |message: &&Arc<Object>| {
            message.get(&["awaited"]) == Some(&Value::Bool(true))
                && !self.table.awaited.lock().contains_key(message.name())
        };
        let plan = Plan::of(messages.iter().filter(is_over).map(Write::delete));
        execute(run, &plan).await.map(drop)
    }
}

async fn refusal(run: &Run, object: &Object, spec: &Spec) -> Result<Option<String>, Failure> {
    let (live, name) = (run.engine().once(), &spec.terms.function);
    if live.get(&function::kind().named(name)).await?.is_none() {
        let functions = live.list(&Selector::all(function::kind())).await?;
        let names: Vec<&str> = functions.iter().map(|function| function.name()).collect();
        return Ok(Some(format!("there is no Function {name:?}; the cluster has [{}]", names.join(", "))));
    }
    // The engine writes children under its own name, so their author would need no permission, and get the engine's.
    if let Some(owner) = object.controller() {
        return Ok(Some(format!("{} {:?} controls it, and only a user may make one", owner.kind, owner.name)));
    }
    if object.name().len() > 63 {
        return Ok(Some("its name is longer than 63 characters".to_owned()));
    }
    let doubt = if spec.terms.with_secrets { policy::vouches_for(&live, object).await.err() } else { None };
    Ok(doubt.map(|why| format!("secrets are sent only to an owner whom an admission policy has checked, and {why}")))
}

/// Wakes the chosen composites that use the function, and returns how many those are.
fn wake(run: &Run, session: &Session) -> usize {
    // Packages and CompositionRevisions read Functions too.
    let is_composite = |id: &Id| !["apiextensions.crossplane.io", "pkg.crossplane.io"].contains(&id.kind.group());
    let chosen = |id: &Id, labels: &_| is_composite(id) && session.chooser.chooses(id, labels);
    run.engine().wake_readers(&function::kind().named(&session.terms.function), chosen)
}
