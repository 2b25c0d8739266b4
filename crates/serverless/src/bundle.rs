//! Which Bundles a function gets, and what they make for it.

mod charts;
mod choose;
mod controller;
mod guard;
mod stack;

use flatplane_api::serverless::{
    bundle::{Bundle, Patch, Resource, Spec},
    function::OWN_KEYS,
};
use flatplane_chart::Text;
use flatplane_object::{Object, fieldpath::Path};

pub use self::{charts::Charts, choose::selects};
pub(crate) use self::{
    choose::choose,
    controller::Bundles,
    stack::{Patches, Stack, locked_out},
};
use crate::overlay::Lock;

/// A Bundle whose templates and paths have been parsed.
pub(crate) struct Parsed {
    name: String,
    resources: Vec<Entry>,
    deployment: Layer,
    service: Layer,
}

/// One of its resources.
struct Entry {
    spec: Resource,
    /// Of the objects, or of the chart's values.
    layer: Layer,
    into: Path,
}

/// A template and the locks that go with it.
#[derive(Default)]
struct Layer {
    /// Where in the Bundle it is.
    field: String,
    template: Option<Text>,
    locks: Vec<Lock>,
}

fn spec_of(bundle: &Object) -> Result<Spec, String> {
    bundle.decode::<Bundle>().map(|bundle| bundle.spec).map_err(|error| error.to_string())
}

impl Parsed {
    fn new(bundle: &Object) -> Result<Self, String> {
        let (name, spec) = (bundle.name().to_owned(), spec_of(bundle)?);
        let patch = |field: &str, patch: Option<Patch>| match patch {
            Some(patch) => Layer::new(&name, format!("spec.{field}"), patch.template.as_deref(), &patch.locked),
            None => Ok(Layer::default()),
        };
        let resources = spec.resources.into_iter().enumerate().map(|(index, spec)| Entry::new(&name, index, spec));
        Ok(Self {
            resources: resources.collect::<Result<_, _>>()?,
            deployment: patch("deployment", spec.deployment)?,
            service: patch("service", spec.service)?,
            name,
        })
    }

    /// The keys of a Function's spec that it claims.
    pub(crate) fn keys(&self) -> impl Iterator<Item = &str> {
        self.resources.iter().filter_map(|entry| entry.spec.key.as_deref())
    }
}

impl Entry {
    fn new(bundle: &str, index: usize, spec: Resource) -> Result<Self, String> {
        let field = format!("spec.resources[{index}]");
        if let Some(key) = spec.key.as_deref().filter(|key| OWN_KEYS.contains(key) || key.is_empty()) {
            return Err(format!("{field}.key: {key:?} is not a free key of a Function's spec"));
        }
        let (template, default) = match (&spec.template, &spec.chart) {
            (Some(template), None) => (Some(template), "spec".to_owned()),
            (None, Some(chart)) => (chart.values.as_ref(), format!("[{}]", spec.key.as_deref().unwrap_or("_"))),
            _ => return Err(format!("{field}: give either a template or a chart")),
        };
        let into = path(&format!("{field}.into"), spec.into.as_deref().unwrap_or(&default))?;
        Ok(Self { layer: Layer::new(bundle, field, template.map(String::as_str), &spec.locked)?, spec, into })
    }
}

impl Layer {
    fn new(bundle: &str, field: String, template: Option<&str>, locked: &[String]) -> Result<Self, String> {
        let lock =
            |text: &String| Ok(Lock { path: path(&format!("{field}.locked"), text)?, bundle: bundle.to_owned() });
        let locks = locked.iter().map(lock).collect::<Result<_, String>>()?;
        let template = template.map(|source| Text::parse(&field, source)).transpose();
        Ok(Self { template: template.map_err(|error| error.to_string())?, locks, field })
    }
}

/// A wildcard would be read as a plain key, and lock nothing.
fn path(field: &str, text: &str) -> Result<Path, String> {
    if text.is_empty() || text.contains('*') {
        return Err(format!("{field}: {text:?} is not the path of one field"));
    }
    text.parse().map_err(|error| format!("{field}: {error}"))
}

/// For `tests/fuzz`.
#[doc(hidden)]
pub fn fuzz_guard(template: &Text, data: &serde_json::Value) -> Result<Vec<Object>, String> {
    guard::render(data, |data| template.render(data).map_err(|error| error.to_string()))
}
