//! The authority's Secret and those of its leaves, under Crossplane's names and keys, and their renewal.
//!
//! Invariant: a renewal breaks no trust. The authority keeps its key and name, so old and new leaves verify under its
//! old and its new certificate; and a webhook's CA bundle trusts the authority before its leaf is replaced.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use base64::{Engine as _, prelude::BASE64_STANDARD};
use flatplane_engine::{Failure, Run};
use flatplane_object::{Id, Kind, Object};
use flatplane_plan::{Action, Deadline, Event, Plan, Reader, Write, skip::Part};
use flatplane_serve::certificates::stored::{self, Facts, Role, Root};

/// The Secret of the authority that signs for every package.
pub const ROOT_SECRET: &str = "crossplane-root-ca";
/// How long a certificate lasts unless the operator says otherwise: ten years, as Crossplane's do.
pub const LIFETIME: Duration = Duration::from_secs(3650 * 24 * 3600);
/// On a Secret whose certificate has been replaced, and on the Pods that are to have the new one: when.
pub(crate) const RENEWED: &str = "flatplane.dev/certificate-renewed";

const CA: &str = "ca.crt";
const CERTIFICATE: &str = "tls.crt";
const KEY: &str = "tls.key";
/// The shares of a certificate's life after which CA bundles are widened, and after which it is replaced.
const WIDEN_AT: f64 = 0.5;
const RENEW_AT: f64 = 2.0 / 3.0;
/// Timers stand still while a machine sleeps, and certificates do not.
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 3600);

/// The control plane's own Secrets.
#[derive(Clone, Debug)]
pub struct Core {
    /// Where they are.
    pub namespace: String,
    /// The authority's. Packages use [`ROOT_SECRET`], whatever this is.
    pub root_secret: String,
    /// The one with which functions are called.
    pub client_secret: String,
    /// The control plane's account, which the client certificate names.
    pub service_account: String,
    /// The webhook's, if it is served.
    pub server: Option<Server>,
    /// How long new certificates last.
    pub lifetime: Duration,
}

/// A Secret for serving behind a Service.
#[derive(Clone, Debug)]
pub struct Server {
    /// The Secret's name.
    pub secret: String,
    /// The Service's name.
    pub service: String,
    /// The Service's namespace.
    pub service_namespace: String,
}

/// Makes or renews the control plane's Secrets. The plan's deadline is the time to ask again.
pub async fn ensure_core(run: &Run, core: &Core) -> Result<Plan, Failure> {
    let mut issuer = Issuer::open(run, &core.namespace, &core.root_secret, core.lifetime).await?;
    issuer.core_client(&core.client_secret, &core.service_account).await?;
    if let Some(server) = &core.server {
        let names = service_names(&server.service, &server.service_namespace);
        issuer.ensure(&Wanted { secret: &server.secret, role: Role::Server, names, owner: None }).await?;
    }
    Ok(issuer.into_plan())
}

/// What the API server must trust to call a webhook that serves with `secret`, as PEM.
///
/// That is the leaf itself, as for Crossplane, until a renewal comes near. From then on it is the authority as well.
pub fn ca_bundle(secret: &Object) -> Vec<u8> {
    let mut bundle = data(secret, CERTIFICATE);
    let is_aging = Facts::read(&bundle).is_some_and(|leaf| leaf.aged(WIDEN_AT) <= SystemTime::now());
    if is_aging || secret.annotation(RENEWED).is_some() {
        bundle.extend((!bundle.ends_with(b"\n")).then_some(b'\n'));
        bundle.extend(data(secret, CA));
    }
    bundle
}

pub(crate) fn service_names(service: &str, namespace: &str) -> Vec<String> {
    vec![service.to_owned(), format!("{service}.{namespace}"), format!("{service}.{namespace}.svc")]
}

/// One leaf's Secret.
pub(crate) struct Wanted<'a> {
    pub(crate) secret: &'a str,
    pub(crate) role: Role,
    pub(crate) names: Vec<String>,
    /// The revision that is to control it.
    pub(crate) owner: Option<&'a Object>,
}

/// Plans the Secrets of one authority.
pub(crate) struct Issuer<'a> {
    run: &'a Run,
    namespace: &'a str,
    lifetime: Duration,
    now: SystemTime,
    root: Root,
    /// Goes first: if another run has made the authority meanwhile, no leaf of this one is stored.
    root_write: Option<Write>,
    leaf_writes: Vec<Write>,
    due: SystemTime,
}

impl<'a> Issuer<'a> {
    pub(crate) async fn open(
        run: &'a Run,
        namespace: &'a str,
        name: &str,
        lifetime: Duration,
    ) -> Result<Self, Failure> {
        let (id, now) = (Kind::secret().in_namespace(Some(namespace), name), SystemTime::now());
        let unusable = |why: stored::Error| {
            Failure::Error(format!("cannot use the authority in {id}: {why}; repair it, or delete it to get a new one"))
        };
        let live = run.get(&id).await?;
        let held = live.as_ref().map(|secret| (data(secret, CERTIFICATE), data(secret, KEY)));
        let root = match held.filter(|(certificate, key)| !certificate.is_empty() && !key.is_empty()) {
            Some((certificate, key)) => Root::read(&certificate, &key).and_then(|root| {
                let is_due = root.facts().aged(RENEW_AT) <= now;
                Ok(if is_due { root.renewed(now, lifetime)?.unwrap_or(root) } else { root })
            }),
            None => {
                let made = run.wait_for(tokio::task::spawn_blocking(move || Root::generate(now, lifetime))).await;
                made.unwrap_or(Err(stored::Error::Generate))
            }
        };
        let root = root.map_err(unusable)?;
        let mut secret = live.as_deref().cloned().unwrap_or_else(|| Object::new(&id));
        put(&mut secret, [(CERTIFICATE, root.certificate()), (KEY, root.key().expose())]);
        let (root_write, renewal) = (store(live.as_ref(), secret), root.facts().aged(RENEW_AT));
        let due = now + LONGEST_WAIT;
        let mut issuer = Self { run, namespace, lifetime, now, root, root_write, leaf_writes: Vec::new(), due };
        issuer.look_again(renewal);
        Ok(issuer)
    }

