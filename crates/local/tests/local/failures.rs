//! Starts that must fail, and say why.

use std::{
    fs::{self, Permissions},
    net::TcpListener,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use flatplane_local::{Cluster, Error, Programs};

use crate::{as_subprocess, rerun, servers};

fn script(path: PathBuf, body: &str) -> PathBuf {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, format!("#!/bin/sh\n{body}\n")).unwrap();
    fs::set_permissions(&path, Permissions::from_mode(0o755)).unwrap();
    path
}

async fn refusal(dir: &Path) -> String {
    Cluster::start(dir).await.unwrap_err().to_string()
}

#[tokio::test]
async fn a_folder_that_is_not_ours_is_left_as_it_was() {
    for (file, text, expected) in [
        ("kubeconfig", "production", "kubeconfig exists and is not"),
        ("pki/ca.key", "precious", "pki exists and is not"),
        ("flatplane-format", "2\n", "newer Flatplane (format 2; this one reads 1)"),
        ("flatplane-format", "what", "flatplane-format exists and is not"),
    ] {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        let message = refusal(dir.path()).await;
        assert!(message.contains(expected), "{message}");
        assert_eq!(fs::read_to_string(&path).unwrap(), text);
        assert_eq!(fs::read_dir(&dir).unwrap().count(), 1);
        assert!(refusal(&path).await.starts_with("cannot create the folder"));
    }
}

#[tokio::test]
async fn a_lost_port_is_retried_and_any_other_death_is_reported() {
    let (dir, scripts) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let real = Programs::locate().await.unwrap();
    // The real API server, sent first to a port in use and then given a flag that it does not have.
    let body = format!(
        r#"if mkdir "$0.ran" 2>/dev/null; then extra=--secure-port={}; else extra=--no-such-flag; fi
        exec {:?} "$@" $extra"#,
        taken.local_addr().unwrap().port(),
        real.api_server,
    );
    let programs = Programs { api_server: script(scripts.path().join("kube-apiserver"), &body), ..real };

    let message = Cluster::start_with(dir.path(), &programs).await.unwrap_err().to_string();
    assert!(message.starts_with("kube-apiserver ended (exit status: 1)"), "{message}");
    assert!(message.contains("unknown flag: --no-such-flag"), "{message}");
    let first_try = fs::read_to_string(dir.path().join("logs/kube-apiserver.previous.log")).unwrap();
    assert!(first_try.contains("address already in use"), "{first_try}");
    assert_eq!(servers(dir.path()), []);

    // With `bin` on PATH, the next start finds our own link.
    let kubectl = dir.path().join("bin/kubectl");
    let again = Cluster::start_with(dir.path(), &Programs { kubectl: kubectl.clone(), ..programs }).await;
    assert!(matches!(again, Err(Error::Exited(_))), "{again:?}");
    assert!(kubectl.is_file());
}

#[tokio::test]
async fn each_program_comes_from_the_assets_or_else_from_the_path() {
    if let Some(dir) = as_subprocess() {
        let found = Programs::locate().await.unwrap_or_else(|error| panic!("{error}"));
        assert_eq!(found.etcd, dir.join("assets/etcd"));
        assert_eq!(found.controller_manager, dir.join("path/kube-controller-manager"));
        assert_eq!(found.kubectl, dir.join("path/kubectl"));
        return;
    }
    let dir = tempfile::tempdir().unwrap();
    let dir = dir.path();
    for program in ["assets/etcd", "assets/kube-apiserver", "path/etcd", "path/kube-controller-manager", "path/kubectl"]
    {
        script(dir.join(program), "");
    }
    fs::write(dir.join("assets/kubectl"), "not executable").unwrap();
    let run = |assets| rerun(dir).env("PATH", dir.join("path")).env("KUBEBUILDER_ASSETS", dir.join(assets)).output();

    let output = run("assets").unwrap();
    assert!(output.status.success() && String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
    let output = run("assets/etcd").unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("assets/etcd, which is not a folder"), "{output:?}");
}
