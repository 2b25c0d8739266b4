{{/*
What the Deployments share. Each template takes a map of: root, name, own (the values that they have apart
under the same names), ports, resources, podSecurity and security.
*/}}

{{/* A Deployment, up to its Pod's containers and volumes. */}}
{{- define "flatplane.deployment" -}}
{{- $values := .root.Values }}
{{- $selector := dict "app" .name "release" .root.Release.Name -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .name }}
  namespace: {{ .root.Release.Namespace | quote }}
  labels: {{- include "flatplane.labels" (list .root $selector) | nindent 4 }}
  {{- with $values.customAnnotations }}
  annotations: {{- include "flatplane.strings" . | nindent 4 }}
  {{- end }}
spec:
  {{- with include "flatplane.text" .own.replicas }}
  replicas: {{ . }}
  {{- end }}
  {{- with .own.revisionHistoryLimit }}
  revisionHistoryLimit: {{ . }}
  {{- end }}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  strategy:
    type: {{ $values.deploymentStrategy }}
    {{- if eq $values.deploymentStrategy "RollingUpdate" }}
    {{- /* On the host's network a Pod holds its node's ports, so its successor may have nowhere to start. */}}
    rollingUpdate:
      maxSurge: {{ empty .own.hostNetwork | ternary "25%" 0 }}
      maxUnavailable: {{ empty .own.hostNetwork | ternary "25%" 1 }}
    {{- end }}
  template:
    metadata:
      labels: {{- include "flatplane.labels" (list .root $selector) | nindent 8 }}
      {{- $scrape := dict }}
      {{- with .ports.metrics }}
      {{- $scrape = dict "prometheus.io/scrape" true "prometheus.io/path" "/metrics" "prometheus.io/port" . }}
      {{- end }}
      {{- with mergeOverwrite $scrape ($values.customAnnotations | default dict) }}
      annotations: {{- include "flatplane.strings" . | nindent 8 }}
      {{- end }}
    spec:
      {{- $pod := merge
        (pick .own "hostNetwork" "dnsPolicy" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints")
        (pick $values "priorityClassName" "runtimeClassName")
        (dict "securityContext" .podSecurity)
      }}
      {{- range $field, $value := $pod }}
      {{- if $value }}{{ dict $field $value | toYaml | nindent 6 }}{{ end }}
      {{- end }}
{{- end }}

{{- define "flatplane.process" -}}
image: {{ include "flatplane.image" .root | quote }}
{{- with .root.Values.image.pullPolicy }}
imagePullPolicy: {{ . }}
{{- end }}
terminationMessagePolicy: FallbackToLogsOnError
{{- with .resources }}
resources: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .security }}
{{- /* A container's profile would override the one that the user chose for the Pod. */}}
{{- $defaulted := and ($.podSecurity | default dict).seccompProfile (eq (.seccompProfile).type "RuntimeDefault") }}
securityContext: {{- empty $defaulted | ternary . (omit . "seccompProfile") | toYaml | nindent 2 }}
{{- end }}
{{- end }}

{{- define "flatplane.listeners" -}}
ports:
  {{- range $name, $port := .ports }}
  - name: {{ $name }}
    containerPort: {{ $port }}
  {{- end }}
startupProbe:
  tcpSocket:
    port: readyz
  periodSeconds: 2
  failureThreshold: 30
readinessProbe:
  httpGet:
    path: /readyz
    port: readyz
  periodSeconds: 5
  timeoutSeconds: 5
{{- end }}

{{/* The variables of the election and of the health and metrics listeners. */}}
{{- define "flatplane.startVariables" -}}
LEADER_ELECTION: {{ .own.leaderElection }}
HEALTH_PROBE_PORT: {{ .ports.readyz }}
{{- with .ports.metrics }}
METRICS_PORT: {{ . }}
{{- else }}
ENABLE_METRICS: false
{{- end }}
{{- end }}

{{/* A container's variables. Takes ours and the user's, which win: a server-side apply refuses a name given twice. */}}
{{- define "flatplane.env" -}}
{{- $variables := dict
  "POD_NAMESPACE" (dict "valueFrom" (dict "fieldRef" (dict "fieldPath" "metadata.namespace")))
  "POD_SERVICE_ACCOUNT" (dict "valueFrom" (dict "fieldRef" (dict "fieldPath" "spec.serviceAccountName")))
}}
{{- $order := list "POD_NAMESPACE" "POD_SERVICE_ACCOUNT" }}
{{- range . }}
{{- range $name, $value := . }}
{{- $_ := set $variables (replace "." "_" $name) (dict "value" (include "flatplane.text" $value)) }}
{{- $order = append $order (replace "." "_" $name) }}
{{- end }}
{{- end -}}
env:
  {{- range uniq $order }}
  - name: {{ quote . }}
    {{- get $variables . | toYaml | nindent 4 }}
  {{- end }}
{{- end }}

{{- define "flatplane.emptyDir" -}}
{{- $fields := dict }}
{{- range $field, $value := pick . "medium" "sizeLimit" }}
{{- if $value }}{{ $_ := set $fields $field $value }}{{ end }}
{{- end -}}
emptyDir: {{ toJson $fields }}
{{- end }}
