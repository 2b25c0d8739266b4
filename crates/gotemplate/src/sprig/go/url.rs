//! Go's `net/url`, which unlike a browser's parser leaves a URL as it was written.

use std::net::Ipv6Addr;

use super::text::{cut, cut_last};

/// Why text is not a URL. Go quotes the URL too; this does not, since URLs carry passwords.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Error(&'static str);

const BAD_ESCAPE: Error = Error("invalid URL escape");
const BAD_PORT: Error = Error("invalid port after host");
const BAD_ADDRESS: Error = Error("invalid IP-literal");

/// The host, path and fragment are decoded; the other parts are as they would be written.
#[derive(Default)]
pub(crate) struct Url {
    pub(crate) scheme: Vec<u8>,
    pub(crate) opaque: Vec<u8>,
    pub(crate) userinfo: Option<Vec<u8>>,
    pub(crate) host: Vec<u8>,
    pub(crate) path: Vec<u8>,
    pub(crate) query: Vec<u8>,
    pub(crate) fragment: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    User,
    Host,
    Zone,
    Path,
    Fragment,
}

impl Url {
    pub(crate) fn parse(text: &[u8]) -> Result<Self, Error> {
        let (text, fragment) = cut(text, b"#").unwrap_or((text, b""));
        if text.iter().any(u8::is_ascii_control) {
            return Err(Error("invalid control character in URL"));
        }
        let (scheme, rest) = match cut(text, b":") {
            Some((b"", _)) => return Err(Error("missing protocol scheme")),
            Some((scheme, rest)) if is_scheme(scheme) => (scheme.to_ascii_lowercase(), rest),
            _ => (Vec::new(), text),
        };
        let (mut rest, query) = cut(rest, b"?").unwrap_or((rest, b""));
        let fragment = unescape(fragment, Part::Fragment)?;
        let mut url = Self { scheme, query: query.to_vec(), fragment, ..Self::default() };
        if !url.scheme.is_empty() && !rest.starts_with(b"/") {
            return Ok(Self { opaque: rest.to_vec(), ..url });
        }
        if starts_like_a_scheme(rest) {
            return Err(Error("first path segment in URL cannot contain colon"));
        }
        if let Some(after) = rest.strip_prefix(b"//").filter(|after| !url.scheme.is_empty() || !after.starts_with(b"/"))
        {
            let (authority, path) = after.split_at(memchr::memchr(b'/', after).unwrap_or(after.len()));
            let (userinfo, host) = cut_last(authority, b'@').unzip();
            url.host = parse_host(host.unwrap_or(authority))?;
            url.userinfo = userinfo.map(normalize_userinfo).transpose()?;
            rest = path;
        }
        Ok(Self { path: unescape(rest, Part::Path)?, ..url })
    }

    /// The host with no port and no brackets.
    pub(crate) fn hostname(&self) -> &[u8] {
        let host = cut_last(&self.host, b':').filter(|(_, port)| is_port(port)).map_or(&*self.host, |(host, _)| host);
        host.strip_prefix(b"[").and_then(|host| host.strip_suffix(b"]")).unwrap_or(host)
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let mut out = self.scheme.clone();
        out.extend((!out.is_empty()).then_some(b':'));
        if self.opaque.is_empty() {
            if !self.host.is_empty() || self.userinfo.is_some() || !(self.scheme.is_empty() || self.path.is_empty()) {
                out.extend(b"//");
            }
            out.extend(self.userinfo.iter().flat_map(|userinfo| userinfo.iter().chain(b"@")));
            out.extend(escape(&self.host, Part::Host));
            let path = if self.path == b"*" { self.path.clone() } else { escape(&self.path, Part::Path) };
            if !self.host.is_empty() && path.first().is_some_and(|first| *first != b'/') {
                out.push(b'/');
            }
            if out.is_empty() && starts_like_a_scheme(&path) {
                out.extend(b"./");
            }
            out.extend(path);
        }
        out.extend(&self.opaque);
        for (mark, part) in [(b"?", &self.query), (b"#", &escape(&self.fragment, Part::Fragment))] {
            if !part.is_empty() {
                out.extend(mark.iter().chain(part));
            }
        }
        out
    }
}

