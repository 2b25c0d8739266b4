{{- $accounts := dict }}
{{- if .Values.serviceAccount.create }}
{{- $_ := set $accounts (include "flatplane.name" .) .Values.serviceAccount.customAnnotations }}
{{- end }}
{{- if .Values.rbacManager.deploy }}{{ $_ := set $accounts "rbac-manager" dict }}{{ end }}
{{- if (.Values.serverless).enabled }}{{ $_ := set $accounts (print (include "flatplane.name" .) "-serverless") dict }}{{ end }}
{{- range $name, $annotations := $accounts }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "flatplane.labels" (list $ dict) | nindent 4 }}
  {{- with $annotations }}
  annotations: {{- include "flatplane.strings" . | nindent 4 }}
  {{- end }}
automountServiceAccountToken: true
{{- with $.Values.imagePullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ if kindIs "map" . }}{{ quote .name }}{{ else }}{{ quote . }}{{ end }}
  {{- end }}
{{- end }}
{{- end }}
