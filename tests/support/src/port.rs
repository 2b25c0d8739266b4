//! Ports for servers that are started again on the same one.

use std::net::{Ipv4Addr, TcpListener, UdpSocket};

/// Picks a port below those that the system hands out, and holds its number for UDP.
pub(crate) fn reserve(ip: Ipv4Addr) -> UdpSocket {
    let reserve = |port| UdpSocket::bind((ip, port)).ok().filter(|_| TcpListener::bind((ip, port)).is_ok());
    (0..1000).find_map(|_| reserve(fastrand::u16(20_000..30_000))).expect("there is no free port")
}
