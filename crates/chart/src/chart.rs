//! A chart as it is loaded: its metadata, default values, parsed templates, files and subcharts.

use std::{collections::BTreeMap, fmt};

use flatplane_gotemplate::{Str, Template};
use flatplane_object::yaml::{self, Stream, StreamRules};
use serde_json::Value as Json;

use crate::{
    Error,
    archive::{self, Budget, Files},
    functions,
    metadata::{self, Metadata},
    schema::Schema,
};

/// How deeply subcharts may nest.
const MAX_DEPTH: usize = 16;

/// A Helm chart. It is `Send` and `Sync`: load it once and render it many times.
pub struct Chart {
    /// Its folder, for errors: `parent/charts/name`.
    pub(crate) path: String,
    pub(crate) metadata: Metadata,
    pub(crate) values: Json,
    /// This and a subchart's templates are an error only once they are used, since the subchart may be switched off.
    pub(crate) schema: Option<Result<Schema, Error>>,
    pub(crate) templates: Vec<(String, Result<Template, Error>)>,
    pub(crate) files: Vec<(Str, Str)>,
    pub(crate) subcharts: Vec<Chart>,
}

impl Chart {
    /// Reads a .tgz such as `helm package` makes.
    pub fn load(archive: &[u8]) -> Result<Self, Error> {
        let budget = &mut Budget::default();
        let files = archive::unpack(archive, budget)
            .map_err(|cause| Error::Input(format!("cannot read the chart's archive: {cause}")))?;
        let chart = Self::from_files(files, None, 0, budget)?;
        if chart.metadata.is_library() {
            return Err(chart.metadata_error("a library chart cannot be rendered by itself"));
        }
        for dependency in chart.metadata.dependencies.iter().flatten() {
            chart.check_vendored(&dependency.name)?;
        }
        match chart.templates.iter().find_map(|(_, template)| template.as_ref().err()) {
            Some(error) => Err(error.clone()),
            None => Ok(chart),
        }
    }

    /// The name in its Chart.yaml.
    pub fn name(&self) -> &str {
        self.metadata.text("Name")
    }

    /// The version in its Chart.yaml.
    pub fn version(&self) -> &str {
        self.metadata.text("Version")
    }

    pub(crate) fn metadata_error(&self, message: impl Into<String>) -> Error {
        Error::file(format!("{}/Chart.yaml", self.path), message)
    }

    pub(crate) fn check_vendored(&self, name: &str) -> Result<(), Error> {
        if self.subcharts.iter().any(|subchart| subchart.name() == name) {
            return Ok(());
        }
        Err(self.metadata_error(format!(
            "the dependency {name:?} is not in charts/: run `helm dependency build` before `helm package`"
        )))
    }

    /// A subchart has a `folder` in its parent.
    fn from_files(mut files: Files, folder: Option<String>, depth: usize, budget: &mut Budget) -> Result<Self, Error> {
        let file = folder.as_ref().map_or("Chart.yaml".into(), |folder| format!("{folder}/Chart.yaml"));
        if depth > MAX_DEPTH {
            return Err(Error::file(file, format!("subcharts are nested more than {MAX_DEPTH} deep")));
        }
        let content = files.remove("Chart.yaml").ok_or_else(|| Error::file(&file, "the chart has no such file"))?;
        let metadata = Metadata::read(&document(&file, &content)?).map_err(|message| Error::file(file, message))?;
        let mut chart = Self {
            path: folder.unwrap_or_else(|| metadata.text("Name").into()),
            metadata,
            values: Json::Null,
            schema: None,
            templates: Vec::new(),
            files: Vec::new(),
            subcharts: Vec::new(),
        };
        let mut folders = BTreeMap::<String, Files>::new();
        for (name, content) in files {
            let Some(below) = name.strip_prefix("charts/").filter(|_| !name.ends_with(".prov")) else {
                chart.add_file(name, content)?;
                continue;
            };
            match below.split_once('/') {
                _ if below.starts_with(['_', '.']) => {}
                Some((folder, name)) => _ = folders.entry(folder.into()).or_default().insert(name.into(), content),
                None if below.ends_with(".tgz") => {
                    let unpacked = archive::unpack(&content, budget);
                    let unpacked = unpacked.map_err(|cause| Error::file(format!("{}/{name}", chart.path), cause))?;
                    folders.insert(below.into(), unpacked);
                }
                None => return Err(Error::file(format!("{}/{name}", chart.path), "only charts may be in charts/")),
            }
        }
        for (folder, files) in folders {
            let folder = format!("{}/charts/{folder}", chart.path);
            chart.subcharts.push(Self::from_files(files, Some(folder), depth + 1, budget)?);
        }
        Ok(chart)
    }

    fn add_file(&mut self, name: String, content: Vec<u8>) -> Result<(), Error> {
        let file = format!("{}/{name}", self.path);
        if name == "requirements.yaml" {
            let listed =
                metadata::dependencies(&document(&file, &content)?).map_err(|cause| Error::file(&file, cause))?;
            self.metadata.dependencies = listed.or(self.metadata.dependencies.take());
        }
        match name.as_str() {
            "Chart.lock" => {}
            "requirements.yaml" | "requirements.lock" if self.metadata.text("APIVersion") != "v1" => {}
            "values.yaml" => self.values = values(&file, &content)?,
            "values.schema.json" => self.schema = Some(Schema::parse(file, &content)),
            _ if name.starts_with("templates/") => {
                if is_partial(&name) || !self.metadata.is_library() {
                    let template = utf8(&file, &content).and_then(|source| Ok(functions::parse(&file, source)?));
                    self.templates.push((name, template));
                }
            }
            _ => self.files.push((name.into(), content.into())),
        }
        Ok(())
    }
}

impl fmt::Debug for Chart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Chart").field("name", &self.name()).field("version", &self.version()).finish_non_exhaustive()
    }
}

/// Whether a template only defines others, and is not itself rendered.
pub(crate) fn is_partial(path: &str) -> bool {
    base_name(path).starts_with('_')
}

pub(crate) fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn utf8<'a>(file: &str, content: &'a [u8]) -> Result<&'a str, Error> {
    str::from_utf8(content).map_err(|error| Error::Line {
        file: file.into(),
        line: content.iter().take(error.valid_up_to()).filter(|byte| **byte == b'\n').count() + 1,
        message: "the text is not UTF-8".into(),
    })
}

fn document(file: &str, content: &[u8]) -> Result<Json, Error> {
    yaml::parse(utf8(file, content)?).map_err(|error| Error::yaml(file, error))
}

/// A values.yaml may have several documents, of which the later ones win.
fn values(file: &str, content: &[u8]) -> Result<Json, Error> {
    let mut all = Json::Null;
    for document in Stream::new(utf8(file, content)?, StreamRules { json_falls_back: true }) {
        match document.map_err(|error| Error::yaml(file, error))? {
            (_, Json::Null) => {}
            (_, values @ Json::Object(_)) => overlay(&mut all, values),
            (line, _) => return Err(Error::Line { file: file.into(), line, message: "values must be a map".into() }),
        }
    }
    Ok(all)
}

fn overlay(under: &mut Json, over: Json) {
    match (under, over) {
        (Json::Object(under), Json::Object(over)) => {
            over.into_iter().for_each(|(key, value)| overlay(under.entry(key).or_insert(Json::Null), value));
        }
        (under, over) => *under = over,
    }
}
