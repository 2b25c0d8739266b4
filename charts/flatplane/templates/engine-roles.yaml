{{- /* The engine may write no role and no binding: that is the RBAC manager's job, under its own account. */}}
{{- $name := include "flatplane.name" . }}
{{- include "flatplane.rbac" (list . "ClusterRole" "" dict) }}
{{- if .Values.rbacManager.deploy }}
{{ include "flatplane.aggregate" "crossplane" }}
---
{{- $labels := dict "crossplane.io/scope" "system" "rbac.crossplane.io/aggregate-to-crossplane" "true" }}
{{ include "flatplane.rbac" (list . "ClusterRole" ":system:aggregate-to-crossplane" $labels) }}
{{- end }}
rules:
  - apiGroups: [apiextensions.crossplane.io, ops.crossplane.io, pkg.crossplane.io, protection.crossplane.io]
    resources: ["*"]
    verbs: ["*"]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions, customresourcedefinitions/status]
    verbs: ["*"]
  - apiGroups: [""]
    resources: [serviceaccounts, services]
    verbs: ["*"]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [apps, extensions]
    resources: [deployments]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: ["", coordination.k8s.io]
    resources: [configmaps, leases]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, update, patch, delete]
  # Beyond Crossplane's rules: intercepts, the policy that checks their owners, and what those may read.
  - apiGroups: [flatplane.dev]
    resources: ["*"]
    verbs: ["*"]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    verbs: [create]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [flatplane-intercept-owner]
    verbs: [get, update]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  # Beyond Crossplane's rules: to refuse a cluster that has external secret stores.
  - apiGroups: [secrets.crossplane.io]
    resources: [storeconfigs]
    verbs: [list]
  {{- if .Values.webhooks.enabled }}
  # Beyond Crossplane's rules: this role owns the webhook's configuration, which must name its UID.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [{{ include "flatplane.webhookOwner" . | quote }}]
    verbs: [get]
  {{- end }}
---
{{ include "flatplane.rbac" (list . "Role" ":read-pods" dict) }}
rules:
  # Beyond Crossplane's rules: to tell why a package's new Pod does not start, and to find a Crossplane that runs.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list]
{{- range $kind, $suffix := dict "ClusterRole" "" "Role" ":read-pods" }}
---
{{ include "flatplane.rbac" (list $ (print $kind "Binding") $suffix dict) }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name }}{{ $suffix }}
subjects:
  - kind: ServiceAccount
    name: {{ include "flatplane.serviceAccount" $ | quote }}
    namespace: {{ $.Release.Namespace | quote }}
  {{- if and (eq $kind "Role") $.Values.rbacManager.deploy }}
  - kind: ServiceAccount
    name: rbac-manager
    namespace: {{ $.Release.Namespace | quote }}
  {{- end }}
{{- end }}
