//! An inactive revision: it leaves the Lock, and owns its objects without controlling them.

use flatplane_object::Object;
use flatplane_plan::{Plan, ReadError, Reader};

use super::{Pass, Setback, content::Content};
use crate::{
    context::{health, set_unless_empty},
    lock,
    revisions::{self, HEALTHY, OBJECTS},
};

impl Pass<'_> {
    pub(super) async fn deactivate(&mut self, needs_image: bool) -> Result<(), Setback> {
        self.execute(&Plan::of(lock::leave(self.run, &self.revision).await?)).await?;
        let (is_settled, has_objects) =
            (revisions::is_settled(&self.revision), !self.revision.items(OBJECTS).is_empty());
        if !is_settled && has_objects && self.awaits_successor().await? {
            let followed = self.follow_certificate().await;
            return Ok(self.retry_on_failure(followed).await?);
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
