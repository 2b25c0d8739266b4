//! The engine's Prometheus metrics. Those that Crossplane also has keep its names.

use std::{fmt, sync::Weak};

use prometheus_client::{
    collector::Collector,
    encoding::DescriptorEncoder,
    metrics::{MetricType, counter::Counter, family::Family, gauge::Gauge, histogram::Histogram},
    registry::Registry,
};

use crate::engine::Shared;

/// A series' labels.
pub type Labels = Vec<(&'static str, String)>;
/// Histograms of seconds, by labels.
pub type Timings = Family<Labels, Histogram, fn() -> Histogram>;

/// An empty [`Timings`].
pub fn timings() -> Timings {
    Family::new_with_constructor(|| {
        Histogram::new([0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1., 2.5, 5., 10., 60.])
    })
}

#[derive(Clone)]
pub(crate) struct Metrics {
    pub(crate) reconciles: Family<Labels, Counter>,
    pub(crate) reconcile_time: Timings,
    pub(crate) writes: Family<Labels, Counter>,
    pub(crate) skipped_writes: Counter,
    pub(crate) reads: Family<[(&'static str, &'static str); 1], Counter>,
    pub(crate) watches_started: Counter,
    pub(crate) watches_stopped: Counter,
    pub(crate) controllers_started: Family<Labels, Counter>,
    pub(crate) controllers_stopped: Family<Labels, Counter>,
    pub(crate) reconcile_errors: Family<Labels, Counter>,
    pub(crate) leader: Gauge,
    circuit_opens: Family<Labels, Counter>,
    circuit_closes: Family<Labels, Counter>,
    circuit_events: Family<Labels, Counter>,
}

/// What one controller's circuit breaker counts.
#[derive(Default)]
pub(crate) struct CircuitCounters {
    pub(crate) opens: Counter,
    pub(crate) closes: Counter,
    pub(crate) allowed: Counter,
    pub(crate) delayed: Counter,
    pub(crate) half_open: Counter,
}

pub(crate) fn of_controller(name: &str) -> Labels {
    vec![("controller", name.to_owned())]
}

pub(crate) fn of_write(verb: &str, dry_run: bool) -> Labels {
    vec![("verb", verb.to_owned()), ("dry_run", dry_run.to_string())]
}

impl Metrics {
    pub(crate) fn new(registry: &mut Registry) -> Self {
        fn add<M: prometheus_client::registry::Metric + Clone>(
            to: &mut Registry,
            name: &str,
            help: &str,
            metric: M,
        ) -> M {
            to.register(name, help, metric.clone());
            metric
        }
        // A series that first appears with a value shows no increase, and an alert would miss the first mass delete.
        let writes = Family::<Labels, Counter>::default();
        writes.get_or_create(&of_write("delete", false)).inc_by(0);
        let r = registry;
        Self {
            reconciles: add(
                r,
                "controller_runtime_reconcile",
                "Reconciles, by controller and result",
                Family::default(),
            ),
            reconcile_time: add(
                r,
                "controller_runtime_reconcile_time_seconds",
                "The time a reconcile takes",
                timings(),
            ),
            writes: add(r, "flatplane_writes", "Write requests, Leases aside", writes),
            skipped_writes: add(r, "flatplane_skipped_writes", "Writes known to change nothing", Counter::default()),
            reads: add(r, "flatplane_reads", "Reads, by what answered them", Family::default()),
            watches_started: add(r, "engine_watches_started", "Watches started", Counter::default()),
            watches_stopped: add(r, "engine_watches_stopped", "Watches stopped", Counter::default()),
            leader: add(r, "leader_election_master_status", "1 while this process may write", Gauge::default()),
            controllers_started: add(r, "engine_controllers_started", "Controllers started", Family::default()),
            controllers_stopped: add(r, "engine_controllers_stopped", "Controllers stopped", Family::default()),
            reconcile_errors: add(r, "controller_runtime_reconcile_errors", "Failed reconciles", Family::default()),
            circuit_opens: add(r, "circuit_breaker_opens", "Circuits that opened", Family::default()),
            circuit_closes: add(r, "circuit_breaker_closes", "Circuits that closed", Family::default()),
            circuit_events: add(r, "circuit_breaker_events", "Edits, by what the breaker did", Family::default()),
        }
    }

    pub(crate) fn circuit(&self, controller: &str) -> CircuitCounters {
        let labels = of_controller(controller);
        let events = |result: &str| {
            self.circuit_events.get_or_create(&[labels.clone(), vec![("result", result.to_owned())]].concat()).clone()
        };
        let [allowed, delayed, half_open] = ["Allowed", "Dropped", "HalfOpenAllowed"].map(events);
        let [opens, closes] = [&self.circuit_opens, &self.circuit_closes].map(|it| it.get_or_create(&labels).clone());
        CircuitCounters { opens, closes, allowed, delayed, half_open }
    }
}

/// The gauges that are read from the engine at each scrape.
#[derive(Debug)]
pub(crate) struct Levels(pub(crate) Weak<Shared>);

impl Collector for Levels {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let Some(engine) = self.0.upgrade() else { return Ok(()) };
        let sizes = engine.store.sizes().into_iter().map(|(kind, size)| {
            (vec![("api_version", kind.api_version().to_owned()), ("kind", kind.name().to_owned())], size)
        });
        gauges(&mut encoder, "flatplane_store_objects", "The objects kept of each watched kind.", sizes)?;
        let (due, running): (Vec<_>, Vec<_>) = (engine.loads().into_iter())
            .map(|(name, load)| load.map(|count| (vec![("controller", name.clone())], count)).into())
            .unzip();
        let tasks =
            tokio::runtime::Handle::try_current().map(|runtime| (Vec::new(), runtime.metrics().num_alive_tasks()));
        gauges(&mut encoder, "flatplane_tasks", "The asynchronous tasks of this process.", tasks)?;
        gauges(&mut encoder, "workqueue_depth", "The owners that are due.", due)?;
        gauges(&mut encoder, "controller_runtime_active_workers", "The owners that are running.", running)
    }
}

/// Encodes one family of gauges.
pub fn gauges(
    encoder: &mut DescriptorEncoder<'_>,
    name: &str,
    help: &str,
    series: impl IntoIterator<Item = (Labels, usize)>,
) -> fmt::Result {
    let mut family = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
    series.into_iter().try_for_each(|(labels, value)| family.encode_family(&labels)?.encode_gauge(&(value as i64)))
}
