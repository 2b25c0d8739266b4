//! URLs and host names.

use std::net::IpAddr;

use super::{Answer, STRING, go::url::Url};
use crate::{Args, Call, Failure, Function, Map, Type, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("urlParse", &[STRING], parse),
    Function::new("urlJoin", &[Type::MAP], join),
    Function::new("getHostByName", &[STRING], |call, args| {
        let name = args.text(0);
        if name.parse::<IpAddr>().is_ok() {
            return Ok(name.into());
        }
        call.step(LOOKUP_STEPS)?;
        let addresses = call.lookup_host(&name)?;
        let chosen = addresses.get(call.random_below(addresses.len() as u64)? as usize);
        Ok(chosen.ok_or("the name has no address")?.to_string().into())
    }),
];

/// A lookup can wait for seconds, so a run has about a hundred.
const LOOKUP_STEPS: usize = 50_000;

fn parse(call: &mut Call<'_>, args: &Args<'_>) -> Answer {
    call.step(args.bytes(0).len())?;
    call.allocate(4 * args.bytes(0).len())?;
    let url = Url::parse(args.bytes(0)).map_err(|error| format!("unable to parse url: {error}"))?;
    let parts = [
        ("hostname", url.hostname().to_vec()),
        ("scheme", url.scheme),
        ("userinfo", url.userinfo.unwrap_or_default()),
        ("host", url.host),
        ("path", url.path),
        ("query", url.query),
        ("opaque", url.opaque),
        ("fragment", url.fragment),
    ];
    Ok(Map::any(parts.map(|(key, part)| (key, part.into()))).into())
}

fn join(call: &mut Call<'_>, args: &Args<'_>) -> Answer {
    let mut part = |key: &str| -> Result<Vec<u8>, Failure> {
        match &*args.map(0).get(key).unwrap_or_else(|| "".into()).underlying() {
            Value::String(text) => Ok(call.step(text.len()).map(|()| text.to_vec())?),
            other => {
                Err(format!("unable to parse {key} key, must be of type string, but {} found", other.kind()).into())
            }
        }
    };
    let userinfo = match part("userinfo")?.as_slice() {
        b"" => None,
        text => {
            let parsed = Url::parse(&[b"proto://", text, b"@host"].concat());
            parsed.map_err(|error| format!("unable to parse userinfo in dict: {error}"))?.userinfo
        }
    };
    let url = Url {
        scheme: part("scheme")?,
        opaque: part("opaque")?,
        userinfo,
        host: part("host")?,
        path: part("path")?,
        query: part("query")?,
        fragment: part("fragment")?,
    };
    Ok(url.to_bytes().into())
}
