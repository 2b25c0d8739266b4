//! The configuration that sends deletes of objects in use to our webhook.

use std::{net::SocketAddr, sync::Arc};

use base64::{Engine as _, prelude::BASE64_STANDARD};
use flatplane_controllers::{status::execute, usages};
use flatplane_engine::{Engine, Failure};
use flatplane_object::{Id, Kind, Object};
use flatplane_plan::{Action, Plan, Propagation, Reader, Write, skip::Part};
use serde_json::{Value, json};

use crate::certificates::{Core, ca_bundle};

const OWNERS: &[&str] = &["metadata", "ownerReferences"];

/// What becomes of the webhook's configuration.
#[derive(Clone, Debug)]
pub enum Webhook {
    /// It is deleted if it leads to our namespace, since it would refuse deletes with nobody to answer. After the
    /// first round, that is only while its Service is missing: else it is the work of a newer Pod that has webhooks on.
    Removed,
    /// It leads to the Service that the server's certificate is for. With no such Service, it is left alone.
    Served {
        /// The Service's port.
        port: u16,
        /// A ClusterRole that owns the configuration, and so takes it along when it is deleted.
        owner: Option<String>,
    },
}

pub(super) fn owner_kind() -> Kind {
    Kind::new("rbac.authorization.k8s.io/v1", "ClusterRole")
}

impl Webhook {
    pub(super) async fn plan(&self, reader: &impl Reader, secrets: &Core, is_first: bool) -> Result<Plan, Failure> {
        let id = usages::webhook_configuration();
        let (port, owner, server) = match (self, &secrets.server) {
            (Self::Served { port, owner }, Some(server)) => (port, owner, server),
            (Self::Served { .. }, None) => return Ok(Plan::default()),
            (Self::Removed, _) => {
                let live = reader.get(&id).await?;
                let service = live.as_ref().and_then(|live| service_in(live, &secrets.namespace));
                let Some((live, service)) = live.zip(service) else { return Ok(Plan::default()) };
                if !is_first && reader.get(&service).await?.is_some() {
                    return Ok(Plan::default());
                }
                let delete = Action::Delete { live, propagation: Propagation::Background };
                return Ok(Plan::of([delete.to(format!("delete {id}"))]));
            }
        };
        let live = reader.get(&id).await?;
        let mut desired = live.as_deref().cloned().unwrap_or_else(|| Object::new(&id));
        if let Some(name) = owner {
            let owner = owner_kind().named(name);
            let missing = || Failure::Error(format!("{owner}, which is to own {id}, does not exist"));
            // An earlier release's would keep it when this one is uninstalled.
            let mut others = desired.items(OWNERS).to_vec();
            others.retain(|other| other["kind"] != owner.kind.name() || other["name"] == **name);
            desired.set(OWNERS, others);
            // To block its deletion would take a right on its finalizers.
            desired.add_owner(&*reader.get(&owner).await?.ok_or_else(missing)?);
        }
        let secret = Kind::secret().in_namespace(Some(&secrets.namespace), &server.secret);
        let held = reader.get(&secret).await?.ok_or_else(|| Failure::Error(format!("{secret} does not exist")))?;
        let (name, namespace) = (&server.service, &server.service_namespace);
        let client = json!({
            "service": {"name": name, "namespace": namespace, "port": port, "path": usages::PATH},
            "caBundle": BASE64_STANDARD.encode(ca_bundle(&held)),
        });
        set_webhook(&mut desired, client);
        Ok(Plan::of(write(live.as_ref(), desired)))
    }
}

/// Sends the API server to a webhook at `address`, whose certificate `authority` has signed.
pub async fn serve_webhook_at(engine: &Engine, address: SocketAddr, authority: &str) {
    let attempt = || async {
        let (run, id) = (engine.once(), usages::webhook_configuration());
        let live = run.get(&id).await?;
        let mut desired = live.as_deref().cloned().unwrap_or_else(|| Object::new(&id));
        let url = format!("https://{address}{}", usages::PATH);
        set_webhook(&mut desired, json!({"url": url, "caBundle": BASE64_STANDARD.encode(authority)}));
        execute(&run, &Plan::of(write(live.as_ref(), desired))).await.map(|_| true)
    };
    engine.persist("configure the webhook", attempt).await;
}

/// The Service that the configuration leads to, if that is in `namespace`.
fn service_in(configuration: &Object, namespace: &str) -> Option<Id> {
    configuration.items(&["webhooks"]).iter().find_map(|webhook| {
        let service = webhook.pointer("/clientConfig/service").filter(|service| service["namespace"] == namespace)?;
        Some(Kind::new("v1", "Service").in_namespace(Some(namespace), service.get("name")?.as_str()?))
    })
}

/// Other fields stay as they are: the server's defaults, and the namespace selector that some clouds insist on.
fn set_webhook(configuration: &mut Object, client: Value) {
    let live = configuration.items(&["webhooks"]).first().cloned();
    let mut webhook = live.and_then(Object::from_value).unwrap_or_default();
    let rule =
        json!({"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"], "scope": "*", "operations": ["DELETE"]});
    webhook.set(&["name"], "nousages.protection.crossplane.io");
    webhook.set(&["admissionReviewVersions"], ["v1"]);
    webhook.set(&["clientConfig"], client);
    webhook.set(&["failurePolicy"], "Fail");
    webhook.set(&["objectSelector", "matchLabels"], json!({usages::IN_USE_LABEL: "true"}));
    webhook.set(&["rules"], [rule]);
    webhook.set(&["sideEffects"], "None");
    configuration.set(&["webhooks"], [webhook.as_value().clone()]);
}

fn write(live: Option<&Arc<Object>>, desired: Object) -> Option<Write> {
    let purpose = format!("apply {}", desired.id());
    let action = match live {
        Some(live) => Action::update(live, desired, Part::Main)?,
        None => Action::Create(Arc::new(desired)),
    };
    Some(action.to(purpose))
}
