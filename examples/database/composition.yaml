apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata:
  name: database
spec:
  compositeTypeRef:
    apiVersion: example.org/v1
    kind: Database
  mode: Pipeline
  pipeline:
    - step: environment
      functionRef:
        name: function-environment-configs
      input:
        apiVersion: environmentconfigs.fn.crossplane.io/v1beta1
        kind: Input
        spec:
          environmentConfigs:
            - type: Reference
              ref:
                name: production

    - step: resources
      functionRef:
        name: function-go-templating
      input:
        apiVersion: gotemplating.fn.crossplane.io/v1beta1
        kind: GoTemplate
        source: Inline
        inline:
          template: |
            {{- $spec := .observed.composite.resource.spec }}
            {{- $environment := index .context "apiextensions.crossplane.io/environment" }}
            apiVersion: cloud.example.org/v1
            kind: Network
            metadata:
              annotations:
                {{ setResourceNameAnnotation "network" }}
            spec:
              region: {{ $environment.region }}
            ---
            apiVersion: cloud.example.org/v1
            kind: Instance
            metadata:
              annotations:
                {{ setResourceNameAnnotation "instance" }}
            spec:
              storageGiB: {{ $spec.storageGiB | default 20 }}
            {{- with dig "resources" "instance" "resource" "status" "host" "" .observed }}
            ---
            apiVersion: v1
            kind: ConfigMap
            metadata:
              annotations:
                {{ setResourceNameAnnotation "address" }}
            data:
              url: {{ printf "postgres://%s:5432" . | quote }}
            {{- end }}

    - step: readiness
      functionRef:
        name: function-auto-ready

    # The instance is not created until its network is ready.
    - step: order
      functionRef:
        name: function-sequencer
      input:
        apiVersion: sequencer.fn.crossplane.io/v1beta1
        kind: Input
        rules:
          - sequence: [network, instance]
