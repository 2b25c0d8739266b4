//! Finds out what each of a composite's references leads to.

use std::{collections::BTreeMap, sync::Arc};

use flatplane_function::{Key, Resource, State};
use flatplane_object::{Id, Object};
use flatplane_plan::{ReadError, Reader};

use crate::{
    composite::Composite,
    connection,
    intercepted::{Caution, is_set_aside, without_traces},
    ledger::Ledger,
    names::{COMPOSITE_LABEL, KEY_ANNOTATION},
};

/// An existing object that the composite refers to.
#[derive(Debug)]
pub(crate) struct Referent {
    pub(crate) id: Id,
    pub(crate) object: Arc<Object>,
    pub(crate) role: Role,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// The child with this key. The composite controls it, or nobody does.
    Child(Key),
    /// It would be a child, but does not say under which key.
    Anonymous,
    /// We deleted it, and it is not yet gone. Functions no longer see it.
    Retired,
    /// Another owner controls it.
    Foreign,
}

#[derive(Debug)]
pub(crate) struct Observed {
    pub(crate) referents: Vec<Referent>,
    /// The references to objects that do not exist.
    pub(crate) missing: Vec<Id>,
    /// What the functions are shown.
    pub(crate) state: Arc<State>,
    pub(crate) caution: Caution,
    /// As it is stored.
    pub(crate) ledger: Ledger,
}

impl Referent {
    /// Its key, unless it is another owner's or does not say.
    pub(crate) fn key(&self) -> Option<&str> {
        self.object.annotation(KEY_ANNOTATION).filter(|_| self.role != Role::Foreign)
    }
}

/// The objects that the composite refers to, and the references that lead nowhere.
pub(crate) async fn referents(composite: &Composite, reader: &dyn Reader) -> Result<(Vec<Referent>, Vec<Id>), String> {
    let (mut referents, mut missing) = (Vec::<Referent>::new(), Vec::new());
    for id in composite.references() {
        match find(&id, reader).await.map_err(|error| format!("cannot get composed resource {id}: {error}"))? {
            None => missing.push(id),
            Some(object) if referents.iter().any(|known| known.id.same_object(&object.id())) => {}
            Some(object) => {
                referents.push(Referent { id: object.id(), role: role(&object, &composite.object), object })
            }
        }
    }
    Ok((referents, missing))
}

pub(crate) async fn observe(composite: &Composite, caution: Caution, reader: &dyn Reader) -> Result<Observed, String> {
    let (ledger, (referents, missing)) = (Ledger::of(&composite.object)?, referents(composite, reader).await?);

    // While a key moves to another kind, two objects carry it. The newer one is the child, unless an intercept
    // made it and has ended.
    let mut by_age: Vec<&Referent> = referents.iter().collect();
    by_age.sort_by_key(|Referent { object, .. }| {
        (caution.is_diverted() || !is_set_aside(object), object.text(&["metadata", "creationTimestamp"]))
    });
    let mut resources = BTreeMap::new();
    for Referent { id, object, role } in by_age {
        if let Role::Child(key) = role {
            let details = connection::details(object, reader).await;
            let connection_details = details.map_err(|error| {
                format!("cannot fetch connection details for composed resource {:?} ({id}): {error}", key.as_str())
            })?;
            resources.insert(
                key.clone(),
                Resource { object: without_traces(object), connection_details, ..Resource::default() },
            );
        }
    }

    let mut own = Resource { object: without_traces(&composite.object), ..Resource::default() };
    if composite.definition.is_legacy() {
        let details = connection::details(&composite.object, reader).await;
        own.connection_details =
            details.map_err(|error| format!("cannot fetch composite resource connection details: {error}"))?;
    }
    Ok(Observed { referents, missing, state: Arc::new(State { composite: Some(own), resources }), caution, ledger })
}

/// An object outlives the version that it was referred to by, but not its type.
async fn find(id: &Id, reader: &dyn Reader) -> Result<Option<Arc<Object>>, ReadError> {
    match reader.get(id).await {
        Err(ReadError::UnservedVersion { served, .. }) => reader.get(&Id { kind: served, ..id.clone() }).await,
        Err(ReadError::UnknownKind(_)) => Ok(None),
        other => other,
    }
}

fn role(object: &Object, composite: &Object) -> Role {
    match object.annotation(KEY_ANNOTATION) {
        _ if object.other_controller(composite).is_some() => Role::Foreign,
        _ if object.is_deleting() && object.label(COMPOSITE_LABEL).is_none() => Role::Retired,
        Some(key) => Role::Child(key.into()),
        None => Role::Anonymous,
    }
}
