//! What a cluster needs before packages can run in it: `core init`'s work, which `core start` and `up` do too.
//!
//! Objects that users go on to edit are made once, at start. The certificates and the webhook's configuration are
//! ours alone, so the leader keeps them right.

mod defaults;
mod keeper;
mod webhook;

pub use self::{
    defaults::{Activations, Defaults},
    keeper::Keeper,
    webhook::{Webhook, serve_webhook_at},
};
