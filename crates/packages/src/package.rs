//! Providers, Functions and Configurations: each has one current revision, and is as healthy as that is.

mod history;
mod report;
mod succession;

use std::{cmp::Reverse, sync::Arc};

use async_trait::async_trait;
use flatplane_api::{image_config::Located, package::PackageKind};
use flatplane_controllers::{
    functions::{Placement, Unrunnable},
    status::{execute, warn_on_failure},
};
use flatplane_engine::{Controller, Engine, Failure, Run};
use flatplane_object::{Id, Kind, Object};
use flatplane_plan::{Deadline, Plan, Reader, Write};
use flatplane_xpkg::names::friendly_id;

use self::report::{Hindrance, INSTALL, Report};
use crate::{
    Runtime,
    context::{Context, RESYNC, heed_pause},
    pins, revisions, runtime,
};

pub(crate) struct Packages {
    name: String,
    context: Arc<Context>,
}

/// The revision that a package is to have.
struct Target {
    name: String,
    located: Option<Located>,
    /// Where a function runs that needs no image.
    elsewhere: Option<String>,
}

#[async_trait]
impl Controller for Packages {
    fn name(&self) -> &str {
        &self.name
    }

    fn kind(&self) -> Kind {
        self.context.kind.kind()
    }

    async fn reconcile(&self, run: &Run, package: Arc<Object>) -> Result<(), Failure> {
        if package.is_deleting() || heed_pause(run, &package).await? {
            return Ok(());
        }
        let listed = run.list(&revisions::of(self.context.kind.revision_kind(), package.name())).await?;
        // Those of an earlier package of this name are on their way out, and their going wakes us.
        let (mut own, leaving): (Vec<_>, Vec<_>) =
            listed.into_iter().partition(|it| it.other_controller(&package).is_none() && !it.is_deleting());
        own.sort_by_key(|revision| Reverse(revisions::number(revision)));

        let placement = self.context.placement(run, &package).await?;
        let mut report = Report { package: &package, now: run.now(), notes: Vec::new(), trouble: None };
        if let Some(Ok(_)) = placement {
            report.trouble = self.context.runtime.functions.trouble(&package, run).await?;
        }
        let target = match placement {
            Some(Err(Unrunnable { why, may_pass })) => Err(Hindrance::Unrunnable { why, may_pass }),
            Some(Ok(image @ Placement::Image(_))) => {
                report.notes.push(image.to_string());
                self.pulled(run, &package, &own).await
            }
            Some(Ok(elsewhere)) => Ok(self.not_pulled(run, &package, &own, &elsewhere).await),
            None => self.pulled(run, &package, &own).await,
        };
        let installed = match target {
            Ok(target) => self.install(run, &mut report, &target, &own, &leaving).await?,
            Err(hindrance) => Err(hindrance),
        };
        let Err(hindrance) = installed else { return Ok(()) };
        report.serving(self.serving(run, &own).await?);
        execute(run, &report.hindered(&hindrance)).await?;
        match hindrance {
            Hindrance::Unpacking(why) | Hindrance::Refused(why) => Err(Failure::Error(why)),
            Hindrance::Unrunnable { .. } | Hindrance::Awaiting(_) => Ok(()),
        }
    }

    fn forget(&self, _: &Engine, package: &Id) {
        if self.context.kind == PackageKind::Function {
            self.context.runtime.functions.forget(&package.name);
        }
    }
}

impl Packages {
    pub(crate) fn new(context: Arc<Context>) -> Self {
        Self { name: format!("packages/{}.pkg.crossplane.io", context.kind.name().to_lowercase()), context }
    }

    async fn not_pulled(&self, run: &Run, package: &Object, own: &[Arc<Object>], placement: &Placement) -> Target {
        let image = source(package);
        let name = match own.iter().find(|revision| revisions::image(revision) == image) {
            Some(existing) => existing.name().to_owned(),
            None => revisions::name_without_pull(package.name(), image),
        };
        // A broken ImageConfig must not stop a function that has no use for it.
        let located = self.context.settings.fetcher.locate(run, image).await.ok();
        Target { name, located, elsewhere: Some(placement.to_string()) }
    }

