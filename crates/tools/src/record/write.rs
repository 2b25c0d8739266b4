//! Turns a request into files.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use flatplane_api::{
    composition::{self, Credentials, CredentialsSource, SecretRef, Step},
    function,
};
use flatplane_function::{Found, Ready, Request, Resource, SecretData};
use flatplane_object::{Kind, Object, yaml};
use serde_json::{Value, json};

use super::{
    Answers, CALL, COMPOSITE, COMPOSITION, CONNECTION_DETAILS, CONTEXT, CREDENTIALS, Call, DESIRED, Desired, FORMAT,
    FUNCTIONS, Family, OBSERVED, REQUIRED, SCHEMAS, SecretValue, Values,
    folder::{self, slug},
};
use crate::Error;

/// Saves a call of `function` in a new folder of `dir`, which only the user can read, and returns that folder.
///
/// It blocks, and is safe beside other callers and other processes.
pub fn save(dir: &Path, step: &Step, function: &Object, request: &Request) -> Result<PathBuf, Error> {
    let failed = |why: String| Error(format!("cannot record the call in {}: {why}", dir.display()));
    let observed = &request.observed;
    let composite = observed.composite.as_ref().ok_or_else(|| failed("it has no observed composite".to_owned()))?;
    let (credentials, secrets) = credentials(step, request);
    let own_step = Step { input: request.input.clone(), credentials, ..step.clone() };

    let mut files = Files::default();
    files.objects(COMPOSITE, [&*composite.object]);
    files.objects(COMPOSITION, [&composition(&composite.object, &own_step)]);
    files.objects(FUNCTIONS, [&package(step, function)]);
    files.objects(OBSERVED, observed.resources.values().map(|child| &*child.object));
    files.objects(CREDENTIALS, &secrets);
    files.value(CONTEXT, &json!(request.context));
    let children = request.desired.resources.iter().map(|(key, child)| (key.to_string(), desired(child)));
    let family = Family { composite: request.desired.composite.as_ref().map(desired), resources: children.collect() };
    files.value(DESIRED, &json!(family));
    let details = |resource: &Resource| Some(values(&resource.connection_details)).filter(|values| !values.is_empty());
    let children = observed.resources.iter().filter_map(|(key, child)| Some((key.to_string(), details(child)?)));
    files.value(CONNECTION_DETAILS, &json!(Family { composite: details(composite), resources: children.collect() }));
    let schemas = request.required_schemas.iter();
    let call = Call {
        format: FORMAT,
        required_schemas: schemas
            .map(|(name, schema)| (name.clone(), schema.as_ref().map(|schema| files.schema(name, schema))))
            .collect(),
        required_resources: files.found(&request.required_resources),
        extra_resources: files.found(&request.extra_resources),
    };
    files.value(CALL, &json!(call));

    let label = [composite.object.kind().name(), composite.object.name(), &step.step].map(slug).join("-");
    folder::create(dir, &label, &files.texts).map_err(|error| failed(error.to_string()))
}

#[derive(Default)]
struct Files {
    texts: Vec<(PathBuf, String)>,
    answers: usize,
}

impl Files {
    fn value(&mut self, name: &str, value: &Value) {
        self.texts.push((name.into(), text(value)));
    }

    fn objects<'a>(&mut self, name: impl Into<PathBuf>, objects: impl IntoIterator<Item = &'a Object>) {
        let documents = objects.into_iter().map(|object| format!("---\n{}", text(object.as_value())));
        self.texts.push((name.into(), documents.collect()));
    }

    /// The number keeps apart requirements with one slug.
    fn name_for(&mut self, requirement: &str, extension: &str) -> String {
        self.answers += 1;
        format!("{}-{}.{extension}", self.answers, slug(requirement))
    }

    fn found(&mut self, found: &Found) -> Answers {
        let answers = found.iter().map(|(requirement, objects)| {
            let file = (!objects.is_empty()).then(|| self.name_for(requirement, "yaml"));
            if let Some(file) = &file {
                self.objects(Path::new(REQUIRED).join(file), objects.iter().map(|object| &**object));
            }
            (requirement.clone(), file)
        });
        answers.collect()
    }

    fn schema(&mut self, requirement: &str, schema: &Object) -> String {
        let file = self.name_for(requirement, "json");
        let document = json!({"openapi": "3.0.0", "components": {"schemas": {requirement: schema}}});
        self.texts.push((Path::new(SCHEMAS).join(&file), json_text(&document)));
        file
    }
}

