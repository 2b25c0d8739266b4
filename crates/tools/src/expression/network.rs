//! Kubernetes' functions of URLs, IP addresses and CIDR ranges.

use std::{
    collections::HashMap,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
};

use cel::Value::{self, Bool, Int, String as Text};

use super::{Answer, Library, values::Special};
use crate::formats::{self, Url};

pub(super) const LIBRARY: Library = Library {
    names: &[
        "cidr",
        "containsCIDR",
        "containsIP",
        "family",
        "getEscapedPath",
        "getHost",
        "getHostname",
        "getPort",
        "getQuery",
        "getScheme",
        "ip",
        "ip.isCanonical",
        "isCIDR",
        "isGlobalUnicast",
        "isIP",
        "isLinkLocalMulticast",
        "isLinkLocalUnicast",
        "isLoopback",
        "isURL",
        "isUnspecified",
        "masked",
        "prefixLength",
        "url",
    ],
    call,
};

fn call(name: &str, arguments: &[Value]) -> Answer {
    let (first, rest) = arguments.split_first()?;
    match (name, first, Special::of(first), rest) {
        // What `string` is given in place of its argument.
        ("@printable", _, Some(Special::Ip(address)), []) => Some(Ok(address.to_string().into())),
        ("@printable", _, Some(Special::Cidr(address, length)), []) => Some(Ok(format!("{address}/{length}").into())),
        ("@printable", ..) => Some(Ok(first.clone())),
        (_, Text(text), _, []) => of_text(name, text),
        (_, _, Some(Special::Url(url)), []) => of_url(name, url).map(Ok),
        (_, _, Some(Special::Ip(address)), []) => of_address(name, *address).map(Ok),
        (_, _, Some(Special::Cidr(address, length)), _) => of_range(name, *address, *length, rest),
        _ => None,
    }
}

fn of_text(name: &str, text: &str) -> Answer {
    let url = || Url::parse(text).ok_or_else(|| "the text is not a URL".to_owned());
    Some(match name {
        "isURL" => Ok(Bool(url().is_ok())),
        "url" => url().map(|url| Special::Url(url).into_value()),
        "isIP" => Ok(Bool(address(text).is_ok())),
        "ip" => address(text).map(|address| Special::Ip(address).into_value()),
        "ip.isCanonical" => address(text).map(|address| Bool(address.to_string() == text)),
        "isCIDR" => Ok(Bool(range(text).is_ok())),
        "cidr" => range(text).map(|(address, length)| Special::Cidr(address, length).into_value()),
        _ => return None,
    })
}

/// An IPv4 address that is written as IPv6 is refused.
fn address(text: &str) -> Result<IpAddr, String> {
    let address = text.parse::<IpAddr>().ok().filter(|address| address.to_canonical() == *address);
    address.ok_or_else(|| "the text is not an IP address".to_owned())
}

fn range(text: &str) -> Result<(IpAddr, u8), String> {
    let range = formats::cidr(text).filter(|(address, _)| address.to_canonical() == *address);
    range.ok_or_else(|| "the text is not a CIDR range".to_owned())
}

fn of_url(name: &str, url: &Url) -> Option<Value> {
    Some(match name {
        "getScheme" => url.scheme.as_str().into(),
        "getHost" if url.port.is_empty() => url.host.as_str().into(),
        "getHost" => format!("{}:{}", url.host, url.port).into(),
        "getHostname" => url.host.trim_matches(['[', ']']).into(),
        "getPort" => url.port.as_str().into(),
        "getEscapedPath" => {
            let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.~$&+,/:;=@!'()*[]%".contains(&byte);
            let spell = |byte| if is_plain(byte) { char::from(byte).to_string() } else { format!("%{byte:02X}") };
            url.path.bytes().map(spell).collect::<String>().into()
        }
        "getQuery" => {
            let mut query = HashMap::<String, Vec<String>>::new();
            let whole = flatplane_oci::Url::parse(&format!("x:?{}", url.query)).ok()?;
            whole.query_pairs().for_each(|(key, value)| query.entry(key.into()).or_default().push(value.into()));
            query.into()
        }
        _ => return None,
    })
}

fn of_address(name: &str, address: IpAddr) -> Option<Value> {
    let (is_local, is_local_multicast) = match address {
        IpAddr::V4(address) => (address.is_link_local(), matches!(address.octets(), [224, 0, 0, _])),
        IpAddr::V6(address) => (address.is_unicast_link_local(), (address.to_bits() >> 112) & 0xff0f == 0xff02),
    };
    Some(match name {
        "family" => Int(if address.is_ipv4() { 4 } else { 6 }),
        "isUnspecified" => Bool(address.is_unspecified()),
        "isLoopback" => Bool(address.is_loopback()),
        "isLinkLocalUnicast" => Bool(is_local),
        "isLinkLocalMulticast" => Bool(is_local_multicast),
        "isGlobalUnicast" => {
            let is_special = address.is_unspecified() || address.is_loopback() || address.is_multicast();
            Bool(!is_special && !is_local && address != Ipv4Addr::BROADCAST)
        }
        _ => return None,
    })
}

fn of_range(name: &str, start: IpAddr, length: u8, rest: &[Value]) -> Answer {
    let covers = |other: IpAddr| other.is_ipv4() == start.is_ipv4() && masked(other, length) == masked(start, length);
    let covers_range = |(other, other_length): (IpAddr, u8)| Bool(other_length >= length && covers(other));
    Some(match (name, rest, rest.first().and_then(Special::of)) {
        ("ip", [], _) => Ok(Special::Ip(start).into_value()),
        ("masked", [], _) => Ok(Special::Cidr(masked(start, length), length).into_value()),
        ("prefixLength", [], _) => Ok(Int(length.into())),
        ("containsIP", [Text(text)], _) => address(text).map(covers).map(Bool),
        ("containsIP", [_], Some(Special::Ip(other))) => Ok(Bool(covers(*other))),
        ("containsCIDR", [Text(text)], _) => range(text).map(covers_range),
        ("containsCIDR", [_], Some(Special::Cidr(other, length))) => Ok(covers_range((*other, *length))),
        _ => return None,
    })
}

fn masked(address: IpAddr, length: u8) -> IpAddr {
    let length = length.into();
    match address {
        IpAddr::V4(it) => Ipv4Addr::from_bits(it.to_bits() & !u32::MAX.unbounded_shr(length)).into(),
        IpAddr::V6(it) => Ipv6Addr::from_bits(it.to_bits() & !u128::MAX.unbounded_shr(length)).into(),
    }
}
