//! What one caller may use: its credentials by host, and its permission for plain HTTP.

use std::{collections::BTreeMap, fmt, sync::Arc};

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use ring::digest::{Context, SHA256};
use serde::Deserialize;
use serde_json::Value;

use crate::{Error, Host, Result};

/// A login.
#[derive(Clone, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Credentials {
    Basic {
        username: String,
        password: String,
    },
    /// An OAuth 2 refresh token, which a registry's token service trades for access.
    IdentityToken(String),
}

impl Credentials {
    /// A user's name and password.
    pub fn basic(username: impl Into<String>, password: impl Into<String>) -> Self {
        Self::Basic { username: username.into(), password: password.into() }
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Credentials(..)")
    }
}

/// Credentials by host. Cheap to clone.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Keychain(Arc<BTreeMap<Host, Credentials>>);

impl Keychain {
    /// Reads a pull secret's `.dockerconfigjson` or `.dockercfg`. A credential helper named there is never run.
    pub fn from_docker_config(json: &[u8]) -> Result<Self> {
        let mut keychain = Self::default();
        for (host, login) in logins(&parse_config(json)?) {
            if let Some(credentials) = read_login(&host, login)? {
                keychain.insert(host, credentials);
            }
        }
        Ok(keychain)
    }

    /// Sets the credentials of a host, in place of any before.
    pub fn insert(&mut self, host: Host, credentials: Credentials) {
        Arc::make_mut(&mut self.0).insert(host, credentials);
    }

    /// Adds the credentials of `later`, which win.
    pub fn merge(&mut self, later: &Self) {
        later.0.iter().for_each(|(host, credentials)| self.insert(host.clone(), credentials.clone()));
    }

    /// The credentials of exactly this host and port.
    pub fn get(&self, host: &Host) -> Option<&Credentials> {
        self.0.get(host)
    }
}

/// Its errors say where, never what: serde's own would quote a secret.
pub(crate) fn parse_config(json: &[u8]) -> Result<Value> {
    match serde_json::from_slice(json) {
        Ok(config @ Value::Object(_)) => Ok(config),
        Ok(_) => Err(Error::DockerConfig("it is not a JSON object".to_owned())),
        Err(error) => Err(Error::DockerConfig(format!("bad JSON at line {}, column {}", error.line(), error.column()))),
    }
}

pub(crate) fn entries(config: &Value) -> impl Iterator<Item = (&String, &Value)> {
    config.get("auths").unwrap_or(config).as_object().into_iter().flatten().filter(|(_, login)| login.is_object())
}

pub(crate) fn logins(config: &Value) -> impl Iterator<Item = (Host, &Value)> {
    entries(config).filter_map(|(server, login)| Some((server.parse().ok()?, login)))
}

pub(crate) fn read_login(host: &impl fmt::Display, login: &Value) -> Result<Option<Credentials>> {
    #[derive(Deserialize)]
    struct Login {
        auth: Option<String>,
        username: Option<String>,
        password: Option<String>,
        identitytoken: Option<String>,
    }
    let invalid = |rule| Error::DockerConfig(format!("in the entry for {host}, {rule}"));
    let login = Login::deserialize(login).map_err(|_| invalid("a field is not a string"))?;
    let given = |field: Option<String>| field.filter(|text| !text.is_empty());
    if let Some(token) = given(login.identitytoken) {
        return Ok(Some(Credentials::IdentityToken(token)));
    }
    let Some(auth) = given(login.auth) else {
        return Ok(
            given(login.password).map(|password| Credentials::basic(login.username.unwrap_or_default(), password))
        );
    };
    let decoded = STANDARD_NO_PAD.decode(auth.replace(['=', '\n', '\r'], "")).ok();
    let decoded = decoded.and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or_default();
    let (username, password) = decoded.split_once(':').ok_or_else(|| invalid("auth is not USER:PASSWORD in base64"))?;
    Ok(Some(Credentials::basic(username, password)))
}

/// What one caller may use, for one step.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Access {
    /// For a host that is not in it, the machine's own logins are used.
    pub keychain: Keychain,
    /// The one host to which this caller permits plain HTTP.
    pub plain_http: Option<Host>,
}

/// Who is asking. What one identity was told is never told to another. The default is for what needs no access.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Identity(pub(crate) [u8; 32]);

impl Identity {
    /// This identity, narrowed by more text.
    pub(crate) fn and(&self, parts: &[&str]) -> Self {
        let mut hasher = Context::new(&SHA256);
        hasher.update(&self.0);
        for part in parts {
            hasher.update(&(part.len() as u64).to_be_bytes());
            hasher.update(part.as_bytes());
        }
        let mut hash = [0; 32];
        hash.copy_from_slice(hasher.finish().as_ref());
        Self(hash)
    }
}

impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Identity(..)")
    }
}
