//! The engine's side of intercepts: which are in force, and the calls that wait for their answers.
//!
//! One controller follows all Intercepts and their messages, and keeps a [`Table`]. Composites read the table and not
//! the cluster, so an intercept and its renewals wake none but those that it chooses.

mod call;
mod controller;
mod diversion;
mod policy;
mod session;
mod snapshot;

use std::{collections::HashMap, sync::Arc};

use flatplane_object::{Id, Object};
use parking_lot::Mutex;
use tokio::sync::{SetOnce, oneshot};

use self::session::Session;
pub(crate) use self::{controller::Intercepts, diversion::Diversion};

/// What the controller shares with composites.
#[derive(Default)]
pub(crate) struct Table {
    /// Oldest first.
    sessions: Mutex<Vec<Arc<Session>>>,
    /// Set once the controller has looked at the cluster, with success or not.
    loaded: SetOnce<()>,
    /// By the name of the message. A call is here before its message exists.
    awaited: Mutex<HashMap<String, Awaited>>,
}

struct Awaited {
    composite: Id,
    session: Arc<Session>,
    /// Whether its message has been created.
    sent: bool,
    /// Gets the sealed answer, or why none will come.
    answer: oneshot::Sender<Result<String, &'static str>>,
}

impl Table {
    /// One that is known to hold no intercept.
    pub(crate) fn empty() -> Self {
        let table = Self::default();
        let _ = table.loaded.set(());
        table
    }

    /// The intercepts that choose `composite`, whichever functions it uses. A new leader's first composites wait here
    /// for the table, or they would call the usual function once.
    pub(crate) async fn choosing(&self, composite: &Object) -> Vec<Arc<Session>> {
        self.loaded.wait().await;
        let sessions = self.sessions.lock();
        let chooses = |session: &&Arc<Session>| session.chooser.chooses(&composite.id(), &composite.labels());
        sessions.iter().filter(chooses).cloned().collect()
    }

    fn settle(&self, message: &str, answer: Result<String, &'static str>) {
        if let Some(awaited) = self.awaited.lock().remove(message) {
            let _ = awaited.answer.send(answer);
        }
    }
}
