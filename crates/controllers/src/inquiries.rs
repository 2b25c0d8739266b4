//! Inquiries: each is answered once from the engine's journal, and deleted if its asker has left it behind.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use flatplane_api::inquiry::{self, History, Inquiry, Reconcile, Status, Step, Subject};
use flatplane_engine::{Controller, Failure, Run};
use flatplane_object::{Kind, Object};
use flatplane_plan::{Deadline, Plan, Write};
use jiff::Timestamp;
use serde_json::json;

use crate::status::{self, decode, execute};

const LIFETIME: Duration = Duration::from_secs(120);
const LONGEST_FAILURE: usize = 1000;

struct Inquiries;

/// Their controller. A dry engine runs none: it could not answer, and may not be allowed to read them.
pub fn controller() -> Arc<dyn Controller> {
    Arc::new(Inquiries)
}

#[async_trait]
impl Controller for Inquiries {
    fn name(&self) -> &'static str {
        "inquiries"
    }

    fn kind(&self) -> Kind {
        inquiry::kind()
    }

    fn is_vital(&self) -> bool {
        false
    }

    fn heeds_brake(&self) -> bool {
        false
    }

    async fn reconcile(&self, run: &Run, inquiry: Arc<Object>) -> Result<(), Failure> {
        let Inquiry { spec, status } = decode(&inquiry)?;
        let made = inquiry.text(&["metadata", "creationTimestamp"]).and_then(|time| time.parse::<Timestamp>().ok());
        let age = made.map(|made| Timestamp::now().duration_since(made).try_into().unwrap_or_default());
        let plan = match (status, LIFETIME.checked_sub(age.unwrap_or_default())) {
            (None, _) => {
                let histories = spec.subjects.into_iter().filter_map(|subject| history(run, subject)).collect();
                Plan::of(status::update(&inquiry, [], "", |it| it.set(&["status"], json!(Status { histories }))))
            }
            (Some(_), Some(left)) => Plan { deadline: Some(Deadline::Exactly(left)), ..Plan::default() },
            (Some(_), None) => Plan::of([Write::delete(&inquiry)]),
        };
        execute(run, &plan).await.map(drop)
    }
}

fn history(run: &Run, subject: Subject) -> Option<History> {
    let micros = |time: Duration| time.as_micros().try_into().unwrap_or(i64::MAX);
    let reconciles = run.engine().journal(&subject.id()).into_iter().map(|it| {
        let unnamed = it.written.checked_sub(it.writes.len()).filter(|rest| *rest > 0);
        let writes = it.writes.iter().map(|(verb, id)| format!("{verb} {id}"));
        Reconcile {
            began: format!("{:.3}", it.began),
            microseconds: micros(it.took),
            woken_by: it.wakes.iter().map(ToString::to_string).collect(),
            steps: it.steps.into_iter().map(|(name, took)| Step { name, microseconds: micros(took) }).collect(),
            writes: writes.chain(unnamed.map(|rest| format!("and {rest} more"))).collect(),
            failure: it.failure.map(|failure| format!("{failure:.LONGEST_FAILURE$}")),
        }
    });
    Some(History { subject, reconciles: reconciles.collect() }).filter(|history| !history.reconciles.is_empty())
}
