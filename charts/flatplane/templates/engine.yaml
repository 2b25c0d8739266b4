{{- $name := include "flatplane.name" . }}
{{- $ports := include "flatplane.corePorts" . | fromYaml }}
{{- $workload := dict
  "root" . "name" $name "own" .Values "ports" $ports "resources" .Values.resourcesCrossplane
  "podSecurity" .Values.podSecurityContextCrossplane "security" .Values.securityContextCrossplane
}}
{{- $cache := .Values.packageCache }}
{{- $readOnlyCache := and $cache.configMap (not $cache.pvc) }}
{{- $authorities := .Values.registryCaBundleConfig | default dict }}
{{- if ne (empty $authorities.name) (empty $authorities.key) }}
{{- fail "registryCaBundleConfig needs both a name and a key" }}
{{- end }}
{{- if has "--dry-run" (.Values.args | default list) }}
{{- fail "args has --dry-run, which would leave the cluster with no engine: run `flatplane core start --dry-run` beside it" }}
{{- end }}

{{- $init := dict
  "TLS_CA_SECRET_NAME" "crossplane-root-ca"
  "TLS_SERVER_SECRET_NAME" "crossplane-tls-server"
  "TLS_CLIENT_SECRET_NAME" "crossplane-tls-client"
  "ENABLE_WEBHOOKS" (not (empty $ports.webhooks))
}}
{{- $start := include "flatplane.startVariables" $workload | fromYaml }}
{{- with $ports.webhooks }}
{{- $_ := set $init "WEBHOOK_SERVICE_NAME" (print $name "-webhooks") }}
{{- $_ := set $init "WEBHOOK_SERVICE_PORT" 9443 }}
{{- $_ := set $init "FLATPLANE_WEBHOOK_OWNER" (include "flatplane.webhookOwner" $) }}
{{- $_ := set $start "WEBHOOK_PORT" . }}
{{- $_ := set $start "TLS_SERVER_CERTS_DIR" "/tls/server" }}
{{- end }}
{{- /* Under Crossplane only the init container sets up the webhook. Here the leader would undo what it was told. */}}
{{- $moved := pick (.Values.extraEnvVarsCrossplaneInit | default dict)
  "WEBHOOK_SERVICE_NAME" "WEBHOOK_SERVICE_NAMESPACE" "WEBHOOK_SERVICE_PORT"
}}
{{- with $authorities.key }}{{ $_ := set $start "CA_BUNDLE_PATH" (print "/certs/" .) }}{{ end }}
{{- $_ := set $start "FLATPLANE_CACHE_DIR" (empty $readOnlyCache | ternary "/cache/xpkg" "/cache/downloads") }}
{{- if and $cache.sizeLimit (not $cache.pvc) }}
{{- /* The kubelet evicts a Pod whose emptyDir outgrows its limit. */}}
{{- $limit := include "flatplane.text" $cache.sizeLimit }}
{{- $number := regexFind "^[0-9.]+" $limit }}
{{- $unit := trimPrefix $number $limit }}
{{- $_ := set $start "FLATPLANE_CACHE_SIZE" (print (divf $number 2 | toJson) $unit) }}
{{- /* A limit that was chosen for Crossplane, which keeps no layer, leaves no room for a download. */}}
{{- $perGi := dict "" 1073741824 "k" 1073742 "Ki" 1048576 "M" 1074 "Mi" 1024 "G" 1 "Gi" 1 "T" 0.001 "Ti" 0.001 }}
{{- if and (ne (toString $cache.medium) "Memory") (lt (float64 $number) (get $perGi $unit | float64)) }}
{{- $cache = merge (dict "sizeLimit" "1Gi") $cache }}
{{- end }}
{{- end }}

{{- include "flatplane.deployment" $workload }}
      serviceAccountName: {{ include "flatplane.serviceAccount" . | quote }}
      initContainers:
        - name: {{ include "flatplane.container" . }}-init
          args:
            - core
            - init
            {{- range $kind := list "provider" "configuration" "function" }}
            {{- range (get $.Values $kind | default dict).packages }}
            - {{ print "--" $kind "=" . | quote }}
            {{- end }}
            {{- end }}
            {{- range (.Values.provider).defaultActivations }}
            - {{ print "--activation=" . | quote }}
            {{- end }}
          {{- include "flatplane.process" $workload | nindent 10 }}
          {{- include "flatplane.env" (list $init .Values.extraEnvVarsCrossplaneInit) | nindent 10 }}
      containers:
        - name: {{ include "flatplane.container" . }}
          args:
            - core
            - start
            {{- range .Values.args }}
            - {{ include "flatplane.text" . | quote }}
            {{- end }}
          {{- include "flatplane.process" $workload | nindent 10 }}
          {{- include "flatplane.listeners" $workload | nindent 10 }}
          {{- include "flatplane.env" (list $init $start $moved .Values.extraEnvVarsCrossplane) | nindent 10 }}
          {{- $mounts := tpl (.Values.extraVolumeMountsCrossplane | default list | toYaml) . | fromYamlArray }}
          {{- $ownTmp := true }}
          {{- range $mounts }}{{ if eq (clean .mountPath) "/tmp" }}{{ $ownTmp = false }}{{ end }}{{ end }}
          volumeMounts:
            - {name: package-cache, mountPath: /cache/xpkg}
            - {name: function-cache, mountPath: /cache/xfn}
            - {name: tls-server-certs, mountPath: /tls/server}
            - {name: tls-client-certs, mountPath: /tls/client}
            {{- if $readOnlyCache }}
            - {name: flatplane-downloads, mountPath: /cache/downloads}
            {{- end }}
            {{- if $authorities.name }}
            - {name: ca-certs, mountPath: /certs}
            {{- end }}
            {{- if $ownTmp }}
            - {name: flatplane-tmp, mountPath: /tmp}
            {{- end }}
            {{- with $mounts }}{{ toYaml . | nindent 12 }}{{ end }}
        {{- with .Values.sidecarsCrossplane }}{{ tpl (toYaml .) $ | nindent 8 }}{{ end }}
      volumes:
        - name: package-cache
          {{- if $cache.pvc }}
          persistentVolumeClaim:
            claimName: {{ quote $cache.pvc }}
          {{- else }}
          {{- if $readOnlyCache }}
          configMap:
            name: {{ quote $cache.configMap }}
        - name: flatplane-downloads
          {{- end }}
          {{- include "flatplane.emptyDir" $cache | nindent 10 }}
          {{- end }}
        - name: function-cache
          {{- with (.Values.functionCache).pvc }}
          persistentVolumeClaim:
            claimName: {{ quote . }}
          {{- else }}
          {{- include "flatplane.emptyDir" (.Values.functionCache | default dict) | nindent 10 }}
          {{- end }}
        - name: tls-server-certs
          secret:
            secretName: crossplane-tls-server
        - name: tls-client-certs
          secret:
            secretName: crossplane-tls-client
        {{- if $authorities.name }}
        - name: ca-certs
          configMap:
            name: {{ quote $authorities.name }}
            items:
              - key: {{ quote $authorities.key }}
                path: {{ quote $authorities.key }}
        {{- end }}
        {{- if $ownTmp }}
        - name: flatplane-tmp
          emptyDir: {}
        {{- end }}
        {{- with .Values.extraVolumesCrossplane }}{{ tpl (toYaml .) $ | nindent 8 }}{{ end }}
