//! Choosing free loopback ports.

use std::{
    io,
    net::{Ipv4Addr, TcpListener},
};

use tokio::net::TcpSocket;

/// Ports that were free a moment ago. Another process may still bind one first.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ports {
    pub(crate) api: u16,
    pub(crate) etcd_client: u16,
    pub(crate) etcd_peer: u16,
}

impl Ports {
    /// Three different ports, the API server's being `preferred` if that is free.
    pub(crate) fn choose(preferred: Option<u16>) -> io::Result<Self> {
        let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
        let api = bind(preferred.unwrap_or(0)).or_else(|_| bind(0))?;
        let (etcd_client, etcd_peer) = (bind(0)?, bind(0)?);
        let port = |listener: &TcpListener| listener.local_addr().map(|address| address.port());
        Ok(Self { api: port(&api)?, etcd_client: port(&etcd_client)?, etcd_peer: port(&etcd_peer)? })
    }
}

pub(crate) fn url(port: u16) -> String {
    format!("https://{}:{port}", Ipv4Addr::LOCALHOST)
}

/// Keeps the kernel from handing out `port` while its server is down. Connections to it are still refused.
pub(crate) fn reserve(port: u16) -> io::Result<TcpSocket> {
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    socket.bind((Ipv4Addr::LOCALHOST, port).into())?;
    Ok(socket)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_preferred_port_that_is_taken_is_given_up() {
        let taken = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let port = taken.local_addr().unwrap().port();
        assert_ne!(Ports::choose(Some(port)).unwrap().api, port);
    }
}
