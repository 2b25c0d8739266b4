//! What registries, packages and their programs send.

use std::{
    fs,
    io::{Cursor, Write},
    path::Path,
};

use flate2::{Compression, write::GzEncoder};
use flatplane_chart::{Capabilities, Chart, Release};
use flatplane_oci::{Digest, Host, Keychain, Logins, Manifest, Mirror, Reference};
use tar::{EntryType, Header};
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

use crate::{Target, seeds, texts};

pub(crate) const REGISTRY: Target = Target {
    name: "registry",
    seeds: || {
        let digest = format!("sha256:{}", "ab".repeat(32));
        seeds::of(&[
            &format!("example.org:5000/a/b-c:v1@{digest}"),
            "[::1]:5000/a",
            "example.org/a=mirror.example.org/b",
            r#"Basic realm="a", Bearer realm="https://example.org/\"t",service=s,scope="repository:a:pull,push""#,
            r#"{"auths": {"https://*.example.org:443/a": {"auth": "YTpi"}, "b": {"username": "u", "password": "p"}}}"#,
            &format!(r#"{{"layers": [{{"digest": "{digest}", "size": 1, "mediaType": "t"}}], "manifests": null}}"#),
        ])
    },
    run: |input| {
        let [text] = texts(input);
        if let Ok(reference) = text.parse::<Reference>() {
            assert_eq!(reference.to_string().parse::<Reference>().unwrap(), reference);
        }
        drop((text.parse::<Host>(), text.parse::<Digest>(), text.parse::<Mirror>()));
        drop((
            Keychain::from_docker_config(input),
            serde_json::from_slice(input).map(|it: Manifest| it.fits(&"it", 9)),
        ));
        let mut logins = Logins::default();
        if logins.add(input).is_ok() {
            logins.for_image(&"a.example.org/a/b:c".parse().unwrap());
        }
        flatplane_oci::fuzz::challenge(&text);
    },
};

/// Entries that each end with a NUL: a tar type, a name, a space, and the contents or a link's target. Changed bytes
/// of a real archive would only fail its checksums.
fn entries(input: &[u8]) -> impl Iterator<Item = (EntryType, &[u8], &[u8])> {
    input.split(|byte| *byte == 0).filter_map(<[u8]>::split_first).map(|(kind, entry)| {
        let mut parts = entry.splitn(2, |byte| *byte == b' ');
        (EntryType::new(*kind), parts.next().unwrap_or_default(), parts.next().unwrap_or_default())
    })
}

fn zipped(input: &[u8]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    for (kind, name, rest) in entries(input) {
        let name = String::from_utf8_lossy(name);
        drop(match kind {
            EntryType::Directory => zip.add_directory(name, options),
            EntryType::Symlink => zip.add_symlink(name, String::from_utf8_lossy(rest), options),
            _ => zip.start_file(name, options).map(|()| zip.write_all(rest).unwrap()),
        });
    }
    zip.finish().unwrap().into_inner()
}

fn archive(input: &[u8]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (kind, name, rest) in entries(input) {
        let mut header = Header::new_gnu();
        let (link, contents) = if kind.is_symlink() || kind.is_hard_link() { (rest, &[][..]) } else { (&[][..], rest) };
        let fields = header.as_old_mut();
        fields.name.iter_mut().zip(name).chain(fields.linkname.iter_mut().zip(link)).for_each(|(to, from)| *to = *from);
        header.set_entry_type(kind);
        header.set_mode(0o755);
        header.set_size(contents.len() as u64);
        header.set_cksum();
        builder.append(&header, contents).unwrap();
    }
    builder.into_inner().unwrap()
}

/// Has `unpack` fill a folder, and checks that it has left alone what is around that.
fn contained(unpack: impl FnOnce(&Path)) {
    let outer = tempfile::tempdir().unwrap();
    let inner = outer.path().join("in/in/in");
    fs::create_dir_all(&inner).unwrap();
    let above = || inner.ancestors().skip(1).take(3);
    above().for_each(|folder| fs::write(folder.join("kept"), "kept").unwrap());
    unpack(&inner);
    for folder in above() {
        assert_eq!(fs::read_dir(folder).unwrap().count(), 2);
        assert_eq!(fs::read(folder.join("kept")).unwrap(), b"kept");
    }
}

pub(crate) const ARCHIVE: Target = Target {
    name: "archive",
    seeds: || {
        seeds::of(&[
            "5a/\x000a/b text\x002c a\x000c/d e\x001f a/b\x000a/.wh.b\x000a/.wh..wh..opq",
            "2up ..\x000up/kept x\x001h ../kept\x000h y\x000../z",
            "0manifest.json [{\"Config\":\"c\",\"Layers\":[\"l\"]}]\x000c {}\x000l x",
        ])
    },
    run: |input| {
        let tar = archive(input);
        contained(|folder| drop(flatplane_oci::unpack(&*tar, folder)));
        contained(|folder| flatplane_oci::fuzz::layers(&[&tar, &tar], folder));
        contained(|folder| flatplane_kcl::fuzz::zip(&zipped(input), folder));
        drop(flatplane_xpkg::build::read_file("f", &*tar));
    },
};

pub(crate) const CHART: Target = Target {
    name: "chart",
    seeds: || {
        seeds::of(&[concat!(
            "0c/Chart.yaml {apiVersion: v2, name: c, version: 1.0.0, dependencies: [{name: s, version: 1.x, alias: t, ",
            "condition: t.on, import-values: [{child: a, parent: b}]}]}\x000c/values.yaml {t: {on: true}, global: {g: 1}}\0",
            r#"0c/values.schema.json {"type": "object", "properties": {"t": {"$ref": "\u0023/$defs/o"}}, "$defs": {"o": {}}}"#,
            "\x000c/f.txt a\x000c/templates/_h.tpl {{define \"n\"}}{{.Release.Name}}{{end}}\x000c/templates/m.yaml kind: K\n",
            "a: {{include \"n\" . | quote}}\n---\nkind: L\nb: {{toJson .Values}}\nc: {{(.Files.Glob \"*.{txt,md}\").AsConfig}}",
            "\n#{{fromYaml \"a: 1\" | toYaml}} {{tpl \"{{.Chart.Name}}\" .}}\0",
            "0c/charts/s/Chart.yaml {apiVersion: v2, name: s, version: 1.0.0}\x000c/charts/s/values.yaml a: {k: 1}",
        )])
    },
    run: |input| {
        let mut packed = GzEncoder::new(Vec::new(), Compression::none());
        packed.write_all(&archive(input)).unwrap();
        if let Ok(chart) = Chart::load(&packed.finish().unwrap()) {
            drop(chart.render(&Release { name: "r", namespace: "n" }, &Default::default(), &Capabilities::default()));
        }
    },
};

pub(crate) const PACKAGE: Target = Target {
    name: "package",
    seeds: || {
        let meta = "apiVersion: meta.pkg.crossplane.io/v1\nkind: Configuration\nmetadata: {name: a}\nspec:\n  \
                    crossplane: {version: '>=2'}\n  dependsOn: [{function: example.org/f, version: ^1}]\n---\n";
        let key = "-----BEGIN PUBLIC KEY-----\nMCowBQYDK2VwAyEAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=\n-----END PUBLIC KEY-----\n";
        seeds::of(&[&(meta.to_owned() + &seeds::file("examples/quickstart/definition.yaml")), meta, key])
    },
    run: flatplane_xpkg::fuzz::package,
};

#[cfg(target_os = "linux")]
pub(crate) const PACKET: Target = Target {
    name: "packet",
    seeds: || [6, 17].map(|protocol| [&[0x45, 0, 0, 0, 0, 0, 0, 0, 64, protocol][..], &[1; 35]].concat()).into(),
    run: flatplane_container::sandbox::fuzz_packet,
};
