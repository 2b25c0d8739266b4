//! An active revision's ServiceAccount and Deployment, and its taking over from the revision before.

use std::{sync::Arc, time::Duration};

use flatplane_controllers::functions::{REPLACEABLE, has_builtin};
use flatplane_engine::{Failure, Run};
use flatplane_object::{Condition, Object, condition::Status};
use flatplane_plan::{Deadline, Event, Plan, Reader, Write};
use jiff::Timestamp;

use super::{
    ENDPOINT, HEALTHY, Image, RENEWED_PATH, Settings,
    family::Family,
    host_network,
    manifests::{Manifests, account_kind, grpc_port},
    ownership::{Claim, keeping_owners},
    patch, prepare,
    proof::{self, Proof},
};

const SELECTOR: &[&str] = &["spec", "selector", "matchLabels"];
const PULL_SECRETS: &[&str] = &["imagePullSecrets"];
/// How often new Pods are looked at: at first, and once they have failed or been awaited for [`EAGER_FOR`].
const EAGERLY: Duration = Duration::from_secs(2);
const IDLY: Duration = Duration::from_secs(15);
const EAGER_FOR: Duration = Duration::from_secs(120);

/// What [`deploy`] decided.
#[derive(Debug)]
pub struct Deployed {
    /// To be executed before the status is written.
    pub plan: Plan,
    /// The revision's `RuntimeHealthy`.
    pub condition: Condition,
    endpoint: Option<String>,
}

impl Deployed {
    /// Sets a function's `status.endpoint`, once the plan has been executed.
    pub fn edit_status(&self, revision: &mut Object) {
        revision.set_or_remove(ENDPOINT, self.endpoint.as_deref());
    }
}

/// Plans for an active revision whose objects are established.
pub async fn deploy(
    run: &Run,
    settings: &Settings,
    revision: &Arc<Object>,
    image: Image<'_>,
) -> Result<Deployed, Failure> {
    let manifests = settings.manifests(run, revision, image).await?;
    let (family, is_function) = (Family::of(run, settings.namespace(), revision).await?, manifests.is_function());
    let (desired, live) = desired_deployment(run, &manifests, &family, image).await?;
    let mut plan = Plan::of(account(run, settings, &manifests, &desired).await?);
    plan.events = host_network::clashes(run, &desired).await?;
    let endpoint = |of: &Object| format!("dns:///{}:{}", settings.host(manifests.service().name()), grpc_port(of));
    let published = revision.text(ENDPOINT).map(str::to_owned);

    // A selector cannot be changed. Crossplane once labelled a provider's Pods with the name inside its package.
    if let Some(live) = live.as_ref().filter(|live| live.get(SELECTOR) != desired.get(SELECTOR)) {
        if live.controller().is_none() {
            return Err(Failure::Error(format!(
                "{} exists and belongs to no package; choose another name in the DeploymentRuntimeConfig",
                live.id()
            )));
        }
        plan.stage([Write::delete(live)]);
        return Ok(Deployed { plan, condition: unhealthy("its Deployment is being replaced"), endpoint: published });
    }

    let (service, name) = (manifests.service(), desired.name().to_owned());
    let predecessor = family.predecessor(service.name());
    // Those that this revision has under names that it no longer wants.
    let strays: Vec<_> = family.own.deployments.iter().filter(|own| own.name() != name).cloned().collect();
    let others: Vec<_> = family.siblings_deployments().chain(&strays).cloned().collect();
    // A built-in may be answering for an earlier revision, with no Deployment to show for it.
    let awaits_calls = is_function && published.is_none() && !family.siblings.is_empty();
    let is_healthy = revision.condition(HEALTHY).is_some_and(|healthy| healthy.is_true());
    let replaces = predecessor.is_some() || awaits_calls || !strays.is_empty() || (!others.is_empty() && !is_healthy);
    let is_stopped = |deployment: &Object| deployment.get(&["spec", "replicas"]).is_some_and(|count| count == 0);
    let proof = match &live {
        // Having no Pod is proof only where none is wanted.
        Some(live) if replaces && is_stopped(live) && !is_stopped(&desired) => {
            Some(Proof::Pending("has not started".to_owned()))
        }
        Some(live) if replaces || host_network::is_changing(live) => Some(proof::of(run, live, is_function).await?),
        _ => None,
    };
    let first_endpoint = endpoint(&desired);
    let step = host_network::step(live.as_ref(), desired, &others, proof.as_ref(), Timestamp::now());
    step.writes.into_iter().for_each(|write| plan.stage([write]));

    let is_proved = proof == Some(Proof::Proved) && step.given_up.is_none();
    if let (Some(proof), Some(live), None) = (&proof, &live, &step.given_up) {
        plan.deadline = Some(Deadline::After(interval(proof, live)));
    }
    if (predecessor.is_some() || awaits_calls) && !is_proved {
        // After a built-in, the Service may be that of a revision that never worked either.
        let serving = predecessor.filter(|old| !is_function || old.revision.get(ENDPOINT).is_some());
        let serving = serving.map(|old| format!("; revision {} serves until it works", old.revision.name()));
        let pod = proof.as_ref().map_or("has not started", Proof::describe);
        let why = step.given_up.unwrap_or_else(|| format!("its Pod {pod}{}", serving.unwrap_or_default()));
        return Ok(Deployed { plan, condition: unhealthy(why), endpoint: None });
    }
    if let Some(old) = predecessor {
        let live = Claim::require(run, &service.id(), revision).await?;
        let told = Event::normal("SyncPackage", format!("Took over from revision {}", old.revision.name()));
        let write = patch::write(live.as_ref(), keeping_owners(service, live.as_ref(), revision));
        plan.stage(write.map(|write| write.announcing(told)));
    }
    let available_for = live.as_ref().and_then(|live| proof::unchanged_for(live, "Available"));
    if is_proved && available_for.is_none_or(|time| time >= settings.linger(is_function)) {
        plan.stage(strays.iter().map(Write::delete));
    }

    let serving = live.iter().chain(&strays).find(|own| proof::is_available(own)).or(live.as_ref());
    let condition = step.given_up.map_or_else(|| health(serving.map(|own| &**own)), unhealthy);
    // While a port is being moved, the old Pod is the one that is sure to answer.
    let settled = serving.filter(|own| proof::is_rolled_out(own)).map(|own| endpoint(own));
    let endpoint = is_function.then(|| settled.or(published).unwrap_or(first_endpoint));
    Ok(Deployed { plan, condition, endpoint })
}

