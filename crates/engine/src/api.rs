//! Requests to the API server, as bytes.

use std::{error::Error, fmt::Write as _, time::Duration};

use bytes::Bytes;
use flatplane_object::{Kind, Object, Selector};
use flatplane_plan::{ReadError, User};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, header};
use kube::client::Body;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio_util::task::AbortOnDropHandle;

/// Longer than the server's own limit for a request, so that the server's reason arrives first.
const TIMEOUT: Duration = Duration::from_secs(70);
/// How many objects a list asks for before their size is known. A provider's CRD can have a megabyte.
const FIRST_PAGE: usize = 32;
/// Later pages are of about this many bytes. The server's cost of a page grows with all that follows it.
const PAGE_BYTES: usize = 2 << 20;
const LARGEST_PAGE: usize = 500;
const UNRESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// A connection to an API server. Cheap to clone.
#[derive(Clone)]
pub struct Api {
    client: kube::Client,
    /// Sent with each request.
    headers: HeaderMap,
}

/// A request failed.
#[derive(Clone, Debug, Default, Deserialize, thiserror::Error)]
#[serde(default)]
#[error("{message}")]
pub struct ApiError {
    /// The HTTP status, or `None` if no answer came.
    pub(crate) code: Option<u16>,
    pub(crate) message: String,
    details: Details,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Details {
    name: String,
    kind: String,
}

/// Where the server keeps a kind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Resource {
    pub(crate) kind: Kind,
    pub(crate) plural: String,
    pub(crate) namespaced: bool,
}

/// One page of a list. The items stay unparsed.
#[derive(Deserialize)]
pub(crate) struct Page<'a> {
    #[serde(default)]
    pub(crate) metadata: PageMetadata,
    #[serde(borrow)]
    pub(crate) items: Option<Vec<&'a RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PageMetadata {
    pub(crate) resource_version: String,
    r#continue: String,
}

impl ApiError {
    pub(crate) fn unanswered(message: impl ToString) -> Self {
        Self { message: message.to_string(), ..Self::default() }
    }

    pub(crate) fn conflict(message: &str) -> Self {
        Self { code: Some(409), ..Self::unanswered(message) }
    }

    /// A request that was not sent, and is no race.
    pub(crate) fn withheld(message: &str) -> Self {
        Self { code: Some(423), ..Self::unanswered(message) }
    }

    /// Whether the user lacks the right. Admission control answers with the same status.
    pub(crate) fn is_denied(&self) -> bool {
        self.code == Some(403) && self.message.contains(" is forbidden: User ") && self.message.contains(" resource ")
    }

    /// Whether the request may have taken effect.
    pub(crate) fn is_unsettled(&self) -> bool {
        self.code.is_none_or(|code| code >= 500)
    }

    pub(crate) fn transport(error: &(dyn Error + 'static)) -> Self {
        let cause = std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error);
        Self::unanswered(format!("cannot reach the API server: {cause}"))
    }

    pub(crate) fn garbled(error: serde_json::Error) -> Self {
        Self::unanswered(format!("cannot read the API server's answer: {error}"))
    }

    /// Whether the server said that this object does not exist. A 404 for a path that is not served says nothing of
    /// the kind.
    pub(crate) fn is_absent(&self, resource: &Resource, name: &str) -> bool {
        self.code == Some(404)
            && self.details.name == name
            && (self.details.kind == resource.plural || self.details.kind == resource.kind.name())
    }
}

impl From<ApiError> for ReadError {
    fn from(error: ApiError) -> Self {
        Self::Failed(error.message)
    }
}

impl Api {
    /// Prepares a connection. Nothing is sent yet.
    pub fn new(mut config: kube::Config) -> Result<Self, kube::Error> {
        // A retry below the Executor could send a write after the lease was lost.
        config.default_retry = false;
        config.read_timeout = None;
        let agent = HeaderValue::from_static(concat!("flatplane/", env!("CARGO_PKG_VERSION")));
        config.headers.push((header::USER_AGENT, agent));
        kube::Client::try_from(config).map(|client| Self { client, headers: HeaderMap::new() })
    }

