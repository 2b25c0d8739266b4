//! One call of a function, through the API server's proxy for Services.

use std::time::Duration;

use flatplane_object::{Kind, Map};
use http::{Method, Request, StatusCode, header::CONTENT_TYPE};
use serde_json::Value;

use crate::{
    Error, Namespace, Result, explain,
    function::{self, flags},
    state,
};

/// Posts `data`, or with none sends a GET, and returns the body of a good answer.
pub async fn call(at: &Namespace, name: &str, data: &str) -> Result<Vec<u8>> {
    match send(at, name, data).await {
        Ok(body) => Ok(body),
        Err(error) => Err(with_reason(at, name, error).await),
    }
}

async fn send(at: &Namespace, name: &str, data: &str) -> Result<Vec<u8>> {
    let services = Kind::new("v1", "Service");
    let service = at.get(&services, name).await?;
    if service.label("function") != Some(name) {
        return Err(format!("the Service {name} is not a function's").into());
    }
    let port = flags::part(service.items(&["spec", "ports"]).first());
    let port = port.text(&["name"]).map_or_else(|| flags::port_numbers(&port).0.to_string(), str::to_owned);
    let is_json = serde_json::from_str::<Map>(data).is_ok();
    let media_type = if is_json { "application/json" } else { "application/x-www-form-urlencoded" };
    let mut request = Request::builder()
        .uri(format!("{}/{name}:{port}/proxy/", at.requests(&services).url_path))
        .header("event-id", std::iter::repeat_with(fastrand::alphanumeric).take(16).collect::<String>())
        .header("event-type", media_type)
        .header("event-time", format!("{:.0}", jiff::Timestamp::now()))
        .header("event-namespace", "cli.kubeless.io");
    if !data.is_empty() {
        request = request.method(Method::POST).header(CONTENT_TYPE, media_type);
    }
    let request = request.body(data.as_bytes().to_vec().into()).map_err(|error| explain(&error))?;

    let broken = |error: kube::Error| format!("the call broke off: {}", explain(&error));
    let (head, body) = at.client.send(request).await.map_err(broken)?.into_parts();
    let body = body.collect_bytes().await.map_err(broken)?.to_vec();
    if head.status.is_success() {
        return Ok(body);
    }
    let meaning =
        if head.status == StatusCode::REQUEST_TIMEOUT { " (the function's timeout was exceeded)" } else { "" };
    let text = format!("the call failed with {}{meaning}: {}", head.status, message(&body));
    Err(text.trim_end_matches([':', ' ', '\n']).into())
}

/// A failure's body, or the message in it if the API server wrote it.
fn message(body: &[u8]) -> String {
    let status = flags::part(serde_json::from_slice::<Value>(body).ok().as_ref());
    let message = status.text(&["message"]).filter(|_| status.text(&["kind"]) == Some("Status"));
    message.map_or_else(|| String::from_utf8_lossy(body).into_owned(), str::to_owned)
}

/// Adds what the Function says. A caller need not have the right to read that.
async fn with_reason(at: &Namespace, name: &str, error: Error) -> Error {
    let kind = function::kind();
    let Ok(found) = tokio::time::timeout(Duration::from_secs(10), at.get(&kind, name)).await else { return error };
    match found {
        Ok(found) if state::is_ready(&found) => error,
        Ok(found) => {
            let why = state::trouble(&found).map(|it| state::said(&it)).unwrap_or_default();
            format!("{error}\nThe function is not ready. {why}").into()
        }
        Err(cause) if error == at.absent(&Kind::new("v1", "Service"), name) => cause,
        Err(_) => error,
    }
}
