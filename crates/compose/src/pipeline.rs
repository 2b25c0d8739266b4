//! Runs a revision's steps, each on what the one before it wants.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use flatplane_api::composition::{CredentialsSource, Step};
use flatplane_function::{
    Error, Finding, Function, Key, Request, Response, SecretData, Severity, State, TargetedCondition,
};
use flatplane_object::{Kind, Map};
use flatplane_plan::{Event, Reader, Redactor};

use crate::{connection, planner::COMPOSE_REASON, requirements};

/// A function is called again until it repeats its requirements, up to this many calls in all.
const MOST_CALLS: usize = 6;

/// Finds the function for a step: a built-in, or one across a socket.
#[async_trait]
pub trait Functions: Send + Sync {
    /// The function that runs `step`.
    async fn resolve<'a>(&'a self, step: &Step) -> Result<Box<dyn Function + 'a>, Error>;
}

/// What the steps have said so far. It outlasts a step that fails.
#[derive(Default)]
pub(crate) struct Transcript {
    pub(crate) events: Vec<Event>,
    pub(crate) conditions: Vec<TargetedCondition>,
    /// The shortest that any step named.
    pub(crate) ttl: Option<Duration>,
    pub(crate) redactor: Redactor,
    /// The steps that made or changed each desired child.
    authors: BTreeMap<Key, Vec<String>>,
}

impl Transcript {
    /// Names a desired child and the steps that it came from.
    pub(crate) fn describe(&self, key: &Key) -> String {
        let steps = self.authors.get(key).map_or(&[][..], Vec::as_slice);
        let plural = if steps.len() == 1 { "" } else { "s" };
        format!("composed resource {:?} of pipeline step{plural} {}", key.as_str(), steps.join(", "))
    }

    fn hide(&mut self, state: &State) {
        for resource in state.composite.iter().chain(state.resources.values()) {
            self.redactor.hide_secret(&resource.object);
            self.hide_values(&resource.connection_details);
        }
    }

    fn hide_values(&mut self, values: &SecretData) {
        values.0.values().for_each(|value| self.redactor.hide(value));
    }

    /// Takes down a step's last answer, up to its first fatal result.
    fn record(&mut self, step: &str, before: &State, response: &Response) -> Result<(), String> {
        self.hide(&response.desired);
        self.ttl = self.ttl.into_iter().chain(response.ttl.filter(|ttl| !ttl.is_zero())).min();
        self.conditions.extend_from_slice(&response.conditions);
        for (key, resource) in &response.desired.resources {
            if before.resources.get(key).is_none_or(|earlier| earlier.object != resource.object) {
                self.authors.entry(key.clone()).or_default().push(format!("{step:?}"));
            }
        }
        for Finding { severity, message, reason, .. } in &response.results {
            let reason = reason.as_deref().filter(|reason| !reason.is_empty()).unwrap_or(COMPOSE_REASON);
            self.events.push(match severity {
                Severity::Fatal => return Err(format!("pipeline step {step:?} returned a fatal result: {message}")),
                Severity::Normal => Event::normal(reason, format!("Pipeline step {step:?}: {message}")),
                Severity::Warning => Event::warning(reason, format!("Pipeline step {step:?}: {message}")),
                Severity::Unspecified => Event::warning(
                    reason,
                    format!(
                        "Pipeline step {step:?} returned a result of unknown severity (assuming warning): {message}"
                    ),
                ),
            });
        }
        Ok(())
    }
}

pub(crate) struct Pipeline<'a> {
    pub(crate) reader: &'a dyn Reader,
    pub(crate) functions: &'a dyn Functions,
    pub(crate) transcript: &'a mut Transcript,
}

impl Pipeline<'_> {
    /// The desired state after the last step. There is none unless every step ran and none was fatal.
    pub(crate) async fn run(&mut self, steps: &[Step], observed: &Arc<State>) -> Result<State, String> {
        self.transcript.hide(observed);
        let (mut desired, mut context) = (State::default(), Some(Map::new()));
        for step in steps {
            let mut request = Request {
                observed: observed.clone(),
                desired,
                context,
                input: step.input.clone(),
                ..Request::default()
            };
            let response = self.call(step, &mut request).await;
            let response =
                response.map_err(|why| format!("cannot run Composition pipeline step {:?}: {why}", step.step))?;
            self.transcript.record(&step.step, &request.desired, &response)?;
            (desired, context) = (response.desired, response.context);
        }
        Ok(desired)
    }

    async fn call(&mut self, step: &Step, request: &mut Request) -> Result<Response, String> {
        let function = self.functions.resolve(step).await.map_err(|error| error.to_string())?;
        self.add_credentials(step, request).await?;
        requirements::meet(&requirements::declared(step), request, self.reader).await?;
        let declared = (request.required_resources.clone(), request.required_schemas.clone());

        let mut asked = None;
        for _ in 0..MOST_CALLS {
            let required = request.required_resources.values().chain(request.extra_resources.values());
            required.flatten().for_each(|object| self.transcript.redactor.hide_secret(object));
            let response = function.run(request).await.map_err(|error| error.to_string())?;
            if response.is_fatal() || response.requirements == asked {
                return Ok(response);
            }
            (asked, request.context) = (response.requirements, response.context);
            (request.required_resources, request.required_schemas) = declared.clone();
            request.extra_resources.clear();
            if let Some(asked) = &asked {
                requirements::meet(asked, request, self.reader).await?;
            }
        }
        Err(format!("requirements didn't stabilize after the maximum number of iterations ({})", MOST_CALLS - 1))
    }

    async fn add_credentials(&mut self, step: &Step, request: &mut Request) -> Result<(), String> {
        for credentials in step.credentials.iter().filter(|credentials| credentials.source == CredentialsSource::Secret)
        {
            let Some(secret) = &credentials.secret_ref else { continue };
            let id = Kind::secret().in_namespace(Some(&secret.namespace), &secret.name);
            let found = self.reader.get(&id).await.map_err(|error| error.to_string());
            let found = found.and_then(|found| found.ok_or_else(|| "not found".to_owned()));
            let found =
                found.map_err(|why| format!("cannot get credential {:?} from {id}: {why}", credentials.name))?;
            let values = connection::values(&found);
            self.transcript.hide_values(&values);
            request.credentials.insert(credentials.name.clone(), values);
        }
        Ok(())
    }
}
