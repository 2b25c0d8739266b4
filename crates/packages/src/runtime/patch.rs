//! The merge patch that makes a live object what we want, if it is not so already.
//!
//! A merge patch says nothing of what it leaves out, and the server fills in defaults. So a field that only the live
//! object has is a difference just if it is ours (by `managedFields`, or by being in a list, which is replaced whole) and
//! is not a default. A mistake in either direction costs a patch that the server finds to change nothing.

use std::sync::Arc;

use flatplane_object::{Map, Object, is_zero, quantity::Quantity};
use flatplane_plan::{Action, Write};
use serde_json::{Value, json};

/// The field manager of our writes and of Crossplane's.
const MANAGER: &str = "crossplane";

/// Creates `desired`, or patches `live` to be like it.
pub(super) fn write(live: Option<&Arc<Object>>, desired: Object) -> Option<Write> {
    let purpose = format!("apply {}", desired.id());
    let action = match live {
        Some(live) => Action::patch(live, between(live, &desired)?),
        None => Action::Create(Arc::new(desired)),
    };
    Some(action.to(purpose))
}

/// The fields that differ, and a null for each that is to go.
pub(super) fn between(live: &Object, desired: &Object) -> Option<Object> {
    let entries = live.items(&["metadata", "managedFields"]).iter();
    let ours = entries.filter(|entry| entry.get("manager").is_some_and(|manager| manager == MANAGER));
    let owned = Owned::Fields(ours.filter_map(|entry| entry.get("fieldsV1")).collect());
    let patch = changes(live.as_value().as_object()?, desired.as_value().as_object()?, "", &owned);
    (!patch.is_empty()).then(|| patch.into())
}

/// `value` with no null field at any depth.
pub(super) fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Object(fields) => {
            let kept = fields.iter().filter(|(_, value)| !value.is_null());
            kept.map(|(key, value)| (key.clone(), without_nulls(value))).collect()
        }
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        other => other.clone(),
    }
}

/// Which of a map's fields are ours.
enum Owned<'a> {
    All,
    /// These parts of `managedFields`. With none, no field is.
    Fields(Vec<&'a Value>),
}

impl Owned<'_> {
    fn under(&self, key: &str) -> Self {
        let Self::Fields(sets) = self else { return Self::All };
        let sets: Vec<&Value> = sets.iter().filter_map(|set| set.get(format!("f:{key}"))).collect();
        if sets.iter().any(|set| is_zero(set)) { Self::All } else { Self::Fields(sets) }
    }

    fn is_nothing(&self) -> bool {
        matches!(self, Self::Fields(sets) if sets.is_empty())
    }
}

/// `parent` is the key under which both maps are, or their list is.
fn changes(live: &Map, desired: &Map, parent: &str, owned: &Owned<'_>) -> Map {
    let mut patch = Map::new();
    for (key, wanted) in desired {
        let change = match (live.get(key), wanted) {
            (Some(Value::Object(found)), Value::Object(wanted)) => Some(changes(found, wanted, key, &owned.under(key)))
                .filter(|inner| !inner.is_empty())
                .map(Value::Object),
            (Some(found), _) => (!is_same(found, wanted, parent, key)).then(|| wanted.clone()),
            (None, _) => (!is_dropped(wanted, parent, key)).then(|| wanted.clone()),
        };
        patch.extend(change.map(|change| (key.clone(), change)));
    }
    for (key, found) in live.iter().filter(|(key, _)| !desired.contains_key(*key)) {
        let owned = owned.under(key);
        if owned.is_nothing() || is_default(found, parent, key, live) {
            continue;
        }
        let change = match found {
            Value::Object(fields) => {
                let inner = changes(fields, &Map::new(), key, &owned);
                let is_emptied = inner.len() == fields.len() && inner.values().all(Value::is_null);
                if is_emptied { Some(Value::Null) } else { (!inner.is_empty()).then(|| inner.into()) }
            }
            _ => Some(Value::Null),
        };
        patch.extend(change.map(|change| (key.clone(), change)));
    }
    patch
}

