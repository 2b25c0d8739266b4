//! The client against real registries, and against small servers for what a real one will not do.

#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, reason = "test code")]

mod archives;
mod cache;
mod environment;
mod images;
mod names;
mod odd_servers;
mod pointers;
mod pulling;
mod trust;

use std::{env, fs, process::Command, time::Duration};

use flatplane_oci::{Access, Client, Credentials, Policy, Reference, Result, Tree};
use flatplane_test_support::registry::{Module, PASSWORD, Registry, USERNAME};
use tempfile::TempDir;

/// Only a test that fails waits this long.
const DEADLINE: Duration = Duration::from_secs(60);

fn client(policy: Policy) -> (Client, TempDir) {
    let folder = TempDir::new().unwrap();
    (Client::new(policy, folder.path()), folder)
}

fn trusting(registry: &Registry) -> Policy {
    Policy { ca_bundle: Some(registry.ca_bundle().to_owned()), ..Policy::default() }
}

fn insecure(hosts: &[&str]) -> Policy {
    Policy { insecure: hosts.iter().map(|host| host.parse().unwrap()).collect(), ..Policy::default() }
}

fn anonymous() -> Access {
    Access::default()
}

fn opt_in(host: &str) -> Access {
    Access { plain_http: Some(host.parse().unwrap()), ..anonymous() }
}

fn holding(host: &str, credentials: Credentials) -> Access {
    let mut access = anonymous();
    access.keychain.insert(host.parse().unwrap(), credentials);
    access
}

fn login(host: &str) -> Access {
    holding(host, Credentials::basic(USERNAME, PASSWORD))
}

fn module(text: &str) -> Module {
    Module::new(&[("kcl.mod", "[package]\nname = \"app\"\n"), ("main.k", text)])
}

fn reference(host: &str, path: &str) -> Reference {
    format!("oci://{host}/{path}").parse().unwrap()
}

async fn tree(client: &Client, reference: &Reference, access: &Access) -> Result<Tree> {
    client.unpacked(reference, &client.resolve(reference, access).await?.value, access).await
}

/// The text of a [`module`].
async fn pull(client: &Client, host: &str, path: &str, access: &Access) -> Result<String> {
    let tree = tree(client, &reference(host, path), access).await?;
    Ok(fs::read_to_string(tree.path().join("main.k")).unwrap())
}

async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(DEADLINE, future).await.expect("it never happened")
}

/// This test again, in a process of its own, which finds `argument` in [`parents_argument`].
fn in_child(test: &str, argument: &str) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", test, "--nocapture"]).env_clear().env("PARENTS_ARGUMENT", argument);
    command
}

fn parents_argument() -> Option<String> {
    env::var("PARENTS_ARGUMENT").ok()
}
