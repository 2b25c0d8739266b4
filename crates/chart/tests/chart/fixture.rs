//! Charts made of text.

use std::{collections::BTreeMap, io::Write};

use flate2::{Compression, write::GzEncoder};
use flatplane_chart::{Capabilities, Chart, Error, Release};

pub(crate) const RELEASE: Release<'_> = Release { name: "hello", namespace: "team" };
pub(crate) const CHART_YAML: (&str, &str) = ("Chart.yaml", "{apiVersion: v2, name: c, version: 1.0.0}");

pub(crate) fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// A tar archive with exactly these names.
pub(crate) fn tar<'a>(entries: impl IntoIterator<Item = (String, &'a [u8])>) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (name, content) in entries {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_size(content.len() as u64);
        header.set_mode(0o644);
        header.set_cksum();
        builder.append(&header, content).unwrap();
    }
    builder.into_inner().unwrap()
}

/// A chart's archive. A folder whose name ends in `.tgz` becomes an archive within it.
pub(crate) fn pack(files: &[(&str, &str)]) -> Vec<u8> {
    let (mut entries, mut inner) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for &(path, content) in files {
        match path.split_once(".tgz/") {
            Some((archive, path)) => inner.entry(archive).or_default().push((path, content)),
            None => entries.push((path.to_owned(), content.as_bytes().to_vec())),
        }
    }
    entries.extend(inner.iter().map(|(archive, files)| (format!("{archive}.tgz"), pack(files))));
    gzip(&tar(entries.iter().map(|(path, content)| (format!("top/{path}"), &content[..]))))
}

/// Renders the chart `c` with these files and its default values.
pub(crate) fn render(files: &[(&str, &str)]) -> Result<String, Error> {
    let chart = Chart::load(&pack(&[&[CHART_YAML], files].concat()))?;
    chart.render(&RELEASE, &Default::default(), &Capabilities::default())
}
