//! Reads and checks the files of a render.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use flatplane_api::{composition, function, runtime_config, xrd};
use flatplane_object::{Kind, Map, Object, yaml};

use super::{Notes, scene::Scene};
use crate::{
    Error,
    files::{self, Source},
};

/// A `KEY=VALUE` from the command line.
pub type Pair = (String, String);

/// What `render` is to read.
#[derive(Clone, Debug, Default)]
#[expect(missing_docs, reason = "the command line describes each")]
pub struct Files {
    pub composite: PathBuf,
    pub composition: PathBuf,
    pub functions: PathBuf,
    pub xrd: Option<PathBuf>,
    pub observed: Vec<PathBuf>,
    pub required: Vec<PathBuf>,
    pub credentials: Vec<PathBuf>,
    pub schemas: Option<PathBuf>,
    pub context_files: Vec<Pair>,
    pub context_values: Vec<Pair>,
}

/// How `render` runs functions, and what it prints.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "the command line describes each")]
pub struct Options {
    pub function_annotations: Vec<Pair>,
    pub builtins: flatplane_builtins::Options,
    pub registries: flatplane_oci::Client,
    pub timeout: Duration,
    pub converge: bool,
    pub include_full_composite: bool,
    pub include_results: bool,
    pub include_context: bool,
}

pub(crate) struct Loaded {
    pub(super) scene: Scene,
    pub(super) composition: Source,
    pub(super) functions: Vec<Source>,
}

/// What a render starts from, read and not yet checked.
pub(crate) struct Inputs {
    pub(crate) composite: Source,
    pub(crate) composition: Source,
    pub(crate) functions: Vec<Source>,
    pub(crate) xrd: Option<Source>,
    pub(crate) observed: Vec<Source>,
    pub(crate) required: Vec<Source>,
    pub(crate) credentials: Vec<Source>,
    pub(crate) schemas: Vec<Object>,
    pub(crate) context: Map,
}

pub(super) fn load(given: &Files, notes: Notes<'_>) -> Result<Loaded, Error> {
    let inputs = Inputs {
        composite: one(&given.composite, None, notes)?,
        composition: one(&given.composition, Some(&composition::kind()), notes)?,
        xrd: given.xrd.as_ref().map(|path| one(path, Some(&xrd::kind()), notes)).transpose()?,
        observed: all(&given.observed)?,
        required: all(&given.required)?,
        credentials: all(&given.credentials)?,
        schemas: given.schemas.as_deref().map(read_schemas).transpose()?.unwrap_or_default(),
        context: context(given)?,
        functions: files::read(&given.functions)?,
    };
    check(inputs, notes)
}

pub(crate) fn check(given: Inputs, notes: Notes<'_>) -> Result<Loaded, Error> {
    let Inputs { composite, composition, .. } = given;
    composite.require(&["apiVersion", "kind", "metadata.name"])?;
    let mut scene =
        Scene::new(composite.object().clone(), composition.object()).map_err(|error| composition.misshapen(&error))?;
    check_fit(&composite, &composition)?;
    warn_of_unknown_fields(&composition, notes);

    if let Some(xrd) = &given.xrd {
        scene.define(xrd.object()).map_err(|error| xrd.misshapen(&error))?;
        let crd = xrd::composite_crd(xrd.object()).map_err(|error| xrd.error("spec.versions", error))?;
        if !xrd::apply_defaults(&mut scene.composite, &crd) {
            return Err(
                xrd.error("spec.versions", format!("this XRD has no version {}", scene.composite.kind().version()))
            );
        }
    }
    for source in given.observed {
        source.require(&["apiVersion", "kind"])?;
        for (path, oddity) in scene.observe(source.object().clone()) {
            notes(format!("warning: {}", source.error(path, oddity)));
        }
    }
    for source in given.required {
        source.require(&["apiVersion", "kind"])?;
        scene.others.push(Arc::new(source.into_object()));
    }
    for source in given.credentials {
        source.require(&["metadata.name"])?;
        if source.object().text(&["kind"]).is_some_and(|kind| kind != "Secret") {
            return Err(not_a(&source, &Kind::secret()));
        }
        if let Some(key) = source
            .object()
            .strings(&["data"])
            .iter()
            .find_map(|(key, value)| BASE64_STANDARD.decode(value.replace('\n', "")).is_err().then_some(key))
        {
            return Err(source
                .error(&format!("data[{key}]"), format!("data[{key}] is not base64; put plain text in stringData")));
        }
        scene.add_credentials(source.into_object());
    }
    (scene.schemas, scene.context) = (given.schemas, given.context);
    Ok(Loaded { scene, composition, functions: functions(given.functions)? })
}

