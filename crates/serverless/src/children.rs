//! Brings the objects of a function or a trigger to what is wanted, with no more rights than their author has.

mod inherit;
mod plan;

use std::sync::Arc;

use flatplane_engine::{Failure, Run};
use flatplane_object::{Condition, Id, Kind, Object, condition::Status};
use flatplane_plan::{Action, Event, Plan, User, skip::Part};

pub(crate) use self::plan::{MANAGER, at_any_version, is_owned, plan};
use crate::{Problem, short_hash};

/// An object that an owner wants, in its own namespace.
#[derive(Clone, Debug)]
pub struct Wanted {
    /// What is applied.
    pub object: Object,
    /// Where it comes from, for messages.
    pub origin: String,
    /// The key of the owner's spec that it stands for.
    pub key: Option<String>,
    /// Whose rights it takes.
    pub rights: Rights,
    /// Whether it waits for all that do not. A function must not run without the policies that go with it.
    pub late: bool,
}

/// Whose rights an object takes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Rights {
    /// The controller's.
    Ours,
    /// It is written as the author, because of this.
    Author(String),
    /// It is written by us if the author may create the Pod whose template is at this path, because of this.
    AuthorsPod(&'static [&'static str], String),
}

impl Wanted {
    /// `object`, which goes first and with the controller's rights.
    pub(crate) fn new(object: Object, origin: impl ToString) -> Self {
        Self { object, origin: origin.to_string(), key: None, rights: Rights::Ours, late: false }
    }
}

/// What became of an owner's children.
pub(crate) struct Report {
    /// The owner, as the writes left it.
    pub(crate) owner: Arc<Object>,
    /// Why some are not as wanted.
    pub(crate) problems: Vec<Problem>,
    /// Those that are.
    pub(crate) applied: Vec<Arc<Object>>,
}

impl Report {
    /// Nothing was written, because of `problem`.
    pub(crate) fn failed(owner: Arc<Object>, problem: Problem) -> Self {
        Self { owner, problems: vec![problem], applied: Vec::new() }
    }

    pub(crate) fn applied(&self, id: &Id) -> Option<&Arc<Object>> {
        self.applied.iter().find(|object| object.id() == *id)
    }

    /// Writes `Synced`, these `conditions` and an event. A problem is tried again, since a grant of rights wakes nobody.
    pub(crate) async fn publish(
        self,
        run: &Run,
        conditions: impl IntoIterator<Item = Condition>,
    ) -> Result<(), Failure> {
        let message = self.problems.iter().map(|problem| &*problem.message).collect::<Vec<_>>().join("; ");
        let synced = match self.problems.first() {
            Some(first) => Condition::new("Synced", Status::False, first.reason).with_message(&message),
            None => Condition::synced(),
        };
        let conditions = [synced].into_iter().chain(conditions);
        let mut plan = Plan::of(flatplane_controllers::status::update(&self.owner, conditions, &run.now(), |_| {}));
        plan.events.extend(self.problems.iter().map(|problem| Event::warning(problem.reason, &problem.message)));
        Failure::check(&run.execute(&plan).await)?;
        let may_pass = |problem: &Problem| ["Forbidden", "ReconcileError", "BundleError"].contains(&problem.reason);
        if self.problems.iter().any(may_pass) { Err(Failure::Error(message)) } else { Ok(()) }
    }
}

/// The finalizer that Kubeless put on objects of this kind.
pub(crate) fn finalizer(owner: &Object) -> String {
    format!("kubeless.io/{}", owner.kind().name().to_lowercase())
}

/// Lets an owner that is being deleted go. The garbage collector takes its children.
pub(crate) async fn release(run: &Run, owner: &Arc<Object>) -> Result<(), Failure> {
    let (mut released, finalizer) = ((**owner).clone(), finalizer(owner));
    released.remove_finalizer(&finalizer);
    let update =
        Action::update(owner, released, Part::Main).map(|update| update.to("remove its finalizer").deleting(0));
    Failure::check(&run.execute(&Plan::of(update.filter(|_| owner.has_finalizer(&finalizer)))).await)
}

/// Applies what is `wanted`, and deletes what was made earlier and is not, unless its key is one to `keep`.
pub(crate) async fn reconcile(
    run: &Run,
    owner: Arc<Object>,
    wanted: Vec<Wanted>,
    author: Result<User, String>,
    keep: &[&str],
) -> Result<Report, Failure> {
    let author = author.map(Arc::new);
    let mut judged = Vec::new();
    for wanted in wanted {
        let refusal = refusal(run, &wanted, &author).await?;
        judged.push((wanted, refusal));
    }
    let planned = match plan(&owner, judged, author.ok(), keep, run).await {
        Ok(planned) => planned,
        Err(error) => return Ok(Report::failed(owner, error.into())),
    };
    let outcomes = run.execute(&planned.plan).await;
    if outcomes.conflicted() {
        return Err(Failure::Conflict);
    }
    let failed = outcomes.0.iter().filter_map(|outcome| outcome.complaint()).map(|complaint| {
        Problem::new(if complaint.contains(" is forbidden: ") { "Forbidden" } else { "ReconcileError" }, complaint)
    });
    let applied = outcomes.0.iter().filter_map(|outcome| outcome.result.clone().ok().flatten());
    Ok(Report {
        problems: planned.problems.into_iter().chain(failed).collect(),
        applied: applied.collect(),
        owner: outcomes.latest(&owner).ok_or(Failure::Conflict)?,
    })
}

/// Why `wanted` is more than its author may have, as far as that is known before it is written.
async fn refusal(run: &Run, wanted: &Wanted, author: &Result<Arc<User>, String>) -> Result<Option<Problem>, Failure> {
    let (id, origin) = (wanted.object.id(), &wanted.origin);
    let (path, why, author) = match (&wanted.rights, author) {
        (Rights::Ours, _) | (Rights::Author(_), Ok(_)) => return Ok(None),
        (Rights::Author(why) | Rights::AuthorsPod(_, why), Err(unknown)) => {
            let message = format!("{origin}: {why} takes the rights of the spec's author, and {unknown}");
            return Ok(Some(Problem::new("AuthorUnknown", message)));
        }
        (Rights::AuthorsPod(path, why), Ok(author)) => (path, why, author),
    };
    // A dry run has RBAC, Pod Security and the cluster's own policies judge the very Pod.
    let template = wanted.object.get(path).cloned().unwrap_or_default();
    let name = format!("{:.40}-check-{}", id.name, short_hash(&template));
    let mut pod = Object::from_value(template).unwrap_or_default();
    crate::overlay::overlay(
        &mut pod,
        &Object::new(&Kind::new("v1", "Pod").in_namespace(id.namespace.as_deref(), &name)),
    );
    let purpose = format!("run this Pod as {}", author.username);
    // Quotas are checked last, and the function's own Pods may have used this one up. Another error can quote the Pod.
    let over_quota = format!("cannot {purpose}: pods {name:?} is forbidden: exceeded quota: ");
    match run.rehearse(&Action::Create(Arc::new(pod)).to(purpose).by(Some(author.clone()))).await {
        Ok(_) => Ok(None),
        Err(Failure::Error(error)) if error.starts_with(&over_quota) => Ok(None),
        Err(Failure::Error(error)) => {
            let message = format!("{origin}: {why} takes the author's own right to run such a Pod: {error}");
            Ok(Some(Problem::new("Forbidden", message)))
        }
        Err(conflict) => Err(conflict),
    }
}
