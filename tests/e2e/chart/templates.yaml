# `values`, and then either parts of the `error`, or what is at `KIND NAME POINTER` in the result. Null is absence.
- values: {}
  has:
    Deployment crossplane /spec/selector/matchLabels: {app: crossplane, release: release}
    Deployment crossplane-rbac-manager /spec/selector/matchLabels: {app: crossplane-rbac-manager, release: release}
    Deployment crossplane /metadata/labels/app.kubernetes.io~1version: 2.3.4
    Deployment crossplane /spec/template/spec/containers/0/ports:
      - {name: readyz, containerPort: 8081}
      - {name: webhooks, containerPort: 9443}
    Deployment crossplane-rbac-manager /spec/template/spec/serviceAccountName: rbac-manager
    Secret crossplane-root-ca /type: Opaque
    Secret crossplane-root-ca /data: null
- values: {webhooks: {enabled: false, port: 8081}}
  has:
    Deployment crossplane /spec/template/spec/containers/0/ports: [{name: readyz, containerPort: 8081}]
    Service crossplane-webhooks /kind: null
- values:
    hostNetwork: true
    webhooks: {port: 9600}
    metrics: {enabled: true, port: "9601"}
    readiness: {port: 9602}
    rbacManager: {hostNetwork: true}
  has:
    Deployment crossplane /spec/strategy/rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
    Deployment crossplane /spec/template/metadata/annotations/prometheus.io~1port: "9601"
    Deployment crossplane /spec/template/spec/containers/0/ports:
      - {name: metrics, containerPort: 9601}
      - {name: readyz, containerPort: 9602}
      - {name: webhooks, containerPort: 9600}
    Deployment crossplane-rbac-manager /spec/strategy/rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
    Deployment crossplane-rbac-manager /spec/template/spec/containers/0/ports:
      - {name: metrics, containerPort: 8082}
      - {name: readyz, containerPort: 8083}
    Service crossplane-webhooks /spec/ports: [{protocol: TCP, port: 9443, targetPort: 9600}]
- values: {hostNetwork: true, deploymentStrategy: Recreate, replicas: 0}
  has:
    Deployment crossplane /spec/replicas: 0
    Deployment crossplane /spec/strategy: {type: Recreate}
    Deployment crossplane-rbac-manager /spec/template/spec/hostNetwork: null
- values: {nameOverride: xp, rbacManager: {deploy: false}, serviceAccount: {create: false, name: mine}}
  has:
    ClusterRole xp /aggregationRule: null
    ClusterRole xp /rules/0/verbs: ["*"]
    ClusterRoleBinding xp /subjects/0/name: mine
    Deployment xp /spec/template/spec/serviceAccountName: mine
    Deployment xp-rbac-manager /kind: null
    ServiceAccount xp /kind: null
- values:
    image: {repository: "registry.test/a@sha256:0a", ignoreTag: true}
    provider: {packages: ['a.test/b:v1", "--debug'], defaultActivations: []}
    packageCache: {pvc: kept, configMap: unused}
  has:
    Deployment crossplane /spec/template/spec/containers/0/image: registry.test/a@sha256:0a
    Deployment crossplane /spec/template/spec/initContainers/0/args: [core, init, '--provider=a.test/b:v1", "--debug']
    Deployment crossplane /spec/template/spec/volumes/0: {name: package-cache, persistentVolumeClaim: {claimName: kept}}
- values: {packageCache: {sizeLimit: 20Mi}}
  has:
    Deployment crossplane /spec/template/spec/volumes/0/emptyDir: {sizeLimit: 1Gi}
- values: {packageCache: {sizeLimit: 20971520}}
  has:
    Deployment crossplane /spec/template/spec/volumes/0/emptyDir: {sizeLimit: 1Gi}
- values: {packageCache: {sizeLimit: 1.5Gi}}
  has:
    Deployment crossplane /spec/template/spec/volumes/0/emptyDir: {sizeLimit: 1.5Gi}
- values: {packageCache: {medium: Memory, sizeLimit: 20Mi}}
  has:
    Deployment crossplane /spec/template/spec/volumes/0/emptyDir: {medium: Memory, sizeLimit: 20Mi}
- values: {image: {repository: ""}}
  error: [image.repository is empty, scripts/image]
- values: {image: {repository: xpkg.crossplane.io/crossplane/crossplane}}
  error: [names Crossplane's image]
- values: {metrics: {enabled: true, port: 9443}}
  error: [metrics and webhooks both ask for port 9443]
- values: {hostNetwork: true, rbacManager: {hostNetwork: true, readiness: {port: 8081}}}
  error: [the RBAC manager, "the engine's readyz", port 8081]
- values: {serviceAccount: {create: false}}
  error: [serviceAccount.name must be set]
- values: {registryCaBundleConfig: {name: authorities}}
  error: [both a name and a key]
- values: {hostNetwork: "false", webhooks: {port: 70000}, dnsPolicy: HostNet, provider: {packages: a.test/b:v1}}
  error: [/hostNetwork, /webhooks/port, /dnsPolicy, /provider/packages]
- values: {serverless: null}
  has: {Deployment crossplane-serverless /kind: null, ClusterRole crossplane-serverless /kind: null}
- values: {hostNetwork: true, serverless: {enabled: true, webhook: {port: 9603}}}
  has:
    Deployment crossplane-serverless /spec/template/spec/hostNetwork: true
    Deployment crossplane-serverless /spec/template/spec/serviceAccountName: crossplane-serverless
    Deployment crossplane-serverless /spec/template/spec/containers/0/ports:
      - {name: readyz, containerPort: 8085}
      - {name: webhooks, containerPort: 9603}
    ServiceAccount crossplane-serverless /kind: ServiceAccount
    ClusterRole crossplane-function-author /rules/1/verbs: [get, list, watch]
    ClusterRole crossplane-message-trigger-author /rules/0/resources: [kafkatriggers, natstriggers]
- values: {hostNetwork: true, serverless: {enabled: true, webhook: {port: 9443}}}
  error: [the serverless controller, "the engine's webhooks", port 9443]
- values: {serverless: {enable: true}}
  error: [/serverless, enable]
