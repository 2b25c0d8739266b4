//! `flatplane up`: a local Kubernetes with the engine.

use std::{
    io::Write,
    net::Ipv4Addr,
    path::{Path, PathBuf},
    time::Instant,
};

use anyhow::Context;
use flatplane_controllers::usages::Guard;
use flatplane_engine::{Api, Candidate, Engine};
use flatplane_local::{Cluster, NodeAccess};
use flatplane_node::Node;
use flatplane_packages::setup::{Activations, Defaults, serve_webhook_at};
use flatplane_serve::{
    Listener,
    certificates::{Algorithm, Authority},
    webhook::Webhook,
};
use kube::config::{Config, KubeConfigOptions, Kubeconfig};
use tokio_util::sync::CancellationToken;

use crate::{
    builtins::Command,
    manifests::Manifests,
    plane::{self, Listeners, Plane},
    rbac,
    serverless::{self, Site},
    signals,
};

const NAMESPACE: &str = "crossplane-system";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The folder for the cluster's data, credentials and logs. It is kept for the next start.
    #[arg(long, value_name = "DIR", default_value = ".flatplane")]
    dir: PathBuf,
    /// A file or folder of manifests to apply. Can be repeated.
    #[arg(long = "filename", short = 'f', value_name = "PATH")]
    filenames: Vec<PathBuf>,
    /// Start only Kubernetes.
    #[arg(long, conflicts_with = "serverless")]
    no_engine: bool,
    #[command(flatten)]
    engine: plane::Args,
    #[command(flatten)]
    serverless: serverless::Beside,
}

pub(crate) async fn run(args: Args) -> anyhow::Result<()> {
    args.engine.packages.inherited.warn();
    let (began, stop) = (Instant::now(), signals::stop_token()?);
    let manifests = Manifests::read(&args.filenames)?;
    let Some(started) = stop.run_until_cancelled(Cluster::start_for_node(&args.dir)).await else { return Ok(()) };
    let (mut cluster, access) = started?;
    let node = node(&cluster, &access, &args).await?;
    let result = serve(&mut cluster, &node, &args, &manifests, began, &stop).await;
    node.stop().await;
    cluster.stop().await;
    result
}

async fn admin(cluster: &Cluster) -> anyhow::Result<Config> {
    let kubeconfig = Kubeconfig::from_yaml(cluster.kubeconfig())?;
    Ok(Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?)
}

async fn node(cluster: &Cluster, access: &NodeAccess, args: &Args) -> anyhow::Result<Node> {
    let settings = flatplane_node::Settings {
        kubernetes: admin(cluster).await?,
        api_port: cluster.port(),
        cluster_ips: flatplane_local::CLUSTER_IPS,
        registries: args.engine.calls.builtins.registries.client()?,
        credentials: access.credentials.clone(),
        logs: access.logs.clone(),
    };
    Node::new(settings, &access.proxy).with_context(|| format!("cannot listen on {}", access.proxy.display()))
}

