//! A case's inputs: what it gives, and for the rest what lies beside its folder.

use std::{
    cell::OnceCell,
    path::{Component, Path, PathBuf},
};

use flatplane_api::{composition, environment, function, xrd};
use flatplane_object::{Kind, Object, yaml};
use flatplane_xpkg::build::holds_cases;
use serde_json::Value;

use super::case::Case;
use crate::{
    Error,
    files::{self, Source},
    render::{self, Inputs},
};

struct Gatherer<'a> {
    case: &'a Case,
    home: PathBuf,
    /// The objects in `home`, read when a default is first needed.
    nearby: OnceCell<Result<Vec<Source>, Error>>,
}

pub(super) fn gather(case: &Case) -> Result<Inputs, Error> {
    let (spec, from) = (&case.spec, Gatherer { case, home: home(&case.folder), nearby: OnceCell::new() });
    let composite = spec.composite.as_ref().map(|given| from.given("composite", given)).transpose()?;
    let lone = composite.as_deref().and_then(|all| all.first().filter(|_| all.len() == 1)).map(Source::object);

    let mut compositions = from.of_kind("composition", spec.composition.as_ref(), &composition::kind())?;
    if let Some(composite) = lone {
        narrow(&mut compositions, |it| composed_kind(it).same_type(&composite.kind()));
        narrow(&mut compositions, |it| is_chosen(it, composite));
    }
    let composition = from.one("composition", "Composition", compositions)?;
    let kind = composed_kind(composition.object());
    let mut composites = composite.map_or_else(|| from.of_kind("composite", None, &kind), Ok)?;
    narrow(&mut composites, |it| it.kind().same_type(&kind));

    let mut xrds = from.of_kind("xrd", spec.xrd.as_ref(), &xrd::kind())?;
    let defines = |it: &Object| {
        (it.text(&["spec", "group"]), it.text(&["spec", "names", "kind"])) == (Some(kind.group()), Some(kind.name()))
    };
    narrow(&mut xrds, defines);
    xrds.retain(|it| spec.xrd.is_some() || defines(it.object()));
    let wants_xrd =
        !xrds.is_empty() || spec.xrd.as_ref().is_some_and(|given| given.as_array().is_none_or(|it| !it.is_empty()));

    let functions = from.of_kind("functions", spec.functions.as_ref(), &function::kind())?;
    if functions.is_empty() {
        return Err(from.not_found("functions", "Function"));
    }
    let list = |field, given: &Option<Value>| given.as_ref().map_or(Ok(Vec::new()), |given| from.given(field, given));
    let schemas = spec.schemas.as_ref().map(|folder| render::read_schemas(&case.folder.join(folder)));
    Ok(Inputs {
        composite: from.one("composite", kind.name(), composites)?,
        composition,
        functions,
        xrd: wants_xrd.then(|| from.one("xrd", "XRD", xrds)).transpose()?,
        observed: list("observed", &spec.observed)?,
        required: match &spec.required {
            None => from.of_kind("required", None, &environment::kind())?,
            given => list("required", given)?,
        },
        credentials: list("credentials", &spec.credentials)?,
        schemas: schemas.transpose().map_err(|error| case.source.error("schemas", error))?.unwrap_or_default(),
        context: context(case)?,
    })
}

