//! The program's way out of its network namespace, with no privilege, no TUN device and no TCP stack but the kernel's.
//!
//! ```text
//! program ─→ eth0 ═ veth ═→ packet socket ─→ new addresses ─→ raw socket ─→ our listener ─→ a socket of the machine's
//! ```
//!
//! All that the program sends goes down a cable that only we read. A TCP packet is handed back as if it came from a
//! stand-in for its destination and were meant for our listener, and the listener's answers are turned back the same
//! way. So the kernel speaks TCP to itself, and we accept a connection whose peer tells us where it was going. There is
//! state for each destination, and none for a connection.
//!
//! The addresses are from 240.0.0.0/4, which is reserved, so that they hide no network that the program may want.

use std::{
    collections::HashMap,
    fs::File,
    io,
    net::{Ipv4Addr, SocketAddr, SocketAddrV4},
    os::fd::{AsFd, OwnedFd},
    sync::{Arc, Weak},
    time::Duration,
};

use rustix::{
    net::{self, AddressFamily, SendFlags, SocketFlags, SocketType, eth, ipproto, sockopt},
    thread::UnshareFlags,
};
use tokio::{
    net::{TcpListener, TcpSocket, TcpStream, UdpSocket},
    time::timeout,
};

use super::{
    accept, cannot, join,
    link::{CABLE, Interfaces, LOOPBACK},
    packet::{Body, Packet},
    unshare,
};

/// The program's address.
pub(super) const OWN: Ipv4Addr = Ipv4Addr::new(242, 0, 0, 1);
/// Above the ports that the kernel hands out, and none that a server would choose.
const LISTENER: SocketAddrV4 = SocketAddrV4::new(OWN, 65535);
/// 240.0.0.0/8 is the machine's 127.0.0.0/8.
const MACHINE: u8 = 240;
/// Each destination has a stand-in in 241.0.0.0/8.
const STAND_INS: u32 = Ipv4Addr::new(241, 0, 0, 1).to_bits();
const MAX_DESTINATIONS: usize = 1 << 20;
const MAX_FLOWS: usize = 512;
const FLOW_SILENCE: Duration = Duration::from_secs(10);
/// Keeps what a connection has in flight below what the packet socket can hold.
const WINDOW: u32 = 32 << 10;

/// The address at which the program reaches what the machine reaches at `address`.
pub(super) fn from_inside(address: Ipv4Addr) -> Ipv4Addr {
    match address.octets() {
        [127, b, c, d] => Ipv4Addr::new(MACHINE, b, c, d),
        _ => address,
    }
}

fn from_outside(address: SocketAddrV4) -> SocketAddrV4 {
    match address.ip().octets() {
        [MACHINE, b, c, d] => SocketAddrV4::new(Ipv4Addr::new(127, b, c, d), address.port()),
        _ => address,
    }
}

pub(super) struct Gateway {
    /// A packet socket, which reads as any datagram socket does.
    cable: UdpSocket,
    raw: Arc<OwnedFd>,
    listener: TcpListener,
    /// In the order of their stand-ins.
    destinations: Vec<SocketAddrV4>,
    stand_ins: HashMap<SocketAddrV4, Ipv4Addr>,
    /// UDP, by sender and destination. Each socket belongs to the task that waits for its answers.
    flows: HashMap<(SocketAddrV4, SocketAddrV4), Weak<UdpSocket>>,
}

impl Gateway {
    /// Moves the calling thread into a new network namespace, whose way out is the result.
    pub(super) fn enter_network() -> io::Result<Self> {
        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        // The cable's far end has a namespace to itself, so that nothing else is heard there. Our socket keeps it.
        unshare(UnshareFlags::NEWNET)?;
        let far = Interfaces::open()?;
        let cable = net::socket_with(AddressFamily::PACKET, SocketType::DGRAM, flags, Some(eth::IP))?;
        sockopt::set_socket_recv_buffer_size(&cable, 4 << 20)?;

        unshare(UnshareFlags::NEWNET)?;
        let near = Interfaces::open()?;
        far.lay_cable(File::open("/proc/thread-self/ns/net")?.as_fd()).map_err(cannot("make a veth pair"))?;
        far.bring_up(CABLE)?;
        [LOOPBACK, CABLE].into_iter().try_for_each(|index| near.bring_up(index))?;
        near.connect(OWN)?;
        // As in a Pod. Where this is refused, only a program that wants a low port will notice.
        let _ = std::fs::write("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");

        let socket = TcpSocket::new_v4()?;
        socket.set_recv_buffer_size(WINDOW).and(socket.set_send_buffer_size(WINDOW))?;
        socket.bind(LISTENER.into())?;
        Ok(Self {
            cable: UdpSocket::from_std(cable.into())?,
            raw: Arc::new(net::socket_with(AddressFamily::INET, SocketType::RAW, flags, Some(ipproto::RAW))?),
            listener: socket.listen(1024)?,
            destinations: Vec::new(),
            stand_ins: HashMap::new(),
            flows: HashMap::new(),
        })
    }

