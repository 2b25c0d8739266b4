//! What is counted of functions' calls.

use std::{fmt, time::Duration};

use flatplane_engine::metrics::{Labels, Timings, timings};
use flatplane_function::{Error, Response, Severity};
use flatplane_kcl::Kcl;
use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, EncodeMetric},
    metrics::{
        counter::{ConstCounter, Counter},
        family::Family,
    },
    registry::Registry,
};

pub(super) struct Metrics {
    requests: Family<Labels, Counter>,
    responses: Family<Labels, Counter>,
    seconds: Timings,
}

impl Metrics {
    pub(super) fn new(registry: &mut Registry, kcl: Option<&Kcl>) -> Self {
        let (requests, responses, seconds) = (Family::default(), Family::default(), timings());
        registry.register("function_run_function_request", "Calls of functions", requests.clone());
        registry.register("function_run_function_response", "Calls of functions that have ended", responses.clone());
        registry.register("function_run_function_seconds", "The time that a call takes", seconds.clone());
        kcl.into_iter().for_each(|kcl| registry.register_collector(Box::new(Evaluations(kcl.clone()))));
        Self { requests, responses, seconds }
    }

    pub(super) fn began(&self, labels: &Labels) {
        self.requests.get_or_create(labels).inc();
    }

    pub(super) fn ended(&self, labels: &Labels, result: &Result<Response, Error>, took: Duration) {
        let severity = match result {
            Err(_) => "Error",
            Ok(response) if response.is_fatal() => "Fatal",
            Ok(response) if response.results.iter().any(|result| result.severity == Severity::Warning) => "Warning",
            Ok(_) => "Normal",
        };
        let code = if result.is_ok() { "OK" } else { "Unknown" };
        let labels =
            [labels.clone(), vec![("grpc_code", code.to_owned()), ("result_severity", severity.to_owned())]].concat();
        self.responses.get_or_create(&labels).inc();
        self.seconds.get_or_create(&labels).observe(took.as_secs_f64());
    }
}

#[derive(Debug)]
struct Evaluations(Kcl);

impl Collector for Evaluations {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let counts = self.0.evaluator().counts();
        for (name, help, count) in [
            ("flatplane_kcl_evaluations", "KCL calls that went to a worker.", counts.evaluations),
            ("flatplane_kcl_reused_results", "KCL calls whose input had been evaluated before.", counts.memo_hits),
        ] {
            let counter = ConstCounter::new(count);
            counter.encode(encoder.encode_descriptor(name, help, None, counter.metric_type())?)?;
        }
        Ok(())
    }
}
