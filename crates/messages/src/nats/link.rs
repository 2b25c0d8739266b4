//! One connection to NATS. It is not used again once it has been lost.

use std::time::Duration;

use async_nats::{
    Client, ConnectErrorKind, ConnectOptions, Event, HeaderMap, Message, ServerAddr, ServerError, StatusCode,
    jetstream::{self, Context},
};
use bytes::Bytes;
use futures::StreamExt;
use serde::Deserialize;
use serde_json::json;
use tokio::{sync::watch, time::timeout};

use super::subject;
use crate::courier::DEAD_LETTER_PREFIX;

const REQUEST: Duration = Duration::from_secs(5);
/// JetStream's codes for being off, on the server and for the account.
const NOT_ENABLED: [u64; 2] = [10076, 10039];

#[derive(Clone)]
pub(super) struct Link {
    pub(super) client: Client,
    pub(super) jetstream: Context,
    pub(super) news: watch::Receiver<News>,
}

/// What the client has said apart from its answers.
#[derive(Default)]
pub(super) struct News {
    lost: bool,
    /// The server reports a missing permission to the connection, not to the request, which only times out.
    refused: Option<String>,
    /// Messages that the client dropped before we could read them.
    pub(super) dropped: u64,
}

impl Link {
    pub(super) async fn open(options: ConnectOptions, servers: &[ServerAddr], name: &str) -> Result<Self, String> {
        let (sender, news) = watch::channel(News::default());
        let options = options.request_timeout(Some(REQUEST)).ping_interval(Duration::from_secs(10));
        // The limit counts the first attempts too. Reconnecting is left to the caller, which can say why it fails.
        let options = options.name("flatplane").max_reconnects(servers.len()).event_callback(move |event| {
            sender.send_modify(|news| news.note(event));
            async {}
        });
        let client = options.connect(servers).await.map_err(|error| match error.kind() {
            ConnectErrorKind::Authentication | ConnectErrorKind::AuthorizationViolation => {
                format!("NATS at {name} refused the credentials")
            }
            ConnectErrorKind::Io | ConnectErrorKind::Dns | ConnectErrorKind::TimedOut
                if !error.to_string().contains("certificate") =>
            {
                tracing::debug!(%error, "NATS failed");
                format!("NATS at {name} cannot be reached")
            }
            _ => format!("NATS at {name}: {error}"),
        })?;
        Ok(Self { jetstream: jetstream::new(client.clone()), client, news })
    }

    pub(super) async fn lost(&self) {
        let _ = self.news.clone().wait_for(|news| news.lost).await;
    }

    /// Returns once the server has refused to let us subscribe to something.
    pub(super) async fn subscription_refused(&self) -> String {
        let is_refused = |news: &News| news.refused.as_ref().is_some_and(|text| text.contains("subscription"));
        if self.news.clone().wait_for(is_refused).await.is_err() {
            std::future::pending::<()>().await;
        }
        self.failure("subscribe", "refused")
    }

    /// Why `action` failed, which a refusal explains better than the error that follows from it.
    pub(super) fn failure(&self, action: &str, error: impl std::fmt::Display) -> String {
        match &self.news.borrow().refused {
            Some(refusal) => format!("NATS refused: {refusal}"),
            None => format!("cannot {action}: {error}"),
        }
    }

    /// The stream that stores everything on `topic`. Doubt is an error, since "none" weakens the guarantee.
    pub(super) async fn stream(&self, topic: &str) -> Result<Option<jetstream::stream::Stream>, String> {
        #[derive(Deserialize)]
        struct Names {
            streams: Option<Vec<String>>,
            error: Option<Refusal>,
        }
        #[derive(Deserialize)]
        struct Refusal {
            #[serde(default)]
            err_code: u64,
            #[serde(default)]
            description: String,
        }
        const ACTION: &str = "ask JetStream for its streams";
        let names = match self.jetstream.request("STREAM.NAMES", &json!({"subject": topic})).await {
            Ok(Names { streams, error: None }) => streams.unwrap_or_default(),
            Ok(Names { error: Some(error), .. }) if NOT_ENABLED.contains(&error.err_code) => return Ok(None),
            Ok(Names { error: Some(error), .. }) => return Err(self.failure(ACTION, error.description)),
            Err(_) if !self.client.server_info().jetstream => return Ok(None),
            Err(error) => return Err(self.failure(ACTION, error)),
        };
        // Streams do not overlap, so one that covers the topic is the only one to touch it.
        let [name] = names.as_slice() else { return Ok(None) };
        let stream = self.jetstream.get_stream(name).await.map_err(|error| self.failure(ACTION, error))?;
        let covers = stream.cached_info().config.subjects.iter().any(|pattern| subject::covers(pattern, topic));
        Ok(covers.then_some(stream))
    }