    /// Must be polled by a thread on the machine's network.
    pub(super) async fn run(mut self) {
        let mut buffer = vec![0; 1 << 16];
        loop {
            tokio::select! {
                Ok(length) = self.cable.recv(&mut buffer) => {
                    // What cannot be passed on is lost, as on any network.
                    let _ = buffer.get(..length).and_then(Packet::read).and_then(|packet| self.pass_on(packet));
                }
                (inside, peer) = accept(&self.listener) => {
                    if let SocketAddr::V4(peer) = peer && let Some(destination) = self.destination(*peer.ip()) {
                        tokio::spawn(async move { join(inside, connect(destination).await).await });
                    }
                }
            }
        }
    }

    fn pass_on(&mut self, Packet { from, to, body }: Packet<'_>) -> Option<()> {
        let (from, to) = match body {
            Body::Tcp(_) if from == LISTENER => (self.destination(*to.ip())?, SocketAddrV4::new(OWN, to.port())),
            Body::Tcp(_) => (SocketAddrV4::new(self.stand_in(to)?, from.port()), LISTENER),
            Body::Udp(payload) => return net::send(self.flow(from, to)?, payload, SendFlags::empty()).ok().map(drop),
        };
        hand_in(&self.raw, &Packet { from, to, body })
    }

    fn destination(&self, stand_in: Ipv4Addr) -> Option<SocketAddrV4> {
        self.destinations.get(stand_in.to_bits().checked_sub(STAND_INS)? as usize).copied()
    }

    fn stand_in(&mut self, destination: SocketAddrV4) -> Option<Ipv4Addr> {
        if !self.stand_ins.contains_key(&destination) && self.destinations.len() < MAX_DESTINATIONS {
            self.stand_ins.insert(destination, Ipv4Addr::from_bits(STAND_INS + self.destinations.len() as u32));
            self.destinations.push(destination);
        }
        self.stand_ins.get(&destination).copied()
    }

    fn flow(&mut self, sender: SocketAddrV4, destination: SocketAddrV4) -> Option<Arc<UdpSocket>> {
        if let Some(socket) = self.flows.get(&(sender, destination)).and_then(Weak::upgrade) {
            return Some(socket);
        }
        self.flows.retain(|_, socket| socket.strong_count() > 0);
        if self.flows.len() >= MAX_FLOWS {
            return None;
        }
        let socket = std::net::UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)).ok()?;
        socket.connect(from_outside(destination)).and(socket.set_nonblocking(true)).ok()?;
        let socket = Arc::new(UdpSocket::from_std(socket).ok()?);
        self.flows.insert((sender, destination), Arc::downgrade(&socket));
        let (answers, raw) = (socket.clone(), self.raw.clone());
        tokio::spawn(async move {
            let mut payload = Vec::with_capacity(1 << 16);
            while let Ok(Ok(_)) = timeout(FLOW_SILENCE, answers.recv_buf(&mut payload)).await {
                hand_in(&raw, &Packet { from: destination, to: sender, body: Body::Udp(&payload) });
                payload.clear();
            }
        });
        Some(socket)
    }
}

/// The program's own keep-alive probes end at our listener, so the far half needs its own.
async fn connect(destination: SocketAddrV4) -> io::Result<TcpStream> {
    let stream = TcpStream::connect(from_outside(destination)).await?;
    sockopt::set_socket_keepalive(&stream, true)?;
    sockopt::set_tcp_keepidle(&stream, Duration::from_secs(30))?;
    Ok(stream)
}

fn hand_in(raw: &OwnedFd, packet: &Packet<'_>) -> Option<()> {
    net::sendto(raw, &packet.write(), SendFlags::empty(), &SocketAddrV4::new(OWN, 0)).ok().map(drop)
}
