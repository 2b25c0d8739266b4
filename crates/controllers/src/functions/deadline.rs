//! When a step's time is up.

use std::time::Duration;

use flatplane_object::{Object, duration};
use tokio::time::Instant;

use super::Settings;

const TIMEOUT: &str = "flatplane.dev/timeout";

/// For all of a step's calls together.
#[derive(Clone, Copy)]
pub(super) struct StepDeadline {
    pub(super) at: Instant,
    whose: &'static str,
    limit: Duration,
}

impl StepDeadline {
    /// For a step of `function` that begins now, in a pipeline that must end at `pipeline`.
    pub(super) fn new(function: &Object, settings: &Settings, pipeline: Instant) -> Result<Self, String> {
        let own = own_limit(function)?.or(settings.step_timeout);
        let own = own.and_then(|limit| Some(Self { at: Instant::now().checked_add(limit)?, whose: "step", limit }));
        Ok(own.filter(|own| own.at < pipeline).unwrap_or(Self {
            at: pipeline,
            whose: "pipeline",
            limit: settings.timeout,
        }))
    }

    pub(super) fn missed_by(&self, function: &str) -> String {
        let Self { whose, limit, .. } = self;
        format!("timed out: Function {function:?} had not answered when the {whose}'s {limit:?} were up")
    }
}

pub(super) fn own_limit(function: &Object) -> Result<Option<Duration>, String> {
    let Some(text) = function.annotation(TIMEOUT) else { return Ok(None) };
    match duration::parse(text) {
        Ok(limit) if !limit.is_zero() => Ok(Some(limit)),
        _ => Err(format!("the annotation {TIMEOUT} is {text:?}; write a duration above zero, such as 30s")),
    }
}
