//! Reading and writing IPv4 packets of TCP and UDP, as far as changing their addresses takes.

use std::net::SocketAddrV4;

const TCP: u8 = 6;
const UDP: u8 = 17;

/// Who sends what to whom.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Packet<'a> {
    pub(super) from: SocketAddrV4,
    pub(super) to: SocketAddrV4,
    pub(super) body: Body<'a>,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Body<'a> {
    /// A segment from its ports onward, without them.
    Tcp(&'a [u8]),
    /// A datagram's payload.
    Udp(&'a [u8]),
}

impl<'a> Packet<'a> {
    /// `None` for a fragment, another protocol, or what is cut short.
    pub(super) fn read(bytes: &'a [u8]) -> Option<Self> {
        let [first, _, _, _, _, _, flags, offset, _, protocol, _, _, a, b, c, d, e, f, g, h] =
            *bytes.first_chunk::<20>()?;
        if first >> 4 != 4 || flags & 0x3f != 0 || offset != 0 {
            return None;
        }
        let (&[p, q, r, s], rest) = bytes.get(usize::from(first & 0xf) * 4..)?.split_first_chunk::<4>()?;
        let body = match protocol {
            TCP if rest.len() >= 16 => Body::Tcp(rest),
            UDP => Body::Udp(rest.get(4..)?),
            _ => return None,
        };
        let from = SocketAddrV4::new([a, b, c, d].into(), u16::from_be_bytes([p, q]));
        Some(Self { from, to: SocketAddrV4::new([e, f, g, h].into(), u16::from_be_bytes([r, s])), body })
    }

    /// For a raw socket, which fills in the IP header's length, identifier and checksum.
    pub(super) fn write(&self) -> Vec<u8> {
        let addresses = [self.from.ip().octets(), self.to.ip().octets()].concat();
        let ports = [self.from.port().to_be_bytes(), self.to.port().to_be_bytes()].concat();
        let header = |protocol| [0x45, 0, 0, 0, 0, 0, 0, 0, 64, protocol, 0, 0];
        match self.body {
            Body::Tcp(rest) => {
                let (before, after) = (rest.get(..12).unwrap_or_default(), rest.get(14..).unwrap_or_default());
                let length = (4 + rest.len() as u16).to_be_bytes();
                let sum = checksum(&[&addresses, &[0, TCP], &length, &ports, before, after]).to_be_bytes();
                [header(TCP).as_slice(), &addresses, &ports, before, &sum, after].concat()
            }
            // UDP may go without a checksum.
            Body::Udp(payload) => {
                let length = (8 + payload.len() as u16).to_be_bytes();
                [header(UDP).as_slice(), &addresses, &ports, &length, &[0, 0], payload].concat()
            }
        }
    }
}

/// RFC 1071's. Only the last part may have an odd length.
fn checksum(parts: &[&[u8]]) -> u16 {
    let mut sum = 0_u64;
    for part in parts {
        let (words, odd) = part.as_chunks::<2>();
        sum += words.iter().map(|word| u64::from(u16::from_be_bytes(*word))).sum::<u64>();
        sum += odd.first().map_or(0, |byte| u64::from(*byte) << 8);
    }
    while sum > 0xffff {
        sum = (sum & 0xffff) + (sum >> 16);
    }
    !(sum as u16)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_cut_short_or_a_fragment_is_passed_over() {
        let (from, to) = ("192.0.2.1:1000".parse().unwrap(), "192.0.2.2:53".parse().unwrap());
        let packet = Packet { from, to, body: Body::Udp(b"") };
        let mut bytes = packet.write();
        assert_eq!(Packet::read(&bytes), Some(packet));
        assert!((0..bytes.len()).all(|length| Packet::read(&bytes[..length]).is_none()));
        bytes[6] = 0x20;
        assert_eq!(Packet::read(&bytes), None);
    }
}
