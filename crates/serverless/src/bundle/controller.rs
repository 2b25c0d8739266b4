//! Tells operators whether a Bundle is valid, before any function has to.

use std::sync::Arc;

use async_trait::async_trait;
use flatplane_api::serverless::bundle;
use flatplane_controllers::status::{self, execute};
use flatplane_engine::{Controller, Failure, Run};
use flatplane_object::{Condition, Kind, Object, condition::Status};
use flatplane_plan::Plan;

use super::Parsed;
use crate::Settings;

pub(crate) struct Bundles {
    pub(crate) settings: Arc<Settings>,
}

#[async_trait]
impl Controller for Bundles {
    fn name(&self) -> &'static str {
        "serverless/bundle"
    }

    fn kind(&self) -> Kind {
        bundle::kind()
    }

    async fn reconcile(&self, run: &Run, bundle: Arc<Object>) -> Result<(), Failure> {
        let (parsed, mut pulled, mut moved) = (Parsed::new(&bundle), Ok(()), Vec::new());
        for chart in parsed.iter().flat_map(|it| &it.resources).filter_map(|entry| entry.spec.chart.as_ref()) {
            pulled = pulled.and(run.wait_for(self.settings.charts.get(chart, run, &mut moved)).await.map(drop));
        }
        moved.iter().for_each(|(name, change)| run.wake_on(name, change));
        let valid = match (&parsed, &pulled) {
            (Err(why), _) => Condition::new("Valid", Status::False, "InvalidSpec").with_message(why),
            (_, Err(why)) => Condition::new("Valid", Status::False, "UnusableChart").with_message(why),
            _ => Condition::new("Valid", Status::True, "Parsed"),
        };
        execute(run, &Plan::of(status::update(&bundle, [valid], &run.now(), |_| {}))).await?;
        pulled.map_err(Failure::Error)
    }
}
