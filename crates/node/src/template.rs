//! A Deployment's Pod template, as far as it is honoured, and the names of what is not.

use flatplane_container::Pull;
use flatplane_object::{Labels, Map, Object, is_zero};
use serde::Deserialize;
use serde_json::Value;

/// What changes nothing for one process on one machine, or only what the sandbox does anyway.
const MOOT: &[&str] = &[
    "affinity",
    "allowPrivilegeEscalation",
    "dnsPolicy",
    "enableServiceLinks",
    "fsGroup",
    "nodeSelector",
    "priorityClassName",
    "restartPolicy",
    "runAsNonRoot",
    "schedulerName",
    "serviceAccount",
    "terminationMessagePath",
    "terminationMessagePolicy",
    "tolerations",
    "topologySpreadConstraints",
];

#[derive(Deserialize)]
struct Deployment {
    spec: DeploymentSpec,
}

#[derive(Deserialize)]
struct DeploymentSpec {
    template: Template,
}

#[derive(Deserialize)]
pub(crate) struct Template {
    #[serde(default)]
    pub(crate) metadata: Metadata,
    pub(crate) spec: PodSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Metadata {
    pub(crate) labels: Labels,
    pub(crate) annotations: Labels,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PodSpec {
    containers: Vec<Container>,
    init_containers: Vec<Named>,
    pub(crate) volumes: Vec<Volume>,
    pub(crate) image_pull_secrets: Vec<Named>,
    service_account_name: Option<String>,
    pub(crate) automount_service_account_token: Option<bool>,
    pub(crate) termination_grace_period_seconds: u64,
    pub(crate) security_context: Security,
    #[serde(flatten)]
    rest: Map,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Container {
    name: String,
    pub(crate) image: String,
    pub(crate) image_pull_policy: Pull,
    pub(crate) command: Vec<String>,
    pub(crate) args: Vec<String>,
    pub(crate) working_dir: Option<String>,
    pub(crate) env: Vec<Variable>,
    pub(crate) env_from: Vec<Variables>,
    pub(crate) ports: Vec<Port>,
    pub(crate) volume_mounts: Vec<VolumeMount>,
    pub(crate) security_context: Security,
    #[serde(flatten)]
    rest: Map,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Security {
    pub(crate) run_as_user: Option<u32>,
    pub(crate) run_as_group: Option<u32>,
    pub(crate) read_only_root_filesystem: bool,
    capabilities: Capabilities,
    #[serde(flatten)]
    rest: Map,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Capabilities {
    add: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Port {
    pub(crate) name: String,
    pub(crate) container_port: u16,
}

/// A reference to a Secret or a ConfigMap, in any of the forms that a Pod has for one.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Named {
    #[serde(alias = "secretName")]
    pub(crate) name: String,
    pub(crate) optional: bool,
    pub(crate) key: String,
    pub(crate) items: Vec<Item>,
    pub(crate) default_mode: u32,
}

#[derive(Deserialize)]
pub(crate) struct Item {
    pub(crate) key: String,
    pub(crate) path: String,
    pub(crate) mode: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Variable {
    pub(crate) name: String,
    pub(crate) value: String,
    pub(crate) value_from: Option<ValueFrom>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ValueFrom {
    pub(crate) field_ref: Option<FieldRef>,
    pub(crate) secret_key_ref: Option<Named>,
    pub(crate) config_map_key_ref: Option<Named>,
    #[serde(flatten)]
    pub(crate) rest: Map,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct FieldRef {
    pub(crate) field_path: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Variables {
    pub(crate) prefix: String,
    pub(crate) secret_ref: Option<Named>,
    pub(crate) config_map_ref: Option<Named>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Volume {
    pub(crate) name: String,
    pub(crate) secret: Option<Named>,
    pub(crate) config_map: Option<Named>,
    pub(crate) empty_dir: Option<Value>,
    #[serde(flatten)]
    pub(crate) rest: Map,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct VolumeMount {
    pub(crate) name: String,
    pub(crate) mount_path: String,
    pub(crate) sub_path: String,
    pub(crate) sub_path_expr: String,
}

impl Template {
    pub(crate) fn of(deployment: &Object) -> Result<Self, String> {
        deployment.decode::<Deployment>().map(|decoded| decoded.spec.template).map_err(|error| error.to_string())
    }

    pub(crate) fn service_account(&self) -> &str {
        self.spec.service_account_name.as_deref().unwrap_or("default")
    }

    /// The only one. A program that counts on another beside or before it is better not started.
    pub(crate) fn container(&self) -> Result<&Container, String> {
        let PodSpec { containers, init_containers, .. } = &self.spec;
        let names = containers.iter().skip(1).map(|other| &other.name).chain(init_containers.iter().map(|c| &c.name));
        match (containers.first(), names.collect::<Vec<_>>().as_slice()) {
            (Some(container), []) => Ok(container),
            (_, others) => Err(unsupported(format_args!("sidecars and init containers, here {others:?},"))),
        }
    }

    /// The fields that are set and have no effect.
    pub(crate) fn ignored(&self) -> Vec<&str> {
        let (pod, containers) = (&self.spec, self.spec.containers.iter());
        let securities = containers.clone().map(|container| &container.security_context).chain([&pod.security_context]);
        let added = securities.clone().any(|security| !security.capabilities.add.is_empty());
        let rests = containers.map(|container| &container.rest).chain(securities.map(|security| &security.rest));
        let set =
            rests.chain([&pod.rest]).flatten().filter(|(_, value)| !is_zero(value)).map(|(name, _)| name.as_str());
        set.filter(|name| !MOOT.contains(name)).chain(added.then_some("capabilities.add")).collect()
    }
}

/// Why a package that asks for `what` is not run.
pub(crate) fn unsupported(what: impl std::fmt::Display) -> String {
    format!(
        "{what} cannot be had under `flatplane up`; change the DeploymentRuntimeConfig, or use a cluster with nodes"
    )
}
