# Prometheus rules. docs/runbook.md says what to do about each. They take the scrape job to be called `flatplane`.
groups:
  - name: flatplane
    rules:
      - alert: FlatplaneHasNoLeader
        # The RBAC manager has a leader of its own, so look for one that runs the engine's controllers.
        expr: >-
          absent(workqueue_depth{job="flatplane", controller=~"defined/.*"}
            and on (instance) leader_election_master_status{job="flatplane"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "No engine leads, so no composite is reconciled."}
      - alert: FlatplaneReconcilesFail
        expr: >-
          sum by (controller) (rate(controller_runtime_reconcile_errors_total{job="flatplane"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Reconciles of {{ $labels.controller }} keep failing."}
      - alert: FlatplaneFunctionDoesNotAnswer
        expr: >-
          sum by (function_name) (rate(function_run_function_response_total{job="flatplane", result_severity="Error"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Calls of the Function {{ $labels.function_name }} get no usable answer."}
      - alert: FlatplaneQueueIsStuck
        expr: >-
          min_over_time(workqueue_depth{job="flatplane"}[15m]) > 0
        labels: {severity: warning}
        annotations: {summary: "Objects of {{ $labels.controller }} have been due for 15 minutes without a break."}
      - alert: FlatplaneCircuitIsOpen
        expr: >-
          sum by (controller) (rate(circuit_breaker_events_total{job="flatplane", result="Dropped"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Something keeps changing, and composites of {{ $labels.controller }} react late."}
      - alert: FlatplaneDeletesALot
        expr: >-
          sum(increase(flatplane_writes_total{job="flatplane", verb="delete", dry_run="false"}[5m])) > 50
        labels: {severity: critical}
        annotations: {summary: "More than 50 objects were deleted in 5 minutes."}
      - alert: FlatplaneLosesMessages
        expr: >-
          sum by (namespace, trigger) (increase(flatplane_trigger_deliveries_total{job="flatplane", outcome=~"dropped|dead_lettered"}[10m])) > 0
        labels: {severity: warning}
        annotations: {summary: "The trigger {{ $labels.namespace }}/{{ $labels.trigger }} has given up on messages."}
