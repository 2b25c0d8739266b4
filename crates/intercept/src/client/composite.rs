//! Finds the composite that `KIND/NAME` names, as kubectl would.

use flatplane_api::intercept::Choice;
use kube::{
    api::{Api, ApiResource, DynamicObject, GroupVersionKind},
    core::discovery::v2::APIResourceDiscovery,
};

use super::{Error, code, explain};

/// One composite.
#[derive(Debug)]
pub struct Named {
    /// It, and no other.
    pub choice: Choice,
    /// Whether it is known not to exist yet.
    pub is_missing: bool,
}

/// `kind` may be a kind, a plural or a short name, in any case, with `.GROUP` after it.
pub async fn find_composite(
    client: &kube::Client,
    kind: &str,
    name: &str,
    namespace: Option<&str>,
) -> Result<Named, Error> {
    let (word, group) = kind.split_once('.').map_or((kind, None), |(word, group)| (word, Some(group)));
    let discovered = client.list_api_groups_aggregated().await.map_err(|error| Error(explain(&error)))?;
    let mut found = Vec::new();
    for served in &discovered.items {
        let own = served.metadata.as_ref().and_then(|metadata| metadata.name.as_deref()).unwrap_or_default();
        let mut all = served.versions.iter().flat_map(|version| version.resources.iter().map(move |it| (version, it)));
        let hit = all.find(|(_, resource)| is_called(resource, word)).filter(|_| group.is_none_or(|it| it == own));
        found.extend(hit.map(|(version, resource)| (own, version.version.as_deref().unwrap_or_default(), resource)));
    }
    let (group, version, resource) = match found.as_slice() {
        [only] => *only,
        [] => return Err(Error(format!("the cluster has no kind of composite resource called {kind:?}"))),
        many => {
            let names: Vec<String> = many.iter().map(|(group, ..)| format!("{word}.{group}")).collect();
            return Err(Error(format!("{kind:?} may mean {}; write one of those", names.join(" or "))));
        }
    };

    let kind = resource.response_kind.as_ref().and_then(|it| it.kind.as_deref()).unwrap_or(word);
    let plural = resource.resource.as_deref().unwrap_or_default();
    let served = ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(group, version, kind), plural);
    let is_namespaced = resource.scope.as_deref() == Some("Namespaced");
    let namespace = is_namespaced.then(|| namespace.unwrap_or(client.default_namespace()));
    let api: Api<DynamicObject> = match namespace {
        Some(namespace) => Api::namespaced_with(client.clone(), namespace, &served),
        None => Api::all_with(client.clone(), &served),
    };
    // The user need not be allowed to read it.
    let is_missing = api.get(name).await.is_err_and(|error| code(&error) == Some(404));
    let [group, kind, name] = [group, kind, name].map(|text| Some(text.to_owned()));
    Ok(Named {
        choice: Choice { group, kind, name, namespace: namespace.map(str::to_owned), selector: None },
        is_missing,
    })
}

fn is_called(resource: &APIResourceDiscovery, word: &str) -> bool {
    let kind = resource.response_kind.iter().flat_map(|it| &it.kind);
    let mut names = kind.chain(&resource.resource).chain(&resource.singular_resource).chain(&resource.short_names);
    resource.categories.iter().any(|category| category == "composite")
        && names.any(|name| name.eq_ignore_ascii_case(word))
}
