//! CompositeResourceDefinitions: each has a CRD, and a controller for its composites.

use std::sync::Arc;

use async_trait::async_trait;
use flatplane_api::xrd::{self, Xrd};
use flatplane_engine::{Controller, Engine, Failure, Health, Run};
use flatplane_object::{Condition, Id, Kind, Object, Selector, condition::Status};
use flatplane_plan::{Action, Event, Plan, Propagation, Reader, skip::Part};
use serde_json::json;

use crate::{
    composite::{self, Composites},
    crd,
    status::{self, execute, warn_on_failure},
};

const FINALIZER: &str = "defined.apiextensions.crossplane.io";
const ESTABLISH: &str = "EstablishComposite";
const TERMINATE: &str = "TerminateComposite";

pub(crate) struct Definitions {
    pub(crate) shared: composite::Shared,
}

#[async_trait]
impl Controller for Definitions {
    fn name(&self) -> &str {
        "defined/compositeresourcedefinition.apiextensions.crossplane.io"
    }

    fn kind(&self) -> Kind {
        xrd::kind()
    }

    async fn reconcile(&self, run: &Run, xrd: Arc<Object>) -> Result<(), Failure> {
        if xrd.is_deleting() {
            return warn_on_failure(run, TERMINATE, self.terminate(run, xrd).await).await;
        }
        let mut held = (*xrd).clone();
        held.add_finalizer(FINALIZER);
        let result = match Action::update(&xrd, held, Part::Main) {
            Some(update) => execute(run, &Plan::of([update.to("add composite resource finalizer")])).await.map(drop),
            None => self.establish(run, &xrd).await,
        };
        warn_on_failure(run, ESTABLISH, result).await
    }

    fn forget(&self, engine: &Engine, xrd: &Id) {
        engine.stop(&composite::controller_name(&xrd.name));
    }
}

