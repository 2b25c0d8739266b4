{{- /* Its account may impersonate, so it is nobody else's. It serves a webhook, so it is on the engine's network. */}}
{{- if (.Values.serverless).enabled }}
{{- $own := merge (pick .Values "hostNetwork" "dnsPolicy") .Values.serverless }}
{{- $name := print (include "flatplane.name" .) "-serverless" }}
{{- $ports := include "flatplane.serverlessPorts" . | fromYaml }}
{{- $workload := dict
  "root" . "name" $name "own" $own "ports" $ports "resources" $own.resources
  "podSecurity" .Values.podSecurityContextCrossplane "security" .Values.securityContextCrossplane
}}
{{- $authorities := .Values.registryCaBundleConfig | default dict }}
{{- $start := dict
  "HEALTH_PROBE_PORT" $ports.readyz
  "FLATPLANE_AUTHOR_WEBHOOK_SERVICE" $name
  "FLATPLANE_AUTHOR_WEBHOOK_PORT" $ports.webhooks
  "FLATPLANE_AUTHOR_WEBHOOK_OWNER" $name
  "FLATPLANE_CACHE_DIR" "/tmp/cache"
  "FLATPLANE_CACHE_SIZE" "256Mi"
}}
{{- with $ports.metrics }}{{ $_ := set $start "METRICS_PORT" . }}{{ end }}
{{- with $own.helperImage }}{{ $_ := set $start "FLATPLANE_HELPER_IMAGE" . }}{{ end }}
{{- with $authorities.key }}{{ $_ := set $start "CA_BUNDLE_PATH" (print "/certs/" .) }}{{ end }}
{{- include "flatplane.deployment" $workload }}
      serviceAccountName: {{ $name }}
      containers:
        - name: {{ include "flatplane.container" . }}
          args:
            - serverless
            - start
            {{- range $own.args }}
            - {{ include "flatplane.text" . | quote }}
            {{- end }}
          {{- include "flatplane.process" $workload | nindent 10 }}
          {{- include "flatplane.listeners" $workload | nindent 10 }}
          {{- include "flatplane.env" (list $start $own.extraEnvVars) | nindent 10 }}
          {{- with $own.envFrom }}
          envFrom: {{- toYaml . | nindent 12 }}
          {{- end }}
          volumeMounts:
            - {name: flatplane-tmp, mountPath: /tmp}
            {{- if $authorities.name }}
            - {name: ca-certs, mountPath: /certs}
            {{- end }}
            {{- with $own.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: flatplane-tmp
          emptyDir: {}
        {{- with $authorities.name }}
        - name: ca-certs
          configMap:
            name: {{ quote . }}
        {{- end }}
        {{- with $own.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
---
{{- $selector := dict "app" $name "release" .Release.Name }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "flatplane.labels" (list . $selector) | nindent 4 }}
spec:
  selector: {{- toYaml $selector | nindent 4 }}
  ports:
    - protocol: TCP
      port: 443
      targetPort: webhooks
---
{{ include "flatplane.rbac" (list . "ClusterRole" "-serverless" dict) }}
rules:
  # Bundles hold any kind. To list fewer would guard nothing, beside the right to impersonate.
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [""]
    resources: [users, groups, serviceaccounts]
    verbs: [impersonate]
  - apiGroups: [authentication.k8s.io]
    resources: ["*"]
    verbs: [impersonate]
---
{{ include "flatplane.rbac" (list . "ClusterRoleBinding" "-serverless" dict) }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ .Release.Namespace | quote }}
---
{{- /* For developers, in their namespace. Kubernetes' own edit and admin roles include it. */}}
{{- $labels := dict "rbac.authorization.k8s.io/aggregate-to-edit" "true" "rbac.authorization.k8s.io/aggregate-to-admin" "true" }}
{{ include "flatplane.rbac" (list . "ClusterRole" "-function-author" $labels) }}
rules:
  - apiGroups: [kubeless.io]
    resources: [functions, httptriggers, cronjobtriggers]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [kubeless.io]
    resources: [kafkatriggers, natstriggers]
    verbs: [get, list, watch]
---
{{- /* Part of no other role, since such a trigger reads any topic with the controller's login. */}}
{{ include "flatplane.rbac" (list . "ClusterRole" "-message-trigger-author" dict) }}
rules:
  - apiGroups: [kubeless.io]
    resources: [kafkatriggers, natstriggers]
    verbs: [get, list, watch, create, update, patch, delete]
{{- end }}
