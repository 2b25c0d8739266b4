//! A revision of a Function, active or not, that pipeline steps have pinned.

use flatplane_api::package::PackageKind;
use flatplane_controllers::functions::Placement;
use flatplane_engine::Failure;

use super::{Pass, active::image, content::is_named_for};
use crate::{Runtime, pins, revisions, runtime};

impl Pass<'_> {
    pub(super) async fn follow_pins(&mut self) -> Result<(), Failure> {
        let (run, context, revision) = (self.run, self.context, self.revision.clone());
        if context.kind != PackageKind::Function || context.runner() != Some(Runtime::Deployment) {
            return Ok(());
        }
        let is_pinned = pins::pinned(run, revisions::package_name(&revision)).await?.contains(revision.name());
        let placement = if is_pinned { context.placement(run, &revision).await? } else { None };
        match placement {
            Some(Ok(Placement::Image(_))) => {}
            // Its Function says what is wrong. Until that is put right, whatever runs is left running.
            Some(Err(_)) => return Ok(()),
            _ => return self.execute(&runtime::drop_pins(run, &context.runtime, &revision).await?).await,
        }
        let reference = revisions::image(&revision);
        let unfit = |why: String| Failure::Error(format!("cannot run {reference} for the steps that pin it: {why}"));
        // Invariant: an image is read and verified before it runs.
        if !runtime::is_pinned_up(run, &context.runtime, &revision).await? {
            let resolved = context.resolve(run, &revision, reference).await.map_err(|it| unfit(it.to_string()))?;
            if !revisions::has_no_digest(&revision) && !is_named_for(&revision, &resolved) {
                return Err(unfit("it has moved to another digest than this revision is named for".to_owned()));
            }
            context.pull(run, &resolved).await.map_err(|error| unfit(error.to_string()))?;
        }
        let located = context.settings.fetcher.locate(run, reference).await.map_err(|it| unfit(it.to_string()))?;
        self.execute(&runtime::serve_pins(run, &context.runtime, &revision, image(&located)).await?).await
    }
}
