about: a different scalar
apiVersion: example.org/v1
kind: Widget
before: {spec: {region: a}}
after: {spec: {region: b}}
verdict: Changed
needless: false
---
about: a field is dropped
apiVersion: example.org/v1
kind: Widget
before: {spec: {region: a, enabled: true}}
after: {spec: {region: a}}
verdict: Changed
needless: false
---
about: a field is dropped inside an atomic list, which managedFields does not show
apiVersion: example.org/v1
kind: Widget
before: {spec: {rules: [{from: a, log: true}]}}
after: {spec: {rules: [{from: a}]}}
verdict: Changed
needless: false
---
about: a field is dropped inside an atomic list, and its default is the same
apiVersion: example.org/v1
kind: Widget
before: {spec: {rules: [{action: allow}]}}
after: {spec: {rules: [{}]}}
verdict: Unchanged
needless: true
---
about: a field is dropped inside an atomic list, and its default differs
apiVersion: example.org/v1
kind: Widget
before: {spec: {rules: [{action: deny}]}}
after: {spec: {rules: [{}]}}
verdict: Changed
needless: false
---
about: the value is there already, but is not ours
apiVersion: example.org/v1
kind: Widget
before: {spec: {region: a}}
after: {spec: {region: a, size: 3}}
verdict: Changed
needless: false
---
about: our items change places
apiVersion: example.org/v1
kind: Widget
before: {spec: {zones: [a, b]}}
after: {spec: {zones: [b, a]}}
verdict: Changed
needless: false
---
about: another manager's item lies between ours
apiVersion: example.org/v1
kind: Widget
before: {spec: {zones: [a, b]}}
theirs: {spec: {zones: [a, x, b]}}
verdict: Unchanged
needless: true
---
about: an empty keyed list is added, which has no owner
apiVersion: example.org/v1
kind: Widget
before: {spec: {region: a}}
after: {spec: {region: a, listeners: []}}
verdict: Changed
needless: false
---
about: an item is repeated
apiVersion: example.org/v1
kind: Widget
before: {spec: {zones: [a]}}
after: {spec: {zones: [a, a]}}
verdict: Changed
needless: false
---
about: a discarded status has an unknown field
apiVersion: example.org/v1
kind: Widget
before: {spec: {region: a}}
after: {spec: {region: a}, status: {unknown: 1}}
verdict: Changed
needless: false
---
about: a shared atomic list is sent without its defaults, which takes it from the other manager
apiVersion: example.org/v1
kind: Widget
before: {spec: {rules: [{from: a}]}}
theirs: {spec: {rules: [{from: a, action: allow}]}}
verdict: Unsure
needless: false
---
about: a null becomes false in a Go pointer
apiVersion: v1
kind: ServiceAccount
before: {automountServiceAccountToken: null}
after: {automountServiceAccountToken: false}
verdict: Unsure
needless: false
---
about: an empty struct is dropped inside an atomic list
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
before: {spec: {ingress: [{from: [{podSelector: {}, namespaceSelector: {}}]}]}}
after: {spec: {ingress: [{from: [{podSelector: {}}]}]}}
verdict: Unsure
needless: false
---
about: a quantity is respelled
apiVersion: apps/v1
kind: Deployment
before:
  spec:
    replicas: 0
    selector: {matchLabels: {a: b}}
    template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a, resources: {limits: {memory: 1Gi}}}]}}
after:
  spec:
    replicas: 0
    selector: {matchLabels: {a: b}}
    template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a, resources: {limits: {memory: 1024Mi}}}]}}
verdict: Unchanged
needless: true
---
about: a quantity changes notation, which the server keeps
apiVersion: apps/v1
kind: Deployment
before:
  spec:
    replicas: 0
    selector: {matchLabels: {a: b}}
    template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a, resources: {limits: {memory: 1Gi}}}]}}
after:
  spec:
    replicas: 0
    selector: {matchLabels: {a: b}}
    template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a, resources: {limits: {memory: "1073741824"}}}]}}
verdict: Unsure
needless: false
---
about: a quantity changes
apiVersion: apps/v1
kind: Deployment
before:
  spec:
    replicas: 0
    selector: {matchLabels: {a: b}}
    template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a, resources: {limits: {memory: 1Gi}}}]}}
after:
  spec:
    replicas: 0
    selector: {matchLabels: {a: b}}
    template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a, resources: {limits: {memory: 2Gi}}}]}}
verdict: Changed
needless: false
---
about: an empty string that Go code defaults
apiVersion: apps/v1
kind: Deployment
before:
  spec:
    replicas: 0
    selector: {matchLabels: {a: b}}
    template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a, imagePullPolicy: ""}]}}
verdict: Unsure
needless: true
---
about: stringData changes
apiVersion: v1
kind: Secret
before: {stringData: {a: b}}
after: {stringData: {a: c}}
verdict: Changed
needless: false
---
about: someone overwrites what stringData set, which takes no field from us
apiVersion: v1
kind: Secret
before: {stringData: {a: b}}
theirs: {data: {a: eA==}}
verdict: Changed
needless: false
---
about: we own nothing, and want nothing
apiVersion: v1
kind: ConfigMap
before: {}
theirs: {data: {a: b}}
verdict: Unchanged
needless: true
---
about: we give up our last field
apiVersion: v1
kind: ConfigMap
before: {data: {a: b}}
after: {}
verdict: Changed
needless: false
