//! Setting up network interfaces, in the few netlink messages that it takes.

use std::{
    io,
    net::Ipv4Addr,
    os::fd::{AsRawFd, BorrowedFd, OwnedFd},
};

use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, recv, send, socket_with};

/// The index of the loopback interface.
pub(super) const LOOPBACK: u32 = 1;
/// The index that both ends of the cable get, each in its namespace.
pub(super) const CABLE: u32 = 2;

// The names are those of linux/rtnetlink.h, if_link.h, if_addr.h and veth.h.
const RTM_NEWLINK: u16 = 16;
const RTM_NEWADDR: u16 = 20;
const RTM_NEWROUTE: u16 = 24;
const NLM_F_REQUEST_ACK: u16 = 0x5;
const NLM_F_CREATE: u16 = 0x400;
const IFF_UP: u32 = 0x1;
const IFF_NOARP: u32 = 0x80;
const IFLA_IFNAME: u16 = 3;
const IFLA_LINKINFO: u16 = 18;
const IFLA_NET_NS_FD: u16 = 28;
const IFLA_INFO_KIND: u16 = 1;
const IFLA_INFO_DATA: u16 = 2;
const VETH_INFO_PEER: u16 = 1;
const IFA_LOCAL: u16 = 2;
const RTA_OIF: u16 = 4;
const AF_INET: u8 = 2;
const RT_TABLE_MAIN: u8 = 254;
const RTPROT_BOOT: u8 = 3;
const RT_SCOPE_LINK: u8 = 253;
const RTN_UNICAST: u8 = 1;

/// The interfaces of the network namespace that this was opened in.
pub(super) struct Interfaces(OwnedFd);

impl Interfaces {
    pub(super) fn open() -> io::Result<Self> {
        Ok(Self(socket_with(AddressFamily::NETLINK, SocketType::RAW, SocketFlags::CLOEXEC, None)?))
    }

    /// Makes a veth pair with one end here and the other in `namespace`. That end sends without asking who is there.
    pub(super) fn lay_cable(&self, namespace: BorrowedFd<'_>) -> io::Result<()> {
        let name = attribute(IFLA_IFNAME, b"eth0\0");
        let there = attribute(IFLA_NET_NS_FD, &namespace.as_raw_fd().to_ne_bytes());
        let peer = attribute(VETH_INFO_PEER, &[link(CABLE, IFF_NOARP), name.clone(), there].concat());
        let kind = [attribute(IFLA_INFO_KIND, b"veth\0"), attribute(IFLA_INFO_DATA, &peer)].concat();
        self.request(RTM_NEWLINK, NLM_F_CREATE, &[link(CABLE, 0), name, attribute(IFLA_LINKINFO, &kind)].concat())
    }

    pub(super) fn bring_up(&self, index: u32) -> io::Result<()> {
        self.request(RTM_NEWLINK, 0, &link(index, IFF_UP))
    }

    /// Gives the cable this address, and routes everything through it.
    pub(super) fn connect(&self, address: Ipv4Addr) -> io::Result<()> {
        let (index, local) = (CABLE.to_ne_bytes(), attribute(IFA_LOCAL, &address.octets()));
        self.request(RTM_NEWADDR, NLM_F_CREATE, &[[AF_INET, 32, 0, 0].as_slice(), &index, &local].concat())?;
        let route = [AF_INET, 0, 0, 0, RT_TABLE_MAIN, RTPROT_BOOT, RT_SCOPE_LINK, RTN_UNICAST, 0, 0, 0, 0];
        self.request(RTM_NEWROUTE, NLM_F_CREATE, &[route.as_slice(), &attribute(RTA_OIF, &index)].concat())
    }

    fn request(&self, kind: u16, flags: u16, body: &[u8]) -> io::Result<()> {
        let (length, flags) = ((16 + body.len() as u32).to_ne_bytes(), (flags | NLM_F_REQUEST_ACK).to_ne_bytes());
        send(&self.0, &[length.as_slice(), &kind.to_ne_bytes(), &flags, &[0; 8], body].concat(), SendFlags::empty())?;
        // A header, then zero or a negated error number.
        let mut answer = [0; 20];
        recv(&self.0, &mut answer, RecvFlags::empty())?;
        let [.., a, b, c, d] = answer;
        match i32::from_ne_bytes([a, b, c, d]) {
            0 => Ok(()),
            negated => Err(io::Error::from_raw_os_error(-negated)),
        }
    }
}

/// An `ifinfomsg` that sets `flags` and leaves the others.
fn link(index: u32, flags: u32) -> Vec<u8> {
    [0, index, flags, flags].map(u32::to_ne_bytes).concat()
}

fn attribute(kind: u16, value: &[u8]) -> Vec<u8> {
    let mut bytes = [(4 + value.len() as u16).to_ne_bytes().as_slice(), &kind.to_ne_bytes(), value].concat();
    bytes.resize(bytes.len().next_multiple_of(4), 0);
    bytes
}
