//! Checks an image against an ImageConfig's authorities. Whatever cannot be checked fails.
//!
//! Signatures are found by a tag and read by digest, so the client's memory of both carries a check through an outage.
//! The verdict itself is never kept: a changed key or rule counts at once.

mod claims;
pub(crate) mod key;

use flatplane_api::image_config::{Authority, Key, VERIFY};
use flatplane_oci::{self as oci, Client, Descriptor, Reference};
use flatplane_plan::Reader;

use self::{claims::Claim, key::PublicKey};
use crate::{Error, Resolved, Result, pull_secrets};

const SIGNATURE: &str = "dev.cosignproject.cosign/signature";
/// Of signatures, and of attestations. The newest count.
const MAX_LAYERS: usize = 100;

/// Why one authority does not pass.
enum Failure {
    Refused(String),
    /// Nothing is known.
    Unanswered(Error),
}

impl<E: Into<Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        match error.into() {
            error @ Error::Read(_) => Self::Unanswered(error),
            error if error.is_outage() => Self::Unanswered(error),
            error => Self::Refused(error.to_string()),
        }
    }
}

pub(crate) async fn verify(client: &Client, reader: &dyn Reader, namespace: &str, image: &Resolved) -> Result<()> {
    let Some(rule) = &image.located.verification else { return Ok(()) };
    let (mut reasons, mut unanswered) = (Vec::new(), None);
    for authority in rule.cosign.iter().flat_map(|cosign| &cosign.authorities) {
        match check(client, reader, namespace, image, authority).await {
            Ok(()) => return Ok(()),
            Err(Failure::Refused(why)) => reasons.push(format!("authority {:?}: {why}", authority.name)),
            Err(Failure::Unanswered(error)) => unanswered = Some(error),
        }
    }
    let config = image.located.applied.iter().find(|applied| applied.reason == VERIFY);
    Err(unanswered.unwrap_or_else(|| Error::Signature {
        image: image.located.resolved.clone(),
        config: config.map(|config| config.name.clone()).unwrap_or_default(),
        why: if reasons.is_empty() {
            "it has no spec.verification.cosign.authorities".into()
        } else {
            reasons.join("; ")
        },
    }))
}

async fn check(
    client: &Client,
    reader: &dyn Reader,
    namespace: &str,
    image: &Resolved,
    authority: &Authority,
) -> Result<(), Failure> {
    let refuse = |why: &str| Err(Failure::Refused(why.to_owned()));
    let key = match (&authority.key, &authority.keyless) {
        (Some(key), _) => public_key(reader, namespace, key).await?,
        (None, Some(_)) => return refuse("Flatplane cannot check keyless signatures; give the authority a key"),
        (None, None) => return refuse("it has no key"),
    };
    let wanted: Vec<_> = authority.attestations.iter().map(|it| claims::predicate_uri(&it.predicate_type)).collect();
    let (suffix, what, command) =
        if wanted.is_empty() { ("sig", "signature", "sign") } else { ("att", "attestation", "attest") };
    let layers = attached(client, image, suffix).await?;
    if layers.is_empty() {
        return refuse(&format!(
            "the image has no {what}; from cosign 3 on, make it with `cosign {command} --new-bundle-format=false`"
        ));
    }
    let mut why = format!("no {what} was made with its key");
    for layer in layers.iter().rev().take(MAX_LAYERS) {
        let payload = match client.document(&image.reference, layer, &image.access).await {
            Err(oci::Error::TooLarge { .. } | oci::Error::NotFound { .. }) => continue,
            payload => payload?,
        };
        let claim = if wanted.is_empty() {
            layer.annotations.get(SIGNATURE).and_then(|it| claims::simple(&key, &payload, it, &image.digest))
        } else {
            serde_json::from_slice(&payload).ok().and_then(|it| claims::enveloped(&key, &it, &image.digest))
        };
        why = match claim {
            None => continue,
            Some(Claim { is_about_image: false, .. }) => format!("its {what} is for another image"),
            Some(Claim { predicate_type: Some(found), .. }) if !wanted.contains(&found.as_str()) => {
                format!("it made no attestation of the type {}", wanted.join(" or "))
            }
            Some(_) => return Ok(()),
        };
    }
    refuse(&why)
}

async fn public_key(reader: &dyn Reader, namespace: &str, key: &Key) -> Result<PublicKey, Failure> {
    let (id, field) = (pull_secrets::secret(namespace, &key.secret_ref.name), &key.secret_ref.key);
    let secret = reader.get(&id).await?.ok_or_else(|| Failure::Refused(format!("{id} does not exist")))?;
    let text =
        pull_secrets::value(&secret, field).ok_or_else(|| Failure::Refused(format!("{id} has no key {field}")))?;
    PublicKey::read(&text, &key.hash_algorithm).map_err(|why| Failure::Refused(format!("{field} of {id}: {why}")))
}

/// The layers under the tag that cosign derives from the image's digest.
async fn attached(client: &Client, image: &Resolved, suffix: &str) -> oci::Result<Vec<Descriptor>> {
    let tag = format!("{}.{suffix}", image.digest.as_str().replace(':', "-"));
    let reference = Reference { tag: Some(tag), digest: None, ..image.reference.clone() };
    match client.resolve(&reference, &image.access).await {
        Err(oci::Error::NotFound { .. }) => Ok(Vec::new()),
        digest => Ok(client.manifest(&reference, &digest?.value, &image.access).await?.layers),
    }
}
