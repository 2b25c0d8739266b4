//! The labels, annotations, field managers and generated names that Crossplane uses.
//!
//! Live clusters are taken over with these, so none of them can change.

use flatplane_function::Key;
use flatplane_object::{Kind, Object};
use sha2::{Digest, Sha256};

/// Holds a composite until it has been seen to be deleted.
pub const FINALIZER: &str = "composite.apiextensions.crossplane.io";
/// Holds a claim until its composite has been deleted.
pub const CLAIM_FINALIZER: &str = "finalizer.apiextensions.crossplane.io";
/// The name of the outermost composite. Children's names start with it.
pub const COMPOSITE_LABEL: &str = "crossplane.io/composite";
/// The claim that the outermost composite belongs to.
pub const CLAIM_LABELS: [&str; 2] = ["crossplane.io/claim-name", "crossplane.io/claim-namespace"];
/// A child's key.
pub const KEY_ANNOTATION: &str = "crossplane.io/composition-resource-name";
/// What a resource is called outside the cluster.
pub const EXTERNAL_NAME_ANNOTATION: &str = "crossplane.io/external-name";
/// How often to reconcile a composite whose functions name no TTL.
pub const POLL_INTERVAL_ANNOTATION: &str = "crossplane.io/poll-interval";
/// Changing it asks for a reconcile.
pub const RECONCILE_REQUEST_ANNOTATION: &str = "crossplane.io/reconcile-requested-at";
/// Applies a composite's references and status.
pub const COMPOSITE_MANAGER: &str = "apiextensions.crossplane.io/composite";
/// Applies a claim's fields to its composite.
pub const CLAIM_MANAGER: &str = "apiextensions.crossplane.io/claim";
/// Starts the name of every manager that applies children.
pub const CHILD_MANAGER_PREFIX: &str = "apiextensions.crossplane.io/composed";

const LONGEST_NAME: usize = 63;
const SUFFIX_LENGTH: usize = 12;

/// The field manager that applies `composite`'s children.
pub fn child_manager(composite: &Object) -> String {
    let kind = composite.kind();
    format!("{CHILD_MANAGER_PREFIX}/{}", sha256(&format!("{}{}.{}", composite.name(), kind.name(), kind.group())))
}

/// The name of a new child that its function left unnamed. An existing child keeps the name it has.
pub fn child_name(prefix: &str, composite_uid: &str, key: &Key) -> String {
    let room = LONGEST_NAME - SUFFIX_LENGTH - 1;
    let stem = prefix.strip_suffix('-').unwrap_or(prefix);
    format!("{stem:.room$}{}", suffix(composite_uid, key.as_str()))
}

/// Whether [`child_name`] gives `name`, with whatever prefix.
pub(crate) fn is_child_name(name: &str, composite_uid: &str, key: &str) -> bool {
    name.ends_with(&suffix(composite_uid, key))
}

fn suffix(composite_uid: &str, key: &str) -> String {
    format!("-{:.SUFFIX_LENGTH$}", sha256(&format!("{composite_uid}{key}")))
}

/// A name for a claim's new composite, shaped as the API server shapes a generated one. Each `attempt` has its own.
pub(crate) fn composite_name(claim: &Object, attempt: u8) -> String {
    const ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
    const LENGTH: usize = 5;
    let hash = Sha256::digest(format!("{}{attempt}", claim.uid()));
    let suffix = hash.iter().take(LENGTH).filter_map(|byte| ALPHABET.get(usize::from(*byte) % ALPHABET.len()));
    let (prefix, room) = (format!("{}-", claim.name()), LONGEST_NAME - LENGTH);
    format!("{prefix:.room$}{}", suffix.map(|byte| char::from(*byte)).collect::<String>())
}

/// Whether `name` is a DNS subdomain. The names of roles and their bindings may also have colons.
pub(crate) fn is_valid(name: &str, kind: &Kind) -> bool {
    let is_rbac = kind.group() == "rbac.authorization.k8s.io";
    let name: String = name.chars().filter(|c| !(is_rbac && *c == ':')).collect();
    let is_label = |label: &str| {
        !label.is_empty()
            && label.trim_matches('-') == label
            && label.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
    };
    name.len() <= 253 && name.split('.').all(is_label)
}

pub(crate) fn sha256(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

#[cfg(test)]
mod tests {
    use flatplane_object::object;

    use super::*;

    const UID: &str = "75e4a668-035f-4ce8-8c45-f4d3ac850155";

    #[test]
    fn a_childs_name_is_its_prefix_and_a_hash_in_63_characters() {
        let name = |prefix: &str| child_name(prefix, UID, &"database".into());
        assert_eq!(name("shop-"), "shop-38ce86992a27");
        assert_eq!(name("shop"), "shop-38ce86992a27");
        assert_eq!(name("shop--"), "shop--38ce86992a27");
        let fifty = "a".repeat(50);
        for prefix in [fifty.clone(), format!("{fifty}-"), format!("{fifty}-more-"), format!("{fifty}bbb-")] {
            assert_eq!(name(&prefix), format!("{fifty}-38ce86992a27"));
        }
    }

    #[test]
    fn a_composites_name_is_its_claims_and_five_characters_in_63() {
        let name = |claim: &str, uid: &str, attempt| {
            composite_name(&object! {"metadata": {"name": claim, "uid": uid}}, attempt)
        };
        let first = name("shop", UID, 0);
        assert!(first.starts_with("shop-") && first.len() == 10, "{first}");
        assert!(first != name("shop", UID, 1) && first != name("shop", "another", 0));
        assert_eq!(name(&"a".repeat(63), UID, 0), first.replace("shop-", &"a".repeat(58)));
    }

    #[test]
    fn the_child_manager_ignores_version_and_namespace() {
        let composite =
            object! {"apiVersion": "example.org/v1", "kind": "App", "metadata": {"name": "shop", "namespace": "a"}};
        assert_eq!(
            child_manager(&composite),
            format!("apiextensions.crossplane.io/composed/{}", sha256("shopApp.example.org"))
        );
    }

    #[test]
    fn only_rbac_names_may_have_colons() {
        let (role, map) = (Kind::new("rbac.authorization.k8s.io/v1", "Role"), Kind::new("v1", "ConfigMap"));
        assert!(is_valid("a.b-c", &map) && is_valid("system:a", &role));
        for name in ["", "A", "a_b", "-a", "a-", "a..b", "system:a", "a/b", &"a".repeat(254)] {
            assert!(!is_valid(name, &map), "{name}");
        }
    }
}