async fn serve(
    cluster: &mut Cluster,
    node: &Node,
    args: &Args,
    manifests: &Manifests,
    began: Instant,
    stop: &CancellationToken,
) -> anyhow::Result<()> {
    let config = admin(cluster).await?;
    let mut functions = args.engine.functions(Command::Up, NAMESPACE)?;
    functions.names = Some(node.names());
    let (registries, bind_address) = (&args.engine.calls.builtins.registries, Some(Ipv4Addr::LOCALHOST.into()));
    let site = Site { config: config.clone(), namespace: NAMESPACE, registries, bind_address, is_local: true };
    let (serverless, metrics) = args.serverless.prepare(site).await?;
    let plane = Plane::new(config.clone(), &args.engine, functions, metrics, None)?;
    let engine = plane.engine.clone();
    let beside = serverless.as_ref().map(|serverless| serverless.engine.clone());
    let listen = || Listener::bind((Ipv4Addr::LOCALHOST, 0).into());
    let authority = Authority::new("flatplane-up", Algorithm::P256)?;
    let listeners = if args.no_engine {
        None
    } else {
        let webhook = Webhook::with_certificate(listen().await?, &authority.server("webhook", &["127.0.0.1"])?)?;
        let webhook = Some((webhook, Guard::new(Api::new(config.clone())?)));
        Some(Listeners { health: listen().await?, metrics: Some(listen().await?), webhook })
    };
    let metrics =
        listeners.as_ref().and_then(|all| Some(format!("http://{}/metrics", all.metrics.as_ref()?.address())));

    // Whichever of the two ends first stops the other.
    let run_engine = async {
        let _stop = stop.clone().drop_guard();
        let Some(listeners) = listeners else {
            stop.cancelled().await;
            return Ok(());
        };
        // The folder's lock keeps other processes from this identity, so a killed one's lease is ours at once.
        let candidate =
            Candidate { lease: Candidate::CORE, namespace: NAMESPACE.to_owned(), identity: "flatplane-up".to_owned() };
        let defaults = Defaults { packages: Vec::new(), activations: Activations::Given(vec!["*".to_owned()]) };
        let webhook = listeners.webhook.as_ref().map(|(webhook, _)| webhook.address());
        let set_up = async {
            if let Some(address) = webhook {
                serve_webhook_at(&engine, address, &authority.certificate()).await;
            }
            defaults.install(&engine).await;
        };
        let core = async {
            let _stop = stop.clone().drop_guard();
            let _serving = plane.serve(listeners);
            let run = plane.run(Some(candidate), set_up, stop);
            serverless::run_beside(run, serverless, false, stop).await
        };
        let (core, roles) = tokio::join!(core, rbac::run_beside(&engine, config, stop));
        core.and(roles)
    };
    let run_cluster = async {
        let _stop = stop.clone().drop_guard();
        let live = async {
            tokio::select! {
                prepared = prepare(&engine, beside.as_ref(), node, manifests, args.no_engine) => prepared?,
                failure = cluster.failed() => return Err(failure.into()),
            }
            let kubeconfig = cluster.publish_kubeconfig()?;
            let text = welcome(cluster, &kubeconfig, metrics, manifests, began)?;
            // Whether anyone still reads our output is no reason to stop.
            let _ = std::io::stdout().write_all(text.as_bytes());
            Err(cluster.failed().await.into())
        };
        stop.run_until_cancelled(live).await.unwrap_or(anyhow::Ok(()))
    };
    let (engine_result, cluster_result) = tokio::join!(run_engine, run_cluster);
    cluster_result.and(engine_result)
}

async fn prepare(
    engine: &Engine,
    beside: Option<&Engine>,
    node: &Node,
    manifests: &Manifests,
    no_engine: bool,
) -> anyhow::Result<()> {
    if no_engine {
        engine.allow_writes();
    } else {
        engine.leading().await;
        node.start(engine);
    }
    if let Some(beside) = beside {
        beside.leading().await;
    }
    manifests.apply(engine, no_engine).await
}

fn welcome(
    cluster: &Cluster,
    kubeconfig: &Path,
    metrics: Option<String>,
    manifests: &Manifests,
    began: Instant,
) -> anyhow::Result<String> {
    let bin = cluster.kubectl().parent().context("kubectl is in no folder")?;
    let (kubeconfig, bin) = (shell_word(&std::path::absolute(kubeconfig)?), shell_word(&std::path::absolute(bin)?));
    let mut text = format!("Ready in {:.1} s.\n\n  API server  {}\n", began.elapsed().as_secs_f64(), cluster.url());
    text.extend(metrics.iter().map(|url| format!("  Metrics     {url}\n")));
    text += &format!("\nIn another terminal:\n\n  export KUBECONFIG={kubeconfig} PATH={bin}:\"$PATH\"\n");
    text +=
        if metrics.is_some() { "  kubectl get xrds,compositions,functions\n" } else { "  kubectl get namespaces\n" };
    text.extend(manifests.notes.iter().map(|notes| format!("\n{}\n", notes.trim_end())));
    Ok(text + "\nCtrl-C stops everything, and keeps the data for the next start.\n")
}

/// A path as one word of a POSIX shell.
fn shell_word(path: &Path) -> String {
    let text = path.to_string_lossy();
    if text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-+".contains(c)) {
        return text.into_owned();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_stays_one_word() {
        assert_eq!(shell_word(Path::new("/a/b.c")), "/a/b.c");
        assert_eq!(shell_word(Path::new("/a b/$(c)/it's")), r"'/a b/$(c)/it'\''s'");
    }
}
