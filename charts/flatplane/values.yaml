# Every value of Crossplane's chart is here under its own name. Those marked "ours" are additions.

image:
  # Required. No image is published: push one with scripts/image, and name it here.
  repository: ""
  # Empty means "v" and the chart's appVersion.
  tag: ""
  # Take `repository` as the whole reference, as one with a digest needs.
  ignoreTag: false
  pullPolicy: IfNotPresent

# Names of Secrets for both service accounts. Packages are pulled with them too.
imagePullSecrets: []

# Packages to install, or to move to these references, whenever an engine's Pod starts.
provider:
  packages: []
  # The activation policy `default` is made with these, if it is missing. An empty list makes none.
  defaultActivations: ["*"]
configuration:
  packages: []
function:
  packages: []

# A ConfigMap, and its key, with further authorities to trust for registries.
registryCaBundleConfig:
  name: ""
  key: ""

# ---- The engine

replicas: 1
leaderElection: true
# Further arguments of `core start`.
args: []
revisionHistoryLimit: null
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []

# For clusters whose API server cannot reach Pods. It goes with `dnsPolicy: ClusterFirstWithHostNet`.
hostNetwork: false
dnsPolicy: ""

webhooks:
  # Refuse to delete what a Usage protects.
  enabled: true
  # Empty means 9443. The Service's own port is always 9443.
  port: ""
metrics:
  # Serve /metrics from both Deployments, and annotate their Pods for Prometheus.
  enabled: false
  # Empty means 8080.
  port: ""
readiness:
  # The port of /healthz and /readyz. Empty means 8081.
  port: ""

serviceAccount:
  # With false, `name` must name an account that exists.
  create: true
  name: ""
  customAnnotations: {}

resourcesCrossplane:
  requests:
    cpu: 100m
    memory: 256Mi
  limits:
    cpu: 500m
    memory: 1024Mi

podSecurityContextCrossplane: {}
securityContextCrossplane:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
  seccompProfile:
    type: RuntimeDefault

# Where packages and KCL modules are kept.
packageCache:
  # An emptyDir, of which the engine keeps half free for downloads under way. `Memory` makes it a tmpfs.
  medium: ""
  # On disk the emptyDir gets 1Gi at least, since the kubelet evicts a Pod that outgrows it.
  sizeLimit: 1Gi
  # A claim to use in place of the emptyDir.
  pvc: ""
  # A ConfigMap to mount at /cache/xpkg. Flatplane does not read it, and keeps its cache in an emptyDir beside it.
  configMap: ""

# The volume at /cache/xfn. Flatplane keeps no function's answers on disk, so it stays empty.
functionCache:
  medium: ""
  sizeLimit: 512Mi
  pvc: ""

# Maps of name to value. A dot in a name becomes an underscore.
extraEnvVarsCrossplane: {}
extraEnvVarsCrossplaneInit: {}

# Lists, each rendered as a template.
extraVolumesCrossplane: {}
extraVolumeMountsCrossplane: {}
sidecarsCrossplane: []

# ---- The RBAC manager

rbacManager:
  # With false, providers and composite kinds get no roles but those that you write.
  deploy: true
  # Leave out the rules on Crossplane's own kinds from the roles admin, edit, view and browse.
  skipAggregatedClusterRoles: false
  replicas: 1
  leaderElection: true
  # Further arguments of `rbac start`.
  args: []
  revisionHistoryLimit: null
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []
  # Ours. It serves no webhook, so it does not follow the engine onto the host's network.
  hostNetwork: false
  dnsPolicy: ""
  # Ours. Empty means 8080 and 8081, or 8082 and 8083 on the host's network.
  metrics:
    port: ""
  readiness:
    port: ""

resourcesRBACManager:
  requests:
    cpu: 100m
    memory: 256Mi
  limits:
    cpu: 100m
    memory: 512Mi

podSecurityContextRBACManager: {}
securityContextRBACManager:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
  seccompProfile:
    type: RuntimeDefault

extraEnvVarsRBACManager: {}

# ---- Source functions. All of these are ours.

serverless:
  # A second kind named Function changes what `kubectl get functions` means. Its controller follows the engine's
  # hostNetwork, dnsPolicy and security contexts.
  enabled: false
  replicas: 1
  # An image with Python 3, which unpacks archives and makes cron calls. Empty means the stock one.
  helperImage: ""
  # Further arguments of `serverless start`.
  args: []
  # For the brokers of message triggers, such as NATS_URL or KAFKA_BROKERS, and their credentials.
  extraEnvVars: {}
  envFrom: []
  extraVolumes: []
  extraVolumeMounts: []
  # Empty means 9444, 8084 and 8085.
  webhook:
    port: ""
  metrics:
    port: ""
  readiness:
    port: ""
  resources:
    requests:
      cpu: 100m
      memory: 128Mi
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []

# ---- All

# RollingUpdate or Recreate. On the host's network, a rolling update stops a Pod before it starts the next.
deploymentStrategy: RollingUpdate
priorityClassName: ""
runtimeClassName: ""

# Replaces "crossplane" in the names of objects.
nameOverride: ""
# Labels for every object but the Secrets, and annotations for the Deployments and their Pods.
customLabels: {}
customAnnotations: {}
service:
  customAnnotations: {}
secrets:
  customAnnotations: {}

# Further objects to install, each rendered as a template.
extraObjects: []
