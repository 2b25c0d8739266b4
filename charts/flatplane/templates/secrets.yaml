{{- /*
The engine fills these. They have no `data` field, not even an empty one, so that no later apply or diff has an opinion
on what is in them. They are in the chart so that the keys go when the release does.
*/}}
{{- range list "crossplane-root-ca" "crossplane-tls-server" "crossplane-tls-client" }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ . }}
  namespace: {{ $.Release.Namespace | quote }}
  {{- with ($.Values.secrets).customAnnotations }}
  annotations: {{- include "flatplane.strings" . | nindent 4 }}
  {{- end }}
type: Opaque
{{- end }}
