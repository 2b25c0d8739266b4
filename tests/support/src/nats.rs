//! A real NATS server.

use std::{
    fs,
    net::{Ipv4Addr, UdpSocket},
    process::Command,
    time::Duration,
};

use flatplane_process::{Child, find_on_path};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{port, tools};

/// A server. It ends when it is dropped, or when this process does.
#[derive(Debug)]
pub struct Nats {
    child: Option<Child>,
    reservation: UdpSocket,
    folder: TempDir,
}

impl Nats {
    /// Starts one with JetStream and no streams, open to all, on a free port of this address.
    pub async fn start(ip: Ipv4Addr) -> Self {
        Self::start_with(ip, json!({})).await
    }

    /// The same, with these keys of its configuration file set or replaced.
    pub async fn start_with(ip: Ipv4Addr, overrides: Value) -> Self {
        let mut nats = Self { child: None, reservation: port::reserve(ip), folder: TempDir::new().unwrap() };
        let mut settings = json!({"listen": nats.address(), "jetstream": {"store_dir": nats.folder.path()}});
        settings.as_object_mut().unwrap().extend(overrides.as_object().unwrap().clone());
        fs::write(nats.folder.path().join("settings.conf"), format!("{settings:#}\n")).unwrap();
        nats.restart().await;
        nats
    }

    /// `IP:PORT`.
    pub fn address(&self) -> String {
        self.reservation.local_addr().unwrap().to_string()
    }

    /// For `NATS_URL`.
    pub fn url(&self) -> String {
        format!("nats://{}", self.address())
    }

    /// Shuts it down. Its streams and its port are kept.
    pub async fn stop(&mut self) {
        if let Some(child) = self.child.take() {
            child.stop(Duration::from_secs(30)).await;
        }
    }

    /// Starts it again, and waits until it is ready.
    pub async fn restart(&mut self) {
        self.stop().await;
        let unpacked = tools::folder("nats").join("usr/sbin/nats-server");
        let program = find_on_path("nats-server").or_else(|| unpacked.exists().then_some(unpacked));
        let mut command = Command::new(program.expect("these tests need nats-server, which scripts/test installs"));
        command.arg("--config").arg(self.folder.path().join("settings.conf")).env_clear();
        self.child = Some(tools::start("NATS", command, &self.folder.path().join("log"), "Server is ready").await);
    }
}
