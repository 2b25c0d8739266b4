# Every value at once, in the shapes that people write for Crossplane's chart.
global: {team: platform}
xfn: {enabled: false}
image: {tag: 20240101, pullPolicy: Always, ignoreTag: false}
imagePullSecrets: [first, {name: second}]
provider: {packages: [registry.test/a/provider-one:v1], defaultActivations: {}}
configuration: {packages: null}
function: {packages: [registry.test/a/function-one:v1]}
registryCaBundleConfig: {name: authorities, key: ca.pem}
replicas: 2
leaderElection: "true"
args: [--debug, --max-reconcile-rate, 10]
revisionHistoryLimit: 3
nodeSelector: {pool: system}
tolerations: [{operator: Exists}]
affinity: &affinity
  podAntiAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: crossplane}}}
topologySpreadConstraints: &spread [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway}]
hostNetwork: true
dnsPolicy: ClusterFirstWithHostNet
webhooks: {enabled: true, port: 9600}
metrics: {enabled: true, port: "9601"}
readiness: {port: 9602}
serviceAccount: {create: true, customAnnotations: {example.org/role: admin}}
resourcesCrossplane: {limits: {cpu: null, memory: 2Gi}}
podSecurityContextCrossplane: {fsGroup: 65532, seccompProfile: {type: Localhost, localhostProfile: ours.json}}
securityContextCrossplane: {runAsUser: null, runAsGroup: null}
packageCache: {medium: Memory, sizeLimit: 5Mi, configMap: packages}
functionCache: {pvc: answers}
extraEnvVarsCrossplane: {HTTPS_PROXY: "http://proxy.test", some.number: 1000000, LEADER_ELECTION: false}
extraEnvVarsCrossplaneInit: {NO_PROXY: .svc, WEBHOOK_SERVICE_PORT: 443}
extraVolumesCrossplane: [{name: tmp, emptyDir: {}}]
extraVolumeMountsCrossplane: [{name: tmp, mountPath: /tmp}]
sidecarsCrossplane: [{name: "{{ .Release.Name }}-sidecar", image: registry.test/sidecar}]
rbacManager:
  managementPolicy: Basic
  skipAggregatedClusterRoles: true
  replicas: 2
  args: [--debug]
  revisionHistoryLimit: 1
  nodeSelector: {pool: system}
  tolerations: {}
  affinity: *affinity
  topologySpreadConstraints: *spread
  hostNetwork: true
resourcesRBACManager: null
podSecurityContextRBACManager: {runAsNonRoot: true}
extraEnvVarsRBACManager: []
deploymentStrategy: RollingUpdate
priorityClassName: system-cluster-critical
runtimeClassName: sandbox
customLabels: {team: platform, app.kubernetes.io/part-of: platform}
customAnnotations: {example.org/inject: false}
service: {customAnnotations: {example.org/weight: 3}}
secrets: {customAnnotations: {example.org/backup: "true"}}
extraObjects:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .Release.Name }}-extra"}}
