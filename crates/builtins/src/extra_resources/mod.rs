//! function-extra-resources: the selected objects, whole, as lists under one key of the context.

mod release;

use std::collections::BTreeMap;

use async_trait::async_trait;
use flatplane_function::{Found, Function, Request, Requirements, ResourceSelector, Response};
use flatplane_object::{Kind, Map, Object, gofmt::quote};
use serde::Deserialize;

use self::release::Release;
use crate::{
    Version,
    sdk::{
        self,
        budget::{self, Budget},
        input::Metadata,
    },
    selection::{Choice, Reference, Selector},
};

const DEFAULT_KEY: &str = "apiextensions.crossplane.io/extra-resources";

pub(crate) struct ExtraResources(Release);

/// `extra-resources.fn.crossplane.io/v1beta1` Input.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Input {
    api_version: String,
    kind: String,
    metadata: Metadata,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Spec {
    context: Context,
    extra_resources: Vec<Source>,
    policy: Policy,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Context {
    key: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Policy {
    resolution: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Source {
    r#type: String,
    r#ref: Option<Reference>,
    selector: Option<Selector>,
    api_version: String,
    kind: String,
    namespace: Option<String>,
    /// Names both the requirement and the list. Of several entries with one name, only the last is asked for.
    into: String,
}

#[async_trait]
impl Function for ExtraResources {
    async fn run(&self, request: &Request) -> Result<Response, flatplane_function::Error> {
        Ok(sdk::pass_through(request, |response| self.compose(request, response)))
    }
}

impl ExtraResources {
    pub(crate) fn new(version: Version) -> Self {
        Self(Release::new(version))
    }

    fn compose(&self, request: &Request, response: &mut Response) -> Result<(), String> {
        let spec = self.read(request).map_err(|error| format!("cannot get Function input: {error}"))?;
        let requirements = self.requirements(&spec, request);
        response.requirements =
            Some(requirements.map_err(|error| format!("could not build extra resource requirements: {error}"))?);
        let Some(found) = self.0.channel.answers(request) else { return Ok(()) };

        let lists =
            self.select(&spec, found).map_err(|error| format!("verifying and sorting extra resources: {error}"))?;
        let key = spec.context.key.unwrap_or_else(|| DEFAULT_KEY.to_owned());
        response.context.get_or_insert_default().insert(key, lists.into());
        Ok(())
    }

    fn read(&self, request: &Request) -> Result<Spec, String> {
        let (Input { spec, .. }, _) = sdk::input::decode_as(request, &self.0.dialect)?;
        let has_mode = |source: &Source| source.selector.as_ref().is_some_and(|selector| selector.mode.is_some());
        match spec.extra_resources.iter().position(has_mode) {
            Some(index) => {
                Err(format!("spec.extraResources[{index}].selector.mode: unknown field; use minMatch and maxMatch"))
            }
            None => Ok(spec),
        }
    }

    fn requirements(&self, spec: &Spec, request: &Request) -> Result<Requirements, String> {
        let (mut selectors, mut budget) = (BTreeMap::new(), Budget::default());
        for (index, source) in spec.extra_resources.iter().enumerate() {
            let matching = source.choice().and_then(|choice| choice.matching(request, &mut budget));
            if let Some(matching) = matching.map_err(|error| format!("{error} (in extraResources[{index}])"))? {
                let (kind, namespace) = (Kind::new(&source.api_version, &source.kind), source.namespace.clone());
                selectors.insert(source.into.clone(), ResourceSelector { kind, namespace, matching });
            }
        }
        Ok(self.0.channel.ask(selectors))
    }

    fn select(&self, spec: &Spec, found: &Found) -> Result<Map, String> {
        // Entries with one name share a list, and each sorts it as the one before left it.
        let mut found: BTreeMap<&str, Vec<&Object>> = found
            .iter()
            .map(|(name, objects)| (name.as_str(), objects.iter().map(|object| &**object).collect()))
            .collect();
        let (mut lists, mut budget) = (BTreeMap::<&str, Vec<_>>::new(), Budget::default());
        for source in &spec.extra_resources {
            let name = quote(&source.into);
            let objects = found.get_mut(source.into.as_str()).ok_or_else(|| {
                format!(
                    "cannot find expected extra resource {name}: it needs type Reference, or a selector with a label"
                )
            })?;
            let chosen = match (source.choice()?, objects.len()) {
                (Choice::Named(_), 0) if spec.policy.resolution == "Optional" => continue,
                (Choice::Named(object), 0) => {
                    return Err(format!(
                        "Required extra resource {name} not found: nothing is named {}",
                        quote(object)
                    ));
                }
                (Choice::Named(_), 1) => objects,
                (Choice::Named(_), count) => {
                    return Err(format!("expected exactly one extra resource {name}, got {count}"));
                }
                (Choice::Selected(selector), _) => selector.choose(objects, &format!("extra resources {name}"))?,
                (Choice::Unknown, _) if self.0.sets_each_key => objects,
                (Choice::Unknown, _) => continue,
            };
            budget.spend(chosen.iter().map(|object| budget::size(object.as_value())).sum())?;
            let copies = chosen.iter().map(|object| object.as_value().clone());
            if self.0.sets_each_key {
                lists.insert(&source.into, copies.collect());
            } else if !chosen.is_empty() {
                lists.entry(&source.into).or_default().extend(copies);
            }
        }
        Ok(lists.into_iter().map(|(name, objects)| (name.to_owned(), objects.into())).collect())
    }
}

impl Source {
    fn choice(&self) -> Result<Choice<'_>, String> {
        Choice::new(&self.r#type, self.r#ref.as_ref(), self.selector.as_ref())
    }
}
