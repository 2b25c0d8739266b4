//! A small client of the API server, made from a kubeconfig.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use reqwest::{Certificate, Client, Identity, RequestBuilder, Response};
use serde_json::Value;

pub(crate) fn client(authority: &[u8], identity: Option<&[u8]>) -> Client {
    let client = flatplane_process::http_client().tls_certs_only([Certificate::from_pem(authority).unwrap()]);
    let client = client.no_proxy().pool_max_idle_per_host(0).timeout(Duration::from_secs(120));
    match identity {
        Some(pem) => client.identity(Identity::from_pem(pem).unwrap()).build().unwrap(),
        None => client.build().unwrap(),
    }
}

pub(crate) struct Api {
    pub(crate) url: String,
    pub(crate) authority: Vec<u8>,
    pub(crate) identity: Vec<u8>,
    admin: Client,
}

impl Api {
    pub(crate) fn new(kubeconfig: &str) -> Self {
        let field = |name| kubeconfig.lines().find_map(|line| line.trim().strip_prefix(name)).unwrap().trim();
        let data = |name| BASE64_STANDARD.decode(field(name)).unwrap();
        let authority = data("certificate-authority-data:");
        let identity = [data("client-certificate-data:"), data("client-key-data:")].concat();
        Self { url: field("server:").to_owned(), admin: client(&authority, Some(&identity)), authority, identity }
    }

    pub(crate) fn request(&self, path: &str) -> RequestBuilder {
        self.admin.get(format!("{}{path}", self.url))
    }

    pub(crate) async fn get(&self, path: &str) -> Value {
        json(self.request(path).send().await.unwrap()).await
    }

    pub(crate) async fn is_gone(&self, path: &str) -> bool {
        self.request(path).send().await.unwrap().status() == 404
    }

    pub(crate) async fn create(&self, path: &str, object: Value) -> Value {
        let request = self.admin.post(format!("{}{path}", self.url)).header("content-type", "application/json");
        json(request.body(object.to_string()).send().await.unwrap()).await
    }

    pub(crate) async fn delete(&self, path: &str) {
        json(self.admin.delete(format!("{}{path}", self.url)).send().await.unwrap()).await;
    }
}

async fn json(response: Response) -> Value {
    let (status, body) = (response.status(), response.text().await.unwrap());
    assert!(status.is_success(), "{status}: {body}");
    serde_json::from_str(&body).unwrap()
}
