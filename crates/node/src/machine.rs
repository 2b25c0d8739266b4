//! What all Pods share.

use std::{net::Ipv4Addr, sync::Arc};

use flatplane_container::{Error, Runtime};
use tokio::{net::TcpListener, sync::OnceCell};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{Settings, proxy, routes::Routes};

pub(crate) struct Machine {
    pub(crate) settings: Settings,
    pub(crate) routes: Arc<Routes>,
    pub(crate) tasks: TaskTracker,
    pub(crate) stop: CancellationToken,
    runtime: OnceCell<Runtime>,
}

impl Machine {
    pub(crate) fn new(settings: Settings) -> Self {
        let (routes, tasks, stop, runtime) = Default::default();
        Self { settings, routes, tasks, stop, runtime }
    }

    /// Runs `work` until the node stops.
    pub(crate) fn background(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(self.stop.clone().run_until_cancelled_owned(work));
    }

    /// A failure is not remembered, so that starting Docker is enough to mend it.
    pub(crate) async fn runtime(&self) -> Result<&Runtime, Error> {
        let choose = async || {
            let runtime = Runtime::choose(&self.settings.registries).await?;
            if runtime.is_docker() {
                tracing::warn!(
                    "user namespaces are not available, so packages run with Docker, which pulls with its own logins \
                     and mirrors and uses no pull secret"
                );
            }
            // Docker Desktop's bridge is in its virtual machine. It cannot be bound, and leads to our loopback anyway.
            let port = self.settings.api_port;
            if let Some(bridge) = runtime.bridge().await
                && let Ok(listener) = TcpListener::bind((bridge, port)).await
            {
                self.background(proxy::forward(listener, (Ipv4Addr::LOCALHOST, port).into()));
            }
            Ok(runtime)
        };
        self.runtime.get_or_try_init(choose).await
    }
}
