//! Kafka: connecting, publishing, and what its errors mean.

mod lane;
mod member;

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use krafka::{
    KrafkaError, Record,
    auth::{AuthConfig, TlsConfig},
    error::ErrorCode,
    producer::Producer,
};

use crate::{
    Error, KafkaSettings, Mechanism,
    courier::Courier,
    settings::{KAFKA_BROKERS, TlsFiles, given},
};

const REQUEST: Duration = Duration::from_secs(15);
const PUBLISH: Duration = Duration::from_secs(30);
/// How soon new partitions are noticed.
const REFRESH: Duration = Duration::from_secs(10);
/// How soon replaced certificates are.
const RELOAD: Duration = Duration::from_secs(300);

#[derive(Debug)]
pub(crate) struct Kafka {
    brokers: String,
    security: AuthConfig,
}

impl Kafka {
    pub(crate) fn new(settings: &KafkaSettings) -> Result<Self, Error> {
        let brokers = given(Some(settings.kafka_brokers.trim())).unwrap_or(KAFKA_BROKERS);
        let is_address = |text: &str| {
            let parts = text.trim().rsplit_once(':');
            parts.is_some_and(|(host, port)| {
                !host.is_empty() && !host.contains(['/', '@']) && port.parse::<u16>().is_ok()
            })
        };
        if !brokers.split(',').all(is_address) {
            return Err(Error::Invalid("KAFKA_BROKERS must be HOST:PORT, or several with commas between".to_owned()));
        }
        let mut security = if settings.kafka_enable_sasl { sasl(settings)? } else { AuthConfig::plaintext() };
        if settings.kafka_enable_tls {
            security = security.with_tls(tls(settings)?);
        }
        Ok(Self { brokers: brokers.to_owned(), security })
    }

    pub(crate) async fn run(&self, courier: &Arc<Courier>) {
        let history = parking_lot::Mutex::default();
        courier.keep_connected(|| member::session(self, courier, &history)).await;
    }

    pub(crate) async fn publish(&self, topic: &str, body: Bytes) -> Result<(), String> {
        let published = async {
            let producer = producer(&self.connect().await?).await?;
            let sent = producer.send(Record::new(topic, body)).await;
            let _ = producer.close().await;
            sent.map(drop)
        };
        published.await.map_err(|error| explain(&self.brokers, &error))
    }

    async fn connect(&self) -> krafka::Result<krafka::Kafka> {
        let builder = krafka::Kafka::builder(&self.brokers).client_id("flatplane").security(self.security.clone());
        // As under Kubeless, the broker's `auto.create.topics.enable` decides.
        let builder = builder.allow_auto_create_topics(true).request_timeout(REQUEST).metadata_max_age(REFRESH);
        builder.tls_reload_interval(self.security.requires_tls().then_some(RELOAD)).connect().await
    }
}

/// It is idempotent, and waits for every replica in sync.
async fn producer(cluster: &krafka::Kafka) -> krafka::Result<Producer> {
    cluster.producer().metrics_push(false).max_block(REQUEST).delivery_timeout(PUBLISH).build().await
}

fn sasl(settings: &KafkaSettings) -> Result<AuthConfig, Error> {
    let password = settings.kafka_password.as_ref().map(|secret| secret.0.as_str());
    let Some((user, password)) = given(settings.kafka_username.as_deref()).zip(given(password)) else {
        return Err(Error::Invalid("KAFKA_ENABLE_SASL needs KAFKA_USERNAME and KAFKA_PASSWORD".to_owned()));
    };
    Ok(match settings.kafka_sasl_mechanism {
        Mechanism::Plain => AuthConfig::sasl_plain(user, password),
        Mechanism::ScramSha256 => AuthConfig::sasl_scram_sha256(user, password),
        Mechanism::ScramSha512 => AuthConfig::sasl_scram_sha512(user, password),
    })
}

fn tls(settings: &KafkaSettings) -> Result<TlsConfig, Error> {
    let files = TlsFiles::new("KAFKA", [&settings.kafka_cacerts, &settings.kafka_cert, &settings.kafka_key])?;
    let tls = match files.authorities {
        _ if settings.kafka_insecure => TlsConfig::insecure(),
        Some(authorities) => TlsConfig::new().with_ca_cert(authorities),
        None => TlsConfig::new().with_native_roots(),
    };
    Ok(match files.identity {
        Some((certificate, key)) => tls.with_client_cert(certificate, key),
        None => tls,
    })
}

/// Says what is wrong with a topic's name.
pub(crate) fn check_topic(topic: &str) -> Result<(), &'static str> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    if matches!(topic, "" | "." | "..") || topic.len() > 249 || !topic.bytes().all(is_allowed) {
        Err("must be 1 to 249 letters, digits, dots, underscores or hyphens")
    } else if topic.starts_with("__") {
        Err("is of the kind that Kafka keeps for itself")
    } else {
        Ok(())
    }
}

/// The cause alone, without what differs from one attempt to the next.
fn explain(brokers: &str, error: &KrafkaError) -> String {
    tracing::debug!(%error, "Kafka failed");
    match error {
        _ if is_missing(error) => "Kafka has no such topic".to_owned(),
        KrafkaError::Broker { code, .. } => format!("Kafka at {brokers} answered {code:?}"),
        KrafkaError::Network(_) | KrafkaError::Timeout { .. } | KrafkaError::DeliveryTimeout { .. } => {
            format!("Kafka at {brokers} cannot be reached")
        }
        _ => format!("Kafka at {brokers}: {error}"),
    }
}

fn is_missing(error: &KrafkaError) -> bool {
    matches!(
        error,
        KrafkaError::UnknownTopic { .. } | KrafkaError::Broker { code: ErrorCode::UnknownTopicOrPartition, .. }
    )
}
