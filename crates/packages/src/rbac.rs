//! The RBAC manager: the ClusterRoles of providers and of composite resources.
//!
//! Invariant: the core cannot grant roles. These controllers are not among its own, and run under their own account.

mod definition;
mod provider;
mod role;

use std::{sync::Arc, time::Duration};

use flatplane_engine::{Controller, Engine};
use flatplane_object::Kind;
use flatplane_plan::Reader;

/// The RBAC manager's controllers.
pub fn controllers() -> Vec<Arc<dyn Controller>> {
    vec![Arc::new(definition::Definitions), Arc::new(provider::Revisions)]
}

/// Returns once the core has installed the CRDs of the controllers' kinds. Until then the engine says what is missing.
pub async fn wait_for_kinds(engine: &Engine) {
    let mut pause = Duration::from_millis(20);
    for name in ["compositeresourcedefinitions.apiextensions.crossplane.io", "providerrevisions.pkg.crossplane.io"] {
        loop {
            match engine.once().get(&Kind::crd().named(name)).await {
                Ok(Some(crd)) if crd.condition("Established").is_some_and(|served| served.is_true()) => break,
                Ok(_) => engine.report_setup(format!("waiting for the core to install the CRD {name}")),
                Err(error) => engine.report_setup(format!("cannot read the CRD {name}: {error}")),
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(Duration::from_secs(1));
        }
    }
}
