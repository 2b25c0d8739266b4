//! Orders the writes that take an owner's children from what exists to what is wanted.
//!
//! Invariants: nothing leaks, since a child is listed in the owner's status before it is made and until it is gone.
//! Nothing is stolen, not even an object that nobody owns. And a child is deleted only if the owner owns it and all
//! that is wanted has been applied.

use std::sync::Arc;

use flatplane_api::serverless::{Made, function::EXTRA_RESOURCES};
use flatplane_object::{Id, Kind, Object};
use flatplane_plan::{Action, Event, Plan, ReadError, Reader, User, Write, skip::Part};
use serde::Deserialize;
use serde_json::json;

use super::{Rights, Wanted, inherit};
use crate::Problem;

/// Applies all but extra resources.
pub(crate) const MANAGER: &str = "flatplane-serverless";
const EXTRA_MANAGER: &str = "flatplane-extra-resources";
const MADE: &[&str] = &["status", "resources"];
/// An apply with a resourceVersion still creates, but changes no object that has appeared since we looked.
const NO_VERSION: &str = "1";

pub(crate) struct Planned {
    pub(crate) plan: Plan,
    pub(crate) problems: Vec<Problem>,
}

/// Kubeless's own references do not say `controller`.
pub(crate) fn is_owned(child: &Object, owner: &Object) -> bool {
    let mut references = child.items(&["metadata", "ownerReferences"]).iter();
    references.any(|it| it.get("uid").is_some_and(|uid| uid == owner.uid())) && child.other_controller(owner).is_none()
}

/// Each wanted object comes with why it is refused, if it is.
pub(crate) async fn plan(
    owner: &Arc<Object>,
    wanted: Vec<(Wanted, Option<Problem>)>,
    author: Option<Arc<User>>,
    keep: &[&str],
    reader: &dyn Reader,
) -> Result<Planned, ReadError> {
    let (mut problems, mut made, mut stages) = (Vec::new(), Vec::new(), [Vec::new(), Vec::new()]);
    let (mut taken, mut blocks_late) = (Vec::<(Id, String)>::new(), false);
    let (mut applied_uids, mut inherited) = (Vec::new(), Vec::new());
    for (wanted, refusal) in wanted {
        let (id, late) = (wanted.object.id(), wanted.late);
        let rival = taken.iter().find(|(other, _)| other.same_object(&id)).map(|(_, origin)| origin);
        let refusal =
            refusal.or(rival.map(|rival| Problem::invalid(format!("{}: {id} also comes from {rival}", wanted.origin))));
        taken.push((id.clone(), wanted.origin.clone()));
        match refusal.map_or(find(&wanted, owner, reader).await?, Err) {
            Ok(live) => {
                made.push(entry(&id, wanted.key.clone()));
                applied_uids.extend(live.as_ref().map(|live| live.uid().to_owned()));
                if let Some(live) = live.as_ref().filter(|_| wanted.key.as_deref() != Some(EXTRA_RESOURCES)) {
                    let patch = inherit::patch(live).map(|patch| Action::patch(live, patch));
                    inherited.extend(patch.map(|patch| patch.to(format!("take over the fields of {id}"))));
                }
                let [early, later] = &mut stages;
                (if late { later } else { early }).push(apply(wanted, live, owner, author.clone()));
            }
            Err(problem) => {
                blocks_late |= !late;
                problems.push(problem);
            }
        }
    }

    let mut deletes = Vec::new();
    for earlier in owner.items(MADE).iter().filter_map(|entry| Made::deserialize(entry).ok()) {
        let id = Kind::new(&earlier.api_version, &earlier.kind).in_namespace(owner.namespace(), &earlier.name);
        if made
            .iter()
            .any(|now| (&now.api_version, &now.kind, &now.name) == (&earlier.api_version, &earlier.kind, &earlier.name))
        {
            continue;
        }
        // One object can be served at two versions, or under two groups.
        let live = at_any_version(&id, reader).await?;
        let Some(live) = live.filter(|it| is_owned(it, owner) && !applied_uids.iter().any(|uid| uid == it.uid()))
        else {
            continue;
        };
        let is_extra = earlier.key.as_deref() == Some(EXTRA_RESOURCES);
        let stays = live.is_deleting()
            || taken.iter().any(|(wanted, _)| wanted.same_object(&id))
            || earlier.key.as_deref().is_some_and(|key| keep.contains(&key));
        match (&author, is_extra) {
            _ if stays => {}
            (None, true) => problems.push(Problem::new(
                "AuthorUnknown",
                format!("{id} is deleted only as the spec's author, who is not known"),
            )),
            (author, _) => {
                let event = Event::normal("Deleted", format!("Deleted {id}, which is no longer wanted"));
                deletes.push(Write::delete(&live).by(author.clone().filter(|_| is_extra)).announcing(event));
            }
        }
        made.push(earlier);
    }

    made.sort();
    let (mut plan, mut next, [early, late]) = (Plan::default(), (**owner).clone(), stages);
    next.set_or_remove(MADE, Some(json!(made)).filter(|_| !made.is_empty()));
    plan.stage(Action::update(owner, next, Part::Status).map(|update| update.to("list its resources")));
    plan.stage(inherited);
    plan.stage(early);
    plan.stage(late.into_iter().filter(|_| !blocks_late));
    plan.stage(deletes.into_iter().filter(|_| problems.is_empty()));
    Ok(Planned { plan, problems })
}

