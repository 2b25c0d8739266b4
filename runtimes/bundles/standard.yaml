apiVersion: flatplane.dev/v1alpha1
kind: Bundle
metadata:
  name: standard
spec:
  default: true
  resources:
    - key: podDisruptionBudget
      locked: [spec.selector]
      template: |
        apiVersion: policy/v1
        kind: PodDisruptionBudget
        spec:
          selector:
            matchLabels: {{ toJson .selector }}
          {{- if not (and (kindIs "map" .value) (or (hasKey .value "minAvailable") (hasKey .value "maxUnavailable"))) }}
          maxUnavailable: 1
          {{- end }}
    - key: networkPolicy
      locked: [spec.podSelector]
      template: |
        apiVersion: networking.k8s.io/v1
        kind: NetworkPolicy
        spec:
          podSelector:
            matchLabels: {{ toJson .selector }}
