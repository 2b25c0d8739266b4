//! Who owns a package's objects: the active revision controls them, and the package and earlier ones own them too.
//!
//! Invariant: nothing is stolen. Control passes between revisions of one package, in one write, and no other way.
//! Invariant: whatever a revision owns, its package owns too, so deleting a revision deletes nothing else.

use std::sync::Arc;

use flatplane_object::{Object, OwnerReference};
use serde_json::Value;

use crate::revisions::{self, OWNERS};

/// An active revision, with all that bear its package's name.
pub(super) struct Heir<'a> {
    pub(super) revision: &'a Object,
    pub(super) siblings: &'a [Arc<Object>],
}

impl Heir<'_> {
    /// Gives a new object its owners.
    pub(super) fn found(&self, object: &mut Object) {
        object.set_controller(self.revision);
        add_package(object, self.revision);
    }

    /// Takes control of an object that exists, or says why not.
    pub(super) fn take(&self, object: &mut Object) -> Result<(), String> {
        if object.is_deleting() {
            return Err("it is being deleted, and is installed again once it has gone".to_owned());
        }
        if let Some(holder) = object.other_controller(self.revision) {
            if !self.succeeds(&holder, object) {
                return Err(format!(
                    "it is already controlled by {} {} (UID {})",
                    holder.kind, holder.name, holder.uid
                ));
            }
            demote(object, &holder.uid);
        }
        add_package(object, self.revision);
        if !object.is_controlled_by(self.revision) {
            object.set_controller(self.revision);
        }
        Ok(())
    }

    fn succeeds(&self, holder: &OwnerReference, object: &Object) -> bool {
        let package = |revision: &Object| revision.controller().map(|package| package.uid);
        match self.siblings.iter().find(|sibling| sibling.uid() == holder.uid) {
            // One that was orphaned has no package. One of a package that was deleted has another.
            Some(sibling) => {
                !revisions::is_active(sibling) && package(sibling).is_none_or(|it| Some(it) == package(self.revision))
            }
            // This revision was deleted and made again, and the garbage collector has not caught up.
            None => {
                (holder.kind.as_str(), holder.name.as_str()) == (self.revision.kind().name(), self.revision.name())
                    && is_the_packages(object, self.revision)
            }
        }
    }
}

/// Makes `revision` a mere owner of what it owns. It takes on nothing else, which its deletion could take along.
pub(super) fn release(object: &mut Object, revision: &Object) {
    if is_owned_by(object, revision.uid()) {
        demote(object, revision.uid());
        add_package(object, revision);
    }
}

fn is_owned_by(object: &Object, uid: &str) -> bool {
    object.items(OWNERS).iter().any(|owner| owner["uid"] == uid)
}

fn package_uid(revision: &Object) -> Option<&str> {
    revisions::package_reference(revision)?.get("uid")?.as_str()
}

fn is_the_packages(object: &Object, revision: &Object) -> bool {
    package_uid(revision).is_some_and(|uid| is_owned_by(object, uid))
}

fn add_package(object: &mut Object, revision: &Object) {
    if let Some(package) = revisions::package_reference(revision).filter(|_| !is_the_packages(object, revision)) {
        object.set(OWNERS, [object.items(OWNERS), &[without_control(package)]].concat());
    }
}

fn demote(object: &mut Object, uid: &str) {
    let demoted = |owner: &Value| {
        if owner["uid"] == uid && owner["controller"] == true { without_control(owner) } else { owner.clone() }
    };
    object.set(OWNERS, object.items(OWNERS).iter().map(demoted).collect::<Vec<_>>());
}

fn without_control(owner: &Value) -> Value {
    let mut owner = Object::from_value(owner.clone()).unwrap_or_default();
    owner.set(&["controller"], false);
    owner.into()
}

#[cfg(test)]
mod tests {
    use flatplane_object::object;
    use serde_json::json;

    use super::*;

    fn revision(uid: &str, state: &str, package: Option<&str>) -> Object {
        let owners = Vec::from_iter(package.map(|uid| json!({"name": "p", "uid": uid, "controller": true})));
        object! {
            "apiVersion": "pkg.crossplane.io/v1",
            "kind": "ProviderRevision",
            "metadata": {"name": uid, "uid": uid, "labels": {"pkg.crossplane.io/package": "p"}, "ownerReferences": owners},
            "spec": {"desiredState": state},
        }
    }

    fn made_by(revision: &Object) -> Object {
        let mut object = Object::default();
        Heir { revision, siblings: &[] }.found(&mut object);
        object
    }

    /// Each owner's UID, with a star for the controller.
    fn owners(object: &Object) -> String {
        let mark = |owner: &Value| if owner["controller"] == true { "*" } else { "" };
        let names = object.items(OWNERS).iter().map(|it| format!("{}{}", it["uid"].as_str().unwrap(), mark(it)));
        names.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn control_passes_only_within_a_package() {
        let new = revision("new", "Active", Some("p"));
        let mut earlier_self = revision("new", "Active", Some("p"));
        earlier_self.set(&["metadata", "uid"], "gone");
        for (holder, is_listed, expected) in [
            (revision("old", "Inactive", Some("p")), true, Some("old p new*")),
            (revision("old", "Inactive", None), true, Some("old p new*")),
            (earlier_self, false, Some("gone p new*")),
            (revision("old", "Active", Some("p")), true, None),
            (revision("old", "Inactive", Some("deleted")), true, None),
            (revision("stranger", "Inactive", Some("q")), false, None),
        ] {
            let (mut object, siblings) =
                (made_by(&holder), Vec::from_iter(is_listed.then(|| Arc::new(holder.clone()))));
            let taken = Heir { revision: &new, siblings: &siblings }.take(&mut object).map(|()| owners(&object));
            assert_eq!(taken.ok().as_deref(), expected, "{holder:?}");
        }
    }

    #[test]
    fn a_release_leaves_the_package_an_owner_and_touches_nothing_foreign() {
        let old = revision("old", "Inactive", Some("p"));
        for (mut object, expected) in [
            (made_by(&old), "old p"),
            (made_by(&revision("old", "Inactive", None)), "old p"),
            (made_by(&revision("new", "Active", Some("p"))), "new* p"),
            (made_by(&revision("stranger", "Active", Some("q"))), "stranger* q"),
            (Object::default(), ""),
        ] {
            release(&mut object, &old);
            assert_eq!(owners(&object), expected);
        }
    }
}
