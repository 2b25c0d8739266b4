//! What one running cluster offers, and what it refuses.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::Path,
    process::Command,
};

use flatplane_local::{Cluster, Error};
use serde_json::{Value, json};

use crate::{
    api::{Api, client},
    eventually, servers,
};

const CONFIG_MAPS: &str = "/api/v1/namespaces/default/configmaps";
const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";

#[tokio::test]
async fn a_cluster_works_is_private_and_leaves_nothing_running() {
    let dir = tempfile::Builder::new().prefix("with space, and comma").tempdir().unwrap();
    let dir = dir.path();
    fs::set_permissions(dir, Permissions::from_mode(0o755)).unwrap();
    fs::write(dir.join("notes.txt"), "mine").unwrap();
    let mut cluster = tokio::spawn(start(dir.to_owned())).await.unwrap();
    let api = Api::new(cluster.kubeconfig());

    assert!(!dir.join("kubeconfig").exists());
    let kubeconfig = cluster.publish_kubeconfig().unwrap();
    assert!(matches!(Cluster::start(dir).await, Err(Error::InUse { .. })));
    assert_eq!(fs::read_to_string(&kubeconfig).unwrap(), cluster.kubeconfig());
    kubectl_works(&cluster, &kubeconfig);
    files_are_private(dir);
    only_loopback_is_listened_on(dir);
    etcd_admits_only_the_api_server(dir, &api).await;
    tokens_obey_aggregated_roles(&api).await;
    quiet_kinds_keep_up(&api).await;
    an_outage_keeps_the_address_and_credentials(&mut cluster, &api).await;
    garbage_and_namespaces_are_collected(&api).await;

    let _watch = api.request(&format!("{CONFIG_MAPS}?watch=true")).send().await.unwrap();
    cluster.stop().await;
    assert_eq!(servers(dir), []);
    assert!(!kubeconfig.exists() && !dir.join("pki").exists());
    assert_eq!((fs::read_to_string(dir.join("notes.txt")).unwrap().as_str(), mode(dir)), ("mine", 0o755));
}

async fn start(dir: std::path::PathBuf) -> Cluster {
    Cluster::start(&dir).await.unwrap_or_else(|error| panic!("{error}"))
}

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

fn kubectl_works(cluster: &Cluster, kubeconfig: &Path) {
    let mut kubectl = Command::new(cluster.kubectl());
    kubectl.env("KUBECONFIG", kubeconfig).env("KUBECACHEDIR", kubeconfig.with_file_name("kubectl-cache"));
    let output = kubectl.args(["get", "serviceaccounts", "--output=name"]).output().unwrap();
    assert_eq!(output.stdout, b"serviceaccount/default\n", "{output:?}");
}

fn files_are_private(dir: &Path) {
    assert_eq!(mode(&dir.join("kubeconfig")), 0o600);
    for folder in ["pki", "logs", "etcd"].map(|name| dir.join(name)) {
        assert_eq!(mode(&folder), 0o700, "{folder:?}");
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            assert_eq!(mode(&path) & 0o077, 0, "{path:?}");
        }
    }
}

fn only_loopback_is_listened_on(dir: &Path) {
    const LISTENING: &str = "0A";
    let descriptors = servers(dir).into_iter().flat_map(|(pid, _)| fs::read_dir(format!("/proc/{pid}/fd")).unwrap());
    let open: Vec<_> = descriptors.filter_map(|entry| fs::read_link(entry.ok()?.path()).ok()).collect();
    let tables = ["tcp", "tcp6"].map(|table| fs::read_to_string(format!("/proc/net/{table}")).unwrap_or_default());
    let sockets = tables.iter().flat_map(|table| table.lines()).map(|line| line.split_whitespace().collect::<Vec<_>>());
    let ours = sockets.filter(|row| row[3] == LISTENING && open.contains(&format!("socket:[{}]", row[9]).into()));
    let hosts: Vec<_> = ours.map(|row| row[1].split_once(':').unwrap().0).collect();
    assert_eq!(hosts, [format!("{:08X}", u32::from_ne_bytes([127, 0, 0, 1])).as_str(); 3]);
}

async fn etcd_admits_only_the_api_server(dir: &Path, api: &Api) {
    let pki = |name: &str| fs::read(dir.join("pki").join(name)).unwrap();
    let authority = pki("etcd-ca.crt");
    let api_server = [pki("apiserver-etcd-client.crt"), pki("apiserver-etcd-client.key")].concat();
    let commands: String = servers(dir).into_iter().map(|(_, command)| command).collect();
    for flag in ["--listen-client-urls=", "--listen-peer-urls="] {
        let url = commands.split('\0').find_map(|argument| argument.strip_prefix(flag)).unwrap();
        let version = async |url: &str, identity| {
            let response = client(&authority, identity).get(format!("{url}/version")).send().await;
            response.is_ok_and(|response| response.status().is_success())
        };
        assert!(version(url, Some(&api_server)).await, "{flag}");
        assert!(!version(url, None).await, "{flag} takes a client with no certificate");
        assert!(!version(url, Some(&api.identity)).await, "{flag} takes the cluster's users");
        assert!(!version(&url.replace("https", "http"), None).await, "{flag} speaks plain HTTP");
        for path in ["/v3/kv/range", "/v2/keys/"] {
            let response = client(&authority, Some(&api_server)).post(format!("{url}{path}")).send().await.unwrap();
            assert_eq!(response.status(), 404, "{flag}{path}");
        }
    }
}

