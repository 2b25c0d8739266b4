//! Making one revision the current one.

use std::sync::Arc;

use flatplane_api::package::{PACKAGE_LABEL, PackageKind};
use flatplane_object::Object;
use flatplane_plan::{Action, Plan, skip::Part};

use super::Target;
use crate::{
    Runtime,
    context::{Context, set_unless_empty},
    revisions::{self, IMAGE, NUMBER, STATE},
};

const HANDED_DOWN: [&str; 6] = [
    "packagePullPolicy",
    "packagePullSecrets",
    "ignoreCrossplaneConstraints",
    "skipDependencyResolution",
    "commonLabels",
    "commonAnnotations",
];

/// The current revision as it is to be, and the writes that make it so. `others` are sorted newest first.
///
/// Invariant: no two revisions are active at once. The others are deactivated first.
pub(super) fn plan(
    context: &Context,
    package: &Object,
    target: &Target,
    live: Option<&Arc<Object>>,
    others: &[Arc<Object>],
) -> (Arc<Object>, Plan) {
    let id = context.kind.revision_kind().named(&target.name);
    let mut current = live.map_or_else(|| Object::new(&id), |live| (**live).clone());
    current.set(&["metadata", "labels", PACKAGE_LABEL], package.name());
    if !current.is_controlled_by(package) {
        current.set_controller(package);
    }
    hand_down(context, package, &mut current);
    let newest = others.first().map_or(0, |other| revisions::number(other));
    if revisions::number(&current) < newest.max(1) {
        current.set(NUMBER, newest.saturating_add(1));
    }
    // A function that needs no image answers as its Function says, whichever revision is active.
    if !revisions::is_manual(package) || target.elsewhere.is_some() {
        current.set(STATE, "Active");
    } else if live.is_none() {
        current.set(STATE, "Inactive");
    }

    let mut plan = Plan::of(others.iter().filter(|other| revisions::is_active(other)).filter_map(|other| {
        let mut inactive = (**other).clone();
        inactive.set(STATE, "Inactive");
        Some(Action::update(other, inactive, Part::Main)?.to(format!("deactivate {}", other.id())))
    }));
    plan.stage(match live {
        None => Some(Action::Create(Arc::new(current.clone())).to(format!("create {id}"))),
        Some(live) => Action::update(live, current.clone(), Part::Main).map(|update| update.to(format!("update {id}"))),
    });
    (Arc::new(current), plan)
}

fn hand_down(context: &Context, package: &Object, revision: &mut Object) {
    let copy = |revision: &mut Object, field| {
        set_unless_empty(revision, &["spec", field], package.get(&["spec", field]).cloned());
    };
    revision.set(IMAGE, super::source(package));
    HANDED_DOWN.into_iter().for_each(|field| copy(revision, field));
    // An external runtime has these fields to itself.
    if context.runner() == Some(Runtime::Deployment) {
        copy(revision, "runtimeConfigRef");
        revision.set(&["spec", "tlsServerSecretName"], format!("{:.242}-tls-server", package.name()));
        if context.kind == PackageKind::Provider {
            revision.set(&["spec", "tlsClientSecretName"], format!("{:.242}-tls-client", package.name()));
        }
    }
}
