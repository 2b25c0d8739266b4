//! An active revision: it enters the Lock, controls its objects and runs.

use flatplane_api::{image_config::Located, package::PackageKind};
use flatplane_engine::Failure;
use flatplane_object::Kind;
use flatplane_plan::{Deadline, Plan, Reader};
use flatplane_xpkg::Meta;
use serde_json::json;

use super::{Pass, Setback, content::Content};
use crate::{
    Runtime,
    context::{health, set_unless_empty},
    establish::{Establisher, webhook_from},
    lock,
    revisions::{self, HEALTHY, OBJECTS, RUNTIME_HEALTHY},
    runtime::{self, Image, Webhook},
};

const CAPABILITIES: &[&str] = &["status", "capabilities"];

impl Pass<'_> {
    /// For a function that is built in or has an endpoint: there is nothing to pull, install or run.
    pub(super) async fn stand_in(&mut self) -> Result<(), Setback> {
        if self.resolves_dependencies() {
            self.execute(&Plan::of(lock::record(self.run, &self.revision).await?)).await?;
        }
        if self.draft.items(CAPABILITIES).is_empty() {
            self.draft.set(CAPABILITIES, json!(["composition"]));
        }
        self.set(health(HEALTHY, None));
        // What an external runtime has said stands.
        if self.context.runner() == Some(Runtime::Deployment) || self.draft.condition(RUNTIME_HEALTHY).is_none() {
            self.set(health(RUNTIME_HEALTHY, None));
        }
        Ok(())
    }

    pub(super) async fn activate(&mut self) -> Result<(), Setback> {
        let installed = self.install().await;
        if self.context.runner() != Some(Runtime::Deployment) {
            return installed.map(drop);
        }
        if installed.as_ref().is_err_and(|setback| setback.failure != Failure::Conflict) {
            let kept = self.keep_serving().await;
            self.retry_on_failure(kept).await?;
        }
        let content = installed.inspect_err(|_| {
            self.set(health(RUNTIME_HEALTHY, Some("Package revision is not healthy yet".to_owned())));
        })?;
        let deployed = self.deploy(content.located()).await.map_err(Setback::from);
        match self.conclude(RUNTIME_HEALTHY, deployed) {
            // The runtime's trouble is not the revision's, so it is tried again without being passed on.
            Err(Failure::Error(_)) => {
                Ok(self.execute(&Plan { deadline: Some(Deadline::Backoff), ..Plan::default() }).await?)
            }
            other => Ok(other?),
        }
    }

    /// A revision that was installed goes on serving when it loses a dependency, or fails a new rule for signatures.
    async fn keep_serving(&mut self) -> Result<(), Failure> {
        self.execute(&runtime::maintain(self.run, &self.context.runtime, &self.revision).await?).await?;
        self.follow_certificate().await
    }

    async fn install(&mut self) -> Result<Content, Setback> {
        let content = self.content().await?;
        let webhook = self.prepare(content.located()).await?;
        if let Content::Read(read) = &content {
            self.resolve_dependencies(&read.1.meta).await?;
        }
        let establisher = Establisher { webhook, ..self.establisher() };
        match &content {
            Content::Read(read) => {
                let objects = establisher.establish(self.memory, read.0.hash(), &read.1).await?;
                set_unless_empty(&mut self.draft, OBJECTS, objects);
            }
            Content::Installed(_) => establisher.rewire(self.memory).await?,
        }
        self.set(health(HEALTHY, None));
        Ok(content)
    }

    fn resolves_dependencies(&self) -> bool {
        self.revision.get(&["spec", "skipDependencyResolution"]) != Some(&true.into())
    }

    async fn resolve_dependencies(&mut self, meta: &Meta) -> Result<(), Setback> {
        if !self.resolves_dependencies() {
            return Ok(());
        }
        let standing = lock::enter(self.run, &self.revision, &meta.dependencies).await?;
        self.execute(&Plan::of(standing.write)).await?;
        for (field, count) in [
            ("foundDependencies", standing.found),
            ("installedDependencies", standing.installed),
            ("invalidDependencies", standing.invalid),
        ] {
            set_unless_empty(&mut self.draft, &["status", field], count);
        }
        standing.problem.map_or(Ok(()), |problem| {
            Err(Setback::lasting("ResolveDependencies", format!("cannot resolve package dependencies: {problem}")))
        })
    }

    /// Makes the certificates and the Service. Returns where a provider's webhooks are served, if that is known.
    async fn prepare(&mut self, located: &Located) -> Result<Option<Webhook>, Failure> {
        match (self.context.kind, self.context.runner()) {
            (_, None) => Ok(None),
            (PackageKind::Provider, Some(Runtime::External)) => self.external_webhook().await,
            _ => {
                let prepared =
                    runtime::prepare(self.run, &self.context.runtime, &self.revision, image(located)).await?;
                self.execute(&prepared.plan).await?;
                prepared.edit_status(&mut self.draft);
                Ok(prepared.webhook)
            }
        }
    }

    /// An external runtime names its certificate in the revision's status, and its Service after the package.
    async fn external_webhook(&self) -> Result<Option<Webhook>, Failure> {
        let Some(name) = self.revision.text(&["status", "tlsServerSecretName"]) else { return Ok(None) };
        let secret = self.run.get(&Kind::secret().in_namespace(Some(&self.context.settings.namespace), name)).await?;
        Ok(secret.and_then(|secret| webhook_from(revisions::package_name(&self.revision), &secret)))
    }

    async fn deploy(&mut self, located: &Located) -> Result<(), Failure> {
        let deployed = runtime::deploy(self.run, &self.context.runtime, &self.revision, image(located)).await?;
        self.execute(&deployed.plan).await?;
        deployed.edit_status(&mut self.draft);
        self.set(deployed.condition);
        Ok(())
    }
}

pub(super) fn image(located: &Located) -> Image<'_> {
    Image {
        resolved: &located.resolved,
        pull_secret: located.pull_secret.as_deref(),
        runtime_config: located.runtime_config.as_ref().map(|(_, config)| config.name.as_str()),
    }
}
