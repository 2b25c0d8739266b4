# Each case lays `metadata` and `spec` over a small Python function `f`, beside `bundles`, `objects` and what we ship.
# `says` has part of each problem. `has` maps "KIND POINTER" to a value, where POD is the Pod's spec, LIST$NAME a
# variable's value, and `rights` why the object takes its author's.
the least:
  has:
    ConfigMap /immutable: true
    Deployment rights: ours
    Deployment /spec/replicas: null
    Deployment /spec/selector/matchLabels: {created-by: kubeless, function: f}
    Deployment POD/automountServiceAccountToken: false
    Deployment POD/terminationGracePeriodSeconds: 190
    Deployment POD/containers/0/env$FUNC_RUNTIME: python3.8
    Deployment POD/containers/0/env$FUNC_MEMORY_LIMIT: "0"
    Deployment POD/initContainers/0/name: flatplane-prepare
    Deployment POD/initContainers/0/env$MOD_NAME: m
    Deployment POD/volumes/1/configMap/items/0/path: m.py
    Service /spec/ports: [{name: http-function-port, port: 8080, protocol: TCP, targetPort: 8080}]
    HorizontalPodAutoscaler /kind: null
    PodDisruptionBudget /kind: null
a manifest as Kubeless's command line wrote it:
  metadata: {labels: {created-by: kubeless, function: f, team: a}}
  spec:
    checksum: sha256:5694d08a2e53ffcae0c3103e5ad6f6076abd960eb1f8a56577040bc1028f702b
    deps: ""
    function-content-type: text
    timeout: "20"
    deployment:
      metadata: {creationTimestamp: null}
      spec:
        selector: null
        strategy: {}
        template:
          metadata: {creationTimestamp: null}
          spec:
            containers:
              - {name: "", imagePullPolicy: Always, env: [{name: A, value: b}], resources: {limits: {memory: 64Mi}}}
      status: {}
    horizontalPodAutoscaler:
      metadata: {creationTimestamp: null}
      spec: {maxReplicas: 0, scaleTargetRef: {kind: "", name: ""}}
      status: {conditions: null, currentReplicas: 0}
    service:
      ports: [{name: http-function-port, port: 80, protocol: TCP, targetPort: 9000}]
      selector: {created-by: kubeless, function: f, team: a}
      type: ClusterIP
  has:
    Deployment rights: ours
    Deployment /status: null
    Deployment /spec/strategy/rollingUpdate/maxUnavailable: 0
    Deployment /spec/template/metadata/labels/team: a
    Deployment POD/containers/1: null
    Deployment POD/containers/0/env$FUNC_PORT: "9000"
    Deployment POD/containers/0/env$FUNC_TIMEOUT: "20"
    Deployment POD/containers/0/env$FUNC_MEMORY_LIMIT: 64Mi
    Deployment POD/containers/0/readinessProbe/httpGet/port: 9000
    Deployment POD/initContainers/0/env$A: b
    Service rights: ours
    Service /spec/ports: [{name: http-function-port, port: 80, protocol: TCP, targetPort: 9000}]
    Service /spec/selector: {created-by: kubeless, function: f}
    HorizontalPodAutoscaler /kind: null
an archive at a URL:
  spec: {function: "https://a.test/$(HOME).zip", function-content-type: url+zip, deps: six}
  has:
    Deployment POD/initContainers/0/image: helper
    Deployment POD/initContainers/0/env$SOURCE_URL: https://a.test/$$(HOME).zip
    Deployment POD/initContainers/0/env$SOURCE_FORMAT: zip
    Deployment POD/initContainers/0/env$SOURCE_DEPS: /flatplane/packed/deps/requirements.txt
    Deployment POD/volumes/1: {name: flatplane-source, emptyDir: {}}
an archive that brings its dependencies:
  spec: {function: "/w==", function-content-type: base64+compressedtar+deps, deps: six}
  has:
    Deployment POD/initContainers/0/env$SOURCE_FILE: /flatplane/packed/source
    Deployment POD/initContainers/0/env$SOURCE_DEPS: null
an image of its own needs no source and no Runtime:
  spec: {runtime: cobol, function: "", deployment: {spec: {template: {spec: {containers: [{image: mine}]}}}}}
  has:
    ConfigMap /kind: null
    Deployment POD/initContainers: null
    Deployment POD/containers/0/command: null
    Deployment POD/containers/0/image: mine
a Runtime's name comes before an alias:
  objects:
    - apiVersion: flatplane.dev/v1alpha1
      kind: Runtime
      metadata: {name: python3.8}
      spec: {image: old, suffix: .py, command: [run]}
  has: {Deployment POD/containers/0/image: old, Deployment POD/initContainers: null}
