//! Whether a dry engine has planned every owner.

use std::{sync::atomic::Ordering, time::Duration};

use flatplane_object::Kind;
use tokio::time::{Instant, sleep};

use crate::{Engine, Health, Subject};

/// How long runs that are due anyway are waited for once every owner has been planned. A busy cluster always has some.
const GRACE: Duration = Duration::from_secs(3);
/// This asks nothing of Kubernetes, and looks at every owner.
const INTERVAL: Duration = Duration::from_millis(100);

/// What a forecast lacks.
#[derive(Default)]
struct Gaps {
    passing: Vec<String>,
    lasting: Vec<String>,
}

impl Engine {
    /// Returns once this dry engine has planned all that it can.
    pub async fn surveyed(&self) {
        let mut covered_at = None;
        loop {
            if self.find_gaps().passing.is_empty() {
                let is_idle = self.0.loads().iter().all(|(_, load)| *load == [0, 0]);
                if is_idle || covered_at.get_or_insert_with(Instant::now).elapsed() > GRACE {
                    return;
                }
            }
            sleep(INTERVAL).await;
        }
    }

    /// What its forecast does not cover, in sentences.
    pub fn gaps(&self) -> Vec<String> {
        let Gaps { passing, lasting } = self.find_gaps();
        let mut gaps = [lasting, passing].concat();
        gaps.sort();
        gaps
    }

    fn find_gaps(&self) -> Gaps {
        let (store, mut gaps) = (&self.0.store, Gaps::default());
        let Some(forecast) = &self.0.forecast else { return gaps };
        // A run starts another controller before it ends, so the controllers are looked at after the runs.
        forecast.inspect(|planned| {
            if !self.0.has_started.load(Ordering::Acquire) {
                return match (store.health(&Kind::crd()), self.readiness()) {
                    (Health::Refused(why), _) => gaps.lasting.push(why),
                    (_, state) => gaps.passing.push(format!("nothing is planned: {}", state.err().unwrap_or_default())),
                };
            }
            for controller in self.0.controllers() {
                let kind = controller.kind();
                let owners = match store.health(&kind) {
                    _ if controller.is_standalone() => vec![None],
                    // The set-up would make its CRD, and says so.
                    _ if store.catalog.definition(&kind).is_none() => continue,
                    Health::Watching => store.ids(&kind).into_iter().map(Some).collect(),
                    Health::Refused(why) => {
                        gaps.lasting.push(why);
                        continue;
                    }
                    Health::Starting | Health::Interrupted(_) => {
                        gaps.passing.push(format!("the watch on {kind} has not synced"));
                        continue;
                    }
                };
                let subjects = owners.into_iter().map(|owner| Subject { controller: controller.name().into(), owner });
                let missing = subjects.filter(|subject| !planned.contains_key(subject));
                gaps.passing.extend(missing.map(|subject| format!("{subject} has not been planned")));
            }
        });
        gaps
    }
}
