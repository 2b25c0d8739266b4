//! The three ClusterRoles of a ProviderRevision, and the binding of the one that its Pods use.

use std::sync::Arc;

use async_trait::async_trait;
use flatplane_api::{managed, package::PackageKind};
use flatplane_engine::{Controller, Failure, Run};
use flatplane_object::{Kind, Object, OwnerReference, Selector};
use flatplane_plan::Reader;
use serde::Deserialize;
use serde_json::{Value, json};

use super::role::{self, ALL, READ, UPDATE, rule};

const FAMILY_LABEL: &str = "pkg.crossplane.io/provider-family";
/// A provider never deletes its own resources.
const RECONCILE: &[&str] = &["get", "list", "watch", "update", "patch", "create"];

pub(super) struct Revisions;

/// What is needed of each Deployment in the cluster.
#[derive(Deserialize)]
struct Deployment {
    metadata: Metadata,
    spec: Spec,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    namespace: String,
    #[serde(default)]
    owner_references: Vec<OwnerReference>,
}

#[derive(Deserialize)]
struct Spec {
    template: Template,
}

#[derive(Deserialize)]
struct Template {
    spec: PodSpec,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PodSpec {
    service_account_name: Option<String>,
}

#[async_trait]
impl Controller for Revisions {
    fn name(&self) -> &str {
        "rbac/providerrevision.pkg.crossplane.io"
    }

    fn kind(&self) -> Kind {
        PackageKind::Provider.revision_kind()
    }

    async fn reconcile(&self, run: &Run, revision: Arc<Object>) -> Result<(), Failure> {
        if revision.is_deleting() || revision.is_paused() {
            return Ok(());
        }
        let family = match revision.label(FAMILY_LABEL) {
            Some(family) => run.list(&Selector::all(self.kind()).with_label(FAMILY_LABEL, family)).await?,
            None => Vec::new(),
        };
        let deployments = run.list_as(&Selector::all(Kind::new("apps/v1", "Deployment"))).await?;
        let mut desired = roles(&revision, &family);
        desired.push(binding(&revision, &deployments));
        role::converge(run, &revision, desired).await
    }
}

fn name(revision: &Object, suffix: &str) -> String {
    format!("crossplane:provider:{}:{suffix}", revision.name())
}

/// None for a revision that defines no type.
///
/// Any package can claim a family, so only those from the same registry and organisation share their types.
fn roles(revision: &Object, family: &[Arc<Object>]) -> Vec<Object> {
    let is_kin = |member: &&Object| {
        member.uid() != revision.uid() && publisher(member).is_some_and(|theirs| Some(theirs) == publisher(revision))
    };
    let kin = family.iter().map(|member| &**member).filter(is_kin);
    // Crossplane's order, and its repeats, so that neither rewrites the other's roles.
    let mut types: Vec<(&str, &str)> = kin.chain([revision]).flat_map(defined_types).collect();
    types.sort_by_cached_key(|(plural, group)| format!("{plural}{group}"));
    let mut by_group: Vec<(&str, Vec<String>)> = Vec::new();
    for (plural, group) in types {
        let resources = [plural.to_owned(), format!("{plural}/status")];
        match by_group.iter_mut().find(|(known, _)| *known == group) {
            Some((_, known)) => known.extend(resources),
            None => by_group.push((group, resources.into())),
        }
    }
    if by_group.is_empty() {
        return Vec::new();
    }
    let rules = |verbs| by_group.iter().map(|(group, resources)| rule(&[group], resources, verbs)).collect::<Vec<_>>();

    let mut own = rules(RECONCILE);
    own.push(rule(&by_group.iter().map(|(group, _)| *group).collect::<Vec<_>>(), &["*/finalizers"], UPDATE));
    own.push(rule(&["", "coordination.k8s.io"], &["secrets", "configmaps", "events", "leases"], ALL));
    if starts_safely(revision) {
        own.push(rule(&["apiextensions.k8s.io"], &["customresourcedefinitions"], READ));
    }
    let mut system = role::aggregating(&name(revision, "system"), revision, &[], own);
    system.set(&["metadata", "labels", "rbac.crossplane.io/system"], revision.name());
    vec![
        role::aggregating(&name(revision, "aggregate-to-edit"), revision, &["crossplane", "admin", "edit"], rules(ALL)),
        role::aggregating(&name(revision, "aggregate-to-view"), revision, &["view"], rules(READ)),
        system,
    ]
}

/// A Deployment that names no account gets nothing: its Pods share `default` with the rest of the namespace.
fn binding(revision: &Object, deployments: &[Deployment]) -> Object {
    let subject = |Deployment { metadata, spec }: &Deployment| {
        let name = spec.template.spec.service_account_name.as_ref()?;
        let owned = metadata.owner_references.iter().any(|owner| owner.uid == revision.uid());
        owned.then(|| json!({"kind": "ServiceAccount", "namespace": metadata.namespace, "name": name}))
    };
    let (name, subjects) = (name(revision, "system"), deployments.iter().filter_map(subject).collect::<Vec<_>>());
    let mut binding = role::owned("ClusterRoleBinding", &name, revision);
    binding.set(&["roleRef"], json!({"apiGroup": role::GROUP, "kind": "ClusterRole", "name": name}));
    binding.set_or_remove(&["subjects"], (!subjects.is_empty()).then_some(subjects));
    binding
}

/// The plural and group of each type that `revision` installed.
fn defined_types(revision: &Object) -> impl Iterator<Item = (&str, &str)> {
    revision.items(&["status", "objectRefs"]).iter().filter_map(|reference| {
        let text = |field| reference.get(field).and_then(Value::as_str);
        let kind = Kind::new(text("apiVersion")?, text("kind")?);
        text("name")?.split_once('.').filter(|_| kind.same_type(&Kind::crd()) || kind.same_type(&managed::kind()))
    })
}

/// The registry of a revision's image, and the first part of its repository.
fn publisher(revision: &Object) -> Option<(&str, &str)> {
    let (registry, rest) = revision.text(&["spec", "image"])?.split_once('/')?;
    Some((registry, rest.split(['/', ':', '@']).next()?))
}

/// Such a provider watches for its CRDs. Case and punctuation do not count in a capability.
fn starts_safely(revision: &Object) -> bool {
    let mut capabilities = revision.items(&["status", "capabilities"]).iter().filter_map(Value::as_str);
    capabilities.any(|name| name.replace(|c: char| !c.is_ascii_alphanumeric(), "").eq_ignore_ascii_case("safestart"))
}
