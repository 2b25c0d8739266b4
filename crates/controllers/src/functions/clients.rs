//! One gRPC client for each Function, replaced when its address or our certificate changes.

use std::{collections::HashMap, sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use flatplane_object::{Kind, Object};
use flatplane_plan::Reader;
use flatplane_remote::{Client, Network, Transport};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::{Identity, Settings, placement::ENDPOINT, turns::Remote};

const TLS: &str = "flatplane.dev/tls";
/// The authorities, the certificate and the key: files in a folder, or keys in a Secret.
pub const CERTIFICATE_FILES: [&str; 3] = ["ca.crt", "tls.crt", "tls.key"];
/// How long a call waits for a package's Pod to start or move.
const PATIENCE: Duration = Duration::from_secs(20);

/// Where a function is called, and who says so.
#[derive(Clone, Copy)]
pub(super) enum Address<'a> {
    Annotated(&'a str),
    OfRevision(&'a str),
}

/// By Function name.
#[derive(Default)]
pub(super) struct Clients(Mutex<HashMap<String, Known>>);

struct Known {
    address: String,
    transport: Transport,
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
        let (address, source, patience, aliases) = match address {
            Address::Annotated(address) => (address, format!("the annotation {ENDPOINT}"), Duration::ZERO, Vec::new()),
            Address::OfRevision(address) => {
                (address, "its revision's status.endpoint".to_owned(), PATIENCE, aliases(address, &settings.namespace))
            }
        };
        let transport = match function.annotation(TLS) {
            Some("insecure") => Transport::Insecure,
            Some(other) => {
                return Err(format!(
                    "the annotation {TLS} is {other:?}; this version of Flatplane takes only \"insecure\""
                ));
            }
            None => mutual_tls(settings, reader).await.map_err(|why| {
                format!(
                    "{address} is called over mutual TLS, and there is no client certificate ({why}); start with \
                     --tls-client-certs-dir, or allow plaintext with the annotation {TLS}: insecure"
                )
            })?,
        };
        let mut clients = self.0.lock();
        let known = clients.get(function.name()).filter(|known| known.address == address);
        if let Some(known) = known.filter(|known| known.transport == transport) {
            return Ok(Remote { patience, ..known.remote.clone() });
        }
        let network = Network::from_env(settings.names.clone()).also_known_as(aliases);
        let client = match (Client::over(network, address, &transport), known) {
            (Ok(client), _) => client,
            // Files are replaced one by one, so for a moment they do not belong together.
            (Err(_), Some(known)) if known.transport != Transport::Insecure => return Ok(known.remote.clone()),
            (Err(error), _) => return Err(format!("{source}: {error}")),
        };
        let remote = Remote { client, patience, calls: Arc::new(Semaphore::new(settings.concurrency)) };
        let known = Known { address: address.to_owned(), transport, remote: remote.clone() };
        clients.insert(function.name().to_owned(), known);
        Ok(remote)
    }

    pub(super) fn forget(&self, function: &str) {
        self.0.lock().remove(function);
    }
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
    Ok(Transport::Tls { ca: ca?, certificate: certificate?, key: key? })
}

/// The longer names of a Service in our namespace, which are the ones that NO_PROXY usually has.
fn aliases(address: &str, namespace: &str) -> Vec<String> {
    let host = address.trim_start_matches("dns:///").rsplit_once(':').map(|(host, _)| host);
    let host = host.filter(|host| host.split_once('.').is_some_and(|(_, rest)| rest == namespace));
    host.into_iter().flat_map(|host| [format!("{host}.svc"), format!("{host}.svc.cluster.local")]).collect()
}
