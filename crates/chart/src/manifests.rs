//! From the templates' outputs to one stream: split into documents, without hooks, in the order of installation.

use std::{collections::BTreeMap, sync::LazyLock};

use flatplane_object::yaml;
use regex::Regex;
use serde_json::Value as Json;

use crate::Error;

/// Other kinds follow these, by name.
const INSTALL_ORDER: &[&str] = &[
    "PriorityClass",
    "Namespace",
    "NetworkPolicy",
    "ResourceQuota",
    "LimitRange",
    "PodSecurityPolicy",
    "PodDisruptionBudget",
    "ServiceAccount",
    "Secret",
    "SecretList",
    "ConfigMap",
    "StorageClass",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "CustomResourceDefinition",
    "ClusterRole",
    "ClusterRoleList",
    "ClusterRoleBinding",
    "ClusterRoleBindingList",
    "Role",
    "RoleList",
    "RoleBinding",
    "RoleBindingList",
    "Service",
    "DaemonSet",
    "Pod",
    "ReplicationController",
    "ReplicaSet",
    "Deployment",
    "HorizontalPodAutoscaler",
    "StatefulSet",
    "Job",
    "CronJob",
    "IngressClass",
    "Ingress",
    "APIService",
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
];

const HOOK: &str = "helm.sh/hook";

/// Every event but that of a test.
const EVENTS: &[&str] = &[
    "pre-install",
    "post-install",
    "pre-delete",
    "post-delete",
    "pre-upgrade",
    "post-upgrade",
    "pre-rollback",
    "post-rollback",
];

#[expect(clippy::unwrap_used, reason = "the pattern is constant")]
static SEPARATOR: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?:^|[\t\n\f\r ]*\n)---[\t\n\f\r ]*").unwrap());

struct Manifest<'a> {
    path: &'a str,
    text: &'a str,
    kind: String,
    role: Role,
}

#[derive(PartialEq, Eq)]
enum Role {
    Resource,
    /// A test, or a hook for an event that Helm does not know and so drops.
    LeftOut,
    /// With its events.
    Hook(String),
}

/// The stream for the outputs of templates, by their paths.
pub(crate) fn stream(outputs: &BTreeMap<&str, String>) -> Result<String, Error> {
    let mut resources = Vec::new();
    for manifest in outputs.iter().flat_map(|(path, output)| split(path, output)) {
        let manifest = manifest?;
        match &manifest.role {
            Role::Resource => resources.push(manifest),
            Role::LeftOut => {}
            Role::Hook(events) => {
                let message = format!("hooks are not supported, and this {} has {HOOK}: {events}", manifest.kind);
                return Err(Error::file(manifest.path, message));
            }
        }
    }
    let rank = |kind: &str| INSTALL_ORDER.iter().position(|known| *known == kind).unwrap_or(usize::MAX);
    resources.sort_by_cached_key(|manifest| (rank(&manifest.kind), manifest.kind.clone()));
    let documents = resources.iter().map(|Manifest { path, text, .. }| format!("---\n# Source: {path}\n{text}\n"));
    Ok(format!("{}\n", documents.collect::<String>().trim_end()))
}

/// Whether an output has documents, all of which are left out.
pub(crate) fn are_tests(path: &str, output: &str) -> bool {
    let mut manifests = split(path, output).peekable();
    manifests.peek().is_some() && manifests.all(|manifest| manifest.is_ok_and(|found| found.role == Role::LeftOut))
}

fn split<'a>(path: &'a str, output: &'a str) -> impl Iterator<Item = Result<Manifest<'a>, Error>> {
    let documents = SEPARATOR.split(output.trim_start()).map(str::trim_start).filter(|text| !text.is_empty());
    documents.map(move |text| {
        read(path, text).map_err(|(line, message)| {
            let before = output.bytes().take(text.as_ptr().addr() - output.as_ptr().addr());
            let line = before.filter(|byte| *byte == b'\n').count() + line;
            Error::file(path, format!("line {line} of its output: {message}"))
        })
    })
}

/// An error has its line in `text`.
fn read<'a>(path: &'a str, text: &'a str) -> Result<Manifest<'a>, (usize, String)> {
    let document = yaml::parse(text).map_err(|error| (error.line, error.message))?;
    for pointer in ["", "/metadata", "/metadata/annotations"] {
        if document.pointer(pointer).is_some_and(|value| !value.is_object() && !value.is_null()) {
            return Err((
                1,
                format!("the document{} must be a map", pointer.replacen('/', "'s ", 1).replace('/', ".")),
            ));
        }
    }
    let kind = document.get("kind").and_then(Json::as_str).unwrap_or_default().into();
    let hook = document.pointer("/metadata/annotations").and_then(|annotations| annotations.get(HOOK));
    Ok(Manifest { path, text, kind, role: hook.map_or(Role::Resource, |hook| role(hook.as_str().unwrap_or_default())) })
}

fn role(hook: &str) -> Role {
    let events = hook.to_lowercase();
    let is_known = |event: &str| EVENTS.contains(&event.trim());
    if events.split(',').all(is_known) { Role::Hook(hook.into()) } else { Role::LeftOut }
}
