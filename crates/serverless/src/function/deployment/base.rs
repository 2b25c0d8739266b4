//! The Deployment before any patch: how the source gets into a Pod, and how its runtime is started on it.

use base64::{Engine, prelude::BASE64_STANDARD};
use flatplane_api::serverless::{function::Spec, runtime};
use flatplane_object::{Labels, Object, object};
use serde_json::{Value, json};

use super::Draft;
use crate::{
    Problem,
    function::{Source, generated, labels},
    overlay::overlay,
    short_hash,
};

/// The init containers.
pub(in crate::function) const UNPACK: &str = "flatplane-unpack";
pub(in crate::function) const PREPARE: &str = "flatplane-prepare";
/// The key of the spec that the ConfigMap stands for.
pub(in crate::function) const SOURCE_KEY: &str = "function";
const SERVER_DIR: &str = "/flatplane/server";
const SOURCE_DIR: &str = "/flatplane/source";
const PACKED_DIR: &str = "/flatplane/packed";
const INSTALL_DIR: &str = "/kubeless";
pub(crate) const USER: u32 = 1000;

/// Kubeless's variables, but for the memory limit.
pub fn variables(spec: &Spec, timeout: u32, port: u64) -> Labels {
    let (module, handler) = spec.handler.as_deref().and_then(|it| it.split_once('.')).unwrap_or_default();
    let variables = [
        ("MOD_NAME", module.to_owned()),
        ("FUNC_HANDLER", handler.to_owned()),
        ("FUNC_RUNTIME", spec.runtime.clone().unwrap_or_default()),
        ("FUNC_TIMEOUT", timeout.to_string()),
        ("FUNC_PORT", port.to_string()),
    ];
    variables.into_iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| (name.to_owned(), value)).collect()
}

/// An argument or a variable's value that Kubernetes turns into `text`.
pub(crate) fn literal(text: &str) -> String {
    text.replace('$', "$$")
}

/// A container's `env`, in which Kubernetes expands nothing.
pub(crate) fn literal_env<K: AsRef<str>, V: AsRef<str>>(variables: impl IntoIterator<Item = (K, V)>) -> Vec<Value> {
    let entry = |(name, value): (K, V)| json!({"name": name.as_ref(), "value": literal(value.as_ref())});
    variables.into_iter().map(entry).collect()
}

pub(crate) fn confinement() -> Value {
    json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}})
}

/// A container of ours, with a read-only root, a /tmp of its own, and these volumes: each a name and a path.
fn container(name: &str, image: &str, command: &[String], env: &[Value], mounts: &[(&str, &str)]) -> Object {
    let mount = |(name, path): &(&str, &str)| json!({"name": name, "mountPath": path});
    let scratch = json!({"name": "flatplane-tmp", "mountPath": "/tmp", "subPath": name});
    let mut container = object! {
        "name": name, "image": image, "command": command, "env": env, "securityContext": confinement(),
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": mounts.iter().map(mount).chain([scratch]).collect::<Vec<_>>(),
    };
    container.set(&["securityContext", "readOnlyRootFilesystem"], true);
    container
}

/// The files of a function's ConfigMap, which several volumes share.
#[derive(Default)]
struct Files {
    contents: Object,
    /// Each file's volume, key and path.
    items: Vec<(&'static str, Value)>,
}

impl Files {
    fn add(&mut self, volume: &'static str, path: &str, content: &[u8]) {
        let plain = path.replace(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c), "_");
        let key = format!("{}-{plain}", self.items.len());
        match std::str::from_utf8(content) {
            Ok(text) => self.contents.set(&["data", &key], text),
            Err(_) => self.contents.set(&["binaryData", &key], BASE64_STANDARD.encode(content)),
        }
        self.items.push((volume, json!({"key": key, "path": path})));
    }

    /// The volume of this name, which is empty and writable if it has no files.
    fn volume(&self, name: &str, map: &str) -> Value {
        let items: Vec<&Value> = self.items.iter().filter(|(volume, _)| *volume == name).map(|it| &it.1).collect();
        if items.is_empty() {
            json!({"name": name, "emptyDir": {}})
        } else {
            json!({"name": name, "configMap": {"name": map, "items": items}})
        }
    }
}