fn is_scheme(text: &[u8]) -> bool {
    let allowed = |byte: &u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
    text.first().is_some_and(u8::is_ascii_alphabetic) && text.iter().all(allowed)
}

fn starts_like_a_scheme(path: &[u8]) -> bool {
    path.iter().find(|byte| b":/".contains(byte)) == Some(&b':')
}

fn is_port(text: &[u8]) -> bool {
    text.iter().all(u8::is_ascii_digit)
}

fn parse_host(host: &[u8]) -> Result<Vec<u8>, Error> {
    let Some((before, bracketed)) = cut_last(host, b'[') else {
        let bad_port = cut_last(host, b':').is_some_and(|(_, port)| !is_port(port));
        return if bad_port { Err(BAD_PORT) } else { unescape(host, Part::Host) };
    };
    let (inside, port) = cut_last(bracketed, b']').ok_or(Error("missing ']' in host"))?;
    if !port.is_empty() && !port.strip_prefix(b":").is_some_and(is_port) {
        return Err(BAD_PORT);
    }
    let (address, zone) = inside.split_at(memchr::memmem::find(inside, b"%25").unwrap_or(inside.len()));
    let is_address = str::from_utf8(address).is_ok_and(|address| address.parse::<Ipv6Addr>().is_ok());
    if !before.is_empty() || !is_address || zone == b"%25" {
        return Err(BAD_ADDRESS);
    }
    Ok([&b"["[..], address, &unescape(zone, Part::Zone)?, b"]", port].concat())
}

fn normalize_userinfo(text: &[u8]) -> Result<Vec<u8>, Error> {
    if !text.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-._:~!$&'()*+,;=%@".contains(byte)) {
        return Err(Error("invalid userinfo"));
    }
    let parts = text.splitn(2, |byte| *byte == b':').map(|part| Ok(escape(&unescape(part, Part::User)?, Part::User)));
    Ok(parts.collect::<Result<Vec<_>, _>>()?.join(&b':'))
}

fn needs_escape(byte: u8, part: Part) -> bool {
    let also_allowed: &[u8] = match part {
        Part::User => b"$&+,;=",
        Part::Host | Part::Zone => b"!$&'()*+,;=:[]<>\"",
        Part::Path => b"$&+,/:;=@",
        Part::Fragment => b"$&+,/:;=?@!()*",
    };
    !(byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) || also_allowed.contains(&byte))
}

fn escape(text: &[u8], part: Part) -> Vec<u8> {
    let mut out = Vec::new();
    for &byte in text {
        if needs_escape(byte, part) { out.extend(format!("%{byte:02X}").bytes()) } else { out.push(byte) }
    }
    out
}

fn unescape(text: &[u8], part: Part) -> Result<Vec<u8>, Error> {
    let (mut out, mut input) = (Vec::new(), text.iter().copied());
    while let Some(byte) = input.next() {
        if byte != b'%' {
            if matches!(part, Part::Host | Part::Zone) && byte.is_ascii() && needs_escape(byte, part) {
                return Err(Error("invalid character in host name"));
            }
            out.push(byte);
            continue;
        }
        let mut digit = || input.next().and_then(|digit| char::from(digit).to_digit(16)).ok_or(BAD_ESCAPE);
        let byte = (digit()? << 4 | digit()?) as u8;
        match part {
            Part::Host if byte.is_ascii() && byte != b'%' => return Err(BAD_ESCAPE),
            Part::Zone if needs_escape(byte, part) && !b"% ".contains(&byte) => return Err(BAD_ESCAPE),
            _ => out.push(byte),
        }
    }
    Ok(out)
}
