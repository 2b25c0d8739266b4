//! CompositionRevisions: each says whether its pipeline may be used.

use std::sync::Arc;

use async_trait::async_trait;
use flatplane_api::revision::{self, Revision};
use flatplane_compose::pipeline_validity;
use flatplane_engine::{Controller, Failure, Run};
use flatplane_object::{Condition, Kind, Object};
use flatplane_plan::{Event, Plan};

use crate::status::{self, decode, execute};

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
        let Revision { spec, .. } = decode(&revision)?;
        let validity = pipeline_validity(&spec.pipeline, run).await?;
        let events =
            Vec::from_iter((!validity.is_true()).then(|| Event::warning("CheckCapabilities", &validity.message)));
        let conditions = [Condition::synced(), validity];
        let plan = Plan { events, ..Plan::of(status::update(&revision, conditions, &run.now(), |_| {})) };
        execute(run, &plan).await.map(drop)
    }
}