/// Kubernetes' way of printing YAML changes a few odd strings and keys. JSON, which is YAML too, keeps them.
fn text(value: &Value) -> String {
    let printed = yaml::to_string(value);
    let is_kept = yaml::read_value(printed.as_bytes()).is_ok_and(|read| is_same(&read, value));
    if is_kept { printed } else { json_text(value) }
}

/// With escapes for what JSON allows in a string and YAML does not.
fn json_text(value: &Value) -> String {
    let mut text = String::new();
    for c in format!("{value:#}\n").chars() {
        match c {
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
                text += &format!("\\u{:04x}", u32::from(c));
            }
            _ => text.push(c),
        }
    }
    text
}

/// To a function every number is a double.
fn is_same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| is_same(a, b)))
        }
        _ => a == b,
    }
}

/// A Composition of one step, with the name and the labels that `composite` looks for.
fn composition(composite: &Object, step: &Step) -> Object {
    let name = composite.text(&["spec", "crossplane", "compositionRef", "name"]);
    let name = name.or(composite.text(&["spec", "compositionRef", "name"])).unwrap_or("recorded");
    let mut composition = Object::new(&composition::kind().named(name));
    let labels = composite.get(&["spec", "crossplane", "compositionSelector", "matchLabels"]);
    composition.set_or_remove(&["metadata", "labels"], labels.cloned());
    let kind = composite.kind();
    let composes = json!({"apiVersion": kind.api_version(), "kind": kind.name()});
    composition.set(&["spec"], json!({"compositeTypeRef": composes, "mode": "Pipeline", "pipeline": [step]}));
    composition
}

/// The Function without what only a cluster cares for.
fn package(step: &Step, function: &Object) -> Object {
    let mut package = Object::new(&function::kind().named(&step.function_ref.name));
    for path in [&["metadata", "annotations"][..], &["spec"]] {
        package.set_or_remove(path, function.get(path).cloned());
    }
    package.remove(&["metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration"]);
    package
}

/// The credentials that were sent, which may be fewer than the step names, and their Secrets.
fn credentials(step: &Step, request: &Request) -> (Vec<Credentials>, Vec<Object>) {
    let (mut credentials, mut secrets) = (Vec::new(), BTreeMap::new());
    for (name, data) in &request.credentials {
        let own = step.credentials.iter().find(|own| own.name == *name).and_then(|own| own.secret_ref.clone());
        let mut place = own.unwrap_or(SecretRef { namespace: "default".to_owned(), name: "credentials".to_owned() });
        // A Secret that two credentials share can change between the two reads.
        while *secrets.entry(Kind::secret().in_namespace(Some(&place.namespace), &place.name)).or_insert(data) != data {
            place.name.push_str("-again");
        }
        credentials.push(Credentials {
            name: name.clone(),
            source: CredentialsSource::Secret,
            secret_ref: Some(place),
        });
    }
    let secrets = secrets.into_iter().map(|(id, data)| {
        let mut secret = Object::new(&id);
        for (key, value) in values(data) {
            match value {
                SecretValue::Text(text) => secret.set(&["stringData", &key], text),
                SecretValue::Bytes { base64 } => secret.set(&["data", &key], base64),
            }
        }
        secret
    });
    (credentials, secrets.collect())
}

fn desired(resource: &Resource) -> Desired {
    Desired {
        resource: resource.object.clone(),
        ready: (resource.ready != Ready::Unspecified).then_some(resource.ready == Ready::True),
        connection_details: values(&resource.connection_details),
    }
}

fn values(data: &SecretData) -> Values {
    let value = |bytes: &[u8]| match str::from_utf8(bytes) {
        Ok(text) => SecretValue::Text(text.to_owned()),
        Err(_) => SecretValue::Bytes { base64: BASE64_STANDARD.encode(bytes) },
    };
    data.0.iter().map(|(key, bytes)| (key.clone(), value(bytes))).collect()
}