impl Gatherer<'_> {
    /// The objects that the case gives at `path`.
    fn given(&self, path: &str, value: &Value) -> Result<Vec<Source>, Error> {
        let source = &self.case.source;
        match value {
            Value::String(file) => {
                files::read_some(&self.case.folder.join(file)).map_err(|error| source.error(path, error))
            }
            Value::Array(items) => {
                let each = items.iter().enumerate().map(|(at, item)| self.given(&format!("{path}[{at}]"), item));
                Ok(each.collect::<Result<Vec<_>, _>>()?.concat())
            }
            _ => source.part(path).map(|part| vec![part]).ok_or_else(|| {
                source.error(path, format!("{path} must be a file's path, an object, or a list of those"))
            }),
        }
    }

    /// The objects of `kind` among those that are given, or else among those nearby.
    fn of_kind(&self, field: &str, given: Option<&Value>, kind: &Kind) -> Result<Vec<Source>, Error> {
        let fitting = |all: &[Source]| all.iter().filter(|it| it.object().kind().same_type(kind)).cloned().collect();
        if let Some(given) = given {
            return Ok(fitting(&self.given(field, given)?));
        }
        let nearby = self.nearby.get_or_init(|| {
            let Ok(files) = files::list(&self.home, &["yaml", "yml"], false) else { return Ok(Vec::new()) };
            let each = files.iter().filter(|file| !holds_cases(file)).map(|file| files::read(file));
            Ok(each.collect::<Result<Vec<_>, _>>()?.concat())
        });
        nearby.as_deref().map(fitting).map_err(|error| {
            self.case
                .source
                .error("", format!("cannot look for a default for {field}, which this case does not set: {error}"))
        })
    }

    fn one(&self, field: &str, what: &str, found: Vec<Source>) -> Result<Source, Error> {
        match found.as_slice() {
            [] => Err(self.not_found(field, what)),
            [only] => Ok(only.clone()),
            [first, second, ..] => {
                let (first, second) = (first.place(""), second.place(""));
                let message =
                    format!("there is more than one {what}, at {first} and {second}; set {field} to one of them");
                Err(self.case.source.error(field, message))
            }
        }
    }

    fn not_found(&self, field: &str, what: &str) -> Error {
        let message = match self.case.source.object().get(&[field]) {
            Some(given) if !given.is_null() => format!("{field} gives no {what}"),
            _ => format!("there is no {what} in the folder {}; set {field}", self.home.display()),
        };
        self.case.source.error(field, message)
    }
}

/// Where defaults are: beside `folder` if that is `tests` or directly in it, and otherwise in `folder` itself.
fn home(folder: &Path) -> PathBuf {
    let real = Path::new(".").join(folder).canonicalize().unwrap_or_default();
    let depth = real.ancestors().take(2).position(|folder| folder.ends_with("tests")).map_or(0, |at| at + 1);
    let mut home = folder.to_owned();
    for _ in 0..depth {
        if matches!(home.components().next_back(), Some(Component::Normal(_))) {
            home.pop();
        } else {
            home.push("..");
        }
    }
    if home.as_os_str().is_empty() { ".".into() } else { home }
}

/// Keeps those that fit, if any does. Otherwise `render` is left to say what does not fit.
fn narrow(sources: &mut Vec<Source>, fits: impl Fn(&Object) -> bool) {
    if sources.iter().any(|source| fits(source.object())) {
        sources.retain(|source| fits(source.object()));
    }
}

fn composed_kind(composition: &Object) -> Kind {
    let text = |field| composition.text(&["spec", "compositeTypeRef", field]).unwrap_or_default();
    Kind::new(text("apiVersion"), text("kind"))
}

/// Whether the composite's reference or selector allows this Composition.
fn is_chosen(composition: &Object, composite: &Object) -> bool {
    [&["spec", "crossplane"][..], &["spec"]].into_iter().all(|root| {
        let name = composite.text(&[root, &["compositionRef", "name"]].concat());
        let labels = composite.strings(&[root, &["compositionSelector", "matchLabels"]].concat());
        name.is_none_or(|name| name == composition.name())
            && labels.iter().all(|(key, value)| composition.label(key) == Some(value))
    })
}

fn context(case: &Case) -> Result<flatplane_object::Map, Error> {
    let mut context = flatplane_object::Map::new();
    for (key, file) in &case.spec.context_files {
        let file = case.folder.join(file);
        let bytes = files::bytes(&file).map_err(|error| case.source.error(&format!("contextFiles[{key}]"), error))?;
        context.insert(key.clone(), yaml::read_value(&bytes).map_err(|error| format!("{}:{error}", file.display()))?);
    }
    context.extend(case.spec.context.clone());
    Ok(context)
}
