//! An HTTP trigger's Ingress or route.
//!
//! Invariant: a function is never left open when its trigger asks for a password.

mod claim;
mod ingress;
mod route;

use flatplane_api::serverless::trigger::{HttpSpec, HttpTrigger};
use flatplane_object::{Condition, Object, condition::Status};
use flatplane_plan::{Event, ReadError, Reader, Write};

use super::{Target, given, read_override};
use crate::{
    Problem, Rights, Wanted, author,
    children::{at_any_version, is_owned},
    overlay::overlay,
    reach,
};

/// What an Ingress and a route are both made from.
struct Draft<'a> {
    trigger: &'a Object,
    spec: &'a HttpSpec,
    target: &'a Target,
    /// With one slash before it.
    path: String,
    /// The trigger's annotations, and its override over them.
    top: Object,
}

pub(super) async fn expand(trigger: &Object, target: &Target, reader: &dyn Reader) -> Result<Vec<Wanted>, Problem> {
    let spec = trigger.decode::<HttpTrigger>().map_err(Problem::invalid)?.spec;
    let mut top = Object::default();
    author::passed_on(trigger).into_iter().for_each(|(key, value)| top.set(&["metadata", "annotations", &key], value));
    overlay(&mut top, &read_override(&spec.r#override));
    let path = format!("/{}", given(&spec.path).unwrap_or_default().trim_start_matches('/'));
    let draft = Draft { trigger, spec: &spec, target, path, top };

    let (helpers, object) =
        if spec.parent_refs.is_empty() { ingress::ingress(&draft)? } else { (Vec::new(), route::route(&draft)?) };
    let why = match reach::of_object(&draft.top, &[]) {
        Some(why) => Some(why),
        None => claim::beyond_its_own(&draft, &object, reader).await?,
    };
    let rights = why.map_or(Rights::Ours, Rights::Author);
    Ok(helpers.into_iter().chain([Wanted { rights, late: true, ..Wanted::new(object, "spec") }]).collect())
}

fn unsupported(option: &str, why: &str) -> Problem {
    Problem::new("Unsupported", format!("{option} {why}"))
}

/// For a trigger whose spec is not in effect: the deletes of what it made before it asked for a password.
pub(super) async fn close_if_unguarded(trigger: &Object, reader: &dyn Reader) -> Result<Vec<Write>, ReadError> {
    let mut deletes = Vec::new();
    if trigger.text(&["spec", "basic-auth-secret"]).is_none_or(str::is_empty) {
        return Ok(deletes);
    }
    for kind in [ingress::kind(), route::kind()] {
        let id = kind.in_namespace(trigger.namespace(), trigger.name());
        let live = at_any_version(&id, reader).await?.filter(|live| is_owned(live, trigger) && !live.is_deleting());
        if let Some(open) = live.filter(|live| !ingress::asks_for_password(live)) {
            let message = format!("Deleted {id}, which does not ask for the password of spec.basic-auth-secret");
            deletes.push(Write::delete(&open).announcing(Event::warning("Closed", message)));
        }
    }
    Ok(deletes)
}

/// An Ingress does not say whether it was taken up, so only a route can be found wanting.
pub(super) fn readiness(made: &Object) -> Condition {
    let refusal = (made.kind() == route::kind()).then(|| route::refusal(made)).flatten();
    refusal.map_or(Condition::new("Ready", Status::True, "Exposed"), |problem| problem.not_ready())
}
