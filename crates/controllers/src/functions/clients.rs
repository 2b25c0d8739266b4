//! One gRPC client for each Function, replaced when its address or its certificates change.

use std::{collections::HashMap, fmt, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use flatplane_object::{Kind, Object};
use flatplane_plan::Reader;
use flatplane_remote::{Client, Cluster, ENDPOINT, Error, INSECURE, Network, TLS, Tls, Transport};
use parking_lot::Mutex;

use super::{Identity, Settings, turns::Remote};

/// The authorities, the certificate and the key: files in a folder, or keys in a Secret.
pub const CERTIFICATE_FILES: [&str; 3] = ["ca.crt", "tls.crt", "tls.key"];
/// How long a call waits for a package's Pod to start or move.
const PATIENCE: Duration = Duration::from_secs(20);

/// Where a function is called, and who says so.
#[derive(Clone, Copy)]
pub(super) enum Address<'a> {
    Annotated(&'a str),
    OfRevision(&'a str),
    /// Of a revision that steps have pinned.
    Pinned(&'a str),
}

/// By Function name, and for a pinned revision also by address.
#[derive(Default)]
pub(super) struct Clients(Mutex<HashMap<(String, Option<String>), Known>>);

struct Known {
    address: String,
    transport: Transport,
    is_from_files: bool,
    remote: Remote,
}

impl Clients {
    pub(super) async fn get(
        &self,
        settings: &Settings,
        function: &Object,
        address: Address<'_>,
        reader: &dyn Reader,
    ) -> Result<Remote, String> {
        let key =
            (function.name().to_owned(), if let Address::Pinned(at) = address { Some(at.to_owned()) } else { None });
        let (address, source, patience, is_ours) = match address {
            Address::Annotated(address) => (address, format!("the annotation {ENDPOINT}"), Duration::ZERO, false),
            Address::OfRevision(address) | Address::Pinned(address) => {
                let is_ours = Cluster::service(host(address)).is_some_and(|(_, at)| at == settings.namespace);
                (address, "its revision's status.endpoint".to_owned(), PATIENCE, is_ours)
            }
        };
        let annotation = function.annotation(TLS);
        let transport = match annotation {
            Some(INSECURE) => Transport::Insecure,
            Some(name) => named(&settings.namespace, name, reader).await?,
            // A package's Pod insists on the certificates that we made for it and for ourselves.
            None if settings.insecure && !is_ours => Transport::Insecure,
            None => mutual_tls(settings, reader).await.map_err(|why| {
                format!(
                    "{address} is called over mutual TLS, and there is no client certificate ({why}); name a Secret \
                     in the annotation {TLS}, or allow plaintext with {TLS}: {INSECURE}"
                )
            })?,
        };
        let is_from_files = annotation.is_none()
            && transport != Transport::Insecure
            && matches!(settings.identity, Identity::Folder(_));

        let mut clients = self.0.lock();
        let known = clients.get(&key).filter(|known| known.address == address);
        let reuse = |known: &Known| {
            let mut remote = known.remote.clone();
            remote.patience = patience;
            Ok(remote)
        };
        if let Some(known) = known.filter(|known| known.transport == transport) {
            return reuse(known);
        }
        let aliases = if is_ours { aliases(host(address)) } else { Vec::new() };
        let network = Network::from_env(settings.names.clone())
            .also_known_as(aliases)
            .through(settings.cluster.clone())
            .allowing_breakpoints(settings.insecure);
        let client = match (Client::over(network, address, &transport), known, annotation) {
            (Ok(client), ..) => client,
            // Files are replaced one by one, so for a moment they do not belong together.
            (Err(_), Some(known), _) if is_from_files && known.is_from_files => return reuse(known),
            (Err(error @ Error::Tls(_)), _, Some(name)) => return Err(blame(&settings.namespace, name, error)),
            (Err(error), ..) => return Err(format!("{source}: {error}")),
        };
        let known =
            Known { address: address.to_owned(), transport, is_from_files, remote: Remote::new(client, settings) };
        let remote = reuse(&known);
        clients.insert(key, known);
        remote
    }

    pub(super) fn forget(&self, function: &str) {
        self.0.lock().retain(|(name, _), _| name != function);
    }

    /// The same, but those of its pinned revisions stay.
    pub(super) fn forget_usual(&self, function: &str) {
        self.0.lock().remove(&(function.to_owned(), None));
    }
}

/// Invariant: a Secret that is missing or unusable is an error, never a reason to call in some other way.
async fn named(namespace: &str, name: &str, reader: &dyn Reader) -> Result<Transport, String> {
    if name.is_empty() || !name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.')) {
        return Err(format!(
            "the annotation {TLS} is {name:?}; write {INSECURE}, or the name of a Secret in {namespace}"
        ));
    }
    let secret = reader.get(&Kind::secret().in_namespace(Some(namespace), name)).await;
    let secret = secret.map_err(|error| blame(namespace, name, error))?;
    let secret = secret.ok_or_else(|| blame(namespace, name, "it does not exist"))?;
    Tls::from_secret(&secret).map(Transport::Tls).map_err(|error| blame(namespace, name, error))
}

fn blame(namespace: &str, name: &str, why: impl fmt::Display) -> String {
    format!("the Secret {namespace}/{name}, which the annotation {TLS} names: {why}")
}

async fn mutual_tls(settings: &Settings, reader: &dyn Reader) -> Result<Transport, String> {
    let [ca, certificate, key] = match &settings.identity {
        Identity::Folder(folder) => CERTIFICATE_FILES
            .map(|name| folder.join(name))
            .map(|file| std::fs::read(&file).map_err(|error| format!("cannot read {}: {error}", file.display()))),
        Identity::Secret(name) => {
            let id = Kind::secret().in_namespace(Some(&settings.namespace), name);
            let secret = reader.get(&id).await.map_err(|error| format!("cannot get {id}: {error}"))?;
            let secret = secret.ok_or_else(|| format!("{id} does not exist"))?;
            CERTIFICATE_FILES.map(|key| {
                let value = secret.text(&["data", key]).and_then(|value| BASE64_STANDARD.decode(value).ok());
                value.ok_or_else(|| format!("{id} has no {key}"))
            })
        }
    };
    Ok(Transport::Tls(Tls { ca: ca?, identity: Some((certificate?, key?)), ..Tls::default() }))
}

fn host(address: &str) -> &str {
    address.trim_start_matches("dns:///").rsplit_once(':').map_or("", |(host, _)| host)
}

/// The longer names of a Service, which are the ones that NO_PROXY usually has.
fn aliases(host: &str) -> Vec<String> {
    let short = Cluster::service(host).map(|(name, namespace)| format!("{name}.{namespace}"));
    short.into_iter().flat_map(|host| [format!("{host}.svc"), format!("{host}.svc.cluster.local")]).collect()
}
