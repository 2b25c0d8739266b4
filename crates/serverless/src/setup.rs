//! What the cluster needs before the controllers start: the CRDs, the webhook, and the Runtimes and Bundle that we ship.

mod shipped;
mod webhook;

use std::sync::Arc;

use flatplane_controllers::{crd, status::execute};
use flatplane_engine::{Engine, Failure, Run};
use flatplane_object::Object;
use flatplane_plan::{Action, Plan, Reader, skip::Part};
use serde_json::Value;

pub use self::{
    shipped::{UNPACK, shipped},
    webhook::{Address, Keys, PATH, Webhook},
};

const MANAGER: &str = "flatplane-shipped";

/// Installs it all, and keeps trying until that is done. The webhook comes first, so no Function slips past it.
pub async fn install(engine: &Engine, webhook: Option<&Webhook>) {
    if let Some(webhook) = webhook {
        engine
            .persist("configure the webhook", || async { webhook.configure(&engine.once()).await.map(|()| true) })
            .await;
    }
    crd::install_these(engine, flatplane_api::serverless::crds).await;
    engine.persist("install the Runtimes and Bundles", || async { ship(&engine.once()).await.map(|()| true) }).await;
}

/// A field that an operator has set, such as a Runtime's image, stays theirs.
async fn ship(run: &Run) -> Result<(), Failure> {
    let mut writes = Vec::new();
    for mut desired in shipped().map_err(Failure::Error)? {
        let live = run.get(&desired.id()).await?;
        let entries = live.iter().flat_map(|live| live.items(&["metadata", "managedFields"]));
        let others = entries.filter(|entry| entry.get("manager").is_none_or(|manager| manager != MANAGER));
        others
            .filter_map(|entry| entry.get("fieldsV1"))
            .for_each(|theirs| leave(&mut desired, &mut Vec::new(), theirs));
        let purpose = format!("apply {}", desired.id());
        writes.push(
            Action::Apply { desired: Arc::new(desired), manager: MANAGER.into(), part: Part::Main, live }.to(purpose),
        );
    }
    execute(run, &Plan::of(writes)).await.map(drop)
}

/// Removes from `desired` the leaves of a manager's `fields` under `path`.
fn leave<'a>(desired: &mut Object, path: &mut Vec<&'a str>, fields: &'a Value) {
    let Some(fields) = fields.as_object() else { return };
    if fields.is_empty() {
        desired.remove(path);
    }
    for (key, inner) in fields.iter().filter_map(|(key, inner)| Some((key.strip_prefix("f:")?, inner))) {
        path.push(key);
        leave(desired, path, inner);
        path.pop();
    }
}
