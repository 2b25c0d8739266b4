//! Ways in to private parsers, for `tests/fuzz`.

use crate::{Package, cosign::key::PublicKey, package::Summary};

pub fn package(text: &[u8]) {
    drop(PublicKey::read(text, "sha256"));
    let Ok(stream) = zstd::encode_all(text, 1).map(bytes::Bytes::from) else { return };
    if let Ok(package) = Summary::of(stream.clone()).and_then(|summary| Package::new(summary, stream)) {
        package.objects().for_each(drop);
    }
}
