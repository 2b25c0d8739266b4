//! What cosign signs. A good signature says nothing until its payload is seen to name this very digest.

use base64::{Engine, prelude::BASE64_STANDARD};
use flatplane_oci::Digest;
use serde_json::Value;

use super::key::PublicKey;

const IN_TOTO: &str = "application/vnd.in-toto+json";

/// What a key's owner said.
pub(super) struct Claim {
    pub(super) is_about_image: bool,
    /// None for a plain signature.
    pub(super) predicate_type: Option<String>,
}

/// The claim in a payload with a detached signature in base64, if the key signed it.
pub(super) fn simple(key: &PublicKey, payload: &[u8], signature: &str, image: &Digest) -> Option<Claim> {
    key.signed(payload, &BASE64_STANDARD.decode(signature).ok()?).then_some(())?;
    let payload: Value = serde_json::from_slice(payload).ok()?;
    let is_about_image = text(&payload, "/critical/image/docker-manifest-digest") == Some(image.as_str());
    Some(Claim { is_about_image, predicate_type: None })
}

/// The claim in a DSSE envelope around an in-toto statement, if the key signed it.
pub(super) fn enveloped(key: &PublicKey, envelope: &Value, image: &Digest) -> Option<Claim> {
    let decode = |value, pointer| BASE64_STANDARD.decode(text(value, pointer)?).ok();
    let payload = decode(envelope, "/payload").filter(|_| text(envelope, "/payloadType") == Some(IN_TOTO))?;
    let message = [format!("DSSEv1 {} {IN_TOTO} {} ", IN_TOTO.len(), payload.len()).as_bytes(), &payload].concat();
    let signatures = envelope.get("signatures")?.as_array()?;
    signatures.iter().filter_map(|entry| decode(entry, "/sig")).find(|signature| key.signed(&message, signature))?;

    let statement: Value = serde_json::from_slice(&payload).ok()?;
    let (algorithm, hash) = image.as_str().split_once(':')?;
    let names_image = |subject: &Value| text(subject, &format!("/digest/{algorithm}")) == Some(hash);
    Some(Claim {
        is_about_image: statement.get("subject")?.as_array()?.iter().any(names_image),
        predicate_type: Some(text(&statement, "/predicateType")?.to_owned()),
    })
}

/// The URI for one of cosign's short names. Anything else is a URI already.
pub(super) fn predicate_uri(name: &str) -> &str {
    match name {
        "custom" => "https://cosign.sigstore.dev/attestation/v1",
        "cyclonedx" => "https://cyclonedx.org/bom",
        "link" => "https://in-toto.io/Link/v1",
        "openvex" => "https://openvex.dev/ns",
        "slsaprovenance" | "slsaprovenance02" => "https://slsa.dev/provenance/v0.2",
        "slsaprovenance1" => "https://slsa.dev/provenance/v1",
        "spdx" | "spdxjson" => "https://spdx.dev/Document",
        "vuln" => "https://cosign.sigstore.dev/attestation/vuln/v1",
        uri => uri,
    }
}

fn text<'a>(value: &'a Value, pointer: &str) -> Option<&'a str> {
    value.pointer(pointer)?.as_str()
}