    /// Returns once the server has handled all that was sent before.
    pub(super) async fn round_trip(&self) -> Result<(), String> {
        self.probe(None).await.map(drop)
    }

    /// Publishes a message, and returns whether a stream stored it or a subscriber was there for it.
    pub(super) async fn publish(&self, topic: &str, headers: HeaderMap, body: Bytes) -> Result<bool, String> {
        if self.stream(topic).await?.is_none() {
            return self.probe(Some((topic, headers, body))).await;
        }
        let stored = async { self.jetstream.publish_with_headers(topic.to_owned(), headers, body).await?.await };
        stored.await.map(|_| true).map_err(|error| self.failure("store the message", error))
    }

    /// Publishes a dead letter. One that nobody gets would be lost, so that is a failure.
    pub(super) async fn bury(
        &self,
        message: &Message,
        topic: &str,
        added: Vec<(String, String)>,
    ) -> Result<(), String> {
        let mut headers = HeaderMap::new();
        for (name, values) in message.headers.iter().flat_map(HeaderMap::iter) {
            let text = name.to_string().to_ascii_lowercase();
            // `Nats-` headers instruct a stream: to drop a duplicate, to expect a sequence, or to purge a subject.
            if !text.starts_with("nats-") && !text.starts_with(DEAD_LETTER_PREFIX) {
                values.iter().for_each(|value| headers.append(name.clone(), value.clone()));
            }
        }
        added.into_iter().for_each(|(name, value)| headers.insert(name, value));
        let taken = self.publish(topic, headers, message.payload.clone()).await?;
        if taken { Ok(()) } else { Err("no stream stores that subject, and nobody subscribes to it".to_owned()) }
    }

    /// Sends the message if there is one, and then a marker to ourselves. The server handles them in order, so its word
    /// that nobody listens comes before the marker or not at all. Returns whether somebody listened.
    async fn probe(&self, message: Option<(&str, HeaderMap, Bytes)>) -> Result<bool, String> {
        let exchange = async {
            let inbox = self.client.new_inbox();
            let mut answers = self.client.subscribe(inbox.clone()).await?;
            let topic = message.as_ref().map(|(topic, ..)| format!("\"{}\"", topic.to_lowercase()));
            if let Some((topic, headers, body)) = message {
                self.client.publish_with_reply_and_headers(topic.to_owned(), inbox.clone(), headers, body).await?;
            }
            self.client.publish(inbox, Bytes::new()).await?;
            let first = answers.next().await.ok_or("the connection was closed")?;
            // A refusal was read before the marker, but reaches the news by another task, which cannot be awaited.
            tokio::time::sleep(Duration::from_millis(20)).await;
            let news = self.news.borrow();
            if news.lost || news.refused.as_ref().zip(topic).is_some_and(|(text, topic)| text.contains(&topic)) {
                return Err("the connection was lost".into());
            }
            Ok::<_, async_nats::Error>(first.status != Some(StatusCode::NO_RESPONDERS))
        };
        let outcome = timeout(REQUEST, exchange).await.unwrap_or_else(|_| Err("NATS did not answer".into()));
        outcome.map_err(|error| self.failure("publish", error))
    }
}

impl News {
    fn note(&mut self, event: Event) {
        match event {
            Event::Disconnected | Event::Closed => self.lost = true,
            Event::SlowConsumer(_) => self.dropped += 1,
            Event::ServerError(ServerError::Other(text)) => {
                let text = text.to_lowercase();
                if text.contains("permissions violation") {
                    // An inbox has a new name each time.
                    self.refused = Some(match text.split_once("\"_inbox.") {
                        Some((start, _)) => format!("{start}\"_INBOX.>\""),
                        None => text,
                    });
                }
            }
            _ => {}
        }
    }
}
