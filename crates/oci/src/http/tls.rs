//! Whose certificates are trusted: the system's authorities, those of `SSL_CERT_FILE`, and the operator's.

use std::{env, fmt::Display, fs, path::Path, sync::Arc};

use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};

use crate::{Error, Result, Trouble};

/// It blocks.
pub(super) fn configuration(bundle: Option<&Path>) -> Result<ClientConfig> {
    // The platform's verifier takes SSL_CERT_FILE in place of the system's roots on Linux, and ignores it elsewhere.
    let load = |folder| rustls_native_certs::load_certs_from_paths(None, Some(folder)).certs;
    let mut trusted: Vec<_> = openssl_probe::candidate_cert_dirs().flat_map(load).collect();
    if let Some(file) = env::var_os("SSL_CERT_FILE").filter(|file| !file.is_empty()) {
        // The variable may be meant for other programs, so a bad one stops only what needs it.
        trusted.extend(read(file.as_ref()).inspect_err(|error| tracing::warn!(%error)).unwrap_or_default());
    }
    trusted.extend(bundle.map(read).transpose()?.unwrap_or_default());
    trusted.retain(|certificate| RootCertStore::empty().add(certificate.clone()).is_ok());
    trusted.sort_by(|a, b| a.as_ref().cmp(b.as_ref()));
    trusted.dedup();

    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but it is the workspace's one provider")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let platform = rustls_platform_verifier::Verifier::new_with_extra_roots(trusted.clone(), Arc::clone(&provider));
    let chains = platform.ok().map(|platform| Arc::new(platform) as _);
    let verifier = Verifier { chains, trusted, algorithms: provider.signature_verification_algorithms };
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder = builder.map_err(|error| unusable(&error))?;
    Ok(builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier)).with_no_client_auth())
}

/// A verifier that trusts these alone, as authorities or as a server's own. `None` if none of them is usable.
pub fn trusting_only(trusted: Vec<CertificateDer<'static>>) -> Option<Arc<dyn ServerCertVerifier>> {
    #[allow(deprecated, reason = "as above")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let (mut roots, algorithms) = (RootCertStore::empty(), provider.signature_verification_algorithms);
    roots.add_parsable_certificates(trusted.iter().cloned());
    let chains = WebPkiServerVerifier::builder_with_provider(roots.into(), provider).build().ok()?;
    Some(Arc::new(Verifier { chains: Some(chains), trusted, algorithms }))
}

pub(super) fn unusable(error: &dyn Display) -> Error {
    Trouble::Unreachable(format!("cannot set up HTTPS: {error}")).into()
}

fn read(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let failed = |reason: String| Error::CaBundle { path: path.display().to_string(), reason };
    let pem = fs::read(path).map_err(|error| failed(error.to_string()))?;
    let certificates: Vec<_> = CertificateDer::pem_slice_iter(&pem).flatten().collect();
    if certificates.is_empty() {
        return Err(failed("it holds no certificate in PEM form".to_owned()));
    }
    Ok(certificates)
}

/// A verifier of chains, except that a server may present a trusted certificate itself, as Go and curl allow.
#[derive(Debug)]
struct Verifier {
    /// None on a machine with no roots at all, where plain HTTP must still work.
    chains: Option<Arc<dyn ServerCertVerifier>>,
    trusted: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let unknown = rustls::Error::from(CertificateError::UnknownIssuer);
        if self.trusted.contains(leaf) {
            // With no roots this always fails, but on the dates before it fails on the issuer or on being an authority.
            let (leaf, none) = (ParsedCertificate::try_from(leaf)?, RootCertStore::empty());
            return match verify_server_cert_signed_by_trust_anchor(&leaf, &none, &[], now, self.algorithms.all) {
                Err(error) if error != unknown && !is_authority(&error) => Err(error),
                _ => verify_server_name(&leaf, name).map(|()| ServerCertVerified::assertion()),
            };
        }
        let Some(chains) = &self.chains else { return Err(unknown) };
        let verified = chains.verify_server_cert(leaf, intermediates, name, ocsp, now);
        verified.map_err(|error| if is_authority(&error) { unknown } else { error })
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// Whether the complaint is that the server's certificate is an authority's, as `openssl req -x509` makes them.
fn is_authority(error: &rustls::Error) -> bool {
    let rustls::Error::InvalidCertificate(CertificateError::Other(other)) = error else { return false };
    matches!(other.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity))
}
