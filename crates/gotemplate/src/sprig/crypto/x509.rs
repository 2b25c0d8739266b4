//! X.509 certificates, laid out byte for byte as Go's `x509.CreateCertificate` does for sprig.

use std::net::IpAddr;

use sha2::{Digest, Sha256};
use yasna::{Tag, tags};

use super::{
    der::{self, Der},
    key::Key,
    random,
};
use crate::{Call, Failure, Str, sprig::go::time::Time};

const COMMON_NAME: &[u64] = &[2, 5, 4, 3];
const SUBJECT_KEY_ID: &[u64] = &[2, 5, 29, 14];
const KEY_USAGE: &[u64] = &[2, 5, 29, 15];
const ALTERNATIVE_NAMES: &[u64] = &[2, 5, 29, 17];
const BASIC_CONSTRAINTS: &[u64] = &[2, 5, 29, 19];
const AUTHORITY_KEY_ID: &[u64] = &[2, 5, 29, 35];
const EXTENDED_KEY_USAGE: &[u64] = &[2, 5, 29, 37];
const SERVER_AUTH: &[u64] = &[1, 3, 6, 1, 5, 5, 7, 3, 1];
const CLIENT_AUTH: &[u64] = &[1, 3, 6, 1, 5, 5, 7, 3, 2];

/// Bit strings: signing and encrypting keys, and for an authority signing certificates too.
const LEAF_USAGE: &[u8] = &[3, 2, 5, 0b1010_0000];
const AUTHORITY_USAGE: &[u8] = &[3, 2, 2, 0b1010_0100];

/// What a new certificate is to say.
pub(super) struct Request<'a> {
    pub(super) common_name: &'a str,
    pub(super) addresses: Vec<IpAddr>,
    pub(super) host_names: Vec<Str>,
    pub(super) validity: [Time; 2],
    pub(super) is_authority: bool,
}

/// What a certificate passes on to those that it signs.
pub(super) struct Issuer {
    name: Der,
    public_key: Der,
    key_id: Option<Vec<u8>>,
}

impl Issuer {
    /// Reads the first PEM block.
    pub(super) fn parse(call: &mut Call<'_>, text: &[u8]) -> Result<Self, Failure> {
        call.step(text.len())?;
        let block = pem::parse(text).map_err(|_| "unable to decode certificate")?;
        Ok(Self::from_der(block.contents()).ok_or("error parsing certificate: it is malformed")?)
    }

    fn from_der(encoded: &[u8]) -> Option<Self> {
        let [body, _algorithm, _signature] = <[Der; 3]>::try_from(der::read_sequence(encoded)?).ok()?;
        let fields = der::read_sequence(&body)?;
        let has_version = der::find_tagged(&fields, 0).is_some();
        let [serial, _, _, _, name, public_key, optional @ ..] = fields.get(has_version.into()..)? else { return None };
        der::read_integer(serial)?;
        let extensions = der::find_tagged(optional, 3).map_or(Some(Vec::new()), |all| der::read_sequence(&all))?;
        let mut extensions = extensions.iter().filter_map(|extension| der::read_sequence(extension));
        let key_id = extensions.find(|parts| parts.first() == Some(&der::oid(SUBJECT_KEY_ID)));
        let key_id = key_id.and_then(|parts| der::read_octets(&der::read_octets(parts.last()?)?));
        Some(Self { name: name.clone(), public_key: public_key.clone(), key_id })
    }
}

impl Request<'_> {
    /// Certifies `key`, and returns PEM. With no issuer the key signs for itself.
    pub(super) fn sign(&self, call: &mut Call<'_>, key: &Key, by: Option<(Issuer, Key)>) -> Result<String, Failure> {
        let subject = name(self.common_name);
        let (issuer, signer) = by.as_ref().map_or((None, key), |(issuer, signer)| (Some(issuer), signer));
        let (algorithm, signer_info) = (signer.signature_algorithm()?, public_key_info(signer)?);
        if issuer.is_some_and(|issuer| issuer.public_key != signer_info) {
            return Err("error creating certificate: the authority's key does not match its certificate".into());
        }
        let authority_key_id = issuer.filter(|issuer| issuer.name != subject).and_then(|it| it.key_id.as_deref());
        let [from, to] = &self.validity;
        let body = der::sequence(&[
            &der::constructed(Tag::context(0), &[&der::integer(&[2])]),
            &der::integer(&random::<16>(call)?),
            &algorithm,
            issuer.map_or(&subject, |issuer| &issuer.name),
            &der::sequence(&[&time(from), &time(to)]),
            &subject,
            &public_key_info(key)?,
            &der::constructed(Tag::context(3), &[&self.extensions(&key.public()?.1, authority_key_id)]),
        ]);
        let signature = der::bits(&signer.sign(call, &body)?);
        Ok(der::pem("CERTIFICATE", der::sequence(&[&body, &algorithm, &signature])))
    }

    fn extensions(&self, public_key: &[u8], authority_key_id: Option<&[u8]>) -> Der {
        let mut all = Vec::new();
        let mut add = |id, critical, value: &[u8]| {
            all.extend(der::sequence(&[&der::oid(id), if critical { der::TRUE } else { &[] }, &der::octets(value)]));
        };
        add(KEY_USAGE, true, if self.is_authority { AUTHORITY_USAGE } else { LEAF_USAGE });
        add(EXTENDED_KEY_USAGE, false, &der::sequence(&[&der::oid(SERVER_AUTH), &der::oid(CLIENT_AUTH)]));
        add(BASIC_CONSTRAINTS, true, &der::sequence(&[if self.is_authority { der::TRUE } else { &[] }]));
        if self.is_authority {
            add(SUBJECT_KEY_ID, false, &der::octets(Sha256::digest(public_key).split_at(20).0));
        }
        if let Some(id) = authority_key_id {
            add(AUTHORITY_KEY_ID, false, &der::sequence(&[&der::primitive(Tag::context(0), id)]));
        }
        let hosts = self.host_names.iter().flat_map(|name| der::primitive(Tag::context(2), name));
        let addresses = self.addresses.iter().flat_map(|address| match address.to_canonical() {
            IpAddr::V4(address) => der::primitive(Tag::context(7), &address.octets()),
            IpAddr::V6(address) => der::primitive(Tag::context(7), &address.octets()),
        });
        let names: Vec<u8> = hosts.chain(addresses).collect();
        if !names.is_empty() {
            add(ALTERNATIVE_NAMES, self.common_name.is_empty(), &der::sequence(&[&names]));
        }
        der::sequence(&[&all])
    }
}

fn public_key_info(key: &Key) -> Result<Der, Failure> {
    key.public().map(|(algorithm, bytes)| der::sequence(&[&algorithm, &der::bits(&bytes)]))
}

fn name(common_name: &str) -> Der {
    if common_name.is_empty() {
        return der::sequence(&[]);
    }
    let printable = common_name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b" '()+,-./:=?".contains(&byte));
    let text = der::primitive(
        if printable { tags::TAG_PRINTABLESTRING } else { tags::TAG_UTF8STRING },
        common_name.as_bytes(),
    );
    der::sequence(&[&der::constructed(tags::TAG_SET, &[&der::sequence(&[&der::oid(COMMON_NAME), &text])])])
}

fn time(time: &Time) -> Der {
    if (1950..2050).contains(&time.civil().year) {
        der::primitive(tags::TAG_UTCTIME, &time.format(b"060102150405Z"))
    } else {
        der::primitive(tags::TAG_GENERALIZEDTIME, &time.format(b"20060102150405Z"))
    }
}
