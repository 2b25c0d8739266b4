//! Which kinds of object a package may hold, and which of them are installed.

use flatplane_api::package::PackageKind::{self, Configuration, Function, Provider};
use flatplane_object::Kind;

const META_GROUP: &str = "meta.pkg.crossplane.io";
const KUBERNETES: &str = "apiextensions.k8s.io";
const ADMISSION: &str = "admissionregistration.k8s.io";
const CROSSPLANE: &str = "apiextensions.crossplane.io";
const OPERATIONS: &str = "ops.crossplane.io";

/// Group, kind, versions, and the kind of package that installs it.
const KNOWN: [(&str, &str, &[&str], Option<PackageKind>); 14] = [
    (KUBERNETES, "CustomResourceDefinition", &["v1", "v1beta1"], Some(Provider)),
    (ADMISSION, "MutatingWebhookConfiguration", &["v1"], Some(Provider)),
    (ADMISSION, "ValidatingWebhookConfiguration", &["v1"], Some(Provider)),
    (CROSSPLANE, "ManagedResourceDefinition", &["v1alpha1"], Some(Provider)),
    (CROSSPLANE, "CompositeResourceDefinition", &["v1", "v2"], Some(Configuration)),
    (CROSSPLANE, "Composition", &["v1"], Some(Configuration)),
    (CROSSPLANE, "ManagedResourceActivationPolicy", &["v1alpha1"], Some(Configuration)),
    (OPERATIONS, "Operation", &["v1alpha1"], Some(Configuration)),
    (OPERATIONS, "CronOperation", &["v1alpha1"], Some(Configuration)),
    (OPERATIONS, "WatchOperation", &["v1alpha1"], Some(Configuration)),
    (CROSSPLANE, "CompositionRevision", &["v1"], None),
    (CROSSPLANE, "Usage", &["v1alpha1"], None),
    (ADMISSION, "ValidatingAdmissionPolicy", &["v1"], None),
    (ADMISSION, "ValidatingAdmissionPolicyBinding", &["v1"], None),
];

/// What a package does with an object that it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Installed,
    /// A function's CRD, which only describes its input.
    Described,
    /// It belongs in another kind of package, or in none.
    Misplaced,
}

/// The kind of package that an object of this kind describes.
pub(crate) fn meta(kind: &Kind) -> Option<PackageKind> {
    match (kind.group() == META_GROUP).then_some((kind.name(), kind.version()))? {
        ("Configuration", "v1" | "v1alpha1") => Some(Configuration),
        ("Provider", "v1" | "v1alpha1") => Some(Provider),
        ("Function", "v1" | "v1beta1") => Some(Function),
        _ => None,
    }
}

/// Refuses a kind that makes any package unreadable.
pub(crate) fn check(kind: &Kind) -> Result<(), String> {
    let (name, api_version) = (kind.name(), kind.api_version());
    match KNOWN.iter().find(|(group, known, ..)| (*group, *known) == (kind.group(), name)) {
        _ if name.is_empty() || api_version.is_empty() => Err("this object needs an apiVersion and a kind".to_owned()),
        Some((_, _, versions, _)) if versions.contains(&kind.version()) => Ok(()),
        Some((_, _, versions, _)) => Err(format!("{name} has no version {api_version}; use {}", versions.join(" or "))),
        None if kind.group() == META_GROUP => Err(format!(
            "there is no {name} in {api_version}; use Configuration, Function or Provider in {META_GROUP}/v1"
        )),
        None => Err(format!("no package can hold the kind {name} of {api_version}")),
    }
}

pub(crate) fn role(package: PackageKind, kind: &Kind) -> Role {
    if KNOWN.iter().any(|(group, name, _, home)| (*group, *name, *home) == (kind.group(), kind.name(), Some(package))) {
        Role::Installed
    } else if package == Function && kind.same_type(&Kind::crd()) {
        Role::Described
    } else {
        Role::Misplaced
    }
}
