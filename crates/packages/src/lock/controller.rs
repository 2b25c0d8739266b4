//! The Lock's controller: it drops the entries of revisions that are gone, and installs and moves dependencies.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use async_trait::async_trait;
use flatplane_api::{lock, package::PackageKind};
use flatplane_controllers::status::{self, execute};
use flatplane_engine::{Controller, Failure, Run};
use flatplane_object::{Id, Kind, Object, Selector};
use flatplane_plan::{Action, Deadline, Event, Plan, ReadError, Reader, Write, skip::Part};
use flatplane_xpkg::{Error, Fetcher, PullPolicy};
use futures::future::join_all;

use super::{
    choice::{Choice, Gates, Offer, Question},
    entries,
    image::Image,
    membership::{package_of, revision_of, skips_resolution},
    report,
    solver::{self, Assessment, Member, Package, Problems},
};
use crate::{
    Settings,
    revisions::{is_active, is_manual},
};

const FINALIZER: &str = "lock.pkg.crossplane.io";
/// How long one registry may hold up the others. Its look-up goes on, and a later run gets the answer.
const PATIENCE: Duration = Duration::from_secs(3);

pub(crate) struct Locks {
    fetcher: Fetcher,
    gates: Gates,
}

#[async_trait]
impl Controller for Locks {
    fn name(&self) -> &str {
        "packages/lock.pkg.crossplane.io"
    }

    fn kind(&self) -> Kind {
        lock::kind()
    }

    async fn reconcile(&self, run: &Run, lock: Arc<Object>) -> Result<(), Failure> {
        if lock.name() != lock::NAME {
            return Ok(());
        }
        let members = members(run, &lock).await?;
        let kept: Vec<_> = members.iter().map(|member| member.entry.clone()).collect();
        if let Some(write) = entries::write(Some(&lock), &kept).or_else(|| hold(&lock, !kept.is_empty())) {
            return execute(run, &Plan::of([write])).await.map(drop);
        }
        let (problems, deadline) = self.resolve(run, &members).await?;
        let resolved = (!members.is_empty()).then(|| report::condition(&problems));
        let update = status::update(&lock, resolved, &run.now(), |lock| {
            if members.is_empty() {
                lock.remove_condition(report::TYPE);
            }
        });
        execute(run, &Plan { deadline, ..Plan::of(update) }).await.map(drop)
    }
}

impl Locks {
    pub(crate) fn new(settings: &Settings) -> Self {
        let gates = Gates { upgrades: settings.dependency_upgrades, downgrades: settings.dependency_downgrades };
        Self { fetcher: settings.fetcher.clone(), gates }
    }

    /// Installs and moves what can be. Returns what cannot, and when to try that again.
    async fn resolve(&self, run: &Run, members: &[Member]) -> Result<(Problems, Option<Deadline>), Failure> {
        let mut packages = Vec::new();
        for kind in PackageKind::ALL {
            packages.extend(run.list(&Selector::all(kind.kind())).await?);
        }
        let Assessment { mut problems, questions } =
            solver::assess(members, &packages.iter().map(|package| outline(package)).collect::<Vec<_>>(), self.gates);
        let offers = run.wait_for(join_all(questions.iter().map(|question| self.ask(run, question)))).await;

        let (mut moves, mut deadline) = (Vec::new(), None);
        for (question, offer) in questions.iter().zip(offers) {
            // No watch tells of a registry that comes back, or of a digest that is pushed.
            if !offer.as_ref().is_ok_and(|offer| offer.refused.is_empty()) {
                deadline = Some(Deadline::Backoff);
            }
            let Choice { image, problem } = match offer {
                Ok(offer) => question.choose(&offer, self.gates),
                Err(why) => Choice { image: None, problem: Some(why) },
            };
            problems.extend(problem.map(|why| (question.source.clone(), why)));
            moves.extend(image.map(|image| (question, image)));
        }
        drop_duplicates(run, &mut moves).await?;

        let writes = moves.iter().filter_map(|(question, image)| write(&question.id, image, &packages));
        let outcomes = run.execute(&Plan::of(writes)).await;
        if outcomes.conflicted() {
            return Err(Failure::Conflict);
        }
        for (question, _) in &moves {
            if let Some(why) =
                outcomes.0.iter().find(|done| done.target == question.id).and_then(|done| done.complaint())
            {
                problems.insert(question.source.clone(), why);
                deadline = Some(Deadline::Backoff);
            }
        }
        Ok((problems, deadline))
    }

