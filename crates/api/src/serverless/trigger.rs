//! Kubeless's triggers: what calls a Function.

use flatplane_object::{Kind, Map};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Status, bundle::Selector};
use crate::{
    common::{self, nullable},
    crd::{Column, Definition},
    schema,
};

/// HTTPTrigger, at its stored version.
pub fn http_kind() -> Kind {
    super::kubeless("HTTPTrigger")
}

/// CronJobTrigger, at its stored version.
pub fn cron_kind() -> Kind {
    super::kubeless("CronJobTrigger")
}

/// KafkaTrigger, at its stored version.
pub fn kafka_kind() -> Kind {
    super::kubeless("KafkaTrigger")
}

/// NATSTrigger, at its stored version.
pub fn nats_kind() -> Kind {
    super::kubeless("NATSTrigger")
}

/// Exposes a Function through an Ingress, or through a route of the Gateway API.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct HttpTrigger {
    /// What to expose, and where.
    #[serde(default, deserialize_with = "nullable")]
    pub spec: HttpSpec,
    /// Whether it is exposed, and why not.
    #[serde(default, deserialize_with = "nullable")]
    pub status: Status,
}

/// An HTTP trigger's spec. An empty string counts as unset.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub struct HttpSpec {
    /// A Function in the same namespace.
    pub function_name: Option<String>,
    /// The host to serve. With none, any host is served.
    pub host_name: Option<String>,
    /// The path to serve, which is rewritten to /.
    pub path: Option<String>,
    /// The Ingress's controller and class: nginx, traefik or kong. With none, the cluster's default class is used.
    pub gateway: Option<String>,
    /// Whether to ask for a certificate by ACME, into the Secret NAME-tls.
    pub tls: Option<bool>,
    /// A Secret with a certificate for the host.
    pub tls_secret: Option<String>,
    /// A Secret with the users that may call.
    pub basic_auth_secret: Option<String>,
    /// Whether pages of any origin may call.
    pub cors_enable: Option<bool>,
    /// Has no effect. Kubeless's early manifests have it.
    pub ingress_enabled: Option<bool>,
    /// Gateways. With any, an HTTPRoute is made in place of an Ingress.
    #[serde(rename = "parentRefs", default, deserialize_with = "nullable")]
    #[schemars(schema_with = "super::function::objects")]
    pub parent_refs: Vec<Map>,
    /// Part of an Ingress or an HTTPRoute, laid over the generated one.
    #[serde(default)]
    #[schemars(schema_with = "schema::any_object")]
    pub r#override: Option<Map>,
}

/// Calls a Function on a schedule.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct CronJobTrigger {
    /// What to call, and when.
    #[serde(default, deserialize_with = "nullable")]
    pub spec: CronSpec,
    /// Whether it is scheduled, and why not.
    #[serde(default, deserialize_with = "nullable")]
    pub status: Status,
}

/// A cron trigger's spec.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CronSpec {
    /// A Function in the same namespace.
    #[serde(rename = "function-name")]
    pub function_name: Option<String>,
    /// As in a CronJob, such as "0 * * * *" or @hourly.
    pub schedule: Option<String>,
    /// The schedule's zone, such as Europe/Paris. The default is that of Kubernetes' controller manager.
    pub time_zone: Option<String>,
    /// Any value, which is sent as JSON.
    #[serde(default)]
    #[schemars(schema_with = "any_value")]
    pub payload: Value,
    /// Part of a CronJob, laid over the generated one.
    #[serde(default)]
    #[schemars(schema_with = "schema::any_object")]
    pub r#override: Option<Map>,
}

/// Sends each message of a topic to the Functions that it selects.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct MessageTrigger {
    /// What to send, and where.
    #[serde(default, deserialize_with = "nullable")]
    pub spec: MessageSpec,
    /// Whether it delivers, and why not.
    #[serde(default, deserialize_with = "nullable")]
    pub status: MessageStatus,
}

/// A Kafka or NATS trigger's spec.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MessageSpec {
    /// A Kafka topic, or a NATS subject, which may have wildcards.
    pub topic: Option<String>,
    /// The Functions of this namespace that get the messages, by their labels. With no requirement, all do.
    pub function_selector: Option<Selector>,
    /// Where a message goes after its last attempt. With none, it is tried until it succeeds.
    pub dead_letter_topic: Option<String>,
    /// How a message that fails is tried again.
    #[serde(default, deserialize_with = "nullable")]
    pub retry: Retry,
}

/// How a message that fails is tried again.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Retry {
    /// How often the handler may fail before the message is a dead letter. The default is 5.
    #[schemars(range(min = 1))]
    pub attempts: Option<i32>,
    /// The first wait, such as 100ms. Each later one is twice as long. The default is 1s.
    pub initial_delay: Option<String>,
    /// The longest wait. The default is 30s, unless the controller has another.
    pub max_delay: Option<String>,
}

/// A Kafka or NATS trigger's status.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct MessageStatus {
    /// Its conditions.
    #[serde(flatten)]
    pub common: common::Status,
    /// The subscriptions whose position NATS may keep. Kafka needs no such list.
    #[serde(default, deserialize_with = "nullable")]
    pub subscriptions: Vec<Subscribed>,
}

/// One topic's messages, for one Function.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Subscribed {
    /// The Function.
    pub function: String,
    /// The topic.
    pub topic: String,
}

fn any_value(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"x-kubernetes-preserve-unknown-fields": true})
}

pub(super) fn definitions() -> [Definition; 4] {
    let define = |kind: Kind, schema, own: &[(&str, &str)]| {
        let own = own.iter().map(|(name, field)| Column::text(name, &format!(".spec.{field}")));
        let plural = format!("{}s", kind.name().to_lowercase());
        Definition::new(&kind, &plural, schema, own.chain(super::state_columns()).collect()).namespaced()
    };
    let function = ("FUNCTION", "function-name");
    let messages = [("TOPIC", "topic"), ("FUNCTIONS", "functionSelector.matchLabels")];
    [
        define(http_kind(), schema::of::<HttpTrigger>(), &[function, ("HOST", "host-name"), ("PATH", "path")]),
        define(cron_kind(), schema::of::<CronJobTrigger>(), &[function, ("SCHEDULE", "schedule")]),
        define(kafka_kind(), schema::of::<MessageTrigger>(), &messages),
        define(nats_kind(), schema::of::<MessageTrigger>(), &messages),
    ]
}
