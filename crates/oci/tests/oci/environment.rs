//! What is taken from the machine: its logins, its certificates and its proxy. Each pull has a process of its own.

use std::{ffi::OsStr, fs, os::unix::fs::PermissionsExt, path::Path};

use flatplane_oci::Policy;
use flatplane_test_support::{
    registry::{Guard, PASSWORD, Registry, USERNAME},
    tls::Certificate,
    web::{Response, Server},
};
use serde_json::json;
use tempfile::TempDir;

use crate::{anonymous, client, in_child, module, parents_argument, pull};

/// Pulls `app:1` with these variables, and returns its text or the error.
fn outcome(host: &str, variables: &[(&str, &dyn AsRef<OsStr>)]) -> String {
    let home = TempDir::new().unwrap();
    let mut command = in_child("environment::the_machine_gives_logins_certificates_and_a_proxy", host);
    let output = command.env("HOME", home.path()).envs(variables.iter().map(|(name, value)| (name, value.as_ref())));
    let output = String::from_utf8(output.output().unwrap().stdout).unwrap();
    output.lines().find_map(|line| line.strip_prefix("outcome ")).expect(&output).to_owned()
}

fn write(path: &Path, contents: &dyn ToString) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, contents.to_string()).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o700)).unwrap();
}

#[tokio::test]
async fn the_machine_gives_logins_certificates_and_a_proxy() {
    if let Some(host) = parents_argument() {
        let other = Certificate::issued();
        let (client, _folder) = client(Policy { ca_bundle: Some(other.bundle().to_owned()), ..Policy::default() });
        let pulled = pull(&client, &host, "app:1", &anonymous()).await;
        return println!("\noutcome {}", pulled.unwrap_or_else(|error| error.to_string()));
    }
    let (registry, folder) = (Registry::start(Guard::TlsPassword).await, TempDir::new().unwrap());
    let (host, folder) = (registry.host(), folder.path());
    registry.push("app", "1", &module("pulled")).await;
    let proxy = Server::start(None, |_| Response::new(502, ""));
    let through = format!("http://{}", proxy.host());
    let with = |name, value: &Path| {
        let trust = registry.ca_bundle();
        outcome(host, &[("SSL_CERT_FILE", &trust), ("PATH", &folder), ("HTTPS_PROXY", &through), (name, &value)])
    };

    assert!(outcome(host, &[]).contains("unknown authority"));
    assert!(with("HOME", folder).contains("needs credentials"));
    let logins = json!({"auths": {format!("https://{host}"): {"username": USERNAME, "password": PASSWORD}}});
    write(&folder.join("home/.docker/config.json"), &logins);
    assert_eq!(with("HOME", &folder.join("home")), "pulled");
    write(&folder.join("kcl/modules/.kpm/config/config.json"), &logins);
    assert_eq!(with("XDG_DATA_HOME", folder), "pulled");

    let answer = json!({"Username": USERNAME, "Secret": PASSWORD});
    let helper = format!("#!/bin/sh\nread -r server\n[ \"$1 $server\" = 'get {host}' ] && echo '{answer}'\n");
    write(&folder.join("docker-credential-test"), &helper);
    for (config, expected) in [
        (json!({"credsStore": "test", "auths": {host: {}}}), "pulled"),
        (json!({"credsStore": "absent", "credHelpers": {host: "test"}}), "pulled"),
        (json!({"credsStore": "absent"}), "needs credentials"),
        (json!({"credHelpers": {host: "absent"}}), "docker-credential-absent failed"),
    ] {
        write(&folder.join("config.json"), &config);
        let outcome = with("DOCKER_CONFIG", folder);
        assert!(outcome.contains(expected), "{config}: {outcome}");
    }

    assert!(proxy.requests().is_empty());
    // The name is only ever shown to the proxy above.
    let proxied = outcome("registry.invalid", &[("HTTPS_PROXY", &through)]);
    assert_eq!(proxied, "registry.invalid is unreachable: the proxy did not connect to it");
    assert_eq!(proxy.requests()[0].target, "registry.invalid:443");
}
