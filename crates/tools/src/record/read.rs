//! Turns a folder, which a user may have edited, back into a request.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use flatplane_api::composition::{self, Composition, CredentialsSource, Step};
use flatplane_compose::names::KEY_ANNOTATION;
use flatplane_function::{Found, Ready, Request, Resource, SecretData, State};
use flatplane_object::{Object, yaml};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    Answers, CALL, COMPOSITE, COMPOSITION, CONNECTION_DETAILS, CONTEXT, CREDENTIALS, Call, DESIRED, Desired, FORMAT,
    Family, OBSERVED, REQUIRED, SCHEMAS, SecretValue, Values,
};
use crate::{
    Error,
    files::{self, Source},
};

/// The step and the request that `folder` holds.
pub(crate) fn read(folder: &Path) -> Result<(Step, Request), Error> {
    let call = call(folder)?;
    let step = step(&folder.join(COMPOSITION))?;
    let schemas = call.required_schemas.iter().map(|(name, file)| {
        let schema = file.as_ref().map(|file| schema(&answer(folder, SCHEMAS, file)?));
        Ok((name.clone(), schema.transpose()?))
    });
    let request = Request {
        tag: Default::default(),
        observed: Arc::new(observed(folder)?),
        desired: desired(&folder.join(DESIRED))?,
        input: step.input.clone(),
        context: mapping(&folder.join(CONTEXT))?.map(|mut context| std::mem::take(context.fields_mut())),
        credentials: credentials(&folder.join(CREDENTIALS), &step)?,
        required_resources: found(folder, &call.required_resources)?,
        extra_resources: found(folder, &call.extra_resources)?,
        required_schemas: schemas.collect::<Result<_, Error>>()?,
    };
    Ok((step, request))
}

fn call(folder: &Path) -> Result<Call, Error> {
    let file = folder.join(CALL);
    if let Ok(false) = file.try_exists() {
        let entries = folder.read_dir().map_err(|error| format!("cannot read {}: {error}", folder.display()))?;
        let inner = entries.filter_map(|entry| Some(entry.ok()?.path())).filter(|inner| inner.join(CALL).exists());
        let advice = inner.max().map(|last| format!("; name one of its folders, such as {}", last.display()));
        let (folder, advice) = (folder.display(), advice.unwrap_or_default());
        return Err(Error(format!("{folder} is not a recorded call, as it has no {CALL}{advice}")));
    }
    let call = mapping(&file)?.unwrap_or_default();
    match call.get(&["format"]).and_then(Value::as_u64).filter(|format| *format != u64::from(FORMAT)) {
        Some(other) => Err(at(&file, format!("it is in format {other}, and this Flatplane reads format {FORMAT}"))),
        None => call.decode().map_err(|error| at(&file, error)),
    }
}

fn step(file: &Path) -> Result<Step, Error> {
    let sources = files::read(file)?;
    let source = sources.iter().find(|source| source.object().kind().same_type(&composition::kind()));
    let source = source.ok_or_else(|| at(file, "it holds no Composition"))?;
    let composition: Composition = source.object().decode().map_err(|error| source.misshapen(&error))?;
    let [step] = composition.spec.pipeline.try_into().map_err(|steps: Vec<Step>| {
        source.error("spec.pipeline", format!("a recorded call has one step, and this has {}", steps.len()))
    })?;
    Ok(step)
}

fn observed(folder: &Path) -> Result<State, Error> {
    let file = folder.join(CONNECTION_DETAILS);
    let mut details: Family<Values> = typed(&file)?;
    let resource = |source: Source, values: Option<Values>| {
        let connection_details = secret_data(&file, values.unwrap_or_default())?;
        Ok::<_, Error>(Resource { connection_details, ..source.into_object().into() })
    };
    let composite = files::read_some(&folder.join(COMPOSITE))?.into_iter().next();
    let composite = composite.map(|source| resource(source, details.composite.take())).transpose()?;
    let mut resources = BTreeMap::new();
    for source in files::read(&folder.join(OBSERVED))? {
        // The render warns of one with no key.
        let Some(key) = source.object().annotation(KEY_ANNOTATION).map(str::to_owned) else { continue };
        resources.insert(key.as_str().into(), resource(source, details.resources.get(&key).cloned())?);
    }
    Ok(State { composite, resources })
}

