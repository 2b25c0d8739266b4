"""Kubeless's metrics, in Prometheus's text format."""

import threading
from collections import defaultdict
from dataclasses import dataclass, field

BOUNDS = (0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1.0, 2.5, 5.0, 7.5)
BUCKETS = {str(bound): bound for bound in (*BOUNDS, 10.0)} | {"+Inf": float("inf")}


@dataclass
class Series:
    calls: int = 0
    failures: int = 0
    seconds: float = 0
    buckets: dict[str, int] = field(default_factory=lambda: dict.fromkeys(BUCKETS, 0))


class Metrics:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.methods: defaultdict[str, Series] = defaultdict(Series)

    def begin(self, method: str) -> None:
        with self.lock:
            self.methods[method].calls += 1

    def end(self, method: str, seconds: float, failed: bool) -> None:
        with self.lock:
            series = self.methods[method]
            series.failures += failed
            series.seconds += seconds
            for name, bound in BUCKETS.items():
                series.buckets[name] += seconds <= bound

    def render(self) -> str:
        calls = ["# TYPE function_calls_total counter"]
        failures = ["# TYPE function_failures_total counter"]
        name = "function_duration_seconds"
        times = [f"# TYPE {name} histogram"]
        with self.lock:
            for method, series in self.methods.items():
                label = f'method="{method}"'
                calls.append(f"function_calls_total{{{label}}} {series.calls}")
                failures.append(f"function_failures_total{{{label}}} {series.failures}")
                for bound, count in series.buckets.items():
                    times.append(f'{name}_bucket{{{label},le="{bound}"}} {count}')
                times.append(f"{name}_sum{{{label}}} {series.seconds}")
                times.append(f"{name}_count{{{label}}} {series.buckets['+Inf']}")
        return "\n".join([*calls, *failures, *times, ""])
