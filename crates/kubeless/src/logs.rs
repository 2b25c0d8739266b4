//! The output of all of a function's Pods, and of the installs that keep one from starting.

use std::{collections::HashSet, io, pin::pin};

use flatplane_object::{Kind, Object};
use flatplane_serverless::selector;
use futures::{AsyncBufReadExt, StreamExt, TryStreamExt, stream::FuturesUnordered};
use kube::api::{ListParams, LogParams};
use serde_json::Value;

use crate::{
    Namespace, Result, Warn, explain,
    function::{self, flags::part},
    state,
};

/// Takes a line with its end, and first the Pod and container that wrote it.
pub type Print<'a> = &'a dyn Fn(&str, &[u8]) -> io::Result<()>;

/// One run of one container.
struct Log {
    pod: String,
    container: String,
    run: i64,
    /// Whether the container has been started again since.
    is_previous: bool,
}

/// Prints what has been written so far, Pod by Pod.
pub async fn show(at: &Namespace, name: &str, print: Print<'_>, warn: Warn<'_>) -> Result<()> {
    let function = at.get(&function::kind(), name).await?;
    let mut pods = at.select(&pod_kind(), &pods_of(name)).await?;
    pods.sort_by_key(|pod| pod.text(&["metadata", "creationTimestamp"]).map(str::to_owned));
    let mut is_shown = false;
    for log in pods.iter().flat_map(|pod| logs(pod, name)) {
        is_shown |= copy(at, log, false, print, warn).await?;
    }
    if is_shown {
        return Ok(());
    }
    let why = state::trouble(&function).map(|it| format!(". {}", state::said(&it)));
    Err(format!("no Pod of the function {name} has a log to show{}", why.unwrap_or_default()).into())
}

/// Goes on printing, through restarts and rollouts, until the function and its Pods are gone.
pub async fn follow(at: &Namespace, name: &str, print: Print<'_>, warn: Warn<'_>) -> Result<()> {
    at.get(&function::kind(), name).await?;
    let (kind, choice) = (pod_kind(), pods_of(name));
    let mut changes = pin!(at.follow(&kind, &choice));
    let (mut begun, mut copies) = (HashSet::new(), FuturesUnordered::new());
    loop {
        let pods = tokio::select! {
            pods = changes.try_next() => pods?.unwrap_or_default(),
            Some(ended) = copies.next() => {
                ended?;
                continue;
            }
        };
        if pods.is_empty() && at.find(&function::kind(), name).await?.is_none() {
            return copies.try_for_each(|_| async { Ok(()) }).await;
        }
        for log in pods.iter().flat_map(|pod| logs(pod, name)) {
            if begun.insert((log.pod.clone(), log.container.clone(), log.run)) {
                copies.push(copy(at, log, true, print, warn));
            }
        }
    }
}

fn pod_kind() -> Kind {
    Kind::new("v1", "Pod")
}

fn pods_of(function: &str) -> ListParams {
    ListParams::default().labels_from(&selector(function).into_iter().collect())
}

/// The function's own log, and that of each init container that has not succeeded.
fn logs(pod: &Object, function: &str) -> Vec<Log> {
    let statuses = |field| pod.items(&["status", field]).iter().map(|status| part(Some(status)));
    let unfinished = |status: &Object| status.get(&["state", "terminated", "exitCode"]) != Some(&0.into());
    let own = statuses("containerStatuses").filter(|status| status.text(&["name"]) == Some(function));
    let mut logs = Vec::new();
    for status in statuses("initContainerStatuses").filter(unfinished).chain(own) {
        let has = |state, phase| status.get(&[state, phase]).is_some();
        let run = status.get(&["restartCount"]).and_then(Value::as_i64).unwrap_or_default();
        let container = status.text(&["name"]).unwrap_or_default();
        let log = |run, is_previous| Log { pod: pod.name().into(), container: container.into(), run, is_previous };
        let (has_ended_before, is_ready) =
            (has("lastState", "terminated"), status.get(&["ready"]) == Some(&true.into()));
        // While it is tried again, the reason why it failed is in the run before.
        logs.extend((has("state", "running") && has_ended_before && !is_ready).then(|| log(run - 1, true)));
        logs.extend(
            (has("state", "running") || has("state", "terminated") || has_ended_before).then(|| log(run, false)),
        );
    }
    logs
}

/// Whether it could be read. One Pod's trouble must not hide the others' logs.
async fn copy(at: &Namespace, log: Log, follow: bool, print: Print<'_>, warn: Warn<'_>) -> Result<bool> {
    let origin = format!("{}/{}", log.pod, log.container);
    let wish = LogParams { container: Some(log.container), follow, previous: log.is_previous, ..LogParams::default() };
    let request = at.requests(&pod_kind()).logs(&log.pod, &wish).map_err(|error| explain(&error))?;
    let why = match at.client.request_stream(request).await {
        Err(kube::Error::Api(status)) if status.code == 403 => return Err(status.message.into()),
        Err(kube::Error::Api(status)) => status.message,
        Err(error) => explain(&error),
        Ok(stream) => {
            let (mut stream, mut line) = (pin!(stream), Vec::new());
            loop {
                line.clear();
                match stream.read_until(b'\n', &mut line).await {
                    Ok(0) => return Ok(true),
                    Ok(_) => line.extend((!line.ends_with(b"\n")).then_some(b'\n')),
                    Err(error) => break explain(&error),
                }
                print(&origin, &line).map_err(|error| format!("cannot write the log: {error}"))?;
            }
        }
    };
    warn(format!("cannot read the log of {origin}: {why}"));
    Ok(false)
}

#[cfg(test)]
mod tests {
    use flatplane_object::object;
    use serde_json::json;

    use super::*;

    #[test]
    fn an_install_is_shown_until_it_succeeds_and_a_failure_while_it_is_tried_again() {
        let (running, waiting) = (json!({"running": {}}), json!({"waiting": {}}));
        let (done, failed) = (json!({"terminated": {"exitCode": 0}}), json!({"terminated": {"exitCode": 1}}));
        let none = json!({});
        for (install, own, is_ready, expected) in [
            ([&waiting, &none], [&waiting, &none], false, ""),
            ([&running, &none], [&waiting, &none], false, "install 2"),
            ([&waiting, &failed], [&waiting, &none], false, "install 2"),
            ([&running, &failed], [&waiting, &none], false, "previous install 1, install 2"),
            ([&done, &failed], [&running, &failed], true, "f 2"),
            ([&done, &none], [&running, &failed], false, "previous f 1, f 2"),
        ] {
            let status = |name, [state, last]: [&Value; 2]| json!({"name": name, "state": state, "lastState": last, "restartCount": 2, "ready": is_ready});
            let (inits, containers) = ([status("install", install)], [status("proxy", own), status("f", own)]);
            let pod = object! {"status": {"initContainerStatuses": inits, "containerStatuses": containers}};
            let show =
                |log: &Log| format!("{}{} {}", if log.is_previous { "previous " } else { "" }, log.container, log.run);
            assert_eq!(logs(&pod, "f").iter().map(show).collect::<Vec<_>>().join(", "), expected);
        }
    }
}
