//! function-environment-configs: the data of the selected EnvironmentConfigs, merged into the context's environment.

mod release;

use std::collections::BTreeMap;

use async_trait::async_trait;
use flatplane_function::{Found, Function, Request, Requirements, ResourceSelector, Response};
use flatplane_object::{Map, Object, fieldpath::Path, gofmt::quote};
use serde::Deserialize;
use serde_json::Value;

use self::release::Release;
use crate::{
    Version,
    sdk::{self, budget::Budget, input::Metadata},
    selection::{Choice, Reference, Selector},
};

const ENVIRONMENT: &str = "apiextensions.crossplane.io/environment";

pub(crate) struct EnvironmentConfigs(Release);

/// `environmentconfigs.fn.crossplane.io/v1beta1` Input.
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
    default_data: Map,
    environment_configs: Option<Vec<Source>>,
    policy: Policy,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Policy {
    resolution: String,
    resolve: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Source {
    r#type: String,
    r#ref: Option<Reference>,
    selector: Option<Selector>,
    to_field_path: String,
}

#[async_trait]
impl Function for EnvironmentConfigs {
    async fn run(&self, request: &Request) -> Result<Response, flatplane_function::Error> {
        Ok(sdk::pass_through(request, |response| self.compose(request, response)))
    }
}

impl EnvironmentConfigs {
    pub(crate) fn new(version: Version) -> Self {
        Self(Release::new(version))
    }

    fn compose(&self, request: &Request, response: &mut Response) -> Result<(), String> {
        let Input { spec, .. } = self.read(request).map_err(|error| format!("cannot get Function input: {error}"))?;
        let Some(sources) = &spec.environment_configs else { return Ok(()) };

        let incoming = request.context.as_ref().and_then(|context| context.get(ENVIRONMENT)).unwrap_or(&Value::Null);
        response.requirements = Some(self.requirements(sources, request)?);
        // So if nothing is asked for, not even `defaultData` reaches the environment.
        let Some(found) = self.0.channel.answers(request) else { return Ok(()) };

        let selected = self.select(sources, found, spec.policy.resolution == "Optional");
        let selected = selected.map_err(|error| format!("cannot get selected environment configs: {error}"))?;
        let data = merge_data(&selected).map_err(|error| format!("cannot merge environment data: {error}"))?;
        // Merging is not associative: a scalar in the middle hides the objects under it only if it is merged first.
        let over_incoming = merge(incoming.as_object().cloned().unwrap_or_default(), data);
        let mut environment = Object::from(merge(spec.default_data, over_incoming));
        if sdk::group_version_kind(&environment) == ("", "", "") {
            environment.set(&["apiVersion"], "internal.crossplane.io/v1alpha1");
            environment.set(&["kind"], "Environment");
        }
        response.context.get_or_insert_default().insert(ENVIRONMENT.to_owned(), environment.into());
        Ok(())
    }

    fn read(&self, request: &Request) -> Result<Input, String> {
        let (input, _) = sdk::input::decode_as::<Input>(request, &self.0.dialect)?;
        if input.spec.policy.resolve.is_some() && !self.0.has_resolve {
            return Err("spec.policy.resolve: unknown field; it has no effect, so remove it".to_owned());
        }
        Ok(input)
    }

    fn requirements(&self, sources: &[Source], request: &Request) -> Result<Requirements, String> {
        let (mut selectors, mut budget) = (BTreeMap::new(), Budget::default());
        for (index, source) in sources.iter().enumerate() {
            let matching = source.choice().and_then(|choice| choice.matching(request, &mut budget));
            let matching = matching
                .map_err(|error| format!("cannot build requirements: {error} (in environmentConfigs[{index}])"))?;
            let selector = |matching| ResourceSelector { kind: self.0.kind.clone(), namespace: None, matching };
            selectors.extend(matching.map(|matching| (requirement_name(index), selector(matching))));
        }
        Ok(self.0.channel.ask(selectors))
    }

    /// The chosen objects for each `toFieldPath`. Upstream merges these groups in random order; here they keep the
    /// order in which the input first fills them.
    fn select<'a>(&self, sources: &'a [Source], found: &'a Found, optional: bool) -> Result<Vec<Group<'a>>, String> {
        let (mut groups, mut positions) = (Vec::<Group<'_>>::new(), BTreeMap::new());
        for (index, source) in sources.iter().enumerate() {
            let name = requirement_name(index);
            let objects = match found.get(&name) {
                Some(objects) => objects.iter().map(|object| &**object).collect(),
                None if self.0.skips_unasked => continue,
                None => {
                    return Err(format!(
                        "cannot find expected extra resource {}: from {} on, a selector with no labels is skipped",
                        quote(name),
                        release::SKIPS_UNASKED
                    ));
                }
            };
            let chosen = match source.choice()? {
                Choice::Named(config) => self.named(config, objects, optional).map_err(|error| {
                    format!(
                        "cannot process environment config {} by reference, {}: {error}",
                        quote(config),
                        quote(name)
                    )
                })?,
                Choice::Selected(selector) => self.selected(selector, objects).map_err(|error| {
                    format!("cannot process environment config {} by selector: {error}", quote(name))
                })?,
                Choice::Unknown => Vec::new(),
            };
            if !chosen.is_empty() {
                let position = *positions.entry(&source.to_field_path).or_insert(groups.len());
                match groups.get_mut(position) {
                    Some(group) => group.configs.extend(chosen),
                    None => groups.push(Group { path: &source.to_field_path, configs: chosen }),
                }
            }
        }
        Ok(groups)
    }

    fn named<'a>(&self, name: &str, found: Vec<&'a Object>, optional: bool) -> Result<Vec<&'a Object>, String> {
        match found.len() {
            0 if !optional => Err(format!("Required environment config {} not found{}", quote(name), self.hint())),
            0 | 1 => Ok(found),
            count => Err(format!("expected exactly one {} {}, got {count}", self.0.noun, quote(name))),
        }
    }

    fn selected<'a>(&self, selector: &Selector, mut found: Vec<&'a Object>) -> Result<Vec<&'a Object>, String> {
        let (noun, hint) = (self.0.noun, if found.is_empty() { self.hint() } else { String::new() });
        let chosen = match selector.mode.as_deref().unwrap_or_default() {
            "" | "Single" if found.len() == 1 => Ok(found),
            "" | "Single" => Err(format!("expected exactly one {noun}, got {}", found.len())),
            "Multiple" => selector.choose(&mut found, &format!("{noun}s")).map(<[_]>::to_vec),
            mode => return Err(format!("unknown selector mode {}: use Single or Multiple", quote(mode))),
        };
        chosen.map_err(|error| error + &hint)
    }

    /// The likely reason that nothing was found, if it lies in the release.
    fn hint(&self) -> String {
        let Release { version, kind, .. } = &self.0;
        if *version >= release::V1BETA1 {
            return String::new();
        }
        format!(
            " ({version} asks for {}, which Crossplane v2 does not serve; upgrade to {})",
            kind.api_version(),
            release::V1BETA1
        )
    }
}