fn is_same(found: &Value, wanted: &Value, parent: &str, key: &str) -> bool {
    let quantity =
        |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned).parse::<Quantity>().ok();
    match (found, wanted) {
        (Value::Array(found), Value::Array(wanted)) => {
            found.len() == wanted.len() && found.iter().zip(wanted).all(|(a, b)| is_same(a, b, parent, key))
        }
        (Value::Object(found), Value::Object(wanted)) => changes(found, wanted, key, &Owned::All).is_empty(),
        _ if matches!(parent, "limits" | "requests" | "overhead") || matches!(key, "sizeLimit" | "divisor") => {
            found == wanted || quantity(found).is_some_and(|found| Some(found) == quantity(wanted))
        }
        _ => found == wanted,
    }
}

/// Whether the server stores nothing for `value`. Most empty values are dropped, but not where they mean something.
fn is_dropped(value: &Value, parent: &str, key: &str) -> bool {
    let kept = match value {
        Value::Bool(_) => {
            !["hostNetwork", "hostPID", "hostIPC", "readOnly", "stdin", "stdinOnce", "tty", "paused"].contains(&key)
        }
        Value::Number(_) => !["hostPort", "minReadySeconds", "initialDelaySeconds"].contains(&key),
        Value::String(_) => ["labels", "annotations", "nodeSelector", "matchLabels"].contains(&parent),
        Value::Object(_) => ["emptyDir", "securityContext", "namespaceSelector", "labelSelector"].contains(&key),
        Value::Null | Value::Array(_) => false,
    };
    is_zero(value) && !kept
}

/// Whether the server would put `value` there by itself. `siblings` are the fields beside it.
fn is_default(value: &Value, parent: &str, key: &str, siblings: &Map) -> bool {
    let default = match (parent, key) {
        ("" | "metadata", "status" | "creationTimestamp") | ("spec", "serviceAccount") => return true,
        ("spec", "clusterIP" | "clusterIPs" | "ipFamilies" | "ipFamilyPolicy") => return true,
        ("spec", "securityContext") | (_, "resources") => json!({}),
        ("spec", "strategy") => {
            json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%", "maxUnavailable": "25%"}})
        }
        ("strategy", "type") => json!("RollingUpdate"),
        ("rollingUpdate", "maxSurge" | "maxUnavailable") => json!("25%"),
        ("spec", "revisionHistoryLimit") => json!(10),
        ("spec", "progressDeadlineSeconds") => json!(600),
        ("spec", "dnsPolicy") => json!("ClusterFirst"),
        ("spec", "restartPolicy") => json!("Always"),
        ("spec", "schedulerName") => json!("default-scheduler"),
        ("spec", "terminationGracePeriodSeconds") => json!(30),
        ("spec", "type") => json!("ClusterIP"),
        ("spec", "sessionAffinity") => json!("None"),
        ("spec", "internalTrafficPolicy") => json!("Cluster"),
        (_, "terminationMessagePath") => json!("/dev/termination-log"),
        (_, "terminationMessagePolicy") => json!("File"),
        (_, "imagePullPolicy") => {
            let name = siblings.get("image").and_then(Value::as_str).and_then(|image| image.rsplit('/').next());
            let floats = name.is_some_and(|name| !name.contains(':') || name.contains(":latest"));
            json!(if floats { "Always" } else { "IfNotPresent" })
        }
        ("ports", "protocol") => json!("TCP"),
        // Older servers do this on the host network.
        ("ports", "hostPort") => return Some(value) == siblings.get("containerPort"),
        (_, "defaultMode") => json!(0o644),
        ("fieldRef", "apiVersion") => json!("v1"),
        ("resourceFieldRef", "divisor") => json!("0"),
        ("hostPath", "type") | ("grpc", "service") => json!(""),
        ("serviceAccountToken", "expirationSeconds") => json!(3600),
        ("httpGet", "scheme") => json!("HTTP"),
        ("httpGet", "path") => json!("/"),
        (_, "timeoutSeconds" | "successThreshold") => json!(1),
        (_, "periodSeconds") => json!(10),
        (_, "failureThreshold") => json!(3),
        _ => Value::Null,
    };
    *value == default
}
