// Kubeless's metrics, in Prometheus's text format.

const BOUNDS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, Infinity];

/** @type {Map<string, {calls: number, failures: number, seconds: number, buckets: number[]}>} */
const methods = new Map();

/**
 * Counts a call, and returns the function that records its end.
 * @param {string} method
 * @returns {(failed: boolean) => void}
 */
export function begin(method) {
  const series = methods.get(method) ?? { calls: 0, failures: 0, seconds: 0, buckets: BOUNDS.map(() => 0) };
  methods.set(method, series);
  series.calls += 1;
  const start = performance.now();
  return (failed) => {
    const seconds = (performance.now() - start) / 1000;
    series.failures += Number(failed);
    series.seconds += seconds;
    series.buckets = series.buckets.map((count, i) => count + Number(seconds <= BOUNDS[i]));
  };
}

export function render() {
  const name = "function_duration_seconds";
  const calls = ["# TYPE function_calls_total counter"];
  const failures = ["# TYPE function_failures_total counter"];
  const times = [`# TYPE ${name} histogram`];
  for (const [method, series] of methods) {
    const label = `method=${JSON.stringify(method)}`;
    calls.push(`function_calls_total{${label}} ${series.calls}`);
    failures.push(`function_failures_total{${label}} ${series.failures}`);
    for (const [i, bound] of BOUNDS.entries()) {
      times.push(`${name}_bucket{${label},le="${bound === Infinity ? "+Inf" : bound}"} ${series.buckets[i]}`);
    }
    times.push(`${name}_sum{${label}} ${series.seconds}`, `${name}_count{${label}} ${series.buckets.at(-1)}`);
  }
  return [...calls, ...failures, ...times, ""].join("\n");
}
