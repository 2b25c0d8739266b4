//! Being killed, and starting again on the same data.

use std::{fs, net::TcpListener, process::Stdio};

use flatplane_local::Cluster;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::{
    api::{Api, client},
    as_subprocess, eventually, rerun, servers,
};

#[tokio::test]
async fn a_start_right_after_a_kill_keeps_the_data_and_the_port_but_not_the_credentials() {
    if let Some(dir) = as_subprocess() {
        let mut cluster = Cluster::start(&dir).await.unwrap();
        cluster.publish_kubeconfig().unwrap();
        panic!("{}", cluster.failed().await);
    }
    let dir = tempfile::tempdir().unwrap();
    let (dir, kubeconfig) = (dir.path(), dir.path().join("kubeconfig"));
    let mut first = rerun(dir);
    // etcd refuses to start if a variable repeats one of its flags.
    first.env("ETCD_NAME", "stray").stdout(Stdio::null());
    let mut first = tokio::process::Command::from(first).kill_on_drop(true).spawn().unwrap();
    tokio::select! {
        status = first.wait() => panic!("the first start ended: {status:?}"),
        () = eventually("the first start is ready", async || kubeconfig.exists()) => {}
    }
    let old = Api::new(&fs::read_to_string(&kubeconfig).unwrap());
    let kept = old.create("/api/v1/namespaces", json!({"metadata": {"name": "kept"}})).await;
    let orphans = servers(dir);
    assert_eq!(orphans.len(), 3);
    first.kill().await.unwrap();

    let mut cluster = Cluster::start(dir).await.unwrap();
    assert!(servers(dir).iter().all(|server| !orphans.contains(server)));
    assert!(!kubeconfig.exists());
    let api = Api::new(cluster.kubeconfig());
    assert_eq!(api.get("/api/v1/namespaces/kept").await["metadata"]["uid"], kept["metadata"]["uid"]);
    let port_was_taken = || TcpListener::bind(old.url.trim_start_matches("https://")).is_err();
    assert!(cluster.url() == old.url || port_was_taken());
    let stale = client(&api.authority, Some(&old.identity)).get(format!("{}/api", api.url)).send().await;
    assert_eq!(stale.unwrap().status(), 401);

    let (etcd, _) = servers(dir).into_iter().find(|(_, command)| command.contains("--data-dir")).unwrap();
    kill_process(Pid::from_raw(etcd).unwrap(), Signal::KILL).unwrap();
    let message = cluster.failed().await.to_string();
    assert!(message.starts_with("etcd ended (signal: 9") && message.contains("logs/etcd.log"), "{message}");

    cluster.publish_kubeconfig().unwrap();
    drop(cluster);
    assert_eq!(servers(dir), []);
    assert!(!kubeconfig.exists());
}
