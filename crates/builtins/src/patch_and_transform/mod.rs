//! function-patch-and-transform: children from templates, and patches between them, the composite and the environment.
//!
//! Errors are the text of results. They start with upstream's words, since people search for those.

mod connection;
mod document;
mod input;
mod patch;
mod phases;
mod readiness;
mod release;
mod transform;
mod validate;

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use flatplane_function::{Function, Key, Ready, Request, Resource, Response, SecretData, Severity};
use flatplane_object::{Memo, Object, gofmt::quote};
use serde_json::Value;

use self::{
    document::Document,
    input::{Flow, Input, Patch, Template},
    patch::Failure,
    release::{Change, Release},
};
use crate::{
    Version,
    sdk::{self, budget::Budget},
};

const ENVIRONMENT: &str = "apiextensions.crossplane.io/environment";

pub(crate) struct PatchAndTransform(pub(crate) Version);

#[async_trait]
impl Function for PatchAndTransform {
    async fn run(&self, request: &Request) -> Result<Response, flatplane_function::Error> {
        let mut release = Release::new(self.0);
        let hands_on_context = release.has(Change::Context);
        if !hands_on_context && request.context.as_ref().is_some_and(|context| !context.is_empty()) {
            release.met_bug(Change::Context, "drops the pipeline's context, so later steps do not get it");
        }
        let mut response = sdk::respond(request, |response| {
            let composed = compose(request, response, &mut release);
            release.into_warnings().for_each(|warning| response.report(Severity::Warning, warning));
            composed
        });
        response.context.take_if(|_| !hands_on_context);
        Ok(response)
    }
}

/// What patches read and write, apart from the child at hand.
struct Run<'a> {
    request: &'a Request,
    response: &'a mut Response,
    release: &'a mut Release,
    observed_composite: Document,
    desired_composite: Document,
    environment: Document,
    details: SecretData,
    children: BTreeMap<Key, (Document, Ready)>,
    /// Some child waits for a required field, so the composite is not ready.
    withheld: bool,
    budget: Budget,
}

/// The child at hand.
struct Child<'a> {
    key: &'a str,
    desired: Document,
    observed: Option<Document>,
}

/// The input is read once for each revision. What reading it has told of the release is told to each run.
fn checked_input(request: &Request, release: &mut Release) -> Result<Arc<Input>, String> {
    type Read = (Result<Arc<Input>, String>, Release);
    static INPUTS: Memo<Version, Read> = Memo::new();
    let read = || {
        let mut release = Release::new(release.version);
        let input = Input::decode(request, &mut release).map_err(|why| format!("cannot get Function input: {why}"));
        let check = |input| validate::input(&input, &release).map(|()| Arc::new(input));
        (input.and_then(|input| check(input).map_err(|why| format!("invalid Function input: {why}"))), release)
    };
    let (input, told) = request.input.as_ref().map_or_else(read, |input| INPUTS.get(input, release.version, read));
    release.learn_from(told);
    input
}

fn compose(request: &Request, response: &mut Response, release: &mut Release) -> Result<(), String> {
    let input = checked_input(request, release)?;
    let patches = input.patches_by_template().map_err(|error| format!("cannot resolve PatchSets: {error}"))?;

    let mut environment_patches: Vec<_> = input.environment.patches.iter().enumerate().collect();
    if !release.has(Change::OrderedPatches) {
        environment_patches.sort_by_key(|(_, patch)| patch.flow() != Some(Flow::ToEnvironment));
    }

    let mut run = Run::new(request, response, release);
    for (index, patch) in environment_patches {
        run.patch_environment(index, patch)?;
    }
    for (template, patches) in input.resources.iter().zip(patches) {
        run.render(template, patches.into_iter().flatten())?;
    }
    run.add_connection_secret(&input)?;
    run.finish();
    Ok(())
}

impl<'a> Run<'a> {
    fn new(request: &'a Request, response: &'a mut Response, release: &'a mut Release) -> Self {
        let observed =
            request.observed.composite.as_ref().map(|composite| composite.object.clone()).unwrap_or_default();
        let desired = request.desired.composite.clone().unwrap_or_default();
        let mut desired_composite = Document::received(desired.object);
        for field in ["apiVersion", "kind"] {
            desired_composite.object_mut().set(&[field], observed.text(&[field]).unwrap_or_default());
        }

        let environment = response.context.as_mut().and_then(|context| context.remove(ENVIRONMENT));
        let mut environment = environment.and_then(Object::from_value).unwrap_or_default();
        if release.has(Change::EnvironmentKind) && sdk::group_version_kind(&environment) == ("", "", "") {
            environment.set(&["apiVersion"], "internal.crossplane.io/v1alpha1");
            environment.set(&["kind"], "Environment");
        }

        let children = request.desired.resources.iter();
        Self {
            request,
            response,
            release,
            observed_composite: Document::received(observed),
            desired_composite,
            environment: Document::received(environment.into()),
            details: desired.connection_details,
            children: children
                .map(|(key, child)| (key.clone(), (Document::received(child.object.clone()), child.ready)))
                .collect(),
            withheld: false,
            budget: Budget::default(),
        }
    }

