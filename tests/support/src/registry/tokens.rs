//! A token service for the registry. Anybody may pull what is under `public/`, and the one user may do anything.

use std::{
    sync::Arc,
    time::{SystemTime, UNIX_EPOCH},
};

use base64::{
    Engine,
    engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD},
};
use reqwest::Url;
use ring::{
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair},
};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use serde_json::{Value, json};

use super::{IDENTITY_TOKEN, PASSWORD, USERNAME};
use crate::{
    tls::Certificate,
    web::{Request, Response, Server},
};

const NAME: &str = "test";

#[derive(Debug)]
pub(super) struct Tokens {
    pub(super) server: Server,
    signer: Arc<Certificate>,
}

impl Tokens {
    pub(super) fn start(tls: &Certificate) -> Self {
        let signer = Arc::new(Certificate::issued());
        let shared = Arc::clone(&signer);
        Self { server: Server::start(Some(tls), move |request| answer(&shared, request)), signer }
    }

    /// The registry's `auth` setting.
    pub(super) fn configuration(&self) -> Value {
        let realm = format!("https://{}/token", self.server.host());
        json!({"token": {"realm": realm, "service": NAME, "issuer": NAME, "rootcertbundle": self.signer.bundle()}})
    }

    pub(super) fn for_pushing(&self, repository: &str) -> String {
        sign(&self.signer, &[grant(repository, "pull,push")])
    }
}

fn answer(signer: &Certificate, request: &Request) -> Response {
    let query = request.target.split_once('?').map_or("", |(_, query)| query);
    let url = Url::parse(&format!("form:?{query}&{}", String::from_utf8_lossy(&request.body))).unwrap();
    let field = |wanted| url.query_pairs().filter(move |(name, _)| name == wanted).map(|(_, value)| value.into_owned());
    let login = format!("Basic {}", STANDARD.encode(format!("{USERNAME}:{PASSWORD}")));
    let known = match (request.authorization(), field("refresh_token").next()) {
        (None, None) => false,
        (Some(given), None) if given == login => true,
        (None, Some(token)) if token == IDENTITY_TOKEN && field("grant_type").eq(["refresh_token"]) => true,
        _ => return Response::new(401, ""),
    };
    let scopes = field("scope").collect::<Vec<_>>().join(" ");
    let scopes = scopes.split(' ').filter_map(|scope| scope.strip_prefix("repository:")?.split_once(':'));
    let access = scopes.filter(|(repository, _)| known || repository.starts_with("public/"));
    let access: Vec<_> = access.map(|(name, actions)| grant(name, if known { actions } else { "pull" })).collect();
    let name = if request.method == "POST" { "access_token" } else { "token" };
    Response::new(200, json!({name: sign(signer, &access), "expires_in": 300}).to_string())
}

fn grant(repository: &str, actions: &str) -> Value {
    json!({"type": "repository", "name": repository, "actions": actions.split(',').collect::<Vec<_>>()})
}

fn sign(signer: &Certificate, access: &[Value]) -> String {
    let certificate = STANDARD.encode(CertificateDer::from_pem_file(signer.file()).unwrap());
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
    let header = json!({"typ": "JWT", "alg": "ES256", "x5c": [certificate]});
    let claims = json!({"iss": NAME, "aud": NAME, "sub": USERNAME, "nbf": now, "exp": now + 300, "access": access});
    let signed = [header, claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let (key, random) = (PrivateKeyDer::from_pem_file(signer.key_file()).unwrap(), SystemRandom::new());
    let key = EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, key.secret_der(), &random).unwrap();
    format!("{signed}.{}", URL_SAFE_NO_PAD.encode(key.sign(&random, signed.as_bytes()).unwrap()))
}
