//! `flatplane xpkg install`.

use std::{pin::pin, time::Duration};

use anyhow::{Context, anyhow, bail, ensure};
use flatplane_api::package::PackageKind;
use flatplane_object::{Object, duration};
use flatplane_xpkg::names::dns_label;
use futures::{StreamExt, TryStreamExt, stream};
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind, ListParams, PostParams, WatchEvent, WatchParams};
use serde_json::json;
use tokio::time::timeout;

use crate::cluster;

const CREATE_DEADLINE: Duration = Duration::from_secs(30);
const PAUSE_BETWEEN_WATCHES: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// What the package is.
    kind: Kind,
    /// Its image.
    #[arg(value_name = "REGISTRY/REPOSITORY:TAG")]
    package: String,
    /// The new object's name [default: the repository, with dashes for slashes]
    name: Option<String>,
    /// The DeploymentRuntimeConfig to run it with.
    #[arg(long, value_name = "NAME")]
    runtime_config: Option<String>,
    /// Leave each new revision inactive until somebody activates it.
    #[arg(long, short)]
    manual_activation: bool,
    /// Secrets in the control plane's namespace with the registry's credentials, separated by commas.
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    package_pull_secrets: Vec<String>,
    /// How many inactive revisions to keep. 0 keeps all of them.
    #[arg(long, short, value_name = "N", default_value_t = 0)]
    revision_history_limit: u32,
    /// How long to wait for it to be healthy.
    #[arg(long, short, value_name = "DURATION", default_value = "0s", value_parser = duration::parse)]
    wait: Duration,
    #[command(flatten)]
    cluster: cluster::Args,
    /// The user to act as.
    #[arg(long = "as", value_name = "USER")]
    as_user: Option<String>,
    /// A group of that user. Can be repeated.
    #[arg(long, value_name = "GROUP", requires = "as_user")]
    as_group: Vec<String>,
    /// That user's UID.
    #[arg(long, value_name = "UID", requires = "as_user")]
    as_uid: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    Provider,
    Configuration,
    Function,
}

pub(super) async fn run(args: Args) -> anyhow::Result<()> {
    let package = args.object()?;
    let (kind, name) = (package.kind(), package.name());
    let shown = format!("{}/{name}", kind.name().to_lowercase());
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(kind.group(), kind.version(), kind.name()));
    let api = Api::<DynamicObject>::all_with(args.client().await?, &resource);

    let created = timeout(CREATE_DEADLINE, api.create(&PostParams::default(), &package.decode()?)).await;
    let created = created.context("the cluster does not answer").and_then(|answer| {
        answer.map_err(|error| match error {
            kube::Error::Api(status) if status.code == 404 => {
                anyhow!("the cluster has no kind {}; install Flatplane in it first", kind.name())
            }
            kube::Error::Api(status) => anyhow!(status.message),
            error => error.into(),
        })
    });
    created.with_context(|| format!("cannot create {shown}"))?;

    if !args.wait.is_zero() {
        let mut why = "no control plane has looked at it".to_owned();
        let Ok(outcome) = timeout(args.wait, until_healthy(&api, name, &mut why)).await else {
            bail!("{shown} was created, but is not healthy after {:?}: {why}", args.wait);
        };
        outcome.with_context(|| format!("{shown} was created"))?;
    }
    println!("{shown} created");
    Ok(())
}

/// Keeps in `why` the latest reason that it is not.
async fn until_healthy(api: &Api<DynamicObject>, name: &str, why: &mut String) -> anyhow::Result<()> {
    loop {
        match follow(api, name, why).await {
            Ok(Outcome::Healthy) => return Ok(()),
            Ok(Outcome::Deleted) => bail!("it has been deleted"),
            Ok(Outcome::WatchEnded) => {}
            Err(kube::Error::Api(status)) if status.code == 403 => bail!("{}", status.message),
            Err(error) => *why = format!("cannot watch it: {error}"),
        }
        tokio::time::sleep(PAUSE_BETWEEN_WATCHES).await;
    }
}

enum Outcome {
    Healthy,
    Deleted,
    WatchEnded,
}

async fn follow(api: &Api<DynamicObject>, name: &str, why: &mut String) -> kube::Result<Outcome> {
    let fields = format!("metadata.name={name}");
    // A server with an older etcd refuses a watch that does not start from a list.
    let list = api.list(&ListParams::default().fields(&fields)).await?;
    let version = list.metadata.resource_version.unwrap_or_default();
    let Some(first) = list.items.into_iter().next() else { return Ok(Outcome::Deleted) };
    let changes = api.watch(&WatchParams::default().fields(&fields), &version).await?;
    let mut events = pin!(stream::iter([Ok(WatchEvent::Added(first))]).chain(changes));
    while let Some(event) = events.try_next().await? {
        let package = match event {
            WatchEvent::Added(seen) | WatchEvent::Modified(seen) => Object::from_value(seen.data),
            WatchEvent::Deleted(_) => return Ok(Outcome::Deleted),
            WatchEvent::Error(status) => return Err(kube::Error::Api(status)),
            WatchEvent::Bookmark(_) => None,
        };
        let Some(package) = package else { continue };
        if package.condition("Healthy").is_some_and(|healthy| healthy.is_true()) {
            return Ok(Outcome::Healthy);
        }
        let unmet = package.conditions().filter(|condition| !condition.is_true());
        let reasons = unmet.map(|it| if it.message.is_empty() { it.reason } else { it.message });
        if let Some(fullest) = reasons.max_by_key(String::len) {
            *why = fullest;
        }
    }
    Ok(Outcome::WatchEnded)
}

impl Args {
    fn object(&self) -> anyhow::Result<Object> {
        let kind = match self.kind {
            Kind::Provider => PackageKind::Provider,
            Kind::Configuration => PackageKind::Configuration,
            Kind::Function => PackageKind::Function,
        };
        let reference = super::qualified(&self.package)?;
        let name = self.name.clone().unwrap_or_else(|| dns_label(&reference.repository));
        let mut package = Object::new(&kind.kind().named(&name));
        let spec = json!({
            "package": self.package,
            "revisionActivationPolicy": if self.manual_activation { "Manual" } else { "Automatic" },
            "revisionHistoryLimit": self.revision_history_limit,
        });
        package.set(&["spec"], spec);
        if !self.package_pull_secrets.is_empty() {
            let secrets = self.package_pull_secrets.iter().map(|name| json!({"name": name}));
            package.set(&["spec", "packagePullSecrets"], secrets.collect::<Vec<_>>());
        }
        if let Some(config) = &self.runtime_config {
            ensure!(kind != PackageKind::Configuration, "--runtime-config: a Configuration runs nothing");
            package.set(&["spec", "runtimeConfigRef", "name"], config.as_str());
        }
        Ok(package)
    }

    async fn client(&self) -> anyhow::Result<kube::Client> {
        let mut config = self.cluster.config().await?;
        if self.as_user.is_some() {
            config.auth_info.impersonate.clone_from(&self.as_user);
            config.auth_info.impersonate_uid.clone_from(&self.as_uid);
            config.auth_info.impersonate_groups = Some(self.as_group.clone());
        }
        kube::Client::try_from(config).context("cannot use the kubeconfig")
    }
}
