//! The names that Crossplane derives from packages. Objects in a cluster are found by them, so they must not differ.

use flatplane_object::image::Parts;

const HASH_LENGTH: usize = 12;

/// The name of a revision or of a package file: up to 50 bytes of `name`, and 12 of a hash in hexadecimal.
pub fn friendly_id(name: &str, hash: &str) -> String {
    label(&name.bytes().take(50).chain([b'-']).chain(hash.bytes().take(HASH_LENGTH)).collect::<Vec<_>>())
}

/// The start of the hash that `id` was made from, if it is a [`friendly_id`] of `name`.
pub fn hash_in<'a>(id: &'a str, name: &str) -> Option<&'a str> {
    let hash = id.rsplit('-').next()?;
    (hash.len() == HASH_LENGTH && hash.bytes().all(|it| it.is_ascii_hexdigit()) && friendly_id(name, hash) == id)
        .then_some(hash)
}

/// Text made into a DNS label. Capital letters are dropped, not lowered.
pub fn dns_label(text: &str) -> String {
    label(text.as_bytes())
}

fn label(text: &[u8]) -> String {
    let spell = |byte: &u8| match byte {
        b'a'..=b'z' | b'0'..=b'9' => Some(char::from(*byte)),
        b'.' | b'/' | b':' | b'-' => Some('-'),
        _ => None,
    };
    text.iter().take(63).filter_map(spell).collect::<String>().trim_matches('-').to_owned()
}

/// A reference as the Lock has it: its source as it is spelt, and its digest or else its tag.
///
/// Where there are both, the tag stays part of the source.
pub fn source_and_version(reference: &str) -> (&str, &str) {
    let Parts { source, tag, .. } = Parts::of(reference);
    reference.split_once('@').unwrap_or((source, tag.unwrap_or("latest")))
}