an unknown runtime: {spec: {runtime: cobol}, says: ['UnknownRuntime: spec.runtime is "cobol", but the Runtimes are [go']}
a handler with no dot: {spec: {handler: h}, says: [MODULE.FUNCTION]}
a handler outside the folder: {spec: {handler: /etc/m.h}, says: [MODULE.FUNCTION]}
no source: {spec: {function: ""}, says: [spec.function is empty]}
a wrong checksum:
  spec: {checksum: "sha256:0000000000000000000000000000000000000000000000000000000000000000"}
  says: ["the source has sha256:5694d08a"]
another algorithm: {spec: {checksum: "md5:00"}, says: ["write sha256:"]}
an unknown content type: {spec: {function-content-type: text+zip}, says: [function-content-type]}
bad base64: {spec: {function-content-type: base64, function: "?"}, says: [not base64]}
a URL of a file: {spec: {function-content-type: url, function: "file:///etc/passwd"}, says: [not an http]}
a timeout with a unit: {spec: {timeout: 3m}, says: [whole number of seconds]}
a name that no Service can have: {metadata: {name: a.b}, says: [its Service is named after it]}
an autoscaler of v2beta1:
  spec:
    horizontalPodAutoscaler:
      apiVersion: autoscaling/v2beta1
      metadata: {name: other, namespace: other}
      spec:
        maxReplicas: 3
        scaleTargetRef: {kind: StatefulSet, name: db}
        metrics:
          - {type: Resource, resource: {name: cpu, targetAverageUtilization: 70}}
          - {type: Object, object: {metricName: function_calls, target: {kind: Service, name: f}, targetValue: "2"}}
          - {type: Object, object: {metric: {name: m}, target: {type: Value, value: "1"}}}
  has:
    HorizontalPodAutoscaler /apiVersion: autoscaling/v2
    HorizontalPodAutoscaler /metadata/name: f
    HorizontalPodAutoscaler /spec/scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: f}
    HorizontalPodAutoscaler /spec/metrics:
      - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}}
      - type: Object
        object: {metric: {name: function_calls}, describedObject: {kind: Service, name: f}, target: {type: Value, value: "2"}}
      - {type: Object, object: {metric: {name: m}, target: {type: Value, value: "1"}}}
an autoscaler keeps the replicas, and Kubeless's Deployment its selector:
  spec: {horizontalPodAutoscaler: {spec: {maxReplicas: 9}}, deployment: {spec: {replicas: 2}}}
  objects:
    - apiVersion: apps/v1
      kind: Deployment
      metadata: {name: f, namespace: ns, ownerReferences: [{uid: u}]}
      spec: {replicas: 7, selector: {matchLabels: {function: f, old: label}}}
  has:
    Deployment /spec/replicas: null
    Deployment /spec/selector/matchLabels: {function: f, old: label}
    Deployment /spec/template/metadata/labels: {created-by: kubeless, function: f, old: label}
what reaches for more:
  spec:
    deployment: {spec: {template: {spec: {serviceAccountName: admin}}}}
    service: {type: LoadBalancer}
    extraResources: [{apiVersion: v1, kind: Secret, metadata: {uid: x, ownerReferences: [{uid: y}]}}]
  has:
    Deployment rights: serviceAccountName
    Deployment POD/automountServiceAccountToken: true
    Service rights: type
    Secret rights: an extra resource
    Secret /metadata: {name: f, namespace: ns}
annotations go to the Pods, but for those of tools:
  metadata: {annotations: {iam.amazonaws.com/role: r, argocd.argoproj.io/sync-wave: "1"}}
  has:
    Deployment rights: the annotation iam.amazonaws.com/role
    Deployment /metadata/annotations: {iam.amazonaws.com/role: r}
an extra resource in another namespace:
  spec: {extraResources: [{apiVersion: v1, kind: Secret, metadata: {namespace: kube-system}}]}
  says: ["spec.extraResources[0]: Secret kube-system/f is not in the namespace of Function ns/f"]
the standard Bundle:
  spec:
    podDisruptionBudget: {minAvailable: 2, selector: {matchLabels: {app: db}}, fieldOfTomorrow: 1}
    networkPolicy: true
  says: ["Locked: spec.podDisruptionBudget does not change spec.selector, which the Bundle standard locks"]
  has:
    PodDisruptionBudget /metadata: {name: f, namespace: ns}
    PodDisruptionBudget /spec:
      {minAvailable: 2, selector: {matchLabels: {created-by: kubeless, function: f}}, fieldOfTomorrow: 1}
    NetworkPolicy /spec: {podSelector: {matchLabels: {created-by: kubeless, function: f}}}
a budget that says nothing, and a policy that is off:
  spec: {podDisruptionBudget: {}, networkPolicy: false}
  has: {PodDisruptionBudget /spec/maxUnavailable: 1, NetworkPolicy /kind: null}
a key that nothing claims:
  spec: {podDisruptionBuget: {}}
  says: ["UnknownKey: spec.podDisruptionBuget has no effect, since no Bundle claims it; the nearest known key is podDisruptionBudget"]
  has: {Deployment /kind: Deployment}
