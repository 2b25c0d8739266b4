//! The function on the developer's machine, which may be stopped, paused or restarted at any time.

use std::{convert::Infallible, io, time::Duration};

use flatplane_function::{Request, Response};
use flatplane_remote::{Client, relay::Unanswered};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::sleep,
};

use super::Error;

const RETRY_EVERY: Duration = Duration::from_millis(250);
/// HTTP/2's preface, empty settings, and the acknowledgement of the server's.
const HELLO: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";
const ACKNOWLEDGEMENT: &[u8] = b"\0\0\0\x04\x01\0\0\0\0";
const SETTINGS_FRAME: u8 = 4;

/// A function that listens without TLS.
pub struct Local {
    address: String,
    client: Client,
}

impl Local {
    /// The function at `HOST:PORT`, which need not listen yet.
    pub fn new(address: &str) -> Result<Self, Error> {
        let client = Client::debugged(address);
        let address = address.strip_prefix("dns:///").unwrap_or(address).to_owned();
        Ok(Self { address, client: client.map_err(|error| Error(error.to_string()))? })
    }

    /// Whether all of its addresses are this machine's loopback.
    pub async fn is_on_loopback(&self) -> bool {
        tokio::net::lookup_host(&self.address).await.is_ok_and(|mut all| all.all(|it| it.ip().is_loopback()))
    }

    /// Calls until it answers or refuses, and returns the answer with its encoding. `waiting` hears each new reason.
    pub(super) async fn call(&self, request: &Request, waiting: impl Fn(&str)) -> Result<(Response, Vec<u8>), String> {
        let mut said = Vec::new();
        loop {
            match self.client.relay(request).await {
                Ok(answer) => return Ok(answer),
                Err(Unanswered::Failed(why)) => return Err(why),
                Err(Unanswered::Away(why)) if said.contains(&why) => {}
                Err(Unanswered::Away(why)) => {
                    waiting(&why);
                    said.push(why);
                }
            }
            sleep(RETRY_EVERY).await;
        }
    }

    /// Calls `restarted` whenever a server answers after one has gone. It keeps an idle connection to tell.
    pub(super) async fn follow_restarts(&self, restarted: impl Fn()) -> Infallible {
        let mut was_up = false;
        loop {
            if let Ok(mut connection) = self.greet().await {
                if std::mem::replace(&mut was_up, true) {
                    restarted();
                }
                let _ = tokio::io::copy(&mut connection, &mut tokio::io::sink()).await;
            }
            sleep(RETRY_EVERY).await;
        }
    }

    /// A server hangs up on a connection that stays silent, and a port forwarder accepts one with no server behind it.
    async fn greet(&self) -> io::Result<TcpStream> {
        let (mut connection, mut header) = (TcpStream::connect(&self.address).await?, [0; 9]);
        connection.write_all(HELLO).await?;
        connection.read_exact(&mut header).await?;
        let [_, _, _, SETTINGS_FRAME, ..] = header else { return Err(io::ErrorKind::InvalidData.into()) };
        connection.write_all(ACKNOWLEDGEMENT).await?;
        Ok(connection)
    }
}
