{{/*
The ports of the listeners that are enabled, by name. Our own values may be missing altogether:
`helm upgrade --reuse-values` from Crossplane's chart takes that chart's defaults.
*/}}

{{- define "flatplane.corePorts" -}}
{{- $ports := dict "readyz" (int .Values.readiness.port | default 8081) }}
{{- if .Values.metrics.enabled }}{{ $_ := set $ports "metrics" (int .Values.metrics.port | default 8080) }}{{ end }}
{{- if .Values.webhooks.enabled }}{{ $_ := set $ports "webhooks" (int .Values.webhooks.port | default 9443) }}{{ end }}
{{- include "flatplane.distinctPorts" (list "the engine" $ports) }}
{{- toYaml $ports }}
{{- end }}

{{- define "flatplane.rbacPorts" -}}
{{- $own := .Values.rbacManager }}
{{- $first := empty $own.hostNetwork | ternary 8080 8082 }}
{{- $ports := dict "readyz" (int ($own.readiness).port | default (add1 $first)) }}
{{- if .Values.metrics.enabled }}{{ $_ := set $ports "metrics" (int ($own.metrics).port | default $first) }}{{ end }}
{{- $neighbours := deepCopy $ports }}
{{- if and $own.hostNetwork .Values.hostNetwork }}
{{- range $name, $port := include "flatplane.corePorts" . | fromYaml }}
{{- $_ := set $neighbours (print "the engine's " $name) $port }}
{{- end }}
{{- end }}
{{- include "flatplane.distinctPorts" (list "the RBAC manager" $neighbours) }}
{{- toYaml $ports }}
{{- end }}

{{- define "flatplane.serverlessPorts" -}}
{{- $own := .Values.serverless }}
{{- $ports := dict "readyz" (int ($own.readiness).port | default 8085) "webhooks" (int ($own.webhook).port | default 9444) }}
{{- if .Values.metrics.enabled }}{{ $_ := set $ports "metrics" (int ($own.metrics).port | default 8084) }}{{ end }}
{{- $neighbours := deepCopy $ports }}
{{- if .Values.hostNetwork }}
{{- range $name, $port := include "flatplane.corePorts" . | fromYaml }}
{{- $_ := set $neighbours (print "the engine's " $name) $port }}
{{- end }}
{{- if and .Values.rbacManager.deploy .Values.rbacManager.hostNetwork }}
{{- range $name, $port := include "flatplane.rbacPorts" . | fromYaml }}
{{- $_ := set $neighbours (print "the RBAC manager's " $name) $port }}
{{- end }}
{{- end }}
{{- end }}
{{- include "flatplane.distinctPorts" (list "the serverless controller" $neighbours) }}
{{- toYaml $ports }}
{{- end }}

{{- define "flatplane.distinctPorts" -}}
{{- $taken := dict }}
{{- range $name, $port := last . }}
{{- with get $taken (toString $port) }}
{{- fail (printf "%s cannot start: %s and %s both ask for port %v; move one of them" (first $) . $name $port) }}
{{- end }}
{{- $_ := set $taken (toString $port) $name }}
{{- end }}
{{- end }}
