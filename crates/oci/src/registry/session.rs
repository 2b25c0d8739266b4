//! Getting a request accepted: finding the scheme that a registry speaks, meeting its challenge, renewing its token.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use reqwest::{Method, StatusCode, Url, header::HeaderValue};
use serde::Deserialize;
use tokio::time::Instant;

use super::{Repository, challenge::Challenge};
use crate::{
    Credentials, Error, Identity, Result,
    http::{self, Request, Response},
};

const MAX_SESSIONS: usize = 1024;
const MAX_TOKEN_BYTES: u64 = 256 << 10;
/// What the protocol says of a token that does not say.
const DEFAULT_TOKEN_LIFE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub(super) enum Action {
    Pull,
    Push,
}

/// What last worked, by caller, repository and action. A session that fails is forgotten.
#[derive(Clone, Default)]
pub(crate) struct Sessions(Arc<Mutex<HashMap<Identity, Session>>>);

#[derive(Clone, Default)]
struct Session {
    plain: bool,
    challenge: Option<Challenge>,
    pass: Option<Pass>,
}

#[derive(Clone)]
struct Pass {
    header: HeaderValue,
    with_credentials: bool,
    issued: Instant,
    life: Duration,
}

impl Action {
    fn scope(self, repository: &str) -> String {
        match self {
            Self::Pull => format!("repository:{repository}:pull"),
            Self::Push => format!("repository:{repository}:pull,push"),
        }
    }
}

impl Repository {
    /// Sends a request with what the registry asks for. A refusal is an error; any other status is the caller's.
    pub(super) async fn send(&self, request: Request, action: Action) -> Result<Response> {
        // The registry may name another host for a next page or an upload, which gets nothing of ours.
        if !self.host.serves(&request.url) {
            return self.http.send(request, &self.access).await;
        }
        let scope = action.scope(&self.name);
        let key = self.http.identity(&self.host, &self.access).and(&[&scope]);
        let mut session = self.sessions.0.lock().get(&key).cloned().unwrap_or_default();
        let result = self.authorised(request, &scope, &mut session).await;
        let mut sessions = self.sessions.0.lock();
        if sessions.len() >= MAX_SESSIONS {
            sessions.clear();
        }
        // A server that has taken up TLS answers plain HTTP with a 400.
        if result.as_ref().is_ok_and(|response| response.status() != StatusCode::BAD_REQUEST) {
            sessions.insert(key, session);
        } else {
            sessions.remove(&key);
        }
        result
    }

    async fn authorised(&self, mut request: Request, scope: &str, session: &mut Session) -> Result<Response> {
        let expired = session.pass.take_if(|pass| pass.issued.elapsed() >= pass.life).is_some();
        if let Some(challenge) = session.challenge.as_ref().filter(|_| expired) {
            session.pass = Some(self.meet(challenge, scope).await?);
        }
        let mut renewed = false;
        loop {
            request.authorization = session.pass.as_ref().map(|pass| pass.header.clone());
            let response = self.either_scheme(request.clone(), &mut session.plain).await?;
            if !response.is_refusal() {
                return Ok(response);
            }
            let refused = session.pass.take();
            let refusal = self.refusal(refused.as_ref().is_some_and(|pass| pass.with_credentials));
            // Some registries answer a stale token with a 403 and no challenge, so the earlier one serves.
            session.challenge = Challenge::find(response.headers()).or(session.challenge.take());
            let Some(challenge) = session.challenge.as_ref().filter(|_| !renewed) else { return Err(refusal) };
            let pass = self.meet(challenge, scope).await?;
            renewed = refused.is_some();
            if refused.is_some_and(|refused| refused.header == pass.header) {
                return Err(refusal);
            }
            session.pass = Some(pass);
        }
    }

