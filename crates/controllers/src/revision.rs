//! CompositionRevisions: each says whether its pipeline may be used.

use std::sync::Arc;

use async_trait::async_trait;
use flatplane_api::revision::{self, Revision};
use flatplane_compose::pipeline_validity;
use flatplane_engine::{Controller, Failure, Run};
use flatplane_object::{Condition, Kind, Object, condition::Status};
use flatplane_plan::{Event, Plan};

use crate::status::{self, execute};

pub(crate) struct Revisions;

#[async_trait]
impl Controller for Revisions {
    fn name(&self) -> &str {
        "revision/compositionrevision.apiextensions.crossplane.io"
    }

    fn kind(&self) -> Kind {
        revision::kind()
    }

    async fn reconcile(&self, run: &Run, revision: Arc<Object>) -> Result<(), Failure> {
        if revision.is_deleting() {
            return Ok(());
        }
        let Revision { spec, .. } =
            revision.decode().map_err(|error| Failure::Error(format!("cannot read {}: {error}", revision.id())))?;
        let validity = pipeline_validity(&spec.pipeline, run).await?;
        let events =
            Vec::from_iter((!validity.is_true()).then(|| Event::warning("CheckCapabilities", &validity.message)));
        let conditions = [Condition::new("Synced", Status::True, "ReconcileSuccess"), validity];
        let plan = Plan { events, ..Plan::of(status::update(&revision, conditions, &run.now(), |_| {})) };
        execute(run, &plan).await.map(drop)
    }
}