    /// Invariant: an image is read and verified before it gets a revision, so a broken one displaces nothing.
    async fn pulled(&self, run: &Run, package: &Object, own: &[Arc<Object>]) -> Result<Target, Hindrance> {
        let image = source(package);
        let pulled = async {
            let resolved = self.context.resolve(run, package, image).await?;
            resolved.moved.iter().for_each(|moved| run.wake_on(image, moved));
            self.context.pull(run, &resolved).await.map(|_| resolved)
        };
        let error = match pulled.await {
            Ok(resolved) => {
                run.execute(&Plan { deadline: Some(Deadline::After(RESYNC)), ..Plan::default() }).await;
                let name = friendly_id(package.name(), resolved.hash());
                return Ok(Target { name, located: Some(resolved.located), elsewhere: None });
            }
            Err(error) => error,
        };
        // Invariant: a registry that is down changes nothing that is installed.
        if error.is_outage()
            && let Ok(located) = self.context.settings.fetcher.locate(run, image).await
            && let Some(known) = own.iter().find(|revision| revisions::image(revision) == image)
            && revisions::was_pulled_from(known, &located.resolved)
        {
            run.leave_undecided(format!("cannot tell what {image} is now: {error}"));
            run.execute(&Plan { deadline: Some(Deadline::Backoff), ..Plan::default() }).await;
            return Ok(Target { name: known.name().to_owned(), located: Some(located), elsewhere: None });
        }
        Err(Hindrance::Unpacking(format!("cannot unpack package: {error}")))
    }

    async fn install(
        &self,
        run: &Run,
        report: &mut Report<'_>,
        target: &Target,
        own: &[Arc<Object>],
        leaving: &[Arc<Object>],
    ) -> Result<Result<(), Hindrance>, Failure> {
        let package = report.package;
        let (live, others): (Vec<_>, Vec<_>) = own.iter().cloned().partition(|revision| revision.name() == target.name);
        let is_in_the_way = |it: &&Arc<Object>| it.name() == target.name || it.other_controller(package).is_some();
        if let Some(old) = leaving.iter().find(is_in_the_way).filter(|_| live.is_empty()) {
            return Ok(Err(Hindrance::Awaiting(format!("waiting for the earlier {} to be deleted", old.id()))));
        }
        let (current, plan) = succession::plan(&self.context, package, target, live.first(), &others);
        let current = match execute(run, &plan).await {
            Ok(outcomes) => outcomes.latest(&current).unwrap_or(current),
            Err(Failure::Error(why)) => return Ok(Err(Hindrance::Refused(why))),
            Err(conflict) => return Err(conflict),
        };
        if report::problem(&current, self.context.runner()).is_some() {
            report.serving(self.serving(run, &others).await?);
        }
        let status = report.installed(target, &current, self.context.runner());
        warn_on_failure(run, INSTALL, execute(run, &Plan::of(status)).await.map(drop)).await?;
        if plan.stages.is_empty() {
            warn_on_failure(run, "GarbageCollect", self.prune(run, package, &current, &others).await).await?;
        }
        Ok(Ok(()))
    }

    async fn prune(
        &self,
        run: &Run,
        package: &Object,
        current: &Object,
        others: &[Arc<Object>],
    ) -> Result<(), Failure> {
        let mut deletes = Vec::new();
        for revision in history::surplus(package, current, others) {
            let is_function = self.context.kind == PackageKind::Function;
            let is_pinned = is_function && pins::pinned(run, package.name()).await?.contains(revision.name());
            if !is_pinned && !self.is_running(run, revision).await? {
                deletes.push(Write::delete(revision));
            }
        }
        execute(run, &Plan::of(deletes)).await.map(drop)
    }

    /// The newest of `revisions` that is at work.
    async fn serving<'a>(&self, run: &Run, revisions: &'a [Arc<Object>]) -> Result<Option<&'a str>, Failure> {
        for revision in revisions {
            let serves = match self.context.runner() {
                Some(Runtime::Deployment) => {
                    revision.condition(revisions::RUNTIME_HEALTHY).is_some_and(|healthy| healthy.is_true())
                        && self.is_running(run, revision).await?
                }
                Some(Runtime::External) | None => revisions::has_installed(revision),
            };
            if serves {
                return Ok(Some(revision.name()));
            }
        }
        Ok(None)
    }

    async fn is_running(&self, run: &Run, revision: &Arc<Object>) -> Result<bool, Failure> {
        let Context { kind, runtime, .. } = &*self.context;
        let stands_in = *kind == PackageKind::Function && runtime.functions.stands_in(revision, run).await?;
        Ok(stands_in || (self.context.runner().is_some() && runtime::is_serving(run, runtime, revision).await?))
    }
}

fn source(package: &Object) -> &str {
    package.text(&["spec", "package"]).unwrap_or_default()
}
