//! Runs a revision's steps, each on what the one before it wants.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use flatplane_api::composition::{CredentialsSource, Step};
use flatplane_function::{
    Error, Finding, Function, Key, Request, Requirements, Response, SecretData, Severity, Source, State, Target,
    TargetedCondition,
};
use flatplane_object::{Kind, Map};
use flatplane_plan::{Event, Reader, Redactor};

use crate::{Interception, connection, planner::COMPOSE_REASON, requirements};

/// A function is called again until it repeats its requirements, up to this many calls in all.
const MOST_CALLS: usize = 6;
const LONGEST_QUOTE: usize = 8192;

/// Finds the function for a step: a built-in, or one across a socket.
#[async_trait]
pub trait Functions: Send + Sync {
    /// The function that runs `step`.
    async fn resolve<'a>(&'a self, step: &Step) -> Result<Box<dyn Function + 'a>, Error>;

    /// The intercepts that apply to these steps.
    fn interception(&self, _steps: &[Step]) -> Option<Interception> {
        None
    }

    /// If secret values have been [withheld](crate::Withheld) from a call, the desired state before the first such.
    fn before_withholding(&self) -> Option<State> {
        None
    }
}

/// What one step desired.
#[derive(Clone, Debug)]
pub struct Output {
    /// The step's name.
    pub step: String,
    /// The name of its Function.
    pub function: String,
    /// The desired state that it answered with.
    pub desired: State,
}

/// What the steps have said so far. It outlasts a step that fails.
#[derive(Default)]
pub(crate) struct Transcript {
    pub(crate) events: Vec<Event>,
    /// The results that are meant for the claim too, which knows of no steps.
    pub(crate) claim_events: Vec<Event>,
    pub(crate) conditions: Vec<TargetedCondition>,
    /// The shortest that any step named.
    pub(crate) ttl: Option<Duration>,
    /// The code that built-ins fetched.
    pub(crate) sources: Vec<Source>,
    redactor: Redactor,
    /// The context that the next step gets.
    pub(crate) context: Option<Map>,
    /// Everything that was fetched for the steps, in order.
    pub(crate) required: Vec<Requirements>,
    /// The step that failed, by its index, and whether it did so with a fatal result.
    pub(crate) failed: Option<(usize, bool)>,
    pub(crate) interception: Option<Interception>,
    pub(crate) outputs: Vec<Output>,
    /// The output of each step that had one. Only an Operation keeps them.
    pub(crate) reports: Vec<(String, Map)>,
    is_operation: bool,
    /// The steps that made or changed each desired child.
    authors: BTreeMap<Key, Vec<String>>,
}

impl Transcript {
    pub(crate) fn starting_with(context: Map) -> Self {
        Self { context: Some(context), ..Self::default() }
    }

    pub(crate) fn of_operation() -> Self {
        Self { is_operation: true, ..Self::starting_with(Map::new()) }
    }

    /// Names a desired child and the steps that it came from.
    pub(crate) fn describe(&self, key: &Key) -> String {
        let steps = self.authors.get(key).map_or(&[][..], Vec::as_slice);
        let plural = if steps.len() == 1 { "" } else { "s" };
        format!("composed resource {:?} of pipeline step{plural} {}", key.as_str(), steps.join(", "))
    }

    /// Text from a function or the API server, fit to repeat.
    pub(crate) fn quote(&self, text: &str) -> String {
        let mut text = self.redactor.redact(text);
        text.truncate(text.floor_char_boundary(LONGEST_QUOTE));
        text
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
        self.sources.extend_from_slice(&response.sources);
        for mut given in response.conditions.iter().cloned() {
            given.condition.message = self.quote(&given.condition.message);
            self.conditions.push(given);
        }
        for (key, resource) in &response.desired.resources {
            if before.resources.get(key).is_none_or(|earlier| earlier.object != resource.object) {
                self.authors.entry(key.clone()).or_default().push(format!("{step:?}"));
            }
        }
        for Finding { severity, message, reason, target } in &response.results {
            let reason = reason.as_deref().filter(|reason| !reason.is_empty()).unwrap_or(COMPOSE_REASON);
            let reason = if self.is_operation { "RunPipelineStep" } else { reason };
            let message = self.quote(message);
            match (target, severity) {
                (Target::CompositeAndClaim, Severity::Normal) => {
                    self.claim_events.push(Event::normal(reason, &message))
                }
                (Target::CompositeAndClaim, Severity::Warning) => {
                    self.claim_events.push(Event::warning(reason, &message))
                }
                _ => {}
            }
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
        self.reports
            .extend(response.output.iter().filter(|_| self.is_operation).map(|it| (step.to_owned(), it.clone())));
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
        let mut desired = State::default();
        for (index, step) in steps.iter().enumerate() {
            let (context, input) = (self.transcript.context.take(), step.input.clone());
            let mut request = Request { observed: observed.clone(), desired, context, input, ..Request::default() };
            let response = self.call(step, &mut request).await.map_err(|why| {
                self.transcript.failed = Some((index, false));
                let what = if self.transcript.is_operation { "failed to invoke" } else { "cannot run Composition" };
                format!("{what} pipeline step {:?}: {why}", step.step)
            })?;
            let recorded = self.transcript.record(&step.step, &request.desired, &response);
            recorded.inspect_err(|_| self.transcript.failed = Some((index, true)))?;
            (desired, self.transcript.context) = (response.desired, response.context);
            let (step, function) = (step.step.clone(), step.function_ref.name.clone());
            self.transcript.outputs.push(Output { step, function, desired: desired.clone() });
        }
        Ok(desired)
    }

    async fn meet(&mut self, requirements: Requirements, request: &mut Request) -> Result<(), String> {
        let met = requirements::meet(&requirements, request, self.reader).await;
        self.transcript.required.push(requirements);
        met
    }

    async fn call(&mut self, step: &Step, request: &mut Request) -> Result<Response, String> {
        let function = self.functions.resolve(step).await.map_err(|error| error.to_string())?;
        self.add_credentials(step, request).await?;
        self.meet(requirements::declared(step), request).await?;
        let declared = (request.required_resources.clone(), request.required_schemas.clone());

        let mut asked = None;
        for _ in 0..MOST_CALLS {
            let required = request.required_resources.values().chain(request.extra_resources.values());
            required.flatten().for_each(|object| self.transcript.redactor.hide_secret(object));
            let response = function.run(request).await.map_err(|error| self.transcript.quote(&error.0))?;
            if response.is_fatal() || response.requirements == asked {
                return Ok(response);
            }
            (asked, request.context) = (response.requirements, response.context);
            (request.required_resources, request.required_schemas) = declared.clone();
            request.extra_resources.clear();
            self.meet(asked.clone().unwrap_or_default(), request).await?;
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
