//! Stopping a revision once nothing needs it, and keeping it at work until then.

use std::{sync::Arc, time::Duration};

use flatplane_api::package::{PACKAGE_LABEL, PackageKind};
use flatplane_controllers::{functions::Placement, status};
use flatplane_engine::{Failure, Run};
use flatplane_object::Object;
use flatplane_plan::{Action, Deadline, Plan, ReadError, Reader, Write};

use super::{
    ENDPOINT, HEALTHY, RENEWED_PATH, Settings,
    family::{Family, Member},
    host_network, is_function, prepare, proof,
};
use crate::revisions::{is_active, is_manual};

/// What becomes of a revision's Deployments.
enum Fate {
    /// They serve.
    Stay,
    /// DNS may name their Pods for this much longer.
    Linger(Duration),
    Go,
}

/// Plans for a revision that is inactive, or that is active and needs no Pod. The plan may write the revision's status.
pub async fn retire(run: &Run, settings: &Settings, revision: &Arc<Object>) -> Result<Plan, Failure> {
    // Only a function that was prepared has anything to stop, so built-ins need no right to read Deployments.
    if is_function(revision) && !was_prepared(revision) {
        return Ok(Plan::default());
    }
    let family = Family::of(run, settings.namespace(), revision).await?;
    let successor = family.siblings.iter().find(|sibling| is_active(&sibling.revision));
    let mut plan = match fate(run, settings, &family, successor).await? {
        Fate::Stay => return keep_serving(run, settings, &family).await,
        Fate::Linger(left) => return Ok(Plan { deadline: Some(Deadline::After(left)), ..Plan::default() }),
        Fate::Go => Plan::of(family.own.deployments.iter().map(Write::delete)),
    };
    // A Service that the successor did not take is one that it has under another name.
    if successor.is_some_and(|successor| !successor.services.is_empty()) {
        plan.stage(family.own.services.iter().map(Write::delete));
    }
    // This wakes the composites, which until now may have been answered by the old Pod.
    if !family.own.deployments.is_empty() || successor.is_none_or(|successor| successor.deployments.is_empty()) {
        plan.stage(status::update(revision, [], "", |revision| drop(revision.remove(ENDPOINT))));
    }
    Ok(plan)
}

/// Plans for an active revision that cannot be deployed now, and may have been before.
pub async fn maintain(run: &Run, settings: &Settings, revision: &Arc<Object>) -> Result<Plan, Failure> {
    if !was_prepared(revision) {
        return Ok(Plan::default());
    }
    keep_serving(run, settings, &Family::of(run, settings.namespace(), revision).await?).await
}

/// What a revision's Pods need for as long as it or its successor is stuck, which may be for years.
async fn keep_serving(run: &Run, settings: &Settings, family: &Family) -> Result<Plan, Failure> {
    let Member { revision, deployments, services } = &family.own;
    let restores: Vec<_> = deployments.iter().filter_map(host_network::restore).collect();
    // The Pod that it made way for is gone, and no other has come.
    if !restores.is_empty() && family.siblings_deployments().next().is_none() {
        return Ok(Plan::of(restores));
    }
    let Some(service) = services.first() else { return Ok(Plan::default()) };
    let mut plan = prepare::renew(run, settings, revision, service.name()).await?;
    if let Some(renewed) = prepare::renewed_at(run, settings.namespace(), revision).await? {
        // On the host network a restart stops the only Pod that is known to work, with no way back.
        let is_due = |it: &&Arc<Object>| it.text(RENEWED_PATH) != Some(&renewed) && !host_network::takes_ports(it);
        let mut patch = Object::default();
        patch.set(RENEWED_PATH, renewed.as_str());
        let restart = |it: &Arc<Object>| Action::patch(it, patch.clone()).to(format!("restart {}", it.id()));
        plan.stage(deployments.iter().filter(is_due).map(restart));
    }
    Ok(plan)
}

/// Whether a revision still has a Deployment, which would go with it.
pub async fn is_serving(run: &Run, settings: &Settings, revision: &Arc<Object>) -> Result<bool, ReadError> {
    Ok(was_prepared(revision) && !Family::of(run, settings.namespace(), revision).await?.own.deployments.is_empty())
}

async fn fate(run: &Run, settings: &Settings, family: &Family, successor: Option<&Member>) -> Result<Fate, ReadError> {
    let own = &family.own;
    let Some(kind) = PackageKind::of(&own.revision.kind()) else { return Ok(Fate::Go) };
    if is_active(&own.revision) || own.deployments.is_empty() {
        return Ok(Fate::Go);
    }
    let package = run.get(&kind.kind().named(own.revision.label(PACKAGE_LABEL).unwrap_or_default())).await?;
    if let (PackageKind::Function, Some(function)) = (kind, &package)
        && let Ok(Placement::Builtin(..) | Placement::Endpoint(_)) = settings.functions.placement(function, run).await?
    {
        return Ok(Fate::Go);
    }
    let Some(successor) = successor else {
        // Between two writes of an upgrade no revision is active. With manual activation, that is someone's wish.
        return Ok(if package.is_some_and(|package| !is_manual(&package)) { Fate::Stay } else { Fate::Go });
    };
    if successor.services.is_empty() {
        let never_served = own.services.is_empty() && family.siblings.iter().any(Member::serves);
        return Ok(if never_served { Fate::Go } else { Fate::Stay });
    }
    let linger = settings.linger(kind == PackageKind::Function);
    if linger.is_zero() || !own.deployments.iter().any(|deployment| proof::is_available(deployment)) {
        return Ok(Fate::Go);
    }
    // An earlier spell of the successor's may have left a condition behind.
    let healthy = successor.revision.condition(HEALTHY);
    if !healthy.is_some_and(|it| it.is_true() && it.observed_generation == successor.revision.generation()) {
        return Ok(Fate::Stay);
    }
    let left = proof::unchanged_for(&successor.revision, HEALTHY).and_then(|time| linger.checked_sub(time));
    Ok(left.map_or(Fate::Go, Fate::Linger))
}

fn was_prepared(revision: &Object) -> bool {
    revision.get(ENDPOINT).or(revision.get(&["status", "tlsServerSecretName"])).is_some()
}
