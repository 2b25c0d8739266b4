//! Tables and descriptions, with Kubeless's columns first.

use std::fmt::{self, Write};

use flatplane_api::serverless::function::BUNDLES;
use flatplane_object::{Kind, Object};
use kube::api::ListParams;
use serde_json::Value;

use crate::{
    Namespace,
    function::flags,
    state::{current, readiness, said, trouble},
};

/// How much of a function's dependencies the short table shows.
const DEPENDENCIES_WIDTH: usize = 50;

/// Rows of text, each on one line.
pub struct Table(Vec<Vec<String>>);

impl Table {
    pub(crate) fn new(heads: &[&str]) -> Self {
        Self(vec![heads.iter().map(ToString::to_string).collect()])
    }

    /// Adds a row of the object's name and namespace, and then `cells`.
    pub(crate) fn add(&mut self, object: &Object, cells: impl IntoIterator<Item = String>) {
        let identity = [object.name(), object.namespace().unwrap_or_default()].map(str::to_owned);
        let cell = |text: String| if text.is_empty() { "-".to_owned() } else { text.replace(char::is_control, " ") };
        self.0.push(identity.into_iter().chain(cells).map(cell).collect());
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = |column: usize| self.0.iter().filter_map(|row| row.get(column)).map(|it| it.chars().count()).max();
        let widths: Vec<usize> = (0..).map_while(width).collect();
        self.0.iter().try_for_each(|row| {
            let cells: Vec<String> = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}")).collect();
            writeln!(f, "{}", cells.join("   ").trim_end())
        })
    }
}

/// One row for each function. Replicas are counted if the user may list Deployments.
pub async fn functions(at: &Namespace, functions: &[Object], is_wide: bool) -> Table {
    let (kind, ours) = (Kind::new("apps/v1", "Deployment"), ListParams::default().labels("created-by=kubeless"));
    let deployments = at.select(&kind, &ours).await.unwrap_or_default();
    let heads = ["NAME", "NAMESPACE", "HANDLER", "RUNTIME", "DEPENDENCIES", "STATUS", "REASON"];
    let more: &[&str] = if is_wide { &["MEMORY", "ENV", "LABEL", "MESSAGE"] } else { &[] };
    let mut table = Table::new(&[&heads, more].concat());
    for function in functions {
        let replicas = deployments.iter().find(|it| it.name() == function.name()).map(|deployment| {
            let count = |field| deployment.get(&["status", field]).and_then(Value::as_u64).unwrap_or_default();
            format!("{}/{} ", count("readyReplicas"), count("replicas"))
        });
        let status = replicas.unwrap_or_default() + readiness(function);
        let mut needs = dependencies(function).join(",");
        if !is_wide && needs.chars().count() > DEPENDENCIES_WIDTH {
            needs = format!("{needs:.*}...", DEPENDENCIES_WIDTH - 3);
        }
        let (trouble, spec) = (trouble(function).unwrap_or_default(), |key| plain(function.get(&["spec", key])));
        let wide = [resource(function, "memory"), env(function).join(","), labels(function).join(","), trouble.message];
        let short = [spec("handler"), spec("runtime"), needs, status, trouble.reason];
        table.add(function, short.into_iter().chain(wide.into_iter().take(more.len())));
    }
    table
}

/// One function, for a person.
pub fn describe(function: &Object) -> String {
    let text = |path: &[&str]| vec![plain(function.get(path))];
    let conditions = function.conditions().map(|condition| {
        let age = if current(function, &condition.r#type).is_some() { "" } else { " (for an earlier spec)" };
        format!("{}={:?}{age} {}", condition.r#type, condition.status, said(&condition))
    });
    let pending = trouble(function).filter(|_| current(function, "Synced").is_none()).map(|it| said(&it));
    let made = function.items(&["status", "resources"]).iter();
    let rows = [
        ("Name:", text(&["metadata", "name"])),
        ("Namespace:", text(&["metadata", "namespace"])),
        ("Handler:", text(&["spec", "handler"])),
        ("Runtime:", text(&["spec", "runtime"])),
        ("Label:", labels(function)),
        ("Envvar:", env(function)),
        ("Memory:", vec![resource(function, "memory")]),
        ("Dependencies:", dependencies(function)),
        ("CPU:", vec![resource(function, "cpu")]),
        ("Timeout:", text(&["spec", "timeout"])),
        ("Checksum:", text(&["spec", "checksum"])),
        ("Bundles:", text(&["metadata", "annotations", BUNDLES])),
        ("Resources:", made.map(|it| format!("{}/{}", plain(it.get("kind")), plain(it.get("name")))).collect()),
        ("Conditions:", pending.into_iter().chain(conditions).collect()),
    ];
    let mut all = String::new();
    for (mut head, values) in rows {
        for line in values.join("\n").split('\n') {
            // A condition quotes what a program printed, which must not steer the terminal.
            let _ = writeln!(all, "{}", format!("{head:15}{}", line.replace(char::is_control, " ")).trim_end());
            head = "";
        }
    }
    all
}

/// A string without its quotes, and anything else as JSON.
pub(crate) fn plain(value: Option<&Value>) -> String {
    match value {
        None | Some(Value::Null) => String::new(),
        Some(Value::String(text)) => text.clone(),
        Some(other) => other.to_string(),
    }
}

/// Those of a package.json, or else the lines of the file.
fn dependencies(function: &Object) -> Vec<String> {
    let text = function.text(&["spec", "deps"]).unwrap_or_default();
    match serde_json::from_str(text).ok().and_then(Object::from_value) {
        Some(package) => package.strings(&["dependencies"]).iter().map(|(name, at)| format!("{name}@{at}")).collect(),
        None => {
            text.lines().map(str::trim).filter(|it| !it.is_empty() && !it.starts_with('#')).map(Into::into).collect()
        }
    }
}

fn resource(function: &Object, name: &str) -> String {
    plain(flags::container(function).get(&["resources", "requests", name]))
}

fn env(function: &Object) -> Vec<String> {
    let entry = |it: &Value| format!("{}={}", plain(it.get("name")), plain(it.get("valueFrom").or(it.get("value"))));
    flags::container(function).items(&["env"]).iter().map(entry).collect()
}

fn labels(function: &Object) -> Vec<String> {
    function.labels().iter().map(|(key, value)| format!("{key}={value}")).collect()
}