    /// Tries HTTPS first, and plain HTTP only if that is permitted and no TLS server answers.
    async fn either_scheme(&self, request: Request, plain: &mut bool) -> Result<Response> {
        let mut fallback = request.clone();
        fallback.url = self.host.url("http", request.url.path())?;
        fallback.url.set_query(request.url.query());
        if !*plain {
            let permitted = self.http.policy.check(&fallback.url, &self.access).is_ok();
            match self.http.send(request, &self.access).await {
                Err(Error::NotHttps { host } | Error::Unreachable { host, .. }) if permitted && host == self.host => {}
                result => return result,
            }
        }
        let response = self.http.send(fallback, &self.access).await?;
        if !*plain && response.status() == StatusCode::BAD_REQUEST && response.at_home {
            // So it does speak TLS, and failed at that just now.
            return Err(Error::Unreachable { host: self.host.clone(), reason: "the connection failed".to_owned() });
        }
        *plain = true;
        Ok(response)
    }

    async fn meet(&self, challenge: &Challenge, scope: &str) -> Result<Pass> {
        let credentials = http::credentials(&self.host, &self.access).await?;
        let (with_credentials, issued) = (credentials.is_some(), Instant::now());
        let (header, life) = match challenge {
            Challenge::Basic => {
                let header = credentials.as_ref().and_then(http::basic);
                (header.ok_or_else(|| self.refusal(with_credentials))?, Duration::MAX)
            }
            Challenge::Bearer { realm, service, scope: asked } => {
                let scopes = asked.iter().flat_map(|asked| asked.split_whitespace()).chain([scope]).collect();
                let realm = self.host.url("https", "/")?.join(realm);
                let realm = realm.map_err(|_| Error::protocol(&self.host, "its token realm is not a URL"))?;
                self.token(token_request(realm, service.as_deref(), scopes, credentials.as_ref()), with_credentials)
                    .await?
            }
        };
        Ok(Pass { header, with_credentials, issued, life })
    }

    async fn token(&self, request: Request, with_credentials: bool) -> Result<(HeaderValue, Duration)> {
        #[derive(Deserialize)]
        struct Answer {
            token: Option<String>,
            access_token: Option<String>,
            expires_in: Option<serde_json::Value>,
        }
        let response = self.http.send(request, &self.access).await?;
        if matches!(response.status().as_u16(), 400 | 401 | 403) {
            return Err(self.refusal(with_credentials));
        }
        let what = format!("the token for {self}");
        let body = response.success(&what).await?.bytes(&what, MAX_TOKEN_BYTES).await?;
        let invalid = || Error::protocol(&self.host, format!("{what} is not valid"));
        let answer: Answer = serde_json::from_slice(&body).map_err(|_| invalid())?;
        let token = answer.token.into_iter().chain(answer.access_token).find(|token| !token.is_empty());
        let header = token.and_then(|token| http::secret_header(&format!("Bearer {token}"))).ok_or_else(invalid)?;
        let life = answer.expires_in.and_then(|life| life.as_u64()).map_or(DEFAULT_TOKEN_LIFE, Duration::from_secs);
        // It must still be good when it arrives.
        Ok((header, life - life / 10))
    }

    fn refusal(&self, with_credentials: bool) -> Error {
        http::refusal(&self.host, self.to_string(), with_credentials)
    }
}

fn token_request(
    mut realm: Url,
    service: Option<&str>,
    scopes: BTreeSet<&str>,
    login: Option<&Credentials>,
) -> Request {
    let service = service.map(|service| ("service", service));
    let Some(Credentials::IdentityToken(token)) = login else {
        realm.query_pairs_mut().extend_pairs(service).extend_pairs(scopes.iter().map(|scope| ("scope", scope)));
        return Request { authorization: login.and_then(http::basic), ..Request::new(Method::GET, realm) };
    };
    let scope = Vec::from_iter(scopes).join(" ");
    let fields =
        [("grant_type", "refresh_token"), ("refresh_token", token), ("client_id", "flatplane"), ("scope", &scope)];
    // A form is encoded as a query is.
    let mut form = realm.clone();
    form.query_pairs_mut().clear().extend_pairs(fields).extend_pairs(service);
    let body = ("application/x-www-form-urlencoded", form.query().unwrap_or_default().to_owned().into());
    Request { body: Some(body), ..Request::new(Method::POST, realm) }
}
