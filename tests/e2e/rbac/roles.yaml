# For each role: its labels without their prefix, and its rules in order as `groups | resources | verbs`.
crossplane:composite:apps.rbac.test:aggregate-to-crossplane:
- aggregate-to-crossplane=true
- rbac.test | apps,apps/status | *
- rbac.test | apps/finalizers | update
- rbac.test | wishes,wishes/status | *
- rbac.test | wishes/finalizers | update
crossplane:composite:apps.rbac.test:aggregate-to-edit:
- aggregate-to-admin=true aggregate-to-edit=true aggregate-to-ns-admin=true aggregate-to-ns-edit=true
- rbac.test | apps,apps/status | *
- rbac.test | wishes,wishes/status | *
crossplane:composite:apps.rbac.test:aggregate-to-view:
- aggregate-to-ns-view=true aggregate-to-view=true
- rbac.test | apps,apps/status | get,list,watch
- rbac.test | wishes,wishes/status | get,list,watch
crossplane:composite:apps.rbac.test:aggregate-to-browse:
- aggregate-to-browse=true
- rbac.test | apps,apps/status | get,list,watch
crossplane:provider:storage:aggregate-to-edit:
- aggregate-to-admin=true aggregate-to-crossplane=true aggregate-to-edit=true
- s3.test | buckets,buckets/status,vaults,vaults/status | *
- cloud.test | providerconfigs,providerconfigs/status | *
crossplane:provider:storage:aggregate-to-view:
- aggregate-to-view=true
- s3.test | buckets,buckets/status,vaults,vaults/status | get,list,watch
- cloud.test | providerconfigs,providerconfigs/status | get,list,watch
crossplane:provider:storage:system:
- system=storage
- s3.test | buckets,buckets/status,vaults,vaults/status | get,list,watch,update,patch,create
- cloud.test | providerconfigs,providerconfigs/status | get,list,watch,update,patch,create
- s3.test,cloud.test | */finalizers | update
- ",coordination.k8s.io | secrets,configmaps,events,leases | *"
- apiextensions.k8s.io | customresourcedefinitions | get,list,watch
crossplane:provider:impostor:system:
- system=impostor
- other.test | traps,traps/status | get,list,watch,update,patch,create
- other.test | */finalizers | update
- ",coordination.k8s.io | secrets,configmaps,events,leases | *"
