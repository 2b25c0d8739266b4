//! A revision's Deployment, Service and ServiceAccount: its DeploymentRuntimeConfig over Crossplane's defaults.
//!
//! Names, values and order are Crossplane's to the letter. Any difference in a Pod's template would restart the Pod
//! when one of us takes over from the other.

use flatplane_api::package::PACKAGE_LABEL;
use flatplane_object::{Kind, Object, image::Parts, is_zero, object};
use serde_json::{Value, json};

use super::{ownership::take_control, patch::without_nulls};

pub(super) const CONTAINER: &str = "package-runtime";
pub(super) const REVISION_LABEL: &str = "pkg.crossplane.io/revision";
/// The Service's port, and the container's unless it is moved.
pub(super) const PORT: u16 = 9443;
pub(super) const TEMPLATE: &[&str] = &["spec", "template"];
pub(super) const CONTAINERS: &[&str] = &["spec", "template", "spec", "containers"];
pub(super) const SERVER_SECRET: &str = "tlsServerSecretName";
pub(super) const CLIENT_SECRET: &str = "tlsClientSecretName";
const METRICS_PORT: u16 = 8080;
const USER: u32 = 2000;

pub(super) fn deployment_kind() -> Kind {
    Kind::new("apps/v1", "Deployment")
}

pub(super) fn service_kind() -> Kind {
    Kind::new("v1", "Service")
}

pub(super) fn account_kind() -> Kind {
    Kind::new("v1", "ServiceAccount")
}

/// What the manifests are made from.
pub(super) struct Manifests<'a> {
    pub(super) revision: &'a Object,
    pub(super) namespace: &'a str,
    /// Empty if there is none.
    pub(super) config: Object,
}

