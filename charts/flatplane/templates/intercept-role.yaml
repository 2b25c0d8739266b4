{{- /* What `flatplane intercept` needs. The admin role includes it; the edit and view roles do not. */}}
{{- include "flatplane.rbac" (list . "ClusterRole" "-intercept" (dict "rbac.crossplane.io/aggregate-to-admin" "true")) }}
rules:
  - apiGroups: [flatplane.dev]
    resources: [intercepts]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [flatplane.dev]
    resources: [interceptmessages]
    verbs: [list, watch, patch, delete]
