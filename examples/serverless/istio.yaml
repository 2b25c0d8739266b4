# Gives every Function two more keys. Each holds the spec of its Istio resource, or is just `true`.
apiVersion: flatplane.dev/v1alpha1
kind: Bundle
metadata:
  name: istio
spec:
  default: true
  resources:
    - key: virtualService
      # Without this lock, an author could take the traffic of any host in the mesh.
      locked: [spec.hosts]
      template: |
        {{- $host := printf "%s.%s.svc.cluster.local" .name .namespace }}
        apiVersion: networking.istio.io/v1
        kind: VirtualService
        spec:
          hosts: [{{ $host }}]
          http:
            - route:
                - destination:
                    host: {{ $host }}
                    port:
                      number: {{ .port }}
    - key: destinationRule
      locked: [spec.host]
      template: |
        apiVersion: networking.istio.io/v1
        kind: DestinationRule
        spec:
          host: {{ .name }}.{{ .namespace }}.svc.cluster.local
