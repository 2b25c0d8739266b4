//! Downloading one file whose size and SHA-256 are known.

use std::{error::Error as _, io, time::Duration};

use reqwest::{Client, ClientBuilder, StatusCode, Url};
use sha2::{Digest, Sha256};
use tokio::{
    fs::File,
    io::{AsyncSeekExt, AsyncWriteExt},
};

use crate::progress::Progress;

const ATTEMPTS: u32 = 3;
const PAUSE: Duration = Duration::from_millis(250);
const CONNECT: Duration = Duration::from_secs(15);
const SILENCE: Duration = Duration::from_secs(60);

/// Why a download failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The server was not reached, or the connection broke.
    #[error("{0}; if this network needs a proxy or its own certificates, set HTTPS_PROXY or SSL_CERT_FILE")]
    Network(String),
    /// The server refused.
    #[error("the server answered {0}")]
    Status(StatusCode),
    /// The body ended early.
    #[error("it ended after {received} of {expected} bytes")]
    Short {
        /// The bytes that came.
        received: u64,
        /// The pinned size.
        expected: u64,
    },
    /// The body went on past the pinned size.
    #[error("it is longer than the pinned {0} bytes, so it was not used")]
    Long(u64),
    /// The body is not the pinned file.
    #[error("its SHA-256 is {actual}, not the pinned {expected}, so it was not used")]
    Checksum {
        /// The digest of what came.
        actual: String,
        /// The pinned digest.
        expected: String,
    },
    /// The body could not be stored.
    #[error("it could not be saved: {0}")]
    Save(io::Error),
}

impl Error {
    fn may_pass(&self) -> bool {
        match self {
            Self::Network(_) | Self::Short { .. } => true,
            Self::Status(status) => status.is_server_error() || *status == StatusCode::TOO_MANY_REQUESTS,
            Self::Long(_) | Self::Checksum { .. } | Self::Save(_) => false,
        }
    }

    /// Spells out the causes, which reqwest's own message omits, and drops the URL, which may hold a password.
    fn network(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let causes = std::iter::successors(error.source(), |&cause| cause.source());
        Self::Network(causes.fold(error.to_string(), |text, cause| format!("{text}: {cause}")))
    }
}

/// The start of an HTTP client. Use it in place of `Client::builder`, which panics without a TLS provider.
pub fn http_client() -> ClientBuilder {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but it is the workspace's one provider")]
    let provider = rustls::crypto::ring::default_provider();
    // This fails only if a provider is already installed.
    let _ = provider.install_default();
    Client::builder().user_agent(concat!("flatplane/", env!("CARGO_PKG_VERSION")))
}

/// A file to download.
pub(crate) struct Pinned<'a> {
    pub(crate) url: &'a Url,
    pub(crate) size: u64,
    pub(crate) sha256: &'a str,
}

impl Pinned<'_> {
    /// Fills `file`, whose contents may be trusted only after `Ok`.
    pub(crate) async fn download(&self, file: &mut File, progress: &Progress) -> Result<(), Error> {
        // By default the client reads the proxy variables, and its verifier SSL_CERT_FILE and SSL_CERT_DIR.
        let client = http_client().connect_timeout(CONNECT).read_timeout(SILENCE).build().map_err(Error::network)?;
        for attempt in 1..ATTEMPTS {
            match self.attempt(&client, file, progress).await {
                Err(error) if error.may_pass() => tracing::debug!(%error, attempt, "download failed"),
                result => return result,
            }
            tokio::time::sleep(PAUSE * attempt).await;
        }
        self.attempt(&client, file, progress).await
    }

    async fn attempt(&self, client: &Client, file: &mut File, progress: &Progress) -> Result<(), Error> {
        let mut response = client.get(self.url.clone()).send().await.map_err(Error::network)?;
        if !response.status().is_success() {
            return Err(Error::Status(response.status()));
        }
        // No attempt writes past the pinned size, so one that succeeds covers whatever the others left.
        file.rewind().await.map_err(Error::Save)?;
        let (mut digest, mut received) = (Sha256::new(), 0);
        while let Some(chunk) = response.chunk().await.map_err(Error::network)? {
            received += chunk.len() as u64;
            if received > self.size {
                return Err(Error::Long(self.size));
            }
            digest.update(&chunk);
            file.write_all(&chunk).await.map_err(Error::Save)?;
            progress.received(received);
        }
        if received < self.size {
            return Err(Error::Short { received, expected: self.size });
        }
        let actual = hex::encode(digest.finalize());
        if actual != self.sha256 {
            return Err(Error::Checksum { actual, expected: self.sha256.to_owned() });
        }
        file.flush().await.map_err(Error::Save)
    }
}