    async fn ask(&self, run: &Run, question: &Question) -> Result<Offer, String> {
        let offer = async {
            let (source, mut offer) = (&question.source, Offer::default());
            if question.needs_tags() {
                let tags =
                    self.fetcher.tags(run, source).await.map_err(|error| format!("cannot list its tags: {error}"))?;
                run.wake_on(source, &tags.moved);
                offer.tags = tags.value;
            }
            // A digest is tried before a working package is moved to it.
            for digest in question.digests().collect::<BTreeSet<_>>() {
                let pull = async {
                    let reference = Image::at(source, digest).to_string();
                    self.fetcher
                        .get(run, &self.fetcher.resolve(run, &reference, &[], PullPolicy::IfNotPresent).await?)
                        .await
                };
                match pull.await {
                    Ok(_) => {}
                    Err(error) if error.is_outage() || matches!(error, Error::Read(_)) => return Err(error.to_string()),
                    Err(error) => drop(offer.refused.insert(digest.to_owned(), error.to_string())),
                }
            }
            Ok(offer)
        };
        tokio::time::timeout(PATIENCE, offer)
            .await
            .unwrap_or_else(|_| Err("its registry has not answered yet".to_owned()))
    }
}

/// The entries whose revisions exist.
async fn members(run: &Run, lock: &Object) -> Result<Vec<Member>, ReadError> {
    let mut members = Vec::new();
    for entry in entries::read(Some(lock))? {
        let Some(revision) = revision_of(run, &entry).await? else { continue };
        let package = package_of(run, &revision).await?;
        let stays = package.as_ref().map_or(revision.controller().is_none(), |package| {
            !package.is_deleting() && (is_manual(package) || entries::package_image(package) == entries::image(&entry))
        });
        let settled = stays && is_active(&revision);
        members.push(Member { entry, package: package.map(|package| package.id()), settled });
    }
    Ok(members)
}

/// The Lock cannot be deleted while it has entries.
fn hold(lock: &Arc<Object>, needed: bool) -> Option<Write> {
    let mut next = (**lock).clone();
    match (needed, lock.has_finalizer(FINALIZER)) {
        (true, false) if !lock.is_deleting() => next.add_finalizer(FINALIZER),
        (false, true) => next.remove_finalizer(FINALIZER),
        _ => {}
    }
    Some(Action::update(lock, next, Part::Main)?.to("update the Lock's finalizer"))
}

fn outline(package: &Object) -> Package {
    Package {
        id: package.id(),
        image: entries::package_image(package),
        deleting: package.is_deleting(),
        skips_resolution: skips_resolution(package),
    }
}

/// Drops the installs of what has appeared since it was found missing, and all but the first under one name.
async fn drop_duplicates(run: &Run, moves: &mut Vec<(&Question, Image)>) -> Result<(), ReadError> {
    if moves.iter().all(|(question, _)| question.current.is_some()) {
        return Ok(());
    }
    let (mut sources, mut ids) = (BTreeSet::new(), BTreeSet::new());
    for kind in PackageKind::ALL {
        for package in run.list_live(&Selector::all(kind.kind())).await? {
            sources.insert(entries::package_image(&package).source);
            ids.insert(package.id());
        }
    }
    moves.retain(|(question, _)| {
        question.current.is_some() || (!sources.contains(&question.source) && ids.insert(question.id.clone()))
    });
    Ok(())
}

fn write(id: &Id, image: &Image, packages: &[Arc<Object>]) -> Option<Write> {
    let live = packages.iter().find(|package| package.id() == *id);
    let mut next = live.map_or_else(|| Object::new(id), |live| (**live).clone());
    next.set(&["spec", "package"], image.to_string());
    let action = match live {
        Some(live) => Action::update(live, next, Part::Main)?,
        None => Action::Create(Arc::new(next)),
    };
    let installed = Event::normal("ResolveDependencies", format!("Installed {image} as {id}"));
    Some(action.to(format!("install {image} as {id}")).announcing(installed))
}
