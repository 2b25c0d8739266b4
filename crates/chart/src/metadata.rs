//! Chart.yaml, and the `.Chart` that templates see.

use flatplane_gotemplate::{List, Map, Type, Value};
use flatplane_object::{
    gofmt::{self, Arg},
    semver::{Constraints, Version},
};
use serde_json::Value as Json;

/// The fields that are text, by their names in `.Chart`. Go matches a file's keys to them in any case.
const TEXTS: &[&str] = &[
    "Name",
    "Home",
    "Version",
    "Description",
    "Icon",
    "APIVersion",
    "Condition",
    "Tags",
    "AppVersion",
    "KubeVersion",
    "Type",
];

/// How deep in the parent's values an import may be put.
const MAX_IMPORT_DEPTH: usize = 32;

#[derive(Debug)]
pub(crate) struct Metadata {
    texts: Vec<(&'static str, String)>,
    sources: Vec<String>,
    keywords: Vec<String>,
    maintainers: Vec<[(&'static str, String); 3]>,
    annotations: Option<Vec<(String, String)>>,
    deprecated: bool,
    /// Helm tells an absent list from an empty one.
    pub(crate) dependencies: Option<Vec<Dependency>>,
}

#[derive(Clone, Debug)]
pub(crate) struct Dependency {
    pub(crate) name: String,
    version: String,
    repository: String,
    pub(crate) condition: String,
    pub(crate) tags: Vec<String>,
    pub(crate) enabled: bool,
    pub(crate) imports: Vec<Import>,
    alias: String,
}

/// An item of `import-values`: two paths with dots. The parent's is `.` for the top.
#[derive(Clone, Debug)]
pub(crate) struct Import {
    pub(crate) child: String,
    pub(crate) parent: String,
}

impl Metadata {
    pub(crate) fn read(file: &Json) -> Result<Self, String> {
        let one_text = |&name: &&'static str| match text(file, name)? {
            text if name == "APIVersion" && text.is_empty() => Ok((name, "v1".into())),
            text => Ok::<_, String>((name, text)),
        };
        let maintainer = |item: &Json| {
            Ok::<_, String>([
                ("Name", text(item, "name")?),
                ("Email", text(item, "email")?),
                ("URL", text(item, "url")?),
            ])
        };
        let annotation = |(key, value): (&String, _)| Ok::<_, String>((key.clone(), scalar(value, key)?));
        let metadata = Self {
            texts: TEXTS.iter().map(one_text).collect::<Result<_, _>>()?,
            sources: texts(file, "sources")?,
            keywords: texts(file, "keywords")?,
            maintainers: list(file, "maintainers")?.iter().map(maintainer).collect::<Result<_, _>>()?,
            annotations: match field(file, "annotations") {
                Json::Null => None,
                Json::Object(annotations) => Some(annotations.iter().map(annotation).collect::<Result<_, _>>()?),
                _ => return Err("annotations must be a map".into()),
            },
            deprecated: *field(file, "deprecated") == true,
            dependencies: dependencies(file)?,
        };
        metadata.check().map(|()| metadata)
    }

    fn check(&self) -> Result<(), String> {
        let [api_version, name, version, kind] = ["APIVersion", "Name", "Version", "Type"].map(|name| self.text(name));
        if !matches!(api_version, "v1" | "v2") {
            Err(format!("apiVersion {api_version:?} is not supported, only v1 and v2"))
        } else if matches!(name, "" | "." | "..") || name.contains('/') {
            Err(format!("name {name:?} is not a chart's name"))
        } else if version.parse::<Version>().is_err() {
            Err(format!("version {version:?} is not a semantic version"))
        } else if !matches!(kind, "" | "application" | "library") {
            Err(format!("type {kind:?} is neither application nor library"))
        } else {
            Ok(())
        }
    }

    /// One of [`TEXTS`].
    pub(crate) fn text(&self, name: &str) -> &str {
        self.texts.iter().find(|(known, _)| *known == name).map_or("", |(_, text)| text)
    }

    pub(crate) fn is_library(&self) -> bool {
        self.text("Type") == "library"
    }

    /// `.Chart`, for the chart as it is used under `name`.
    pub(crate) fn to_value(&self, name: &str, dependencies: &[Dependency], is_root: bool) -> Value {
        let chart = Map::any(self.texts.iter().map(|(name, text)| (*name, text.as_str().into())));
        let maintainers = self
            .maintainers
            .iter()
            .map(|fields| Map::any(fields.clone().map(|(name, text)| (name, text.into()))).into());
        let annotations = self.annotations.as_ref().map_or(Map::nil(Type::String), |annotations| {
            Map::new(Type::String, annotations.iter().map(|(key, text)| (key.as_str(), text.as_str().into())))
        });
        chart.insert("Name", name.into());
        chart.insert("Sources", any_list(&self.sources));
        chart.insert("Keywords", any_list(&self.keywords));
        chart.insert("Maintainers", List::any(maintainers).into());
        chart.insert("Annotations", annotations.into());
        chart.insert("Deprecated", self.deprecated.into());
        chart.insert("Dependencies", List::any(dependencies.iter().map(Dependency::to_value)).into());
        chart.insert("IsRoot", is_root.into());
        chart.into()
    }
}

/// The `dependencies` of a Chart.yaml or a requirements.yaml.
pub(crate) fn dependencies(file: &Json) -> Result<Option<Vec<Dependency>>, String> {
    let mut all: Vec<Dependency> = Vec::new();
    for item in list(file, "dependencies")? {
        let dependency = Dependency::read(item)?;
        if all.iter().any(|other| other.used_name() == dependency.used_name()) {
            return Err(format!("more than one dependency has the name or alias {:?}", dependency.used_name()));
        }
        all.push(dependency);
    }
    Ok(field(file, "dependencies").is_array().then_some(all))
}

impl Dependency {
    fn read(item: &Json) -> Result<Self, String> {
        let (name, alias) = (text(item, "name")?, text(item, "alias")?);
        if name.is_empty() {
            return Err("a dependency has no name".into());
        }
        if !alias.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_')) {
            return Err(format!("the alias {alias:?} may hold only letters, digits, - and _"));
        }
        Ok(Self {
            name,
            alias,
            version: text(item, "version")?,
            repository: text(item, "repository")?,
            condition: text(item, "condition")?,
            tags: texts(item, "tags")?,
            enabled: *field(item, "enabled") == true,
            imports: list(item, "import-values")?.iter().map(Import::read).collect::<Result<_, _>>()?,
        })
    }

    /// The key of its values.
    pub(crate) fn used_name(&self) -> &str {
        if self.alias.is_empty() { &self.name } else { &self.alias }
    }

    pub(crate) fn is_met_by(&self, chart: &Metadata) -> bool {
        self.name == chart.text("Name") && allows(&self.version, chart.text("Version"))
    }

    fn to_value(&self) -> Value {
        let import = |Import { child, parent }: &Import| {
            Map::new(Type::String, [("child", child.as_str().into()), ("parent", parent.as_str().into())]).into()
        };
        Map::any([
            ("Name", self.name.as_str().into()),
            ("Version", self.version.as_str().into()),
            ("Repository", self.repository.as_str().into()),
            ("Condition", self.condition.as_str().into()),
            ("Tags", any_list(&self.tags)),
            ("Enabled", self.enabled.into()),
            ("ImportValues", List::any(self.imports.iter().map(import)).into()),
            ("Alias", self.alias.as_str().into()),
        ])
        .into()
    }
}

impl Import {
    fn read(item: &Json) -> Result<Self, String> {
        let import = match item {
            Json::String(name) => Self { child: format!("exports.{name}"), parent: ".".into() },
            _ => Self { child: text(item, "child")?, parent: text(item, "parent")? },
        };
        if import.child.is_empty() || import.parent.is_empty() {
            return Err("an item of import-values must be a name, or have a child and a parent".into());
        }
        if import.parent.split('.').count() > MAX_IMPORT_DEPTH {
            return Err(format!("a parent in import-values is more than {MAX_IMPORT_DEPTH} keys deep"));
        }
        Ok(import)
    }
}

/// Whether `version` is in `range`. What cannot be parsed is not.
pub(crate) fn allows(range: &str, version: &str) -> bool {
    matches!((range.parse::<Constraints>(), version.parse()), (Ok(range), Ok(version)) if range.allows(&version))
}

fn any_list(texts: &[String]) -> Value {
    List::any(texts.iter().map(|text| text.as_str().into())).into()
}

fn field<'a>(parent: &'a Json, name: &str) -> &'a Json {
    let found = parent.as_object().into_iter().flatten().rfind(|(key, _)| key.eq_ignore_ascii_case(name));
    found.map_or(&Json::Null, |(_, value)| value)
}

