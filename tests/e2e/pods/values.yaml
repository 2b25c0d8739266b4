hostNetwork: true
dnsPolicy: ClusterFirstWithHostNet
webhooks:
  port: 9600
metrics:
  enabled: true
  port: 9601
readiness:
  port: 9602

image:
  repository: registry.test:5000/flatplane
  tag: test
# Tests edit a composite as fast as they can, which the circuit breaker would slow to once in 30 s.
args: [--debug, --insecure-registry=registry.test:5000, --circuit-breaker-burst=100000]
extraEnvVarsCrossplane:
  HTTPS_PROXY: http://192.0.2.1:9699
  NO_PROXY: 10.96.0.1,registry.test,.crossplane-system
