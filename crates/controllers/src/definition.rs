//! CompositeResourceDefinitions: each has a CRD and a controller for its composites, and perhaps for its claims.

mod side;

use std::sync::Arc;

use async_trait::async_trait;
use flatplane_api::xrd::{self, Xrd};
use flatplane_engine::{Controller, Engine, Failure, Health, Run};
use flatplane_object::{Condition, Id, Kind, Object, Selector, condition::Status};
use flatplane_plan::{Action, Deadline, Event, Plan, Reader, Write, skip::Part};
use serde_json::json;

use self::side::{CLAIM, COMPOSITE, Side};
use crate::{
    claim::Claims,
    composite::{self, Composites},
    crd,
    status::{self, execute, warn_on_failure},
};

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
        let has_claims = claim_crd_name(&xrd).is_some() || xrd.has_finalizer(CLAIM.finalizer);
        let sides = if has_claims { &[COMPOSITE, CLAIM][..] } else { &[COMPOSITE] };
        if xrd.is_deleting() {
            return self.terminate(run, &xrd, sides).await;
        }
        let mut held = (*xrd).clone();
        sides.iter().for_each(|side| held.add_finalizer(side.finalizer));
        if let Some(update) = Action::update(&xrd, held, Part::Main) {
            let added = execute(run, &Plan::of([update.to("add composite resource finalizer")])).await;
            return warn_on_failure(run, COMPOSITE.establish, added.map(drop)).await;
        }
        self.establish(run, &xrd, sides).await
    }

    fn forget(&self, engine: &Engine, xrd: &Id) {
        [COMPOSITE, CLAIM].iter().for_each(|side| engine.stop(&side.controller_name(&xrd.name)));
    }
}

