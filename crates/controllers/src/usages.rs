//! Usages: each labels the object that it names, and a webhook refuses to delete that object while it does.
//!
//! ```text
//! Usage ─hold→ label ─→ the API server asks the guard ─refuses, and notes→ attempt ─release→ replay
//! ```

mod attempt;
mod controller;
mod guard;
mod hold;
mod link;
mod release;

pub use self::{controller::controllers, guard::Guard};
use flatplane_object::{Id, Kind};

/// Where the webhook is served.
pub const PATH: &str = "/validate-no-usages";
/// The label of the objects that the API server asks about.
pub const IN_USE_LABEL: &str = "crossplane.io/in-use";
const FINALIZER: &str = "usage.apiextensions.crossplane.io";

/// The configuration that sends deletes to the webhook.
pub fn webhook_configuration() -> Id {
    Kind::new("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration").named("crossplane-no-usages")
}
