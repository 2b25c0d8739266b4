//! Where a function is meant to run, and where it answers now. The two differ during an upgrade.

use std::{cmp::Reverse, fmt, sync::Arc};

use flatplane_api::{function, package::PACKAGE_LABEL, pin};
use flatplane_builtins::{Builtin, Version};
use flatplane_engine::Run;
use flatplane_kcl::eval::{Unavailable, library};
use flatplane_object::{Object, Selector};
use flatplane_plan::{Deadline, Plan, ReadError, Reader};
use flatplane_remote::ENDPOINT;
use serde_json::Value;

use super::{
    Identity, Resolver,
    clients::Address,
    stand_in::{self, BUILTIN},
    turns::Remote,
};

const IMAGE: &[&str] = &["spec", "image"];

type Found<T> = Result<Result<T, Unrunnable>, ReadError>;

/// Where a function is meant to run. It prints as what its `Healthy` condition says.
pub enum Placement {
    /// In this process.
    Builtin(Builtin, Version),
    /// At this address, where someone else runs it.
    Endpoint(String),
    /// As its package, which must be pulled, for this reason.
    Image(String),
}

/// Why a function cannot run.
pub struct Unrunnable {
    /// For a person.
    pub why: String,
    /// Whether trying again may help, although no object changes.
    pub may_pass: bool,
}

/// What a step calls.
pub(super) enum Runtime {
    Builtin(Builtin, Version),
    Endpoint(String, Remote),
    Substitute(Arc<dyn flatplane_function::Function>),
}

impl Resolver {
    /// Where a Function or a FunctionRevision is meant to run, or why it cannot.
    pub async fn placement(&self, subject: &Object, run: &Run) -> Found<Placement> {
        let (parent, package) = match subject.text(IMAGE) {
            Some(image) => {
                (run.get(&function::kind().named(subject.label(PACKAGE_LABEL).unwrap_or_default())).await?, image)
            }
            None => (None, subject.text(&["spec", "package"]).unwrap_or_default()),
        };
        let function = parent.as_deref().unwrap_or(subject);
        if let Some(address) = function.annotation(ENDPOINT) {
            let client = self.clients.get(&self.settings, function, Address::Annotated(address), run).await;
            return Ok(client.map(|_| Placement::Endpoint(address.to_owned())).map_err(Unrunnable::from));
        }
        self.place(function, package, run).await
    }

    /// Why `function` cannot be called, if that is so although it has a placement. `run` wakes when that changes.
    ///
    /// Only what someone else runs is probed. Of a Pod of ours, its Deployment tells.
    pub async fn trouble(&self, function: &Object, run: &Run) -> Result<Option<String>, ReadError> {
        if let Err(why) = super::deadline::own_limit(function) {
            return Ok(Some(why));
        }
        let revisions = if self.settings.external { revisions(function, run).await? } else { Vec::new() };
        let external = revisions.iter().find_map(|revision| endpoint(revision)).map(Address::OfRevision);
        let Some(address) = function.annotation(ENDPOINT).map(Address::Annotated).or(external) else { return Ok(None) };
        let remote = match self.clients.get(&self.settings, function, address, run).await {
            Ok(remote) => remote,
            Err(why) => return Ok(Some(why)),
        };
        let (verdict, change) = run.wait_for(remote.pulse.verdict()).await;
        run.wake_on(function.name(), &change);
        if verdict.is_err() && matches!(self.settings.identity, Identity::Folder(_)) {
            // Nothing announces that the files are renewed.
            run.execute(&Plan { deadline: Some(Deadline::Backoff), ..Plan::default() }).await;
        }
        Ok(verdict.err())
    }

