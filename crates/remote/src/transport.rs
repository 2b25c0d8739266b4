//! How the connection to a function is secured, and the Secret that says so.

use std::{fmt, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use flatplane_object::Object;
use rustls::{
    client::danger::ServerCertVerifier,
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, pem::PemObject},
};
use tonic::{
    metadata::AsciiMetadataValue,
    transport::{ClientTlsConfig, Identity},
};

use crate::Error;

/// The annotation of a Function that holds [`INSECURE`] or the name of a Secret.
pub const TLS: &str = "flatplane.dev/tls";
/// The value of [`TLS`] that asks for plain text.
pub const INSECURE: &str = "insecure";

/// How a connection is secured.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Transport {
    /// Plain text.
    Insecure,
    /// TLS, and never anything less.
    Tls(Tls),
}

/// Whom we trust, and who we say we are. Certificates and keys are PEM.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Tls {
    /// The only authorities trusted to vouch for the function, or its own certificate.
    pub ca: Vec<u8>,
    /// Our certificate chain, and its private key: PKCS #8, PKCS #1 or SEC 1.
    pub identity: Option<(Vec<u8>, Vec<u8>)>,
    /// The name that the function's certificate must have, if that is not its endpoint's host.
    pub server_name: Option<String>,
    /// A bearer token for each call. It is here so that it cannot go in plain text.
    pub token: Option<String>,
}

impl fmt::Debug for Tls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tls").finish_non_exhaustive()
    }
}

impl Tls {
    /// What a Secret has under `ca.crt`, `tls.crt`, `tls.key`, `serverName` and `token`.
    pub fn from_secret(secret: &Object) -> Result<Self, Error> {
        let bytes = |key: &str| match (secret.text(&["stringData", key]), secret.text(&["data", key])) {
            (Some(text), _) => Ok(Some(text.as_bytes().to_vec())),
            (None, Some(data)) => BASE64_STANDARD
                .decode(data.replace('\n', ""))
                .map(Some)
                .map_err(|_| Error::Tls(format!("its {key} is not base64"))),
            (None, None) => Ok(None),
        };
        // `kubectl create secret --from-file` keeps a file's last newline.
        let line = |key| Ok(bytes(key)?.map(|bytes| String::from_utf8_lossy(&bytes).trim().to_owned()));
        let missing = |what: &str| Error::Tls(format!("it has {what}"));
        let ca = bytes("ca.crt")?.ok_or_else(|| missing("no ca.crt, by which to trust the function"))?;
        let identity = match (bytes("tls.crt")?, bytes("tls.key")?) {
            (Some(_), None) => return Err(missing("a tls.crt and no tls.key")),
            (None, Some(_)) => return Err(missing("a tls.key and no tls.crt")),
            (certificate, key) => certificate.zip(key),
        };
        Ok(Self { ca, identity, server_name: line("serverName")?, token: line("token")? })
    }

    pub(crate) fn verifier(&self) -> Result<Arc<dyn ServerCertVerifier>, Error> {
        flatplane_oci::trusting_only(certificates("CA", &self.ca)?)
            .ok_or_else(|| Error::Tls("the CA is not a valid certificate".to_owned()))
    }

    pub(crate) fn config(&self, host: &str) -> Result<ClientTlsConfig, Error> {
        if self.server_name.as_deref().is_some_and(|name| ServerName::try_from(name).is_err()) {
            return Err(Error::Tls("the server name is neither a DNS name nor an IP address".to_owned()));
        }
        let config = ClientTlsConfig::new().domain_name(self.server_name.as_deref().unwrap_or(host));
        let Some((certificate, key)) = &self.identity else { return Ok(config) };
        // Checked here because tonic takes a file with no certificate as an empty list, and quotes a bad line of a key.
        certificates("client certificate", certificate)?;
        if PrivateKeyDer::from_pem_slice(key).is_err() {
            return Err(Error::Tls("the client key is not an unencrypted PEM private key".to_owned()));
        }
        Ok(config.identity(Identity::from_pem(certificate, key)))
    }
}

fn certificates(name: &str, pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, Error> {
    let all = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>().ok().filter(|all| !all.is_empty());
    all.ok_or_else(|| Error::Tls(format!("the {name} is not a PEM certificate")))
}

/// A bearer token that is fit for a header.
pub(crate) struct Token {
    text: String,
    pub(crate) header: AsciiMetadataValue,
}

impl Token {
    pub(crate) fn new(text: &str) -> Result<Self, Error> {
        let is_word = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic());
        let header = AsciiMetadataValue::try_from(format!("Bearer {text}")).ok().filter(|_| is_word);
        let mut header =
            header.ok_or_else(|| Error::Tls("the token must be one word of ASCII, without \"Bearer\"".to_owned()))?;
        header.set_sensitive(true);
        Ok(Self { text: text.to_owned(), header })
    }

    /// A server may well quote the token that it refuses.
    pub(crate) fn hide(&self, message: &mut String) {
        if message.contains(&self.text) {
            *message = message.replace(&self.text, "<redacted>");
        }
    }
}