Bundles stack in order:
  metadata: {labels: {team: a}, annotations: {flatplane.dev/bundles: "named-b, named-a,low"}}
  bundles:
    high: {default: true, priority: 1, resources: [{template: "{apiVersion: v1, kind: T, v: {a: high, b: high, c: high}}"}]}
    low: {default: true, resources: [{template: "{apiVersion: v1, kind: T, v: {a: low, low: low}}"}]}
    chosen:
      selector: {matchExpressions: [{key: team, operator: In, values: [a]}]}
      resources: [{template: "{apiVersion: v1, kind: T, v: {b: chosen, c: chosen}}"}]
    named-a: {resources: [{template: "{apiVersion: v1, kind: T, v: {c: named-a}}"}]}
    named-b: {resources: [{template: "{apiVersion: v1, kind: T, v: {c: named-b}}"}]}
    other: {selector: {matchLabels: {team: b}}, resources: [{template: "{{ broken"}]}
    elsewhere: {default: true, namespaces: [other], resources: [{template: "{apiVersion: v1, kind: T, v: 1}"}]}
  has: {T /v: {a: high, b: chosen, c: named-a, low: low}}
a Bundle that this namespace cannot name:
  metadata: {annotations: {flatplane.dev/bundles: elsewhere}}
  bundles: {elsewhere: {namespaces: [other]}}
  says: ['UnknownBundle: flatplane.dev/bundles names "elsewhere", but this namespace has only the Bundles [standard]']
patches and their locks:
  spec:
    deployment: {spec: {replicas: 5, template: {spec: {containers: [{image: mine, resources: {limits: {cpu: "9"}}}]}}}}
  bundles:
    a:
      default: true
      deployment:
        locked: ["spec.template.spec.containers[0].resources.limits", "spec.template.spec.containers[0].image"]
        template: |
          spec:
            replicas: 2
            template:
              spec:
                serviceAccountName: {{ .name }}-account
                containers: [{resources: {limits: {cpu: "1"}}}, {name: proxy, image: p}]
      service: {template: "metadata: {name: other, annotations: {port: '{{ .port }}'}}"}
  says: [resources.limits, "containers[0].image"]
  has:
    ConfigMap /kind: ConfigMap
    Deployment rights: ours
    Deployment /spec/replicas: 5
    Deployment POD/serviceAccountName: f-account
    Deployment POD/containers/0/resources: {limits: {cpu: "1"}}
    Deployment POD/containers/1: {name: proxy, image: p}
    Service /metadata/name: f
    Service /metadata/annotations: {port: "8080"}
a key cannot move its resource, nor switch off one that is always made:
  spec: {place: {name: other, namespace: other, labels: {a: b}}, policy: false}
  bundles:
    a:
      default: true
      resources:
        - {key: place, into: metadata, template: "{apiVersion: v1, kind: T}"}
        - {key: policy, always: true, template: "{apiVersion: v1, kind: P}"}
  says: [always makes it]
  has: {T /metadata: {name: f, namespace: ns, labels: {a: b}}, P /kind: P}
a value stays text:
  metadata: {annotations: {note: "x\n---\napiVersion: v1\nkind: Role"}}
  bundles:
    a: {default: true, resources: [{template: "apiVersion: v1\nkind: T\nv: {{ .function.metadata.annotations.note }}"}]}
  has: {T /v: "x\n---\napiVersion: v1\nkind: Role", Role /kind: null}
a broken template:
  bundles: {a: {default: true, resources: [{template: "{{ fail \"no\" }}"}]}}
  says: ["BundleError: Bundle a, spec.resources[0]: "]
a key that is not free:
  bundles: {a: {default: true, resources: [{key: service, template: ""}]}}
  says: ['"service" is not a free key']
the name of a sidecar:
  bundles:
    a:
      default: true
      deployment: {template: "spec: {template: {spec: {containers: [{name: f, image: shipper, envFrom: []}]}}}"}
  says: [a Bundle adds a container of that name]
a second container under the name of an init container:
  spec:
    deployment: {spec: {template: {spec: {containers: [{}, {name: flatplane-prepare, image: mine}]}}}}
  has: {Deployment rights: the container flatplane-prepare}
annotations that something may take orders from:
  spec:
    deployment: {metadata: {annotations: {deployment.kubernetes.io/revision: "3", inject.test/agent: "true"}}}
    horizontalPodAutoscaler: {metadata: {annotations: {metrics.test/url: a}}, spec: {maxReplicas: 2}}
  has:
    Deployment rights: the annotation inject.test/agent
    Deployment /metadata/annotations: {inject.test/agent: "true"}
    HorizontalPodAutoscaler rights: the annotation metrics.test/url
labels that are locked:
  metadata: {labels: {mesh: "off", team: a}}
  bundles:
    a:
      default: true
      deployment: {locked: [spec.template.metadata.labels.mesh]}
      service: {locked: [metadata.labels]}
  has:
    Deployment /metadata/labels/mesh: "off"
    Deployment /spec/template/metadata/labels: {created-by: kubeless, function: f, team: a}
    Service /metadata/labels: {created-by: kubeless, function: f}
