//! What a flag's file or URL holds, and how a Function's spec says so.

use std::{io::ErrorKind, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use flatplane_object::{Object, object};
use sha2::{Digest, Sha256};

use crate::{Result, explain};

const SILENCE: Duration = Duration::from_secs(60);
/// As much as a Pod unpacks.
const MAX_BYTES: usize = 1 << 30;
const TAR_SUFFIXES: [&str; 11] =
    [".tar", ".tar.gz", ".taz", ".tgz", ".tar.bz2", ".tb2", ".tbz", ".tbz2", ".tz2", ".tar.xz", ".txz"];

pub(crate) struct Content {
    location: String,
    bytes: Vec<u8>,
}

impl Content {
    /// Reads the file or URL that `flag` names.
    pub(crate) async fn read(flag: &str, location: &str) -> Result<Self> {
        let bytes = if is_url(location) {
            // The URL is not quoted: it may hold a token.
            download(location).await.map_err(|why| format!("{flag}: cannot download it: {why}"))?
        } else {
            tokio::fs::read(location).await.map_err(|error| match error.kind() {
                ErrorKind::IsADirectory => format!("{flag}: {location} is a folder; give a file or an archive"),
                _ => format!("{flag}: cannot read {location}: {error}"),
            })?
        };
        Ok(Self { location: location.to_owned(), bytes })
    }

    pub(crate) async fn read_text(flag: &str, location: &str) -> Result<String> {
        let Self { bytes, .. } = Self::read(flag, location).await?;
        Ok(String::from_utf8(bytes).map_err(|_| format!("{flag}: it is not UTF-8 text"))?)
    }

    /// The keys of a spec that has this as its source.
    pub(crate) fn into_spec(self) -> Object {
        let Self { location, bytes } = self;
        let checksum = format!("sha256:{}", hex::encode(Sha256::digest(&bytes)));
        let name = location.split(['?', '#']).next().filter(|_| is_url(&location)).unwrap_or(&location);
        let archive = match () {
            () if name.ends_with(".zip") => "+zip",
            () if TAR_SUFFIXES.iter().any(|suffix| name.ends_with(suffix)) => "+compressedtar",
            () => "",
        };
        let (encoding, function) = match str::from_utf8(&bytes) {
            _ if is_url(&location) => ("url", location),
            Ok(text) if archive.is_empty() => ("text", text.to_owned()),
            _ => ("base64", BASE64_STANDARD.encode(&bytes)),
        };
        object! {"function": function, "function-content-type": format!("{encoding}{archive}"), "checksum": checksum}
    }
}

fn is_url(location: &str) -> bool {
    location.starts_with("http://") || location.starts_with("https://")
}

async fn download(url: &str) -> Result<Vec<u8>> {
    let client = flatplane_process::http_client().connect_timeout(SILENCE).read_timeout(SILENCE).build();
    let client = client.map_err(|error| explain(&error))?;
    let mut response = client.get(url).send().await.map_err(|error| explain(&error.without_url()))?;
    if !response.status().is_success() {
        return Err(format!("the server answered {}", response.status()).into());
    }
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| explain(&error.without_url()))? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > MAX_BYTES {
            return Err("it is larger than 1 GiB".into());
        }
    }
    Ok(bytes)
}
