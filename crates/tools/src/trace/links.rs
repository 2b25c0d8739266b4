//! What an object refers to.

use flatplane_api::{package::PackageKind, serverless};
use flatplane_object::{Id, Kind, Object};
use flatplane_plan::{ReadError, Reader};
use serde_json::Value;

use super::{Found, Options, Relation, packages, triggers};

/// The way from an object to one below it.
pub(super) struct Link {
    pub(super) id: Id,
    pub(super) relation: Relation,
    /// What is there, if looking for the link has already shown it.
    pub(super) found: Option<Found>,
}

impl Link {
    pub(super) fn to(id: Id, relation: Relation) -> Self {
        Self { id, relation, found: None }
    }

    pub(super) fn listed(object: &Object, relation: Relation) -> Self {
        Self { id: object.id(), relation, found: Some(Found::Object(object.clone())) }
    }

    /// Stands for the objects of a list that failed.
    pub(super) fn unlisted(kind: &Kind, namespace: Option<&str>, relation: Relation, error: ReadError) -> Self {
        Self { id: kind.in_namespace(namespace, "*"), relation, found: Some(error.into()) }
    }
}

/// The links from `object`, in order. A package has some only in a package's tree, which has the columns for them.
pub(super) async fn links(reader: &dyn Reader, object: &Object, root: &Kind, options: &Options) -> Vec<Link> {
    let kind = object.kind();
    if let Some(package) = PackageKind::of(&kind) {
        let is_expanded = package.kind().same_type(&kind) && PackageKind::of(root).is_some();
        return if is_expanded { packages::links(reader, package, object, options).await } else { Vec::new() };
    }
    let mut links: Vec<Link> = children(object).into_iter().map(|id| Link::to(id, Relation::Child)).collect();
    let secret = connection_secret(object).filter(|_| options.connection_secrets);
    links.extend(secret.map(|id| Link::to(id, Relation::ConnectionSecret)));
    links
        .sort_by_cached_key(|Link { id, .. }| ([id.kind.api_version(), id.kind.name(), &id.name].concat(), id.clone()));
    links.dedup_by(|later, earlier| later.id == earlier.id);
    if kind.same_type(&serverless::function::kind()) {
        links.extend(triggers::links(reader, object).await);
    }
    links
}

/// Whether it keeps references as a claim or a composite does.
pub(super) fn is_composing(object: &Object) -> bool {
    ["crossplane", "resourceRefs", "resourceRef"].iter().any(|field| object.get(&["spec", field]).is_some())
}

fn children(object: &Object) -> Vec<Id> {
    // A claim's composite is in no namespace.
    if let Some(composite) = object.get(&["spec", "resourceRef"]).and_then(|entry| reference(entry, None)) {
        return vec![composite];
    }
    let lists: &[&[&str]] = match object.kind().group() {
        serverless::GROUP => &[&["status", "resources"]],
        _ => &[&["spec", "crossplane", "resourceRefs"], &["spec", "resourceRefs"]],
    };
    lists.iter().flat_map(|path| object.items(path)).filter_map(|entry| reference(entry, object.namespace())).collect()
}

/// A reference with no name is a placeholder, and refers to nothing.
fn reference(entry: &Value, usual_namespace: Option<&str>) -> Option<Id> {
    let text = |field| entry.get(field)?.as_str().filter(|text| !text.is_empty());
    let kind = Kind::new(text("apiVersion")?, text("kind")?);
    Some(kind.in_namespace(text("namespace").or(usual_namespace), text("name")?))
}

fn connection_secret(object: &Object) -> Option<Id> {
    let text = |field| object.text(&["spec", "writeConnectionSecretToRef", field]);
    Some(Kind::secret().in_namespace(text("namespace").or(object.namespace()), text("name")?))
}
