//! In a dry run: whether a built-in answers as the running function does, and which functions name no TTL.

use std::{collections::BTreeMap, fmt, sync::Arc};

use async_trait::async_trait;
use flatplane_engine::metrics::gauges;
use flatplane_function::{Error, Function, Request, Resource, Response};
use flatplane_object::{Object, object};
use flatplane_plan::diff::differences;
use parking_lot::Mutex;
use prometheus_client::{collector::Collector, encoding::DescriptorEncoder, registry::Registry};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::time::timeout_at;

use super::{Call, has_builtin, stand_in};

/// What has been found of each Function, by its name. Cheap to clone.
#[derive(Clone, Debug, Default)]
pub struct Audit(Arc<Mutex<BTreeMap<String, Finding>>>);

/// What has been found of one Function.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    /// What a built-in has to do with it.
    pub builtin: StandIn,
    /// The answers of the running function that named no TTL.
    pub without_ttl: usize,
    /// The calls that both answered alike.
    pub same: usize,
    /// The calls that they did not.
    pub different: usize,
    /// The first of those: whose call it was and where the answers differ. It holds no value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub difference: Option<String>,
}

/// What a built-in has to do with a Function.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum StandIn {
    /// There is none for its package.
    #[default]
    None,
    /// It cannot stand in, for this reason.
    Unfit(String),
    /// It could stand in.
    Available,
    /// It answers the calls.
    Used,
}

/// A call that is also put to the other of the two, if there is one.
pub(super) struct Audited<'a> {
    audit: &'a Audit,
    call: Call<'a>,
    builtin: StandIn,
    twin: Option<Result<Arc<dyn Function>, String>>,
}

impl Audit {
    /// An empty one, whose figures `registry` serves.
    pub fn new(registry: &mut Registry) -> Self {
        let audit = Self::default();
        registry.register_collector(Box::new(audit.clone()));
        audit
    }

    /// What has been found so far.
    pub fn findings(&self) -> BTreeMap<String, Finding> {
        self.0.lock().clone()
    }

    pub(super) async fn watch<'a>(&'a self, call: Call<'a>, function: &Object) -> Result<Audited<'a>, Error> {
        let (resolver, run) = (call.within.resolver, call.within.run);
        let package = function.text(&["spec", "package"]).unwrap_or_default();
        let unread = |error: flatplane_plan::ReadError| Error(error.to_string());
        let (builtin, twin) = if call.pulse.is_none() {
            let server = resolver.package_server(function, run).await.map_err(unread)?.transpose();
            let server = server.map(|found| found.map(|it| Arc::new(it) as Arc<dyn Function>).map_err(|it| it.why));
            (StandIn::Used, server)
        } else if has_builtin(package) && resolver.settings.builtins.is_some() {
            match stand_in::choose(function, package, run).await.map_err(unread)? {
                Ok(choice) => (StandIn::Available, Some(resolver.builtin(choice, function, run).await)),
                Err(why) => (StandIn::Unfit(why), None),
            }
        } else {
            (StandIn::None, None)
        };
        Ok(Audited { audit: self, call, builtin, twin })
    }
}

impl Audited<'_> {
    async fn ask_twin(&self, request: &Request) -> Option<Result<Response, Error>> {
        let (within, deadline) = (self.call.within, self.call.deadline.at);
        Some(match self.twin.as_ref()? {
            Ok(twin) => within
                .off_the_clock(within.run.wait_for(timeout_at(deadline, twin.run(request))))
                .await
                .unwrap_or_else(|_| Err(Error("it took too long".to_owned()))),
            Err(why) => Err(Error(why.clone())),
        })
    }
}

