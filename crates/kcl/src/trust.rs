//! What one step may use: whose credentials, and where plain HTTP.

use flatplane_oci::{Access, Credentials, Error, Host, Policy, Url};

use crate::{Spec, address::UserInfo, error::Problem, lookup::Lookup};

pub(crate) struct Trust {
    access: Access,
    /// `None` for inline code and for files.
    source_host: Option<Host>,
}

impl Trust {
    pub(crate) fn new(spec: &Spec, source: Option<&Lookup>) -> Result<Self, Problem> {
        let source_host = source.and_then(Lookup::host);
        // A source that spells out an unencrypted scheme needs no annotation. A dependency cannot grant itself that.
        let is_plain = source.and_then(Lookup::url).is_some_and(|(url, _)| matches!(url.scheme(), "http" | "git"));
        let plain_http = source_host.clone().filter(|_| spec.allow_insecure_source || is_plain);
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
        Ok(Self { access, source_host })
    }

    /// A URL brings its own user.
    pub(crate) fn access(&self, lookup: &Lookup) -> Access {
        lookup.url().map_or_else(|| self.access.clone(), |(url, user)| with_user(&self.access, url, user))
    }

    /// Replaces the advice on plain HTTP, which knows nothing of the annotation.
    pub(crate) fn advise(&self, problem: Problem, lookup: &Lookup, policy: &Policy) -> Problem {
        let Problem::Remote(error) = &problem else { return problem };
        let is_source = |host| Some(host) == self.source_host.as_ref();
        // Port 80 is not tried to find out, since that would be a request which nobody permitted.
        let untried = error.may_need_plain_http().filter(|host| {
            let was_tried =
                policy.insecure.contains(host) || policy.allow_opt_in && self.access.plain_http.as_ref() == Some(host);
            matches!(lookup, Lookup::Oci(reference) if reference.host == **host) && !was_tried
        });
        match (error.needs_plain_http(), untried) {
            (Some(host), _) if is_source(host) => Problem::InsecureSource(host.clone()),
            (Some(host), _) => Problem::InsecureDependency(host.clone()),
            (_, Some(host)) if is_source(host) && policy.allow_opt_in => Problem::PerhapsInsecureSource(error.clone()),
            (_, Some(host)) => Problem::PerhapsInsecure(error.clone(), host.clone()),
            (None, None) => problem,
        }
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

#[cfg(test)]
mod tests {
    use super::*;

    /// A test cannot listen on ports 80 and 443, so the failures are made by hand.
    #[test]
    fn silence_from_a_registry_with_no_port_suggests_plain_http() {
        const REFUSED: &str = "the connection was refused";
        let (annotation, flag) = (Some("set the annotation krm.kcl.dev/"), Some("pass --insecure-registry "));
        let lookup = |host| Lookup::Oci(format!("{host}/m:1").parse().unwrap());
        let forbidding = Policy { allow_opt_in: false, ..Policy::default() };
        let listing = Policy { insecure: vec!["own.test".parse().unwrap()], ..Policy::default() };
        for (host, reason, allow_insecure_source, policy, expected) in [
            ("own.test", REFUSED, false, &Policy::default(), annotation),
            ("own.test", "it did not answer in time", false, &Policy::default(), annotation),
            ("own.test", REFUSED, true, &forbidding, flag),
            ("other.test", REFUSED, true, &Policy::default(), flag),
            ("own.test", REFUSED, true, &Policy::default(), None),
            ("own.test", REFUSED, false, &listing, None),
            ("own.test", "it answers 503", false, &Policy::default(), None),
            ("other.test:5000", REFUSED, false, &Policy::default(), None),
        ] {
            let spec = Spec { allow_insecure_source, ..Spec::default() };
            let trust = Trust::new(&spec, Some(&lookup("own.test"))).unwrap();
            let error = Error::Unreachable { host: host.parse().unwrap(), reason: reason.to_owned() };
            let text = trust.advise(error.clone().into(), &lookup(host), policy).to_string();
            let advice = text.strip_prefix(&error.to_string()).unwrap();
            assert!(expected.map_or(advice.is_empty(), |expected| advice.contains(expected)), "{host}: {text}");
        }
    }
}
