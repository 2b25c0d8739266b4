//! Renders a chart: gives each template its data, and executes them in Helm's order.

use std::{cmp::Reverse, collections::BTreeMap};

use flatplane_gotemplate::{Call, Map, MissingKey, Template, Value};
use serde_json::Value as Json;

use crate::{
    Capabilities, Chart, Error,
    chart::is_partial,
    dependencies::Instance,
    files,
    functions::{self, SET_NAME, VALUES},
    manifests, metadata,
    values::{self, Nulls},
    world::World,
};

const MAX_RELEASE_NAME: usize = 53;

/// What a chart is installed as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Release<'a> {
    /// `.Release.Name`: a DNS name of at most 53 characters.
    pub name: &'a str,
    /// `.Release.Namespace`.
    pub namespace: &'a str,
}

/// A template as one render uses it.
struct File<'c> {
    /// Its path in the chart, for errors.
    source: String,
    template: &'c Template,
    /// Its chart's dot, which all the chart's templates share.
    dot: Map,
    base_path: String,
}

/// By the path that Helm gives each, in which a subchart has its alias.
type Files<'c> = BTreeMap<String, File<'c>>;

impl Chart {
    /// What `helm template NAME CHART --namespace NAMESPACE --values VALUES --skip-tests` prints.
    pub fn render(
        &self,
        release: &Release<'_>,
        values: &serde_json::Map<String, Json>,
        capabilities: &Capabilities,
    ) -> Result<String, Error> {
        release.check()?;
        let (range, version) = (self.metadata.text("KubeVersion"), capabilities.plain_kube_version());
        if !range.is_empty() && !metadata::allows(range, version) {
            return Err(self.metadata_error(format!("kubeVersion {range:?} does not allow Kubernetes {version}")));
        }
        let given = Map::any(values.iter().map(|(key, value)| (key.as_str(), values::from_json(value))));
        let root = Instance::resolve(self, &given)?;
        let gather = || {
            let shared = [("Release", release.to_value()), ("Capabilities", Value::opaque(capabilities.clone()))];
            let (values, mut files) = (values::coalesce(&root, &given, Nulls::Delete)?, Files::new());
            gather(&root, &root.name, &values, &shared, &mut files).map(|_| files)
        };
        let files = gather()?;
        // Deeper files come first, so that a parent's definitions replace those of its subcharts.
        let mut order: Vec<_> = files.iter().collect();
        order.sort_by_key(|(path, _)| Reverse((path.matches('/').count(), *path)));
        let mut set = Template::empty(SET_NAME, MissingKey::Zero);
        order.iter().for_each(|(path, file)| set.add(path, file.template));

        let (world, mut outputs) = (World::for_chart(), BTreeMap::new());
        set.run(world.environment(), |call| {
            for (path, file) in order.into_iter().filter(|(path, _)| !is_partial(path)) {
                match file.execute(call, path) {
                    Ok(_) if is_notes(path) => {}
                    Ok(output) => _ = outputs.insert(path.as_str(), output),
                    Err(refusal) if world.take_refusal() => rehearse(&set, &gather()?, path, refusal)?,
                    Err(error) => return Err(error),
                }
            }
            Ok(())
        })?;
        manifests::stream(&outputs)
    }
}

/// Lets a `refusal` pass if all that the file makes is left out anyway: notes, or tests with random names. To find out,
/// it is run with made-up answers, on data of its own so that none of them can reach another file.
fn rehearse(set: &Template, files: &Files<'_>, path: &str, refusal: Error) -> Result<(), Error> {
    let world = World::for_rehearsal();
    match files.get(path).map(|file| set.run(world.environment(), |call| file.execute(call, path))) {
        Some(output) if is_notes(path) && !world.is_spent() => output.map(drop),
        Some(Ok(output)) if manifests::are_tests(path, &output) => Ok(()),
        _ => Err(refusal),
    }
}

fn is_notes(path: &str) -> bool {
    path.ends_with("NOTES.txt")
}

/// Checks the values of `instance` and its subcharts, adds their templates to `files`, and returns its dot.
fn gather<'c>(
    instance: &Instance<'c>,
    path: &str,
    values: &Map,
    shared: &[(&str, Value)],
    files: &mut Files<'c>,
) -> Result<Map, Error> {
    let Instance { chart, name, dependencies, .. } = instance;
    if let Some(schema) = &chart.schema {
        schema.as_ref().map_err(Error::clone)?.check(values)?;
    }
    let subcharts = Map::empty();
    for subchart in &instance.subcharts {
        let name = subchart.name.as_str();
        let own = values::at(values, name).and_then(|own| own.as_map().cloned()).unwrap_or_else(Map::empty);
        subcharts.insert(name, gather(subchart, &format!("{path}/charts/{name}"), &own, shared, files)?.into());
    }
    let dot = Map::any(shared.iter().cloned());
    let is_root = path == name;
    dot.insert("Chart", chart.metadata.to_value(name, dependencies.as_deref().unwrap_or_default(), is_root));
    dot.insert("Files", files::to_value(&chart.files));
    dot.insert("Values", values.of_type(Some(&VALUES)).into());
    dot.insert("Subcharts", subcharts.into());
    for (name, template) in &chart.templates {
        let file = File {
            source: format!("{}/{name}", chart.path),
            template: template.as_ref().map_err(Error::clone)?,
            dot: dot.of_type(Some(&VALUES)),
            base_path: format!("{path}/templates"),
        };
        files.insert(format!("{path}/{name}"), file);
    }
    Ok(dot)
}

impl File<'_> {
    fn execute(&self, call: &mut Call<'_>, path: &str) -> Result<String, Error> {
        let template = Map::any([("Name", path.into()), ("BasePath", self.base_path.as_str().into())]);
        self.dot.insert("Template", template.of_type(Some(&VALUES)).into());
        let output = call.include(path.as_bytes(), &self.dot.clone().into());
        let output = output.map_err(|failure| Error::rendering(&self.source, failure))?;
        let output = str::from_utf8(&output).map_err(|_| Error::file(&self.source, "its output is not UTF-8"))?;
        Ok(functions::cut_no_value(output))
    }
}

impl Release<'_> {
    fn check(&self) -> Result<(), Error> {
        let is_label = |label: &str| {
            let is_allowed = |c| matches!(c, 'a'..='z' | '0'..='9' | '-');
            !label.is_empty() && label.trim_matches('-') == label && label.chars().all(is_allowed)
        };
        if self.name.len() <= MAX_RELEASE_NAME && self.name.split('.').all(is_label) {
            return Ok(());
        }
        Err(Error::Input(format!(
            "{:?} cannot name a Helm release: that takes a DNS name of at most {MAX_RELEASE_NAME} characters",
            self.name
        )))
    }

    fn to_value(self) -> Value {
        Map::any([
            ("Name", self.name.into()),
            ("Namespace", self.namespace.into()),
            ("IsInstall", true.into()),
            ("IsUpgrade", false.into()),
            ("Revision", Value::Int(1)),
            ("Service", "Helm".into()),
        ])
        .into()
    }
}
