//! The entries of pull secrets, matched to an image as the kubelet matches them.

use crate::{
    Credentials, Host, Keychain, Reference, Result,
    credentials::{entries, parse_config, read_login},
};

/// Logins under keys that may have a path, or `*` in their host.
#[derive(Debug, Default)]
pub struct Logins(Vec<(Scope, Credentials)>);

#[derive(Debug)]
struct Scope {
    host: String,
    /// Empty, or ends in a slash.
    path: String,
}

impl Logins {
    /// Adds those of a `.dockerconfigjson` or `.dockercfg`. Of two with one key, the earlier counts.
    pub fn add(&mut self, json: &[u8]) -> Result<()> {
        for (key, login) in entries(&parse_config(json)?) {
            if let Some(scope) = Scope::parse(key)
                && let Some(credentials) = read_login(&scope.host, login)?
            {
                self.0.push((scope, credentials));
            }
        }
        Ok(())
    }

    /// For the image's host, the login with the longest path, and then the most exact host. Other hosts, which may
    /// be its mirrors, get theirs only by their exact names.
    pub fn for_image(&self, image: &Reference) -> Keychain {
        let mut keychain = Keychain::default();
        for (scope, credentials) in self.0.iter().rev() {
            if let Some(host) = scope.host.parse().ok().filter(|host| *host != image.host) {
                keychain.insert(host, credentials.clone());
            }
        }
        let matching = self.0.iter().rev().filter(|(scope, _)| scope.covers(image));
        let exactness = |scope: &Scope| (scope.path.len(), !scope.host.contains('*'), scope.host.len());
        if let Some((_, credentials)) = matching.max_by_key(|(scope, _)| exactness(scope)) {
            keychain.insert(image.host.clone(), credentials.clone());
        }
        keychain
    }
}

impl Scope {
    fn parse(key: &str) -> Option<Self> {
        let bare = key.split_once("://").map_or(key, |(_, rest)| rest).trim();
        let (host, path) = bare.split_once('/').unwrap_or((bare, ""));
        let mut parts = path.split('/').filter(|part| !part.is_empty()).peekable();
        parts.next_if(|part| matches!(*part, "v1" | "v2"));
        let path = parts.flat_map(|part| [part, "/"]).collect();
        if !host.contains('*') {
            return Some(Self { host: host.parse::<Host>().ok()?.to_string(), path });
        }
        // `*.io` would give the password to whoever registers a domain.
        let has_domain = host.rsplit('.').take(2).all(|label| !label.contains('*'));
        let is_host = host.replace('*', "x").parse::<Host>().is_ok();
        (has_domain && is_host).then(|| Self { host: host.trim_end_matches(":443").to_ascii_lowercase(), path })
    }

    fn covers(&self, image: &Reference) -> bool {
        let host = image.host.to_string();
        let (patterns, labels) = (self.host.split('.'), host.split('.'));
        let fits = |(pattern, label): (&str, &str)| match pattern.split_once('*') {
            Some((start, end)) => label.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
            None => pattern == label,
        };
        patterns.clone().count() == labels.clone().count()
            && patterns.zip(labels).all(fits)
            && format!("{}/", image.repository).starts_with(&self.path)
    }
}
