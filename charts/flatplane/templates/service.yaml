{{- with (include "flatplane.corePorts" . | fromYaml).webhooks }}
{{- $selector := dict "app" (include "flatplane.name" $) "release" $.Release.Name -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ $selector.app }}-webhooks
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "flatplane.labels" (list $ $selector) | nindent 4 }}
  {{- with ($.Values.service).customAnnotations }}
  annotations: {{- include "flatplane.strings" . | nindent 4 }}
  {{- end }}
spec:
  selector: {{- toYaml $selector | nindent 4 }}
  ports:
    - protocol: TCP
      port: 9443
      targetPort: {{ . }}
{{- end }}
