//! Requests that keep to the policy at every hop, and carry credentials no further than their own host.

mod failure;
pub(crate) mod tls;

use std::{sync::Arc, time::Duration};

use base64::{Engine, engine::general_purpose::STANDARD};
use bytes::Bytes;
use reqwest::{
    Client, Method, StatusCode, Url,
    header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue, LOCATION},
    redirect,
};

use crate::{Access, Credentials, Error, Host, Identity, Policy, Result, blocking, machine};

const CONNECT: Duration = Duration::from_secs(10);
const SILENCE: Duration = Duration::from_secs(30);
/// For a whole request: one for a manifest, a list or a token, and one for content.
const BRIEF: Duration = Duration::from_secs(60);
const BULK: Duration = Duration::from_secs(30 * 60);
const MAX_REDIRECTS: usize = 10;

#[derive(Clone)]
pub(crate) struct Http {
    pub(crate) policy: Arc<Policy>,
    clients: Arc<tokio::sync::Mutex<Option<Clients>>>,
}

#[derive(Clone)]
struct Clients {
    /// Follow the proxy variables. They would lead a request for this machine to the proxy's, so that goes direct.
    proxied: Client,
    direct: Client,
}

#[derive(Clone)]
pub(crate) struct Request {
    pub(crate) method: Method,
    pub(crate) url: Url,
    pub(crate) accept: &'static str,
    pub(crate) authorization: Option<HeaderValue>,
    /// With its media type.
    pub(crate) body: Option<(&'static str, Bytes)>,
    pub(crate) bulk: bool,
}

impl Request {
    pub(crate) fn new(method: Method, url: Url) -> Self {
        Self { method, url, accept: "*/*", authorization: None, body: None, bulk: false }
    }
}

pub(crate) struct Response {
    inner: reqwest::Response,
    /// The host that answered.
    pub(crate) host: Host,
    /// Whether no redirect led away from the host that was asked.
    pub(crate) at_home: bool,
}

impl Http {
    pub(crate) fn new(policy: Policy) -> Self {
        Self { policy: Arc::new(policy), clients: Arc::default() }
    }

    pub(crate) fn identity(&self, host: &Host, access: &Access) -> Identity {
        self.extend(&Identity::default(), host, access)
    }

    /// Adds to an identity all that decides what a caller can get from a host.
    pub(crate) fn extend(&self, identity: &Identity, host: &Host, access: &Access) -> Identity {
        let insecure = if self.policy.insecure.contains(host) { "insecure" } else { "" };
        let opt_in = self.policy.opt_in(access).map(Host::to_string).unwrap_or_default();
        let [kind, username, secret] = match access.keychain.get(host) {
            Some(Credentials::Basic { username, password }) => ["basic", username, password],
            Some(Credentials::IdentityToken(token)) => ["token", "", token],
            // The machine's logins are everybody's, whatever they are today.
            None => ["machine", "", ""],
        };
        identity.and(&[&host.to_string(), insecure, &opt_in, kind, username, secret])
    }

    /// Sends a request and follows its redirects.
    pub(crate) async fn send(&self, mut request: Request, access: &Access) -> Result<Response> {
        let home = Host::of(&request.url)?;
        let mut at_home = true;
        for _ in 0..=MAX_REDIRECTS {
            let host = Host::of(&request.url)?;
            self.policy.check(&request.url, access)?;
            at_home &= host == home;
            if !at_home {
                request.authorization = None;
                // A body may be a secret too.
                if request.body.is_some() {
                    return Err(Error::protocol(&home, format!("it redirects an upload to {host}")));
                }
            }
            let inner = self.hop(&request, &host, access).await?;
            let redirected = matches!(inner.status().as_u16(), 301..=303 | 307 | 308);
            let response = Response { inner, host, at_home };
            if !redirected {
                return Ok(response);
            }
            request.url = response.location()?;
        }
        Err(Error::protocol(&home, format!("it redirects more than {MAX_REDIRECTS} times")))
    }

    async fn hop(&self, request: &Request, host: &Host, access: &Access) -> Result<reqwest::Response> {
        let Clients { proxied, direct } = self.clients().await?;
        let client = if host.is_loopback() { direct } else { proxied };
        let mut builder = client.request(request.method.clone(), request.url.clone()).header(ACCEPT, request.accept);
        builder = builder.header("user-agent", &self.policy.user_agent);
        if let Some(authorization) = &request.authorization {
            builder = builder.header(AUTHORIZATION, authorization);
        }
        if let Some((media_type, body)) = &request.body {
            builder = builder.header(CONTENT_TYPE, *media_type).header("content-length", body.len()).body(body.clone());
        }
        let sent = builder.timeout(if request.bulk { BULK } else { BRIEF }).send().await;
        match sent.map_err(|error| failure::explain(host, error)) {
            Err(Error::NotHttps { host }) if !self.policy.allow_opt_in && access.plain_http.as_ref() == Some(&host) => {
                // Unless the operator has listed it, in which case the caller may go on in plain HTTP.
                let listed = self.policy.insecure.contains(&host);
                Err(if listed { Error::NotHttps { host } } else { Error::OptInForbidden { host } })
            }
            Err(error @ Error::UnknownAuthority { .. }) => {
                // The next request reads the bundles again, so that adding to one needs no restart.
                *self.clients.lock().await = None;
                Err(error)
            }
            sent => sent,
        }
    }

