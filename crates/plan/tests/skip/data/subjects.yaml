# Owners are of a kind that does not exist, so the garbage collector leaves their children alone.
about: a custom resource with defaults, and fields that its provider fills in
desired:
  apiVersion: example.org/v1
  kind: Widget
  metadata:
    generateName: owner-
    labels: {crossplane.io/composite: owner}
    annotations: {crossplane.io/composition-resource-name: widget}
    ownerReferences:
      - {apiVersion: absent.example.org/v1, kind: Owner, name: owner, uid: "1", controller: true, blockOwnerDeletion: true}
  spec:
    region: north
    ratio: 1.5
    port: 80
    tags: {team: a}
    zones: [b, a]
    selector: {app: web}
    rules: [{from: here, ports: [1, 2]}, {from: there, action: deny, log: false}]
    listeners: [{port: 80, name: web}, {port: 53, protocol: UDP}]
controller:
  metadata: {annotations: {crossplane.io/external-name: w-1}, finalizers: [example.org/provider]}
  spec: {tags: {provider: b}, config: {id: w-1}}
  status: {address: 10.0.0.1}
more:
  metadata: {finalizers: [example.org/ours]}
  spec:
    size: 3
    enabled: false
    note: null
    policies: ["*"]
    config: {name: default}
    zones: [a, b, c]
    selector: {mode: all}
    rules: [{action: allow, comment: null, log: true}, {ports: []}, {}]
    listeners: [{protocol: TCP}, {name: dns}, {port: 443}]
---
about: a custom resource with free-form and embedded parts
desired:
  apiVersion: example.org/v1
  kind: Widget
  spec:
    values: {replicas: 2, image: {tag: v1, digest: null}, args: [{a: 1}, b], known: {a: b}, empty: {}}
    anything: [1, {two: 2}]
    manifest:
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: inner, labels: {a: b}, finalizers: [example.org/a, example.org/b]}
      data: {key: value}
more:
  spec: {opaque: {pruned: true}, values: {known: {pruned: 1}}, manifest: {metadata: {annotations: {}, creationTimestamp: null}}}
---
about: a custom resource printed from Go types, with empty collections, nulls and a status
desired:
  apiVersion: example.org/v1
  kind: Widget
  metadata: {creationTimestamp: null, labels: {}, annotations: null}
  spec: {size: null, note: null, tags: {}, zones: [], rules: [], listeners: [], config: {}, enabled: false, region: ""}
  status: {observedGeneration: 0, atProvider: {}}
controller:
  status: {observedGeneration: 1, atProvider: {id: w-1}}
restamps: true
more:
  spec: {tags: {a: b}, zones: [a], listeners: [{port: 1}], rules: [{}]}
  status: {conditions: [{type: Ready, status: "True"}]}
---
about: a custom resource with no schema, whose status is part of the object
desired:
  apiVersion: example.org/v1
  kind: Gadget
  spec: {text: a, count: 9007199254740993, tiny: 0.1, nothing: null, nested: {list: [1, 2], map: {}}}
  status: {phase: Ready}
more: {data: {key: value}, spec: {nested: {map: {a: {b: c}}}}}
---
about: a composite's status, with conditions that a controller also writes
status_of: {apiVersion: example.org/v1, kind: Widget, spec: {region: north}}
desired:
  apiVersion: example.org/v1
  kind: Widget
  status:
    address: 10.0.0.1
    members: [a, b]
    atProvider: {id: w-1, nested: {count: 2}}
    conditions:
      - {type: Synced, status: "True", reason: Fine, observedGeneration: 1, lastTransitionTime: "2024-01-01T00:00:00Z"}
      - {type: Ready, status: "False", reason: Creating, message: Soon, lastTransitionTime: "2024-01-01T00:00:00Z"}
controller:
  status:
    conditions:
      - {type: Synced, status: "True", reason: Fine, observedGeneration: 1, lastTransitionTime: "2024-01-01T00:00:00Z"}
      - {type: Responsive, status: "True"}
      - {type: Ready, status: "False", reason: Creating, message: Soon, lastTransitionTime: "2024-01-01T00:00:00Z"}
more:
  metadata: {labels: {a: b}}
  spec: {region: south}
  status: {observedGeneration: 1, conditions: [{message: Hello}, {}, {type: Custom, status: "True"}]}
---
about: a composite's status, sent with a spec and metadata that the server ignores
status_of: {apiVersion: example.org/v1, kind: Widget, metadata: {labels: {theirs: a}}, spec: {region: north}}
desired:
  apiVersion: example.org/v1
  kind: Widget
  metadata: {labels: {ours: b}, finalizers: [example.org/ours]}
  spec: {region: south}
  status: {address: 10.0.0.1}
restamps: true
more: {metadata: {labels: {theirs: c}, annotations: {a: b}}, status: {conditions: []}}
---
about: a built-in kind's status
status_of:
  apiVersion: networking.k8s.io/v1
  kind: Ingress
  spec: {defaultBackend: {service: {name: web, port: {number: 80}}}}
desired:
  apiVersion: networking.k8s.io/v1
  kind: Ingress
  status: {loadBalancer: {ingress: [{hostname: a.example.org, ports: [{port: 80, protocol: TCP}]}]}}
more: {metadata: {annotations: {a: b}}, spec: {ingressClassName: other}}
---
about: a ConfigMap
desired:
  apiVersion: v1
  kind: ConfigMap
  metadata: {labels: {app: web}}
  data: {text: "two\nlines\n", empty: ""}
  binaryData: {bytes: YQ==}
