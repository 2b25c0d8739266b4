//! Finds the kind that a word names, as kubectl would.

use std::fmt;

use flatplane_object::Kind;
use flatplane_plan::Reader;
use kube::core::discovery::v2::{APIGroupDiscovery, APIResourceDiscovery};

use crate::Error;

/// One object, or all of a kind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    /// Its type.
    pub kind: Kind,
    /// Its namespace, if the kind has them.
    pub namespace: Option<String>,
    /// Its name, or `None` for all.
    pub name: Option<String>,
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.kind.name())?;
        self.name.iter().try_for_each(|name| write!(f, " {name:?}"))?;
        self.namespace.iter().try_for_each(|namespace| write!(f, " in the namespace {namespace}"))
    }
}

impl Target {
    /// `word` is a kind, a plural, a singular or a short name in any case, then perhaps `.GROUP` or `.VERSION.GROUP`.
    /// Where groups share the word, the core group is meant, or else the only one in which there is such an object.
    pub async fn find(
        client: &kube::Client,
        reader: &dyn Reader,
        word: &str,
        name: Option<&str>,
        namespace: &str,
    ) -> Result<Self, Error> {
        let (core, named) =
            tokio::try_join!(client.list_core_api_versions_aggregated(), client.list_api_groups_aggregated())
                .map_err(|error| format!("cannot ask the cluster for its kinds: {}", explain(&error)))?;
        let groups: Vec<APIGroupDiscovery> = core.items.into_iter().chain(named.items).collect();
        let target = |(kind, is_namespaced): (Kind, bool)| Self {
            kind,
            namespace: is_namespaced.then(|| namespace.to_owned()),
            name: name.map(str::to_owned),
        };
        let targets: Vec<Self> = meanings(&groups, word).into_iter().map(target).collect();
        match targets.first() {
            None => return Err(format!("the cluster has no kind called {word:?}; see `kubectl api-resources`").into()),
            Some(first) if targets.len() == 1 || first.kind.group().is_empty() => return Ok(first.clone()),
            Some(_) => {}
        }
        let mut existing = Vec::new();
        for target in &targets {
            let id = name.map(|name| target.kind.in_namespace(target.namespace.as_deref(), name));
            if let Some(id) = id
                && matches!(reader.get(&id).await, Ok(Some(_)))
            {
                existing.push(target);
            }
        }
        if let [only] = existing.as_slice() {
            return Ok((*only).clone());
        }
        let full = |it: &Self| format!("{}.{}", it.kind.name().to_lowercase(), it.kind.group());
        let choices = targets.iter().map(full).collect::<Vec<_>>().join(" or ");
        Err(match name.filter(|_| existing.is_empty()) {
            Some(name) => format!("{word:?} may mean {choices}, and none called {name:?} can be read"),
            None => format!("{word:?} may mean {choices}; write one of those"),
        }
        .into())
    }
}

/// What the server said, or why it said nothing.
pub(super) fn explain(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message.clone(),
        other => {
            let causes = std::iter::successors(Some(other as &dyn std::error::Error), |error| error.source());
            causes.last().map(ToString::to_string).unwrap_or_default()
        }
    }
}

/// The kinds that `text` fits best, one of a group, each with whether it is namespaced. A group's whole name is better
/// than its start, and a kind's own name is better than a short one.
fn meanings(groups: &[APIGroupDiscovery], text: &str) -> Vec<(Kind, bool)> {
    let text = text.to_lowercase();
    let (word, rest) = text.split_once('.').unwrap_or((&text, ""));
    let mut found = Vec::new();
    for served in groups {
        let group = served.metadata.as_ref().and_then(|metadata| metadata.name.as_deref()).unwrap_or_default();
        // Versions come in the order of preference.
        let hits = served.versions.iter().flat_map(|served| {
            let version = served.version.as_deref().unwrap_or_default();
            served.resources.iter().filter_map(move |resource| {
                let by_name = name_misfit(resource, word)?;
                let misfit = (group_misfit(group, version, rest)?, by_name);
                let api_version = if group.is_empty() { version.to_owned() } else { format!("{group}/{version}") };
                let kind = Kind::new(&api_version, resource.response_kind.as_ref()?.kind.as_deref()?);
                Some((misfit, kind, resource.scope.as_deref() == Some("Namespaced")))
            })
        });
        found.extend(hits.min_by_key(|(misfit, ..)| *misfit));
    }
    let best = found.iter().map(|(misfit, ..)| *misfit).min();
    found.into_iter().filter(|(misfit, ..)| Some(*misfit) == best).map(|(_, kind, scope)| (kind, scope)).collect()
}

fn name_misfit(resource: &APIResourceDiscovery, word: &str) -> Option<u8> {
    let kind = resource.response_kind.iter().flat_map(|it| &it.kind);
    let mut own = kind.chain(&resource.resource).chain(&resource.singular_resource);
    let is_it = |name: &String| !name.is_empty() && name.eq_ignore_ascii_case(word);
    if own.any(is_it) { Some(0) } else { resource.short_names.iter().any(is_it).then_some(1) }
}

fn group_misfit(group: &str, version: &str, text: &str) -> Option<u8> {
    let (first, after) = text.split_once('.').unwrap_or((text, ""));
    if text.is_empty() || text == group || (first == version && after == group) {
        return Some(0);
    }
    (group.starts_with(text) || (first == version && group.starts_with(after))).then_some(1)
}