    async fn clients(&self) -> Result<Clients> {
        let mut clients = self.clients.lock().await;
        if let Some(clients) = &*clients {
            return Ok(clients.clone());
        }
        let policy = Arc::clone(&self.policy);
        Ok(clients.insert(blocking(move || Clients::new(&policy)).await??).clone())
    }

    pub(crate) async fn download(&self, url: &Url, access: &Access, limit: u64) -> Result<Bytes> {
        let host = Host::of(url)?;
        let what = format!("{}://{host}{}", url.scheme(), url.path());
        let in_url = !url.username().is_empty() || url.password().is_some();
        let mut request = Request { bulk: true, ..Request::new(Method::GET, url.clone()) };
        // The caller's own are sent unasked, since many servers hide what is private behind a 404.
        request.authorization = access.keychain.get(&host).filter(|_| !in_url).and_then(basic);
        let mut response = self.send(request.clone(), access).await?;
        if response.status() == StatusCode::UNAUTHORIZED
            && response.at_home
            && !in_url
            && request.authorization.is_none()
        {
            request.authorization = machine::credentials(&host).await?.as_ref().and_then(basic);
            if request.authorization.is_some() {
                response = self.send(request.clone(), access).await?;
            }
        }
        if response.is_refusal() {
            return Err(refusal(&host, what, in_url || request.authorization.is_some()));
        }
        let response = response.success(&what).await?;
        // Any other success, such as 202 or 206, comes with a body that is not the file, or not all of it.
        if response.status() != StatusCode::OK {
            return Err(Error::protocol(&response.host, format!("{} for {what}", response.status())));
        }
        response.bytes(&what, limit).await
    }
}

impl Clients {
    fn new(policy: &Policy) -> Result<Self> {
        let tls = tls::configuration(policy.ca_bundle.as_deref())?;
        let builder = || {
            let builder = flatplane_process::http_client().tls_backend_preconfigured(tls.clone());
            builder.redirect(redirect::Policy::none()).connect_timeout(CONNECT).read_timeout(SILENCE)
        };
        let build = |builder: reqwest::ClientBuilder| builder.build().map_err(|error| tls::unusable(&error));
        Ok(Self { proxied: build(builder())?, direct: build(builder().no_proxy())? })
    }
}

impl Response {
    pub(crate) fn status(&self) -> StatusCode {
        self.inner.status()
    }

    pub(crate) fn headers(&self) -> &HeaderMap {
        self.inner.headers()
    }

    pub(crate) fn url(&self) -> &Url {
        self.inner.url()
    }

    /// Whether the host that was asked wants credentials, or better ones. No other host's wish counts.
    pub(crate) fn is_refusal(&self) -> bool {
        self.at_home && matches!(self.status(), StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)
    }

    pub(crate) fn location(&self) -> Result<Url> {
        let location = self.headers().get(LOCATION).and_then(|value| self.url().join(value.to_str().ok()?).ok());
        location.ok_or_else(|| Error::protocol(&self.host, "it gives no valid Location"))
    }

    /// Turns every status but a success into an error about `what`.
    pub(crate) async fn success(self, what: &str) -> Result<Self> {
        let (host, status) = (self.host.clone(), self.status());
        match status.as_u16() {
            200..=299 => Ok(self),
            404 | 410 => Err(Error::NotFound { what: what.to_owned() }),
            408 | 429 | 500.. => Err(Error::Unreachable { host, reason: format!("it answers {status}") }),
            _ => {
                let code = self.bytes(what, 64 << 10).await.ok().and_then(|body| failure::code(&body));
                let code = code.map(|code| format!(" ({code})")).unwrap_or_default();
                Err(Error::protocol(&host, format!("{status}{code} for {what}")))
            }
        }
    }

    pub(crate) async fn chunk(&mut self) -> Result<Option<Bytes>> {
        self.inner.chunk().await.map_err(|error| failure::explain(&self.host, error))
    }

    pub(crate) async fn bytes(mut self, what: &str, limit: u64) -> Result<Bytes> {
        let mut body = Vec::new();
        while let Some(chunk) = self.chunk().await? {
            if (body.len() + chunk.len()) as u64 > limit {
                return Err(Error::TooLarge { what: what.to_owned(), limit });
            }
            body.extend_from_slice(&chunk);
        }
        Ok(body.into())
    }
}

pub(crate) async fn credentials(host: &Host, access: &Access) -> Result<Option<Credentials>> {
    match access.keychain.get(host) {
        Some(credentials) => Ok(Some(credentials.clone())),
        None => machine::credentials(host).await,
    }
}

pub(crate) fn refusal(host: &Host, what: String, with_credentials: bool) -> Error {
    let host = host.clone();
    if with_credentials { Error::CredentialsRefused { host, what } } else { Error::NeedsCredentials { host, what } }
}

pub(crate) fn basic(credentials: &Credentials) -> Option<HeaderValue> {
    let Credentials::Basic { username, password } = credentials else { return None };
    secret_header(&format!("Basic {}", STANDARD.encode(format!("{username}:{password}"))))
}

pub(crate) fn secret_header(text: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_str(text).ok()?;
    value.set_sensitive(true);
    Some(value)
}