    /// What answers for `function` now.
    pub(super) async fn runtime(&self, function: &Object, run: &Run) -> Found<Runtime> {
        if let Some(address) = function.annotation(ENDPOINT) {
            return Ok(self.remote(function, Address::Annotated(address), run).await);
        }
        let why = match self.place(function, function.text(&["spec", "package"]).unwrap_or_default(), run).await? {
            Ok(Placement::Builtin(builtin, version)) => return Ok(Ok(Runtime::Builtin(builtin, version))),
            Ok(Placement::Endpoint(at)) => return Ok(self.remote(function, Address::OfRevision(&at), run).await),
            Ok(Placement::Image(why)) => why,
            Err(cannot) => return Ok(Err(cannot)),
        };
        // A revision that follows another gets its endpoint only once it has proved itself.
        let revisions = revisions(function, run).await?;
        if let Some(address) = revisions.iter().find_map(|revision| endpoint(revision)) {
            return Ok(self.remote(function, Address::OfRevision(address), run).await);
        }
        if let Some((_, builtin, version)) = self.last_builtin(function, &revisions, run).await? {
            return Ok(Ok(Runtime::Builtin(builtin, version)));
        }
        Ok(Err(format!("{}, and no revision of it has a status.endpoint yet", Placement::Image(why)).into()))
    }

    /// What answers for the revision of `function` that `pin` names.
    pub(super) async fn pinned(&self, function: &Object, pin: &str, run: &Run) -> Found<Runtime> {
        let revisions = revisions(function, run).await?;
        let Some(revision) = pin::find(&revisions, pin) else {
            // In a plan nobody makes the revision of an edited package.
            if run.engine().is_dry() && pin::names(pin, function.text(&["spec", "package"]).unwrap_or_default()) {
                let substitute = self.substitutes.lock().get(function.name()).cloned();
                let Some(substitute) = substitute else { return self.runtime(function, run).await };
                return Ok(Ok(Runtime::Substitute(substitute)));
            }
            let known = revisions.iter().map(|it| format!("{} ({})", it.name(), it.text(IMAGE).unwrap_or_default()));
            let known = known.collect::<Vec<_>>().join(", ");
            return Ok(Err(format!("the step pins {pin}, and its revisions are: {known}").into()));
        };
        match self.place(function, revision.text(IMAGE).unwrap_or_default(), run).await? {
            Ok(Placement::Builtin(builtin, version)) => return Ok(Ok(Runtime::Builtin(builtin, version))),
            Err(cannot) => return Ok(Err(cannot)),
            Ok(Placement::Image(_) | Placement::Endpoint(_)) => {}
        }
        // Until it has a Pod for its pins, the usual one will do if that is its own. An external runtime is trusted.
        let usual = endpoint(revision).filter(|_| self.settings.external || is_active(revision));
        Ok(match revision.annotation(pin::ENDPOINT).filter(|address| !address.is_empty()).or(usual) {
            Some(address) => self.remote(function, Address::Pinned(address), run).await,
            None => Err(format!("its revision {}, which the step pins, does not serve yet", revision.name()).into()),
        })
    }

    /// A client of the package's own server, if a revision has one.
    pub(super) async fn package_server(&self, function: &Object, run: &Run) -> Found<Option<Remote>> {
        let revisions = revisions(function, run).await?;
        let Some(address) = revisions.iter().find_map(|revision| endpoint(revision)) else { return Ok(Ok(None)) };
        let client = self.clients.get(&self.settings, function, Address::OfRevision(address), run).await;
        Ok(client.map(Some).map_err(Unrunnable::from))
    }

    /// Whether `revision`'s built-in answers for its Function, since no later revision has worked yet.
    pub async fn stands_in(&self, revision: &Object, run: &Run) -> Result<bool, ReadError> {
        let id = function::kind().named(revision.label(PACKAGE_LABEL).unwrap_or_default());
        let Some(function) = run.get(&id).await? else { return Ok(false) };
        let revisions = revisions(&function, run).await?;
        if function.annotation(ENDPOINT).is_some() || revisions.iter().any(|it| endpoint(it).is_some()) {
            return Ok(false);
        }
        Ok(self.last_builtin(&function, &revisions, run).await?.is_some_and(|(last, ..)| last.uid() == revision.uid()))
    }

