{{- if .Values.rbacManager.deploy }}
{{- include "flatplane.rbac" (list . "ClusterRole" "-rbac-manager" dict) }}
rules:
  # What it makes roles for.
  - apiGroups: [apiextensions.crossplane.io]
    resources: [compositeresourcedefinitions]
    verbs: [get, list, watch]
  - apiGroups: [pkg.crossplane.io]
    resources: [providerrevisions]
    verbs: [get, list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  - apiGroups: [flatplane.dev]
    resources: [brakes]
    verbs: [get, list, watch]
  # An owner reference that blocks deletion takes this right, under OwnerReferencesPermissionEnforcement.
  - apiGroups: [apiextensions.crossplane.io]
    resources: [compositeresourcedefinitions/finalizers]
    verbs: [update]
  - apiGroups: [pkg.crossplane.io]
    resources: [providerrevisions/finalizers]
    verbs: [update]
  - apiGroups: [""]
    resources: [namespaces/finalizers]
    verbs: [update]
  # It hands out rights that it does not hold.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles, roles]
    verbs: [get, list, watch, create, update, patch, escalate]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    verbs: [bind]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings]
    verbs: ["*"]
  - apiGroups: ["", coordination.k8s.io]
    resources: [configmaps, leases]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, update, patch, delete]
---
{{ include "flatplane.rbac" (list . "ClusterRoleBinding" "-rbac-manager" dict) }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "flatplane.name" . }}-rbac-manager
subjects:
  - kind: ServiceAccount
    name: rbac-manager
    namespace: {{ .Release.Namespace | quote }}
---
{{ include "flatplane.rbac" (list . "ClusterRole" ":allowed-provider-permissions" dict) }}
{{ include "flatplane.aggregate" "allowed-provider-permissions" }}
{{- end }}