impl Manifests<'_> {
    pub(super) fn is_function(&self) -> bool {
        super::is_function(self.revision)
    }

    /// With `inherited`, the pull secrets of the control plane's own account.
    pub(super) fn account(&self, inherited: &[Value]) -> Object {
        let mut account = self.start(&account_kind(), "serviceAccountTemplate", self.revision.name());
        append(&mut account, &["imagePullSecrets"], self.pull_secrets().iter().chain(inherited).cloned());
        account
    }

    pub(super) fn service(&self) -> Object {
        let mut service = self.start(&service_kind(), "serviceTemplate", self.package());
        let mut port =
            object! {"name": self.port_name(), "protocol": "TCP", "port": PORT, "targetPort": self.port_name()};
        if self.is_function() {
            // Headless, so that the caller sees each Pod and can balance its calls.
            service.set(&["spec", "clusterIP"], "None");
            port.set(&["appProtocol"], "tls");
        }
        service.set(&["spec", "ports"], vec![port]);
        service.set(&["spec", "selector"], self.selector());
        service
    }

    /// With `pull_secret`, that of an ImageConfig.
    pub(super) fn deployment(&self, image: &str, pull_secret: Option<&str>) -> Object {
        let mut deployment = self.start(&deployment_kind(), "deploymentTemplate", self.revision.name());
        deployment
            .set_or_remove(&["spec"], self.config.get(&["spec", "deploymentTemplate", "spec"]).map(without_nulls));
        default(&mut deployment, &["spec", "replicas"], 1);
        deployment.set(&["spec", "selector", "matchLabels"], self.selector());

        let mut pod = deployment.remove(TEMPLATE).and_then(Object::from_value).unwrap_or_default();
        for (key, value) in deployment.strings(&["spec", "selector", "matchLabels"]) {
            pod.set(&["metadata", "labels", &key], value);
        }
        let identity = json!({"runAsNonRoot": true, "runAsUser": USER, "runAsGroup": USER});
        default(&mut pod, &["spec", "securityContext"], identity);
        default(&mut pod, &["spec", "serviceAccountName"], self.account(&[]).name());
        pod.remove(&["spec", "imagePullSecrets"]);
        let from_image_config = pull_secret.map(|name| json!({"name": name}));
        append(&mut pod, &["spec", "imagePullSecrets"], self.pull_secrets().iter().cloned().chain(from_image_config));

        let mut containers = pod.items(&["spec", "containers"]).to_vec();
        let position = containers.iter().position(|container| is_named(container, CONTAINER));
        let given = position.and_then(|position| Object::from_value(containers.remove(position)));
        let container = self.container(given.unwrap_or_else(|| object! {"name": CONTAINER}), image, &mut pod);
        if !self.is_function() && pod.get(&["metadata", "annotations", "prometheus.io/scrape"]).is_none() {
            let port = port(container.as_value(), "metrics").unwrap_or(METRICS_PORT).to_string();
            for (key, value) in [("scrape", "true"), ("port", &port), ("path", "/metrics")] {
                pod.set(&["metadata", "annotations", &format!("prometheus.io/{key}")], value);
            }
        }
        containers.insert(0, container.into());
        pod.set(&["spec", "containers"], containers);
        deployment.set(TEMPLATE, pod);
        deployment
    }

    fn container(&self, mut container: Object, image: &str, pod: &mut Object) -> Object {
        default(&mut container, &["image"], canonical(image));
        match self.revision.text(&["spec", "packagePullPolicy"]) {
            Some(policy) => container.set(&["imagePullPolicy"], policy),
            None => default(&mut container, &["imagePullPolicy"], "IfNotPresent"),
        }
        let confined = json!({
            "runAsNonRoot": true, "runAsUser": USER, "runAsGroup": USER,
            "privileged": false, "allowPrivilegeEscalation": false,
        });
        default(&mut container, &["securityContext"], confined);

        let serves = self.secret(SERVER_SECRET).is_some();
        let own_port = (self.is_function() || serves).then(|| (self.port_name(), PORT));
        for (name, number) in [("metrics", METRICS_PORT)].into_iter().chain(own_port) {
            if !container.items(&["ports"]).iter().any(|port| is_named(port, name)) {
                append(&mut container, &["ports"], [json!({"name": name, "containerPort": number})]);
            }
        }

        let mut env = Vec::new();
        for (field, side) in [(CLIENT_SECRET, "client"), (SERVER_SECRET, "server")] {
            let Some(secret) = self.secret(field) else { continue };
            let (name, path) = (format!("tls-{side}-certs"), format!("/tls/{side}"));
            let items = ["tls.crt", "tls.key", "ca.crt"].map(|key| json!({"key": key, "path": key}));
            append(
                pod,
                &["spec", "volumes"],
                [json!({"name": name, "secret": {"secretName": secret, "items": items}})],
            );
            append(&mut container, &["volumeMounts"], [json!({"name": name, "readOnly": true, "mountPath": path})]);
            env.push(json!({"name": format!("TLS_{}_CERTS_DIR", side.to_uppercase()), "value": path}));
        }
        let field = |name: &str, path: &str| json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}});
        let label = |name: &str, key: &str| field(name, &format!("metadata.labels['{key}']"));
        if self.is_function() {
            env.push(label("FUNCTION_NAME", self.package_label()));
        } else {
            env.extend([field("POD_NAMESPACE", "metadata.namespace"), label("PROVIDER_NAME", self.package_label())]);
        }
        env.extend([
            label("REVISION_NAME", REVISION_LABEL),
            json!({"name": "REVISION_UID", "value": self.revision.uid()}),
        ]);
        if serves && !self.is_function() {
            env.push(json!({"name": "WEBHOOK_TLS_CERT_DIR", "value": "$(TLS_SERVER_CERTS_DIR)"}));
        }
        append(&mut container, &["env"], env);
        container
    }

    /// The name of the Secret in this field of the revision.
    fn secret(&self, field: &str) -> Option<&str> {
        self.revision.text(&["spec", field])
    }

    /// An object with the metadata of the config's `template`.
    fn start(&self, kind: &Kind, template: &str, name: &str) -> Object {
        let name = self.config.text(&["spec", template, "metadata", "name"]).unwrap_or(name);
        let mut object = Object::new(&kind.in_namespace(Some(self.namespace), name));
        for field in ["labels", "annotations"] {
            let given = self.config.get(&["spec", template, "metadata", field]).filter(|given| !is_zero(given));
            object.set_or_remove(&["metadata", field], given.cloned());
        }
        take_control(&mut object, self.revision);
        object
    }

    fn selector(&self) -> Value {
        json!({REVISION_LABEL: self.revision.name(), self.package_label(): self.package()})
    }

    fn package(&self) -> &str {
        self.revision.label(PACKAGE_LABEL).unwrap_or_default()
    }

    fn package_label(&self) -> &'static str {
        if self.is_function() { "pkg.crossplane.io/function" } else { "pkg.crossplane.io/provider" }
    }

    fn port_name(&self) -> &'static str {
        if self.is_function() { "grpc" } else { "webhook" }
    }

    fn pull_secrets(&self) -> &[Value] {
        self.revision.items(&["spec", "packagePullSecrets"])
    }
}