    /// The same connection, impersonating `user`.
    pub(crate) fn acting_as(&self, user: &User) -> Result<Self, ApiError> {
        let unfit =
            || ApiError { code: Some(400), ..ApiError::unanswered(format!("cannot impersonate {:?}", user.username)) };
        let mut fields = vec![("user".to_owned(), &user.username)];
        fields.extend(Some(&user.uid).filter(|uid| !uid.is_empty()).map(|uid| ("uid".to_owned(), uid)));
        fields.extend(user.groups.iter().map(|group| ("group".to_owned(), group)));
        for (key, values) in &user.extra {
            fields.extend(values.iter().map(|value| (format!("extra-{}", escape(key)), value)));
        }
        let mut headers = HeaderMap::new();
        for (field, text) in fields {
            // HTTP trims a value, which would make it somebody else's name, or with no name our own.
            let value = HeaderValue::from_str(text).ok().filter(|_| text.trim() == text && !user.username.is_empty());
            let name = HeaderName::try_from(format!("impersonate-{field}")).map_err(|_| unfit())?;
            headers.append(name, value.ok_or_else(unfit)?);
        }
        Ok(Self { client: self.client.clone(), headers })
    }

    /// Sends one request and returns the body of a successful answer as it arrives.
    pub(crate) async fn open(&self, method: Method, path: &str, body: Option<(&str, Bytes)>) -> Result<Body, ApiError> {
        let request = Request::builder().method(method).uri(path).header(header::ACCEPT, "application/json");
        let request = match body {
            Some((content_type, bytes)) => request.header(header::CONTENT_TYPE, content_type).body(bytes.into()),
            None => request.body(Body::from(Bytes::new())),
        };
        let mut request = request.map_err(ApiError::unanswered)?;
        request.headers_mut().extend(self.headers.clone());
        let response = within_time(self.client.send(request)).await?;
        let status = response.status();
        if status.is_success() {
            return Ok(response.into_body());
        }
        let bytes = within_time(response.into_body().collect_bytes()).await?;
        let error = serde_json::from_slice(&bytes).ok().filter(|error: &ApiError| !error.message.is_empty());
        let error = error.unwrap_or_else(|| ApiError::unanswered(format!("the API server answered {status}")));
        Err(ApiError { code: Some(status.as_u16()), ..error })
    }

    /// Sends one request and returns the whole body of a successful answer.
    pub(crate) async fn send(
        &self,
        method: Method,
        path: &str,
        body: Option<(&str, Bytes)>,
    ) -> Result<Bytes, ApiError> {
        within_time(self.open(method, path, body).await?.collect_bytes()).await
    }

    /// Reads a path.
    pub(crate) async fn get(&self, path: &str) -> Result<Bytes, ApiError> {
        patiently(|| self.send(Method::GET, path, None)).await
    }

    /// Reads a path that may not be served.
    pub(crate) async fn get_if_served(&self, path: &str) -> Result<Option<Bytes>, ApiError> {
        match self.get(path).await {
            Err(error) if error.code == Some(404) => Ok(None),
            other => other.map(Some),
        }
    }

