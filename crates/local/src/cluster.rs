//! Starting, watching and stopping the three servers.

use std::{
    fmt, future,
    path::{Path, PathBuf},
    time::Duration,
};

use flatplane_process::{Child, Exit};
use tokio::net::TcpSocket;

use crate::{
    Error, NodeAccess, Programs,
    commands::{self, Etcd},
    credentials::{Credentials, file},
    folder::{Folder, write_private},
    ports::{self, Ports},
    probe::Probe,
};

/// How many sets of ports to try.
const ATTEMPTS: u32 = 5;
/// How long a server may take to stop before it is killed. Every write that was answered is already on disk.
const GRACE: Duration = Duration::from_secs(3);

/// A running Kubernetes control plane.
///
/// [`stop`](Self::stop) ends its servers gently. Dropping it kills them in the same order, and they also end when this
/// process dies. The data survives all three.
pub struct Cluster {
    // Fields drop in order: the folder is released only after the servers are gone.
    servers: Servers,
    folder: Folder,
    endpoint: Endpoint,
    api_server_program: PathBuf,
    streams_lists: bool,
    kubectl: PathBuf,
    /// The API server's port, while that server is stopped.
    reservation: Option<TcpSocket>,
}

impl Cluster {
    /// Starts a cluster on the data in `dir`, with the programs that [`Programs::locate`] finds.
    ///
    /// Returns when the API server is ready, the `default` namespace exists and the controller manager is at work.
    /// Removes a stale `dir/kubeconfig` and writes none. Dropping the future ends whatever it had started.
    pub async fn start(dir: &Path) -> Result<Self, Error> {
        let folder = Folder::claim(dir).await?;
        Self::start_in(folder, &Programs::locate().await?).await
    }

    /// As [`start`](Self::start), with an API server that reaches Services through a proxy, which the caller runs.
    pub async fn start_for_node(dir: &Path) -> Result<(Self, NodeAccess), Error> {
        let folder = Folder::claim(dir).await?;
        let access = NodeAccess::prepare(&folder)?;
        Ok((Self::start_in(folder, &Programs::locate().await?).await?, access))
    }

    /// As [`start`](Self::start), with these programs.
    pub async fn start_with(dir: &Path, programs: &Programs) -> Result<Self, Error> {
        Self::start_in(Folder::claim(dir).await?, programs).await
    }

    async fn start_in(folder: Folder, programs: &Programs) -> Result<Self, Error> {
        let kubectl = folder.link_kubectl(&programs.kubectl)?;
        let etcd = Etcd::inspect(&programs.etcd).await?;
        let credentials = Credentials::issue(&folder)?;
        let mut attempt = 1;
        let (servers, endpoint) = loop {
            let endpoint = Endpoint::choose(&folder, &credentials)?;
            match Servers::start(&etcd, programs, &folder, &endpoint).await {
                Err(error) if error.is_lost_port() && attempt < ATTEMPTS => attempt += 1,
                servers => break (servers?, endpoint),
            }
            tracing::debug!(attempt, "another process took a port, so choosing again");
        };
        folder.remember_port(endpoint.ports.api)?;
        let (api_server_program, streams_lists) = (programs.api_server.clone(), etcd.tells_progress);
        Ok(Self { servers, folder, endpoint, api_server_program, streams_lists, kubectl, reservation: None })
    }

    /// An administrator's kubeconfig, with its credentials embedded.
    pub fn kubeconfig(&self) -> &str {
        &self.endpoint.kubeconfig
    }

    /// Writes [`kubeconfig`](Self::kubeconfig) to `dir/kubeconfig` in one step, for only the user to read.
    pub fn publish_kubeconfig(&self) -> Result<PathBuf, Error> {
        let path = self.folder.kubeconfig();
        write_private(&path, self.kubeconfig())?;
        Ok(path)
    }

    /// `dir/bin/kubectl`.
    pub fn kubectl(&self) -> &Path {
        &self.kubectl
    }

    /// The API server's address.
    pub fn url(&self) -> &str {
        &self.endpoint.url
    }

