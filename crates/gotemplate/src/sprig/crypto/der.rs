//! DER and PEM, as functions from and to whole encoded elements.

use yasna::{
    PCBit, Tag,
    models::{ObjectIdentifier, TaggedDerValue},
    tags::TAG_SEQUENCE,
};

pub(super) type Der = Vec<u8>;

pub(super) const NULL: &[u8] = &[5, 0];
pub(super) const TRUE: &[u8] = &[1, 1, 0xff];

pub(super) fn primitive(tag: Tag, contents: &[u8]) -> Der {
    element(tag, PCBit::Primitive, contents.to_vec())
}

pub(super) fn constructed(tag: Tag, parts: &[&[u8]]) -> Der {
    element(tag, PCBit::Constructed, parts.concat())
}

fn element(tag: Tag, form: PCBit, contents: Vec<u8>) -> Der {
    yasna::construct_der(|out| out.write_tagged_der(&TaggedDerValue::from_tag_pc_and_bytes(tag, form, contents)))
}

pub(super) fn sequence(parts: &[&[u8]]) -> Der {
    constructed(TAG_SEQUENCE, parts)
}

/// From an unsigned big-endian number.
pub(super) fn integer(bytes: &[u8]) -> Der {
    yasna::construct_der(|out| out.write_bigint_bytes(bytes, true))
}

pub(super) fn octets(bytes: &[u8]) -> Der {
    yasna::construct_der(|out| out.write_bytes(bytes))
}

pub(super) fn bits(bytes: &[u8]) -> Der {
    yasna::construct_der(|out| out.write_bitvec_bytes(bytes, bytes.len() * 8))
}

pub(super) fn oid(arcs: &[u64]) -> Der {
    yasna::construct_der(|out| out.write_oid(&ObjectIdentifier::from_slice(arcs)))
}

pub(super) fn read_sequence(der: &[u8]) -> Option<Vec<Der>> {
    yasna::parse_der(der, |reader| reader.collect_sequence_of(|item| item.read_der())).ok()
}

/// A number that is not negative, in big-endian bytes.
pub(super) fn read_integer(der: &[u8]) -> Option<Vec<u8>> {
    let (bytes, positive) = yasna::parse_der(der, |reader| reader.read_bigint_bytes()).ok()?;
    positive.then_some(bytes)
}

pub(super) fn read_octets(der: &[u8]) -> Option<Vec<u8>> {
    yasna::parse_der(der, |reader| reader.read_bytes()).ok()
}

pub(super) fn read_bits(der: &[u8]) -> Option<Vec<u8>> {
    yasna::parse_der(der, |reader| reader.read_bitvec_bytes()).ok().map(|(bytes, _)| bytes)
}

/// The element inside the one of `fields` that is tagged `[number]`.
pub(super) fn find_tagged(fields: &[Der], number: u64) -> Option<Der> {
    let inner = |der: &Der| yasna::parse_der(der, |r| r.read_tagged(Tag::context(number), |r| r.read_der())).ok();
    fields.iter().find_map(inner)
}

pub(super) fn pem(label: &str, der: Der) -> String {
    let config = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
    pem::encode_config(&pem::Pem::new(label, der), config)
}