#[async_trait]
impl Function for Audited<'_> {
    async fn run(&self, request: &Request) -> Result<Response, Error> {
        let answer = self.call.run(request).await?;
        let other = self.ask_twin(request).await;
        let is_builtin = self.builtin == StandIn::Used;
        let running = if is_builtin { other.as_ref().and_then(|other| other.as_ref().ok()) } else { Some(&answer) };
        let without_ttl = running.is_some_and(|answer| answer.ttl.is_none_or(|ttl| ttl.is_zero()));
        // An error may quote the request, and is not repeated.
        if let Some(Err(_)) = other {
            let (name, silent) = (&self.call.name, if is_builtin { "running function" } else { "built-in" });
            self.call
                .within
                .run
                .leave_undecided(format!("cannot compare Function {name:?}: the {silent} gave no answer"));
        }
        let verdict = other.iter().flatten().map(|other| compare(&answer, other)).next();

        let mut findings = self.audit.0.lock();
        let finding = findings.entry(self.call.name.clone()).or_default();
        finding.builtin = self.builtin.clone();
        finding.without_ttl += usize::from(without_ttl);
        finding.same += usize::from(verdict == Some(None));
        if let Some(Some(difference)) = verdict {
            finding.different += 1;
            finding.difference.get_or_insert_with(|| {
                tracing::info!(function = self.call.name, "the built-in answers differently: {difference}");
                format!("{}: {difference}", self.call.within.run.owner().map(ToString::to_string).unwrap_or_default())
            });
        }
        Ok(answer)
    }
}

/// Where two answers differ in what they lead to. The TTL and the wording of results do not count.
fn compare(one: &Response, other: &Response) -> Option<String> {
    if one.is_fatal() || other.is_fatal() {
        return (one.is_fatal() != other.is_fatal()).then(|| "only one gives a fatal result".to_owned());
    }
    let [one, other] = [one, other].map(gist);
    let is_same_number = |before: Option<&Value>, after: Option<&Value>| {
        before.and_then(Value::as_f64).is_some_and(|number| Some(number) == after.and_then(Value::as_f64))
    };
    let found = differences(&one, &other).into_iter().filter(|it| !is_same_number(it.before, it.after));
    let paths: Vec<String> = found.take(3).map(|it| it.path.to_string()).collect();
    (!paths.is_empty()).then(|| paths.join(", "))
}

fn gist(response: &Response) -> Object {
    let resource = |it: &Resource| json!({"resource": it.object.as_value(), "ready": format!("{:?}", it.ready), "connectionDetails": it.connection_details.0});
    let resources = response.desired.resources.iter().map(|(key, it)| (key.as_str(), resource(it)));
    let conditions = response.conditions.iter().map(|it| json!([it.condition, format!("{:?}", it.target)]));
    object! {
        "composite": resource(&response.desired.composite.clone().unwrap_or_default()),
        "resources": resources.collect::<Value>(),
        "context": response.context.clone().unwrap_or_default(),
        "conditions": conditions.collect::<Value>(),
        "requirements": format!("{:?}", response.requirements.clone().unwrap_or_default()),
        "results": response.results.iter().map(|result| format!("{:?}", result.severity)).collect::<Value>(),
    }
}

impl Collector for Audit {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let findings = self.findings();
        type Count = fn(&Finding) -> usize;
        let counts: [(&str, &str, Count); 3] = [
            ("same_answers", "The calls that a built-in answered as the running function did.", |it| it.same),
            ("different_answers", "The calls that it did not.", |it| it.different),
            ("answers_without_ttl", "The running function's answers that named no TTL.", |it| it.without_ttl),
        ];
        counts.into_iter().try_for_each(|(name, help, count)| {
            let series = findings.iter().map(|(function, it)| (vec![("function_name", function.clone())], count(it)));
            gauges(&mut encoder, &format!("flatplane_dry_run_{name}"), help, series)
        })
    }
}

#[cfg(test)]
mod tests {
    use flatplane_function::Severity;

    use super::*;

    fn answer(size: Value, warning: &str) -> Response {
        let mut response = Response::default();
        response.desired.resources.insert("db".into(), object! {"spec": {"size": size}}.into());
        response.report(Severity::Warning, warning);
        response
    }

    #[test]
    fn answers_differ_by_what_they_lead_to() {
        let mut wire = answer(json!(2.0), "in other words");
        (wire.context, wire.desired.composite) = (Some(Default::default()), Some(Resource::default()));
        assert_eq!(compare(&answer(json!(2), "careful"), &wire), None);
        assert_eq!(compare(&answer(json!("2"), ""), &wire).unwrap(), "resources.db.resource.spec.size");
    }
}
