//! What one step may use: whose credentials, and where plain HTTP.

use flatplane_oci::{Access, Credentials, Error, Host, Policy, Url};

use crate::{Spec, address::UserInfo, error::Problem, lookup::Lookup};

pub(crate) struct Trust {
    access: Access,
    /// `None` for inline code and for files.
    pub(crate) source_host: Option<Host>,
    source: Option<Lookup>,
}

impl Trust {
    pub(crate) fn new(spec: &Spec, source: Option<&Lookup>) -> Result<Self, Problem> {
        let source_host = source.and_then(Lookup::host);
        let plain_http = source_host.clone().filter(|_| spec.allow_insecure_source);
        let mut access = Access { keychain: spec.keychain.clone(), plain_http };
        if let Some(login) =
            spec.login.as_ref().filter(|login| !login.username.is_empty() || !login.password.is_empty())
        {
            let invalid =
                |_| Problem::Address("the url of the credentials must be HOST, HOST:PORT or a URL".to_owned());
            let host = match login.url.trim() {
                "" => source_host.clone(),
                url => Some(url.parse().map_err(invalid)?),
            };
            if let Some(host) = host {
                access.keychain.insert(host, Credentials::basic(&login.username, &login.password));
            }
        }
        Ok(Self { access, source_host, source: source.cloned() })
    }

    /// A URL brings its own user. The source's also brings its own permission, if it starts with `http://`.
    pub(crate) fn access(&self, lookup: &Lookup) -> Access {
        let Some((url, user)) = lookup.url() else { return self.access.clone() };
        let mut access = with_user(&self.access, url, user);
        if url.scheme() == "http" && (user.is_some() || self.source.as_ref() == Some(lookup)) {
            access.plain_http = Host::of(url).ok();
        }
        access
    }
}

pub(crate) fn with_user(access: &Access, url: &Url, user: Option<&UserInfo>) -> Access {
    let mut access = access.clone();
    if let (Ok(host), Some(user)) = (Host::of(url), user) {
        access.keychain.insert(host, Credentials::basic(&user.username, &user.password));
    }
    access
}

/// The URL to try after `error` has said that the server speaks plain HTTP, if that is permitted.
pub(crate) fn without_tls(policy: &Policy, access: &Access, url: &Url, error: Error) -> Result<Url, Error> {
    let mut plain = url.clone();
    plain.set_scheme("http").map_err(|()| error.clone())?;
    match policy.check(&plain, access) {
        Err(Error::PlainHttp { .. }) => Err(error),
        verdict => verdict.map(|()| plain),
    }
}
