apiVersion: swap.test/v1
kind: App
metadata: {name: shop, namespace: swap}
spec:
  children:
    map: {apiVersion: v1, kind: ConfigMap, metadata: {name: of-app}, data: {kept: "yes", round0: "yes"}}
    unnamed: {apiVersion: v1, kind: ConfigMap, metadata: {labels: {tier: web}}}
    secret: {apiVersion: v1, kind: Secret, stringData: {token: battery staple}}
    widget: {apiVersion: parts.example.org/v1, kind: Widget, metadata: {name: gear}, spec: {forProvider: {color: teal}}}
    workload:
      apiVersion: apps/v1
      kind: Deployment
      spec:
        replicas: 0
        selector: {matchLabels: {app: shop}}
        template:
          metadata: {labels: {app: shop}}
          spec:
            containers:
              - name: shop
                image: shop:1
                ports: [{containerPort: 80}]
                resources: {limits: {memory: 1024Mi}}
    nested:
      apiVersion: swap.test/v1
      kind: Part
      metadata: {name: inner}
      spec: {children: {map: {apiVersion: v1, kind: ConfigMap, data: {depth: "2"}}}}
    usage:
      apiVersion: protection.crossplane.io/v1beta1
      kind: Usage
      metadata: {name: composed}
      spec:
        of: {apiVersion: swap.test/v1, kind: Part, resourceRef: {name: inner}}
        by: {apiVersion: parts.example.org/v1, kind: Widget, resourceRef: {name: gear}}
---
apiVersion: swap.test/v1
kind: Site
metadata: {name: north}
spec:
  children:
    map: {apiVersion: v1, kind: ConfigMap, metadata: {name: of-site, namespace: swap}, data: {kept: "yes", round0: "yes"}}
---
apiVersion: swap.test/v1
kind: Base
metadata: {name: orders, namespace: swap, labels: {team: sales}}
spec:
  writeConnectionSecretToRef: {name: base-connection}
  children:
    map: {apiVersion: v1, kind: ConfigMap, metadata: {name: of-claim, namespace: swap}, data: {kept: "yes", round0: "yes"}}
---
apiVersion: protection.crossplane.io/v1beta1
kind: ClusterUsage
metadata: {name: site}
spec:
  of: {apiVersion: swap.test/v1, kind: Site, resourceRef: {name: north}}
  reason: It serves customers
---
apiVersion: ops.crossplane.io/v1alpha1
kind: Operation
metadata: {name: once}
spec:
  mode: Pipeline
  pipeline: [{step: nothing, functionRef: {name: acme-scripted}}]
---
apiVersion: ops.crossplane.io/v1alpha1
kind: CronOperation
metadata: {name: leap}
spec:
  schedule: 0 0 29 2 *
  operationTemplate:
    spec:
      mode: Pipeline
      pipeline: [{step: nothing, functionRef: {name: acme-scripted}}]
