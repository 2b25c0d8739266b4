apiVersion: apiextensions.crossplane.io/v2
kind: CompositeResourceDefinition
metadata: {name: probes.processes.test}
spec:
  group: processes.test
  names: {kind: Probe, plural: probes}
  versions:
    - name: v1
      served: true
      referenceable: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            status: {type: object, properties: {out: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: paint, namespace: crossplane-system}
data: {colour: green}
---
# No package's, so it is not run.
apiVersion: apps/v1
kind: Deployment
metadata: {name: foreign, namespace: crossplane-system}
spec:
  selector: {matchLabels: {app: foreign}}
  template:
    metadata: {labels: {app: foreign}}
    spec: {containers: [{name: main, image: foreign, imagePullPolicy: Never}]}
