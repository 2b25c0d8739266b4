//! A program that runs.

use std::{
    future::pending,
    net::{Ipv4Addr, SocketAddr},
    time::Duration,
};

use flatplane_oci::Tree;
use flatplane_process::{Child, Exit};
use tokio::{
    io::AsyncReadExt,
    net::TcpStream,
    time::{sleep, timeout},
};

use crate::{docker::Remover, runtime::Published};

const RETRY: Duration = Duration::from_millis(50);
/// Far longer than a forwarder takes to hang up, even on a busy machine.
const HANG_UP: Duration = Duration::from_secs(1);

/// A running program. Dropping it kills the program and all that it started.
#[derive(Debug)]
pub struct Container {
    pub(crate) child: Child,
    pub(crate) published: Published,
    pub(crate) _held: Held,
}

/// What must last as long as the program.
#[derive(Debug)]
pub(crate) enum Held {
    Image { _tree: Tree },
    Docker { _remover: Remover },
}

impl Container {
    /// Where one of the spec's ports is reached.
    pub fn address(&self, port: u16) -> Option<SocketAddr> {
        self.published.get(&port).map(|port| (Ipv4Addr::LOCALHOST, *port).into())
    }

    /// Ends once the program listens on this port of the spec's.
    pub fn listening(&self, port: u16) -> impl Future<Output = ()> + use<> {
        let address = self.address(port);
        async move {
            let Some(address) = address else { return pending().await };
            while !answers(address).await {
                sleep(RETRY).await;
            }
        }
    }

    /// Waits until the program ends. Cancel-safe.
    pub async fn exited(&mut self) -> Exit {
        self.child.exited().await
    }

    /// The last lines of its log.
    pub fn tail(&self) -> String {
        self.child.tail()
    }

    /// Asks the program to end, and kills it if it has not within `grace`.
    pub async fn stop(self, grace: Duration) {
        self.child.stop(grace).await;
    }
}

/// A forwarder accepts whether or not the program listens, and then hangs up. A server greets, or waits to be greeted.
async fn answers(address: SocketAddr) -> bool {
    let Ok(mut stream) = TcpStream::connect(address).await else { return false };
    matches!(timeout(HANG_UP, stream.read_u8()).await, Ok(Ok(_)) | Err(_))
}
