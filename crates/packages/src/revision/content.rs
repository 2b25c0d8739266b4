//! Getting a revision's package, and checking that it may be installed.

use flatplane_api::{image_config::Located, package::PACKAGE_LABEL};
use flatplane_engine::Failure;
use flatplane_object::Object;
use flatplane_plan::{Deadline, Event, Plan};
use flatplane_xpkg::{Package, Resolved, names::friendly_id};

use super::{Pass, Setback};
use crate::{
    Runtime,
    context::{report_image, set_unless_empty},
    revisions,
};

/// A revision's package.
pub(super) enum Content {
    /// It has been read, and passed the checks.
    Read(Box<(Resolved, Package)>),
    /// It cannot be had now, but was installed from here, and nothing says that it should not be.
    Installed(Box<Located>),
}

impl Content {
    pub(super) fn located(&self) -> &Located {
        match self {
            Self::Read(read) => &read.0.located,
            Self::Installed(located) => located,
        }
    }
}

impl Pass<'_> {
    pub(super) async fn content(&mut self) -> Result<Content, Setback> {
        let (run, context, revision) = (self.run, self.context, self.revision.clone());
        let image = revisions::image(&revision);
        let pulled = async {
            let resolved = context.resolve(run, &revision, image).await?;
            if !is_named_for(&revision, &resolved) {
                return Ok(None);
            }
            Ok::<_, flatplane_xpkg::Error>(Some((context.pull(run, &resolved).await?, resolved)))
        };
        let (why, says_nothing_of_it) = match pulled.await {
            Ok(Some((package, resolved))) => {
                self.report(&resolved.located);
                self.accept(&package).await?;
                return Ok(Content::Read(Box::new((resolved, package))));
            }
            // Invariant: a revision never installs the content of another digest than it is named for.
            Ok(None) => (format!("{image} has moved to another digest than this revision is named for"), true),
            Err(error) => (error.to_string(), error.is_outage()),
        };
        if says_nothing_of_it
            && revisions::was_healthy(&revision)
            && let Ok(located) = context.settings.fetcher.locate(run, image).await
            && revisions::was_pulled_from(&revision, &located.resolved)
            // An earlier revision that is active again must put its objects back, and needs them for that.
            && (!revisions::is_stale(&revision) || revision.items(revisions::OBJECTS).is_empty())
        {
            run.leave_undecided(format!("cannot get package: {why}"));
            self.execute(&Plan { deadline: Some(Deadline::Backoff), ..Plan::default() }).await?;
            self.report(&located);
            return Ok(Content::Installed(Box::new(located)));
        }
        let failure = Failure::Error(format!("cannot get package: {why}"));
        Err(Setback { reason: "ParsePackage", failure, may_pass: true })
    }

    fn report(&mut self, located: &Located) {
        report_image(&mut self.draft, "resolvedImage", located, self.context.runner() == Some(Runtime::Deployment));
    }

    /// Checks the package, and gives the revision what the package says of itself.
    async fn accept(&mut self, package: &Package) -> Result<(), Setback> {
        let (meta, kind) = (&package.meta, self.context.kind);
        meta.check_kind(kind).map_err(|error| Setback::lasting("ValidatePackage", error))?;
        let skipped = package.misplaced.iter().map(|id| {
            Event::warning("LintPackage", format!("{id} is not installed, as it has no place in a {}", kind.name()))
        });
        self.execute(&Plan { events: skipped.collect(), ..Plan::default() }).await?;

        let describe = |revision: &mut Object| {
            for (field, entries) in [("labels", &meta.labels), ("annotations", &meta.annotations)] {
                // No image may pass its revision off as another package's.
                for (key, value) in entries.iter().filter(|(key, _)| *key != PACKAGE_LABEL) {
                    revision.set(&["metadata", field, key], value.as_str());
                }
            }
        };
        self.update("copy the package's labels and annotations", describe).await?;
        set_unless_empty(&mut self.draft, &["status", "capabilities"], meta.capabilities.clone());

        if self.revision.get(&["spec", "ignoreCrossplaneConstraints"]) == Some(&true.into()) {
            return Ok(());
        }
        meta.check_crossplane()
            .map_err(|error| Setback::lasting("LintPackage", format!("incompatible Crossplane version: {error}")))
    }
}

/// One that was made by hand has whatever name it was given, and follows its tag.
pub(super) fn is_named_for(revision: &Object, image: &Resolved) -> bool {
    revisions::package_reference(revision).is_none()
        || revision.name() == friendly_id(revisions::package_name(revision), image.hash())
}
