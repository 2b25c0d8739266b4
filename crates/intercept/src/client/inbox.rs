//! Watches an intercept's messages, and handles each once.

use std::{collections::HashMap, convert::Infallible, pin::pin, time::Duration};

use flatplane_api::intercept::{self, Message};
use flatplane_remote::relay;
use futures::{StreamExt, TryStreamExt, stream::FuturesUnordered};
use kube::api::{Api, DeleteParams, DynamicObject, ListParams, Patch, PatchParams, WatchEvent, WatchParams};
use serde_json::json;
use tokio::{
    sync::mpsc::{UnboundedSender, unbounded_channel},
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{Error, Local, News, code, explain};
use crate::{Answer, Call, PrivateKey, PublicKey, Said};

const RETRY_EVERY: Duration = Duration::from_millis(500);
/// A watch is kept short, since on a laptop's network it can die without a word.
const WATCH_SECONDS: u32 = 30;
const REQUEST_TIME: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 5);

pub(super) struct Inbox<'a> {
    pub(super) messages: Api<DynamicObject>,
    pub(super) intercept: &'a str,
    pub(super) key: &'a PrivateKey,
    pub(super) local: Option<&'a Local>,
    pub(super) tell: &'a (dyn Fn(News<'_>) + Sync),
}

/// The messages that exist and have been handed on. Forgetting one withdraws it.
struct Seen {
    names: HashMap<String, DropGuard>,
    arrivals: UnboundedSender<(String, Message, CancellationToken)>,
}

impl Inbox<'_> {
    pub(super) async fn read(&self) -> Result<Infallible, Error> {
        let (arrivals, mut arrived) = unbounded_channel();
        let mut watching = pin!(self.watch(Seen { names: HashMap::new(), arrivals }));
        let mut handling = FuturesUnordered::new();
        loop {
            tokio::select! {
                ended = &mut watching => return ended,
                Some((name, message, gone)) = arrived.recv() => handling.push(self.handle(name, message, gone)),
                Some(()) = handling.next() => {}
            }
        }
    }

    async fn watch(&self, mut seen: Seen) -> Result<Infallible, Error> {
        loop {
            match timeout(REQUEST_TIME, self.follow(&mut seen)).await {
                Ok(Err(error)) if code(&error) == Some(403) => return Err(Error(explain(&error))),
                // Renewals fail too, and say so.
                Ok(Err(_)) => sleep(RETRY_EVERY).await,
                Ok(Ok(())) | Err(_) => {}
            }
        }
    }

    async fn follow(&self, seen: &mut Seen) -> kube::Result<()> {
        let label = format!("{}={}", intercept::LABEL, self.intercept);
        let list = self.messages.list(&ListParams::default().labels(&label)).await?;
        seen.names.retain(|name, _| list.items.iter().any(|item| item.metadata.name.as_ref() == Some(name)));
        list.items.into_iter().for_each(|item| seen.add(item));
        let (params, version) = (WatchParams::default().labels(&label), list.metadata.resource_version);
        let events = self.messages.watch(&params.timeout(WATCH_SECONDS), &version.unwrap_or_default()).await?;
        let mut events = pin!(events);
        while let Some(event) = events.try_next().await? {
            match event {
                WatchEvent::Added(item) | WatchEvent::Modified(item) => seen.add(item),
                WatchEvent::Deleted(item) => _ = seen.names.remove(&item.metadata.name.unwrap_or_default()),
                WatchEvent::Error(status) => return Err(kube::Error::Api(status)),
                WatchEvent::Bookmark(_) => {}
            }
        }
        Ok(())
    }

    async fn handle(&self, name: String, message: Message, gone: CancellationToken) {
        let handled = match Said::open(&message.sealed, self.key) {
            Ok(Said::Call(call)) => self.call(&name, &call, &gone).await,
            Ok(Said::Notice { composite, text }) => {
                (self.tell)(News::Notice { composite: &composite, text: &text });
                Ok(())
            }
            Err(error) => Err(error.to_string()),
        };
        if let Err(why) = &handled {
            (self.tell)(News::Trouble(&format!("cannot handle the message {name}: {why}")));
        }
        // Deleting a call fails it. What stays goes with the Intercept.
        if handled.is_err() || !message.awaited {
            let _ = self.messages.delete(&name, &DeleteParams::default()).await;
        }
    }

    async fn call(&self, name: &str, call: &Call, gone: &CancellationToken) -> Result<(), String> {
        let request = relay::decode_request(&call.request)?;
        (self.tell)(News::Called(call, &request));
        let Some((local, key)) = self.local.zip(call.reply_key.as_ref()) else { return Ok(()) };
        let (key, began) = (key.parse().map_err(|error| format!("its reply key: {error}"))?, Instant::now());
        let calling = local.call(&request, |why| (self.tell)(News::Waiting(call, why)));
        let Some(answer) = gone.run_until_cancelled(calling).await else {
            (self.tell)(News::Withdrawn(&call.composite));
            return Ok(());
        };
        let shown = answer.as_ref().map(|(response, _)| response).map_err(String::as_str);
        (self.tell)(News::Answered(call, shown, began.elapsed()));
        let answering = async {
            let Err(why) = self.answer(name, Answer(answer.map(|(_, encoded)| encoded)), &key).await else {
                return Ok(());
            };
            // The composite then says why, too.
            (self.tell)(News::Notice { composite: &call.composite, text: &why });
            self.answer(name, Answer(Err(why)), &key).await
        };
        gone.run_until_cancelled(answering).await.unwrap_or(Ok(()))
    }

    async fn answer(&self, name: &str, answer: Answer, key: &PublicKey) -> Result<(), String> {
        let sealed = answer.seal(key).map_err(|error| error.to_string())?;
        // The call makes room, since an object's size is limited.
        let (params, patch) = (PatchParams::default(), Patch::Merge(json!({"answer": sealed, "sealed": ""})));
        loop {
            match timeout(REQUEST_TIME, self.messages.patch(name, &params, &patch)).await {
                Ok(Ok(_)) => return Ok(()),
                Ok(Err(error)) => match code(&error) {
                    Some(404) => return Ok(()),
                    None | Some(401 | 409 | 429 | 502..) => {}
                    Some(_) => {
                        return Err(format!(
                            "cannot send an answer of {} KiB: {}",
                            sealed.len() >> 10,
                            explain(&error)
                        ));
                    }
                },
                Err(_) => {}
            }
            sleep(RETRY_EVERY).await;
        }
    }
}

impl Seen {
    fn add(&mut self, item: DynamicObject) {
        let name = item.metadata.name.unwrap_or_default();
        let Ok(message) = serde_json::from_value::<Message>(item.data) else { return };
        if message.answer.is_none() && !self.names.contains_key(&name) {
            let gone = CancellationToken::new();
            self.names.insert(name.clone(), gone.clone().drop_guard());
            let _ = self.arrivals.send((name, message, gone));
        }
    }
}
