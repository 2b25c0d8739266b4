//! NATS: a durable JetStream consumer where a stream covers the subject, and else a core queue subscription.

mod buffer;
mod durable;
mod link;
pub(crate) mod subject;

use std::time::Duration;

use async_nats::{ConnectOptions, HeaderMap, ServerAddr};
use bytes::Bytes;
use futures::StreamExt;
use percent_encoding::percent_decode_str;
use url::Url;

use self::{buffer::Buffer, durable::Durable, link::Link};
use crate::{
    Error, NatsSettings, Secret,
    courier::Courier,
    settings::{NATS_URL, TlsFiles, given},
};

/// How often a core subscription looks for a stream that was made after it.
const RECHECK: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub(crate) struct Nats {
    /// Without credentials, since the client logs them.
    servers: Vec<ServerAddr>,
    name: String,
    login: Option<Login>,
    files: TlsFiles,
}

#[derive(Debug)]
enum Login {
    Token(Secret),
    Password(Secret, Secret),
}

impl Nats {
    pub(crate) fn new(settings: &NatsSettings) -> Result<Self, Error> {
        // The text is not shown, since it may hold a password.
        let invalid = || {
            let form = "nats://HOST:PORT or tls://HOST:PORT, or several with commas between";
            Error::Invalid(format!("NATS_URL must be {form}, and a password in it must be percent-encoded"))
        };
        let decoded = |text: &str| Secret(percent_decode_str(text).decode_utf8_lossy().into_owned());
        let (mut servers, mut names, mut login) = (Vec::new(), Vec::new(), None);
        for text in given(Some(settings.nats_url.0.trim())).unwrap_or(NATS_URL).split(',').map(str::trim) {
            let url = if text.contains("://") { Url::parse(text) } else { Url::parse(&format!("nats://{text}")) };
            let url = url.map_err(|_| invalid())?;
            let is_bare = matches!(url.path(), "" | "/") && url.query().is_none() && url.fragment().is_none();
            let host = url.host_str().filter(|_| is_bare && matches!(url.scheme(), "nats" | "tls"));
            let name = format!("{}:{}", host.ok_or_else(invalid)?, url.port().unwrap_or(4222));
            servers.push(format!("{}://{name}", url.scheme()).parse().map_err(|_| invalid())?);
            names.push(name);
            login = login.or_else(|| match (url.username(), url.password()) {
                ("", _) => None,
                (user, Some(password)) => Some(Login::Password(decoded(user), decoded(password))),
                (token, None) => Some(Login::Token(decoded(token))),
            });
        }
        let files = TlsFiles::new("NATS", [&settings.nats_cacerts, &settings.nats_cert, &settings.nats_key])?;
        Ok(Self { servers, name: names.join(","), login, files })
    }

    pub(crate) async fn run(&self, courier: &Courier) {
        // The buffer outlives connections, so what it holds survives a restart of the server.
        let (buffer, worker) = Buffer::new(courier);
        let feed = async move {
            courier.keep_connected(|| self.session(courier, &buffer)).await;
            drop(buffer);
        };
        tokio::join!(feed, worker);
    }

    pub(crate) async fn publish(&self, topic: &str, body: Bytes) -> Result<(), String> {
        self.connect().await?.publish(topic, HeaderMap::new(), body).await.map(drop)
    }

    pub(crate) async fn forget(&self, topic: &str, group: &str) -> Result<(), String> {
        durable::delete(&self.connect().await?, topic, group).await
    }

    async fn connect(&self) -> Result<Link, String> {
        let mut options = match &self.login {
            None => ConnectOptions::new(),
            Some(Login::Token(token)) => ConnectOptions::with_token(token.0.clone()),
            Some(Login::Password(user, password)) => {
                ConnectOptions::with_user_and_password(user.0.clone(), password.0.clone())
            }
        };
        if let Some(authorities) = &self.files.authorities {
            options = options.add_root_certificates(authorities.into()).require_tls(true);
        }
        if let Some((certificate, key)) = &self.files.identity {
            options = options.add_client_certificate(certificate.into(), key.into()).require_tls(true);
        }
        Link::open(options, &self.servers, &self.name).await
    }

    /// Serves one connection, until it is lost or the subscription stops.
    async fn session(&self, courier: &Courier, buffer: &Buffer<'_>) -> Result<(), String> {
        let Some(link) = courier.stopping.run_until_cancelled(self.connect()).await.transpose()? else { return Ok(()) };
        buffer.connected(&link);
        let serve = async {
            let Some(found) = courier.stopping.run_until_cancelled(Durable::open(&link, courier)).await else {
                return Ok(());
            };
            let durable = match found? {
                Some(durable) => Some(durable),
                None => core(&link, courier, buffer).await?,
            };
            let Some(durable) = durable else { return Ok(()) };
            durable.serve(&link, courier).await
        };
        tokio::select! {
            biased;
            () = link.lost() => Err(format!("NATS at {} cannot be reached", self.name)),
            refusal = link.subscription_refused() => Err(refusal),
            ended = serve => ended,
        }
    }
}

/// Fills the buffer from a queue subscription, until the subscription stops or a durable consumer has taken over.
async fn core(link: &Link, courier: &Courier, buffer: &Buffer<'_>) -> Result<Option<Durable>, String> {
    let Courier { topic, group, board, stopping, .. } = courier;
    let subscribed = link.client.queue_subscribe(topic.clone(), group.clone()).await;
    let mut messages = subscribed.map_err(|error| link.failure("subscribe", error))?;
    let watch = async {
        link.round_trip().await?;
        board.subscribed(format!(
            "in the queue group {group:?}: no JetStream stream covers the subject, so messages wait in memory only"
        ));
        loop {
            tokio::time::sleep(RECHECK).await;
            match Durable::open(link, courier).await {
                Ok(Some(durable)) => return Ok::<_, String>(durable),
                Ok(None) => {}
                Err(why) => tracing::warn!(group, "{why}"),
            }
        }
    };
    let fill = async {
        while let Some(message) = messages.next().await {
            buffer.push(message);
        }
    };
    let durable = tokio::select! {
        durable = watch => Some(durable?),
        () = stopping.cancelled() => None,
        () = fill => return Err("NATS ended the subscription".to_owned()),
    };
    // What the server has already sent exists nowhere else.
    let rest = async {
        if messages.drain().await.is_ok() {
            while let Some(message) = messages.next().await {
                buffer.push(message);
            }
        }
    };
    let _ = tokio::time::timeout(crate::courier::FAREWELL, rest).await;
    Ok(durable)
}
