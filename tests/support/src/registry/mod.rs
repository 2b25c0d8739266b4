//! A real registry on the loopback address: the CNCF's Distribution.

mod module;
mod tokens;

use std::{
    fs,
    net::{Ipv4Addr, UdpSocket},
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use flatplane_process::{Child, find_on_path};
use reqwest::{Client, Method, RequestBuilder, Url};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

pub use self::module::Module;
use self::tokens::Tokens;
use crate::{port, tls::Certificate};

/// The one user of a registry that has any.
pub const USERNAME: &str = "ada";
/// That user's password.
pub const PASSWORD: &str = "open:sesame";
/// What the token service takes in place of the two.
pub const IDENTITY_TOKEN: &str = "refresh+me&now";

/// [`PASSWORD`], hashed by bcrypt at its lowest cost.
const PASSWORD_HASH: &str = "$2y$04$NuztCgjOE4zgeNXnpNWV7.39S.A5Y4ibqJljxxVGXYbnpwT2uvWj.";
const MARKER: &str = "/marker/";
const DEADLINE: Duration = Duration::from_secs(60);

/// How a registry is guarded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guard {
    /// Plain HTTP, open to all.
    Plain,
    /// Plain HTTP and a password.
    PlainPassword,
    /// HTTPS, open to all.
    Tls,
    /// HTTPS and a password.
    TlsPassword,
    /// HTTPS and tokens, which are given to anybody for pulling what is under `public/`.
    TlsToken,
}

/// A registry. It ends when it is dropped, or when this process does.
#[derive(Debug)]
pub struct Registry {
    child: Option<Child>,
    host: String,
    /// Keeps other tests' registries off the port while this one is stopped.
    _reservation: UdpSocket,
    certificate: Option<Certificate>,
    tokens: Option<Tokens>,
    client: Client,
    folder: TempDir,
}

impl Registry {
    /// Starts an empty registry, and waits until it answers.
    pub async fn start(guard: Guard) -> Self {
        let (folder, reservation) = (TempDir::new().unwrap(), port::reserve(Ipv4Addr::LOCALHOST));
        let host = reservation.local_addr().unwrap().to_string();
        let certificate = (!matches!(guard, Guard::Plain | Guard::PlainPassword)).then(Certificate::issued);
        let tokens = certificate.as_ref().filter(|_| guard == Guard::TlsToken).map(Tokens::start);

        let storage = json!({"filesystem": {"rootdirectory": folder.path().join("storage")}});
        let mut settings =
            json!({"version": "0.1", "log": {"level": "error"}, "storage": storage, "http": {"addr": host}});
        let mut roots = Vec::new();
        if let Some(certificate) = &certificate {
            settings["http"]["tls"] = json!({"certificate": certificate.file(), "key": certificate.key_file()});
            roots.push(reqwest::Certificate::from_pem(&fs::read(certificate.bundle()).unwrap()).unwrap());
        }
        if let Some(tokens) = &tokens {
            settings["auth"] = tokens.configuration();
        } else if matches!(guard, Guard::PlainPassword | Guard::TlsPassword) {
            let path = folder.path().join("htpasswd");
            fs::write(&path, format!("{USERNAME}:{PASSWORD_HASH}\n")).unwrap();
            settings["auth"] = json!({"htpasswd": {"realm": "test", "path": path}});
        }
        fs::write(folder.path().join("settings.yaml"), settings.to_string()).unwrap();

        let client = flatplane_process::http_client().no_proxy().tls_certs_only(roots).pool_max_idle_per_host(0);
        let client = client.timeout(DEADLINE).build().unwrap();
        let mut registry = Self { child: None, host, _reservation: reservation, certificate, tokens, client, folder };
        registry.restart().await;
        registry
    }

    /// `127.0.0.1:PORT`.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// The PEM file of the authority that signed its certificate, which is its alone.
    pub fn ca_bundle(&self) -> &Path {
        self.certificate.as_ref().expect("this registry has no TLS").bundle()
    }

    /// Kills it. Its contents and its port are kept.
    pub fn stop(&mut self) {
        self.child = None;
    }

