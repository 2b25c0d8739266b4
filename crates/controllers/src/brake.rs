//! The Brake: tells the engine what it says, and makes it when the budget of deletions is spent.

use std::sync::Arc;

use async_trait::async_trait;
use flatplane_api::brake::{self, Brake, Spec, Stops};
use flatplane_engine::{Controller, Engine, Failure, Run, Stop};
use flatplane_object::{Kind, Object};
use flatplane_plan::{Action, Plan, ReadError, Reader};
use serde_json::json;

use crate::status::{self, execute};

/// What an engine does about the Brake.
#[derive(Clone, Copy, Debug)]
pub enum Duty {
    /// It heeds it.
    Heed,
    /// It also says so in the Brake's status, and applies it when more composed resources go in a minute than this.
    Keep(Option<usize>),
}

/// The controller without which `engine` from now on runs no other.
pub fn controller(engine: &Engine, duty: Duty) -> Arc<dyn Controller> {
    engine.expect_brake(if let Duty::Keep(budget) = duty { budget } else { None });
    Arc::new(duty)
}

#[async_trait]
impl Controller for Duty {
    fn name(&self) -> &'static str {
        "brake"
    }

    fn kind(&self) -> Kind {
        Kind::new("flatplane.dev/v1alpha1", "Brakes")
    }

    fn is_standalone(&self) -> bool {
        true
    }

    fn heeds_brake(&self) -> bool {
        false
    }

    async fn reconcile(&self, run: &Run, _: Arc<Object>) -> Result<(), Failure> {
        let mut live = match run.get(&brake::id()).await {
            Err(ReadError::UnknownKind(_)) => None,
            // An account from before there was a brake must go on working.
            Err(error) if error.is_forbidden() => {
                tracing::warn!("`flatplane pause` will not stop this process: {error}");
                run.watch_health(&brake::kind());
                None
            }
            other => other?,
        };
        match run.engine().tripped_brake() {
            Ok(reason) if live.is_none() => {
                tracing::warn!("deletes are paused until `flatplane resume`: {reason}");
                let mut new = Object::new(&brake::id());
                new.set(&["spec"], json!(Spec { stops: Stops::Deletes, reason: Some(reason) }));
                let new = Arc::new(new);
                live = execute(run, &Plan::of([Action::Create(new.clone()).to("pause deletes")])).await?.latest(&new);
            }
            Ok(_) => {}
            Err(trip) => run.wake_on("the budget of deletions", &trip),
        }
        // One that cannot be read stops everything.
        let stops = live.as_ref().map(|live| live.decode::<Brake>().map(|it| it.spec.stops).unwrap_or_default());
        run.engine().set_brake(stops.map(|stops| if stops == Stops::All { Stop::All } else { Stop::Deletes }));
        let Some(live) = live.filter(|_| matches!(self, Self::Keep(_))) else { return Ok(()) };
        let heeded = |brake: &mut Object| brake.set(&["status", "observedGeneration"], live.generation());
        execute(run, &Plan::of(status::update(&live, [], "", heeded))).await.map(drop)
    }
}
