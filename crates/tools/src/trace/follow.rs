//! Watches the metadata of one kind in one namespace, whatever goes wrong.

use std::{convert::Infallible, pin::pin, time::Duration};

use flatplane_object::{Kind, Object};
use futures::{AsyncBufReadExt, StreamExt};
use kube::{
    Client,
    api::{ListParams, WatchParams},
    core::Request,
};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::target::explain;

/// The server ends each watch after this long, so a longer silence means a dead connection.
const WATCH_SECONDS: u32 = 290;
const SILENCE: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 10);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LAST_RETRY: Duration = Duration::from_secs(10);

/// What one watch covers.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Scope {
    pub(super) kind: Kind,
    pub(super) namespace: Option<String>,
}

pub(super) enum News {
    /// Every change from now on is told. Some before may have been missed.
    Opened,
    /// The object of this name came, changed or went.
    Changed(String),
    /// Changes are not told, for this reason.
    Broken(String),
}

/// Why a watch has to start over.
enum End {
    /// The server no longer has the changes since our version.
    Expired,
    Failed(String),
}

impl From<kube::Error> for End {
    fn from(error: kube::Error) -> Self {
        Self::Failed(explain(&error))
    }
}

fn failed(error: impl ToString) -> End {
    End::Failed(error.to_string())
}

/// Never returns.
pub(super) async fn follow(client: Client, scope: Scope, tell: impl Fn(News)) {
    let mut pause = FIRST_RETRY;
    loop {
        let began = Instant::now();
        let Err(end) = watch(&client, &scope, &tell).await;
        if let End::Failed(why) = end {
            tell(News::Broken(format!("changes to {} will not show: {why}", scope.kind.name())));
        }
        pause = if began.elapsed() > LAST_RETRY { FIRST_RETRY } else { (pause * 2).min(LAST_RETRY) };
        sleep(pause).await;
    }
}

async fn watch(client: &Client, scope: &Scope, tell: &impl Fn(News)) -> Result<Infallible, End> {
    let collection = Request::new(path(client, scope).await?);
    let list = collection.list_metadata(&ListParams::default().limit(1)).map_err(failed)?;
    let mut version = client.request::<Object>(list).await?.resource_version().to_owned();
    let mut opened = Some(News::Opened);
    loop {
        let earliest_next = Instant::now() + FIRST_RETRY;
        let request = collection.watch_metadata(&WatchParams::default().timeout(WATCH_SECONDS), &version);
        let mut lines = pin!(client.request_stream(request.map_err(failed)?).await?.lines());
        opened.take().into_iter().for_each(tell);
        while let Some(line) = timeout(SILENCE, lines.next()).await.map_err(|_| failed("the API server is silent"))? {
            let event: Object = serde_json::from_str(&line.map_err(failed)?).map_err(failed)?;
            let metadata = |field| event.text(&["object", "metadata", field]).unwrap_or_default().to_owned();
            match event.text(&["type"]) {
                Some("ERROR") if event.get(&["object", "code"]).is_some_and(|code| code == 410) => {
                    return Err(End::Expired);
                }
                Some("ERROR") => return Err(failed(event.text(&["object", "message"]).unwrap_or_default())),
                Some("BOOKMARK") => {}
                _ => tell(News::Changed(metadata("name"))),
            }
            version = metadata("resourceVersion");
        }
        sleep_until(earliest_next).await;
    }
}

async fn path(client: &Client, Scope { kind, namespace }: &Scope) -> Result<String, End> {
    // These come from references, and must not lead to another path.
    let is_plain = |text: &str| !text.starts_with('.') && text.chars().all(|c| c.is_alphanumeric() || "-.".contains(c));
    if ![kind.group(), kind.version(), namespace.as_deref().unwrap_or_default()].into_iter().all(is_plain) {
        return Err(failed("no object can have this apiVersion and namespace"));
    }
    let (root, served) = match kind.group() {
        "" => ("api", client.list_core_api_resources(kind.api_version()).await?),
        _ => ("apis", client.list_api_group_resources(kind.api_version()).await?),
    };
    let resource = served.resources.iter().find(|it| it.kind == kind.name() && !it.name.contains('/'));
    let resource = resource.ok_or_else(|| failed(format!("the cluster has no kind {kind}")))?;
    let within = namespace.as_ref().filter(|_| resource.namespaced).map(|namespace| format!("/namespaces/{namespace}"));
    Ok(format!("/{root}/{}{}/{}", kind.api_version(), within.unwrap_or_default(), resource.name))
}
