//! A change to an object that exists, and what can be said of it.

use std::{
    fmt::Write,
    hash::{Hash, Hasher},
    sync::Arc,
};

use flatplane_object::{Id, Object};
use flatplane_plan::diff;

use crate::store::{Entry, Version};

/// How many fields a description names.
const NAMED: usize = 3;

/// An object that is not being deleted, before and after a write. Two are equal if they lead to the same version.
#[derive(Clone, Debug)]
pub(crate) struct Edit {
    pub(crate) id: Id,
    pub(crate) version: Version,
    pub(crate) forms: [Arc<Entry>; 2],
}

impl PartialEq for Edit {
    fn eq(&self, other: &Self) -> bool {
        (&self.id, self.version) == (&other.id, other.version)
    }
}

impl Eq for Edit {}

impl Hash for Edit {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.id, self.version).hash(state);
    }
}

impl Edit {
    /// Why a circuit is open, beginning as Crossplane's message does. It names fields, and never their values.
    pub(crate) fn complaint(&self) -> String {
        let Id { kind, namespace, name } = &self.id;
        let namespace = namespace.as_ref().map(|namespace| format!(" ({namespace})")).unwrap_or_default();
        let mut text =
            format!("Too many watch events from {}/{name}{namespace}. Allowing events periodically.", kind.name());
        let [Ok(before), Ok(after)] = self.forms.each_ref().map(|form| form.decode::<Object>()) else {
            return text;
        };
        let mut changed = diff::differences(&before, &after);
        // A listed object of a built-in kind comes without its type.
        changed.retain(|change| !matches!(&*change.path.to_string(), "apiVersion" | "kind"));
        let Some(first) = changed.first() else { return text + " Only its metadata.managedFields keep changing." };
        let fields: Vec<String> = changed.iter().take(NAMED).map(|change| change.path.to_string()).collect();
        let _ = match diff::last_manager(&after, &first.path) {
            Some(manager) => write!(text, " Field manager {manager:?} keeps changing {}", fields.join(", ")),
            None => write!(text, " Something keeps changing {}", fields.join(", ")),
        };
        text + if changed.len() > NAMED { " and more." } else { "." }
    }
}
