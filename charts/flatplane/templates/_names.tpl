{{/* Names, labels and the image. Names and selectors are Crossplane's, so that a release can move between the charts. */}}

{{/* A parent chart's alias renames the objects, as it does Crossplane's. */}}
{{- define "flatplane.container" -}}
{{ eq .Chart.Name "flatplane" | ternary "crossplane" .Chart.Name }}
{{- end }}

{{- define "flatplane.name" -}}
{{ .Values.nameOverride | default (include "flatplane.container" .) | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "flatplane.serviceAccount" -}}
{{- if .Values.serviceAccount.create -}}
{{ include "flatplane.name" . }}
{{- else -}}
{{ required "serviceAccount.name must be set when serviceAccount.create is false" .Values.serviceAccount.name }}
{{- end }}
{{- end }}

{{- define "flatplane.image" -}}
{{- $image := .Values.image }}
{{- $advice := "push Flatplane's image with scripts/image, and set image.repository and image.tag to it" }}
{{- $repository := required (print "image.repository is empty: " $advice) $image.repository }}
{{- if regexMatch `^((xpkg\.(crossplane|upbound)\.io|docker\.io)/)?crossplane/crossplane($|[:@])` $repository }}
{{- fail (print "image.repository names Crossplane's image: " $advice) }}
{{- end }}
{{- if $image.ignoreTag -}}
{{ $repository }}
{{- else -}}
{{ $repository }}:{{ include "flatplane.text" ($image.tag | default (print "v" .Chart.AppVersion)) }}
{{- end }}
{{- end }}

{{/* A value as it was written. Helm reads every number as a float, and would print 1000000 as 1e+06. */}}
{{- define "flatplane.text" -}}
{{- if kindIs "float64" . }}{{ toJson . }}{{ else if not (kindIs "invalid" .) }}{{ . }}{{ end }}
{{- end }}

{{/* A map of labels or annotations, all of whose values must be strings. */}}
{{- define "flatplane.strings" -}}
{{- $strings := dict }}
{{- range $key, $value := . }}{{ $_ := set $strings $key (include "flatplane.text" $value) }}{{ end }}
{{- toYaml $strings }}
{{- end }}

{{/*
Takes the root and the object's own labels. Tools and providers read app.kubernetes.io/version to learn which
Crossplane they run under, so it names the release that Flatplane behaves as.
*/}}
{{- define "flatplane.labels" -}}
{{- $root := first . }}
{{- $name := include "flatplane.name" $root }}
{{- $common := dict
  "app" $name
  "app.kubernetes.io/component" "cloud-infrastructure-controller"
  "app.kubernetes.io/instance" $root.Release.Name
  "app.kubernetes.io/managed-by" $root.Release.Service
  "app.kubernetes.io/name" $name
  "app.kubernetes.io/part-of" $name
  "app.kubernetes.io/version" (index $root.Chart.Annotations "flatplane.dev/crossplane-version")
  "flatplane.dev/version" $root.Chart.AppVersion
  "helm.sh/chart" (print $root.Chart.Name "-" $root.Chart.Version | replace "+" "_" | trunc 63 | trimSuffix "-")
}}
{{- include "flatplane.strings" (mergeOverwrite $common ($root.Values.customLabels | default dict) (last .)) }}
{{- end }}

{{/* The ClusterRole that owns the webhook's configuration: one that goes with the release. */}}
{{- define "flatplane.webhookOwner" -}}
{{ include "flatplane.name" . }}{{ if .Values.rbacManager.deploy }}:system:aggregate-to-crossplane{{ end }}
{{- end }}

{{/* The head of a ClusterRole or a binding. Takes the root, the kind, what follows the name, and its own labels. */}}
{{- define "flatplane.rbac" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ index . 1 }}
metadata:
  name: {{ include "flatplane.name" (first .) }}{{ index . 2 }}
  {{- if not (hasPrefix "Cluster" (index . 1)) }}
  namespace: {{ (first .).Release.Namespace | quote }}
  {{- end }}
  labels: {{- include "flatplane.labels" (list (first .) (last .)) | nindent 4 }}
{{- end }}

{{/*
Follows the head. Kubernetes' controller often puts such a role back just after it is deleted, without Helm's labels, and
Helm then refuses to install the chart again. So it is not deleted.
*/}}
{{- define "flatplane.aggregate" -}}
{{ "annotations: {helm.sh/resource-policy: keep}" | indent 2 }}
aggregationRule:
  clusterRoleSelectors:
    - matchLabels:
        rbac.crossplane.io/aggregate-to-{{ . }}: "true"
{{- end }}
