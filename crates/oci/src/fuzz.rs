//! Ways in to private parsers, for `tests/fuzz`.

use std::path::Path;

use crate::{cache::Rootfs, registry::challenge};

pub fn challenge(header: &str) {
    challenge::parse(header);
}

pub fn layers(layers: &[&[u8]], folder: &Path) {
    let mut rootfs = Rootfs::new(folder.to_owned());
    drop(layers.iter().try_for_each(|layer| rootfs.add(*layer)));
}
