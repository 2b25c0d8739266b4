//! Copies a composite's connection Secret into its claim's namespace.

use flatplane_object::{Map, Object};
use flatplane_plan::{Action, Event, Reader, Write, skip::Part};
use serde_json::Value;

use crate::{Problem, connection};

pub(super) const REASON: &str = "PropagateConnectionSecret";
pub(super) const PURPOSE: &str = "propagate connection details from composite resource";

/// The write that gives the claim's Secret exactly the composite's values, if it has others.
pub(super) async fn propagate(
    composite: &Object,
    claim: &Object,
    reader: &dyn Reader,
) -> Result<Option<Write>, Problem> {
    let Some((from, to)) = connection::secret_of(composite).zip(connection::secret_of(claim)) else { return Ok(None) };
    let problem = |why: String| Problem::new(REASON, format!("cannot {PURPOSE}"), why);
    let source = reader.get(&from).await.map_err(|error| error.to_string());
    let source = source.and_then(|source| source.ok_or_else(|| format!("Secret {:?} not found", from.name)));
    let source = source.map_err(|why| problem(format!("cannot get composite resource's connection secret: {why}")))?;
    // Else a composite could name any Secret in the cluster, and hand it to whoever may make a claim.
    if !source.is_controlled_by(composite) {
        let why = format!("{from} is not controlled by {}", composite.id());
        return Err(problem(format!("cannot establish control of existing connection secret: {why}")));
    }

    let unwritable = |why: String| problem(format!("cannot create or update connection secret: {why}"));
    let action = match reader.get(&to).await.map_err(|error| unwritable(error.to_string()))? {
        None => Some(Action::Create(connection::secret(&to, claim, data(&source)).into())),
        Some(live) => {
            connection::check_writable(&live, claim).map_err(unwritable)?;
            let mut next = (*live).clone();
            next.set_controller(claim);
            next.set(&["data"], data(&source));
            Action::update(&live, next, Part::Main).filter(|_| data(&live) != data(&source))
        }
    };
    let event = Event::normal(REASON, "Successfully propagated connection details from composite resource");
    Ok(action.map(|action| action.to(PURPOSE).announcing(event)))
}

fn data(secret: &Object) -> Map {
    secret.get(&["data"]).and_then(Value::as_object).cloned().unwrap_or_default()
}
