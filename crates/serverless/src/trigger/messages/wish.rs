//! The subscriptions that a message trigger asks for.

use std::time::Duration;

use flatplane_api::serverless::{
    bundle::Selector,
    function,
    trigger::{self, MessageSpec, Subscribed},
};
use flatplane_messages::{Broker, Retry, Route};
use flatplane_object::{Object, duration};
use flatplane_plan::Reader;

use crate::{
    Problem,
    bundle::selects,
    trigger::{Target, given, target::FOREIGN},
};

pub(super) struct Wish {
    pub(super) topic: String,
    selector: Option<Selector>,
    pub(super) routes: Vec<(Subscribed, Route)>,
    /// The selected functions to which there is no way, by name.
    pub(super) unreachable: Vec<(String, Problem)>,
}

impl Wish {
    pub(super) async fn new(
        trigger: &Object,
        spec: MessageSpec,
        (broker, usual): (&Broker, Retry),
        reader: &dyn Reader,
    ) -> Result<Self, Problem> {
        let topic = given(&spec.topic).ok_or_else(|| Problem::invalid("spec.topic is empty"))?.to_owned();
        let (retry, dead_letter) = (retry(&spec.retry, usual)?, given(&spec.dead_letter_topic));
        broker.check(&topic, dead_letter).map_err(Problem::invalid)?;
        let labels = spec.function_selector.iter().flat_map(|it| it.match_labels.clone()).collect();
        let namespace = trigger.namespace().map(str::to_owned);
        let functions = reader.list(&flatplane_object::Selector { kind: function::kind(), namespace, labels }).await?;

        let mut wish = Self { topic, selector: spec.function_selector, routes: Vec::new(), unreachable: Vec::new() };
        for function in functions {
            if function.is_deleting() || !wish.selects(&function) {
                continue;
            }
            let key = Subscribed { function: function.name().to_owned(), topic: wish.topic.clone() };
            match Target::of(function, reader).await.and_then(|target| route(&target, retry, dead_letter)) {
                Ok(route) => wish.routes.push((key, route)),
                Err(problem) if problem.reason == "ReconcileError" => return Err(problem),
                Err(problem) => wish.unreachable.push((key.function, problem)),
            }
        }
        Ok(wish)
    }

    /// As in Kubeless, no selector at all selects every function.
    pub(super) fn selects(&self, function: &Object) -> bool {
        self.selector.as_ref().is_none_or(|selector| selects(selector, &function.labels()))
    }

    /// Whether a running subscription is to go on. One whose Service is away does, since it may hold messages.
    pub(super) fn goes_on(&self, key: &Subscribed) -> bool {
        let is_away = |(name, problem): &(String, Problem)| *name == key.function && problem.reason != FOREIGN;
        self.routes.iter().any(|(wanted, _)| wanted == key)
            || (key.topic == self.topic && self.unreachable.iter().any(is_away))
    }
}

fn route(target: &Target, retry: Retry, dead_letter: Option<&str>) -> Result<Route, Problem> {
    if let Some(problem) = target.lacks_service() {
        return Err(problem);
    }
    let address = target.address();
    let url = format!("http://{address}/").parse();
    let url = url.map_err(|error| Problem::new("FunctionUnavailable", format!("cannot call {address}: {error}")))?;
    let timeout = Duration::from_secs(target.timeout().into());
    Ok(Route { url, timeout, retry, dead_letter: dead_letter.map(str::to_owned) })
}

fn retry(asked: &trigger::Retry, usual: Retry) -> Result<Retry, Problem> {
    let delay = |field: &str, text: &Option<String>| match given(text).map(duration::parse).transpose() {
        Ok(Some(Duration::ZERO)) => Err(Problem::invalid(format!("spec.retry.{field} must be more than zero"))),
        parsed => parsed.map_err(|error| Problem::invalid(format!("spec.retry.{field}: {error}"))),
    };
    let first = delay("initialDelay", &asked.initial_delay)?;
    // A first wait that is asked for is not cut short by a longest that is not.
    let max_delay = delay("maxDelay", &asked.max_delay)?.unwrap_or(usual.max_delay.max(first.unwrap_or_default()));
    let attempts = asked.attempts.map_or(usual.attempts, i32::unsigned_abs);
    Ok(Retry { attempts, first_delay: first.unwrap_or(usual.first_delay), max_delay })
}
