{{- /* What `flatplane pause`, `resume` and `trace --why` need. The admin role includes it; edit and view do not. */}}
{{- include "flatplane.rbac" (list . "ClusterRole" "-operate" (dict "rbac.crossplane.io/aggregate-to-admin" "true")) }}
rules:
  - apiGroups: [flatplane.dev]
    resources: [brakes, inquiries]
    verbs: [get, list, watch, create, update, patch, delete]
