//! What stands in for a node under `flatplane up`: it runs packages' Deployments as local processes.
//!
//! ```text
//! Deployment ─→ Template ─→ Spec and files ─→ Pod (a task that keeps one process running) ─→ State ─→ status
//!                                              │ its ports
//! Service ───────────────────────────────→ Routes ←─ the engine, by name; the API server, through the proxy
//! ```
//!
//! The package manager does as it does in a cluster, and nothing here is written to any object but a Deployment's
//! status.

mod deployments;
mod environment;
mod machine;
mod pod;
mod proxy;
mod routes;
mod sources;
mod status;
mod template;
mod token;
mod volumes;

use std::{
    io,
    net::Ipv4Addr,
    ops::RangeInclusive,
    path::{Path, PathBuf},
    sync::Arc,
};

use flatplane_engine::Engine;
use flatplane_remote::Names;
use tokio::net::UnixListener;

use self::{deployments::Deployments, machine::Machine, routes::Routes};

/// What the node needs to know of its cluster.
pub struct Settings {
    /// An administrator's, to ask for tokens with.
    pub kubernetes: kube::Config,
    /// The API server's port on loopback.
    pub api_port: u16,
    /// The addresses that Services are given.
    pub cluster_ips: RangeInclusive<Ipv4Addr>,
    /// Where images come from.
    pub registries: flatplane_oci::Client,
    /// A private folder for the contents of volumes.
    pub credentials: PathBuf,
    /// The folder for the processes' logs.
    pub logs: PathBuf,
}

/// The node. It needs no namespaces and no Docker until there is something to run.
pub struct Node(Arc<Machine>);

impl Node {
    /// A node that answers the API server's calls to Services on the Unix socket `proxy`, from now until it stops.
    pub fn new(settings: Settings, proxy: &Path) -> io::Result<Self> {
        let (machine, listener) = (Arc::new(Machine::new(settings)), UnixListener::bind(proxy)?);
        machine.background(proxy::serve(listener, machine.routes.clone(), machine.settings.cluster_ips.clone()));
        Ok(Self(machine))
    }

    /// Where the Services of running packages are.
    pub fn names(&self) -> Arc<dyn Names> {
        self.0.routes.clone()
    }

    /// Starts running Deployments.
    pub fn start(&self, engine: &Engine) {
        engine.start(Arc::<Routes>::clone(&self.0.routes));
        engine.start(Arc::new(Deployments::new(self.0.clone())));
    }

    /// Ends every process.
    pub async fn stop(self) {
        self.0.stop.cancel();
        self.0.tasks.close();
        self.0.tasks.wait().await;
    }
}

/// For `tests/fuzz`.
#[doc(hidden)]
pub fn fuzz_expand(text: &str) {
    environment::expand(text, &[("A".to_owned(), "$(A)".to_owned())].into());
}
