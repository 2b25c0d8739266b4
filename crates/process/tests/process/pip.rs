//! The real pip, with a folder of wheels for its index.

use std::{
    env,
    fs::{self, File},
    io::Write,
    path::Path,
};

use flatplane_process::{
    conda::Cache,
    pip::{Error, Member, Wheel},
};
use sha2::{Digest, Sha256};
use zip::{ZipWriter, write::SimpleFileOptions};

use crate::{as_subprocess, rerun};

fn sha256(bytes: &[u8]) -> &'static str {
    hex::encode(Sha256::digest(bytes)).leak()
}

fn publish(path: &Path) -> Wheel {
    let mut zip = ZipWriter::new(File::create(path).unwrap());
    for (name, text) in [
        ("demo/library.so", "library"),
        ("demo-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: demo\nVersion: 1.0\n"),
        ("demo-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\n"),
    ] {
        zip.start_file(name, SimpleFileOptions::default()).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    zip.finish().unwrap();
    let member = Member { path: "demo/library.so", file_name: "kept.so", size: 7, sha256: sha256(b"library") };
    let sha256 = sha256(&fs::read(path).unwrap());
    Wheel { name: "demo", version: "1.0", python: "3.7", platform: "manylinux2014_s390x", sha256, member }
}

#[tokio::test]
async fn only_the_pinned_file_is_kept_and_it_is_downloaded_once() {
    let Some(folder) = as_subprocess() else {
        let folder = tempfile::tempdir().unwrap();
        let mut command = rerun(folder.path());
        command.envs(env::vars_os()).env("FLATPLANE_CACHE_DIR", folder.path().join("cache"));
        let output = command.env("PIP_NO_INDEX", "1").env("PIP_FIND_LINKS", folder.path()).output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.success(), "{printed}");
        assert_eq!(printed.matches("Downloading demo-1.0").count(), 3, "{printed}");
        return;
    };
    let (cache, file) = (Cache::from_env().unwrap(), folder.join("demo-1.0-cp37-cp37m-manylinux2014_s390x.whl"));
    let wheel = publish(&file);

    let error = Wheel { sha256: sha256(b"other"), ..wheel }.get(&cache).await.unwrap_err();
    assert!(matches!(error, Error::Failed { .. }) && error.to_string().contains(wheel.sha256), "{error}");
    let member = Member { sha256: sha256(b"other"), ..wheel.member };
    let error = Wheel { member, ..wheel }.get(&cache).await.unwrap_err();
    assert!(error.to_string().contains("not the pinned"), "{error}");

    let (first, second) = tokio::try_join!(wheel.get(&cache), wheel.get(&cache)).unwrap();
    assert_eq!((&first, fs::read_to_string(&first).unwrap().as_str()), (&second, "library"));
    assert!(!first.with_file_name(".scratch").exists());
    fs::remove_file(file).unwrap();
    assert_eq!(wheel.get(&cache).await.unwrap(), first);
}
