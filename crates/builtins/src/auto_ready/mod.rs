//! function-auto-ready: a verdict for each child that exists and that no earlier step has judged.

mod health;

use std::{collections::BTreeMap, time::Duration};

use async_trait::async_trait;
use flatplane_function::{Function, Ready, Request, Response, Severity};
use flatplane_object::{Map, duration, gofmt::quote};
use serde::Deserialize;

use crate::{
    Version, cel,
    sdk::{self, input::Metadata, status},
};

pub(crate) struct AutoReady {
    /// Kubernetes' own kinds have health checks. Before, only a Ready condition counted.
    health_checks: bool,
    /// Before, the input was not read at all, so nothing in it was a mistake.
    reads_input: bool,
    cel_health_checks: bool,
}

/// `autoready.fn.crossplane.io/v1beta1` Input.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Input {
    api_version: String,
    kind: String,
    metadata: Metadata,
    ttl: String,
    /// CEL expressions by `<group>_<version>_<Kind>`.
    cel_health_check_customization: BTreeMap<String, String>,
    /// Where the context has more of them.
    cel_health_check_customization_from: String,
}

#[async_trait]
impl Function for AutoReady {
    async fn run(&self, request: &Request) -> Result<Response, flatplane_function::Error> {
        Ok(sdk::respond(request, |response| self.judge(request, response)))
    }
}

impl AutoReady {
    pub(crate) fn new(release: Version, cel_health_checks: bool) -> Self {
        Self { health_checks: release >= Version(0, 6, 0), reads_input: release >= Version(0, 7, 0), cel_health_checks }
    }

    fn judge(&self, request: &Request, response: &mut Response) -> Result<(), String> {
        let input = if self.reads_input { sdk::input::decode(request) } else { Ok(Input::default()) };
        let input = input.map_err(|error| format!("cannot get Function input: {error}"))?;
        if !input.ttl.is_empty() {
            let nanos = duration::parse_nanos(&input.ttl).map_err(|error| format!("cannot set ttl: {error}"))?;
            response.ttl = Some(Duration::from_nanos(nanos.max(0).unsigned_abs()));
        }
        let expressions = if self.cel_health_checks { input.expressions(request) } else { BTreeMap::new() };

        let mut warnings = Vec::new();
        for (key, child) in &mut response.desired.resources {
            let (Ready::Unspecified, Some(observed)) = (child.ready, request.observed.resources.get(key)) else {
                continue;
            };
            let object = &observed.object;
            let (group, version, kind) = sdk::group_version_kind(object);
            let expression = expressions.get(format!("{group}_{version}_{kind}").as_str());
            let verdict = expression.and_then(|expression| {
                let warn = |error| warnings.push(format!("{error} (for composed resource {})", quote(key.as_str())));
                cel::evaluate(expression, object).map_err(warn).ok()
            });
            child.ready = match verdict {
                Some(true) => Ready::True,
                Some(false) => Ready::False,
                None if self.health_checks && health::is_healthy(object) => Ready::True,
                None if status::condition(object, "Ready") == Some("True") => Ready::True,
                None => Ready::Unspecified,
            };
        }
        warnings.into_iter().for_each(|warning| response.report(Severity::Warning, warning));
        Ok(())
    }
}

impl Input {
    /// The context's expressions, and the input's own over them.
    fn expressions<'a>(&'a self, request: &'a Request) -> BTreeMap<&'a str, &'a str> {
        let shared =
            request.context.as_ref().and_then(|context| look_up(context, &self.cel_health_check_customization_from));
        let shared = shared.into_iter().flatten().filter_map(|(kind, text)| Some((kind.as_str(), text.as_str()?)));
        shared
            .chain(self.cel_health_check_customization.iter().map(|(kind, text)| (kind.as_str(), text.as_str())))
            .collect()
    }
}

/// The object at a path such as `[example.org/key].checks`. This is not a field path: stray punctuation is skipped.
fn look_up<'a>(context: &'a Map, mut path: &str) -> Option<&'a Map> {
    let mut found = None;
    while !path.is_empty() {
        let bracketed =
            path.strip_prefix('[').and_then(|rest| rest.split_once(']')).filter(|(key, _)| !key.contains('['));
        let (key, rest) = bracketed.unwrap_or_else(|| match path.find(['.', '[', ']']) {
            Some(0) => ("", path.split_at(1).1),
            end => path.split_at(end.unwrap_or(path.len())),
        });
        if !key.is_empty() {
            found = Some(found.unwrap_or(context).get(key)?.as_object()?);
        }
        path = rest;
    }
    found
}
