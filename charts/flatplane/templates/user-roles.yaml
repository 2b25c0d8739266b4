{{- /* Roles to give to people. The RBAC manager adds each provider's and each XRD's kinds to them. */}}
{{- if .Values.rbacManager.deploy }}
{{- include "flatplane.rbac" (list . "ClusterRoleBinding" "-admin" dict) }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "flatplane.name" . }}-admin
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: {{ include "flatplane.name" . }}:masters
{{- range $role := list "admin" "edit" "view" "browse" }}
---
{{ include "flatplane.rbac" (list $ "ClusterRole" (print "-" $role) dict) }}
{{ include "flatplane.aggregate" $role }}
{{- if not $.Values.rbacManager.skipAggregatedClusterRoles }}
---
{{- $labels := dict (print "rbac.crossplane.io/aggregate-to-" $role) "true" }}
{{ include "flatplane.rbac" (list $ "ClusterRole" (print ":aggregate-to-" $role) $labels) }}
{{- $writes := has $role (list "admin" "edit") }}
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [get, list, watch]
  - apiGroups:
      - apiextensions.crossplane.io
      {{- if ne $role "browse" }}
      - ops.crossplane.io
      - pkg.crossplane.io
      - protection.crossplane.io
      - secrets.crossplane.io
      {{- end }}
    resources: ["*"]
    verbs: {{ $writes | ternary `["*"]` "[get, list, watch]" }}
  {{- if ne $role "browse" }}
  - apiGroups: [""]
    resources: [namespaces]
    verbs: {{ eq $role "admin" | ternary `["*"]` "[get, list, watch]" }}
  {{- end }}
  {{- if $writes }}
  - apiGroups: [""]
    resources: [secrets]
    verbs: ["*"]
  {{- end }}
  {{- if eq $role "admin" }}
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles, roles]
    verbs: [get, list, watch]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings, rolebindings]
    verbs: ["*"]
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