/// The port on which a function's Deployment serves.
pub(super) fn grpc_port(deployment: &Object) -> u16 {
    deployment.items(CONTAINERS).first().and_then(|container| port(container, "grpc")).unwrap_or(PORT)
}

fn port(container: &Value, name: &str) -> Option<u16> {
    let port = container.get("ports")?.as_array()?.iter().find(|port| is_named(port, name))?;
    port.get("containerPort")?.as_u64()?.try_into().ok()
}

pub(super) fn is_named(item: &Value, name: &str) -> bool {
    item.get("name").is_some_and(|found| found == name)
}

/// An image as Crossplane writes it: with no tag beside a digest, and Docker Hub under its full name.
fn canonical(image: &str) -> String {
    let Parts { source, digest, .. } = Parts::of(image);
    let image = digest.map_or_else(|| image.to_owned(), |digest| format!("{source}@{digest}"));
    if image.starts_with("docker.io/") { format!("index.{image}") } else { image }
}

fn default(object: &mut Object, path: &[&str], value: impl Into<Value>) {
    if object.get(path).is_none_or(|given| given == "") {
        object.set(path, value);
    }
}

fn append(object: &mut Object, path: &[&str], items: impl IntoIterator<Item = Value>) {
    let all: Vec<Value> = object.items(path).iter().cloned().chain(items).collect();
    object.set_or_remove(path, Some(all).filter(|all| !all.is_empty()));
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each case has what Crossplane v2.3.4 makes of it, less the empty structs that Go writes.
    #[test]
    fn the_manifests_are_crossplanes() {
        for line in include_str!("manifests.jsonl").lines() {
            let case: Object = serde_json::from_str(line).unwrap();
            let part = |name| Object::from_value(case.get(&[name]).unwrap().clone()).unwrap();
            let revision = part("revision");
            let manifests = Manifests { revision: &revision, namespace: "crossplane-system", config: part("config") };
            let deployment = manifests.deployment(case.text(&["image"]).unwrap(), case.text(&["pullSecret"]));
            let account = manifests.account(case.items(&["inherited"]));
            for (name, mut made) in [("deployment", deployment), ("service", manifests.service()), ("account", account)]
            {
                made.fields_mut().retain(|field, _| field != "apiVersion" && field != "kind");
                assert_eq!(made, part(name), "{:?}", case.text(&["name"]));
            }
        }
    }

    #[test]
    fn a_field_that_we_do_not_know_passes_through() {
        let pod = json!({"future": 1, "containers": [{"name": CONTAINER, "future": 2}]});
        let config = object! {"spec": {"deploymentTemplate": {"spec": {"template": {"spec": pod}}}}};
        let made = Manifests { revision: &Object::default(), namespace: "n", config }.deployment("a.org/b:v1", None);
        assert_eq!(made.get(&["spec", "template", "spec", "future"]), Some(&json!(1)));
        assert_eq!(made.items(CONTAINERS)[0]["future"], 2);
    }
}