/// What is in the place of `wanted`, or why it must not be written.
async fn find(
    wanted: &Wanted,
    owner: &Object,
    reader: &dyn Reader,
) -> Result<Result<Option<Arc<Object>>, Problem>, ReadError> {
    let (id, origin) = (wanted.object.id(), &wanted.origin);
    match reader.is_namespaced(&id.kind).await {
        Err(ReadError::Failed(why)) => return Err(ReadError::Failed(why)),
        Err(unserved) => return Ok(Err(Problem::new("UnknownKind", format!("{origin}: {unserved}")))),
        Ok(Some(false)) => {
            let why = "is cluster scoped, and only objects in the owner's namespace are made";
            return Ok(Err(Problem::invalid(format!("{origin}: {} {why}", id.kind))));
        }
        Ok(_) => {}
    }
    Ok(match reader.get(&id).await? {
        Some(live) if !is_owned(&live, owner) => {
            Err(Problem::new("NotOwned", format!("{origin}: {id} exists, and is not owned by {}", owner.id())))
        }
        live => Ok(live),
    })
}

pub(crate) async fn at_any_version(id: &Id, reader: &dyn Reader) -> Result<Option<Arc<Object>>, ReadError> {
    match reader.get(id).await {
        Err(ReadError::UnservedVersion { served, .. }) => reader.get(&Id { kind: served, ..id.clone() }).await,
        Err(ReadError::UnknownKind(_)) => Ok(None),
        other => other,
    }
}

fn entry(id: &Id, key: Option<String>) -> Made {
    Made {
        api_version: id.kind.api_version().to_owned(),
        kind: id.kind.name().to_owned(),
        name: id.name.to_string(),
        key,
    }
}

fn apply(wanted: Wanted, live: Option<Arc<Object>>, owner: &Object, author: Option<Arc<User>>) -> Write {
    let Wanted { mut object, origin, key, rights, .. } = wanted;
    object.set_controller(owner);
    object.set_or_remove(&["metadata", "resourceVersion"], live.is_none().then_some(NO_VERSION));
    let author = author.filter(|_| matches!(rights, Rights::Author(_)));
    let acting = author.iter().map(|author| format!(" as {}", author.username)).collect::<String>();
    let purpose = format!("apply {} of {origin}{acting}", object.id());
    let manager = if key.as_deref() == Some(EXTRA_RESOURCES) { EXTRA_MANAGER } else { MANAGER };
    Action::Apply { desired: Arc::new(object), manager: manager.into(), part: Part::Main, live }.to(purpose).by(author)
}
