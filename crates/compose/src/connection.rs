//! Connection details: reading them from Secrets, and publishing a legacy composite's.

use base64::{Engine, prelude::BASE64_STANDARD};
use flatplane_function::SecretData;
use flatplane_object::{Id, Kind, Map, Object};
use flatplane_plan::{Action, Event, ReadError, Reader, Write};

use crate::{Problem, composite::Composite};

pub(crate) const REASON: &str = "PublishConnectionSecret";
pub(crate) const PURPOSE: &str = "publish connection details";
const SECRET_TYPE: &str = "connection.crossplane.io/v1alpha1";

/// The values of a Secret.
pub(crate) fn values(secret: &Object) -> SecretData {
    let entries = secret.strings(&["data"]).into_iter();
    SecretData(
        entries.filter_map(|(key, value)| Some((key, BASE64_STANDARD.decode(value.replace('\n', "")).ok()?))).collect(),
    )
}

/// The details in the Secret that `object` writes to; none if it has none, or none yet.
pub(crate) async fn details(object: &Object, reader: &dyn Reader) -> Result<SecretData, ReadError> {
    let Some(id) = secret_of(object) else { return Ok(SecretData::default()) };
    Ok(reader.get(&id).await?.map(|secret| values(&secret)).unwrap_or_default())
}

/// The Secret that `object` writes to. A namespaced object writes only to its own namespace.
pub(crate) fn secret_of(object: &Object) -> Option<Id> {
    let text = |field| object.text(&["spec", "writeConnectionSecretToRef", field]);
    Some(Kind::secret().in_namespace(object.namespace().or(text("namespace")), text("name")?))
}

/// A connection Secret that `owner` controls.
pub(crate) fn secret(id: &Id, owner: &Object, data: Map) -> Object {
    let mut secret = Object::new(id);
    secret.set_controller(owner);
    secret.set(&["type"], SECRET_TYPE);
    secret.set(&["data"], data);
    secret
}

/// Invariant: nothing is stolen. `owner` may write its own Secret, and a connection Secret that nobody controls.
pub(crate) fn check_writable(secret: &Object, owner: &Object) -> Result<(), String> {
    if let Some(other) = secret.other_controller(owner) {
        return Err(format!("{} is controlled by {} {:?}", secret.id(), other.kind, other.name));
    }
    let r#type = secret.text(&["type"]).unwrap_or_default();
    if secret.controller().is_none() && r#type != SECRET_TYPE {
        return Err(format!("refusing to modify uncontrolled secret of type {type:?}"));
    }
    Ok(())
}

/// The write that publishes `details`, if they are not there already. As in Crossplane, no key is ever removed.
pub(crate) async fn publish(
    composite: &Composite,
    details: &SecretData,
    reader: &dyn Reader,
) -> Result<Option<Write>, Problem> {
    let Some(id) = secret_of(&composite.object).filter(|_| composite.definition.is_legacy()) else { return Ok(None) };
    let problem = |why: String| Problem::new(REASON, format!("cannot {PURPOSE}"), why);
    let allowed = &composite.definition.connection_secret_keys;
    let details = details.0.iter().filter(|(key, _)| allowed.is_empty() || allowed.contains(key));
    let data: Map = details.map(|(key, value)| (key.clone(), BASE64_STANDARD.encode(value).into())).collect();

    let live = reader.get(&id).await.map_err(|error| problem(error.to_string()))?;
    if let Some(live) = &live {
        check_writable(live, &composite.object).map_err(problem)?;
        if live.controller().is_some() && data.iter().all(|(key, value)| live.get(&["data", key]) == Some(value)) {
            return Ok(None);
        }
    }
    let secret = secret(&id, &composite.object, data);
    let action = match &live {
        Some(live) => Action::patch(live, secret),
        None => Action::Create(secret.into()),
    };
    Ok(Some(action.to(PURPOSE).announcing(Event::normal(REASON, "Successfully published connection details"))))
}
