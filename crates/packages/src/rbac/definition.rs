//! The four ClusterRoles of a CompositeResourceDefinition.

use std::sync::Arc;

use async_trait::async_trait;
use flatplane_api::xrd;
use flatplane_engine::{Controller, Failure, Run};
use flatplane_object::{Kind, Object};

use super::role::{self, ALL, READ, UPDATE, rule};

pub(super) struct Definitions;

#[async_trait]
impl Controller for Definitions {
    fn name(&self) -> &str {
        "rbac/compositeresourcedefinition.apiextensions.crossplane.io"
    }

    fn kind(&self) -> Kind {
        xrd::kind()
    }

    async fn reconcile(&self, run: &Run, xrd: Arc<Object>) -> Result<(), Failure> {
        if xrd.is_deleting() { Ok(()) } else { role::converge(run, &xrd, roles(&xrd)).await }
    }
}

fn roles(xrd: &Object) -> Vec<Object> {
    let group = [xrd.text(&["spec", "group"]).unwrap_or_default()];
    let plurals = || ["names", "claimNames"].into_iter().filter_map(|names| xrd.text(&["spec", names, "plural"]));
    let access = |plural: &str, verbs| rule(&group, &[plural, &format!("{plural}/status")], verbs);
    let finalize = |plural: &str| rule(&group, &[format!("{plural}/finalizers")], UPDATE);
    let role = |name: &str, into: &[&str], rules| {
        role::aggregating(&format!("crossplane:composite:{}:aggregate-to-{name}", xrd.name()), xrd, into, rules)
    };
    vec![
        role(
            "crossplane",
            &["crossplane"],
            plurals().flat_map(|plural| [access(plural, ALL), finalize(plural)]).collect(),
        ),
        role("edit", &["admin", "ns-admin", "edit", "ns-edit"], plurals().map(|plural| access(plural, ALL)).collect()),
        role("view", &["view", "ns-view"], plurals().map(|plural| access(plural, READ)).collect()),
        // Claims are left out: one browses composites to choose which to claim.
        role("browse", &["browse"], plurals().take(1).map(|plural| access(plural, READ)).collect()),
    ]
}