    /// Invariant: a function never goes back by itself. A built-in that a working image has replaced does not count.
    async fn last_builtin<'a>(
        &self,
        function: &Object,
        revisions: &'a [Arc<Object>],
        run: &Run,
    ) -> Result<Option<(&'a Object, Builtin, Version)>, ReadError> {
        for revision in revisions {
            let image = revision.text(IMAGE).unwrap_or_default();
            if let Ok(Placement::Builtin(builtin, version)) = self.place(function, image, run).await? {
                return Ok(Some((revision, builtin, version)));
            }
            if !is_active(revision) && revision.condition("RuntimeHealthy").is_some_and(|worked| worked.is_true()) {
                break;
            }
        }
        Ok(None)
    }

    async fn remote(&self, function: &Object, address: Address<'_>, run: &Run) -> Result<Runtime, Unrunnable> {
        let (Address::Annotated(text) | Address::OfRevision(text) | Address::Pinned(text)) = address;
        Ok(Runtime::Endpoint(text.to_owned(), self.clients.get(&self.settings, function, address, run).await?))
    }

    async fn place(&self, function: &Object, package: &str, run: &Run) -> Found<Placement> {
        let image = |why: &dyn fmt::Display| Ok(Ok(Placement::Image(why.to_string())));
        let Some(options) = &self.settings.builtins else { return image(&"built-in functions are turned off") };
        let (builtin, version) = match stand_in::choose(function, package, run).await? {
            Ok(choice) => choice,
            Err(why) => return image(&why),
        };
        let revisions = revisions(function, run).await?;
        if self.settings.external {
            let active = revisions.first().filter(|revision| is_active(revision));
            if let Some(address) = active.and_then(|revision| endpoint(revision)) {
                return Ok(Ok(Placement::Endpoint(address.to_owned())));
            }
        } else if function.annotation(BUILTIN) != Some("true")
            && let Some(serving) = revisions.iter().find(|revision| endpoint(revision).is_some())
            && stand_in::inherited(function, serving, &self.settings.namespace, run).await?
        {
            return image(&format_args!(
                "it ran in a Deployment before a built-in could stand in (the annotation {BUILTIN}: \"true\" replaces it)"
            ));
        }
        let availability = match &options.kcl {
            Some(kcl) if builtin == Builtin::Kcl => run.wait_for(kcl.evaluator().availability()).await,
            _ => Ok(()),
        };
        match availability {
            Ok(()) => Ok(Ok(Placement::Builtin(builtin, version))),
            Err(why @ Unavailable::Confinement(_)) => image(&why),
            Err(why) => Ok(Err(Unrunnable { why: why.to_string(), may_pass: true })),
        }
    }
}

/// The active one first, then the newest.
async fn revisions(function: &Object, run: &Run) -> Result<Vec<Arc<Object>>, ReadError> {
    let selector = Selector::all(function::revision_kind()).with_label(PACKAGE_LABEL, function.name());
    let mut revisions = run.list(&selector).await?;
    revisions.retain(|revision| revision.other_controller(function).is_none() && !revision.is_deleting());
    revisions.sort_by_key(|it| Reverse((is_active(it), it.get(&["spec", "revision"]).and_then(Value::as_i64))));
    Ok(revisions)
}

fn is_active(revision: &Object) -> bool {
    revision.text(&["spec", "desiredState"]) == Some("Active")
}

fn endpoint(revision: &Object) -> Option<&str> {
    revision.text(&["status", "endpoint"])
}

impl From<String> for Unrunnable {
    fn from(why: String) -> Self {
        Self { why, may_pass: false }
    }
}

impl fmt::Display for Placement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Builtin(Builtin::Kcl, version) => {
                write!(f, "built in, as {} {version}, with {}", Builtin::Kcl.name(), library::name())
            }
            Self::Builtin(builtin, version) => write!(f, "built in, as {} {version}", builtin.name()),
            Self::Endpoint(address) => write!(f, "called at {address}"),
            Self::Image(why) => write!(f, "the real image is needed because {why}"),
        }
    }
}