/// The EnvironmentConfigs whose data goes to one place.
struct Group<'a> {
    /// Empty for the root.
    path: &'a str,
    configs: Vec<&'a Object>,
}

impl Source {
    fn choice(&self) -> Result<Choice<'_>, String> {
        Choice::new(&self.r#type, self.r#ref.as_ref(), self.selector.as_ref())
    }
}

fn requirement_name(index: usize) -> String {
    format!("environment-config-{index}")
}

fn merge_data(groups: &[Group<'_>]) -> Result<Map, String> {
    let (mut merged, mut budget) = (Map::new(), Budget::default());
    for Group { path, configs } in groups {
        for config in configs {
            let data = match *path {
                "" => at_root(config, &mut budget).map_err(|error| {
                    format!("cannot get data from environment config {}: {error}", quote(config.name()))
                })?,
                path => at_path(config, path, &mut budget).map_err(|error| {
                    format!(
                        "cannot get data from environment config {} into path {}: {error}",
                        config.name(),
                        quote(path)
                    )
                })?,
            };
            merged = merge(merged, data);
        }
    }
    Ok(merged)
}

fn at_root(config: &Object, budget: &mut Budget) -> Result<Map, String> {
    match config.get(&["data"]).ok_or("data: no such field")? {
        Value::Null => Ok(Map::new()),
        data @ Value::Object(fields) => budget.spend_on_write(&Path::default(), data).map(|()| fields.clone()),
        _ => Err("cannot unmarshal value from JSON: data is not an object".to_owned()),
    }
}

/// Here the data may be anything, and is null if missing.
fn at_path(config: &Object, path: &str, budget: &mut Budget) -> Result<Map, String> {
    let (path, data) =
        (path.parse::<Path>().map_err(|error| error.to_string())?, config.get(&["data"]).unwrap_or(&Value::Null));
    budget.spend_on_write(&path, data)?;
    let mut root = Map::new();
    path.set(&mut root, data.clone()).map_err(|error| error.to_string())?;
    Ok(root)
}

/// Objects merge. Anything else replaces, null and lists included.
fn merge(mut under: Map, over: Map) -> Map {
    for (key, value) in over {
        let value = match (under.remove(&key), value) {
            (Some(Value::Object(under)), Value::Object(over)) => merge(under, over).into(),
            (_, value) => value,
        };
        under.insert(key, value);
    }
    under
}
