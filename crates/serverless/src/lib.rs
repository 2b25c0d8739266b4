//! Source functions, Runtimes, Bundles and triggers.
//!
//! ```text
//! Function ─┬─ Runtime ─→ workload ─┐
//!           ├─ Bundles ─→ objects ──┼─ overrides, locks ─→ Wanted ─→ the author's rights ─→ Plan ─→ status
//!           └─ extraResources ──────┘
//! ```
//!
//! [`expand`] reads through a [`Reader`](flatplane_plan::Reader) and returns data, so `render` shares it. The rest is
//! in `children`, which triggers share.

pub mod author;
mod bundle;
mod children;
mod function;
mod overlay;
mod preview;
mod reach;
pub mod setup;
mod trigger;

use std::sync::Arc;

use flatplane_api::serverless::trigger::{cron_kind, http_kind};
use flatplane_engine::Controller;
use flatplane_object::{Condition, condition::Status};

pub use self::bundle::fuzz_guard;
pub use self::{
    bundle::{Charts, selects},
    children::{Rights, Wanted},
    function::{Expansion, Source, check_name, choose_runtime, expand, find_runtime, selector, variables},
    preview::preview,
    trigger::{Brokers, Subscriptions, makes_objects},
};

/// The stock image in which archives are unpacked and cron triggers call.
pub const HELPER_IMAGE: &str = "python:3.13-slim";

/// What planning needs besides the cluster's objects.
pub struct Settings {
    /// An image with Python 3, in place of [`HELPER_IMAGE`].
    pub helper_image: String,
    /// Where Bundles' charts come from.
    pub charts: Charts,
}

/// Something that keeps an object from being as its spec says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// The reason of its condition.
    pub reason: &'static str,
    /// For a person.
    pub message: String,
}

impl Problem {
    fn new(reason: &'static str, message: impl ToString) -> Self {
        Self { reason, message: message.to_string() }
    }

    fn invalid(message: impl ToString) -> Self {
        Self::new("InvalidSpec", message)
    }

    fn not_ready(&self) -> Condition {
        Condition::new("Ready", Status::False, self.reason).with_message(&self.message)
    }
}

impl From<flatplane_plan::ReadError> for Problem {
    fn from(error: flatplane_plan::ReadError) -> Self {
        Self::new("ReconcileError", error)
    }
}

/// The controllers of this crate's kinds. They trust the records of authors that `notary` has signed.
pub fn controllers(
    settings: Settings,
    notary: &Arc<author::Notary>,
    brokers: Brokers,
    running: &Subscriptions,
) -> Vec<Arc<dyn Controller>> {
    let settings = Arc::new(settings);
    let triggers = |name, kind| trigger::Triggers { name, kind, settings: settings.clone(), notary: notary.clone() };
    let [kafka, nats] = trigger::MessageTriggers::both(brokers, running);
    vec![
        Arc::new(function::Functions { settings: settings.clone(), notary: Some(notary.clone()) }),
        Arc::new(triggers("serverless/httptrigger", http_kind())),
        Arc::new(triggers("serverless/cronjobtrigger", cron_kind())),
        Arc::new(kafka),
        Arc::new(nats),
        Arc::new(bundle::Bundles { settings }),
    ]
}

/// For a simulated engine, the controller of Functions.
pub fn composing(settings: Settings) -> Arc<dyn Controller> {
    Arc::new(function::Functions { settings: Arc::new(settings), notary: None })
}

/// The first characters of the SHA-256 of `value`'s JSON.
fn short_hash(value: &serde_json::Value) -> String {
    use sha2::Digest;
    format!("{:.10}", hex::encode(sha2::Sha256::digest(value.to_string())))
}