    /// Lists the latest state page by page, and returns the resourceVersion of the list.
    pub(crate) async fn list(
        &self,
        resource: &Resource,
        selector: &Selector,
        mut each_page: impl FnMut(&[&RawValue]) -> Result<(), ApiError>,
    ) -> Result<String, ApiError> {
        let mut query = format!("{}?", resource.collection(selector.namespace.as_deref()));
        if !selector.labels.is_empty() {
            let terms: Vec<String> = selector.labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
            let _ = write!(query, "labelSelector={}&", escape(&terms.join(",")));
        }
        let mut bytes = self.get(&format!("{query}limit={FIRST_PAGE}")).await?;
        loop {
            let Page { metadata, items } = serde_json::from_slice(&bytes).map_err(ApiError::garbled)?;
            let items = items.unwrap_or_default();
            if metadata.r#continue.is_empty() {
                return each_page(&items).map(|()| metadata.resource_version);
            }
            let limit = (PAGE_BYTES * items.len().max(1) / bytes.len()).clamp(1, LARGEST_PAGE);
            let (api, path) = (self.clone(), format!("{query}limit={limit}&continue={}", escape(&metadata.r#continue)));
            // The server makes the next page while this one is read.
            let next = AbortOnDropHandle::new(tokio::spawn(async move { api.get(&path).await }));
            tokio::task::yield_now().await;
            each_page(&items)?;
            bytes = next.await.map_err(ApiError::unanswered)??;
        }
    }
}

/// Repeats a request that the server turned away as too busy, which it then did not act on.
pub(crate) async fn patiently<T, F: Future<Output = Result<T, ApiError>>>(
    mut request: impl FnMut() -> F,
) -> Result<T, ApiError> {
    for millis in [50, 100, 200, 400, 800, 1600, 3200] {
        match request().await {
            Err(error) if error.code == Some(429) => tokio::time::sleep(Duration::from_millis(millis)).await,
            other => return other,
        }
    }
    request().await
}

async fn within_time<T>(future: impl Future<Output = Result<T, kube::Error>>) -> Result<T, ApiError> {
    match tokio::time::timeout(TIMEOUT, future).await {
        Ok(result) => result.map_err(|error| ApiError::transport(&error)),
        Err(_) => Err(ApiError::unanswered(format!("the API server did not answer in {} s", TIMEOUT.as_secs()))),
    }
}

impl Resource {
    pub(crate) fn new(kind: Kind, plural: &str, namespaced: bool) -> Self {
        Self { kind, plural: plural.to_owned(), namespaced }
    }

    /// The path of the objects in `namespace`, or of all of them.
    pub(crate) fn collection(&self, namespace: Option<&str>) -> String {
        let base = group_path(&self.kind);
        match namespace.filter(|_| self.namespaced) {
            Some(namespace) => format!("{base}/namespaces/{}/{}", escape(namespace), self.plural),
            None => format!("{base}/{}", self.plural),
        }
    }

    /// The path of one object, unless no object can have this namespace and name.
    pub(crate) fn path(&self, namespace: Option<&str>, name: &str) -> Option<String> {
        let possible = is_segment(name) && (!self.namespaced || namespace.is_some_and(is_segment));
        possible.then(|| format!("{}/{}", self.collection(namespace), escape(name)))
    }

    /// Parses an object of this kind. The items of a built-in kind's list come without their type.
    pub(crate) fn parse(&self, bytes: &[u8]) -> Result<Object, ApiError> {
        let mut object: Object = serde_json::from_slice(bytes).map_err(ApiError::garbled)?;
        if object.text(&["kind"]).is_none() {
            object.set(&["apiVersion"], self.kind.api_version());
            object.set(&["kind"], self.kind.name());
        }
        Ok(object)
    }
}

/// The path of a kind's group and version.
pub(crate) fn group_path(kind: &Kind) -> String {
    match kind.group() {
        "" => format!("/api/{}", escape(kind.version())),
        group => format!("/apis/{}/{}", escape(group), escape(kind.version())),
    }
}

/// Whether `text` stays one segment of a path. The server decodes before it routes, so escaping is not enough.
pub(crate) fn is_segment(text: &str) -> bool {
    !matches!(text, "" | "." | "..") && !text.contains(['/', '%'])
}

pub(crate) fn escape(text: &str) -> PercentEncode<'_> {
    utf8_percent_encode(text, UNRESERVED)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_reach_another_path() {
        let pods = Resource::new(Kind::new("v1", "Pod"), "pods", true);
        assert_eq!(pods.path(Some("a"), "b?c d").unwrap(), "/api/v1/namespaces/a/pods/b%3Fc%20d");
        for (namespace, name) in
            [(Some("a"), "b/exec"), (Some("a"), ".."), (Some("a"), ""), (Some("a/b"), "c"), (None, "c")]
        {
            assert_eq!(pods.path(namespace, name), None, "{namespace:?} {name}");
        }
    }
}