/// The Deployment that is wanted, and its live copy.
async fn desired_deployment(
    run: &Run,
    manifests: &Manifests<'_>,
    family: &Family,
    image: Image<'_>,
) -> Result<(Object, Option<Arc<Object>>), Failure> {
    let (revision, mut desired) = (manifests.revision, manifests.deployment(image.resolved, image.pull_secret));
    // A fixed name cannot pass between revisions in a write, as the selector would have to change. So this revision
    // proves itself under its own name, and takes the fixed one when its holder has gone.
    if family.siblings_deployments().any(|other| other.name() == desired.name()) {
        desired.set(&["metadata", "name"], revision.name());
    }
    let stored = Claim::require(run, &desired.id(), revision).await?;
    let live = family.own.deployments.iter().find(|own| own.name() == desired.name()).cloned().or(stored);

    if let Some(renewed) = prepare::renewed_at(run, manifests.namespace, revision).await? {
        desired.set(RENEWED_PATH, renewed);
    }
    let forerunner = live.iter().chain(&family.own.deployments).chain(family.siblings_deployments()).next();
    if has_builtin(revision.text(&["spec", "image"]).unwrap_or_default())
        && forerunner.is_none_or(|forerunner| forerunner.annotation(REPLACEABLE).is_some())
    {
        desired.set(&["metadata", "annotations", REPLACEABLE], "true");
    }
    Ok((keeping_owners(desired, live.as_ref(), revision), live))
}

/// The write of the ServiceAccount, unless the Pod uses one that is not ours to keep.
pub(super) async fn account(
    run: &Run,
    settings: &Settings,
    manifests: &Manifests<'_>,
    deployment: &Object,
) -> Result<Option<Write>, Failure> {
    let ours = run.get(&account_kind().in_namespace(Some(manifests.namespace), &settings.service_account)).await?;
    let mut account = manifests.account(ours.as_ref().map_or(&[], |ours| ours.items(PULL_SECRETS)));
    if deployment.text(&["spec", "template", "spec", "serviceAccountName"]) != Some(account.name()) {
        return Ok(None);
    }
    // Several packages often share one, for its cloud identity. It stays with the first, and the others just use it.
    let Claim::Open(live) = Claim::of(run, &account.id(), manifests.revision).await? else { return Ok(None) };
    if let Some(live) = &live {
        // Other controllers add pull secrets, as on OpenShift.
        let mut all = account.items(PULL_SECRETS).to_vec();
        all.extend(
            live.items(PULL_SECRETS).iter().filter(|secret| !account.items(PULL_SECRETS).contains(secret)).cloned(),
        );
        account.set(PULL_SECRETS, all);
    }
    Ok(patch::write(live.as_ref(), keeping_owners(account, live.as_ref(), manifests.revision)))
}

fn interval(proof: &Proof, deployment: &Object) -> Duration {
    let waited = proof::unchanged_for(deployment, "Progressing").unwrap_or_default();
    if matches!(proof, Proof::Failing(_)) || waited > EAGER_FOR { IDLY } else { EAGERLY }
}

fn health(deployment: Option<&Object>) -> Condition {
    match deployment.and_then(|deployment| deployment.condition("Available")) {
        Some(available) if available.is_true() => Condition::new(HEALTHY, Status::True, "HealthyPackageRevision"),
        Some(unavailable) => unhealthy(format!("its Deployment is unavailable: {}", unavailable.message)),
        None => unhealthy("its Deployment is not available yet"),
    }
}

fn unhealthy(why: impl ToString) -> Condition {
    Condition::new(HEALTHY, Status::False, "UnhealthyPackageRevision").with_message(why)
}