impl Definitions {
    async fn establish(&self, run: &Run, xrd: &Arc<Object>) -> Result<(), Failure> {
        let crd = run.get(&Kind::crd().named(xrd.name())).await?;
        let defined = define(run, xrd, crd.as_ref()).await;
        // An edit that the server refuses leaves the CRD as it was, and its composites must still be looked after.
        let watching = crd.and_then(|crd| self.serve(run, xrd, &crd)).map(|kind| (run.watch_health(&kind), kind));
        let established = Condition::new("Established", Status::False, "ReconcileError");
        let (established, kind) = match (&defined, watching) {
            (Err(Failure::Error(error)), _) => (established.with_message(error), None),
            (Ok(()), Some((Health::Refused(refusal), _))) => (established.with_message(refusal), None),
            (Ok(()), Some((Health::Watching, kind))) => {
                (Condition::new("Established", Status::True, "WatchingCompositeResource"), Some(kind))
            }
            // The CRD or the watch will change in a moment, and wake us.
            _ => return defined,
        };
        let offered = xrd.get(&["spec", "claimNames"]).map(|_| {
            Condition::new("Offered", Status::False, "ClaimsUnsupported").with_message(
                "this version of Flatplane does not reconcile claims; create the composite resource itself",
            )
        });
        let update = status::update(xrd, [established].into_iter().chain(offered), &run.now(), |xrd| {
            if let Some(kind) = kind {
                let r#type = json!({"apiVersion": kind.api_version(), "kind": kind.name()});
                xrd.set(&["status", "controllers", "compositeResourceType"], r#type);
            }
        });
        execute(run, &Plan::of(update)).await.and(defined)
    }

    /// Runs the controller of the composites that `crd` stores, if it is this XRD's and is served. Returns their kind.
    fn serve(&self, run: &Run, xrd: &Object, crd: &Object) -> Option<Kind> {
        let Some(kind) = stored_kind(crd).filter(|_| crd.is_controlled_by(xrd) && crd::is_established(crd)) else {
            run.engine().stop(&composite::controller_name(xrd.name()));
            return None;
        };
        run.engine().start(Arc::new(Composites::new(xrd.name(), kind.clone(), self.shared.clone())));
        Some(kind)
    }

    /// Deletes the composites, waits for them to go, and then deletes the CRD.
    async fn terminate(&self, run: &Run, xrd: Arc<Object>) -> Result<(), Failure> {
        if !xrd.has_finalizer(FINALIZER) {
            return Ok(());
        }
        let terminating = Condition::new("Established", Status::False, "TerminatingCompositeResource");
        if let Some(update) = status::update(&xrd, [terminating], &run.now(), |_| {}) {
            return execute(run, &Plan::of([update])).await.map(drop);
        }
        // Deleting with `--cascade=orphan` asks to keep the CRD: the garbage collector is about to release it.
        if xrd.has_finalizer("orphan") {
            return Ok(());
        }
        let crd = run.get_live(&Kind::crd().named(xrd.name())).await?.filter(|crd| crd.is_controlled_by(&xrd));
        let Some(crd) = crd else {
            run.engine().stop(&composite::controller_name(xrd.name()));
            let mut released = (*xrd).clone();
            released.remove_finalizer(FINALIZER);
            let update = Action::update(&xrd, released, Part::Main)
                .map(|update| update.to("remove composite resource finalizer"));
            return execute(run, &Plan::of(update)).await.map(drop);
        };

        let mut composites = Vec::new();
        if let Some(all) = self.serve(run, &xrd, &crd).map(Selector::all) {
            composites = run.list(&all).await?;
            if composites.is_empty() {
                composites = run.list_live(&all).await?;
            }
        }
        let doomed = if composites.is_empty() { std::slice::from_ref(&crd) } else { composites.as_slice() };
        let deletes = doomed.iter().filter(|object| !object.is_deleting()).map(|object| {
            Action::Delete { live: object.clone(), propagation: Propagation::Background }
                .to(format!("delete {}", object.id()))
        });
        let mut plan = Plan::of(deletes);
        if !composites.is_empty() {
            plan.events.push(Event::normal(TERMINATE, "waiting for defined composite resources to be deleted"));
        }
        execute(run, &plan).await.map(drop)
    }
}

/// Writes the XRD's CRD.
async fn define(run: &Run, xrd: &Object, live: Option<&Arc<Object>>) -> Result<(), Failure> {
    let cannot_render =
        |why: String| Failure::Error(format!("cannot render composite resource CustomResourceDefinition: {why}"));
    let desired = xrd::composite_crd(xrd).map_err(|error| cannot_render(error.to_string()))?;
    let typed: Xrd = xrd.decode().map_err(|error| cannot_render(error.to_string()))?;
    let stored = typed.spec.versions.iter().find(|version| version.referenceable);
    if let Some(version) = stored.filter(|version| !version.served) {
        return Err(cannot_render(format!("spec.versions: the referenceable version {} must be served", version.name)));
    }
    if let Some(other) = live.and_then(|live| live.other_controller(xrd)) {
        return Err(Failure::Error(format!(
            "{} is controlled by another {} {:?}",
            desired.id(),
            other.kind,
            other.name
        )));
    }
    let applied =
        Event::normal(ESTABLISH, format!("Applied composite resource CustomResourceDefinition: {}", desired.name()));
    let write = crd::write(desired, live, &["labels", "annotations", "ownerReferences"]);
    execute(run, &Plan::of(write.map(|write| write.announcing(applied)))).await?;
    match live.and_then(|live| live.condition("NamesAccepted")).filter(|names| names.status == Status::False) {
        Some(names) => Err(Failure::Error(format!(
            "the names of its CustomResourceDefinition are not accepted: {}",
            names.message
        ))),
        None => Ok(()),
    }
}

/// A CRD's kind at the version that is stored, which is its XRD's referenceable one.
fn stored_kind(crd: &Object) -> Option<Kind> {
    let stored =
        crd.items(&["spec", "versions"]).iter().find(|version| version.get("storage") == Some(&true.into()))?;
    let api_version = format!("{}/{}", crd.text(&["spec", "group"])?, stored.get("name")?.as_str()?);
    Some(Kind::new(&api_version, crd.text(&["spec", "names", "kind"])?))
}
