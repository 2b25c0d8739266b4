// Kubeless's metrics, in Prometheus's text format.

package main

import (
	"fmt"
	"math"
	"strings"
	"sync"
	"time"
)

var bounds = [...]float64{0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, math.Inf(1)}

type series struct {
	calls, failures int
	seconds         float64
	buckets         [len(bounds)]int
}

type metrics struct {
	lock    sync.Mutex
	methods map[string]*series
}

// begin counts a call, and returns the function that records its end.
func (m *metrics) begin(method string) func(failed bool) {
	switch method {
	case "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE":
	default:
		method = "OTHER" // Clients can make up any number of methods.
	}
	m.lock.Lock()
	defer m.lock.Unlock()
	if m.methods[method] == nil {
		m.methods[method] = &series{}
	}
	s, start := m.methods[method], time.Now()
	s.calls++
	return func(failed bool) {
		m.lock.Lock()
		defer m.lock.Unlock()
		if failed {
			s.failures++
		}
		seconds := time.Since(start).Seconds()
		s.seconds += seconds
		for i, bound := range bounds {
			if seconds <= bound {
				s.buckets[i]++
			}
		}
	}
}

func (m *metrics) render() string {
	m.lock.Lock()
	defer m.lock.Unlock()
	var calls, failures, times strings.Builder
	for method, s := range m.methods {
		fmt.Fprintf(&calls, "function_calls_total{method=%q} %d\n", method, s.calls)
		fmt.Fprintf(&failures, "function_failures_total{method=%q} %d\n", method, s.failures)
		for i, bound := range bounds {
			fmt.Fprintf(&times, "function_duration_seconds_bucket{method=%q,le=\"%v\"} %d\n", method, bound, s.buckets[i])
		}
		fmt.Fprintf(&times, "function_duration_seconds_sum{method=%q} %v\n", method, s.seconds)
		fmt.Fprintf(&times, "function_duration_seconds_count{method=%q} %d\n", method, s.buckets[len(bounds)-1])
	}
	return "# TYPE function_calls_total counter\n" + calls.String() +
		"# TYPE function_failures_total counter\n" + failures.String() +
		"# TYPE function_duration_seconds histogram\n" + times.String()
}
