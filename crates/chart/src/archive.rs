//! Reads the files out of a chart's .tgz, within limits.

use std::{
    collections::BTreeMap,
    io::{self, Read},
};

use flate2::read::MultiGzDecoder;

/// Helm's limit on one file.
const MAX_FILE: u64 = 5 << 20;

/// Helm's limit on one archive. Here it covers the archives within it as well, and their headers.
const MAX_UNPACKED: u64 = 100 << 20;

/// Contents by path, below the chart's folder.
pub(crate) type Files = BTreeMap<String, Vec<u8>>;

/// How many more bytes a chart and its subcharts may unpack to.
pub(crate) struct Budget(u64);

impl Default for Budget {
    fn default() -> Self {
        Self(MAX_UNPACKED)
    }
}

pub(crate) fn unpack(archive: &[u8], budget: &mut Budget) -> Result<Files, String> {
    if !archive.starts_with(b"\x1f\x8b") {
        return Err("it is not a gzipped archive, such as `helm package` makes".into());
    }
    let mut unzipped = MultiGzDecoder::new(archive).take(budget.0);
    let files = read(&mut unzipped);
    budget.0 = unzipped.limit();
    match files {
        _ if budget.0 == 0 => Err(format!("the chart unpacks to more than {} MiB", MAX_UNPACKED >> 20)),
        files => files.map_err(|error| error.to_string()),
    }
}

fn read(unzipped: impl Read) -> io::Result<Files> {
    // The library's own messages quote the bytes that it could not read.
    let damaged = |_| io::Error::other("it is damaged, cut short or not a tar archive");
    let mut files = Files::new();
    let mut archive = tar::Archive::new(unzipped);
    for entry in archive.entries().map_err(damaged)? {
        let mut entry = entry.map_err(damaged)?;
        let kind = entry.header().entry_type();
        let name = String::from_utf8_lossy(&entry.path_bytes()).replace('\\', "/");
        if kind.is_dir() || kind.is_pax_global_extensions() || name.ends_with('/') {
            continue;
        }
        let path =
            below_top(&name).ok_or_else(|| io::Error::other(format!("{name:?} is outside the chart's folder")))?;
        if !(kind.is_file() || kind.is_contiguous()) {
            return Err(io::Error::other(format!("{name:?} is a link or a special file, which is not supported")));
        }
        if entry.size() > MAX_FILE {
            return Err(io::Error::other(format!("{name:?} is larger than {} MiB", MAX_FILE >> 20)));
        }
        let mut content = Vec::new();
        entry.read_to_end(&mut content).map_err(damaged)?;
        if content.starts_with("\u{feff}".as_bytes()) {
            content.drain(..3);
        }
        files.insert(path, content);
    }
    // The checksum is at the very end, and a lost template would be a lost resource.
    io::copy(&mut archive.into_inner(), &mut io::sink()).map_err(damaged)?;
    Ok(files)
}

/// The clean path of an entry below the archive's top folder, whose name does not matter.
fn below_top(name: &str) -> Option<String> {
    let (_, path) = name.split_once('/').filter(|(_, path)| !path.starts_with('/'))?;
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            _ => parts.push(part),
        }
    }
    (!parts.is_empty()).then(|| parts.join("/"))
}
