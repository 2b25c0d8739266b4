//! How to reach the brokers, under the names of Kubeless's environment variables. An empty value counts as unset.

use std::{convert::Infallible, fmt, fs::File, str::FromStr};

use clap::{ArgAction, Args, ValueEnum};

use crate::Error;

pub(crate) const KAFKA_BROKERS: &str = "kafka.kubeless:9092";
pub(crate) const NATS_URL: &str = "nats://nats.nats-io.svc.cluster.local:4222";

/// Text that `Debug` does not show.
#[derive(Clone, Default)]
pub struct Secret(pub String);

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[redacted]")
    }
}

impl FromStr for Secret {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(Self(text.to_owned()))
    }
}

/// A way to prove a password to Kafka.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
#[allow(missing_docs, reason = "SASL's names")]
pub enum Mechanism {
    #[default]
    #[value(name = "PLAIN", alias = "")]
    Plain,
    #[value(name = "SCRAM-SHA-256")]
    ScramSha256,
    #[value(name = "SCRAM-SHA-512")]
    ScramSha512,
}

/// How to reach Kafka.
#[derive(Args, Clone, Debug, Default)]
#[command(about = None, long_about = None)]
pub struct KafkaSettings {
    /// Kafka brokers to start from, as HOST:PORT with commas between
    #[arg(long, env = "KAFKA_BROKERS", value_name = "ADDRESSES", default_value = KAFKA_BROKERS)]
    pub kafka_brokers: String,
    /// Speak TLS to Kafka
    #[arg(long, env = "KAFKA_ENABLE_TLS", action = ArgAction::SetTrue, value_parser = switch)]
    pub kafka_enable_tls: bool,
    /// The authorities to trust for Kafka, in place of the system's
    #[arg(long, env = "KAFKA_CACERTS", value_name = "FILE")]
    pub kafka_cacerts: Option<String>,
    /// A client certificate for Kafka
    #[arg(long, env = "KAFKA_CERT", value_name = "FILE")]
    pub kafka_cert: Option<String>,
    /// That certificate's key
    #[arg(long, env = "KAFKA_KEY", value_name = "FILE")]
    pub kafka_key: Option<String>,
    /// Accept any certificate from Kafka
    #[arg(long, env = "KAFKA_INSECURE", action = ArgAction::SetTrue, value_parser = switch)]
    pub kafka_insecure: bool,
    /// Log in to Kafka with a user name and a password
    #[arg(long, env = "KAFKA_ENABLE_SASL", action = ArgAction::SetTrue, value_parser = switch)]
    pub kafka_enable_sasl: bool,
    /// How to log in to Kafka
    #[arg(long, env = "KAFKA_SASL_MECHANISM", value_name = "NAME", default_value = "PLAIN", ignore_case = true)]
    pub kafka_sasl_mechanism: Mechanism,
    /// The user name for Kafka
    #[arg(long, env = "KAFKA_USERNAME", value_name = "NAME", hide_env_values = true)]
    pub kafka_username: Option<String>,
    /// The password for Kafka. Prefer the variable: others can see a command line
    #[arg(long, env = "KAFKA_PASSWORD", value_name = "PASSWORD", hide_env_values = true)]
    pub kafka_password: Option<Secret>,
}

/// How to reach NATS.
#[derive(Args, Clone, Debug, Default)]
#[command(about = None, long_about = None)]
pub struct NatsSettings {
    /// NATS servers, as nats://HOST:PORT or tls://HOST:PORT with commas between. USER:PASSWORD@ or TOKEN@ may come
    /// before the host
    #[arg(long, env = "NATS_URL", value_name = "URLS", default_value = NATS_URL, hide_env_values = true)]
    pub nats_url: Secret,
    /// The authorities to trust for NATS, in place of the system's
    #[arg(long, env = "NATS_CACERTS", value_name = "FILE")]
    pub nats_cacerts: Option<String>,
    /// A client certificate for NATS
    #[arg(long, env = "NATS_CERT", value_name = "FILE")]
    pub nats_cert: Option<String>,
    /// That certificate's key
    #[arg(long, env = "NATS_KEY", value_name = "FILE")]
    pub nats_key: Option<String>,
}

/// The files of a TLS client. They are read at each connection, so they may be replaced.
#[derive(Debug)]
pub(crate) struct TlsFiles {
    pub(crate) authorities: Option<String>,
    /// The certificate and its key.
    pub(crate) identity: Option<(String, String)>,
}

impl TlsFiles {
    /// `prefix` begins the names of the three variables.
    pub(crate) fn new(prefix: &str, [authorities, certificate, key]: [&Option<String>; 3]) -> Result<Self, Error> {
        let readable = |name: &str, path: &Option<String>| {
            let Some(path) = given(path.as_deref()) else { return Ok(None) };
            File::open(path)
                .map_err(|error| Error::Invalid(format!("cannot read {prefix}_{name}, {path}: {error}")))?;
            Ok::<_, Error>(Some(path.to_owned()))
        };
        let identity = match (readable("CERT", certificate)?, readable("KEY", key)?) {
            (Some(certificate), Some(key)) => Some((certificate, key)),
            (None, None) => None,
            _ => return Err(Error::Invalid(format!("set both {prefix}_CERT and {prefix}_KEY, or neither"))),
        };
        Ok(Self { authorities: readable("CACERTS", authorities)?, identity })
    }
}

pub(crate) fn given(value: Option<&str>) -> Option<&str> {
    value.filter(|value| !value.is_empty())
}

/// Go's `ParseBool`. Kubeless took any other word for false, and so turned TLS off for `yes`.
fn switch(text: &str) -> Result<bool, &'static str> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(true),
        "" | "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(false),
        _ => Err("expected true or false"),
    }
}
