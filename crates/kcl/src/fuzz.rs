//! Ways in to private parsers, for `tests/fuzz`.

use std::path::Path;

use crate::{
    Settings, address, archive::Kind, checksum::Checksum, lock::Lock, manifest::Manifest, package::Wanted,
    settings_file, version,
};

pub fn text(text: &str) {
    let settings = Settings::default();
    drop((address::Address::of_source(text), address::shown(text), Checksum::parse(text), Wanted::parse(text)));
    drop((
        Manifest::parse(text, "f", &settings),
        Manifest::of_step(text, &settings),
        Lock::parse(text, "f", &settings),
    ));
    drop((settings_file::parse(text, "f"), version::latest(text.split(' '), |version| version)));
}

pub fn zip(bytes: &[u8], folder: &Path) {
    drop(Kind::Zip.unpack(bytes, folder));
}
