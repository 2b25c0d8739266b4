//! An inactive revision: it leaves the Lock, and owns its objects without controlling them.

use flatplane_controllers::status::warn_on_failure;
use flatplane_object::{Kind, Object};
use flatplane_plan::{Deadline, Plan, ReadError, Reader};

use super::{Pass, SYNC, Setback, content::Content};
use crate::{
    Runtime, certificates,
    context::{health, set_unless_empty},
    establish::Establisher,
    lock,
    revisions::{self, HEALTHY, OBJECTS},
};

impl Pass<'_> {
    pub(super) async fn deactivate(&mut self, needs_image: bool) -> Result<(), Setback> {
        self.execute(&Plan::of(lock::leave(self.run, &self.revision).await?)).await?;
        let (is_settled, has_objects) =
            (revisions::is_settled(&self.revision), !self.revision.items(OBJECTS).is_empty());
        if !is_settled && has_objects && self.awaits_successor().await? {
            return self.follow_certificate().await;
        }
        self.memory.forget(self.revision.name());
        if is_settled {
            return Ok(());
        }
        if !has_objects
            && needs_image
            && !revisions::was_healthy(&self.revision)
            && let Content::Read(read) = self.content().await?
        {
            // It has never been installed, or not to the end. It shows what it holds.
            let objects = self.establisher().list(&read.1).await?;
            set_unless_empty(&mut self.draft, OBJECTS, objects);
        }
        self.establisher().release(self.draft.items(OBJECTS)).await?;
        self.set(health(HEALTHY, None));
        Ok(())
    }

    /// The webhooks that it still controls must trust a renewed certificate, however long the successor takes.
    async fn follow_certificate(&mut self) -> Result<(), Setback> {
        let Some(name) = self.revision.text(&["status", "tlsServerSecretName"]) else { return Ok(()) };
        if self.context.runner() != Some(Runtime::Deployment) {
            return Ok(());
        }
        let id = Kind::secret().in_namespace(Some(&self.context.settings.namespace), name);
        let Some(secret) = self.run.get(&id).await? else { return Ok(()) };
        let trusted = self.establisher().trust(self.memory, &certificates::ca_bundle(&secret)).await;
        // Its health stays as it is, since nothing would set it right again while the successor is stuck.
        if warn_on_failure(self.run, SYNC, trusted).await.is_err() {
            self.execute(&Plan { deadline: Some(Deadline::Backoff), ..Plan::default() }).await?;
        }
        Ok(())
    }

    fn establisher(&self) -> Establisher<'_> {
        Establisher { run: self.run, settings: &self.context.settings, revision: &self.revision, webhook: None }
    }

    /// Whether another revision is about to take the objects. Were they released before, any package could take them.
    async fn awaits_successor(&self) -> Result<bool, ReadError> {
        let name = revisions::package_name(&self.revision);
        let siblings = self.run.list(&revisions::of(self.revision.kind(), name)).await?;
        if let Some(successor) = siblings.iter().find(|sibling| revisions::is_active(sibling)) {
            return Ok(!revisions::is_settled(successor));
        }
        let will_activate = |package: &Object| !(package.is_paused() || revisions::is_manual(package));
        Ok(self.run.get(&self.context.kind.kind().named(name)).await?.as_deref().is_some_and(will_activate))
    }
}