fn desired(file: &Path) -> Result<State, Error> {
    let family: Family<Desired> = typed(file)?;
    let resource = |desired: Desired| {
        let ready = desired.ready.map_or(Ready::Unspecified, |ready| if ready { Ready::True } else { Ready::False });
        let connection_details = secret_data(file, desired.connection_details)?;
        Ok::<_, Error>(Resource { object: desired.resource, connection_details, ready })
    };
    let resources = family.resources.into_iter().map(|(key, child)| Ok((key.as_str().into(), resource(child)?)));
    let resources = resources.collect::<Result<_, Error>>()?;
    Ok(State { composite: family.composite.map(resource).transpose()?, resources })
}

fn credentials(file: &Path, step: &Step) -> Result<BTreeMap<String, SecretData>, Error> {
    let (secrets, mut all) = (files::read(file)?, BTreeMap::new());
    for wanted in step.credentials.iter().filter(|wanted| wanted.source == CredentialsSource::Secret) {
        let Some(place) = &wanted.secret_ref else { continue };
        let is_it = |secret: &&Source| {
            secret.object().name() == place.name && secret.object().namespace().unwrap_or_default() == place.namespace
        };
        let secret = secrets.iter().rfind(is_it).ok_or_else(|| {
            at(file, format!("it lacks Secret {}/{}, for credential {:?}", place.namespace, place.name, wanted.name))
        })?;
        let mut values = Values::new();
        for field in ["data", "stringData"] {
            for (key, value) in secret.object().get(&[field]).and_then(Value::as_object).into_iter().flatten() {
                let path = format!("{field}[{key}]");
                let text = value.as_str().map(str::to_owned);
                let text = text.ok_or_else(|| secret.error(&path, format!("{path} is not text; put it in quotes")))?;
                let value = if field == "data" { SecretValue::Bytes { base64: text } } else { SecretValue::Text(text) };
                values.insert(key.clone(), value);
            }
        }
        all.insert(wanted.name.clone(), secret_data(file, values)?);
    }
    Ok(all)
}

fn secret_data(file: &Path, values: Values) -> Result<SecretData, Error> {
    let entries = values.into_iter().map(|(key, value)| match value {
        SecretValue::Text(text) => Ok((key, text.into_bytes())),
        SecretValue::Bytes { base64 } => match BASE64_STANDARD.decode(base64.replace('\n', "")) {
            Ok(bytes) => Ok((key, bytes)),
            Err(_) => Err(at(file, format!("the value of {key:?} is not base64"))),
        },
    });
    entries.collect::<Result<_, _>>().map(SecretData)
}

fn found(folder: &Path, answers: &Answers) -> Result<Found, Error> {
    let found = answers.iter().map(|(name, file)| {
        let sources = file.as_ref().map(|file| files::read(&answer(folder, REQUIRED, file)?)).transpose()?;
        Ok((name.clone(), sources.into_iter().flatten().map(|source| Arc::new(source.into_object())).collect()))
    });
    found.collect()
}

fn schema(file: &Path) -> Result<Arc<Object>, Error> {
    let document = mapping(file)?.unwrap_or_default();
    let schemas = document.get(&["components", "schemas"]).and_then(Value::as_object);
    let only = schemas.filter(|schemas| schemas.len() == 1).and_then(|schemas| schemas.values().next().cloned());
    only.and_then(Object::from_value).map(Arc::new).ok_or_else(|| at(file, "components.schemas must hold one schema"))
}

fn answer(folder: &Path, subfolder: &str, file: &str) -> Result<PathBuf, Error> {
    if Path::new(file).file_name().is_none_or(|name| name != file) {
        return Err(at(&folder.join(CALL), format!("{file:?} is not the name of a file in {subfolder}/")));
    }
    Ok(folder.join(subfolder).join(file))
}

fn typed<T: DeserializeOwned>(file: &Path) -> Result<T, Error> {
    mapping(file)?.unwrap_or_default().decode().map_err(|error| at(file, error))
}

/// `None` if the file is empty or says `null`.
fn mapping(file: &Path) -> Result<Option<Object>, Error> {
    match yaml::read_value(&files::bytes(file)?).map_err(|error| format!("{}:{error}", file.display()))? {
        Value::Null => Ok(None),
        Value::Object(fields) => Ok(Some(fields.into())),
        _ => Err(at(file, "expected a mapping")),
    }
}

fn at(file: &Path, message: impl std::fmt::Display) -> Error {
    Error(format!("{}: {message}", file.display()))
}