impl Draft<'_> {
    /// All but what runs.
    pub(super) fn bare(&self) -> Object {
        let port = self.port.to_string();
        let scrape =
            json!({"prometheus.io/scrape": "true", "prometheus.io/path": "/metrics", "prometheus.io/port": port});
        let own = json!({
            "name": self.function.name(),
            "ports": [{"name": "function", "containerPort": self.port, "protocol": "TCP"}],
            "securityContext": confinement(),
            "terminationMessagePolicy": "FallbackToLogsOnError",
        });
        let user = json!({"runAsUser": USER, "runAsGroup": USER, "fsGroup": USER, "seccompProfile": {"type": "RuntimeDefault"}});
        let template = json!({
            "metadata": {"labels": labels(self.function), "annotations": scrape},
            "spec": {"containers": [own], "securityContext": user},
        });
        let mut deployment = generated(self.function, "apps/v1", "Deployment");
        // An older ReplicaSet's source is gone, so it could not be rolled back to.
        deployment.set(&["spec"], json!({"revisionHistoryLimit": 0, "template": template}));
        deployment
    }

    /// Adds what runs `source`, and returns the ConfigMap that this takes.
    ///
    /// That is named by its content and never changes, so an old Pod's successor still starts while a new version fails.
    pub(super) fn add_source(
        &self,
        deployment: &mut Object,
        source: &Source,
        runtime: &runtime::Spec,
        helper_image: &str,
    ) -> Result<Object, Problem> {
        let volumes @ [server, sources, packed, install, _] =
            ["flatplane-server", "flatplane-source", "flatplane-packed", "flatplane-install", "flatplane-tmp"];
        let (mut files, mut inits) = (Files::default(), Vec::new());
        runtime.files.iter().for_each(|(name, text)| files.add(server, name, text.as_bytes()));
        let file = format!("{}{}", source.module, runtime.suffix);
        let deps = match (&source.deps, &runtime.deps_file) {
            (Some(_), None) => {
                return Err(Problem::invalid("spec.deps is set, but its Runtime installs no dependencies"));
            }
            (deps, name) => name.as_ref().zip(deps.as_ref()),
        };
        if let (Ok(content), "file") = (&source.content, source.format) {
            files.add(sources, &file, content);
            deps.iter().for_each(|(name, text)| files.add(sources, name, text.as_bytes()));
        } else {
            files.add(packed, "unpack.py", crate::setup::UNPACK.as_bytes());
            source.content.iter().for_each(|content| files.add(packed, "source", content));
            deps.iter().for_each(|(name, text)| files.add(packed, &format!("deps/{name}"), text.as_bytes()));
            let variables = [
                Some(source.content.as_ref().map_or_else(
                    |url| ("SOURCE_URL", url.clone()),
                    |_| ("SOURCE_FILE", format!("{PACKED_DIR}/source")),
                )),
                Some(("SOURCE_CHECKSUM", source.checksum.clone())).filter(|(_, checksum)| !checksum.is_empty()),
                Some(("SOURCE_FORMAT", source.format.to_owned())),
                Some(("SOURCE_NAME", file)),
                deps.map(|(name, _)| ("SOURCE_DEPS", format!("{PACKED_DIR}/deps/{name}"))),
                Some(("FUNC_SOURCE_DIR", SOURCE_DIR.to_owned())),
            ];
            let (command, env) =
                (["python3".into(), format!("{PACKED_DIR}/unpack.py")], literal_env(variables.into_iter().flatten()));
            inits.push(container(UNPACK, helper_image, &command, &env, &[(packed, PACKED_DIR), (sources, SOURCE_DIR)]));
        }

        let deps_path = runtime.deps_file.as_ref().map(|name| format!("{INSTALL_DIR}/{name}"));
        let places = [
            ("HOME", "/tmp"),
            ("FUNC_SERVER_DIR", SERVER_DIR),
            ("FUNC_SOURCE_DIR", SOURCE_DIR),
            ("KUBELESS_INSTALL_VOLUME", INSTALL_DIR),
        ];
        let mut env =
            literal_env(places.into_iter().chain(deps_path.as_deref().map(|path| ("KUBELESS_DEPS_FILE", path))));
        env.extend(literal_env(variables(self.spec, source.timeout, self.port)));
        env.extend(runtime.env.iter().map(|(name, value)| json!({"name": name, "value": value})));
        let mounts = [(server, SERVER_DIR), (sources, SOURCE_DIR), (install, INSTALL_DIR)];
        // Its variables are those that the function's container ends up with.
        inits.extend(
            (!runtime.prepare.is_empty()).then(|| container(PREPARE, &runtime.image, &runtime.prepare, &[], &mounts)),
        );
        let own = container(self.function.name(), &runtime.image, &runtime.command, &env, &mounts);

        let mut map = generated(self.function, "v1", "ConfigMap");
        let name = format!("{}-{}", self.function.name(), short_hash(files.contents.as_value()));
        map.set(&["metadata", "name"], name.as_str());
        map.set(&["immutable"], true);
        overlay(&mut map, &files.contents);
        let volumes = volumes.map(|volume| files.volume(volume, &name));
        let pod =
            json!({"containers": [own], "initContainers": Some(inits).filter(|it| !it.is_empty()), "volumes": volumes});
        overlay(deployment, &object! {"spec": {"template": {"spec": pod}}});
        Ok(map)
    }
}
