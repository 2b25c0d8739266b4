//! Who last changed a spec: recorded by a webhook, and believed only with its signature.
//!
//! The webhook fails closed, but an object may be older than it, or be written while it is uninstalled. The signature
//! makes a record from such a time worthless, and so is one that is moved to another spec or namespace.

use flatplane_object::{Labels, Object};
use flatplane_plan::User;
use ring::hmac;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{children::MANAGER, overlay::without_nulls, reach::is_harmless_annotation};

/// The annotation that holds the record.
pub const ANNOTATION: &str = "flatplane.dev/author";
/// As the annotation's value, makes its writer the author although the spec stays as it is.
const ME: &str = "me";
/// The prefixes, and their subdomains, of the annotations that tools keep on a Function for themselves.
const BOOKKEEPING: [&str; 9] = [
    "argoproj.io",
    "config.k8s.io",
    "config.kubernetes.io",
    "crossplane.io",
    "flatplane.dev",
    "fluxcd.io",
    "helm.sh",
    "k14s.io",
    "kubectl.kubernetes.io",
];

/// Signs records, and checks them.
pub struct Notary(hmac::Key);

#[derive(Serialize, Deserialize)]
struct Record {
    user: User,
    signature: String,
}

/// The annotations of a Function that its Deployment and Pods get too.
pub(crate) fn passed_on(function: &Object) -> Labels {
    let is_under =
        |prefix: &str, domain: &str| prefix.strip_suffix(domain).is_some_and(|it| it.is_empty() || it.ends_with('.'));
    let mut annotations = function.strings(&["metadata", "annotations"]);
    annotations.retain(|key, _| {
        key.split_once('/').is_none_or(|(prefix, _)| !BOOKKEEPING.iter().any(|it| is_under(prefix, it)))
    });
    annotations
}

/// All of an object that can take its author's rights.
fn authored(object: &Object) -> Value {
    let mut annotations = passed_on(object);
    annotations.retain(|key, _| !is_harmless_annotation(key));
    json!([object.get(&["spec"]).map(without_nulls), annotations])
}

/// The name is left out: with `generateName` there is none yet.
fn message(namespace: Option<&str>, object: &Object, user: &User) -> String {
    json!([namespace, object.kind().name(), authored(object), user]).to_string()
}

impl Notary {
    /// A notary with this secret key.
    pub fn new(key: &[u8]) -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, key))
    }

    /// The author of `object`, or why none is known.
    pub(crate) fn author(&self, object: &Object) -> Result<User, String> {
        let record = object.annotation(ANNOTATION).and_then(|text| serde_json::from_str::<Record>(text).ok());
        let is_signed = |Record { user, signature }: &Record| {
            let message = message(object.namespace(), object, user);
            hex::decode(signature).is_ok_and(|signature| hmac::verify(&self.0, message.as_bytes(), &signature).is_ok())
        };
        record.filter(is_signed).map(|record| record.user).ok_or_else(|| {
            format!(
                "the webhook has not recorded who that is; to become its author, annotate it with {ANNOTATION}={ME}"
            )
        })
    }

    /// The JSON patch that answers the `request` of an AdmissionReview.
    pub fn admit(&self, request: &Object) -> Vec<Value> {
        let part = |field| request.get(&[field]).cloned().and_then(Object::from_value);
        let Some(new) = part("object") else { return Vec::new() };
        let record = match part("oldObject") {
            Some(old) if authored(&old) == authored(&new) && new.annotation(ANNOTATION) != Some(ME) => {
                old.annotation(ANNOTATION).map(str::to_owned)
            }
            // A trigger in a Bundle may be made of what a Function's author wrote, and must not have our rights.
            _ if request.text(&["options", "fieldManager"]) == Some(MANAGER) => None,
            _ => part("userInfo").and_then(|user| user.decode().ok()).map(|user| {
                let signature = hmac::sign(&self.0, message(request.text(&["namespace"]), &new, &user).as_bytes());
                json!(Record { user, signature: hex::encode(signature) }).to_string()
            }),
        };
        if record.as_deref() == new.annotation(ANNOTATION) {
            return Vec::new();
        }
        let mut annotations = new.strings(&["metadata", "annotations"]);
        annotations.remove(ANNOTATION);
        annotations.extend(record.map(|record| (ANNOTATION.to_owned(), record)));
        vec![json!({"op": "add", "path": "/metadata/annotations", "value": annotations})]
    }
}

#[cfg(test)]
mod tests {
    use flatplane_object::object;

    use super::*;

    const RECORD: &[&str] = &["metadata", "annotations", ANNOTATION];

    fn write(user: &str, manager: &str, old: Option<&Object>, mut new: Object) -> Object {
        let request = object! {
            "namespace": "ns", "userInfo": {"username": user}, "options": {"fieldManager": manager},
            "oldObject": old, "object": new,
        };
        for patch in Notary::new(b"key").admit(&request) {
            new.set(&["metadata", "annotations"], patch["value"].clone());
        }
        new
    }

    fn edited(object: &Object, path: &[&str], value: &str) -> Object {
        let mut object = object.clone();
        object.set(path, value);
        object
    }

    fn author(object: &Object) -> Option<String> {
        Notary::new(b"key").author(object).ok().map(|user| user.username)
    }

    #[test]
    fn the_author_is_who_last_changed_what_takes_rights() {
        let first = write("ana", "", None, object! {"metadata": {"namespace": "ns"}, "spec": {"a": 1}});
        for (path, value, expected) in [
            (&["spec", "a"][..], "2", "bo"),
            (&["metadata", "annotations", "iam.amazonaws.com/role"], "admin", "bo"),
            (RECORD, ME, "bo"),
            (RECORD, r#"{"user": {"username": "root"}, "signature": "00"}"#, "ana"),
            (RECORD, "", "ana"),
            (&["metadata", "labels", "a"], "b", "ana"),
            (&["metadata", "annotations", "note"], "b", "ana"),
            (&["metadata", "annotations", "argocd.argoproj.io/tracking-id"], "b", "ana"),
        ] {
            let next = write("bo", "", Some(&first), edited(&first, path, value));
            assert_eq!(author(&next).as_deref(), Some(expected), "{path:?}");
        }
        assert_eq!(author(&write("bo", "", None, first.clone())).as_deref(), Some("bo"));
        assert_eq!(author(&write("us", MANAGER, None, first)), None);
    }

    #[test]
    fn a_record_that_did_not_pass_the_webhook_is_worthless() {
        let signed = write("ana", "", None, object! {"metadata": {"namespace": "ns"}, "spec": {"a": 1}});
        let renamed = signed.annotation(ANNOTATION).unwrap().replace("ana", "root");
        for (path, value) in [(&["spec", "a"][..], "2"), (&["metadata", "namespace"], "other"), (RECORD, &renamed)] {
            let forged = edited(&signed, path, value);
            assert_eq!(author(&forged), None, "{path:?}");
            // Nor does it become good when an administrator labels the object.
            assert_eq!(
                author(&write("root", "", Some(&forged), edited(&forged, &["metadata", "labels", "a"], "b"))),
                None
            );
        }
    }
}
