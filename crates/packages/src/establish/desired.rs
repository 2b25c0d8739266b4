//! From an object as a package holds it to the object as it is installed.

use base64::{Engine, engine::general_purpose::STANDARD};
use flatplane_api::managed;
use flatplane_engine::Failure;
use flatplane_object::{Kind, Object, object};
use flatplane_plan::diff::patched;
use serde_json::{Value, json};

use crate::{context::set_unless_empty, revisions, runtime::Webhook};

const CONVERSION: &[&str] = &["spec", "conversion"];
const DELETE_POLICY: &[&str] = &["spec", "defaultCompositeDeletePolicy"];
const MRD_STATE: &[&str] = &["spec", "state"];
/// The port of the Service that an external runtime makes.
const EXTERNAL_PORT: u16 = 9443;

pub(super) struct Shaping<'a> {
    pub(super) revision: &'a Object,
    pub(super) namespace: &'a str,
    pub(super) webhook: Option<&'a Webhook>,
    /// Where CRDs become ManagedResourceDefinitions, whether those are active from the start.
    pub(super) activate: Option<bool>,
}

impl Shaping<'_> {
    pub(super) fn all(&self, objects: Vec<Object>) -> Result<Vec<Object>, Failure> {
        objects.into_iter().map(|object| self.shape(object)).collect()
    }

    /// Gives the object the kind and the name under which it is installed.
    pub(super) fn identify(&self, mut object: Object) -> Object {
        object.remove(&["metadata", "namespace"]);
        let package = revisions::package_reference(self.revision).map(|_| revisions::package_name(self.revision));
        if let Some(package) = package.filter(|_| is_webhook_configuration(&object.kind())) {
            object.set(&["metadata", "name"], format!("crossplane-provider-{package}"));
        }
        match self.activate {
            Some(active) => crate::managed::convert(object, active),
            None => object,
        }
    }

    fn shape(&self, object: Object) -> Result<Object, Failure> {
        let packaged = self.identify(object);
        let mut object = packaged.clone();
        object.remove(&["status"]);
        // The rest of the metadata would be another cluster's, or claim an owner or a finalizer that is not there.
        object.set(&["metadata"], json!({"name": packaged.name()}));
        for (field, common) in [("labels", "commonLabels"), ("annotations", "commonAnnotations")] {
            let mut entries = packaged.strings(&["metadata", field]);
            entries.extend(self.revision.strings(&["spec", common]));
            set_unless_empty(&mut object, &["metadata", field], json!(entries));
        }
        match self.webhook {
            Some(webhook) => wire(&mut object, webhook, self.namespace),
            None if is_webhook_configuration(&object.kind()) || converts_by_webhook(&object) => {
                let why = "it needs the provider's certificate; waiting for the external runtime to name a Secret \
                    with a tls.crt in the revision's status.tlsServerSecretName";
                return Err(super::cannot(&object.id(), why));
            }
            None => {}
        }
        Ok(object)
    }
}

/// Where the webhooks of a provider are, given the Secret that an external runtime serves them with.
pub(crate) fn webhook_from(package: &str, secret: &Object) -> Option<Webhook> {
    let ca_bundle = STANDARD.decode(secret.text(&["data", "tls.crt"])?).ok()?;
    Some(Webhook { service: package.to_owned(), port: EXTERNAL_PORT, ca_bundle })
}

pub(super) fn is_webhook_configuration(kind: &Kind) -> bool {
    kind.group() == "admissionregistration.k8s.io" && kind.name().ends_with("WebhookConfiguration")
}

/// An XRD has the field too, but its webhook is not the package's.
fn converts_by_webhook(object: &Object) -> bool {
    [Kind::crd(), managed::kind()].iter().any(|kind| kind.same_type(&object.kind()))
        && object.text(&["spec", "conversion", "strategy"]) == Some("Webhook")
}

/// Points the object's webhooks, if it has any, at the provider. Their paths stay.
pub(super) fn wire(object: &mut Object, webhook: &Webhook, namespace: &str) {
    trust(object, &webhook.ca_bundle);
    edit_webhooks(object, |holder| {
        holder.set(&["clientConfig", "service", "name"], webhook.service.as_str());
        holder.set(&["clientConfig", "service", "namespace"], namespace);
        holder.set(&["clientConfig", "service", "port"], webhook.port);
    });
}

pub(super) fn trust(object: &mut Object, ca_bundle: &[u8]) {
    edit_webhooks(object, |holder| holder.set(&["clientConfig", "caBundle"], STANDARD.encode(ca_bundle)));
}

fn edit_webhooks(object: &mut Object, edit: impl Fn(&mut Object)) {
    let wired = |holder: &Value| {
        let mut holder = Object::from_value(holder.clone()).unwrap_or_default();
        edit(&mut holder);
        Value::from(holder)
    };
    if is_webhook_configuration(&object.kind()) {
        set_unless_empty(object, &["webhooks"], object.items(&["webhooks"]).iter().map(wired).collect::<Vec<_>>());
    } else if converts_by_webhook(object) {
        let path = ["spec", "conversion", "webhook"];
        object.set(&path, wired(object.get(&path).unwrap_or(&Value::Null)));
    }
}

/// `desired` in the place of `live`. The status stays, and the metadata but for labels and annotations.
pub(super) fn over(live: &Object, mut desired: Object) -> Object {
    let described = ["labels", "annotations"].map(|field| (field, desired.remove(&["metadata", field])));
    for kept in [["metadata"], ["status"]] {
        desired.set_or_remove(&kept, live.get(&kept).cloned());
    }
    described.into_iter().for_each(|(field, entries)| desired.set_or_remove(&["metadata", field], entries));
    // Invariant: an upgrade deactivates nothing that a policy or a person has activated.
    if desired.kind().same_type(&managed::kind()) && desired.text(MRD_STATE) != Some("Active") {
        desired.set_or_remove(MRD_STATE, live.get(MRD_STATE).cloned());
    }
    // Defaults that no schema tells of: an XRD gets the second from the version that is stored. Knowing them saves a dry
    // run of each object at every start.
    for (path, default) in [(CONVERSION, json!({"strategy": "None"})), (DELETE_POLICY, json!("Background"))] {
        if desired.get(path).is_none() && live.get(path) == Some(&default) {
            desired.set(path, default);
        }
    }
    if is_webhook_configuration(&desired.kind()) {
        let is_mutating = desired.kind().name().starts_with("Mutating");
        edit_webhooks(&mut desired, |webhook| fill_defaults(webhook, is_mutating));
    }
    desired
}

/// What the server would fill in, which no schema tells.
fn fill_defaults(webhook: &mut Object, is_mutating: bool) {
    let defaults = object! {
        "failurePolicy": "Fail",
        "matchPolicy": "Equivalent",
        "namespaceSelector": {},
        "objectSelector": {},
        "timeoutSeconds": 10,
        "reinvocationPolicy": is_mutating.then_some("Never"),
    };
    *webhook = patched(&patched(&Object::default(), &defaults), webhook);
    let rules = webhook.fields_mut().get_mut("rules").and_then(Value::as_array_mut).into_iter().flatten();
    rules.filter_map(Value::as_object_mut).for_each(|rule| _ = rule.entry("scope").or_insert("*".into()));
}