more: {immutable: false, metadata: {annotations: {a: b}, finalizers: [example.org/a, example.org/b]}}
---
about: a ConfigMap with nothing in it
desired: {apiVersion: v1, kind: ConfigMap, metadata: {annotations: {}, ownerReferences: []}, data: {}, binaryData: null}
more: {data: {a: b}, metadata: {annotations: {a: b}}}
---
about: a Secret with stringData
desired:
  apiVersion: v1
  kind: Secret
  stringData: {password: hunter2, empty: ""}
  data: {token: YQ==}
more: {type: Opaque, data: {password: Yg==}, stringData: {token: a}}
---
about: a Deployment with quantities, and ports that lack a protocol
desired:
  apiVersion: apps/v1
  kind: Deployment
  metadata: {creationTimestamp: null}
  spec:
    replicas: 0
    paused: false
    strategy: {}
    selector: {matchLabels: {app: web}}
    template:
      metadata: {creationTimestamp: null, labels: {app: web}}
      spec:
        hostNetwork: false
        nodeSelector: {}
        tolerations: [{key: spot, operator: Exists, value: ""}]
        containers:
          - name: web
            image: web:1
            args: [--port, "80"]
            ports: [{containerPort: 80}, {containerPort: 53, protocol: UDP}]
            resources: {requests: {cpu: "0.5", memory: 1024Mi}, limits: {cpu: 2}}
            env:
              - {name: EMPTY, value: ""}
              - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
              - {name: KEY, valueFrom: {secretKeyRef: {name: keys, key: key}}}
            volumeMounts: [{name: data, mountPath: /data, readOnly: false}]
            readinessProbe: {httpGet: {port: 80}, initialDelaySeconds: 0}
          - {name: sidecar, image: sidecar:1, resources: {}, env: []}
        volumes: [{name: data, emptyDir: {}}, {name: config, configMap: {name: web, items: [{key: a, path: a}]}}]
  status: {}
more:
  spec:
    minReadySeconds: 0
    strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1}}
    selector: {matchExpressions: []}
    template:
      spec:
        automountServiceAccountToken: false
        securityContext: {}
        tolerations: [{tolerationSeconds: 0, effect: NoExecute}]
        containers:
          - imagePullPolicy: IfNotPresent
            securityContext: {privileged: false}
            ports: [{protocol: TCP, hostPort: 0}]
            env: [{}, {valueFrom: {fieldRef: {apiVersion: v1}}}, {valueFrom: {secretKeyRef: {optional: false}}}]
  status: {replicas: 5}
---
about: a StatefulSet with a claim template
desired:
  apiVersion: apps/v1
  kind: StatefulSet
  spec:
    replicas: 0
    selector: {matchLabels: {app: db}}
    template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: db:1}]}}
    volumeClaimTemplates:
      - metadata: {name: data}
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
more: {spec: {volumeClaimTemplates: [{spec: {storageClassName: "", volumeMode: Filesystem}, status: {}}]}}
---
about: a Service
desired:
  apiVersion: v1
  kind: Service
  spec:
    selector: {app: web}
    ports: [{name: web, port: 80, targetPort: http}, {name: dns, port: 53, protocol: UDP}]
  status: {loadBalancer: {}}
more: {spec: {type: NodePort, sessionAffinity: None, clusterIP: "", publishNotReadyAddresses: false, ports: [{protocol: TCP}]}}
---
about: a ServiceAccount with nothing but a name and a label
desired: {apiVersion: v1, kind: ServiceAccount, metadata: {labels: {app: web}}}
more: {automountServiceAccountToken: false, imagePullSecrets: [{name: a}, {}], secrets: [{name: a}, {name: b}]}
---
about: a ClusterRole
desired:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  rules:
    - {apiGroups: [""], resources: [pods, secrets], verbs: [get, list], resourceNames: []}
    - {nonResourceURLs: [/healthz], verbs: [get]}
more: {rules: [{resourceNames: [a]}]}
---
about: a RoleBinding that leaves API groups out
desired:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  roleRef: {kind: Role, name: reader}
  subjects: [{kind: User, name: ann}, {kind: ServiceAccount, name: web, namespace: default, apiGroup: ""}]
more: {roleRef: {apiGroup: rbac.authorization.k8s.io}, subjects: [{apiGroup: rbac.authorization.k8s.io, namespace: a}]}
---
about: a Job
desired:
  apiVersion: batch/v1
  kind: Job
  spec:
    suspend: true
    backoffLimit: 0
    template: {spec: {restartPolicy: Never, containers: [{name: job, image: job:1, command: [run]}]}}
restamps: true
more: {metadata: {labels: {a: b}}, spec: {ttlSecondsAfterFinished: 1000, parallelism: 1, manualSelector: false}}
---
about: an Ingress
desired:
  apiVersion: networking.k8s.io/v1
  kind: Ingress
  spec:
    tls: [{hosts: [a.example.org], secretName: tls}]
    rules:
      - host: a.example.org
        http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}
more: {spec: {ingressClassName: web, rules: [{}, {host: b.example.org}]}}
---
about: a NetworkPolicy with ports that lack a protocol
desired:
  apiVersion: networking.k8s.io/v1
  kind: NetworkPolicy
  spec: {podSelector: {}, ingress: [{from: [{podSelector: {}}], ports: [{port: 80}]}]}
more: {spec: {policyTypes: [Ingress], egress: [{}], ingress: [{from: [{namespaceSelector: {}}], ports: [{protocol: TCP}]}]}}
---
about: a Namespace
desired: {apiVersion: v1, kind: Namespace, metadata: {labels: {team: a}}, spec: {}, status: {}}
more: {spec: {finalizers: [kubernetes]}, metadata: {labels: {kubernetes.io/metadata.name: other}}, status: {phase: Active}}
