//! Deploying and updating a function.

pub(crate) mod flags;

use std::collections::BTreeSet;

pub use flatplane_api::serverless::function::kind;
use flatplane_api::serverless::{function::Function, runtime};
use flatplane_object::Object;
use flatplane_serverless::{Source, check_name, choose_runtime, selector};
use serde_json::json;

use self::flags::{CLUSTER_IP, container};
pub use self::flags::{Changes, Flags};
use crate::{Edit, Namespace, Result, Warn, trigger::goes_with};

/// What a ConfigMap holds.
const MAX_SOURCE_BYTES: usize = 1 << 20;

/// The manifest of a new function.
pub fn manifest(namespace: &str, name: &str, changes: &Changes, warn: Warn<'_>) -> Result<Object> {
    check_name(name)?;
    let mut function = Object::new(&kind().in_namespace(Some(namespace), name));
    function.set(&["metadata", "labels"], json!(selector(name)));
    changes.apply(&mut function)?;
    if !is_prebuilt(&function) {
        require_code(&function, ", or else --runtime-image")?;
    }
    check(&function, changes)?;
    warn_of_unused_code(&function, changes, warn);
    Ok(function)
}

/// Creates `function`, and the `trigger` that calls it on a schedule and goes with it.
pub async fn deploy(at: &Namespace, function: &Object, trigger: Option<Object>, warn: Warn<'_>) -> Result<Object> {
    at.rehearse(function).await?;
    if let Some(runtime) = function.text(&["spec", "runtime"]).filter(|_| !is_prebuilt(function)) {
        check_runtime(at, runtime, warn).await?;
    }
    let Some(mut trigger) = trigger else { return at.create(function).await };
    // The garbage collector may not yet have come to the trigger of an earlier function of this name.
    let left_over = at.find(&trigger.kind(), trigger.name()).await?.filter(|old| goes_with(old, function.name()));
    if left_over.is_none() {
        at.rehearse(&trigger).await?;
    }
    let created = at.create(function).await?;
    // With `blockOwnerDeletion`, some clusters would ask for a right to the Function's finalizers.
    let owner = json!({
        "apiVersion": kind().api_version(), "kind": kind().name(), "name": created.name(), "uid": created.uid(),
        "controller": true,
    });
    trigger.set(&["metadata", "ownerReferences"], json!([owner]));
    let scheduled = async {
        if let Some(old) = &left_over {
            at.discard(old).await?;
        }
        at.create(&trigger).await
    };
    scheduled.await.map_err(|error| format!("the function was created, but not its schedule: {error}"))?;
    Ok(created)
}

/// Changes what the flags give.
pub async fn update(at: &Namespace, name: &str, changes: &Changes, dry_run: bool, warn: Warn<'_>) -> Result<Edit> {
    let kind = kind();
    let is_from_source = !is_prebuilt(&at.get(&kind, name).await?);
    if let Some(runtime) = changes.flags.runtime().filter(|_| is_from_source) {
        check_runtime(at, runtime, warn).await?;
    }
    let edit = at.edit(&kind, name, dry_run, |function| {
        changes.apply(function)?;
        check(function, changes)
    });
    let edit = edit.await?;
    warn_of_unused_code(&edit.after, changes, warn);
    let names = |function: &Object| -> BTreeSet<String> {
        container(function).items(&["env"]).iter().filter_map(|it| Some(it.get("name")?.as_str()?.into())).collect()
    };
    let dropped: Vec<String> = names(&edit.before).difference(&names(&edit.after)).cloned().collect();
    if !dropped.is_empty() {
        warn(format!("--env replaces all variables, and so removes {}", dropped.join(", ")));
    }
    if edit.before.text(CLUSTER_IP) != edit.after.text(CLUSTER_IP) {
        warn(format!("--headless: a Service's address cannot change; delete the Service {name}, and it is made anew"));
    }
    Ok(edit)
}

pub(crate) fn is_prebuilt(function: &Object) -> bool {
    container(function).text(&["image"]).is_some()
}

/// Fails with the flags that are missing, and then `otherwise`.
pub(crate) fn require_code(function: &Object, otherwise: &str) -> Result<()> {
    let needed = [("runtime", "--runtime"), ("handler", "--handler"), ("function", "--from-file")];
    let missing: Vec<_> = needed.iter().filter(|it| function.text(&["spec", it.0]).is_none()).map(|it| it.1).collect();
    match &*missing {
        [] => Ok(()),
        ["--from-file"] if function.get(&["spec", "function"]).is_some() => Err("--from-file: it is empty".into()),
        _ => Err(format!("give {}{otherwise}", missing.join(" and ")).into()),
    }
}

/// Refuses what the controller would.
fn check(function: &Object, changes: &Changes) -> Result<()> {
    if changes.flags.port == Some(0) {
        return Err("--port: write a number from 1 to 65535".into());
    }
    if is_prebuilt(function) {
        return Ok(());
    }
    let source = Source::new(&function.decode::<Function>().map_err(|error| error.to_string())?.spec)?;
    match source.content {
        Ok(bytes) if bytes.len() > MAX_SOURCE_BYTES => {
            Err(format!("the source has {} bytes, and a ConfigMap holds 1 MiB; give its URL", bytes.len()).into())
        }
        _ => Ok(()),
    }
}

fn warn_of_unused_code(function: &Object, changes: &Changes, warn: Warn<'_>) {
    if is_prebuilt(function) && changes.has_code() {
        warn("--from-file and --dependencies have no effect: the function's own image is run as it is".to_owned());
    }
}

/// An author need not have the right to list Runtimes.
async fn check_runtime(at: &Namespace, name: &str, warn: Warn<'_>) -> Result<()> {
    match at.cluster_wide(&runtime::kind()).await {
        Ok(all) => _ = choose_runtime(name, &all).map_err(|problem| problem.message)?,
        Err(error) => warn(format!("--runtime is not checked: {error}")),
    }
    Ok(())
}
