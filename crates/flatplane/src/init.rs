//! `flatplane core init`, and the flags of the set-up, which `core start` takes too.

use std::time::Duration;

use anyhow::{Context, bail};
use clap::{ArgAction, builder::BoolishValueParser};
use flatplane_api::package::PackageKind;
use flatplane_engine::{Api, Engine};
use flatplane_oci::Reference;
use flatplane_packages::{
    certificates::{Core, Server},
    setup::{Activations, Defaults, Keeper, Webhook},
};
use flatplane_tools::adopt::{Role, Site};
use prometheus_client::registry::Registry;

use crate::{
    admission::{self, Admission},
    cluster, inherited,
    packages::Account,
    plane::positive_duration,
    runtimes::Certificates,
    signals,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    cluster: cluster::Args,
    /// How long to keep trying.
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = positive_duration)]
    timeout: Duration,
    #[command(flatten)]
    admission: admission::Args,
    #[command(flatten)]
    account: Account,
    #[command(flatten)]
    certificates: Certificates,
    #[command(flatten)]
    setup: SetupArgs,
    #[command(flatten)]
    inherited: inherited::Init,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Set-up")]
pub(crate) struct SetupArgs {
    /// The namespace of the leader's Lease, of Secrets and of packages' Pods. `core init` and `core start` create it.
    #[arg(long, short, env = "POD_NAMESPACE", default_value = "crossplane-system", help_heading = None::<&str>)]
    pub(crate) namespace: String,
    /// A Provider to install, or to move to this reference. Can be repeated.
    #[arg(long, value_name = "REFERENCE", value_parser = package)]
    provider: Vec<String>,
    /// A Configuration, likewise.
    #[arg(long, value_name = "REFERENCE", value_parser = package)]
    configuration: Vec<String>,
    /// A Function, likewise.
    #[arg(long, value_name = "REFERENCE", value_parser = package)]
    function: Vec<String>,
    /// An entry of the activation policy `default`, which is made if it is missing. Can be repeated.
    #[arg(long, value_name = "PATTERN")]
    activation: Vec<String>,
    /// The Secret of the authority that signs all other certificates.
    #[arg(long, value_name = "NAME", env = "TLS_CA_SECRET_NAME", default_value = "crossplane-root-ca")]
    tls_ca_secret_name: String,
    /// The Secret of the webhook's certificate.
    #[arg(long, value_name = "NAME", env = "TLS_SERVER_SECRET_NAME", default_value = "crossplane-tls-server")]
    tls_server_secret_name: String,
    /// With `=false`, serve no webhook and remove its configuration.
    #[arg(long, alias = "webhook-enabled", env = webhooks_variable(), value_name = "BOOL", default_value_t = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true", action = ArgAction::Set)]
    #[arg(value_parser = BoolishValueParser::new())]
    pub(crate) enable_webhooks: bool,
    /// The Service through which the API server is to call the webhook [default: none, and no configuration]
    #[arg(long, value_name = "NAME", env = "WEBHOOK_SERVICE_NAME")]
    pub(crate) webhook_service_name: Option<String>,
    /// That Service's namespace [default: --namespace]
    #[arg(long, value_name = "NAME", env = "WEBHOOK_SERVICE_NAMESPACE")]
    webhook_service_namespace: Option<String>,
    /// That Service's port.
    #[arg(long, value_name = "PORT", env = "WEBHOOK_SERVICE_PORT", default_value_t = 9443)]
    webhook_service_port: u16,
    /// A ClusterRole to own the webhook's configuration, which then goes when the role does.
    #[arg(long, value_name = "NAME", env = "FLATPLANE_WEBHOOK_OWNER")]
    webhook_owner: Option<String>,
}

pub(crate) async fn run(args: Args) -> anyhow::Result<()> {
    args.inherited.warn();
    let stop = signals::stop_token()?;
    let config = args.cluster.config().await?;
    let api = Api::new(config.clone()).context("cannot make a client from the kubeconfig")?;
    let engine = Engine::new(api, 1, &mut Registry::default());
    engine.allow_writes();
    let keeper = args.setup.keeper(&args.account, &args.certificates);
    // Whether the engine waits for the Lease is for `core start` to say.
    let site = Site { role: Role::Core, namespace: args.setup.namespace.clone(), elects: true };
    let work = async {
        Admission::new(&args.admission, &engine, &config, site)?.check().await?;
        let keep = || async { keeper.keep(&engine.once()).await.map(|()| true) };
        engine.persist("set up the certificates and the webhook", keep).await;
        args.setup.defaults(Activations::Given(Vec::new())).install(&engine).await;
        anyhow::Ok(())
    };
    match stop.run_until_cancelled(tokio::time::timeout(args.timeout, work)).await {
        Some(Ok(done)) => done?,
        _ => bail!("the set-up did not finish: {}", engine.readiness().err().unwrap_or_default()),
    }
    tracing::info!("set up");
    Ok(())
}

impl SetupArgs {
    pub(crate) fn keeper(&self, account: &Account, certificates: &Certificates) -> Keeper {
        let server = self.webhook_service_name.clone().filter(|_| self.enable_webhooks).map(|service| Server {
            secret: self.tls_server_secret_name.clone(),
            service,
            service_namespace: self.webhook_service_namespace.as_deref().unwrap_or(&self.namespace).to_owned(),
        });
        let served = Webhook::Served { port: self.webhook_service_port, owner: self.webhook_owner.clone() };
        let certificates = Core {
            namespace: self.namespace.clone(),
            root_secret: self.tls_ca_secret_name.clone(),
            client_secret: certificates.tls_client_secret_name.clone(),
            service_account: account.service_account.clone(),
            server,
            lifetime: certificates.lifetime(),
        };
        Keeper::new(certificates, if self.enable_webhooks { served } else { Webhook::Removed })
    }

    /// `unasked` stands in where no `--activation` is given.
    pub(crate) fn defaults(&self, unasked: Activations) -> Defaults {
        let packages = [
            (PackageKind::Provider, &self.provider),
            (PackageKind::Configuration, &self.configuration),
            (PackageKind::Function, &self.function),
        ];
        Defaults {
            packages: packages
                .into_iter()
                .flat_map(|(kind, references)| references.iter().map(move |reference| (kind, reference.clone())))
                .collect(),
            activations: if self.activation.is_empty() { unasked } else { Activations::Given(self.activation.clone()) },
        }
    }
}

/// Crossplane reads the older name where the newer is not set.
fn webhooks_variable() -> &'static str {
    let names = ["ENABLE_WEBHOOKS", "WEBHOOK_ENABLED"];
    names.into_iter().find(|name| std::env::var_os(name).is_some()).unwrap_or(names[0])
}

fn package(text: &str) -> Result<String, String> {
    let reference = text.parse::<Reference>().map_err(|error| error.to_string())?;
    let has_registry = text.split_once('/').is_some_and(|(host, _)| host.contains('.'));
    if !has_registry || (reference.tag.is_none() && reference.digest.is_none()) {
        return Err("write REGISTRY/REPOSITORY, then :TAG or @sha256:DIGEST".to_owned());
    }
    Ok(text.to_owned())
}
