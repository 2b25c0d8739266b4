//! The webhook's keys and its configuration.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use flatplane_api::serverless::GROUP;
use flatplane_controllers::status::execute;
use flatplane_engine::{Failure, Run};
use flatplane_object::{Kind, Object};
use flatplane_plan::{Action, Plan, Reader, skip::Part};
use flatplane_serve::certificates::{Algorithm, Authority};
use ring::rand::{self, SystemRandom};
use serde_json::{Value, json};

use super::MANAGER;
use crate::author::Notary;

/// Where the webhook is served.
pub const PATH: &str = "/record-author";
/// Of the Secret and of the configuration.
const NAME: &str = "flatplane-serverless";
const SIGNING_KEY: &str = "author.key";

/// How the API server reaches the webhook.
#[derive(Clone, Debug)]
pub enum Address {
    /// By a Service's port 443.
    Service {
        /// Its namespace.
        namespace: String,
        /// Its name.
        name: String,
    },
    /// Directly.
    Host(String, u16),
}

/// The webhook, as the API server is told of it.
pub struct Webhook {
    /// Where it is.
    pub address: Address,
    /// The PEM certificate of its authority.
    pub authority: Vec<u8>,
    /// A ClusterRole that owns the configuration, and so takes it along when it is deleted.
    pub owner: Option<String>,
}

/// The Secret that all replicas share.
pub struct Keys(Arc<Object>);

impl Address {
    fn host(&self) -> String {
        match self {
            Self::Service { namespace, name } => format!("{name}.{namespace}.svc"),
            Self::Host(host, _) => host.clone(),
        }
    }

    fn client_config(&self) -> Value {
        match self {
            Self::Service { namespace, name } => {
                json!({"service": {"namespace": namespace, "name": name, "path": PATH, "port": 443}})
            }
            Self::Host(host, port) if host.contains(':') => json!({"url": format!("https://[{host}]:{port}{PATH}")}),
            Self::Host(host, port) => json!({"url": format!("https://{host}:{port}{PATH}")}),
        }
    }
}

impl Keys {
    /// Reads the Secret in `namespace`. It is made if it is missing, and gets a certificate for `address` if it has none.
    ///
    /// The certificate does not expire. Its authority's key is thrown away, and only our own configuration trusts it.
    pub async fn obtain(run: &Run, namespace: &str, address: Option<&Address>) -> Result<Self, Failure> {
        let (id, home) =
            (Kind::secret().in_namespace(Some(namespace), NAME), Kind::new("v1", "Namespace").named(namespace));
        let live = run.get(&id).await?;
        let mut secret = live.as_deref().cloned().unwrap_or_else(|| Object::new(&id));
        let held = |key: &str| live.as_deref().map(|live| value(live, key)).unwrap_or_default();
        let mut put = |key: &str, bytes: &[u8]| secret.set(&["data", key], BASE64_STANDARD.encode(bytes));
        let failed = |error: &dyn std::fmt::Display| Failure::Error(format!("cannot make a key: {error}"));
        if held(SIGNING_KEY).is_empty() {
            put(
                SIGNING_KEY,
                &rand::generate::<[u8; 32]>(&SystemRandom::new()).map_err(|error| failed(&error))?.expose(),
            );
        }
        if let Some(host) = address.map(Address::host).filter(|host| held("host") != host.as_bytes()) {
            let authority = Authority::new(NAME, Algorithm::P256).map_err(|error| failed(&error))?;
            let leaf = authority.server("webhook", &[&host]).map_err(|error| failed(&error))?;
            put("ca.crt", authority.certificate().as_bytes());
            put("tls.crt", leaf.certificate.as_bytes());
            put("tls.key", leaf.key.expose().as_bytes());
            put("host", host.as_bytes());
        }
        let (mut plan, secret) = (Plan::default(), Arc::new(secret));
        if live.is_none() && run.get(&home).await?.is_none() {
            plan.stage([Action::Create(Arc::new(Object::new(&home))).to(format!("create {home}"))]);
        }
        let write = match &live {
            Some(live) => Action::update(live, (*secret).clone(), Part::Main),
            None => Some(Action::Create(secret.clone())),
        };
        plan.stage(write.map(|write| write.to(format!("write {id}"))));
        execute(run, &plan).await.map(|_| Self(secret))
    }

    /// Signs with its key.
    pub fn notary(&self) -> Notary {
        Notary::new(&value(&self.0, SIGNING_KEY))
    }

    /// `ca.crt`, `tls.crt` or `tls.key`.
    pub fn file(&self, name: &str) -> Vec<u8> {
        value(&self.0, name)
    }
}

fn value(secret: &Object, key: &str) -> Vec<u8> {
    secret.text(&["data", key]).and_then(|text| BASE64_STANDARD.decode(text).ok()).unwrap_or_default()
}

impl Webhook {
    pub(super) async fn configure(&self, run: &Run) -> Result<(), Failure> {
        let id = Kind::new("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration").named(NAME);
        let mut client = Object::from_value(self.address.client_config()).unwrap_or_default();
        client.set(&["caBundle"], BASE64_STANDARD.encode(&self.authority));
        let rule = json!({
            "apiGroups": [GROUP], "apiVersions": ["*"], "resources": ["*"], "operations": ["CREATE", "UPDATE"],
            "scope": "*",
        });
        let webhook = json!({
            "name": "author.serverless.flatplane.dev", "clientConfig": client, "rules": [rule],
            "failurePolicy": "Fail", "reinvocationPolicy": "IfNeeded", "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        });
        let mut desired = Object::new(&id);
        desired.set(&["webhooks"], vec![webhook]);
        if let Some(name) = &self.owner {
            let role = Kind::new("rbac.authorization.k8s.io/v1", "ClusterRole").named(name);
            desired
                .set_controller(&*run.get(&role).await?.ok_or_else(|| Failure::Error(format!("there is no {role}")))?);
        }
        let (desired, live) = (Arc::new(desired), run.get(&id).await?);
        let apply = Action::Apply { desired, manager: MANAGER.into(), part: Part::Main, live };
        execute(run, &Plan::of([apply.to(format!("apply {id}"))])).await.map(drop)
    }
}