async fn tokens_obey_aggregated_roles(api: &Api) {
    let request = api.create("/api/v1/namespaces/default/serviceaccounts/default/token", json!({"spec": {}})).await;
    let (token, visitor) = (request["status"]["token"].as_str().unwrap(), client(&api.authority, None));
    let secrets = || visitor.get(format!("{}/api/v1/secrets", api.url));
    assert_eq!(secrets().send().await.unwrap().status(), 403);
    assert_eq!(secrets().bearer_auth("wrong").send().await.unwrap().status(), 401);
    assert_eq!(secrets().bearer_auth(token).send().await.unwrap().status(), 403);

    let role = json!({
        "metadata": {"name": "secrets", "labels": {"rbac.authorization.k8s.io/aggregate-to-view": "true"}},
        "rules": [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["list"]}],
    });
    let binding = json!({
        "metadata": {"name": "viewer"},
        "roleRef": {"kind": "ClusterRole", "name": "view"},
        "subjects": [{"kind": "ServiceAccount", "namespace": "default", "name": "default"}],
    });
    api.create(&format!("{RBAC}/clusterroles"), role).await;
    api.create(&format!("{RBAC}/clusterrolebindings"), binding).await;
    let allowed = async || secrets().bearer_auth(token).send().await.unwrap().status() == 200;
    eventually("the token may list secrets", allowed).await;
}

/// Reads and watches Secrets from a version that only a ConfigMap has reached.
async fn quiet_kinds_keep_up(api: &Api) {
    const SECRETS: &str = "/api/v1/namespaces/default/secrets";
    let newest = api.create(CONFIG_MAPS, json!({"metadata": {"name": "newest"}})).await;
    let version = newest["metadata"]["resourceVersion"].as_str().unwrap();
    let not_older = format!("{SECRETS}?resourceVersion={version}&resourceVersionMatch=NotOlderThan");
    eventually("the cache catches up", async || api.request(&not_older).send().await.unwrap().status() == 200).await;

    let list = api.get(SECRETS).await;
    let version = list["metadata"]["resourceVersion"].as_str().unwrap();
    let watch = api.request(&format!("{SECRETS}?watch=true&resourceVersion={version}")).send().await.unwrap();
    let secret = api.create(SECRETS, json!({"metadata": {"name": "news"}})).await;
    assert_eq!(api.get(SECRETS).await["items"][0]["metadata"], secret["metadata"]);
    let added = json!({"type": "ADDED", "object": secret});
    assert_eq!(first_event(watch).await, added);

    // As client libraries begin a watch that follows no list.
    for version in ["0", ""] {
        let path = format!("{SECRETS}?watch=true&allowWatchBookmarks=true&resourceVersion={version}");
        assert_eq!(first_event(api.request(&path).send().await.unwrap()).await, added);
    }
}

async fn first_event(mut watch: reqwest::Response) -> Value {
    let mut bytes = Vec::new();
    while !bytes.contains(&b'\n') {
        bytes.extend(watch.chunk().await.unwrap().unwrap());
    }
    serde_json::from_slice(bytes.split(|byte| *byte == b'\n').next().unwrap()).unwrap()
}

async fn an_outage_keeps_the_address_and_credentials(cluster: &mut Cluster, api: &Api) {
    cluster.stop_api_server().await;
    assert!(api.request("/readyz").send().await.unwrap_err().is_connect());
    tokio::select! {
        biased;
        error = cluster.failed() => panic!("{error}"),
        () = async {} => {}
    }
    cluster.start_api_server().await.unwrap();
    assert!(!api.is_gone(&format!("{CONFIG_MAPS}/newest")).await);
}

async fn garbage_and_namespaces_are_collected(api: &Api) {
    let owner = api.create(CONFIG_MAPS, json!({"metadata": {"name": "owner"}})).await;
    let reference = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": owner["metadata"]["uid"]});
    api.create(CONFIG_MAPS, json!({"metadata": {"name": "child", "ownerReferences": [reference]}})).await;
    api.create("/api/v1/namespaces", json!({"metadata": {"name": "brief"}})).await;
    api.create("/api/v1/namespaces/brief/configmaps", json!({"metadata": {"name": "content"}})).await;

    api.delete(&format!("{CONFIG_MAPS}/owner")).await;
    api.delete("/api/v1/namespaces/brief").await;
    eventually("the child goes", async || api.is_gone(&format!("{CONFIG_MAPS}/child")).await).await;
    eventually("the namespace goes", async || api.is_gone("/api/v1/namespaces/brief").await).await;
}
