//! A durable JetStream consumer, which hands over one message at a time and keeps it until it is acknowledged.

use std::time::Duration;

use async_nats::jetstream::{
    AckKind, ErrorCode, Message,
    consumer::{AckPolicy, DeliverPolicy, PullConsumer, pull},
    stream::{ConsumerErrorKind, RetentionPolicy},
};
use futures::StreamExt;
use ring::digest::{SHA256, digest};
use tokio::time::{sleep, timeout};

use super::link::Link;
use crate::{
    call::Event,
    courier::{Courier, FAREWELL, Letter},
};

/// How long a message stays with a subscriber that has fallen silent.
const ACK_WAIT: Duration = Duration::from_secs(15);
const PROGRESS: Duration = Duration::from_secs(3);
const PULL: Duration = Duration::from_secs(10);

pub(super) struct Durable(PullConsumer);

impl Durable {
    /// Finds or makes the consumer, if a stream covers the subject.
    pub(super) async fn open(link: &Link, courier: &Courier) -> Result<Option<Self>, String> {
        let Some(stream) = link.stream(&courier.topic).await? else { return Ok(None) };
        let name = name(&courier.topic, &courier.group);
        // A work queue allows no other start.
        let is_queue = stream.cached_info().config.retention == RetentionPolicy::WorkQueue;
        let config = pull::Config {
            durable_name: Some(name.clone()),
            description: Some(format!("Flatplane: {}", courier.group)),
            filter_subject: courier.topic.clone(),
            deliver_policy: if is_queue { DeliverPolicy::All } else { DeliverPolicy::New },
            ack_policy: AckPolicy::Explicit,
            ack_wait: ACK_WAIT,
            max_deliver: -1,
            // Keeps the order across a change of subscriber.
            max_ack_pending: 1,
            ..pull::Config::default()
        };
        let consumer = stream.get_or_create_consumer(&name, config).await;
        consumer.map(|it| Some(Self(it))).map_err(|error| link.failure("make the JetStream consumer", error))
    }

    /// Delivers until the subscription stops.
    pub(super) async fn serve(mut self, link: &Link, courier: &Courier) -> Result<(), String> {
        let info = self.0.cached_info();
        courier.board.subscribed(format!(
            "the consumer {:?} of the JetStream stream {:?}: each message is delivered at least once",
            info.name, info.stream_name
        ));
        while let Some(pulled) = courier.stopping.run_until_cancelled(self.pull()).await {
            let Some(message) = pulled.map_err(|error| link.failure("read from JetStream", error))? else { continue };
            let keep = async {
                loop {
                    sleep(PROGRESS).await;
                    let _ = message.ack_with(AckKind::Progress).await;
                }
            };
            let letter = Stored { message: &message, link };
            let done = tokio::select! {
                done = courier.deliver(&letter, &courier.stopping) => done,
                never = keep => never,
            };
            let answer = async {
                if done {
                    return message.double_ack().await;
                }
                // The next subscriber need not wait for ACK_WAIT.
                message.ack_with(AckKind::Nak(None)).await?;
                Ok(link.client.flush().await?)
            };
            let answered = timeout(FAREWELL, answer).await.unwrap_or_else(|_| Err("NATS did not answer".into()));
            answered.map_err(|error| link.failure("acknowledge a message", error))?;
        }
        Ok(())
    }

    async fn pull(&mut self) -> Result<Option<Message>, async_nats::Error> {
        let message = self.0.batch().max_messages(1).expires(PULL).messages().await?.next().await.transpose()?;
        if message.is_none() {
            // A consumer that was deleted is as silent as one with nothing to say.
            self.0.info().await?;
        }
        Ok(message)
    }
}

pub(super) async fn delete(link: &Link, topic: &str, group: &str) -> Result<(), String> {
    let Some(stream) = link.stream(topic).await? else { return Ok(()) };
    let Err(error) = stream.delete_consumer(&name(topic, group)).await else { return Ok(()) };
    match error.kind() {
        ConsumerErrorKind::JetStream(cause) if cause.error_code() == ErrorCode::CONSUMER_NOT_FOUND => Ok(()),
        _ => Err(link.failure("delete the JetStream consumer", error)),
    }
}

/// A consumer's name is a word of a subject and the name of a folder. The hash keeps apart groups that read alike.
fn name(topic: &str, group: &str) -> String {
    let plain = |it: char| if it.is_ascii_alphanumeric() || it == '_' { it } else { '-' };
    let hash = hex::encode(digest(&SHA256, format!("{topic} {group}").as_bytes()));
    format!("{}-{hash:.16}", group.chars().take(100).map(plain).collect::<String>())
}

struct Stored<'a> {
    message: &'a Message,
    link: &'a Link,
}

impl Letter for Stored<'_> {
    fn event(&self) -> Event {
        let id = match self.message.info() {
            Ok(info) => format!("{}/{}", info.stream, info.stream_sequence),
            Err(_) => format!("{:032x}", fastrand::u128(..)),
        };
        Event { id, topic: self.message.subject.to_string(), key: None, body: self.message.payload.clone() }
    }

    async fn bury(&self, topic: &str, headers: Vec<(String, String)>) -> Result<(), String> {
        self.link.bury(self.message, topic, headers).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_plain_and_stays_the_same() {
        assert_eq!(name("a.>", "ns_t_f_a.>"), "ns_t_f_a---c567247def8daf26");
        assert_ne!(name("a.>", "ns_t_f_a.>"), name("a.*", "ns_t_f_a.*"));
    }
}