    /// Starts it again, with no requests on record.
    pub async fn restart(&mut self) {
        self.stop();
        let program = find_on_path("docker-registry").or_else(|| find_on_path("registry"));
        let mut command = Command::new(program.expect("these tests need docker-registry, which scripts/test installs"));
        command.arg("serve").arg(self.folder.path().join("settings.yaml")).env_clear();
        self.child = Some(Child::spawn("the registry", command, &self.folder.path().join("log")).unwrap());
        self.log().await;
    }

    /// What others have asked of it since it last started, each as `METHOD PATH STATUS`.
    pub async fn requests(&self) -> Vec<String> {
        let request = |line: &str| {
            let [_, request, outcome, ..] = line.split('"').collect::<Vec<_>>()[..] else { return None };
            let (request, _) = request.split_once(" HTTP/")?;
            Some(format!("{request} {}", outcome.split_whitespace().next()?))
        };
        self.log().await.lines().filter(|line| !line.contains(MARKER)).filter_map(request).collect()
    }

    /// How often it has served a layer since it last started.
    pub async fn pulls(&self) -> usize {
        let is_pull = |it: &&String| it.starts_with("GET ") && it.contains("/blobs/") && it.ends_with(" 200");
        self.requests().await.iter().filter(is_pull).count()
    }

    /// Pushes a module, and returns its manifest's digest.
    pub async fn push(&self, repository: &str, tag: &str, module: &Module) -> String {
        // KCL's package manager gives this type to an archive whether it is compressed or not.
        let kind = "application/vnd.oci.image.layer.v1.tar+gzip";
        let mut layer = self.push_blob(repository, kind, module.archive()).await;
        layer["annotations"] = json!({"org.opencontainers.image.title": "module.tar"});
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": "application/vnd.oci.image.manifest.v1+json",
            "config": self.push_blob(repository, kind, b"{}").await,
            "layers": [layer],
            "annotations": module.annotations,
        });
        self.push_manifest(repository, tag, &manifest).await
    }

    /// Pushes a manifest or an index, and returns its digest.
    pub async fn push_manifest(&self, repository: &str, tag: &str, manifest: &Value) -> String {
        let put = self.request(Method::PUT, repository, self.url(&format!("/v2/{repository}/manifests/{tag}")));
        send(put.header("content-type", manifest["mediaType"].as_str().unwrap()).body(manifest.to_string())).await;
        digest(manifest.to_string().as_bytes())
    }

    /// Pushes a blob, and returns its descriptor.
    pub async fn push_blob(&self, repository: &str, media_type: &str, data: &[u8]) -> Value {
        let url = self.url(&format!("/v2/{repository}/blobs/uploads/"));
        let started = send(self.request(Method::POST, repository, url.clone())).await;
        let mut url = url.join(started.headers()["location"].to_str().unwrap()).unwrap();
        url.query_pairs_mut().append_pair("digest", &digest(data));
        send(self.request(Method::PUT, repository, url).body(data.to_vec())).await;
        json!({"mediaType": media_type, "digest": digest(data), "size": data.len()})
    }

    fn request(&self, method: Method, repository: &str, url: Url) -> RequestBuilder {
        let request = self.client.request(method, url).header("user-agent", MARKER);
        match &self.tokens {
            Some(tokens) => request.bearer_auth(tokens.for_pushing(repository)),
            None => request.basic_auth(USERNAME, Some(PASSWORD)),
        }
    }

    fn url(&self, path: &str) -> Url {
        let scheme = if self.certificate.is_some() { "https" } else { "http" };
        format!("{scheme}://{}{path}", self.host).parse().unwrap()
    }

    /// Its log, once that shows a request that is sent now.
    async fn log(&self) -> String {
        assert!(self.child.is_some(), "the registry is stopped");
        let (marker, started) = (format!("{MARKER}{}", fastrand::u64(..)), Instant::now());
        loop {
            let _ = self.client.get(self.url(&marker)).send().await;
            let log = fs::read_to_string(self.folder.path().join("log")).unwrap();
            if log.contains(&marker) {
                return log;
            }
            assert!(started.elapsed() < DEADLINE, "the registry does not answer; its log:\n{log}");
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
}

async fn send(request: RequestBuilder) -> reqwest::Response {
    let response = request.send().await.unwrap();
    assert!(response.status().is_success(), "the registry answered {}: {:?}", response.status(), response.text().await);
    response
}

fn digest(data: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(data)))
}
