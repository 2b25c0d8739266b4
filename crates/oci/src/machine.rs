//! The machine's own logins: Docker's configuration with its credential helpers, then that of KCL's package manager.

use std::{env, path::PathBuf, process::Stdio, time::Duration};

use serde::Deserialize;
use serde_json::Value;
use tokio::{io::AsyncWriteExt, process::Command, time::timeout};

use crate::{
    Credentials, Error, Host, Result,
    credentials::{logins, parse_config, read_login},
};

const HELPER_DEADLINE: Duration = Duration::from_secs(20);

/// Reads them afresh, since a helper's answer expires.
pub(crate) async fn credentials(host: &Host) -> Result<Option<Credentials>> {
    for path in files() {
        let Ok(json) = tokio::fs::read(&path).await else { continue };
        if json.trim_ascii().is_empty() {
            continue;
        }
        match find(&json, host).await {
            Ok(None) => {}
            Err(Error::DockerConfig(reason)) => {
                return Err(Error::DockerConfig(format!("{}: {reason}", path.display())));
            }
            found => return found,
        }
    }
    Ok(None)
}

fn files() -> impl Iterator<Item = PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let in_home = |path| Some(env::home_dir()?.join(path));
    let docker = variable("DOCKER_CONFIG").or_else(|| in_home(".docker"));
    let data = if cfg!(target_os = "macos") { "Library/Application Support" } else { ".local/share" };
    let data = variable("XDG_DATA_HOME").or_else(|| in_home(data));
    let kpm = match variable("KCL_PKG_PATH") {
        Some(folder) => [Some(folder), None],
        None => [data.map(|data| data.join("kcl/modules")), in_home(".kcl/kpm")],
    };
    let kpm = kpm.into_iter().flatten().map(|folder| folder.join(".kpm/config"));
    docker.into_iter().chain(kpm).map(|folder| folder.join("config.json"))
}

async fn find(json: &[u8], host: &Host) -> Result<Option<Credentials>> {
    let config = parse_config(json)?;
    let mut helpers = config.get("credHelpers").and_then(Value::as_object).into_iter().flatten();
    let own_helper = helpers.find(|(server, _)| server.parse::<Host>().is_ok_and(|server| server == *host));
    if let Some(helper) = own_helper.and_then(|(_, helper)| helper.as_str()).filter(|helper| !helper.is_empty()) {
        return ask(helper, host).await;
    }
    for (_, login) in logins(&config).filter(|(server, _)| server == host) {
        if let Some(credentials) = read_login(host, login)? {
            return Ok(Some(credentials));
        }
    }
    let Some(store) = config.get("credsStore").and_then(Value::as_str).filter(|store| !store.is_empty()) else {
        return Ok(None);
    };
    // A store is asked about every host, so a broken one must not stand in the way of what is public.
    Ok(ask(store, host)
        .await
        .inspect_err(|error| tracing::warn!(%error, "going on without credentials"))
        .ok()
        .flatten())
}

async fn ask(helper: &str, host: &Host) -> Result<Option<Credentials>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Answer {
        username: String,
        secret: String,
    }
    let program = format!("docker-credential-{helper}");
    let failed = |reason| Error::CredentialHelper { program: program.clone(), host: host.clone(), reason };
    let server = if *host == Host::docker_hub() { "https://index.docker.io/v1/".to_owned() } else { host.to_string() };
    let run = async {
        let mut command = Command::new(&program);
        command.arg("get").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
        let mut child = command.spawn()?;
        if let Some(mut stdin) = child.stdin.take() {
            // A helper that does not read is judged by its answer.
            let _ = stdin.write_all(server.as_bytes()).await;
        }
        child.wait_with_output().await
    };
    let output = timeout(HELPER_DEADLINE, run).await.map_err(|_| failed("it did not answer in time".to_owned()))?;
    let output = output.map_err(|error| failed(format!("cannot run it: {error}")))?;
    if !output.status.success() {
        let has_none = String::from_utf8_lossy(&output.stdout).contains("credentials not found");
        return if has_none { Ok(None) } else { Err(failed(output.status.to_string())) };
    }
    let Answer { username, secret } =
        serde_json::from_slice(&output.stdout).map_err(|_| failed("its answer is not valid".to_owned()))?;
    Ok(match username.as_str() {
        _ if secret.is_empty() => None,
        "<token>" => Some(Credentials::IdentityToken(secret)),
        _ => Some(Credentials::basic(username, secret)),
    })
}
