//! The functions that return a certificate with its key.

use super::{
    key::Key,
    x509::{Issuer, Request},
};
use crate::{
    Args, Call, Failure, List, Opaque, Str, Value,
    sprig::{
        Answer, dates,
        go::{base, time::HOUR},
    },
};

pub(super) const TYPE_NAME: &str = "sprig.certificate";

struct Certificate {
    certificate: Str,
    key: Str,
}

impl Opaque for Certificate {
    fn type_name(&self) -> &'static str {
        TYPE_NAME
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        vec![("Cert", self.certificate.clone().into()), ("Key", self.key.clone().into())]
    }
}

/// The key is left out.
impl std::fmt::Debug for Certificate {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(TYPE_NAME)
    }
}

fn value(call: &mut Call<'_>, certificate: Str, key: Str) -> Answer {
    call.allocate(certificate.len() + key.len())?;
    Ok(Value::opaque(Certificate { certificate, key }))
}

pub(super) fn custom(call: &mut Call<'_>, args: &Args<'_>) -> Answer {
    let certificate = base::decode64(args.bytes(0)).map_err(|_| "unable to decode base64 certificate")?;
    let key = base::decode64(args.bytes(1)).map_err(|_| "unable to decode base64 private key")?;
    Issuer::parse(call, &certificate)?;
    Key::parse(call, &key)?;
    value(call, certificate.into(), key.into())
}

pub(super) fn authority(call: &mut Call<'_>, args: &Args<'_>) -> Answer {
    let request = Request { is_authority: true, ..request(call, args.bytes(0), args.int(1))? };
    issue(call, &request, args.get(2), None)
}

pub(super) fn self_signed(call: &mut Call<'_>, args: &Args<'_>) -> Answer {
    let request = leaf_request(call, args)?;
    issue(call, &request, args.get(4), None)
}

pub(super) fn signed(call: &mut Call<'_>, args: &Args<'_>) -> Answer {
    let (request, authority) = (leaf_request(call, args)?, args.opaque::<Certificate>(4)?);
    let signer = (Issuer::parse(call, &authority.certificate)?, Key::parse(call, &authority.key)?);
    issue(call, &request, args.get(5), Some(signer))
}

/// `key` is the last argument of a `WithKey` function, and nil for the others.
fn issue(call: &mut Call<'_>, request: &Request<'_>, key: &Value, by: Option<(Issuer, Key)>) -> Answer {
    let key = match key.as_str() {
        Some(text) => Key::parse(call, text)?,
        None => Key::new_rsa(call, 2048)?,
    };
    let certificate = request.sign(call, &key, by)?;
    value(call, certificate.into(), key.pem().into())
}

fn request<'a>(call: &mut Call<'_>, common_name: &'a [u8], days: i64) -> Result<Request<'a>, Failure> {
    call.step(common_name.len())?;
    let now = dates::now(call);
    let end = now.add(days.wrapping_mul(24 * HOUR));
    Ok(Request {
        common_name: str::from_utf8(common_name).map_err(|_| "the common name is not valid UTF-8")?,
        addresses: Vec::new(),
        host_names: Vec::new(),
        validity: [now, end],
        is_authority: false,
    })
}

fn leaf_request<'a>(call: &mut Call<'_>, args: &Args<'a>) -> Result<Request<'a>, Failure> {
    let addresses = each(call, &args.list(1), "an IP address", |text| text.text().parse().ok())?;
    let host_names = each(call, &args.list(2), "a DNS name in ASCII", |text| text.is_ascii().then(|| text.clone()))?;
    Ok(Request { addresses, host_names, ..request(call, args.bytes(0), args.int(3))? })
}

fn each<T>(call: &mut Call<'_>, list: &List, wanted: &str, read: fn(&Str) -> Option<T>) -> Result<Vec<T>, Failure> {
    let size = call.measure(&list.clone().into())?;
    call.step(size)?;
    let items = list.iter().enumerate().map(|(position, item)| {
        item.as_str().and_then(read).ok_or_else(|| format!("item {position} of the list is not {wanted}").into())
    });
    items.collect()
}
