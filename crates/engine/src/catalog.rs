//! Which kinds the cluster serves, and where.
//!
//! Custom kinds come from a watch on CRDs, which is exact and says when one changes. Discovery lags behind it, so it
//! is asked only about the rest, and before any kind is declared unknown.

use std::{collections::HashMap, sync::Arc};

use flatplane_object::Kind;
use flatplane_plan::ReadError;
use parking_lot::Mutex;
use serde::{Deserialize, de::DeserializeOwned};
use tokio::time::Instant;

use crate::api::{self, Api, ApiError, Resource};

/// A type at any version: its group and kind.
pub(crate) type TypeName = (String, String);

pub(crate) fn type_name(kind: &Kind) -> TypeName {
    (kind.group().to_owned(), kind.name().to_owned())
}

pub(crate) struct Catalog {
    api: Api,
    /// By group, then by name. A group stays once it has had a CRD.
    crds: Mutex<HashMap<String, HashMap<String, Arc<Definition>>>>,
    /// The kinds that no CRD defines.
    discovered: Mutex<HashMap<Kind, Arc<Resource>>>,
}

/// The little that is kept of a CRD.
#[derive(Debug)]
pub(crate) struct Definition {
    pub(crate) name: String,
    /// When this form of it was first seen.
    pub(crate) since: Instant,
    form: Form,
}

#[derive(Debug, PartialEq, Eq)]
struct Form {
    uid: String,
    generation: i64,
    kind: String,
    plural: String,
    namespaced: bool,
    established: bool,
    served: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Crd {
    metadata: Fields,
    spec: Fields,
    status: Fields,
}

/// The fields that matter, from any level of a CRD or of a discovery document.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    name: String,
    uid: String,
    generation: i64,
    group: String,
    version: String,
    kind: String,
    plural: String,
    scope: String,
    r#type: String,
    status: String,
    served: bool,
    namespaced: bool,
    names: Option<Box<Fields>>,
    versions: Option<Vec<Fields>>,
    conditions: Option<Vec<Fields>>,
    resources: Option<Vec<Fields>>,
}

impl Catalog {
    pub(crate) fn new(api: Api) -> Self {
        Self { api, crds: Mutex::default(), discovered: Mutex::default() }
    }

    /// Takes note of a CRD, and returns the type that this changes.
    pub(crate) fn define(&self, crd: &[u8]) -> Option<TypeName> {
        let Crd { metadata, spec, status } = serde_json::from_slice(crd).ok()?;
        let names = spec.names?;
        let form = Form {
            uid: metadata.uid,
            generation: metadata.generation,
            kind: names.kind.clone(),
            plural: names.plural,
            namespaced: spec.scope == "Namespaced",
            established: status.conditions.iter().flatten().any(|c| c.r#type == "Established" && c.status == "True"),
            served: spec.versions.into_iter().flatten().filter(|v| v.served).map(|v| v.name).collect(),
        };
        let mut crds = self.crds.lock();
        let group = crds.entry(spec.group.clone()).or_default();
        if group.get(&metadata.name).is_some_and(|known| known.form == form) {
            return None;
        }
        group.insert(metadata.name.clone(), Arc::new(Definition { name: metadata.name, since: Instant::now(), form }));
        self.discovered.lock().retain(|kind, _| kind.group() != spec.group);
        Some((spec.group, names.kind))
    }

    /// Forgets the CRDs whose names `keep` refuses, and returns their types.
    pub(crate) fn retain(&self, keep: impl Fn(&str) -> bool) -> Vec<TypeName> {
        let mut removed = Vec::new();
        for (group, crds) in self.crds.lock().iter_mut() {
            removed
                .extend(crds.extract_if(|name, _| !keep(name)).map(|(_, crd)| (group.clone(), crd.form.kind.clone())));
        }
        removed
    }

    /// The established CRD that defines `kind`'s type.
    pub(crate) fn definition(&self, kind: &Kind) -> Option<Arc<Definition>> {
        let crds = self.crds.lock();
        crds.get(kind.group())?.values().find(|crd| crd.form.established && crd.form.kind == kind.name()).cloned()
    }

    /// Where `kind` is served.
    pub(crate) async fn resolve(&self, kind: &Kind) -> Result<Arc<Resource>, ReadError> {
        if let Some(crd) = self.definition(kind) {
            let Form { served, plural, namespaced, .. } = &crd.form;
            return match served.first() {
                Some(_) if served.iter().any(|version| version == kind.version()) => {
                    Ok(Arc::new(Resource::new(kind.clone(), plural, *namespaced)))
                }
                Some(version) => Err(ReadError::UnservedVersion { asked: kind.clone(), served: at(kind, version) }),
                None => Err(ReadError::Failed(format!("the CRD {} serves no version", crd.name))),
            };
        }
        if let Some(resource) = self.discovered.lock().get(kind) {
            return Ok(resource.clone());
        }
        let Some(resource) = self.discover(kind).await?.map(Arc::new) else {
            return Err(match self.other_version(kind).await? {
                Some(served) => ReadError::UnservedVersion { asked: kind.clone(), served },
                None => ReadError::UnknownKind(kind.clone()),
            });
        };
        let crds = self.crds.lock();
        if !crds.contains_key(kind.group()) {
            self.discovered.lock().insert(kind.clone(), resource.clone());
        }
        Ok(resource)
    }

    /// Forgets what discovery said of a kind whose path has stopped answering.
    pub(crate) fn doubt(&self, kind: &Kind) {
        self.discovered.lock().remove(kind);
    }

    async fn discover(&self, kind: &Kind) -> Result<Option<Resource>, ApiError> {
        if !api::is_segment(kind.version()) || !(kind.group().is_empty() || api::is_segment(kind.group())) {
            return Ok(None);
        }
        let list: Fields = self.document(&api::group_path(kind)).await?;
        let found = list.resources.into_iter().flatten().find(|r| r.kind == kind.name() && !r.name.contains('/'));
        Ok(found.map(|found| Resource::new(kind.clone(), &found.name, found.namespaced)))
    }

    async fn other_version(&self, kind: &Kind) -> Result<Option<Kind>, ApiError> {
        let versions = match kind.group() {
            "" => vec!["v1".to_owned()],
            group if api::is_segment(group) => {
                let group: Fields = self.document(&format!("/apis/{}", api::escape(group))).await?;
                group.versions.into_iter().flatten().map(|version| version.version).collect()
            }
            _ => Vec::new(),
        };
        for version in versions.iter().filter(|version| *version != kind.version()) {
            if let Some(resource) = self.discover(&at(kind, version)).await? {
                return Ok(Some(resource.kind));
            }
        }
        Ok(None)
    }

    /// A discovery document; an empty one if the path is not served.
    async fn document<T: DeserializeOwned + Default>(&self, path: &str) -> Result<T, ApiError> {
        match self.api.get_if_served(path).await? {
            Some(bytes) => serde_json::from_slice(&bytes).map_err(ApiError::garbled),
            None => Ok(T::default()),
        }
    }
}

fn at(kind: &Kind, version: &str) -> Kind {
    match kind.group() {
        "" => Kind::new(version, kind.name()),
        group => Kind::new(&format!("{group}/{version}"), kind.name()),
    }
}
