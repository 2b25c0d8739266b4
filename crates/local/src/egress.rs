//! Sending the API server's calls to Services through a proxy, for whatever stands in for a node.

use std::{net::Ipv4Addr, ops::RangeInclusive, path::PathBuf};

use serde_json::json;
use tempfile::TempDir;

use crate::{
    Error,
    credentials::file,
    folder::{Folder, create_private, write_private},
};

/// The addresses that Services are given.
pub const CLUSTER_IPS: RangeInclusive<Ipv4Addr> = Ipv4Addr::new(10, 96, 0, 0)..=Ipv4Addr::new(10, 96, 255, 255);
/// The same, for the API server.
pub(crate) const SERVICE_NETWORK: &str = "10.96.0.0/16";
/// The least that any system allows for a Unix socket's path.
const MAX_SOCKET_PATH: usize = 103;
const SOCKET: &str = "services.sock";

/// A node's places in a cluster's folder.
#[derive(Debug)]
pub struct NodeAccess {
    /// The Unix socket, not yet bound, on which the API server asks for Services with HTTP CONNECT.
    pub proxy: PathBuf,
    /// A private folder that is emptied at each stop and start.
    pub credentials: PathBuf,
    /// A folder for logs.
    pub logs: PathBuf,
    /// Where the socket is if the cluster's folder has too long a path.
    _elsewhere: Option<TempDir>,
}

impl NodeAccess {
    pub(crate) fn prepare(folder: &Folder) -> Result<Self, Error> {
        let (credentials, logs, mut proxy) =
            (folder.pki("packages"), folder.logs().join("packages"), folder.pki(SOCKET));
        [&credentials, &logs].into_iter().try_for_each(|path| create_private(path))?;
        let mut elsewhere = None;
        if proxy.to_str().is_none_or(|path| path.len() > MAX_SOCKET_PATH) {
            let made = TempDir::with_prefix("flatplane-").map_err(Error::file("write to", &std::env::temp_dir()))?;
            // Whatever the umask, only we may call.
            create_private(&made.path().join("run"))?;
            proxy = elsewhere.insert(made).path().join("run").join(SOCKET);
        }
        let transport = json!({"uds": {"udsName": proxy.to_string_lossy()}});
        let config = json!({
            "apiVersion": "apiserver.k8s.io/v1beta1",
            "kind": "EgressSelectorConfiguration",
            "egressSelections": [{"name": "cluster", "connection": {"proxyProtocol": "HTTPConnect", "transport": transport}}],
        });
        write_private(&folder.pki(file::EGRESS), &config.to_string())?;
        Ok(Self { proxy, credentials, logs, _elsewhere: elsewhere })
    }
}
