apiVersion: pkg.crossplane.io/v1
kind: Function
metadata: {name: patch}
spec:
  package: xpkg.crossplane.io/crossplane-contrib/function-patch-and-transform:v0.9.0
---
apiVersion: apiextensions.crossplane.io/v2
kind: CompositeResourceDefinition
metadata: {name: notes.chart.test}
spec:
  group: chart.test
  names: {kind: Note, plural: notes}
  versions:
    - {name: v1, served: true, referenceable: true, schema: {openAPIV3Schema: {type: object}}}
---
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: note}
spec:
  compositeTypeRef: {apiVersion: chart.test/v1, kind: Note}
  pipeline:
    - step: patch
      functionRef: {name: patch}
      input:
        apiVersion: pt.fn.crossplane.io/v1beta1
        kind: Resources
        resources:
          - name: map
            base: {apiVersion: v1, kind: ConfigMap, metadata: {name: noted}, data: {text: hello}}
---
apiVersion: chart.test/v1
kind: Note
metadata: {name: first, namespace: default}
spec: {}
