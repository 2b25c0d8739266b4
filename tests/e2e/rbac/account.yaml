# All that Crossplane's chart lets its RBAC manager do.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: rbac-manager}
rules:
- {apiGroups: [""], resources: [events], verbs: [create, update, patch, delete]}
- {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
- {apiGroups: [apps], resources: [deployments], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [namespaces/finalizers], verbs: [update]}
- {apiGroups: [apiextensions.crossplane.io], resources: [compositeresourcedefinitions], verbs: [get, list, watch]}
- {apiGroups: [apiextensions.crossplane.io], resources: [compositeresourcedefinitions/finalizers], verbs: [update]}
- {apiGroups: [pkg.crossplane.io], resources: [providerrevisions], verbs: [get, list, watch]}
- {apiGroups: [pkg.crossplane.io], resources: [providerrevisions/finalizers], verbs: [update]}
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, list, watch]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles, roles], verbs: [get, list, watch, create, update, patch, escalate]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], verbs: [bind]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [clusterrolebindings], verbs: ["*"]}
- {apiGroups: ["", coordination.k8s.io], resources: [configmaps, leases], verbs: [get, list, create, update, patch, watch, delete]}
