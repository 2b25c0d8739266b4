//! Delivers the messages of NATS and Kafka to functions over HTTP. It knows nothing of Kubernetes.
//!
//! ```text
//! broker ─→ kafka or nats ─→ Courier ─POST→ function
//!             ↑ acknowledges    └─ retries, or gives up to the dead-letter topic
//! ```
//!
//! A broker hears that a message is done only once the function or the dead-letter topic has taken it.

mod call;
mod courier;
mod kafka;
mod nats;
mod settings;
mod status;
mod subscription;

use std::sync::Arc;

use bytes::Bytes;

pub use self::{
    settings::{KafkaSettings, Mechanism, NatsSettings, Secret},
    status::{Counters, Reason, Status},
    subscription::{Handle, Retry, Route, Subscription, group_name},
};
use crate::{call::Caller, courier::Courier, kafka::Kafka, nats::Nats};

/// Why something was not done. No text holds a credential.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// A setting or a subscription is wrong, and trying again will not help.
    #[error("{0}")]
    Invalid(String),
    /// The broker did not answer, or refused.
    #[error("{0}")]
    Broker(String),
}

/// A NATS or Kafka cluster. It holds no connection: each subscription has its own, so none can hold up another.
#[derive(Clone, Debug)]
pub struct Broker {
    kind: Kind,
    caller: Caller,
}

#[derive(Clone, Debug)]
enum Kind {
    Kafka(Arc<Kafka>),
    Nats(Arc<Nats>),
}

/// What a topic is wanted for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Use {
    Subscribe,
    Publish,
}

impl Broker {
    /// Checks the settings, without connecting.
    pub fn kafka(settings: &KafkaSettings) -> Result<Self, Error> {
        let kind = Kind::Kafka(Arc::new(Kafka::new(settings)?));
        Ok(Self { kind, caller: Caller::new("kafkatriggers.kubeless.io")? })
    }

    /// Checks the settings, without connecting.
    pub fn nats(settings: &NatsSettings) -> Result<Self, Error> {
        let kind = Kind::Nats(Arc::new(Nats::new(settings)?));
        Ok(Self { kind, caller: Caller::new("natstriggers.kubeless.io")? })
    }

    /// Whether a subscription could have these topics.
    pub fn check(&self, topic: &str, dead_letter: Option<&str>) -> Result<(), Error> {
        self.kind.check_topic(topic, Use::Subscribe)?;
        self.kind.check_dead_letter(topic, dead_letter)
    }

    /// Starts delivering, on a task of the current runtime. It keeps trying through every fault, and reports them.
    pub fn subscribe(&self, subscription: Subscription) -> Result<Handle, Error> {
        let Subscription { topic, group, route } = subscription;
        self.kind.check_topic(&topic, Use::Subscribe)?;
        subscription::check_group(&group)?;
        self.kind.check_route(&topic, &route)?;

        let courier = Arc::new(Courier::new(topic, group, route, self.caller.clone()));
        let (kind, running) = (self.kind.clone(), Arc::clone(&courier));
        let task = tokio::spawn(async move {
            // Also after a panic in a client library, which must not leave the status at `Active`.
            let _stopped = running.board.stop_on_drop();
            match kind {
                Kind::Kafka(kafka) => kafka.run(&running).await,
                Kind::Nats(nats) => nats.run(&running).await,
            }
        });
        Ok(Handle::new(self.kind.clone(), courier, task))
    }

    /// Sends one message, and waits until the broker has it.
    pub async fn publish(&self, topic: &str, body: impl Into<Bytes>) -> Result<(), Error> {
        self.kind.check_topic(topic, Use::Publish)?;
        match &self.kind {
            Kind::Kafka(kafka) => kafka.publish(topic, body.into()).await,
            Kind::Nats(nats) => nats.publish(topic, body.into()).await,
        }
        .map_err(Error::Broker)
    }

    /// Deletes the JetStream consumer of a stopped subscription that will not come back, since its stream may keep
    /// messages for it. Kafka forgets an empty group by itself.
    pub async fn forget(&self, topic: &str, group: &str) -> Result<(), Error> {
        self.kind.check_topic(topic, Use::Subscribe)?;
        match &self.kind {
            Kind::Kafka(_) => Ok(()),
            Kind::Nats(nats) => nats.forget(topic, group).await.map_err(Error::Broker),
        }
    }
}

impl Kind {
    fn check_topic(&self, topic: &str, purpose: Use) -> Result<(), Error> {
        match self {
            Self::Kafka(_) => kafka::check_topic(topic),
            Self::Nats(_) => nats::subject::check(topic, purpose),
        }
        .map_err(|why| Error::Invalid(format!("the topic {topic:?} {why}")))
    }

    fn check_route(&self, topic: &str, route: &Route) -> Result<(), Error> {
        route.check()?;
        self.check_dead_letter(topic, route.dead_letter.as_deref())
    }

    fn check_dead_letter(&self, topic: &str, dead_letter: Option<&str>) -> Result<(), Error> {
        let Some(dead_letter) = dead_letter else { return Ok(()) };
        self.check_topic(dead_letter, Use::Publish)?;
        // A Kafka topic has no wildcards, so it covers only itself.
        if nats::subject::covers(topic, dead_letter) {
            let why = format!("dead letters on {dead_letter:?} would be delivered again from {topic:?}");
            return Err(Error::Invalid(why));
        }
        Ok(())
    }
}
