//! A server's certificate and key, from a folder whose files come late and are replaced.

use std::{fmt, fs, path::PathBuf, sync::Arc};

use parking_lot::Mutex;
use rustls::{
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};

use crate::certificates::Leaf;

/// The `tls.crt` and `tls.key` of a folder. They are read at each handshake, which is rare, so nothing watches them.
pub(super) struct Identity {
    /// `None` if the first pair is kept for good.
    dir: Option<PathBuf>,
    last_good: Mutex<Option<Arc<CertifiedKey>>>,
}

impl Identity {
    /// The identity in `dir`, which may still be empty.
    pub(super) fn new(dir: PathBuf) -> Self {
        Self { dir: Some(dir), last_good: Mutex::default() }
    }

    /// An identity that is in no file.
    pub(super) fn fixed(leaf: &Leaf) -> Result<Self, String> {
        let key = parse(leaf.certificate.as_bytes(), leaf.key.expose().as_bytes(), "memory")?;
        Ok(Self { dir: None, last_good: Mutex::new(Some(Arc::new(key))) })
    }

    /// Whether a handshake can succeed; and if not, why.
    pub(super) fn readiness(&self) -> Result<(), String> {
        self.current().map(drop).map_err(|cause| format!("the webhook has no certificate: {cause}"))
    }

    /// While the files are being replaced they may not be a pair, and the last that were go on serving.
    fn current(&self) -> Result<Arc<CertifiedKey>, String> {
        match self.read() {
            Ok(key) => Ok(self.last_good.lock().insert(Arc::new(key)).clone()),
            Err(cause) => self.last_good.lock().clone().ok_or(cause),
        }
    }

    fn read(&self) -> Result<CertifiedKey, String> {
        let folder = self.dir.as_ref().ok_or("there is no folder")?;
        let dir = folder.display().to_string();
        let read = |name| fs::read(folder.join(name)).map_err(|error| format!("cannot read {dir}/{name}: {error}"));
        parse(&read("tls.crt")?, &read("tls.key")?, &dir)
    }
}

/// The parser's own errors are left out, since they can quote the key.
fn parse(chain: &[u8], key: &[u8], dir: &str) -> Result<CertifiedKey, String> {
    let chain = CertificateDer::pem_slice_iter(chain).collect::<Result<_, _>>();
    let chain = chain.map_err(|_| format!("{dir}/tls.crt is not PEM"))?;
    let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| format!("{dir}/tls.key is no key"))?;
    CertifiedKey::from_der(chain, key, &super::provider())
        .map_err(|error| format!("tls.crt and tls.key in {dir} are not a pair: {error}"))
}

impl ResolvesServerCert for Identity {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.current().ok()
    }
}

impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Identity").field("dir", &self.dir).finish_non_exhaustive()
    }
}