    /// The API server's port.
    pub fn port(&self) -> u16 {
        self.endpoint.ports.api
    }

    /// Waits until a server dies. Cancel-safe.
    pub async fn failed(&mut self) -> Error {
        self.servers.exited().await.into()
    }

    /// Removes `dir/kubeconfig`, then ends the controller manager, the API server and etcd.
    pub async fn stop(mut self) {
        self.folder.withdraw_kubeconfig();
        stop(&mut self.servers.controller_manager).await;
        stop(&mut self.servers.api_server).await;
        stop(&mut self.servers.etcd).await;
    }

    /// Ends the API server alone, to test what an outage does. [`failed`](Self::failed) does not report it.
    pub async fn stop_api_server(&mut self) {
        stop(&mut self.servers.api_server).await;
        self.reservation = self.reservation.take().or_else(|| ports::reserve(self.endpoint.ports.api).ok());
    }

    /// Brings the API server back on the same port with the same credentials, and waits until it is ready.
    pub async fn start_api_server(&mut self) -> Result<(), Error> {
        if self.servers.api_server.is_none() {
            self.reservation = None;
            let child =
                commands::api_server(&self.api_server_program, &self.folder, self.endpoint.ports, self.streams_lists)?;
            self.servers.api_server = Some(child);
        }
        self.servers.survive(self.endpoint.probe.api_server()).await
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cluster").field("url", &self.url()).finish_non_exhaustive()
    }
}

/// Everything that depends on the choice of ports.
struct Endpoint {
    ports: Ports,
    url: String,
    kubeconfig: String,
    probe: Probe,
}

impl Endpoint {
    fn choose(folder: &Folder, credentials: &Credentials) -> Result<Self, Error> {
        let ports = Ports::choose(folder.last_port()).map_err(Error::NoPort)?;
        let url = ports::url(ports.api);
        let controller_manager = credentials.kubeconfig(&url, &credentials.controller_manager);
        write_private(&folder.pki(file::CONTROLLER_MANAGER_KUBECONFIG), &controller_manager)?;
        let probe = Probe::new(&url, credentials, folder.logs())?;
        Ok(Self { ports, kubeconfig: credentials.kubeconfig(&url, &credentials.admin), url, probe })
    }
}

/// The servers that should be running, each before the one it depends on, which is the order they drop in.
#[derive(Default)]
struct Servers {
    controller_manager: Option<Child>,
    api_server: Option<Child>,
    etcd: Option<Child>,
}

impl Servers {
    async fn start(etcd: &Etcd<'_>, programs: &Programs, folder: &Folder, endpoint: &Endpoint) -> Result<Self, Error> {
        let mut servers = Self { etcd: Some(etcd.spawn(folder, endpoint.ports)?), ..Self::default() };
        // The API server waits for etcd. The controller manager gives up on the API server after 10 s, so it goes last.
        servers.api_server =
            Some(commands::api_server(&programs.api_server, folder, endpoint.ports, etcd.tells_progress)?);
        servers.survive(endpoint.probe.api_server()).await?;
        servers.controller_manager = Some(commands::controller_manager(&programs.controller_manager, folder)?);
        servers.survive(endpoint.probe.controller_manager()).await?;
        Ok(servers)
    }

    /// Waits for `ready`, unless a server dies first.
    async fn survive(&mut self, ready: impl Future<Output = Result<(), Error>>) -> Result<(), Error> {
        tokio::select! {
            biased;
            exit = self.exited() => Err(exit.into()),
            result = ready => result,
        }
    }

    /// Of several deaths, reports the one that would explain the others.
    async fn exited(&mut self) -> Exit {
        tokio::select! {
            biased;
            exit = exited(&mut self.etcd) => exit,
            exit = exited(&mut self.api_server) => exit,
            exit = exited(&mut self.controller_manager) => exit,
        }
    }
}

async fn exited(server: &mut Option<Child>) -> Exit {
    match server {
        Some(child) => child.exited().await,
        None => future::pending().await,
    }
}

async fn stop(server: &mut Option<Child>) {
    if let Some(child) = server.take() {
        child.stop(GRACE).await;
    }
}
