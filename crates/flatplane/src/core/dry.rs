//! The engine and the RBAC manager with their writes only noted, for `core start --dry-run` and `adopt --check`.

use std::time::Duration;

use anyhow::ensure;
use flatplane_engine::{Api, Engine};
use flatplane_object::Kind;
use flatplane_packages::{rbac, setup::Activations};
use flatplane_plan::Reader;
use flatplane_tools::adopt::{Obstacles, Peer, Role, Site};
use kube::Config;
use prometheus_client::{metrics::gauge::Gauge, registry::Registry};
use tokio_util::sync::CancellationToken;

use super::Args;
use crate::{
    builtins::Command,
    cluster,
    plane::{Dry, Plane},
};

/// How often `--dry-run` looks again for what is unsupported.
const RECHECK: Duration = Duration::from_secs(300);

/// Two dry engines that have not yet started.
pub(crate) struct Rehearsal<'a> {
    args: &'a Args,
    api: Api,
    plane: Plane,
    /// The RBAC manager's.
    roles: Option<Engine>,
    pub(crate) dry: Dry,
}

impl<'a> Rehearsal<'a> {
    pub(crate) async fn new(args: &'a Args, config: &Config, mut registry: Registry) -> anyhow::Result<Self> {
        let mut functions = args.engine.functions(Command::Cluster, &args.setup.namespace)?;
        functions.insecure = args.insecure;
        functions.cluster = cluster::from_outside(config)?;
        let (api, dry) = (Api::new(config.clone())?, Dry::new(&mut registry));
        let plane = Plane::new(config.clone(), &args.engine, functions, registry, Some(&dry))?;
        let roles = has_rbac_manager(&plane.engine, &args.setup.namespace).await.then(|| {
            Engine::with(api.clone(), crate::rbac::CONCURRENCY, &mut Registry::default(), Some(dry.forecast.clone()))
        });
        Ok(Self { args, api, plane, roles, dry })
    }

    pub(crate) fn engines(&self) -> impl Iterator<Item = &Engine> {
        [&self.plane.engine].into_iter().chain(&self.roles)
    }

    /// What would make the core or the RBAC manager refuse to start.
    pub(crate) async fn obstacles(&self) -> Obstacles {
        let (mut all, run) = (Obstacles::default(), self.plane.engine.once());
        for role in [Role::Core, Role::Rbac] {
            let Obstacles { found, unchecked, .. } =
                Obstacles::find(&run, &self.api, &Site { role, ..self.args.site() }).await;
            let known = all.found.clone();
            all.found.extend(found.into_iter().filter(|obstacle| !known.contains(obstacle)));
            all.unchecked.extend(unchecked.into_iter().filter(|_| role == Role::Core));
        }
        all
    }

    /// Plans until `stop`.
    pub(crate) async fn run(&self, stop: &CancellationToken) -> anyhow::Result<()> {
        let (engine, mut controllers) = (&self.plane.engine, self.plane.controllers.clone());
        controllers.push(self.args.keeper());
        let defaults = self.args.setup.defaults(Activations::AllInNewCluster);
        let roles = async {
            let Some(roles) = &self.roles else { return Ok(()) };
            roles.run(None, async {}, rbac::controllers(), stop).await
        };
        let (core, roles) = tokio::join!(engine.run(None, defaults.install(engine), controllers, stop), roles);
        Ok(core.and(roles)?)
    }
}

/// Roles are planned unless it is known that nobody keeps them now.
async fn has_rbac_manager(engine: &Engine, namespace: &str) -> bool {
    let (run, lease) = (engine.once(), Kind::new("coordination.k8s.io/v1", "Lease"));
    !matches!(run.get(&lease.in_namespace(Some(namespace), Role::Rbac.lease())).await, Ok(None))
        || Peer::running(&run, namespace).await.is_ok_and(|peers| peers.iter().any(|peer| peer.role == Role::Rbac))
}

/// `core start --dry-run`
pub(super) async fn start(args: &Args, config: Config, stop: &CancellationToken) -> anyhow::Result<()> {
    ensure!(!args.serverless.is_wanted(), "--dry-run does not cover source functions; leave out --serverless");
    let (mut registry, unsupported) = (Registry::default(), Gauge::<i64>::default());
    registry.register("flatplane_dry_run_unsupported", "What a takeover would be refused for", unsupported.clone());
    let listeners = args.listen(&config).await?;
    args.announce(&config, &listeners, "starting a dry run, which writes nothing");
    let Some(rehearsal) = stop.run_until_cancelled(Rehearsal::new(args, &config, registry)).await else {
        return Ok(());
    };
    let rehearsal = rehearsal?;
    let _serving = rehearsal.plane.serve(listeners);
    let recheck = async {
        let mut told = Vec::new();
        loop {
            let Obstacles { found, unchecked, .. } = rehearsal.obstacles().await;
            unsupported.set(i64::try_from(found.len()).unwrap_or(i64::MAX));
            let unchecked = unchecked.iter().map(|(what, error)| format!("cannot look for {what}: {error}"));
            let all: Vec<String> = found.iter().map(|it| format!("unsupported: {it}")).chain(unchecked).collect();
            all.iter().filter(|it| !told.contains(*it)).for_each(|it| tracing::warn!("{it}"));
            told = all;
            tokio::time::sleep(RECHECK).await;
        }
    };
    tokio::select! {
        result = rehearsal.run(stop) => result,
        never = recheck => never,
    }
}