/// The OpenAPI documents in `folder`.
pub(crate) fn read_schemas(folder: &Path) -> Result<Vec<Object>, Error> {
    Ok(all(&files::list(folder, &["json"], true)?)?.into_iter().map(Source::into_object).collect())
}

fn all(paths: &[PathBuf]) -> Result<Vec<Source>, Error> {
    Ok(paths.iter().map(|path| files::read(path)).collect::<Result<Vec<_>, _>>()?.concat())
}

/// The file's first object, or its first of `kind`.
fn one(path: &Path, kind: Option<&Kind>, notes: Notes<'_>) -> Result<Source, Error> {
    let sources = files::read_some(path)?;
    let mut fitting = sources.iter().filter(|source| kind.is_none_or(|kind| source.object().kind().same_type(kind)));
    match (fitting.next(), sources.first().zip(kind)) {
        (Some(first), _) => {
            fitting.next().inspect(|second| {
                notes(format!("warning: {}: only the file's first object is rendered", second.place("")))
            });
            Ok(first.clone())
        }
        (None, Some((source, kind))) => Err(not_a(source, kind)),
        (None, None) => Err(Error(format!("{} holds no Kubernetes object", path.display()))),
    }
}

fn not_a(source: &Source, kind: &Kind) -> Error {
    source.error(
        "kind",
        format!("expected a {} of {}, found {}", kind.name(), kind.api_version(), source.object().kind()),
    )
}

/// Whether the controller would use this Composition for this composite.
fn check_fit(composite: &Source, composition: &Source) -> Result<(), Error> {
    let (object, spec) = (composite.object(), composition.object());
    for field in ["kind", "apiVersion"] {
        let (composed, own) = (
            spec.text(&["spec", "compositeTypeRef", field]).unwrap_or_default(),
            object.text(&[field]).unwrap_or_default(),
        );
        if composed != own {
            let message = format!(
                "compositeTypeRef.{field} is {composed:?}, but at {} the composite's is {own:?}",
                composite.place(field)
            );
            return Err(composition.error(&format!("spec.compositeTypeRef.{field}"), message));
        }
    }
    for (label, value) in object.strings(&["spec", "crossplane", "compositionSelector", "matchLabels"]) {
        if spec.labels().get(&label) != Some(&value) {
            return Err(composition.error(
                "metadata.labels",
                format!("the composite selects Compositions with the label {label}: {value:?}, and this one lacks it"),
            ));
        }
    }
    if spec.text(&["spec", "mode"]).is_some_and(|mode| mode != "Pipeline")
        || spec.items(&["spec", "pipeline"]).is_empty()
    {
        return Err(composition
            .error("spec.mode", "only a Composition with mode: Pipeline and at least one step can be rendered"));
    }
    Ok(())
}

/// The API server would refuse or drop them.
fn warn_of_unknown_fields(composition: &Source, notes: Notes<'_>) {
    const KNOWN: [&str; 5] = ["step", "functionRef", "input", "credentials", "requirements"];
    for (index, step) in composition.object().items(&["spec", "pipeline"]).iter().enumerate() {
        for field in step.as_object().into_iter().flat_map(Map::keys).filter(|field| !KNOWN.contains(&field.as_str())) {
            let message = format!("a step has no field {field:?}, only {}", KNOWN.join(", "));
            notes(format!("warning: {}", composition.error(&format!("spec.pipeline[{index}][{field}]"), message)));
        }
    }
}

/// A runtime config often shares a file with its Functions, and means nothing here.
fn functions(mut sources: Vec<Source>) -> Result<Vec<Source>, Error> {
    sources.retain(|source| !source.object().kind().same_type(&runtime_config::kind()));
    for source in &sources {
        if !source.object().kind().same_type(&function::kind()) {
            return Err(not_a(source, &function::kind()));
        }
        source.require(&["metadata.name"])?;
    }
    Ok(sources)
}

fn context(given: &Files) -> Result<Map, Error> {
    let mut context = Object::default();
    for (key, file) in &given.context_files {
        context
            .set(&[key], yaml::read_value(&files::bytes(file.as_ref())?).map_err(|error| format!("{file}:{error}"))?);
    }
    for (key, text) in &given.context_values {
        context.set(&[key], yaml::parse(text).map_err(|error| format!("--context-values {key}:{error}"))?);
    }
    Ok(std::mem::take(context.fields_mut()))
}
