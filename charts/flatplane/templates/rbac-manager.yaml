{{- if .Values.rbacManager.deploy }}
{{- $name := include "flatplane.name" . }}
{{- $workload := dict
  "root" . "name" (print $name "-rbac-manager") "own" .Values.rbacManager
  "ports" (include "flatplane.rbacPorts" . | fromYaml) "resources" .Values.resourcesRBACManager
  "podSecurity" .Values.podSecurityContextRBACManager "security" .Values.securityContextRBACManager
}}
{{- $start := include "flatplane.startVariables" $workload | fromYaml }}
{{- include "flatplane.deployment" $workload }}
      serviceAccountName: rbac-manager
      containers:
        - name: {{ include "flatplane.container" . }}
          args:
            - rbac
            - start
            {{- range .Values.rbacManager.args }}
            - {{ include "flatplane.text" . | quote }}
            {{- end }}
          {{- include "flatplane.process" $workload | nindent 10 }}
          {{- include "flatplane.listeners" $workload | nindent 10 }}
          {{- include "flatplane.env" (list $start .Values.extraEnvVarsRBACManager) | nindent 10 }}
{{- end }}
