//! The keys and certificates of one start.
//!
//! etcd accepts any client that its authority signed, so it has an authority of its own, whose only client is the API
//! server. Neither authority's key is ever written down.

use base64::{Engine, prelude::BASE64_STANDARD};
use flatplane_serve::certificates::{Algorithm, Authority, Leaf, SigningKey};

use crate::{
    Error,
    folder::{Folder, write_private},
};

/// The names of the files in `pki`.
pub(crate) mod file {
    pub(crate) const CLUSTER_CA: &str = "ca.crt";
    pub(crate) const API_SERVER_CERT: &str = "apiserver.crt";
    pub(crate) const API_SERVER_KEY: &str = "apiserver.key";
    pub(crate) const TOKEN_PUBLIC_KEY: &str = "sa.pub";
    pub(crate) const TOKEN_KEY: &str = "sa.key";
    pub(crate) const ETCD_CA: &str = "etcd-ca.crt";
    pub(crate) const ETCD_CERT: &str = "etcd.crt";
    pub(crate) const ETCD_KEY: &str = "etcd.key";
    pub(crate) const ETCD_CLIENT_CERT: &str = "apiserver-etcd-client.crt";
    pub(crate) const ETCD_CLIENT_KEY: &str = "apiserver-etcd-client.key";
    pub(crate) const EGRESS: &str = "egress.json";
    pub(crate) const CONTROLLER_MANAGER_KUBECONFIG: &str = "controller-manager.kubeconfig";
}

const LOOPBACK: &[&str] = &["127.0.0.1", "localhost"];
/// What a package's process calls this machine.
const FROM_A_PACKAGE: &str = "host.docker.internal";
const ADMINISTRATORS: Option<&str> = Some("system:masters");

/// What the API server's clients need.
#[derive(Debug)]
pub(crate) struct Credentials {
    /// The cluster authority's certificate, as PEM.
    pub(crate) authority: String,
    pub(crate) admin: Leaf,
    pub(crate) controller_manager: Leaf,
}

impl Credentials {
    /// Makes everything anew, and writes what the servers need into `folder`.
    pub(crate) fn issue(folder: &Folder) -> Result<Self, Error> {
        let cluster = Authority::new("flatplane-cluster-ca", Algorithm::P256)?;
        // The API server connects to etcd once for each kind, and the pinned etcd takes 40 ms over a P-256 handshake.
        let etcd = Authority::new("flatplane-etcd-ca", Algorithm::Ed25519)?;
        let api_server = cluster.server("kube-apiserver", &[LOOPBACK, &[FROM_A_PACKAGE]].concat())?;
        let etcd_server = etcd.server("etcd", LOOPBACK)?;
        let etcd_client = etcd.client("kube-apiserver", None)?;
        let tokens = SigningKey::generate()?;
        let authority = cluster.certificate();
        for (name, text) in [
            (file::CLUSTER_CA, authority.as_str()),
            (file::API_SERVER_CERT, &api_server.certificate),
            (file::API_SERVER_KEY, api_server.key.expose()),
            (file::TOKEN_PUBLIC_KEY, &tokens.public),
            (file::TOKEN_KEY, tokens.private.expose()),
            (file::ETCD_CA, &etcd.certificate()),
            (file::ETCD_CERT, &etcd_server.certificate),
            (file::ETCD_KEY, etcd_server.key.expose()),
            (file::ETCD_CLIENT_CERT, &etcd_client.certificate),
            (file::ETCD_CLIENT_KEY, etcd_client.key.expose()),
        ] {
            write_private(&folder.pki(name), text)?;
        }
        Ok(Self {
            authority,
            admin: cluster.client("flatplane-admin", ADMINISTRATORS)?,
            // All its controllers act as this one user, and the garbage collector may need to delete anything.
            controller_manager: cluster.client("system:kube-controller-manager", ADMINISTRATORS)?,
        })
    }

    /// A kubeconfig for `user` that refers to no other file.
    pub(crate) fn kubeconfig(&self, url: &str, user: &Leaf) -> String {
        let [authority, certificate, key] =
            [self.authority.as_str(), &user.certificate, user.key.expose()].map(|pem| BASE64_STANDARD.encode(pem));
        format!(
            "\
apiVersion: v1
kind: Config
current-context: flatplane
contexts:
- name: flatplane
  context:
    cluster: flatplane
    user: flatplane
clusters:
- name: flatplane
  cluster:
    server: {url}
    certificate-authority-data: {authority}
users:
- name: flatplane
  user:
    client-certificate-data: {certificate}
    client-key-data: {key}
"
        )
    }
}