    fn patch_environment(&mut self, index: usize, patch: &Patch) -> Result<(), String> {
        let applied = match patch.flow() {
            Some(Flow::FromComposite | Flow::ToEnvironment) => {
                self.write_environment(&self.observed_composite.clone(), patch)
            }
            _ => patch.apply(&self.environment, &mut self.desired_composite, &mut self.budget, self.release),
        };
        let Err(failure) = applied else { return Ok(()) };
        if matches!(failure, Failure::NotFound(_)) && patch.is_optional() {
            if self.release.has(Change::OptionalEnvironmentPatches) || !self.release.has(Change::OrderedPatches) {
                return Ok(());
            }
            self.release.met_bug(Change::OptionalEnvironmentPatches, "takes every environment patch as required");
        }
        let (r#type, cause) = (quote(patch.type_name()), patch.explain(&failure));
        Err(format!("cannot apply the {type} environment patch at index {index}: {cause}"))
    }

    fn write_environment(&mut self, from: &Document, patch: &Patch) -> Result<(), Failure> {
        let applied = patch.apply(from, &mut self.environment, &mut self.budget, self.release);
        let has_no_type = sdk::group_version_kind(self.environment.object()) == ("", "", "");
        if matches!(applied, Err(Failure::Broken(_))) && has_no_type && !self.release.has(Change::EnvironmentKind) {
            self.release.met_bug(Change::EnvironmentKind, "cannot patch an environment that no earlier step has made");
        }
        applied
    }

    fn render<'p>(
        &mut self,
        template: &Template,
        patches: impl Iterator<Item = &'p Patch> + Clone,
    ) -> Result<(), String> {
        let (key, name) = (template.name.as_str(), quote(&template.name));
        let mut child = match template.base.clone() {
            Some(base) => self
                .read_base(key, base)
                .map_err(|error| format!("cannot parse base template of composed resource {name}: {error}"))?,
            None => self.children.get(key).map(|(child, _)| child.clone()).ok_or_else(|| {
                format!(
                    "composed resource {name} has no base template, and was not produced by a previous Function in \
                     the pipeline"
                )
            })?,
        };
        let observed = self.request.observed.resources.get(key);
        let ready = observed.map_or(Ok(Ready::Unspecified), |observed| self.observe(template, observed, &mut child))?;
        let observed = observed.map(|observed| Document::received(observed.object.clone()));

        let mut child = Child { key, desired: child, observed };
        let is_desired = if self.release.has(Change::OrderedPatches) {
            self.patch_in_order(&mut child, patches)?
        } else {
            self.patch_in_phases(&mut child, patches)?
        };
        if is_desired {
            self.children.insert(key.into(), (child.desired, ready));
        } else if self.release.has(Change::WaitingIsUnready) {
            self.withheld = true;
        } else if !self.children.contains_key(key) {
            let effect = format_args!("lets the composite become ready without composed resource {name}");
            self.release.met_bug(Change::WaitingIsUnready, effect);
        }
        Ok(())
    }