fn list<'a>(parent: &'a Json, name: &str) -> Result<&'a [Json], String> {
    match field(parent, name) {
        Json::Null => Ok(&[]),
        Json::Array(items) => Ok(items),
        _ => Err(format!("{name} must be a list")),
    }
}

fn text(parent: &Json, name: &str) -> Result<String, String> {
    scalar(field(parent, name), name).map(|text| printable(&text))
}

fn texts(parent: &Json, name: &str) -> Result<Vec<String>, String> {
    list(parent, name)?.iter().map(|item| scalar(item, name).map(|text| printable(&text))).collect()
}

/// What Go's YAML library puts in a string field. It reads `1.10` as a float32, and so gives `1.1`.
fn scalar(value: &Json, name: &str) -> Result<String, String> {
    match value {
        Json::Null => Ok(String::new()),
        Json::String(text) => Ok(text.clone()),
        Json::Number(number) if number.is_f64() => {
            let narrowed = (number.as_f64().unwrap_or_default() as f32).to_string().parse().unwrap_or_default();
            Ok(gofmt::to_utf8(&gofmt::sprintf("%g", &[Arg::Float(narrowed)]).unwrap_or_default()).into())
        }
        Json::Bool(_) | Json::Number(_) => Ok(value.to_string()),
        Json::Array(_) | Json::Object(_) => Err(format!("{name} must be text")),
    }
}

fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_whitespace() { ' ' } else { c }).filter(|c| gofmt::is_printable(*c)).collect()
}
