//! function-patch-and-transform: children from templates, and patches between them, the composite and the environment.
//!
//! Errors are the text of results. They start with upstream's words, since people search for those.

mod connection;
mod document;
mod input;
mod patch;
mod readiness;
mod transform;
mod validate;

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use flatplane_function::{Function, Key, Ready, Request, Resource, Response, SecretData, Severity};
use flatplane_object::{Object, gofmt::quote};
use serde_json::Value;

use self::{
    document::{Budget, Document},
    input::{Flow, Input, Patch, Template},
    patch::Failure,
};
use crate::sdk;

const ENVIRONMENT: &str = "apiextensions.crossplane.io/environment";

pub(crate) struct PatchAndTransform;

#[async_trait]
impl Function for PatchAndTransform {
    async fn run(&self, request: &Request) -> Result<Response, flatplane_function::Error> {
        Ok(sdk::respond(request, |response| compose(request, response)))
    }
}

/// What patches read and write, apart from the child at hand.
struct Run<'a> {
    request: &'a Request,
    response: &'a mut Response,
    observed_composite: Document,
    desired_composite: Document,
    environment: Document,
    details: SecretData,
    children: BTreeMap<Key, (Document, Ready)>,
    /// Some child waits for a required field, so the composite is not ready.
    withheld: bool,
    budget: Budget,
}

fn compose(request: &Request, response: &mut Response) -> Result<(), String> {
    let mut input = Input::decode(request).map_err(|error| format!("cannot get Function input: {error}"))?;
    validate::input(&input).map_err(|error| format!("invalid Function input: {error}"))?;
    let bases: Vec<_> = input.resources.iter_mut().map(|template| template.base.take()).collect();
    let patches = input.patches_by_template().map_err(|error| format!("cannot resolve PatchSets: {error}"))?;

    let mut run = Run::new(request, response);
    for (index, patch) in input.environment.patches.iter().enumerate() {
        run.patch_environment(index, patch)?;
    }
    for ((template, base), patches) in input.resources.iter().zip(bases).zip(patches) {
        run.render(template, base, patches.into_iter().flatten())?;
    }
    run.add_connection_secret(&input)?;
    run.finish();
    Ok(())
}

impl<'a> Run<'a> {
    fn new(request: &'a Request, response: &'a mut Response) -> Self {
        let observed =
            request.observed.composite.as_ref().map(|composite| composite.object.clone()).unwrap_or_default();
        let desired = request.desired.composite.clone().unwrap_or_default();
        let mut desired_composite = Document::received(desired.object);
        for field in ["apiVersion", "kind"] {
            desired_composite.object_mut().set(&[field], observed.text(&[field]).unwrap_or_default());
        }

        let environment = response.context.as_mut().and_then(|context| context.remove(ENVIRONMENT));
        let mut environment = environment.and_then(Object::from_value).unwrap_or_default();
        if sdk::group_version_kind(&environment) == ("", "", "") {
            environment.set(&["apiVersion"], "internal.crossplane.io/v1alpha1");
            environment.set(&["kind"], "Environment");
        }

        let children = request.desired.resources.iter();
        Self {
            request,
            response,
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
        let (from, to) = match patch.flow() {
            Some(Flow::FromComposite | Flow::ToEnvironment) => (&self.observed_composite, &mut self.environment),
            _ => (&self.environment, &mut self.desired_composite),
        };
        match patch.apply(from, to, &mut self.budget) {
            Ok(()) => Ok(()),
            Err(Failure::NotFound(_)) if patch.is_optional() => Ok(()),
            Err(failure) => Err(format!(
                "cannot apply the {} environment patch at index {index}: {}",
                quote(patch.type_name()),
                patch.explain(&failure)
            )),
        }
    }

    fn render<'p>(
        &mut self,
        template: &Template,
        base: Option<Value>,
        patches: impl Iterator<Item = &'p Patch>,
    ) -> Result<(), String> {
        let (key, name) = (template.name.as_str(), quote(&template.name));
        let mut child = match base {
            Some(base) => Document::from_base(base)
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

        for (index, patch) in patches.enumerate() {
            let (from, to) = match (patch.flow(), &observed) {
                (Some(Flow::FromComposite), _) => (&self.observed_composite, &mut child),
                (Some(Flow::FromEnvironment), _) => (&self.environment, &mut child),
                (Some(Flow::ToComposite), Some(observed)) => (observed, &mut self.desired_composite),
                (Some(Flow::ToEnvironment), Some(observed)) => (observed, &mut self.environment),
                _ => continue,
            };
            let which = || format!("{} patch at index {index}", quote(patch.type_name()));
            match patch.apply(from, to, &mut self.budget) {
                Ok(()) => {}
                Err(Failure::NotFound(_)) if !patch.is_required() => {}
                // A child that exists must stay desired, or it would be deleted.
                Err(Failure::NotFound(cause)) if observed.is_some() => self.warn(format!(
                    "cannot render composed resource {name} {}: ignoring 'policy.fromFieldPath: Required' because \
                     'to' resource already exists: {cause}",
                    which()
                ))?,
                Err(Failure::NotFound(cause)) => {
                    self.withheld = true;
                    return self.warn(format!(
                        "not adding new composed resource {name} to desired state because {} has \
                         'policy.fromFieldPath: Required': {cause}",
                        which()
                    ));
                }
                Err(failure) => {
                    let cause = patch.explain(&failure);
                    return Err(format!("cannot render composed resource {name} {}: {cause}", which()));
                }
            }
        }
        self.children.insert(key.into(), (child, ready));
        Ok(())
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
        match readiness::check(&template.readiness_checks, &observed.object) {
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
        let key = format!("{}-connection-secret", composite.name());
        let reference = &input.write_connection_secret_to_ref;
        let secret = connection::secret(&self.observed_composite, &self.details, reference, &mut self.budget)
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