    fn read_base(&mut self, key: &str, base: Value) -> Result<Document, &'static str> {
        let mut base = Document::from_base(base)?;
        for field in ["name", "namespace"] {
            if !self.release.has(Change::BaseNames) && base.object().get(&["metadata", field]).is_some() {
                base.object_mut().set_or_remove(&["metadata", field], None::<&str>);
                let effect = format_args!("ignores metadata.{field} in the base of composed resource {}", quote(key));
                self.release.met_bug(Change::BaseNames, effect);
            }
        }
        Ok(base)
    }

    /// Whether the child is to be desired.
    fn patch_in_order<'p>(
        &mut self,
        child: &mut Child<'_>,
        patches: impl Iterator<Item = &'p Patch>,
    ) -> Result<bool, String> {
        for (index, patch) in patches.enumerate() {
            match self.patch_child(child, patch) {
                Ok(()) => {}
                Err(Failure::NotFound(_)) if !patch.is_required() => {}
                Err(Failure::NotFound(cause)) if child.observed.is_none() => {
                    self.warn(format!(
                        "not adding new composed resource {} to desired state because {} patch at index {index} has \
                         'policy.fromFieldPath: Required': {cause}",
                        quote(child.key),
                        quote(patch.type_name())
                    ))?;
                    return Ok(false);
                }
                Err(failure) => self.keep_despite(child, index, patch, &failure)?,
            }
        }
        Ok(true)
    }

    fn patch_child(&mut self, child: &mut Child<'_>, patch: &Patch) -> Result<(), Failure> {
        let (from, to) = match (patch.flow(), &child.observed) {
            (Some(Flow::FromComposite), _) => (&self.observed_composite, &mut child.desired),
            (Some(Flow::FromEnvironment), _) => (&self.environment, &mut child.desired),
            (Some(Flow::ToComposite), Some(observed)) => (observed, &mut self.desired_composite),
            (Some(Flow::ToEnvironment), Some(observed)) => return self.write_environment(observed, patch),
            _ => return Ok(()),
        };
        patch.apply(from, to, &mut self.budget, self.release)
    }

    /// A child that exists must stay desired, or it would be deleted: so a patch is skipped, or the whole run fails.
    fn keep_despite(
        &mut self,
        child: &Child<'_>,
        index: usize,
        patch: &Patch,
        failure: &Failure,
    ) -> Result<(), String> {
        let (name, r#type) = (quote(child.key), quote(patch.type_name()));
        let context = format!("cannot render composed resource {name} {type} patch at index {index}");
        match failure {
            Failure::NotFound(cause) => self.warn(format!(
                "{context}: ignoring 'policy.fromFieldPath: Required' because 'to' resource already exists: {cause}"
            )),
            Failure::Broken(_) => Err(format!("{context}: {}", patch.explain(failure))),
        }
    }

    /// Takes from a child that exists its name, its connection details and its readiness.
    fn observe(&mut self, template: &Template, observed: &Resource, child: &mut Document) -> Result<Ready, String> {
        if child.object().get(&["metadata"]).is_none_or(Value::is_object) {
            for path in [["metadata", "namespace"], ["metadata", "name"]] {
                if child.object().get(&path).is_some() || observed.object.text(&path).is_some() {
                    child.object_mut().set_or_remove(&path, observed.object.text(&path));
                }
            }
        }
        for detail in &template.connection_details {
            if let Some(value) = connection::extract(detail, observed) {
                self.budget.spend(value.len())?;
                self.details.0.insert(detail.name.clone(), value);
            }
        }
        let context = || format!("cannot check readiness of composed resource {}", quote(&template.name));
        match readiness::check(&template.readiness_checks, &observed.object, self.release) {
            Ok(true) => return Ok(Ready::True),
            Ok(false) => {}
            Err(readiness::Error::Object(cause)) => self.warn(format!("{}: {cause}", context()))?,
            Err(readiness::Error::Input(cause)) => return Err(format!("{}: {cause}", context())),
        }
        Ok(Ready::Unspecified)
    }

    /// A Crossplane v2 composite has no connection details of its own, so they become a child.
    fn add_connection_secret(&mut self, input: &Input) -> Result<(), String> {
        let composite = self.observed_composite.object();
        if self.details.0.is_empty() || composite.get(&["spec", "crossplane"]).is_none() {
            return Ok(());
        }
        if !self.release.has(Change::ConnectionSecret) {
            if input.resources.iter().any(|template| !template.connection_details.is_empty()) {
                let effect = "makes no Secret of a Crossplane v2 composite's connection details";
                self.release.met_bug(Change::ConnectionSecret, effect);
            }
            return Ok(());
        }
        let key = format!("{}-connection-secret", composite.name());
        let reference = &input.write_connection_secret_to_ref;
        let secret =
            connection::secret(&self.observed_composite, &self.details, reference, &mut self.budget, self.release)
                .map_err(|error| format!("cannot compose connection secret: {error}"))?;
        self.children.insert(key.as_str().into(), (Document::received(secret.into()), Ready::True));
        Ok(())
    }

    fn warn(&mut self, message: String) -> Result<(), String> {
        self.budget.spend(message.len())?;
        self.response.report(Severity::Warning, message);
        Ok(())
    }

    fn finish(self) {
        // As upstream, this forgets an earlier step's verdict on the composite.
        let ready = if self.withheld { Ready::False } else { Ready::Unspecified };
        let object = self.desired_composite.into_object();
        self.response.desired.composite = Some(Resource { object, connection_details: self.details, ready });
        for (key, (child, ready)) in self.children {
            let child = Resource { object: child.into_object(), connection_details: SecretData::default(), ready };
            self.response.desired.resources.insert(key, child);
        }
        let environment = Arc::unwrap_or_clone(self.environment.into_object());
        self.response.context.get_or_insert_default().insert(ENVIRONMENT.to_owned(), environment.into());
    }
}
