//! An intercept that is in force, and the messages to its owner.

use std::sync::Arc;

use flatplane_api::intercept::{self, Terms};
use flatplane_engine::{Change, Engine};
use flatplane_intercept::{Answer, Call, Chooser, PrivateKey, PublicKey, Said};
use flatplane_object::{Id, Object};
use flatplane_plan::{Action, Plan};
use futures::FutureExt;
use serde_json::json;
use tokio::sync::{Semaphore, oneshot};
use tokio_util::sync::CancellationToken;

use super::{Awaited, Table};
use crate::status::execute;

/// How many calls of one intercept are in the cluster at once. With `--all` they could otherwise fill etcd.
const CALLS_AT_ONCE: usize = 8;

pub(crate) struct Session {
    /// The Intercept, as it was first seen.
    pub(super) object: Arc<Object>,
    pub(super) terms: Terms,
    pub(super) chooser: Chooser,
    pub(super) end: CancellationToken,
    /// The same, for composites to wake on.
    pub(super) ended: Change,
    key: PublicKey,
    turns: Semaphore,
}

/// Takes a call off the table when its run no longer waits. The controller then deletes its message.
struct Waiting<'a>(&'a Table, &'a str);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.awaited.lock().remove(self.1);
    }
}

impl Session {
    pub(super) fn new(object: Arc<Object>, terms: Terms) -> Result<Self, String> {
        let (chooser, end) = (Chooser::new(&terms.composites)?, CancellationToken::new());
        let key = terms.public_key.parse().map_err(|error| format!("spec.terms.publicKey: {error}"))?;
        let ended = end.clone().cancelled_owned().boxed().shared();
        Ok(Self { object, terms, chooser, end, ended, key, turns: Semaphore::new(CALLS_AT_ONCE) })
    }

    pub(super) fn describe(&self) -> String {
        let Terms { function, owner, record_only, .. } = &self.terms;
        let verb = if *record_only { "records" } else { "answers" };
        format!("{} {verb} the calls of {function} (Intercept {})", owner.username, self.object.name())
    }

    /// Sends a notice. One that cannot be sent is not worth failing a composite for.
    pub(super) async fn tell(&self, engine: &Engine, composite: &Id, text: String) {
        let _ = self.post(engine, &Said::Notice { composite: composite.to_string(), text }).await;
    }

    /// Sends a message that gets no answer.
    pub(super) async fn post(&self, engine: &Engine, said: &Said) -> Result<(), String> {
        self.create(engine, &self.message_name(), said, false).await
    }

    /// Sends `call` and waits for its answer, for as long as the intercept lasts.
    pub(super) async fn ask(
        self: &Arc<Self>,
        engine: &Engine,
        table: &Table,
        composite: Id,
        call: Call,
    ) -> Result<Answer, String> {
        let (key, name, (answer, mut answered)) = (PrivateKey::generate(), self.message_name(), oneshot::channel());
        table.awaited.lock().insert(name.clone(), Awaited { composite, session: self.clone(), sent: false, answer });
        let _waiting = Waiting(table, &name);
        let send = async {
            let _turn = self.turns.acquire().await;
            let call = Call { reply_key: Some(key.public().to_string()), ..call };
            if let Err(why) = self.create(engine, &name, &Said::Call(Box::new(call)), true).await {
                return why;
            }
            table.awaited.lock().get_mut(&name).into_iter().for_each(|awaited| awaited.sent = true);
            self.end.cancelled().await;
            "it has ended".to_owned()
        };
        let sealed = tokio::select! {
            answer = &mut answered => answer.map_err(|error| error.to_string())??,
            why = self.end.run_until_cancelled(send) => return Err(why.unwrap_or_else(|| "it has ended".to_owned())),
        };
        Answer::open(&sealed, &key).map_err(|error| format!("cannot use its answer: {error}"))
    }

    /// Names sort by time, so that a client that lists its messages reads them in order.
    fn message_name(&self) -> String {
        format!("{:.63}-{:x}-{:08x}", self.object.uid(), jiff::Timestamp::now().as_microsecond(), fastrand::u32(..))
    }

    /// Not through the composite's run, which the answer and the deletion would wake again.
    async fn create(&self, engine: &Engine, name: &str, said: &Said, awaited: bool) -> Result<(), String> {
        let sealed = said.seal(&self.key).map_err(|error| error.to_string())?;
        let purpose = format!("send a message of {} KiB", sealed.len().div_ceil(1024));
        let (mut message, kind) = (Object::new(&intercept::message_kind().named(name)), intercept::kind());
        let owner = json!({
            "apiVersion": kind.api_version(), "kind": kind.name(), "name": self.object.name(), "uid": self.object.uid(),
        });
        message.set(&["metadata", "ownerReferences"], vec![owner]);
        message.set(&["metadata", "labels", intercept::LABEL], self.object.name());
        message.set(&["sealed"], sealed);
        message.set(&["awaited"], awaited);
        let created = execute(&engine.once(), &Plan::of([Action::Create(Arc::new(message)).to(purpose)])).await;
        created.map(drop).map_err(|error| error.to_string())
    }
}