    pub(crate) async fn core_client(&mut self, secret: &str, service_account: &str) -> Result<(), Failure> {
        let names = vec![format!("{service_account}.{}", self.namespace)];
        self.ensure(&Wanted { secret, role: Role::Client, names, owner: None }).await.map(drop)
    }

    pub(crate) fn id(&self, secret: &str) -> Id {
        Kind::secret().in_namespace(Some(self.namespace), secret)
    }

    /// Returns the Secret as the plan leaves it. The caller has checked that the owner may take it.
    pub(crate) async fn ensure(&mut self, wanted: &Wanted<'_>) -> Result<Object, Failure> {
        let id = self.id(wanted.secret);
        let live = self.run.get(&id).await?;
        let mut secret = live.as_deref().cloned().unwrap_or_else(|| Object::new(&id));
        if let Some(owner) = wanted.owner {
            crate::runtime::take_control(&mut secret, owner);
        }
        let is_due = self.is_due(&secret, wanted);
        // A Secret that was deleted leaves Pods behind with what it held.
        let observed = |owner: &Object| owner.text(&["status", "tlsServerSecretName"]).is_some();
        let replaces = is_due && (!data(&secret, CERTIFICATE).is_empty() || wanted.owner.is_some_and(observed));
        if is_due {
            let leaf = self.root.issue(wanted.role, &wanted.names, self.now, self.lifetime);
            let leaf = leaf.map_err(|why| Failure::Error(format!("cannot fill {id}: {why}")))?;
            put(
                &mut secret,
                [(CA, self.root.certificate()), (CERTIFICATE, &leaf.certificate), (KEY, leaf.key.expose())],
            );
        }
        if replaces {
            secret.set(&["metadata", "annotations", RENEWED], format!("{:.3}", jiff::Timestamp::now()));
        }
        if let Some(leaf) = Facts::read(&data(&secret, CERTIFICATE)) {
            [WIDEN_AT, RENEW_AT].into_iter().for_each(|share| self.look_again(leaf.aged(share)));
        }
        let told = replaces.then(|| Event::normal("RenewCertificate", format!("Renewed the certificate in {id}")));
        let write = store(live.as_ref(), secret.clone());
        self.leaf_writes.extend(write.map(|write| told.into_iter().fold(write, Write::announcing)));
        Ok(secret)
    }

    /// Like [`Self::ensure`], but a Secret keeps its owner and a certificate its names: two revisions that want
    /// different ones would otherwise take turns.
    pub(crate) async fn maintain(&mut self, mut wanted: Wanted<'_>) -> Result<(), Failure> {
        if let Some(live) = self.run.get(&self.id(wanted.secret)).await? {
            wanted.owner = None;
            wanted.names = Facts::read(&data(&live, CERTIFICATE)).map_or(wanted.names, |leaf| leaf.names);
        }
        self.ensure(&wanted).await.map(drop)
    }

    /// A certificate of another authority is its maker's to renew.
    fn is_due(&self, secret: &Object, wanted: &Wanted<'_>) -> bool {
        let Some(leaf) = Facts::read(&data(secret, CERTIFICATE)) else { return true };
        self.root.answers_for(&leaf)
            && (leaf.aged(RENEW_AT) <= self.now
                || data(secret, KEY).is_empty()
                || !String::from_utf8_lossy(&data(secret, CA)).contains(self.root.certificate().trim())
                // Nobody checks a client's names.
                || (wanted.role == Role::Server && !wanted.names.iter().all(|name| leaf.names.contains(name))))
    }

    fn look_again(&mut self, at: SystemTime) {
        if at > self.now {
            self.due = self.due.min(at);
        }
    }

    pub(crate) fn into_plan(self) -> Plan {
        let mut plan = Plan::of(self.root_write);
        plan.stage(self.leaf_writes);
        let wait = self.due.duration_since(self.now).unwrap_or_default().max(Duration::from_secs(1));
        Plan { deadline: Some(Deadline::After(wait)), ..plan }
    }
}

fn data(secret: &Object, key: &str) -> Vec<u8> {
    secret.text(&["data", key]).and_then(|value| BASE64_STANDARD.decode(value).ok()).unwrap_or_default()
}

fn put<const N: usize>(secret: &mut Object, values: [(&str, &str); N]) {
    values.into_iter().for_each(|(key, value)| secret.set(&["data", key], BASE64_STANDARD.encode(value)));
}

fn store(live: Option<&Arc<Object>>, secret: Object) -> Option<Write> {
    let purpose = format!("store the certificate in {}", secret.id());
    let action = match live {
        Some(live) => Action::update(live, secret, Part::Main)?,
        None => Action::Create(Arc::new(secret)),
    };
    Some(action.to(purpose))
}