impl Definitions {
    async fn establish(&self, run: &Run, xrd: &Arc<Object>, sides: &[Side]) -> Result<(), Failure> {
        let (mut conditions, mut types, mut result) = (Vec::new(), Vec::new(), Ok(()));
        for side in sides {
            let crd = match crd_name(run, xrd, side).await? {
                Some(name) => run.get(&Kind::crd().named(&name)).await?,
                None => return self.withdraw_claims(run, xrd).await,
            };
            let defined = warn_on_failure(run, side.establish, define(run, xrd, side, crd.as_ref()).await).await;
            // An edit that the server refuses leaves the CRD as it was, and its objects must still be looked after.
            let kind = crd.and_then(|crd| self.serve(run, xrd, side, &crd));
            let failed = Condition::new(side.condition, Status::False, "ReconcileError");
            match (&defined, kind.map(|kind| (run.watch_health(&kind), kind))) {
                (Err(Failure::Error(error)), _) => conditions.push(failed.with_message(error)),
                (Ok(()), Some((Health::Refused(refusal), _))) => conditions.push(failed.with_message(refusal)),
                (Ok(()), Some((Health::Watching, kind))) => {
                    conditions.push(Condition::new(side.condition, Status::True, side.watching));
                    types.push((side.type_field, json!({"apiVersion": kind.api_version(), "kind": kind.name()})));
                }
                // The CRD or the watch will change in a moment, and wake us.
                _ => {}
            }
            result = result.and(defined);
        }
        let update = status::update(xrd, conditions, &run.now(), |xrd| {
            types.into_iter().for_each(|(field, r#type)| xrd.set(&["status", "controllers", field], r#type));
        });
        warn_on_failure(run, COMPOSITE.establish, execute(run, &Plan::of(update)).await.map(drop)).await.and(result)
    }

    /// Forgets the claims of an XRD that has neither their names nor their CRD any more.
    async fn withdraw_claims(&self, run: &Run, xrd: &Arc<Object>) -> Result<(), Failure> {
        let update = status::update(xrd, [], &run.now(), |xrd| {
            xrd.remove_condition(CLAIM.condition);
            xrd.remove(&["status", "controllers", CLAIM.type_field]);
        });
        match update {
            Some(update) => execute(run, &Plan::of([update])).await.map(drop),
            None => release(run, xrd, &CLAIM).await,
        }
    }

    /// Runs the controller of the objects that `crd` stores, if it is this XRD's and is served. Returns their kind.
    fn serve(&self, run: &Run, xrd: &Object, side: &Side, crd: &Object) -> Option<Kind> {
        let Some(kind) = stored_kind(crd).filter(|_| crd.is_controlled_by(xrd) && crd::is_established(crd)) else {
            run.engine().stop(&side.controller_name(xrd.name()));
            return None;
        };
        run.engine().start(if side.is_claim {
            Arc::new(Claims::new(xrd.name(), kind.clone()))
        } else {
            Arc::new(Composites::new(xrd.name(), kind.clone(), self.shared.clone()))
        });
        Some(kind)
    }

    /// Ends the claims and then the composites, so that each claim's delete policy decides on its own composite.
    async fn terminate(&self, run: &Run, xrd: &Arc<Object>, sides: &[Side]) -> Result<(), Failure> {
        let held: Vec<&Side> = sides.iter().filter(|side| xrd.has_finalizer(side.finalizer)).collect();
        let Some(&last) = held.last() else { return Ok(()) };
        let terminating = held.iter().map(|side| Condition::new(side.condition, Status::False, side.terminating));
        let result = async {
            if let Some(update) = status::update(xrd, terminating, &run.now(), |_| {}) {
                return execute(run, &Plan::of([update])).await.map(drop);
            }
            // Deleting with `--cascade=orphan` asks to keep the CRDs: the garbage collector is about to release them.
            if xrd.has_finalizer("orphan") {
                return Ok(());
            }
            // A claim may wait for its composite, whose controller is not running after a restart.
            if let Some(crd) = run.get(&Kind::crd().named(xrd.name())).await?.filter(|_| last.is_claim) {
                self.serve(run, xrd, &COMPOSITE, &crd);
            }
            self.end(run, xrd, last).await
        };
        warn_on_failure(run, last.terminate, result.await).await
    }

    /// Deletes the objects of one side, waits for them to go, and then deletes their CRD.
    async fn end(&self, run: &Run, xrd: &Arc<Object>, side: &Side) -> Result<(), Failure> {
        let crd = match crd_name(run, xrd, side).await? {
            Some(name) => run.get_live(&Kind::crd().named(&name)).await?,
            None => None,
        };
        let Some(crd) = crd.filter(|crd| crd.is_controlled_by(xrd)) else { return release(run, xrd, side).await };

        let mut objects = Vec::new();
        if let Some(all) = self.serve(run, xrd, side, &crd).map(Selector::all) {
            objects = run.list(&all).await?;
            if objects.is_empty() {
                objects = run.list_live(&all).await?;
            }
        }
        let doomed = if objects.is_empty() { std::slice::from_ref(&crd) } else { objects.as_slice() };
        let deletes = doomed.iter().filter(|object| !object.is_deleting()).map(Write::delete);
        let mut plan = Plan::of(deletes);
        if !objects.is_empty() {
            plan.events
                .push(Event::normal(side.terminate, format!("waiting for defined {}s to be deleted", side.noun)));
            // With no watch, nothing would tell that they have gone.
            plan.deadline = run.blind_spot().map(|_| Deadline::Backoff);
        }
        execute(run, &plan).await.map(drop)
    }
}

/// Stops the controller of one side, and removes its finalizer.
async fn release(run: &Run, xrd: &Arc<Object>, side: &Side) -> Result<(), Failure> {
    run.engine().stop(&side.controller_name(xrd.name()));
    let mut released = (**xrd).clone();
    released.remove_finalizer(side.finalizer);
    let update = Action::update(xrd, released, Part::Main);
    execute(run, &Plan::of(update.map(|update| update.to(format!("remove {} finalizer", side.noun))))).await.map(drop)
}

fn claim_crd_name(xrd: &Object) -> Option<String> {
    Some(format!("{}.{}", xrd.text(&["spec", "claimNames", "plural"])?, xrd.text(&["spec", "group"])?))
}

/// The name of a side's CRD. Claims outlast `spec.claimNames`, and theirs is then the other CRD that `xrd` controls.
async fn crd_name(run: &Run, xrd: &Object, side: &Side) -> Result<Option<String>, Failure> {
    if !side.is_claim {
        return Ok(Some(xrd.name().to_owned()));
    }
    if let Some(name) = claim_crd_name(xrd) {
        return Ok(Some(name));
    }
    let all = run.list(&Selector::all(Kind::crd())).await?;
    Ok(all.iter().find(|crd| crd.is_controlled_by(xrd) && crd.name() != xrd.name()).map(|crd| crd.name().to_owned()))
}

/// Writes a side's CRD.
async fn define(run: &Run, xrd: &Object, side: &Side, live: Option<&Arc<Object>>) -> Result<(), Failure> {
    let noun = side.noun;
    let cannot_render = |why: String| Failure::Error(format!("cannot render {noun} CustomResourceDefinition: {why}"));
    let desired = (side.render)(xrd).map_err(|error| cannot_render(error.to_string()))?;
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
    let applied = Event::normal(side.establish, format!("Applied {noun} CustomResourceDefinition: {}", desired.name()));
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
