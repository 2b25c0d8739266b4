//! Keeps the control plane's certificates and its webhook's configuration right.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use async_trait::async_trait;
use flatplane_controllers::status::execute;
use flatplane_engine::{Controller, Failure, Run};
use flatplane_object::{Kind, Object};
use flatplane_plan::{Action, Plan, Reader};

use super::webhook::{self, Webhook};
use crate::certificates;

/// The controller of the TLS Secrets and of the webhook's configuration.
#[derive(Debug)]
pub struct Keeper {
    certificates: certificates::Core,
    webhook: Webhook,
    /// No round has succeeded yet.
    is_new: AtomicBool,
}

impl Keeper {
    /// The keeper of these Secrets, which does this with the webhook's configuration.
    pub fn new(certificates: certificates::Core, webhook: Webhook) -> Self {
        Self { certificates, webhook, is_new: AtomicBool::new(true) }
    }

    /// One round of its work.
    pub async fn keep(&self, run: &Run) -> Result<(), Failure> {
        let namespace = &self.certificates.namespace;
        let root = Kind::secret().in_namespace(Some(namespace), &self.certificates.root_secret);
        if !run.is_dry() && run.get(&root).await?.is_none() {
            // Our account need not be able to read or make namespaces. If one is missing, the next write says so.
            let namespace = Arc::new(Object::new(&Kind::new("v1", "Namespace").named(namespace)));
            run.engine().once().execute(&Plan::of([Action::Create(namespace).to("create the namespace")])).await;
        }
        execute(run, &certificates::ensure_core(run, &self.certificates).await?).await?;
        execute(run, &self.webhook.plan(run, &self.certificates, self.is_new.load(Ordering::Relaxed)).await?).await?;
        self.is_new.fetch_and(run.has_foreseen(), Ordering::Relaxed);
        Ok(())
    }
}

#[async_trait]
impl Controller for Keeper {
    fn name(&self) -> &str {
        "keeper"
    }

    fn kind(&self) -> Kind {
        Kind::new("flatplane.dev/v1alpha1", "Keeper")
    }

    fn is_standalone(&self) -> bool {
        true
    }

    fn follows(&self, kind: &Kind) -> bool {
        *kind != webhook::owner_kind()
    }

    async fn reconcile(&self, run: &Run, _: Arc<Object>) -> Result<(), Failure> {
        self.keep(run).await
    }
}
