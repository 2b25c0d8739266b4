//! Only the pinned bytes become programs, and only once.

use std::{fs, path::Path, process::Command};

use flatplane_process::{
    conda::{Cache, Error, Package},
    find_in,
};

use crate::{
    as_subprocess,
    channel::{Channel, bzip2_package, conda_package, ok, pin, response},
    rerun,
};

/// The names of the files under `folder`, locks aside.
fn files(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    let names = entries.flat_map(|entry| match entry.path() {
        path if path.is_dir() => files(&path),
        _ => vec![entry.file_name().into_string().unwrap()],
    });
    let mut names: Vec<_> = names.filter(|name| name != ".lock").collect();
    names.sort();
    names
}

#[tokio::test]
async fn rivals_share_one_download_of_just_the_wanted_programs() {
    for (package, bytes) in [conda_package(), bzip2_package()] {
        let (root, channel) = (tempfile::tempdir().unwrap(), Channel::plain(vec![ok(&bytes)]));
        let cache = Cache::new(root.path(), &format!("{}/mirror/", channel.url)).unwrap();
        let (folder, again) = tokio::try_join!(cache.get(&package), cache.get(&package)).unwrap();
        assert_eq!((&again, cache.get(&package).await.unwrap()), (&folder, folder.clone()));
        assert_eq!(channel.requests(), [format!("/mirror/linux-64/{}", package.file_name)]);
        assert_eq!(files(root.path()), ["helper", "tool"]);
        assert_eq!(fs::read_to_string(find_in(&folder, "tool").unwrap()).unwrap(), "bin/tool");
    }
}

#[tokio::test]
async fn a_bad_download_is_explained_and_leaves_nothing() {
    let (package, bytes) = conda_package();
    let mut cut_off = ok(&bytes);
    cut_off.truncate(cut_off.len() - 10);
    for (response, expected) in [
        (ok(&vec![0; bytes.len()]), package.sha256),
        (ok(&bytes[..100]), "ended after 100 of"),
        (ok(&bytes.repeat(2)), "longer than the pinned"),
        (cut_off, "end of file"),
        (response("404 Not Found", b""), "404 Not Found"),
    ] {
        let (root, channel) = (tempfile::tempdir().unwrap(), Channel::plain(vec![response]));
        let cache = Cache::new(root.path(), &channel.url.replace("//", "//ada:hunter2@")).unwrap();
        let message = cache.get(&package).await.unwrap_err().to_string();
        assert!(message.contains(expected) && message.contains(package.file_name), "{message}");
        assert!(!message.contains("hunter2"), "{message}");
        assert_eq!(files(root.path()), [""; 0]);
    }
}

#[tokio::test]
async fn a_passing_fault_is_retried_and_a_crash_is_repaired() {
    let (package, bytes) = conda_package();
    let channel = Channel::plain(vec![response("503 Busy", b""), ok(&bytes[..100]), ok(&bytes)]);
    let root = tempfile::tempdir().unwrap();
    let cache = Cache::new(root.path(), &channel.url).unwrap();
    let folder = cache.get(&package).await.unwrap();
    assert_eq!(channel.requests().len(), 3);

    // As a kill during unpacking leaves it.
    fs::rename(folder.join("helper"), folder.join(".partial")).unwrap();
    cache.get(&package).await.unwrap();
    assert_eq!(files(root.path()), ["helper", "tool"]);
}

#[tokio::test]
async fn a_package_without_the_program_is_an_error() {
    let (package, bytes) = conda_package();
    for ((package, bytes), expected) in [
        ((Package { programs: &["absent"], ..package }, bytes), "has no bin/absent"),
        (pin("tool-1.0-h1_0.conda", b"not a zip".to_vec()), "cannot unpack tool-1.0-h1_0.conda"),
    ] {
        let (root, channel) = (tempfile::tempdir().unwrap(), Channel::plain(vec![ok(&bytes)]));
        let message = Cache::new(root.path(), &channel.url).unwrap().get(&package).await.unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_mirror_must_be_a_web_address() {
    for mirror in ["conda-forge", "file:///srv/mirror"] {
        assert!(matches!(Cache::new(Path::new("cache"), mirror), Err(Error::Channel)));
    }
}

#[tokio::test]
async fn the_environment_chooses_the_cache_the_mirror_the_proxy_and_the_roots() {
    let (package, bytes) = bzip2_package();
    if as_subprocess().is_some() {
        Cache::from_env().unwrap().get(&package).await.unwrap_or_else(|error| panic!("{error}"));
        return;
    }
    let home = tempfile::tempdir().unwrap();
    let home = home.path();
    let run = |command: &mut Command| {
        let output = command.env("HOME", home).output().unwrap();
        (output.status.success(), String::from_utf8(output.stderr).unwrap())
    };

    let (origin, proxy) = (Channel::plain(vec![response("403 Forbidden", b"")]), Channel::plain(vec![ok(&bytes)]));
    let (done, stderr) = run(rerun(home).env("FLATPLANE_CONDA_CHANNEL", &origin.url).env("HTTP_PROXY", &proxy.url));
    assert!(
        done && stderr.starts_with("Downloading tool-1.0 (") && stderr.ends_with("Unpacking tool-1.0\n"),
        "{stderr}"
    );
    assert_eq!(proxy.requests(), [format!("{}/linux-64/{}", origin.url, package.file_name)]);
    assert_eq!(files(home), ["helper", "tool"]);

    let ((mirror, certificate), cache) = (Channel::tls(ok(&bytes)), home.join("other cache"));
    let mut command = rerun(home);
    command.env("FLATPLANE_CONDA_CHANNEL", &mirror.url).env("FLATPLANE_CACHE_DIR", &cache);
    let (done, stderr) = run(&mut command);
    assert!(!done && stderr.contains("SSL_CERT_FILE"), "{stderr}");
    fs::write(home.join("roots.pem"), certificate).unwrap();
    let (done, stderr) = run(command.env("SSL_CERT_FILE", home.join("roots.pem")));
    assert!(done, "{stderr}");
    assert_eq!(files(&cache), ["helper", "tool"]);
}
