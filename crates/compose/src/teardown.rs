//! Plans a composite that is being deleted. No function runs.
//!
//! Kubernetes' garbage collector removes the children once the composite is gone, unless they have an order or a guard.
//! Then the composite stays until it has seen to each. Every step is decided from what is in the cluster.

use flatplane_plan::{Action, Hold, Plan, Reader, Write, skip::Part};

use crate::{
    composite::Composite,
    guard::{self, Departure, Policy, Rules, Waiting},
    ledger::Ledger,
    names::FINALIZER,
    observe::{self, Referent, Role},
    writes,
};

pub(crate) async fn plan(composite: &Composite, reader: &dyn Reader) -> Result<(Plan, Waiting), String> {
    let object = &composite.object;
    if !object.has_finalizer(FINALIZER) {
        return Ok(Default::default());
    }
    let (stored, rules) =
        (Ledger::of(object)?, Rules { anchor: composite.definition.anchor.clone(), ..Rules::default() });
    let mut referents = match observe::referents(composite, reader).await {
        Ok((referents, _)) => referents,
        Err(_) if stored.care().is_none() => return Ok(release(composite, composite.references().len())),
        Err(why) => return Err(why),
    };
    referents.retain(|referent| referent.role != Role::Foreign);
    let (own, loose): (Vec<&Referent>, Vec<_>) = referents.iter().partition(|it| it.object.is_controlled_by(object));
    let needs_care =
        |it: &&Referent| Policy::of(it, &stored, &rules) != Policy::Delete || Ledger::care_of(&it.object).is_some();
    // `--cascade=orphan` asks to keep them all. The garbage collector is about to release them, and then to say so.
    let keeps_all = object.has_finalizer("orphan");
    if stored.care().is_none() && (keeps_all || !own.iter().any(needs_care)) {
        return Ok(release(composite, own.iter().filter(|it| !keeps_all && !it.object.is_deleting()).count()));
    }
    if keeps_all {
        return Ok(Default::default());
    }

    // What the garbage collector has released still has its anchor, and would go with that.
    let let_go = |referent: &&Referent| guard::orphan(referent, object, rules.anchor.as_ref());
    let mut plan = Plan::of(loose.iter().filter_map(let_go));
    if own.is_empty() {
        plan.stages.extend(release(composite, 0).0.stages);
        return Ok((plan, Waiting::default()));
    }
    let (going, leaving): (Vec<_>, Vec<_>) = own.into_iter().partition(|referent| referent.object.is_deleting());
    let mut ledger = stored.clone();
    let Departure { orphaned, deleted, mut waiting, .. } =
        Departure::new(object, leaving, &referents, (&mut ledger, &rules), None);
    let references = object.get(&composite.definition.path(&["resourceRefs"])).filter(|_| ledger != stored);
    plan.stage(references.map(|references| writes::store(composite, references.clone(), &ledger)));
    plan.stage(orphaned.iter().filter_map(let_go));
    plan.stage(deleted.iter().map(|referent| guard::delete(referent)));
    let going = going.into_iter().chain(deleted).map(|referent| Hold {
        subject: referent.key().unwrap_or_default().to_owned(),
        reason: format!("{} is being deleted", referent.id),
    });
    waiting.turns.splice(..0, going);
    plan.holds = waiting.holds().collect();
    Ok((plan, waiting))
}

/// Lets the composite go, and `children` with it.
fn release(composite: &Composite, children: usize) -> (Plan, Waiting) {
    let mut released = (*composite.object).clone();
    released.remove_finalizer(FINALIZER);
    let update = Action::update(&composite.object, released, Part::Main);
    let write: Option<Write> = update.map(|it| it.to("remove composite resource finalizer").deleting(children));
    (Plan::of(write), Waiting::default())
}
